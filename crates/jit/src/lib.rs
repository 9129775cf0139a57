//! Runs SPIR-V where a driver cannot: the compilers for translated kernels, and the cache of their output.
