//! Bindless images.

use std::cell::Cell;
use std::ffi::c_void;

use ferrule_abi::*;
use ferrule_kernels::host_kernels::{FETCH_BINDLESS, SAMPLE_BINDLESS};

use super::case::Case;
use super::features::Feature;
use super::helpers::{assert_same, cases};
use super::image::{FLOATS, SIDE, Sampling, Texel, square, texels};
use crate::api::codes::{INVALID_IMAGE_SIZE, INVALID_SIZE, INVALID_USM_SIZE, INVALID_VALUE};
use crate::api::{
    Call, Test, Usm, call, made, refuses, slot, source, target,
    urBindlessImagesGetImageMemoryHandleTypeSupportExp, urBindlessImagesGetImageSampledHandleSupportExp,
    urBindlessImagesGetImageUnsampledHandleSupportExp, urBindlessImagesImageAllocateExp,
    urBindlessImagesImageCopyExp, urBindlessImagesImageFreeExp, urBindlessImagesImageGetInfoExp,
    urBindlessImagesMipmapFreeExp, urBindlessImagesMipmapGetLevelExp, urBindlessImagesSampledImageCreateExp,
    urBindlessImagesSampledImageHandleDestroyExp, urBindlessImagesUnsampledImageCreateExp,
    urBindlessImagesUnsampledImageHandleDestroyExp, urUSMPitchedAllocExp, value,
};

pub const CASES: &[Case] = cases![
    says_which_images_it_has.needs(&BINDLESS),
    memory_describes_itself.needs(&BINDLESS),
    is_copied_in_parts.needs(&BINDLESS),
    is_fetched_by_a_kernel.needs(&BINDLESS),
    is_sampled_by_a_kernel.needs(&BINDLESS),
    lies_over_pitched_usm.needs(&OVER_USM),
    has_mipmap_levels.needs(&MIPMAPS),
];

static BINDLESS: Feature = Feature::new(
    "bindless images",
    |t| t.says(UR_DEVICE_INFO_BINDLESS_IMAGES_SUPPORT_EXP),
    |t| allocation(t, &square(), &slot()).unsupported(),
);

static OVER_USM: Feature = Feature::new(
    "bindless images over USM",
    |t| t.says(UR_DEVICE_INFO_BINDLESS_IMAGES_2D_USM_SUPPORT_EXP),
    |t| {
        let (ask, desc) = (
            urBindlessImagesGetImageSampledHandleSupportExp::default(),
            ur_image_desc_t { rowPitch: 512, ..square() },
        );
        assert!(!BINDLESS.is_in(t) || !offers(t, ask, UR_EXP_IMAGE_MEM_TYPE_USM_POINTER, &desc));
    },
);

static MIPMAPS: Feature = Feature::new(
    "mipmaps",
    |t| t.says(UR_DEVICE_INFO_MIPMAP_SUPPORT_EXP),
    |t| allocation(t, &ur_image_desc_t { numMipLevel: 2, ..square() }, &slot()).unsupported(),
);

const ROW: usize = SIDE * size_of::<Texel>();

/// One end of a copy: an address or an image's memory, and its shape.
type Place = (usize, ur_image_desc_t);

fn allocation(t: &Test, desc: &ur_image_desc_t, out: &Cell<usize>) -> urBindlessImagesImageAllocateExp {
    t.at(call!(urBindlessImagesImageAllocateExp { pImageFormat: &FLOATS, pImageDesc: desc, phImageMem: out }))
}

fn allocate(t: &Test, desc: ur_image_desc_t) -> Place {
    (made(|out| allocation(t, &desc, out).strict()), desc)
}

fn free(t: &Test, (memory, _): Place) {
    t.at(call!(urBindlessImagesImageFreeExp { hImageMem: memory })).strict().ok();
}

fn on_host(texels: *mut c_void) -> Place {
    (texels.expose_provenance(), ur_image_desc_t { rowPitch: ROW, ..square() })
}

