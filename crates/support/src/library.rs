//! Shared libraries, opened at run time.

use std::ffi::{CStr, CString, OsStr, c_int, c_void};
use std::fs::File;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use libloading::os::unix::{Library as Opened, RTLD_LAZY, RTLD_LOCAL, RTLD_NOW};

use crate::object::{self, LoadedObject};

/// An open library. It is never closed: a driver's threads and exit handlers outlive any one user.
#[derive(Clone, Copy)]
pub struct Library(usize);

impl Library {
    /// Opens the first of `names`, each a SONAME or a full path. The error has the reason for each.
    ///
    /// # Safety
    /// The library's initialisers run, so it must be one that is meant to be loaded.
    pub unsafe fn open(names: &[&str]) -> Result<Self, String> {
        let mut failures = Vec::new();
        for name in names {
            // SAFETY: the caller vouches for the library.
            match unsafe { Self::dlopen(name.as_ref(), RTLD_LAZY) } {
                Ok(library) => return Ok(library),
                Err(error) => failures.push(error),
            }
        }
        Err(failures.join("; "))
    }

    /// Opens one file, and binds all its symbols now so that a missing one is an error and not a crash.
    ///
    /// # Safety
    /// As for [`Self::open`].
    pub unsafe fn open_file(path: &Path) -> Result<Self, String> {
        check_file(path)?;
        // SAFETY: the caller vouches for the library.
        unsafe { Self::dlopen(path.as_os_str(), RTLD_NOW) }
    }

    /// Opens one file, and binds each of its functions at its first call.
    ///
    /// # Safety
    /// As for [`Self::open`].
    pub unsafe fn open_lazily(path: &Path) -> Result<Self, String> {
        check_file(path)?;
        // SAFETY: the caller vouches for the library.
        unsafe { Self::dlopen(path.as_os_str(), RTLD_LAZY) }
    }

    /// # Safety
    /// As for [`Self::open`].
    unsafe fn dlopen(file: &OsStr, binding: c_int) -> Result<Self, String> {
        // SAFETY: the caller vouches for the library.
        let library = unsafe { Opened::open(Some(file), binding | RTLD_LOCAL) };
        library.map(|library| Self(library.into_raw().expose_provenance())).map_err(|error| error.to_string())
    }

    /// The handle from `dlopen`, which in glibc is the address of the library's link map.
    pub(crate) fn handle(self) -> usize {
        self.0
    }

    pub fn is(self, object: &LoadedObject) -> bool {
        // SAFETY: the first field of a link map is the object's bias.
        object.bias == unsafe { object::read(self.0) }
    }

    /// The directory that holds the library's file.
    pub fn directory(self) -> Option<PathBuf> {
        let (handle, mut origin) =
            (std::ptr::with_exposed_provenance_mut(self.0), [0; 2 * libc::PATH_MAX as usize]);
        // SAFETY: the library is open. Its origin is at most the current directory and a path, each within PATH_MAX.
        let status = unsafe { libc::dlinfo(handle, libc::RTLD_DI_ORIGIN, origin.as_mut_ptr().cast()) };
        let origin = CStr::from_bytes_until_nul(&origin).ok().filter(|_| status == 0)?;
        Some(OsStr::from_bytes(origin.to_bytes()).into())
    }

    /// The function `name`, if the library has it.
    ///
    /// # Safety
    /// `F` must be the function pointer type of that symbol.
    pub unsafe fn function<F: Copy>(self, name: &str) -> Option<F> {
        // SAFETY: the handle is from `dlopen`, and this owner of it is never dropped.
        let library =
            ManuallyDrop::new(unsafe { Opened::from_raw(std::ptr::with_exposed_provenance_mut(self.0)) });
        // SAFETY: the caller vouches for the type, and the library is never closed.
        unsafe { library.get::<F>(name.as_bytes()) }.ok().map(|symbol| *symbol)
    }
}

/// Refuses a relative path, and what would hang or crash `dlopen`: a pipe, or a file cut short.
fn check_file(path: &Path) -> Result<(), String> {
    let refuse = |why: &dyn std::fmt::Display| format!("{}: {why}", path.display());
    if path.is_relative() {
        return Err(refuse(&"not a full path, and no adapter is loaded from the current directory"));
    }
    let metadata = path.metadata().map_err(|error| refuse(&error))?;
    if !metadata.is_file() {
        return Err(refuse(&"not a regular file"));
    }
    let mut header = [0; size_of::<libc::Elf64_Ehdr>()];
    let read = File::open(path).and_then(|file| file.read_exact_at(&mut header, 0));
    // SAFETY: the ELF header is plain numbers, of the same size.
    let header: libc::Elf64_Ehdr = unsafe { std::mem::transmute(header) };
    // The section table ends the file. Whatever else is wrong, the dynamic linker has words for.
    if read.is_ok() && header.e_ident.starts_with(b"\x7fELF\x02") && header.e_shoff > metadata.len() {
        return Err(refuse(&"the file is cut short"));
    }
    Ok(())
}

/// The directory of the shared library that this code is linked into. It is not for use in a program.
pub fn own_directory() -> Option<PathBuf> {
    /// This asks for the link map, which in glibc is also the handle that `dlopen` gives.
    const RTLD_DL_LINKMAP: c_int = 2;
    let (mut info, mut object) = (MaybeUninit::uninit(), std::ptr::null_mut());
    // SAFETY: both outputs are valid for writes.
    let found = unsafe {
        libc::dladdr1(own_directory as *const c_void, info.as_mut_ptr(), &mut object, RTLD_DL_LINKMAP)
    };
    (found != 0).then(|| Library(object.expose_provenance()))?.directory()
}

/// Whether a library with this SONAME is already in the process.
pub fn is_loaded(soname: &CStr) -> bool {
    // SAFETY: with RTLD_NOLOAD no code runs.
    !unsafe { libc::dlopen(soname.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }.is_null()
}

/// Whether this symbol can be looked up without opening a library.
pub fn is_global(symbol: &str) -> bool {
    // SAFETY: the call only looks a name up.
    CString::new(symbol)
        .is_ok_and(|name| !unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) }.is_null())
}

/// The files of the loaded objects, earliest first. The program's own name is empty.
pub fn loaded_objects() -> Vec<CString> {
    let mut files = Vec::new();
    LoadedObject::for_each(|object| files.push(object.file));
    files
}

/// Whether a file's own name starts with `stem`.
pub fn is_named(file: &Path, stem: &str) -> bool {
    file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(stem.as_bytes()))
}

/// The files of the loaded libraries whose names start with `stem`.
pub fn loaded_with_stem(stem: &str) -> impl Iterator<Item = PathBuf> {
    let mut files = Vec::new();
    LoadedObject::for_each(|object| files.push(object.path().to_owned()));
    files.into_iter().filter(move |file| is_named(file, stem))
}

/// Whether the caller is a SYCL program, whose compiler limits what some devices can run.
pub fn has_libsycl() -> bool {
    // Looking takes the dynamic linker's lock. It also keeps the library loaded, so a yes holds for good.
    static IS_FOUND: AtomicBool = AtomicBool::new(false);
    if !IS_FOUND.load(Relaxed) && [c"libsycl.so.8", c"libsycl.so.9"].into_iter().any(is_loaded) {
        IS_FOUND.store(true, Relaxed);
    }
    IS_FOUND.load(Relaxed)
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
