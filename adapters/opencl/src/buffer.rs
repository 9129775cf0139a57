//! Buffers, which are the driver's own `cl_mem`.

use std::ops::Range;

use ferrule_kit::backend::HostData;

use crate::conv;
use crate::prelude::*;

pub struct Buffer(Handle);

impl Buffer {
    pub fn create(context: &Context, size: usize, access: Access, host: HostData) -> Result<Self> {
        let (flags, data) = (conv::memory_flags(access, host), host.address.unwrap_or_default());
        // SAFETY: the context is live, and host data is `size` bytes long.
        let raw = unsafe { create!(clCreateBuffer(context.raw(), flags, size, data.as_ptr())) }?;
        Ok(Self(Handle::new(Kind::Memory, raw)))
    }

    pub fn import(buffer: Native) -> Result<(Self, usize)> {
        let handle = Handle::import(Kind::Memory, buffer)?;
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
        Ok(Self(Handle::new(Kind::Memory, raw)))
    }
}
