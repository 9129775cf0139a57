//! An adapter as a plug-in to Intel's loader.
//!
//! That loader fills its table through one getter for each group of functions. [`handshake`] finds
//! out which release is calling, [`table`] lays the adapter's entries out as that release expects,
//! and [`translate`] serves the functions that have changed since the adapter table's release.
//! Where the adapter does not serve the caller, [`step_aside`] leaves the program as it is without Ferrule.

#![allow(non_snake_case, reason = "parameters have their C names")]

mod adapter;
mod device_info;
#[doc(hidden)]
pub mod handshake;
mod session;
mod step_aside;
mod table;
mod translate;

pub use adapter::Adapter;
#[doc(hidden)]
pub use ferrule_layers::summary;

/// Exports the getters that Intel's loader calls, for an expression of type `&'static Adapter`.
///
/// Intel's libraries export the same names. Nothing here calls a getter, and loaders open adapters
/// with local scope, so neither side can bind to the other's.
#[macro_export]
macro_rules! export_getters {
    ($adapter:expr) => {
        const _: () = {
            /// Marks Ferrule's adapters for each other, and lets them share one summary.
            #[unsafe(export_name = "ferruleSummaryV2")]
            static SUMMARY: $crate::summary::Collector = $crate::summary::Collector::OWN;
        };
        $crate::export_getters! { $adapter;
            Adapter BindlessImagesExp CommandBufferExp Context Device DeviceExp Enqueue EnqueueExp Event
            EventExp GraphExp IPCExp Kernel Mem MemoryExportExp PhysicalMem Platform Program ProgramExp
            Queue QueueExp Sampler USM USMExp UsmP2PExp VirtualMem
        }
        // Only the releases before 2025.3 have these groups, and the adapter must step aside in them too.
        $crate::export_getters! { $adapter; Global KernelExp }
    };
    ($adapter:expr; $($group:ident)+) => {$(
        const _: () = {
            #[unsafe(export_name = concat!("urGet", stringify!($group), "ProcAddrTable"))]
            unsafe extern "C" fn getter(version: u32, slots: *mut usize) -> $crate::handshake::Status {
                let adapter = $adapter;
                // SAFETY: the loader passes this group's place in its table.
                unsafe { $crate::handshake::fill(adapter, stringify!($group), version, slots) }
            }
        };
    )+};
}
