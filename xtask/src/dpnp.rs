//! dpnp's kernels, as a large sample of real SPIR-V.

use std::fs;

use anyhow::Result;

use crate::paths;
use crate::software::DPNP;

const MAGIC: [u8; 4] = 0x0723_0203u32.to_le_bytes();
const HEADER_BYTES: usize = 20;

// The first word of each of these instructions.
const CAPABILITY: [u8; 4] = [17, 0, 2, 0];
const FUNCTION: [u8; 4] = [54, 0, 5, 0];
const FUNCTION_END: [u8; 4] = [56, 0, 1, 0];

/// Every module in dpnp's libraries, always in the same order.
pub fn modules() -> Result<Vec<Vec<u8>>> {
    let mut modules = Vec::new();
    for file in paths::files_below(&DPNP.prefix()?.join("lib"))? {
        let is_library = file.extension().is_some_and(|extension| extension == "so");
        if is_library && file.ancestors().any(|folder| folder.ends_with("site-packages/dpnp")) {
            let library = fs::read(file)?;
            let starts = memchr::memmem::find_iter(&library, &MAGIC);
            modules.extend(starts.filter_map(|start| first_module(&library[start..])).map(Vec::from));
        }
    }
    Ok(modules)
}

/// A module starts with a capability, and ends with its last function.
fn first_module(bytes: &[u8]) -> Option<&[u8]> {
    let mut rest = bytes.get(HEADER_BYTES..).filter(|rest| rest.starts_with(&CAPABILITY))?;
    loop {
        let words = u16::from_le_bytes(*rest.get(2..)?.first_chunk()?);
        let instruction = rest.split_off(..4 * usize::from(words)).filter(|_| words > 0)?;
        if instruction == FUNCTION_END && !rest.starts_with(&FUNCTION) {
            return Some(&bytes[..bytes.len() - rest.len()]);
        }
    }
}
