//! Kernels that are functions in the caller's process. Their binary is a table of names and addresses.

use std::ffi::{CStr, CString, c_void};
use std::ops::Range;

use ferrule_kit::abi::UR_RESULT_ERROR_INVALID_BINARY;
use ferrule_kit::backend::{Address, Argument, Geometry, Launch};
use ferrule_kit::{Result, bail, ensure};

use crate::NativeCpu;
use crate::device_info::system_value;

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

/// The kernels in a table, which ends with a null function.
pub fn entries(image: &[u8]) -> Result<Vec<(CString, Entry)>> {
    let mut entries = Vec::new();
    for pair in image.as_chunks().0.as_chunks().0 {
        let [name, function] = pair.map(|word| Address(usize::from_ne_bytes(word)));
        // Another target's image is the likely mistake, and its bytes are not addresses.
        ensure!(
            is_mapped(name) && (function == Address::NULL || is_mapped(function)),
            UR_RESULT_ERROR_INVALID_BINARY,
            "the image is not a table of this process's names and functions"
        );
        // SAFETY: the caller's table holds terminated names, and kernels in the native CPU convention.
        let (name, entry) = unsafe {
            (CStr::from_ptr(name.as_ptr()), std::mem::transmute::<*mut (), Option<Entry>>(function.as_ptr()))
        };
        let Some(entry) = entry else { return Ok(entries) };
        entries.push((name.into(), entry));
    }
    bail!(UR_RESULT_ERROR_INVALID_BINARY, "the table of kernels does not end with a null function")
}

fn is_mapped(Address(address): Address) -> bool {
    let page = Address(address - address % system_value(libc::_SC_PAGESIZE));
    // SAFETY: `mincore` only looks the page up, and writes one byte for it.
    unsafe { libc::mincore(page.as_ptr(), 1, &mut 0) == 0 }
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
    pub fn new(kernel: Kernel, launch: &Launch<NativeCpu>) -> Self {
        let line = |bytes: &[u8]| Line(std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0)));
        let slot = |argument: &Argument<NativeCpu>| match argument {
            Argument::Value(bytes) => Slot::Value(bytes.chunks(size_of::<Line>()).map(line).collect()),
            Argument::Pointer(address) => Slot::Pointer(*address),
            Argument::Local { offset, .. } => Slot::Local(*offset),
            Argument::Buffer(never) | Argument::Image(never) | Argument::Sampler(never) => match **never {},
        };
        Self {
            kernel,
            slots: launch.arguments.iter().map(slot).collect(),
            geometry: *launch.geometry,
            local_bytes: launch.local_bytes,
        }
    }

    pub fn group_count(&self) -> u64 {
        self.geometry.groups.iter().product::<usize>() as u64
    }

    pub fn run_groups(&self, groups: Range<u64>) {
        let mut worker = self.worker();
        groups.for_each(|group| self.run_group(&mut worker, group as usize));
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
