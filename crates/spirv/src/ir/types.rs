//! Types. The reader turns every access into byte offsets, so a pointer has no pointee, and all that is
//! left of a struct or an array is its size and alignment.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Void,
    Scalar(Scalar),
    Vector(Scalar, u8),
    Aggregate(Layout),
}

/// Widths are in bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    Bool,
    Int(u8),
    Float(u8),
    Pointer(Space),
}

/// Address spaces, by OpenCL's names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Private,
    Local,
    Global,
    Constant,
    Generic,
}

/// The alignment is a power of two. A type's size is a multiple of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub size: u64,
    pub align: u32,
}

impl Layout {
    /// The layout of storage for it. A variable may be more aligned than its size is.
    pub fn padded(self) -> Self {
        Self { size: self.size.max(1).next_multiple_of(self.align.into()), ..self }
    }

    /// The part of the alignment that the size is a multiple of.
    pub fn trimmed(self) -> Self {
        Self { align: self.align.min(1 << self.size.trailing_zeros().min(16)), ..self }
    }
}

impl Scalar {
    /// The bits that a value has.
    pub fn width(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::Int(width) | Self::Float(width) => width.into(),
            Self::Pointer(_) => 64,
        }
    }

    /// The bytes that hold a value.
    pub fn size(self) -> u32 {
        self.width().div_ceil(8).next_power_of_two()
    }

    /// Whether this is an integer that does not fill its bytes, such as LLVM's `i24`.
    pub fn is_odd(self) -> bool {
        matches!(self, Self::Int(_)) && self.width() != 8 * self.size()
    }

    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.width())
    }

    pub fn sign_extend(self, bits: u64) -> i64 {
        (bits << (64 - self.width())).cast_signed() >> (64 - self.width())
    }
}

impl Type {
    pub fn layout(self) -> Layout {
        let natural = |size: u32| Layout { size: size.into(), align: size };
        match self {
            Self::Void => Layout { size: 0, align: 1 },
            Self::Scalar(scalar) => natural(scalar.size()),
            Self::Vector(scalar, lanes) => natural(scalar.size() * u32::from(lanes).next_power_of_two()),
            Self::Aggregate(layout) => layout,
        }
    }

    /// The bytes that a load or a store touches, which leaves out the padding of a vector of three.
    pub fn accessed_size(self) -> u64 {
        match self {
            Self::Scalar(scalar) => scalar.width().div_ceil(8).into(),
            Self::Vector(scalar, lanes) => u64::from(scalar.size()) * u64::from(lanes),
            Self::Void | Self::Aggregate(_) => self.layout().size,
        }
    }

    /// A vector's element, or the scalar itself.
    pub fn element(self) -> Option<Scalar> {
        match self {
            Self::Scalar(scalar) | Self::Vector(scalar, _) => Some(scalar),
            Self::Void | Self::Aggregate(_) => None,
        }
    }

    pub fn lanes(self) -> usize {
        if let Self::Vector(_, lanes) = self { lanes.into() } else { 1 }
    }

    /// The scalar or vector of the same shape with another element.
    pub fn of(self, element: Scalar) -> Self {
        if let Self::Vector(_, lanes) = self { Self::Vector(element, lanes) } else { Self::Scalar(element) }
    }

    pub fn space(self) -> Option<Space> {
        if let Self::Scalar(Scalar::Pointer(space)) = self { Some(space) } else { None }
    }
}
