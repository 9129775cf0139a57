//! A context's event pools. An event is reset and used again once nothing refers to it.

use std::ptr::null_mut;

use ferrule_kit::Result;
use level_zero_sys::*;

use crate::driver::{Owned, call, ze};

const EVENTS_PER_POOL: u32 = 256;

/// Each kind has pools of its own, and an event never changes its kind.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EventKind {
    Plain,
    /// It records timestamps, which makes it slower to signal.
    Timed,
    /// Only the host signals it. Once an in-order list has signalled an event, Intel's driver tracks it by
    /// that list's counter. Even after a reset it then reads as complete, and the host cannot signal it.
    HostSignalled,
}

#[derive(Default)]
pub struct EventPools {
    /// The index is the [`EventKind`].
    caches: [EventCache; 3],
    /// Imported events that were released before their work was done.
    unfinished: Vec<Owned<ze_event_handle_t>>,
}

/// Events of one kind. The fields are in the order in which they must be dropped.
#[derive(Default)]
struct EventCache {
    unused: Vec<ze_event_handle_t>,
    events: Vec<Owned<ze_event_handle_t>>,
    pools: Vec<Owned<ze_event_pool_handle_t>>,
}

impl EventPools {
    /// An event that is not signalled. It is valid for as long as `self` is.
    pub fn take(
        &mut self,
        context: &Owned<ze_context_handle_t>,
        kind: EventKind,
    ) -> Result<ze_event_handle_t> {
        self.caches[kind as usize].take(context, kind)
    }

    /// # Safety
    /// `event` must come from [`Self::take`] with the same kind, and no command may refer to it.
    pub unsafe fn recycle(&mut self, event: ze_event_handle_t, kind: EventKind) {
        self.caches[kind as usize].unused.push(event);
    }

    /// Keeps an imported event until the context is destroyed.
    pub fn keep(&mut self, event: Owned<ze_event_handle_t>) {
        self.unfinished.push(event);
    }
}

impl EventCache {
    fn take(&mut self, context: &Owned<ze_context_handle_t>, kind: EventKind) -> Result<ze_event_handle_t> {
        if let Some(&event) = self.unused.last() {
            // SAFETY: no command refers to an unused event.
            unsafe { call!(zeEventHostReset(event)) }?;
            self.unused.pop();
            return Ok(event);
        }
        let made = self.events.len() as u32;
        if made == self.pools.len() as u32 * EVENTS_PER_POOL {
            let flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE
                | if kind == EventKind::Timed { ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP } else { 0 };
            let desc = ze_event_pool_desc_t { flags, count: EVENTS_PER_POOL, ..Default::default() };
            // SAFETY: the descriptor is valid, and with no devices the pool serves all.
            self.pools.push(unsafe {
                Owned::new(ze().zeEventPoolDestroy, |out| {
                    call!(zeEventPoolCreate(context.handle(), &desc, 0, null_mut(), out))
                })
            }?);
        }
        let pool = self.pools[(made / EVENTS_PER_POOL) as usize].handle();
        let desc = ze_event_desc_t {
            index: made % EVENTS_PER_POOL,
            signal: ZE_EVENT_SCOPE_FLAG_HOST,
            ..Default::default()
        };
        // SAFETY: the place in the pool is free, and `self` is locked.
        let event = unsafe { Owned::new(ze().zeEventDestroy, |out| call!(zeEventCreate(pool, &desc, out))) }?;
        Ok(self.events.push_mut(event).handle())
    }
}
