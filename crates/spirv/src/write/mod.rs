//! Writes one kernel as C++.
//!
//! The text is as plain as can be, and the compiler is left to optimize it: a variable for each value, a
//! label for each block, byte pointers with computed offsets, and a call into the prelude for whatever
//! is more than one operator.

mod arithmetic;
mod collectives;
mod composites;
mod conversions;
mod entry;
mod function;
mod memory;
mod prelude;
mod printf;
mod syntax;
mod variables;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{Display, Write};

use prelude::Header;
use rustc_hash::FxHashSet;

use crate::error::{Fallible, invalid, unsupported};
use crate::ir::{FloatModes, Id, Module};
use crate::kernel::{Kernel, Parameter};
use crate::options::Options;
use crate::passes::reach::Reached;
use crate::passes::{built_ins, globals, specialize};

pub const NVRTC_FLAGS: &[&str] = &["--std=c++17", "--disable-warnings"];
pub const HIPRTC_FLAGS: &[&str] = &["-std=c++17", "-O3", "-w", "-fno-strict-aliasing"];
pub const HOST_FLAGS: &[&str] = &[
    "-std=c++17",
    "-O2",
    "-w",
    "-shared",
    "-fPIC",
    "-fvisibility=hidden",
    "-fno-exceptions",
    "-fno-strict-aliasing",
    "-fno-math-errno",
    "-ffp-contract=off",
    // LLVM may compute a value that overflows and then not use it, which C++ does not allow.
    "-fwrapv",
];

const MAX_SOURCE_BYTES: usize = 256 << 20;

/// One kernel as C++, and how to launch it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Translation {
    /// It includes nothing, and depends on nothing but the compiler's flags. So it can be a cache's key.
    pub source: String,
    /// The symbol to look up in the compiled code.
    pub entry: String,
    /// The kernel's own, and then the constant buffer if it reads from that. [`Hidden`](crate::Hidden) follows them.
    pub parameters: Vec<Parameter>,
    /// The local memory that the kernel declares itself.
    pub local_bytes: u32,
    pub uses_globals: bool,
    pub uses_root_barrier: bool,
}

struct Writer<'a> {
    module: &'a Module,
    options: &'a Options,
    float: &'a FloatModes,
    text: String,
    indent: usize,
    uses: Uses,
    /// Where variables are in the program's block, and in the host's local memory.
    global_offsets: BTreeMap<Id, u64>,
    local_offsets: BTreeMap<Id, u64>,
    built_in_pointers: Option<FxHashSet<Id>>,
    /// Whether the kernel asks which lanes are active, so that the host has to keep track of that.
    tracks_lanes: bool,
    /// How many places where lanes meet have been written.
    places: u32,
}

/// What the text so far needs.
#[derive(Default)]
struct Uses {
    headers: BTreeSet<Header>,
    local_bytes: u64,
    private_bytes: u64,
    globals: bool,
    constant_buffer: bool,
    sub_group_barrier: bool,
    group_barrier: bool,
    root_barrier: bool,
}

pub fn kernel(
    module: &Module,
    kernel: &Kernel,
    functions: &[Reached],
    options: &Options,
) -> Fallible<Translation> {
    let lanes = options.sub_group_size;
    if !lanes.is_power_of_two() || lanes > 64 {
        return Err(unsupported!("sub-groups of {lanes} items"));
    }
    if let Some(required) = kernel.sub_group_size.filter(|&required| required != lanes) {
        return Err(unsupported!("sub-groups of {required} items where the device's have {lanes}"));
    }
    specialize::check_buffer(module, &options.constant_buffer)?;

    let mut writer = Writer {
        module,
        options,
        float: &module.entries[&kernel.name].float,
        text: String::new(),
        indent: 0,
        uses: Uses { headers: Header::ALWAYS.into(), ..Uses::default() },
        global_offsets: globals::place(module)?.0,
        local_offsets: BTreeMap::new(),
        built_in_pointers: built_ins::pointers(module, functions),
        tracks_lanes: functions.iter().any(collectives::asks_for_active_lanes),
        places: 0,
    };
    writer.define_variables(functions)?;
    functions.iter().try_for_each(|function| writer.function(function))?;
    writer.entry(kernel, functions.last().ok_or_else(|| invalid!("the kernel has no function"))?)
}

impl Writer<'_> {
    fn line(&mut self, line: impl Display) {
        _ = writeln!(self.text, "{:1$}{line}", "", 2 * self.indent);
    }

    /// Writes `{`, what `body` writes, and `}`.
    fn braces(&mut self, head: impl Display, body: impl FnOnce(&mut Self) -> Fallible) -> Fallible {
        self.line(format_args!("{head} {{"));
        self.indent += 1;
        body(self)?;
        self.indent -= 1;
        self.line("}");
        Ok(())
    }

    fn include(&mut self, header: Header) {
        self.uses.headers.insert(header);
        self.uses.headers.extend(header.dependencies());
    }

    fn check_size(&self) -> Fallible {
        match self.text.len() {
            ..=MAX_SOURCE_BYTES => Ok(()),
            _ => Err(invalid!("a kernel's C++ has more than {MAX_SOURCE_BYTES} bytes")),
        }
    }
}
