//! Calls: to functions, to OpenCL.std, and to the library functions that the translator implements itself.

use spirv::{Op, OpenclStd100Op as Std};

use super::Reader;
use super::binary::Words;
use super::memory::aligned;
use crate::error::{Fallible, invalid, unsupported};
use crate::ir::{Intrinsic, Modes, Operand, Operation, Scalar, Symbol, Type};

enum Library {
    /// With the number of arguments that count. LLVM's further ones are hints.
    Map(Intrinsic, usize),
    /// It reads its argument through a pointer. With lanes, it writes its result through a second one.
    Bfloat16 {
        op: Op,
        lanes: Option<u8>,
    },
    FailAssert,
}

/// DPC++ links in a definition that only sets a flag, for a runtime that would look at it.
const ASSERT_HANDLER: &str = "__devicelib_assert_fail";

/// The id that an `OpName` is about, if it names that function.
pub(super) fn assert_handler(mut words: Words) -> Option<u32> {
    let id = words.optional()?;
    (words.string().ok()? == ASSERT_HANDLER).then_some(id)
}

fn library(symbol: &Symbol) -> Option<Library> {
    if symbol.name == ASSERT_HANDLER {
        return Some(Library::FailAssert);
    }
    for op in [Op::ConvertFToBF16INTEL, Op::ConvertBF16ToFINTEL] {
        let name = symbol.name.strip_prefix("__devicelib_").filter(|_| symbol.imported);
        if let Some(rest) = name.and_then(|name| name.strip_prefix(&format!("{op:?}"))) {
            let lanes = rest.strip_prefix("Vec").and_then(|lanes| lanes.parse().ok());
            return (rest.is_empty() || matches!(lanes, Some(1..=16)))
                .then_some(Library::Bfloat16 { op, lanes });
        }
    }
    let (name, _type) = symbol.name.strip_prefix("llvm.").filter(|_| symbol.imported)?.rsplit_once('.')?;
    let opencl = |function, arguments| Library::Map(Intrinsic::OpenCl(function), arguments);
    Some(match name {
        "fshl" => Library::Map(Intrinsic::Llvm("fshl"), 3),
        "fshr" => Library::Map(Intrinsic::Llvm("fshr"), 3),
        "bswap" => Library::Map(Intrinsic::Llvm("bswap"), 1),
        "bitreverse" => Library::Map(Intrinsic::Core(Op::BitReverse), 1),
        "abs" => opencl(Std::s_abs, 1),
        "ctlz" => opencl(Std::clz, 1),
        "cttz" => opencl(Std::ctz, 1),
        "ctpop" => opencl(Std::popcount, 1),
        "smin" => opencl(Std::s_min, 2),
        "smax" => opencl(Std::s_max, 2),
        "umin" => opencl(Std::u_min, 2),
        "umax" => opencl(Std::u_max, 2),
        "sadd.sat" => opencl(Std::s_add_sat, 2),
        "uadd.sat" => opencl(Std::u_add_sat, 2),
        "ssub.sat" => opencl(Std::s_sub_sat, 2),
        "usub.sat" => opencl(Std::u_sub_sat, 2),
        _ => return None,
    })
}

pub(super) fn is_built_in(symbol: &Symbol) -> bool {
    library(symbol).is_some()
}

impl Reader<'_> {
    pub(super) fn call(&mut self, ty: Type, mut words: Words) -> Fallible<Operand> {
        let callee = words.word()?;
        let mut arguments = self.scope.operands(&words)?;
        let known = self.decorations.symbol(callee)?.as_ref().and_then(library);
        let known = known.or((self.assert_handler == Some(callee)).then_some(Library::FailAssert));
        let (operation, count) = match known {
            Some(Library::Bfloat16 { op, lanes }) => return self.convert_bfloat16(op, lanes, &arguments),
            Some(Library::Map(intrinsic, count)) => (Operation::Map(intrinsic, Modes::default()), count),
            Some(Library::FailAssert) => (Operation::FailAssert, 4),
            None => {
                arguments.insert(0, Operand::new(Type::Void, self.scope.id_for(callee)));
                (Operation::Call, arguments.len())
            }
        };
        arguments.truncate(count);
        Ok(self.emit(ty, operation, arguments))
    }

    fn convert_bfloat16(&mut self, op: Op, lanes: Option<u8>, arguments: &[Operand]) -> Fallible<Operand> {
        let (float, bits) = (Scalar::Float(32), Scalar::Int(16));
        let (from, to) = if op == Op::ConvertFToBF16INTEL { (float, bits) } else { (bits, float) };
        let shaped = |scalar| lanes.map_or(Type::Scalar(scalar), |lanes| Type::Vector(scalar, lanes));
        let (&source, rest) = arguments.split_first().ok_or_else(|| invalid!("an argument is missing"))?;
        let value = self.emit(shaped(from), Operation::Load(aligned(from.size())), vec![source]);
        let result =
            self.emit(shaped(to), Operation::Map(Intrinsic::Core(op), Modes::default()), vec![value]);
        Ok(match rest.first() {
            Some(&target) => {
                self.emit(Type::Void, Operation::Store(aligned(to.size())), vec![target, result])
            }
            None => result,
        })
    }

    pub(super) fn extended(&mut self, ty: Type, id: u32, mut words: Words) -> Fallible<Operand> {
        let (set, number) = (words.word()?, words.word()?);
        let set = self.sets.get(&set).ok_or_else(|| invalid!("%{set} is not an instruction set"))?;
        let function = Std::from_u32(number).filter(|_| set == "OpenCL.std");
        let function = function.ok_or_else(|| unsupported!("instruction {number} of the set {set:?}"))?;
        let intrinsic = Intrinsic::OpenCl(function);
        let operation = match function {
            Std::prefetch => return Ok(Operand::literal(ty, 0)),
            Std::vloadn | Std::vload_half | Std::vload_halfn | Std::vloada_halfn => {
                return self.vector_load(function, ty, words);
            }
            Std::vstoren
            | Std::vstore_half
            | Std::vstore_half_r
            | Std::vstore_halfn
            | Std::vstore_halfn_r
            | Std::vstorea_halfn
            | Std::vstorea_halfn_r => return self.vector_store(function, words),
            Std::printf => Operation::Printf,
            Std::sincos | Std::modf | Std::fract | Std::frexp | Std::lgamma_r | Std::remquo => {
                Operation::Whole(intrinsic)
            }
            Std::cross
            | Std::length
            | Std::distance
            | Std::normalize
            | Std::fast_length
            | Std::fast_distance
            | Std::fast_normalize
            | Std::shuffle
            | Std::shuffle2 => Operation::Whole(intrinsic),
            _ => Operation::Map(intrinsic, self.decorations.modes(id)),
        };
        let operands = self.scope.operands(&words)?;
        Ok(self.emit(ty, operation, operands))
    }
}
