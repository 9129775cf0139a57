//! The caller's side of the C API's two ways of answering: counted lists and sized replies.
//!
//! The generic functions take a closure that makes the call with the three arguments that it is given.

use std::ffi::c_void;
use std::ptr::null_mut;

use ferrule_abi::*;

/// The answer of a call that takes `NumEntries`, an array and a pointer to the count.
pub fn list<T: Copy + Default>(call: impl Fn(u32, *mut T, *mut u32) -> Status) -> Result<Vec<T>, Status> {
    let mut count = 0;
    call(0, null_mut(), &mut count).into_result()?;
    let mut items = vec![T::default(); count as usize];
    if count > 0 {
        call(count, items.as_mut_ptr(), null_mut()).into_result()?;
    }
    Ok(items)
}

/// The answer of an info query whose type is `T`.
pub fn value<T: Copy + Default>(
    call: impl Fn(usize, *mut c_void, *mut usize) -> Status,
) -> Result<T, Status> {
    let mut value = T::default();
    call(size_of::<T>(), (&raw mut value).cast(), null_mut()).into_result()?;
    Ok(value)
}

/// The answer of an info query whose type is an array of `T`.
pub fn array<T: Copy + Default>(
    call: impl Fn(usize, *mut c_void, *mut usize) -> Status,
) -> Result<Vec<T>, Status> {
    let mut size = 0;
    call(0, null_mut(), &mut size).into_result()?;
    let mut items = vec![T::default(); size.div_ceil(size_of::<T>())];
    if size > 0 {
        call(size, items.as_mut_ptr().cast(), null_mut()).into_result()?;
    }
    Ok(items)
}

/// The answer of an info query whose type is `char[]`.
pub fn text(call: impl Fn(usize, *mut c_void, *mut usize) -> Status) -> Result<String, Status> {
    array(call).map(|bytes: Vec<u8>| until_nul(bytes))
}

/// The text in a C character array.
pub fn until_nul(bytes: impl IntoIterator<Item = u8>) -> String {
    let bytes: Vec<u8> = bytes.into_iter().take_while(|&byte| byte != 0).collect();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The partition whose parts a selector's `.N` counts.
pub const NEXT_DOMAIN: ur_device_partition_t = UR_DEVICE_PARTITION_BY_AFFINITY_DOMAIN;

/// The parts, each retained, into which the hardware divides a device: by [`NEXT_DOMAIN`] or by
/// compute slice. There are none if the device does not offer that partition.
///
/// # Safety
/// `device` must be a live handle that `api` serves.
pub unsafe fn sub_devices(
    api: &ferrule_adapter_table_t,
    device: ur_device_handle_t,
    partition: ur_device_partition_t,
) -> Result<Vec<ur_device_handle_t>, Status> {
    let info = |name: ur_device_info_t| {
        // SAFETY: the caller's promise, and the generic functions supply the outputs.
        move |size, out, size_out| unsafe { api.urDeviceGetInfo(device, name.into(), size, out, size_out) }
    };
    let domain =
        if partition == NEXT_DOMAIN { UR_DEVICE_AFFINITY_DOMAIN_FLAG_NEXT_PARTITIONABLE as u32 } else { 0 };
    if !array(info(UR_DEVICE_INFO_SUPPORTED_PARTITIONS))?.contains(&Raw::from(partition))
        || (domain != 0 && value::<u32>(info(UR_DEVICE_INFO_PARTITION_AFFINITY_DOMAIN))? & domain == 0)
    {
        return Ok(Vec::new());
    }
    let properties = ur_device_partition_properties_t {
        stype: UR_STRUCTURE_TYPE_DEVICE_PARTITION_PROPERTIES.into(),
        pNext: null_mut(),
        pProperties: &ur_device_partition_property_t {
            r#type: partition.into(),
            value: ur_device_partition_value_t { affinity_domain: domain },
        },
        PropCount: 1,
    };
    // SAFETY: as above.
    list(|n, out, count| unsafe { api.urDevicePartition(device, &properties, n, out, count) })
}
