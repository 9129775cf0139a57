//! Reads a code object as the runtime does. It shares no code with the adapter's reader, which it checks.

use std::ffi::CString;

use mock_core::gpu::ffi::{In, Out};
use mock_core::gpu::module::{Entry, IMAGE_START, Image};
use mock_core::gpu::{Error, Handle, Result};
use object::elf::FileHeader64;
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{LittleEndian, Object, ObjectSymbol, SymbolKind};
use rmpv::Value;

use crate::device::{architecture, version};
use crate::{GPU, LEDGER};

const BUNDLE: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
/// The runtime looks for a bundle's entries in this many bytes.
const BUNDLE_HEADER: usize = 4096;
const TRIPLE: &str = "amdgcn-amd-amdhsa--";
const NT_AMDGPU_METADATA: u32 = 32;

fn generic_target_of(processor: &str) -> Option<&'static str> {
    Some(match processor.strip_prefix("gfx")? {
        "942" | "950" => "gfx9-4-generic",
        "1030" | "1031" | "1032" | "1033" | "1034" | "1035" | "1036" => "gfx10-3-generic",
        "1100" | "1101" | "1102" | "1103" | "1150" | "1151" | "1152" | "1153" => "gfx11-generic",
        "1200" | "1201" => "gfx12-generic",
        _ => return None,
    })
}

fn runs_here(target: &str) -> bool {
    let device = architecture();
    let mut wanted = target.split_once(TRIPLE).unwrap_or_default().1.split(':');
    let (processor, own) = (wanted.next().unwrap_or_default(), device.split(':').next().unwrap_or_default());
    (processor == own || generic_target_of(own) == Some(processor))
        && wanted.all(|feature| device.split(':').any(|has| has == feature))
}

/// The runtime gets no length: it trusts the image's headers.
fn locate(image: &In<u8>) -> Result<&[u8]> {
    if image.c_str()?.to_bytes().starts_with(b"\x7fELF") {
        let (header, _) = object::from_bytes::<FileHeader64<LittleEndian>>(image.slice(64)?)
            .or(Err(Error::INVALID_IMAGE))?;
        let (table, sections) = (header.e_shoff.get(LittleEndian), header.e_shnum.get(LittleEndian));
        return image.slice(table as usize + 64 * usize::from(sections));
    }
    Error::INVALID_IMAGE.unless(image.c_str()?.to_bytes().starts_with(BUNDLE))?;
    let header = image.slice(BUNDLE_HEADER)?;
    let word = |at: usize| {
        header
            .get(at..)
            .and_then(<[u8]>::first_chunk)
            .map(|bytes| usize::from_le_bytes(*bytes))
            .ok_or(Error::INVALID_IMAGE)
    };
    let mut at = BUNDLE.len() + 8;
    for _ in 0..word(BUNDLE.len())? {
        let (offset, size, length) = (word(at)?, word(at + 8)?, word(at + 16)?);
        let target = header.get(at + 24..at + 24 + length).ok_or(Error::INVALID_IMAGE)?;
        if runs_here(&String::from_utf8_lossy(target)) {
            return Ok(&image.slice(offset + size)?[offset..]);
        }
        at += 24 + length;
    }
    Err(Error::NO_BINARY_FOR_GPU)
}

/// The runtime fills the hidden arguments itself, so the caller's list ends before them.
fn entry(kernel: &Value) -> Option<Entry> {
    let number = |value: &Value| u32::try_from(value.as_u64()?).ok();
    let arguments = kernel[".args"].as_array().map_or(&[][..], Vec::as_slice).iter();
    let explicit = arguments
        .filter(|argument| !argument[".value_kind"].as_str().is_some_and(|kind| kind.starts_with("hidden_")));
    let place = |argument: &Value| {
        let offset = number(&argument[".offset"])? as usize;
        Some(offset..offset + number(&argument[".size"])? as usize)
    };
    let required = &kernel[".reqd_workgroup_size"];
    Some(Entry {
        name: CString::new(kernel[".name"].as_str()?).ok()?,
        parameters: explicit.map(place).collect::<Option<_>>()?,
        static_shared: number(&kernel[".group_segment_fixed_size"])?,
        max_threads: number(&kernel[".max_flat_workgroup_size"]),
        required_block: number(&required[0])
            .map(|x| [x, number(&required[1]).unwrap_or(1), number(&required[2]).unwrap_or(1)]),
        code: None,
    })
}

fn read(code: &[u8]) -> Option<Image> {
    let file = ElfFile64::<LittleEndian>::parse(code).ok()?;
    // Version 6 of the format is ABI version 4, which came with ROCm 6.3.
    if file.elf_header().e_ident.abi_version >= 4 && version() < 60_300_000 {
        return None;
    }
    let segments = file.elf_program_headers().iter();
    let notes = segments.filter_map(|segment| segment.notes(LittleEndian, code).ok()?).flatten().flatten();
    let mut entries = Vec::new();
    for note in notes.filter(|note| note.n_type(LittleEndian) == NT_AMDGPU_METADATA) {
        let metadata = rmpv::decode::read_value_with_max_depth(&mut note.desc(), 32).ok()?;
        metadata["amdhsa.target"].as_str().filter(|target| runs_here(target))?;
        for kernel in metadata["amdhsa.kernels"].as_array()? {
            entries.push(entry(kernel)?);
        }
    }
    let variables =
        file.dynamic_symbols().filter(|symbol| symbol.kind() == SymbolKind::Data && symbol.size() > 0);
    let globals =
        variables.filter_map(|symbol| Some((symbol.name().ok()?.to_owned(), symbol.size() as usize)));
    Some(Image { entries, globals: globals.filter(|(name, _)| !name.ends_with(".kd")).collect() })
}

mock_core::exports! { |call|
    Makes hipModuleLoadDataEx(module: Out<Handle>, image: In<u8>, _count: u32, _options: usize, _values: usize) {
        let found = mock_rtc::read(image, LEDGER.knobs)?.map_or_else(|| read(locate(&image)?).ok_or(Error::INVALID_IMAGE), Ok)?;
        let loaded = call.load_module(found)?;
        call.borrow_image(loaded, image.slice(IMAGE_START)?)?;
        module.set(loaded)
    }
}

#[cfg(test)]
mod tests {
    use ferrule_kernels::{Image as Form, Program, programs};
    use proptest::prelude::{ProptestConfig, any, prop};
    use proptest::proptest;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn code_of(program: &Program) -> Vec<u8> {
        program.image(Form::Amdgcn).unwrap()[BUNDLE_HEADER..].to_vec()
    }

    #[test]
    fn parameters_lie_where_the_compiler_puts_them() {
        let image = read(&code_of(&programs::BASIC)).unwrap();
        let entry = |name| image.entries.iter().find(|entry| entry.name.as_c_str() == name).unwrap();
        assert_eq!(entry(c"_ZTS4Iota_with_offset").parameters, [0..8, 8..12, 12..24]);
        assert_eq!(entry(c"_ZTS12RequiredSize").required_block, Some([8, 2, 1]));
        assert_eq!(read(&code_of(&programs::GLOBALS)).unwrap().globals, [("totals".into(), 16)]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn damaged_code_objects_are_survived(damage in prop::collection::vec((0..2000usize, any::<u8>()), 1..8)) {
            let mut code = code_of(&programs::GLOBALS);
            damage.into_iter().for_each(|(at, byte)| code[at] = byte);
            read(&code);
        }
    }
}
