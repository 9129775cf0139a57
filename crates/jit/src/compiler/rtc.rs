//! The interface that NVRTC and hipRTC have in common.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};

use ferrule_support::library::Library;

type Program = *mut c_void;
type GetSize = unsafe extern "C" fn(Program, *mut usize) -> c_int;
type GetBytes = unsafe extern "C" fn(Program, *mut u8) -> c_int;
type Strings = *const *const c_char;

pub struct Rtc {
    create:
        unsafe extern "C" fn(*mut Program, *const c_char, *const c_char, c_int, Strings, Strings) -> c_int,
    compile: unsafe extern "C" fn(Program, c_int, Strings) -> c_int,
    destroy: unsafe extern "C" fn(*mut Program) -> c_int,
    error_text: unsafe extern "C" fn(c_int) -> *const c_char,
    log: (GetSize, GetBytes),
    code: (GetSize, GetBytes),
}

/// The function `name`, which the library must have.
///
/// # Safety
/// `F` must be the type of that function.
pub unsafe fn function<F: Copy>(library: Library, name: &str) -> Result<F, String> {
    // SAFETY: the caller vouches for the type.
    unsafe { library.function(name) }.ok_or_else(|| format!("the compiler's library lacks {name}"))
}

impl Rtc {
    /// `prefix` starts each function's name, and `{prefix}Get{output}` is the one that gives the code.
    ///
    /// # Safety
    /// The library must be NVRTC or hipRTC.
    pub unsafe fn load(library: Library, prefix: &str, output: &str) -> Result<Self, String> {
        // SAFETY: both libraries give these functions these types.
        unsafe {
            let getters = |what: &str| -> Result<_, String> {
                let name = format!("{prefix}Get{what}");
                Ok((function(library, &format!("{name}Size"))?, function(library, &name)?))
            };
            Ok(Self {
                create: function(library, &format!("{prefix}CreateProgram"))?,
                compile: function(library, &format!("{prefix}CompileProgram"))?,
                destroy: function(library, &format!("{prefix}DestroyProgram"))?,
                error_text: function(library, &format!("{prefix}GetErrorString"))?,
                log: getters("ProgramLog")?,
                code: getters(output)?,
            })
        }
    }

    pub fn compile(&self, source: &str, flags: &[String]) -> Result<Vec<u8>, String> {
        let text = |text: &str| CString::new(text).map_err(|error| error.to_string());
        let (source, flags) =
            (text(source)?, flags.iter().map(|flag| text(flag)).collect::<Result<Vec<_>, _>>()?);
        let flags: Vec<_> = flags.iter().map(|flag| flag.as_ptr()).collect();
        let mut program = null_mut();
        // SAFETY: the strings outlive the calls, each buffer has the size that was asked for, and the
        // program is not used after it is destroyed.
        unsafe {
            self.check((self.create)(
                &mut program,
                source.as_ptr(),
                c"kernel.cu".as_ptr(),
                0,
                null(),
                null(),
            ))?;
            let read = |(get_size, get_bytes): (GetSize, GetBytes)| {
                let mut size = 0;
                self.check(get_size(program, &mut size))?;
                let mut bytes = vec![0; size];
                self.check(get_bytes(program, bytes.as_mut_ptr())).map(|()| bytes)
            };
            let compiled = self.check((self.compile)(program, flags.len() as c_int, flags.as_ptr()));
            let code = compiled.and_then(|()| read(self.code)).map_err(|error| {
                let log = read(self.log).unwrap_or_default();
                format!("{error}\n{}", String::from_utf8_lossy(&log).trim_end_matches('\0'))
            });
            (self.destroy)(&mut program);
            code
        }
    }

    fn check(&self, status: c_int) -> Result<(), String> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: the call gives a static string for any status.
        Err(unsafe { CStr::from_ptr((self.error_text)(status)) }.to_string_lossy().into())
    }
}
