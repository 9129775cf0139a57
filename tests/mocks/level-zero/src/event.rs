//! Event pools and events.

use std::collections::HashSet;

use level_zero_sys::*;

use crate::failure::{CallResult, Failure, accept_if, require};
use crate::ffi::Array;
use crate::{Driver, scheduler};

pub struct Pool {
    context: ze_context_handle_t,
    desc: ze_event_pool_desc_t,
    taken: HashSet<u32>,
}

pub struct Event {
    pub context: ze_context_handle_t,
    pool: ze_event_pool_handle_t,
    index: u32,
    pub signalled: bool,
    /// Set once an in-order immediate list has been told to signal it, and kept across a reset. Intel's
    /// driver then tracks it by that list's counter, so the host cannot signal it.
    pub is_counter_based: bool,
    /// The list that will signal it, and that command's number there.
    pub source: Option<(ze_command_list_handle_t, u64)>,
    /// The immediate list that was told to signal it, until the host has seen it complete or has reset it. Intel's
    /// driver then writes to that list, even if it has been destroyed.
    pub remembered_list: Option<ze_command_list_handle_t>,
    pub times: ze_kernel_timestamp_data_t,
}

impl Event {
    /// A counter-based event that no command is to signal has no counter to wait for.
    pub fn is_complete(&self) -> bool {
        self.signalled || (self.is_counter_based && self.source.is_none())
    }
}

/// What a wait with this timeout answers while the work is unfinished.
pub fn unfinished(timeout: u64) -> Failure {
    if timeout == u64::MAX { Failure::Wait } else { Failure::Refused(ZE_RESULT_NOT_READY, String::new()) }
}

impl Driver {
    pub fn zeEventPoolCreate(
        &mut self,
        context: ze_context_handle_t,
        desc: &ze_event_pool_desc_t,
        _: u32,
        _: Array<ze_device_handle_t>,
        out: &mut ze_event_pool_handle_t,
    ) -> CallResult {
        self.contexts.get(context)?;
        *out = self.create(
            |driver| &mut driver.pools,
            context,
            Pool { context, desc: *desc, taken: HashSet::new() },
        );
        Ok(())
    }

    pub fn zeEventPoolDestroy(&mut self, pool: ze_event_pool_handle_t) -> CallResult {
        self.destroy(|driver| &mut driver.pools, pool).map(drop)
    }

    pub fn zeEventCreate(
        &mut self,
        pool: ze_event_pool_handle_t,
        desc: &ze_event_desc_t,
        out: &mut ze_event_handle_t,
    ) -> CallResult {
        let (index, of) = (desc.index, self.pools.get_mut(pool)?);
        let free = index < of.desc.count && of.taken.insert(index);
        require!(free, ZE_RESULT_ERROR_INVALID_ARGUMENT, "place {index} of the pool is not free");
        let event = Event {
            context: of.context,
            pool,
            index,
            signalled: false,
            is_counter_based: false,
            source: None,
            remembered_list: None,
            times: Default::default(),
        };
        *out = self.create(|driver| &mut driver.events, pool, event);
        Ok(())
    }

    pub fn zeEventDestroy(&mut self, event: ze_event_handle_t) -> CallResult {
        let event = self.destroy(|driver| &mut driver.events, event)?;
        self.pools.get_mut(event.pool)?.taken.remove(&event.index);
        Ok(())
    }

    /// The event, whose pool must have this flag.
    fn event_with(&mut self, event: ze_event_handle_t, flag: u32) -> CallResult<&mut Event> {
        let event = self.events.get_mut(event)?;
        let has_flag = self.pools.get(event.pool)?.desc.flags & flag != 0;
        require!(has_flag, ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT, "its pool lacks the flag {flag}");
        Ok(event)
    }

    pub fn zeEventHostSignal(&mut self, event: ze_event_handle_t) -> CallResult {
        let event = self.event_with(event, ZE_EVENT_POOL_FLAG_HOST_VISIBLE)?;
        require!(!event.is_counter_based, ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, "the event is counter-based");
        event.signalled = true;
        scheduler::PROGRESS.notify_all();
        Ok(())
    }

    pub fn zeEventHostReset(&mut self, event: ze_event_handle_t) -> CallResult {
        self.require_unused(event.0..event.0 + 1)?;
        let event = self.event_with(event, ZE_EVENT_POOL_FLAG_HOST_VISIBLE)?;
        (event.signalled, event.source, event.remembered_list) = (false, None, None);
        Ok(())
    }

    pub fn zeEventHostSynchronize(&mut self, event: ze_event_handle_t, timeout: u64) -> CallResult {
        let state = self.event_with(event, ZE_EVENT_POOL_FLAG_HOST_VISIBLE)?;
        if state.is_complete() {
            state.remembered_list = None;
            return Ok(());
        }
        if timeout > 0 {
            self.start_for(event);
        }
        Err(unfinished(timeout))
    }

    pub fn zeEventQueryStatus(&mut self, event: ze_event_handle_t) -> CallResult {
        self.zeEventHostSynchronize(event, 0)
    }

    pub fn zeEventQueryKernelTimestamp(
        &mut self,
        event: ze_event_handle_t,
        out: &mut ze_kernel_timestamp_result_t,
    ) -> CallResult {
        let event = self.event_with(event, ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP)?;
        accept_if!(event.signalled, ZE_RESULT_NOT_READY, "");
        out.global = event.times;
        // The context's counter stands still while others use the engine, so it tells no time of day.
        out.context = ze_kernel_timestamp_data_t { kernelStart: 0, kernelEnd: 1 };
        Ok(())
    }
}
