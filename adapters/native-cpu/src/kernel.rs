//! Kernels, and running their work-groups.

use std::ffi::c_void;
use std::sync::OnceLock;

use ferrule_kit::backend::{self, Address, Argument, Geometry, KernelLimits, Launch, Object};
use ferrule_kit::{Result, no_thread};
use rayon::prelude::{IntoParallelIterator, ParallelIterator};

use crate::NativeCpu;
use crate::device::{Device, MAX_GROUP_SIZE};

/// The slot of a pointer or of local memory is the pointer itself. The slot of a value points to it.
pub type Entry = unsafe extern "C" fn(slots: *const *mut c_void, state: *const State);

/// Where a work-item is in its launch, as DPC++ lays that out. Each item is its own sub-group.
#[repr(C)]
pub struct State {
    global_id: [usize; 3],
    global_size: [usize; 3],
    group_size: [usize; 3],
    group_id: [usize; 3],
    local_id: [usize; 3],
    group_count: [usize; 3],
    global_offset: [usize; 3],
    sub_group_count: u32,
    sub_group_id: u32,
    id_in_sub_group: u32,
    sub_group_size: u32,
}

#[derive(Clone, Copy)]
pub struct Kernel {
    pub entry: Entry,
    pub per_group: bool,
}

impl Object for Kernel {}

impl backend::Kernel<NativeCpu> for Kernel {
    fn limits(&self, _device: &'static Device) -> Result<KernelLimits> {
        Ok(KernelLimits {
            max_group_size: MAX_GROUP_SIZE,
            // Small groups let even a modest range reach every core.
            best_group_size: 64,
            preferred_multiple: 1,
            max_sub_group_size: 1,
            ..KernelLimits::default()
        })
    }

    fn max_cooperative_groups(
        &self,
        device: &'static Device,
        _local: [usize; 3],
        _local_bytes: usize,
    ) -> Result<u32> {
        Ok(device.cpu_count() as u32)
    }
}

/// Storage that is aligned for any type that a kernel has.
#[derive(Clone, Copy)]
#[repr(C, align(128))]
struct Line([u8; 128]);

enum Slot {
    Pointer(Address),
    Value(Vec<Line>),
    /// An offset into the running group's local memory.
    Local(usize),
}

/// A launch that owns its arguments.
pub struct Run {
    kernel: Kernel,
    slots: Vec<Slot>,
    geometry: Geometry,
    local_bytes: usize,
}

/// What one thread needs to run groups.
struct Worker {
    slots: Vec<Address>,
    _local: Vec<Line>,
}

impl Run {
    pub fn new(launch: &Launch<NativeCpu>) -> Self {
        let line = |bytes: &[u8]| Line(std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0)));
        let slot = |argument: &Argument<NativeCpu>| match argument {
            Argument::Value(bytes) => Slot::Value(bytes.chunks(size_of::<Line>()).map(line).collect()),
            Argument::Pointer(address) => Slot::Pointer(*address),
            Argument::Local { offset, .. } => Slot::Local(*offset),
            Argument::Buffer(never) | Argument::Image(never) | Argument::Sampler(never) => match **never {},
        };
        Self {
            kernel: *launch.kernel,
            slots: launch.arguments.iter().map(slot).collect(),
            geometry: *launch.geometry,
            local_bytes: launch.local_bytes,
        }
    }

    fn group_count(&self) -> usize {
        self.geometry.groups.iter().product()
    }

    /// Runs the groups in any order, on as many threads as are free.
    pub fn spread(&self, pool: &rayon::ThreadPool) {
        match self.group_count() {
            1 => self.run_group(&mut self.worker(), 0),
            count => pool.install(|| {
                (0..count)
                    .into_par_iter()
                    .for_each_init(|| self.worker(), |worker, group| self.run_group(worker, group));
            }),
        }
    }

    /// Runs each group on a thread of its own. The pool's threads might be busy with another launch.
    pub fn together(&self, device: &Device) -> Result {
        // No group starts unless all can, or those that did would wait for the rest.
        let all_started = OnceLock::new();
        std::thread::scope(|scope| {
            let started = (0..self.group_count()).try_for_each(|group| {
                let all_started = &all_started;
                let run = move || {
                    device.occupy(Some(group));
                    if *all_started.wait() {
                        self.run_group(&mut self.worker(), group);
                    }
                };
                Device::thread("ferrule-group").spawn_scoped(scope, run).map(drop).map_err(no_thread)
            });
            all_started.get_or_init(|| started.is_ok());
            started
        })
    }

    fn worker(&self) -> Worker {
        let mut local = vec![Line([0; _]); self.local_bytes.div_ceil(size_of::<Line>())];
        let local_start = Address::of(local.as_mut_ptr());
        let slot = |slot: &Slot| match slot {
            Slot::Pointer(address) => *address,
            Slot::Value(lines) => Address::of(lines.as_ptr()),
            Slot::Local(offset) => local_start + *offset,
        };
        Worker { slots: self.slots.iter().map(slot).collect(), _local: local }
    }

    fn run_group(&self, worker: &mut Worker, group: usize) {
        let Geometry { offset, global, local, groups, .. } = self.geometry;
        let group_id = [group % groups[0], group / groups[0] % groups[1], group / groups[0] / groups[1]];
        let first = [0, 1, 2].map(|axis| offset[axis] + group_id[axis] * local[axis]);
        let mut state = State {
            global_id: first,
            global_size: global,
            group_size: local,
            group_id,
            local_id: [0; 3],
            group_count: groups,
            global_offset: offset,
            sub_group_count: local.iter().product::<usize>() as u32,
            sub_group_id: 0,
            id_in_sub_group: 0,
            sub_group_size: 1,
        };
        let [width, height, depth] = if self.kernel.per_group { [1; 3] } else { local };
        for z in 0..depth {
            for y in 0..height {
                for x in 0..width {
                    state.local_id = [x, y, z];
                    state.global_id = [first[0] + x, first[1] + y, first[2] + z];
                    // SAFETY: the caller registered this function as a kernel and set these arguments for it.
                    unsafe { (self.kernel.entry)(worker.slots.as_ptr().cast(), &state) };
                    state.sub_group_id += 1;
                }
            }
        }
    }
}
