//! Finding the installed drivers and their devices.

use ferrule_kit::abi::*;
use ferrule_kit::backend::{Features, Object, Platform};
use ferrule_kit::support::log::Level;
use ferrule_kit::{Result, ensure};
use opencl_sys::*;

use crate::OpenCl;
use crate::device::Device;
use crate::driver::{self, call};
use crate::extensions::Extensions;
use crate::handle::{Handle, Kind, Query, list_objects};

pub fn discover() -> Result<Vec<Platform<OpenCl>>> {
    driver::load()?;
    // SAFETY: `list_objects` supplies the outputs.
    let ids = unsafe { list_objects(Kind::Platform, |n, out, count| call!(clGetPlatformIDs(n, out, count))) };
    let ids = none_if(ids, CL_PLATFORM_NOT_FOUND_KHR)?;
    ensure!(
        !ids.is_empty(),
        UR_RESULT_ERROR_DEVICE_NOT_FOUND,
        "the OpenCL loader found no driver that starts; install one, such as intel-opencl-rt, or name \
         its .icd file's folder in OCL_ICD_VENDORS"
    );

    // A broken driver loses its own platform, and the others still work.
    let (mut platforms, mut problems) = (Vec::new(), Vec::new());
    for id in &ids {
        match open(id) {
            Ok(platform) => platforms.push(platform),
            Err(error) => {
                let name = id.text(CL_PLATFORM_NAME).unwrap_or_else(|_| "an OpenCL platform".into());
                ferrule_kit::log(Level::Info, format_args!("{name} is left out: {error}"));
                problems.push(format!("{name}: {error}"));
            }
        }
    }
    ensure!(
        !platforms.is_empty(),
        UR_RESULT_ERROR_DEVICE_NOT_FOUND,
        "{}; check that the driver's own libraries can be found, and that you may use the device",
        problems.join("; ")
    );
    // Platforms that are hidden from SYCL come last, so that an index means the same device to every caller.
    platforms.sort_by_key(|platform| platform.hidden_from_sycl.is_some());
    Ok(platforms)
}

fn open(id: &Handle) -> Result<Platform<OpenCl>> {
    // SAFETY: the platform is live, and `list_objects` supplies the outputs.
    let ids = unsafe {
        list_objects(Kind::Device, |n, out, count| {
            call!(clGetDeviceIDs(id.raw(), CL_DEVICE_TYPE_ALL, n, out, count))
        })
    };
    let ids = none_if(ids, CL_DEVICE_NOT_FOUND)?;
    ensure!(!ids.is_empty(), UR_RESULT_ERROR_DEVICE_NOT_FOUND, "the driver has no device");

    let functions = Box::leak(Box::new(Extensions::of(id)));
    let devices = ids.into_iter().map(|id| Device::open(id, functions, None)).collect::<Result<Vec<_>>>()?;
    let takes_spirv = devices.iter().any(|device| device.has(Features::SPIRV));
    Ok(Platform {
        name: id.text(CL_PLATFORM_NAME)?,
        vendor: id.text(CL_PLATFORM_VENDOR)?,
        version: id.text(CL_PLATFORM_VERSION)?,
        extensions: id.text(CL_PLATFORM_EXTENSIONS)?,
        native: Some(id.native()?),
        hidden_from_sycl: (!takes_spirv).then(|| "its OpenCL driver cannot take SPIR-V".into()),
        devices,
        composites: Vec::new(),
    })
}

/// OpenCL reports an empty list as an error.
fn none_if(list: Result<Vec<Handle>>, empty: cl_int) -> Result<Vec<Handle>> {
    list.or_else(|error| if error.driver_code() == empty { Ok(Vec::new()) } else { Err(error) })
}
