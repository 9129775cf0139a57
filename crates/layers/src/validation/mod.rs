//! The validation layer: it refuses a faulty call, names the argument, and finds leaks.
//!
//! Handles are only ever looked up, never read, so a released one does no harm.

mod bounds;
mod fault;
mod leaks;
mod objects;
mod parameters;
mod pedantic;
mod usm;

use std::ffi::{CStr, c_void};
use std::ptr::null;
use std::sync::LazyLock;

use ferrule_abi::entries::PROGRAM;
use ferrule_abi::*;
use ferrule_support::log::{Level, Log};
use ferrule_support::sync::Mutex;

use self::fault::Fault;
use self::leaks::CallSite;
pub use self::leaks::set_code_location_callback;
use self::objects::Objects;
use self::usm::UsmRecords;
use crate::call::Call;
use crate::entry::Role;
use crate::selection::Layers;
use crate::{active, next};

/// What the caller holds. The lock is never held over a call to the adapter, which may call back.
static RECORDS: LazyLock<Mutex<Records>> = LazyLock::new(Mutex::default);
static LOG: LazyLock<Log> = LazyLock::new(|| Log::from_env_or("validation", Level::Warning));

/// What libsycl does on its own account is not its user's fault, and is not reported.
static HAS_LIBSYCL: LazyLock<bool> = LazyLock::new(ferrule_support::library::has_libsycl);

#[derive(Default)]
struct Records {
    objects: Objects,
    allocations: UsmRecords,
}

/// Runs `forward` on the call unless it is faulty, and keeps the records.
///
/// # Safety
/// `forward` must make the call that it is given, and keep no copy of it.
pub unsafe fn around(layers: Layers, mut call: Call, forward: &mut dyn FnMut(Call) -> Status) -> Status {
    if !layers.validates() {
        return forward(call);
    }
    // Looking for libsycl takes the dynamic linker's lock, which must not be taken under ours.
    LazyLock::force(&HAS_LIBSYCL);
    let mut records = RECORDS.lock();
    let owners = records.objects.owners(&call);
    let warning = match records.check(layers, &call, owners.context) {
        Ok(warning) => warning,
        Err(fault) => {
            drop(records);
            return refuse(&call, &fault);
        }
    };
    // A release is recorded before it is made: once the adapter has freed something, another thread may be given its address.
    let released = records.objects.release(&call);
    let freed = records.allocations.free(&call);
    if let Some(owner) = released.filter(|&handle| records.objects.is_released_allocator(handle)) {
        records.allocations.abandon(owner);
    }
    drop(records);
    if let Some(warning) = warning {
        LOG.write(Level::Warning, format_args!("{}: {warning}", call.entry.name));
    }

    // Only the count says how much of an array the adapter has filled, so it is always asked for.
    let mut count = 0_usize;
    let answer = objects::handles_in_answer(&call);
    let list = call.params().find(|(_, param)| matches!(param.role, Role::HandlesOut(_)));
    if let Some(array) = list.map(|(index, _)| index).or(answer.map(|(index, _)| index))
        && call.word(array) != 0
        && call.word(array + 1) == 0
    {
        // SAFETY: `count` has room for either type of count, and outlives the call.
        unsafe { call.replace(array + 1, &raw mut count) };
    }

    let status = forward(call);

    // A failed link still makes a program, for the sake of its log.
    if status == Status::SUCCESS || status == UR_RESULT_ERROR_PROGRAM_LINK_FAILURE {
        let call_site = CallSite::of(&call, layers.leaks);
        let mut records = RECORDS.lock();
        records.objects.record(&call, owners, answer, &call_site);
        records.allocations.record(&call, owners.context, &call_site);
        if *HAS_LIBSYCL {
            records.excuse_libsycls_leaks(&call);
        }
    } else {
        let mut records = RECORDS.lock();
        released.into_iter().for_each(|handle| records.objects.retain(handle));
        freed.into_iter().for_each(|start| records.allocations.restore(start));
        drop(records);
        if layers.parameters && blames_an_argument(&call, status) {
            // SAFETY: the records have only the adapter handles that the runtime gave out.
            let reason = unsafe { last_error(owners.adapter) };
            LOG.write(Level::Error, format_args!("{}{reason}", call.describe(status)));
        }
    }
    status
}

impl Records {
    fn check(&self, layers: Layers, call: &Call, context: Option<usize>) -> Result<Option<String>, Fault> {
        let mut warning = None;
        if layers.parameters {
            parameters::check(call)?;
        }
        if layers.lifetimes {
            warning = self.objects.check(call)?;
            self.allocations.check_free(call, context)?;
        }
        if layers.bounds {
            bounds::check(call, &self.objects, &self.allocations)?;
        }
        if layers.parameters && !*HAS_LIBSYCL {
            pedantic::check(call, &self.allocations)?;
        }
        Ok(warning)
    }

    fn excuse_libsycls_leaks(&mut self, call: &Call) {
        self.allocations.disown_device_global(call);
        // It never releases the event of a stream-ordered allocation.
        if let Some(index) = call.entry.find(&["phEvent"]).filter(|_| call.entry.name.ends_with("AllocExp")) {
            call.outputs(index).iter().for_each(|&event| self.objects.disown(event));
        }
    }
}

fn refuse(call: &Call, fault: &Fault) -> Status {
    LOG.write(Level::Error, format_args!("{}: {} ({:?})", call.entry.name, fault.reason, fault.code));
    // The callers of a link look at its program whatever the result.
    for (index, param) in call.params() {
        if matches!(param.role, Role::HandleOut(kind) if kind == PROGRAM) && call.word(index) != 0 {
            // SAFETY: the parameter's role.
            unsafe { call.pointer::<usize>(index).write(0) };
        }
    }
    fault.code.into()
}

/// Whether the adapter's result is the caller's mistake, as opposed to the answer "no" to a question.
fn blames_an_argument(call: &Call, status: Status) -> bool {
    let is_question = match status.get() {
        Some(UR_RESULT_ERROR_INVALID_BINARY) => call.entry.name == "urDeviceSelectBinary",
        Some(UR_RESULT_ERROR_INVALID_KERNEL_NAME) => true,
        Some(UR_RESULT_ERROR_INVALID_VALUE | UR_RESULT_ERROR_INVALID_MEM_OBJECT) => {
            call.entry.name.contains("Get")
        }
        _ => false,
    };
    !is_question && format!("{status:?}").starts_with("UR_RESULT_ERROR_INVALID_")
}

/// The adapter's own words on this thread's last failure, to end a report with.
///
/// # Safety
/// `adapter` must be a handle that the runtime gave out.
unsafe fn last_error(adapter: Option<usize>) -> String {
    let Some(adapter) = adapter else { return String::new() };
    let (mut message, mut code) = (null(), 0);
    // SAFETY: adapter handles stay valid, and the message is a C string until this thread's next call.
    unsafe {
        next::table().urAdapterGetLastError(adapter as _, &mut message, &mut code);
        if message.is_null() || *message == 0 {
            return String::new();
        }
        format!(": {}", CStr::from_ptr(message).to_string_lossy())
    }
}

/// Leaves a handle that the runtime keeps for itself out of the leak report.
pub fn keep_for_process(handle: *const c_void) {
    if active::layers().validates() {
        RECORDS.lock().objects.disown(handle.addr());
    }
}

/// Reports each leak once.
pub fn report_leaks() {
    let mut records = RECORDS.lock();
    let leaks = records.objects.take_leaks().into_iter().chain(records.allocations.take_leaks());
    drop(records);
    leaks::describe(leaks).into_iter().for_each(|report| LOG.write(Level::Error, report));
}
