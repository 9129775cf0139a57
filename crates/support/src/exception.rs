//! C++ exceptions that the caller's own functions throw when Ferrule calls them.
//!
//! Rust cannot catch one, and aborts if one reaches `catch_unwind` or an `extern "C"` function. So a
//! callback is called through a frame of its own, whose personality routine takes the exception as a value.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::io::{self, Write};
use std::ptr::{NonNull, null_mut};

use crate::library::{self, Library};

/// The start of the Itanium ABI's `_Unwind_Exception`.
#[repr(C)]
struct Header {
    /// The vendor and the language in ASCII, such as `GNUCC++\0`.
    class: u64,
}

#[link(name = "gcc_s")]
unsafe extern "C-unwind" {
    fn _Unwind_RaiseException(exception: *mut Header) -> c_int;
    fn _Unwind_DeleteException(exception: *mut Header);
    fn _Unwind_GetLanguageSpecificData(frame: *mut c_void) -> usize;
    fn _Unwind_SetGR(frame: *mut c_void, register: c_int, value: usize);
    fn _Unwind_SetIP(frame: *mut c_void, address: usize);
}

/// An exception in flight that has left its callback. It is lost unless it is rethrown or described.
#[must_use]
#[derive(Debug)]
pub struct Exception(NonNull<Header>);

/// Calls a C function that takes up to three words and returns nothing.
///
/// # Safety
/// `function` must be such a function, and the words that it takes must be valid for it.
pub unsafe fn call_catching(function: *const (), words: [*mut c_void; 3]) -> Result<(), Exception> {
    // SAFETY: as the caller promises. In C's convention a function ignores the words that it does not take.
    let thrown = unsafe { try_frame(words[0], words[1], words[2], function) };
    NonNull::new(thrown).map_or(Ok(()), |header| Err(Exception(header)))
}

/// Gives the exception that `function` threw, or null. The frame's language-specific data is its landing pad.
#[unsafe(naked)]
unsafe extern "C-unwind" fn try_frame(
    _: *mut c_void,
    _: *mut c_void,
    _: *mut c_void,
    function: *const (),
) -> *mut Header {
    std::arch::naked_asm!(
        ".cfi_startproc",
        // 0x1b says that an address is 32 bits, relative to where it is stored.
        ".cfi_personality 0x1b, {personality}",
        ".cfi_lsda 0x1b, .Lferrule_landing_pad",
        "push rax",
        ".cfi_adjust_cfa_offset 8",
        "call rcx",
        "xor eax, eax",
        ".Lferrule_landing_pad:",
        "pop rcx",
        ".cfi_adjust_cfa_offset -8",
        "ret",
        ".cfi_endproc",
        personality = sym personality,
    )
}

/// Catches every C++ exception. A thread's cancellation passes, since it must not be stopped.
unsafe extern "C" fn personality(
    _version: c_int,
    actions: c_int,
    class: u64,
    exception: *mut Header,
    frame: *mut c_void,
) -> c_int {
    const SEARCH_PHASE: c_int = 1;
    const FORCED: c_int = 8;
    const HANDLER_FOUND: c_int = 6;
    const INSTALL_CONTEXT: c_int = 7;
    const CONTINUE_UNWIND: c_int = 8;
    const RAX: c_int = 0;

    if actions & FORCED != 0 || &class.to_be_bytes()[4..7] != b"C++" {
        return CONTINUE_UNWIND;
    }
    if actions & SEARCH_PHASE != 0 {
        return HANDLER_FOUND;
    }
    // SAFETY: the unwinder passes the frame of `try_frame`, whose landing pad expects the exception in rax.
    unsafe {
        _Unwind_SetGR(frame, RAX, exception.expose_provenance());
        _Unwind_SetIP(frame, _Unwind_GetLanguageSpecificData(frame));
    }
    INSTALL_CONTEXT
}

crate::driver_table! {
    struct CxxRuntime {
        required {
            fn begin_catch(exception: *mut Header) -> *mut c_void = "__cxa_begin_catch";
            fn end_catch() -> () = "__cxa_end_catch";
            fn current_type() -> *const c_void = "__cxa_current_exception_type";
            fn current_exception(pointer: *mut *mut c_void) -> () = "_ZSt17current_exceptionv";
            fn release(pointer: *mut *mut c_void) -> () = "_ZNSt15__exception_ptr13exception_ptrD1Ev";
            fn catches(handler: *const c_void, thrown: *const c_void, object: *mut *mut c_void, depth: u32) -> bool
                = "_ZNK10__cxxabiv117__class_type_info10__do_catchEPKSt9type_infoPPvj";
        }
        optional {}
    }
}

const CXX_RUNTIME: &CStr = c"libstdc++.so.6";

impl Exception {
    /// Throws it on, and returns it only if nothing above would catch it.
    ///
    /// # Safety
    /// Up to a C++ frame, the caller must have no `catch_unwind` and no `extern "C"` function above it.
    pub unsafe fn rethrow(self) -> Self {
        // SAFETY: the exception is ours, and the caller vouches for the frames that it will cross.
        unsafe { _Unwind_RaiseException(self.0.as_ptr()) };
        self
    }

    /// Ends an exception that has nobody to go to, and tells the user what `thrower` threw.
    pub fn report(self, thrower: &str) {
        _ = writeln!(
            io::stderr(),
            "ferrule: {thrower} threw an exception that nothing can catch: {}",
            self.describe()
        );
    }

    /// Ends the exception, as a `catch` block would, and gives its `what()`.
    pub fn describe(self) -> String {
        // SAFETY: the exception is ours, and this is its last use.
        let what = unsafe { catch_with_libstdcxx(self.0.as_ptr()) };
        what.unwrap_or_else(|| "something that is not a std::exception".into())
    }
}

/// # Safety
/// `header` must be a C++ exception that is in flight on this thread. It is destroyed.
unsafe fn catch_with_libstdcxx(header: *mut Header) -> Option<String> {
    type What = unsafe extern "C" fn(*mut c_void) -> *const c_char;
    /// In the virtual table of `std::exception`, it follows the two destructors.
    const WHAT_SLOT: usize = 2;

    // SAFETY: the symbols are libstdc++'s, and it makes its own exceptions into what `catch` would see.
    unsafe {
        let is_gnu = (*header).class.to_be_bytes().starts_with(b"GNUC") && library::is_loaded(CXX_RUNTIME);
        let runtime = is_gnu.then(|| Library::open(&[CXX_RUNTIME.to_str().ok()?]).ok()).flatten();
        let found = runtime.and_then(|library| {
            Some((CxxRuntime::load(library).ok()?, library.function::<*const c_void>("_ZTISt9exception")?))
        });
        let Some((cxx, std_exception)) = found else {
            _Unwind_DeleteException(header);
            return None;
        };
        (cxx.begin_catch)(header);
        let mut pointer = null_mut();
        (cxx.current_exception)(&mut pointer);
        let mut object = pointer;
        let what = (cxx.catches)(std_exception, (cxx.current_type)(), &mut object, 1).then(|| {
            let what = object.cast::<*const What>().read().add(WHAT_SLOT).read();
            CStr::from_ptr(what(object)).to_string_lossy().into_owned()
        });
        (cxx.release)(&mut pointer);
        (cxx.end_catch)();
        what
    }
}
