//! The host process's stack and libraries.
//!
//! Under Intel's loader each of Ferrule's adapters has its own copy of this crate, and this is how
//! the copies find each other.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub use ferrule_support::library::loaded_objects;

/// What the dynamic linker knows of an address. It is valid while that library stays loaded.
pub struct SymbolInfo(libc::Dl_info);

impl SymbolInfo {
    pub fn of(address: usize) -> Option<Self> {
        let mut info = MaybeUninit::uninit();
        // SAFETY: the address is only compared, and `info` is filled in on success.
        unsafe {
            (libc::dladdr(address as *const c_void, info.as_mut_ptr()) != 0).then(|| Self(info.assume_init()))
        }
    }

    /// An address in the library that holds this code.
    pub fn own() -> Option<Self> {
        Self::of((Self::own as *const ()).addr())
    }

    /// The address at which the library or program starts.
    pub fn base(&self) -> usize {
        self.0.dli_fbase.addr()
    }

    pub fn file(&self) -> &Path {
        // SAFETY: the linker gives every object a name.
        Path::new(OsStr::from_bytes(unsafe { CStr::from_ptr(self.0.dli_fname) }.to_bytes()))
    }

    /// The exported function around the address.
    pub fn symbol(&self) -> Option<&CStr> {
        // SAFETY: a name that is there is a C string.
        (!self.0.dli_sname.is_null()).then(|| unsafe { CStr::from_ptr(self.0.dli_sname) })
    }

    /// Whether it is in the library that holds this code.
    pub fn is_ours(&self) -> bool {
        Self::own().is_some_and(|own| own.base() == self.base())
    }
}

/// The innermost return addresses of this thread.
pub fn stack() -> Box<[usize]> {
    let mut frames = [0_usize; 40];
    // SAFETY: the array has room for that many addresses.
    let depth = unsafe { libc::backtrace(frames.as_mut_ptr().cast(), frames.len() as c_int) };
    frames[..depth as usize].into()
}

/// Keeps this library loaded for good: exit handlers and other adapters call into it.
pub fn stay_loaded() {
    if let Some(own) = SymbolInfo::own() {
        // SAFETY: with RTLD_NOLOAD no code runs.
        unsafe { libc::dlopen(own.0.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE) };
    }
}

/// The address of `symbol` in the earliest loaded library that has it. That library stays loaded.
pub fn first_export(symbol: &CStr) -> Option<*const c_void> {
    // SAFETY: with RTLD_NOLOAD no code runs, and only the reference taken here is given back.
    loaded_objects().iter().find_map(|name| unsafe {
        let library = libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        if library.is_null() {
            return None;
        }
        let address = libc::dlsym(library, symbol.as_ptr());
        if address.is_null() {
            libc::dlclose(library);
            return None;
        }
        Some(address.cast_const())
    })
}

/// A C++ name as its author wrote it. A process that has such names has the C++ library's decoder.
pub(crate) fn demangled(name: &CStr) -> String {
    type Demangle = unsafe extern "C" fn(*const libc::c_char, usize, usize, usize) -> *mut libc::c_char;
    // SAFETY: the Itanium C++ ABI gives the function this type, and lets the last three be null.
    // The caller frees the result.
    unsafe {
        let demangle = libc::dlsym(libc::RTLD_DEFAULT, c"__cxa_demangle".as_ptr());
        let demangle = std::mem::transmute::<*mut c_void, Option<Demangle>>(demangle);
        let demangle = demangle.filter(|_| name.to_bytes().starts_with(b"_Z"));
        let decoded = demangle.map_or(std::ptr::null_mut(), |demangle| demangle(name.as_ptr(), 0, 0, 0));
        let text = if decoded.is_null() { name } else { CStr::from_ptr(decoded) }.to_string_lossy();
        // A SYCL kernel is named after the type information of its class.
        let text = text.trim_start_matches("typeinfo name for ").to_owned();
        libc::free(decoded.cast());
        text
    }
}
