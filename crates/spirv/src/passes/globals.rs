//! Gives the variables that kernels share a place in one block of device memory.
//!
//! Each kernel is compiled alone, so such a variable cannot be defined in its C++. A constant can, which
//! lets the compiler fold it, unless the host reads it or an address is involved in initializing it.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::evaluate::{Evaluator, Image};
use crate::error::{Fallible, Fault, Result, invalid, unsupported};
use crate::ir::{Id, Module, Operand, Storage};

const MAX_SIZE: u64 = 1 << 40;

/// The block of a program's device globals. It must be aligned to 256 bytes.
#[derive(Clone, Debug, Default)]
pub struct Globals {
    pub size: u64,
    /// Those that have a name.
    pub variables: Vec<Global>,
    images: Vec<(u64, Image)>,
    offsets: BTreeMap<Id, u64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Global {
    /// The name that it has for the host, or else for the linker.
    pub name: String,
    pub offset: u64,
    pub size: u64,
}

impl Globals {
    pub(crate) fn of(module: &Module) -> Result<Self> {
        let (offsets, size) = place(module).map_err(Fault::in_module)?;
        let mut globals = Self { size, ..Self::default() };
        let mut evaluator = Evaluator::new(module);
        for (id, &offset) in &offsets {
            let variable = &module.variables[id];
            let name = variable.host_name.as_ref().or(variable.symbol.as_ref().map(|symbol| &symbol.name));
            globals.variables.extend(name.map(|name| Global {
                name: name.clone(),
                offset,
                size: variable.layout.size,
            }));
            let image = evaluator.image(variable.initializer).map_err(Fault::in_module)?;
            if let Some((_, target)) =
                image.relocations.iter().find(|(_, target)| !offsets.contains_key(target))
            {
                return Err(misplaced(module, *target).in_module());
            }
            globals.images.push((offset, image));
        }
        Ok(Self { offsets, ..globals })
    }

    pub fn find(&self, name: &str) -> Option<&Global> {
        self.variables.iter().find(|variable| variable.name == name)
    }

    /// The bytes that the block starts with, if it is at `address`.
    pub fn image(&self, address: u64) -> Vec<u8> {
        let mut block = vec![0; self.size as usize];
        for (offset, image) in &self.images {
            let bytes = &mut block[*offset as usize..][..image.bytes.len()];
            bytes.copy_from_slice(&image.bytes);
            for (at, target) in &image.relocations {
                if let Some(word) = bytes[*at as usize..].first_chunk_mut() {
                    let pointer =
                        u64::from_le_bytes(*word).wrapping_add(self.offsets[target]).wrapping_add(address);
                    *word = pointer.to_le_bytes();
                }
            }
        }
        block
    }
}

fn misplaced(module: &Module, target: Id) -> Fault {
    match &module.variables[&target].symbol {
        Some(symbol) if symbol.imported => Fault::Unresolved(symbol.name.clone()),
        _ => unsupported!("the address of local memory in an initializer"),
    }
}

/// The offset of each variable that is in the block, and the block's size.
pub fn place(module: &Module) -> Fallible<(BTreeMap<Id, u64>, u64)> {
    let linked = linked_by_address(module);
    let (mut offsets, mut size) = (BTreeMap::new(), 0u64);
    for (id, variable) in &module.variables {
        let shared = match variable.storage {
            _ if variable.symbol.as_ref().is_some_and(|symbol| symbol.imported) => false,
            Storage::Global => true,
            Storage::Constant => variable.host_name.is_some() || linked.contains(id),
            Storage::Local | Storage::BuiltIn(..) => false,
        };
        if shared {
            let offset = size.next_multiple_of(variable.layout.align.into());
            offsets.insert(*id, offset);
            size = offset + variable.layout.size.max(1);
            if size > MAX_SIZE {
                return Err(invalid!("the variables have more than {MAX_SIZE} bytes"));
            }
        }
    }
    Ok((offsets, size))
}

/// The variables whose initializer holds an address, and those that such an address points to.
fn linked_by_address(module: &Module) -> FxHashSet<Id> {
    let among = |set: &FxHashSet<Id>, operand: &Operand| operand.id().is_some_and(|id| set.contains(&id));
    let mut addresses: FxHashSet<Id> = module.variables.keys().copied().collect();
    for (&id, constant) in &module.constants {
        if constant.operands.iter().any(|operand| among(&addresses, operand)) {
            addresses.insert(id);
        }
    }
    let mut linked = FxHashSet::default();
    for (&id, variable) in &module.variables {
        if let Some(initializer) = variable.initializer.filter(|value| among(&addresses, value)) {
            linked.extend(initializer.id().into_iter().chain([id]));
        }
    }
    for (id, constant) in module.constants.iter().rev() {
        if linked.contains(id) {
            linked.extend(constant.operands.iter().filter_map(Operand::id));
        }
    }
    linked
}
