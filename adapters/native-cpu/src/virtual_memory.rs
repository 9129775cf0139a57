//! Virtual memory over `mmap`. Physical memory is an anonymous file.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};

use ferrule_kit::abi::*;
use ferrule_kit::backend::{Access, Address, VirtualMemory};
use ferrule_kit::support::sync::Mutex;
use ferrule_kit::{Error, Result, ensure, error};

use crate::NativeCpu;
use crate::device::Device;
use crate::device_info::system_value;

const UNBACKED: c_int = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;

/// A context's reservations, by their start. No call touches a page outside them.
#[derive(Default)]
pub struct AddressSpace(Mutex<BTreeMap<Address, Reservation>>);

struct Reservation {
    size: usize,
    /// The access from each of these addresses up to the next.
    access: BTreeMap<Address, Option<Access>>,
}

impl Reservation {
    fn access_at(&self, address: Address) -> Option<Access> {
        *self.access.range(..=address).next_back()?.1
    }
}

fn refused(call: &str) -> Error {
    let cause = io::Error::last_os_error();
    let code = if cause.kind() == io::ErrorKind::OutOfMemory {
        UR_RESULT_ERROR_OUT_OF_HOST_MEMORY
    } else {
        UR_RESULT_ERROR_INVALID_VALUE
    };
    error!(code, "{call} failed: {cause}")
}

fn protection(access: Option<Access>) -> c_int {
    match access {
        None => libc::PROT_NONE,
        Some(Access::Read) => libc::PROT_READ,
        Some(Access::Write | Access::ReadWrite) => libc::PROT_READ | libc::PROT_WRITE,
    }
}

impl AddressSpace {
    fn with_reservation<T>(
        &self,
        start: Address,
        size: usize,
        visit: impl FnOnce(&mut Reservation) -> Result<T>,
    ) -> Result<T> {
        let mut reservations = self.0.lock();
        let holds = |(base, reservation): &(&Address, &mut Reservation)| {
            size.is_multiple_of(system_value(libc::_SC_PAGESIZE))
                && (1..=reservation.size.saturating_sub(start.0 - base.0)).contains(&size)
        };
        let found = reservations.range_mut(..=start).next_back().filter(holds);
        visit(
            found
                .ok_or_else(|| {
                    error!(
                        UR_RESULT_ERROR_INVALID_VALUE,
                        "{size} bytes at {start} are not whole pages of one reservation"
                    )
                })?
                .1,
        )
    }

    /// Makes a system call that leaves a reserved range with `access`.
    fn change(
        &self,
        start: Address,
        size: usize,
        access: Option<Access>,
        name: &str,
        call: impl FnOnce() -> bool,
    ) -> Result {
        self.with_reservation(start, size, |reservation| {
            if !call() {
                return Err(refused(name));
            }
            let (end, beyond) = (start + size, reservation.access_at(start + size));
            reservation.access.retain(|address, _| !(start..end).contains(address));
            reservation.access.extend([(start, access), (end, beyond)]);
            Ok(())
        })
    }

    /// # Safety
    /// Nothing may be using the range.
    unsafe fn overlay(
        &self,
        start: Address,
        size: usize,
        access: Option<Access>,
        flags: c_int,
        (file, offset): (c_int, usize),
    ) -> Result {
        self.change(start, size, access, "mmap", || {
            // SAFETY: the range is inside one of our reservations, so nothing of the host's is replaced.
            unsafe {
                libc::mmap(
                    start.as_ptr(),
                    size,
                    protection(access),
                    flags | libc::MAP_FIXED,
                    file,
                    offset as i64,
                ) != libc::MAP_FAILED
            }
        })
    }
}

impl VirtualMemory<NativeCpu> for AddressSpace {
    fn granularity(&self, _device: &'static Device, _size: usize) -> Result<(usize, usize)> {
        let page = system_value(libc::_SC_PAGESIZE);
        Ok((page, page))
    }

    fn reserve(&self, wanted: Address, size: usize) -> Result<Address> {
        // SAFETY: without MAP_FIXED the address is a hint, and nothing is replaced.
        let start = unsafe { libc::mmap(wanted.as_ptr(), size, libc::PROT_NONE, UNBACKED, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(refused("mmap"));
        }
        self.0.lock().insert(Address::of(start), Reservation { size, access: BTreeMap::new() });
        Ok(Address::of(start))
    }

    unsafe fn release(&self, start: Address, size: usize) -> Result {
        let mut reservations = self.0.lock();
        let is_whole = reservations.get(&start).is_some_and(|reservation| reservation.size == size);
        ensure!(is_whole, UR_RESULT_ERROR_INVALID_VALUE, "{size} bytes at {start} are not one reservation");
        reservations.remove(&start);
        // SAFETY: the range is exactly one of our reservations.
        if unsafe { libc::munmap(start.as_ptr(), size) } == 0 { Ok(()) } else { Err(refused("munmap")) }
    }

    fn create_physical(&self, _device: &'static Device, size: usize) -> Result<File> {
        // SAFETY: the name is terminated, and a new descriptor is ours alone.
        let file = unsafe {
            match libc::memfd_create(c"ferrule".as_ptr(), libc::MFD_CLOEXEC) {
                -1 => return Err(refused("memfd_create").with_code(UR_RESULT_ERROR_OUT_OF_RESOURCES)),
                descriptor => File::from_raw_fd(descriptor),
            }
        };
        file.set_len(size as u64).map_err(|cause| {
            error!(UR_RESULT_ERROR_OUT_OF_HOST_MEMORY, "no room for {size} bytes: {cause}")
        })?;
        Ok(file)
    }

    unsafe fn map(
        &self,
        start: Address,
        size: usize,
        memory: &File,
        offset: usize,
        access: Option<Access>,
    ) -> Result {
        // SAFETY: the caller's promise.
        unsafe { self.overlay(start, size, access, libc::MAP_SHARED, (memory.as_raw_fd(), offset)) }
    }

    unsafe fn unmap(&self, start: Address, size: usize) -> Result {
        // SAFETY: the caller's promise.
        unsafe { self.overlay(start, size, None, UNBACKED, (-1, 0)) }
    }

    unsafe fn set_access(&self, start: Address, size: usize, access: Option<Access>) -> Result {
        // SAFETY: `change` makes the call only for a range inside one of our reservations.
        self.change(start, size, access, "mprotect", || unsafe {
            libc::mprotect(start.as_ptr(), size, protection(access)) == 0
        })
    }

    fn access(&self, start: Address, size: usize) -> Result<Option<Access>> {
        self.with_reservation(start, size, |reservation| Ok(reservation.access_at(start)))
    }
}
