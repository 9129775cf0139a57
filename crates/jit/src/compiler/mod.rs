//! The compilers of translated kernels. Finding one loads and runs nothing, so a process whose kernels
//! are all in the cache never starts it.

mod cxx;
mod hiprtc;
mod nvrtc;
mod rtc;
mod search;

use std::os::unix::fs::MetadataExt;
use std::path::Path;

pub use cxx::Cxx;
pub use hiprtc::Hiprtc;
pub use nvrtc::Nvrtc;

/// A compiler, set up for one kind of device.
pub trait Compiler: Send + Sync {
    /// All that affects its output, apart from the source.
    fn identity(&self) -> &str;

    /// Gives code that the device loads, or else the compiler's messages. Threads may call it at once.
    fn compile(&self, source: &str) -> Result<Vec<u8>, String>;
}

/// Tells a compiler's file from any other, and from its own next version.
fn identify(file: &Path, settings: &[String]) -> String {
    let (size, changed) = file.metadata().map_or((0, 0), |file| (file.len(), file.mtime()));
    let file = file.canonicalize().unwrap_or_else(|_| file.into());
    format!("{file:?} {size} {changed} {}", settings.join(" "))
}
