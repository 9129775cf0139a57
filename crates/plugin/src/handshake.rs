//! Which release is calling, and the filling of its table.
//!
//! Two things must agree: the release that the calling library says it is, and the place of each
//! group in the caller's table.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub use ferrule_abi::Status;
use ferrule_abi::*;
use ferrule_layers::process::{self, Place};
use ferrule_releases::{Release, Version};

use crate::table::Table;
use crate::{Adapter, session};

/// The table that this library presents, or `None` if it has turned the caller down.
static PRESENTED: OnceLock<Option<Table>> = OnceLock::new();

/// Where the caller's table starts. It has a new one after each tear-down.
static CALLERS_TABLE: AtomicUsize = AtomicUsize::new(0);

/// The body of every getter.
///
/// # Safety
/// `slots` must be null, or the place of `group` in the calling loader's table.
pub unsafe fn fill(adapter: &'static Adapter, group: &str, version: u32, slots: *mut usize) -> Status {
    if slots.is_null() {
        return UR_RESULT_ERROR_INVALID_NULL_POINTER.into();
    }
    let filled = catch_unwind(AssertUnwindSafe(|| {
        let table = PRESENTED.get_or_init(|| present(adapter, version).map_err(session::refuse).ok());
        let table = table.as_ref().filter(|_| !session::is_refused())?;
        let functions = locate(table, group, slots.addr()).map_err(session::refuse).ok()?;
        // SAFETY: the caller is this release, whose group has that many slots.
        unsafe { slots.copy_from_nonoverlapping(functions.as_ptr(), functions.len()) };
        Some(())
    }));
    if let Ok(Some(())) = filled { Status::SUCCESS } else { UR_RESULT_ERROR_UNSUPPORTED_VERSION.into() }
}

fn present(adapter: &'static Adapter, api_version: u32) -> Result<Table, String> {
    let release = calling_release(api_version).map_err(unsupported)?;
    let table = Table::new(release, session::start(adapter, release));
    if !(adapter.attach)(table.as_ptr()) {
        return Err("the adapters already serve another loader in this process".to_owned());
    }
    Ok(table)
}

fn calling_release(api_version: u32) -> Result<&'static Release, String> {
    let caller = process::stack().into_iter().filter_map(Place::of).find(|place| !place.is_ours());
    let caller = caller.ok_or("a loader that cannot be identified")?;
    let file = caller.file();
    let version = Version::of_file(file).map_err(|reason| format!("the loader in {file:?} ({reason})"))?;
    let release = Release::of(version).ok_or_else(|| format!("oneAPI {version} in {file:?}"))?;
    if api_version != UR_API_VERSION_CURRENT as u32 {
        let (major, minor) = (api_version >> 16, api_version & 0xffff);
        return Err(format!("a oneAPI {version} with Unified Runtime {major}.{minor} in {file:?}"));
    }
    Ok(release)
}

/// The functions of `group`, if the caller has it at the place that its release does.
fn locate<'a>(table: &'a Table, group: &str, address: usize) -> Result<&'a [usize], String> {
    let mismatch = || {
        let version = table.release.version;
        unsupported(format!(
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

fn unsupported(found: String) -> String {
    format!("found {found}; the supported oneAPI releases are {}", ferrule_releases::supported())
}
