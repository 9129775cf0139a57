//! A mock for `libcuda.so.1`. It is a test tool, and no evidence about hardware.

macro_rules! symbol {
    ($cuda:ident $($hip:ident)?) => {
        stringify!($cuda)
    };
}

mod device;
mod fatbin;
mod green;
mod memory;
mod module;
mod ptx;
#[cfg(test)]
mod tests;

use mock_core::gpu::{Gpu, Shape};

mock_core::ledger!(static LEDGER = "CUDA");

static GPU: Gpu = Gpu::new(&LEDGER, || Shape::nvidia(LEDGER.knobs));

mock_core::shared_exports!();
