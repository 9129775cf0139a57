//! The steps between reading and writing, one in each file.

pub mod built_ins;
pub mod divisions;
pub mod evaluate;
pub mod globals;
pub mod link;
pub mod loops;
pub mod reach;
pub mod roots;
pub mod specialize;
pub mod sums;
