//! The headers that a translation starts with. It gets only those that it needs, to spare the compiler.

/// In the order in which they build on each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Header {
    Types,
    Cuda,
    Hip,
    Host,
    Item,
    Integer,
    Float,
    Math,
    Atomic,
    Group,
}

impl Header {
    pub const ALWAYS: [Self; 5] = [Self::Types, Self::Cuda, Self::Hip, Self::Host, Self::Item];

    pub fn text(self) -> &'static str {
        match self {
            Self::Types => include_str!("../../prelude/types.h"),
            Self::Cuda => include_str!("../../prelude/cuda.h"),
            Self::Hip => include_str!("../../prelude/hip.h"),
            Self::Host => include_str!("../../prelude/host.h"),
            Self::Item => include_str!("../../prelude/item.h"),
            Self::Integer => include_str!("../../prelude/integer.h"),
            Self::Float => include_str!("../../prelude/float.h"),
            Self::Math => include_str!("../../prelude/math.h"),
            Self::Atomic => include_str!("../../prelude/atomic.h"),
            Self::Group => include_str!("../../prelude/group.h"),
        }
    }

    /// What it needs beyond [`Self::ALWAYS`].
    pub fn dependencies(self) -> &'static [Self] {
        match self {
            Self::Math => &[Self::Float],
            Self::Atomic | Self::Group => &[Self::Integer, Self::Float],
            _ => &[],
        }
    }
}
