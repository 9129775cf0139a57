//! Notices other code in the process that could wait for the whole device.
//!
//! A call such as `cuCtxSynchronize` covers only what the driver has been given. Code that looks one up later is
//! given a [gate](super::gates). Nothing can stop code that has the address already, so no launch is held if:
//!
//! - a loaded object imports or exports such a function, as a vendor's runtime library does;
//! - anybody else has opened the driver with `dlopen`, as profilers and Python modules do;
//! - the driver is linked or preloaded, so that `dlsym` needs no `dlopen`, and a lookup may have been made.

use std::fmt;
use std::sync::OnceLock;

use ferrule_kit::log;
use ferrule_kit::support::library::{is_global, is_named};
use ferrule_kit::support::log::Level;
use ferrule_kit::support::object::LoadedObject;
use memchr::memmem;

use super::gates;
use crate::vendor::BatchingFacts;

/// It stays set, since a library that has been closed again may have left pointers behind.
static FOUND: OnceLock<()> = OnceLock::new();

#[inline]
pub fn is_any_known() -> bool {
    FOUND.get().is_some()
}

/// Ends batching for good.
pub fn note(message: fmt::Arguments) {
    if FOUND.set(()).is_ok() {
        log(Level::Info, message);
    }
}

/// Looks for those that are there, and sees to it that any later one is noticed. It must be called once only.
pub fn watch_for(facts: &BatchingFacts) {
    let watch = || {
        let driver = LoadedObject::find_map(|object| facts.library.is(&object).then_some(object))
            .ok_or("the dynamic linker does not list the driver")?;
        // The first search spares the driver a needless change. The second finds one that has come meanwhile.
        search(facts, &driver)?;
        gates::install(&driver, |name| name_at(name.to_bytes(), facts.device_waits).is_some())?;
        search(facts, &driver)
    };
    if let Err(reason) = watch() {
        note(format_args!("launches are not batched, as {reason}"));
    }
}

/// The error describes the first that is found.
fn search(facts: &BatchingFacts, driver: &LoadedObject) -> Result<(), String> {
    refuse_any(facts, |object| {
        let mut lists = [facts.device_waits, facts.signs_of_use].into_iter();
        lists.find_map(|names| name_in(object.strings(), names)).map(|name| format!("uses {name}"))
    })?;
    account_for_opens(facts)?;
    rule_out_lookups(facts, driver)
}

/// Fails with what `finding` says of an object that is not the vendor's own.
fn refuse_any(
    facts: &BatchingFacts,
    finding: impl Fn(&LoadedObject) -> Option<String>,
) -> Result<(), String> {
    let found = LoadedObject::find_map(|object| {
        let is_vendors = facts.library.is(&object) || companion_opens(facts, &object).is_some();
        let finding = (!is_vendors).then(|| finding(&object))??;
        let file = if object.is_program() { c"the program" } else { &object.file };
        Some(format!("{} {finding}", file.to_string_lossy()))
    });
    found.map_or(Ok(()), Err)
}

fn rule_out_lookups(facts: &BatchingFacts, driver: &LoadedObject) -> Result<(), String> {
    let soname = driver.soname();
    let is_linked = |object: &LoadedObject| object.needed().any(|name| Some(name) == soname);
    let is_visible = facts.device_waits.iter().any(|name| is_global(name))
        || LoadedObject::find_map(|object| is_linked(&object).then_some(())).is_some();
    if !is_visible {
        return Ok(());
    }
    refuse_any(facts, |object| {
        // The loaders and adapters are the runtime itself.
        if is_named(object.path(), "libur_") {
            return None;
        }
        let calls_dlsym = memmem::find(object.strings(), b"dlsym\0").is_some();
        let has_name = || object.constants().any(|bytes| name_in(bytes, facts.device_waits).is_some());
        let may_have = (calls_dlsym && (object.is_program() || is_linked(object))) || has_name();
        may_have.then(|| "may have looked up the driver's functions".into())
    })
}

fn account_for_opens(facts: &BatchingFacts) -> Result<(), String> {
    let companion = LoadedObject::find_map(|object| companion_opens(facts, &object));
    let expected = facts.opens.own() + companion.unwrap_or(0);
    let total = facts.opens.total().ok_or("the dynamic linker does not tell who has opened the driver")?;
    if total == expected { Ok(()) } else { Err("other code has opened the driver".into()) }
}

/// How many opens of the driver an object accounts for, if it is the vendor's companion.
fn companion_opens(facts: &BatchingFacts, object: &LoadedObject) -> Option<u32> {
    let (name, opens) = facts.companion?;
    is_named(object.path(), name).then_some(opens)
}

/// The first of `names` that these bytes begin with.
fn name_at(bytes: &[u8], names: &[&'static str]) -> Option<&'static str> {
    names.iter().copied().find(|name| bytes.starts_with(name.as_bytes()))
}

/// It makes one pass, for the two letters that all of a vendor's names begin with.
fn name_in(bytes: &[u8], names: &[&'static str]) -> Option<&'static str> {
    memmem::find_iter(bytes, &names.first()?[..2]).find_map(|at| name_at(&bytes[at..], names))
}
