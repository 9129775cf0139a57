//! Compares our declarations of a driver with its vendor's C header, for tests.
//!
//! ```
//! use vendor_header::{Header, constants, layout};
//!
//! #[repr(C)]
//! struct Time { tv_sec: i64, tv_nsec: i64 }
//! const CLOCK_MONOTONIC: i32 = 1;
//! const CLOCK_OF_THE_FUTURE: i32 = 99;
//!
//! let mut header = Header::new(&["time.h"]);
//! header.alias("Time", "timespec");
//! header.functions(&[("clock_gettime", &["i32", "*mut Time"], "i32")]);
//! layout!(header, Time { tv_sec, tv_nsec });
//! constants!(header, CLOCK_MONOTONIC, CLOCK_OF_THE_FUTURE);
//! assert_eq!(header.check()?.absent, ["CLOCK_OF_THE_FUTURE"]);
//! # anyhow::Ok(())
//! ```

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// A header, and what our declarations claim of it.
#[derive(Default)]
pub struct Header {
    includes: String,
    flags: Vec<OsString>,
    aliases: HashMap<String, String>,
    claims: Vec<Claim>,
}

/// A C++ condition, and the names that the header must have for it to compile.
struct Claim {
    what: String,
    names: Vec<String>,
    condition: String,
}

/// The outcome of a comparison that found no difference.
#[derive(Debug)]
pub struct Checked {
    /// How many signatures, sizes, offsets and constants were compared.
    pub count: usize,
    /// The names that the header lacks, so that what uses them was not compared.
    pub absent: Vec<String>,
}

impl Header {
    pub fn new(files: &[&str]) -> Self {
        Self {
            includes: files.iter().map(|file| format!("#include <{file}>\n")).collect(),
            ..Self::default()
        }
    }

    pub fn include_folder(&mut self, folder: impl AsRef<Path>) -> &mut Self {
        self.flag("-I").flag(folder.as_ref())
    }

    /// A flag for the C++ compiler, such as `-D__HIP_PLATFORM_AMD__`.
    pub fn flag(&mut self, flag: impl Into<OsString>) -> &mut Self {
        self.flags.push(flag.into());
        self
    }

    /// Says what the header calls one of our types, fields or constants. It applies to later claims.
    pub fn alias(&mut self, ours: &str, theirs: &str) -> &mut Self {
        self.aliases.insert(ours.to_owned(), theirs.to_owned());
        self
    }

    /// Claims each function of a driver table's `SIGNATURES`.
    ///
    /// A named type stands for the header's type of that name, so claim its [`layout!`] too.
    pub fn functions(&mut self, signatures: &[(&str, &[&str], &str)]) -> &mut Self {
        for &(symbol, parameters, result) in signatures {
            let types: Vec<_> = parameters.iter().map(|parameter| self.c_type(parameter)).collect();
            let (c_result, c_parameters) = (self.c_type(result), types.join(", "));
            let ours = format!("({c_result} (*)({c_parameters}))nullptr");

            let condition = format!("called_alike({ours}, decltype(c_function({symbol})){{}})");
            let what = format!("{symbol} is fn({}) -> {result}", parameters.join(", "));
            self.claim(what, &format!("{symbol} {c_result} {c_parameters}"), condition);
        }
        self
    }

    /// See [`constants!`].
    pub fn constant(&mut self, name: &str, value: i128) {
        let theirs = self.their_name(name);
        // The same 32 bits may be signed on one side and unsigned on the other.
        let (whole, low) = (value as u64, value as u32);
        let fits = (i128::from(i32::MIN)..=i128::from(u32::MAX)).contains(&value);
        let narrow = format!("{fits} && sizeof({theirs}) == 4 && (uint32_t)(uint64_t)({theirs}) == {low}u");
        self.claim(
            format!("{name} is {value}"),
            &theirs,
            format!("(uint64_t)({theirs}) == {whole}u || ({narrow})"),
        );
    }

    /// See [`layout!`].
    pub fn size(&mut self, name: &str, size: usize, align: usize) {
        let theirs = self.their_name(name);
        let condition = format!("sizeof({theirs}) == {size} && alignof({theirs}) == {align}");
        self.claim(format!("{name} has {size} bytes, aligned to {align}"), &theirs, condition);
    }

    /// See [`layout!`].
    pub fn offset(&mut self, name: &str, field: &str, offset: usize) {
        let member = format!("{}, {}", self.their_name(name), self.their_name(field));
        self.claim(
            format!("{name}.{field} is at {offset}"),
            &member,
            format!("offsetof({member}) == {offset}"),
        );
    }

