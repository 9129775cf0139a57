//! The instructions inside a block. This file sorts them, and reads arithmetic and composites itself.

use spirv::{Decoration, Op, OpenclStd100Op as Std};

use super::binary::Words;
use super::scope::Shape;
use super::{Reader, collectives, refusal};
use crate::error::{Fallible, invalid};
use crate::ir::{Conversion, Instruction, Intrinsic, Operand, Operation, Scalar, Type};

impl Reader<'_> {
    pub(super) fn emit(&mut self, ty: Type, operation: Operation, operands: Vec<Operand>) -> Operand {
        let id = self.scope.fresh_id();
        self.emitted.push(Instruction { id, ty, operation, operands });
        Operand::new(ty, id)
    }

    /// Reads an instruction that has no result. Returns false if it is not one of those.
    pub(super) fn effect(&mut self, words: Words) -> Fallible<bool> {
        match words.op() {
            Some(op @ (Op::Store | Op::CopyMemory | Op::CopyMemorySized)) => self.write_memory(op, words)?,
            Some(op @ (Op::AtomicStore | Op::AtomicFlagClear)) => _ = self.atomic(op, Type::Void, words)?,
            Some(
                op @ (Op::ControlBarrier
                | Op::MemoryBarrier
                | Op::ControlBarrierArriveINTEL
                | Op::ControlBarrierWaitINTEL
                | Op::GroupWaitEvents),
            ) => self.barrier(op, words)?,
            Some(op @ Op::SubgroupBlockWriteINTEL) => _ = self.collective(op, Type::Void, words)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Reads an instruction whose type and result `id` were taken off `words`.
    pub(super) fn value(&mut self, type_id: u32, id: u32, mut words: Words) -> Fallible<Operand> {
        let op = words.op().ok_or_else(|| refusal(&words))?;
        // Only now is it known that the instruction has a type.
        let ty = || self.scope.ty(type_id);
        let (ty, operation) = match op {
            Op::Undef => return Ok(Operand::literal(ty()?, 0)),
            Op::CopyObject | Op::ExpectKHR => return self.scope.operand(&mut words),
            Op::FunctionCall => return self.call(ty()?, words),
            Op::ExtInst => return self.extended(ty()?, id, words),
            Op::Variable => return self.allocate(type_id, id, words),
            Op::Load => return self.load(ty()?, words),
            Op::AccessChain | Op::InBoundsAccessChain => return self.access_chain(ty()?, false, words),
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain => return self.access_chain(ty()?, true, words),
            Op::SizeOf => return Ok(Operand::literal(ty()?, self.pointee_size(words)?)),
            Op::PtrDiff => (ty()?, Operation::Distance { stride: self.pointee_size(words)?.max(1) }),
            Op::GenericCastToPtrExplicit => {
                let (ty, pointer) = (ty()?, self.scope.operand(&mut words)?);
                return Ok(self.emit(ty, Operation::Whole(Intrinsic::Core(op)), vec![pointer]));
            }
            Op::CompositeConstruct => return self.construct(type_id, &words),
            Op::CompositeExtract => return self.extract(ty()?, words),
            Op::CompositeInsert => return self.insert(words),
            Op::VectorShuffle => {
                let (ty, operands) =
                    (ty()?, vec![self.scope.operand(&mut words)?, self.scope.operand(&mut words)?]);
                return Ok(self.emit(ty, Operation::Shuffle(words.rest().to_vec()), operands));
            }
            Op::VectorExtractDynamic => (ty()?, Operation::ExtractLane),
            Op::VectorInsertDynamic => (ty()?, Operation::InsertLane),
            Op::Bitcast | Op::CopyLogical | Op::PtrCastToGeneric | Op::GenericCastToPtr => {
                (ty()?, Operation::Bitcast)
            }
            Op::SDot | Op::UDot | Op::SUDot | Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat => {
                return self.integer_dot(op, ty()?, words);
            }
            Op::Dot
            | Op::Any
            | Op::All
            | Op::IAddCarry
            | Op::ISubBorrow
            | Op::UMulExtended
            | Op::SMulExtended
            | Op::GenericPtrMemSemantics
            | Op::ReadClockKHR => (ty()?, Operation::Whole(Intrinsic::Core(op))),
            Op::GroupAsyncCopy => return self.async_copy(ty()?, words),
            _ if is_atomic(op) => return self.atomic(op, ty()?, words),
            _ if collectives::is_collective(op) => return self.collective(op, ty()?, words),
            _ => match (self.conversion(op, id), lane_wise(op)) {
                (Some(conversion), _) => (ty()?, Operation::Convert(conversion)),
                (_, Some(intrinsic)) => (ty()?, Operation::Map(intrinsic, self.decorations.modes(id))),
                _ => return Err(refusal(&words)),
            },
        };
        let operands = self.scope.operands(&words)?;
        Ok(self.emit(ty, operation, operands))
    }

    fn conversion(&self, op: Op, id: u32) -> Option<Conversion> {
        let (from_signed, to_signed) = match op {
            Op::ConvertFToU | Op::ConvertUToF | Op::UConvert | Op::FConvert => (false, false),
            Op::ConvertPtrToU | Op::ConvertUToPtr => (false, false),
            Op::ConvertFToS | Op::SatConvertUToS => (false, true),
            Op::ConvertSToF | Op::SatConvertSToU => (true, false),
            Op::SConvert => (true, true),
            _ => return None,
        };
        let saturate = matches!(op, Op::SatConvertSToU | Op::SatConvertUToS)
            || self.decorations.has(id, Decoration::SaturatedConversion);
        Some(Conversion { from_signed, to_signed, saturate, rounding: self.decorations.modes(id).rounding })
    }

    /// Scalar operands are packed vectors of four bytes.
    fn integer_dot(&mut self, op: Op, ty: Type, mut words: Words) -> Fallible<Operand> {
        let mut operands = vec![self.scope.operand(&mut words)?, self.scope.operand(&mut words)?];
        for operand in operands.iter_mut().filter(|operand| matches!(operand.ty, Type::Scalar(_))) {
            *operand = self.emit(Type::Vector(Scalar::Int(8), 4), Operation::Bitcast, vec![*operand]);
        }
        if matches!(op, Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat) {
            operands.push(self.scope.operand(&mut words)?);
        }
        Ok(self.emit(ty, Operation::Whole(Intrinsic::Core(op)), operands))
    }

    pub(super) fn construct(&mut self, type_id: u32, words: &Words) -> Fallible<Operand> {
        let (ty, parts) = (self.scope.ty(type_id)?, self.scope.operands(words)?);
        if let Type::Vector(..) = ty {
            if parts.iter().map(|part| part.ty.lanes()).sum::<usize>() != ty.lanes() {
                return Err(invalid!("the parts do not fill the vector"));
            }
            return Ok(self.emit(ty, Operation::Concatenate, parts));
        }
        let offset = |(index, part): (u64, &Operand)| match self.scope.member(type_id, index)? {
            (member, offset) if self.scope.ty(member)?.layout() == part.ty.layout() => Ok(offset),
            _ => Err(invalid!("member {index} has another type")),
        };
        let offsets = (0..).zip(&parts).map(offset).collect::<Fallible<_>>()?;
        Ok(self.emit(ty, Operation::Construct(offsets), parts))
    }

    /// The offset of the member that literal indices lead to.
    fn member_offset(&self, composite: u32, indices: &[u32]) -> Fallible<u64> {
        let step = |(ty, start), &index: &u32| {
            self.scope.member(ty, index.into()).map(|(member, offset)| (member, start + offset))
        };
        Ok(indices.iter().try_fold((composite, 0), step)?.1)
    }

    fn extract(&mut self, ty: Type, mut words: Words) -> Fallible<Operand> {
        let composite = self.scope.typed(words.word()?)?;
        let offset = self.member_offset(composite.type_id, words.rest())?;
        Ok(match (composite.operand.ty, words.rest()) {
            (Type::Vector(..), &[lane]) => {
                self.emit(ty, Operation::ExtractLane, vec![composite.operand, Operand::integer(lane.into())])
            }
            _ => self.emit(ty, Operation::Extract { offset }, vec![composite.operand]),
        })
    }

    fn insert(&mut self, mut words: Words) -> Fallible<Operand> {
        let (value, composite) = (self.scope.operand(&mut words)?, self.scope.typed(words.word()?)?);
        let (whole, offset) = (composite.operand, self.member_offset(composite.type_id, words.rest())?);
        Ok(match (whole.ty, words.rest()) {
            (Type::Vector(..), &[lane]) => {
                self.emit(whole.ty, Operation::InsertLane, vec![whole, value, Operand::integer(lane.into())])
            }
            _ => self.emit(whole.ty, Operation::Insert { offset }, vec![whole, value]),
        })
    }

    fn access_chain(&mut self, ty: Type, steps_over_base: bool, mut words: Words) -> Fallible<Operand> {
        let base = self.scope.typed(words.word()?)?;
        let mut current = self.scope.pointee(base.type_id)?;
        let (mut bytes, mut strides, mut operands) = (0u64, Vec::new(), vec![base.operand]);
        for (position, index) in self.scope.operands(&words)?.into_iter().enumerate() {
            if position > 0 || !steps_over_base {
                match self.scope.shape(current)?.1 {
                    &Shape::Sequence { element, .. } => current = element,
                    _ => {
                        let member =
                            index.bits().ok_or_else(|| invalid!("a member's index is no constant"))?;
                        let (member, offset) = self.scope.member(current, member)?;
                        (current, bytes) = (member, bytes.wrapping_add(offset));
                        continue;
                    }
                }
            }
            let stride = self.scope.ty(current)?.layout().size;
            if let (Some(bits), Type::Scalar(scalar)) = (index.bits(), index.ty) {
                bytes = bytes.wrapping_add(stride.wrapping_mul(scalar.sign_extend(bits).cast_unsigned()));
            } else {
                strides.push(stride);
                operands.push(index);
            }
        }
        if bytes == 0 && strides.is_empty() {
            return Ok(base.operand);
        }
        Ok(self.emit(ty, Operation::Offset { bytes, strides }, operands))
    }
}

fn is_atomic(op: Op) -> bool {
    (Op::AtomicLoad as u32..=Op::AtomicXor as u32).contains(&(op as u32))
        || matches!(op, Op::AtomicFlagTestAndSet | Op::AtomicFAddEXT | Op::AtomicFMinEXT | Op::AtomicFMaxEXT)
}

/// The function that an instruction applies to each lane, if that is all that it does.
fn lane_wise(op: Op) -> Option<Intrinsic> {
    let within = |first: Op, last: Op| (first as u32..=last as u32).contains(&(op as u32));
    // Those that OpenCL.std also has go by one name from here on.
    Some(Intrinsic::OpenCl(match op {
        Op::FRem => Std::fmod,
        Op::FmaKHR => Std::fma,
        Op::BitCount => Std::popcount,
        Op::UCountLeadingZerosINTEL => Std::clz,
        Op::UCountTrailingZerosINTEL => Std::ctz,
        Op::AbsISubINTEL => Std::s_abs_diff,
        Op::AbsUSubINTEL => Std::u_abs_diff,
        Op::IAddSatINTEL => Std::s_add_sat,
        Op::UAddSatINTEL => Std::u_add_sat,
        Op::ISubSatINTEL => Std::s_sub_sat,
        Op::USubSatINTEL => Std::u_sub_sat,
        Op::IAverageINTEL => Std::s_hadd,
        Op::UAverageINTEL => Std::u_hadd,
        Op::IAverageRoundedINTEL => Std::s_rhadd,
        Op::UAverageRoundedINTEL => Std::u_rhadd,
        Op::VectorTimesScalar => return Some(Intrinsic::Core(Op::FMul)),
        Op::LessOrGreater => return Some(Intrinsic::Core(Op::FOrdNotEqual)),
        Op::QuantizeToF16
        | Op::PtrEqual
        | Op::PtrNotEqual
        | Op::ConvertFToBF16INTEL
        | Op::ConvertBF16ToFINTEL
        | Op::RoundFToTF32INTEL
        | Op::ArithmeticFenceEXT
        | Op::BitwiseFunctionINTEL
        | Op::IMul32x16INTEL
        | Op::UMul32x16INTEL => return Some(Intrinsic::Core(op)),
        _ => {
            return (within(Op::SNegate, Op::FMod) || within(Op::IsNan, Op::BitReverse))
                .then_some(Intrinsic::Core(op));
        }
    }))
}
