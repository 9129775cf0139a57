//! Finds the double-precision divisions that are better done as multiplications by a reciprocal.
//!
//! A GPU takes dozens of instructions for each. Those that have one divisor can share its reciprocal, if the
//! module allows that.

use rustc_hash::FxHashMap;
use spirv::Op;

use crate::ir::{Block, Id, Instruction, Intrinsic, Operation, Scalar};

pub fn share(blocks: &mut [Block]) {
    let mut uses = FxHashMap::<Id, u32>::default();
    for id in blocks.iter().flat_map(|block| &block.instructions).filter_map(divisor) {
        *uses.entry(id).or_default() += 1;
    }
    for instruction in blocks.iter_mut().flat_map(|block| &mut block.instructions) {
        let is_shared = divisor(instruction).is_some_and(|id| uses[&id] > 1);
        if let Operation::Map(_, modes) = &mut instruction.operation {
            modes.by_reciprocal = is_shared;
        }
    }
}

fn divisor(instruction: &Instruction) -> Option<Id> {
    match (&instruction.operation, &instruction.operands[..]) {
        (Operation::Map(Intrinsic::Core(Op::FDiv), modes), [_, divisor])
            if modes.by_reciprocal && divisor.ty.element() == Some(Scalar::Float(64)) =>
        {
            divisor.id()
        }
        _ => None,
    }
}
