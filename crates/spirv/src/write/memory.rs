//! Addresses, loads, stores, copies and atomics.

use spirv::Op;

use super::Writer;
use super::prelude::Header;
use super::syntax::{Lane, cast, element, from_lanes, missing_operand, operands};
use crate::error::{Fallible, unsupported};
use crate::ir::{Access, Instruction, Layout, Operand, Scalar, Space, Type};
use crate::passes::{built_ins, specialize};

/// Longer copies are loops.
const MAX_UNROLLED_COPY: u64 = 512;

/// How a value of a type can be reached at an address.
enum Way {
    /// It has no bytes.
    Nothing,
    /// Through a pointer to its own type.
    Direct,
    /// As the words that the alignment allows.
    Words(Layout),
}

fn way(ty: Type, access: Access) -> Way {
    let size = ty.accessed_size();
    match ty.layout() {
        _ if size == 0 => Way::Nothing,
        natural if natural.size == size && natural.align <= access.align => Way::Direct,
        _ => Way::Words(Layout { size, align: access.align }.trimmed()),
    }
}

/// Whether C++ can access the type as `volatile` in one go.
fn is_built_in(ty: Type) -> bool {
    matches!(ty, Type::Scalar(scalar) if scalar != Scalar::Float(16))
}

fn word(align: u32) -> Scalar {
    Scalar::Int(8 * align.min(8) as u8)
}

