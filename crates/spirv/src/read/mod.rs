//! Reads SPIR-V into the IR, in one pass over its instructions.
//!
//! A damaged module is an error. A feature that cannot be translated is not: it marks the type, value or
//! function that has it as refused, and whatever uses that in turn.

mod binary;
mod calls;
mod capabilities;
mod collectives;
mod decorations;
mod entries;
mod function;
mod globals;
mod instruction;
mod memory;
mod scope;
mod types;

use std::collections::BTreeMap;

use binary::Words;
pub use binary::is_spirv;
pub use capabilities::refused_capability;
use rustc_hash::{FxHashMap, FxHashSet};
use scope::Definition;
use spirv::{AddressingModel, Op};

use crate::error::{Fallible, Fault, Result, invalid, unsupported};
use crate::ir::{Instruction, Module};

struct Reader<'a> {
    stream: &'a [u32],
    spec_values: &'a BTreeMap<u32, Vec<u8>>,
    module: Module,
    scope: scope::Scope,
    decorations: decorations::Decorations<'a>,
    /// The constants that are wholly undefined. They read as zero, but as an initializer they ask for nothing.
    undefined: FxHashSet<u32>,
    /// The names of the extended instruction sets.
    sets: FxHashMap<u32, String>,
    /// Entry points and execution modes, which wait for the functions and constants that they name.
    entry_points: Vec<Words<'a>>,
    execution_modes: FxHashMap<u32, Vec<Words<'a>>>,
    /// The function that a failing assert calls. It is often internal, and then only its debug name tells.
    assert_handler: Option<u32>,
    /// What the instruction being read has become, so far.
    emitted: Vec<Instruction>,
    /// A feature that rules out every kernel.
    refusal: Option<String>,
}

pub fn module(bytes: &[u8], spec_values: &BTreeMap<u32, Vec<u8>>) -> Result<Module> {
    let words = binary::words(bytes).map_err(Fault::in_module)?;
    let reader = Reader {
        stream: &words,
        spec_values,
        module: Module::default(),
        scope: Default::default(),
        decorations: Default::default(),
        undefined: Default::default(),
        sets: Default::default(),
        entry_points: Vec::new(),
        execution_modes: Default::default(),
        assert_handler: None,
        emitted: Vec::new(),
        refusal: None,
    };
    reader.read().map_err(Fault::in_module)
}

impl<'a> Reader<'a> {
    fn read(mut self) -> Fallible<Module> {
        let mut has_memory_model = false;
        while let Some(words) = Words::take(&mut self.stream)? {
            has_memory_model |= words.op() == Some(Op::MemoryModel);
            match self.declaration(words) {
                Err(Fault::Unsupported(feature)) => self.refuse(words, feature)?,
                other if words.op() == Some(Op::Function) => other?,
                other => other.map_err(|fault| located(fault, &words))?,
            }
        }
        if !has_memory_model {
            return Err(invalid!("the module has no OpMemoryModel"));
        }
        self.read_entries()?;
        self.module.bound = self.scope.bound;
        Ok(self.module)
    }

    /// Reads an instruction at module scope.
    fn declaration(&mut self, mut words: Words<'a>) -> Fallible {
        let Some(op) = words.op() else { return Err(refusal(&words)) };
        match op {
            Op::MemoryModel if words.word()? != AddressingModel::Physical64 as u32 => {
                return Err(unsupported!("addresses that are not 64-bit pointers"));
            }
            // A capability or an extension matters only through the instructions that it allows.
            Op::MemoryModel | Op::Capability | Op::Extension | Op::DecorationGroup => {}
            // These are about shaders' interfaces, or hints.
            Op::MemberDecorate | Op::MemberDecorateString | Op::GroupMemberDecorate => {}
            Op::Name => self.assert_handler = self.assert_handler.or(calls::assert_handler(words)),
            _ if has_no_effect(op) => {}
            Op::ExtInstImport => _ = self.sets.insert(words.word()?, words.string()?),
            Op::ExtInst | Op::ExtInstWithForwardRefsKHR if self.is_debug_info(&words) => {}
            Op::EntryPoint => self.entry_points.push(words),
            Op::ExecutionMode | Op::ExecutionModeId => {
                self.execution_modes.entry(words.word()?).or_default().push(words);
            }
            Op::Decorate | Op::DecorateId | Op::DecorateString => self.decorations.add(words)?,
            Op::GroupDecorate => self.decorations.apply_group(words)?,
            Op::Variable => self.declare_variable(words)?,
            Op::Function => self.read_function(words)?,
            _ if is_type(&words) || op == Op::TypeForwardPointer => {
                self.continued(words, Op::TypeStructContinuedINTEL, |reader, words| {
                    reader.declare_type(op, words)
                })?;
            }
            _ => self.declare_constant(op, words)?,
        }
        Ok(())
    }

