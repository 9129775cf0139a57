//! The adapter and its platforms.

use std::ffi::{CStr, c_char};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use ferrule_abi::*;

use crate::backend::Backend;
use crate::boundary::{Ignored, Listing, Logger, Reply, last_error, note_error};
use crate::model::{Adapter, Handle, Out, Platform};
use crate::{Error, Result, bail, ensure};

/// Lowers a count that is only reported. The object stays, however often it is released.
pub(super) fn count_down(references: &AtomicU32) -> Result {
    _ = references.fetch_update(Relaxed, Relaxed, |count| count.checked_sub(1));
    Ok(())
}

pub fn urAdapterGet<B: Backend>(listing: Listing<ur_adapter_handle_t_>) -> Result {
    listing.strict()?.fill(&[Adapter::<B>::get()])?.iter().try_for_each(|adapter| urAdapterRetain(adapter))
}

pub fn urAdapterRetain<B: Backend>(adapter: &Handle<Adapter<B>>) -> Result {
    adapter.references.fetch_add(1, Relaxed);
    Ok(())
}

pub fn urAdapterRelease<B: Backend>(adapter: &Handle<Adapter<B>>) -> Result {
    count_down(&adapter.references)
}

pub fn urAdapterGetLastError<B: Backend>(
    _: Ignored,
    message: Out<*const c_char>,
    driver_code: Out<i32>,
) -> Result {
    let (text, code) = last_error();
    message.set(text)?;
    driver_code.set(code)
}

pub fn urAdapterGetInfo<B: Backend>(
    adapter: &Handle<Adapter<B>>,
    query: ur_adapter_info_t,
    reply: Reply,
) -> Result {
    match query {
        UR_ADAPTER_INFO_BACKEND => reply.value(B::NAME.to_abi()),
        UR_ADAPTER_INFO_REFERENCE_COUNT => reply.value(adapter.references.load(Relaxed)),
        UR_ADAPTER_INFO_VERSION => reply.value(1u32),
        _ => reply.unsupported(query),
    }
}

pub fn urAdapterSetLoggerCallback<B: Backend>(
    adapter: &Handle<Adapter<B>>,
    logger: Logger,
    level: ur_logger_level_t,
) -> Result {
    logger.listen_to(adapter.log, level.into());
    Ok(())
}

pub fn urAdapterSetLoggerCallbackLevel<B: Backend>(
    adapter: &Handle<Adapter<B>>,
    level: ur_logger_level_t,
) -> Result {
    adapter.log.set_callback_level(level.into());
    Ok(())
}

/// Having no driver is not a failure, which would cost the caller its other backends. The reason is
/// left as the last error.
pub fn urPlatformGet<B: Backend>(
    adapter: &Handle<Adapter<B>>,
    listing: Listing<ur_platform_handle_t_>,
) -> Result {
    ensure!(
        !listing.asks_for_nothing(),
        UR_RESULT_ERROR_INVALID_VALUE,
        "phPlatforms and pNumPlatforms are both null"
    );
    listing.strict()?.fill(adapter.platforms().inspect_err(note_error).unwrap_or_default()).map(drop)
}

pub fn urPlatformGetInfo<B: Backend>(
    platform: &Handle<Platform<B>>,
    query: ur_platform_info_t,
    reply: Reply,
) -> Result {
    match query {
        UR_PLATFORM_INFO_NAME => reply.text(&platform.name),
        UR_PLATFORM_INFO_VENDOR_NAME => reply.text(&platform.vendor),
        UR_PLATFORM_INFO_VERSION => reply.text(&platform.version),
        UR_PLATFORM_INFO_EXTENSIONS => reply.text(&platform.extensions),
        UR_PLATFORM_INFO_PROFILE => reply.text("FULL_PROFILE"),
        UR_PLATFORM_INFO_BACKEND => reply.value(B::NAME.to_abi()),
        UR_PLATFORM_INFO_ADAPTER => reply.value(Adapter::<B>::get().as_raw()),
        _ => reply.unsupported(query),
    }
}

pub fn urPlatformGetApiVersion<B: Backend>(
    _: &Handle<Platform<B>>,
    version: Out<Raw<ur_api_version_t>>,
) -> Result {
    version.set(UR_API_VERSION_CURRENT.into())
}

pub fn urPlatformGetBackendOption<B: Backend>(
    _: &Handle<Platform<B>>,
    option: &CStr,
    out: Out<*const c_char>,
) -> Result {
    let translated = match option.to_bytes() {
        b"" => c"",
        &[b'-', b'O', level @ b'0'..=b'3'] => B::optimization_option(level - b'0'),
        b"-ftarget-compile-fast" | b"-foffload-fp32-prec-div" | b"-foffload-fp32-prec-sqrt" => {
            B::frontend_option(option)
        }
        _ => bail!(UR_RESULT_ERROR_INVALID_VALUE, "{option:?} is not an option of the compiler's front end"),
    };
    out.set(translated.as_ptr())
}

pub fn urPlatformGetNativeHandle<B: Backend>(
    platform: &Handle<Platform<B>>,
    out: Out<ur_native_handle_t>,
) -> Result {
    out.set(platform.native.ok_or_else(|| Error::unsupported("a native handle for its platform"))?)
}

pub fn urPlatformCreateWithNativeHandle<B: Backend>(
    native: ur_native_handle_t,
    adapter: &Handle<Adapter<B>>,
    _: Ignored,
    out: Out<ur_platform_handle_t>,
) -> Result {
    let platforms = adapter.platforms()?;
    if platforms.iter().all(|platform| platform.native.is_none()) {
        return Err(Error::unsupported("a native handle for its platform"));
    }
    let Some(platform) = platforms.iter().find(|platform| platform.native == Some(native)) else {
        bail!(UR_RESULT_ERROR_INVALID_VALUE, "{native:#x} is not the native handle of a platform");
    };
    out.set(platform.as_raw())
}
