//! Images and samplers.

use std::cell::Cell;
use std::ffi::c_void;

use ferrule_abi::*;
use ferrule_kernels::host_kernels::{READ_FLOAT_IMAGE, READ_INT_IMAGE, READ_UINT_IMAGE, SAMPLE_IMAGE};

use super::case::Case;
use super::features::Feature;
use super::helpers::{assert_same, cases};
use crate::api::codes::{
    INVALID_ENUMERATION, INVALID_HOST_PTR, INVALID_IMAGE_FORMAT_DESCRIPTOR, INVALID_IMAGE_SIZE,
    INVALID_KERNEL_ARGUMENT_INDEX, INVALID_MEM_OBJECT, INVALID_SIZE, UNSUPPORTED_IMAGE_FORMAT,
};
use crate::api::{
    Arg, Call, Mem, Null, Owned, Pass, Queue, Sampler, Test, call, query, refuses, slot, source, target,
    urEnqueueMemImageCopy, urEnqueueMemImageRead, urEnqueueMemImageWrite, urKernelSetArgSampler,
    urMemImageCreate, urSamplerCreate, value,
};

pub const CASES: &[Case] = cases![
    describes_itself.needs(&IMAGES),
    creation_refuses_bad_arguments.needs(&IMAGES),
    is_read_written_and_copied.needs(&IMAGES),
    commands_stay_in_bounds.needs(&IMAGES),
    takes_only_formats_that_a_kernel_reads_right.needs(&IMAGES),
    sampler_describes_itself.needs(&IMAGES),
    is_sampled_by_a_kernel.needs(&IMAGES),
];

pub static IMAGES: Feature = Feature::new(
    "images and samplers",
    |t| t.says(UR_DEVICE_INFO_IMAGE_SUPPORT),
    |t| create(t, &FLOATS, &square(), Null.pass(), &slot()).unsupported(),
);

pub type Texel = [f32; 4];

/// The width and height of the image that kernels read.
pub const SIDE: usize = 4;

pub const FLOATS: ur_image_format_t = format(UR_IMAGE_CHANNEL_ORDER_RGBA, UR_IMAGE_CHANNEL_TYPE_FLOAT);

const fn format(order: ur_image_channel_order_t, channel: ur_image_channel_type_t) -> ur_image_format_t {
    ur_image_format_t { channelOrder: Raw::new(order as u32), channelType: Raw::new(channel as u32) }
}

