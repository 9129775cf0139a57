//! Conversions between numbers, and reinterpretations.

use spirv::FPRoundingMode;

use super::Writer;
use super::prelude::Header;
use super::syntax::{Lane, element, from_lanes, operands};
use crate::error::{Fallible, invalid, unsupported};
use crate::ir::{Conversion, Instruction, Scalar, Type};

impl Writer<'_> {
    pub(super) fn convert(&mut self, instruction: &Instruction, conversion: Conversion) -> Fallible<String> {
        let (to, [value]) = (element(instruction.ty)?, operands(instruction)?);
        from_lanes(instruction.ty, |index| self.convert_lane(&Lane::of(value, index)?, to, conversion))
    }

    fn convert_lane(&mut self, value: &Lane, to: Scalar, conversion: Conversion) -> Fallible<String> {
        let Conversion { from_signed, to_signed, saturate, rounding } = conversion;
        if saturate && to.is_odd() {
            return Err(unsupported!("saturation to {} bits", to.width()));
        }
        let from = value.with_sign(from_signed);
        let integer = format!("{}{}", if to_signed { 'i' } else { 'u' }, 8 * to.size());
        Ok(match (value.scalar, to) {
            (Scalar::Pointer(_), _) | (_, Scalar::Pointer(_)) => format!("u64({from})"),
            (Scalar::Float(_), Scalar::Int(_)) => {
                let mut from = self.flushed(value.scalar, from);
                if rounding.is_some() || saturate {
                    self.include(Header::Float);
                }
                if let Some(mode) = rounding {
                    from = format!("round_to_integer<{mode:?}>({from})");
                }
                if saturate {
                    format!("saturate_float<{integer}>({from})")
                } else {
                    format!("{integer}({from})")
                }
            }
            (source, Scalar::Float(width)) => {
                let is_float = matches!(source, Scalar::Float(_));
                let from = self.flushed(source, from);
                let result = match self.rounding(to, rounding) {
                    Some(_) if is_float && source.width() <= width.into() => from,
                    Some(mode) if is_float => format!("float_to_float<{to}, {mode:?}>({from})"),
                    Some(mode) => format!("integer_to_float<{to}, {mode:?}>({from})"),
                    None if width == 16 && !is_float => format!("f32({from})"),
                    None => from,
                };
                self.flushed(to, result)
            }
            _ if saturate => {
                self.include(Header::Integer);
                format!("saturate<{integer}>({from})")
            }
            _ => from,
        })
    }

    /// The mode for a result, if it is not to nearest.
    pub(super) fn rounding(&mut self, result: Scalar, own: Option<FPRoundingMode>) -> Option<FPRoundingMode> {
        let mode = own.or(self.float.rounding.get(&result.width()).copied());
        mode.filter(|&mode| mode != FPRoundingMode::RTE).inspect(|_| self.include(Header::Float))
    }

    /// Turns a subnormal value into zero, if the kernel asks for that.
    pub(super) fn flushed(&mut self, scalar: Scalar, value: String) -> String {
        if !matches!(scalar, Scalar::Float(_)) || !self.float.flushed.contains(&scalar.width()) {
            return value;
        }
        self.include(Header::Float);
        if scalar.width() == 16 {
            format!("f32(flush(f16({value})))")
        } else {
            format!("flush({scalar}({value}))")
        }
    }

    pub(super) fn bitcast(&mut self, instruction: &Instruction) -> Fallible<String> {
        let (to, [value]) = (instruction.ty, operands(instruction)?);
        let packs_oddly =
            |ty| matches!(ty, Type::Vector(scalar, _) if scalar == Scalar::Bool || scalar.is_odd());
        Ok(match (value.ty.space(), to.space()) {
            (Some(_), Some(_)) => value.to_string(),
            _ if value.ty == to => value.to_string(),
            _ if packs_oddly(value.ty) || packs_oddly(to) => {
                return Err(unsupported!("a cast of a vector of bits"));
            }
            _ if value.ty.accessed_size() != to.accessed_size() => {
                return Err(invalid!("a cast changes a value's size"));
            }
            _ => format!("bit_cast<{to}>({value})"),
        })
    }
}