    /// Tests every claim that the header has the names for. The error lists the false ones.
    pub fn check(&self) -> Result<Checked> {
        let folder = tempfile::tempdir()?;
        let [source, program] = ["check.cpp", "check"].map(|name| folder.path().join(name));
        let compiler = || {
            let mut compiler = Command::new("c++");
            compiler.args(["-std=c++17", "-w"]).args(&self.flags).arg(&source);
            compiler
        };
        let preamble = format!("{}{}", self.includes, include_str!("alike.h"));
        fs::write(&source, &preamble)?;
        let expanded = output_of(compiler().args(["-E", "-P", "-dD"]))?;
        let known: HashSet<_> = identifiers(&expanded).collect();

        let (mut count, mut absent, mut body) = (0, BTreeSet::new(), String::new());
        for Claim { what, names, condition } in &self.claims {
            let unknown: Vec<_> = names.iter().filter(|name| !known.contains(name.as_str())).collect();
            if unknown.is_empty() {
                count += 1;
                body += &format!("if (!({condition})) std::puts({what:?});\n");
            }
            absent.extend(unknown.into_iter().cloned());
        }
        fs::write(&source, format!("{preamble}int main() {{\n{body}}}\n"))?;
        output_of(compiler().arg("-o").arg(&program))?;
        let false_claims = output_of(&mut Command::new(program))?;
        ensure!(false_claims.is_empty(), "the header disagrees that:\n{false_claims}");
        Ok(Checked { count, absent: absent.into_iter().collect() })
    }

    fn claim(&mut self, what: String, names: &str, condition: String) {
        self.claims.push(Claim { what, names: identifiers(names).map(str::to_owned).collect(), condition });
    }

    fn their_name(&self, ours: &str) -> String {
        let ours = ours.rsplit("::").next().unwrap_or(ours).trim().trim_start_matches("r#");
        self.aliases.get(ours).map_or(ours, String::as_str).to_owned()
    }

    fn c_type(&self, rust: &str) -> String {
        let rust = rust.trim();
        if let Some(pointer) = rust.strip_prefix('*') {
            let pointee = pointer.split_whitespace().skip(1).collect::<Vec<_>>().join(" ");
            let is_array = pointee.starts_with('[');
            return if is_array { "void*".into() } else { self.c_type(&pointee) + "*" };
        }
        if rust.contains("extern") {
            return "void*".into();
        }
        match self.their_name(rust).as_str() {
            "()" | "c_void" => "void",
            "bool" | "u8" | "i8" | "c_char" | "c_uchar" => "char",
            "u16" | "i16" | "c_short" | "c_ushort" => "short",
            "u32" | "i32" | "c_int" | "c_uint" => "int",
            "u64" | "i64" | "usize" | "isize" | "c_long" | "c_ulong" | "c_longlong" | "c_ulonglong" => "long",
            "f32" | "c_float" => "float",
            "f64" | "c_double" => "double",
            named => named,
        }
        .to_owned()
    }
}

/// Claims the value of each constant: `constants!(header, FIRST, SECOND)`.
#[macro_export]
macro_rules! constants {
    ($header:expr, $($name:path),+ $(,)?) => {
        $($header.constant(stringify!($name), $name as i128);)+
    };
}

/// Claims the size and alignment of each type, and the offsets of the fields that follow it:
/// `layout!(header, Handle, Point { x, y })`.
#[macro_export]
macro_rules! layout {
    ($header:expr, $($name:ty $({ $($field:ident),* $(,)? })?),+ $(,)?) => {$(
        $header.size(stringify!($name), size_of::<$name>(), align_of::<$name>());
        $($($header.offset(stringify!($name), stringify!($field), ::std::mem::offset_of!($name, $field));)*)?
    )+};
}

/// The identifiers in C source, in order.
pub fn identifiers(source: &str) -> impl Iterator<Item = &str> {
    let words = source.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    words.filter(|word| word.starts_with(|first: char| !first.is_ascii_digit()))
}

fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_each_false_claim() {
        #[repr(C)]
        struct Time {
            tv_nsec: i64,
            tv_sec: i64,
            extra: i64,
        }
        const CLOCK_MONOTONIC: i32 = 2;

        let mut header = Header::new(&["time.h"]);
        header.alias("Time", "timespec").functions(&[
            ("clock_gettime", &["i64", "*mut Time"], "i32"),
            ("clock_getres", &["i32"], "i32"),
            ("time", &["*mut i32"], "i64"),
            ("nanosleep", &["*const Time", "*mut c_void"], "c_int"),
        ]);
        layout!(header, Time { tv_sec });
        constants!(header, CLOCK_MONOTONIC);
        let error = header.check().unwrap_err().to_string();
        let subjects: Vec<_> = error.lines().skip(1).filter_map(|line| line.split(' ').next()).collect();
        assert_eq!(
            subjects,
            ["clock_gettime", "clock_getres", "time", "Time", "Time.tv_sec", "CLOCK_MONOTONIC"]
        );
    }
}
