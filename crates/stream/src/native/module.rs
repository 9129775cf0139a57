//! Modules. An object is only its images, since the drivers compile and link in one step.

use std::collections::HashMap;
use std::ffi::CStr;
use std::sync::Arc;

use ferrule_kit::abi::*;
use ferrule_kit::backend::{Address, Backend, Build, Input, Native, Stage};
use ferrule_kit::support::log::Level;
use ferrule_kit::{Error, Result, bail, error, host_copy};

use super::kernel::{Kernel, OFFSET_SUFFIX};
use crate::api::{RawModule, code, output};
use crate::batch::forget_functions;
use crate::device::Device;
use crate::function::Function;
use crate::gpu::Gpu;

/// An image that outlasts the build, to be linked or saved. The NUL that ends one in text form follows it.
#[derive(Clone)]
struct Image(Arc<Vec<u8>>);

impl Image {
    fn new(bytes: &[u8]) -> Result<Self> {
        let mut copy = Vec::new();
        copy.try_reserve_exact(bytes.len() + 1)
            .map_err(|why| Error::new(UR_RESULT_ERROR_OUT_OF_HOST_MEMORY, why))?;
        copy.extend_from_slice(bytes);
        copy.push(0);
        Ok(Self(Arc::new(copy)))
    }

    fn bytes(&self) -> &[u8] {
        &self.0[..self.0.len() - 1]
    }
}

pub struct Module {
    gpu: &'static Gpu,
    /// One for an executable, and none for an imported module.
    images: Vec<Image>,
    loaded: Option<RawModule>,
    owned: bool,
    /// Why some of its kernels must not run.
    defects: HashMap<String, String>,
}

impl Module {
    fn new(gpu: &'static Gpu, images: Vec<Image>, loaded: Option<RawModule>, owned: bool) -> Self {
        Self { gpu, images, loaded, owned, defects: HashMap::new() }
    }

    /// `native` gives the native code of each module that the build takes.
    pub fn build<B: Backend<Device = Device>>(
        build: &Build<B>,
        native: impl Fn(&B::Module) -> Result<&Self>,
        log: &mut String,
    ) -> Result<Self> {
        let gpu = build.devices[0].gpu;
        let images: Vec<_> = match build.input {
            Input::Binaries(binaries) => binaries
                .iter()
                .map(|binary| Image::new(&gpu.driver.unpack(binary)?))
                .collect::<Result<_>>()?,
            Input::Objects(objects) => {
                let objects = objects.iter().map(|object| native(object)).collect::<Result<Vec<_>>>()?;
                objects.iter().flat_map(|object| object.images.clone()).collect()
            }
            Input::Imported(module) => {
                let module = native(module)?;
                return Ok(Self::new(module.gpu, Vec::new(), module.loaded, false));
            }
            Input::Spirv(_) => return Err(Error::unsupported("SPIR-V")),
        };
        if build.output != Stage::Executable {
            return Ok(Self::new(gpu, images, None, true));
        }

        gpu.enter()?;
        let (mut mended, mut defects, mut is_mended) = (images.clone(), HashMap::new(), false);
        for image in &mut mended {
            let repair = gpu.driver.repair(image.bytes(), build.metadata);
            defects.extend(repair.defects);
            if let Some(bytes) = repair.image {
                (*image, is_mended) = (Image::new(&bytes)?, true);
            }
        }
        let mut module = match Self::load(gpu, mended, build, log) {
            // A mended image is source, which may be too new for the driver. The other kernels must still run.
            Err(error) if is_mended && !error.is_out_of_memory() => {
                let advice = "a root-group barrier or a required group size stays as the compiler left it";
                ferrule_kit::log(
                    Level::Warning,
                    format_args!("the driver is too old to mend an image, so {advice}: {error}"),
                );
                Self::load(gpu, images, build, log)
            }
            loaded => loaded,
        }?;
        module.defects = defects;
        Ok(module)
    }

