//! Shared libraries, opened at run time.

use std::ffi::CStr;

use libloading::os::unix::{Library as Opened, RTLD_LAZY, RTLD_LOCAL};

/// An open library. It is never closed: a driver's threads and exit handlers outlive any one user.
#[derive(Clone, Copy)]
pub struct Library(&'static Opened);

impl Library {
    /// Opens the first of `names` that the dynamic linker finds. The error has its words for each.
    ///
    /// # Safety
    /// The library's initialisers run, so it must be one that is meant to be loaded.
    pub unsafe fn open(names: &[&str]) -> Result<Self, String> {
        let mut failures = Vec::new();
        for name in names {
            // SAFETY: the caller vouches for the library.
            match unsafe { Opened::open(Some(name), RTLD_LAZY | RTLD_LOCAL) } {
                Ok(library) => return Ok(Self(Box::leak(Box::new(library)))),
                Err(error) => failures.push(error.to_string()),
            }
        }
        Err(failures.join("; "))
    }

    /// The function `name`, if the library has it.
    ///
    /// # Safety
    /// `F` must be the function pointer type of that symbol.
    pub unsafe fn function<F: Copy>(self, name: &str) -> Option<F> {
        // SAFETY: the caller vouches for the type, and the library is never closed.
        unsafe { self.0.get::<F>(name.as_bytes()) }.ok().map(|symbol| *symbol)
    }
}

/// Whether a library with this SONAME is already in the process.
pub fn is_loaded(soname: &CStr) -> bool {
    // SAFETY: with RTLD_NOLOAD no code runs.
    !unsafe { libc::dlopen(soname.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }.is_null()
}

/// Whether the caller is a SYCL program, whose compiler limits what some devices can run.
pub fn has_libsycl() -> bool {
    [c"libsycl.so.8", c"libsycl.so.9"].into_iter().any(is_loaded)
}

/// Declares a struct of a driver's functions, and its `load`.
///
/// A missing `required` function fails the load with its name. A missing `optional` one is `None`,
/// and turns off only the feature that needs it. `= "symbol"` gives a versioned symbol's name.
///
/// ```
/// ferrule_support::driver_table! {
///     pub struct Libc {
///         required { fn pid() -> i32 = "getpid"; }
///         optional { fn not_in_libc(value: i32) -> i32; }
///     }
/// }
/// let libc = unsafe { Libc::load(ferrule_support::library::Library::open(&["libc.so.6"])?)? };
/// assert_eq!(unsafe { (libc.pid)() } as u32, std::process::id());
/// assert!(libc.not_in_libc.is_none());
/// # Ok::<(), String>(())
/// ```
#[macro_export]
macro_rules! driver_table {
    (
        $(#[$meta:meta])*
        $vis:vis struct $table:ident {
            required { $(fn $need:ident($($na:ident: $nt:ty),* $(,)?) -> $nr:ty $(= $ns:literal)?;)* }
            optional { $(fn $want:ident($($wa:ident: $wt:ty),* $(,)?) -> $wr:ty $(= $ws:literal)?;)* }
        }
    ) => {
        $(#[$meta])*
        #[allow(non_snake_case, clippy::type_complexity, reason = "the driver's declarations")]
        $vis struct $table {
            $(pub $need: unsafe extern "C" fn($($na: $nt),*) -> $nr,)*
            $(pub $want: Option<unsafe extern "C" fn($($wa: $wt),*) -> $wr>,)*
        }

        impl $table {
            /// Each function's symbol, parameter types and result type, for checks against headers.
            #[allow(dead_code, reason = "only tests read it")]
            pub const SIGNATURES: &[(&str, &[&str], &str)] = &[
                $(([$($ns,)? stringify!($need)][0], &[$(stringify!($nt)),*], stringify!($nr)),)*
                $(([$($ws,)? stringify!($want)][0], &[$(stringify!($wt)),*], stringify!($wr)),)*
            ];

            /// # Safety
            /// The library must be the driver that these declarations describe.
            pub unsafe fn load(library: $crate::library::Library) -> ::std::result::Result<Self, String> {
                // SAFETY: the caller vouches that the declared types are the symbols' types.
                unsafe {
                    Ok(Self {
                        $($need: {
                            let symbol = [$($ns,)? stringify!($need)][0];
                            library.function(symbol).ok_or_else(|| format!("the driver lacks {symbol}"))?
                        },)*
                        $($want: library.function([$($ws,)? stringify!($want)][0]),)*
                    })
                }
            }
        }
    };
}
