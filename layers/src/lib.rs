//! Validation and tracing.