/// Copies a square of `side` texels from `from` at (a, a) to `to` at (b, b).
fn transfer(
    t: &Test,
    direction: ur_exp_image_copy_flag_t,
    from: Place,
    to: Place,
    [a, b]: [u64; 2],
    side: u64,
) {
    let stype = UR_STRUCTURE_TYPE_EXP_IMAGE_COPY_REGION;
    let region = call!(ur_exp_image_copy_region_t {
        stype,
        srcOffset: [a, a, 0],
        dstOffset: [b, b, 0],
        copyExtent: [side, side, 1]
    });
    let (queue, region) = (t.queue(), Cell::new(region));
    let copy = call!(urBindlessImagesImageCopyExp {
        pSrc: std::ptr::with_exposed_provenance::<c_void>(from.0),
        pDst: std::ptr::with_exposed_provenance_mut::<c_void>(to.0),
        pSrcImageDesc: &from.1,
        pDstImageDesc: &to.1,
        pSrcImageFormat: &FLOATS,
        pDstImageFormat: &FLOATS,
        pCopyRegion: &region,
        imageCopyFlags: direction,
    });
    queue.submit(queue.on(copy).strict(), &[]).wait();
}

fn upload(t: &Test, to: Place, contents: &[Texel]) -> Place {
    transfer(t, UR_EXP_IMAGE_COPY_FLAG_HOST_TO_DEVICE, on_host(source(contents)), to, [0, 0], SIDE as u64);
    to
}

fn download(t: &Test, from: Place) -> Vec<Texel> {
    let mut contents = vec![Texel::default(); SIDE * SIDE];
    transfer(
        t,
        UR_EXP_IMAGE_COPY_FLAG_DEVICE_TO_HOST,
        from,
        on_host(target(&mut contents)),
        [0, 0],
        SIDE as u64,
    );
    contents
}

/// The answer of one of the three queries of support.
fn offers(t: &Test, ask: impl Call, memory: ur_exp_image_mem_type_t, desc: *const ur_image_desc_t) -> bool {
    let ask = t.at(ask).with("pImageFormat", std::ptr::from_ref(&FLOATS)).with("pImageDesc", desc);
    let ask = ask.with::<Raw<ur_exp_image_mem_type_t>>("imageMemHandleType", memory.into());
    made(|out: &Cell<ur_bool_t>| ask.with("pSupportedRet", out.as_ptr()).strict()) != 0
}

fn says_which_images_it_has(t: &Test) {
    for (width, wanted) in [(SIDE, true), (1 << 30, false)] {
        let (opaque, desc) = (UR_EXP_IMAGE_MEM_TYPE_OPAQUE_HANDLE, ur_image_desc_t { width, ..square() });
        let answers = [
            offers(t, urBindlessImagesGetImageMemoryHandleTypeSupportExp::default(), opaque, &desc),
            offers(t, urBindlessImagesGetImageUnsampledHandleSupportExp::default(), opaque, &desc),
            offers(t, urBindlessImagesGetImageSampledHandleSupportExp::default(), opaque, &desc),
        ];
        assert_eq!(answers, [wanted; 3], "memory, unsampled and sampled, for a width of {width}");
    }
}

fn about(t: &Test, memory: usize, property: ur_image_info_t) -> urBindlessImagesImageGetInfoExp {
    t.at(call!(urBindlessImagesImageGetInfoExp { hImageMem: memory, propName: property }))
}

fn memory_describes_itself(t: &Test) {
    let image = allocate(t, ur_image_desc_t { width: 7, ..square() });
    about(t, image.0, UR_IMAGE_INFO_WIDTH).strict().is(7_usize);
    about(t, image.0, UR_IMAGE_INFO_HEIGHT).is(SIDE);
    about(t, image.0, UR_IMAGE_INFO_FORMAT).is([FLOATS.channelOrder.0, FLOATS.channelType.0]);
    free(t, image);
    allocation(t, &ur_image_desc_t { width: 1 << 30, ..square() }, &slot()).fails(INVALID_IMAGE_SIZE);
}

fn is_copied_in_parts(t: &Test) {
    let (contents, mut wanted) = (texels(SIDE * SIDE), vec![[9.0; 4]; SIDE * SIDE]);
    let (first, second) =
        (upload(t, allocate(t, square()), &contents), upload(t, allocate(t, square()), &wanted));
    transfer(t, UR_EXP_IMAGE_COPY_FLAG_DEVICE_TO_DEVICE, first, second, [1, 2], 2);
    [5, 6, 9, 10].into_iter().for_each(|index| wanted[index + 5] = contents[index]);
    assert_same(&download(t, second), &wanted, "the second image");
    [first, second].into_iter().for_each(|image| free(t, image));
}

