//! A thread inherits its floating-point modes, and a `main` that icpx built flushes subnormal numbers.

use std::ffi::c_int;
use std::ptr::without_provenance;

/// Room for `fenv_t` on any processor.
type Environment = [u64; 8];

const FE_DFL_ENV: *const Environment = without_provenance(usize::MAX);

unsafe extern "C" {
    fn fegetenv(environment: *mut Environment) -> c_int;
    fn fesetenv(environment: *const Environment) -> c_int;
}

/// Gives this thread IEEE 754's default modes while it lives.
pub struct DefaultModes {
    earlier: Environment,
}

impl DefaultModes {
    pub fn set() -> Self {
        let mut earlier = Environment::default();
        // SAFETY: the first call has room for what it writes, and the defaults are what Rust assumes.
        unsafe {
            fegetenv(&mut earlier);
            fesetenv(FE_DFL_ENV);
        }
        Self { earlier }
    }
}

impl Drop for DefaultModes {
    fn drop(&mut self) {
        // SAFETY: these are the modes that the thread had.
        unsafe { fesetenv(&self.earlier) };
    }
}
