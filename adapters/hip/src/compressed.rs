//! Compressed offload bundles, as `--offload-compress` makes them.

use std::borrow::Cow;
use std::io::Read;

use ferrule_kit::abi::UR_RESULT_ERROR_INVALID_BINARY;
use ferrule_kit::{Result, error, limits};
use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit;
use ruzstd::decoding::StreamingDecoder;

const MAGIC: &[u8] = b"CCOB";
const ZLIB: usize = 0;
const ZSTD: usize = 1;

/// The bundle in `image` if it is a compressed one, and otherwise `image` itself.
pub fn unpack(image: &[u8]) -> Result<Cow<'_, [u8]>> {
    let Some(rest) = image.strip_prefix(MAGIC) else { return Ok(image.into()) };
    decompress(rest).map(Cow::Owned).ok_or_else(|| {
        error!(
            UR_RESULT_ERROR_INVALID_BINARY,
            "the compressed offload bundle is damaged, or newer than version 3"
        )
    })
}

fn decompress(mut rest: &[u8]) -> Option<Vec<u8>> {
    let mut field = |bytes: usize| {
        Some(rest.split_off(..bytes)?.iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte)))
    };
    let (version, method) = (field(2)?, field(2)?);
    // The sizes of the whole file and of the bundle in it, and then a hash.
    let widths = match version {
        1 => [0, 4, 8],
        2 => [4, 4, 8],
        3 => [8, 8, 8],
        _ => return None,
    };
    let [_, size, _] = widths.map(&mut field);
    let size = size.filter(|&size| size <= limits::IMAGE_BYTES)?;
    let mut bundle = Vec::new();
    match method {
        ZLIB => bundle = decompress_to_vec_zlib_with_limit(rest, size).ok()?,
        ZSTD => _ = StreamingDecoder::new(rest).ok()?.take(size as u64 + 1).read_to_end(&mut bundle).ok()?,
        _ => return None,
    }
    (bundle.len() == size).then_some(bundle)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::process::Command;

    use xtask::software::ONEAPI;

    use super::*;

    #[test]
    fn unpacks_what_the_compiler_packs_and_refuses_it_when_cut() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("code"), "code ".repeat(100)).unwrap();
        let bundle = |version: &str, flags: &[&str]| {
            let mut bundler =
                Command::new(ONEAPI.prefix().unwrap().join("bin/compiler/clang-offload-bundler"));
            bundler.args([
                "-type=bc",
                "-targets=hip-amdgcn-amd-amdhsa--gfx90a",
                "-input=code",
                "-output=out",
            ]);
            bundler.args(flags).env("COMPRESSED_BUNDLE_FORMAT_VERSION", version).current_dir(&folder);
            assert!(bundler.status().unwrap().success());
            fs::read(folder.path().join("out")).unwrap()
        };
        let plain = bundle("2", &[]);
        assert_eq!(unpack(&plain).unwrap(), plain);
        for version in [2, 3] {
            let packed = bundle(&version.to_string(), &["-compress"]);
            assert_eq!(packed[..5], [MAGIC, &[version]].concat());
            assert_eq!(unpack(&packed).unwrap(), plain);
            assert!((MAGIC.len()..packed.len()).all(|length| unpack(&packed[..length]).is_err()));
        }
    }
}
