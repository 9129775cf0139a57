//! What the caller decides about a translation.

use crate::launch::Variant;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Options {
    /// The device's: a power of two up to 64. A kernel that requires another is refused.
    pub sub_group_size: u32,
    pub float: FloatOptions,
    pub variant: Variant,
    /// Specialization constants to read at run time. A kernel that reads any takes the address of their
    /// buffer as one more parameter after its own.
    pub constant_buffer: Vec<BufferedConstant>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            sub_group_size: 32,
            float: FloatOptions::default(),
            variant: Variant::default(),
            constant_buffer: Vec::new(),
        }
    }
}

/// Where a scalar specialization constant lies in the buffer that libsycl fills for native images.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BufferedConstant {
    pub id: u32,
    pub offset: u32,
    pub size: u32,
}

/// Single-precision division and square root are correctly rounded, unless the module's instructions or
/// `relaxed` allow less.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FloatOptions {
    /// They are correctly rounded whatever else is allowed.
    pub correctly_rounded: bool,
    pub relaxed: bool,
}

impl FloatOptions {
    /// Reads the options of OpenCL, Level Zero and DPC++. Those that are about other things are ignored.
    pub fn from_build_options(options: &str) -> Self {
        let has = |endings: &[&str]| {
            let mut words = options.split(|c: char| c.is_whitespace() || matches!(c, '"' | '\''));
            words.any(|word| endings.iter().any(|ending| word.ends_with(ending)))
        };
        Self {
            correctly_rounded: has(&[
                "-fp32-correctly-rounded-divide-sqrt",
                "-foffload-fp32-prec-div",
                "-foffload-fp32-prec-sqrt",
                "-fsycl-fp32-prec-sqrt",
            ]),
            relaxed: has(&["-fast-relaxed-math", "-unsafe-math-optimizations", "-ffast-math"]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_each_runtimes_spelling() {
        let read = FloatOptions::from_build_options;
        assert!(read("-g\t-ze-fp32-correctly-rounded-divide-sqrt\n").correctly_rounded);
        assert!(read("\"-cl-fast-relaxed-math\"").relaxed);
        assert_eq!(read("-O2 -fno-offload-fp32-prec-div -fno-fast-math"), FloatOptions::default());
    }
}
