//! Runs a launch on the host, with the host kernel of its kernel.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier, OnceLock};

use ferrule_kernels::{Granularity, HostKernel, Machine, Param, State, host_kernels, on_machine};

use super::module::{Entry, Geometry, Globals};
use super::texel::View;
use super::{Error, Gpu, Handle, Result, copy};
use crate::Knobs;

/// The engine's own kernel, and the sizes of its parameters.
const FILL: (&str, [usize; 7]) = ("ferrule_fill", [8, 8, 8, 8, 4, 4, 512]);
/// The alignment that the compiler assumes of dynamic local memory.
const LOCAL_ALIGNMENT: usize = 128;
const CANARY: u8 = 0xa5;
const GROUP_STACK: usize = 128 << 10;

pub(super) struct Launch {
    pub code: Code,
    pub entry: Arc<Entry>,
    pub geometry: Geometry,
    /// Without the offset.
    pub arguments: Vec<Vec<u8>>,
    pub offset: [u32; 3],
    pub units: Range<u32>,
    /// How many of its blocks fit on those multiprocessors at once.
    pub resident: u32,
    pub globals: Globals,
    pub module: Handle,
}

/// An argument of up to eight bytes.
pub(super) fn number(bytes: &[u8]) -> usize {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte))
}

#[derive(Clone, Copy)]
pub(super) enum Code {
    HostKernel(&'static HostKernel),
    Fill,
    /// The entry has code of its own.
    Compiled,
    /// A kernel without a host kernel, under `ANY_KERNEL`.
    Skipped,
}

impl Code {
    /// The error says why the launch cannot run here.
    pub fn find(entry: &Entry, arguments: &[Vec<u8>], knobs: Knobs) -> std::result::Result<Self, String> {
        if entry.code.is_some() {
            return Ok(Self::Compiled);
        }
        let name = entry.name.to_string_lossy();
        let size = |param: &Param| match *param {
            Param::Pointer | Param::Image => 8,
            Param::Local | Param::Sampler => 4,
            Param::Value(size) => size,
        };
        let (code, expected) = match ferrule_kernels::find(&name) {
            Some(host_kernel) => {
                (Self::HostKernel(host_kernel), host_kernel.params.iter().map(size).collect())
            }
            None if name == FILL.0 => (Self::Fill, FILL.1.to_vec()),
            None if knobs.flag("ANY_KERNEL") => return Ok(Self::Skipped),
            None => return Err(format!("the kernel {name} has no host kernel")),
        };
        let sizes: Vec<usize> = arguments.iter().map(Vec::len).collect();
        if sizes != expected {
            return Err(format!(
                "the parameters of {name} have {sizes:?} bytes, and those of its host kernel {expected:?}"
            ));
        }
        Ok(code)
    }
}

/// The arguments of the fill kernel.
struct Fill<'a> {
    address: usize,
    pitch: usize,
    row: usize,
    rows: usize,
    word: usize,
    pattern: Option<&'a [u8]>,
}

impl Launch {
    pub fn typed_arguments(&self) -> impl Iterator<Item = (Param, &[u8])> {
        let params = if let Code::HostKernel(host_kernel) = self.code { host_kernel.params } else { &[] };
        params.iter().copied().zip(self.arguments.iter().map(Vec::as_slice))
    }

    fn fill(&self) -> Fill<'_> {
        let [address, pitch, words, rows, word, period] =
            std::array::from_fn(|index| number(&self.arguments[index]));
        let pattern = self.arguments[6].get(..period * word).filter(|pattern| !pattern.is_empty());
        Fill { address, pitch, row: words * word, rows, word, pattern }
    }

    /// The ranges that the kernel is known to touch.
    pub fn memory(&self) -> Vec<(usize, usize)> {
        if let Code::Fill = self.code {
            let Fill { address, pitch, row, rows, .. } = self.fill();
            return vec![(address, rows.saturating_sub(1) * pitch + row)];
        }
        // One host kernel only reports its second pointer, which may be anything.
        let used = if matches!(self.code, Code::HostKernel(host_kernel) if std::ptr::eq(host_kernel, &host_kernels::ADDRESS))
        {
            1
        } else {
            usize::MAX
        };
        let pointers = self.typed_arguments().take(used).filter(|(param, _)| *param == Param::Pointer);
        pointers.map(|(_, bytes)| (number(bytes), 1)).collect()
    }

    /// Its memory has been checked, and is accessible.
    pub fn run(&self, views: &[(u64, View)], gpu: &'static Gpu) -> Result {
        match self.code {
            Code::HostKernel(host_kernel) => self.run_host_kernel(host_kernel, views, gpu),
            Code::Compiled | Code::Skipped => {
                self.entry.code.as_ref().map_or(Ok(()), |code| code.run(self.geometry, &self.arguments))
            }
            Code::Fill => {
                let Fill { address, pitch, row, rows, word, pattern } = self.fill();
                let aligned = address.is_multiple_of(word) && (rows <= 1 || pitch.is_multiple_of(word));
                let pattern = pattern
                    .filter(|_| aligned && [1, 4, 16].contains(&word))
                    .ok_or(Error::ILLEGAL_ADDRESS)?;
                // SAFETY: every row lies in the range that `memory` gave.
                (0..rows).for_each(|y| unsafe { copy::repeat(address + y * pitch, row, pattern) });
                Ok(())
            }
        }
    }

    fn run_host_kernel(&self, host_kernel: &HostKernel, views: &[(u64, View)], gpu: &'static Gpu) -> Result {
        let groups: usize = self.geometry.grid.iter().map(|&count| count as usize).product();
        let (next, fault) = (AtomicUsize::new(0), OnceLock::new());
        // No more groups run together than would fit on the device.
        let together = if host_kernel.granularity == Granularity::MeetingGroups {
            groups.min(self.resident as usize)
        } else {
            1
        };
        // Making the threads is slow on a busy machine, and must not use up the first group's patience.
        let all_made = Barrier::new(together.max(1));
        let serve = || {
            let mut local = vec![CANARY; self.geometry.shared as usize + 2 * LOCAL_ALIGNMENT];
            let start = local.as_ptr().align_offset(LOCAL_ALIGNMENT);
            let base = NonNull::from(&mut local[start..]).cast();
            all_made.wait();
            loop {
                let index = next.fetch_add(1, Ordering::Relaxed);
                if index >= groups || fault.get().is_some() {
                    break;
                }
                Group { launch: self, index, local: base, views, fault: &fault }
                    .run(host_kernel, gpu.shape.warp);
            }
            if local[start + self.geometry.shared as usize..].iter().any(|&byte| byte != CANARY) {
                gpu.ledger.violation(format_args!("{:?} wrote past its local memory", self.entry.name));
                let _ = fault.set(Error::ILLEGAL_ADDRESS);
            }
        };
        std::thread::scope(|scope| {
            for _ in 1..together {
                std::thread::Builder::new()
                    .stack_size(GROUP_STACK)
                    .spawn_scoped(scope, serve)
                    .expect("a thread for a group");
            }
            serve();
        });
        fault.get().copied().map_or(Ok(()), Err)
    }
}

