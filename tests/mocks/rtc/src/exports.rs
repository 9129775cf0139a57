//! The functions of NVRTC and hipRTC.

use std::ffi::{CStr, c_char};

use mock_core::gpu::ffi::{In, Out};
use mock_core::gpu::{Error, Result};

use crate::code;

const ARCHITECTURES: [u32; 7] = [50, 60, 70, 80, 86, 89, 90];
const COMPILATION_FAILED: Error = Error(6);

#[derive(Default)]
struct Program {
    source: String,
    log: Vec<u8>,
    code: Vec<u8>,
}

/// Declares a function under each of its names.
macro_rules! exports {
    ($([$($name:ident)|+] $parameters:tt $body:block)*) => {$($(
        exports!(@one $name $parameters $body);
    )+)*};
    (@one $name:ident ($($argument:ident: $type:ty),*) $body:block) => {
        #[unsafe(no_mangle)]
        extern "C" fn $name($($argument: $type),*) -> i32 {
            fn body($($argument: $type),*) -> Result $body
            body($($argument),*).map_or_else(|error| error.0, |()| 0)
        }
    };
}

fn copy(bytes: &[u8], to: Out<u8>) -> Result {
    bytes.iter().enumerate().try_for_each(|(index, &byte)| to.set_at(index, byte))
}

exports! {
    [nvrtcVersion] (major: Out<i32>, minor: Out<i32>) { major.set(12).and(minor.set(0)) }
    [nvrtcGetNumSupportedArchs] (count: Out<u32>) { count.set(ARCHITECTURES.len() as u32) }
    [nvrtcGetSupportedArchs] (list: Out<[u32; ARCHITECTURES.len()]>) { list.set(ARCHITECTURES) }

    [nvrtcCreateProgram | hiprtcCreateProgram]
    (program: Out<Box<Program>>, source: In<u8>, _name: usize, _headers: i32, _texts: usize, _names: usize) {
        program.set(Box::new(Program { source: source.c_str()?.to_string_lossy().into(), ..Program::default() }))
    }
    [nvrtcDestroyProgram | hiprtcDestroyProgram] (program: &mut Option<Box<Program>>) {
        program.take().map(drop).ok_or(Error::INVALID_VALUE)
    }
    [nvrtcCompileProgram | hiprtcCompileProgram] (program: &mut Program, _count: i32, _flags: usize) {
        let compiled = code::compile(&program.source).map_err(|log| program.log = (log + "\0").into());
        compiled.map(|code| program.code = code).or(Err(COMPILATION_FAILED))
    }
    [nvrtcGetProgramLogSize | hiprtcGetProgramLogSize] (program: &Program, size: Out<usize>) {
        size.set(program.log.len())
    }
    [nvrtcGetProgramLog | hiprtcGetProgramLog] (program: &Program, log: Out<u8>) { copy(&program.log, log) }
    [nvrtcGetCUBINSize | nvrtcGetPTXSize | hiprtcGetCodeSize] (program: &Program, size: Out<usize>) {
        size.set(program.code.len())
    }
    [nvrtcGetCUBIN | nvrtcGetPTX | hiprtcGetCode] (program: &Program, code: Out<u8>) { copy(&program.code, code) }
}

const ERROR_TEXT: &CStr = c"the mock compiler failed";

#[unsafe(no_mangle)]
extern "C" fn nvrtcGetErrorString(_status: i32) -> *const c_char {
    ERROR_TEXT.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn hiprtcGetErrorString(_status: i32) -> *const c_char {
    ERROR_TEXT.as_ptr()
}
