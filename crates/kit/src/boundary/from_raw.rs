//! The trait behind every conversion.

/// The C names of the parameters that a value is made from, for messages.
pub type Names = &'static [&'static str];

/// A checked Rust value made from the C parameter, or tuple of parameters, `R`.
pub trait FromRaw<R>: Sized {
    /// # Safety
    /// Each pointer in `raw` is null or valid as the C API specifies, for as long as the result lives.
    unsafe fn from_raw(raw: R, names: Names) -> crate::Result<Self>;
}
