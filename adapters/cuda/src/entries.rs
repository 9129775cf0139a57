//! An image's kernels and their parameters, for drivers before 12.4, which cannot tell.

use object::LittleEndian;
use object::elf::FileHeader64;
use object::read::elf::{FileHeader, SectionHeader};

use crate::binary::{self, Form};

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub name: String,
    pub parameter_sizes: Vec<usize>,
}

/// With `None` the image does not show them: a fat binary may have only compressed cubins.
pub fn of(image: &[u8]) -> Option<Vec<Entry>> {
    let read = |part: &[u8]| match binary::check(part) {
        Ok(Form::Cubin) => of_cubin(part),
        _ => None,
    };
    match binary::check(image).ok()? {
        Form::Ptx => of_ptx(&String::from_utf8_lossy(image)),
        Form::Cubin => of_cubin(image),
        Form::Fatbin => {
            let from_cubin = binary::parts_of_fatbin(image)?.iter().find_map(|part| read(part.payload));
            from_cubin.or_else(|| of_ptx(&binary::ptx_of(image)?))
        }
    }
}

fn of_ptx(text: &str) -> Option<Vec<Entry>> {
    let code: Vec<_> = text.lines().filter_map(|line| line.split("//").next()).collect();
    let entry = |rest: &str| {
        let head = rest.split('{').next()?;
        let (name, list) = head.split_once('(').unwrap_or((head, ""));
        let parameters = list.split(')').next()?.split(',').filter(|parameter| !parameter.trim().is_empty());
        Some(Entry {
            name: name.split_whitespace().next()?.into(),
            parameter_sizes: parameters.map(size_of_parameter).collect::<Option<_>>()?,
        })
    };
    code.join("\n").split(".entry").skip(1).map(entry).collect()
}

/// The bytes of a declaration such as `.param .align 4 .b8 name[12]`.
fn size_of_parameter(declaration: &str) -> Option<usize> {
    let bits_of =
        |word: &str| word.strip_prefix('.')?.strip_prefix(['b', 'u', 's', 'f'])?.parse::<usize>().ok();
    // Surfaces and samplers are opaque types, which are passed as 64-bit handles.
    let bits = declaration.split_whitespace().find_map(bits_of).unwrap_or(64);
    let length = declaration.split(['[', ']']).nth(1).map_or(Some(1), |length| length.trim().parse().ok())?;
    (bits / 8).checked_mul(length)
}

/// Each kernel has a section of attributes, and one for the constant bank that takes its parameters.
fn of_cubin(image: &[u8]) -> Option<Vec<Entry>> {
    let sections = FileHeader64::<LittleEndian>::parse(image).ok()?.sections(LittleEndian, image).ok()?;
    let kernels = sections.iter().filter_map(|section| {
        sections.section_name(LittleEndian, section).ok()?.strip_prefix(b".nv.constant0.")
    });
    let entry = |name: &[u8]| {
        let (_, attributes) = sections.section_by_name(LittleEndian, &[b".nv.info.", name].concat())?;
        let parameter_sizes = sizes_among(attributes.data(LittleEndian, image).ok()?)?;
        Some(Entry { name: String::from_utf8_lossy(name).into(), parameter_sizes })
    };
    kernels.map(entry).collect()
}

/// An attribute is a format, a kind and 16 bits, which in one format count the bytes that follow.
fn sizes_among(mut attributes: &[u8]) -> Option<Vec<usize>> {
    const WITH_PAYLOAD: u8 = 0x04;
    const PARAMETER: u8 = 0x17;
    /// What kernels with more than 4 KiB of parameters have instead.
    const LARGE_PARAMETER: u8 = 0x45;

    let mut parameters = Vec::new();
    while let Some((&[format, kind, low, high], rest)) = attributes.split_first_chunk() {
        let length = if format == WITH_PAYLOAD { u16::from_le_bytes([low, high]).into() } else { 0 };
        let payload;
        (payload, attributes) = rest.split_at_checked(length)?;
        match (kind, payload) {
            (PARAMETER, &[_, _, _, _, first, second, _, _, _, _, low, high]) => {
                parameters.push((
                    u16::from_le_bytes([first, second]),
                    usize::from(u16::from_le_bytes([low, high]) >> 2),
                ));
            }
            (LARGE_PARAMETER, _) => return None,
            _ => {}
        }
    }
    parameters.sort_unstable();
    Some(parameters.into_iter().map(|(_, size)| size).collect())
}

#[cfg(test)]
mod tests {
    use ferrule_kernels::{Image, programs};
    use proptest::prelude::{ProptestConfig, any, prop};
    use proptest::sample::Index;
    use proptest::test_runner::RngSeed;
    use proptest::{prop_assert, proptest};

    use super::*;

    #[test]
    fn the_cubin_and_the_text_of_a_program_agree() {
        for program in [&programs::BASIC, &programs::IMAGES] {
            let [mut binary, mut text] =
                [Image::Fatbin, Image::Ptx].map(|form| of(program.image(form).unwrap()).unwrap());
            binary.sort();
            text.sort();
            assert_eq!(binary, text);
            assert!(
                text.iter()
                    .any(|entry| entry.name.ends_with("_with_offset")
                        && entry.parameter_sizes.ends_with(&[12]))
            );
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn survives_a_damaged_fat_binary(damage in prop::collection::vec(any::<(Index, u8)>(), 1..200)) {
            let mut image = programs::IMAGES.image(Image::Fatbin).unwrap().to_vec();
            damage.into_iter().for_each(|(at, byte)| *at.get_mut(&mut image) = byte);
            prop_assert!(of(&image).is_none_or(|entries| entries.len() < image.len() / 64));
        }

        #[test]
        fn finds_no_more_entries_than_the_text_has(text in r"(\.entry| k| \.b8| \.u64|[(),{\[\]\n]|//|[0-9]{1,20})*") {
            prop_assert!(of_ptx(&text).is_none_or(|entries| entries.len() <= text.matches(".entry").count()));
        }
    }
}
