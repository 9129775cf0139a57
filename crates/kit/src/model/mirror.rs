//! Buffers over USM: a copy of the bytes on each device that uses them, and mappings into host memory.

use std::ops::Range;

use crate::prelude::*;

pub struct Mirror<B: Backend> {
    size: usize,
    /// The caller's memory that mappings point into.
    kept_host: Option<Address>,
    home: Home<B>,
    mappings: Mutex<Vec<Mapping>>,
    /// What goes when the buffer does.
    owned: Mutex<Vec<Ownership<B>>>,
    context: Ref<Context<B>>,
}

enum Home<B: Backend> {
    /// The only copy, which the host and every device reach.
    Host(Address),
    /// The only copy, in the context's one device memory.
    Device(Address),
    Roaming(Mutex<Replicas<B>>),
}

struct Replicas<B: Backend> {
    copies: Vec<Replica<B>>,
    /// The first contents, until some device needs them.
    initial: Option<Initial>,
    /// The queues that have written since the contents last moved.
    writers: Vec<Weak<Track<B>>>,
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

impl<B: Backend> Mirror<B> {
    pub fn new(
        context: &Handle<Context<B>>,
        size: usize,
        host: HostData,
        bytes: Option<HostBytes>,
    ) -> Result<Self> {
        let first = context.devices[0];
        let is_unified = context.devices.iter().all(|device| device.has(Features::HOST_UNIFIED_MEMORY));
        let has_host_memory = context.devices.iter().all(|device| device.has(Features::HOST_MEMORY));
        let kept_host = host.address.filter(|_| host.keep);
        let mut mirror = Self::at(context, size, Home::Host(kept_host.unwrap_or_default()));
        mirror.kept_host = kept_host;
        if is_unified && host.keep {
            return Ok(mirror);
        }
        let in_host = has_host_memory && (is_unified || host.allocate);
        if in_host || context.has_one_memory {
            let address = mirror.allocate((!in_host).then_some(first), size)?;
            mirror.home = if in_host { Home::Host(address) } else { Home::Device(address) };
            host.address.map_or(Ok(()), |source| mirror.upload(first, address, source))?;
        } else {
            // Which device will want it is not known yet, and touching another would cost its context.
            let initial = match (kept_host, bytes) {
                (Some(address), _) => Some(Initial::Kept(address)),
                (None, Some(bytes)) => Some(Initial::Copied(copy_of_host_data(&bytes, size)?)),
                (None, None) => None,
            };
            mirror.home =
                Home::Roaming(Mutex::new(Replicas { copies: Vec::new(), initial, writers: Vec::new() }));
        }
        Ok(mirror)
    }

    /// A buffer over the caller's USM, from `native` to the end of its allocation.
    pub fn import(context: &Handle<Context<B>>, native: Native) -> Result<Self> {
        let address = Address(native.handle);
        let Some(allocation) = context.heap.find(context, address)? else {
            bail!(UR_RESULT_ERROR_INVALID_VALUE, "{address} is not USM of this context");
        };
        let home = match allocation.device.filter(|_| allocation.kind == MemoryKind::Device) {
            None => Home::Host(address),
            Some(_) if context.has_one_memory => Home::Device(address),
            Some(device) => Home::Roaming(Mutex::new(Replicas {
                copies: vec![Replica { device, address, is_current: true, arrival: None }],
                initial: None,
                writers: Vec::new(),
            })),
        };
        let mirror = Self::at(context, allocation.base.0 + allocation.size - address.0, home);
        mirror.owned.lock().extend(native.owned.then_some(Ownership::Imported(allocation)));
        Ok(mirror)
    }

