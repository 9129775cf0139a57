//! Bindless images. The OpenCL runtime cannot compile kernels that use them, so host kernels run instead.

use std::ffi::c_void;

use ferrule_kernels::{HostKernel, Machine, State, on_machine, programs};
use level_zero_sys::*;

use crate::config::Device;
use crate::failure::{CallResult, Failure, accept_if, require};
use crate::ffi::chained;
use crate::image::{Bindless, Image, Storage};
use crate::kernel::Argument;
use crate::opencl::{number, runtime};
use crate::scheduler::Work;
use crate::{Driver, memory};

/// An image's offset is its handle times this, so that neither passes for the other.
const SLOT_BYTES: usize = 256;

type Texel = [f32; 4];

/// The kernels of a module, if it is the test program that uses bindless images.
pub fn host_kernels_of(code: &[u8]) -> &'static [&'static HostKernel] {
    let host_kernels = programs::BINDLESS.kernels;
    let name = host_kernels[0].name.to_bytes();
    if code.windows(name.len()).any(|bytes| bytes == name) { host_kernels } else { &[] }
}

/// The one image that a launch reads.
struct Texture {
    texels: Vec<Texel>,
    size: [usize; 2],
    sampler: ze_sampler_desc_t,
}

impl Texture {
    fn texel(&self, at: [i32; 2]) -> Texel {
        let [x, y] = [0, 1].map(|axis| {
            let (at, length) = (at[axis], self.size[axis] as i32);
            let inside = match self.sampler.addressMode {
                ZE_SAMPLER_ADDRESS_MODE_REPEAT => at.rem_euclid(length),
                ZE_SAMPLER_ADDRESS_MODE_MIRROR => at.rem_euclid(2 * length).min((!at).rem_euclid(2 * length)),
                ZE_SAMPLER_ADDRESS_MODE_CLAMP => at.clamp(0, length - 1),
                _ => at,
            };
            (0..length).contains(&inside).then_some(inside as usize)
        });
        x.zip(y).map(|(x, y)| self.texels[y * self.size[0] + x]).unwrap_or_default()
    }
}

impl Machine for Texture {
    fn fetch_bindless(&self, _: u64, at: [i32; 2]) -> Texel {
        self.texel(at)
    }

    fn sample_bindless(&self, _: u64, at: [f32; 2]) -> Texel {
        let scale = if self.sampler.isNormalized == 0 { [1; 2] } else { self.size };
        // The two texels around the point on each axis, with their weights.
        let [xs, ys] = [0, 1].map(|axis| {
            let at = at[axis] * scale[axis] as f32;
            let at =
                if self.sampler.filterMode == ZE_SAMPLER_FILTER_MODE_LINEAR { at - 0.5 } else { at.floor() };
            let (first, past) = (at.floor() as i32, at - at.floor());
            [(first, 1.0 - past), (first + 1, past)]
        });
        let corners = xs.map(|(x, u)| ys.map(|(y, v)| self.texel([x, y]).map(|channel| channel * u * v)));
        std::array::from_fn(|channel| corners.as_flattened().iter().map(|texel| texel[channel]).sum())
    }
}

impl Driver {
    fn bindless(&self, image: ze_image_handle_t) -> CallResult<Bindless> {
        let bindless = self.images.get(image)?.bindless;
        bindless.ok_or(Failure::Misused(ZE_RESULT_ERROR_INVALID_ARGUMENT, "the image is not bindless".into()))
    }

    pub unsafe fn zeImageViewCreateExt(
        &mut self,
        _: ze_context_handle_t,
        device: ze_device_handle_t,
        desc: &ze_image_desc_t,
        image: ze_image_handle_t,
        out: &mut ze_image_handle_t,
    ) -> CallResult {
        self.bindless(image)?;
        let over = chained::<ze_image_pitched_exp_desc_t>(desc.pNext);
        require!(over.is_none(), ZE_RESULT_ERROR_INVALID_ARGUMENT, "a view has no memory of its own");
        let view = Image { bindless: Bindless::of(desc)?, ..self.images.get(image)?.clone() };
        let shape = |desc: &ze_image_desc_t| (desc.type_, desc.format.layout, desc.width, desc.height);
        let is_alike = view.device == Device::of(device)? && shape(desc) == shape(&view.desc);
        accept_if!(is_alike, ZE_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT, "the view differs from its image");
        *out = self.create(|driver| &mut driver.images, image, view);
        Ok(())
    }

