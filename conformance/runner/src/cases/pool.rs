//! USM pools, and allocation in queue order.

use std::cell::Cell;
use std::ffi::c_void;

use ferrule_abi::*;

use super::case::Case;
use super::features::Feature;
use super::helpers::{assert_same, cases};
use super::usm::{about, kinds};
use crate::api::codes::{INVALID_ENUMERATION, OUT_OF_DEVICE_MEMORY, OUT_OF_HOST_MEMORY, OUT_OF_RESOURCES};
use crate::api::{
    Arg, Call, Pool, Queue, Test, UNKNOWN_FLAG, call, copy, counting, fill, made, opaque, query, refuses,
    slot, source, urEnqueueUSMDeviceAllocExp, urEnqueueUSMFreeExp, urEnqueueUSMHostAllocExp,
    urEnqueueUSMSharedAllocExp, urUSMPoolCreate, urUSMPoolCreateExp, urUSMPoolDestroyExp,
    urUSMPoolGetDefaultDevicePoolExp, urUSMPoolGetDevicePoolExp, urUSMPoolGetInfoExp,
    urUSMPoolSetDevicePoolExp, urUSMPoolSetInfoExp, urUSMPoolTrimToExp,
};

pub const CASES: &[Case] = cases![
    serves_each_kind.needs(&POOLS),
    zeroes_new_memory.needs(&POOLS),
    allocates_in_queue_order.needs(&ORDERED),
    frees_in_queue_order.needs(&ORDERED),
    keeps_statistics.needs(&ORDERED),
    keeps_to_its_maximum_size.needs(&ORDERED),
    can_be_the_devices_own.needs(&ORDERED),
];

static POOLS: Feature = Feature::new(
    "USM pools",
    |t| t.says(UR_DEVICE_INFO_USM_POOL_SUPPORT),
    |t| t.at(call!(urUSMPoolCreate { pPoolDesc: &slot(), ppPool: &slot() })).unsupported(),
);

static ORDERED: Feature = Feature::new(
    "stream-ordered allocation",
    |t| t.says(UR_DEVICE_INFO_ASYNC_USM_ALLOCATIONS_SUPPORT_EXP),
    |t| t.queue().on(call!(urEnqueueUSMDeviceAllocExp { size: 64, ppMem: &slot() })).unsupported(),
);

const MIB: usize = 1 << 20;

fn limits(largest: usize, least: usize) -> ur_usm_pool_limits_desc_t {
    let stype = UR_STRUCTURE_TYPE_USM_POOL_LIMITS_DESC;
    call!(ur_usm_pool_limits_desc_t { stype, maxPoolableSize: largest, minDriverAllocSize: least })
}

fn desc(flags: u32, limits: &ur_usm_pool_limits_desc_t) -> Cell<ur_usm_pool_desc_t> {
    Cell::new(call!(ur_usm_pool_desc_t {
        stype: UR_STRUCTURE_TYPE_USM_POOL_DESC,
        pNext: opaque(limits),
        flags
    }))
}

fn pool(t: &Test, flags: u32) -> Pool {
    let limits = limits(4096, 1 << 16);
    t.at(call!(urUSMPoolCreate { pPoolDesc: &desc(UNKNOWN_FLAG, &limits), ppPool: &slot() }))
        .fails(INVALID_ENUMERATION);
    let desc = desc(flags, &limits);
    Pool::new(|out| t.at(call!(urUSMPoolCreate { pPoolDesc: &desc, ppPool: out })).strict())
}

fn serves_each_kind(t: &Test) {
    let (pool, queue) = (pool(t, 0), t.queue());
    query(&pool, UR_USM_POOL_INFO_CONTEXT).strict().is(t.context.0);
    pool.counts_references();
    for kind in kinds(t) {
        // Below and above what the pool keeps.
        for len in [16, 5000] {
            let memory = t.allocate_with::<u32>(kind, len, &Default::default(), pool.0);
            about(t, memory.at(1), UR_USM_ALLOC_INFO_POOL).is(pool.0);
            queue.push(&t.iota(&memory, 1, len));
            assert_same(&queue.read(&memory), &counting(1, len), kind);
        }
    }
}

