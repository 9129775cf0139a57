//! When kernels and copies ran on the device.
//!
//! Every queue is made with profiling on, and every command with an event. Events are looked at
//! during later calls and never waited for, so tracing adds no synchronisation.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::CString;
use std::ptr::null_mut;
use std::sync::{Arc, Once};

use ferrule_abi::*;
use ferrule_support::query;
use parking_lot::Mutex;

use super::{Span, now, with_trace};
use crate::call::{Call, Value};
use crate::entry::{QUEUE, Role};
use crate::summary::{SHARED, Section};
use crate::{Layers, process, table};

/// Tracks pose as threads, with numbers above any real thread's.
const FIRST_TRACK: u32 = 1 << 30;

/// The most commands of one queue that are shown side by side.
const LANES: u32 = 64;

const PROFILING: u32 = UR_QUEUE_FLAG_PROFILING_ENABLE as u32;
const DISCARD_EVENTS: u32 = UR_QUEUE_FLAG_DISCARD_EVENTS as u32;

static TIMELINE: Mutex<Timeline> =
    Mutex::new(Timeline { queues: BTreeMap::new(), replaced: Vec::new(), kernel_names: BTreeMap::new() });

struct Timeline {
    queues: BTreeMap<usize, Track>,
    /// Released queues with work in flight, whose addresses new ones have taken.
    replaced: Vec<Track>,
    /// Readable names by symbol.
    kernel_names: BTreeMap<String, Arc<str>>,
}

struct Track {
    number: u32,
    device_name: String,
    /// The flags in which the queue differs from what the caller asked for.
    changed_flags: u32,
    /// The host's clock minus the device's.
    clock_offset: i128,
    /// When each lane's last command ended. Slices of one lane must not overlap.
    lanes: Vec<u64>,
    in_flight: VecDeque<Command>,
}

struct Command {
    /// A reference of our own.
    event: usize,
    name: Arc<str>,
    arguments: Vec<(&'static str, Value)>,
    called_at: u64,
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
            // Collected before a release, so that our events do not keep its object alive.
            "urQueueRelease" | "urContextRelease" => {
                collect(layers, None);
                forward(call)
            }
            "urQueueFinish" | "urEventWait" => {
                let status = forward(call);
                collect(layers, None);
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
        let track = Track::new(unsafe { device_name(queue as _) }.unwrap_or_default(), changed_flags);
        let mut timeline = TIMELINE.lock();
        let replaced = timeline.queues.insert(queue, track).filter(|old| !old.in_flight.is_empty());
        timeline.replaced.extend(replaced);
        // SAFETY: this library stays loaded. Registered after the driver's handlers, it runs before them.
        HOOKED.call_once(|| _ = unsafe { libc::atexit(collect_while_drivers_live) });
    }
    status
}

unsafe fn device_name(queue: ur_queue_handle_t) -> Result<String, Status> {
    let api = table::next();
    // SAFETY: the caller's queue is live, and `query` supplies the outputs.
    unsafe {
        let device = query::value(|n, out, size| {
            api.urQueueGetInfo(queue, UR_QUEUE_INFO_DEVICE.into(), n, out, size)
        })?;
        query::text(|n, out, size| api.urDeviceGetInfo(device, UR_DEVICE_INFO_NAME.into(), n, out, size))
    }
}

unsafe fn kernel_symbol(kernel: ur_kernel_handle_t) -> Option<String> {
    let name = UR_KERNEL_INFO_FUNCTION_NAME.into();
    // SAFETY: the caller's kernel is live, and `query` supplies the outputs.
    query::text(|n, out, size| unsafe { table::next().urKernelGetInfo(kernel, name, n, out, size) }).ok()
}

/// The caller sees the flags that it asked for.
unsafe fn queue_info(call: Call, forward: &mut dyn FnMut(Call) -> Status) -> Status {
    let status = forward(call);
    let flags = call.pointer::<u32>(3);
    if status == Status::SUCCESS && call.word(1) == UR_QUEUE_INFO_FLAGS as usize && !flags.is_null() {
        let changed = TIMELINE.lock().queues.get(&call.word(0)).map_or(0, |track| track.changed_flags);
        // SAFETY: the query has just put the flags there.
        unsafe { flags.write_unaligned(flags.read_unaligned() ^ changed) };
    }
    status
}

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
        unsafe { table::next().urEventRetain(event as _) };
    }
    // SAFETY: the call's handles are live.
    let symbol = call.named(&["hKernel"]).and_then(|kernel| unsafe { kernel_symbol(kernel as _) });

    let is_shape =
        |name: &str| name.contains("Work") || ["size", "width", "height", "region"].contains(&name);
    let mut arguments: Vec<_> = call.arguments(status).filter(|(name, _)| is_shape(name)).collect();
    arguments.extend(symbol.clone().map(|symbol| ("symbol", Value::Text(symbol))));
    let mut timeline = TIMELINE.lock();
    let name = match symbol {
        Some(symbol) => Arc::clone(timeline.kernel_names.entry(symbol).or_insert_with_key(|symbol| {
            process::demangled(&CString::new(symbol.as_str()).unwrap_or_default()).into()
        })),
        None => call.entry.name.rsplit("Enqueue").next().unwrap_or_default().into(),
    };
    let queue = call.word(0);
    let track = timeline.queues.entry(queue).or_insert_with(|| Track::new(String::new(), 0));
    track.in_flight.push_back(Command { event, name, arguments, called_at });
    drop(timeline);
    collect(layers, Some(queue));
    status
}

