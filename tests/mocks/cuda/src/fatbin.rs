//! Takes the PTX out of a fat binary. Its cubins say nothing that the PTX does not.

use mock_core::gpu::{Error, Result};

pub const MAGIC: [u8; 4] = [0x50, 0xed, 0x55, 0xba];
pub const HEADER: usize = 16;
const PTX: usize = 1;
const COMPRESSED: usize = 0x2000;
const MAX_TEXT: usize = 1 << 28;

fn field(bytes: &[u8], at: usize, size: usize) -> Result<usize> {
    let bytes = bytes.get(at..at + size).ok_or(Error::INVALID_IMAGE)?;
    Ok(bytes.iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte)))
}

/// The whole image's length, from its header.
pub fn length(header: &[u8]) -> Result<usize> {
    field(header, 8, 8)?.checked_add(field(header, 6, 2)?).ok_or(Error::INVALID_IMAGE)
}

/// The newest PTX that a device of this architecture can compile.
pub fn ptx(image: &[u8], architecture: u32) -> Result<Vec<u8>> {
    let mut rest = image.get(field(image, 6, 2)?..length(image)?).ok_or(Error::INVALID_IMAGE)?;
    let mut usable = Vec::new();
    while !rest.is_empty() {
        let (header, after) = rest.split_at_checked(field(rest, 4, 4)?).ok_or(Error::INVALID_IMAGE)?;
        let (payload, after) = after.split_at_checked(field(header, 8, 8)?).ok_or(Error::INVALID_IMAGE)?;
        let target = field(header, 28, 4)?;
        if field(header, 0, 2)? == PTX && target <= architecture as usize {
            usable.push((target, header, payload));
        }
        rest = after;
    }
    let (_, header, payload) =
        usable.into_iter().max_by_key(|entry| entry.0).ok_or(Error::NO_BINARY_FOR_GPU)?;
    if field(header, 40, 8)? & COMPRESSED == 0 {
        return Ok(payload.to_vec());
    }
    let packed = payload.get(..field(header, 16, 4)?).ok_or(Error::INVALID_IMAGE)?;
    lz4_flex::block::decompress(packed, field(header, 56, 8)?.min(MAX_TEXT)).or(Err(Error::INVALID_IMAGE))
}
