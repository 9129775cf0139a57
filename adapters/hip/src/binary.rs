//! Offload bundles and the code objects in them. The runtime takes no length, and trusts their headers.

use ferrule_kit::abi::UR_RESULT_ERROR_INVALID_BINARY;
use ferrule_kit::{Error, Result, error};
use object::elf::{EM_AMDGPU, ET_REL, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::{Bytes, LittleEndian as LE, U64Bytes};
use serde::Deserialize;

const BUNDLE: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
pub const TRIPLE: &str = "amdgcn-amd-amdhsa--";
const NT_AMDGPU_METADATA: u32 = 32;
/// Real metadata is five levels deep.
const MAX_DEPTH: usize = 16;

/// The code for one target, such as `gfx90a:xnack-`.
pub struct CodeObject<'a> {
    pub bytes: &'a [u8],
    pub is_relocatable: bool,
    /// The version of the format, as in `-mcode-object-version`.
    pub version: u8,
    metadata: Metadata<'a>,
}

#[derive(Deserialize)]
struct Metadata<'a> {
    #[serde(rename = "amdhsa.target")]
    target: &'a str,
    #[serde(rename = "amdhsa.kernels", borrow)]
    kernels: Vec<Kernel<'a>>,
}

#[derive(Deserialize)]
struct Kernel<'a> {
    #[serde(rename = ".name")]
    name: &'a str,
    #[serde(rename = ".args", default, borrow)]
    arguments: Vec<Argument<'a>>,
}

#[derive(Deserialize)]
struct Argument<'a> {
    #[serde(rename = ".size")]
    size: usize,
    #[serde(rename = ".value_kind")]
    kind: &'a str,
}

fn damaged() -> Error {
    error!(UR_RESULT_ERROR_INVALID_BINARY, "the image is not a whole AMD GPU code object or offload bundle")
}

/// Each entry for a GPU, with its triple and target.
fn bundle_entries(image: &[u8]) -> Option<Vec<(&str, &[u8])>> {
    let word = |header: &mut Bytes| usize::try_from(header.read::<U64Bytes<LE>>().ok()?.get(LE)).ok();
    let (mut header, mut entries) = (Bytes(image.strip_prefix(BUNDLE)?), Vec::new());
    for _ in 0..word(&mut header)? {
        let (offset, size, length) = (word(&mut header)?, word(&mut header)?, word(&mut header)?);
        let name = str::from_utf8(header.read_bytes(length).ok()?.0).ok()?;
        let bytes = image.get(offset..)?.get(..size)?;
        entries.extend(name.contains(TRIPLE).then_some((name, bytes)));
    }
    Some(entries)
}

/// The same of any image. A bare code object is its own only entry.
pub fn entries(image: &[u8]) -> Result<Vec<(&str, &[u8])>> {
    let alone = || CodeObject::parse(image).map(|code| vec![(code.metadata.target, image)]);
    if image.starts_with(BUNDLE) { bundle_entries(image) } else { alone() }.ok_or_else(damaged)
}

/// How well code for a target suits a device, if it runs there. Each feature that it names must be the device's.
fn suitability(target: &str, device: &str) -> Option<usize> {
    let (mut wanted, mut has) = (target.split(':'), device.split(':'));
    let (processor, own) = (wanted.next()?, has.next()?);
    let named =
        wanted.map(|feature| has.clone().any(|own| own == feature).then_some(1)).sum::<Option<usize>>()?;
    if processor == own { Some(10 + named) } else { (generic_target(own)? == processor).then_some(named) }
}

/// The target whose code runs on a processor's whole family. Not every processor has one.
fn generic_target(processor: &str) -> Option<&'static str> {
    let number = processor.strip_prefix("gfx")?;
    Some(match number.split_at_checked(number.len().checked_sub(1)?)? {
        ("90", "0" | "2" | "4" | "6" | "9" | "c") => "gfx9-generic",
        ("94" | "95", _) => "gfx9-4-generic",
        ("101", _) => "gfx10-1-generic",
        ("103", _) => "gfx10-3-generic",
        ("110" | "115", _) => "gfx11-generic",
        ("120", _) => "gfx12-generic",
        ("125", _) => "gfx12-5-generic",
        _ => return None,
    })
}

fn target_of(name: &str) -> &str {
    name.split_once(TRIPLE).map_or(name, |(_, target)| target)
}

impl<'a> CodeObject<'a> {
    /// The code in `image` that suits the device best.
    pub fn select(image: &'a [u8], device: &str) -> Result<Self> {
        let entries = entries(image)?;
        let rated =
            entries.iter().filter_map(|&(name, bytes)| Some((suitability(target_of(name), device)?, bytes)));
        let (_, bytes) = rated.max_by_key(|(rating, _)| *rating).ok_or_else(|| {
            let targets: Vec<_> = entries.iter().map(|(name, _)| target_of(name)).collect();
            let processor = device.split(':').next().unwrap_or(device);
            error!(
                UR_RESULT_ERROR_INVALID_BINARY,
                "the program has code for {targets:?} and the device is {device}; \
                 compile it with -fsycl-targets=amd_gpu_{processor}"
            )
        })?;
        Self::parse(bytes).ok_or_else(damaged)
    }

