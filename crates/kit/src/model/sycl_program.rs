//! What a SYCL program gets from this adapter: the devices that can run it, and aliases for its SPIR-V.

use std::cell::Cell;
use std::ffi::CStr;
use std::sync::Once;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use ferrule_abi::*;
use ferrule_releases::client;
use ferrule_releases::images::{self, Aliased, Devices, Image};
use ferrule_support::library::has_libsycl;
use ferrule_support::log::{Level, tell_user};
use ferrule_support::selector::VARIABLE as SELECTOR;
use ferrule_support::{Choice, env};

use super::device::{Device, DeviceRef, Platform};
use crate::Error;
use crate::backend::{Backend, Device as _, Features, Info, KernelMetadata, Metadata, SpirvCode};

/// Set by `ferrule run` and `ferrule env`, which are a request for the GPU.
const IS_RUN: &str = "FERRULE_RUN";

impl<B: Backend> Platform<B> {
    /// The devices that the caller is shown. The first call decides, since libsycl numbers them.
    pub fn shown_devices(&self) -> &[DeviceRef<B>] {
        thread_local!(static IS_DECIDING: Cell<bool> = const { Cell::new(false) });
        if IS_DECIDING.replace(true) {
            return &[];
        }
        let shown =
            self.shown.get_or_init(|| if has_libsycl() { self.show() } else { self.devices().into() });
        IS_DECIDING.set(false);
        shown
    }

    fn show(&self) -> Vec<DeviceRef<B>> {
        let mut devices = self.devices().to_vec();
        // SAFETY: only `urDeviceGet` comes here first, and its inner call finds no device.
        if self.hidden_from_sycl.is_some() && unsafe { client::sees_a_device() } {
            return Vec::new();
        }
        if !Choice::from_env().names(B::NAME) {
            hide_unfit(&mut devices);
        }
        if let Err(why) = add_aliases(&devices) {
            tell_user(format_args!("{} devices cannot be given this program's SPIR-V: {why}", B::NAME));
            devices.retain(|_| Choice::from_env().names(B::NAME));
        }
        devices
    }
}

impl<B: Backend> Device<B> {
    /// Whether SPIR-V gets to it through Ferrule's translator, and not through its driver.
    fn translates(&self) -> bool {
        !self.description().targets.contains(&UR_DEVICE_BINARY_TARGET_SPIRV64)
    }

    fn is_gpu(&self) -> bool {
        self.description().kind == UR_DEVICE_TYPE_GPU
    }

    /// Says why the device cannot run some kernel of `image`.
    fn check_every_kernel(&self, image: Image) -> Result<(), String> {
        self.check_image(image)?;
        if !image.is_spirv() || !self.translates() {
            return Ok(());
        }
        ferrule_spirv::refused_capability(&image.bytes()?)
            .map_or(Ok(()), |feature| Err(format!("it uses {feature}")))
    }

    /// Says why the device can run no kernel of `image`. A refused capability may be that of just one of several.
    fn check_any_kernel(&self, image: Image) -> Result<(), String> {
        let are_alike = image.is_esimd() || image.kernels().nth(1).is_none();
        if are_alike { self.check_every_kernel(image) } else { self.check_image(image) }
    }

    /// Checks what all the kernels of `image` have in common.
    fn check_image(&self, image: Image) -> Result<(), String> {
        let target = image.target();
        if image.is_spirv() && self.translates() {
            self.check_spirv().map_err(|why| why.to_string())?;
            self.check_requirements(image)
        } else if !self.description().targets.contains(&target) {
            Err(format!("it was compiled for {}; add spir64 to -fsycl-targets", target.to_string_lossy()))
        } else if self.translates() {
            self.raw.check_suits(&image.bytes()?, &required_boxes(image)).map_err(|why| why.to_string())
        } else {
            Ok(())
        }
    }

    fn check_requirements(&self, image: Image) -> Result<(), String> {
        let has_sub_groups_of = |size| {
            let sizes = self.raw.info(UR_DEVICE_INFO_SUB_GROUP_SIZES_INTEL);
            matches!(sizes, Ok(Some(Info::Numbers(sizes))) if sizes.contains(&size))
        };
        let is_too_large = |sizes: &Vec<usize>| {
            sizes.iter().fold(1, |items: usize, &size| items.saturating_mul(size))
                > self.description().max_group_size
        };
        if let Some(size) = image.required_sub_group_size().filter(|&size| !has_sub_groups_of(size)) {
            return Err(format!("it requires sub-groups of {size}"));
        }
        if let Some(sizes) = image.required_group_size().filter(is_too_large) {
            return Err(format!("it requires work-groups of {sizes:?}"));
        }
        Ok(())
    }
}

/// The image's kernels, if they require a work-group size in three dimensions.
fn required_boxes(image: Image) -> Metadata {
    let Some(&[x, y, z]) = image.required_group_size().as_deref() else { return Metadata::default() };
    let kernel = KernelMetadata { required_group_size: Some([x, y, z]), ..KernelMetadata::default() };
    let kernels = image.kernels().map(|name| (name.to_string_lossy().into(), kernel)).collect();
    Metadata { kernels, ..Metadata::default() }
}