/// Records the commands that have ended, on one queue or on all.
fn collect(layers: Layers, only: Option<usize>) {
    let mut ended = Vec::new();
    let mut timeline = TIMELINE.lock();
    let Timeline { queues, replaced, .. } = &mut *timeline;
    match only {
        Some(queue) => queues.get_mut(&queue).into_iter().for_each(|track| track.collect(layers, &mut ended)),
        None => queues.values_mut().for_each(|track| track.collect(layers, &mut ended)),
    }
    replaced.retain_mut(|track| {
        track.collect(layers, &mut ended);
        !track.in_flight.is_empty()
    });
    // A release may run the caller's deleters, which may call us.
    drop(timeline);
    release(ended);
}

fn release(events: impl IntoIterator<Item = usize>) {
    for event in events {
        // SAFETY: each is a reference of our own.
        unsafe { table::next().urEventRelease(event as _) };
    }
}

extern "C" fn collect_while_drivers_live() {
    let layers = crate::active();
    if layers.times_the_device() {
        let _ = std::panic::catch_unwind(|| collect(layers, None));
    }
}

/// Records what has ended, and lets go of what has not.
pub fn finish(layers: Layers) {
    collect(layers, None);
    let mut timeline = TIMELINE.lock();
    let Timeline { queues, replaced, .. } = &mut *timeline;
    let tracks = queues.values_mut().chain(replaced);
    let unfinished: Vec<_> = tracks.flat_map(|track| track.in_flight.drain(..)).collect();
    drop(timeline);
    release(unfinished.into_iter().map(|command| command.event));
}

impl Track {
    fn new(device_name: String, changed_flags: u32) -> Self {
        let number = (SHARED.number_a_queue)();
        let (lanes, in_flight) = Default::default();
        Self { number, device_name, changed_flags, clock_offset: i128::MIN, lanes, in_flight }
    }

    fn collect(&mut self, layers: Layers, ended: &mut Vec<usize>) {
        while let Some(command) = self.in_flight.pop_front_if(|command| command.has_ended()) {
            if let Ok(span) = self.span_of(&command) {
                self.record(layers, &command, span);
            }
            ended.push(command.event);
        }
    }

    /// When a command ran, on the host's clock.
    fn span_of(&mut self, command: &Command) -> Result<Span, Status> {
        let time = |name: ur_profiling_info_t| {
            // SAFETY: we hold a reference to the event, and `query` supplies the outputs.
            query::value::<u64>(|n, out, size| unsafe {
                table::next().urEventGetProfilingInfo(command.event as _, name.into(), n, out, size)
            })
        };
        let (start, end) = (time(UR_PROFILING_INFO_COMMAND_START)?, time(UR_PROFILING_INFO_COMMAND_END)?);
        // No command is queued before it is called for, so each gives a lower bound on the offset.
        let queued = time(UR_PROFILING_INFO_COMMAND_QUEUED).unwrap_or(start);
        self.clock_offset = self.clock_offset.max(i128::from(command.called_at) - i128::from(queued));
        let on_host = u64::try_from(i128::from(start) + self.clock_offset).unwrap_or(command.called_at);
        Ok(Span { start: on_host, length: end.saturating_sub(start) })
    }

    fn record(&mut self, layers: Layers, command: &Command, span: Span) {
        if layers.summary {
            SHARED.add(Section::Device, &command.name, span.length);
        }
        with_trace(layers, |trace| {
            let free = self.lanes.iter().position(|&busy_until| busy_until <= span.start);
            let lane = free.unwrap_or(self.lanes.len().min(LANES as usize - 1));
            let thread = FIRST_TRACK + self.number.wrapping_mul(LANES) % FIRST_TRACK + lane as u32;
            if lane == self.lanes.len() {
                self.lanes.push(0);
                let overlap = if lane > 0 { format!(", lane {}", lane + 1) } else { String::new() };
                trace.name_track(thread, format!("queue {} on {}{overlap}", self.number, self.device_name));
            }
            self.lanes[lane] = span.start.saturating_add(span.length);
            trace.slice(thread, "device", &command.name, span, &command.arguments);
        });
    }
}

impl Command {
    /// One that has failed, or cannot be asked, counts as ended.
    fn has_ended(&self) -> bool {
        let name = UR_EVENT_INFO_COMMAND_EXECUTION_STATUS.into();
        // SAFETY: we hold a reference to the event, and `query` supplies the outputs.
        let status = query::value::<Raw<ur_event_status_t>>(|n, out, size| unsafe {
            table::next().urEventGetInfo(self.event as _, name, n, out, size)
        });
        let pending = [UR_EVENT_STATUS_QUEUED, UR_EVENT_STATUS_SUBMITTED, UR_EVENT_STATUS_RUNNING];
        !status.ok().and_then(Raw::get).is_some_and(|status| pending.contains(&status))
    }
}
