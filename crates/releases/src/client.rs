//! The SYCL program that this code is loaded into: the libraries that it uses, and the devices that it sees.

use std::path::PathBuf;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use ferrule_support::library::{Library, is_named, loaded_with_stem};

/// oneMKL's SYCL libraries all start so. Some of their routines refuse every GPU but Intel's.
const ONEMKL: &str = "libmkl_sycl";
const DPCTL: &str = "libDPCTLSyclInterface";
const LIBSYCL: &str = "libsycl.so";
const CPU_DRIVER: &str = "libintelocl.so";

fn loaded(stem: &str) -> Option<PathBuf> {
    loaded_with_stem(stem).next()
}

pub fn has_onemkl() -> bool {
    loaded(ONEMKL).is_some()
}

/// dpctl throws when it is asked for the backend of a `native_cpu` device.
pub fn has_dpctl() -> bool {
    loaded(DPCTL).is_some()
}

/// Whether the program has oneMKL, or is a Python program that may list its devices first and import dpnp later.
pub fn may_use_onemkl() -> bool {
    let beside_libsycl = || loaded(LIBSYCL)?.parent()?.read_dir().ok();
    let is_installed =
        || beside_libsycl().is_some_and(|files| files.flatten().any(|file| is_named(&file.path(), ONEMKL)));
    has_onemkl() || has_dpctl() && is_installed()
}

/// Intel's OpenCL driver for CPUs, if it came with libsycl and is not in use. pip installs it but does not register it.
pub fn unused_cpu_driver() -> Option<PathBuf> {
    let driver = loaded(LIBSYCL)?.with_file_name(CPU_DRIVER).canonicalize().ok();
    driver.filter(|_| loaded(CPU_DRIVER).is_none())
}

/// Whether libsycl shows the program any device, after its allowlist and its selector.
///
/// # Safety
/// libsycl will call every adapter's `urDeviceGet`. So this may be called from that function, where libsycl
/// holds no lock, and not from `urPlatformGet`, where it does.
pub unsafe fn sees_a_device() -> bool {
    /// A `std::vector`.
    #[repr(C)]
    struct Vector([usize; 3]);
    /// `sycl::device::get_devices`, and its `sycl::info::device_type::all`.
    const GET_DEVICES: &str = "_ZN4sycl3_V16device11get_devicesENS0_4info11device_typeE";
    const ALL: u32 = ferrule_abi::UR_DEVICE_TYPE_ALL as u32;
    /// The vector's destructor is not exported. This keeps leak checkers from reporting it.
    static KEPT: AtomicUsize = AtomicUsize::new(0);

    // SAFETY: libsycl is loaded already, and this is the function's type in every release.
    let listed = unsafe {
        let libsycl = loaded(LIBSYCL).and_then(|file| Library::open(&[file.to_str()?]).ok());
        libsycl.and_then(|libsycl| libsycl.function::<extern "C-unwind" fn(u32) -> Vector>(GET_DEVICES))
    };
    listed.map(|get_devices| get_devices(ALL)).is_none_or(|Vector([start, end, _])| {
        KEPT.store(start, Relaxed);
        start != end
    })
}
