//! Devices and contexts. HIP's current device is a primary context that starts on first use.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::ops::Range;
use std::thread::ThreadId;

use super::{Call, Error, Handle, Result, Vendor};

const STACK_DEPTH: usize = 32;

// Neither has a destructor, as calls arrive after those have run.
thread_local! {
    static STACK: RefCell<([Handle; STACK_DEPTH], usize)> = const { RefCell::new(([Handle::NULL; STACK_DEPTH], 0)) };
    static DEVICE: Cell<usize> = const { Cell::new(0) };
}

#[derive(Default)]
pub(super) struct Device {
    primary: Handle,
    retains: u32,
    peers: BTreeSet<usize>,
    /// Once work has faulted, every later call on the device fails the same way.
    pub fault: Option<Error>,
}

pub(super) struct Context {
    pub device: usize,
    /// The multiprocessors that its kernels run on.
    pub units: Range<u32>,
    pub green: bool,
    /// The thread that has a green context current.
    holder: Option<ThreadId>,
    /// Whether a call is queueing work on a green context.
    pub busy: bool,
    /// The last work in the null stream.
    pub null_stream: u64,
}

impl Call {
    pub fn device(&self, ordinal: i32) -> Result<usize> {
        usize::try_from(ordinal).ok().filter(|&index| index < self.devices.len()).ok_or(Error::INVALID_DEVICE)
    }

    pub(super) fn healthy(&self, device: usize) -> Result {
        self.devices[device].fault.map_or(Ok(()), Err)
    }

    fn create_context(&mut self, device: usize, units: Range<u32>, green: bool) -> Handle {
        self.contexts.insert(Context { device, units, green, holder: None, busy: false, null_stream: 0 })
    }

    pub fn retain_primary(&mut self, device: usize) -> Handle {
        if self.devices[device].retains == 0 {
            self.devices[device].primary = self.create_context(device, 0..self.shape.units, false);
        }
        self.devices[device].retains += 1;
        self.devices[device].primary
    }

    /// The last release destroys the context, and so makes its streams and events useless.
    pub fn release_primary(&mut self, device: usize) -> Result {
        let retains = self.devices[device].retains.checked_sub(1).ok_or(Error::INVALID_CONTEXT)?;
        self.devices[device].retains = retains;
        if retains == 0 {
            let Device { primary, .. } = self.devices[device];
            self.drain(device);
            self.contexts.remove(primary)?;
            self.devices[device] = Device::default();
        }
        Ok(())
    }

    pub fn primary(&self, device: usize) -> Option<Handle> {
        Some(self.devices[device].primary).filter(|_| self.devices[device].retains > 0)
    }

    pub fn create_green(&mut self, device: usize, units: Range<u32>) -> Result<Handle> {
        self.healthy(device)?;
        self.retain_primary(device);
        Ok(self.create_context(device, units, true))
    }

    pub fn destroy_green(&mut self, context: Handle) -> Result {
        Error::INVALID_CONTEXT.unless(self.contexts.get(context)?.green)?;
        if self.streams.iter().any(|(_, stream)| stream.context == context) {
            self.violation(Error::INVALID_CONTEXT, "the green context still has streams");
        }
        let device = self.contexts.remove(context)?.device;
        self.release_primary(device)
    }

    pub fn context_device(&self, context: Handle) -> Result<usize> {
        Ok(self.contexts.get(context).or(Err(Error::INVALID_CONTEXT))?.device)
    }

    pub fn context_units(&self, context: Handle) -> Result<Range<u32>> {
        Ok(self.contexts.get(context).or(Err(Error::INVALID_CONTEXT))?.units.clone())
    }

    /// The top of this thread's stack, which may be null.
    pub fn top_context(&self) -> Handle {
        STACK.with_borrow(|(stack, depth)| stack[..*depth].last().copied().unwrap_or_default())
    }

    pub fn push_context(&mut self, context: Handle) -> Result {
        self.context_device(context)?;
        let thread = std::thread::current;
        let pushed = self.contexts.get_mut(context)?;
        if pushed.green && pushed.holder.replace(thread().id()).is_some_and(|other| other != thread().id()) {
            self.violation(Error::INVALID_CONTEXT, "a green context is current to two threads");
        }
        let pushed = STACK.with_borrow_mut(|(stack, depth)| {
            *stack.get_mut(*depth)? = context;
            *depth += 1;
            Some(())
        });
        pushed.ok_or_else(|| self.violation(Error::OUT_OF_MEMORY, "contexts are pushed and never popped"))
    }

    pub fn pop_context(&mut self) -> Result<Handle> {
        let top = self.top_context();
        Error::INVALID_CONTEXT.unless(top != Handle::NULL)?;
        STACK.with_borrow_mut(|(_, depth)| *depth -= 1);
        if self.contexts.contains(top) {
            self.contexts.get_mut(top)?.holder = None;
        }
        Ok(top)
    }

    pub fn set_context(&mut self, context: Handle) -> Result {
        if context != Handle::NULL {
            self.context_device(context)?;
        }
        let _ = self.pop_context();
        if context == Handle::NULL { Ok(()) } else { self.push_context(context) }
    }

    pub fn set_device(&self, device: usize) {
        DEVICE.set(device);
    }

    pub fn selected_device(&self) -> usize {
        DEVICE.get()
    }

    /// The current context, whether or not its device has faulted.
    pub fn context(&mut self) -> Result<Handle> {
        if self.shape.vendor == Vendor::Amd {
            let device = self.selected_device();
            return Ok(self.primary(device).unwrap_or_else(|| self.retain_primary(device)));
        }
        match self.top_context() {
            Handle::NULL => Err(self.violation(Error::INVALID_CONTEXT, "no context is current")),
            top if self.contexts.contains(top) => Ok(top),
            _ => Err(self.violation(Error::CONTEXT_IS_DESTROYED, "the current context is destroyed")),
        }
    }

    /// The current context's device, if it still works.
    pub fn current(&mut self) -> Result<usize> {
        let context = self.context()?;
        let device = self.context_device(context)?;
        self.healthy(device).map(|()| device)
    }

    pub fn can_access_peer(&self, device: usize, peer: usize) -> bool {
        device != peer && self.shape.peer_access
    }

    pub(super) fn reaches(&self, device: usize, owner: usize) -> bool {
        device == owner || self.devices[device].peers.contains(&owner)
    }

    pub fn enable_peer(&mut self, peer: usize, flags: u32) -> Result {
        let device = self.current()?;
        Error::INVALID_VALUE.unless(flags == 0)?;
        Error::PEER_ACCESS_UNSUPPORTED.unless(self.can_access_peer(device, peer))?;
        Error::PEER_ACCESS_ALREADY_ENABLED.unless(self.devices[device].peers.insert(peer))
    }

    pub fn disable_peer(&mut self, peer: usize) -> Result {
        let device = self.current()?;
        Error::PEER_ACCESS_NOT_ENABLED.unless(self.devices[device].peers.remove(&peer))
    }
}
