//! Ending a case early, as skipped.

use std::panic;

pub struct Skip(pub &'static str);

/// Ends the case as skipped, from wherever it has got to.
pub fn skip(why: &'static str) -> ! {
    panic::panic_any(Skip(why))
}
