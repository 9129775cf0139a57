//! Reserved address ranges, physical memory, and mappings of one into the other.

use std::collections::BTreeMap;
use std::fs::File;
use std::iter::successors;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::Arc;

use super::handles::Table;
use super::memory::Kind;
use super::{Call, Error, Handle, Result, Vendor, arena};
use crate::Ledger;

const ON_DEVICE: u32 = 1;
const PINNED: u32 = 1;
const READ: u32 = 1;
const READ_WRITE: u32 = 3;

/// `CUmemLocation` and `hipMemLocation`.
#[repr(C)]
pub struct Location {
    kind: u32,
    ordinal: i32,
}

/// The start of `CUmemAllocationProp` and `hipMemAllocationProp`.
#[repr(C)]
pub struct Properties {
    kind: u32,
    handle_types: u32,
    location: Location,
}

/// `CUmemAccessDesc` and `hipMemAccessDesc`.
#[repr(C)]
pub struct Access {
    location: Location,
    flags: u32,
}

impl Location {
    pub fn device(&self, call: &Call) -> Result<usize> {
        Error::INVALID_VALUE.unless(self.kind == ON_DEVICE).and(call.device(self.ordinal))
    }
}

impl Properties {
    pub fn device(&self, call: &Call) -> Result<usize> {
        Error::INVALID_VALUE
            .unless(self.kind == PINNED && self.handle_types <= 1)
            .and(self.location.device(call))
    }
}

struct Physical {
    file: File,
    size: usize,
    device: usize,
}

struct Mapping {
    physical: Arc<Physical>,
    /// Flags for each device.
    access: Vec<u32>,
}

pub(super) struct Mappings {
    reservations: BTreeMap<usize, usize>,
    physical: Table<Arc<Physical>>,
    mapped: BTreeMap<usize, Mapping>,
}

impl Mappings {
    pub fn new(ledger: &'static Ledger) -> Self {
        Self {
            reservations: BTreeMap::new(),
            physical: Table::new("physical", ledger),
            mapped: BTreeMap::new(),
        }
    }

    pub fn reservation(&self, address: usize) -> Option<Range<usize>> {
        let (&base, &size) = self.reservations.range(..=address).next_back()?;
        Some(base..base + size).filter(|range| range.contains(&address))
    }

    pub fn allows(&self, base: usize, device: usize, write: bool) -> bool {
        self.mapped[&base].access[device] >= if write { READ_WRITE } else { READ }
    }
}

impl Call {
    fn granular(&self, address: usize, size: usize) -> Result {
        let whole = (address | size).is_multiple_of(self.shape.granularity);
        Error::INVALID_VALUE.unless(whole && size > 0 && address.checked_add(size).is_some())
    }

    /// CUDA refuses a wrong range. HIP does not look, and may crash.
    fn trusted_by_hip(&self, is_right: bool) -> Result {
        if self.shape.vendor == Vendor::Amd && !is_right {
            return Err(
                self.violation(Error::INVALID_VALUE, "the range is not one that was reserved or mapped")
            );
        }
        Ok(())
    }

    pub fn reserve(&mut self, size: usize, alignment: usize, hint: usize) -> Result<usize> {
        self.granular(hint, size)?;
        Error::INVALID_VALUE.unless(alignment == 0 || alignment.is_power_of_two())?;
        let alignment = alignment.max(self.shape.granularity);
        let padded = size.checked_add(alignment).ok_or(Error::OUT_OF_MEMORY)?;
        let start = arena::reserve(hint, padded, false).ok_or(Error::OUT_OF_MEMORY)?;
        let base = start.next_multiple_of(alignment);
        // SAFETY: both ends are the unused parts of the mapping just made.
        unsafe {
            libc::munmap(start as *mut _, base - start);
            libc::munmap((base + size) as *mut _, start + padded - (base + size));
        }
        self.mappings.reservations.insert(base, size);
        self.ledger.created("reservation");
        Ok(base)
    }

    pub fn unreserve(&mut self, base: usize, size: usize) -> Result {
        self.trusted_by_hip(self.mappings.reservations.get(&base) == Some(&size))?;
        Error::INVALID_VALUE.unless(self.mappings.reservations.get(&base) == Some(&size))?;
        Error::INVALID_VALUE.unless(self.mappings.mapped.range(base..base + size).next().is_none())?;
        self.mappings.reservations.remove(&base);
        self.ledger.destroyed("reservation");
        // SAFETY: it is a reservation with nothing in it.
        unsafe { libc::munmap(base as *mut _, size) };
        Ok(())
    }

