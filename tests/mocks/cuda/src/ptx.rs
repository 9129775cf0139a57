//! Reads the declarations of a PTX module: its entries with their parameters, and its variables.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::CString;

use mock_core::gpu::module::{Entry, Image};

/// The functions that the driver supplies itself.
const BUILT_IN: [&str; 4] = ["vprintf", "__assertfail", "malloc", "free"];
const MAX_ARGUMENT_BYTES: usize = 32764;

/// A line for the build log.
type Result<T = ()> = std::result::Result<T, String>;

#[derive(Default)]
struct Module<'a> {
    image: Image,
    /// Shared variables outside any function, which count for the entries that name them.
    shared: BTreeMap<&'a str, usize>,
    declared: BTreeSet<&'a str>,
    defined: BTreeSet<&'a str>,
}

struct Variable<'a> {
    name: &'a str,
    size: usize,
    alignment: usize,
}

fn tokens(text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    for line in text.lines() {
        let mut rest = line.split("//").next().unwrap_or_default().trim();
        while !rest.is_empty() {
            let end = rest.find(|letter: char| letter.is_whitespace() || "(){}[],;=".contains(letter));
            let (token, after) = rest.split_at(end.map_or(rest.len(), |end| end.max(1)));
            tokens.push(token);
            rest = after.trim_start();
        }
    }
    tokens
}

fn after<'a>(tokens: &[&'a str], keyword: &str) -> Option<&'a str> {
    tokens.iter().skip_while(|token| **token != keyword).nth(1).copied()
}

fn variable<'a>(tokens: &[&'a str]) -> Result<Variable<'a>> {
    let bits = |token: &&str| token.strip_prefix('.')?.strip_prefix(['b', 'u', 's', 'f'])?.parse::<u8>().ok();
    let read = || {
        let element = usize::from(tokens.iter().find_map(bits)?).div_ceil(8);
        let name = tokens.iter().take_while(|token| !["[", "="].contains(token)).last()?;
        let count: u32 = after(tokens, "[").map_or(1, |count| count.parse().unwrap_or(0));
        // After `.ptr`, the alignment is that of the memory pointed to.
        let own = after(tokens, ".align").filter(|_| !tokens.contains(&".ptr"));
        let alignment = own.map_or(Some(element as u16), |bytes| bytes.parse().ok())?.max(1).into();
        Some(Variable { name, size: element * count as usize, alignment })
    };
    read().ok_or_else(|| format!("Parsing error near '{}': syntax error", tokens.join(" ")))
}

/// The sizes after a directive such as `.reqntid 8, 2`.
fn block(head: &[&str], directive: &str) -> Option<[u32; 3]> {
    let sizes = head.iter().skip_while(|token| **token != directive).skip(1).filter(|token| **token != ",");
    let mut sizes = sizes.map_while(|token| token.parse::<u32>().ok()).map(|size| size.min(1024)).fuse();
    Some([sizes.next()?, sizes.next().unwrap_or(1), sizes.next().unwrap_or(1)])
}

impl<'a> Module<'a> {
    fn entry(&mut self, head: &[&'a str], body: &[&'a str]) -> Result {
        let name =
            after(head, ".entry").and_then(|name| CString::new(name).ok()).ok_or("An entry has no name")?;
        let list = head.split(|token| ["(", ")"].contains(token)).nth(1).unwrap_or_default();
        let (mut parameters, mut end) = (Vec::new(), 0usize);
        for declaration in list.split(|token| *token == ",").filter(|tokens| !tokens.is_empty()) {
            let Variable { size, alignment, .. } = variable(declaration)?;
            let start = end.next_multiple_of(alignment);
            end = start + size;
            parameters.push(start..end);
        }
        if end > MAX_ARGUMENT_BYTES {
            return Err(format!("Entry function {name:?} uses too much parameter space"));
        }
        let mut shared: usize =
            self.shared.iter().filter(|(name, _)| body.contains(name)).map(|(_, size)| size).sum();
        for statement in body.split(|token| *token == ";").filter(|tokens| tokens.contains(&".shared")) {
            shared += variable(statement)?.size;
        }
        if !self.image.entries.iter().any(|entry| entry.name == name) {
            self.image.entries.push(Entry {
                name,
                parameters,
                static_shared: shared.try_into().or(Err("An entry uses too much shared data"))?,
                max_threads: block(head, ".maxntid").map(|block| block.iter().product()),
                required_block: block(head, ".reqntid"),
                code: None,
            });
        }
        Ok(())
    }

