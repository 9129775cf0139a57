//! The physical layout of a module: a header, then instructions made of words.

use spirv::{MAGIC_NUMBER, Op};

use crate::error::{Fallible, invalid};

/// The largest module in oneMKL is a little under 1 MiB.
const MAX_BYTES: usize = 256 << 20;
const HEADER_WORDS: usize = 5;

pub fn is_spirv(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC_NUMBER.to_le_bytes()) || bytes.starts_with(&MAGIC_NUMBER.to_be_bytes())
}

/// The words that follow the header, in this machine's byte order.
pub fn words(bytes: &[u8]) -> Fallible<Vec<u32>> {
    if bytes.len() > MAX_BYTES {
        return Err(invalid!("the module has {} bytes, and the limit is {MAX_BYTES}", bytes.len()));
    }
    if !is_spirv(bytes) {
        return Err(invalid!("it does not start with SPIR-V's magic number"));
    }
    let (chunks, rest) = bytes.as_chunks();
    if chunks.len() < HEADER_WORDS || !rest.is_empty() {
        return Err(invalid!("the module is cut short after {} bytes", bytes.len()));
    }
    let decode =
        if chunks[0] == MAGIC_NUMBER.to_le_bytes() { u32::from_le_bytes } else { u32::from_be_bytes };
    match decode(chunks[1]).to_be_bytes() {
        [0, 1, 0..=6, 0] => Ok(chunks[HEADER_WORDS..].iter().map(|&chunk| decode(chunk)).collect()),
        [_, major, minor, _] => Err(invalid!("it has version {major}.{minor}, and 1.0 to 1.6 are known")),
    }
}

/// What is left to read of one instruction.
#[derive(Clone, Copy)]
pub struct Words<'a> {
    pub opcode: u32,
    rest: &'a [u32],
}

impl<'a> Words<'a> {
    pub fn new(opcode: u32, rest: &'a [u32]) -> Self {
        Self { opcode, rest }
    }

    /// Takes the next instruction off the front of `stream`.
    pub fn take(stream: &mut &'a [u32]) -> Fallible<Option<Self>> {
        let Some(&first) = stream.first() else { return Ok(None) };
        let Some([_, rest @ ..]) = stream.split_off(..first as usize >> 16) else {
            return Err(invalid!("an instruction is empty, or runs past the end of the module"));
        };
        Ok(Some(Self { opcode: first & 0xffff, rest }))
    }

    pub fn op(&self) -> Option<Op> {
        Op::from_u32(self.opcode)
    }

    /// The instruction's name, for messages.
    pub fn name(&self) -> String {
        self.op().map_or_else(|| format!("instruction {}", self.opcode), |op| format!("Op{op:?}"))
    }

    pub fn rest(&self) -> &'a [u32] {
        self.rest
    }

    pub fn optional(&mut self) -> Option<u32> {
        self.rest.split_off_first().copied()
    }

    pub fn word(&mut self) -> Fallible<u32> {
        self.optional().ok_or_else(|| invalid!("an operand is missing"))
    }

    /// A number that takes two words if it is wider than one.
    pub fn number(&mut self, width: u32) -> Fallible<u64> {
        let low = u64::from(self.word()?);
        Ok(if width > 32 { u64::from(self.word()?) << 32 | low } else { low })
    }

    pub fn string(&mut self) -> Fallible<String> {
        let mut bytes = Vec::new();
        loop {
            for byte in self.word()?.to_le_bytes() {
                if byte == 0 {
                    return Ok(String::from_utf8_lossy(&bytes).into_owned());
                }
                bytes.push(byte);
            }
        }
    }
}
