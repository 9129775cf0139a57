//! A model check of streams and their lazy events, over a driver that only keeps positions.

use std::ffi::CStr;
use std::sync::{Arc, LazyLock};

use checked_sync::{sometimes, thread};
use ferrule_jit::compiler::Compiler;
use ferrule_kit::abi::ur_device_info_t;
use ferrule_kit::backend::{Address, Event as _, Features, Info, Metadata, Progress};
use ferrule_kit::{Error, Result};
use parking_lot::Mutex;

use crate::api::{Api, RawContext, RawEvent, RawFunction, RawModule, RawStream, code};
use crate::event::Event;
use crate::gpu::Gpu;
use crate::stream::Stream;
use crate::stream_set::{Purpose, StreamSet};
use crate::submit::{Issued, Report};
use crate::tracked_stream::{StreamGuard, TrackedStream};
use crate::{Attribute, Driver, Facts};

/// A stream, and a number of its commands.
type Position = (usize, u64);

const STREAMS: usize = 16;

#[derive(Default)]
struct Device {
    submitted: [u64; STREAMS],
    done: [u64; STREAMS],
    /// For each stream, how far into each other one its next command is ordered.
    behind: [[u64; STREAMS]; STREAMS],
    events: Vec<Position>,
}

static DEVICE: LazyLock<Mutex<Device>> = LazyLock::new(Mutex::default);

/// The tests share the device.
static ONE_TEST: Mutex<()> = Mutex::new(());

/// A driver call, before which any other thread may run.
fn call<T>(effect: impl FnOnce(&mut Device) -> T) -> T {
    thread::yield_now();
    effect(&mut DEVICE.lock())
}

fn complete((stream, count): Position) -> i32 {
    call(|device| device.done[stream] = device.done[stream].max(count));
    0
}

fn query(position: Position) -> i32 {
    if sometimes() || is_done(position) { complete(position) } else { code::NOT_READY }
}

fn is_done((stream, count): Position) -> bool {
    DEVICE.lock().done[stream] >= count
}

fn end_of(RawStream(stream): RawStream) -> Position {
    call(|device| (stream, device.submitted[stream]))
}

fn place_of(RawEvent(event): RawEvent) -> Position {
    call(|device| device.events[event - 1])
}

unsafe extern "C" fn event_create(event: *mut RawEvent, _: u32) -> i32 {
    let number = call(|device| {
        device.events.push((0, 0));
        device.events.len()
    });
    // SAFETY: the engine passes a place for the handle.
    unsafe { event.write(RawEvent(number)) };
    0
}

extern "C" fn event_record(RawEvent(event): RawEvent, stream: RawStream) -> i32 {
    let end = end_of(stream);
    DEVICE.lock().events[event - 1] = end;
    0
}

extern "C" fn stream_wait_event(RawStream(stream): RawStream, event: RawEvent, _: u32) -> i32 {
    let (other, count) = place_of(event);
    call(|device| device.behind[stream][other] = device.behind[stream][other].max(count));
    0
}

extern "C" fn event_query(event: RawEvent) -> i32 {
    query(place_of(event))
}

extern "C" fn event_synchronize(event: RawEvent) -> i32 {
    complete(place_of(event))
}

extern "C" fn stream_query(stream: RawStream) -> i32 {
    query(end_of(stream))
}

extern "C" fn stream_synchronize(stream: RawStream) -> i32 {
    complete(end_of(stream))
}

extern "C" fn device_get(device: *mut i32, ordinal: i32) -> i32 {
    // SAFETY: the engine passes a place for the number.
    unsafe { device.write(ordinal) };
    0
}

struct Model;

fn unused<T>() -> Result<T> {
    Err(Error::unsupported("anything but streams and events"))
}

impl Driver for Model {
    fn api(&self) -> &'static Api {
        static API: LazyLock<Api> = LazyLock::new(|| {
            let mut api = Api::EMPTY;
            api.device_get = Some(device_get);
            api.event_create = Some(event_create);
            api.event_record = Some(event_record);
            api.event_query = Some(event_query);
            api.event_synchronize = Some(event_synchronize);
            api.stream_wait_event = Some(stream_wait_event);
            api.stream_query = Some(stream_query);
            api.stream_synchronize = Some(stream_synchronize);
            api
        });
        &API
    }

    fn facts(&self) -> &Facts {
        unreachable!("lanes need no facts")
    }

    fn attribute(&self, _: Attribute) -> Option<i32> {
        None
    }

    fn features(&self, _: i32) -> Features {
        Features::empty()
    }

    fn info(&self, _: i32, _: ur_device_info_t) -> Result<Option<Info>> {
        unused()
    }

    fn open(&self, _: i32) -> Result<RawContext> {
        Ok(RawContext(1))
    }

    fn make_current(&self, _: RawContext) -> Result {
        Ok(())
    }

    fn set_peer_access(&self, _: RawContext, _: bool) -> Result {
        unused()
    }

    unsafe fn copy(&self, _: Address, _: Address, _: usize, _: RawStream) -> Result {
        unused()
    }

    fn compiler(&self, _: i32) -> std::result::Result<Box<dyn Compiler>, String> {
        Err("the model has no kernels".into())
    }

    fn check_suits(&self, _: i32, _: &[u8]) -> Result {
        unused()
    }

    fn load_module(&self, _: &[u8], _: &str, _: &Metadata, _: &mut String) -> Result<RawModule> {
        unused()
    }

    unsafe fn kernel_names(&self, _: RawModule, _: &[u8]) -> Result<Vec<String>> {
        unused()
    }

    unsafe fn parameter_sizes(&self, _: RawFunction, _: &CStr, _: &[u8]) -> Result<Option<Vec<usize>>> {
        unused()
    }
}

