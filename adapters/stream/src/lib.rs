//! The engine of CUDA and HIP.
