//! Fills: the driver's memset for patterns of 1, 2 and 4 bytes, and a kernel of our own for the rest.

use std::borrow::Cow;
use std::ffi::CStr;

use ferrule_kit::abi::*;
use ferrule_kit::backend::{Address, Fill};
use ferrule_kit::{Error, Result, ensure};
use once_cell::sync::OnceCell;

use crate::api::RawFunction;
use crate::function::{Standalone, place};
use crate::gpu::Gpu;
use crate::pointer::kind_of;
use crate::stream::Stream;
use crate::vendor::{FillModule, RawLaunch};

/// The entry of [`crate::Facts::fill_module`]. Its parameters are `u64` address, pitch in bytes, words in a row
/// and rows; `u32` bytes in a word (1, 4 or 16) and words in the pattern; and the pattern, in 512 bytes aligned
/// to 16. Word `i` of each row becomes word `i % period` of the pattern. It needs `period` threads along x.
pub const FILL_KERNEL: &CStr = c"ferrule_fill";

const PATTERN_BYTES: usize = 512;
const GROUP_SIZE: usize = 512;

/// Enough groups to keep each compute unit busy. Beyond that, each thread writes several words.
const GROUPS_PER_UNIT: usize = 16;

fn is_memset(start: usize, fill: &Fill) -> bool {
    fill.height == 1 && matches!(fill.pattern.len(), 1 | 2 | 4) && start.is_multiple_of(fill.pattern.len())
}

/// A fill that the driver can do by itself.
pub struct Memset {
    pub start: Address,
    pub value: u32,
    /// The bytes in each of `count` elements.
    pub element: u32,
    pub count: usize,
}

impl Memset {
    pub fn of(start: Address, fill: &Fill) -> Option<Self> {
        let value = fill.pattern.iter().rev().fold(0, |value, &byte| value << 8 | u32::from(byte));
        let (element, count) = (fill.pattern.len() as u32, fill.width / fill.pattern.len());
        is_memset(start.0, fill).then_some(Self { start, value, element, count })
    }

    /// # Safety
    /// The memory must last until the fill is complete.
    pub unsafe fn issue(self, stream: &Stream) -> Result {
        let (api, Self { start, value, element, count }) = (stream.gpu.api, self);
        // SAFETY: the driver checks the range, and the caller keeps it.
        Ok(unsafe {
            match element {
                4 => api.set_32(start, value, count, *stream.handle()),
                2 => api.set_16(start, value as u16, count, *stream.handle()),
                _ => api.set_8(start, value as u8, count, *stream.handle()),
            }
        }?)
    }
}

/// The widest word that the rows are made of, and the bytes after which both it and the pattern repeat.
fn word_and_cycle(start: usize, fill: &Fill) -> (usize, usize) {
    let edges = start | fill.width | if fill.height > 1 { fill.pitch } else { 0 };
    let length = fill.pattern.len();
    let cycle =
        |word: usize| (length..=PATTERN_BYTES).step_by(length).find(|bytes| bytes.is_multiple_of(word));
    let fitting = [16, 4].into_iter().filter(|&word| edges.is_multiple_of(word));
    fitting.filter_map(|word| Some((word, cycle(word)?))).next().unwrap_or((1, length))
}

/// A GPU's fill kernel, which stays loaded for good.
#[derive(Default)]
pub struct FillKernel {
    image: OnceCell<Option<Cow<'static, [u8]>>>,
    module: OnceCell<Standalone>,
}

impl FillKernel {
    /// Whether a memset or the kernel can do the fill. This may compile the kernel.
    pub fn is_possible(&self, gpu: &Gpu, start: usize, fill: &Fill) -> bool {
        is_memset(start, fill) || (fill.pattern.len() <= PATTERN_BYTES && self.image(gpu).is_some())
    }

    /// Without a compiler that works there is none, and the kit fills by copies.
    fn image(&self, gpu: &Gpu) -> Option<&[u8]> {
        let make = || match gpu.driver.facts().fill_module {
            FillModule::Image(image) => Some(image.to_bytes_with_nul().into()),
            FillModule::Source(source) => {
                ferrule_jit::compile(gpu.compiler().ok()?, &FILL_KERNEL.to_string_lossy(), source)
                    .ok()
                    .map(Cow::Owned)
            }
        };
        self.image.get_or_init(make).as_deref()
    }

    pub fn get(&self, gpu: &'static Gpu) -> Result<RawFunction> {
        let load = || {
            let image = self.image(gpu).ok_or_else(|| Error::unsupported("this fill"))?;
            // SAFETY: the image is our own.
            unsafe { Standalone::load(gpu, image, FILL_KERNEL) }
        };
        Ok(self.module.get_or_try_init(load)?.function.raw)
    }

    /// Calls `issue` with the launch that does the fill.
    pub fn prepare(
        &self,
        gpu: &'static Gpu,
        compute_units: u32,
        dst: Address,
        fill: &Fill,
        issue: impl FnOnce(&RawLaunch) -> Result,
    ) -> Result {
        // A memset would be refused, but a kernel would fault and take the device with it.
        ensure!(
            gpu.reaches_pageable_memory || kind_of(gpu.api, dst)?.is_some(),
            UR_RESULT_ERROR_INVALID_VALUE,
            "the device cannot reach {dst}, which is not USM"
        );
        let function = self.get(gpu)?;

        let (word, cycle) = word_and_cycle(dst.0, fill);
        let mut pattern = [0u8; PATTERN_BYTES];
        pattern[..cycle]
            .chunks_exact_mut(fill.pattern.len())
            .for_each(|copy| copy.copy_from_slice(fill.pattern));
        let (words, word, period) = (fill.width / word, word as u32, (cycle / word) as u32);

        let budget = compute_units as usize * GROUPS_PER_UNIT;
        let across = words.div_ceil(GROUP_SIZE).min(budget);
        let down = fill.height.min(budget.div_ceil(across));
        let mut parameters = [
            place(&dst),
            place(&fill.pitch),
            place(&words),
            place(&fill.height),
            place(&word),
            place(&period),
            place(&pattern),
        ];
        issue(&RawLaunch {
            function,
            groups: [across as u32, down as u32, 1],
            local: [GROUP_SIZE as u32, 1, 1],
            local_bytes: 0,
            cooperative: false,
            cluster: None,
            parameters: parameters.as_mut_ptr(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn picks_the_widest_word_that_fits_the_rows_and_the_pattern() {
        let choose = |start, length, width, height, pitch| {
            word_and_cycle(start, &Fill { pattern: &vec![0; length], width, height, pitch })
        };
        assert_eq!(choose(256, 16, 1024, 1, 1024), (16, 16));
        assert_eq!(choose(256, 3, 48, 1, 7), (16, 48));
        assert_eq!(choose(256, 3, 48, 2, 52), (4, 12));
        assert_eq!(choose(257, 8, 64, 1, 64), (1, 8));
        assert_eq!(choose(256, 33, 33 * 16, 1, 0), (4, 132));
        assert_eq!(choose(256, 511, 511 * 16, 1, 0), (1, 511));
    }
}
