//! In plug-in mode, this does the work of Ferrule's loader for one adapter: layers, `SYCL_BE` and tear-down.

use std::ffi::CStr;
use std::panic::catch_unwind;
use std::ptr::null;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use ferrule_abi::*;
use ferrule_layers::process::{self, SymbolInfo};
use ferrule_layers::{Layers, summary};
use ferrule_releases::Release;
use ferrule_support::log::{Level, Log, tell_user};
use ferrule_support::{BackendName, Choice};

use crate::adapter::Adapter;

pub struct Session {
    pub release: &'static Release,
    /// The adapter's table, inside any layers.
    pub api: &'static ferrule_adapter_table_t,
    adapter: &'static Adapter,
    choice: Choice,
    layers: Layers,
}

static SESSION: OnceLock<Session> = OnceLock::new();
static REFUSED: AtomicBool = AtomicBool::new(false);

/// References to the adapter handle. Intel's loader tells adapters nothing of its tear-down, so
/// the last release stands for it.
static REFERENCES: AtomicUsize = AtomicUsize::new(0);
static FINISHED: AtomicBool = AtomicBool::new(false);

/// Returns the table whose entries the loader is to be given.
pub fn start(adapter: &'static Adapter, release: &'static Release) -> &'static ferrule_adapter_table_t {
    process::stay_loaded();
    let choice = Choice::from_env();
    if is_first_adapter() {
        choice.problems().into_iter().for_each(tell_user);
    }
    let backend = adapter.backend;
    let hidden_by = choice.hidden_by(backend);
    let log = Log::from_env(backend.as_str());
    log.write(Level::Info, format_args!("serving the loader of oneAPI {}", release.version));
    if let Some(variable) = hidden_by {
        log.write(Level::Info, format_args!("{variable} rules out {backend}"));
    }

    let layers = if hidden_by.is_some() { Layers::default() } else { Layers::under_intels_loader() };
    let api = ferrule_layers::wrap(layers, adapter.table).unwrap_or(adapter.table);
    SESSION.get_or_init(|| Session { release, api, adapter, choice, layers }).api
}

/// Runs `call` in the session, which exists before the loader has any function of ours.
#[inline]
pub fn with(call: impl FnOnce(&Session) -> Status) -> Status {
    SESSION.get().map_or(UR_RESULT_ERROR_UNINITIALIZED.into(), call)
}

/// Takes the adapter out of service for a reason that holds for all of Ferrule's adapters.
pub fn refuse(reason: String) {
    if !REFUSED.swap(true, Relaxed) && is_first_adapter() {
        tell_user(reason);
    }
}

pub fn is_refused() -> bool {
    REFUSED.load(Relaxed)
}

/// Whether this is the first of Ferrule's adapters in the process, which prints the messages that hold for all.
fn is_first_adapter() -> bool {
    let first = process::first_export(summary::SYMBOL).and_then(|address| SymbolInfo::of(address.addr()));
    first.is_none_or(|place| place.is_ours())
}

/// The function that takes the place of the adapter's entry `name`, if one does.
pub fn function(name: &str) -> Option<*const ()> {
    match name {
        "urAdapterGet" => Some(adapter_get as _),
        "urAdapterRetain" => Some(adapter_retain as _),
        "urAdapterRelease" => Some(adapter_release as _),
        "urPlatformGet" => Some(platform_get as _),
        _ => None,
    }
}

/// # Safety
/// The arguments must be as `urAdapterGet` requires.
unsafe extern "C" fn adapter_get(room: u32, adapters: *mut ur_adapter_handle_t, count: *mut u32) -> Status {
    with(|session| {
        // The loader may have taken this function before a later group showed a mismatch.
        if is_refused() || session.choice.hidden_by(session.adapter.backend).is_some() {
            // SAFETY: the count is null or valid for writes.
            return unsafe { none_found(count) };
        }
        if FINISHED.swap(false, Relaxed) {
            ferrule_layers::wrap(session.layers, session.adapter.table);
        }
        // SAFETY: the caller's arguments, unchanged.
        let status = unsafe { session.api.urAdapterGet(room, adapters, count) };
        REFERENCES.fetch_add(usize::from(status == Status::SUCCESS && !adapters.is_null()), Relaxed);
        status
    })
}

/// Answers a request for a list with an empty one.
///
/// # Safety
/// `count` must be null or valid for writes.
pub unsafe fn none_found(count: *mut u32) -> Status {
    // SAFETY: the caller's promise.
    if let Some(count) = unsafe { count.as_mut() } {
        *count = 0;
    }
    Status::SUCCESS
}

/// # Safety
/// The arguments must be as `urAdapterRetain` requires.
unsafe extern "C" fn adapter_retain(adapter: ur_adapter_handle_t) -> Status {
    // SAFETY: the caller's argument, unchanged.
    let status = with(|session| unsafe { session.api.urAdapterRetain(adapter) });
    REFERENCES.fetch_add(usize::from(status == Status::SUCCESS), Relaxed);
    status
}

/// # Safety
/// The arguments must be as `urAdapterRelease` requires.
unsafe extern "C" fn adapter_release(adapter: ur_adapter_handle_t) -> Status {
    // SAFETY: the caller's argument, unchanged.
    let status = with(|session| unsafe { session.api.urAdapterRelease(adapter) });
    if status == Status::SUCCESS && REFERENCES.try_update(Relaxed, Relaxed, |n| n.checked_sub(1)) == Ok(1) {
        ferrule_layers::finish();
        FINISHED.store(true, Relaxed);
    }
    status
}

/// # Safety
/// The arguments must be as `urPlatformGet` requires.
unsafe extern "C" fn platform_get(
    adapter: ur_adapter_handle_t,
    room: u32,
    platforms: *mut ur_platform_handle_t,
    count: *mut u32,
) -> Status {
    static IS_EXPLAINED: AtomicBool = AtomicBool::new(false);
    with(|session| {
        // SAFETY: the caller's arguments, unchanged. A call that succeeds has set the count.
        unsafe {
            let status = session.api.urPlatformGet(adapter, room, platforms, count);
            if status == Status::SUCCESS && count.as_ref() == Some(&0) && !IS_EXPLAINED.swap(true, Relaxed) {
                let backend = session.adapter.backend;
                let _ = catch_unwind(|| explain_no_device(session, backend, adapter));
            }
            status
        }
    })
}

/// # Safety
/// `adapter` must be the session's adapter handle.
unsafe fn explain_no_device(session: &Session, backend: BackendName, adapter: ur_adapter_handle_t) {
    let (mut message, mut code) = (null(), 0);
    // SAFETY: the caller's promise. The message is a C string that lasts until this thread's next call.
    let reason = unsafe {
        session.adapter.table.urAdapterGetLastError(adapter, &mut message, &mut code);
        if message.is_null() { c"" } else { CStr::from_ptr(message) }.to_string_lossy()
    };
    session.choice.no_fallback_message(backend, &reason).into_iter().for_each(tell_user);
}
