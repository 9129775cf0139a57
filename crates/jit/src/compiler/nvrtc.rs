//! NVIDIA's run-time compiler, release 12 or 13.

use std::ffi::c_int;
use std::path::PathBuf;
use std::sync::OnceLock;

use ferrule_spirv::NVRTC_FLAGS;
use ferrule_support::library::Library;

use super::rtc::{Rtc, function};
use super::{Compiler, identify, search};

const VARIABLE: &str = "FERRULE_NVRTC";

pub struct Nvrtc {
    file: PathBuf,
    architecture: u32,
    identity: String,
    loaded: OnceLock<Result<(Rtc, Vec<String>), String>>,
}

impl Nvrtc {
    /// The NVRTC in `file`, for an architecture such as 90.
    ///
    /// # Safety
    /// The file must be NVRTC's library.
    pub unsafe fn at(file: PathBuf, architecture: u32) -> Self {
        let identity = identify(&file, &[format!("sm_{architecture}"), NVRTC_FLAGS.join(" ")]);
        Self { file, architecture, identity, loaded: OnceLock::new() }
    }

    /// An NVRTC whose output a driver of this major CUDA version loads. The error says what to install.
    pub fn find(driver: u32, architecture: u32) -> Result<Self, String> {
        let releases = suitable_releases(driver, architecture);
        let names: Vec<_> = releases.iter().map(|release| format!("libnvrtc.so.{release}")).collect();
        let file = search::chosen(VARIABLE).unwrap_or_else(|| {
            search::library(&folders(), &names).ok_or_else(|| {
                let (release, suffix) = if releases[0] == 12 { (12, "-cu12") } else { (13, "") };
                format!(
                    "NVRTC was not found. Install it with `pip install 'nvidia-cuda-nvrtc{suffix}=={release}.*'` or \
                     with a CUDA {release} toolkit, or set {VARIABLE} to the path of {}",
                    names[0]
                )
            })
        })?;
        // SAFETY: the file has NVRTC's name, or the user says that it is NVRTC.
        Ok(unsafe { Self::at(file, architecture) })
    }

    /// The library, and the flags that every kernel gets.
    fn load(&self) -> Result<(Rtc, Vec<String>), String> {
        // SAFETY: the file is NVRTC, which gives its functions these types, and the list has room for the count.
        unsafe {
            let library = Library::open_file(&self.file)?;
            let get_version: unsafe extern "C" fn(&mut c_int, &mut c_int) -> c_int =
                function(library, "nvrtcVersion")?;
            let get_count: unsafe extern "C" fn(&mut u32) -> c_int =
                function(library, "nvrtcGetNumSupportedArchs")?;
            let get_list: unsafe extern "C" fn(*mut u32) -> c_int =
                function(library, "nvrtcGetSupportedArchs")?;
            let (mut major, mut minor, mut count) = (0, 0, 0);
            get_version(&mut major, &mut minor);
            get_count(&mut count);
            let mut known = vec![0; count as usize];
            get_list(known.as_mut_ptr());

            // NVRTC opens this by name alone, and not every build of it looks in its own folder.
            _ = Library::open_file(
                &self.file.with_file_name(format!("libnvrtc-builtins.so.{major}.{minor}")),
            );

            let architecture = self.architecture;
            let nearest =
                known.into_iter().filter(|&known| known <= architecture).max().ok_or_else(|| {
                    format!(
                        "NVRTC {major}.{minor} no longer compiles for sm_{architecture}. Install NVRTC 12."
                    )
                })?;
            // A cubin loads on any driver of the same major version. A GPU that is newer than NVRTC needs
            // PTX, which its driver is then new enough to read.
            let (kind, output) = if nearest == architecture { ("sm", "CUBIN") } else { ("compute", "PTX") };
            let mut flags = vec![format!("--gpu-architecture={kind}_{nearest}")];
            flags.extend(NVRTC_FLAGS.iter().map(|&flag| flag.into()));
            // Its own cache would only repeat ours.
            flags.extend(((major, minor) >= (12, 9)).then(|| "--no-cache".into()));
            Ok((Rtc::load(library, "nvrtc", output)?, flags))
        }
    }
}

/// Best first. A driver loads nothing from a later major release, and release 13 starts at sm_75.
fn suitable_releases(driver: u32, architecture: u32) -> &'static [u32] {
    if driver >= 13 && architecture >= 75 { &[13, 12] } else { &[12] }
}

fn folders() -> Vec<PathBuf> {
    let wheels = search::python_packages().into_iter().flat_map(|packages| {
        ["nvidia/cu13/lib", "nvidia/cuda_nvrtc/lib"].map(|folder| packages.join(folder))
    });
    let of_nvcc =
        search::program("nvcc").and_then(|nvcc| Some(nvcc.canonicalize().ok()?.parent()?.parent()?.into()));
    let named = ["CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"].into_iter().flat_map(search::listed_in);
    let toolkits = named.chain(of_nvcc).chain(["/usr/local/cuda".into(), "/opt/cuda".into()]);
    wheels.chain(toolkits.flat_map(|toolkit| [toolkit.join("lib64"), toolkit.join("lib")])).collect()
}

impl Compiler for Nvrtc {
    fn identity(&self) -> &str {
        &self.identity
    }

    fn compile(&self, source: &str) -> Result<Vec<u8>, String> {
        let (rtc, flags) = self.loaded.get_or_init(|| self.load()).as_ref()?;
        rtc.compile(source, flags)
    }
}
