//! Kinds of memory, and a driver's own buffers.

use std::ops::Range;

use super::{Address, Backend, Object};
use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemoryKind {
    Host,
    Device,
    Shared,
}

/// The least alignment of what [`Context::allocate`] returns. The kit pads for more.
pub const ALLOCATION_ALIGNMENT: usize = 128;

/// USM that the caller got straight from the driver.
#[derive(Clone, Copy, Debug)]
pub struct ForeignAllocation {
    pub kind: MemoryKind,
    pub base: Address,
    pub size: usize,
    /// The native handle of its device.
    pub device: Option<usize>,
}

/// How a kernel or a mapping uses memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    /// For a mapping: all of it will be overwritten, so the old contents need not be fetched.
    Write,
    ReadWrite,
}

/// What the host has to do with a new buffer or image.
///
/// It is valid if `address` covers the whole object: during the call, or with `keep` for the object's life.
#[derive(Clone, Copy, Debug, Default)]
pub struct HostData {
    /// The first contents.
    pub address: Option<Address>,
    /// The memory at `address` stays ours to use, and mappings point into it.
    pub keep: bool,
    /// Allocate it where the host can reach it.
    pub allocate: bool,
}

/// A driver's own buffer.
pub trait Buffer: Object + Sized {
    fn sub_buffer(&self, range: Range<usize>, access: Access) -> Result<Self>;
}

/// A driver's name for one of its allocations, which holds in any process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct IpcHandle(pub [u8; 64]);

/// Memory that a context shares with another process, or with the program's own allocator.
pub trait Sharing<B: Backend> {
    /// The handle and the start of the driver's allocation that holds `address`.
    fn export(&self, device: &'static B::Device, address: Address) -> Result<(IpcHandle, Address)>;
    /// Maps another process's allocation, and gives its start. Each call needs its own [`Self::close`].
    fn open(&self, device: &'static B::Device, handle: IpcHandle) -> Result<Address>;
    /// # Safety
    /// `start` must be from [`Self::open`], and its user may not touch the memory again.
    unsafe fn close(&self, device: &'static B::Device, start: Address) -> Result;
    /// Lets every device of the context reach ordinary memory at the host's address.
    ///
    /// # Safety
    /// The memory must stay allocated until it is unregistered.
    unsafe fn register(&self, start: Address, size: usize, is_read_only: bool) -> Result;
    /// # Safety
    /// No work may be using the memory.
    unsafe fn unregister(&self, start: Address) -> Result;
}

/// Address ranges and the memory behind them. `None` for an access means no access at all.
pub trait VirtualMemory<B: Backend> {
    /// The least and the recommended granularity.
    fn granularity(&self, device: &'static B::Device, size: usize) -> Result<(usize, usize)>;
    fn reserve(&self, wanted: Address, size: usize) -> Result<Address>;
    /// # Safety
    /// Nothing may use the range again.
    unsafe fn release(&self, start: Address, size: usize) -> Result;
    fn create_physical(&self, device: &'static B::Device, size: usize) -> Result<B::PhysicalMemory>;
    /// # Safety
    /// The range must be reserved, and nothing may be using it.
    unsafe fn map(
        &self,
        start: Address,
        size: usize,
        memory: &B::PhysicalMemory,
        offset: usize,
        access: Option<Access>,
    ) -> Result;
    /// # Safety
    /// Nothing may be using the range.
    unsafe fn unmap(&self, start: Address, size: usize) -> Result;
    /// # Safety
    /// The range must be mapped, and nothing may be using it in a way that `access` forbids.
    unsafe fn set_access(&self, start: Address, size: usize, access: Option<Access>) -> Result;
    fn access(&self, start: Address, size: usize) -> Result<Option<Access>>;
}
