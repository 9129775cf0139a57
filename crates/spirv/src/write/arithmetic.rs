//! Arithmetic, comparisons and OpenCL.std.

use spirv::{MemorySemantics, Op, OpenclStd100Op as Std};

use super::Writer;
use super::composites::{all_lanes, pick};
use super::prelude::Header;
use super::syntax::{Lane, cast, element, from_lanes, lanes_at, list, missing_operand, operands};
use crate::error::{Fallible, invalid, unsupported};
use crate::ir::{Instruction, Intrinsic, Modes, Operand, Scalar, Space, Type};

impl Writer<'_> {
    pub(super) fn map(
        &mut self,
        instruction: &Instruction,
        intrinsic: Intrinsic,
        modes: Modes,
    ) -> Fallible<String> {
        // With one condition it can choose between values of any type.
        if let (Intrinsic::Core(Op::Select), [condition, a, b]) = (intrinsic, &instruction.operands[..])
            && condition.ty.lanes() == 1
        {
            return Ok(format!("{condition} ? {a} : {b}"));
        }
        let result = element(instruction.ty)?;
        from_lanes(instruction.ty, |index| {
            let lanes = lanes_at(&instruction.operands, index)?;
            match (intrinsic, lanes.first().ok_or_else(|| missing_operand(instruction))?.scalar) {
                (Intrinsic::Core(op), Scalar::Float(_)) => self.float_operator(op, &lanes, modes),
                (Intrinsic::Core(op), _) => self.integer_operator(op, &lanes, modes),
                (Intrinsic::OpenCl(Std::select), _) => select(&lanes, instruction.ty),
                (Intrinsic::OpenCl(function), _) => self.opencl(function, result, &lanes, modes),
                (Intrinsic::Llvm(name), _) => self.integer_call(&format!("llvm::{name}"), &lanes, false),
            }
        })
    }

    fn integer_operator(&mut self, op: Op, lanes: &[Lane], modes: Modes) -> Fallible<String> {
        let (a, b) = match (op, lanes) {
            (Op::SNegate, [a]) if a.scalar == Scalar::Int(16) => return Ok(format!("negate({a})")),
            (Op::ISub, [zero, a]) if zero.text == "u16(0)" => return Ok(format!("negate({a})")),
            (Op::SNegate, [a]) => return Ok(format!("-{a}")),
            (Op::Not, [a]) => return Ok(format!("~{a}")),
            (Op::LogicalNot, [a]) => return Ok(format!("!{a}")),
            (Op::Select, [condition, a, b]) => return Ok(format!("{condition} ? {a} : {b}")),
            (Op::ConvertBF16ToFINTEL, _) => return Ok(self.float_call(op, lanes)),
            (Op::SMod, [a, b]) => {
                self.include(Header::Integer);
                return Ok(format!("op::SMod({}, {})", a.signed(), b.signed()));
            }
            (_, [a, b]) => (a, b),
            _ => return self.integer_call(&format!("op::{op:?}"), lanes, false),
        };
        let unsigned = |operator| format!("{a} {operator} {b}");
        let signed = |operator| format!("{} {operator} {}", a.signed(), b.signed());
        // Knowing that an index does not wrap lets the compiler widen and simplify it. A narrow type would be
        // promoted to `int`, and might overflow that.
        let wrapping = |operator| match a.scalar {
            Scalar::Int(32 | 64) if modes.no_signed_wrap => signed(operator),
            Scalar::Int(..=16) => format!("u32({a}) {operator} {b}"),
            _ => unsigned(operator),
        };
        let divided = |a: String, operator, b: String| format!("{a} {operator} divisor({a}, {b})");
        Ok(match op {
            Op::IAdd => wrapping("+"),
            Op::ISub => wrapping("-"),
            Op::IMul => wrapping("*"),
            Op::UDiv => divided(a.widened(), "/", b.widened()),
            Op::UMod => divided(a.widened(), "%", b.widened()),
            Op::SDiv => divided(a.signed(), "/", b.signed()),
            Op::SRem => divided(a.signed(), "%", b.signed()),
            Op::ShiftLeftLogical => format!("1u * {a} << {b}"),
            Op::ShiftRightLogical => unsigned(">>"),
            Op::ShiftRightArithmetic => format!("{} >> {b}", a.signed()),
            Op::BitwiseAnd | Op::LogicalAnd => unsigned("&"),
            Op::BitwiseOr | Op::LogicalOr => unsigned("|"),
            Op::BitwiseXor => unsigned("^"),
            Op::IEqual | Op::LogicalEqual | Op::PtrEqual => unsigned("=="),
            Op::INotEqual | Op::LogicalNotEqual | Op::PtrNotEqual => unsigned("!="),
            Op::ULessThan => unsigned("<"),
            Op::ULessThanEqual => unsigned("<="),
            Op::UGreaterThan => unsigned(">"),
            Op::UGreaterThanEqual => unsigned(">="),
            Op::SLessThan => signed("<"),
            Op::SLessThanEqual => signed("<="),
            Op::SGreaterThan => signed(">"),
            Op::SGreaterThanEqual => signed(">="),
            _ => self.integer_call(&format!("op::{op:?}"), lanes, false)?,
        })
    }

    fn integer_call(&mut self, name: &str, lanes: &[Lane], signed: bool) -> Fallible<String> {
        let keeps_range = ["cl::min", "cl::max", "cl::clamp", "cl::abs", "cl::popcount"].contains(&name);
        if let Some(odd) = lanes.iter().find(|lane| lane.scalar.is_odd() && !keeps_range) {
            return Err(unsupported!("{name} on integers of {} bits", odd.scalar.width()));
        }
        self.include(Header::Integer);
        Ok(format!(
            "{name}({})",
            list(lanes.iter().map(|lane| if signed { lane.signed() } else { lane.to_string() }))
        ))
    }

    fn float_call(&mut self, op: Op, lanes: &[Lane]) -> String {
        self.include(Header::Float);
        // Widening a half makes it normal, and on a GPU it drops the sign of a NaN.
        let reads_bits = matches!(op, Op::IsNormal | Op::SignBitSet);
        let argument = |lane: &Lane| if reads_bits { lane.to_string() } else { lane.widened() };
        format!("op::{op:?}({})", list(lanes.iter().map(argument)))
    }

    fn float_operator(&mut self, op: Op, lanes: &[Lane], modes: Modes) -> Fallible<String> {
        let (scalar, a, b) = match (op, lanes) {
            (Op::FNegate, [a]) => return Ok(format!("-{}", a.widened())),
            // No compiler is allowed to reassociate, but any may contract.
            (Op::ArithmeticFenceEXT, [a]) => {
                return Ok(format!("target::strict_multiply({0}, decltype({0})(1))", a.widened()));
            }
            (_, [a, b]) => {
                (a.scalar, self.flushed(a.scalar, a.widened()), self.flushed(b.scalar, b.widened()))
            }
            _ => return Ok(self.float_call(op, lanes)),
        };
        let result = match op {
            Op::FAdd | Op::FSub | Op::FMul | Op::FDiv => self.float_arithmetic(op, scalar, &a, &b, modes),
            Op::FOrdEqual => return Ok(format!("{a} == {b}")),
            Op::FUnordNotEqual => return Ok(format!("{a} != {b}")),
            Op::FOrdLessThan => return Ok(format!("{a} < {b}")),
            Op::FOrdLessThanEqual => return Ok(format!("{a} <= {b}")),
            Op::FOrdGreaterThan => return Ok(format!("{a} > {b}")),
            Op::FOrdGreaterThanEqual => return Ok(format!("{a} >= {b}")),
            Op::FUnordLessThan => return Ok(format!("!({a} >= {b})")),
            Op::FUnordLessThanEqual => return Ok(format!("!({a} > {b})")),
            Op::FUnordGreaterThan => return Ok(format!("!({a} <= {b})")),
            Op::FUnordGreaterThanEqual => return Ok(format!("!({a} < {b})")),
            _ => return Ok(self.float_call(op, lanes)),
        };
        Ok(self.flushed(scalar, result))
    }

    fn float_arithmetic(&mut self, op: Op, scalar: Scalar, a: &str, b: &str, modes: Modes) -> String {
        let (name, operator, sign) = match op {
            Op::FAdd => ("add", '+', ""),
            Op::FSub => ("add", '-', "-"),
            Op::FMul => ("multiply", '*', ""),
            _ => ("divide", '/', ""),
        };
        if let Some(mode) = self.rounding(scalar, modes.rounding) {
            // Rounding a half twice in one direction is the same as rounding it once.
            format!("float_to_float<{scalar}, {mode:?}>(rounded_{name}<{mode:?}>({a}, {sign}{b}))")
        } else if modes.by_reciprocal {
            format!("target::strict_multiply({a}, 1.0 / {b})")
        } else if op == Op::FDiv && self.may_approximate(scalar, modes) {
            format!("target::approximate_divide({a}, {b})")
        } else if op == Op::FDiv || modes.contract.unwrap_or(!self.float.contraction_off) {
            format!("{a} {operator} {b}")
        } else {
            format!("target::strict_{name}({a}, {sign}{b})")
        }
    }

    fn may_approximate(&self, scalar: Scalar, modes: Modes) -> bool {
        let options = self.options.float;
        scalar == Scalar::Float(32)
            && !options.correctly_rounded
            && modes.approximate.unwrap_or(options.relaxed)
    }

    fn opencl(&mut self, function: Std, result: Scalar, lanes: &[Lane], modes: Modes) -> Fallible<String> {
        let name = format!("{function:?}");
        if let Some((sign @ ("s" | "u"), name)) = name.split_once('_') {
            return self.integer_call(&format!("cl::{name}"), lanes, sign == "s");
        }
        if matches!(function, Std::clz | Std::ctz | Std::popcount | Std::rotate | Std::bitselect) {
            return self.integer_call(&format!("cl::{name}"), lanes, false);
        }
        let is_exact = matches!(
            function,
            Std::fabs
                | Std::copysign
                | Std::fmin
                | Std::fmax
                | Std::fmod
                | Std::floor
                | Std::ceil
                | Std::trunc
                | Std::round
        );
        if let Some(mode) = self.rounding(lanes[0].scalar, modes.rounding).filter(|_| !is_exact) {
            return Err(unsupported!("{name} with the rounding mode {mode:?}"));
        }
        self.include(Header::Math);
        let is_normal = modes.never_subnormal && result == Scalar::Float(32);
        let name = match function {
            Std::rsqrt | Std::native_rsqrt if is_normal => "rsqrt_of_normal",
            Std::sqrt if is_normal && self.may_approximate(result, modes) => "native_sqrt_of_normal",
            Std::sqrt if self.may_approximate(result, modes) => "native_sqrt",
            _ => name.trim_start_matches("half_"),
        };
        // Most functions of halves are those of floats, rounded.
        let knows_halves = matches!(function, Std::copysign | Std::fma | Std::nextafter | Std::nan);
        let argument = |lane: &Lane| {
            if knows_halves { lane.to_string() } else { self.flushed(lane.scalar, lane.signed()) }
        };
        let call = format!("cl::{name}({})", list(lanes.iter().map(argument)));
        Ok(self.flushed(result, call))
    }

    pub(super) fn whole(&mut self, instruction: &Instruction, intrinsic: Intrinsic) -> Fallible<String> {
        let (ty, [first]) = (instruction.ty, operands(instruction)?);
        let op = match intrinsic {
            Intrinsic::Core(Op::Dot) => return self.geometric(instruction, "dot"),
            Intrinsic::Core(op) => op,
            Intrinsic::OpenCl(Std::shuffle | Std::shuffle2) => return shuffle(instruction),
            Intrinsic::OpenCl(
                function @ (Std::sincos | Std::modf | Std::fract | Std::frexp | Std::lgamma_r | Std::remquo),
            ) => return self.with_second_result(instruction, function),
            Intrinsic::OpenCl(function) => return self.geometric(instruction, &format!("{function:?}")),
            Intrinsic::Llvm(name) => return Err(unsupported!("llvm.{name}")),
        };
        let joined =
            |operator| Ok(Lane::all(first)?.iter().map(Lane::widened).collect::<Vec<_>>().join(operator));
        match op {
            Op::Any => joined(" | "),
            Op::All => joined(" & "),
            Op::GenericCastToPtrExplicit => Ok(match ty.space() {
                Some(Space::Local) => format!("item.is_local({first}) ? {first} : nullptr"),
                Some(Space::Private) => format!("item.is_private({first}) ? {first} : nullptr"),
                _ => format!("item.is_local({first}) || item.is_private({first}) ? nullptr : {first}"),
            }),
            Op::GenericPtrMemSemantics => {
                let (local, global) =
                    (MemorySemantics::WORKGROUP_MEMORY, MemorySemantics::CROSS_WORKGROUP_MEMORY);
                Ok(format!("item.is_local({first}) ? {} : {}", local.bits(), global.bits()))
            }
            Op::ReadClockKHR => Ok(format!("bit_cast<{ty}>(item.clock({first}))")),
            Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended => {
                self.extended(instruction, op)
            }
            _ => self.integer_dot(instruction, op),
        }
    }

    /// The result is a struct of the low and the high half.
    fn extended(&mut self, instruction: &Instruction, op: Op) -> Fallible<String> {
        let (pair @ [a, _], id) = (operands(instruction)?, instruction.id);
        let (scalar, size) = (element(a.ty)?, a.ty.layout().size);
        if instruction.ty.layout().size != 2 * size {
            return Err(invalid!("the result of Op{op:?} is not a pair"));
        }
        let low_op = match op {
            Op::IAddCarry => Op::IAdd,
            Op::ISubBorrow => Op::ISub,
            _ => Op::IMul,
        };
        let low = from_lanes(a.ty, |index| {
            self.integer_operator(low_op, &lanes_at(pair, index)?, Modes::default())
        })?;
        let high = from_lanes(a.ty, |index| match (op, &lanes_at(pair, index)?[..]) {
            (Op::IAddCarry, [a, b]) => Ok(format!("{} < {a}", cast(scalar, &format!("{a} + {b}")))),
            (Op::ISubBorrow, [a, b]) => Ok(format!("{a} < {b}")),
            (_, lanes) => self.integer_call("cl::mul_hi", lanes, op == Op::SMulExtended),
        })?;
        Ok(format!("(set_member({id}, 0, {low}), set_member({id}, {size}, {high}), {id})"))
    }

    fn integer_dot(&mut self, instruction: &Instruction, op: Op) -> Fallible<String> {
        let (result, [a, b]) = (element(instruction.ty)?, operands(instruction)?);
        let (a_signed, b_signed) =
            (!matches!(op, Op::UDot | Op::UDotAccSat), matches!(op, Op::SDot | Op::SDotAccSat));
        let product = |(a, b): (&Lane, &Lane)| {
            format!("u64({}) * u64({})", a.with_sign(a_signed), b.with_sign(b_signed))
        };
        let sum = Lane::all(a)?.iter().zip(&Lane::all(b)?).map(product).collect::<Vec<_>>().join(" + ");
        let sum = Lane { scalar: result, text: cast(result, &sum) };
        match instruction.operands.get(2) {
            Some(accumulator) => {
                self.integer_call("cl::add_sat", &[sum, Lane::of(accumulator, 0)?], a_signed)
            }
            None => Ok(sum.text),
        }
    }

    /// The last operand is where the second result goes.
    fn with_second_result(&mut self, instruction: &Instruction, function: Std) -> Fallible<String> {
        self.include(Header::Math);
        let (ty, [arguments @ .., pointer]) = (instruction.ty, &instruction.operands[..]) else {
            return Err(missing_operand(instruction));
        };
        let argument = |lane: &Lane| if function == Std::fract { lane.to_string() } else { lane.widened() };
        let call = |prefix: &str, index| {
            Ok(format!(
                "cl::{prefix}{function:?}({})",
                list(lanes_at(arguments, index)?.iter().map(argument))
            ))
        };
        let second = match function {
            Std::frexp | Std::lgamma_r | Std::remquo => Scalar::Int(32),
            _ => element(ty)?,
        };
        // The compilers do not merge a sine with a cosine.
        if function == Std::sincos {
            return from_lanes(ty, |index| {
                let angle = list(lanes_at(arguments, index)?.iter().map(argument));
                Ok(format!("cl::sincos({angle}, ({second} *){pointer} + {index})"))
            });
        }
        for index in 0..ty.lanes() {
            self.line(format_args!(
                "(({second} *){pointer})[{index}] = {second}({});",
                call("second_of_", index)?
            ));
        }
        from_lanes(ty, |index| call("", index))
    }

    fn geometric(&mut self, instruction: &Instruction, name: &str) -> Fallible<String> {
        self.include(Header::Math);
        let as_vector = |operand: &Operand| {
            let scalar = Scalar::Float(element(operand.ty)?.width().max(32) as u8);
            from_lanes(Type::Vector(scalar, operand.ty.lanes() as u8), |index| {
                Ok(Lane::of(operand, index)?.text)
            })
        };
        let arguments = instruction.operands.iter().map(as_vector).collect::<Fallible<Vec<_>>>()?;
        let call = format!("cl::{name}({})", list(arguments));
        if name == "cross" || name.ends_with("normalize") {
            let result = from_lanes(instruction.ty, |index| Ok(format!("wide.e[{index}]")))?;
            self.line(format_args!("{{ auto wide = {call}; {} = {result}; }}", instruction.id));
            return Ok(instruction.id.to_string());
        }
        from_lanes(instruction.ty, |_| Ok(call.clone()))
    }
}

/// A vector's lanes go by their top bit, and a scalar by all of its bits.
fn select(lanes: &[Lane], ty: Type) -> Fallible<String> {
    match (lanes, ty) {
        ([a, b, condition], Type::Vector(..)) => Ok(format!("{} < 0 ? {b} : {a}", condition.signed())),
        ([a, b, condition], _) => Ok(format!("{condition} ? {b} : {a}")),
        _ => Err(invalid!("select has the wrong number of operands")),
    }
}

fn shuffle(instruction: &Instruction) -> Fallible<String> {
    let [sources @ .., mask] = &instruction.operands[..] else { return Err(missing_operand(instruction)) };
    let lanes =
        all_lanes(sources.get(..sources.len().clamp(1, 2)).ok_or_else(|| missing_operand(instruction))?)?;
    from_lanes(instruction.ty, |index| {
        Ok(pick(&lanes, &format!("{} % {}", Lane::of(mask, index)?, lanes.len())))
    })
}