    pub fn zeContextMakeImageResident(
        &mut self,
        _: ze_context_handle_t,
        _: ze_device_handle_t,
        image: ze_image_handle_t,
    ) -> CallResult {
        self.images.get_mut(image)?.bindless.iter_mut().for_each(|bindless| bindless.is_resident = true);
        Ok(())
    }

    pub fn zeImageGetDeviceOffsetExp(&mut self, image: ze_image_handle_t, out: &mut u64) -> CallResult {
        *out = (image.0 * SLOT_BYTES) as u64;
        self.bindless(image).map(drop)
    }

    /// The image that the launch reads, which is its second argument, and its work.
    pub fn host_kernel_launch(
        &self,
        host_kernel: &'static HostKernel,
        arguments: Vec<Argument>,
        global_offset: [usize; 3],
        global_size: [usize; 3],
    ) -> CallResult<(ze_image_handle_t, Work)> {
        let Argument::Value(offset) = &arguments[1] else { unreachable!("a handle is a value") };
        let (handle, code) =
            (ze_image_handle_t(number(offset) / SLOT_BYTES), ZE_RESULT_ERROR_INVALID_ARGUMENT);
        let (Image { storage, device, desc, .. }, bindless) =
            (self.images.get(handle)?.clone(), self.bindless(handle)?);
        require!(bindless.is_resident, code, "the bindless image is not resident");
        let can_read =
            (desc.type_, desc.format.layout) == (ZE_IMAGE_TYPE_2D, ZE_IMAGE_FORMAT_LAYOUT_32_32_32_32);
        require!(can_read, code, "the kernel reads a 2D image of four floats");
        let size = [desc.width as usize, desc.height as usize];
        if let Storage::Usm(rows) = storage {
            let end = rows.start + rows.pitch * (size[1] - 1) + size[0] * size_of::<Texel>();
            self.require_reach(rows.context, device, rows.start..end)?;
        }
        let runtime = runtime()?;
        let work = move || {
            let mut texels = vec![Texel::default(); size[0] * size[1]];
            match &storage {
                Storage::Opaque(image) => {
                    let (origin, region, into) =
                        ([0; 3], [size[0], size[1], 1], texels.as_mut_ptr().expose_provenance());
                    let (read, origin, region) =
                        (runtime.cl.clEnqueueReadImage, origin.as_ptr(), region.as_ptr());
                    // SAFETY: the vector has room for the whole image, and `run` waits for the read.
                    runtime.run(|queue| unsafe {
                        read(queue, image.0, 0, origin, region, 0, 0, into, 0, 0, 0)
                    })?;
                }
                Storage::Usm(rows) => {
                    for (y, row) in texels.chunks_mut(size[0]).enumerate() {
                        let from = memory::pointer(rows.start + y * rows.pitch);
                        // SAFETY: the row is aligned and inside its allocation, which outlives the image.
                        unsafe { row.as_mut_ptr().copy_from(from, row.len()) };
                    }
                }
            }
            let slot = |argument: &Argument| match argument {
                Argument::Value(bytes) => bytes.as_ptr().cast_mut().cast(),
                Argument::Pointer(address) => memory::pointer(*address),
                _ => unreachable!("the host kernels take only these"),
            };
            let slots: Vec<*mut c_void> = arguments.iter().map(slot).collect();
            let [width, height, depth] = global_size;
            on_machine(&Texture { texels, size, sampler: bindless.sampler.unwrap_or_default() }, || {
                for item in 0..width * height * depth {
                    let place = [item % width, item / width % height, item / width / height];
                    let global_id = [0, 1, 2].map(|axis| global_offset[axis] + place[axis]);
                    let state = State { global_id, global_size, global_offset, ..State::default() };
                    // SAFETY: each slot was checked against its parameter when it was set.
                    unsafe { (host_kernel.entry)(slots.as_ptr(), &state) };
                }
            });
            Ok(())
        };
        Ok((handle, Box::new(work)))
    }
}
