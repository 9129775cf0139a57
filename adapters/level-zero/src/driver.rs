//! The Level Zero loader, its drivers, and the ways to call them.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use ferrule_kit::abi::*;
use ferrule_kit::backend::Native;
use ferrule_kit::support::library::Library;
use ferrule_kit::support::query::until_nul;
use ferrule_kit::{Error, Result, error};
use level_zero_sys::*;

use crate::conv;

ze_functions!(ferrule_kit::support::driver_table {
    /// The Level Zero loader's functions.
    pub struct Ze
});

static LOADER: OnceLock<Ze> = OnceLock::new();
static HANDLES: OnceLock<Vec<ze_driver_handle_t>> = OnceLock::new();

pub fn ze() -> &'static Ze {
    LOADER.get().expect("every object comes from a loaded driver")
}

/// Calls the driver, and turns a failure into an error. `name?(..)` calls a function that it may lack.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::driver::check(stringify!($function), ($crate::driver::ze().$function)($($argument),*))
    };
    ($function:ident?($($argument:expr),* $(,)?)) => {
        $crate::driver::check(stringify!($function), match $crate::driver::ze().$function {
            Some(function) => function($($argument),*),
            None => level_zero_sys::ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
        })
    };
}
pub(crate) use call;

#[inline]
pub fn check(function: &str, result: ze_result_t) -> Result {
    if result == ZE_RESULT_SUCCESS { Ok(()) } else { Err(failure(function, result)) }
}

/// Like [`check`], for a call that may answer "not ready".
pub fn is_ready(function: &str, result: ze_result_t) -> Result<bool> {
    if result == ZE_RESULT_NOT_READY { Ok(false) } else { check(function, result).map(|()| true) }
}

#[cold]
fn failure(function: &str, result: ze_result_t) -> Error {
    let (name, code) = conv::result(result);
    let mut message = format!("{function} failed with {name}");
    // These two come from the loader, so the driver's description would be that of an earlier failure.
    if ![ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, ZE_RESULT_ERROR_UNINITIALIZED].contains(&result) {
        for description in last_errors() {
            message += &format!(": {description}");
        }
    }
    Error::driver(code, result.cast_signed(), message)
}

/// Each driver's description of this thread's last failure.
fn last_errors() -> impl Iterator<Item = String> {
    HANDLES.get().into_iter().flatten().filter_map(|&driver| {
        let (describe, mut text) = (ze().zeDriverGetLastErrorDescription?, null());
        // SAFETY: the text is a C string that lasts until this thread's next failure.
        let text = unsafe {
            (describe(driver, &mut text) == ZE_RESULT_SUCCESS && !text.is_null())
                .then(|| CStr::from_ptr(text))?
        };
        Some(text.to_string_lossy().trim().to_owned()).filter(|text| !text.is_empty())
    })
}

/// Tries a call up to three times. It is for calls whose failure would leave work stuck, or would let us
/// destroy what the device still uses.
pub fn retry(mut call: impl FnMut() -> Result) -> Result {
    call().or_else(|_| call()).or_else(|_| call())
}

/// The value that a call writes.
pub fn get<T: Default>(call: impl FnOnce(*mut T) -> Result) -> Result<T> {
    let mut value = T::default();
    call(&mut value)?;
    Ok(value)
}

/// The items of a call that first gives their count, and then fills an array.
pub fn get_all<N, T>(mut call: impl FnMut(*mut N, *mut T) -> Result) -> Result<Vec<T>>
where
    N: Copy + Default + TryInto<usize>,
    T: Clone + Default,
{
    let length = |count: N| count.try_into().unwrap_or(0);
    let mut count = get(|count| call(count, null_mut()))?;
    let mut items = vec![T::default(); length(count)];
    if !items.is_empty() {
        call(&mut count, items.as_mut_ptr())?;
    }
    items.truncate(length(count));
    Ok(items)
}

/// The text before the first NUL.
pub fn text(letters: &[c_char]) -> String {
    until_nul(Vec::from_iter(letters.iter().map(|&letter| letter as u8)))
}

type Destroy<H> = unsafe extern "C" fn(H) -> ze_result_t;

/// A driver's object, which is destroyed with this unless it is only borrowed from the caller.
pub struct Owned<H: Copy> {
    handle: H,
    destroy: Option<Destroy<H>>,
}

impl<H: Copy + Default + From<usize>> Owned<H> {
    /// # Safety
    /// On success `create` must write the handle of a new object that `destroy` destroys.
    pub unsafe fn new(destroy: Destroy<H>, create: impl FnOnce(*mut H) -> Result) -> Result<Self> {
        Ok(Self { handle: get(create)?, destroy: Some(destroy) })
    }

    /// # Safety
    /// `native` must be a live object that `destroy` destroys. A borrowed one must outlive the result.
    pub unsafe fn import(destroy: Destroy<H>, native: Native) -> Self {
        Self { handle: native.handle.into(), destroy: native.owned.then_some(destroy) }
    }

    pub fn handle(&self) -> H {
        self.handle
    }
}

