//! Variables at module scope, and built-ins.

use std::collections::BTreeSet;

use spirv::BuiltIn;

use super::Writer;
use super::syntax::{from_lanes, list};
use crate::error::{Fallible, unsupported};
use crate::ir::{Id, Storage, Type, Variable};
use crate::passes::evaluate::Evaluator;
use crate::passes::reach::Reached;

/// Each byte may take six in the source.
const MAX_CONSTANT_BYTES: u64 = 32 << 20;

impl Writer<'_> {
    /// Defines the constants that go into the source, and gives local variables their offsets.
    pub(super) fn define_variables(&mut self, functions: &[Reached]) -> Fallible {
        let module = self.module;
        let mut evaluator = Evaluator::new(module);
        let used: BTreeSet<Id> = functions.iter().flat_map(|function| &function.globals).copied().collect();
        for (id, variable) in used.into_iter().filter_map(|id| Some((id, module.variables.get(&id)?))) {
            let layout = variable.layout.padded();
            match variable.storage {
                Storage::Local => {
                    let offset = self.uses.local_bytes.next_multiple_of(layout.align.into());
                    self.local_offsets.insert(id, offset);
                    self.uses.local_bytes = offset + layout.size;
                }
                Storage::Constant if self.global_offsets.contains_key(&id) => {}
                Storage::Constant if layout.size > MAX_CONSTANT_BYTES => {
                    return Err(unsupported!("a constant of more than {MAX_CONSTANT_BYTES} bytes"));
                }
                Storage::Constant => {
                    let bytes = evaluator.image(variable.initializer)?.bytes;
                    let word =
                        |chunk: &[u8]| chunk.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
                    let words =
                        bytes.chunks(layout.align.min(8) as usize).map(|chunk| format!("{:#x}", word(chunk)));
                    self.line(format_args!(
                        "static DEVICE const {layout} {id}_data = {{{{{}}}}};\n",
                        list(words)
                    ));
                    self.check_size()?;
                }
                Storage::Global | Storage::BuiltIn(..) => {}
            }
        }
        Ok(())
    }

    /// Zeroes the local variables that have an initializer, as the reader takes no other one for them.
    pub(super) fn initialize_local_variables(&mut self) {
        let variables = self.local_offsets.iter().map(|(id, offset)| (&self.module.variables[id], offset));
        let calls: Vec<_> = (variables.filter(|(variable, _)| variable.initializer.is_some()))
            .map(|(variable, offset)| format!("zero_local<{offset}, {}>(item);", variable.layout.padded()))
            .collect();
        if !calls.is_empty() {
            calls.iter().for_each(|call| self.line(call));
            self.line("item.group_barrier();");
            self.uses.group_barrier = true;
        }
    }

    /// Declares a variable's address at the top of a function that uses it.
    pub(super) fn declare_address(&mut self, id: Id, variable: &Variable) -> Fallible {
        let address = match (variable.storage, self.global_offsets.get(&id)) {
            (_, Some(offset)) => {
                self.uses.globals = true;
                format!("target::in_global_memory(item.globals + {offset})")
            }
            (Storage::Local, _) => {
                format!("item.local_variable<{}, {}>()", self.local_offsets[&id], variable.layout.padded())
            }
            // Modules read built-ins through all kinds of pointers, so each is a real variable.
            (Storage::BuiltIn(built_in, ty), _) => {
                let value = self.built_in(built_in, ty)?;
                self.line(format_args!("{ty} {id}_data = {value};"));
                format!("(ptr)&{id}_data")
            }
            _ => format!("(ptr)&{id}_data"),
        };
        self.line(format_args!("const ptr {id} = {address};"));
        Ok(())
    }

    fn built_in(&mut self, built_in: BuiltIn, ty: Type) -> Fallible<String> {
        let built_in = match built_in {
            // All groups of a launch have one size.
            BuiltIn::EnqueuedWorkgroupSize => BuiltIn::WorkgroupSize,
            BuiltIn::NumEnqueuedSubgroups => BuiltIn::NumSubgroups,
            other => other,
        };
        let lanes = match built_in {
            BuiltIn::WorkDim | BuiltIn::GlobalLinearId | BuiltIn::LocalInvocationIndex => 1,
            BuiltIn::SubgroupMaxSize | BuiltIn::SubgroupLocalInvocationId => 1,
            BuiltIn::SubgroupSize | BuiltIn::NumSubgroups | BuiltIn::SubgroupId => 1,
            BuiltIn::NumWorkgroups | BuiltIn::WorkgroupId => 3,
            BuiltIn::GlobalInvocationId | BuiltIn::GlobalSize | BuiltIn::GlobalOffset => 3,
            BuiltIn::WorkgroupSize | BuiltIn::LocalInvocationId => 3,
            BuiltIn::SubgroupEqMask
            | BuiltIn::SubgroupGeMask
            | BuiltIn::SubgroupGtMask
            | BuiltIn::SubgroupLeMask
            | BuiltIn::SubgroupLtMask => 4,
            other => return Err(unsupported!("the built-in {other:?}")),
        };
        if ty.lanes() > lanes || (ty.lanes() == 1) != (lanes == 1) {
            return Err(unsupported!("the built-in {built_in:?} with {} elements", ty.lanes()));
        }
        from_lanes(ty, |lane| Ok(format!("item.{built_in:?}({})", list((lanes > 1).then_some(lane)))))
    }
}
