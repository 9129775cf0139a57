//! The real compilers for GPUs take the source that the other tests run on the host. Neither needs a GPU.

use ferrule_jit::compiler::{Compiler, Hiprtc, Nvrtc};
use ferrule_spirv::{GroupSize, Module, Options, Range, Variant};
use ferrule_tests::{installed, paths, software};

use crate::case::Case;
use crate::is_thorough;

pub fn nvrtc(architecture: u32) -> Nvrtc {
    let mut files = paths::files_below(&installed(software::NVRTC)).unwrap().into_iter();
    let file = files.find(|file| file.ends_with("libnvrtc.so.13")).unwrap();
    // SAFETY: the file is from NVIDIA's wheel.
    unsafe { Nvrtc::at(file, architecture) }
}

/// One or two of each kind, or else all.
fn cases() -> impl Iterator<Item = Case> {
    let kinds = [crate::integers, crate::floats, crate::maths, crate::groups, crate::memory, crate::modes];
    let step = if is_thorough() { 1 } else { 4 };
    kinds
        .into_iter()
        .flat_map(move |kind| kind().into_iter().step_by(step))
        .chain(crate::random().into_iter().take(1))
}

fn compile_all(compiler: &dyn Compiler, sub_group_size: u32) {
    let variants = [
        Variant { group: GroupSize::Any, range: Range::Narrow },
        Variant { group: GroupSize::AtMost(1024), range: Range::Wide },
    ];
    for (case, variant) in cases().zip(variants.into_iter().cycle()) {
        let options = Options { sub_group_size, variant, ..Options::default() };
        let source = Module::parse(&case.module()).unwrap().translate("run", &options).unwrap().source;
        let code = compiler.compile(&source).unwrap_or_else(|log| panic!("{}: {log}", case.name));
        assert!(code.starts_with(b"\x7fELF"), "{}", case.name);
    }
}

#[test]
fn nvrtc_compiles_them() {
    for architecture in if is_thorough() { &[75, 90, 120][..] } else { &[90] } {
        compile_all(&nvrtc(*architecture), 32);
    }
}

#[test]
fn hiprtc_compiles_them() {
    let file = installed(software::ROCM_RUNTIME).join("lib/libhiprtc.so.6");
    // SAFETY: the file is from the HIP runtime.
    compile_all(&unsafe { Hiprtc::at(file, "gfx1100") }, 32);
}
