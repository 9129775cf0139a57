//! Buffers over USM: a copy of the bytes on each device that uses them, and mappings into host memory.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use ferrule_abi::*;
use ferrule_support::sync::{Mutex, rank};

use super::context::Context;
use super::device::DeviceRef;
use super::handle::{Handle, Ref};
use super::heap::Request;
use super::heap_state::Allocation;
use super::submission::Submission;
use super::timeline::TrackedQueue;
use crate::backend::{
    Access, Address, Backend, Command, Context as _, Features, HostData, MemoryKind, Native, Place,
};
use crate::host::host_vector;
use crate::{Result, bail};

pub struct UsmBuffer<B: Backend> {
    size: usize,
    /// The caller's memory that mappings point into.
    kept_host: Option<Address>,
    residency: Residency<B>,
    /// Only then may two threads write it at once.
    has_sub_buffers: AtomicBool,
    mappings: Mutex<Vec<Mapping>, rank::Mappings>,
    /// What goes when the buffer does.
    owned: Mutex<Vec<Ownership<B>>>,
    context: Ref<Context<B>>,
}

enum Residency<B: Backend> {
    /// The only copy, which the host and every device reach.
    Host(Address),
    /// The only copy, in the context's one device memory.
    Device(Address),
    Migrating(Mutex<Replicas<B>, rank::Residency>),
}

struct Replicas<B: Backend> {
    copies: Vec<Replica<B>>,
    /// The first contents, until some device needs them.
    initial: Option<Initial>,
    /// The queues that have written since the contents last moved.
    writers: Vec<Weak<TrackedQueue<B>>>,
}

enum Initial {
    Kept(Address),
    Copied(Vec<u8>),
}

struct Replica<B: Backend> {
    device: DeviceRef<B>,
    address: Address,
    is_current: bool,
    /// The copy that made it current.
    arrival: Option<Arc<B::Event>>,
}

enum Ownership<B: Backend> {
    Heap(Address),
    Imported(Allocation<B>),
}

struct Mapping {
    address: Address,
    range: Range<usize>,
    access: Access,
    is_staged: bool,
}

impl<B: Backend> UsmBuffer<B> {
    pub fn new(context: &Handle<Context<B>>, size: usize, host: HostData) -> Result<Self> {
        let first = context.devices[0];
        let is_unified = context.devices.iter().all(|device| device.has(Features::HOST_UNIFIED_MEMORY));
        let has_host_memory = context.devices.iter().all(|device| device.has(Features::HOST_MEMORY));
        let kept_host = host.address.filter(|_| host.keep);
        let mut usm = Self::at(context, size, Residency::Host(kept_host.unwrap_or_default()));
        usm.kept_host = kept_host;
        // An integrated GPU shares the host's memory chips, but only reaches what its driver allocated.
        let is_cpu = context.devices.iter().all(|device| device.description().kind == UR_DEVICE_TYPE_CPU);
        if is_unified && is_cpu && host.keep {
            return Ok(usm);
        }
        let in_host = has_host_memory && !host.keep && (is_unified || host.allocate);
        if in_host || context.has_one_memory {
            let address = usm.allocate((!in_host).then_some(first), size)?;
            usm.residency = if in_host { Residency::Host(address) } else { Residency::Device(address) };
            host.address.map_or(Ok(()), |source| usm.upload(first, address, source))?;
        } else {
            // Which device will want it is not known yet, and touching another would cost its context.
            let initial = match (kept_host, host.address) {
                (Some(address), _) => Some(Initial::Kept(address)),
                (None, Some(address)) => {
                    let mut bytes = host_vector(size)?;
                    // SAFETY: the C API makes the host pointer of a new buffer cover its size.
                    bytes.copy_from_slice(unsafe { std::slice::from_raw_parts(address.as_ptr(), size) });
                    Some(Initial::Copied(bytes))
                }
                (None, None) => None,
            };
            usm.residency = Residency::Migrating(Mutex::new(Replicas {
                copies: Vec::new(),
                initial,
                writers: Vec::new(),
            }));
        }
        Ok(usm)
    }

