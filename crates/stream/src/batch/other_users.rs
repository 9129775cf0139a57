//! Notices other code in the process that could wait for the whole device.
//!
//! A call such as `cuCtxSynchronize` covers only what the driver has been given, and cannot be made to cover
//! held launches. So none is held in a process where such a call can be reached in any of these ways:
//!
//! - A loaded object imports or exports one of them, as a vendor's runtime library does.
//! - The program itself has the name of one, as it does if it is linked to a static runtime.
//! - Anybody else has opened the driver with `dlopen`, as profilers and Python modules do.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use ferrule_kit::log;
use ferrule_kit::support::log::Level;
use ferrule_kit::support::object::{LoadedObject, load_count};
use ferrule_kit::support::open_count::OpenCount;
use memchr::memmem;

use crate::vendor::{BatchingFacts, Driver};

/// How often the driver has been opened, if the dynamic linker tells.
static OPENS: OnceLock<Option<OpenCount>> = OnceLock::new();

/// The [`load_count`] at which the loaded objects were last found harmless.
static SEARCHED: AtomicU64 = AtomicU64::new(0);

/// What was found. It stays, since a library that has been closed again may have left pointers behind.
static FOUND: OnceLock<String> = OnceLock::new();

pub fn is_any_known() -> bool {
    FOUND.get().is_some()
}

/// Whether nothing has changed since [`look_for`] found none. It is on the path of every held launch.
#[inline]
pub fn are_ruled_out() -> bool {
    is_opened_here_alone() && SEARCHED.load(Acquire) == load_count()
}

#[inline]
fn is_opened_here_alone() -> bool {
    OPENS.get().and_then(Option::as_ref).is_some_and(|opens| !opens.has_others())
}

/// Searches, if anything has changed, and describes what it has found.
pub fn look_for(driver: &'static dyn Driver) -> Option<&'static str> {
    let facts = &driver.facts().batching;
    OPENS.get_or_init(|| OpenCount::of(facts.library));
    if !is_any_known() && !are_ruled_out() {
        let loads = load_count();
        match search(facts) {
            Some(user) => {
                log(Level::Info, format_args!("launches are not batched, as {}", FOUND.get_or_init(|| user)))
            }
            None => SEARCHED.store(loads, Release),
        }
    }
    FOUND.get().map(String::as_str)
}

fn search(facts: &BatchingFacts) -> Option<String> {
    if !is_opened_here_alone() {
        return Some("other code has opened the driver".into());
    }
    let wait_in =
        |bytes: &[u8]| facts.device_waits.iter().find(|name| memmem::find(bytes, name.as_bytes()).is_some());
    let in_library = LoadedObject::find_map(|object| {
        let name = (!facts.library.is(&object)).then(|| wait_in(object.strings()))??;
        let file = if object.file.is_empty() { c"the program" } else { &object.file };
        Some(format!("{} uses {name}", file.to_string_lossy()))
    });
    // The program can be large, and stays loaded, so the dynamic linker need not wait for this search.
    in_library.or_else(|| {
        Some(format!("the program uses {}", LoadedObject::find_map(Some)?.constants().find_map(wait_in)?))
    })
}
