//! The three views of a run: calls as text, a trace for Perfetto, and the summary.

mod file;
mod timeline;

use std::path::Path;
use std::sync::{LazyLock, OnceLock};

use ferrule_abi::*;
use ferrule_support::env;
use ferrule_support::log::{Level, Log, tell_user};
use parking_lot::Mutex;

use self::file::TraceFile;
use crate::Layers;
use crate::call::{Call, Value};
use crate::summary::{SHARED, Section};

static TEXT: LazyLock<Log> = LazyLock::new(|| Log::from_env_or("tracing", Level::Info));

/// Opened once, so that a program that starts the runtime again adds to its trace.
static TRACE: OnceLock<Option<Mutex<TraceFile>>> = OnceLock::new();

/// A stretch of the host's monotonic clock, in nanoseconds.
#[derive(Clone, Copy)]
pub struct Span {
    start: u64,
    length: u64,
}

impl Span {
    pub fn starting_now() -> Self {
        Self { start: now(), length: 0 }
    }
}

fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for writes. Unlike an `Instant`, this clock is shared between processes.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub fn start(layers: Layers) {
    if layers.summary {
        (SHARED.join)();
    }
    if let Some(path) = env::trusted("FERRULE_TRACE").filter(|_| layers.trace) {
        TRACE.get_or_init(|| {
            let opened = TraceFile::open(Path::new(&path), env::flag("FERRULE_TRACE_APPEND"));
            let explain = |error| tell_user(format_args!("cannot write a trace to {path:?}: {error}"));
            opened.map(Mutex::new).map_err(explain).ok()
        });
    }
}

pub fn finish(layers: Layers) {
    if layers.times_the_device() {
        timeline::finish(layers);
        with_trace(layers, TraceFile::flush);
    }
    if layers.summary {
        (SHARED.leave)();
    }
}

fn with_trace(layers: Layers, write: impl FnOnce(&mut TraceFile)) {
    if let Some(Some(trace)) = TRACE.get().filter(|_| layers.trace) {
        write(&mut trace.lock());
    }
}

/// Announces the call, so that one that never returns is seen.
pub fn before(layers: Layers, call: &Call) {
    if layers.text {
        TEXT.write(Level::Info, format_args!("---> {}", call.entry.name));
    }
}

/// Makes the call, and sets `span` to the time that the adapter took.
///
/// # Safety
/// The call's handles must be live.
pub unsafe fn forward(layers: Layers, call: Call, span: &mut Span) -> Status {
    let mut timed = |call: Call| {
        let start = now();
        // SAFETY: the caller's promise.
        let status = unsafe { call.forward() };
        *span = Span { start, length: now() - start };
        status
    };
    if !layers.times_the_device() {
        return timed(call);
    }
    // SAFETY: the caller's promise.
    unsafe { timeline::around(layers, call, &mut timed) }
}

pub fn after(layers: Layers, call: &Call, status: Status, span: &Span) {
    if layers.text {
        TEXT.write(Level::Info, format_args!("<--- {};", call.describe(status)));
    }
    if layers.summary {
        SHARED.add(Section::Calls, call.entry.name, span.length);
    }
    if layers.trace {
        let result = ("result", Value::Symbol(format!("{status:?}")));
        let arguments: Vec<_> = call.arguments(status).chain([result]).collect();
        with_trace(layers, |trace| trace.slice(thread(), "call", call.entry.name, *span, &arguments));
    }
}

/// Records a compile that has just ended.
pub fn compiled(layers: Layers, kernel: &str, nanoseconds: u64) {
    if layers.summary {
        SHARED.add(Section::Compiles, kernel, nanoseconds);
    }
    let span = Span { start: now().saturating_sub(nanoseconds), length: nanoseconds };
    with_trace(layers, |trace| trace.slice(thread(), "compile", &format!("compile {kernel}"), span, &[]));
}

fn thread() -> u32 {
    // SAFETY: this system call has no arguments and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}
