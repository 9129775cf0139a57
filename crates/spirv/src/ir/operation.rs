//! What an instruction does. Its operands are all in one list, in the order that is given here.

use spirv::{FPRoundingMode, GroupOperation, Op, OpenclStd100Op, Scope};

use super::types::Layout;

#[derive(Clone, Debug, PartialEq)]
pub enum Operation {
    /// Applies a function to each lane of the operands. A scalar among vectors stands for all lanes.
    Map(Intrinsic, Modes),
    /// An instruction that mixes the lanes of its operands, or has a second result.
    Whole(Intrinsic),
    Convert(Conversion),
    /// Reinterprets the operand. It also stands for copies, and for casts between address spaces.
    Bitcast,
    /// A specialization constant that was given no value when it was read.
    SpecConstant {
        id: u32,
        default: u64,
    },

    /// A vector of the operands' lanes.
    Concatenate,
    /// A vector of these lanes of the two operands.
    Shuffle(Vec<u32>),
    /// Vector, index.
    ExtractLane,
    /// Vector, value, index.
    InsertLane,
    /// An aggregate with the operands at these offsets.
    Construct(Vec<u64>),
    /// Aggregate.
    Extract {
        offset: u64,
    },
    /// Aggregate, value.
    Insert {
        offset: u64,
    },

    /// The address of a private variable.
    Allocate(Layout),
    /// Pointer, then a signed index for each stride.
    Offset {
        bytes: u64,
        strides: Vec<u64>,
    },
    /// Two pointers.
    Distance {
        stride: u64,
    },
    /// Pointer.
    Load(Access),
    /// Pointer, value.
    Store(Access),
    /// Target, source, size.
    Copy(Access),
    /// Pointer, scope, memory semantics, then the values that the instruction takes.
    Atomic(Op),

    /// Memory scope, memory semantics. Without an execution scope it is only a fence.
    Barrier(Option<Scope>),
    /// The operands that follow the scope and the group operation.
    Collective {
        op: Op,
        scope: Scope,
        kind: GroupOperation,
    },
    /// Target, source, count, stride.
    AsyncCopy {
        scope: Scope,
        element: Layout,
    },

    /// Takes the value that it was last fed.
    Phi,
    /// Phi, value. It ends a block that may lead to the phi's.
    Feed,
    /// Function, arguments.
    Call,
    /// Format, arguments.
    Printf,
    /// Condition, file, line, function.
    FailAssert,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intrinsic {
    Core(Op),
    OpenCl(OpenclStd100Op),
    /// One that has no instruction, by its name in LLVM.
    Llvm(&'static str),
}

/// What decorations allow or ask of arithmetic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Modes {
    pub no_signed_wrap: bool,
    /// Whether it may be fused with its neighbours. The kernel decides if the instruction does not.
    pub contract: Option<bool>,
    pub reassociate: bool,
    pub approximate: Option<bool>,
    /// A division may be a multiplication by the reciprocal. A pass clears this where that gains nothing.
    pub by_reciprocal: bool,
    /// The operand of a root is known not to be subnormal.
    pub never_subnormal: bool,
    pub rounding: Option<FPRoundingMode>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Conversion {
    pub from_signed: bool,
    pub to_signed: bool,
    pub saturate: bool,
    pub rounding: Option<FPRoundingMode>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub align: u32,
    pub volatile: bool,
}
