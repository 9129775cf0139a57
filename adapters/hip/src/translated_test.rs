//! The real hipRTC compiles what this adapter gives it, into code that takes what the adapter passes.

use ferrule_jit::compiler::{Compiler, Hiprtc};
use ferrule_kernels::{Image, programs};
use ferrule_spirv::{Hidden, Module, Options};
use ferrule_stream::FILL_KERNEL;
use xtask::software::ROCM_RUNTIME;

use crate::FILL_SOURCE;
use crate::binary::CodeObject;

fn check(target: &str, sub_group_size: u32) {
    // SAFETY: the file is hipRTC.
    let compiler = unsafe { Hiprtc::at(ROCM_RUNTIME.prefix().unwrap().join("lib/libhiprtc.so.6"), target) };
    let parameter_sizes = |source: &str, entry: &[u8]| {
        let code = compiler.compile(source).unwrap_or_else(|log| panic!("{log}"));
        CodeObject::select(&code, target).unwrap().parameter_sizes(entry).unwrap()
    };
    assert_eq!(parameter_sizes(FILL_SOURCE, FILL_KERNEL.to_bytes()), [8, 8, 8, 8, 4, 4, 512]);

    let all =
        [&programs::BASIC, &programs::FEATURES, &programs::GLOBALS, &programs::CALLER, &programs::CALLEE];
    let module =
        Module::link(all.map(|program| Module::parse(program.image(Image::Spirv).unwrap()).unwrap()))
            .unwrap();
    for kernel in all.iter().flat_map(|program| program.kernels) {
        let options = Options { sub_group_size, ..Options::default() };
        let translation = module.translate(kernel.name.to_str().unwrap(), &options).unwrap();
        let passed = translation.parameters.iter().map(|parameter| parameter.size() as usize);
        let passed: Vec<_> = passed.chain([size_of::<Hidden>()]).collect();
        assert_eq!(
            parameter_sizes(&translation.source, translation.entry.as_bytes()),
            passed,
            "{:?}",
            kernel.name
        );
    }
}

#[test]
fn for_gfx90a() {
    check("gfx90a:sramecc+:xnack-", 64);
}

#[test]
fn for_gfx942() {
    check("gfx942:sramecc+:xnack-", 64);
}

#[test]
fn for_gfx1100() {
    check("gfx1100", 32);
}
