//! The three views of a run: calls as text, a trace for Perfetto, and the summary.

mod clock;
mod file;
mod queue_track;
mod timeline;

use std::sync::LazyLock;

use ferrule_abi::Status;
use ferrule_support::log::{Level, Log};

pub use self::clock::TimeSpan;
use self::clock::now;
use self::file::{TraceFile, with_trace};
use crate::call::{Call, Value};
use crate::selection::Layers;
use crate::summary::{SHARED, Section};

static TEXT: LazyLock<Log> = LazyLock::new(|| Log::from_env_or("tracing", Level::Info));

pub fn start(layers: Layers) {
    if layers.summary {
        (SHARED.join)();
    }
    if layers.trace {
        file::open_from_env();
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
pub unsafe fn forward(layers: Layers, call: Call, span: &mut TimeSpan) -> Status {
    let mut timed = |call: Call| {
        let start = now();
        // SAFETY: the caller's promise.
        let status = unsafe { call.forward() };
        *span = TimeSpan { start, length: now() - start };
        status
    };
    if !layers.times_the_device() {
        return timed(call);
    }
    // SAFETY: the caller's promise.
    unsafe { timeline::around(layers, call, &mut timed) }
}

pub fn after(layers: Layers, call: &Call, status: Status, span: &TimeSpan) {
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
    let span = TimeSpan { start: now().saturating_sub(nanoseconds), length: nanoseconds };
    with_trace(layers, |trace| trace.slice(thread(), "compile", &format!("compile {kernel}"), span, &[]));
}

fn thread() -> u32 {
    // SAFETY: this system call has no arguments and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}
