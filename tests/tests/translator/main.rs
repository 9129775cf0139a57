//! The translator from SPIR-V to C++, against Intel's OpenCL runtime for CPUs and the real GPU compilers.
//!
//! The tests run a sample. `TRANSLATOR_THOROUGH=1` runs all that they have.

mod case;
mod compilers;
mod damaged;
mod dpnp;
mod operands;
mod random;
mod refusals;

use std::env;

use case::Case;

fn is_thorough() -> bool {
    env::var_os("TRANSLATOR_THOROUGH").is_some()
}

fn typed(file: &str, types: &[&str]) -> Vec<Case> {
    types.iter().map(|name| Case::new(file, name)).collect()
}

fn integers() -> Vec<Case> {
    typed("integers", &["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong"])
}

fn floats() -> Vec<Case> {
    typed("floats", &["half", "float", "double"])
}

fn maths() -> Vec<Case> {
    typed("maths", &["half", "float", "double"])
}

fn groups() -> Vec<Case> {
    let all = ["int", "double", "uint", "long", "ulong", "float"];
    typed("groups", if is_thorough() { &all } else { &all[..2] })
}

fn memory() -> Vec<Case> {
    let plain = Case::new("memory", "ulong");
    let unoptimized = plain.clone().variant("unoptimized", &["-O0", "-g"]);
    vec![plain, unoptimized, Case::new("zeroed", "ulong").with_zeroed_local()]
}

fn modes() -> Vec<Case> {
    use spirv::ExecutionMode::{DenormFlushToZero, RoundingModeRTPINTEL, RoundingModeRTZ};
    let case = |name, flag, mode| {
        let flags = [flag, "-cl-fp32-correctly-rounded-divide-sqrt"];
        Case::new("modes", "float").variant(name, &flags).with_mode(mode)
    };
    vec![
        case("to-zero", "-DROUNDING=_rtz", RoundingModeRTZ),
        case("upward", "-DROUNDING=_rtp", RoundingModeRTPINTEL),
        case("flushed", "-DFLUSH", DenormFlushToZero),
    ]
}

fn relaxed() -> Vec<Case> {
    let flags = ["-freciprocal-math", "-fassociative-math", "-fno-signed-zeros", "-ffp-contract=fast"];
    typed("relaxed", &["double", "float"]).into_iter().map(|case| case.variant("fast", &flags)).collect()
}

fn random() -> Vec<Case> {
    let case = |seed| {
        let level = ["-O2", "-O0", "-O1"][seed as usize % 3];
        Case::generated(&format!("random-{seed}"), random::kernel(seed), level)
    };
    (0..if is_thorough() { 24 } else { 3 }).map(case).collect()
}

#[test]
fn integer_instructions_agree_with_intels_runtime() {
    case::compare(&integers());
}

#[test]
fn floating_point_instructions_and_conversions_agree_with_intels_runtime() {
    case::compare(&floats());
}

#[test]
fn maths_functions_are_within_opencls_limits_of_intels_runtime() {
    case::compare(&maths());
}

#[test]
fn rounding_and_flushing_follow_the_execution_mode() {
    case::compare(&modes());
}

#[test]
fn fast_math_flags_are_used_and_change_only_the_rounding() {
    case::compare(&relaxed());
    let source = |case: &Case| {
        let module = ferrule_spirv::Module::parse(&case.module()).unwrap();
        let source = module.translate("run", &Default::default()).unwrap().source;
        source.split_once("static DEVICE inline").unwrap().1.to_owned()
    };
    for (fast, shortcut) in relaxed().iter().zip([", 1.0 / ", "native_sqrt_of_normal"]) {
        let precise = fast.clone().variant("precise", &["-cl-fp32-correctly-rounded-divide-sqrt"]);
        assert!(source(fast).contains(shortcut) && !source(&precise).contains(shortcut), "{shortcut}");
    }
}

#[test]
fn collectives_atomics_and_copies_agree_with_intels_runtime() {
    case::compare(&groups());
}

#[test]
fn aggregates_and_pointers_agree_with_intels_runtime() {
    case::compare(&memory());
}

#[test]
fn random_kernels_agree_with_intels_runtime() {
    case::compare(&random());
}
