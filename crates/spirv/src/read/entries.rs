//! Entry points and their execution modes.

use spirv::{ExecutionMode, ExecutionModel, FPFastMathMode, FPRoundingMode};

use super::Reader;
use super::binary::Words;
use crate::error::{Fallible, Fault, invalid, unsupported};
use crate::ir::{Entry, FloatModes, FunctionParameter, Layout, Space};
use crate::kernel::{Kernel, Parameter};

/// CUDA's limit, which is the largest of any target.
const MAX_PARAMETER_BYTES: u64 = 32764;

impl Reader<'_> {
    pub(super) fn read_entries(&mut self) -> Fallible {
        for mut words in std::mem::take(&mut self.entry_points) {
            let (model, id, name) = (words.word()?, words.word()?, words.string()?);
            if model != ExecutionModel::Kernel as u32 {
                return Err(invalid!("the entry point {name:?} is a shader, not a kernel"));
            }
            let function = self.scope.id_for(id);
            let mut kernel = Kernel { name: name.clone(), ..Kernel::default() };
            let mut entry = Entry { function, float: FloatModes::default(), refusal: self.refusal.clone() };
            match self.describe(id, &mut kernel, &mut entry) {
                Err(Fault::Unsupported(feature)) => entry.refusal = Some(feature),
                other => other?,
            }
            if self.module.entries.insert(name, entry).is_some() {
                return Err(invalid!("two kernels are named {:?}", kernel.name));
            }
            self.module.kernels.push(kernel);
        }
        Ok(())
    }

    fn describe(&mut self, id: u32, kernel: &mut Kernel, entry: &mut Entry) -> Fallible {
        let function = self.module.functions.get(&entry.function);
        let function = function.ok_or_else(|| invalid!("the kernel {:?} has no function", kernel.name))?;
        kernel.parameters = function.parameters.iter().map(parameter).collect();
        let bytes: u64 = kernel.parameters.iter().map(|parameter| u64::from(parameter.size())).sum();
        if bytes > MAX_PARAMETER_BYTES {
            return Err(unsupported!("more than {MAX_PARAMETER_BYTES} bytes of parameters"));
        }
        // If the function is refused, that names the feature better than its modes would.
        function.blocks.as_ref().map_err(Fault::clone)?;
        let modes = self.execution_modes.get(&id).cloned().unwrap_or_default();
        modes.into_iter().try_for_each(|words| self.apply_mode(words, kernel, &mut entry.float))
    }

    fn apply_mode(&mut self, mut words: Words, kernel: &mut Kernel, float: &mut FloatModes) -> Fallible {
        use ExecutionMode as Mode;
        let number = words.word()?;
        let mut next = || words.word();
        match Mode::from_u32(number).ok_or_else(|| unsupported!("execution mode {number}"))? {
            Mode::LocalSize => kernel.group_size = Some([next()?, next()?, next()?]),
            Mode::LocalSizeId => {
                let mut next = || Ok(self.fixed_number(next()?)? as u32);
                kernel.group_size = Some([next()?, next()?, next()?]);
            }
            Mode::MaxWorkgroupSizeINTEL => kernel.max_group_size = Some([next()?, next()?, next()?]),
            // DPC++ writes negative numbers for the device's own choice.
            Mode::SubgroupSize => kernel.sub_group_size = Some(next()?).filter(|size| size.cast_signed() > 0),
            Mode::ContractionOff => float.contraction_off = true,
            Mode::FPFastMathDefault => {
                let (_type, flags) = (next()?, self.fixed_number(next()?)? as u32);
                float.contraction_off |= flags & FPFastMathMode::ALLOW_CONTRACT.bits() == 0;
            }
            Mode::DenormFlushToZero => _ = float.flushed.insert(next()?),
            Mode::RoundingModeRTZ => _ = float.rounding.insert(next()?, FPRoundingMode::RTZ),
            Mode::RoundingModeRTPINTEL => _ = float.rounding.insert(next()?, FPRoundingMode::RTP),
            Mode::RoundingModeRTNINTEL => _ = float.rounding.insert(next()?, FPRoundingMode::RTN),
            // Every translation behaves so.
            Mode::DenormPreserve
            | Mode::SignedZeroInfNanPreserve
            | Mode::RoundingModeRTE
            | Mode::FloatingPointModeIEEEINTEL => {}
            // These are hints, or promises about the launch.
            Mode::LocalSizeHint
            | Mode::LocalSizeHintId
            | Mode::VecTypeHint
            | Mode::SubgroupsPerWorkgroup
            | Mode::SubgroupsPerWorkgroupId
            | Mode::MaxWorkDimINTEL
            | Mode::NoGlobalOffsetINTEL
            | Mode::NumSIMDWorkitemsINTEL
            | Mode::MaximumRegistersINTEL
            | Mode::MaximumRegistersIdINTEL
            | Mode::NamedMaximumRegistersINTEL => {}
            other => return Err(unsupported!("the execution mode {other:?}")),
        }
        Ok(())
    }
}

fn parameter(parameter: &FunctionParameter) -> Parameter {
    match (parameter.by_value, parameter.ty.space()) {
        (None, Some(Space::Local)) => Parameter::Local,
        (None, Some(_)) => Parameter::Pointer,
        (by_value, _) => {
            let Layout { size, align } = by_value.unwrap_or(parameter.ty.layout()).trimmed().padded();
            Parameter::Value { size: size.try_into().unwrap_or(u32::MAX), align }
        }
    }
}