    pub fn create_physical(&mut self, device: usize, size: usize) -> Result<Handle> {
        self.healthy(device)?;
        self.granular(0, size)?;
        // SAFETY: the name is a C string.
        let descriptor = unsafe { libc::memfd_create(c"physical".as_ptr(), libc::MFD_CLOEXEC) };
        Error::OUT_OF_MEMORY.unless(descriptor >= 0)?;
        // SAFETY: the descriptor is new.
        let file = unsafe { File::from_raw_fd(descriptor) };
        file.set_len(size as u64).or(Err(Error::OUT_OF_MEMORY))?;
        self.charge(Kind::Mapped, device, size)?;
        Ok(self.mappings.physical.insert(Arc::new(Physical { file, size, device })))
    }

    /// The memory lasts until its last mapping goes too.
    pub fn release_physical(&mut self, handle: Handle) -> Result {
        let physical = self.mappings.physical.remove(handle)?;
        self.let_go(physical);
        Ok(())
    }

    fn let_go(&mut self, physical: Arc<Physical>) {
        if let Some(Physical { device, size, .. }) = Arc::into_inner(physical) {
            self.refund(Kind::Mapped, device, size);
        }
    }

    pub fn map(&mut self, base: usize, size: usize, offset: usize, handle: Handle) -> Result {
        self.granular(base, size)?;
        let physical = self.mappings.physical.get(handle)?.clone();
        Error::NOT_SUPPORTED.unless(offset == 0)?;
        let reserved = self.mappings.reservation(base).is_some_and(|range| base + size <= range.end);
        let before = self.memory.allocations.range(..base + size).next_back();
        let taken = before.is_some_and(|(_, other)| other.end() > base);
        self.trusted_by_hip(reserved && !taken)?;
        Error::INVALID_VALUE.unless(reserved && !taken && size <= physical.size)?;
        let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_FIXED);
        // SAFETY: it replaces an unused part of a reservation.
        let mapped = unsafe { libc::mmap(base as *mut _, size, access, flags, physical.file.as_raw_fd(), 0) };
        Error::OUT_OF_MEMORY.unless(mapped != libc::MAP_FAILED)?;
        self.track(base, size, Kind::Mapped, physical.device);
        let access = vec![0; self.shape.devices];
        self.mappings.mapped.insert(base, Mapping { physical, access });
        Ok(())
    }

    /// The mappings that make up exactly this range.
    fn whole_mappings(&self, base: usize, size: usize) -> Result<Vec<usize>> {
        self.granular(base, size)?;
        let (mut bases, mut at) = (Vec::new(), base);
        while at < base + size {
            Error::INVALID_VALUE.unless(self.mappings.mapped.contains_key(&at))?;
            bases.push(at);
            at = self.memory.allocations[&at].end();
        }
        Error::INVALID_VALUE.unless(at == base + size).map(|()| bases)
    }

    pub fn unmap(&mut self, base: usize, size: usize) -> Result {
        (0..self.shape.devices).for_each(|device| self.drain(device));
        self.trusted_by_hip(self.whole_mappings(base, size).is_ok_and(|bases| bases.len() == 1))?;
        for base in self.whole_mappings(base, size)? {
            self.memory.allocations.remove(&base);
            let mapping = self.mappings.mapped.remove(&base).expect("it was just found");
            self.let_go(mapping.physical);
        }
        arena::reserve(base, size, true).map(drop).ok_or(Error::OUT_OF_MEMORY)
    }

    /// ROCm 7 measures a range from the reservation's oldest mapping, for which the lowest adjoining one stands here.
    fn suits_rocm_7(&self, base: usize, size: usize) -> bool {
        let mapping = |address| self.find(address).filter(|memory| memory.kind == Kind::Mapped);
        successors(mapping(base), |later| mapping(later.base - 1)).last().is_some_and(|first| {
            let end = first.base + size;
            successors(Some(first), |earlier| mapping(earlier.base + earlier.size))
                .any(|last| last.base + last.size == end)
        })
    }

    pub fn set_access(&mut self, base: usize, size: usize, access: &Access) -> Result {
        let (device, flags) = (access.location.device(self)?, access.flags);
        Error::INVALID_VALUE.unless([0, READ, READ_WRITE].contains(&flags))?;
        if self.shape.vendor == Vendor::Amd && self.ledger.knobs.version() >= Some(70_000_000) {
            Error::INVALID_VALUE.unless(self.suits_rocm_7(base, size))?;
        }
        for base in self.whole_mappings(base, size)? {
            let owner = self.mappings.mapped[&base].physical.device;
            Error::INVALID_DEVICE.unless(device == owner || self.can_access_peer(device, owner))?;
            self.mappings.mapped.get_mut(&base).expect("it was just found").access[device] = flags;
        }
        Ok(())
    }

    pub fn access(&self, address: usize, device: usize) -> Result<u32> {
        let mapping = self.find(address).and_then(|found| self.mappings.mapped.get(&found.base));
        Ok(mapping.ok_or(Error::INVALID_VALUE)?.access[device])
    }
}
