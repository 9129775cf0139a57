//! What each of SPIR-V's ids stands for, so far.

use rustc_hash::FxHashMap;

use super::binary::Words;
use crate::error::{Fallible, Fault, invalid};
use crate::ir::{Id, Operand, Type};

/// A value with its SPIR-V type, which knows more than the IR's does.
#[derive(Clone, Copy)]
pub struct Typed {
    pub operand: Operand,
    pub type_id: u32,
}

/// What the IR forgets of a type.
pub enum Shape {
    Plain,
    Pointer {
        pointee: u32,
    },
    /// An array or a vector.
    Sequence {
        element: u32,
        length: u64,
    },
    /// The type and the offset of each member.
    Struct(Vec<(u32, u64)>),
}

pub enum Definition {
    Type(Type, Shape),
    Value(Typed),
    /// Something that cannot be translated. So neither can whatever uses it.
    Refused(String),
}

#[derive(Default)]
pub struct Scope {
    definitions: FxHashMap<u32, Definition>,
    /// A function, or a phi's operand, gets its id when it is first named.
    ids: FxHashMap<u32, Id>,
    pub bound: u32,
}

impl Scope {
    pub fn fresh_id(&mut self) -> Id {
        self.bound += 1;
        Id(self.bound - 1)
    }

    pub fn id_for(&mut self, id: u32) -> Id {
        let next = Id(self.bound);
        let found = *self.ids.entry(id).or_insert(next);
        self.bound += u32::from(found == next);
        found
    }

    pub fn define(&mut self, id: u32, definition: Definition) -> Fallible {
        match self.definitions.insert(id, definition) {
            None => Ok(()),
            Some(_) => Err(invalid!("%{id} is defined twice")),
        }
    }

    pub fn define_value(&mut self, id: u32, type_id: u32, operand: Operand) -> Fallible {
        self.define(id, Definition::Value(Typed { operand, type_id }))
    }

    pub fn forget(&mut self, id: u32) -> Option<Definition> {
        self.definitions.remove(&id)
    }

    fn missing(&self, id: u32, kind: &str) -> Fault {
        match self.definitions.get(&id) {
            Some(Definition::Refused(feature)) => Fault::Unsupported(feature.clone()),
            _ => invalid!("%{id} is not {kind} that was defined before"),
        }
    }

    pub fn shape(&self, id: u32) -> Fallible<(Type, &Shape)> {
        match self.definitions.get(&id) {
            Some(Definition::Type(ty, shape)) => Ok((*ty, shape)),
            _ => Err(self.missing(id, "a type")),
        }
    }

    pub fn ty(&self, id: u32) -> Fallible<Type> {
        Ok(self.shape(id)?.0)
    }

    pub fn pointee(&self, pointer_type: u32) -> Fallible<u32> {
        match self.shape(pointer_type)?.1 {
            Shape::Pointer { pointee } => Ok(*pointee),
            _ => Err(invalid!("%{pointer_type} is not a pointer type")),
        }
    }

    /// The type and the offset of a composite's member.
    pub fn member(&self, composite: u32, index: u64) -> Fallible<(u32, u64)> {
        match self.shape(composite)?.1 {
            &Shape::Sequence { element, length } if index < length => {
                Ok((element, index * self.ty(element)?.layout().size))
            }
            Shape::Struct(members) if index < members.len() as u64 => Ok(members[index as usize]),
            _ => Err(invalid!("%{composite} has no member {index}")),
        }
    }

    pub fn typed(&self, id: u32) -> Fallible<Typed> {
        match self.definitions.get(&id) {
            Some(Definition::Value(value)) => Ok(*value),
            _ => Err(self.missing(id, "a value")),
        }
    }

    pub fn operand(&self, words: &mut Words) -> Fallible<Operand> {
        Ok(self.typed(words.word()?)?.operand)
    }

    /// All the operands that are left.
    pub fn operands(&self, words: &Words) -> Fallible<Vec<Operand>> {
        words.rest().iter().map(|&id| Ok(self.typed(id)?.operand)).collect()
    }
}
