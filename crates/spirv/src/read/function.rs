//! Functions and their control flow.

use rustc_hash::FxHashMap;
use spirv::{Decoration, LoopControl, Op};

use super::binary::Words;
use super::{Reader, calls, has_no_effect, located};
use crate::error::{Fallible, Fault, invalid, unsupported};
use crate::ir::{
    Block, Exit, Function, FunctionParameter, Instruction, Operand, Operation, Scalar, Space, Type, Unroll,
};

/// A function's blocks while they are read. A block gets its index when it is first named.
#[derive(Default)]
struct Body {
    blocks: Vec<Option<Block>>,
    labels: FxHashMap<u32, usize>,
    open: Option<usize>,
    unroll: Option<Unroll>,
    /// A phi, one of its values, and the block that the value comes from.
    feeds: Vec<(Operand, u32, usize)>,
    /// The ids that go out of scope with the function.
    locals: Vec<u32>,
}

impl Body {
    fn index(&mut self, words: &mut Words) -> Fallible<usize> {
        let index = *self.labels.entry(words.word()?).or_insert(self.blocks.len());
        self.blocks.resize_with(self.labels.len(), || None);
        Ok(index)
    }
}

impl Reader<'_> {
    pub(super) fn read_function(&mut self, mut words: Words) -> Fallible {
        let (result_type, id) = (words.word()?, words.word()?);
        let mut instructions = Vec::new();
        loop {
            match Words::take(&mut self.stream)? {
                Some(words) if words.op() == Some(Op::FunctionEnd) => break,
                Some(words) => instructions.push(words),
                None => return Err(invalid!("the module ends inside a function")),
            }
        }
        let symbol = self.decorations.symbol(id)?;
        if symbol.as_ref().is_some_and(calls::is_built_in) {
            return Ok(());
        }

        let mut function =
            Function { symbol, result: Type::Void, parameters: Vec::new(), blocks: Ok(Vec::new()) };
        let mut body = Body::default();
        function.blocks = self.read_body(id, result_type, &instructions, &mut function, &mut body);
        if let Err(fault @ Fault::Invalid(_)) = function.blocks {
            return Err(fault);
        }
        self.emitted.clear();
        body.locals.iter().for_each(|&local| _ = self.scope.forget(local));
        match self.module.functions.insert(self.scope.id_for(id), function) {
            None => Ok(()),
            Some(_) => Err(invalid!("%{id} is defined twice")),
        }
    }

    fn read_body(
        &mut self,
        id: u32,
        result_type: u32,
        instructions: &[Words],
        function: &mut Function,
        body: &mut Body,
    ) -> Fallible<Vec<Block>> {
        let (parameters, code): (Vec<Words>, Vec<Words>) =
            instructions.iter().partition(|words| words.op() == Some(Op::FunctionParameter));
        // A refused kernel still lists all its parameters, so that its user gets as far as the refusal.
        let mut refusal = Ok(());
        for words in parameters {
            function.parameters.push(self.read_parameter(words, body).unwrap_or_else(|fault| {
                refusal = Err(fault);
                let ty = Type::Scalar(Scalar::Pointer(Space::Global));
                FunctionParameter { id: self.scope.fresh_id(), ty, by_value: None }
            }));
        }
        if self.decorations.has(id, Decoration::VectorComputeFunctionINTEL) {
            return Err(unsupported!("ESIMD"));
        }
        refusal?;
        function.result = self.scope.ty(result_type)?;
        for words in code {
            self.read_statement(words, body).map_err(|fault| located(fault, &words))?;
        }

        let blocks: Option<Vec<Block>> = std::mem::take(&mut body.blocks).into_iter().collect();
        let mut blocks = blocks.ok_or_else(|| invalid!("a block of %{id} is missing, or has no end"))?;
        for &(phi, value, from) in &body.feeds {
            let operands = vec![phi, self.scope.typed(value)?.operand];
            let feed = Instruction {
                id: self.scope.fresh_id(),
                ty: Type::Void,
                operation: Operation::Feed,
                operands,
            };
            blocks[from].instructions.push(feed);
        }
        Ok(blocks)
    }

    fn read_parameter(&mut self, mut words: Words, body: &mut Body) -> Fallible<FunctionParameter> {
        let (type_id, id) = (words.word()?, words.word()?);
        let by_value =
            self.decorations.is_by_value(id).then(|| self.pointee_layout(type_id, id)).transpose()?;
        let parameter =
            FunctionParameter { id: self.scope.fresh_id(), ty: self.scope.ty(type_id)?, by_value };
        self.scope.define_value(id, type_id, Operand::new(parameter.ty, parameter.id))?;
        body.locals.push(id);
        Ok(parameter)
    }

    fn read_statement(&mut self, mut words: Words, body: &mut Body) -> Fallible {
        let exit = match words.op() {
            Some(op) if has_no_effect(op) => return Ok(()),
            Some(Op::ExtInst) if self.is_debug_info(&words) => return Ok(()),
            Some(Op::Label) => {
                let index = body.index(&mut words)?;
                if body.blocks[index].is_some() || body.open.replace(index).is_some() {
                    return Err(invalid!("a block starts twice, or inside another"));
                }
                return Ok(());
            }
            _ if body.open.is_none() => return Err(invalid!("the instruction is outside any block")),
            Some(op @ (Op::LoopMerge | Op::LoopControlINTEL)) => {
                body.unroll = unroll(words.rest().get(if op == Op::LoopMerge { 2.. } else { 0.. }));
                return Ok(());
            }
            Some(Op::Branch) => Exit::Jump(body.index(&mut words)?),
            Some(Op::BranchConditional) => Exit::Branch {
                condition: self.scope.operand(&mut words)?,
                then: body.index(&mut words)?,
                otherwise: body.index(&mut words)?,
            },
            Some(Op::Switch) => self.read_switch(words, body)?,
            Some(Op::Return) => Exit::Return(None),
            Some(Op::ReturnValue) => Exit::Return(Some(self.scope.operand(&mut words)?)),
            Some(Op::Unreachable) => Exit::Unreachable,
            _ => return self.read_instruction(words, body),
        };
        if let Some(index) = body.open.take() {
            let instructions = std::mem::take(&mut self.emitted);
            body.blocks[index] = Some(Block { instructions, exit, unroll: body.unroll.take() });
        }
        Ok(())
    }

    fn read_switch(&mut self, mut words: Words, body: &mut Body) -> Fallible<Exit> {
        let (selector, default) = (self.scope.operand(&mut words)?, body.index(&mut words)?);
        let Type::Scalar(scalar) = selector.ty else { return Err(invalid!("the selector is no scalar")) };
        let mut cases = Vec::new();
        while !words.rest().is_empty() {
            cases.push((words.number(scalar.width())? & scalar.mask(), body.index(&mut words)?));
        }
        Ok(Exit::Switch { selector, default, cases })
    }

    fn read_instruction(&mut self, mut words: Words, body: &mut Body) -> Fallible {
        if self.effect(words)? {
            return Ok(());
        }
        let (Some(type_id), Some(id)) = (words.optional(), words.optional()) else {
            return Err(super::refusal(&words));
        };
        let value = if words.op() == Some(Op::Phi) {
            let phi = self.emit(self.scope.ty(type_id)?, Operation::Phi, Vec::new());
            while let Some(value) = words.optional() {
                let from = body.index(&mut words)?;
                body.feeds.push((phi, value, from));
            }
            phi
        } else {
            self.value(type_id, id, words)?
        };
        body.locals.push(id);
        self.scope.define_value(id, type_id, value)
    }
}

/// Reads a loop control mask and its parameters.
fn unroll(words: Option<&[u32]>) -> Option<Unroll> {
    let (&mask, parameters) = words?.split_first()?;
    let control = LoopControl::from_bits_retain(mask);
    if control.contains(LoopControl::DONT_UNROLL) {
        Some(Unroll::By(1))
    } else if control.contains(LoopControl::PARTIAL_COUNT) {
        // Each bit from `DEPENDENCY_LENGTH` up has one parameter.
        let before = mask & (LoopControl::PARTIAL_COUNT.bits() - LoopControl::DEPENDENCY_LENGTH.bits());
        parameters.get(before.count_ones() as usize).map(|&count| Unroll::By(count.clamp(1, 1024)))
    } else {
        control.contains(LoopControl::UNROLL).then_some(Unroll::Fully)
    }
}
