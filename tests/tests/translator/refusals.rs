//! A kernel that cannot be translated is refused by name, and its module's other kernels are not.

use ferrule_jit::compiler::Compiler;
use ferrule_spirv::{Module, Options};
use spirv::Op;

use crate::case::{Case, bytes, find, words};
use crate::compilers::nvrtc;

fn module(source: &str) -> Vec<u8> {
    Case::generated("refusals", source.into(), "-O1").module()
}

fn outcome(module: &[u8], kernel: &str) -> Result<String, String> {
    let translation = Module::parse(module).unwrap().translate(kernel, &Options::default());
    translation.map(|translation| translation.source).map_err(|error| error.to_string())
}

#[test]
fn the_message_names_the_kernel_and_the_feature() {
    let module = module(
        "int missing(int);
        static __attribute__((noinline)) int again(global int *p) { return *p ? again(p + 1) / again(p + 2) : 1; }
        kernel void plain(global int *p) { *p = 1; }
        kernel void texel(global int *p, read_only image2d_t image) { *p = get_image_width(image); }
        kernel void assembly(global int *p) { __asm__ volatile(\"fence_sw\"); }
        __attribute__((intel_reqd_sub_group_size(8))) kernel void narrow(global int *p) { *p = 2; }
        kernel void recursive(global int *p) { *p = again(p); }
        kernel void unlinked(global int *p) { *p = missing(*p); }",
    );
    outcome(&module, "plain").unwrap();
    for (kernel, feature) in [
        ("texel", "images"),
        ("assembly", "inline assembly"),
        ("narrow", "sub-groups of 8"),
        ("recursive", "recursion"),
        ("unlinked", "\"missing\""),
    ] {
        let message = outcome(&module, kernel).unwrap_err();
        assert!(message.contains(&format!("kernel {kernel:?}")) && message.contains(feature), "{message}");
    }
}

#[test]
fn an_unknown_instruction_is_never_skipped() {
    let mut words = words(&module("kernel void store(global int *p) { *p = 1; }"));
    let at = find(&words, Op::Return);
    words.insert(at, 1 << 16 | 60_000);
    assert!(outcome(&bytes(&words), "store").unwrap_err().contains("instruction 60000"));
}

#[test]
fn names_and_strings_stay_text() {
    let source =
        r#"kernel void abcdefghijkl(void) { printf("\"); oops(\"\\\n#error ??/ %v2d\0", (int2)(1, 2)); }"#;
    let (mut module, name) = (module(source), "a\n#error\"{*/");
    while let Some(at) = module.windows(name.len()).position(|found| found == b"abcdefghijkl") {
        module[at..][..name.len()].copy_from_slice(name.as_bytes());
    }
    let source = outcome(&module, name).unwrap();
    assert!(source.contains("oops"));
    nvrtc(90).compile(&source).unwrap();
}
