//! Keeps what one kernel reaches, and refuses the kernel if any of that cannot be translated.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::error::{Fallible, Fault, invalid, unsupported};
use crate::ir::{Block, Function, Id, Module, Operand, Operation, Symbol};
use crate::kernel::Kernel;

/// Each function gets its own copy of the constants that it uses, so their number could be quadratic.
const MAX_CONSTANT_USES: usize = 1 << 22;

pub struct Reached<'a> {
    pub id: Id,
    pub function: &'a Function,
    pub blocks: &'a [Block],
    /// The constants and variables that the function uses, by way of other constants too.
    pub globals: BTreeSet<Id>,
}

/// The kernel's functions, each after those that it calls. So the kernel's own is last.
pub fn reach<'a>(module: &'a Module, kernel: &Kernel) -> Fallible<Vec<Reached<'a>>> {
    let entry = &module.entries[&kernel.name];
    if let Some(feature) = &entry.refusal {
        return Err(Fault::Unsupported(feature.clone()));
    }
    let mut reached = Vec::new();
    let mut budget = MAX_CONSTANT_USES;
    let mut finished = FxHashMap::from_iter([(entry.function, false)]);
    let mut path = vec![visit(module, entry.function, &mut budget)?];
    while let Some((_, callees)) = path.last_mut() {
        match callees.pop().map(|callee| (callee, finished.get(&callee))) {
            Some((_, Some(true))) => {}
            Some((_, Some(false))) => return Err(unsupported!("recursion")),
            Some((callee, None)) => {
                finished.insert(callee, false);
                path.push(visit(module, callee, &mut budget)?);
            }
            None => reached
                .extend(path.pop().map(|(done, _)| done).inspect(|done| _ = finished.insert(done.id, true))),
        }
    }
    Ok(reached)
}

/// Returns the function and its callees.
fn visit<'a>(module: &'a Module, id: Id, budget: &mut usize) -> Fallible<(Reached<'a>, Vec<Id>)> {
    let function = module.functions.get(&id).ok_or_else(|| invalid!("a call names no function"))?;
    check_defined(function.symbol.as_ref())?;
    let blocks = function.blocks.as_deref().map_err(Fault::clone)?;
    if blocks.is_empty() {
        return Err(invalid!("a function has no body, and is no import"));
    }

    let mut globals = BTreeSet::new();
    let mut pending: Vec<Id> = blocks.iter().flat_map(Block::operands).filter_map(Operand::id).collect();
    while let Some(id) = pending.pop() {
        if let Some(variable) = module.variables.get(&id) {
            check_defined(variable.symbol.as_ref())?;
            globals.insert(id);
        } else if let Some(constant) = module.constants.get(&id).filter(|_| globals.insert(id)) {
            *budget = budget
                .checked_sub(1 + constant.operands.len())
                .ok_or_else(|| invalid!("a kernel uses constants more than {MAX_CONSTANT_USES} times"))?;
            pending.extend(constant.operands.iter().filter_map(Operand::id));
        }
    }

    let instructions = blocks.iter().flat_map(|block| &block.instructions);
    let calls = instructions.filter(|instruction| instruction.operation == Operation::Call);
    let callees = calls.filter_map(|call| call.operands.first()?.id()).collect();
    Ok((Reached { id, function, blocks, globals }, callees))
}

fn check_defined(symbol: Option<&Symbol>) -> Fallible {
    match symbol {
        Some(Symbol { name, imported: true }) if name.starts_with("llvm.genx.") => Err(unsupported!("ESIMD")),
        Some(Symbol { name, imported: true }) => Err(Fault::Unresolved(name.clone())),
        _ => Ok(()),
    }
}
