//! Checked sets of flags.

use ferrule_abi::*;

use crate::{Result, ensure};

/// A set of flags with none of the bits of `MASK`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Flags<const MASK: u32>(pub u32);

impl<const MASK: u32> Flags<MASK> {
    #[inline]
    pub fn new(bits: u32, name: &str) -> Result<Self> {
        let unknown = bits & MASK;
        ensure!(
            unknown == 0,
            UR_RESULT_ERROR_INVALID_ENUMERATION,
            "{name} has the unknown bits {unknown:#x}"
        );
        Ok(Self(bits))
    }

    pub fn has(self, flag: impl CEnum) -> bool {
        self.0 & flag.number() != 0
    }
}

pub type QueueFlags = Flags<UR_QUEUE_FLAGS_MASK>;
