//! Programs. A binary is an array of names and functions in the caller's process, so there is nothing to
//! build, and nothing that could be saved.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};

use ferrule_kit::abi::*;
use ferrule_kit::backend::{self, Address, Build, Input, Object};
use ferrule_kit::{Error, Result, bail, ensure, error};

use crate::NativeCpu;
use crate::device::Device;
use crate::device_info::system_value;
use crate::kernel::{Entry, Kernel};

pub struct Module(BTreeMap<CString, Kernel>);

/// The kernels in a table, which ends with a null function.
pub fn entries(image: &[u8]) -> Result<Vec<(CString, Entry)>> {
    let mut entries = Vec::new();
    for pair in image.as_chunks().0.as_chunks().0 {
        let [name, function] = pair.map(|word| Address(usize::from_ne_bytes(word)));
        // Another target's image is the likely mistake, and its bytes are not addresses.
        ensure!(
            is_mapped(name) && (function == Address::NULL || is_mapped(function)),
            UR_RESULT_ERROR_INVALID_BINARY,
            "the image is not a table of this process's names and functions"
        );
        // SAFETY: the caller's table holds terminated names, and kernels in the native CPU convention.
        let (name, entry) = unsafe {
            (CStr::from_ptr(name.as_ptr()), std::mem::transmute::<*mut (), Option<Entry>>(function.as_ptr()))
        };
        let Some(entry) = entry else { return Ok(entries) };
        entries.push((name.into(), entry));
    }
    bail!(UR_RESULT_ERROR_INVALID_BINARY, "the table of kernels does not end with a null function")
}

fn is_mapped(Address(address): Address) -> bool {
    let page = Address(address - address % system_value(libc::_SC_PAGESIZE));
    // SAFETY: `mincore` only looks the page up, and writes one byte for it.
    unsafe { libc::mincore(page.as_ptr(), 1, &mut 0) == 0 }
}

impl Module {
    pub fn new(build: &Build<NativeCpu>) -> Result<Self> {
        let Input::Binaries(&[image]) = build.input else {
            return Err(Error::unsupported("this kind of program"));
        };
        let kernel = |(name, entry): (CString, Entry)| {
            let per_group = build
                .metadata
                .kernels
                .get(&*name.to_string_lossy())
                .is_some_and(|kernel| kernel.per_work_group);
            (name, Kernel { entry, per_group })
        };
        Ok(Self(entries(image)?.into_iter().map(kernel).collect()))
    }
}

impl Object for Module {}

impl backend::Module<NativeCpu> for Module {
    fn kernel(&self, name: &CStr) -> Result<Kernel> {
        self.0
            .get(name)
            .copied()
            .ok_or_else(|| error!(UR_RESULT_ERROR_INVALID_KERNEL_NAME, "the program has no kernel {name:?}"))
    }

    fn kernel_names(&self) -> Result<Vec<String>> {
        Ok(self.0.keys().map(|name| name.to_string_lossy().into()).collect())
    }

    fn function_pointer(&self, _device: &'static Device, name: &CStr) -> Result<Address> {
        self.kernel(name).map(|kernel| Address::of(kernel.entry as *const ()))
    }
}
