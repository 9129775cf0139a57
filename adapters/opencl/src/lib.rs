//! The OpenCL adapter.
