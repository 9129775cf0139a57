//! The role of each parameter, as its type and its attributes in the list of entry points declare it.

use std::sync::LazyLock;

use ferrule_abi::entries::{HANDLE_KINDS, HandleKind};

use crate::enums::{self, Enum};

pub const MAX_PARAMS: usize = 20;

macro_rules! signatures {
    ($(fn $name:ident($($($(#[$($attribute:ident),+])? $arg:ident: $ty:ty)|+),*) via $via:tt;)*) => {
        /// The entries, each as `name,param:type#attribute#attribute,…;`. One string needs no relocation, so it costs
        /// no time when the library is loaded.
        const SIGNATURES: &str = concat!($(
            stringify!($name),
            $($(",", stringify!($arg), ":", stringify!($ty), "#", $($(stringify!($attribute), "#",)+)?)+)*
            ";",
        )*);
    };
}

ferrule_abi::attributed_adapter_entries!(signatures);

/// The entries, in table order.
pub static ENTRIES: LazyLock<Vec<EntryPoint>> =
    LazyLock::new(|| SIGNATURES.split_terminator(';').map(EntryPoint::parse).collect());

pub struct EntryPoint {
    pub name: &'static str,
    pub params: Vec<Param>,
}

pub struct Param {
    pub name: &'static str,
    pub role: Role,
    pub may_be_null: bool,
}

#[derive(Clone, Copy)]
pub enum Role {
    Number,
    Bool,
    Enum(&'static Enum),
    /// A set of flags, with the bits that must be clear.
    Flags(u32),
    /// The address of three 64-bit numbers.
    Triple,
    Text,
    /// A driver's handle, which Ferrule knows nothing of.
    Native,
    Pointer,
    /// One size for each of the launch's dimensions.
    Range,
    /// Where the call puts a number of this many bytes.
    NumberOut(usize),
    /// Where the call puts an address.
    PointerOut,
    Handle(&'static HandleKind),
    /// As many handles as the parameter before says.
    Handles(&'static HandleKind),
    HandleOut(&'static HandleKind),
    /// Room for as many handles as the parameter before says. The one after gets their number.
    HandlesOut(&'static HandleKind),
}

/// A parameter as the list of entry points declares it.
#[derive(Clone, Copy)]
struct Declaration {
    name: &'static str,
    c_type: &'static str,
    attributes: &'static str,
}

impl Declaration {
    fn all_in(signature: &'static str) -> impl Iterator<Item = Self> {
        signature.split(',').skip(1).filter_map(|param| {
            let (name, rest) = param.split_once(':')?;
            let (c_type, attributes) = rest.split_once('#')?;
            Some(Self { name, c_type, attributes })
        })
    }

    fn has(self, attribute: &str) -> bool {
        self.attributes.split('#').any(|own| own == attribute)
    }

    fn role(self) -> Role {
        let kind = |name: &str| {
            HANDLE_KINDS.iter().copied().find(|kind| kind.opaque_name.strip_suffix('_') == Some(name))
        };
        // The compiler is free in how it spaces the text of a type.
        let c_type = &self.c_type.split_whitespace().collect::<String>()[..];
        if let Some(pointee) = c_type.strip_prefix("*const").or_else(|| c_type.strip_prefix("*mut")) {
            return match (kind(pointee), pointee) {
                (Some(kind), _) if self.has("list") => Role::Handles(kind),
                (Some(kind), _) if self.has("out_list") => Role::HandlesOut(kind),
                (Some(kind), _) if self.has("out") => Role::HandleOut(kind),
                (_, "usize") if self.has("dims") => Role::Range,
                (_, "u32") if self.has("out") => Role::NumberOut(4),
                (_, "u64" | "usize") if self.has("out") => Role::NumberOut(8),
                (_, "*mutc_void" | "ur_native_handle_t") if self.has("out") => Role::PointerOut,
                (_, "c_char") => Role::Text,
                _ => Role::Pointer,
            };
        }
        match c_type {
            "u32" | "u64" | "usize" => Role::Number,
            "bool" => Role::Bool,
            "ur_rect_offset_t" | "ur_rect_region_t" => Role::Triple,
            _ if c_type.ends_with("native_handle_t") => Role::Native,
            // What is left over is a callback.
            _ => (kind(c_type).map(Role::Handle))
                .or_else(|| enums::named(c_type).map(Role::Enum))
                .or_else(|| enums::flags_mask(c_type).map(Role::Flags))
                .unwrap_or(Role::Pointer),
        }
    }
}

impl EntryPoint {
    fn parse(signature: &'static str) -> Self {
        let params = Declaration::all_in(signature).map(|declared| Param {
            name: declared.name,
            role: declared.role(),
            may_be_null: declared.has("optional"),
        });
        Self { name: signature.split(',').next().unwrap_or_default(), params: params.collect() }
    }

    /// The place of the first of `names` that is a parameter.
    pub fn find(&self, names: &[&str]) -> Option<usize> {
        names.iter().find_map(|&name| self.params.iter().position(|param| param.name == name))
    }
}

#[cfg(test)]
mod tests {
    use ferrule_abi::ferrule_adapter_table_t;

    use super::*;

    /// A new parameter with an unknown type, or a wrong or missing attribute, would pass for a plain pointer.
    #[test]
    fn every_parameter_is_understood() {
        assert_eq!(ENTRIES.len(), size_of::<ferrule_adapter_table_t>() / size_of::<usize>() - 1);
        for (entry, signature) in ENTRIES.iter().zip(SIGNATURES.split_terminator(';')) {
            assert!(entry.params.len() <= MAX_PARAMS, "{}", entry.name);
            for (index, declared) in Declaration::all_in(signature).enumerate() {
                let (role, c_type) = (declared.role(), declared.c_type);
                let has_role =
                    declared.attributes.split('#').any(|attribute| !["", "optional"].contains(&attribute));
                let has_handles =
                    HANDLE_KINDS.iter().any(|kind| format!("{c_type}_").ends_with(kind.opaque_name));
                let is_understood = match role {
                    Role::Pointer => {
                        !has_role
                            && !has_handles
                            && (c_type.contains('*') || declared.name.starts_with("pfn"))
                    }
                    Role::HandleOut(_) | Role::NumberOut(_) | Role::PointerOut => c_type.contains("mut"),
                    Role::Handles(_) | Role::HandlesOut(_) => {
                        matches!(entry.params[index - 1].role, Role::Number)
                    }
                    Role::Range => entry.find(&["workDim", "numWorkDim"]).is_some(),
                    _ => !has_role,
                };
                assert!(is_understood, "{}: {}", entry.name, declared.name);
            }
        }
    }
}