fn desc(kind: ur_mem_type_t, [width, height, depth]: [usize; 3]) -> ur_image_desc_t {
    call!(ur_image_desc_t { stype: UR_STRUCTURE_TYPE_IMAGE_DESC, r#type: kind, width, height, depth })
}

pub fn square() -> ur_image_desc_t {
    desc(UR_MEM_TYPE_IMAGE2D, [SIDE, SIDE, 1])
}

pub fn texels(count: usize) -> Vec<Texel> {
    (0..count).map(|index| [0.0, 0.25, 100.0, -7.0].map(|channel| channel + index as f32)).collect()
}

fn create(
    t: &Test,
    format: &ur_image_format_t,
    desc: &ur_image_desc_t,
    host: *mut c_void,
    out: &Cell<ur_mem_handle_t>,
) -> urMemImageCreate {
    let copied = if host.is_null() { 0 } else { UR_MEM_FLAG_ALLOC_COPY_HOST_POINTER as u32 };
    let flags = UR_MEM_FLAG_READ_WRITE as u32 | copied;
    t.at(call!(urMemImageCreate { flags, pImageFormat: format, pImageDesc: desc, pHost: host, phMem: out }))
}

pub fn image(t: &Test, desc: &ur_image_desc_t, contents: &[Texel]) -> Mem {
    Mem::new(|out| create(t, &FLOATS, desc, source(contents), out))
}

fn describes_itself(t: &Test) {
    let image = image(t, &desc(UR_MEM_TYPE_IMAGE3D, [5, 3, 2]), &texels(30));
    query(&image, UR_IMAGE_INFO_FORMAT).strict().is([FLOATS.channelOrder.0, FLOATS.channelType.0]);
    let sizes = [UR_IMAGE_INFO_ELEMENT_SIZE, UR_IMAGE_INFO_WIDTH, UR_IMAGE_INFO_HEIGHT, UR_IMAGE_INFO_DEPTH];
    assert_eq!(sizes.map(|size| query(&image, size).value::<usize>()), [16, 5, 3, 2]);
    assert!(query(&image, UR_IMAGE_INFO_ROW_PITCH).value::<usize>() >= 5 * 16);
    query(&image, UR_MEM_INFO_CONTEXT).is(t.context.0);
    image.counts_references();
}

fn creation_refuses_bad_arguments(t: &Test) {
    let (good, out) = (square(), slot());
    let create = create(t, &FLOATS, &good, Null.pass(), &out).strict();
    refuses!(create, INVALID_HOST_PTR, flags = UR_MEM_FLAG_USE_HOST_POINTER);
    refuses!(create, INVALID_HOST_PTR, pHost = source(&texels(16)));
    for bad in [
        ur_image_desc_t { r#type: Raw::new(99), ..good },
        ur_image_desc_t { numMipLevel: 1, ..good },
        ur_image_desc_t { numSamples: 1, ..good },
        ur_image_desc_t { rowPitch: 64, ..good },
    ] {
        refuses!(create, INVALID_IMAGE_FORMAT_DESCRIPTOR, pImageDesc = &bad);
    }
    for width in [0, 1 << 40, 1 << 60] {
        refuses!(create, INVALID_IMAGE_SIZE, pImageDesc = &ur_image_desc_t { width, ..good });
    }
}

pub fn read(queue: &Queue, image: &Mem, size: [usize; 3]) -> Vec<Texel> {
    let (mut all, region) = (vec![Texel::default(); size.iter().product()], size.map(|size| size as u64));
    queue.push(call!(urEnqueueMemImageRead {
        hImage: image,
        blockingRead: true,
        region,
        pDst: target(&mut all)
    }));
    all
}

fn is_read_written_and_copied(t: &Test) {
    let queue = t.queue();
    for (kind, size) in
        [(UR_MEM_TYPE_IMAGE1D, [6, 1, 1]), (UR_MEM_TYPE_IMAGE2D, [6, 5, 1]), (UR_MEM_TYPE_IMAGE3D, [6, 5, 4])]
    {
        let (desc, count) = (desc(kind, size), size.iter().product());
        let (first, second) = (image(t, &desc, &texels(count)), image(t, &desc, &vec![[9.0; 4]; count]));
        assert_same(&read(&queue, &first, size), &texels(count), kind);

        // Two texels along each dimension that there is, from host rows of three and slices of nine.
        let (region, step) = (size.map(|size| size.min(2) as u64), size.map(|size| u64::from(size > 1)));
        let (new, slice) =
            (texels(100).split_off(70), if kind == UR_MEM_TYPE_IMAGE3D { 144_usize } else { 0 });
        let write = call!(urEnqueueMemImageWrite {
            hImage: &first,
            origin: step,
            region,
            rowPitch: 48,
            slicePitch: slice
        });
        queue.push(urEnqueueMemImageWrite { pSrc: source(&new), ..write });
        let copy =
            call!(urEnqueueMemImageCopy { hImageSrc: &first, hImageDst: &second, srcOrigin: step, region });
        queue.push(call!(urEnqueueMemImageCopy { dstOrigin: step.map(|step| 2 * step), ..copy }));

        let at = |index: usize| {
            let at = [index % size[0], index / size[0] % size[1], index / size[0] / size[1]];
            let [x, y, z] = [0, 1, 2].map(|axis| at[axis].wrapping_sub(2 * step[axis] as usize));
            if x < 2 && y < 2 && z < 2 { new[x + 3 * y + 9 * z] } else { [9.0; 4] }
        };
        assert_same(&read(&queue, &second, size), &(0..count).map(at).collect::<Vec<_>>(), kind);
    }
}

fn commands_stay_in_bounds(t: &Test) {
    let (queue, mut host, region) = (t.queue(), texels(16), [4_u64, 4, 1]);
    let (first, second, host) = (image(t, &square(), &host), image(t, &square(), &host), target(&mut host));
    let read = queue.on(call!(urEnqueueMemImageRead { hImage: &first, region, pDst: host })).strict();
    let write = queue.on(call!(urEnqueueMemImageWrite { hImage: &first, region, pSrc: host })).strict();
    let copy =
        queue.on(call!(urEnqueueMemImageCopy { hImageSrc: &first, hImageDst: &second, region })).strict();
    for origin in [[1, 0, 0], [0, 0, 1], [0, u64::MAX, 0]] {
        refuses!(read, INVALID_SIZE, origin = origin);
        refuses!(write, INVALID_SIZE, origin = origin);
        refuses!(copy, INVALID_SIZE, srcOrigin = origin);
        refuses!(copy, INVALID_SIZE, dstOrigin = origin);
    }
    refuses!(read, INVALID_SIZE, region = [4_u64, 0, 1]);
    refuses!(read, INVALID_MEM_OBJECT, hImage = &t.buffer(&texels(16)));
}

/// The bytes of a channel that holds a value made from `n`, and that value as a kernel reads it.
fn channel(kind: ur_image_channel_type_t, n: u8) -> (Vec<u8>, f64) {
    let (n, x) = (i32::from(n), f64::from(n));
    let (bits, size, value) = match kind {
        UR_IMAGE_CHANNEL_TYPE_UNORM_INT8 => (n, 1, x / 255.0),
        UR_IMAGE_CHANNEL_TYPE_UNORM_INT16 => (n * 257, 2, x / 255.0),
        UR_IMAGE_CHANNEL_TYPE_SNORM_INT8 => (-n, 1, -x / 127.0),
        UR_IMAGE_CHANNEL_TYPE_SNORM_INT16 => (-n * 256, 2, -x * 256.0 / 32767.0),
        UR_IMAGE_CHANNEL_TYPE_SIGNED_INT8 => (-n, 1, -x),
        UR_IMAGE_CHANNEL_TYPE_SIGNED_INT16 => (-n, 2, -x),
        UR_IMAGE_CHANNEL_TYPE_SIGNED_INT32 => (-n, 4, -x),
        UR_IMAGE_CHANNEL_TYPE_UNSIGNED_INT8 => (n, 1, x),
        UR_IMAGE_CHANNEL_TYPE_UNSIGNED_INT16 => (n, 2, x),
        UR_IMAGE_CHANNEL_TYPE_UNSIGNED_INT32 => (n, 4, x),
        UR_IMAGE_CHANNEL_TYPE_HALF_FLOAT => (0x3c00 + n * 8, 2, 1.0 + x / 128.0),
        _ => ((x as f32).to_bits() as i32, 4, x),
    };
    (bits.to_le_bytes()[..size].to_vec(), value)
}

fn takes_only_formats_that_a_kernel_reads_right(t: &Test) {
    // Where each stored channel goes among red, green, blue and alpha.
    let orders: [(_, &[usize]); 4] = [
        (UR_IMAGE_CHANNEL_ORDER_RGBA, &[0, 1, 2, 3]),
        (UR_IMAGE_CHANNEL_ORDER_BGRA, &[2, 1, 0, 3]),
        (UR_IMAGE_CHANNEL_ORDER_RG, &[0, 1]),
        (UR_IMAGE_CHANNEL_ORDER_R, &[0]),
    ];
    let packed = [
        UR_IMAGE_CHANNEL_TYPE_UNORM_SHORT_565,
        UR_IMAGE_CHANNEL_TYPE_UNORM_SHORT_555,
        UR_IMAGE_CHANNEL_TYPE_INT_101010,
    ];
    let kinds =
        (0..32).filter_map(ur_image_channel_type_t::from_number).filter(|kind| !packed.contains(kind));
    let (queue, out) = (t.queue(), t.zeros::<[u32; 4]>(SIDE * SIDE));
    for (kind, (order, places)) in kinds.flat_map(|kind| orders.map(|order| (kind, order))) {
        let (mut bytes, mut wanted) = (Vec::new(), vec![[0.0, 0.0, 0.0, 1.0]; SIDE * SIDE]);
        for (index, texel) in wanted.iter_mut().enumerate() {
            for &place in places {
                let (stored, value) = channel(kind, (4 * index + place + 1) as u8);
                bytes.extend(stored);
                texel[place] = value;
            }
        }
        let (format, desc, image) = (format(order, kind), square(), slot());
        let create = create(t, &format, &desc, source(&bytes), &image);
        if create.status() != Status::SUCCESS {
            let is_required = order == UR_IMAGE_CHANNEL_ORDER_RGBA && bytes.len() == 16 * wanted.len();
            create.fails(if is_required { UR_RESULT_SUCCESS } else { UNSUPPORTED_IMAGE_FORMAT });
            continue;
        }
        let (kernel, decode): (_, fn(u32) -> f64) = match format!("{kind:?}") {
            name if name.contains("UNSIGNED") => (&READ_UINT_IMAGE, f64::from),
            name if name.contains("SIGNED") => (&READ_INT_IMAGE, |bits| (bits as i32).into()),
            _ => (&READ_FLOAT_IMAGE, |bits| f32::from_bits(bits).into()),
        };
        let image: Mem = Owned(image.get());
        queue.push(&t.launch(kernel, &[(&out).into(), (&image).into()], &[SIDE, SIDE]));
        let got: Vec<_> = queue.read(&out).into_iter().map(|texel| texel.map(decode)).collect();
        assert_close(&got, &wanted, 0.001, (order, kind));
    }
}

#[track_caller]
fn assert_close<T: Copy + Into<f64>>(
    got: &[[T; 4]],
    wanted: &[[T; 4]],
    error: f64,
    what: impl std::fmt::Debug,
) {
    for (index, (got, wanted)) in got.iter().zip(wanted).enumerate() {
        let (got, wanted): ([f64; 4], [f64; 4]) = (got.map(Into::into), wanted.map(Into::into));
        let is_close = got.iter().zip(wanted).all(|(got, wanted)| (got - wanted).abs() <= error);
        assert!(is_close, "{what:?}: texel {index} is {got:?}, not {wanted:?}");
    }
}

/// A way to sample the square image: the item at (x, y) samples at (x, y) * scale + shift.
pub struct Sampling {
    pub desc: ur_sampler_desc_t,
    pub scale: f32,
    pub shift: f32,
    /// The two texels, along one axis, whose mean the item at this place gets.
    neighbours: fn(usize) -> [usize; 2],
}

impl Sampling {
    pub fn all() -> [Self; 3] {
        let desc =
            |normalized: bool, addressing: ur_sampler_addressing_mode_t, filter: ur_sampler_filter_mode_t| {
                let stype = UR_STRUCTURE_TYPE_SAMPLER_DESC;
                call!(ur_sampler_desc_t {
                    stype,
                    normalizedCoords: normalized,
                    addressingMode: addressing,
                    filterMode: filter
                })
            };
        let (clamp, repeat) = (UR_SAMPLER_ADDRESSING_MODE_CLAMP_TO_EDGE, UR_SAMPLER_ADDRESSING_MODE_REPEAT);
        let (nearest, linear) = (UR_SAMPLER_FILTER_MODE_NEAREST, UR_SAMPLER_FILTER_MODE_LINEAR);
        [
            Self {
                desc: desc(false, clamp, nearest),
                scale: 1.0,
                shift: 1.5,
                neighbours: |at| [(at + 1).min(3); 2],
            },
            Self {
                desc: desc(false, clamp, linear),
                scale: 1.0,
                shift: 1.0,
                neighbours: |at| [at, (at + 1).min(3)],
            },
            Self {
                desc: desc(true, repeat, nearest),
                scale: 0.25,
                shift: 0.625,
                neighbours: |at| [(at + 2) % 4; 2],
            },
        ]
    }

    #[track_caller]
    pub fn check(&self, got: &[Texel]) {
        let image = texels(SIDE * SIDE);
        let sample = |index: usize| {
            let (columns, rows) = ((self.neighbours)(index % SIDE), (self.neighbours)(index / SIDE));
            let four = rows.map(|row| columns.map(|column| image[row * SIDE + column]));
            [0, 1, 2, 3]
                .map(|channel| four.as_flattened().iter().map(|texel| texel[channel]).sum::<f32>() / 4.0)
        };
        assert_close(got, &(0..SIDE * SIDE).map(sample).collect::<Vec<_>>(), 0.05, self.desc);
    }
}

pub fn sampler(t: &Test, desc: &ur_sampler_desc_t) -> Sampler {
    Sampler::new(|out| t.at(call!(urSamplerCreate { pDesc: desc, phSampler: out })).strict())
}

fn sampler_describes_itself(t: &Test) {
    for Sampling { desc, .. } in Sampling::all() {
        let sampler = sampler(t, &desc);
        query(&sampler, UR_SAMPLER_INFO_CONTEXT).strict().is(t.context.0);
        query(&sampler, UR_SAMPLER_INFO_NORMALIZED_COORDS).is(ur_bool_t::from(desc.normalizedCoords));
        query(&sampler, UR_SAMPLER_INFO_ADDRESSING_MODE).is(desc.addressingMode);
        query(&sampler, UR_SAMPLER_INFO_FILTER_MODE).is(desc.filterMode);
        sampler.counts_references();
        let bad = ur_sampler_desc_t { filterMode: Raw::new(99), ..desc };
        t.at(call!(urSamplerCreate { pDesc: &bad, phSampler: &slot() })).fails(INVALID_ENUMERATION);
    }
}

fn is_sampled_by_a_kernel(t: &Test) {
    let (queue, image, out) =
        (t.queue(), image(t, &square(), &texels(SIDE * SIDE)), t.zeros::<Texel>(SIDE * SIDE));
    for sampling in Sampling::all() {
        let sampler = sampler(t, &sampling.desc);
        let args = [
            (&out).into(),
            (&image).into(),
            Arg::Sampler(sampler.0),
            value(sampling.scale),
            value(sampling.shift),
        ];
        let launch = t.launch(&SAMPLE_IMAGE, &args, &[SIDE, SIDE]);
        queue.push(&launch);
        sampling.check(&queue.read(&out));
        let set = call!(urKernelSetArgSampler { hKernel: &launch.kernel, argIndex: 2, hArgValue: &sampler });
        refuses!(set.strict(), INVALID_KERNEL_ARGUMENT_INDEX, argIndex = u32::MAX);
    }
}
