//! Device memory of other processes. The owner must run with `MOCK_SHAREABLE`.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::fd::AsRawFd;

use super::arena::PAGE;
use super::memory::Kind;
use super::{Call, Error, Result};

/// 64 bytes, as in both drivers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct IpcHandle {
    process: u32,
    /// The owner's descriptor of the file behind its memory, or -1.
    file: i32,
    offset: usize,
    size: usize,
    unused: [usize; 5],
}

/// The handle behind each address that is open.
pub(super) type Imports = BTreeMap<usize, IpcHandle>;

impl Call {
    pub fn export(&mut self, address: usize) -> Result<IpcHandle> {
        let device = self.current()?;
        let memory =
            self.find(address).filter(|found| found.kind == Kind::Device).ok_or(Error::INVALID_VALUE)?;
        if (memory.base, memory.device) != (address, device) {
            return Err(self.violation(Error::INVALID_VALUE, "it starts no allocation of the current device"));
        }
        let (file, offset) = self.memory.arena.place_in_file(address).unwrap_or((-1, 0));
        Ok(IpcHandle { process: std::process::id(), file, offset, size: memory.size, ..IpcHandle::default() })
    }

    pub fn open(&mut self, handle: IpcHandle, flags: u32) -> Result<usize> {
        let device = self.current()?;
        Error::INVALID_VALUE.unless(flags == 1)?;
        Error::INVALID_CONTEXT.unless(handle.process != std::process::id())?;
        if self
            .imports
            .iter()
            .any(|(&at, open)| *open == handle && self.memory.allocations[&at].device == device)
        {
            return Err(
                self.violation(Error::INVALID_VALUE, "HIP does not promise that a handle opens twice")
            );
        }
        let path = format!("/proc/{}/fd/{}", handle.process, handle.file);
        let file = File::options().read(true).write(true).open(path).map_err(|_| Error::INVALID_HANDLE)?;
        let (slack, access) = (handle.offset % PAGE, libc::PROT_READ | libc::PROT_WRITE);
        let (length, offset) = (slack + handle.size, (handle.offset - slack) as i64);
        // SAFETY: it is a new mapping, wherever there is room.
        let pages = unsafe {
            libc::mmap(std::ptr::null_mut(), length, access, libc::MAP_SHARED, file.as_raw_fd(), offset)
        };
        Error::INVALID_HANDLE.unless(pages != libc::MAP_FAILED)?;
        let address = pages as usize + slack;
        self.ledger.allocated("ipc", handle.size);
        self.track(address, handle.size, Kind::Internal, device);
        self.imports.insert(address, handle);
        Ok(address)
    }

    /// It does not wait, so work that still uses the memory faults.
    pub fn close(&mut self, address: usize) -> Result {
        let Some(IpcHandle { offset, size, .. }) = self.imports.remove(&address) else {
            return Err(self.violation(Error::INVALID_VALUE, format_args!("{address:#x} is not open")));
        };
        self.memory.allocations.remove(&address);
        self.ledger.freed("ipc", size);
        // SAFETY: `open` mapped these pages.
        unsafe { libc::munmap((address - offset % PAGE) as *mut _, offset % PAGE + size) };
        Ok(())
    }
}