fn zeroes_new_memory(t: &Test) {
    // Leave something behind for the driver to hand out again.
    drop(t.upload(&[7_u32; 1 << 14]));
    let pool = pool(t, UR_USM_POOL_FLAG_ZERO_INITIALIZE_BLOCK as u32);
    for kind in kinds(t) {
        let memory = t.allocate_with::<u32>(kind, 256, &Default::default(), pool.0);
        assert_same(&t.read(&memory), &[0; 256], kind);
    }
}

/// A pool of one device, as libsycl makes them.
struct DevicePool<'a> {
    t: &'a Test,
    handle: ur_usm_pool_handle_t,
}

impl<'a> DevicePool<'a> {
    fn new(t: &'a Test, maximum: usize) -> Self {
        let limits = limits(maximum, 0);
        let desc = desc(UR_USM_POOL_FLAG_USE_NATIVE_MEMORY_POOL_EXP as u32, &limits);
        Self {
            t,
            handle: made(|out| t.at(call!(urUSMPoolCreateExp { pPoolDesc: &desc, pPool: out })).strict()),
        }
    }

    fn figure(&self, figure: ur_usm_pool_info_t) -> usize {
        call!(urUSMPoolGetInfoExp { hPool: self.handle, propName: figure }).strict().value()
    }
}

impl Drop for DevicePool<'_> {
    fn drop(&mut self) {
        self.t.at(call!(urUSMPoolDestroyExp { hPool: self.handle })).strict().ok();
    }
}

const NO_POOL: ur_usm_pool_handle_t = std::ptr::null_mut();

fn allocate(queue: &Queue, pool: ur_usm_pool_handle_t, size: usize) -> *mut c_void {
    made(|out| queue.on(call!(urEnqueueUSMDeviceAllocExp { pPool: pool, size, ppMem: out })))
}

fn free(pool: ur_usm_pool_handle_t, memory: *mut c_void) -> urEnqueueUSMFreeExp {
    call!(urEnqueueUSMFreeExp { pPool: pool, pMem: memory })
}

fn allocates_in_queue_order(t: &Test) {
    fn check(t: &Test, kind: ur_usm_type_t, allocate: impl Call) {
        let (queue, out) = (t.queue(), slot::<*mut c_void>());
        let allocate = queue.on(allocate).with("size", 256_usize).with("ppMem", out.as_ptr());
        queue.submit(allocate.strict(), &[]).wait();
        about(t, out.get(), UR_USM_ALLOC_INFO_TYPE).is_member(kind);
        queue.push(&t.iota(Arg::Pointer(out.get()), 1, 64));
        assert_eq!(queue.read_at::<u32>(out.get(), 64), counting(1, 64));
        queue.submit(queue.on(free(NO_POOL, out.get())).strict(), &[]).wait();
    }
    for kind in kinds(t) {
        match kind {
            UR_USM_TYPE_HOST => check(t, kind, urEnqueueUSMHostAllocExp::default()),
            UR_USM_TYPE_SHARED => check(t, kind, urEnqueueUSMSharedAllocExp::default()),
            _ => check(t, kind, urEnqueueUSMDeviceAllocExp::default()),
        }
    }
}

fn frees_in_queue_order(t: &Test) {
    let (first, second, seen) = (t.queue(), t.queue(), t.zeros::<u32>(1));
    let old = allocate(&first, NO_POOL, 256);
    first.push(&t.slow_write(Arg::Pointer(old), 7));
    first.push(copy(&seen, old, 4));
    first.push(free(NO_POOL, old));
    let new = allocate(&second, NO_POOL, 256);
    second.run(fill(new, &[5_u32], 256));
    first.finish();
    assert_eq!((t.read(&seen)[0], second.read_at::<u32>(new, 1)[0]), (7, 5));
    second.run(free(NO_POOL, new));
}

