//! Runs the items of one group as fibres, on one thread, so that they can wait for each other.

use std::ffi::c_void;

use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::abi::{DONE, Descriptor, Group, WHOLE_GROUP, WHOLE_LAUNCH};
use super::stacks::{FibreStack, Stacks};

/// It is resumed with the lanes that go on together, yields the rank that it waits at, and returns a status.
struct Fibre {
    coroutine: Coroutine<u64, u32, u32, FibreStack>,
    /// `None` once it has returned.
    waits_at: Option<u32>,
}

impl Drop for Fibre {
    fn drop(&mut self) {
        // SAFETY: a suspended fibre has only the kernel's frames and `wait`, which own nothing.
        unsafe { self.coroutine.force_reset() }
    }
}

/// # Safety
/// `fibre` is the one that the running item was started with.
pub unsafe extern "C" fn wait(fibre: *const c_void, rank: u32) -> u64 {
    // SAFETY: `run_group` passes each item the address of its own yielder.
    unsafe { &*fibre.cast::<Yielder<u64, u32>>() }.suspend(rank)
}

/// Returns the status of the first item that fails. The others are then dropped where they are.
///
/// # Safety
/// `group` suits the kernel, and `stacks` has a free stack for each of the `count` fibres.
pub unsafe fn run_group(
    kernel: &Descriptor,
    group: &Group,
    stacks: &Stacks,
    count: u32,
    root_barrier: impl Fn(),
) -> u32 {
    let (run, group) = (kernel.run, &raw const *group);
    let start = |index| {
        // SAFETY: the caller vouches for the group, and the fibres end before this function does.
        let item =
            move |yielder: &Yielder<u64, u32>, _| unsafe { run(group, (&raw const *yielder).cast(), index) };
        // SAFETY: each index is used once.
        let stack = unsafe { stacks.get(index as usize) };
        Fibre { coroutine: Coroutine::with_stack(stack, item), waits_at: Some(0) }
    };
    let mut fibres: Vec<Fibre> = (0..count).map(start).collect();
    loop {
        let mut barrier = None;
        for sub_group in fibres.chunks_mut(kernel.sub_group_size as usize) {
            match run_to_barrier(sub_group) {
                Ok(rank) => barrier = barrier.max(rank),
                Err(status) => return status,
            }
        }
        match barrier {
            None => return DONE,
            Some(WHOLE_LAUNCH) => root_barrier(),
            Some(_) => {}
        }
    }
}

/// Runs a sub-group until all its items have returned or wait for the group. Returns the rank of that wait.
fn run_to_barrier(sub_group: &mut [Fibre]) -> Result<Option<u32>, u32> {
    // All of them are at the start, or at the barrier that has just opened.
    let mut lanes = lanes_where(sub_group, |waits_at| waits_at.is_some());
    loop {
        for (_, fibre) in sub_group.iter_mut().enumerate().filter(|(lane, _)| lanes >> lane & 1 != 0) {
            fibre.waits_at = match fibre.coroutine.resume(lanes) {
                CoroutineResult::Yield(rank) => Some(rank),
                CoroutineResult::Return(DONE) => None,
                CoroutineResult::Return(status) => return Err(status),
            };
        }
        match sub_group.iter().filter_map(|fibre| fibre.waits_at).min() {
            lowest @ Some(..WHOLE_GROUP) => lanes = lanes_where(sub_group, |waits_at| waits_at == lowest),
            barrier => return Ok(barrier),
        }
    }
}

fn lanes_where(sub_group: &[Fibre], wanted: impl Fn(Option<u32>) -> bool) -> u64 {
    sub_group.iter().rev().fold(0, |lanes, fibre| lanes << 1 | u64::from(wanted(fibre.waits_at)))
}
