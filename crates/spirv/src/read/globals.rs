//! Constants and variables at module scope.

use spirv::{BuiltIn, Decoration, Op};

use super::binary::Words;
use super::decorations::checked_alignment;
use super::{Reader, refusal};
use crate::error::{Fallible, invalid, unsupported};
use crate::ir::{Layout, Operand, Operation, Space, Storage, Type, Variable};
use crate::passes::evaluate::Evaluator;
use crate::passes::specialize;

impl Reader<'_> {
    pub(super) fn declare_constant(&mut self, op: Op, mut words: Words) -> Fallible {
        if !op.is_constant() && op != Op::Undef {
            return Err(refusal(&words));
        }
        let (type_id, id) = (words.word()?, words.word()?);
        let ty = self.scope.ty(type_id)?;
        let continuation = match op {
            Op::SpecConstantComposite => Op::SpecConstantCompositeContinuedINTEL,
            _ => Op::ConstantCompositeContinuedINTEL,
        };
        self.continued(words, continuation, |reader, mut words| {
            let are_all_parts_undefined = || words.rest().iter().all(|part| reader.undefined.contains(part));
            if op == Op::Undef || (op == Op::ConstantComposite && are_all_parts_undefined()) {
                reader.undefined.insert(id);
            }
            let value = match (op, ty) {
                (Op::ConstantNull | Op::Undef, _) => Operand::literal(ty, 0),
                (Op::ConstantFalse | Op::SpecConstantFalse, Type::Scalar(_)) => reader.scalar(id, ty, 0)?,
                (Op::ConstantTrue | Op::SpecConstantTrue, Type::Scalar(_)) => reader.scalar(id, ty, 1)?,
                (Op::Constant | Op::SpecConstant, Type::Scalar(scalar)) => {
                    reader.scalar(id, ty, words.number(scalar.width())? & scalar.mask())?
                }
                (Op::ConstantComposite | Op::SpecConstantComposite, _) => {
                    reader.construct(type_id, &words)?
                }
                (Op::SpecConstantOp, _) => {
                    let words = Words::new(words.word()?, words.rest());
                    reader.value(type_id, id, words)?
                }
                _ => return Err(refusal(&words)),
            };
            reader.module.constants.extend(reader.emitted.drain(..).map(|constant| (constant.id, constant)));
            reader.scope.define_value(id, type_id, value)
        })
    }

    /// A specialization constant that was given a value is a literal like any other. That has to happen
    /// here, as the length of an array may depend on it.
    fn scalar(&mut self, id: u32, ty: Type, default: u64) -> Fallible<Operand> {
        let Some(id) = self.decorations.word(id, Decoration::SpecId) else {
            return Ok(Operand::literal(ty, default));
        };
        match self.spec_values.get(&id) {
            Some(bytes) => specialize::given(id, ty, bytes),
            None => Ok(self.emit(ty, Operation::SpecConstant { id, default }, Vec::new())),
        }
    }

    /// The value of a constant that has to be known now.
    pub(super) fn fixed_number(&mut self, id: u32) -> Fallible<u64> {
        let operand = self.scope.typed(id)?.operand;
        let mut evaluator = Evaluator::for_one_number(&self.module);
        let number = evaluator.number(operand)?;
        let defaults_used = evaluator.defaults_used;
        self.module.fixed_constants.extend(defaults_used);
        Ok(number)
    }

    /// The layout of what a variable or a by-value parameter points to.
    pub(super) fn pointee_layout(&mut self, type_id: u32, id: u32) -> Fallible<Layout> {
        let layout = self.scope.ty(self.scope.pointee(type_id)?)?.layout();
        let align = match self.decorations.word(id, Decoration::AlignmentId) {
            Some(constant) => checked_alignment(self.fixed_number(constant)?)?,
            None => self.decorations.alignment(id)?,
        };
        Ok(Layout { align: align.max(layout.align), ..layout })
    }

    pub(super) fn declare_variable(&mut self, mut words: Words) -> Fallible {
        let (type_id, id, _class) = (words.word()?, words.word()?, words.word()?);
        let (ty, layout) = (self.scope.ty(type_id)?, self.pointee_layout(type_id, id)?);
        let is_undefined = words.rest().iter().all(|value| self.undefined.contains(value));
        let initializer = self.scope.operands(&words)?.pop().filter(|_| !is_undefined);
        if initializer.is_some_and(|value| value.ty.layout().size != layout.size) {
            return Err(invalid!("%{id} has an initializer of another type"));
        }
        let mut symbol = self.decorations.symbol(id)?;
        let storage = match (self.decorations.word(id, Decoration::BuiltIn), ty.space()) {
            (Some(number), _) => {
                symbol = None;
                let built_in = BuiltIn::from_u32(number).ok_or_else(|| unsupported!("built-in {number}"))?;
                Storage::BuiltIn(built_in, self.scope.ty(self.scope.pointee(type_id)?)?)
            }
            (_, Some(Space::Global)) if self.decorations.has(id, Decoration::Constant) => Storage::Constant,
            (_, Some(Space::Global)) => Storage::Global,
            (_, Some(Space::Constant)) => Storage::Constant,
            (_, Some(Space::Local)) if initializer.is_none_or(|value| value.bits() == Some(0)) => {
                Storage::Local
            }
            (_, Some(Space::Local)) => return Err(unsupported!("local memory with an initializer")),
            (_, Some(Space::Private)) if self.decorations.has(id, Decoration::Constant) => Storage::Constant,
            _ => return Err(unsupported!("a private variable at module scope")),
        };
        let variable =
            Variable { storage, layout, initializer, symbol, host_name: self.decorations.host_name(id)? };
        let address = self.scope.fresh_id();
        self.module.variables.insert(address, variable);
        self.scope.define_value(id, type_id, Operand::new(ty, address))
    }
}
