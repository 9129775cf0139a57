//! The objects behind the handles.
//!
//! Each holds a reference to what it was made from, in its last field, so the caller may release them in
//! any order and the driver still sees children go before their parents.

mod adapter;
mod arguments;
mod bindless;
mod callbacks;
mod command_buffer;
mod context;
mod device;
mod fill;
mod flags;
mod geometry;
mod handle;
mod heap;
mod image;
mod image_desc;
mod kernel;
mod memory;
mod metadata;
mod operation;
mod out;
mod pool;
mod program;
mod queue;
mod recorded_launch;
mod rect;
mod slabs;
mod spirv;
mod submission;
mod timeline;
mod usm_buffer;
mod work;

pub use adapter::*;
pub use arguments::*;
pub use bindless::*;
pub use callbacks::*;
pub use command_buffer::*;
pub use context::*;
pub use device::*;
pub use fill::*;
pub use flags::*;
pub use geometry::*;
pub use handle::*;
pub use heap::*;
pub use image::*;
pub use kernel::*;
pub use memory::*;
pub use metadata::*;
pub use operation::*;
pub use out::*;
pub use pool::*;
pub use program::*;
pub use queue::*;
pub use recorded_launch::*;
pub use rect::*;
pub use spirv::*;
pub use submission::*;
pub use timeline::*;
pub use usm_buffer::*;
pub use work::*;
