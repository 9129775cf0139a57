//! Joins modules into one, and points each import at its definition.
//!
//! Of several definitions of a symbol the first counts. That is no error, since DPC++ copies a function or
//! a variable into every module that uses it.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::error::{Error, Result};
use crate::ir::{Exit, Id, Instruction, Module, Operand, Value};

pub fn link(modules: impl Iterator<Item = Module>) -> Result<Module> {
    let mut linked = Module::default();
    for mut module in modules {
        let base = linked.bound;
        linked.bound =
            base.checked_add(module.bound).ok_or(Error::Link("the modules are too large".into()))?;
        rename(&mut module, |id| Id(id.0 + base));
        linked.constants.append(&mut module.constants);
        linked.variables.append(&mut module.variables);
        linked.functions.append(&mut module.functions);
        linked.fixed_constants.append(&mut module.fixed_constants);
        for kernel in module.kernels {
            if !linked.entries.contains_key(&kernel.name) {
                linked.entries.extend(module.entries.remove_entry(&kernel.name));
                linked.kernels.push(kernel);
            }
        }
    }
    let replacements = resolve(&linked)?;
    linked.variables.retain(|id, _| !replacements.contains_key(id));
    linked.functions.retain(|id, _| !replacements.contains_key(id));
    rename(&mut linked, |id| replacements.get(&id).copied().unwrap_or(id));
    Ok(linked)
}

/// Finds what is to replace each import, and each further copy of a variable.
fn resolve(module: &Module) -> Result<FxHashMap<Id, Id>> {
    let mut definitions = FxHashMap::default();
    for (id, symbol) in module.symbols().filter(|(_, symbol)| !symbol.imported) {
        definitions.entry(&symbol.name).or_insert(id);
    }
    let mut replacements = FxHashMap::default();
    for (id, symbol) in module.symbols() {
        let Some(&definition) = definitions.get(&symbol.name).filter(|&&found| found != id) else { continue };
        match (module.variables.get(&id), module.variables.get(&definition)) {
            (None, None) if !symbol.imported => continue,
            (None, None) => {}
            (Some(this), Some(that)) if symbol.imported || this.layout.size == that.layout.size => {}
            _ => return Err(Error::Link(format!("two modules give {:?} different types", symbol.name))),
        }
        replacements.insert(id, definition);
    }
    Ok(replacements)
}

fn rename(module: &mut Module, new: impl Fn(Id) -> Id + Copy) {
    let operand = |operand: &mut Operand| {
        if let Value::Id(id) = &mut operand.value {
            *id = new(*id);
        }
    };
    let instruction = |instruction: &mut Instruction| {
        instruction.id = new(instruction.id);
        instruction.operands.iter_mut().for_each(operand);
    };
    rekey(&mut module.constants, new, instruction);
    rekey(&mut module.variables, new, |variable| variable.initializer.iter_mut().for_each(operand));
    rekey(&mut module.functions, new, |function| {
        function.parameters.iter_mut().for_each(|parameter| parameter.id = new(parameter.id));
        for block in function.blocks.iter_mut().flatten() {
            block.instructions.iter_mut().for_each(instruction);
            if let Exit::Branch { condition: value, .. }
            | Exit::Switch { selector: value, .. }
            | Exit::Return(Some(value)) = &mut block.exit
            {
                operand(value);
            }
        }
    });
    module.entries.values_mut().for_each(|entry| entry.function = new(entry.function));
}

fn rekey<T>(map: &mut BTreeMap<Id, T>, new: impl Fn(Id) -> Id, change: impl Fn(&mut T)) {
    map.values_mut().for_each(change);
    *map = std::mem::take(map).into_iter().map(|(id, value)| (new(id), value)).collect();
}
