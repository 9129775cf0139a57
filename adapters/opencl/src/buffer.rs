//! Buffers, which are the driver's own `cl_mem`.

use std::ops::Range;

use ferrule_kit::Result;
use ferrule_kit::backend::{self, Access, HostData, Native, Object};
use opencl_sys::*;

use crate::context_state::ContextState;
use crate::conv;
use crate::driver::create;
use crate::handle::{Handle, Kind, Query};

pub struct Buffer(Handle);

impl Buffer {
    /// # Safety
    /// Host data must be `size` bytes long, and must outlive a buffer that uses it in place.
    pub unsafe fn create(
        context: &ContextState,
        size: usize,
        access: Access,
        host: HostData,
    ) -> Result<Self> {
        let (flags, data) = (conv::memory_flags(access, host), host.address.unwrap_or_default());
        // SAFETY: the context is live, and host data is `size` bytes long.
        let raw = unsafe { create!(clCreateBuffer(context.raw(), flags, size, data.as_ptr())) }?;
        // SAFETY: the driver has just returned this reference.
        Ok(Self(unsafe { Handle::new(Kind::Memory, raw) }))
    }

    /// # Safety
    /// `buffer` must be a live buffer.
    pub unsafe fn import(buffer: Native) -> Result<(Self, usize)> {
        // SAFETY: the caller vouches for the buffer.
        let handle = unsafe { Handle::import(Kind::Memory, buffer) }?;
        let size = handle.get(CL_MEM_SIZE)?;
        Ok((Self(handle), size))
    }

    pub fn raw(&self) -> cl_mem {
        self.0.raw()
    }
}

impl Object for Buffer {
    fn native(&self) -> Result<usize> {
        self.0.native()
    }
}

impl backend::Buffer for Buffer {
    fn sub_buffer(&self, range: Range<usize>, access: Access) -> Result<Self> {
        let region = cl_buffer_region { origin: range.start, size: range.len() };
        let flags = conv::memory_flags(access, HostData::default());
        // SAFETY: the buffer is live, and this kind of sub-buffer is described by a region.
        let raw = unsafe {
            create!(clCreateSubBuffer(
                self.raw(),
                flags,
                CL_BUFFER_CREATE_TYPE_REGION,
                (&raw const region).cast()
            ))
        }?;
        // SAFETY: the driver has just returned this reference.
        Ok(Self(unsafe { Handle::new(Kind::Memory, raw) }))
    }
}
