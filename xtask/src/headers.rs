//! Generates the C headers from `crates/abi/` with cbindgen.
//!
//! cbindgen sees no macro output and knows nothing of `Raw`, so it gets a flat copy of the sources,
//! with the entry lists written out and each `Raw<E>` turned into `E`.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use ferrule_abi::FERRULE_ADAPTER_VERSION;

use crate::paths;

/// An entry point's name, and its parameters as Rust source.
type Entry = (&'static str, &'static str);

macro_rules! entry_list {
    ($(fn $name:ident($($($arg:ident: $ty:ty)|+),*) $(via $via:tt)?;)*) => {
        const LIST: &[Entry] = &[$((stringify!($name), stringify!($($($arg: $ty),+),*))),*];
    };
}

const ADAPTER_ENTRIES: &[Entry] = {
    ferrule_abi::adapter_entries!(entry_list);
    LIST
};
const LOADER_ENTRIES: &[Entry] = {
    ferrule_abi::loader_entries!(entry_list);
    LIST
};

const EXPORTED: &str = "#[no_mangle] pub extern \"C\" fn";

const MACROS: &str = r#"
#ifndef UR_APICALL
#define UR_APICALL
#endif
#ifndef UR_APIEXPORT
#define UR_APIEXPORT __attribute__((visibility("default")))
#endif
#ifndef UR_DLLEXPORT
#define UR_DLLEXPORT __attribute__((visibility("default")))
#endif
#ifndef UR_BIT
#define UR_BIT(bit) (1 << (bit))
#endif
#ifndef UR_MAKE_VERSION
#define UR_MAKE_VERSION(major, minor) (((major) << 16) | ((minor) & 0xffff))
#endif
#ifndef UR_MAJOR_VERSION
#define UR_MAJOR_VERSION(version) ((version) >> 16)
#endif
#ifndef UR_MINOR_VERSION
#define UR_MINOR_VERSION(version) ((version) & 0xffff)
#endif"#;

/// One header, and the Rust source that it declares.
struct Header {
    file: &'static str,
    about: String,
    includes: &'static [&'static str],
    macros: Option<&'static str>,
    source: String,
}

/// Each header's place in the checkout, and the text that belongs there.
pub fn generate() -> Result<Vec<(PathBuf, String)>> {
    let include = paths::root().join("include");
    let headers = [ur_api()?, ferrule_ext()?, ferrule_adapter()?];
    headers.iter().map(|header| Ok((include.join(header.file), header.render()?))).collect()
}

pub fn write() -> Result<()> {
    generate()?.into_iter().try_for_each(|(path, text)| Ok(fs::write(path, text)?))
}

fn ur_api() -> Result<Header> {
    Ok(Header {
        file: "ur_api.h",
        about: "The Unified Runtime C API, as oneAPI 2025.3 has it.".into(),
        includes: &["<stdbool.h>", "<stddef.h>", "<stdint.h>"],
        macros: Some(MACROS),
        source: sources("types", ".rs")? + &functions("ur"),
    })
}

fn ferrule_ext() -> Result<Header> {
    Ok(Header {
        file: "ferrule_ext.h",
        about: "What Ferrule adds to the Unified Runtime C API.".into(),
        includes: &["\"ur_api.h\""],
        macros: None,
        source: sources("", "ext.rs")? + &functions("ferrule"),
    })
}

fn ferrule_adapter() -> Result<Header> {
    let slots: String = ADAPTER_ENTRIES
        .iter()
        .map(|(name, parameters)| format!("pub {name}: Option<extern \"C\" fn({parameters}) -> Status>,\n"))
        .collect();
    let declarations = format!(
        "/// An adapter's entry points. Entries are only ever appended, and one that is null or lies
         /// beyond `size` answers `UR_RESULT_ERROR_UNSUPPORTED_FEATURE`.
         #[repr(C)]
         pub struct ferrule_adapter_table_t {{
             /// The adapter's `FERRULE_ADAPTER_VERSION`.
             pub version: u32,
             /// The size of this struct in the adapter, in bytes.
             pub size: u32,
             {slots}
         }}
         /// The adapter defines this: see `ferrule_get_adapter_t`.
         {EXPORTED} ferruleGetAdapter(
             loaderVersion: u32, pDispatch: *const c_void, ppTable: *mut *const ferrule_adapter_table_t
         ) -> Status {{}}"
    );
    let state = if FERRULE_ADAPTER_VERSION == 0 { "may still change" } else { "is frozen: it only grows" };
    Ok(Header {
        file: "ferrule_adapter.h",
        about: format!(
            "What an adapter gives Ferrule's loader. This is version {FERRULE_ADAPTER_VERSION}, and {state}."
        ),
        includes: &["\"ferrule_ext.h\""],
        macros: None,
        source: sources("", "adapter.rs")? + &declarations,
    })
}

