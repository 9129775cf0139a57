//! The table of calls and device time that is printed at the end.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::fmt::Write as _;
use std::io::Write as _;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, OnceLock};

use ferrule_support::sync::Mutex;

use crate::process;

/// The name under which an adapter exports its [`Collector::OWN`].
pub const SYMBOL: &CStr = c"ferruleSummaryV2";

#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Section {
    Calls,
    Device,
    Compiles,
}

/// Takes the name of a kernel that has just been compiled, and the time that it took.
pub(crate) type CompileWatcher = unsafe extern "C" fn(name: *const c_char, nanoseconds: u64);

/// What all copies of the layers in a process report to. A change of layout needs a new [`SYMBOL`].
#[repr(C)]
pub struct Collector {
    pub(crate) join: extern "C" fn(),
    add: unsafe extern "C" fn(section: Section, name: *const u8, length: usize, nanoseconds: u64),
    /// The last to leave prints the table.
    pub(crate) leave: extern "C" fn(),
    /// A number that no other queue in the process has.
    pub(crate) number_a_queue: extern "C" fn() -> u32,
    /// An adapter compiles kernels, and the copy of the layers that is on may be another library's.
    pub(crate) watch_compiles: extern "C" fn(CompileWatcher),
    pub(crate) compile_watcher: extern "C" fn() -> Option<CompileWatcher>,
}

pub(crate) static SHARED: LazyLock<&Collector> = LazyLock::new(Collector::first);

impl Collector {
    pub const OWN: Self = Self { join, add, leave, number_a_queue, watch_compiles, compile_watcher };

    /// The first adapter's collector, or else this library's.
    pub(crate) fn first() -> &'static Self {
        // SAFETY: the symbol's name stands for this type, and its library stays loaded.
        process::first_export(SYMBOL).map_or(&Self::OWN, |address| unsafe { &*address.cast() })
    }

    pub(crate) fn add(&self, section: Section, name: &str, nanoseconds: u64) {
        // SAFETY: the pointer and length are those of a string.
        unsafe { (self.add)(section, name.as_ptr(), name.len(), nanoseconds) }
    }
}

#[derive(Default)]
struct Row {
    count: u64,
    total: u64,
    longest: u64,
}

static MEMBERS: AtomicU32 = AtomicU32::new(0);
static ROWS: Mutex<[BTreeMap<String, Row>; 3]> = Mutex::new([const { BTreeMap::new() }; 3]);
static COMPILE_WATCHER: OnceLock<CompileWatcher> = OnceLock::new();

extern "C" fn join() {
    MEMBERS.fetch_add(1, Relaxed);
}

/// # Safety
/// `name` and `length` must be those of a `str`.
unsafe extern "C" fn add(section: Section, name: *const u8, length: usize, nanoseconds: u64) {
    // SAFETY: `Collector::add` passes a string.
    let name = unsafe { str::from_utf8_unchecked(std::slice::from_raw_parts(name, length)) };
    let rows = &mut ROWS.lock()[section as usize];
    let row = match rows.get_mut(name) {
        Some(row) => row,
        None => rows.entry(name.to_owned()).or_default(),
    };
    *row = Row {
        count: row.count + 1,
        total: row.total.saturating_add(nanoseconds),
        longest: row.longest.max(nanoseconds),
    };
}

extern "C" fn leave() {
    if MEMBERS.fetch_sub(1, Relaxed) == 1 {
        let [calls, device, compiles] = std::mem::take(&mut *ROWS.lock());
        let tables = table(calls, "function")
            + &table(device, "kernel or copy, on the device")
            + &table(compiles, "kernel compiled from SPIR-V");
        let text = format!("ferrule: summary of process {}\n{tables}", std::process::id());
        // A closed stream must cost the host program nothing.
        let _ = std::io::stderr().write_all(text.as_bytes());
    }
}

extern "C" fn number_a_queue() -> u32 {
    static QUEUES: AtomicU32 = AtomicU32::new(1);
    QUEUES.fetch_add(1, Relaxed)
}

extern "C" fn watch_compiles(watcher: CompileWatcher) {
    COMPILE_WATCHER.get_or_init(|| watcher);
}

extern "C" fn compile_watcher() -> Option<CompileWatcher> {
    COMPILE_WATCHER.get().copied()
}

/// The rows by falling total. Names come last, since a kernel's can be of any length.
fn table(rows: BTreeMap<String, Row>, heading: &str) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let mut rows: Vec<_> = rows.into_iter().collect();
    rows.sort_unstable_by_key(|(_, row)| std::cmp::Reverse(row.total));
    let mut text =
        format!("\n{:>10} {:>12} {:>12} {:>12}  {heading}\n", "calls", "total ms", "mean us", "max us");
    for (name, Row { count, total, longest }) in rows {
        let [total, mean, longest] = [total / 1000, total / count, longest].map(thousandths);
        let _ = writeln!(text, "{count:>10} {total:>12} {mean:>12} {longest:>12}  {}", name.escape_debug());
    }
    text
}

/// A number of thousandths as a decimal.
pub(crate) fn thousandths(number: u64) -> String {
    format!("{}.{:03}", number / 1000, number % 1000)
}
