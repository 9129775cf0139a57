//! Programs: a source, and what has been built from it for each device.

use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, OnceLock};

use ferrule_abi::*;
use ferrule_support::library::has_libsycl;
use ferrule_support::sync::{Mutex, rank};

use super::context::{Context, raw_devices};
use super::device::DeviceRef;
use super::handle::{Handle, Ref};
use super::spirv::scan_spirv;
use super::timeline::Retiring;
use super::upkeep::retry_after_trim;
use crate::backend::{
    Address, Backend, Build, Context as _, Features, ImportedModule, Input, Metadata, Module as _, Native,
    Object as _, SpecializationConstant, SpirvCode, Stage,
};
use crate::host::host_vector;
use crate::{Error, Result, bail, ensure, error};

pub type SharedModule<B> = Arc<Retiring<B, <B as Backend>::Module>>;

/// A copy of an image, aligned and terminated, since drivers read some as ELF and some as text.
pub struct OwnedImage {
    storage: Vec<u8>,
    range: std::ops::Range<usize>,
}

impl OwnedImage {
    pub fn new(bytes: &[u8]) -> Result<Self> {
        const ALIGNMENT: usize = 16;
        let mut storage = host_vector(bytes.len() + ALIGNMENT)?;
        let start = storage.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        let range = start..start + bytes.len();
        storage[range.clone()].copy_from_slice(bytes);
        Ok(Self { storage, range })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.storage[self.range.clone()]
    }
}

pub enum Source<B: Backend> {
    Spirv {
        code: SpirvCode,
        constant_sizes: HashMap<u32, usize>,
    },
    /// One for each of the program's devices.
    Binaries(Vec<OwnedImage>),
    Imported(SharedModule<B>),
    Linked,
}

/// The latest build for one device.
pub struct DeviceBuild<B: Backend> {
    pub device: DeviceRef<B>,
    pub module: Option<SharedModule<B>>,
    pub stage: Stage,
    pub status: ur_program_build_status_t,
    pub options: CString,
    pub log: String,
}

pub struct Program<B: Backend> {
    builds: Mutex<Vec<DeviceBuild<B>>, rank::Builds>,
    /// A module made only because its native handle was asked for before any build.
    unbuilt_export: OnceLock<SharedModule<B>>,
    constants: Mutex<Vec<SpecializationConstant>>,
    /// Where libsycl keeps the image. Equal bytes elsewhere are another image, with globals of its own.
    origin: OnceLock<Address>,
    pub source: Source<B>,
    pub devices: Vec<DeviceRef<B>>,
    pub metadata: Metadata,
    pub context: Ref<Context<B>>,
}

/// Of `items`, the one for `device` itself, else one for a device with the same root.
#[inline]
pub fn for_device<B: Backend, T>(
    items: &[T],
    device: DeviceRef<B>,
    owner: impl Fn(&T) -> DeviceRef<B>,
) -> Option<&T> {
    items
        .iter()
        .find(|item| owner(item) == device)
        .or_else(|| items.iter().find(|item| owner(item).same_root(device)))
}

impl<B: Backend> Program<B> {
    pub fn new(
        context: &Handle<Context<B>>,
        devices: Vec<DeviceRef<B>>,
        source: Source<B>,
        metadata: Metadata,
    ) -> Ref<Self> {
        Handle::new(Self {
            builds: Mutex::default(),
            unbuilt_export: OnceLock::new(),
            constants: Mutex::default(),
            origin: OnceLock::new(),
            source,
            devices,
            metadata,
            context: context.share(),
        })
    }

    pub fn from_spirv(
        context: &Handle<Context<B>>,
        devices: Vec<DeviceRef<B>>,
        code: SpirvCode,
        metadata: Metadata,
    ) -> Result<Ref<Self>> {
        if !devices.iter().any(|device| device.has(Features::SPIRV)) {
            devices.iter().try_for_each(|device| device.check_spirv())?;
        }
        let source = Source::Spirv { constant_sizes: scan_spirv(code.main())?, code };
        Ok(Self::new(context, devices, source, metadata))
    }

    pub fn import(context: &Handle<Context<B>>, native: Native) -> Result<Ref<Self>> {
        // SAFETY: the C API requires a valid native handle.
        let ImportedModule { module, stage, devices } = unsafe { context.raw.import_module(native) }?;
        let devices =
            devices.into_iter().map(|native| context.device_by_native(native)).collect::<Result<Vec<_>>>()?;
        let devices = if devices.is_empty() { context.devices.clone() } else { devices };
        let module = Arc::new(Retiring::new(module, &context.timeline));
        let program = Self::new(context, devices, Source::Imported(module.clone()), Metadata::default());
        if stage > Stage::Source {
            program.record(&program.devices, Some(module), stage, c"", "");
        }
        Ok(program)
    }

    /// Notes the caller's own copy of the image.
    pub fn note_origin(&self, image: &[u8]) {
        if has_libsycl() {
            self.origin.get_or_init(|| Address::of(image));
        }
    }

