//! The structures that the compiler's offload wrapper writes into a program, and passes to `__sycl_register_lib`.

use std::borrow::Cow;
use std::ffi::{CStr, c_char};
use std::io::Read;
use std::{ptr, slice};

use ferrule_abi::UR_DEVICE_BINARY_TARGET_SPIRV64;
use ferrule_spirv::BufferedConstant;
use ruzstd::decoding::StreamingDecoder;

pub const DEAD_ARGUMENTS: &CStr = c"SYCL/kernel param opt";
pub const EXPORTS: &CStr = c"SYCL/exported symbols";
pub const IMPORTS: &CStr = c"SYCL/imported symbols";
pub const VIRTUAL_FUNCTIONS: &CStr = c"SYCL/virtual functions";
const CONSTANTS: &CStr = c"SYCL/specialization constants";
const MISCELLANY: &CStr = c"SYCL/misc properties";
const REQUIREMENTS: &CStr = c"SYCL/device requirements";

const KIND_SYCL: u8 = 4;
pub const FORMAT_NATIVE: u8 = 1;
const FORMAT_ZSTD: u8 = 4;

/// A list of images, all for one target. A program or library can have any number of these.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Descriptor {
    version: u16,
    count: u16,
    padding: u32,
    images: *const Head,
    host_entries: [usize; 2],
}

/// How an image starts. Version 2 has two more words before its [`Tail`] than version 3.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Head {
    version: u16,
    kind: u8,
    pub format: u8,
    padding: u32,
    pub target: *const c_char,
}

/// How an image ends.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Tail {
    bytes: Span<u8>,
    pub entries: Span<usize>,
    pub property_sets: Span<PropertySet>,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Span<T>(*const T, *const T);

#[repr(C)]
#[derive(Clone, Copy)]
pub struct PropertySet {
    name: *const c_char,
    pub properties: Span<Property>,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Property {
    name: *const c_char,
    pub bytes: *const u8,
    kind: u32,
    /// The count of `bytes`, or else the value itself.
    size: usize,
}

/// One image. It and all that it gives are valid while its library stays loaded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Image(*const Head);

// SAFETY: an image is constant data.
unsafe impl Send for Image {}

/// A kernel or an exported function of an image.
pub struct Entry {
    pub name: &'static CStr,
    pub words: &'static [usize],
}

impl Descriptor {
    /// The first word of a descriptor, but for its count.
    pub fn may_start_with(word: usize) -> bool {
        word & !0xffff_0000 == 1
    }

    pub fn new(images: *const Head, count: usize) -> Self {
        Self { version: 1, count: count as u16, padding: 0, images, host_entries: [0; 2] }
    }

    /// The images, if these words are a descriptor and not other data.
    ///
    /// # Safety
    /// `holds` must be true only of an address and a size that lie in one loaded library.
    pub unsafe fn images(self, holds: impl Fn(usize, usize) -> bool) -> Option<Vec<Image>> {
        let head = |head: *const Head| {
            // SAFETY: the library holds these bytes.
            let head =
                (head.is_aligned() && holds(head.addr(), size_of::<Head>())).then(|| unsafe { *head })?;
            (head.kind == KIND_SYCL && holds(head.target.addr(), 1)).then_some(head)
        };
        // This comes first, as following the pointers of other data would bring their pages into memory.
        if self.count == 0 || self.host_entries != [0; 2] {
            return None;
        }
        let size = head(self.images)?.words()? * size_of::<usize>();
        let images = (0..usize::from(self.count)).map(|index| self.images.wrapping_byte_add(index * size));
        images.map(|image| head(image).filter(|_| holds(image.addr(), size)).map(|_| Image(image))).collect()
    }
}

impl Head {
    fn words(self) -> Option<usize> {
        match self.version {
            2 => Some(12),
            3 => Some(10),
            _ => None,
        }
    }
}

impl<T> Span<T> {
    pub fn of(items: &[T]) -> Self {
        Self(items.as_ptr(), items.as_ptr_range().end)
    }

    fn items(self) -> &'static [T] {
        let count = self.1.addr().saturating_sub(self.0.addr()) / size_of::<T>();
        // SAFETY: this is called only on spans of an image, which lie in its library.
        if count == 0 { &[] } else { unsafe { slice::from_raw_parts(self.0, count) } }
    }
}

impl PropertySet {
    pub fn name(&self) -> &'static CStr {
        // SAFETY: the compiler names every set.
        unsafe { CStr::from_ptr(self.name) }
    }
}

impl Property {
    const BYTE_ARRAY: u32 = 2;

    pub fn name(&self) -> &'static CStr {
        // SAFETY: the compiler names every property.
        unsafe { CStr::from_ptr(self.name) }
    }

    /// The length in bits and the contents of a byte array.
    pub fn array(&self) -> Option<(usize, &'static [u8])> {
        // SAFETY: a byte array has that size.
        let bytes =
            (self.kind == Self::BYTE_ARRAY).then(|| unsafe { slice::from_raw_parts(self.bytes, self.size) });
        bytes?.split_first_chunk().map(|(bits, rest)| (usize::from_le_bytes(*bits), rest))
    }
}

