//! The real hipRTC compiles what this adapter gives it, into code that takes what the adapter passes.
//!
//! `FERRULE_HIPRTC` names another hipRTC to test.

use std::env;

use ferrule_jit::compiler::{Compiler, Hiprtc};
use ferrule_kernels::{Image, programs};
use ferrule_spirv::{Hidden, Module, Options, Range, Variant};
use ferrule_stream::FILL_KERNEL;
use xtask::dpnp;
use xtask::software::ROCM_RUNTIME;

use crate::FILL_SOURCE;
use crate::binary::CodeObject;

/// Each with the size of its wavefronts.
const TARGETS: [(&str, u32); 3] =
    [("gfx90a:sramecc+:xnack-", 64), ("gfx942:sramecc+:xnack-", 64), ("gfx1100", 32)];

struct Gpu {
    target: &'static str,
    sub_group_size: u32,
    compiler: Hiprtc,
}

fn gpus() -> [Gpu; 3] {
    let usual = || ROCM_RUNTIME.prefix().unwrap().join("lib/libhiprtc.so.6");
    let file = env::var_os("FERRULE_HIPRTC").map_or_else(usual, Into::into);
    TARGETS.map(|(target, sub_group_size)| {
        // SAFETY: the file is hipRTC.
        Gpu { target, sub_group_size, compiler: unsafe { Hiprtc::at(file.clone(), target) } }
    })
}

impl Gpu {
    fn parameter_sizes(&self, source: &str, entry: &str) -> Vec<usize> {
        let code = self.compiler.compile(source).unwrap_or_else(|log| panic!("{entry}: {log}"));
        CodeObject::select(&code, self.target).unwrap().parameter_sizes(entry.as_bytes()).unwrap()
    }

    fn check(&self, module: &Module, kernel: &str) {
        let variant = Variant { range: Range::Narrow, ..Variant::default() };
        let options = Options { sub_group_size: self.sub_group_size, variant, ..Options::default() };
        let translation = module.translate(kernel, &options).unwrap();
        let passed = translation.parameters.iter().map(|parameter| parameter.size() as usize);
        let passed: Vec<_> = passed.chain([size_of::<Hidden>()]).collect();
        let taken = self.parameter_sizes(&translation.source, &translation.entry);
        assert_eq!(taken, passed, "{kernel} for {}", self.target);
    }
}

/// All that has SPIR-V and uses no images.
fn conformance_kernels() -> (Module, Vec<&'static str>) {
    let all =
        [&programs::BASIC, &programs::FEATURES, &programs::GLOBALS, &programs::CALLER, &programs::CALLEE];
    let modules = all.map(|program| Module::parse(program.image(Image::Spirv).unwrap()).unwrap());
    let names = all.iter().flat_map(|program| program.kernels).map(|kernel| kernel.name.to_str().unwrap());
    (Module::link(modules).unwrap(), names.collect())
}

#[test]
fn the_fill_kernel_compiles_for_each_gpu() {
    for gpu in gpus() {
        let sizes = gpu.parameter_sizes(FILL_SOURCE, FILL_KERNEL.to_str().unwrap());
        assert_eq!(sizes, [8, 8, 8, 8, 4, 4, 512]);
    }
}

#[test]
fn each_conformance_kernel_compiles_for_one_gpu_in_turn() {
    let (module, kernels) = conformance_kernels();
    kernels.iter().zip(gpus().iter().cycle()).for_each(|(kernel, gpu)| gpu.check(&module, kernel));
}

#[test]
#[ignore = "takes a minute"]
fn each_conformance_kernel_compiles_for_each_gpu() {
    let (module, kernels) = conformance_kernels();
    for gpu in gpus() {
        kernels.iter().for_each(|kernel| gpu.check(&module, kernel));
    }
}

#[test]
#[ignore = "takes minutes, and downloads dpnp"]
fn a_sample_of_dpnp_compiles_for_each_gpu() {
    let (gpus, mut kernels) = (gpus(), 0);
    for bytes in dpnp::modules().unwrap().iter().step_by(150) {
        let module = Module::parse(bytes).unwrap();
        for kernel in module.kernels() {
            gpus.iter().for_each(|gpu| gpu.check(&module, &kernel.name));
            kernels += 1;
        }
    }
    assert!(kernels > 100);
}
