//! Decides where each specialization constant gets its value: from the caller when the module is read, from
//! a buffer when the kernel runs, or from its default.

use crate::error::{Fallible, Fault, invalid, unsupported};
use crate::ir::{Module, Operand, Scalar, Type};
use crate::options::BufferedConstant;

/// The literal for a value that the caller gave.
pub fn given(id: u32, ty: Type, bytes: &[u8]) -> Fallible<Operand> {
    let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    match ty {
        // Runtimes pass a boolean as one byte or as four.
        Type::Scalar(Scalar::Bool) => Ok(Operand::literal(ty, (bits != 0).into())),
        Type::Scalar(scalar) if bytes.len() == scalar.size() as usize => {
            Ok(Operand::literal(ty, bits & scalar.mask()))
        }
        _ => Err(wrong_size(id, ty, bytes.len())),
    }
}

/// Where the constant is in the buffer, if it is there.
pub fn buffered(buffer: &[BufferedConstant], id: u32, ty: Type) -> Fallible<Option<u32>> {
    match buffer.iter().find(|constant| constant.id == id) {
        None => Ok(None),
        Some(constant) if u64::from(constant.size) < ty.layout().size => {
            Err(wrong_size(id, ty, constant.size as usize))
        }
        Some(constant) => Ok(Some(constant.offset)),
    }
}

/// A constant that sizes a type is gone by the time that the kernel runs, so the buffer cannot change it.
pub fn check_buffer(module: &Module, buffer: &[BufferedConstant]) -> Fallible {
    match buffer.iter().find(|constant| module.fixed_constants.contains(&constant.id)) {
        Some(constant) => {
            Err(unsupported!("an array whose length is specialization constant {}", constant.id))
        }
        None => Ok(()),
    }
}

fn wrong_size(id: u32, ty: Type, size: usize) -> Fault {
    invalid!("specialization constant {id} has {} bytes, not {size}", ty.layout().size)
}