    /// What two builds have in common if they must share their device globals.
    fn sharing_key(&self, devices: &[DeviceRef<B>], options: &CStr) -> Option<u64> {
        let mut key = DefaultHasher::new();
        (self.origin.get()?, options).hash(&mut key);
        match &self.source {
            Source::Spirv { code, .. } => code.main().hash(&mut key),
            _ if self.metadata.globals.is_empty() => return None,
            _ => self.given_binary(devices[0])?.hash(&mut key),
        }
        devices.iter().for_each(|device| device.as_raw().hash(&mut key));
        self.constants.lock().iter().for_each(|constant| (constant.id, &constant.value).hash(&mut key));
        Some(key.finish())
    }

    pub fn set_constants(&self, new: Vec<SpecializationConstant>) -> Result {
        let Source::Spirv { constant_sizes, .. } = &self.source else {
            self.context.device_with(Features::SPIRV, "specialization constants")?;
            bail!(
                UR_RESULT_ERROR_INVALID_PROGRAM,
                "only a program made from SPIR-V has specialization constants"
            );
        };
        for SpecializationConstant { id, value } in &new {
            let Some(&size) = constant_sizes.get(id) else {
                bail!(UR_RESULT_ERROR_INVALID_SPEC_ID, "the program has no constant {id}")
            };
            ensure!(
                value.len() == size,
                UR_RESULT_ERROR_INVALID_VALUE,
                "constant {id} has {size} bytes, not {}",
                value.len()
            );
        }
        let mut constants = self.constants.lock();
        constants.retain(|old| new.iter().all(|constant| constant.id != old.id));
        constants.extend(new);
        Ok(())
    }

    /// Compiles or builds the source for each of `devices`.
    pub fn build(&self, devices: &[DeviceRef<B>], output: Stage, options: &CStr) -> Result {
        devices.iter().try_for_each(|device| self.context.check_device(device))?;
        if matches!(self.source, Source::Linked) {
            let is_done = |device: &DeviceRef<B>| self.module(device, output).is_some();
            ensure!(
                devices.iter().all(is_done),
                UR_RESULT_ERROR_INVALID_OPERATION,
                "a linked program cannot be built again"
            );
            return Ok(());
        }
        for batch in devices.chunks(if B::OBJECTS_SPAN_DEVICES { usize::MAX } else { 1 }) {
            let mut log = String::new();
            let mut build = || self.make_from_source(batch, output, options, &mut log);
            let built = match self.sharing_key(batch, options).filter(|_| output == Stage::Executable) {
                Some(key) => self.context.builds.get_or_build(key, build),
                None => build(),
            };
            self.record(batch, built.as_ref().ok().cloned(), output, options, &log);
            built?;
        }
        Ok(())
    }

    /// Links `inputs` into this program, which has no source.
    pub fn link(&self, inputs: &[&Handle<Self>], options: &CStr) -> Result {
        let is_library =
            options.to_string_lossy().split_whitespace().any(|option| option == "-create-library");
        let output = if is_library { Stage::Library } else { Stage::Executable };
        let objects_for = |device: DeviceRef<B>| -> Result<_> {
            Ok((device, inputs.iter().map(|input| input.object(device)).collect::<Result<Vec<_>>>()?))
        };
        let per_device = self.devices.iter().copied().map(objects_for).collect::<Result<Vec<_>>>()?;
        let are_same =
            |a: &[SharedModule<B>], b: &[SharedModule<B>]| a.iter().zip(b).all(|(a, b)| Arc::ptr_eq(a, b));
        for batch in per_device.chunk_by(|a, b| B::OBJECTS_SPAN_DEVICES && are_same(&a.1, &b.1)) {
            let devices: Vec<_> = batch.iter().map(|(device, _)| *device).collect();
            let objects: Vec<&B::Module> = batch[0].1.iter().map(|object| &***object).collect();
            let mut log = String::new();
            let linked = self.make(&devices, Input::Objects(&objects), output, options, &mut log);
            self.record(&devices, linked.as_ref().ok().cloned(), output, options, &log);
            linked?;
        }
        Ok(())
    }

    /// What this program brings to a link. A binary need not have been compiled first.
    fn object(&self, device: DeviceRef<B>) -> Result<SharedModule<B>> {
        match (self.module(device, Stage::Object), &self.source) {
            (Some(module), _) => Ok(module),
            (None, Source::Binaries(_)) => {
                self.make_from_source(&[device], Stage::Object, c"", &mut String::new())
            }
            (None, _) => bail!(
                UR_RESULT_ERROR_INVALID_OPERATION,
                "a program must be compiled for a device before it is linked"
            ),
        }
    }

