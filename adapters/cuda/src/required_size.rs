//! Mends the required work-group size of kernels with three dimensions.
//!
//! For a size of (z, y, x), icpx 2025.3 writes `.reqntid z, y` where `x, y, z` is right, so the driver
//! refuses every launch. The program's metadata has the true size. The compiler has also optimised the
//! kernel on the belief that no local id reaches z × y, so the directive can be mended only where none does.

use ferrule_kit::backend::Metadata;
use ferrule_stream::{OFFSET_SUFFIX, Repair};

use crate::binary;

const DIRECTIVE: &str = ".reqntid";

pub fn repair(image: &[u8], metadata: &Metadata) -> Repair {
    let mut repair = Repair::default();
    let has_sizes = metadata.kernels.values().any(|kernel| kernel.required_group_size.is_some());
    let Some(ptx) = has_sizes.then(|| binary::ptx_of(image)).flatten() else { return repair };

    let (mut mended, mut is_changed, mut entry) = (String::new(), false, "");
    for line in ptx.split_inclusive('\n') {
        let code = line.split("//").next().unwrap_or_default().trim();
        if let Some((_, rest)) = code.split_once(".entry ") {
            entry = rest.split('(').next().unwrap_or_default().trim();
        }
        let kernel = entry.strip_suffix(OFFSET_SUFFIX).unwrap_or(entry);
        let required = || metadata.kernels.get(kernel)?.required_group_size;
        match sizes_of(code).and_then(|written| Some((written, required()?))) {
            Some((written, size @ [x, y, z])) if written != size && written == [z, y, 1] => {
                if x <= y * z {
                    mended += &format!("{DIRECTIVE} {x}, {y}, {z}\n");
                    is_changed = true;
                    continue;
                }
                repair.defects.insert(kernel.into(), miscompiled(size));
            }
            _ => {}
        }
        mended += line;
    }
    repair.image = is_changed.then(|| mended.into_bytes());
    repair
}

fn sizes_of(code: &str) -> Option<[usize; 3]> {
    let mut sizes = code.strip_prefix(DIRECTIVE)?.split(',').map(|size| size.trim().parse().ok());
    Some([sizes.next()??, sizes.next().unwrap_or(Some(1))?, sizes.next().unwrap_or(Some(1))?])
}

fn miscompiled([x, y, z]: [usize; 3]) -> String {
    format!(
        "the compiler took its required work-group size ({z}, {y}, {x}) for ({z}, {y}) in the code for NVIDIA \
         GPUs, which would give wrong results. Remove reqd_work_group_size, or give the kernel fewer dimensions"
    )
}

#[cfg(test)]
mod tests {
    use ferrule_kernels::{Image, programs};
    use ferrule_kit::backend::KernelMetadata;

    use super::*;

    fn requiring(name: &str, size: [usize; 3]) -> Metadata {
        let mut metadata = Metadata::default();
        let kernel = KernelMetadata { required_group_size: Some(size), ..KernelMetadata::default() };
        metadata.kernels.insert(name.into(), kernel);
        metadata
    }

    fn ptx(directive: &str) -> String {
        format!(
            ".version 8.7\n.weak .entry k(\n)\n{directive}\n{{}}\n.entry k_with_offset()\n{directive} //\n{{}}\n"
        )
    }

    #[test]
    fn a_dropped_dimension_is_put_back_in_both_entries() {
        let Repair { image, defects } = repair(ptx(".reqntid 8, 4").as_bytes(), &requiring("k", [2, 4, 8]));
        assert_eq!(String::from_utf8(image.unwrap()).unwrap().matches(".reqntid 2, 4, 8\n").count(), 2);
        assert!(defects.is_empty());
    }

    #[test]
    fn code_that_was_optimised_for_a_smaller_group_is_not_run() {
        let Repair { image, defects } = repair(ptx(".reqntid 1, 1").as_bytes(), &requiring("k", [256, 1, 1]));
        assert!(image.is_none() && defects["k"].contains("(1, 1, 256)"));
    }

    #[test]
    fn a_right_image_is_left_alone() {
        let fatbin = programs::BASIC.image(Image::Fatbin).unwrap();
        let Repair { image, defects } = repair(fatbin, &requiring("_ZTS12RequiredSize", [8, 2, 1]));
        assert!(image.is_none() && defects.is_empty());
        assert!(repair(fatbin, &requiring("_ZTS12RequiredSize", [4, 2, 8])).image.is_some());
    }
}
