//! What the getters do when this adapter does not serve the calling loader.
//!
//! The loader has opened this file in place of the one that it would have opened without Ferrule. So
//! the getters of that other adapter fill the table, and no later call passes through Ferrule.

use std::ffi::c_void;
use std::path::Path;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use ferrule_abi::{Status, UR_RESULT_ERROR_UNSUPPORTED_VERSION};
use ferrule_layers::process;
use ferrule_releases::other_adapters;
use ferrule_support::BackendName;
use ferrule_support::library::Library;
use ferrule_support::log::{Level, Log};
use ferrule_support::sync::Mutex;

/// One call of a getter.
#[derive(Clone, Copy)]
pub struct GetterCall<'a> {
    pub backend: BackendName,
    /// The file of the calling loader.
    pub caller: &'a Path,
    pub group: &'static str,
    pub version: u32,
    pub slots: *mut usize,
}

/// The groups of the caller's table that hold this adapter's functions, and their addresses.
static FILLED: Mutex<Vec<(&str, usize)>> = Mutex::new(Vec::new());

/// Records that this adapter has filled `group`, in case a later group turns out to be misplaced.
pub fn note_filled(group: &'static str, slots: *mut usize, starts_table: bool) {
    let mut filled = FILLED.lock();
    if starts_table {
        filled.clear();
    }
    filled.push((group, slots.expose_provenance()));
}

/// The adapter that `caller` would have loaded for `backend`.
pub fn other_adapter(backend: BackendName, caller: &Path) -> Option<Library> {
    static OTHER: OnceLock<Option<Library>> = OnceLock::new();
    *OTHER.get_or_init(|| {
        let caller = caller.canonicalize().ok()?;
        other_adapters::find(backend, caller.parent()?).find_map(|file| {
            // SAFETY: the loader would have opened this file.
            let library = unsafe { Library::open_lazily(&file) }.ok()?;
            Log::from_env(backend.as_str()).write(Level::Info, format_args!("stepping aside for {file:?}"));
            Some(library)
        })
    })
}

/// Has the other adapter answer the call, or tells the loader that there is no adapter here.
///
/// # Safety
/// The call must be one that a loader has made.
pub unsafe fn fill(call: GetterCall<'_>) -> Status {
    let Some(other) = other_adapter(call.backend, call.caller) else {
        // SAFETY: the caller's promise.
        return unsafe { decline(call) };
    };
    let earlier = std::mem::take(&mut *FILLED.lock());
    let earlier = earlier.into_iter().map(|(group, slots)| (group, ptr::with_exposed_provenance_mut(slots)));
    let outcome = earlier.chain([(call.group, call.slots)]).try_for_each(|(group, slots)| {
        type Getter = unsafe extern "C" fn(u32, *mut usize) -> Status;
        // SAFETY: every getter has this type, and the arguments are the loader's own. As in the loader,
        // a group whose getter the adapter lacks is skipped.
        unsafe {
            let getter = other.function::<Getter>(&format!("urGet{group}ProcAddrTable"));
            getter.map_or(Ok(()), |getter| getter(call.version, slots).into_result())
        }
    });
    outcome.err().unwrap_or(Status::SUCCESS)
}

/// The backend that the adapter with no platforms reports. Its address is that adapter's handle.
static BACKEND: AtomicU32 = AtomicU32::new(0);

/// Turns the loader down.
///
/// The loaders before oneAPI 2025.3 count an adapter that turns them down, and then crash on its null
/// handle. They start with a group called `Global`, and they get an adapter that has no platforms.
///
/// # Safety
/// As for [`fill`].
unsafe fn decline(call: GetterCall<'_>) -> Status {
    static COUNTS_EVERY_ADAPTER: AtomicBool = AtomicBool::new(false);
    if call.group == "Global" {
        process::stay_loaded();
        BACKEND.store(call.backend.to_abi() as u32, Relaxed);
        COUNTS_EVERY_ADAPTER.store(true, Relaxed);
    }
    let nothing = do_nothing as *const ();
    let functions: &[*const ()] = match call.group {
        _ if !COUNTS_EVERY_ADAPTER.load(Relaxed) => return UR_RESULT_ERROR_UNSUPPORTED_VERSION.into(),
        // These are urAdapterGet, Release, Retain, GetLastError and GetInfo.
        "Global" => &[adapter_get as _, nothing, nothing, nothing, adapter_get_info as _],
        // These are urAdapterSetLoggerCallback and its level.
        "Adapter" => &[nothing, nothing],
        // The parameters of urPlatformGet vary among these loaders, but each starts its count at zero.
        "Platform" => &[nothing],
        _ => &[],
    };
    // SAFETY: in each of those loaders, the group starts with these slots.
    unsafe { call.slots.cast::<*const ()>().copy_from_nonoverlapping(functions.as_ptr(), functions.len()) };
    Status::SUCCESS
}

/// Stands for a function with any parameters, since in C's convention the caller removes them.
extern "C" fn do_nothing() -> Status {
    Status::SUCCESS
}

/// # Safety
/// Each pointer must be null or valid for a write.
unsafe extern "C" fn adapter_get(_room: u32, adapter: *mut *const AtomicU32, count: *mut u32) -> Status {
    // SAFETY: the caller's promise.
    unsafe {
        adapter.as_mut().into_iter().for_each(|adapter| *adapter = &raw const BACKEND);
        count.as_mut().into_iter().for_each(|count| *count = 1);
    }
    Status::SUCCESS
}

/// Answers the one query that libsycl makes of an adapter, which is for its backend.
///
/// # Safety
/// `value` must be null or have `room` bytes.
unsafe extern "C" fn adapter_get_info(
    _adapter: *const c_void,
    _query: u32,
    room: usize,
    value: *mut u32,
) -> Status {
    if !value.is_null() && room >= size_of::<u32>() {
        // SAFETY: the caller's promise.
        unsafe { value.write_unaligned(BACKEND.load(Relaxed)) };
    }
    Status::SUCCESS
}
