//! When kernels and copies ran on the device.
//!
//! Every queue is made with profiling on, and every command with an event. Events are looked at
//! during later calls and never waited for, so tracing adds no synchronisation.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::ptr::null_mut;
use std::sync::{Arc, Once};

use ferrule_abi::entries::QUEUE;
use ferrule_abi::*;
use ferrule_support::query;
use ferrule_support::sync::Mutex;

use super::clock::now;
use super::queue_track::{OwnedEvent, QueueTrack, TimedCommand};
use crate::call::{Call, Value};
use crate::entry::Role;
use crate::selection::Layers;
use crate::{active, next, process};

const PROFILING: u32 = UR_QUEUE_FLAG_PROFILING_ENABLE as u32;
const DISCARD_EVENTS: u32 = UR_QUEUE_FLAG_DISCARD_EVENTS as u32;

static TRACKS: Mutex<QueueTracks> =
    Mutex::new(QueueTracks { queues: BTreeMap::new(), replaced: Vec::new(), kernel_names: BTreeMap::new() });

struct QueueTracks {
    queues: BTreeMap<usize, Arc<QueueTrack>>,
    /// Released queues that may have work in flight, whose addresses new queues have taken.
    replaced: Vec<Arc<QueueTrack>>,
    /// Readable names by symbol.
    kernel_names: BTreeMap<String, Arc<str>>,
}

/// Runs `forward` on the call, changed so that its work can be timed.
///
/// # Safety
/// The call's handles must be live, and `forward` must make the call and keep no copy of it.
pub unsafe fn around(layers: Layers, call: Call, forward: &mut dyn FnMut(Call) -> Status) -> Status {
    // SAFETY: the caller's promise.
    unsafe {
        match call.entry.name {
            "urQueueCreate" | "urQueueCreateWithNativeHandle" => create_queue(call, forward),
            "urQueueGetInfo" => queue_info(call, forward),
            // Events are collected before a release, so that our events do not keep its object alive.
            "urQueueRelease" | "urContextRelease" => {
                collect(layers);
                forward(call)
            }
            "urQueueFinish" | "urEventWait" => {
                let status = forward(call);
                collect(layers);
                status
            }
            _ if is_device_work(&call) => enqueue(layers, call, forward),
            _ => forward(call),
        }
    }
}

fn is_device_work(call: &Call) -> bool {
    matches!(call.entry.params[0].role, Role::Handle(kind) if kind == QUEUE)
        && !["Wait", "Signal", "Timestamp", "Alloc", "Free"].iter().any(|word| call.entry.name.contains(word))
}

/// # Safety
/// As for [`around`], and the call must create a queue.
unsafe fn create_queue(mut call: Call, forward: &mut dyn FnMut(Call) -> Status) -> Status {
    static HOOKED: Once = Once::new();
    let last = call.entry.params.len() - 1;
    let mut properties =
        ur_queue_properties_t { stype: UR_STRUCTURE_TYPE_QUEUE_PROPERTIES.into(), ..Default::default() };
    let mut changed_flags = 0;
    // An imported queue is as the driver made it, and is timed only if it has profiling on.
    if call.entry.name == "urQueueCreate" {
        // SAFETY: the parameter's type. Our copy outlives the call.
        unsafe {
            properties = call.items(last - 1, 1).first().copied().unwrap_or(properties);
            changed_flags = (properties.flags & (PROFILING | DISCARD_EVENTS)) ^ PROFILING;
            properties.flags ^= changed_flags;
            call.replace(last - 1, &raw mut properties);
        }
    }
    let status = forward(call);
    if status == Status::SUCCESS
        && let &[queue] = call.outputs(last)
    {
        // SAFETY: the queue is new, so it and its device are live.
        let track = QueueTrack::new(unsafe { device_name(queue as _) }.unwrap_or_default(), changed_flags);
        let mut timeline = TRACKS.lock();
        let replaced = timeline.queues.insert(queue, track);
        timeline.replaced.extend(replaced);
        // SAFETY: this library stays loaded. The handler is registered after the driver's, so it runs first.
        HOOKED.call_once(|| _ = unsafe { libc::atexit(collect_while_drivers_live) });
    }
    status
}

/// # Safety
/// `queue` must be live.
unsafe fn device_name(queue: ur_queue_handle_t) -> Result<String, Status> {
    let api = next::table();
    // SAFETY: the caller's queue is live, and `query` supplies the outputs.
    unsafe {
        let device = query::value(|n, out, size| {
            api.urQueueGetInfo(queue, UR_QUEUE_INFO_DEVICE.into(), n, out, size)
        })?;
        query::text(|n, out, size| api.urDeviceGetInfo(device, UR_DEVICE_INFO_NAME.into(), n, out, size))
    }
}