    /// A buffer over the caller's USM, from `native` to the end of its allocation.
    pub fn import(context: &Handle<Context<B>>, native: Native) -> Result<Self> {
        let address = Address(native.handle);
        let Some(allocation) = context.find_allocation(address)? else {
            bail!(UR_RESULT_ERROR_INVALID_VALUE, "{address} is not USM of this context");
        };
        let residency = match allocation.device.filter(|_| allocation.kind == MemoryKind::Device) {
            None => Residency::Host(address),
            Some(_) if context.has_one_memory => Residency::Device(address),
            Some(device) => Residency::Migrating(Mutex::new(Replicas {
                copies: vec![Replica { device, address, is_current: true, arrival: None }],
                initial: None,
                writers: Vec::new(),
            })),
        };
        let usm = Self::at(context, allocation.base.0 + allocation.size - address.0, residency);
        usm.owned.lock().extend(native.owned.then_some(Ownership::Imported(allocation)));
        Ok(usm)
    }

    fn at(context: &Handle<Context<B>>, size: usize, residency: Residency<B>) -> Self {
        Self {
            size,
            kept_host: None,
            residency,
            has_sub_buffers: AtomicBool::new(false),
            mappings: Mutex::default(),
            owned: Mutex::default(),
            context: context.share(),
        }
    }

    pub fn note_sub_buffer(&self) {
        self.has_sub_buffers.store(true, Relaxed);
    }

    pub fn size(&self) -> usize {
        self.size
    }

    fn allocate(&self, device: Option<DeviceRef<B>>, size: usize) -> Result<Address> {
        let address = self.context.allocate(&Request::plain(device, size), None)?;
        self.owned.lock().push(Ownership::Heap(address));
        Ok(address)
    }

    fn upload(&self, device: DeviceRef<B>, dst: Address, src: Address) -> Result {
        self.context.run_now(device, |submission| submission.step(&copy(dst, src, self.size)))
    }

    /// Where `device` finds the bytes. That never changes.
    #[inline]
    pub fn address(&self, device: DeviceRef<B>) -> Result<Address> {
        match &self.residency {
            Residency::Host(address) | Residency::Device(address) => Ok(*address),
            Residency::Migrating(replicas) => {
                let mut replicas = replicas.lock();
                self.replica_on(&mut replicas, device).map(|index| replicas.copies[index].address)
            }
        }
    }

    fn replica_on(&self, replicas: &mut Replicas<B>, device: DeviceRef<B>) -> Result<usize> {
        if let Some(index) = replicas.copies.iter().position(|replica| replica.device.same_root(device)) {
            return Ok(index);
        }
        let address = self.allocate(Some(device), self.size)?;
        replicas.copies.push(Replica { device, address, is_current: false, arrival: None });
        Ok(replicas.copies.len() - 1)
    }

