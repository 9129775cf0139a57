//! Building and taking apart vectors, structs and arrays.

use super::Writer;
use super::syntax::{Lane, from_lanes, operands};
use crate::error::{Fallible, invalid};
use crate::ir::{Instruction, Operand, Type};

impl Writer<'_> {
    pub(super) fn concatenate(&mut self, instruction: &Instruction) -> Fallible<String> {
        let lanes = all_lanes(&instruction.operands)?;
        from_lanes(instruction.ty, |index| Ok(lanes[index].text.clone()))
    }

    pub(super) fn shuffle(&mut self, instruction: &Instruction, picks: &[u32]) -> Fallible<String> {
        let lanes = all_lanes(operands::<2>(instruction)?)?;
        from_lanes(instruction.ty, |index| {
            let pick = picks.get(index).ok_or_else(|| invalid!("a shuffle has too few indices"))?;
            // An index beyond both vectors leaves the lane undefined.
            Ok(lanes.get(*pick as usize).unwrap_or(&lanes[0]).text.clone())
        })
    }

    pub(super) fn extract_lane(&mut self, instruction: &Instruction) -> Fallible<String> {
        let [vector, index] = operands(instruction)?;
        let lanes = Lane::all(vector)?;
        Ok(match index.bits() {
            Some(index) => lanes.get(index as usize).unwrap_or(&lanes[0]).text.clone(),
            None => pick(&lanes, &index.to_string()),
        })
    }

    pub(super) fn insert_lane(&mut self, instruction: &Instruction) -> Fallible {
        let (id, [vector, value, index]) = (instruction.id, operands(instruction)?);
        self.line(format_args!("{id} = {vector};"));
        for lane in 0..vector.ty.lanes() as u64 {
            match index.bits() {
                Some(index) if index != lane => {}
                Some(_) => self.line(format_args!("{id}.e[{lane}] = {value};")),
                None => self.line(format_args!("if ({index} == {lane}) {id}.e[{lane}] = {value};")),
            }
        }
        Ok(())
    }

    pub(super) fn construct(&mut self, instruction: &Instruction, offsets: &[u64]) -> Fallible {
        self.line(format_args!("{} = {{}};", instruction.id));
        let members = offsets.iter().zip(&instruction.operands);
        members
            .filter(|(_, value)| value.bits() != Some(0))
            .try_for_each(|(&at, value)| self.set_member(instruction, at, value))
    }

    pub(super) fn extract(&mut self, instruction: &Instruction, offset: u64) -> Fallible<String> {
        let (ty, [aggregate]) = (instruction.ty, operands(instruction)?);
        check_member(aggregate.ty, offset, ty)?;
        Ok(if ty.layout().size == 0 {
            "{}".to_owned()
        } else {
            format!("member<{ty}>({aggregate}, {offset})")
        })
    }

    pub(super) fn insert(&mut self, instruction: &Instruction, offset: u64) -> Fallible {
        let [aggregate, value] = operands(instruction)?;
        self.line(format_args!("{} = {aggregate};", instruction.id));
        self.set_member(instruction, offset, value)
    }

    fn set_member(&mut self, aggregate: &Instruction, offset: u64, value: &Operand) -> Fallible {
        check_member(aggregate.ty, offset, value.ty)?;
        if value.ty.layout().size > 0 {
            self.line(format_args!("set_member({}, {offset}, {value});", aggregate.id));
        }
        self.check_size()
    }
}

fn check_member(aggregate: Type, offset: u64, member: Type) -> Fallible {
    match offset + member.layout().size <= aggregate.layout().size {
        true => Ok(()),
        false => Err(invalid!("a member lies outside its composite")),
    }
}

pub(super) fn all_lanes(operands: &[Operand]) -> Fallible<Vec<Lane>> {
    Ok(operands.iter().map(Lane::all).collect::<Fallible<Vec<_>>>()?.concat())
}

/// Chooses by comparisons, as indexing would move the vector from registers into memory.
pub(super) fn pick(lanes: &[Lane], index: &str) -> String {
    let choices: String =
        lanes.iter().enumerate().skip(1).map(|(at, lane)| format!("{index} == {at} ? {lane} : ")).collect();
    format!("({choices}{})", lanes[0])
}
