//! The form that passes work on: typed instructions in SSA form, in blocks, in functions.

mod operation;
mod types;

use std::collections::{BTreeMap, BTreeSet};

pub use operation::{Access, Conversion, Intrinsic, Modes, Operation};
use spirv::{BuiltIn, FPRoundingMode};
pub use types::{Layout, Scalar, Space, Type};

use crate::error::Fallible;
use crate::kernel::Kernel;

/// Names a value, a variable or a function. These are not SPIR-V's ids: they are dense, and a constant's
/// is greater than those of the constants that it is made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(pub u32);

#[derive(Clone, Debug, Default)]
pub struct Module {
    /// The constants that are not literals: composites, expressions and specialization constants.
    pub constants: BTreeMap<Id, Instruction>,
    pub variables: BTreeMap<Id, Variable>,
    pub functions: BTreeMap<Id, Function>,
    pub kernels: Vec<Kernel>,
    /// The entry of each kernel, by the kernel's name.
    pub entries: BTreeMap<String, Entry>,
    /// Specialization constants whose defaults went into a type, and so cannot change at run time.
    pub fixed_constants: BTreeSet<u32>,
    /// All ids are below this.
    pub bound: u32,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub function: Id,
    pub float: FloatModes,
    /// A feature outside the kernel's code that rules it out.
    pub refusal: Option<String>,
}

/// What a kernel's execution modes ask of floating-point arithmetic. The maps go by width.
#[derive(Clone, Debug, Default)]
pub struct FloatModes {
    pub contraction_off: bool,
    pub rounding: BTreeMap<u32, FPRoundingMode>,
    pub flushed: BTreeSet<u32>,
}

#[derive(Clone, Debug)]
pub struct Symbol {
    pub name: String,
    pub imported: bool,
}

/// A variable at module scope. Its id stands for its address.
#[derive(Clone, Debug)]
pub struct Variable {
    pub storage: Storage,
    pub layout: Layout,
    pub initializer: Option<Operand>,
    pub symbol: Option<Symbol>,
    /// The name under which the host reads and writes it.
    pub host_name: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Global,
    Constant,
    Local,
    BuiltIn(BuiltIn, Type),
}

#[derive(Clone, Debug)]
pub struct Function {
    pub symbol: Option<Symbol>,
    pub result: Type,
    pub parameters: Vec<FunctionParameter>,
    /// The first is the entry, and an import has none. An error is what made the reader refuse the function.
    pub blocks: Fallible<Vec<Block>>,
}

#[derive(Clone, Copy, Debug)]
pub struct FunctionParameter {
    pub id: Id,
    pub ty: Type,
    /// The parameter points to a copy of this layout that is the function's own.
    pub by_value: Option<Layout>,
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub instructions: Vec<Instruction>,
    pub exit: Exit,
    /// A wish for the loop that the block is in.
    pub unroll: Option<Unroll>,
}

/// How a block ends. Blocks are named by their index in the function.
#[derive(Clone, Debug, Default)]
pub enum Exit {
    Jump(usize),
    Branch {
        condition: Operand,
        then: usize,
        otherwise: usize,
    },
    Switch {
        selector: Operand,
        default: usize,
        cases: Vec<(u64, usize)>,
    },
    Return(Option<Operand>),
    #[default]
    Unreachable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unroll {
    Fully,
    By(u32),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Instruction {
    pub id: Id,
    pub ty: Type,
    pub operation: Operation,
    pub operands: Vec<Operand>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    pub ty: Type,
    pub value: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    Id(Id),
    /// The bits of a scalar. Zero also stands for the null and the undefined value of any type.
    Literal(u64),
}

impl Module {
    pub fn symbols(&self) -> impl Iterator<Item = (Id, &Symbol)> {
        let variables = self.variables.iter().map(|(&id, variable)| (id, &variable.symbol));
        let functions = self.functions.iter().map(|(&id, function)| (id, &function.symbol));
        variables.chain(functions).filter_map(|(id, symbol)| Some((id, symbol.as_ref()?)))
    }
}

impl Block {
    pub fn operands(&self) -> impl Iterator<Item = &Operand> {
        let last = match &self.exit {
            Exit::Branch { condition: operand, .. } | Exit::Switch { selector: operand, .. } => Some(operand),
            Exit::Return(value) => value.as_ref(),
            Exit::Jump(_) | Exit::Unreachable => None,
        };
        self.instructions.iter().flat_map(|instruction| &instruction.operands).chain(last)
    }
}

impl Exit {
    pub fn successors(&self) -> Vec<usize> {
        match self {
            Self::Jump(target) => vec![*target],
            Self::Branch { then, otherwise, .. } => vec![*then, *otherwise],
            Self::Switch { default, cases, .. } => {
                cases.iter().map(|case| case.1).chain([*default]).collect()
            }
            Self::Return(_) | Self::Unreachable => Vec::new(),
        }
    }
}

impl Operand {
    pub fn new(ty: Type, id: Id) -> Self {
        Self { ty, value: Value::Id(id) }
    }

    pub fn literal(ty: Type, bits: u64) -> Self {
        Self { ty, value: Value::Literal(bits) }
    }

    pub fn integer(value: u64) -> Self {
        Self::literal(Type::Scalar(Scalar::Int(64)), value)
    }

    pub fn id(&self) -> Option<Id> {
        if let Value::Id(id) = self.value { Some(id) } else { None }
    }

    pub fn bits(&self) -> Option<u64> {
        if let Value::Literal(bits) = self.value { Some(bits) } else { None }
    }
}