    /// The GPU must be current.
    fn load<B: Backend>(
        gpu: &'static Gpu,
        mut images: Vec<Image>,
        build: &Build<B>,
        log: &mut String,
    ) -> Result<Self> {
        let options = build.options.to_string_lossy();
        if images.len() != 1 || gpu.driver.is_relocatable(images[0].bytes())? {
            let objects: Vec<_> = images.iter().map(Image::bytes).collect();
            images = vec![Image::new(&gpu.driver.link(&objects, &options, log)?)?];
        }
        let loaded = gpu.driver.load_module(images[0].bytes(), &options, build.metadata, log)?;
        Ok(Self::new(gpu, images, Some(loaded), true))
    }

    /// # Safety
    /// The [`Native`] must be a valid module.
    pub unsafe fn import(gpu: &'static Gpu, module: Native) -> Self {
        Self::new(gpu, Vec::new(), Some(RawModule(module.handle)), module.owned)
    }

    /// The driver's module, with its device made current.
    pub fn enter(&self) -> Result<RawModule> {
        self.gpu.enter()?;
        self.loaded.ok_or_else(|| {
            error!(UR_RESULT_ERROR_INVALID_PROGRAM_EXECUTABLE, "the program is not linked yet")
        })
    }

    fn image(&self) -> &[u8] {
        self.images.first().map_or(&[], Image::bytes)
    }

    pub fn kernel(&self, name: &CStr) -> Result<Kernel> {
        let module = self.enter()?;
        // SAFETY: the kit keeps a module for as long as its kernels.
        let Some(function) = (unsafe { Function::find(self.gpu, module, name) })? else {
            bail!(UR_RESULT_ERROR_INVALID_KERNEL_NAME, "the program has no kernel {name:?}");
        };
        let name = name.to_string_lossy();
        // SAFETY: as above.
        let mut kernel = unsafe { Kernel::new(self.gpu, module, function.raw, &name, self.image()) }?;
        kernel.defect = self.defects.get(&*name).cloned();
        Ok(kernel)
    }

    pub fn kernel_names(&self) -> Result<Vec<String>> {
        // SAFETY: the module is loaded.
        let mut names = unsafe { self.gpu.driver.kernel_names(self.enter()?, self.image()) }?;
        names.retain(|name| !name.ends_with(OFFSET_SUFFIX));
        Ok(names)
    }

    pub fn binary(&self) -> Result<Vec<u8>> {
        match &self.images[..] {
            [image] => host_copy(image.bytes()),
            _ => Err(Error::unsupported("the binary of an imported program, or of several objects")),
        }
    }

    pub fn global(&self, symbol: &CStr) -> Result<(Address, usize)> {
        let (module, mut size) = (self.enter()?, 0);
        // SAFETY: the module is loaded, and the call writes an address and a size.
        match output(|address| unsafe {
            self.gpu.api.module_global(address, &mut size, module, symbol.as_ptr())
        }) {
            Err(failure) if failure.code == code::NOT_FOUND => {
                bail!(UR_RESULT_ERROR_INVALID_VALUE, "the program has no global variable {symbol:?}")
            }
            address => Ok((address?, size)),
        }
    }

    /// The drivers show entries alone, and their handle is the only pointer that they give for one.
    pub fn function_pointer(&self, name: &CStr) -> Result<Address> {
        // SAFETY: only its handle is kept.
        match unsafe { Function::find(self.gpu, self.enter()?, name) }? {
            Some(function) => Ok(Address(function.raw.0)),
            None => bail!(UR_RESULT_ERROR_INVALID_KERNEL_NAME, "the program has no entry {name:?}"),
        }
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        forget_functions();
        if let Some(module) = self.loaded.filter(|_| self.owned) {
            // SAFETY: the module is ours, and no work uses it.
            self.gpu.release(|api| unsafe { api.module_unload(module) });
        }
    }
}
