//! USM allocations and buffers.

use std::ffi::c_void;
use std::marker::PhantomData;

use bytemuck::Pod;
use ferrule_abi::*;

use super::call::{Call, call, made};
use super::command::copy;
use super::entries::{urMemBufferCreate, urUSMDeviceAlloc, urUSMFree, urUSMHostAlloc, urUSMSharedAlloc};
use super::handle::{Context, Mem, Queue};
use super::pass::{Null, Pass, passes, source};
use super::test::Test;

/// An allocation of `len` items.
pub struct Usm<T = u32> {
    context: Context,
    address: usize,
    pub len: usize,
    item: PhantomData<T>,
}

passes! {
    [T] &Usm<T> => *mut c_void, |memory| memory.at(0);
    [T] &Usm<T> => *const c_void, |memory| memory.at(0);
}

impl<T> Usm<T> {
    /// Takes over an allocation of the test's context.
    pub fn adopt(t: &Test, address: *mut c_void, len: usize) -> Self {
        assert!(!address.is_null(), "the allocation is null");
        Self { context: t.context.clone(), address: address.expose_provenance(), len, item: PhantomData }
    }

    pub fn at(&self, index: usize) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.address + index * size_of::<T>())
    }

    /// Leaves the free to the caller.
    pub fn disown(&mut self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(std::mem::take(&mut self.address))
    }

    pub fn bytes(&self) -> usize {
        self.len * size_of::<T>()
    }
}

impl<T> Drop for Usm<T> {
    fn drop(&mut self) {
        if self.address != 0 {
            urUSMFree { hContext: self.context.0, pMem: self.at(0) }.ok();
        }
    }
}

/// What the host sees in host or shared USM, or in a mapping.
///
/// # Safety
/// The host must be able to reach `len` aligned items at `address`, and no command may be using them.
pub unsafe fn peek<T: Pod>(address: *mut c_void, len: usize) -> Vec<T> {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(address.cast(), len) }.to_vec()
}

/// The opposite of [`peek`].
///
/// # Safety
/// As for [`peek`].
pub unsafe fn poke<T: Pod>(address: *mut c_void, items: &[T]) {
    // SAFETY: the caller's promise.
    unsafe { address.cast::<T>().copy_from_nonoverlapping(items.as_ptr(), items.len()) }
}

impl Test {
    /// Uninitialised USM of any kind.
    #[track_caller]
    pub fn allocate<T>(&self, kind: ur_usm_type_t, len: usize) -> Usm<T> {
        self.allocate_with(kind, len, &Default::default(), Null.pass())
    }

    #[track_caller]
    pub fn allocate_with<T>(
        &self,
        kind: ur_usm_type_t,
        len: usize,
        desc: &ur_usm_desc_t,
        pool: ur_usm_pool_handle_t,
    ) -> Usm<T> {
        let size = len * size_of::<T>();
        let host = call!(urUSMHostAlloc { hContext: &self.context, pUSMDesc: desc, pool, size });
        let device = self.at(call!(urUSMDeviceAlloc { pUSMDesc: desc, pool, size }));
        let shared = self.at(call!(urUSMSharedAlloc { pUSMDesc: desc, pool, size }));
        let address = match kind {
            UR_USM_TYPE_HOST => made(|out| call!(urUSMHostAlloc { ppMem: out, ..host })),
            UR_USM_TYPE_SHARED => made(|out| call!(urUSMSharedAlloc { ppMem: out, ..shared })),
            _ => made(|out| call!(urUSMDeviceAlloc { ppMem: out, ..device })),
        };
        Usm::adopt(self, address, len)
    }

    /// Device memory that holds these items.
    #[track_caller]
    pub fn upload<T: Pod>(&self, items: &[T]) -> Usm<T> {
        let memory = self.allocate(UR_USM_TYPE_DEVICE, items.len());
        self.transfers.run(copy(&memory, source(items), memory.bytes()));
        memory
    }

    #[track_caller]
    pub fn zeros<T: Pod>(&self, len: usize) -> Usm<T> {
        self.upload(&vec![T::zeroed(); len])
    }

    /// What the memory holds now, whatever other queues have yet to do.
    #[track_caller]
    pub fn read<T: Pod>(&self, memory: &Usm<T>) -> Vec<T> {
        self.transfers.read(memory)
    }

    /// A buffer that holds a copy of these items.
    #[track_caller]
    pub fn buffer<T: Pod>(&self, items: &[T]) -> Mem {
        self.buffer_over(UR_MEM_FLAG_ALLOC_COPY_HOST_POINTER, source(items), size_of_val(items))
    }

    #[track_caller]
    pub fn buffer_over(&self, mode: ur_mem_flag_t, host: *mut c_void, size: usize) -> Mem {
        let properties =
            call!(ur_buffer_properties_t { stype: UR_STRUCTURE_TYPE_BUFFER_PROPERTIES, pHost: host });
        let flags = UR_MEM_FLAG_READ_WRITE as u32 | mode as u32;
        let create = self.at(call!(urMemBufferCreate { flags, size, pProperties: &properties }));
        Mem::new(|out| call!(urMemBufferCreate { phBuffer: out, ..create }))
    }
}

impl Queue {
    /// Reads all of an allocation, as [`read_at`](Self::read_at) does.
    #[track_caller]
    pub fn read<T: Pod>(&self, memory: &Usm<T>) -> Vec<T> {
        self.read_at(memory.at(0), memory.len)
    }
}