fn keeps_statistics(t: &Test) {
    let (queue, pool) = (t.queue(), DevicePool::new(t, 0));
    let set = |figure: ur_usm_pool_info_t, value: usize| {
        let set = call!(urUSMPoolSetInfoExp { hPool: pool.handle, propName: figure, propSize: 8 });
        call!(urUSMPoolSetInfoExp { pPropValue: source(&[value]), ..set }).strict().ok();
    };
    set(UR_USM_POOL_INFO_RELEASE_THRESHOLD_EXP, 64 * MIB);
    assert_eq!(pool.figure(UR_USM_POOL_INFO_RELEASE_THRESHOLD_EXP), 64 * MIB);
    assert_eq!(pool.figure(UR_USM_POOL_INFO_USED_CURRENT_EXP), 0);

    let blocks = [(); 3].map(|()| allocate(&queue, pool.handle, MIB));
    queue.finish();
    let used = pool.figure(UR_USM_POOL_INFO_USED_CURRENT_EXP);
    assert!(
        3 * MIB <= used && used <= pool.figure(UR_USM_POOL_INFO_RESERVED_CURRENT_EXP),
        "{used} bytes are used"
    );
    blocks.into_iter().for_each(|block| queue.run(free(pool.handle, block)));
    assert_eq!(pool.figure(UR_USM_POOL_INFO_USED_CURRENT_EXP), 0);
    assert_eq!(pool.figure(UR_USM_POOL_INFO_USED_HIGH_EXP), used);

    t.at(call!(urUSMPoolTrimToExp { hPool: pool.handle })).strict().ok();
    assert_eq!(pool.figure(UR_USM_POOL_INFO_RESERVED_CURRENT_EXP), 0);
    assert!(pool.figure(UR_USM_POOL_INFO_RESERVED_HIGH_EXP) >= used);
    set(UR_USM_POOL_INFO_USED_HIGH_EXP, 0);
    assert_eq!(pool.figure(UR_USM_POOL_INFO_USED_HIGH_EXP), 0);
}

fn keeps_to_its_maximum_size(t: &Test) {
    let (queue, pool) = (t.queue(), DevicePool::new(t, 32 * MIB));
    assert_eq!(pool.figure(UR_USM_POOL_INFO_MAXIMUM_SIZE_EXP), 32 * MIB);
    let too_much = queue.on(call!(urEnqueueUSMDeviceAllocExp { pPool: pool.handle, size: 128 * MIB }));
    refuses!(too_much, [OUT_OF_DEVICE_MEMORY, OUT_OF_HOST_MEMORY, OUT_OF_RESOURCES], ppMem = &slot());
    queue.run(free(pool.handle, allocate(&queue, pool.handle, MIB)));
}

fn can_be_the_devices_own(t: &Test) {
    type PoolHandle = ur_usm_pool_handle_t;
    let t = &t.afresh();
    let current =
        || -> PoolHandle { made(|out| t.at(call!(urUSMPoolGetDevicePoolExp { pPool: out })).strict()) };
    let choose = |pool: PoolHandle| t.at(call!(urUSMPoolSetDevicePoolExp { hPool: pool })).strict().ok();
    let default: PoolHandle =
        made(|out| t.at(call!(urUSMPoolGetDefaultDevicePoolExp { pPool: out })).strict());
    assert_eq!(default, current());

    let (queue, pool) = (t.queue(), DevicePool::new(t, 0));
    choose(pool.handle);
    assert_eq!(pool.handle, current());
    let memory = allocate(&queue, NO_POOL, MIB);
    queue.finish();
    assert!(pool.figure(UR_USM_POOL_INFO_USED_CURRENT_EXP) >= MIB);
    queue.run(free(NO_POOL, memory));
    choose(default);
}