fn tracked_stream(gpu: &'static Gpu, number: usize) -> Arc<TrackedStream> {
    // SAFETY: the model has this stream.
    TrackedStream::new(unsafe { Stream::new(gpu, RawStream(number), None, false) })
}

/// Submits a command, and checks that the driver has been told of its dependency.
fn submit(tracked: &Arc<TrackedStream>, after: Option<&(Event, Position)>) -> (Event, Position) {
    let mut position = (0, 0);
    let issue = |stream: &StreamGuard| {
        let RawStream(stream) = *stream.handle();
        position = call(|device| {
            device.submitted[stream] += 1;
            (stream, device.submitted[stream])
        });
        Ok(Issued::Pending)
    };
    let event = tracked
        .submit(after.map(|(event, _)| event).into_iter(), Report::Completion, issue)
        .unwrap()
        .unwrap();
    if let Some(&(_, (other, count))) = after {
        assert!(
            other == position.0
                || is_done((other, count))
                || DEVICE.lock().behind[position.0][other] >= count
        );
    }
    (event, position)
}

#[test]
fn an_event_stands_for_its_own_work_and_no_later_work() {
    let _alone = ONE_TEST.lock();
    let gpu: &'static Gpu = Box::leak(Box::new(Gpu::new(&Model, 0).unwrap()));
    checked_sync::check(move || {
        *DEVICE.lock() = Device::default();
        let streams = [0, 1].map(|stream| tracked_stream(gpu, stream));
        let latest = Arc::new(Mutex::new(None));
        let users = [0, 0, 1].map(|stream| {
            let (tracked, latest) = (streams[stream].clone(), latest.clone());
            thread::spawn(move || {
                for _ in 0..3 {
                    let after = latest.lock().take();
                    let (event, position) = submit(&tracked, after.as_ref());
                    drop(after);
                    if sometimes() {
                        assert!(event.record().unwrap().is_none_or(|raw| place_of(raw).1 <= position.1));
                        event.wait().unwrap();
                        assert!(is_done(position));
                    } else if sometimes() {
                        assert!(event.progress().unwrap() != Progress::Complete || is_done(position));
                    } else if sometimes() {
                        tracked.finish().unwrap();
                        assert!(is_done(position));
                    }
                    if !sometimes() {
                        let _earlier = latest.lock().replace((event, position));
                    }
                }
            })
        });
        users.into_iter().for_each(|user| user.join().unwrap());
    });
}

#[test]
fn a_command_of_a_stream_set_waits_only_for_its_dependency_and_a_finish_finds_it() {
    check_stream_set(STREAMS);
}

#[test]
fn a_full_stream_set_keeps_dependencies_and_a_finish_finds_every_command() {
    check_stream_set(3);
}

fn check_stream_set(limit: usize) {
    let _alone = ONE_TEST.lock();
    let gpu: &'static Gpu = Box::leak(Box::new(Gpu::new(&Model, 0).unwrap()));
    checked_sync::check(move || {
        *DEVICE.lock() = Device::default();
        let set = Arc::new(checked_sync::Mutex::<_>::new((StreamSet::with_limits(limit, 1), 0..limit)));
        let users = [(); 3].map(|()| {
            let set = set.clone();
            thread::spawn(move || {
                let mut last: Option<(Event, Position)> = None;
                for _ in 0..5 {
                    let after = last.take().filter(|_| sometimes());
                    let claim = {
                        let (set, numbers) = &mut *set.lock();
                        let create = || Ok(tracked_stream(gpu, numbers.next().unwrap()));
                        set.claim(Purpose::Kernels, after.iter().map(|(event, _)| event), create).unwrap()
                    };
                    let (event, position) = submit(&claim, after.as_ref());
                    drop(claim);
                    let previous = (position.0, position.1 - 1);
                    assert!(
                        limit < STREAMS
                            || is_done(previous)
                            || after.is_some_and(|(_, wanted)| wanted == previous)
                    );
                    if sometimes() {
                        let busy: Vec<_> = set.lock().0.busy().cloned().collect();
                        busy.iter().for_each(|stream| stream.finish().unwrap());
                        assert!(is_done(position));
                    }
                    last = Some((event, position));
                }
            })
        });
        users.into_iter().for_each(|user| user.join().unwrap());
    });
}
