//! As much of SPIR-V as it takes to refuse a damaged image and a wrong specialization constant.

use std::collections::HashMap;

use ferrule_abi::*;

use crate::{Result, error};

const MAGIC: u32 = 0x0723_0203;
const HEADER_WORDS: usize = 5;

const OP_TYPE_BOOL: u32 = 20;
const OP_TYPE_INT: u32 = 21;
const OP_TYPE_FLOAT: u32 = 22;
const OP_SPEC_CONSTANT_TRUE: u32 = 48;
const OP_SPEC_CONSTANT: u32 = 50;
const OP_FUNCTION: u32 = 54;
const OP_FUNCTION_END: u32 = 56;
const OP_DECORATE: u32 = 71;
const DECORATION_SPEC_ID: u32 = 1;

/// Checks that `image` is a whole module, and gives the size of each specialization constant by its id.
pub fn scan_spirv(image: &[u8]) -> Result<HashMap<u32, usize>> {
    let damaged = |how: &str| error!(UR_RESULT_ERROR_INVALID_BINARY, "the image is not valid SPIR-V: {how}");
    let (words, stray) = image.as_chunks::<4>();
    if words.first() != Some(&MAGIC.to_ne_bytes()) {
        return Err(damaged("it does not start with the magic number"));
    }
    let mut rest = words
        .get(HEADER_WORDS..)
        .filter(|rest| !rest.is_empty() && stray.is_empty())
        .ok_or_else(|| damaged("it is cut short"))?;
    let (mut ids, mut type_sizes, mut constants) = (HashMap::new(), HashMap::new(), HashMap::new());
    let mut in_function = false;
    while let Some(&head) = rest.first() {
        let (length, opcode) = (u32::from_ne_bytes(head) >> 16, u32::from_ne_bytes(head) & 0xffff);
        let instruction = rest.split_off(..length as usize).filter(|words| !words.is_empty());
        let instruction = instruction.ok_or_else(|| damaged("an instruction has a wrong length"))?;
        let [first, second, third] =
            [1, 2, 3].map(|index| instruction.get(index).copied().map_or(0, u32::from_ne_bytes));
        match opcode {
            OP_DECORATE if second == DECORATION_SPEC_ID => _ = ids.insert(first, third),
            OP_TYPE_BOOL => _ = type_sizes.insert(first, 1),
            OP_TYPE_INT | OP_TYPE_FLOAT => _ = type_sizes.insert(first, second as usize / 8),
            OP_SPEC_CONSTANT_TRUE..=OP_SPEC_CONSTANT => {
                constants.extend(ids.get(&second).copied().zip(type_sizes.get(&first).copied()))
            }
            OP_FUNCTION | OP_FUNCTION_END => in_function = opcode == OP_FUNCTION,
            _ => {}
        }
    }
    if in_function { Err(damaged("it ends inside a function")) } else { Ok(constants) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::{Strategy, prop};
    use proptest::{prop_assert, prop_assert_eq, proptest};

    use super::*;

    fn module(words: &[u32]) -> Vec<u8> {
        [MAGIC, 0x10000, 0, 9, 0].iter().chain(words).flat_map(|word| word.to_ne_bytes()).collect()
    }

    #[test]
    fn constants_are_found_and_a_cut_is_refused() {
        let image = module(&[
            4 << 16 | OP_DECORATE,
            2,
            1,
            7,
            4 << 16 | OP_TYPE_INT,
            1,
            16,
            0,
            4 << 16 | OP_SPEC_CONSTANT,
            1,
            2,
            5,
        ]);
        assert_eq!(scan_spirv(&image).unwrap(), HashMap::from([(7, 2)]));
        for length in [0, 3, 20, image.len() - 4, image.len() - 1] {
            assert_eq!(scan_spirv(&image[..length]).unwrap_err().code(), UR_RESULT_ERROR_INVALID_BINARY);
        }
    }

    proptest! {
        #[test]
        fn any_words_are_scanned_to_an_end(words in prop::collection::vec((0u32..5, 0u32..80).prop_map(|(length, low)| length << 16 | low), 0..64)) {
            match scan_spirv(&module(&words)) {
                Ok(constants) => prop_assert!(constants.len() <= words.len()),
                Err(error) => prop_assert_eq!(error.code(), UR_RESULT_ERROR_INVALID_BINARY),
            }
        }
    }
}