fn is_fetched_by_a_kernel(t: &Test) {
    let (image, out) =
        (upload(t, allocate(t, square()), &texels(SIDE * SIDE)), t.zeros::<Texel>(SIDE * SIDE));
    let create = call!(urBindlessImagesUnsampledImageCreateExp {
        hImageMem: image.0,
        pImageFormat: &FLOATS,
        pImageDesc: &image.1
    });
    let handle: usize = made(|out| t.at(create).with("phImage", out.as_ptr()).strict());
    t.queue().run(&t.launch(&FETCH_BINDLESS, &[(&out).into(), value(handle)], &[SIDE, SIDE]));
    assert_same(&t.read(&out), &texels(SIDE * SIDE), "the texels");
    t.at(call!(urBindlessImagesUnsampledImageHandleDestroyExp { hImage: handle })).strict().ok();
    free(t, image);
}

fn check_sampling(t: &Test, (memory, desc): Place, sampling: &Sampling) {
    let out = t.zeros::<Texel>(SIDE * SIDE);
    let create = t.at(call!(urBindlessImagesSampledImageCreateExp {
        hImageMem: memory,
        pImageFormat: &FLOATS,
        pImageDesc: &desc,
        pSamplerDesc: &sampling.desc,
    }));
    let handle: usize = made(|out| create.with("phImage", out.as_ptr()).strict());
    let args = [(&out).into(), value(handle), value(sampling.scale), value(sampling.shift)];
    t.queue().run(&t.launch(&SAMPLE_BINDLESS, &args, &[SIDE, SIDE]));
    sampling.check(&t.read(&out));
    t.at(call!(urBindlessImagesSampledImageHandleDestroyExp { hImage: handle })).strict().ok();
}

fn is_sampled_by_a_kernel(t: &Test) {
    let image = upload(t, allocate(t, square()), &texels(SIDE * SIDE));
    Sampling::all().iter().for_each(|sampling| check_sampling(t, image, sampling));
    free(t, image);
}

fn lies_over_pitched_usm(t: &Test) {
    let (address, pitch) = (slot(), slot());
    let allocate = call!(urUSMPitchedAllocExp { widthInBytes: ROW, height: SIDE, elementSizeBytes: 16 });
    let allocate = t.at(call!(urUSMPitchedAllocExp { ppMem: &address, pResultPitch: &pitch, ..allocate }));
    refuses!(allocate.strict(), INVALID_USM_SIZE, widthInBytes = 0);
    refuses!(allocate, INVALID_USM_SIZE, height = 1_usize << 60);
    allocate.ok();
    let (pitch, alignment): (usize, u32) = (pitch.get(), t.info(UR_DEVICE_INFO_IMAGE_PITCH_ALIGN_EXP));
    assert!(pitch >= ROW && pitch.is_multiple_of(alignment as usize), "a pitch of {pitch}");
    let memory = Usm::<u8>::adopt(t, address.get(), pitch * SIDE);

    let image = upload(
        t,
        (memory.at(0).addr(), ur_image_desc_t { rowPitch: pitch, ..square() }),
        &texels(SIDE * SIDE),
    );
    assert_same(&t.queue().read_at(memory.at(pitch), SIDE), &texels(2 * SIDE)[SIDE..], "the second row");
    check_sampling(t, image, &Sampling::all()[1]);

    let too_high = ur_image_desc_t { height: 64 * SIDE, ..image.1 };
    let create = call!(urBindlessImagesUnsampledImageCreateExp { hImageMem: image.0, pImageFormat: &FLOATS });
    refuses!(t.at(create), [INVALID_SIZE, INVALID_IMAGE_SIZE], pImageDesc = &too_high, phImage = &slot());
}

fn has_mipmap_levels(t: &Test) {
    let (mipmap, _) =
        allocate(t, ur_image_desc_t { width: 2 * SIDE, height: 2 * SIDE, numMipLevel: 2, ..square() });
    let get = t.at(call!(urBindlessImagesMipmapGetLevelExp { hImageMem: mipmap, mipmapLevel: 1 }));
    let level = made(|out| call!(urBindlessImagesMipmapGetLevelExp { phImageMem: out, ..get }).strict());
    about(t, level, UR_IMAGE_INFO_WIDTH).is(SIDE);
    let contents = texels(SIDE * SIDE);
    assert_same(&download(t, upload(t, (level, square()), &contents)), &contents, "the second level");
    refuses!(get, INVALID_VALUE, mipmapLevel = 2, phImageMem = &slot());
    t.at(call!(urBindlessImagesMipmapFreeExp { hMem: mipmap })).strict().ok();
}
