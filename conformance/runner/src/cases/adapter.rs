//! Adapters and platforms.

use std::ffi::{CStr, c_char, c_void};

use ferrule_abi::*;
use ferrule_kernels::programs;

use super::case::Case;
use super::helpers::{at_once, cases};
use crate::api::codes::{INVALID_SIZE, INVALID_VALUE};
use crate::api::{
    Adapter, Call, Test, call, last_error, made, platforms, query, refuses, slot, urAdapterGetLastError,
    urAdapterSetLoggerCallback, urAdapterSetLoggerCallbackLevel, urKernelCreate, urPlatformGet,
    urPlatformGetApiVersion, urPlatformGetBackendOption,
};

pub const CASES: &[Case] = cases![
    describes_itself,
    explains_an_error,
    takes_a_logger,
    lists_platforms,
    describes_its_platform,
    translates_build_options,
];

fn describes_itself(t: &Test) {
    query(t.adapter, UR_ADAPTER_INFO_BACKEND).strict().is(t.backend);
    query(t.adapter, UR_ADAPTER_INFO_VERSION).value::<u32>();
    Adapter::retained(t.adapter).counts_references();
}

fn explains_an_error(t: &Test) {
    let program = t.program(&programs::BASIC);
    let create = call!(urKernelCreate { hProgram: &program, pKernelName: c"no_such_kernel" });
    let words = call!(urKernelCreate { phKernel: &slot(), ..create }).fails_with_words();
    assert!(words.contains("no_such_kernel"), "the message does not name the cause: {words}");

    at_once(1, |_| {
        assert_eq!(last_error(), "", "each thread has its own");
        call!(urAdapterGetLastError { hAdapter: t.adapter, ppMessage: &slot(), pError: &slot() }).strict();
    });
}

fn takes_a_logger(t: &Test) {
    extern "C" fn ignore(_: Raw<ur_logger_level_t>, _: *const c_char, _: *mut c_void) {}
    let set = call!(urAdapterSetLoggerCallback { hAdapter: t.adapter, level: UR_LOGGER_LEVEL_WARN });
    urAdapterSetLoggerCallback { pfnLoggerCallback: Some(ignore), ..set }.strict().ok();
    call!(urAdapterSetLoggerCallbackLevel { hAdapter: t.adapter, level: UR_LOGGER_LEVEL_QUIET })
        .strict()
        .ok();
}

fn lists_platforms(t: &Test) {
    assert!(platforms(t.adapter).contains(&t.platform));
    assert_eq!(platforms(t.adapter), platforms(t.adapter));
    let get = call!(urPlatformGet { hAdapter: t.adapter });
    get.fails(INVALID_VALUE);
    refuses!(get, INVALID_SIZE, phPlatforms = &slot());
}

fn describes_its_platform(t: &Test) {
    let name = query(t.platform, UR_PLATFORM_INFO_NAME).strict().text();
    // Programs match on these.
    let known = match t.backend.get() {
        Some(UR_BACKEND_CUDA) => "NVIDIA CUDA BACKEND",
        Some(UR_BACKEND_HIP) => "AMD HIP BACKEND",
        Some(UR_BACKEND_LEVEL_ZERO) => "Level-Zero",
        _ => "",
    };
    assert!(!name.is_empty() && name.contains(known), "the platform is called {name:?}");
    for property in [UR_PLATFORM_INFO_VENDOR_NAME, UR_PLATFORM_INFO_VERSION, UR_PLATFORM_INFO_PROFILE] {
        assert_ne!(query(t.platform, property).text(), "", "{property:?}");
    }
    query(t.platform, UR_PLATFORM_INFO_EXTENSIONS).text();
    let version: Raw<_> =
        made(|out| call!(urPlatformGetApiVersion { hPlatform: t.platform, pVersion: out }).strict());
    assert_eq!(version, UR_API_VERSION_CURRENT);
}

fn translates_build_options(t: &Test) {
    let option = slot();
    let get = call!(urPlatformGetBackendOption { hPlatform: t.platform, ppPlatformOption: &option });
    for level in [c"", c"-O0", c"-O1", c"-O2", c"-O3"] {
        option.set(std::ptr::null());
        call!(urPlatformGetBackendOption { pFrontendOption: level, ..get }).strict().ok();
        assert!(!option.get().is_null(), "no option for {level:?}");
        // SAFETY: the adapter gave a C string that it keeps.
        assert!(unsafe { CStr::from_ptr(option.get()) }.to_str().is_ok());
    }
    refuses!(get, INVALID_VALUE, pFrontendOption = c"-fno-such-option");
}
