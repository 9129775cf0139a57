//! Allocations of every kind, in one address space.

use std::alloc::{Layout, alloc, dealloc};
use std::collections::BTreeMap;

use super::arena::{self, ALIGNMENT, Arena};
use super::schedule::Work;
use super::{Call, Error, Handle, Result, Shape, Vendor};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Device,
    /// Device memory of an array, a module or another process, which the caller cannot free.
    Internal,
    Managed,
    Pinned,
    Registered,
    /// Physical memory mapped into a reservation.
    Mapped,
}

#[derive(Debug, Clone, Copy)]
pub struct Allocation {
    pub base: usize,
    pub size: usize,
    pub kind: Kind,
    pub device: usize,
    pub id: Handle,
    /// On HIP, whether the host and the device see each other's writes only between kernels.
    pub is_coarse_grained: bool,
}

pub(super) struct Memory {
    pub arena: Arena,
    pub allocations: BTreeMap<usize, Allocation>,
    /// Bytes in use on each device, and last on the host.
    used: Vec<usize>,
}

impl Kind {
    pub fn is_host(self) -> bool {
        matches!(self, Self::Pinned | Self::Registered)
    }

    fn uses_host_memory(self) -> bool {
        self.is_host() || self == Self::Managed
    }

    fn in_ledger(self) -> &'static str {
        match self {
            Self::Device | Self::Internal | Self::Mapped => "device",
            Self::Managed => "shared",
            Self::Pinned => "host",
            Self::Registered => "registered",
        }
    }
}

impl Allocation {
    pub fn end(&self) -> usize {
        self.base + self.size
    }
}

impl Memory {
    pub fn new(shape: &Shape) -> Self {
        let arena = Arena::new(shape.memory * (shape.devices + 1), shape.is_shareable);
        Self { arena, allocations: BTreeMap::new(), used: vec![0; shape.devices + 1] }
    }
}

fn host_layout(size: usize) -> Layout {
    Layout::from_size_align(size, ALIGNMENT).expect("the size was charged, so it is sane")
}

impl Call {
    pub fn find(&self, address: usize) -> Option<Allocation> {
        let (_, allocation) = self.memory.allocations.range(..=address).next_back()?;
        (address < allocation.end()).then_some(*allocation)
    }

    /// Whether the address is a device's, allocated or not.
    pub(super) fn is_device_address(&self, address: usize) -> bool {
        self.memory.arena.contains(address) || self.mappings.reservation(address).is_some()
    }

    pub fn free_and_total(&mut self) -> Result<(usize, usize)> {
        let device = self.current()?;
        Ok((self.shape.memory - self.memory.used[device], self.shape.memory))
    }

    fn purse(&mut self, kind: Kind, device: usize) -> &mut usize {
        let index = if kind.uses_host_memory() { self.shape.devices } else { device };
        &mut self.memory.used[index]
    }

    pub(super) fn charge(&mut self, kind: Kind, device: usize, size: usize) -> Result {
        let total = if kind.uses_host_memory() { self.shape.host_memory } else { self.shape.memory };
        Error::OUT_OF_MEMORY.unless(size <= total - *self.purse(kind, device))?;
        *self.purse(kind, device) += size;
        self.ledger.allocated(kind.in_ledger(), size);
        Ok(())
    }

    pub(super) fn refund(&mut self, kind: Kind, device: usize, size: usize) {
        *self.purse(kind, device) -= size;
        self.ledger.freed(kind.in_ledger(), size);
    }

    pub(super) fn track(&mut self, base: usize, size: usize, kind: Kind, device: usize) {
        self.memory.allocations.insert(
            base,
            Allocation { base, size, kind, device, id: Handle::fresh(), is_coarse_grained: false },
        );
    }

    pub fn allocate(&mut self, kind: Kind, size: usize) -> Result<usize> {
        let device = self.current()?;
        Error::INVALID_VALUE.unless(size > 0)?;
        self.charge(kind, device, size)?;
        let base = if matches!(kind, Kind::Device | Kind::Internal) {
            self.memory.arena.take(size)
        } else {
            // SAFETY: the size is not 0, and only memory that was obtained is written.
            unsafe {
                Some(alloc(host_layout(size)) as usize)
                    .filter(|&at| at != 0)
                    .inspect(|&at| arena::spoil(at, size))
            }
        };
        let Some(base) = base else {
            self.refund(kind, device, size);
            return Err(Error::OUT_OF_MEMORY);
        };
        self.track(base, size, kind, device);
        Ok(base)
    }

