//! What a device may lack. For each: how the device says so, and what it must then refuse.
//!
//! Those that only one module's cases need are declared there.

use ferrule_abi::*;
use ferrule_kernels::programs;

use crate::api::codes::{INVALID_BINARY, INVALID_OPERATION, UNSUPPORTED_FEATURE};
use crate::api::{
    Call, Target, Test, call, refuses, slot, source, urProgramCreateWithIL, urUSMHostAlloc, urUSMSharedAlloc,
};

pub struct Feature {
    pub name: &'static str,
    is_claimed: fn(&Test) -> bool,
    check_refusal: fn(&Test),
}

impl Feature {
    pub const fn new(name: &'static str, is_claimed: fn(&Test) -> bool, check_refusal: fn(&Test)) -> Self {
        Self { name, is_claimed, check_refusal }
    }

    /// Whether the device has the feature. A "no" counts only if the device also refuses it.
    pub fn is_in(&self, t: &Test) -> bool {
        let is_claimed = (self.is_claimed)(t);
        if !is_claimed {
            (self.check_refusal)(t);
        }
        is_claimed
    }
}

/// The specification asks for the first code, where other calls have the second.
const NO_SUCH_MEMORY: [ur_result_t; 2] = [INVALID_OPERATION, UNSUPPORTED_FEATURE];

pub static HOST_USM: Feature = Feature::new(
    "host USM",
    |t| t.info::<u32>(UR_DEVICE_INFO_USM_HOST_SUPPORT) != 0,
    |t| t.at(call!(urUSMHostAlloc { size: 64, ppMem: &slot() })).fails(NO_SUCH_MEMORY),
);

pub static SHARED_USM: Feature = Feature::new(
    "shared USM",
    |t| t.info::<u32>(UR_DEVICE_INFO_USM_SINGLE_SHARED_SUPPORT) != 0,
    |t| t.at(call!(urUSMSharedAlloc { size: 64, ppMem: &slot() })).fails(NO_SUCH_MEMORY),
);

pub static SPIRV: Feature = Feature::new(
    "SPIR-V programs",
    |t| t.target == Target::Spirv || t.translates,
    |t| {
        let image = Target::Spirv.image(&programs::BASIC).unwrap();
        let create = t.at(call!(urProgramCreateWithIL { pIL: source(image), length: image.len() }));
        let codes = [UNSUPPORTED_FEATURE, UR_RESULT_ERROR_COMPILER_NOT_AVAILABLE, INVALID_BINARY];
        refuses!(create, codes, phProgram = &slot());
    },
);
