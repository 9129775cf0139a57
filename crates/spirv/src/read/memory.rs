//! Variables in functions, loads, stores, copies and atomics.

use spirv::{FPRoundingMode, MemoryAccess, Op, OpenclStd100Op as Std};

use super::Reader;
use super::binary::Words;
use super::decorations::checked_alignment;
use crate::error::{Fallible, invalid};
use crate::ir::{Access, Conversion, Operand, Operation, Scalar, Type};

impl Reader<'_> {
    pub(super) fn allocate(&mut self, type_id: u32, id: u32, mut words: Words) -> Fallible<Operand> {
        let (layout, _class) = (self.pointee_layout(type_id, id)?, words.word()?);
        let variable = self.emit(self.scope.ty(type_id)?, Operation::Allocate(layout), Vec::new());
        if let Some(value) = self.scope.operands(&words)?.pop() {
            self.emit(Type::Void, Operation::Store(aligned(layout.align)), vec![variable, value]);
        }
        Ok(variable)
    }

    /// The size of what the next operand points to.
    pub(super) fn pointee_size(&self, mut words: Words) -> Fallible<u64> {
        Ok(self.pointee_type(words.word()?)?.layout().size)
    }

    pub(super) fn pointee_type(&self, pointer: u32) -> Fallible<Type> {
        self.scope.ty(self.scope.pointee(self.scope.typed(pointer)?.type_id)?)
    }

    pub(super) fn load(&mut self, ty: Type, mut words: Words) -> Fallible<Operand> {
        let pointer = self.scope.operand(&mut words)?;
        Ok(self.emit(ty, Operation::Load(access(&mut words, ty)?), vec![pointer]))
    }

    pub(super) fn write_memory(&mut self, op: Op, mut words: Words) -> Fallible {
        let whole = words;
        let mut operands = vec![self.scope.operand(&mut words)?, self.scope.operand(&mut words)?];
        if op == Op::Store {
            self.emit(Type::Void, Operation::Store(access(&mut words, operands[1].ty)?), operands);
            return Ok(());
        }
        let ty = if op == Op::CopyMemory { self.pointee_type(whole.rest()[0])? } else { Type::Void };
        operands.push(match op {
            Op::CopyMemory => Operand::integer(ty.layout().size),
            _ => self.scope.operand(&mut words)?,
        });
        let target = access(&mut words, ty)?;
        let source = if words.rest().is_empty() { target } else { access(&mut words, ty)? };
        let both =
            Access { align: target.align.min(source.align), volatile: target.volatile || source.volatile };
        self.emit(Type::Void, Operation::Copy(both), operands);
        Ok(())
    }

    pub(super) fn atomic(&mut self, op: Op, ty: Type, words: Words) -> Fallible<Operand> {
        let operands = self.scope.operands(&words)?;
        Ok(self.emit(ty, Operation::Atomic(op), operands))
    }

    /// The address of the `index`th run of `stride` bytes.
    fn element(&mut self, words: &mut Words, stride: u32) -> Fallible<Operand> {
        let (index, base) = (self.scope.operand(words)?, self.scope.operand(words)?);
        Ok(self.emit(
            base.ty,
            Operation::Offset { bytes: 0, strides: vec![stride.into()] },
            vec![base, index],
        ))
    }

    /// `vloadn` and the loads of halves.
    pub(super) fn vector_load(&mut self, function: Std, ty: Type, mut words: Words) -> Fallible<Operand> {
        let (stored, stride, access) = in_memory(function, ty)?;
        let address = self.element(&mut words, stride)?;
        let value = self.emit(stored, Operation::Load(access), vec![address]);
        Ok(if stored == ty {
            value
        } else {
            self.emit(ty, Operation::Convert(Conversion::default()), vec![value])
        })
    }

    /// `vstoren` and the stores of halves.
    pub(super) fn vector_store(&mut self, function: Std, mut words: Words) -> Fallible<Operand> {
        let mut value = self.scope.operand(&mut words)?;
        let (stored, stride, access) = in_memory(function, value.ty)?;
        let address = self.element(&mut words, stride)?;
        if stored != value.ty {
            let rounding = words.optional().and_then(FPRoundingMode::from_u32);
            value = self.emit(
                stored,
                Operation::Convert(Conversion { rounding, ..Conversion::default() }),
                vec![value],
            );
        }
        Ok(self.emit(Type::Void, Operation::Store(access), vec![address, value]))
    }
}

/// How a vector load or store lays its values out: their type, the bytes between two, and their alignment.
fn in_memory(function: Std, ty: Type) -> Fallible<(Type, u32, Access)> {
    let stored = if matches!(function, Std::vloadn | Std::vstoren) { ty } else { ty.of(Scalar::Float(16)) };
    let element = stored.element().ok_or_else(|| invalid!("the value is no vector"))?;
    Ok(match function {
        Std::vloada_halfn | Std::vstorea_halfn | Std::vstorea_halfn_r => {
            (stored, stored.layout().align, aligned(stored.layout().align))
        }
        _ => (stored, stored.accessed_size() as u32, aligned(element.size())),
    })
}

pub(super) fn aligned(align: u32) -> Access {
    Access { align, volatile: false }
}

/// Reads memory operands, if there are any.
fn access(words: &mut Words, ty: Type) -> Fallible<Access> {
    let mask = MemoryAccess::from_bits_retain(words.optional().unwrap_or(0));
    let align = match mask.contains(MemoryAccess::ALIGNED) {
        true => checked_alignment(words.word()?.into())?,
        false => ty.layout().align,
    };
    let with_an_id = MemoryAccess::MAKE_POINTER_AVAILABLE
        | MemoryAccess::MAKE_POINTER_VISIBLE
        | MemoryAccess::ALIAS_SCOPE_INTEL_MASK
        | MemoryAccess::NO_ALIAS_INTEL_MASK;
    for _ in (mask & with_an_id).iter() {
        words.word()?;
    }
    Ok(Access { align, volatile: mask.contains(MemoryAccess::VOLATILE) })
}
