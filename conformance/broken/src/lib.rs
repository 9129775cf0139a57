//! Adapters that are broken on purpose.