/// One running work-group.
struct Group<'a> {
    launch: &'a Launch,
    index: usize,
    local: NonNull<u8>,
    views: &'a [(u64, View)],
    fault: &'a OnceLock<Error>,
}

fn position(index: usize, [x, y, _]: [usize; 3]) -> [usize; 3] {
    [index % x, index / x % y, index / x / y]
}

impl Group<'_> {
    fn run(&self, host_kernel: &HostKernel, warp: u32) {
        let Launch { geometry, offset, .. } = self.launch;
        let [count, size, offset] =
            [geometry.grid, geometry.block, *offset].map(|triple| triple.map(|value| value as usize));
        let slot = |(param, bytes): (Param, &[u8])| match param {
            Param::Pointer => number(bytes) as *mut c_void,
            Param::Local => self.local.as_ptr().wrapping_add(number(bytes)).cast(),
            _ => bytes.as_ptr().cast_mut().cast(),
        };
        let slots: Vec<*mut c_void> = self.launch.typed_arguments().map(slot).collect();
        let (group_id, items) = (position(self.index, count), size[0] * size[1] * size[2]);
        let first = [0, 1, 2].map(|axis| offset[axis] + group_id[axis] * size[axis]);
        let mut state = State {
            global_size: [0, 1, 2].map(|axis| count[axis] * size[axis]),
            group_size: size,
            group_id,
            group_count: count,
            global_offset: offset,
            sub_group_count: (items as u32).div_ceil(warp),
            sub_group_size: warp,
            ..State::default()
        };
        on_machine(self, || {
            for item in 0..if host_kernel.is_per_group() { 1 } else { items } {
                let [x, y, z] = position(item, size);
                (state.local_id, state.global_id) = ([x, y, z], [first[0] + x, first[1] + y, first[2] + z]);
                (state.sub_group_id, state.id_in_sub_group) = (item as u32 / warp, item as u32 % warp);
                // SAFETY: there is one slot of the right kind and size for each parameter.
                unsafe { (host_kernel.entry)(slots.as_ptr(), &state) };
            }
        });
    }

    /// Reads through a handle, which must be of the kind that the instruction takes.
    fn read<T: Default>(&self, handle: u64, surface: bool, read: impl FnOnce(&View) -> T) -> T {
        let view = self.views.iter().find(|(known, view)| *known == handle && view.is_surface == surface);
        if view.is_none() {
            self.fault(handle);
        }
        view.map(|(_, view)| read(view)).unwrap_or_default()
    }
}

impl Machine for Group<'_> {
    fn multiprocessor(&self) -> u32 {
        self.launch.units.start + (self.index % self.launch.units.len()) as u32
    }

    fn scratch(&self) -> Option<NonNull<u8>> {
        Some(self.local)
    }

    fn global(&self, symbol: &str) -> Option<NonNull<u8>> {
        NonNull::new(self.launch.globals.get(symbol)?.0 as *mut u8)
    }

    fn cluster_size(&self) -> [u32; 3] {
        self.launch.geometry.cluster.unwrap_or([1; 3])
    }

    fn root_barrier(&self) {
        if !self.launch.geometry.cooperative {
            let _ = self.fault.set(Error::LAUNCH_FAILED);
        }
    }

    fn fault(&self, _address: u64) {
        let _ = self.fault.set(Error::ILLEGAL_ADDRESS);
    }

    fn read_image(&self, image: u64, at: [i32; 2]) -> [u32; 4] {
        self.read(image, true, |view| view.load_clamped(at))
    }

    fn sample_image(&self, image: u64, sampler: u32, at: [f32; 2]) -> [f32; 4] {
        self.read(image, true, |view| view.sample_surface(sampler, at))
    }

    fn fetch_bindless(&self, handle: u64, at: [i32; 2]) -> [f32; 4] {
        self.read_image(handle, at).map(f32::from_bits)
    }

    fn sample_bindless(&self, handle: u64, at: [f32; 2]) -> [f32; 4] {
        self.read(handle, false, |view| view.sample_texture(at))
    }
}
