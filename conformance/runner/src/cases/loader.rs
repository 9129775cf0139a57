//! The loader's own entry points, and what all entry points share.

use std::ffi::c_void;

use ferrule_abi::*;

use super::case::Case;
use super::helpers::cases;
use crate::api::codes::{INVALID_NULL_HANDLE, INVALID_SIZE, LAYER_NOT_PRESENT};
use crate::api::{
    Call, Config, Test, adapter_calls, adapters, backends, call, ferruleLoaderGetBackends, loader_calls,
    query, refuses, slot, urAdapterGet, urLoaderConfigCreate, urLoaderConfigEnableLayer,
    urLoaderConfigSetCodeLocationCallback, urLoaderConfigSetMockingEnabled, urLoaderInit, urLoaderTearDown,
};

pub const CASES: &[Case] = cases![configures, initializes_again, lists_backends, refuses_null_handles];

fn configures(_: &Test) {
    extern "C" fn locate(_: *mut c_void) -> ur_code_location_t {
        ur_code_location_t::default()
    }
    let config = Config::new(|out| call!(urLoaderConfigCreate { phLoaderConfig: out }).strict());
    config.counts_references();

    let layers = query(&config, UR_LOADER_CONFIG_INFO_AVAILABLE_LAYERS).strict().text();
    assert!(layers.contains("UR_LAYER_TRACING"), "the layers are {layers:?}");
    let enable = call!(urLoaderConfigEnableLayer { hLoaderConfig: &config, pLayerName: c"UR_LAYER_TRACING" });
    enable.strict().ok();
    refuses!(enable, LAYER_NOT_PRESENT, pLayerName = c"UR_LAYER_OF_DUST");

    let set = call!(urLoaderConfigSetCodeLocationCallback { hLoaderConfig: &config });
    urLoaderConfigSetCodeLocationCallback { pfnCodeloc: Some(locate), ..set }.strict().ok();
    call!(urLoaderConfigSetMockingEnabled { hLoaderConfig: &config, enable: 0 }).strict().ok();
}

fn initializes_again(t: &Test) {
    urLoaderInit::default().strict().ok();
    urLoaderTearDown {}.ok();
    t.check_usable(&t.queue());
}

fn lists_backends(t: &Test) {
    let ready = backends().into_iter().filter(|backend| backend.state == FERRULE_BACKEND_STATE_READY);
    assert_eq!(ready.count(), adapters().len());
    assert!(adapters().iter().any(|adapter| adapter.0 == t.adapter));
    refuses!(ferruleLoaderGetBackends::default(), INVALID_SIZE, pBackends = &slot());
    refuses!(urAdapterGet::default(), INVALID_SIZE, phAdapters = &slot());
}

fn refuses_null_handles(_: &Test) {
    for mut call in adapter_calls().into_iter().chain(loader_calls()) {
        let first = call.params().first().map_or("", |first| first.type_name);
        if first.ends_with("_handle_t") && !first.starts_with('*') {
            call.expect(&[INVALID_NULL_HANDLE]);
        }
    }
}
