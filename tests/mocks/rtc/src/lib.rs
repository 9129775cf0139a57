//! The mock drivers' run-time compiler. It builds a translated kernel for the host, so that a mock can run it.
//!
//! Each GPU mock links this crate, and so exports the functions of NVRTC and hipRTC beside its driver's.

mod code;
mod exports;

pub use code::read;