/// # Safety
/// `kernel` must be live.
unsafe fn kernel_symbol(kernel: ur_kernel_handle_t) -> Option<String> {
    let name = UR_KERNEL_INFO_FUNCTION_NAME.into();
    // SAFETY: the caller's kernel is live, and `query` supplies the outputs.
    query::text(|n, out, size| unsafe { next::table().urKernelGetInfo(kernel, name, n, out, size) }).ok()
}

/// The caller sees the flags that it asked for.
///
/// # Safety
/// As for [`around`], and the call must be `urQueueGetInfo`.
unsafe fn queue_info(call: Call, forward: &mut dyn FnMut(Call) -> Status) -> Status {
    let status = forward(call);
    let flags = call.pointer::<u32>(3);
    if status == Status::SUCCESS && call.word(1) == UR_QUEUE_INFO_FLAGS as usize && !flags.is_null() {
        let changed = TRACKS.lock().queues.get(&call.word(0)).map_or(0, |track| track.changed_flags);
        // SAFETY: the query has just put the flags there.
        unsafe { flags.write_unaligned(flags.read_unaligned() ^ changed) };
    }
    status
}

/// # Safety
/// As for [`around`], and the call's first parameter must be a queue.
unsafe fn enqueue(layers: Layers, mut call: Call, forward: &mut dyn FnMut(Call) -> Status) -> Status {
    let Some(index) = call.entry.find(&["phEvent"]) else { return forward(call) };
    let mut own_event: ur_event_handle_t = null_mut();
    let is_callers = call.word(index) != 0;
    if !is_callers {
        // SAFETY: `own_event` outlives the call.
        unsafe { call.replace(index, &raw mut own_event) };
    }
    let called_at = now();
    let status = forward(call);
    if status != Status::SUCCESS {
        return status;
    }
    let &[event @ 1..=usize::MAX] = call.outputs(index) else { return status };
    if is_callers {
        // SAFETY: the caller has not seen its event yet, so cannot have released it.
        unsafe { next::table().urEventRetain(event as _) };
    }
    // SAFETY: the call's handles are live.
    let symbol = call.named(&["hKernel"]).and_then(|kernel| unsafe { kernel_symbol(kernel as _) });

    let is_shape =
        |name: &str| name.contains("Work") || ["size", "width", "height", "region"].contains(&name);
    let mut arguments: Vec<_> = call.arguments(status).filter(|(name, _)| is_shape(name)).collect();
    arguments.extend(symbol.clone().map(|symbol| ("symbol", Value::Text(symbol))));
    let mut timeline = TRACKS.lock();
    let name = match symbol {
        Some(symbol) => Arc::clone(timeline.kernel_names.entry(symbol).or_insert_with_key(|symbol| {
            process::demangled(&CString::new(symbol.as_str()).unwrap_or_default()).into()
        })),
        None => call.entry.name.rsplit("Enqueue").next().unwrap_or_default().into(),
    };
    let queue = call.word(0);
    let track = Arc::clone(timeline.queues.entry(queue).or_insert_with(|| QueueTrack::new(String::new(), 0)));
    drop(timeline);
    // SAFETY: the event was made for us, or has been retained above.
    track.push(TimedCommand { event: unsafe { OwnedEvent::new(event as _) }, name, arguments, called_at });
    track.collect(layers);
    status
}

fn all_tracks() -> Vec<Arc<QueueTrack>> {
    let timeline = TRACKS.lock();
    timeline.queues.values().chain(&timeline.replaced).cloned().collect()
}

/// Records the commands that have ended on every queue.
fn collect(layers: Layers) {
    all_tracks().iter().for_each(|track| track.collect(layers));
    let mut replaced = std::mem::take(&mut TRACKS.lock().replaced);
    replaced.retain(|track| !track.is_idle());
    TRACKS.lock().replaced.extend(replaced);
}

extern "C" fn collect_while_drivers_live() {
    let layers = active::layers();
    if layers.times_the_device() {
        let _ = std::panic::catch_unwind(|| collect(layers));
    }
}

/// Records what has ended, and lets go of what has not.
pub fn finish(layers: Layers) {
    collect(layers);
    all_tracks().iter().for_each(|track| track.abandon());
}
