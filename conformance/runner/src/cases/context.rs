//! Contexts, and the lifetimes of what is made from them.

use std::ffi::c_void;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use ferrule_abi::*;
use ferrule_kernels::host_kernels::IOTA;

use super::case::Case;
use super::helpers::{cases, eventually};
use crate::api::codes::{
    INVALID_CONTEXT, INVALID_ENUMERATION, INVALID_MEM_OBJECT, INVALID_SIZE, INVALID_VALUE,
};
use crate::api::{
    Call, Test, UNKNOWN_FLAG, call, context_of, counting, fill_buffer, opaque, query, refuses, slot,
    urContextCreate, urContextSetExtendedDeleter,
};

pub const CASES: &[Case] = cases![
    describes_itself,
    refuses_bad_arguments,
    calls_its_deleter_once,
    is_kept_alive_by_its_children,
    refuses_anothers_objects,
];

fn describes_itself(t: &Test) {
    let context = context_of(&[t.device]);
    query(&context, UR_CONTEXT_INFO_NUM_DEVICES).strict().is(1_u32);
    query(&context, UR_CONTEXT_INFO_DEVICES).is(t.device);
    context.counts_references();
}

fn refuses_bad_arguments(t: &Test) {
    let (devices, out) = ([t.device], slot());
    let create = call!(urContextCreate { DeviceCount: 1, phDevices: &devices, phContext: &out }).strict();
    refuses!(
        create,
        INVALID_ENUMERATION,
        pProperties = &call!(ur_context_properties_t { flags: UNKNOWN_FLAG })
    );
    refuses!(create, [INVALID_SIZE, INVALID_VALUE], DeviceCount = 0);
}

/// A callback that counts its calls in the `AtomicU32` that is its user data.
pub unsafe extern "C" fn count_call(calls: *mut c_void) {
    // SAFETY: the case keeps the counter alive.
    unsafe { &*calls.cast::<AtomicU32>() }.fetch_add(1, SeqCst);
}

fn calls_its_deleter_once(t: &Test) {
    let (context, calls) = (context_of(&[t.device]), AtomicU32::new(0));
    let set = call!(urContextSetExtendedDeleter { hContext: &context, pUserData: opaque(&calls) });
    urContextSetExtendedDeleter { pfnDeleter: Some(count_call), ..set }.strict().ok();
    drop(context.clone());
    assert_eq!(calls.load(SeqCst), 0);
    drop(context);
    eventually("the deleter's call", || calls.load(SeqCst) > 0);
    assert_eq!(calls.load(SeqCst), 1);
}

/// libsycl releases a context before its kernels and programs.
fn is_kept_alive_by_its_children(t: &Test) {
    let own = t.afresh();
    let (queue, buffer) = (own.queue(), own.buffer(&[0_u32; 16]));
    let launch = own.iota(&buffer, 3, 16);
    drop(own);
    let event = queue.submit(&launch, &[]);
    assert_eq!(queue.read_buffer::<u32>(&buffer), counting(3, 16));
    drop((queue, buffer));
    event.wait();
    assert_eq!(query(&launch.kernel, UR_KERNEL_INFO_FUNCTION_NAME).text(), IOTA.name.to_str().unwrap());
}

fn refuses_anothers_objects(t: &Test) {
    let (queue, other) = (t.queue(), t.afresh());
    let buffer = other.buffer(&[0_u32; 4]);
    queue.on(fill_buffer(&buffer, &[1_u32], 0, 16)).fails([INVALID_CONTEXT, INVALID_MEM_OBJECT]);
    assert_eq!(other.queue().read_buffer::<u32>(&buffer), [0; 4]);
    t.check_usable(&queue);
}
