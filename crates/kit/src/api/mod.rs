//! One safe function for each entry point, under its C name and with its parameters in C's order.

#![allow(non_snake_case, clippy::too_many_arguments, reason = "these follow the C API")]
#![allow(clippy::extra_unused_type_parameters, reason = "the table names every function with its backend")]

/// The retain and release of an object whose count is its `Arc`'s.
macro_rules! counted {
    ($object:ident: $retain:ident, $release:ident) => {
        #[inline]
        pub fn $retain<B: Backend>(handle: &Handle<$object<B>>) -> Result {
            handle.retain()
        }

        pub fn $release<B: Backend>(handle: $crate::model::Ref<$object<B>>) -> Result {
            drop(handle);
            Ok(())
        }
    };
}

mod bindless;
mod buffer;
mod command_buffer;
mod context;
mod device;
mod device_info;
mod event;
mod image;
mod kernel;
mod platform;
mod pool;
mod program;
mod queue;
mod sharing;
mod transfer;
mod usm;
mod virtual_memory;

// These are the C names, which `export` takes from the list of entry points.
pub use bindless::*;
pub use buffer::*;
pub use command_buffer::*;
pub use context::*;
pub use device::*;
pub use device_info::*;
pub use event::*;
pub use image::*;
pub use kernel::*;
pub use platform::*;
pub use pool::*;
pub use program::*;
pub use queue::*;
pub use sharing::*;
pub use transfer::*;
pub use usm::*;
pub use virtual_memory::*;