impl Image {
    fn head(self) -> Head {
        // SAFETY: `Descriptor::images` has checked it.
        unsafe { *self.0 }
    }

    pub(super) fn words(self) -> &'static [usize] {
        // SAFETY: `Descriptor::images` has checked its version and its size.
        unsafe { slice::from_raw_parts(self.0.cast(), self.head().words().unwrap_or_default()) }
    }

    fn tail(self) -> Tail {
        // SAFETY: each version ends with these fields.
        unsafe { *self.words().as_ptr_range().end.cast::<Tail>().sub(1) }
    }

    /// The address of the field that points to the target's name.
    pub(super) fn target_field(self) -> usize {
        self.0.addr() + std::mem::offset_of!(Head, target)
    }

    /// What it is compiled for, such as `spir64` or `nvptx64`.
    pub fn target(self) -> &'static CStr {
        // SAFETY: the compiler gives every image a target.
        unsafe { CStr::from_ptr(self.head().target) }
    }

    pub fn is_spirv(self) -> bool {
        self.target() == UR_DEVICE_BINARY_TARGET_SPIRV64
    }

    /// The bytes as they are in the library, where they may be compressed.
    pub(super) fn stored(self) -> &'static [u8] {
        self.tail().bytes.items()
    }

    pub fn bytes(self) -> Result<Cow<'static, [u8]>, String> {
        if self.head().format != FORMAT_ZSTD {
            return Ok(self.stored().into());
        }
        let mut bytes = Vec::new();
        let decoder = StreamingDecoder::new(self.stored()).map_err(std::io::Error::other);
        let read = decoder.and_then(|mut decoder| decoder.read_to_end(&mut bytes));
        read.map(|_| bytes.into()).map_err(|why| format!("a compressed image is damaged: {why}"))
    }

    pub(super) fn entries(self) -> impl Iterator<Item = Entry> {
        let words = self.tail().entries.items();
        // An older entry has its name second. A newer one has a small version and kind there.
        let is_newer = words.get(1).is_some_and(|&second| second < 1 << 20);
        let (length, name) = if is_newer { (7, 3) } else { (4, 1) };
        words.chunks_exact(length).map(move |words| Entry {
            // SAFETY: the compiler names every entry.
            name: unsafe { CStr::from_ptr(ptr::with_exposed_provenance(words[name])) },
            words,
        })
    }

    pub fn kernels(self) -> impl Iterator<Item = &'static CStr> {
        let exports = self.properties(EXPORTS);
        let names = self.entries().map(|entry| entry.name);
        names.filter(|&name| exports.iter().all(|export| export.name() != name))
    }

    pub(super) fn property_sets(self) -> &'static [PropertySet] {
        self.tail().property_sets.items()
    }

    pub(super) fn properties(self, set: &CStr) -> &'static [Property] {
        let found = self.property_sets().iter().find(|candidate| candidate.name() == set);
        found.map_or(&[], |set| set.properties.items())
    }

    fn requirement(self, name: &CStr) -> Option<&'static Property> {
        self.properties(REQUIREMENTS).iter().find(|property| property.name() == name)
    }

    /// The compiler never puts ESIMD kernels and others in one image.
    pub fn is_esimd(self) -> bool {
        self.properties(MISCELLANY).iter().any(|property| property.name() == c"isEsimdImage")
    }

    /// The size of sub-group that all its kernels require.
    pub fn required_sub_group_size(self) -> Option<u32> {
        self.requirement(c"reqd_sub_group_size").map(|property| property.size as u32)
    }

    /// The size of work-group that all its kernels require, with SYCL's last dimension first.
    pub fn required_group_size(self) -> Option<Vec<usize>> {
        let (_, sizes) = self.requirement(c"reqd_work_group_size_uint64_t")?.array()?;
        Some(sizes.as_chunks().0.iter().map(|&size| usize::from_le_bytes(size)).collect())
    }

    /// libsycl packs the constants end to end, in the order of this list.
    pub(super) fn constant_buffer(self) -> Vec<BufferedConstant> {
        /// The id of the padding at the end of a structure.
        const PADDING: u32 = u32::MAX;
        let (mut constants, mut start) = (Vec::new(), 0);
        for (_, scalars) in self.properties(CONSTANTS).iter().filter_map(Property::array) {
            let numbers: Vec<_> =
                scalars.as_chunks().0.iter().map(|&number| u32::from_le_bytes(number)).collect();
            let base = start;
            for &[id, offset, size] in numbers.as_chunks().0 {
                let constant = BufferedConstant { id, offset: u32::saturating_add(base, offset), size };
                start = constant.offset.saturating_add(size);
                constants.extend((id != PADDING).then_some(constant));
            }
        }
        constants
    }

    pub(super) fn has_constants(self) -> bool {
        !self.properties(CONSTANTS).is_empty()
    }
}
