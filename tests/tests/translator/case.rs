//! A kernel in OpenCL C, which `tests/programs/translator/check.h` describes, and the comparison of its results.
//!
//! With `TRANSLATOR_CASES` set, the files are kept in that folder. Results that `run_module` wrote there as
//! `NAME.gpu`, on whichever machine, are then compared too.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use ferrule_tests::{Backend, Program, Run, build, command, installed, paths, software};
use spirv::{ExecutionMode, Op, StorageClass};

use crate::operands::{self, ITEMS};

const SOURCES: &str = "tests/programs/translator";
const EXTENSIONS: &str = "--spirv-ext=-all,+SPV_KHR_no_integer_wrap_decoration,+SPV_KHR_bit_instructions,\
    +SPV_KHR_integer_dot_product,+SPV_EXT_shader_atomic_float_add,+SPV_EXT_shader_atomic_float_min_max,\
    +SPV_INTEL_subgroups,+SPV_INTEL_arbitrary_precision_integers,+SPV_INTEL_bfloat16_conversion,\
    +SPV_INTEL_fp_max_error,+SPV_INTEL_fp_fast_math_mode,+SPV_INTEL_inline_assembly";

#[derive(Clone)]
pub struct Case {
    pub name: String,
    source: String,
    /// The type of its operands.
    ty: String,
    flags: Vec<String>,
    mode: Option<ExecutionMode>,
    zeroes_local: bool,
}

impl Case {
    pub fn new(file: &str, ty: &str) -> Self {
        let source = fs::read_to_string(paths::root().join(SOURCES).join(file).with_extension("cl")).unwrap();
        Self::with_source(format!("{file}-{ty}"), source, ty)
    }

    fn with_source(name: String, source: String, ty: &str) -> Self {
        Self { name, source, ty: ty.into(), flags: Vec::new(), mode: None, zeroes_local: false }
    }

    pub fn generated(name: &str, source: String, level: &str) -> Self {
        Self { flags: vec![level.into()], ..Self::with_source(name.into(), source, "ulong") }
    }

    pub fn variant(self, name: &str, flags: &[&str]) -> Self {
        let flags = flags.iter().map(|&flag| flag.into()).collect();
        Self { name: format!("{}-{name}", self.name), flags, ..self }
    }

    /// An execution mode for single precision, which OpenCL C cannot ask for.
    pub fn with_mode(self, mode: ExecutionMode) -> Self {
        Self { mode: Some(mode), ..self }
    }

    /// A null initializer for the kernel's local variable, which OpenCL C cannot give it either.
    pub fn with_zeroed_local(self) -> Self {
        Self { zeroes_local: true, ..self }
    }

    pub fn module(&self) -> Vec<u8> {
        let module = self.compile(&[]);
        let module = if self.zeroes_local { add_null_initializer(&module) } else { module };
        self.mode.map_or_else(|| module.clone(), |mode| add_mode(&module, mode))
    }

    fn compile(&self, more_flags: &[&str]) -> Vec<u8> {
        let (tools, folder) =
            (installed(software::ONEAPI).join("bin/compiler"), tempfile::tempdir().unwrap());
        let (size, is_float) = operands::layout(&self.ty);
        let unsigned = ["uchar", "ushort", "uint", "ulong"][size.ilog2() as usize];
        fs::write(folder.path().join("kernel.cl"), &self.source).unwrap();
        Command::new(tools.join("clang"))
            .current_dir(&folder)
            .args([
                "-cl-std=CL2.0",
                "--target=spir64",
                "-O2",
                "-w",
                "-fno-strict-aliasing",
                "-emit-llvm",
                "-c",
            ])
            .args([format!("-DT={}", self.ty), format!("-DU={unsigned}"), format!("-DSIZE={size}")])
            .args(is_float.then_some("-DIS_FLOAT"))
            .args(&self.flags)
            .args(more_flags)
            .arg("-I")
            .args([&paths::root().join(SOURCES), Path::new("kernel.cl")])
            .succeeds();
        let mut to_spirv = Command::new(tools.join("llvm-spirv"));
        to_spirv.current_dir(&folder).args([EXTENSIONS, "--spirv-max-version=1.5", "kernel.bc"]).succeeds();
        fs::read(folder.path().join("kernel.spv")).unwrap()
    }