    /// CUDA first waits for all work that could touch the memory, and HIP only for that of its own device.
    pub fn free(&mut self, base: usize, kinds: &[Kind]) -> Result {
        if base == 0 {
            return Ok(());
        }
        let owned = |call: &Self| {
            let allocation =
                call.find(base).filter(|found| found.base == base && kinds.contains(&found.kind));
            let complain =
                || call.violation(Error::INVALID_VALUE, format_args!("{base:#x} starts no {kinds:?} memory"));
            allocation.ok_or_else(complain)
        };
        let Allocation { kind, device: owner, .. } = owned(self)?;
        for device in 0..self.shape.devices {
            let sees_it = !matches!(kind, Kind::Device | Kind::Internal) || self.reaches(device, owner);
            if device == owner || (sees_it && self.shape.vendor == Vendor::Nvidia) {
                self.drain(device);
            }
        }
        let size = owned(self)?.size;
        self.memory.allocations.remove(&base);
        self.refund(kind, owner, size);
        match kind {
            Kind::Device | Kind::Internal => self.memory.arena.give_back(base, size),
            // SAFETY: it was allocated with this layout, and no work is left that uses it.
            Kind::Managed | Kind::Pinned => unsafe {
                arena::spoil(base, size);
                dealloc(base as *mut u8, host_layout(size));
            },
            Kind::Registered | Kind::Mapped => {}
        }
        self.healthy(owner)
    }

    pub fn register(&mut self, base: usize, size: usize) -> Result {
        let device = self.current()?;
        let end = base.checked_add(size).ok_or(Error::INVALID_VALUE)?;
        Error::INVALID_VALUE.unless(base != 0 && size > 0 && !self.is_device_address(base))?;
        match self.memory.allocations.range(..end).next_back() {
            Some((_, other)) if other.end() > base && other.kind == Kind::Registered => {
                Err(Error::HOST_MEMORY_ALREADY_REGISTERED)
            }
            Some((_, other)) if other.end() > base => Err(Error::INVALID_VALUE),
            _ => self
                .charge(Kind::Registered, device, size)
                .map(|()| self.track(base, size, Kind::Registered, device)),
        }
    }

    pub fn unregister(&mut self, base: usize) -> Result {
        self.context()?;
        let registered =
            self.find(base).is_some_and(|found| found.base == base && found.kind == Kind::Registered);
        Error::HOST_MEMORY_NOT_REGISTERED.unless(registered)?;
        self.free(base, &[Kind::Registered])
    }

    /// Prefetch and advice are for managed memory alone. A target of -1 is the host.
    pub fn take_advice(&mut self, address: usize, size: usize, advice: i32, device: i32) -> Result {
        match advice {
            // Being mostly read has nothing to do with any one device.
            1 | 2 => self.advise(address, size, -1),
            3..=6 => self.advise(address, size, device),
            100 | 101 if self.shape.vendor == Vendor::Amd => {
                self.advise(address, size, device)?;
                let holder = self.memory.allocations.range_mut(..=address).next_back();
                holder.into_iter().for_each(|(_, memory)| memory.is_coarse_grained = advice == 100);
                Ok(())
            }
            _ => Err(Error::INVALID_VALUE),
        }
    }

    fn advise(&self, address: usize, size: usize, target: i32) -> Result {
        let allocation = self.find(address).filter(|found| found.kind == Kind::Managed);
        let allocation = allocation.ok_or(Error::INVALID_VALUE)?;
        Error::INVALID_VALUE.unless(size > 0 && size <= allocation.end() - address)?;
        if target != -1 {
            self.device(target)?;
        }
        self.healthy(allocation.device)
    }

    pub fn prefetch(&mut self, address: usize, size: usize, target: i32, stream: Handle) -> Result {
        self.advise(address, size, target)?;
        self.enqueue(stream, Work::Nothing)
    }

    /// Whether a kernel may touch it. Copies need no peer access.
    pub(super) fn device_reaches(&self, device: usize, memory: Allocation) -> bool {
        !matches!(memory.kind, Kind::Device | Kind::Internal) || self.reaches(device, memory.device)
    }

    /// The allocation that holds the whole range, or `None` for ordinary host memory.
    pub(super) fn locate(
        &self,
        device: usize,
        address: usize,
        size: usize,
        write: bool,
    ) -> Result<Option<Allocation>> {
        let refuse =
            |why| self.violation(Error::INVALID_VALUE, format_args!("{size} bytes at {address:#x} {why}"));
        let end = address.checked_add(size).filter(|_| address != 0).ok_or(Error::INVALID_VALUE)?;
        let Some(first) = self.find(address) else {
            return if self.is_device_address(address) { Err(refuse("are not allocated")) } else { Ok(None) };
        };
        let mut piece = first;
        loop {
            if piece.kind == Kind::Mapped && !self.mappings.allows(piece.base, device, write) {
                return Err(refuse("are mapped without that access"));
            }
            if end <= piece.end() {
                return Ok(Some(first));
            }
            let next =
                self.find(piece.end()).filter(|next| piece.kind == Kind::Mapped && next.kind == Kind::Mapped);
            piece = next.ok_or_else(|| refuse("run past the end of their allocation"))?;
        }
    }
}
