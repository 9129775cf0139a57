//! A mock for `libamdhip64.so.6`. It is a test tool, and no evidence about hardware.
//!
//! Where it differs from the CUDA one, it follows the source of ROCm 6.2, oddities included.

macro_rules! symbol {
    ($cuda:ident $hip:ident) => {
        stringify!($hip)
    };
    ($hip:ident) => {
        stringify!($hip)
    };
}

mod code_object;
mod device;
mod graph;
mod memory;

use mock_core::gpu::{Gpu, Shape};

mock_core::ledger!(static LEDGER = "HIP");

static GPU: Gpu = Gpu::new(&LEDGER, || Shape::amd(LEDGER.knobs, device::wavefront()));

mock_core::shared_exports!();
