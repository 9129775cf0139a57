//! Program images, metadata and specialization constants.

use std::ffi::{CStr, c_void};

use ferrule_abi::*;

use super::from_raw::{FromRaw, Names};
use super::values::{array, null_pointer, required};
use crate::backend::{Backend, Metadata, SpecializationConstant};
use crate::host::{host_copy, host_list};
use crate::model::{DeviceRef, MetadataValue};
use crate::{Result, ensure, limits};

/// An image in the caller's memory. It is not empty.
pub struct ImageBytes<'a>(pub &'a [u8]);

impl FromRaw<(*const c_void, usize)> for ImageBytes<'_> {
    unsafe fn from_raw((bytes, length): (*const c_void, usize), names: Names) -> Result<Self> {
        if bytes.is_null() {
            return Err(null_pointer(names));
        }
        ensure!(length > 0, UR_RESULT_ERROR_INVALID_SIZE, "the image is empty");
        // SAFETY: as the caller promises.
        unsafe { array(bytes.cast(), length, limits::IMAGE_BYTES, names) }.map(Self)
    }
}

/// Each device with its image.
pub struct Binaries<'a, B: Backend>(pub Vec<(DeviceRef<B>, ImageBytes<'a>)>);

impl<B: Backend> FromRaw<(u32, *mut ur_device_handle_t, *mut usize, *mut *const u8)> for Binaries<'_, B> {
    unsafe fn from_raw(
        raw: (u32, *mut ur_device_handle_t, *mut usize, *mut *const u8),
        names: Names,
    ) -> Result<Self> {
        let (count, devices, lengths, images) = raw;
        // SAFETY: as the caller promises, for the three arrays and for each image.
        unsafe {
            required(devices, &names[1..])?;
            ensure!(count > 0, UR_RESULT_ERROR_INVALID_SIZE, "numDevices is zero");
            let devices: Vec<DeviceRef<B>> = FromRaw::from_raw((count, devices), names)?;
            let lengths = array(lengths, devices.len(), limits::LIST_LENGTH, &names[2..])?;
            let images = array(images, devices.len(), limits::LIST_LENGTH, &names[3..])?;
            let images = images
                .iter()
                .zip(lengths)
                .map(|(image, &length)| ImageBytes::from_raw((image.cast(), length), &names[3..]));
            host_list(devices.into_iter().zip(images).map(|(device, image)| Ok((device, image?)))).map(Self)
        }
    }
}

impl FromRaw<*const ur_program_properties_t> for Metadata {
    unsafe fn from_raw(raw: *const ur_program_properties_t, _: Names) -> Result<Self> {
        let mut metadata = Self::default();
        // SAFETY: as the caller promises.
        let Some(properties) = (unsafe { raw.as_ref() }) else { return Ok(metadata) };
        // SAFETY: as the caller promises.
        let entries = unsafe {
            array(properties.pMetadatas, properties.count as usize, limits::LIST_LENGTH, &["pMetadatas"])
        }?;
        for entry in entries {
            // SAFETY: as the caller promises, and the type says which member of the union is set.
            let (name, value) = unsafe {
                let value = match entry.r#type.get() {
                    // A number's `size` is not a length: the compiler repeats the value there.
                    Some(UR_PROGRAM_METADATA_TYPE_UINT32) => MetadataValue::Number(entry.value.data32.into()),
                    Some(UR_PROGRAM_METADATA_TYPE_UINT64) => MetadataValue::Number(entry.value.data64),
                    Some(UR_PROGRAM_METADATA_TYPE_BYTE_ARRAY) => MetadataValue::Bytes(array(
                        entry.value.pData.cast(),
                        entry.size,
                        limits::VALUE_BYTES,
                        &["a metadata value"],
                    )?),
                    _ => continue,
                };
                (<&CStr>::from_raw(entry.pName, &["a metadata name"])?, value)
            };
            metadata.add(&name.to_string_lossy(), value)?;
        }
        Ok(metadata)
    }
}

impl FromRaw<(u32, *const ur_specialization_constant_info_t)> for Vec<SpecializationConstant> {
    unsafe fn from_raw(raw: (u32, *const ur_specialization_constant_info_t), names: Names) -> Result<Self> {
        // SAFETY: as the caller promises, for the array and for each value.
        unsafe {
            required(raw.1, &names[1..])?;
            ensure!(raw.0 > 0, UR_RESULT_ERROR_INVALID_SIZE, "count is zero");
            let constant = |info: &ur_specialization_constant_info_t| {
                let value = array::<u8>(info.pValue.cast(), info.size, limits::VALUE_BYTES, &["pValue"]);
                let value = value.map_err(|error| error.with_code(UR_RESULT_ERROR_INVALID_VALUE))?;
                Ok(SpecializationConstant { id: info.id, value: host_copy(value)? })
            };
            host_list(<&[_]>::from_raw(raw, names)?.iter().map(constant))
        }
    }
}
