//! USM pools.

use ferrule_abi::*;

use crate::backend::{Backend, Features};
use crate::boundary::{Reply, Setting};
use crate::model::{Context, DeviceRef, Handle, Out, Pool, PoolSettings, Ref};
use crate::{Result, bail, ensure};

counted!(Pool: urUSMPoolRetain, urUSMPoolRelease);

pub fn urUSMPoolCreate<B: Backend>(
    context: &Handle<Context<B>>,
    settings: PoolSettings,
    out: Out<ur_usm_pool_handle_t>,
) -> Result {
    context.device_with(Features::DEVICE_MEMORY, "USM pools")?;
    out.set(Pool::new(context, settings).into_raw())
}

pub fn urUSMPoolCreateExp<B: Backend>(
    context: &Handle<Context<B>>,
    device: DeviceRef<B>,
    settings: PoolSettings,
    out: Out<ur_usm_pool_handle_t>,
) -> Result {
    context.check_device(device)?;
    urUSMPoolCreate(context, settings, out)
}

pub fn urUSMPoolDestroyExp<B: Backend>(
    context: &Handle<Context<B>>,
    device: DeviceRef<B>,
    pool: Ref<Pool<B>>,
) -> Result {
    // Until it is known to be the caller's to give up, the reference must not be dropped.
    let pool = std::mem::ManuallyDrop::new(pool);
    pool.account_in(context)?;
    context.with_device_pools(device, |pools| {
        ensure!(
            pools.default != *pool,
            UR_RESULT_ERROR_INVALID_VALUE,
            "a device's default pool cannot be destroyed"
        );
        if pools.current == *pool {
            pools.current = pools.default.clone();
        }
        Ok(())
    })??;
    urUSMPoolRelease(std::mem::ManuallyDrop::into_inner(pool))
}

pub fn urUSMPoolGetInfo<B: Backend>(
    pool: &Handle<Pool<B>>,
    query: ur_usm_pool_info_t,
    reply: Reply,
) -> Result {
    let usage = *pool.account.usage();
    match query {
        UR_USM_POOL_INFO_REFERENCE_COUNT => reply.value(pool.reference_count()),
        UR_USM_POOL_INFO_CONTEXT => reply.optional_handle(pool.context.upgrade().as_deref()),
        UR_USM_POOL_INFO_RELEASE_THRESHOLD_EXP => reply.value(usage.release_threshold),
        UR_USM_POOL_INFO_MAXIMUM_SIZE_EXP => reply.value(pool.account.settings.max_size.unwrap_or(0)),
        UR_USM_POOL_INFO_RESERVED_CURRENT_EXP => reply.value(usage.reserved),
        UR_USM_POOL_INFO_RESERVED_HIGH_EXP => reply.value(usage.reserved_high),
        UR_USM_POOL_INFO_USED_CURRENT_EXP => reply.value(usage.used),
        UR_USM_POOL_INFO_USED_HIGH_EXP => reply.value(usage.used_high),
        _ => reply.unsupported(query),
    }
}

pub use urUSMPoolGetInfo as urUSMPoolGetInfoExp;

pub fn urUSMPoolSetInfoExp<B: Backend>(
    pool: &Handle<Pool<B>>,
    query: ur_usm_pool_info_t,
    Setting(value): Setting,
) -> Result {
    let mut usage = pool.account.usage();
    match query {
        UR_USM_POOL_INFO_RELEASE_THRESHOLD_EXP => usage.release_threshold = value,
        UR_USM_POOL_INFO_RESERVED_HIGH_EXP => usage.reserved_high = value.max(usage.reserved),
        UR_USM_POOL_INFO_USED_HIGH_EXP => usage.used_high = value.max(usage.used),
        _ => bail!(UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION, "{query:?} cannot be set"),
    }
    Ok(())
}

pub fn urUSMPoolGetDefaultDevicePoolExp<B: Backend>(
    context: &Handle<Context<B>>,
    device: DeviceRef<B>,
    out: Out<ur_usm_pool_handle_t>,
) -> Result {
    context.with_device_pools(device, |pools| out.set(pools.default.as_raw()))?
}

pub fn urUSMPoolGetDevicePoolExp<B: Backend>(
    context: &Handle<Context<B>>,
    device: DeviceRef<B>,
    out: Out<ur_usm_pool_handle_t>,
) -> Result {
    context.with_device_pools(device, |pools| out.set(pools.current.as_raw()))?
}

pub fn urUSMPoolSetDevicePoolExp<B: Backend>(
    context: &Handle<Context<B>>,
    device: DeviceRef<B>,
    pool: &Handle<Pool<B>>,
) -> Result {
    pool.account_in(context)?;
    context.with_device_pools(device, |pools| pools.current = pool.share())
}

pub fn urUSMPoolTrimToExp<B: Backend>(
    context: &Handle<Context<B>>,
    device: DeviceRef<B>,
    pool: &Handle<Pool<B>>,
    keep: usize,
) -> Result {
    context.check_device(device)?;
    context.heap.trim(pool.account_in(context)?, keep);
    Ok(())
}
