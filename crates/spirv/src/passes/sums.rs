//! Reorders sums so that each product in them fuses with an addition.
//!
//! `a * b + c * d + e` takes a multiply, a fused multiply-add and an add, but `e + a * b + c * d` takes two
//! fused ones. A module may allow that change, and C++ has no way to pass the permission on.

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::Op;

use crate::ir::{Block, Id, Instruction, Intrinsic, Operand, Operation};

pub fn reorder(blocks: &mut [Block]) {
    if !blocks.iter().flat_map(|block| &block.instructions).any(|found| is_free(found, Op::FAdd)) {
        return;
    }
    let mut uses = FxHashMap::<Id, u32>::default();
    for id in blocks.iter().flat_map(Block::operands).filter_map(Operand::id) {
        *uses.entry(id).or_default() += 1;
    }
    blocks.iter_mut().for_each(|block| reorder_block(block, |id| uses.get(&id) == Some(&1)));
}

/// Whether this is such an instruction, and may be both moved and fused.
fn is_free(instruction: &Instruction, op: Op) -> bool {
    matches!(instruction.operation, Operation::Map(Intrinsic::Core(found), modes)
        if found == op && modes.reassociate && modes.contract == Some(true) && modes.rounding.is_none())
        && instruction.operands.len() == 2
}

fn reorder_block(block: &mut Block, is_used_once: impl Fn(Id) -> bool) {
    let instructions = &block.instructions;
    let place: FxHashMap<Id, usize> =
        instructions.iter().enumerate().map(|(at, found)| (found.id, at)).collect();
    // Where an operand is computed, if that is by `op` and for this use alone.
    let own = |operand: &Operand, op| {
        let at = *place.get(&operand.id().filter(|&id| is_used_once(id))?)?;
        is_free(&instructions[at], op).then_some(at)
    };
    let (mut seen, mut replacements) = (FxHashSet::default(), FxHashMap::default());
    for (last, sum) in instructions.iter().enumerate().rev() {
        if !is_free(sum, Op::FAdd) || seen.contains(&last) {
            continue;
        }
        let (mut additions, mut terms) = (vec![last], Vec::new());
        let mut pending = vec![sum.operands[1], sum.operands[0]];
        while let Some(operand) = pending.pop() {
            match own(&operand, Op::FAdd).filter(|&at| at < last && seen.insert(at)) {
                Some(at) => {
                    additions.push(at);
                    pending.extend(instructions[at].operands.iter().rev());
                }
                None => terms.push(operand),
            }
        }
        let is_product = |term: &Operand| own(term, Op::FMul).is_some();
        let adds_two_products = |&at: &usize| instructions[at].operands.iter().all(is_product);
        if terms.iter().all(is_product) || !additions.iter().any(adds_two_products) {
            continue;
        }
        terms.sort_by_key(is_product);
        additions.sort_unstable();
        // The additions all move to the place of the last, where every term is known.
        let mut total = terms[0];
        let chain = additions.iter().zip(&terms[1..]).map(|(&at, &term)| {
            let addition = Instruction { operands: vec![total, term], ..instructions[at].clone() };
            total = Operand::new(addition.ty, addition.id);
            addition
        });
        let chain: Vec<_> = chain.collect();
        replacements.extend(additions.iter().map(|&at| (at, Vec::new())));
        replacements.insert(last, chain);
    }
    if !replacements.is_empty() {
        let old = std::mem::take(&mut block.instructions).into_iter().enumerate();
        block.instructions =
            old.flat_map(|(at, old)| replacements.remove(&at).unwrap_or_else(|| vec![old])).collect();
    }
}
