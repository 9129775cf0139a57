//! Memory objects: buffers and sub-buffers here, images in `image.rs`.

use std::ops::Range;
use std::sync::Arc;

use ferrule_abi::*;
use ferrule_support::library::has_libsycl;

use super::context::Context;
use super::device::DeviceRef;
use super::flags::Flags;
use super::handle::{Handle, Ref};
use super::image::Image;
use super::submission::Submission;
use super::usm_buffer::UsmBuffer;
use crate::backend::{Access, Address, Argument, Backend, Buffer as _, HostData, Place};
use crate::{Result, bail, ensure, error};

pub type MemoryFlags = Flags<UR_MEM_FLAGS_MASK>;

impl MemoryFlags {
    pub fn access(self) -> Access {
        let (read_only, write_only) = (self.has(UR_MEM_FLAG_READ_ONLY), self.has(UR_MEM_FLAG_WRITE_ONLY));
        match (self.has(UR_MEM_FLAG_READ_WRITE), read_only, write_only) {
            (false, true, false) => Access::Read,
            (false, false, true) => Access::Write,
            _ => Access::ReadWrite,
        }
    }

    /// Checks that a host pointer comes exactly with the flags that use one.
    pub fn host_data(self, address: Option<Address>) -> Result<HostData> {
        let keep = self.has(UR_MEM_FLAG_USE_HOST_POINTER);
        ensure!(
            address.is_some() == (keep || self.has(UR_MEM_FLAG_ALLOC_COPY_HOST_POINTER)),
            UR_RESULT_ERROR_INVALID_HOST_PTR,
            "a host pointer comes with USE_HOST_POINTER or ALLOC_COPY_HOST_POINTER, and only with those"
        );
        Ok(HostData { address, keep, allocate: self.has(UR_MEM_FLAG_ALLOC_HOST_POINTER) && !keep })
    }
}

pub struct Memory<B: Backend> {
    pub contents: Contents<B>,
    pub size: usize,
    pub access: Access,
    /// A sub-buffer's buffer.
    parent: Option<Ref<Memory<B>>>,
    pub context: Ref<Context<B>>,
}

pub enum Contents<B: Backend> {
    Buffer(Buffer<B>),
    Image(Image<B>),
}

pub enum Buffer<B: Backend> {
    Driver(Arc<B::Buffer>),
    /// The part of a USM buffer from this offset on.
    Usm(Arc<UsmBuffer<B>>, usize),
}

impl<B: Backend> Memory<B> {
    pub fn new(
        context: &Handle<Context<B>>,
        contents: Contents<B>,
        size: usize,
        access: Access,
    ) -> Ref<Self> {
        Handle::new(Self { contents, size, access, parent: None, context: context.share() })
    }

    pub fn buffer(&self) -> Result<&Buffer<B>> {
        match &self.contents {
            Contents::Buffer(buffer) => Ok(buffer),
            Contents::Image(_) => {
                bail!(UR_RESULT_ERROR_INVALID_MEM_OBJECT, "an image was given in place of a buffer")
            }
        }
    }

    pub fn image(&self) -> Result<&Image<B>> {
        match &self.contents {
            Contents::Image(image) => Ok(image),
            Contents::Buffer(_) => {
                bail!(UR_RESULT_ERROR_INVALID_MEM_OBJECT, "a buffer was given in place of an image")
            }
        }
    }

    /// The `size` bytes from `offset` on, if the buffer has them.
    pub fn range(&self, offset: usize, size: usize) -> Result<Range<usize>> {
        self.buffer()?;
        let end = offset.checked_add(size).filter(|&end| end <= self.size).ok_or_else(|| {
            error!(
                UR_RESULT_ERROR_INVALID_SIZE,
                "{size} bytes at offset {offset} are not inside a buffer of {}", self.size
            )
        })?;
        Ok(offset..end)
    }

    /// Where the buffer's byte `offset` is on `device`. [`acquire`](Self::acquire) makes it current.
    pub fn place(&self, device: DeviceRef<B>, offset: usize) -> Result<Place<'_, B>> {
        Ok(match self.buffer()? {
            Buffer::Driver(buffer) => Place::Buffer(&**buffer, offset),
            Buffer::Usm(usm, origin) => Place::Address(usm.address(device)? + (origin + offset)),
        })
    }

    /// Brings a buffer's contents to the submission's device before its next command.
    pub fn acquire(&self, submission: &mut Submission<B>, access: Access) -> Result {
        match &self.contents {
            Contents::Buffer(Buffer::Usm(usm, _)) => usm.acquire(submission, access),
            _ => Ok(()),
        }
    }

    pub fn as_argument(&self, device: DeviceRef<B>) -> Result<Argument<B>> {
        Ok(match &self.contents {
            Contents::Buffer(Buffer::Driver(buffer)) => Argument::Buffer(buffer.clone()),
            Contents::Buffer(Buffer::Usm(usm, origin)) => Argument::Pointer(usm.address(device)? + *origin),
            Contents::Image(image) => Argument::Image(image.on(&self.context, device)?),
        })
    }
}

impl<B: Backend> Handle<Memory<B>> {
    pub fn sub_buffer(&self, region: ur_buffer_region_t, flags: MemoryFlags) -> Result<Ref<Memory<B>>> {
        let ur_buffer_region_t { origin, size, .. } = region;
        let buffer = self.buffer()?;
        ensure!(
            self.parent.is_none(),
            UR_RESULT_ERROR_INVALID_MEM_OBJECT,
            "a sub-buffer cannot be divided further"
        );
        ensure!(size > 0, UR_RESULT_ERROR_INVALID_BUFFER_SIZE, "a sub-buffer cannot be empty");
        let range =
            self.range(origin, size).map_err(|error| error.with_code(UR_RESULT_ERROR_INVALID_BUFFER_SIZE))?;
        // libsycl asks to write every sub-buffer, even of a buffer that it has made read-only.
        let access = if flags.0 == 0 || has_libsycl() { self.access } else { flags.access() };
        ensure!(
            self.access == Access::ReadWrite || self.access == access,
            UR_RESULT_ERROR_INVALID_VALUE,
            "a sub-buffer cannot have {access:?} access where its buffer has {:?}",
            self.access
        );
        let alignment =
            self.context.devices.iter().map(|device| device.description().base_alignment).min().unwrap_or(1);
        ensure!(
            origin.is_multiple_of(alignment),
            UR_RESULT_ERROR_MISALIGNED_SUB_BUFFER_OFFSET,
            "the origin {origin} is not a multiple of {alignment} bytes"
        );
        let contents = Contents::Buffer(match buffer {
            Buffer::Driver(buffer) => Buffer::Driver(Arc::new(buffer.sub_buffer(range, access)?)),
            Buffer::Usm(usm, _) => {
                usm.note_sub_buffer();
                Buffer::Usm(usm.clone(), origin)
            }
        });
        Ok(Handle::new(Memory {
            contents,
            size,
            access,
            parent: Some(self.share()),
            context: self.context.clone(),
        }))
    }
}
