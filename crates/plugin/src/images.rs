//! Whether the SYCL program has any kernel for a GPU.
//!
//! libsycl sets foreign images aside without asking the adapter, and then says only that it found no
//! kernel. The program's own files show what it was built for.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use ferrule_layers::process;
use ferrule_releases::Elf;
use ferrule_support::BackendName;

/// What to tell the user, if this process has SYCL kernels and `backend` can run none of them.
pub fn missing_target(backend: BackendName) -> Option<String> {
    let (needed, option) = match backend {
        BackendName::Cuda => ("nvptx64", "nvptx64-nvidia-cuda"),
        BackendName::Hip => ("amdgcn", "amd_gpu_<architecture>"),
        _ => return None,
    };
    let mut found = BTreeSet::new();
    for name in process::loaded_objects() {
        let name = if name.is_empty() { c"/proc/self/exe" } else { &name };
        let file = Elf::open(Path::new(OsStr::from_bytes(name.to_bytes())));
        found.extend(file.iter().flat_map(Elf::image_targets));
        if found.iter().any(|target| target.starts_with(needed)) {
            return None;
        }
    }
    let found = found.into_iter().reduce(|list, target| format!("{list}, {target}"))?;
    Some(format!(
        "this program has kernels for {found} only, and {backend} devices need {needed}. Add {option} to \
         -fsycl-targets, or hide them with ONEAPI_DEVICE_SELECTOR='!{backend}:*'"
    ))
}
