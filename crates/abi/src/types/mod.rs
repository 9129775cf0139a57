//! The C types of Unified Runtime, under their C names.
//!
//! They are plain items because cbindgen does not see what a macro makes.

mod buffer;
mod command_buffer;
mod common;
mod context;
mod device;
mod device_info;
mod event;
mod external;
mod function;
mod handles;
mod image;
mod kernel;
mod platform;
mod program;
mod queue;
mod result;
mod usm;
mod virtual_memory;

pub use buffer::*;
pub use command_buffer::*;
pub use common::*;
pub use context::*;
pub use device::*;
pub use device_info::*;
pub use event::*;
pub use external::*;
pub use function::*;
pub use handles::*;
pub use image::*;
pub use kernel::*;
pub use platform::*;
pub use program::*;
pub use queue::*;
pub use result::*;
pub use usm::*;
pub use virtual_memory::*;