/// Leaves out the devices that would break a program which has not asked for them.
fn hide_unfit<B: Backend>(devices: &mut Vec<DeviceRef<B>>) {
    let is_run = env::flag(IS_RUN);
    let mut is_told = false;
    devices.retain(|device| {
        let check = |image| device.check_any_kernel(image);
        let outcome = match (device.is_gpu(), device.translates()) {
            (false, false) => Ok(()),
            (true, true) if !is_run && client::may_use_onemkl() => Err("it uses oneMKL".into()),
            (true, _) if !is_run => images::every_kernel_runs(|image| device.check_every_kernel(image)),
            // A program that has yet to import dpnp will bring only SPIR-V.
            (true, true) if client::may_use_onemkl() => images::any_kernel_runs(check)
                .unwrap_or_else(|| device.check_spirv().map_err(|why| why.to_string())),
            _ => images::any_kernel_runs(check).unwrap_or(Ok(())),
        };
        let Err(why) = outcome else { return true };
        let name = &device.description().name;
        if is_run && !std::mem::replace(&mut is_told, true) {
            tell_user(format_args!(
                "{name} is hidden from this program, as it can run none of its kernels: {why}"
            ));
        } else {
            crate::log(Level::Info, format_args!("{name} is hidden from this program: {why}"));
        }
        false
    });
}

fn add_aliases<B: Backend>(devices: &[DeviceRef<B>]) -> std::io::Result<()> {
    let Some(first) = devices.iter().find(|device| device.translates() && device.has(Features::SPIRV)) else {
        return Ok(());
    };
    let (target, count, devices) = (first.description().targets[0], devices.len(), devices.to_vec());
    let suits = move |image| devices.iter().map(|device| device.check_image(image).is_ok()).collect();
    images::register_aliases(Devices { target, count, suits: Box::new(suits) })
}

/// The targets to take from those that libsycl offers, best first.
pub fn wanted_targets<B: Backend>(device: DeviceRef<B>) -> impl Iterator<Item = &'static CStr> {
    let shown = device.platform.shown.get().map_or(&[][..], Vec::as_slice);
    let takes_demoted =
        shown.iter().position(|root| root.same_root(device)).is_some_and(images::takes_demoted);
    let demoted = takes_demoted.then_some(UR_DEVICE_BINARY_TARGET_UNKNOWN);
    demoted.into_iter().chain(device.description().targets.iter().copied())
}

/// The SPIR-V that a binary stands for, if it is an alias.
pub fn aliased_code<B: Backend>(device: DeviceRef<B>, binary: &[u8]) -> crate::Result<Option<SpirvCode>> {
    let aliased =
        images::aliased(binary).transpose().map_err(|why| Error::new(UR_RESULT_ERROR_INVALID_BINARY, why))?;
    Ok(aliased.map(|Aliased { modules, constant_buffer, constant_buffer_is_declared }| {
        tell_of_onemkl(device);
        SpirvCode {
            modules: modules.iter().map(|module| module.to_vec().into()).collect(),
            constant_buffer,
            constant_buffer_is_declared,
        }
    }))
}

/// Tells of what will fail on a device that the program has begun to use. For a missing image, libsycl would
/// only say that it found no such kernel.
pub fn warn_on_first_use<B: Backend>(device: DeviceRef<B>) {
    // No thread waits for the check, which takes the dynamic linker's lock. A library's constructor holds that.
    static IS_CHECKED: AtomicBool = AtomicBool::new(false);
    if IS_CHECKED.swap(true, Relaxed) || !device.translates() || !has_libsycl() {
        return;
    }
    tell_of_onemkl(device);
    if let Some(Err(why)) = images::any_kernel_runs(|image| device.check_any_kernel(image)) {
        let (name, backend) = (&device.description().name, B::NAME);
        let advice = format!("To leave the device out, set {SELECTOR}='!{backend}:*'");
        crate::log(
            Level::Warning,
            format_args!("{name} can run none of this program's kernels: {why}. {advice}"),
        );
    }
}

fn tell_of_onemkl<B: Backend>(device: DeviceRef<B>) {
    static TOLD: Once = Once::new();
    if !TOLD.is_completed() && device.is_gpu() && client::has_onemkl() {
        TOLD.call_once(|| {
            let driver = client::unused_cpu_driver();
            let step = driver.map(|file| format!(". If no CPU is found, set OCL_ICD_FILENAMES={}", file.display()));
            tell_user(format_args!(
                "oneMKL's matrix products, FFTs and solvers (in dpnp: matmul, fft and linalg) do not run on {}. Use \
                 the CPU for those: device=\"cpu\" in dpnp, or {SELECTOR}=opencl:cpu for the whole program{}",
                device.description().name,
                step.unwrap_or_default()
            ))
        });
    }
}
