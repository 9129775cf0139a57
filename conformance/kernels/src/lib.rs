//! The test kernels.
