//! The memory that virtual address ranges are mapped to.

use ferrule_abi::*;

use super::context::Context;
use super::device::DeviceRef;
use super::handle::Ref;
use crate::backend::Backend;

pub struct PhysicalMemory<B: Backend> {
    pub raw: B::PhysicalMemory,
    pub size: usize,
    pub flags: ur_physical_mem_flags_t,
    pub device: DeviceRef<B>,
    pub context: Ref<Context<B>>,
}
