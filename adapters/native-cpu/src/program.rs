//! Programs: a table of the caller's own functions, which needs no building, or SPIR-V.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};

use ferrule_kit::abi::{UR_RESULT_ERROR_INVALID_KERNEL_NAME, UR_RESULT_ERROR_INVALID_VALUE};
use ferrule_kit::backend::{self, Address, Build, Input, Object};
use ferrule_kit::{Error, Result, error};

use crate::device::Device;
use crate::kernel::Kernel;
use crate::{NativeCpu, table, translated};

/// A program has kernels of only one of the two kinds.
#[derive(Default)]
pub struct Module {
    table: BTreeMap<CString, table::Kernel>,
    translated: Option<translated::Program>,
}

impl Module {
    pub fn new(build: &Build<NativeCpu>) -> Result<Self> {
        if let Some(code) =
            ferrule_jit::Program::build(build, |module| Some(&module.translated.as_ref()?.code))?
        {
            return Ok(Self { translated: Some(translated::Program::new(code)?), ..Self::default() });
        }
        let kernel = |(name, entry): (CString, table::Entry)| {
            let metadata = build.metadata.kernels.get(&*name.to_string_lossy());
            (name, table::Kernel { entry, per_group: metadata.is_some_and(|kernel| kernel.per_work_group) })
        };
        let table = match build.input {
            Input::Binaries(&[image]) => table::entries(image)?.into_iter().map(kernel).collect(),
            Input::Objects(objects) => objects.iter().flat_map(|object| object.table.clone()).collect(),
            _ => return Err(Error::unsupported("this kind of program")),
        };
        Ok(Self { table, translated: None })
    }

    fn in_table(&self, name: &CStr) -> Result<table::Kernel> {
        let missing = || error!(UR_RESULT_ERROR_INVALID_KERNEL_NAME, "the program has no kernel {name:?}");
        self.table.get(name).copied().ok_or_else(missing)
    }
}

impl Object for Module {}

impl backend::Module<NativeCpu> for Module {
    fn kernel(&self, name: &CStr) -> Result<Kernel> {
        match &self.translated {
            Some(program) => program.kernel(name).map(Kernel::Translated),
            None => self.in_table(name).map(Kernel::Table),
        }
    }

    fn kernel_names(&self) -> Result<Vec<String>> {
        Ok(match &self.translated {
            Some(program) => program.code.kernel_names(),
            None => self.table.keys().map(|name| name.to_string_lossy().into()).collect(),
        })
    }

    fn binary(&self, _device: &'static Device) -> Result<Vec<u8>> {
        let program =
            self.translated.as_ref().ok_or_else(|| Error::unsupported("saving a table of functions"))?;
        program.code.binary()
    }

    fn global(&self, _device: &'static Device, symbol: &CStr) -> Result<(Address, usize)> {
        let missing =
            || error!(UR_RESULT_ERROR_INVALID_VALUE, "a table of functions has no variable {symbol:?}");
        self.translated.as_ref().ok_or_else(missing)?.global(symbol)
    }

    fn function_pointer(&self, _device: &'static Device, name: &CStr) -> Result<Address> {
        if self.translated.is_some() {
            return Err(Error::unsupported("pointers to functions of SPIR-V"));
        }
        self.in_table(name).map(|kernel| Address::of(kernel.entry as *const ()))
    }
}
