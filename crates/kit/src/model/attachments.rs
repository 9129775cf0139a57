//! Memory that a context treats as USM though it belongs to someone else.

use ferrule_support::sync::Mutex;

use super::device::DeviceRef;
use super::heap_state::Allocation;
use crate::Result;
use crate::backend::{Address, Backend, Context as _, MemoryKind};

/// Whose memory it is.
pub enum Lender<B: Backend> {
    /// The program's own allocator's.
    Host,
    /// Another process's. The driver has mapped it, or the slab around it, at `slab`.
    Process { device: DeviceRef<B>, slab: Address },
    /// This process opened its own handle, which the drivers refuse. The memory is there already.
    ThisProcess(DeviceRef<B>),
}

pub struct Attachment<B: Backend> {
    pub base: Address,
    pub size: usize,
    pub lender: Lender<B>,
}

impl<B: Backend> Attachment<B> {
    pub fn holds(&self, address: Address) -> bool {
        address.0.checked_sub(self.base.0).is_some_and(|offset| offset < self.size)
    }

    pub fn device(&self) -> Option<DeviceRef<B>> {
        match self.lender {
            Lender::Host => None,
            Lender::Process { device, .. } | Lender::ThisProcess(device) => Some(device),
        }
    }

    /// Gives the memory back.
    ///
    /// # Safety
    /// No work may use it any more.
    pub unsafe fn detach(self, driver: &B::Context) -> Result {
        // SAFETY: the caller's promise.
        unsafe {
            match self.lender {
                Lender::Host => driver.sharing()?.unregister(self.base),
                Lender::Process { device, slab } => driver.sharing()?.close(&device.raw, slab),
                Lender::ThisProcess(_) => Ok(()),
            }
        }
    }
}

/// A handle that is opened twice is here twice.
pub struct Attachments<B: Backend>(Mutex<Vec<Attachment<B>>>);

impl<B: Backend> Default for Attachments<B> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<B: Backend> Attachments<B> {
    pub fn add(&self, attachment: Attachment<B>) {
        self.0.lock().push(attachment);
    }

    pub fn find(&self, address: Address) -> Option<Allocation<B>> {
        let all = self.0.lock();
        let found = all.iter().find(|attachment| attachment.holds(address))?;
        let device = found.device();
        let kind = if device.is_some() { MemoryKind::Device } else { MemoryKind::Host };
        Some(Allocation { kind, base: found.base, size: found.size, device, pool: None })
    }

    pub fn take(&self, is_it: impl Fn(&Attachment<B>) -> bool) -> Option<Attachment<B>> {
        self.0.lock().extract_if(.., |attachment| is_it(attachment)).next()
    }
}
