//! Finds out how cheap each square root may be.
//!
//! - Before SPIR-V 1.6 a root cannot carry fast-math flags. It gets those of the arithmetic around it.
//! - A GPU takes three more instructions to allow for a subnormal operand. The usual `rsqrt(x + epsilon)`
//!   never has one.

use rustc_hash::FxHashMap;
use spirv::{Op, OpenclStd100Op as Std};

use crate::ir::{Block, Id, Instruction, Intrinsic, Operand, Operation, Scalar, Type};

/// A sum that has a term of this size is zero or normal, even if its other term is an unrounded product.
const LARGE: f32 = 1e-18;

/// What is known of a value that is not NaN.
#[derive(Clone, Copy, Default)]
struct Facts {
    never_negative: bool,
    never_below_large: bool,
    never_subnormal: bool,
}

pub fn classify(blocks: &mut [Block]) {
    let all = || blocks.iter().flat_map(|block| &block.instructions);
    if !all().any(|instruction| is_root(&instruction.operation)) {
        return;
    }
    let mut permissions = all().filter_map(allows_approximation).peekable();
    let is_fast = permissions.peek().is_some() && permissions.all(|allowed| allowed);
    let mut known = FxHashMap::default();
    for instruction in blocks.iter_mut().flat_map(|block| &mut block.instructions) {
        let is_root = is_root(&instruction.operation);
        let facts = match (&mut instruction.operation, &instruction.operands[..]) {
            (Operation::Map(_, modes), [operand]) if is_root => {
                modes.approximate = modes.approximate.or(is_fast.then_some(true));
                modes.never_subnormal = facts_of(&known, operand).never_subnormal;
                continue;
            }
            (Operation::Map(Intrinsic::Core(Op::FMul), _), [a, b]) if a == b => {
                Facts { never_negative: true, ..Facts::default() }
            }
            (Operation::Map(Intrinsic::Core(Op::FAdd), _), [a, b]) => {
                let (a, b) = (facts_of(&known, a), facts_of(&known, b));
                let never_negative = a.never_negative && b.never_negative;
                let never_subnormal = a.never_below_large || b.never_below_large;
                Facts {
                    never_negative,
                    never_below_large: never_negative && never_subnormal,
                    never_subnormal,
                }
            }
            _ => continue,
        };
        known.insert(instruction.id, facts);
    }
}

fn is_root(operation: &Operation) -> bool {
    matches!(operation, Operation::Map(Intrinsic::OpenCl(Std::sqrt | Std::rsqrt | Std::native_rsqrt), _))
}

/// Gives `None` for what is not floating-point arithmetic.
fn allows_approximation(instruction: &Instruction) -> Option<bool> {
    match instruction.operation {
        Operation::Map(Intrinsic::Core(Op::FAdd | Op::FSub | Op::FMul | Op::FDiv), modes) => {
            Some(modes.approximate == Some(true))
        }
        _ => None,
    }
}

fn facts_of(known: &FxHashMap<Id, Facts>, operand: &Operand) -> Facts {
    match operand.bits() {
        Some(bits)
            if operand.ty == Type::Scalar(Scalar::Float(32)) && f32::from_bits(bits as u32) >= LARGE =>
        {
            Facts { never_negative: true, never_below_large: true, never_subnormal: true }
        }
        _ => operand.id().and_then(|id| known.get(&id)).copied().unwrap_or_default(),
    }
}
