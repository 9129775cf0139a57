//! The CUDA adapter.
