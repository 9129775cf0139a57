//! The objects behind the handles.
//!
//! Each holds a reference to what it was made from, in its last field, so the caller may release them in
//! any order and the driver still sees children go before their parents.

mod adapter;
mod arguments;
mod bindless;
mod budget;
mod callbacks;
mod command_buffer;
mod context;
mod device;
mod enqueue;
mod fill;
mod flags;
mod geometry;
mod handle;
mod heap;
mod heap_state;
mod image;
mod image_desc;
mod kernel;
mod memory;
mod metadata;
mod operation;
mod out;
mod physical_memory;
mod pool_account;
mod program;
mod queue;
mod recorded_launch;
mod rect;
mod slabs;
mod spirv;
mod submission;
mod sycl_program;
mod timeline;
mod upkeep;
mod usm;
mod usm_buffer;
mod work;

pub use adapter::Adapter;
pub use arguments::{ArgValue, Arguments};
pub use bindless::BindlessMemory;
pub use callbacks::PendingCallback;
pub use command_buffer::{Append, CommandBuffer, CommandUpdate, RecordedCommand, SyncPoints};
pub use context::{Context, Pool};
pub use device::{Device, DeviceRef, Platform};
pub use enqueue::{Enqueue, WaitList};
pub use fill::{check_fill_size, fill_operations};
pub use flags::{Flags, QueueFlags};
pub use geometry::WorkRange;
pub use handle::{Handle, Handled, Ref, attach, is_own};
pub use heap::{Alignment, Request, not_allocated};
pub use image::{Image, Sampler, make_image};
pub use kernel::{DeviceKernel, Kernel, LaunchOptions};
pub use memory::{Buffer, Contents, Memory, MemoryFlags};
pub use metadata::MetadataValue;
pub use operation::{Endpoint, Operand, Operation, Operations, RectCopy};
pub use out::Out;
pub use physical_memory::PhysicalMemory;
pub use pool_account::PoolSettings;
pub use program::{OwnedImage, Program, Source};
pub use queue::{Event, EventParent, Queue};
pub use recorded_launch::{LaunchUpdate, RecordedLaunch};
pub use rect::{Layout, extent_of, origin_of};
pub use sycl_program::{aliased_code, wanted_targets, warn_on_first_use};
pub use timeline::{Retiring, TrackedQueue};
#[cfg(test)]
pub use upkeep::Cache;
pub use upkeep::retry_after_trim;
pub use usm_buffer::UsmBuffer;
pub use work::Work;
