//! Works out the constants that cannot be left to the C++ compiler: the lengths of arrays, and the bytes
//! that variables start with.

use spirv::Op;

use crate::error::{Fallible, invalid, unsupported};
use crate::ir::{Id, Instruction, Intrinsic, Module, Operand, Operation, Scalar, Value};

/// Constants can nest and share parts, so a small module could ask for any amount of work.
const MAX_DEPTH: u32 = 64;
const MAX_STEPS_FOR_A_NUMBER: u32 = 1 << 10;
const MAX_STEPS: u32 = 1 << 24;
const MAX_INITIALIZED_BYTES: u64 = 256 << 20;

/// What a variable starts with. Whatever follows `bytes` is zero.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Image {
    pub bytes: Vec<u8>,
    /// The offsets of words to which a variable's address has yet to be added.
    pub relocations: Vec<(u64, Id)>,
}

pub struct Evaluator<'a> {
    module: &'a Module,
    steps_left: u32,
    bytes_left: u64,
    /// The specialization constants whose defaults went into a result.
    pub defaults_used: Vec<u32>,
}

impl<'a> Evaluator<'a> {
    pub fn new(module: &'a Module) -> Self {
        Self { module, steps_left: MAX_STEPS, bytes_left: MAX_INITIALIZED_BYTES, defaults_used: Vec::new() }
    }

    pub fn for_one_number(module: &'a Module) -> Self {
        Self { steps_left: MAX_STEPS_FOR_A_NUMBER, ..Self::new(module) }
    }

    pub fn number(&mut self, operand: Operand) -> Fallible<u64> {
        self.integer(operand, 0)
    }

    pub fn image(&mut self, initializer: Option<Operand>) -> Fallible<Image> {
        let mut image = Image::default();
        initializer.map_or(Ok(()), |value| self.fill(&mut image, 0, value, 0))?;
        Ok(image)
    }

    fn step(&mut self, operand: Operand, depth: u32) -> Fallible<Option<&'a Instruction>> {
        if self.steps_left == 0 || depth > MAX_DEPTH {
            return Err(invalid!("a constant is too large or too deeply nested"));
        }
        self.steps_left -= 1;
        Ok(operand.id().and_then(|id| self.module.constants.get(&id)))
    }

    fn fill(&mut self, image: &mut Image, at: u64, operand: Operand, depth: u32) -> Fallible {
        match self.step(operand, depth)?.map(|constant| (&constant.operation, &constant.operands)) {
            None if operand.bits() == Some(0) => Ok(()),
            Some((Operation::Construct(offsets), parts)) => offsets
                .iter()
                .zip(parts)
                .try_for_each(|(offset, &part)| self.fill(image, at + offset, part, depth + 1)),
            Some((Operation::Concatenate, parts)) => parts
                .iter()
                .try_fold(at, |at, &part| {
                    self.fill(image, at, part, depth + 1).map(|()| at + part.ty.accessed_size())
                })
                .map(drop),
            _ => {
                let (variable, bits) = self.scalar(operand, depth)?;
                let size = operand.ty.layout().size;
                if size > 8 || (variable.is_some() && size != 8) {
                    return Err(unsupported!(
                        "an initializer that is computed from a composite or an address"
                    ));
                }
                let growth = (at + size).saturating_sub(image.bytes.len() as u64);
                self.bytes_left = self.bytes_left.checked_sub(growth).ok_or_else(|| {
                    invalid!("variables start with more than {MAX_INITIALIZED_BYTES} bytes of data")
                })?;
                image.bytes.resize(image.bytes.len() + growth as usize, 0);
                image.bytes[at as usize..][..size as usize]
                    .copy_from_slice(&bits.to_le_bytes()[..size as usize]);
                image.relocations.extend(variable.map(|variable| (at, variable)));
                Ok(())
            }
        }
    }

    fn integer(&mut self, operand: Operand, depth: u32) -> Fallible<u64> {
        match self.scalar(operand, depth)? {
            (None, bits) => Ok(bits),
            (Some(_), _) => Err(unsupported!("a constant that is computed from an address")),
        }
    }

    /// A number, or an offset from a variable.
    pub fn scalar(&mut self, operand: Operand, depth: u32) -> Fallible<(Option<Id>, u64)> {
        let Some(Instruction { ty, operation, operands, .. }) = self.step(operand, depth)? else {
            return match operand.value {
                Value::Literal(bits) => Ok((None, bits)),
                Value::Id(id) if self.module.variables.contains_key(&id) => Ok((Some(id), 0)),
                Value::Id(_) => Err(invalid!("a value is used where a constant is needed")),
            };
        };
        let unknown = || unsupported!("{operation:?} in the length of an array or in an initializer");
        let element = |operand: &Operand| match operand.ty.element() {
            Some(Scalar::Float(_)) | None => Err(unknown()),
            Some(scalar) => Ok(scalar),
        };
        let (variable, bits) = match (operation, &operands[..]) {
            (&Operation::SpecConstant { id, default }, _) => {
                self.defaults_used.push(id);
                (None, default)
            }
            (Operation::Bitcast, &[value]) => self.scalar(value, depth + 1)?,
            (Operation::Convert(conversion), [value]) if !conversion.saturate => {
                let (from, _to) = (element(value)?, element(&operand)?);
                let (variable, bits) = self.scalar(*value, depth + 1)?;
                (variable, if conversion.from_signed { from.sign_extend(bits).cast_unsigned() } else { bits })
            }
            (Operation::Offset { bytes, strides }, [base, indices @ ..]) => {
                let (variable, mut offset) = self.scalar(*base, depth + 1)?;
                for (stride, index) in strides.iter().zip(indices) {
                    let index = element(index)?.sign_extend(self.integer(*index, depth + 1)?);
                    offset = offset.wrapping_add(stride.wrapping_mul(index.cast_unsigned()));
                }
                (variable, offset.wrapping_add(*bytes))
            }
            (Operation::Map(Intrinsic::Core(Op::Select), _), &[condition, then, otherwise]) => {
                let chosen = if self.integer(condition, depth + 1)? != 0 { then } else { otherwise };
                self.scalar(chosen, depth + 1)?
            }
            (Operation::Map(Intrinsic::Core(op), _), [a, .., b] | [b @ a]) => {
                let (scalar, a, b) =
                    (element(a)?, self.integer(*a, depth + 1)?, self.integer(*b, depth + 1)?);
                (None, arithmetic(*op, scalar, a, b).ok_or_else(unknown)?)
            }
            _ => return Err(unknown()),
        };
        Ok((variable, bits & ty.element().map_or(0, Scalar::mask)))
    }
}

