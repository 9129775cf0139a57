//! Modules, of native code or made from SPIR-V.

use std::ffi::CStr;

use ferrule_kit::backend::{self as kit, Address, Build};
use ferrule_kit::{Error, Result};

use crate::device::Device;
use crate::kernel::Kernel;
use crate::vendor::{Engine, Vendor};
use crate::{native, translated};

pub enum Module {
    Native(native::Module),
    Translated(Box<translated::Program>),
}

impl Module {
    pub fn build<V: Vendor>(build: &Build<Engine<V>>, log: &mut String) -> Result<Self> {
        Ok(match ferrule_jit::Program::build(build, Self::spirv)? {
            Some(code) => Self::Translated(Box::new(translated::Program::new(build.devices[0].gpu, code))),
            None => Self::Native(native::Module::build(build, Self::native_code, log)?),
        })
    }

    fn spirv(&self) -> Option<&translated::Code> {
        if let Self::Translated(program) = self { Some(&program.code) } else { None }
    }

    fn native_code(&self) -> Result<&native::Module> {
        let Self::Native(module) = self else {
            return Err(Error::unsupported(
                "native handles or function pointers of a program made from SPIR-V",
            ));
        };
        Ok(module)
    }
}

impl kit::Object for Module {
    fn native(&self) -> Result<usize> {
        Ok(self.native_code()?.enter()?.0)
    }
}

impl<V: Vendor> kit::Module<Engine<V>> for Module {
    fn kernel(&self, name: &CStr) -> Result<Kernel> {
        match self {
            Self::Native(module) => module.kernel(name).map(Kernel::Native),
            Self::Translated(program) => program.kernel(name).map(Kernel::Translated),
        }
    }

    fn kernel_names(&self) -> Result<Vec<String>> {
        match self {
            Self::Native(module) => module.kernel_names(),
            Self::Translated(program) => Ok(program.code.kernel_names()),
        }
    }

    fn binary(&self, _device: &'static Device) -> Result<Vec<u8>> {
        match self {
            Self::Native(module) => module.binary(),
            Self::Translated(program) => program.code.binary(),
        }
    }

    fn global(&self, _device: &'static Device, symbol: &CStr) -> Result<(Address, usize)> {
        match self {
            Self::Native(module) => module.global(symbol),
            Self::Translated(program) => program.global(symbol),
        }
    }

    fn function_pointer(&self, _device: &'static Device, name: &CStr) -> Result<Address> {
        self.native_code()?.function_pointer(name)
    }
}
