//! Barriers, and the instructions that a group or a sub-group runs together.

use spirv::{GroupOperation, Op, Scope};

use super::Writer;
use super::prelude::Header;
use super::syntax::{Lane, element, from_lanes, list, missing_operand, operands};
use crate::error::{Fallible, unsupported};
use crate::ir::{Instruction, Layout, Operand, Operation, Scalar, Space};
use crate::passes::reach::Reached;

/// Whether the instruction involves only the lanes that reach it together.
fn is_non_uniform(op: Op) -> bool {
    let range = Op::GroupNonUniformElect as u32..=Op::GroupNonUniformQuadSwap as u32;
    (range.contains(&(op as u32)) || op == Op::GroupNonUniformRotateKHR) && !reads_a_ballot(op)
}

fn reads_a_ballot(op: Op) -> bool {
    (Op::GroupNonUniformInverseBallot as u32..=Op::GroupNonUniformBallotFindMSB as u32).contains(&(op as u32))
}

/// SPIR-V has no barrier for a part of a sub-group. DPC++ writes this fence, and counts on lanes in lockstep.
fn is_sub_group_fence(instruction: &Instruction) -> bool {
    instruction.operation == Operation::Barrier(None)
        && instruction.operands.first().and_then(Operand::bits) == Some(Scope::Subgroup as u64)
}

pub(super) fn asks_for_active_lanes(function: &Reached) -> bool {
    function.blocks.iter().flat_map(|block| &block.instructions).any(|instruction| {
        match instruction.operation {
            Operation::Collective { op, .. } => is_non_uniform(op),
            _ => is_sub_group_fence(instruction),
        }
    })
}

/// The prelude's operator for a reduction or a scan, and whether its operands are signed.
fn operator(op: Op) -> Option<(&'static str, bool)> {
    let name = format!("{op:?}");
    let name = name.trim_start_matches("Group").trim_start_matches("NonUniform").trim_end_matches("KHR");
    Some(match name {
        "IAdd" | "FAdd" => ("Add", false),
        "IMul" | "FMul" => ("Multiply", false),
        "SMin" | "UMin" | "FMin" => ("Min", name == "SMin"),
        "SMax" | "UMax" | "FMax" => ("Max", name == "SMax"),
        "BitwiseAnd" | "LogicalAnd" | "All" => ("And", false),
        "BitwiseOr" | "LogicalOr" | "Any" => ("Or", false),
        "BitwiseXor" | "LogicalXor" => ("Xor", false),
        _ => return None,
    })
}

fn scope_name(scope: Scope) -> &'static str {
    match scope {
        Scope::Invocation => "ITEM",
        Scope::Subgroup => "SUB_GROUP",
        Scope::Workgroup => "GROUP",
        _ => "ALL_GROUPS",
    }
}

