//! Ferrule never takes its host down: not when a driver fails, at exit, after a fork, or on bad input.

mod faults;
mod harness;
mod input;
mod process;
mod soak;
