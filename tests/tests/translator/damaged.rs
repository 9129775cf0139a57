//! Whatever bytes it is given, the translator answers with C++ or an error.

use std::fs;
use std::panic::catch_unwind;

use fastrand::Rng;
use ferrule_spirv::{Error, Module, Options, refused_capability};
use ferrule_tests::paths;
use spirv::Op;

use crate::case::{Case, bytes, find, starts, words};
use crate::is_thorough;

fn translate_all(bytes: &[u8]) -> Result<(), Error> {
    refused_capability(bytes);
    let module = Module::link([Module::parse(bytes)?])?;
    let globals = module.globals()?;
    if globals.size < 1 << 20 {
        globals.image(0);
    }
    module
        .kernels()
        .iter()
        .try_for_each(|kernel| module.translate(&kernel.name, &Options::default()).map(drop))
}

/// Most changes keep the instructions' lengths, so that they get past the first checks.
fn damage(words: &mut [u32], starts: &[usize], rng: &mut Rng) {
    let [at, other] = [(); 2].map(|()| starts[rng.usize(..starts.len())]);
    let length = (words[at] >> 16) as usize;
    let operand = (at + rng.usize(1..length.max(2))).min(words.len() - 1);
    match rng.u8(..10) {
        0 => words[at] = words[at] & !0xffff | words[other] & 0xffff,
        1 => words[at] = words[at] & !0xffff | rng.u32(..410),
        2 => words[operand] = [0, 1, 3, 64, 1 << 31, u32::MAX][rng.usize(..6)],
        3 => words[operand] ^= 1 << rng.u32(..32),
        4 => words[operand] = words[operand].wrapping_add(rng.u32(..8)).wrapping_sub(4),
        5 if length > 1 && at + length <= words.len() => {
            (words[at], words[at + length - 1]) = (words[at] - (1 << 16), 1 << 16 | Op::Nop as u32);
        }
        6 => words.swap(operand, (other + 1).min(starts[starts.len() - 1])),
        _ => words[operand] = rng.u32(..words[3].max(1)),
    }
}

#[test]
fn a_damaged_module_never_causes_a_panic() {
    let stored =
        |name| fs::read(paths::root().join(format!("conformance/kernels/images/{name}.spv"))).unwrap();
    let compiled = [("memory", "ulong"), ("groups", "int"), ("floats", "half"), ("integers", "int")];
    let modules = compiled.map(|(file, ty)| Case::new(file, ty).module());
    for (index, module) in modules.into_iter().chain(["features", "globals"].map(stored)).enumerate() {
        translate_all(&module).unwrap();
        let (intact, mut refused) = (words(&module), 0);
        let starts: Vec<_> = starts(&intact).collect();
        for seed in 0..if is_thorough() { 3000 } else { 60 } {
            let (mut words, mut rng) = (intact.clone(), Rng::with_seed(seed));
            (0..rng.u8(1..3)).for_each(|_| damage(&mut words, &starts, &mut rng));
            let outcome = catch_unwind(|| translate_all(&bytes(&words)));
            refused +=
                usize::from(outcome.unwrap_or_else(|_| panic!("module {index}, seed {seed}")).is_err());
        }
        assert!(refused > 0, "module {index} was never damaged");
    }
}

#[test]
fn the_error_says_what_is_wrong() {
    let module = Case::new("memory", "ulong").module();
    let error = |bytes: &[u8]| translate_all(bytes).unwrap_err().to_string();
    let changed = |at, word| {
        let mut words = words(&module);
        words[at] = word;
        error(&bytes(&words))
    };
    let load = find(&words(&module), Op::Load);
    for (message, expected) in [
        (error(b""), "magic number"),
        (error(&module[..21]), "cut short"),
        (error(&module[..module.len() - 4]), "ends inside a function"),
        (error(&vec![0; 257 << 20]), "the limit is"),
        (changed(1, 0x2_0000), "version 2.0"),
        (changed(load, 0), "an instruction is empty"),
        (changed(load + 3, 99_999), "in OpLoad, %99999 is not a value"),
    ] {
        assert!(message.contains(expected), "{message}");
    }
}
