//! A Level Zero driver for tests. It sits under the real loader, and runs SPIR-V on the OpenCL CPU runtime.
//!
//! Each function of the API is a method of [`Driver`] with the same name, called under one lock. What the
//! specification forbids is refused, and noted as a violation.
//!
//! A method that follows an array or a descriptor's pointers is `unsafe`. Its contract is that of the API's
//! function: each argument is what the specification asks for.

#![allow(unsafe_op_in_unsafe_fn, reason = "the methods share the one contract above")]
#![allow(non_snake_case, clippy::too_many_arguments, reason = "the API's names and signatures")]

mod bindless;
mod command;
mod config;
mod device;
mod entry;
mod event;
mod failure;
mod ffi;
mod image;
mod kernel;
mod list;
mod memory;
mod module;
mod opencl;
mod pitched;
mod scheduler;
mod table;
mod tables;
mod virtual_memory;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use level_zero_sys::*;
use parking_lot::Mutex;

use crate::failure::{CallResult, require};
use crate::table::Table;

mock_core::ledger!(static LEDGER = "LEVEL_ZERO");

static DRIVER: LazyLock<Mutex<Driver>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Driver {
    lost: bool,
    contexts: Table<ze_context_handle_t, ()>,
    lists: Table<ze_command_list_handle_t, list::List>,
    pools: Table<ze_event_pool_handle_t, event::Pool>,
    events: Table<ze_event_handle_t, event::Event>,
    modules: Table<ze_module_handle_t, module::Module>,
    logs: Table<ze_module_build_log_handle_t, String>,
    kernels: Table<ze_kernel_handle_t, kernel::Kernel>,
    images: Table<ze_image_handle_t, image::Image>,
    samplers: Table<ze_sampler_handle_t, image::Sampler>,
    physical: Table<ze_physical_mem_handle_t, virtual_memory::Physical>,
    allocations: BTreeMap<usize, memory::Allocation>,
    reservations: BTreeMap<usize, virtual_memory::Reservation>,
    pinned: BTreeSet<usize>,
    /// How many unfinished commands use each handle or address.
    in_use: BTreeMap<usize, usize>,
    /// How many live objects were made from each context, pool or module.
    children: HashMap<usize, usize>,
}

/// Picks one of the driver's tables.
type Pick<H, T> = fn(&mut Driver) -> &mut Table<H, T>;

impl Driver {
    fn create<H, T>(&mut self, table: Pick<H, T>, parent: impl Into<usize>, object: T) -> H
    where
        H: Copy + From<usize> + Into<usize>,
    {
        // Handles are never used twice, and lie below every address.
        static NEXT: AtomicUsize = AtomicUsize::new(0x10000);
        let (handle, parent) = (NEXT.fetch_add(1, Ordering::Relaxed), parent.into());
        table(self).objects.insert(handle, (parent, object));
        *self.children.entry(parent).or_default() += 1;
        LEDGER.created(Table::<H, T>::kind());
        handle.into()
    }

    fn destroy<H, T>(&mut self, table: Pick<H, T>, handle: H) -> CallResult<T>
    where
        H: Copy + From<usize> + Into<usize>,
    {
        let key = handle.into();
        self.require_unused(key..key + 1)?;
        let children = self.children.get(&key).copied().unwrap_or(0);
        require!(children == 0, ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE, "{children} objects made from it live");
        let (parent, object) =
            table(self).objects.remove(&key).ok_or_else(|| Table::<H, T>::unknown(handle))?;
        self.children.remove(&key);
        *self.children.entry(parent).or_default() -= 1;
        LEDGER.destroyed(Table::<H, T>::kind());
        Ok(object)
    }

    fn require_unused(&self, range: Range<usize>) -> CallResult {
        let unused = self.in_use.range(range).next().is_none();
        require!(unused, ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE, "unfinished work uses it");
        Ok(())
    }

    fn zeContextCreate(
        &mut self,
        _: ze_driver_handle_t,
        _: &ze_context_desc_t,
        context: &mut ze_context_handle_t,
    ) -> CallResult {
        *context = self.create(|driver| &mut driver.contexts, 0usize, ());
        Ok(())
    }

    fn zeContextDestroy(&mut self, context: ze_context_handle_t) -> CallResult {
        let memory = self.allocations.values().filter(|allocation| allocation.context == context).count();
        require!(memory == 0, ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE, "{memory} of its allocations live");
        self.destroy(|driver| &mut driver.contexts, context)
    }
}