impl Writer<'_> {
    /// Lets the host's lanes that took different ways meet again.
    pub(super) fn reconverge(&mut self) {
        if self.tracks_lanes {
            let place = self.next_place();
            self.line(format_args!("item.reconverge({place});"));
        }
    }

    fn next_place(&mut self) -> u32 {
        self.places += 1;
        self.places
    }

    fn synchronize(&mut self, scope: Scope) {
        match scope {
            Scope::Invocation => {}
            Scope::Subgroup => self.uses.sub_group_barrier = true,
            Scope::Workgroup => self.uses.group_barrier = true,
            _ => self.uses.root_barrier = true,
        }
    }

    pub(super) fn barrier(
        &mut self,
        instruction: &Instruction,
        execution: Option<Scope>,
    ) -> Fallible<String> {
        let [scope, order] = operands(instruction)?;
        if is_sub_group_fence(instruction) {
            self.synchronize(Scope::Subgroup);
            let place = self.next_place();
            self.line(format_args!("item.ballot_of(item.active_lanes({place}), true);"));
        }
        let Some(execution) = execution else { return Ok(format!("memory_barrier({scope}, {order})")) };
        self.synchronize(execution);
        Ok(format!("control_barrier<{}>(item, {scope}, {order})", scope_name(execution)))
    }

    pub(super) fn async_copy(
        &mut self,
        instruction: &Instruction,
        scope: Scope,
        element: Layout,
    ) -> Fallible<String> {
        self.include(Header::Group);
        let [to, from, count, stride] = operands(instruction)?;
        // The stride is that of the side in global memory.
        let one = &Operand::integer(1);
        let (to_stride, from_stride) =
            if to.ty.space() == Some(Space::Local) { (one, stride) } else { (stride, one) };
        let scope = scope_name(scope);
        Ok(format!(
            "group::async_copy<{scope}, {element}>(item, {to}, {to_stride}, {from}, {from_stride}, {count})"
        ))
    }

    pub(super) fn collective(
        &mut self,
        instruction: &Instruction,
        op: Op,
        scope: Scope,
        kind: GroupOperation,
    ) -> Fallible<String> {
        self.include(Header::Group);
        if reads_a_ballot(op) {
            return read_ballot(instruction, op, kind);
        }
        if matches!(op, Op::SubgroupBlockReadINTEL | Op::SubgroupBlockWriteINTEL) {
            return block_access(instruction);
        }
        self.synchronize(scope);
        if !is_non_uniform(op) {
            return self.among(instruction, op, scope, kind, "ALL_LANES");
        }
        if scope != Scope::Subgroup {
            return Err(unsupported!("Op{op:?} on a work-group"));
        }
        let (place, result) = (self.next_place(), self.among(instruction, op, scope, kind, "lanes")?);
        Ok(format!("[&](Lanes lanes) {{ return {result}; }}(item.active_lanes({place}))"))
    }

    /// `lanes` names the lanes of the sub-group that take part.
    fn among(
        &mut self,
        instruction: &Instruction,
        op: Op,
        scope: Scope,
        kind: GroupOperation,
        lanes: &str,
    ) -> Fallible<String> {
        let each_lane = |value: &Operand, call: &dyn Fn(Lane) -> String| {
            from_lanes(instruction.ty, |index| Ok(call(Lane::of(value, index)?)))
        };
        let shuffle = |value: &Operand, from: String| {
            each_lane(value, &|value| format!("group::shuffle(item, {lanes}, {value}, {from})"))
        };
        let shuffle_pair = |first: &Operand, second: &Operand, from: String| match first == second {
            true => shuffle(first, from),
            false => from_lanes(instruction.ty, |index| {
                Ok(format!(
                    "group::shuffle_pair(item, {}, {}, {from})",
                    Lane::of(first, index)?,
                    Lane::of(second, index)?
                ))
            }),
        };
        match (op, scope, &instruction.operands[..]) {
            (Op::GroupNonUniformElect, _, []) => Ok(format!("item.lane() == group::first_of({lanes})")),
            (Op::GroupNonUniformBallot, _, [vote]) => {
                Ok(format!("group::to_ballot(item.ballot_of({lanes}, {vote}))"))
            }
            (Op::GroupAny | Op::GroupNonUniformAny, Scope::Subgroup, [vote]) => {
                Ok(format!("item.ballot_of({lanes}, {vote}) != 0"))
            }
            (Op::GroupAll | Op::GroupNonUniformAll, Scope::Subgroup, [vote]) => {
                Ok(format!("item.ballot_of({lanes}, !{vote}) == 0"))
            }
            (Op::GroupNonUniformAllEqual, _, [value]) => {
                let equal = |lane: &Lane| format!("group::all_equal(item, {lanes}, {})", lane.widened());
                Ok(Lane::all(value)?.iter().map(equal).collect::<Vec<_>>().join(" && "))
            }
            (Op::GroupBroadcast, Scope::Workgroup, [value, id]) => {
                let ids = Lane::all(id)?.into_iter().map(|lane| lane.text);
                let id = list(ids.chain(["0".to_owned(), "0".to_owned()]).take(3));
                each_lane(value, &|value| format!("group::broadcast(item, {value}, {id})"))
            }
            (
                Op::GroupBroadcast
                | Op::GroupNonUniformBroadcast
                | Op::GroupNonUniformShuffle
                | Op::SubgroupShuffleINTEL,
                _,
                [value, from],
            ) => shuffle(value, Lane::of(from, 0)?.text),
            (Op::GroupNonUniformBroadcastFirst, _, [value]) => {
                shuffle(value, format!("group::first_of({lanes})"))
            }
            (Op::GroupNonUniformShuffleXor | Op::SubgroupShuffleXorINTEL, _, [value, mask]) => {
                shuffle(value, format!("item.lane() ^ {mask}"))
            }
            (Op::GroupNonUniformShuffleUp, _, [value, delta]) => {
                shuffle(value, format!("item.lane() - {delta}"))
            }
            (Op::GroupNonUniformShuffleDown, _, [value, delta]) => {
                shuffle(value, format!("item.lane() + {delta}"))
            }
            (Op::GroupNonUniformQuadBroadcast, _, [value, index]) => {
                shuffle(value, format!("item.lane() / 4 * 4 + {index}"))
            }
            (Op::GroupNonUniformQuadSwap, _, [value, direction]) => {
                shuffle(value, format!("item.lane() ^ ({direction} + 1)"))
            }
            (Op::GroupNonUniformRotateKHR, _, [value, delta, cluster @ ..]) => {
                shuffle(value, format!("group::rotated(item.lane(), {delta}, {})", cluster_size(cluster)))
            }
            (Op::SubgroupShuffleDownINTEL, _, [current, next, delta]) => {
                shuffle_pair(current, next, format!("item.lane() + {delta}"))
            }
            (Op::SubgroupShuffleUpINTEL, _, [previous, current, delta]) => {
                shuffle_pair(previous, current, format!("SUB_GROUP_SIZE + item.lane() - {delta}"))
            }
            (_, _, [value, cluster @ ..]) => self.combine(instruction, op, scope, kind, value, cluster),
            _ => Err(missing_operand(instruction)),
        }
    }

    /// A reduction or a scan.
    fn combine(
        &mut self,
        instruction: &Instruction,
        op: Op,
        scope: Scope,
        kind: GroupOperation,
        value: &Operand,
        cluster: &[Operand],
    ) -> Fallible<String> {
        let (operator, signed) = operator(op).ok_or_else(|| missing_operand(instruction))?;
        let scalar = element(value.ty)?;
        if scalar.is_odd() {
            return Err(unsupported!("Op{op:?} on integers of {} bits", scalar.width()));
        }
        let kind = if kind == GroupOperation::ClusteredReduce { GroupOperation::Reduce } else { kind };
        let how = format!("<group::{operator}, group::{kind:?}>");
        from_lanes(instruction.ty, |index| {
            let lane = Lane::of(value, index)?;
            let value = if scalar == Scalar::Bool { format!("u32({lane})") } else { lane.with_sign(signed) };
            Ok(match scope {
                _ if is_non_uniform(op) => {
                    format!("group::over_lanes{how}(item, lanes, {value}, {})", cluster_size(cluster))
                }
                Scope::Subgroup => format!("group::over_sub_group{how}(item, {value})"),
                _ => format!("group::over_group{how}(item, {value})"),
            })
        })
    }
}