/// The text of the files in a folder of `crates/abi/src` whose names end with `suffix`.
fn sources(folder: &str, suffix: &str) -> Result<String> {
    let mut text = String::new();
    for path in paths::entries(&paths::root().join("crates/abi/src").join(folder))? {
        if path.to_string_lossy().ends_with(suffix) && !path.ends_with("mod.rs") {
            let file = fs::read_to_string(path)?;
            text.extend(file.split_inclusive('\n').filter(|line| !line.starts_with("//!")));
        }
    }
    Ok(text)
}

/// The entry points whose names start with `prefix`, as exported functions.
fn functions(prefix: &str) -> String {
    let entries = LOADER_ENTRIES.iter().chain(ADAPTER_ENTRIES).filter(|(name, _)| name.starts_with(prefix));
    entries.map(|(name, parameters)| format!("{EXPORTED} {name}({parameters}) -> Status {{}}\n")).collect()
}

/// A line of a header, with a mask in hexadecimal. In decimal, C would make it a `long`.
fn with_unsigned_mask(line: &str) -> String {
    let mask = line.split_once("_MASK ").and_then(|(name, value)| Some((name, value.parse::<u32>().ok()?)));
    mask.map_or_else(|| format!("{line}\n"), |(name, value)| format!("{name}_MASK {value:#x}\n"))
}

/// The source with C's own enum types in place of `Raw` and `Status`.
fn with_plain_enums(source: &str) -> String {
    let source = source.replace("-> Status", "-> ur_result_t").replace(": Status", ": ur_result_t");
    let mut pieces = source.split("Raw");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |plain, piece| match piece.trim_start().strip_prefix('<') {
        Some(rest) => plain + &rest.replacen('>', "", 1),
        None => plain + "Raw" + piece,
    })
}

/// The types that the source declares. cbindgen would leave out those that no function names.
fn type_names(source: &str) -> Vec<String> {
    let name = |line: &str| {
        let mut words = line.strip_prefix("pub ")?.split([' ', ';']);
        ["enum", "struct", "union", "type"]
            .contains(&words.next()?)
            .then(|| words.next().map(str::to_owned))?
    };
    source.lines().filter_map(name).collect()
}

/// A macro for each string constant, which cbindgen would leave out.
fn string_constants(source: &str) -> impl Iterator<Item = String> {
    source.lines().filter_map(|line| {
        let (name, text) = line.strip_prefix("pub const ")?.strip_suffix(';')?.split_once(": &CStr = c")?;
        Some(format!("#define {name} {text}"))
    })
}

impl Header {
    fn render(&self) -> Result<String> {
        let mut config = cbindgen::Config::from_file(paths::root().join("cbindgen.toml"))
            .map_err(|error| anyhow!(error))?;
        config.header = Some(format!("/* {}\n * SPDX-License-Identifier: Apache-2.0 */", self.about));
        // Intel's guard has this form too, so a program that reaches both `ur_api.h` gets one.
        config.include_guard = Some(format!("{}_INCLUDED", self.file.replace('.', "_").to_uppercase()));
        let includes = self.includes.iter().map(|include| format!("#include {include}"));
        let lines = includes.chain(self.macros.map(str::to_owned)).chain(string_constants(&self.source));
        config.after_includes = Some(lines.collect::<Vec<_>>().join("\n"));
        config.export.include = type_names(&self.source);

        let source = tempfile::Builder::new().suffix(".rs").tempfile()?;
        fs::write(&source, with_plain_enums(&self.source))?;
        let mut text = Vec::new();
        cbindgen::Builder::new().with_config(config).with_src(&source).generate()?.write(&mut text);
        Ok(String::from_utf8(text)?.lines().map(with_unsigned_mask).collect())
    }
}
