//! A look at the head of a module, for callers that have thousands of them.

use spirv::{Capability, Op};

use super::binary::{self, Words};

/// Enough for any list of capabilities.
const HEAD_BYTES: usize = 1024;
/// Intel's numbers for joint matrices, which Khronos' grammar lacks.
const JOINT_MATRIX: [u32; 2] = [6118, 6434];

/// Names a feature that the module declares, and that a kernel is refused for using. `module` may be cut short.
pub fn refused_capability(module: &[u8]) -> Option<&'static str> {
    let head = binary::words(&module[..module.len().min(HEAD_BYTES) / 4 * 4]).ok()?;
    let mut stream = &head[..];
    let instructions = std::iter::from_fn(|| Words::take(&mut stream).ok().flatten());
    instructions.take_while(|words| words.op() == Some(Op::Capability)).find_map(|mut words| {
        let number = words.optional()?;
        match Capability::from_u32(number) {
            Some(Capability::VectorComputeINTEL) => Some("ESIMD"),
            Some(Capability::ImageBasic | Capability::BindlessImagesINTEL) => Some("images"),
            Some(Capability::AsmINTEL) => Some("Intel's inline assembly"),
            Some(Capability::FunctionPointersINTEL) => Some("function pointers"),
            Some(Capability::CooperativeMatrixKHR) => Some("joint matrices"),
            _ => JOINT_MATRIX.contains(&number).then_some("joint matrices"),
        }
    })
}