fn cluster_size(operand: &[Operand]) -> String {
    operand.first().map_or("SUB_GROUP_SIZE".to_owned(), Operand::to_string)
}

fn read_ballot(instruction: &Instruction, op: Op, kind: GroupOperation) -> Fallible<String> {
    let [ballot] = operands(instruction)?;
    let lanes = format!("group::lanes_of(item, {ballot})");
    Ok(match op {
        Op::GroupNonUniformInverseBallot => format!("{lanes} >> item.lane() & 1"),
        Op::GroupNonUniformBallotBitExtract => {
            format!("{lanes} >> {} % 64 & 1", operands::<2>(instruction)?[1])
        }
        Op::GroupNonUniformBallotBitCount => format!("group::count_lanes<group::{kind:?}>(item, {lanes})"),
        Op::GroupNonUniformBallotFindLSB => format!("cl::ctz({lanes})"),
        _ => format!("63 - cl::clz({lanes})"),
    })
}

/// The lanes of a sub-group read or write neighbouring elements, once for each element of the value.
fn block_access(instruction: &Instruction) -> Fallible<String> {
    let [pointer] = operands(instruction)?;
    let at = |scalar, index| format!("(({scalar} *){pointer})[{index} * SUB_GROUP_SIZE + item.lane()]");
    match instruction.operands.get(1) {
        Some(value) => Ok(list(
            Lane::all(value)?
                .iter()
                .enumerate()
                .map(|(index, lane)| format!("{} = {lane}", at(lane.scalar, index))),
        )),
        None => from_lanes(instruction.ty, |index| Ok(at(element(instruction.ty)?, index))),
    }
}
