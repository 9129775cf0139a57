//! Programs that come as the driver's own kind of image.

mod kernel;
mod module;

pub use kernel::{Kernel, OFFSET_SUFFIX};
pub use module::Module;
