//! What a compiled kernel and its runner share. It mirrors `prelude/host.h` in the translator.

use std::ffi::{c_char, c_void};

/// Of a sub-group's waiting items, those of the lowest rank go on first. These two wait for more than it.
pub const WHOLE_GROUP: u32 = !1;
pub const WHOLE_LAUNCH: u32 = !0;

pub const DONE: u32 = 0;
pub const ASSERTED: u32 = 1;
pub const MESSAGE_SIZE: usize = 1024;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Group {
    pub parameters: *const *const c_void,
    pub id: [u32; 3],
    pub grid: [u32; 3],
    pub size: [u32; 3],
    pub local_memory: *mut u8,
    pub local_size: u64,
    /// A word for each lane of each sub-group.
    pub exchange: *mut u32,
    /// A word for each sub-group.
    pub scratch: *mut u64,
    /// Where a failing item says why.
    pub message: *mut c_char,
    /// Suspends an item, and returns the lanes that go on with it.
    pub wait: unsafe extern "C" fn(fibre: *const c_void, rank: u32) -> u64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Descriptor {
    /// Runs item `index` on `fibre` if the kernel synchronizes, and else the whole group.
    pub run: unsafe extern "C" fn(group: *const Group, fibre: *const c_void, index: u32) -> u32,
    pub parameter_sizes: *const u32,
    pub private_bytes: u64,
    pub parameter_count: u32,
    pub sub_group_size: u32,
    pub local_bytes: u32,
    pub synchronizes: bool,
    pub uses_root_barrier: bool,
}
