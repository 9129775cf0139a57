//! Stands between the driver's waits for the whole device and any code that looks one up from now on.
//!
//! Such code can be loaded at any moment, and its first call can come before a held launch is made. So the driver's
//! symbol table is changed in memory to give a gate for each wait. A gate ends batching, lets the held calls be
//! made, and then calls the driver. Ferrule has looked its own functions up already, and passes no gate.

use std::ffi::CStr;
use std::panic::catch_unwind;
use std::sync::OnceLock;

use ferrule_kit::support::exports::Export;
use ferrule_kit::support::fork::is_forked;
use ferrule_kit::support::object::LoadedObject;

use super::other_users;
use super::worker::WORKERS;

/// Each wait has at most six parameters and a result, all integers or pointers. In the C ABI these are registers,
/// which a gate hands on as they are.
type Wait = unsafe extern "C" fn(usize, usize, usize, usize, usize, usize) -> usize;

macro_rules! gates {
    ($($index:literal)*) => { [$(gate::<$index> as Wait),*] };
}

/// NVIDIA's driver 580 needs 22, and ROCm 6.3 needs 13.
const GATES: [Wait; 32] =
    gates![0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31];

/// What each gate leads to.
static WAITS: [OnceLock<(String, Wait)>; GATES.len()] = [const { OnceLock::new() }; _];

/// Puts a gate before each export of the driver that `is_wait`. It must be called once only.
pub fn install(driver: &LoadedObject, is_wait: impl Fn(&CStr) -> bool) -> Result<(), String> {
    let exports = driver.exports().ok_or("the driver's symbol table cannot be read")?;
    let waits: Vec<Export> = exports.filter(|export| is_wait(export.name)).collect();
    if waits.len() > GATES.len() {
        return Err(format!("the driver has over {} functions that wait for the device", GATES.len()));
    }
    for ((export, gate), wait) in waits.iter().zip(GATES).zip(&WAITS) {
        // SAFETY: the export is a function that can be called as a `Wait`.
        let function = unsafe { std::mem::transmute::<usize, Wait>(export.address) };
        wait.get_or_init(|| (export.name.to_string_lossy().into_owned(), function));
        // SAFETY: the gate calls the function that it replaces, and an adapter is never unloaded.
        unsafe { export.redirect(gate as usize) }
            .map_err(|error| format!("the driver's symbol table cannot be changed: {error}"))?;
    }
    Ok(())
}

unsafe extern "C" fn gate<const INDEX: usize>(
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
) -> usize {
    // SAFETY: these are the caller's own arguments for that function.
    unsafe { pass(INDEX)(a, b, c, d, e, f) }
}

/// Returns once no call is held, or ever will be again. The caller may have been given other functions' addresses.
#[inline(never)]
fn pass(index: usize) -> Wait {
    let (name, function) = WAITS[index].wait();
    // A forked child has no workers.
    if !is_forked() {
        _ = catch_unwind(|| {
            other_users::note(format_args!("no further launch is batched, as other code has called {name}"));
            WORKERS.iter().for_each(|worker| worker.batch.await_last_watch());
        });
    }
    *function
}