impl<H: Copy> Drop for Owned<H> {
    fn drop(&mut self) {
        if let Some(destroy) = self.destroy {
            // SAFETY: the object is ours, and its owner keeps it until no work uses it.
            unsafe { destroy(self.handle) };
        }
    }
}

/// One of the loader's drivers.
pub struct Driver {
    pub handle: ze_driver_handle_t,
    api_version: ze_api_version_t,
    version: u32,
    extensions: Vec<String>,
}

impl Driver {
    /// Loads the loader, and starts its GPU drivers.
    pub fn start_all() -> Result<Vec<Self>> {
        let unavailable = |why: &str| error!(UR_RESULT_ERROR_UNINITIALIZED, "{why}");
        // SAFETY: this is the library that the declarations describe.
        let loader = unsafe { Library::open(&["libze_loader.so.1"]).and_then(|library| Ze::load(library)) };
        let loader = loader.map_err(|why| {
            unavailable(&format!("{why}. Install the Level Zero loader, 1.7 or later (libze1 or level-zero)"))
        })?;
        LOADER.get_or_init(|| loader);
        let handles = Self::handles().map_err(|why| {
            unavailable(&format!(
                "no Level Zero GPU driver started ({why}). On a machine with an Intel GPU, install its driver \
                 (libze-intel-gpu1 or intel-level-zero-gpu) and check that you may use /dev/dri/renderD*"
            ))
        })?;
        // SAFETY: the loader has just listed these drivers.
        HANDLES.get_or_init(|| handles).iter().map(|&handle| unsafe { Self::query(handle) }).collect()
    }

    fn handles() -> Result<Vec<ze_driver_handle_t>> {
        let mut gpus =
            ze_init_driver_type_desc_t { flags: ZE_INIT_DRIVER_TYPE_FLAG_GPU, ..Default::default() };
        // SAFETY: `get_all` supplies the arrays, and the descriptor is valid.
        unsafe {
            // Loaders and drivers before API 1.10 have only the second way.
            match get_all(|count, drivers| call!(zeInitDrivers?(count, drivers, &mut gpus))) {
                Ok(drivers) if !drivers.is_empty() => Ok(drivers),
                _ => call!(zeInit(ZE_INIT_FLAG_GPU_ONLY))
                    .and_then(|()| get_all(|count, drivers| call!(zeDriverGet(count, drivers)))),
            }
        }
    }

    /// # Safety
    /// `handle` must be one of the loader's drivers.
    unsafe fn query(handle: ze_driver_handle_t) -> Result<Self> {
        // SAFETY: the caller vouches for the handle, and the results are writable.
        unsafe {
            let extensions = get_all(|count, out| call!(zeDriverGetExtensionProperties(handle, count, out)))?;
            Ok(Self {
                handle,
                api_version: get(|out| call!(zeDriverGetApiVersion(handle, out)))?,
                version: get(|out| call!(zeDriverGetProperties(handle, out)))?.driverVersion,
                extensions: extensions.iter().map(|extension| text(&extension.name)).collect(),
            })
        }
    }

    /// Whether the driver has API 1.`minor`.
    pub fn since(&self, minor: u32) -> bool {
        self.api_version >= version(1, minor)
    }

    /// In-order lists came with API 1.7, but Intel's driver had them for a year while it still reported 1.6.
    pub fn has_in_order_lists(&self) -> bool {
        const FIRST_BUILD: u32 = 32149;
        self.since(7) || (self.since(6) && self.version & 0xffff >= FIRST_BUILD)
    }

    pub fn api_version(&self) -> String {
        format!("{}.{}", self.api_version >> 16, self.api_version & 0xffff)
    }

    /// The version as Intel's releases name it, such as 1.15.39122. The number in the driver's properties has
    /// stayed at 1.3, so only old drivers fall back to it.
    pub fn version_text(&self) -> Result<String> {
        type VersionString = unsafe extern "C" fn(ze_driver_handle_t, *mut c_char, *mut usize) -> ze_result_t;
        let name = c"zeIntelGetDriverVersionString";
        // SAFETY: the type is that function's, and `get_all` supplies the array.
        unsafe {
            let Some(ask) = self.function::<VersionString>(name) else {
                let number = self.version;
                return Ok(format!("{}.{}.{}", number >> 24, number >> 16 & 0xff, number & 0xffff));
            };
            Ok(text(&get_all(|size, out| check(&name.to_string_lossy(), ask(self.handle, out, size)))?))
        }
    }

    pub fn has(&self, extension: &CStr) -> bool {
        self.extensions.iter().any(|name| name.as_bytes() == extension.to_bytes())
    }

    /// A function that only the driver exports.
    ///
    /// # Safety
    /// `F` must be the type of a pointer to it.
    pub unsafe fn function<F>(&self, name: &CStr) -> Option<F> {
        // SAFETY: the name is a C string, and the caller vouches for the type.
        unsafe {
            let found =
                get(|out| call!(zeDriverGetExtensionFunctionAddress(self.handle, name.as_ptr(), out)));
            std::mem::transmute_copy::<*mut c_void, Option<F>>(&found.ok()?)
        }
    }
}
