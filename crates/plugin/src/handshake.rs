//! Which release is calling, and the filling of its table.
//!
//! Two things must agree: the release that the calling library says it is, and the place of each
//! group in the caller's table. Otherwise the adapter [steps aside](crate::step_aside).

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

pub use ferrule_abi::Status;
use ferrule_abi::{
    UR_API_VERSION_CURRENT, UR_RESULT_ERROR_INVALID_NULL_POINTER, UR_RESULT_ERROR_UNINITIALIZED,
    UR_RESULT_ERROR_UNSUPPORTED_VERSION,
};
use ferrule_layers::process::{self, SymbolInfo};
use ferrule_releases::{Release, unsupported};
use ferrule_support::{adapter_search, fork};

use crate::adapter::Adapter;
use crate::session;
use crate::step_aside::{self, GetterCall};
use crate::table::ReleaseTable;

/// The file of the loader that calls the getters.
static CALLER: OnceLock<PathBuf> = OnceLock::new();

/// The table that this library presents, or `None` if it has stepped aside.
static PRESENTED: OnceLock<Option<ReleaseTable>> = OnceLock::new();

/// Where the caller's table starts. It has a new one after each tear-down.
static CALLERS_TABLE: AtomicUsize = AtomicUsize::new(0);

/// The body of every getter.
///
/// # Safety
/// `slots` must be null, or the place of `group` in the calling loader's table.
pub unsafe fn fill(
    adapter: &'static Adapter,
    group: &'static str,
    version: u32,
    slots: *mut usize,
) -> Status {
    if slots.is_null() {
        return UR_RESULT_ERROR_INVALID_NULL_POINTER.into();
    }
    let Some(_call) = fork::Call::begin() else { return UR_RESULT_ERROR_UNINITIALIZED.into() };
    let filled = catch_unwind(AssertUnwindSafe(|| {
        let caller = CALLER.get_or_init(calling_library);
        let table =
            PRESENTED.get_or_init(|| present(adapter, caller, version).map_err(session::refuse).ok()?);
        if let Some(table) = table.as_ref().filter(|_| !session::is_refused()) {
            match locate(table, group, slots.addr()) {
                Ok(functions) => {
                    // SAFETY: the caller is this release, whose group has that many slots.
                    unsafe { slots.copy_from_nonoverlapping(functions.as_ptr(), functions.len()) };
                    step_aside::note_filled(group, slots, CALLERS_TABLE.load(Relaxed) == slots.addr());
                    return Status::SUCCESS;
                }
                Err(reason) => session::refuse(reason),
            }
        }
        // SAFETY: the caller's promise.
        unsafe { step_aside::fill(GetterCall { backend: adapter.backend, caller, group, version, slots }) }
    }));
    filled.unwrap_or(UR_RESULT_ERROR_UNSUPPORTED_VERSION.into())
}

/// The first library on the stack that is not this one. It is empty if there is none.
fn calling_library() -> PathBuf {
    let caller = process::stack().into_iter().filter_map(SymbolInfo::of).find(|place| !place.is_ours());
    caller.map(|place| place.file().to_owned()).unwrap_or_default()
}

/// The table for `caller`, or `None` if this backend stays on the adapter that the caller has for it.
fn present(
    adapter: &'static Adapter,
    caller: &Path,
    api_version: u32,
) -> Result<Option<ReleaseTable>, String> {
    let release = calling_release(caller, api_version).map_err(|found| unsupported(&found))?;
    if is_only_offered() && step_aside::other_adapter(adapter.backend, caller).is_some() {
        return Ok(None);
    }
    let table = ReleaseTable::new(release, session::start(adapter, release));
    if !(adapter.attach)(table.as_ptr()) {
        return Err("the adapters already serve another loader in this process".to_owned());
    }
    Ok(Some(table))
}

/// Whether plain `ferrule run` or `ferrule env` put this adapter in the loader's way, and nobody asked for it.
fn is_only_offered() -> bool {
    SymbolInfo::own().is_some_and(|own| adapter_search::is_offer(own.file()))
        && !adapter_search::environment_asks_for_ferrule()
}

fn calling_release(caller: &Path, api_version: u32) -> Result<&'static Release, String> {
    let release = Release::of_file(caller)?;
    if api_version != UR_API_VERSION_CURRENT as u32 {
        let (version, major, minor) = (release.version, api_version >> 16, api_version & 0xffff);
        return Err(format!("a oneAPI {version} with Unified Runtime {major}.{minor} in {caller:?}"));
    }
    Ok(release)
}

/// The functions of `group`, if the caller has it at the place that its release does.
fn locate<'a>(table: &'a ReleaseTable, group: &str, address: usize) -> Result<&'a [usize], String> {
    let mismatch = || {
        let version = table.release.version;
        unsupported(&format!(
            "a loader that says it is oneAPI {version} but has its {group} functions elsewhere"
        ))
    };
    let (start, functions) = table.group(group).ok_or_else(mismatch)?;
    if start == 0 {
        CALLERS_TABLE.store(address, Relaxed);
    }
    let is_in_place = address.wrapping_sub(CALLERS_TABLE.load(Relaxed)) == start * size_of::<usize>();
    is_in_place.then_some(functions).ok_or_else(mismatch)
}
