//! How types, values and text are spelled in C++.
//!
//! Every name is made from an id. Nothing that a module calls anything gets into the source, apart from the
//! entry's name and `printf`'s format, which are filtered and escaped.

use std::fmt::{self, Display, Write};

use crate::error::{Fallible, Fault, invalid};
use crate::ir::{Id, Instruction, Layout, Operand, Scalar, Type, Value};

impl Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "v{}", self.0)
    }
}

impl Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Bool => f.write_str("bool"),
            Self::Int(_) => write!(f, "u{}", 8 * self.size()),
            Self::Float(width) => write!(f, "f{width}"),
            Self::Pointer(_) => f.write_str("ptr"),
        }
    }
}

impl Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Bytes<{}, {}>", self.size, self.align)
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Void => f.write_str("void"),
            Self::Scalar(scalar) => scalar.fmt(f),
            Self::Vector(scalar, lanes) => write!(f, "Vec<{scalar}, {lanes}>"),
            Self::Aggregate(layout) => layout.fmt(f),
        }
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (scalar, bits) = match (self.ty, self.value) {
            (_, Value::Id(id)) => return id.fmt(f),
            (Type::Scalar(scalar), Value::Literal(bits)) => (scalar, bits),
            (ty, Value::Literal(_)) => return write!(f, "{ty}{{}}"),
        };
        let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits));
        match scalar {
            Scalar::Bool => (bits != 0).fmt(f),
            Scalar::Int(17..=32) => write!(f, "{bits}u"),
            Scalar::Int(33..) => write!(f, "{bits}ull"),
            Scalar::Int(_) | Scalar::Pointer(_) => write!(f, "{scalar}({bits})"),
            // Rust prints the shortest digits that give the same number back.
            Scalar::Float(32) if single.is_normal() || bits == 0 => write!(f, "({single:?}f)"),
            Scalar::Float(64) if double.is_normal() || bits == 0 => write!(f, "({double:?})"),
            Scalar::Float(width) => write!(f, "bit_cast<{scalar}>(u{width}({bits:#x}))"),
        }
    }
}

/// One scalar of an operand, as an expression.
#[derive(Clone)]
pub struct Lane {
    pub scalar: Scalar,
    pub text: String,
}

impl Display for Lane {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Lane {
    /// A scalar stands for every lane.
    pub fn of(operand: &Operand, index: usize) -> Fallible<Self> {
        let scalar = element(operand.ty)?;
        let text = match (operand.ty, operand.value) {
            (Type::Scalar(_), _) => operand.to_string(),
            _ if index >= operand.ty.lanes() => return Err(invalid!("a vector has no element {index}")),
            (_, Value::Id(id)) => format!("{id}.e[{index}]"),
            (_, zero) => Operand { ty: Type::Scalar(scalar), value: zero }.to_string(),
        };
        Ok(Self { scalar, text })
    }

    pub fn all(operand: &Operand) -> Fallible<Vec<Self>> {
        (0..operand.ty.lanes()).map(|index| Self::of(operand, index)).collect()
    }

    /// An integer as a signed one. Other scalars stay as they are.
    pub fn signed(&self) -> String {
        match self.scalar {
            Scalar::Int(width) if self.scalar.is_odd() => format!("sign_extend<{width}>({self})"),
            Scalar::Int(width) => format!("i{width}({self})"),
            _ => self.widened(),
        }
    }

    /// A half in single precision. Other scalars stay as they are.
    pub fn widened(&self) -> String {
        if self.scalar == Scalar::Float(16) { format!("f32({self})") } else { self.text.clone() }
    }

    pub fn with_sign(&self, signed: bool) -> String {
        if signed { self.signed() } else { self.widened() }
    }
}

pub fn element(ty: Type) -> Fallible<Scalar> {
    ty.element().ok_or_else(|| invalid!("a value is neither a scalar nor a vector"))
}

/// Converts what C++ computed, perhaps in a wider or a signed type, to a scalar.
pub fn cast(scalar: Scalar, expression: &str) -> String {
    match scalar.is_odd() {
        true => format!("{scalar}(({expression}) & {:#x})", scalar.mask()),
        false => format!("{scalar}({expression})"),
    }
}

/// A scalar or a vector, from an expression for each of its lanes.
pub fn from_lanes(ty: Type, mut lane: impl FnMut(usize) -> Fallible<String>) -> Fallible<String> {
    let scalar = element(ty)?;
    let lanes = (0..ty.lanes()).map(|index| Ok(cast(scalar, &lane(index)?))).collect::<Fallible<Vec<_>>>()?;
    Ok(if let Type::Vector(..) = ty { format!("{ty}{{{{{}}}}}", lanes.join(", ")) } else { lanes.concat() })
}

/// The same lane of each operand.
pub fn lanes_at(operands: &[Operand], index: usize) -> Fallible<Vec<Lane>> {
    operands.iter().map(|operand| Lane::of(operand, index)).collect()
}

/// The first `N` operands.
pub fn operands<const N: usize>(instruction: &Instruction) -> Fallible<&[Operand; N]> {
    instruction.operands.first_chunk().ok_or_else(|| missing_operand(instruction))
}

pub fn missing_operand(instruction: &Instruction) -> Fault {
    invalid!("{:?} has the wrong number of operands", instruction.operation)
}

pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut text = String::new();
    for item in items {
        _ = write!(text, "{}{item}", if text.is_empty() { "" } else { ", " });
    }
    text
}

/// A string literal. An octal escape has a fixed length, so no byte can join the one before it.
pub fn quoted(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for &byte in bytes {
        match byte {
            b' '..=b'~' if !b"\"\\?".contains(&byte) => text.push(byte.into()),
            _ => _ = write!(text, "\\{byte:03o}"),
        }
    }
    text + "\""
}
