//! Functions, their blocks, and the choice of who writes each instruction.

use super::Writer;
use super::prelude::Header;
use super::syntax::{Lane, list, operands};
use crate::error::{Fallible, invalid};
use crate::ir::{Exit, Instruction, Layout, Operation, Scalar, Type, Unroll};
use crate::passes::loops::{self, Node};
use crate::passes::reach::Reached;

impl Writer<'_> {
    pub(super) fn function(&mut self, reached: &Reached) -> Fallible {
        let function = reached.function;
        let parameters =
            function.parameters.iter().map(|parameter| format!("{} {}", parameter.ty, parameter.id));
        let parameters = list(["Context item".to_owned()].into_iter().chain(parameters));
        self.note_type(function.result);
        self.braces(
            format_args!("static DEVICE inline {} function{}({parameters})", function.result, reached.id.0),
            |writer| {
                writer.declarations(reached)?;
                writer.nodes(reached, &loops::nest(reached.blocks), &mut Vec::new())
            },
        )?;
        self.line("");
        Ok(())
    }

    /// Everything is declared first, since a `goto` may not jump past an initialization.
    fn declarations(&mut self, reached: &Reached) -> Fallible {
        let module = self.module;
        for parameter in &reached.function.parameters {
            self.note_type(parameter.ty);
            if let (id, Some(layout)) = (parameter.id, parameter.by_value.filter(|layout| layout.size > 0)) {
                let Layout { size, align } = layout.trimmed();
                self.declare(Type::Aggregate(layout.padded()), &format!("{id}_data"));
                self.line(format_args!(
                    "copy<{size}, {align}>((ptr)&{id}_data, {id}), {id} = (ptr)&{id}_data;"
                ));
            }
        }
        for (&id, variable) in reached.globals.iter().filter_map(|id| module.variables.get_key_value(id)) {
            self.declare_address(id, variable)?;
        }
        let constants = || reached.globals.iter().filter_map(|id| module.constants.get(id));
        for Instruction { id, ty, operation, .. } in
            constants().chain(reached.blocks.iter().flat_map(|block| &block.instructions))
        {
            match operation {
                Operation::Allocate(layout) => {
                    self.declare(Type::Aggregate(layout.padded()), &format!("{id}_data"))
                }
                Operation::Phi => self.declare(*ty, &format!("{id}_next")),
                _ => {}
            }
            self.declare(*ty, &id.to_string());
        }
        constants().try_for_each(|constant| self.instruction(reached, constant))
    }

    fn declare(&mut self, ty: Type, name: &str) {
        if ty != Type::Void {
            self.note_type(ty);
            self.line(format_args!("{ty} {name};"));
        }
    }

    fn note_type(&mut self, ty: Type) {
        self.uses.private_bytes = self.uses.private_bytes.saturating_add(ty.layout().size);
        if ty.element() == Some(Scalar::Float(16)) {
            self.include(Header::Float);
        }
    }

    /// `around` has the headers of the loops that the nodes are in.
    fn nodes(&mut self, reached: &Reached, nodes: &[Node], around: &mut Vec<usize>) -> Fallible {
        for node in nodes {
            match *node {
                Node::Block(index) => {
                    if around.last() != Some(&index) {
                        self.label("block", index);
                    }
                    let block = &reached.blocks[index];
                    block
                        .instructions
                        .iter()
                        .try_for_each(|instruction| self.instruction(reached, instruction))?;
                    self.exit(&block.exit, reached.function.result, around)?;
                }
                Node::Loop { header, unroll, ref body } => {
                    self.label("block", header);
                    match unroll {
                        Some(Unroll::Fully) => self.line("UNROLL(\"unroll\")"),
                        Some(Unroll::By(count)) => self.line(format_args!("UNROLL(\"unroll {count}\")")),
                        None => {}
                    }
                    around.push(header);
                    self.braces("for (;;)", |writer| {
                        writer.nodes(reached, body, around)?;
                        writer.label("repeat", header);
                        writer.reconverge();
                        Ok(())
                    })?;
                    around.pop();
                }
            }
        }
        Ok(())
    }

    fn label(&mut self, kind: &str, block: usize) {
        self.indent -= 1;
        self.line(format_args!("{kind}{block}:;"));
        self.indent += 1;
    }

    fn exit(&mut self, exit: &Exit, result: Type, around: &[usize]) -> Fallible {
        let jump = |block: &usize| {
            format!("goto {}{block};", if around.contains(block) { "repeat" } else { "block" })
        };
        match exit {
            Exit::Jump(target) => self.line(jump(target)),
            Exit::Branch { condition, then, otherwise } => {
                self.line(format_args!("if ({condition}) {} else {}", jump(then), jump(otherwise)));
            }
            Exit::Switch { selector, default, cases } => {
                self.braces(format_args!("switch ({selector})"), |writer| {
                    cases.iter().for_each(|(value, target)| {
                        writer.line(format_args!("case {value}u: {}", jump(target)))
                    });
                    writer.line(format_args!("default: {}", jump(default)));
                    Ok(())
                })?
            }
            Exit::Return(Some(value)) => self.line(format_args!("return {value};")),
            // Returning is as right as anything, and safer than running into the next function.
            Exit::Return(None) | Exit::Unreachable if result == Type::Void => self.line("return;"),
            Exit::Return(None) | Exit::Unreachable => self.line("return {};"),
        }
        Ok(())
    }

    fn instruction(&mut self, reached: &Reached, instruction: &Instruction) -> Fallible {
        let (id, ty) = (instruction.id, instruction.ty);
        if instruction.operands.iter().any(|operand| operand.ty.element() == Some(Scalar::Float(16))) {
            self.include(Header::Float);
        }
        let expression = match &instruction.operation {
            Operation::Map(intrinsic, modes) => self.map(instruction, *intrinsic, *modes)?,
            Operation::Whole(intrinsic) => self.whole(instruction, *intrinsic)?,
            Operation::Convert(conversion) => self.convert(instruction, *conversion)?,
            Operation::Bitcast => self.bitcast(instruction)?,
            Operation::SpecConstant { id, default } => self.spec_constant(ty, *id, *default)?,

            Operation::Concatenate => self.concatenate(instruction)?,
            Operation::Shuffle(lanes) => self.shuffle(instruction, lanes)?,
            Operation::ExtractLane => self.extract_lane(instruction)?,
            Operation::InsertLane => return self.insert_lane(instruction),
            Operation::Construct(offsets) => return self.construct(instruction, offsets),
            Operation::Extract { offset } => self.extract(instruction, *offset)?,
            Operation::Insert { offset } => return self.insert(instruction, *offset),

            Operation::Allocate(_) => format!("(ptr)&{id}_data"),
            Operation::Offset { bytes, strides } => self.offset(instruction, *bytes, strides)?,
            Operation::Distance { stride } => {
                let [a, b] = operands(instruction)?;
                format!("({a} - {b}) / {stride}ll")
            }
            Operation::Load(access) => self.load(instruction, *access)?,
            Operation::Store(access) => self.store(instruction, *access)?,
            Operation::Copy(access) => self.copy(instruction, *access)?,
            Operation::Atomic(op) => self.atomic(instruction, *op)?,

            Operation::Barrier(execution) => self.barrier(instruction, *execution)?,
            Operation::Collective { op, scope, kind } => self.collective(instruction, *op, *scope, *kind)?,
            Operation::AsyncCopy { scope, element } => self.async_copy(instruction, *scope, *element)?,

            Operation::Phi => format!("{id}_next"),
            Operation::Feed => {
                let [phi, value] = operands(instruction)?;
                format!("{phi}_next = {value}")
            }
            Operation::Call => {
                let [callee] = operands(instruction)?;
                let callee = callee.id().ok_or_else(|| invalid!("a call names no function"))?;
                self.reconverge();
                let arguments = instruction.operands[1..].iter().map(ToString::to_string);
                format!("function{}({})", callee.0, list(["item".to_owned()].into_iter().chain(arguments)))
            }
            Operation::Printf => self.printf(reached, instruction)?,
            Operation::FailAssert => {
                let [condition, file, line, function] = operands(instruction)?;
                format!("item.fail_assert({condition}, {file}, {}, {function})", Lane::of(line, 0)?)
            }
        };
        match ty {
            Type::Void => self.line(format_args!("{expression};")),
            _ => self.line(format_args!("{id} = {expression};")),
        }
        self.check_size()
    }
}