/// An instruction with one operand ignores `b`.
fn arithmetic(op: Op, scalar: Scalar, a: u64, b: u64) -> Option<u64> {
    let (signed_a, signed_b) = (scalar.sign_extend(a), scalar.sign_extend(b));
    Some(match op {
        Op::SNegate => a.wrapping_neg(),
        Op::Not | Op::LogicalNot => !a,
        Op::IAdd => a.wrapping_add(b),
        Op::ISub => a.wrapping_sub(b),
        Op::IMul => a.wrapping_mul(b),
        Op::UDiv => a.checked_div(b)?,
        Op::UMod => a.checked_rem(b)?,
        Op::SDiv => signed_a.checked_div(signed_b)?.cast_unsigned(),
        Op::SRem => signed_a.checked_rem(signed_b)?.cast_unsigned(),
        Op::SMod => {
            let rest = signed_a.checked_rem(signed_b)?;
            (if rest != 0 && (rest < 0) != (signed_b < 0) { rest + signed_b } else { rest }).cast_unsigned()
        }
        Op::ShiftLeftLogical => a.wrapping_shl(b as u32),
        Op::ShiftRightLogical => a.wrapping_shr(b as u32),
        Op::ShiftRightArithmetic => signed_a.wrapping_shr(b as u32).cast_unsigned(),
        Op::BitwiseAnd | Op::LogicalAnd => a & b,
        Op::BitwiseOr | Op::LogicalOr => a | b,
        Op::BitwiseXor => a ^ b,
        Op::IEqual | Op::LogicalEqual => (a == b).into(),
        Op::INotEqual | Op::LogicalNotEqual => (a != b).into(),
        Op::ULessThan => (a < b).into(),
        Op::ULessThanEqual => (a <= b).into(),
        Op::UGreaterThan => (a > b).into(),
        Op::UGreaterThanEqual => (a >= b).into(),
        Op::SLessThan => (signed_a < signed_b).into(),
        Op::SLessThanEqual => (signed_a <= signed_b).into(),
        Op::SGreaterThan => (signed_a > signed_b).into(),
        Op::SGreaterThanEqual => (signed_a >= signed_b).into(),
        _ => return None,
    })
}