    /// A line for each check that some item fails.
    fn differences(&self, folder: &Path) -> Vec<String> {
        let file = |extension| folder.join(&self.name).with_extension(extension);
        let input = operands::input(&self.ty);
        fs::write(
            file("in"),
            input.as_flattened().iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>(),
        )
        .unwrap();
        fs::write(file("spv"), self.module()).unwrap();
        fs::write(file("reference"), self.compile(&["-DREFERENCE"])).unwrap();
        let runner = build(Program::c(format!("{SOURCES}/run_module.c")));
        let printed = |backend, module, output| {
            let mut run = command(&[backend], &runner);
            // Intel's vectorizer is slow and gets some functions wrong, but it is what makes sub-groups.
            if !self.source.contains("USES_SUB_GROUPS") {
                run.env("CL_CONFIG_USE_VECTORIZER", "False");
            }
            run.args([module, "in", output].map(file)).succeeds().stdout
        };
        assert_eq!(
            printed(Backend::NativeCpu, "spv", "host"),
            printed(Backend::OpenCl, "reference", "intel")
        );

        let (expected, mut lines) = (rows(&file("intel")), Vec::new());
        assert!(!expected.is_empty(), "{} checks nothing", self.name);
        for device in ["host", "gpu"].into_iter().filter(|&device| file(device).exists()) {
            let found = rows(&file(device));
            assert_eq!(found.len(), expected.len(), "the rows of {} on the {device}", self.name);
            for ([header, expected @ ..], [_, found @ ..]) in expected.iter().zip(&found) {
                let wrong: Vec<_> =
                    (0..ITEMS).filter(|&item| !agree(*header, expected[item], found[item])).collect();
                if let Some(&item) = wrong.first() {
                    let check =
                        self.source.lines().nth((header >> 32) as usize - 1).unwrap_or_default().trim();
                    lines.push(format!(
                        "{} on the {device}: {check} differs for {} items. Item {item} with {:x?} has {:#x}, not {:#x}",
                        self.name, wrong.len(), input[item], found[item], expected[item]
                    ));
                }
            }
        }
        lines
    }
}

/// Runs each case on Intel's runtime, and translated on `native_cpu`.
#[track_caller]
pub fn compare(cases: &[Case]) {
    let temporary = tempfile::tempdir().unwrap();
    let folder = env::var_os("TRANSLATOR_CASES").map_or(temporary.path().into(), PathBuf::from);
    fs::create_dir_all(&folder).unwrap();
    let differences: Vec<_> = cases.iter().flat_map(|case| case.differences(&folder)).collect();
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

pub fn words(module: &[u8]) -> Vec<u32> {
    module.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

pub fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// The index at which each instruction starts.
pub fn starts(words: &[u32]) -> impl Iterator<Item = usize> {
    const HEADER_WORDS: usize = 5;
    let next =
        |&at: &usize| Some(at + (words[at] >> 16) as usize).filter(|&next| at < next && next < words.len());
    std::iter::successors(Some(HEADER_WORDS), next)
}

pub fn find(words: &[u32], op: Op) -> usize {
    starts(words).find(|&at| words[at] & 0xffff == op as u32).unwrap()
}

fn add_mode(module: &[u8], mode: ExecutionMode) -> Vec<u8> {
    let mut words = words(module);
    let at = find(&words, Op::ExecutionMode);
    words.splice(at..at, [words[at] & 0xffff | 4 << 16, words[at + 1], mode as u32, 32]);
    bytes(&words)
}

fn add_null_initializer(module: &[u8]) -> Vec<u8> {
    const BOUND: usize = 3;
    let mut words = words(module);
    let find_with = |op: Op, operand: usize, value: u32| {
        starts(&words).find(|&at| words[at] & 0xffff == op as u32 && words[at + operand] == value).unwrap()
    };
    let at = find_with(Op::Variable, 3, StorageClass::Workgroup as u32);
    let (pointee, null) = (words[find_with(Op::TypePointer, 1, words[at + 1]) + 3], words[BOUND]);
    words[BOUND] += 1;
    words[at] += 1 << 16;
    words.insert(at + 4, null);
    words.splice(at..at, [Op::ConstantNull as u32 | 3 << 16, pointee, null]);
    bytes(&words)
}

fn rows(file: &Path) -> Vec<[u64; 1 + ITEMS]> {
    let words: Vec<_> =
        fs::read(file).unwrap().as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect();
    words.as_chunks().0.to_vec()
}

/// Any two NaNs agree. Two zeros do only if their signs do.
fn agree(header: u64, expected: u64, found: u64) -> bool {
    let (ulps, size) = (header >> 8 & 0xff_ffff, header as u32 & 0xff);
    if size == 0 {
        return expected == found;
    }
    let (sign, infinity) = (1 << (8 * size - 1), operands::infinity(size));
    match [expected, found].map(|bits| bits & !sign > infinity) {
        [false, false] => expected.abs_diff(found) <= ulps,
        [one, other] => one == other,
    }
}