    /// Makes the copy on the submission's device current. Even a write needs that, as it may be partial.
    pub fn acquire(&self, submission: &mut Submission<B>, access: Access) -> Result {
        let Residency::Migrating(replicas) = &self.residency else { return Ok(()) };
        if self.has_sub_buffers.load(Relaxed) {
            submission.take_sub_buffer_turn();
        }
        let mut replicas = replicas.lock();
        let here = self.replica_on(&mut replicas, submission.device())?;
        let Replicas { copies, initial, writers } = &mut *replicas;
        copies[here].arrival.iter().for_each(|arrival| submission.also_after(arrival.clone()));
        if !copies[here].is_current {
            let dst = copies[here].address;
            if let Some(source) = copies.iter().find(|replica| replica.is_current) {
                // The caller need not have ordered this after writes to other sub-buffers.
                for writer in writers.iter().filter_map(Weak::upgrade) {
                    submission.also_after(Arc::new(writer.mark()?));
                }
                source.arrival.iter().for_each(|arrival| submission.also_after(arrival.clone()));
                copies[here].arrival =
                    Some(submission.step_with_event(&copy(dst, source.address, self.size))?);
            } else if let Some(first) = initial {
                let src = match first {
                    Initial::Kept(address) => *address,
                    Initial::Copied(bytes) => Address::of(bytes.as_ptr()),
                };
                self.upload(submission.device(), dst, src)?;
                *initial = None;
            }
            copies[here].is_current = true;
        }
        if access != Access::Read {
            copies.iter_mut().enumerate().for_each(|(index, replica)| replica.is_current = index == here);
            let stays = |writer: &Arc<TrackedQueue<B>>| {
                writer.device.same_root(submission.device()) && !Arc::ptr_eq(writer, submission.tracked)
            };
            writers.retain(|writer| writer.upgrade().as_ref().is_some_and(stays));
            writers.push(Arc::downgrade(submission.tracked));
        }
        Ok(())
    }

    /// Maps a range. `finish` submits the last command that this takes, as it does for `unmap`.
    pub fn map(
        &self,
        mut submission: Submission<B>,
        range: Range<usize>,
        access: Access,
        finish: impl FnOnce(Submission<B>, &Command<B>) -> Result,
    ) -> Result<Address> {
        let (address, is_staged) = match (&self.residency, self.kept_host) {
            (&Residency::Host(host), _) | (_, Some(host)) => (host + range.start, false),
            _ => (self.allocate(None, range.len())?, true),
        };
        let mut command = Command::Marker;
        if access != Access::Write && !matches!(self.residency, Residency::Host(_)) {
            self.acquire(&mut submission, Access::Read)?;
            command = copy(address, self.address(submission.device())? + range.start, range.len());
        }
        finish(submission, &command)?;
        self.mappings.lock().push(Mapping { address, range, access, is_staged });
        Ok(address)
    }

    pub fn unmap(
        &self,
        mut submission: Submission<B>,
        address: Address,
        finish: impl FnOnce(Submission<B>, &Command<B>) -> Result,
    ) -> Result {
        let mut mappings = self.mappings.lock();
        let Some(index) = mappings.iter().rposition(|mapping| mapping.address == address) else {
            bail!(UR_RESULT_ERROR_INVALID_VALUE, "{address} is not a mapping of this buffer");
        };
        let Mapping { range, access, is_staged, .. } = &mappings[index];
        let mut command = Command::Marker;
        if *access != Access::Read && !matches!(self.residency, Residency::Host(_)) {
            self.acquire(&mut submission, Access::Write)?;
            command = copy(self.address(submission.device())? + range.start, address, range.len());
        }
        finish(submission, &command)?;
        if *is_staged {
            self.owned.lock().retain(|owned| !matches!(owned, Ownership::Heap(own) if *own == address));
            self.context.heap.free_later(address)?;
        }
        mappings.remove(index);
        Ok(())
    }
}

impl<B: Backend> Drop for UsmBuffer<B> {
    fn drop(&mut self) {
        let context = &self.context;
        for owned in self.owned.get_mut().drain(..) {
            match owned {
                Ownership::Heap(address) => _ = context.heap.free(address),
                Ownership::Imported(allocation) if context.heap.free(allocation.base).is_ok() => {}
                Ownership::Imported(Allocation { kind, base, device, .. }) => {
                    let is_unused = context.timeline.now().wait();
                    // SAFETY: the caller handed this allocation over, and all work on it has finished.
                    _ = is_unused.and_then(|()| unsafe {
                        context.raw.free(kind, device.map(|device| &device.raw), base)
                    });
                }
            }
        }
    }
}

pub fn copy<B: Backend>(dst: Address, src: Address, size: usize) -> Command<'static, B> {
    Command::Copy { dst: Place::Address(dst), src: Place::Address(src), size }
}
