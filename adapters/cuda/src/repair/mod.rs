//! Mends the known mistakes of icpx in an image's PTX. The driver then compiles that in place of the cubin.

mod required_size;
mod root_barrier;

use std::collections::HashMap;

use ferrule_kit::backend::Metadata;
use ferrule_stream::Repair;

use crate::binary;

pub fn repair(image: &[u8], metadata: &Metadata) -> Repair {
    let Some(ptx) = binary::ptx_of(image) else { return Repair::default() };
    let mut defects = HashMap::new();
    let sized = required_size::mend(&ptx, metadata, &mut defects);
    let mended = root_barrier::mend(sized.as_ref().unwrap_or(&ptx)).or(sized);
    Repair { image: mended.map(String::into_bytes), defects }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use ferrule_kernels::{Image, programs};

    use super::*;

    #[test]
    fn a_right_image_is_left_alone() {
        let repair = repair(programs::BASIC.image(Image::Fatbin).unwrap(), &Metadata::default());
        assert!(repair.image.is_none() && repair.defects.is_empty());
    }

    #[test]
    fn ptxas_takes_a_real_root_barrier_once_it_is_mended() {
        let image = programs::FEATURES.image(Image::Fatbin).unwrap();
        let mended = repair(image, &Metadata::default()).image.unwrap();
        assert!(repair(&mended, &Metadata::default()).image.is_none());

        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("mended.ptx"), mended).unwrap();
        let mut ptxas = Command::new(xtask::software::CUDA_TOOLS.prefix().unwrap().join("bin/ptxas"));
        let run = ptxas.args(["-arch=sm_90", "mended.ptx"]).current_dir(&folder).output().unwrap();
        assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));
    }
}
