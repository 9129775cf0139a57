//! Copies, fills and maps that run past the end of a buffer or a USM allocation.
//!
//! Sizes are 128-bit and saturate, so that no sum of the caller's numbers can wrap back into range.

use ferrule_abi::*;

use super::fault::Fault;
use super::objects::Objects;
use super::usm::UsmRecords;
use crate::call::Call;

/// The names that the parameters of one side of a transfer go by.
struct Side {
    buffer: &'static [&'static str],
    offset: &'static str,
    corner: &'static [&'static str],
    row_pitch: &'static str,
    slice_pitch: &'static str,
    pointer: &'static [&'static str],
    pitch: &'static str,
}

const SIDES: [Side; 3] = [
    Side {
        buffer: &["hBuffer"],
        offset: "offset",
        corner: &["bufferOrigin", "bufferOffset"],
        row_pitch: "bufferRowPitch",
        slice_pitch: "bufferSlicePitch",
        pointer: &["pMem", "pMemory"],
        pitch: "pitch",
    },
    Side {
        buffer: &["hBufferSrc", "hSrcMem"],
        offset: "srcOffset",
        corner: &["srcOrigin"],
        row_pitch: "srcRowPitch",
        slice_pitch: "srcSlicePitch",
        pointer: &["pSrc"],
        pitch: "srcPitch",
    },
    Side {
        buffer: &["hBufferDst", "hDstMem"],
        offset: "dstOffset",
        corner: &["dstOrigin"],
        row_pitch: "dstRowPitch",
        slice_pitch: "dstSlicePitch",
        pointer: &["pDst"],
        pitch: "dstPitch",
    },
];

pub fn check(call: &Call, objects: &Objects, allocations: &UsmRecords) -> Result<(), Fault> {
    if !["Enqueue", "Append", "Memcpy"].iter().any(|word| call.entry.name.contains(word)) {
        return Ok(());
    }
    for side in &SIDES {
        if let Some(index) = call.entry.find(side.buffer)
            && let Some(bytes) = objects.buffer_size(call.word(index))
            && let Some(end) = side.end_in_buffer(call)
        {
            within(call, index, end, bytes, "buffer")?;
        }
        if let Some(index) = call.entry.find(side.pointer)
            && let Some((offset, bytes)) = allocations.locate(call.word(index))
            && let Some(length) = side.length_at_pointer(call)
        {
            within(call, index, length.saturating_add(offset as u128), bytes, "USM allocation")?;
        }
    }
    Ok(())
}

fn within(call: &Call, index: usize, end: u128, bytes: usize, what: &str) -> Result<(), Fault> {
    if end <= bytes as u128 {
        return Ok(());
    }
    let (name, address) = (call.entry.params[index].name, call.word(index));
    let reason = format!("{name} ({address:#x}) is used up to byte {end} of a {what} of {bytes} bytes");
    Err(Fault { code: UR_RESULT_ERROR_INVALID_SIZE, reason })
}

fn number(call: &Call, name: &str) -> Option<u128> {
    call.named(&[name]).map(|number| number as u128)
}

impl Side {
    fn end_in_buffer(&self, call: &Call) -> Option<u128> {
        let Some(region) = call.triple(&["region"]) else {
            return Some(number(call, self.offset)? + number(call, "size")?);
        };
        let [width, height, depth] = region.map(u128::from);
        let [x, y, z] = call.triple(self.corner)?.map(u128::from);
        let row = number(call, self.row_pitch).filter(|&pitch| pitch > 0).unwrap_or(width);
        let slice = number(call, self.slice_pitch).filter(|&pitch| pitch > 0).unwrap_or(row * height);
        let last_slice = (z + depth.checked_sub(1)?).saturating_mul(slice);
        let last_row = (y + height.checked_sub(1)?).saturating_mul(row);
        Some(last_slice.saturating_add(last_row).saturating_add(x + width))
    }

    fn length_at_pointer(&self, call: &Call) -> Option<u128> {
        number(call, "size").or_else(|| number(call, "count")).or_else(|| {
            Some(number(call, "height")?.checked_sub(1)? * number(call, self.pitch)? + number(call, "width")?)
        })
    }
}
