//! Tells the three forms of an image apart. The driver takes no length, and reads as far as the headers say.

use std::ffi::CStr;

use ferrule_kit::abi::*;
use ferrule_kit::{Result, bail, ensure, host_copy, host_vector};
use object::LittleEndian;
use object::elf::{ELFMAG, EM_CUDA, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};

const FATBIN_MAGIC: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Ptx,
    Cubin,
    Fatbin,
}

/// The form of an image whose headers stay within it.
pub fn check(image: &[u8]) -> Result<Form> {
    let (form, is_whole) = match image.first_chunk() {
        Some(&FATBIN_MAGIC) => (Form::Fatbin, parts_of_fatbin(image).is_some()),
        Some(&ELFMAG) => (Form::Cubin, check_cubin(image).is_some()),
        _ if is_ptx(image) => (Form::Ptx, true),
        _ => bail!(
            UR_RESULT_ERROR_INVALID_BINARY,
            "the image is not for nvptx64: it is no PTX, cubin or fat binary"
        ),
    };
    ensure!(
        is_whole,
        UR_RESULT_ERROR_INVALID_BINARY,
        "the image starts as a {form:?}, but is damaged or not for CUDA"
    );
    Ok(form)
}

fn is_ptx(image: &[u8]) -> bool {
    let text = image.split(|&byte| byte == 0).next().unwrap_or_default();
    text.first().is_some_and(u8::is_ascii) && text.windows(8).any(|word| word == b".version")
}

/// One entry of a fat binary.
pub struct Part<'a> {
    header: &'a [u8],
    pub payload: &'a [u8],
}

impl Part<'_> {
    const PTX: usize = 1;
    const COMPRESSED_WITH_LZ4: usize = 0x2000;
    /// LZ4 cannot do better than this.
    const BEST_COMPRESSION: usize = 255;
    /// The code is for a target such as `sm_90a`, which no later GPU runs.
    const FOR_ONE_ARCHITECTURE: usize = 0x10_0000;

    /// The little-endian number of `size` bytes at a place in the header.
    fn field(&self, at: usize, size: usize) -> Option<usize> {
        Some(self.header.get(at..at + size)?.iter().rfold(0, |number, &byte| number << 8 | usize::from(byte)))
    }

    fn ptx(&self) -> Option<Vec<u8>> {
        let (kind, flags) = (self.field(0, 2)?, self.field(40, 8)?);
        if kind != Self::PTX || flags & Self::COMPRESSED_WITH_LZ4 == 0 {
            return is_ptx(self.payload).then(|| host_copy(self.payload).ok())?;
        }
        let packed = self.payload.get(..self.field(16, 4)?)?;
        let mut text = host_vector(self.field(56, 8)?.min(packed.len() * Self::BEST_COMPRESSION)).ok()?;
        lz4_flex::block::decompress_into(packed, &mut text).ok().map(|_| text)
    }

    /// The number in a name such as `sm_90`.
    fn architecture(&self) -> Option<usize> {
        self.field(28, 4)
    }

    /// PTX runs on any later GPU, and a cubin only on those of its own major version.
    fn runs_on(&self, device: usize) -> Option<bool> {
        let (own, is_ptx) = (self.architecture()?, self.field(0, 2)? == Self::PTX);
        let is_portable = self.field(40, 8)? & Self::FOR_ONE_ARCHITECTURE == 0;
        Some(own == device || is_portable && own < device && (is_ptx || own / 10 == device / 10))
    }
}

/// Refuses a fat binary that has nothing for the architecture `device`. The other forms are left to the driver.
pub fn check_suits(image: &[u8], device: usize) -> Result {
    let Some(parts) = image.starts_with(&FATBIN_MAGIC).then(|| parts_of_fatbin(image)).flatten() else {
        return Ok(());
    };
    ensure!(
        parts.iter().any(|part| part.runs_on(device) != Some(false)),
        UR_RESULT_ERROR_INVALID_BINARY,
        "it was compiled for sm_{}, and the device is sm_{device}",
        parts.iter().filter_map(Part::architecture).min().unwrap_or_default()
    );
    Ok(())
}

