//! Fills. One that the driver cannot do becomes a short copy from the host and copies that double it.

use std::sync::Arc;

use ferrule_abi::*;

use super::context::Context;
use super::device::DeviceRef;
use super::operation::{Operand, Operation, Operations};
use super::timeline::Retiring;
use crate::backend::{Address, Backend, Device as _, Fill, Pitched, Place};
use crate::host::{host_vector, small_host_copy};
use crate::{Result, ensure};

/// About how much is copied from the host before the doubling starts.
const SEED_BYTES: usize = 64 << 10;

/// Repeats `pattern` through `height` rows of `width` bytes. It runs on from each row into the next.
pub fn fill_operations<B: Backend>(
    context: &Context<B>,
    device: DeviceRef<B>,
    dst: Operand<B>,
    pattern: &[u8],
    [width, height]: [usize; 2],
    pitch: usize,
) -> Result<Operations<B>> {
    let pattern = shortest_period(pattern);
    let (width, height, pitch) = if pitch == width || height == 1 {
        (width * height, 1, width * height)
    } else {
        (width, height, pitch)
    };
    let start = match dst.place(device)? {
        Place::Address(Address(start)) | Place::Buffer(_, start) => start,
    };
    if width.is_multiple_of(pattern.len())
        && device.raw.can_fill(start, &Fill { pattern, width, height, pitch })
    {
        return Ok(Operation::Fill { dst, pattern: small_host_copy(pattern)?, width, height, pitch }.into());
    }

    // The unit that doubles is a byte in one row, and a row among several.
    let (unit, units, stride) = if height == 1 { (1, width, 1) } else { (width, height, pitch) };
    let period = (1..=pattern.len())
        .find(|count| (count * (unit % pattern.len())).is_multiple_of(pattern.len()))
        .unwrap_or(1);
    let seeded = (SEED_BYTES / unit).max(1).next_multiple_of(period).min(units);
    let mut seed = host_vector(seeded * unit)?;
    seed.chunks_mut(pattern.len()).for_each(|chunk| chunk.copy_from_slice(&pattern[..chunk.len()]));

    let rows = |start: Operand<B>, row_pitch: usize, count: usize| Pitched {
        start,
        row_pitch,
        slice_pitch: row_pitch * count,
    };
    let copy = |at: usize, src: Operand<B>, src_pitch: usize, count: usize| {
        let dst = dst.shifted(at * stride);
        if height == 1 {
            Operation::Copy { dst, src, size: count }
        } else {
            Operation::CopyRect {
                dst: rows(dst, pitch, count),
                src: rows(src, src_pitch, count),
                extent: [width, count, 1],
            }
        }
    };
    let mut operations = Operations::from(copy(
        0,
        Operand::Bytes(Arc::new(Retiring::new(seed, &context.timeline))),
        width,
        seeded,
    ));
    let mut done = seeded;
    while done < units {
        let count = done.min(units - done);
        operations.push(copy(done, dst.shifted(0), pitch, count));
        done += count;
    }
    Ok(operations)
}

/// Checks that `size` bytes are a whole number of patterns, and at least one.
pub fn check_fill_size(pattern: &[u8], size: usize) -> Result {
    let length = pattern.len();
    ensure!(
        size > 0 && size.is_multiple_of(length),
        UR_RESULT_ERROR_INVALID_SIZE,
        "{size} bytes are not a whole number of patterns of {length}"
    );
    Ok(())
}

fn shortest_period(pattern: &[u8]) -> &[u8] {
    let repeats = |&period: &usize| {
        pattern.len().is_multiple_of(period) && pattern[period..] == pattern[..pattern.len() - period]
    };
    &pattern[..(1..=pattern.len() / 2).find(repeats).unwrap_or(pattern.len())]
}

#[cfg(test)]
mod tests {
    use super::shortest_period;

    #[test]
    fn a_pattern_is_cut_to_its_period() {
        assert_eq!(shortest_period(&[0; 16]), [0]);
        assert_eq!(shortest_period(&[1, 2, 3, 1, 2, 3]), [1, 2, 3]);
        assert_eq!(shortest_period(&[1, 2, 1, 2, 1]), [1, 2, 1, 2, 1]);
        assert_eq!(shortest_period(&[7]), [7]);
    }
}
