//! Program metadata, whose entries are named `<symbol>@<tag>`.

use ferrule_abi::*;

use crate::backend::{KernelMetadata, Metadata};
use crate::{Result, error};

#[derive(Clone, Copy, Debug)]
pub enum MetadataValue<'a> {
    Number(u64),
    /// Eight bytes that give the length in bits, then the payload.
    Bytes(&'a [u8]),
}

impl<'a> MetadataValue<'a> {
    fn number(self) -> Option<u32> {
        if let Self::Number(number) = self { number.try_into().ok() } else { None }
    }

    fn payload(self) -> Option<&'a [u8]> {
        if let Self::Bytes(bytes) = self { bytes.get(size_of::<u64>()..) } else { None }
    }

    /// One to three sizes, x first.
    fn sizes(self) -> Option<[usize; 3]> {
        let (words @ ([_] | [_, _] | [_, _, _]), []) = self.payload()?.as_chunks() else { return None };
        let sizes =
            std::array::from_fn(|axis| words.get(axis).map_or(1, |&word| u32::from_ne_bytes(word) as usize));
        (!sizes.contains(&0)).then_some(sizes)
    }
}

impl Metadata {
    /// Takes in one entry. Unknown tags are ignored, as compilers add new ones.
    pub(crate) fn add(&mut self, name: &str, value: MetadataValue) -> Result {
        self.try_add(name, value)
            .ok_or_else(|| error!(UR_RESULT_ERROR_INVALID_VALUE, "the metadata {name:?} is malformed"))
    }

    fn try_add(&mut self, name: &str, value: MetadataValue) -> Option<()> {
        let (symbol, tag) = name.rsplit_once('@').unwrap_or(("", name));
        match tag {
            "Requires finalization" => self.needs_finalization = value.number()? != 0,
            "global_id_mapping" => {
                _ = self.globals.insert(symbol.into(), String::from_utf8_lossy(value.payload()?).into())
            }
            "reqd_work_group_size" => self.kernel(symbol).required_group_size = Some(value.sizes()?),
            "max_work_group_size" => self.kernel(symbol).max_group_sizes = Some(value.sizes()?),
            "max_linear_work_group_size" => {
                self.kernel(symbol).max_linear_group_size = Some(value.number()? as usize)
            }
            "reqd_sub_group_size" => self.kernel(symbol).required_sub_group_size = Some(value.number()?),
            "per_work_group" => self.kernel(symbol).per_work_group = value.number()? != 0,
            _ => {}
        }
        Some(())
    }

    fn kernel(&mut self, symbol: &str) -> &mut KernelMetadata {
        self.kernels.entry(symbol.into()).or_default()
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        self.kernels.extend(other.kernels.clone());
        self.globals.extend(other.globals.clone());
        self.needs_finalization |= other.needs_finalization;
    }
}

impl KernelMetadata {
    pub(crate) fn or(self, other: Self) -> Self {
        Self {
            required_group_size: self.required_group_size.or(other.required_group_size),
            max_group_sizes: self.max_group_sizes.or(other.max_group_sizes),
            max_linear_group_size: self.max_linear_group_size.or(other.max_linear_group_size),
            required_sub_group_size: self.required_sub_group_size.or(other.required_sub_group_size),
            per_work_group: self.per_work_group || other.per_work_group,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::{Just, any, prop};
    use proptest::{prop_assert, prop_oneof, proptest};

    use super::{Metadata, MetadataValue};

    #[test]
    fn entries_are_read_as_the_compiler_writes_them() {
        let sizes = [&64u64.to_ne_bytes()[..], &8u32.to_ne_bytes(), &4u32.to_ne_bytes()].concat();
        let symbol = [&16u64.to_ne_bytes()[..], b"DG"].concat();
        let mut metadata = Metadata::default();
        metadata.add("k@reqd_work_group_size", MetadataValue::Bytes(&sizes)).unwrap();
        metadata.add("_Z2DG@global_id_mapping", MetadataValue::Bytes(&symbol)).unwrap();
        metadata.add("k@a_tag_from_the_future", MetadataValue::Number(1)).unwrap();
        assert_eq!(metadata.kernels["k"].required_group_size, Some([8, 4, 1]));
        assert_eq!(metadata.globals["_Z2DG"], "DG");
        assert!(metadata.add("k@reqd_work_group_size", MetadataValue::Bytes(&symbol)).is_err());
    }

    proptest! {
        #[test]
        fn any_entry_is_refused_or_gives_usable_sizes(
            name in "\\PC{0,4}@(reqd_work_group_size|max_work_group_size|global_id_mapping|per_work_group|\\PC{0,4})",
            bytes in prop::collection::vec(prop_oneof![Just(0u8), any::<u8>()], 0..28),
        ) {
            let mut metadata = Metadata::default();
            _ = metadata.add(&name, MetadataValue::Bytes(&bytes));
            for kernel in metadata.kernels.values() {
                prop_assert!(kernel.required_group_size.iter().chain(&kernel.max_group_sizes).flatten().all(|&size| size > 0));
            }
        }
    }
}