/// A fat binary and each of its entries start with the size of their header, then at 8 that of their payload.
pub fn parts_of_fatbin(image: &[u8]) -> Option<Vec<Part<'_>>> {
    fn split(bytes: &[u8], header: usize) -> Option<(Part<'_>, &[u8])> {
        let length = usize::from_le_bytes(*bytes.get(8..)?.first_chunk()?);
        let (header, rest) = bytes.split_at_checked(header).filter(|_| header >= 16)?;
        rest.split_at_checked(length).map(|(payload, rest)| (Part { header, payload }, rest))
    }
    let mut entries = split(image, u16::from_le_bytes(*image.get(6..)?.first_chunk()?).into())?.0.payload;
    let mut parts = Vec::new();
    while !entries.is_empty() {
        let part;
        (part, entries) = split(entries, u32::from_le_bytes(*entries.get(4..)?.first_chunk()?) as usize)?;
        parts.push(part);
    }
    Some(parts)
}

/// The image's PTX, if it has any that is plain or compressed as CUDA 12 does it.
pub fn ptx_of(image: &[u8]) -> Option<String> {
    let mut text = match check(image).ok()? {
        Form::Ptx => host_copy(image).ok()?,
        Form::Fatbin => parts_of_fatbin(image)?.iter().find_map(Part::ptx)?,
        Form::Cubin => return None,
    };
    text.truncate(CStr::from_bytes_until_nul(&text).map_or(text.len(), CStr::count_bytes));
    String::from_utf8(text).ok()
}

fn check_cubin(image: &[u8]) -> Option<()> {
    let header = FileHeader64::<LittleEndian>::parse(image).ok()?;
    let endian = header.endian().ok()?;
    // Shared memory has a section type of NVIDIA's own in some cubins, with a size but no bytes.
    let is_inside = |section: &object::elf::SectionHeader64<_>| {
        section.sh_type(endian) >= object::elf::SHT_LOPROC || section.data(endian, image).is_ok()
    };
    let sections_fit = header.section_headers(endian, image).ok()?.iter().all(is_inside);
    let segments_fit =
        header.program_headers(endian, image).ok()?.iter().all(|segment| segment.data(endian, image).is_ok());
    (header.e_machine(endian) == EM_CUDA && sections_fit && segments_fit).then_some(())
}

#[cfg(test)]
mod tests {
    use ferrule_kernels::{Image, programs};
    use proptest::prelude::{ProptestConfig, any, prop};
    use proptest::sample::Index;
    use proptest::test_runner::RngSeed;
    use proptest::{prop_assert, prop_assert_eq, proptest};

    use super::*;

    fn fatbin() -> &'static [u8] {
        programs::BASIC.image(Image::Fatbin).unwrap()
    }

    /// The fat binary's cubin, up to the end of the fat binary.
    fn cubin() -> Vec<u8> {
        fatbin()[fatbin().windows(4).position(|word| word == ELFMAG).unwrap()..].to_vec()
    }

    #[test]
    fn knows_the_compilers_images() {
        assert_eq!(check(fatbin()).unwrap(), Form::Fatbin);
        assert_eq!(check(&cubin()).unwrap(), Form::Cubin);
        assert_eq!(check(programs::BASIC.image(Image::Ptx).unwrap()).unwrap(), Form::Ptx);
        for foreign in [Image::Spirv, Image::Amdgcn] {
            let error = check(programs::BASIC.image(foreign).unwrap()).unwrap_err();
            assert_eq!(error.code(), UR_RESULT_ERROR_INVALID_BINARY);
        }
        assert!(check(&cubin()[..1000]).is_err());
    }

    #[test]
    fn a_fat_binary_suits_its_own_gpu_and_later_ones() {
        assert_eq!(
            [61, 70, 75, 120].map(|device| check_suits(fatbin(), device).is_ok()),
            [false, true, true, true]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn refuses_a_fat_binary_that_is_cut_short(length: Index) {
            prop_assert!(check(&fatbin()[..length.index(fatbin().len())]).is_err());
        }

        #[test]
        fn survives_damaged_headers(is_cubin: bool, damage in prop::collection::vec((0..128usize, any::<u8>()), 1..8)) {
            let mut image = if is_cubin { cubin() } else { fatbin().to_vec() };
            damage.into_iter().for_each(|(at, byte)| image[at] = byte);
            ptx_of(&image);
            if let Err(error) = check(&image) {
                prop_assert_eq!(error.code(), UR_RESULT_ERROR_INVALID_BINARY);
            }
        }
    }
}
