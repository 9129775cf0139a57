//! Wait lists, and the events and sync points that commands return.

use ferrule_abi::*;

use super::from_raw::{FromRaw, Names};
use super::values::array;
use crate::backend::Backend;
use crate::model::{Append, Enqueue, Event, Handle, SyncPoints, WaitList};
use crate::{Result, ensure, limits};

impl<B: Backend> FromRaw<(u32, *const ur_event_handle_t)> for WaitList<'_, B> {
    /// An array with a count of zero passes: callers give an empty vector's spare capacity that way.
    #[inline(always)]
    unsafe fn from_raw((count, events): (u32, *const ur_event_handle_t), _: Names) -> Result<Self> {
        if count == 0 {
            return Ok(Self(&[]));
        }
        // SAFETY: as the caller promises.
        unsafe { Self::checked(count, events) }
            .map_err(|error| error.with_code(UR_RESULT_ERROR_INVALID_EVENT_WAIT_LIST))
    }
}

impl<B: Backend> WaitList<'_, B> {
    /// # Safety
    /// As for [`FromRaw::from_raw`].
    unsafe fn checked(count: u32, events: *const ur_event_handle_t) -> Result<Self> {
        // SAFETY: as the caller promises. A checked handle has the layout and validity of a reference.
        unsafe {
            for &event in array(events, count as usize, limits::LIST_LENGTH, &["phEventWaitList"])? {
                <&Handle<Event<B>>>::from_raw(event, &["an event in phEventWaitList"])?;
            }
            Ok(Self(std::slice::from_raw_parts(events.cast(), count as usize)))
        }
    }
}

/// The wait list of `urEventWait`, which has its own codes and may not be empty.
pub struct Awaited<'a, B: Backend>(pub &'a [&'a Handle<Event<B>>]);

impl<B: Backend> FromRaw<(u32, *const ur_event_handle_t)> for Awaited<'_, B> {
    #[inline]
    unsafe fn from_raw((count, events): (u32, *const ur_event_handle_t), _: Names) -> Result<Self> {
        ensure!(count > 0, UR_RESULT_ERROR_INVALID_VALUE, "numEvents is zero");
        // SAFETY: as the caller promises.
        unsafe { WaitList::checked(count, events) }.map(|list| Self(list.0))
    }
}

impl<B: Backend> FromRaw<(u32, *const ur_event_handle_t, *mut ur_event_handle_t)> for Enqueue<'_, B> {
    #[inline(always)]
    unsafe fn from_raw(
        raw: (u32, *const ur_event_handle_t, *mut ur_event_handle_t),
        names: Names,
    ) -> Result<Self> {
        // SAFETY: as the caller promises.
        unsafe {
            Ok(Self {
                after: FromRaw::from_raw((raw.0, raw.1), names)?,
                event: FromRaw::from_raw(raw.2, names)?,
            })
        }
    }
}

impl FromRaw<(u32, *const ur_exp_command_buffer_sync_point_t)> for SyncPoints<'_> {
    unsafe fn from_raw(raw: (u32, *const ur_exp_command_buffer_sync_point_t), names: Names) -> Result<Self> {
        // SAFETY: as the caller promises.
        let points = unsafe { FromRaw::from_raw(raw, names) };
        points
            .map(Self)
            .map_err(|error| error.with_code(UR_RESULT_ERROR_INVALID_COMMAND_BUFFER_SYNC_POINT_WAIT_LIST_EXP))
    }
}

type RawAppend = (
    u32,
    *const ur_exp_command_buffer_sync_point_t,
    u32,
    *const ur_event_handle_t,
    *mut ur_exp_command_buffer_sync_point_t,
    *mut ur_event_handle_t,
    *mut ur_exp_command_buffer_command_handle_t,
);

impl<B: Backend> FromRaw<RawAppend> for Append<'_, B> {
    unsafe fn from_raw(raw: RawAppend, names: Names) -> Result<Self> {
        let (point_count, points, event_count, events, point, event, command) = raw;
        // SAFETY: as the caller promises.
        unsafe {
            Ok(Self {
                points: FromRaw::from_raw((point_count, points), names)?,
                events: FromRaw::from_raw((event_count, events, event), names)?,
                point: FromRaw::from_raw(point, names)?,
                command: FromRaw::from_raw(command, names)?,
            })
        }
    }
}
