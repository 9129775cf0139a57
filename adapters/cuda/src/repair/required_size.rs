//! Mends the required work-group size of kernels with three dimensions.
//!
//! For a size of (z, y, x), icpx 2025.3 writes `.reqntid z, y` where `x, y, z` is right, so the driver
//! refuses every launch. The program's metadata has the true size. The compiler has also optimised the
//! kernel on the belief that no local id reaches z × y, so the directive can be mended only where none does.

use std::collections::HashMap;

use ferrule_kit::backend::Metadata;
use ferrule_stream::OFFSET_SUFFIX;

const DIRECTIVE: &str = ".reqntid";

/// Gives `None` if it changes nothing. The kernels that it cannot mend go in `defects`, each with the reason.
pub fn mend(ptx: &str, metadata: &Metadata, defects: &mut HashMap<String, String>) -> Option<String> {
    metadata.kernels.values().find_map(|kernel| kernel.required_group_size)?;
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
                defects.insert(kernel.into(), miscompiled(size));
            }
            _ => {}
        }
        mended += line;
    }
    is_changed.then_some(mended)
}

fn sizes_of(code: &str) -> Option<[usize; 3]> {
    let mut sizes = code.strip_prefix(DIRECTIVE)?.split(',').map(|size| size.trim().parse().ok());
    Some([sizes.next()??, sizes.next().unwrap_or(Some(1))?, sizes.next().unwrap_or(Some(1))?])
}

fn miscompiled([x, y, z]: [usize; 3]) -> String {
    format!(
        "the compiler took its required work-group size ({z}, {y}, {x}) for ({z}, {y}) in the code for NVIDIA \
         GPUs, which would give wrong results. Add spir64 to -fsycl-targets, or remove reqd_work_group_size"
    )
}

#[cfg(test)]
mod tests {
    use ferrule_kit::backend::KernelMetadata;

    use super::*;

    fn mended(directive: &str, size: [usize; 3]) -> (Option<String>, HashMap<String, String>) {
        let (mut metadata, mut defects) = (Metadata::default(), HashMap::new());
        let kernel = KernelMetadata { required_group_size: Some(size), ..KernelMetadata::default() };
        metadata.kernels.insert("k".into(), kernel);
        let ptx =
            format!(".weak .entry k(\n)\n{directive}\n{{}}\n.entry k_with_offset()\n{directive} //\n{{}}\n");
        (mend(&ptx, &metadata, &mut defects), defects)
    }

    #[test]
    fn a_dropped_dimension_is_put_back_in_both_entries() {
        let (ptx, defects) = mended(".reqntid 8, 4", [2, 4, 8]);
        assert_eq!(ptx.unwrap().matches(".reqntid 2, 4, 8\n").count(), 2);
        assert!(defects.is_empty());
    }

    #[test]
    fn code_that_was_optimised_for_a_smaller_group_is_not_run() {
        let (ptx, defects) = mended(".reqntid 1, 1", [256, 1, 1]);
        assert!(ptx.is_none() && defects["k"].contains("(1, 1, 256)"));
    }

    #[test]
    fn a_right_directive_is_left_alone() {
        assert_eq!(mended(".reqntid 8, 2", [8, 2, 1]), (None, HashMap::new()));
    }
}
