//! Limits on input, set well above what real programs bring. Past one, a call is refused at once.

pub use ferrule_support::LIST_LENGTH;

/// A kernel's arguments.
pub const ARGUMENT_COUNT: usize = 8192;

/// One program image, in bytes.
pub const IMAGE_BYTES: usize = 4 << 30;

/// A fill pattern, a specialization constant or one metadata value, in bytes.
pub const VALUE_BYTES: usize = 16 << 20;

/// The structs in one `pNext` chain. This also ends a chain that loops.
pub const CHAIN_LENGTH: usize = 64;
