//! Notices other code in the process that could wait for the whole device.
//!
//! A call such as `cuCtxSynchronize` covers only what the driver has been given, and cannot be made to cover
//! held launches. So none is held in a process where such a call can be reached in any of these ways:
//!
//! - A loaded object imports or exports one of them, as a vendor's runtime library does.
//! - The program itself has the name of one, as it does if it is linked to a static runtime.
//! - A library can open the driver, and has kernels of its own or the name of the plain wait. Its very first call
//!   could be that wait, and any other comes long enough after the opening.
//! - Anybody else has opened the driver with `dlopen`, as profilers and Python modules do.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use ferrule_kit::log;
use ferrule_kit::support::library::is_named;
use ferrule_kit::support::log::Level;
use ferrule_kit::support::object::{LoadedObject, load_count};
use memchr::memmem;
use object::elf::FileHeader64;
use object::read::elf::{FileHeader, SectionHeader};
use object::{NativeEndian, ReadCache};

use crate::vendor::{BatchingFacts, Driver};

/// The [`load_count`], and the driver's count of opens, at which nobody was last found.
static SEARCHED_LOADS: AtomicU64 = AtomicU64::new(0);
static SEARCHED_OPENS: AtomicU32 = AtomicU32::new(0);

/// A library with more bytes of constants is not searched. Such are the compilers that every SYCL process loads,
/// and reading them would take longer than many bursts.
const MOST_CONSTANTS: u64 = 4 << 20;

/// What was found. It stays, since a library that has been closed again may have left pointers behind.
static FOUND: OnceLock<String> = OnceLock::new();

pub fn is_any_known() -> bool {
    FOUND.get().is_some()
}

/// Whether nothing has changed since [`look_for`] found none. It is on the path of every held launch.
#[inline]
pub fn are_ruled_out(driver: &dyn Driver) -> bool {
    driver.facts().batching.opens.total() == Some(SEARCHED_OPENS.load(Acquire))
        && SEARCHED_LOADS.load(Acquire) == load_count()
}

/// Searches, if anything has changed, and describes what it has found.
pub fn look_for(driver: &dyn Driver) -> Option<&'static str> {
    if !is_any_known() && !are_ruled_out(driver) {
        let (facts, loads) = (&driver.facts().batching, load_count());
        match harmless_opens(facts).and_then(|opens| device_wait(facts).map_or(Ok(opens), Err)) {
            Ok(opens) => {
                SEARCHED_OPENS.store(opens, Release);
                SEARCHED_LOADS.store(loads, Release);
            }
            Err(user) => {
                log(Level::Info, format_args!("launches are not batched, as {}", FOUND.get_or_init(|| user)))
            }
        }
    }
    FOUND.get().map(String::as_str)
}

/// How many opens of the driver an object accounts for, if it is the vendor's companion.
fn companion_opens(facts: &BatchingFacts, object: &LoadedObject) -> Option<u32> {
    let (name, opens) = facts.companion?;
    is_named(file_of(object), name).then_some(opens)
}

fn file_of(object: &LoadedObject) -> &Path {
    OsStr::from_bytes(object.file.to_bytes()).as_ref()
}

/// How often the driver has been opened, if each time is accounted for.
fn harmless_opens(facts: &BatchingFacts) -> Result<u32, String> {
    let companion = LoadedObject::find_map(|object| companion_opens(facts, &object));
    let expected = facts.opens.own() + companion.unwrap_or(0);
    match facts.opens.total() {
        Some(total) if total == expected => Ok(total),
        Some(_) => Err("other code has opened the driver".into()),
        None => Err("the dynamic linker does not tell who has opened the driver".into()),
    }
}

fn device_wait(facts: &BatchingFacts) -> Option<String> {
    // No launch is held until this is over, so it makes one pass, for the letters that all the names begin with.
    let wait_in = |bytes: &[u8]| {
        let name_at = |at| facts.device_waits.iter().find(|name| bytes[at..].starts_with(name.as_bytes()));
        memmem::find_iter(bytes, &facts.plain_wait[..2]).find_map(name_at)
    };
    let in_library = LoadedObject::find_map(|object| {
        let is_vendors = facts.library.is(&object) || companion_opens(facts, &object).is_some();
        let name = (!is_vendors).then(|| {
            wait_in(object.strings()).or_else(|| may_open_to_wait(facts, &object).then_some(&"the driver"))
        })??;
        let file = if object.file.is_empty() { c"the program" } else { &object.file };
        Some(format!("{} uses {name}", file.to_string_lossy()))
    });
    // The program can be large, and stays loaded, so the dynamic linker need not wait for this search.
    in_library.or_else(|| {
        Some(format!("the program uses {}", LoadedObject::find_map(Some)?.constants().find_map(wait_in)?))
    })
}

/// Whether a library that has not opened the driver yet could do so in order to wait.
fn may_open_to_wait(facts: &BatchingFacts, object: &LoadedObject) -> bool {
    let search = || {
        let file = &ReadCache::new(File::open(file_of(object)).ok()?);
        let sections = FileHeader64::parse(file).ok()?.sections(NativeEndian, file).ok()?;
        let section = |name: &str| Some(sections.section_by_name(NativeEndian, name.as_bytes())?.1);
        let names_wait = || {
            let constants =
                section(".rodata").filter(|found| found.sh_size(NativeEndian) <= MOST_CONSTANTS)?;
            memmem::find(constants.data(NativeEndian, file).ok()?, facts.plain_wait.as_bytes())
        };
        Some(section(facts.kernel_section).is_some() || names_wait().is_some())
    };
    // The loaders and adapters are the runtime itself.
    !is_named(file_of(object), "libur_")
        && memmem::find(object.strings(), b"dlopen\0").is_some()
        && search().unwrap_or(false)
}
