//! OpenCL's `printf`, in terms of C's. It differs in its vectors, and in what its length modifiers mean.

use super::Writer;
use super::syntax::{Lane, list, operands, quoted};
use crate::error::{Fallible, unsupported};
use crate::ir::{Id, Instruction, Operand, Operation, Scalar, Storage};
use crate::passes::evaluate::Evaluator;
use crate::passes::reach::Reached;

/// CUDA's limit on one call.
const MAX_ARGUMENTS: usize = 32;
const MAX_CASTS: usize = 16;
const MAX_FORMAT_BYTES: u64 = 1 << 16;

/// A piece of a format, with the arguments that it takes.
#[derive(Debug, Default, PartialEq)]
struct Piece {
    format: Vec<u8>,
    arguments: Vec<String>,
}

impl Writer<'_> {
    pub(super) fn printf(&mut self, reached: &Reached, instruction: &Instruction) -> Fallible<String> {
        let ([format], arguments) = (operands(instruction)?, &instruction.operands[1..]);
        let Some(format) = self.constant_string(reached, *format) else {
            // Only the target's own `printf` can make sense of it.
            let lanes = arguments.iter().map(Lane::all).collect::<Fallible<Vec<_>>>()?.concat();
            self.line(format_args!(
                "printf({});",
                list([format.to_string()].into_iter().chain(lanes.iter().map(Lane::widened)))
            ));
            return Ok("0".to_owned());
        };
        let mut calls = vec![Piece::default()];
        for piece in pieces(&format, arguments)? {
            match calls.last_mut() {
                Some(call) if call.arguments.len() + piece.arguments.len() <= MAX_ARGUMENTS => {
                    call.format.extend(piece.format);
                    call.arguments.extend(piece.arguments);
                }
                _ => calls.push(piece),
            }
        }
        for Piece { format, arguments } in calls {
            self.line(format_args!("printf({});", list([quoted(&format)].into_iter().chain(arguments))));
        }
        Ok("0".to_owned())
    }

    /// The string that a pointer leads to, if that is known now.
    fn constant_string(&self, reached: &Reached, mut pointer: Operand) -> Option<Vec<u8>> {
        let definition =
            |id: Id| reached.blocks.iter().flat_map(|block| &block.instructions).find(|found| found.id == id);
        let mut skipped = 0u64;
        for _ in 0..MAX_CASTS {
            let Some(instruction) = definition(pointer.id()?) else { break };
            match &instruction.operation {
                Operation::Bitcast => {}
                Operation::Offset { bytes, strides } if strides.is_empty() => {
                    skipped = skipped.wrapping_add(*bytes)
                }
                _ => return None,
            }
            pointer = *instruction.operands.first()?;
        }
        let mut evaluator = Evaluator::new(self.module);
        let (variable, offset) = evaluator.scalar(pointer, 0).ok()?;
        let variable = self.module.variables.get(&variable?).filter(|variable| {
            variable.storage == Storage::Constant && variable.layout.size <= MAX_FORMAT_BYTES
        })?;
        let bytes = evaluator.image(variable.initializer).ok()?.bytes;
        Some(
            bytes
                .get(offset.wrapping_add(skipped) as usize..)?
                .iter()
                .copied()
                .take_while(|&byte| byte != 0)
                .collect(),
        )
    }
}

/// Splits a format so that each piece has at most one conversion, of a scalar.
fn pieces(mut format: &[u8], arguments: &[Operand]) -> Fallible<Vec<Piece>> {
    let mut arguments = arguments.iter();
    let mut next_argument =
        || Lane::all(arguments.next().ok_or_else(|| unsupported!("a printf with too few arguments"))?);
    let text = |text: &[u8]| Piece { format: text.to_vec(), arguments: Vec::new() };
    let mut pieces = Vec::new();
    loop {
        pieces.push(text(take(&mut format, |byte| byte != b'%')));
        if format.split_off_first().is_none() {
            return Ok(pieces);
        }
        let flags = take(&mut format, |byte| b"-+ #.*0123456789".contains(&byte));
        let length = take(&mut format, |byte| b"vhlzjtL0123456789".contains(&byte));
        let conversion = format.split_off_first().copied().unwrap_or(b'%');
        if conversion == b'%' {
            pieces.push(text(b"%%"));
            continue;
        }
        let stars =
            flags.iter().filter(|&&byte| byte == b'*').map(|_| Ok(format!("i32({})", next_argument()?[0])));
        let stars = stars.collect::<Fallible<Vec<_>>>()?;
        for (index, lane) in next_argument()?.iter().enumerate() {
            let (modifier, value) = argument(conversion, length, lane)?;
            let separator = if index == 0 { "" } else { "," };
            let format = [separator.as_bytes(), b"%", flags, modifier.as_bytes(), &[conversion]].concat();
            pieces.push(Piece { format, arguments: [&stars[..], &[value]].concat() });
        }
    }
}

fn take<'a>(text: &mut &'a [u8], wanted: impl Fn(u8) -> bool) -> &'a [u8] {
    let (taken, rest) = text.split_at(text.iter().position(|&byte| !wanted(byte)).unwrap_or(text.len()));
    *text = rest;
    taken
}

/// C's length modifier for a conversion, and the value as that takes it.
fn argument(conversion: u8, length: &[u8], lane: &Lane) -> Fallible<(&'static str, String)> {
    let width = match length {
        [.., b'h', b'h'] => 8,
        [.., b'h'] => 16,
        [] | [.., b'h', b'l'] => 32,
        _ => 64,
    };
    Ok(match (conversion, lane.scalar) {
        (b'd' | b'i', _) => ("ll", format!("i64(i{width}(u64({})))", lane.signed())),
        (b'o' | b'u' | b'x' | b'X', _) => ("ll", format!("u64(u{width}(u64({})))", lane.widened())),
        (b'f' | b'F' | b'e' | b'E' | b'g' | b'G' | b'a' | b'A', Scalar::Float(_) | Scalar::Int(_)) => {
            ("", format!("f64({})", lane.widened()))
        }
        (b'c', Scalar::Int(_)) => ("", format!("i32({lane})")),
        (b's', Scalar::Pointer(_)) | (b'p', Scalar::Pointer(_) | Scalar::Int(_)) => {
            ("", format!("ptr({lane})"))
        }
        _ => return Err(unsupported!("printf's %{} on {}", conversion.escape_ascii(), lane.scalar)),
    })
}
