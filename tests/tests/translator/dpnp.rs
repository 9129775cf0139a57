//! Every kernel that dpnp ships can be translated.

use std::fs;

use ferrule_jit::compiler::Compiler;
use ferrule_spirv::{Module, Options};
use ferrule_tests::{installed, paths, software};
use spirv::{MAGIC_NUMBER, Op};

use crate::compilers::nvrtc;
use crate::is_thorough;

/// A library holds its modules uncompressed. Each ends with its last function.
fn modules(library: &[u8]) -> impl Iterator<Item = &[u8]> {
    let head = [MAGIC_NUMBER.to_le_bytes().as_slice(), &[0]].concat();
    let word = |at: usize| library.get(at..)?.first_chunk().map(|&word| u32::from_le_bytes(word));
    let starts: Vec<_> = memchr::memmem::find_iter(library, &head).collect();
    starts.into_iter().filter_map(move |start| {
        let mut at = start + 20;
        word(at).filter(|&first| first == 2 << 16 | Op::Capability as u32)?;
        loop {
            let first = word(at).filter(|first| first >> 16 > 0)?;
            at += 4 * (first >> 16) as usize;
            if first & 0xffff == Op::FunctionEnd as u32 && word(at) != Some(5 << 16 | Op::Function as u32) {
                return Some(&library[start..at]);
            }
        }
    })
}

#[test]
fn dpnps_kernels_are_translated() {
    let files = paths::files_below(&installed(software::DPNP)).unwrap().into_iter().filter(|file| {
        let is_dpnps = file.iter().skip_while(|&part| part != "site-packages").any(|part| part == "dpnp");
        is_dpnps && file.extension().is_some_and(|extension| extension == "so")
    });
    let (translated, compiled) = if is_thorough() { (1, 100) } else { (20, 2000) };
    let (compiler, mut count, mut refusals) = (nvrtc(90), 0, Vec::new());
    for file in files.filter(|file| !file.iter().any(|part| part == "lib64")) {
        let library = fs::read(file).unwrap();
        for bytes in modules(&library) {
            count += 1;
            let Some(module) = (count % translated == 0).then(|| Module::parse(bytes).unwrap()) else {
                continue;
            };
            for kernel in module.kernels() {
                match module.translate(&kernel.name, &Options::default()) {
                    Ok(translation) if count % compiled == 0 => {
                        _ = compiler.compile(&translation.source).unwrap()
                    }
                    Ok(_) => {}
                    Err(error) => refusals.push(error.to_string()),
                }
            }
        }
    }
    println!("{count} modules");
    assert!(count > 17_000 && refusals.is_empty(), "of {count} modules: {refusals:#?}");
}
