//! The host CPU adapter.
