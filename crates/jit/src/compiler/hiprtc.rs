//! AMD's run-time compiler, which comes with the HIP runtime.

use std::path::PathBuf;
use std::sync::OnceLock;

use ferrule_spirv::HIPRTC_FLAGS;
use ferrule_support::library::Library;

use super::rtc::Rtc;
use super::{Compiler, identify, search};

const VARIABLE: &str = "FERRULE_HIPRTC";

pub struct Hiprtc {
    file: PathBuf,
    flags: Vec<String>,
    identity: String,
    loaded: OnceLock<Result<Rtc, String>>,
}

impl Hiprtc {
    /// The hipRTC in `file`, for a target such as `gfx90a:sramecc+:xnack-`.
    ///
    /// # Safety
    /// The file must be hipRTC's library.
    pub unsafe fn at(file: PathBuf, target: &str) -> Self {
        let mut flags = vec![format!("--offload-arch={target}")];
        flags.extend(HIPRTC_FLAGS.iter().map(|&flag| flag.into()));
        Self { identity: identify(&file, &flags), file, flags, loaded: OnceLock::new() }
    }

    /// The hipRTC of the loaded HIP runtime, which has this major version. The error says what to install.
    pub fn find(runtime: u32, target: &str) -> Result<Self, String> {
        let name = format!("libhiprtc.so.{runtime}");
        let beside_runtime = search::loaded("libamdhip64.so").and_then(|file| Some(file.parent()?.into()));
        let installs = search::listed_in("ROCM_PATH").into_iter().chain(["/opt/rocm".into()]);
        let folders: Vec<_> =
            beside_runtime.into_iter().chain(installs.map(|root| root.join("lib"))).collect();
        let file = search::chosen(VARIABLE).unwrap_or_else(|| {
            search::library(&folders, std::slice::from_ref(&name)).ok_or_else(|| {
                format!(
                    "hipRTC was not found. Install the whole HIP runtime of ROCm {runtime}, or set {VARIABLE} to \
                     the path of {name}"
                )
            })
        })?;
        // SAFETY: the file has hipRTC's name, or the user says that it is hipRTC.
        Ok(unsafe { Self::at(file, target) })
    }
}

impl Compiler for Hiprtc {
    fn identity(&self) -> &str {
        &self.identity
    }

    fn compile(&self, source: &str) -> Result<Vec<u8>, String> {
        // SAFETY: the file is hipRTC.
        let load = || unsafe { Rtc::load(Library::open_file(&self.file)?, "hiprtc", "Code") };
        self.loaded.get_or_init(load).as_ref()?.compile(source, &self.flags)
    }
}