    fn parse(bytes: &'a [u8]) -> Option<Self> {
        let header =
            FileHeader64::<LE>::parse(bytes).ok().filter(|header| header.e_machine(LE) == EM_AMDGPU)?;
        let (sections, segments) =
            (header.section_headers(LE, bytes).ok()?, header.program_headers(LE, bytes).ok()?);
        sections.iter().try_for_each(|section| section.data(LE, bytes).map(drop)).ok()?;
        segments.iter().try_for_each(|segment| segment.data(LE, bytes).map(drop)).ok()?;
        let notes = sections.iter().filter_map(|section| section.notes(LE, bytes).ok()?);
        // The linker splits a program into parts, and each leaves a note with its own kernels.
        let mut whole = Metadata { target: "", kernels: Vec::new() };
        for note in notes.flatten() {
            if let Some(note) = Some(note.ok()?).filter(|note| note.n_type(LE) == NT_AMDGPU_METADATA) {
                let mut reader = rmp_serde::Deserializer::from_read_ref(note.desc());
                reader.set_max_depth(MAX_DEPTH);
                let Metadata { target, kernels } = Metadata::deserialize(&mut reader).ok()?;
                whole.target = target;
                whole.kernels.extend(kernels);
            }
        }
        let version = header.e_ident.abi_version.saturating_add(2);
        Some(Self { bytes, is_relocatable: header.e_type(LE) == ET_REL, version, metadata: whole })
    }

    pub fn kernel_names(&self) -> Vec<String> {
        self.metadata.kernels.iter().map(|kernel| kernel.name.to_owned()).collect()
    }

    /// The hidden arguments are left out: the runtime fills them.
    pub fn parameter_sizes(&self, name: &[u8]) -> Option<Vec<usize>> {
        let arguments =
            &self.metadata.kernels.iter().find(|kernel| kernel.name.as_bytes() == name)?.arguments;
        Some(
            arguments
                .iter()
                .filter(|argument| !argument.kind.starts_with("hidden_"))
                .map(|argument| argument.size)
                .collect(),
        )
    }
}

#[cfg(test)]
mod tests {
    use ferrule_kernels::{Image, programs};
    use proptest::prelude::{ProptestConfig, any, prop};
    use proptest::test_runner::RngSeed;
    use proptest::{prop_assert, prop_oneof, proptest};

    use super::*;

    const MI200: &str = "gfx90a:sramecc+:xnack-";

    fn real_bundle() -> &'static [u8] {
        programs::GLOBALS.image(Image::Amdgcn).unwrap()
    }

    /// The same code under each target, with as many bytes of padding as its index.
    fn bundle(targets: &[&str]) -> Vec<u8> {
        let code = CodeObject::select(real_bundle(), MI200).unwrap().bytes;
        let mut image = [BUNDLE, &targets.len().to_le_bytes()].concat();
        for (index, target) in targets.iter().enumerate() {
            let name = format!("hipv4-{TRIPLE}{target}");
            image.extend([4096, code.len() + index, name.len()].map(usize::to_le_bytes).as_flattened());
            image.extend(name.bytes());
        }
        image.resize(4096, 0);
        [&image, code, &[0; 16]].concat()
    }

    #[test]
    fn picks_the_target_that_suits_the_device() {
        let targets =
            ["gfx9-generic", "gfx90a:xnack+", "gfx90a", "gfx90a:xnack-", "gfx1100", "gfx9-4-generic"];
        let (image, size) = (bundle(&targets), CodeObject::select(real_bundle(), MI200).unwrap().bytes.len());
        let picked = |device| targets[CodeObject::select(&image, device).unwrap().bytes.len() - size];
        assert_eq!(picked(MI200), "gfx90a:xnack-");
        assert_eq!(picked("gfx90a:sramecc+:xnack+"), "gfx90a:xnack+");
        assert_eq!(picked("gfx1100"), "gfx1100");
        assert_eq!(picked("gfx906:xnack-"), "gfx9-generic");
        assert_eq!(picked("gfx942:sramecc+:xnack-"), "gfx9-4-generic");
        assert_eq!(picked("gfx950:sramecc+:xnack-"), "gfx9-4-generic");
        assert!(CodeObject::select(&image, "gfx908").is_err());

        let refusal = CodeObject::select(&image, "gfx1030").err().unwrap().to_string();
        assert!(refusal.contains("\"gfx1100\"") && refusal.ends_with("amd_gpu_gfx1030"), "{refusal}");
    }

    #[test]
    fn reads_the_parameters_that_the_caller_sets() {
        let code = CodeObject::select(programs::BASIC.image(Image::Amdgcn).unwrap(), MI200).unwrap();
        assert_eq!(code.parameter_sizes(b"_ZTS7Reverse_with_offset").unwrap(), [8, 4, 12]);
        for host_kernel in programs::BASIC.kernels {
            assert_eq!(
                code.parameter_sizes(host_kernel.name.to_bytes()).unwrap().len(),
                host_kernel.params.len()
            );
        }
        assert_eq!(CodeObject::select(code.bytes, MI200).unwrap().kernel_names(), code.kernel_names());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn an_image_cut_short_is_refused(length in 0..real_bundle().len()) {
            prop_assert!(CodeObject::select(&real_bundle()[..length], MI200).is_err());
            let code = CodeObject::select(real_bundle(), MI200).unwrap().bytes;
            prop_assert!(CodeObject::select(&code[..length % code.len()], MI200).is_err());
        }

        #[test]
        fn damaged_headers_are_survived(
            damage in prop::collection::vec((prop_oneof![24..150usize, 4096..6000usize], any::<u8>()), 1..8),
        ) {
            let mut image = real_bundle().to_vec();
            damage.into_iter().for_each(|(at, byte)| image[at] = byte);
            let _ = CodeObject::select(&image, MI200);
        }
    }
}
