//! Finds the pointers that lead to a built-in.
//!
//! DPC++ gives them the type of pointers to global memory, but a translation keeps built-ins in private
//! variables. So the compiler must not be told that these pointers are global.

use rustc_hash::FxHashSet;

use super::reach::Reached;
use crate::ir::{Exit, Id, Module, Operand, Operation, Storage};

/// Returns `None` if such a pointer is stored or passed on, after which any pointer could be one.
pub fn pointers(module: &Module, functions: &[Reached]) -> Option<FxHashSet<Id>> {
    let is_built_in = |id: &&Id| {
        module.variables.get(id).is_some_and(|found| matches!(found.storage, Storage::BuiltIn(..)))
    };
    let mut pointers = FxHashSet::default();
    for Reached { globals, blocks, .. } in functions {
        pointers.extend(globals.iter().filter(is_built_in));
        let constants = globals.iter().filter_map(|id| module.constants.get(id));
        let mut instructions: Vec<_> = blocks.iter().flat_map(|block| &block.instructions).collect();
        // Ids follow the module's order, in which a value comes before its uses.
        instructions.sort_by_key(|instruction| instruction.id);
        for instruction in constants.chain(instructions) {
            match instruction.operation {
                _ if !instruction.operands.iter().any(|operand| is_among(&pointers, operand)) => {}
                Operation::Bitcast | Operation::Offset { .. } => _ = pointers.insert(instruction.id),
                Operation::Load(_) => {}
                _ => return None,
            }
        }
        if blocks
            .iter()
            .any(|block| matches!(&block.exit, Exit::Return(Some(value)) if is_among(&pointers, value)))
        {
            return None;
        }
    }
    Some(pointers)
}

pub fn is_among(pointers: &FxHashSet<Id>, operand: &Operand) -> bool {
    operand.id().is_some_and(|id| pointers.contains(&id))
}
