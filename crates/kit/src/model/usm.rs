//! A context's USM: what its heap hands out, and what the caller got straight from the driver.

use std::sync::atomic::Ordering::Relaxed;

use super::context::Context;
use super::fill::fill_operations;
use super::heap::Request;
use super::heap_state::Allocation;
use super::operation::Operand;
use super::timeline::TrackedQueue;
use super::upkeep;
use crate::Result;
use crate::backend::{Address, Backend, Context as _, ForeignAllocation};

impl<B: Backend> Context<B> {
    /// Allocates memory, for use by anyone at once or else only in the order of `ordered_on`.
    pub fn allocate(&self, request: &Request<B>, ordered_on: Option<&TrackedQueue<B>>) -> Result<Address> {
        let is_zeroed = request.pool.is_some_and(|pool| pool.settings.zeroed);
        self.heap.allocate(request, ordered_on, |slab| if is_zeroed { self.zero(slab) } else { Ok(()) })
    }

    fn zero(&self, &Allocation { base, size, device, .. }: &Allocation<B>) -> Result {
        let device = device.unwrap_or(self.devices[0]);
        let fill = fill_operations(self, device, Operand::Address(base), &[0], [size, 1], size)?;
        self.run_now(device, |submission| fill.iter().try_for_each(|operation| operation.step(submission)))
    }

    /// As [`super::heap::Heap::find`], with the memory that is attached to the context.
    fn find_known(&self, address: Address) -> Option<Option<Allocation<B>>> {
        self.heap.find(address).or_else(|| self.attachments.find(address).map(Some))
    }

    /// The allocation that holds `address`, wherever it came from.
    pub fn find_allocation(&self, address: Address) -> Result<Option<Allocation<B>>> {
        if let Some(ours) = self.find_known(address) {
            return Ok(ours);
        }
        let Some(ForeignAllocation { kind, base, size, device }) = self.raw.foreign_allocation(address)?
        else {
            return Ok(None);
        };
        let device = device.map(|native| self.device_by_native(native)).transpose()?;
        Ok(Some(Allocation { kind, base, size, device, pool: None }))
    }

    /// As [`Self::find_allocation`], but without the memory of other contexts, which some drivers cannot tell
    /// from this one's.
    pub fn find_own_allocation(&self, address: Address) -> Result<Option<Allocation<B>>> {
        if let Some(ours) = self.find_known(address) {
            return Ok(ours);
        }
        if !self.heap.is_imported.load(Relaxed) && upkeep::caches().iter().any(|cache| cache.owns(address)) {
            return Ok(None);
        }
        let is_here = |device| {
            self.check_device(device).is_ok() || self.devices.iter().any(|own| own.same_root(device))
        };
        Ok(self.find_allocation(address)?.filter(|allocation| allocation.device.is_none_or(is_here)))
    }
}
