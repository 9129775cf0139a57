//! Where objects were made, and the report of those never released.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_void};
use std::fmt;
use std::sync::Arc;

use ferrule_abi::*;
use ferrule_support::sync::Mutex;

use crate::active;
use crate::call::Call;
use crate::entry::Role;
use crate::process::{self, SymbolInfo};

/// The most places that a report lists, and stack frames for each.
const SHOWN_PLACES: usize = 50;
const SHOWN_FRAMES: usize = 16;

/// The caller's function, and the address of its user data.
static CODE_LOCATION: Mutex<(ur_code_location_callback_t, usize)> = Mutex::new((None, 0));

/// Sets the function that says where in the caller's source the current call comes from.
///
/// # Safety
/// `callback` must be callable with `user_data`, on any thread, until [`finish`](crate::finish).
pub unsafe fn set_code_location_callback(callback: ur_code_location_callback_t, user_data: *mut c_void) {
    if !active::is_forked() {
        *CODE_LOCATION.lock() = (callback, user_data.expose_provenance());
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallSite {
    function: &'static str,
    source: Option<Arc<str>>,
    stack: Arc<[usize]>,
}

impl CallSite {
    /// The place of `call`. Walking the stack is slow, so it is done only if the call can leak.
    pub fn of(call: &Call, is_wanted: bool) -> Self {
        let function = call.entry.name;
        let makes_something = call.params().any(|(index, param)| {
            matches!(param.role, Role::HandleOut(_) | Role::PointerOut) && call.word(index) != 0
        });
        if is_wanted && makes_something {
            Self { function, source: source().map(Arc::from), stack: process::stack().into() }
        } else {
            Self { function, source: None, stack: Arc::default() }
        }
    }
}

fn source() -> Option<String> {
    let (callback, user_data) = *CODE_LOCATION.lock();
    // SAFETY: `set_code_location_callback`'s caller vouched for the function.
    let location = unsafe { callback?(std::ptr::with_exposed_provenance_mut(user_data)) };
    // SAFETY: the callback's strings are null or C strings.
    let text =
        |text: *const c_char| (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy());
    let file = text(location.sourceFile).filter(|file| !file.is_empty())?;
    let function = text(location.functionName).unwrap_or_default();
    Some(format!("{function} at {file}:{}:{}", location.lineNumber, location.columnNumber))
}

impl fmt::Display for CallSite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.function)?;
        if let Some(source) = &self.source {
            write!(f, ", called from {source}")?;
        }
        // One byte back from a return address is the call itself, which addr2line can place.
        let calls = self.stack.iter().map(|address| address.saturating_sub(1));
        let frames = calls.filter_map(|address| Some((address, SymbolInfo::of(address)?)));
        for (address, place) in frames.skip_while(|(_, place)| place.is_ours()).take(SHOWN_FRAMES) {
            write!(f, "\n{}+{:#x}", place.file().display(), address - place.base())?;
            if let Some(symbol) = place.symbol() {
                write!(f, " {}", process::demangled(symbol))?;
            }
        }
        Ok(())
    }
}

pub struct Leak {
    pub noun: &'static str,
    pub address: usize,
    pub bytes: Option<usize>,
    pub call_site: CallSite,
}

/// One message for each place that leaked, the worst first.
pub fn describe(leaks: impl Iterator<Item = Leak>) -> Vec<String> {
    let mut places = BTreeMap::<_, (usize, usize, usize)>::new();
    for leak in leaks {
        let (bytes, count, _) = places.entry((leak.noun, leak.call_site)).or_insert((0, 0, leak.address));
        *bytes = bytes.saturating_add(leak.bytes.unwrap_or(0));
        *count += 1;
    }
    let mut places: Vec<_> = places.into_iter().collect();
    places.sort_unstable_by_key(|&(_, totals)| std::cmp::Reverse(totals));

    let mut reports = Vec::new();
    for &((noun, ref call_site), (bytes, count, address)) in places.iter().take(SHOWN_PLACES) {
        let what = match count {
            1 => format!("1 {noun} ({address:#x})"),
            _ => format!("{count} {noun}s (such as {address:#x})"),
        };
        let size = if bytes > 0 { format!(" of {bytes} bytes") } else { String::new() };
        reports.push(format!("leaked {what}{size}, made by {call_site}"));
    }
    if places.len() > SHOWN_PLACES {
        reports.push(format!("leaked objects from {} more places", places.len() - SHOWN_PLACES));
    }
    reports
}