    fn at(context: &Handle<Context<B>>, size: usize, home: Home<B>) -> Self {
        Self {
            size,
            kept_host: None,
            home,
            mappings: Mutex::default(),
            owned: Mutex::default(),
            context: context.share(),
        }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    fn allocate(&self, device: Option<DeviceRef<B>>, size: usize) -> Result<Address> {
        let address = self.context.heap.allocate(&self.context, &Request::plain(device, size), None)?;
        self.owned.lock().push(Ownership::Heap(address));
        Ok(address)
    }

    fn upload(&self, device: DeviceRef<B>, dst: Address, src: Address) -> Result {
        self.context.run_now(device, |chain| chain.step(&copy(dst, src, self.size)))
    }

    /// Where `device` finds the bytes. That never changes.
    #[inline]
    pub fn address(&self, device: DeviceRef<B>) -> Result<Address> {
        match &self.home {
            Home::Host(address) | Home::Device(address) => Ok(*address),
            Home::Roaming(replicas) => {
                let mut replicas = replicas.lock();
                self.replica_on(&mut replicas, device).map(|index| replicas.copies[index].address)
            }
        }
    }

    fn replica_on(&self, replicas: &mut Replicas<B>, device: DeviceRef<B>) -> Result<usize> {
        if let Some(index) = replicas.copies.iter().position(|replica| replica.device.is_kin(device)) {
            return Ok(index);
        }
        let address = self.allocate(Some(device), self.size)?;
        replicas.copies.push(Replica { device, address, is_current: false, arrival: None });
        Ok(replicas.copies.len() - 1)
    }

    /// Makes the copy on the chain's device current. Even a write needs that, as it may be partial.
    pub fn acquire(&self, chain: &mut Chain<B>, access: Access) -> Result {
        let Home::Roaming(replicas) = &self.home else { return Ok(()) };
        let mut replicas = replicas.lock();
        let here = self.replica_on(&mut replicas, chain.device())?;
        let Replicas { copies, initial, writers } = &mut *replicas;
        copies[here].arrival.iter().for_each(|arrival| chain.also_after(arrival.clone()));
        if !copies[here].is_current {
            let dst = copies[here].address;
            if let Some(source) = copies.iter().find(|replica| replica.is_current) {
                // The caller need not have ordered this after writes to other sub-buffers.
                for writer in writers.iter().filter_map(Weak::upgrade) {
                    chain.also_after(Arc::new(writer.mark()?));
                }
                source.arrival.iter().for_each(|arrival| chain.also_after(arrival.clone()));
                copies[here].arrival = Some(chain.marked_step(&copy(dst, source.address, self.size))?);
            } else if let Some(first) = initial {
                let src = match first {
                    Initial::Kept(address) => *address,
                    Initial::Copied(bytes) => Address::of(bytes.as_ptr()),
                };
                self.upload(chain.device(), dst, src)?;
                *initial = None;
            }
            copies[here].is_current = true;
        }
        if access != Access::Read {
            copies.iter_mut().enumerate().for_each(|(index, replica)| replica.is_current = index == here);
            let stays = |writer: &Arc<Track<B>>| {
                writer.device.is_kin(chain.device()) && !Arc::ptr_eq(writer, chain.track)
            };
            writers.retain(|writer| writer.upgrade().as_ref().is_some_and(stays));
            writers.push(Arc::downgrade(chain.track));
        }
        Ok(())
    }

    pub fn map(
        &self,
        mut chain: Chain<B>,
        range: Range<usize>,
        access: Access,
        outcome: Outcome<B>,
    ) -> Result<Address> {
        let (address, is_staged) = match (&self.home, self.kept_host) {
            (&Home::Host(host), _) | (_, Some(host)) => (host + range.start, false),
            _ => (self.allocate(None, range.len())?, true),
        };
        let mut command = Command::Marker;
        if access != Access::Write && !matches!(self.home, Home::Host(_)) {
            self.acquire(&mut chain, Access::Read)?;
            command = copy(address, self.address(chain.device())? + range.start, range.len());
        }
        chain.finish(&command, outcome)?;
        self.mappings.lock().push(Mapping { address, range, access, is_staged });
        Ok(address)
    }

    pub fn unmap(&self, mut chain: Chain<B>, address: Address, outcome: Outcome<B>) -> Result {
        let mut mappings = self.mappings.lock();
        let Some(index) = mappings.iter().rposition(|mapping| mapping.address == address) else {
            bail!(UR_RESULT_ERROR_INVALID_VALUE, "{address} is not a mapping of this buffer");
        };
        let Mapping { range, access, is_staged, .. } = &mappings[index];
        let mut command = Command::Marker;
        if *access != Access::Read && !matches!(self.home, Home::Host(_)) {
            self.acquire(&mut chain, Access::Write)?;
            command = copy(self.address(chain.device())? + range.start, address, range.len());
        }
        chain.finish(&command, outcome)?;
        if *is_staged {
            self.owned.lock().retain(|owned| !matches!(owned, Ownership::Heap(own) if *own == address));
            self.context.heap.free_later(&self.context, address)?;
        }
        mappings.remove(index);
        Ok(())
    }
}

impl<B: Backend> Drop for Mirror<B> {
    fn drop(&mut self) {
        let context = &self.context;
        for owned in self.owned.get_mut().drain(..) {
            match owned {
                Ownership::Heap(address) => _ = context.heap.free(context, address),
                Ownership::Imported(allocation) if context.heap.free(context, allocation.base).is_ok() => {}
                Ownership::Imported(Allocation { kind, base, device, .. }) => {
                    let is_unused = context.timeline.now().wait();
                    _ = is_unused
                        .and_then(|()| context.raw.free(kind, device.map(|device| &device.raw), base));
                }
            }
        }
    }
}

pub fn copy<B: Backend>(dst: Address, src: Address, size: usize) -> Command<'static, B> {
    Command::Copy { dst: Place::Address(dst), src: Place::Address(src), size }
}
