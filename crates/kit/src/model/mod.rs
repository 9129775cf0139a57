//! The objects behind the handles.
//!
//! Each holds a reference to what it was made from, in its last field, so the caller may release them in
//! any order and the driver still sees children go before their parents.

mod adapter;
mod arguments;
mod bindless;
mod callbacks;
mod chain;
mod command_buffer;
mod context;
mod device;
mod event;
mod fill;
mod geometry;
mod heap;
mod image;
#[cfg(test)]
mod interleavings;
mod kernel;
mod memory;
mod metadata;
mod mirror;
mod operation;
mod pool;
mod program;
mod queue;
mod recorded_launch;
mod rect;
mod slabs;
mod spirv;
mod sync;
mod timeline;

pub use adapter::*;
pub use arguments::*;
pub use bindless::*;
pub use callbacks::*;
pub use chain::*;
pub use command_buffer::*;
pub use context::*;
pub use device::*;
pub use event::*;
pub use fill::*;
pub use geometry::*;
pub use heap::*;
pub use image::*;
pub use kernel::*;
pub use memory::*;
pub use metadata::*;
pub use mirror::*;
pub use operation::*;
pub use pool::*;
pub use program::*;
pub use queue::*;
pub use recorded_launch::*;
pub use rect::*;
pub use spirv::*;
pub use timeline::*;
