//! The caller's USM allocations.

use std::collections::BTreeMap;

use ferrule_abi::*;

use super::fault::Fault;
use super::leaks::{CallSite, Leak};
use crate::call::Call;

#[derive(Default)]
pub struct UsmRecords {
    /// A freed one stays until another takes its place, so that a second free is recognised.
    by_start: BTreeMap<usize, UsmRecord>,
    /// Those that outlived their context or pool.
    abandoned: Vec<Leak>,
}

struct UsmRecord {
    bytes: usize,
    context: Option<usize>,
    pool: Option<usize>,
    is_freed: bool,
    call_site: Option<CallSite>,
}

impl UsmRecord {
    fn take_leak(&mut self, address: usize) -> Option<Leak> {
        let call_site = self.call_site.take().filter(|_| !self.is_freed)?;
        Some(Leak { noun: "USM allocation", address, bytes: Some(self.bytes), call_site })
    }
}

/// The pointer that `call` frees.
fn freed_by(call: &Call) -> Option<usize> {
    call.named(&["pMem"]).filter(|_| matches!(call.entry.name, "urUSMFree" | "urEnqueueUSMFreeExp"))
}

impl UsmRecords {
    /// How far `address` lies into a live allocation, and that allocation's size.
    pub fn locate(&self, address: usize) -> Option<(usize, usize)> {
        let (start, allocation) = self.by_start.range(..=address).next_back()?;
        (!allocation.is_freed && address - start < allocation.bytes)
            .then_some((address - start, allocation.bytes))
    }

    /// A pointer that we never saw may be one that the caller allocated through the driver.
    pub fn check_free(&self, call: &Call, context: Option<usize>) -> Result<(), Fault> {
        let Some(address) = freed_by(call) else { return Ok(()) };
        let (code, problem) = match (self.by_start.get(&address), self.locate(address)) {
            (Some(known), _) if known.is_freed => {
                (UR_RESULT_ERROR_INVALID_MEM_OBJECT, "has been freed".into())
            }
            (Some(known), _) if known.context.zip(context).is_some_and(|(its, this)| its != this) => {
                (UR_RESULT_ERROR_INVALID_CONTEXT, "belongs to another context".into())
            }
            (None, Some((offset, _))) => (
                UR_RESULT_ERROR_INVALID_MEM_OBJECT,
                format!("is {offset} bytes past the start of its allocation"),
            ),
            _ => return Ok(()),
        };
        Err(Fault { code, reason: format!("pMem ({address:#x}) {problem}") })
    }

    /// Marks what `call` frees, if anything, and returns its start.
    pub fn free(&mut self, call: &Call) -> Option<usize> {
        let start = freed_by(call)?;
        let was_freed = std::mem::replace(&mut self.by_start.get_mut(&start)?.is_freed, true);
        (!was_freed).then_some(start)
    }

    /// Undoes a free that failed.
    pub fn restore(&mut self, start: usize) {
        self.by_start.entry(start).and_modify(|allocation| allocation.is_freed = false);
    }

    /// Forgets the allocations of a context or pool, whose addresses may now come back as anything.
    pub fn abandon(&mut self, owner: usize) {
        let gone =
            self.by_start.extract_if(.., |_, known| [known.context, known.pool].contains(&Some(owner)));
        self.abandoned.extend(gone.filter_map(|(start, mut allocation)| allocation.take_leak(start)));
    }

    /// Notes the allocation that a successful call has made, if it has.
    pub fn record(&mut self, call: &Call, context: Option<usize>, call_site: &CallSite) {
        let Some(index) = call.entry.find(&["ppMem"]).filter(|_| call.entry.name.contains("USM")) else {
            return;
        };
        let pitched = || {
            // SAFETY: the parameter's type.
            let pitch = unsafe { call.items::<usize>(call.entry.find(&["pResultPitch"])?, 1) }.first()?;
            pitch.checked_mul(call.named(&["height"])?)
        };
        if let (&[start @ 1..=usize::MAX], Some(bytes)) =
            (call.outputs(index), call.named(&["size"]).or_else(pitched))
        {
            self.by_start.extract_if(start..start.saturating_add(bytes), |_, _| true).for_each(drop);
            let (pool, call_site) = (call.named(&["pool", "pPool"]), Some(call_site.clone()));
            self.by_start.insert(start, UsmRecord { bytes, context, pool, is_freed: false, call_site });
        }
    }

    /// libsycl allocates the memory of a `device_global` itself, writes its address into the program,
    /// and does not always free it.
    pub fn disown_device_global(&mut self, call: &Call) {
        if call.entry.name == "urEnqueueDeviceGlobalVariableWrite"
            && call.named(&["count"]) == Some(size_of::<usize>())
            && let Some(index) = call.entry.find(&["pSrc"])
            // SAFETY: the call has just been given that many bytes to copy from there.
            && let &[address] = unsafe { call.items::<usize>(index, 1) }
        {
            self.by_start.entry(address).and_modify(|allocation| allocation.call_site = None);
        }
    }

    pub fn take_leaks(&mut self) -> Vec<Leak> {
        let live = self.by_start.iter_mut().filter_map(|(&start, allocation)| allocation.take_leak(start));
        self.abandoned.drain(..).chain(live).collect()
    }
}
