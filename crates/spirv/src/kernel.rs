//! What a launcher needs to know of a kernel.

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Kernel {
    pub name: String,
    pub parameters: Vec<Parameter>,
    /// The size that every work-group must have.
    pub group_size: Option<[u32; 3]>,
    pub max_group_size: Option<[u32; 3]>,
    /// The size that sub-groups must have.
    pub sub_group_size: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    Value {
        size: u32,
        align: u32,
    },
    Pointer,
    /// A `u32` offset into the launch's local memory.
    Local,
}

impl Parameter {
    pub fn size(self) -> u32 {
        match self {
            Self::Value { size, .. } => size,
            Self::Pointer => 8,
            Self::Local => 4,
        }
    }

    pub fn align(self) -> u32 {
        if let Self::Value { align, .. } = self { align } else { self.size() }
    }
}