    /// `body` is what stands in braces, if the declaration has any.
    fn declare(&mut self, head: &[&'a str], body: Option<&[&'a str]>) -> Result {
        if head.contains(&".entry") {
            return body.map_or(Ok(()), |body| self.entry(head, body));
        } else if head.contains(&".func") {
            // The result's parameter list may come before the name.
            let name =
                if after(head, ".func") == Some("(") { after(head, ")") } else { after(head, ".func") };
            if body.is_some() { &mut self.defined } else { &mut self.declared }.extend(name);
        } else if head.contains(&".shared") {
            let Variable { name, size, .. } = variable(head)?;
            self.shared.insert(name, size);
        } else if head.contains(&".global") || head.contains(&".const") {
            let Variable { name, size, .. } = variable(head)?;
            if head.contains(&".extern") {
                self.declared.insert(name);
            } else if self.defined.insert(name) && size > 0 {
                self.image.globals.push((name.to_owned(), size));
            }
        }
        Ok(())
    }
}

/// Several modules one after another are read as the result of linking them.
pub fn read(text: &str, architecture: u32) -> Result<Image> {
    let tokens = tokens(text);
    if tokens.first() != Some(&".version") {
        return Err("Missing .version directive at start of file".into());
    }
    let target = after(&tokens, ".target")
        .and_then(|name| name.strip_prefix("sm_")?.trim_end_matches('a').parse().ok());
    if target.is_none_or(|target: u32| target > architecture) {
        return Err(format!("SM version specified by .target is higher than sm_{architecture}, or missing"));
    }
    let (mut module, mut rest) = (Module::default(), tokens.as_slice());
    while let Some(end) = rest.iter().position(|token| [";", "{"].contains(token)) {
        let mut depth = 0;
        let closes = |token: &&str| {
            depth += i64::from(*token == "{") - i64::from(*token == "}");
            depth == 0
        };
        let length =
            rest[end..].iter().position(closes).ok_or("Parsing error near the end: a brace is open")?;
        module.declare(&rest[..end], rest.get(end + 1..end + length))?;
        rest = &rest[end + length + 1..];
    }
    if rest.contains(&".entry") {
        return Err("Parsing error near the end: an entry has no body".into());
    }
    match module.declared.difference(&module.defined).find(|name| !BUILT_IN.contains(name)) {
        Some(name) => Err(format!("Unresolved extern function '{name}'")),
        None => Ok(module.image),
    }
}

#[cfg(test)]
mod tests {
    use ferrule_kernels::{Image as Form, programs};
    use proptest::prelude::{ProptestConfig, any, prop};
    use proptest::proptest;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::fatbin;

    #[test]
    fn parameters_lie_where_the_compiler_puts_them() {
        let text = fatbin::ptx(programs::BASIC.image(Form::Fatbin).unwrap(), 90).unwrap();
        let image = read(str::from_utf8(&text).unwrap().trim_end_matches('\0'), 90).unwrap();
        let entry = |name| image.entries.iter().find(|entry| entry.name.as_c_str() == name).unwrap();
        let places = [0..8, 8..9, 16..24, 24..26, 28..48, 48..52, 52..64];
        assert_eq!(entry(c"_ZTS6Values_with_offset").parameters, places);
        assert_eq!(entry(c"_ZTS12RequiredSize").required_block, Some([8, 2, 1]));
    }

    #[test]
    fn an_import_needs_its_export() {
        let import = ".version 8.0 .target sm_70 .extern .func (.param .b32 r) triple(.param .b32 x);";
        assert!(read(import, 90).err().unwrap().contains("'triple'"));
        assert!(
            read(&format!("{import} .visible .func (.param .b32 r) triple(.param .b32 x) {{ ret; }}"), 90)
                .is_ok()
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn damaged_images_are_survived(packed: bool, damage in prop::collection::vec((0..1600usize, any::<u8>()), 1..8)) {
            let mut image = programs::GLOBALS.image(if packed { Form::Fatbin } else { Form::Ptx }).unwrap().to_vec();
            damage.into_iter().for_each(|(at, byte)| image[at] = byte);
            let text = if packed { fatbin::ptx(&image, 90).unwrap_or_default() } else { image };
            let _ = read(&String::from_utf8_lossy(&text), 90);
        }
    }
}