impl Writer<'_> {
    /// A pointer that is about to be followed.
    fn address(&self, pointer: &Operand) -> String {
        match (pointer.ty.space(), &self.built_in_pointers) {
            (Some(Space::Global), Some(private)) if !built_ins::is_among(private, pointer) => {
                format!("target::in_global_memory({pointer})")
            }
            _ => pointer.to_string(),
        }
    }

    pub(super) fn offset(
        &mut self,
        instruction: &Instruction,
        bytes: u64,
        strides: &[u64],
    ) -> Fallible<String> {
        let [base] = operands(instruction)?;
        let mut text = base.to_string();
        for (index, stride) in instruction.operands[1..].iter().zip(strides) {
            text += &format!(" + {} * {stride}ll", Lane::of(index, 0)?.signed());
        }
        Ok(if bytes == 0 { text } else { format!("{text} + {}", bytes.cast_signed()) })
    }

    pub(super) fn load(&mut self, instruction: &Instruction, access: Access) -> Fallible<String> {
        let (id, ty, [pointer]) = (instruction.id, instruction.ty, operands(instruction)?);
        let from = self.address(pointer);
        let value = match way(ty, access) {
            Way::Nothing => "{}".to_owned(),
            Way::Direct if !access.volatile => format!("*({ty} *){from}"),
            Way::Direct if is_built_in(ty) => format!("*({ty} volatile *){from}"),
            Way::Words(Layout { size, align }) if !access.volatile => {
                format!("load<{ty}, {size}, {align}>({from})")
            }
            _ => format!("({}, {id})", copy_volatile(&format!("(ptr)&{id}"), &from, ty, access)),
        };
        Ok(match ty {
            Type::Scalar(scalar) if scalar.is_odd() => cast(scalar, &value),
            _ => value,
        })
    }

    pub(super) fn store(&mut self, instruction: &Instruction, access: Access) -> Fallible<String> {
        let [pointer, value] = operands(instruction)?;
        let (ty, to) = (value.ty, self.address(pointer));
        Ok(match way(ty, access) {
            Way::Nothing => String::new(),
            Way::Direct if !access.volatile => format!("*({ty} *){to} = {value}"),
            Way::Direct if is_built_in(ty) => format!("*({ty} volatile *){to} = {value}"),
            Way::Words(Layout { size, align }) if !access.volatile => {
                format!("store<{size}, {align}>({to}, {value})")
            }
            _ => format!("{{ {ty} value = {value}; {}; }}", copy_volatile(&to, "(ptr)&value", ty, access)),
        })
    }

    pub(super) fn copy(&mut self, instruction: &Instruction, access: Access) -> Fallible<String> {
        let [to, from, size] = operands(instruction)?;
        let (to, from) = (self.address(to), self.address(from));
        let align = size.bits().map_or(1, |size| Layout { size, align: access.align }.trimmed().align);
        Ok(match size.bits() {
            _ if access.volatile => format!("copy_volatile<{}>({to}, {from}, {size})", word(align)),
            Some(size @ 1..=MAX_UNROLLED_COPY) => format!("copy<{size}, {align}>({to}, {from})"),
            _ => format!("copy_words<{}>({to}, {from}, {size})", word(align)),
        })
    }

    pub(super) fn spec_constant(&mut self, ty: Type, id: u32, default: u64) -> Fallible<String> {
        let size = ty.layout().size;
        match specialize::buffered(&self.options.constant_buffer, id, ty)? {
            None => Ok(Operand::literal(ty, default).to_string()),
            Some(offset) => {
                self.uses.constant_buffer = true;
                // The members of a packed struct may be anywhere.
                let align = if u64::from(offset) % size == 0 { size } else { 1 };
                let stored = if ty == Type::Scalar(Scalar::Bool) { Type::Scalar(Scalar::Int(8)) } else { ty };
                let address = format!("target::in_global_memory(item.constants + {offset})");
                from_lanes(ty, |_| Ok(format!("load<{stored}, {size}, {align}>({address})")))
            }
        }
    }

    pub(super) fn atomic(&mut self, instruction: &Instruction, op: Op) -> Fallible<String> {
        self.include(Header::Atomic);
        let (ty, [pointer, scope, order]) = (instruction.ty, operands(instruction)?);
        let at = format!("{}, {scope}, {order}", self.address(pointer));
        let accessed = match op {
            Op::AtomicFlagClear => return Ok(format!("atomic::Store({at}, 0u)")),
            Op::AtomicFlagTestAndSet => return Ok(format!("atomic::Exchange({at}, 1u) != 0")),
            Op::AtomicStore => operands::<4>(instruction)?[3].ty,
            _ => ty,
        };
        let scalar = element(accessed)?;
        if accessed.lanes() > 1 || scalar.is_odd() {
            return Err(unsupported!("an atomic on {accessed}"));
        }
        // What only moves a value does so on its bits.
        let bits = Scalar::Int(8 * scalar.size() as u8);
        let as_bits = |value: &Operand| format!("bit_cast<{bits}>({value})");
        let call = |name: &str, value: String| format!("atomic::{name}({at}, {value})");
        let result = match (op, &instruction.operands[3..]) {
            (Op::AtomicStore, [value]) => return Ok(call("Store", as_bits(value))),
            (Op::AtomicLoad, []) => format!("atomic::Load<{bits}>({at})"),
            (Op::AtomicExchange, [value]) => call("Exchange", as_bits(value)),
            (Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak, [if_unequal, value, expected]) => {
                format!(
                    "atomic::CompareExchange({at} | {if_unequal}, {}, {})",
                    as_bits(value),
                    as_bits(expected)
                )
            }
            (Op::AtomicIIncrement, []) => call("Add", format!("{bits}(1)")),
            (Op::AtomicIDecrement, []) => call("Add", format!("{bits}(-1)")),
            (Op::AtomicIAdd, [value]) => call("Add", value.to_string()),
            (Op::AtomicISub, [value]) => call("Add", format!("{bits}(-{value})")),
            (Op::AtomicSMin, [value]) => call("Min", Lane::of(value, 0)?.signed()),
            (Op::AtomicSMax, [value]) => call("Max", Lane::of(value, 0)?.signed()),
            (Op::AtomicUMin, [value]) => call("Min", value.to_string()),
            (Op::AtomicUMax, [value]) => call("Max", value.to_string()),
            (Op::AtomicAnd, [value]) => call("And", value.to_string()),
            (Op::AtomicOr, [value]) => call("Or", value.to_string()),
            (Op::AtomicXor, [value]) => call("Xor", value.to_string()),
            (Op::AtomicFAddEXT, [value]) => call("FAdd", value.to_string()),
            (Op::AtomicFMinEXT, [value]) => call("FMin", value.to_string()),
            (Op::AtomicFMaxEXT, [value]) => call("FMax", value.to_string()),
            _ => return Err(missing_operand(instruction)),
        };
        Ok(format!("bit_cast<{ty}>({result})"))
    }
}

fn copy_volatile(to: &str, from: &str, ty: Type, access: Access) -> String {
    let Layout { size, align } =
        Layout { size: ty.accessed_size(), align: access.align.min(ty.layout().align) }.trimmed();
    format!("copy_volatile<{}>({to}, {from}, {size})", word(align))
}