    fn make_from_source(
        &self,
        devices: &[DeviceRef<B>],
        output: Stage,
        options: &CStr,
        log: &mut String,
    ) -> Result<SharedModule<B>> {
        let binaries: Vec<_>;
        let input = match &self.source {
            Source::Spirv { code, .. } => Input::Spirv(code),
            Source::Imported(module) => Input::Imported(&***module),
            Source::Binaries(_) | Source::Linked => {
                let missing =
                    || error!(UR_RESULT_ERROR_INVALID_DEVICE, "the program has no binary for this device");
                binaries = devices
                    .iter()
                    .map(|device| self.given_binary(device).ok_or_else(missing))
                    .collect::<Result<_>>()?;
                Input::Binaries(&binaries)
            }
        };
        self.make(devices, input, output, options, log)
    }

    fn make(
        &self,
        devices: &[DeviceRef<B>],
        input: Input<B>,
        output: Stage,
        options: &CStr,
        log: &mut String,
    ) -> Result<SharedModule<B>> {
        let constants = self.constants.lock().clone();
        let build = Build {
            devices: &raw_devices(devices),
            input,
            output,
            options,
            metadata: &self.metadata,
            constants: &constants,
        };
        let module = retry_after_trim(|| self.context.raw.build(&build, log));
        // libsycl shows the user the log and nothing else.
        if let Some(cause) = module.as_ref().err().map(Error::to_string).filter(|cause| !log.contains(cause))
        {
            *log = format!("{}\n{cause}", log.trim_end()).trim_start().into();
        }
        Ok(Arc::new(Retiring::new(module?, &self.context.timeline)))
    }

    fn record(
        &self,
        devices: &[DeviceRef<B>],
        module: Option<SharedModule<B>>,
        stage: Stage,
        options: &CStr,
        log: &str,
    ) {
        let (stage, status) = if module.is_some() {
            (stage, UR_PROGRAM_BUILD_STATUS_SUCCESS)
        } else {
            (Stage::Source, UR_PROGRAM_BUILD_STATUS_ERROR)
        };
        let mut builds = self.builds.lock();
        builds.retain(|build| !devices.contains(&build.device));
        builds.extend(devices.iter().map(|&device| DeviceBuild {
            device,
            module: module.clone(),
            stage,
            status,
            options: options.into(),
            log: log.into(),
        }));
    }

    pub fn given_binary(&self, device: DeviceRef<B>) -> Option<&[u8]> {
        let Source::Binaries(images) = &self.source else { return None };
        let pairs: Vec<_> = self.devices.iter().copied().zip(images).collect();
        for_device(&pairs, device, |pair| pair.0).map(|pair| pair.1.bytes())
    }

    pub fn with_build<T>(&self, device: DeviceRef<B>, read: impl FnOnce(Option<&DeviceBuild<B>>) -> T) -> T {
        read(for_device(&self.builds.lock(), device, |build| build.device))
    }

    /// The module for `device`, if it has come at least as far as `stage`.
    pub fn module(&self, device: DeviceRef<B>, stage: Stage) -> Option<SharedModule<B>> {
        self.with_build(device, |build| build.filter(|build| build.stage >= stage)?.module.clone())
    }

    pub fn executable(&self, device: DeviceRef<B>) -> Result<SharedModule<B>> {
        self.module(device, Stage::Executable).ok_or_else(not_built)
    }

    /// Each device that it is built for, with its module. There is at least one.
    pub fn executables(&self) -> Result<Vec<(DeviceRef<B>, SharedModule<B>)>> {
        let builds = self.builds.lock();
        let built = builds.iter().filter(|build| build.stage == Stage::Executable);
        let all: Vec<_> = built.filter_map(|build| Some((build.device, build.module.clone()?))).collect();
        if all.is_empty() { Err(not_built()) } else { Ok(all) }
    }

    /// The address and size of the device global that the compiler calls `id`.
    pub fn global(&self, device: DeviceRef<B>, id: &CStr) -> Result<(Address, usize)> {
        device.require(Features::DEVICE_GLOBALS, "device globals")?;
        let mapped = self
            .metadata
            .globals
            .get(&*id.to_string_lossy())
            .and_then(|symbol| CString::new(symbol.as_str()).ok());
        self.executable(device)?.global(&device.raw, mapped.as_deref().unwrap_or(id))
    }

    pub fn native(&self) -> Result<usize> {
        if let Some(module) = self.builds.lock().iter().find_map(|build| build.module.clone()) {
            return module.native();
        }
        if let Source::Imported(module) = &self.source {
            return module.native();
        }
        if let Some(module) = self.unbuilt_export.get() {
            return module.native();
        }
        let devices = if B::OBJECTS_SPAN_DEVICES { &self.devices[..] } else { &self.devices[..1] };
        let module = self.make_from_source(devices, Stage::Executable, c"", &mut String::new())?;
        self.unbuilt_export.get_or_init(|| module).native()
    }
}

pub fn not_built() -> Error {
    error!(UR_RESULT_ERROR_INVALID_PROGRAM_EXECUTABLE, "the program has not been built for this device")
}
