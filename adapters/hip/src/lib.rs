//! The HIP adapter.
