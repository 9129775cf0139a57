//! Barriers, and the instructions that a group or a sub-group runs together.

use spirv::{GroupOperation, MemorySemantics, Op, Scope};

use super::Reader;
use super::binary::Words;
use crate::error::{Fallible, invalid, unsupported};
use crate::ir::{Operand, Operation, Type};

fn within(op: Op, first: Op, last: Op) -> bool {
    (first as u32..=last as u32).contains(&(op as u32))
}

/// Whether the instruction is about a sub-group without saying so.
fn has_no_scope(op: Op) -> bool {
    within(op, Op::SubgroupShuffleINTEL, Op::SubgroupBlockWriteINTEL)
}

fn has_group_operation(op: Op) -> bool {
    op == Op::GroupNonUniformBallotBitCount
        || within(op, Op::GroupIAdd, Op::GroupSMax)
        || within(op, Op::GroupIMulKHR, Op::GroupLogicalXorKHR)
        || within(op, Op::GroupNonUniformIAdd, Op::GroupNonUniformLogicalXor)
}

pub(super) fn is_collective(op: Op) -> bool {
    has_no_scope(op)
        || has_group_operation(op)
        || op == Op::GroupNonUniformRotateKHR
        || within(op, Op::GroupAll, Op::GroupBroadcast)
        || within(op, Op::GroupNonUniformElect, Op::GroupNonUniformQuadSwap)
}

impl Reader<'_> {
    fn execution_scope(&mut self, words: &mut Words) -> Fallible<Scope> {
        let Some(number) = self.scope.operand(words)?.bits() else {
            return Err(unsupported!("an execution scope that is not a constant"));
        };
        let scope = Scope::from_u32(number as u32).filter(|&scope| scope as u32 <= Scope::Invocation as u32);
        scope.ok_or_else(|| invalid!("{number} is not a scope of kernels"))
    }

    /// The scope of a collective.
    fn group_scope(&mut self, words: &mut Words) -> Fallible<Scope> {
        match self.execution_scope(words)? {
            scope @ (Scope::Workgroup | Scope::Subgroup) => Ok(scope),
            other => Err(unsupported!("{} at the scope {other:?}", words.name())),
        }
    }

    pub(super) fn barrier(&mut self, op: Op, mut words: Words) -> Fallible {
        let execution = if op == Op::MemoryBarrier { None } else { Some(self.execution_scope(&mut words)?) };
        let operands = match op {
            Op::GroupWaitEvents => {
                let order = MemorySemantics::ACQUIRE_RELEASE.bits();
                vec![Operand::integer(Scope::Workgroup as u64), Operand::integer(order.into())]
            }
            _ => self.scope.operands(&words)?,
        };
        // The second half of a split barrier does all the waiting.
        let execution = execution.filter(|_| op != Op::ControlBarrierArriveINTEL);
        self.emit(Type::Void, Operation::Barrier(execution), operands);
        Ok(())
    }

    pub(super) fn collective(&mut self, op: Op, ty: Type, mut words: Words) -> Fallible<Operand> {
        let scope = if has_no_scope(op) { Scope::Subgroup } else { self.group_scope(&mut words)? };
        let number = if has_group_operation(op) { words.word()? } else { GroupOperation::Reduce as u32 };
        let kind =
            GroupOperation::from_u32(number).filter(|_| number <= GroupOperation::ClusteredReduce as u32);
        let kind = kind.ok_or_else(|| unsupported!("group operation {number}"))?;
        let operands = self.scope.operands(&words)?;
        Ok(self.emit(ty, Operation::Collective { op, scope, kind }, operands))
    }

    /// The copy is made at once, so its event says nothing.
    pub(super) fn async_copy(&mut self, event: Type, mut words: Words) -> Fallible<Operand> {
        let scope = self.group_scope(&mut words)?;
        let element = self.pointee_type({ words }.word()?)?.layout();
        let operands = (0..4).map(|_| self.scope.operand(&mut words)).collect::<Fallible<_>>()?;
        self.emit(Type::Void, Operation::AsyncCopy { scope, element }, operands);
        Ok(Operand::literal(event, 0))
    }
}