    /// Joins an instruction to those that continue it, if it was too long to be one.
    fn continued(
        &mut self,
        words: Words,
        by: Op,
        read: impl FnOnce(&mut Self, Words) -> Fallible,
    ) -> Fallible {
        let mut joined = Vec::new();
        while self.stream.first().is_some_and(|first| first & 0xffff == by as u32) {
            joined.extend(Words::take(&mut self.stream)?.iter().flat_map(Words::rest));
        }
        if joined.is_empty() {
            return read(self, words);
        }
        read(self, Words::new(words.opcode, &[words.rest(), &joined].concat()))
    }

    fn is_debug_info(&self, words: &Words) -> bool {
        let set = words.rest().get(2).and_then(|set| self.sets.get(set));
        set.is_some_and(|name| {
            ["NonSemantic.", "OpenCL.DebugInfo", "DebugInfo", "SPIRV.debug"]
                .iter()
                .any(|start| name.starts_with(start))
        })
    }

    /// Marks what a declaration defines as refused. One that is not understood that far rules out the module.
    fn refuse(&mut self, words: Words, feature: String) -> Fallible {
        let result = match words.op() {
            _ if is_type(&words) => words.rest().first(),
            Some(Op::TypeForwardPointer) => words.rest().first(),
            // Only the assembly itself uses this, and that is refused in turn.
            Some(Op::AsmTargetINTEL) => return Ok(()),
            Some(Op::Variable | Op::UntypedVariableKHR | Op::Undef | Op::AsmINTEL) => words.rest().get(1),
            Some(op) if op.is_constant() || op == Op::ConstantFunctionPointerINTEL => words.rest().get(1),
            _ => None,
        };
        let Some(&id) = result else {
            self.refusal.get_or_insert(feature);
            return Ok(());
        };
        self.scope.forget(id);
        self.scope.define(id, Definition::Refused(feature))
    }
}

/// Intel's types for joint matrices, which Khronos' grammar lacks.
const JOINT_MATRIX_TYPES: [u32; 2] = [6119, 6184];

fn is_type(words: &Words) -> bool {
    words.op().is_some_and(Op::is_type) || JOINT_MATRIX_TYPES.contains(&words.opcode)
}

/// Debug information, and hints that may be dropped.
fn has_no_effect(op: Op) -> bool {
    op.is_debug()
        || matches!(
            op,
            Op::Nop
                | Op::SelectionMerge
                | Op::LifetimeStart
                | Op::LifetimeStop
                | Op::AssumeTrueKHR
                | Op::AliasDomainDeclINTEL
                | Op::AliasScopeDeclINTEL
                | Op::AliasScopeListDeclINTEL
                | Op::SubgroupBlockPrefetchINTEL
        )
}

/// Names the feature that an instruction belongs to, as its users know it.
fn refusal(words: &Words) -> Fault {
    let name = words.name();
    let features = [
        ("Image", "images"),
        ("Sampler", "images"),
        ("Matrix", "joint matrices"),
        ("OpAsm", "Intel's inline assembly"),
        ("Pipe", "pipes"),
        ("FunctionPointer", "function pointers"),
        ("Untyped", "untyped pointers"),
    ];
    match features.iter().find(|(part, _)| name.contains(part)) {
        Some((_, feature)) => unsupported!("{feature} ({name})"),
        None if JOINT_MATRIX_TYPES.contains(&words.opcode) => unsupported!("joint matrices ({name})"),
        None => Fault::Unsupported(name),
    }
}

/// Says which instruction is damaged.
fn located(fault: Fault, words: &Words) -> Fault {
    match fault {
        Fault::Invalid(why) => invalid!("in {}, {why}", words.name()),
        other => other,
    }
}
