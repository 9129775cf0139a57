//! Every kernel that dpnp ships can be translated.

use ferrule_jit::compiler::Compiler;
use ferrule_spirv::{Module, Options};
use xtask::dpnp;

use crate::compilers::nvrtc;
use crate::is_thorough;

#[test]
fn dpnps_kernels_are_translated() {
    let (translated, compiled) = if is_thorough() { (1, 100) } else { (20, 2000) };
    let (compiler, modules, mut refusals) = (nvrtc(90), dpnp::modules().unwrap(), Vec::new());
    for (index, bytes) in modules.iter().enumerate().step_by(translated) {
        let module = Module::parse(bytes).unwrap();
        for kernel in module.kernels() {
            match module.translate(&kernel.name, &Options::default()) {
                Ok(translation) if index % compiled == 0 => {
                    _ = compiler.compile(&translation.source).unwrap()
                }
                Ok(_) => {}
                Err(error) => refusals.push(error.to_string()),
            }
        }
    }
    let count = modules.len();
    assert!(count > 17_000 && refusals.is_empty(), "of {count} modules: {refusals:#?}");
}
