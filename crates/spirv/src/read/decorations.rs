//! Decorations, which a module lists before the things that they are about.

use rustc_hash::FxHashMap;
use spirv::{Decoration, FPFastMathMode, FPRoundingMode, FunctionParameterAttribute, LinkageType};

use super::binary::Words;
use crate::error::{Fallible, invalid};
use crate::ir::{Modes, Symbol};

/// The number that `HostAccessINTEL` had before Khronos gave it one. DPC++ still uses it.
const EARLY_HOST_ACCESS: u32 = 6147;
/// The error that OpenCL allows in a single-precision division, in ulp.
const DIVISION_ERROR: f32 = 2.5;
const MAX_ALIGN: u32 = 1 << 16;
/// The most decorations that a group may pass on, as each of its targets gets a copy.
const MAX_GROUP: usize = 16;

#[derive(Default)]
pub struct Decorations<'a>(FxHashMap<u32, Vec<(u32, Words<'a>)>>);

impl<'a> Decorations<'a> {
    pub fn add(&mut self, mut words: Words<'a>) -> Fallible {
        let (target, kind) = (words.word()?, words.word()?);
        self.0.entry(target).or_default().push((kind, words));
        Ok(())
    }

    pub fn apply_group(&mut self, mut words: Words<'a>) -> Fallible {
        let group = self.0.get(&words.word()?).cloned().unwrap_or_default();
        if group.len() > MAX_GROUP {
            return Err(invalid!("a group has {} decorations, and the limit is {MAX_GROUP}", group.len()));
        }
        words.rest().iter().for_each(|&target| self.0.entry(target).or_default().extend(&group));
        Ok(())
    }

    fn all(&self, id: u32, kind: u32) -> impl Iterator<Item = Words<'a>> {
        self.0.get(&id).into_iter().flatten().filter(move |found| found.0 == kind).map(|found| found.1)
    }

    pub fn has(&self, id: u32, kind: Decoration) -> bool {
        self.all(id, kind as u32).next().is_some()
    }

    pub fn word(&self, id: u32, kind: Decoration) -> Option<u32> {
        self.all(id, kind as u32).next()?.optional()
    }

    pub fn alignment(&self, id: u32) -> Fallible<u32> {
        checked_alignment(self.word(id, Decoration::Alignment).unwrap_or(1).into())
    }

    pub fn is_by_value(&self, id: u32) -> bool {
        let by_value = [FunctionParameterAttribute::ByVal as u32];
        self.all(id, Decoration::FuncParamAttr as u32).any(|words| words.rest() == by_value)
    }

    pub fn symbol(&self, id: u32) -> Fallible<Option<Symbol>> {
        let Some(mut words) = self.all(id, Decoration::LinkageAttributes as u32).next() else {
            return Ok(None);
        };
        Ok(Some(Symbol { name: words.string()?, imported: words.word()? == LinkageType::Import as u32 }))
    }

    pub fn host_name(&self, id: u32) -> Fallible<Option<String>> {
        let mut found =
            self.all(id, EARLY_HOST_ACCESS).chain(self.all(id, Decoration::HostAccessINTEL as u32));
        found.next().map(|mut words| words.word().and_then(|_access| words.string())).transpose()
    }

    pub fn modes(&self, id: u32) -> Modes {
        let fast = self.word(id, Decoration::FPFastMathMode).map(FPFastMathMode::from_bits_retain);
        let allows =
            |flag| fast.is_some_and(|fast| fast.intersects(flag | FPFastMathMode::FAST)).then_some(true);
        let max_error = self.word(id, Decoration::FPMaxErrorDecorationINTEL).map(f32::from_bits);
        let uncontracted = self.has(id, Decoration::NoContraction).then_some(false);
        Modes {
            no_signed_wrap: self.has(id, Decoration::NoSignedWrap),
            contract: uncontracted.or(allows(FPFastMathMode::ALLOW_CONTRACT)),
            reassociate: allows(FPFastMathMode::ALLOW_REASSOC).is_some(),
            by_reciprocal: allows(FPFastMathMode::ALLOW_RECIP).is_some(),
            never_subnormal: false,
            approximate: max_error.map(|ulp| ulp >= DIVISION_ERROR).or(allows(FPFastMathMode::ALLOW_RECIP)),
            rounding: self.word(id, Decoration::FPRoundingMode).and_then(FPRoundingMode::from_u32),
        }
    }
}

/// Zero means that nothing is known.
pub fn checked_alignment(align: u64) -> Fallible<u32> {
    match align.max(1) {
        align if align.is_power_of_two() => Ok(align.min(MAX_ALIGN.into()) as u32),
        _ => Err(invalid!("the alignment {align} is no power of two")),
    }
}
