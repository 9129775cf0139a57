//! Type declarations, laid out as OpenCL C lays them out.

use spirv::{Decoration, Op, StorageClass};

use super::Reader;
use super::binary::Words;
use super::scope::{Definition, Shape};
use crate::error::{Fallible, invalid, unsupported};
use crate::ir::{Layout, Scalar, Space, Type};

const MAX_LANES: u32 = 64;
const MAX_SIZE: u64 = 1 << 40;

impl Reader<'_> {
    pub(super) fn declare_type(&mut self, op: Op, mut words: Words) -> Fallible {
        let id = words.word()?;
        let plain = |scalar| (Type::Scalar(scalar), Shape::Plain);
        let (ty, shape) = match op {
            // A function's parameters repeat what its type says. An opaque type is only ever pointed to.
            Op::TypeVoid | Op::TypeFunction | Op::TypeOpaque => (Type::Void, Shape::Plain),
            Op::TypeBool => plain(Scalar::Bool),
            Op::TypeEvent => plain(Scalar::Int(64)),
            Op::TypeInt => match words.word()? {
                width @ 1..=64 => plain(Scalar::Int(width as u8)),
                width => return Err(unsupported!("integers of {width} bits")),
            },
            Op::TypeFloat => match (words.word()?, words.optional()) {
                (width @ (16 | 32 | 64), None) => plain(Scalar::Float(width as u8)),
                (width, _) => {
                    return Err(unsupported!("a floating-point type of {width} bits that is not IEEE's"));
                }
            },
            Op::TypeVector => {
                let (element, lanes) = (words.word()?, words.word()?);
                let (Type::Scalar(scalar), 1..=MAX_LANES) = (self.scope.ty(element)?, lanes) else {
                    return Err(unsupported!("a vector of {lanes} elements"));
                };
                (Type::Vector(scalar, lanes as u8), Shape::Sequence { element, length: lanes.into() })
            }
            Op::TypeArray | Op::TypeRuntimeArray => {
                let element = words.word()?;
                let length = if op == Op::TypeArray { self.fixed_number(words.word()?)? } else { 0 };
                let Layout { size, align } = self.scope.ty(element)?.layout();
                (aggregate(size.saturating_mul(length), align)?, Shape::Sequence { element, length })
            }
            Op::TypeStruct => self.lay_out(words.rest(), self.decorations.has(id, Decoration::CPacked))?,
            Op::TypePointer | Op::TypeForwardPointer => {
                let ty = Type::Scalar(Scalar::Pointer(space(words.word()?)?));
                // This replaces a forward declaration, which served the structs in between.
                self.scope.forget(id);
                (ty, words.optional().map_or(Shape::Plain, |pointee| Shape::Pointer { pointee }))
            }
            _ => return Err(super::refusal(&words)),
        };
        self.scope.define(id, Definition::Type(ty, shape))
    }

    fn lay_out(&self, member_types: &[u32], packed: bool) -> Fallible<(Type, Shape)> {
        let (mut members, mut end, mut align) = (Vec::new(), 0u64, 1);
        for &member in member_types {
            let layout = self.scope.ty(member)?.layout();
            let member_align = if packed { 1 } else { layout.align };
            let offset = end.next_multiple_of(member_align.into());
            members.push((member, offset));
            (end, align) = (offset + layout.size, align.max(member_align));
        }
        Ok((aggregate(end.next_multiple_of(align.into()), align)?, Shape::Struct(members)))
    }
}

fn aggregate(size: u64, align: u32) -> Fallible<Type> {
    if size > MAX_SIZE {
        return Err(invalid!("a type has {size} bytes, and the limit is {MAX_SIZE}"));
    }
    Ok(Type::Aggregate(Layout { size, align }))
}

fn space(class: u32) -> Fallible<Space> {
    /// Intel's classes for memory that is known to be the device's, or the host's.
    const DEVICE_OR_HOST_ONLY: [u32; 2] = [5936, 5937];
    Ok(match StorageClass::from_u32(class) {
        Some(StorageClass::Function | StorageClass::Input) => Space::Private,
        Some(StorageClass::Workgroup) => Space::Local,
        Some(StorageClass::CrossWorkgroup) => Space::Global,
        Some(StorageClass::UniformConstant) => Space::Constant,
        Some(StorageClass::Generic) => Space::Generic,
        _ if DEVICE_OR_HOST_ONLY.contains(&class) => Space::Global,
        Some(StorageClass::CodeSectionINTEL) => return Err(unsupported!("function pointers")),
        Some(other) => return Err(unsupported!("the storage class {other:?}")),
        None => return Err(unsupported!("the storage class {class}")),
    })
}
