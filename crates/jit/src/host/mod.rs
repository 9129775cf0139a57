//! Runs a translated kernel that the host's compiler has built.
//!
//! One thread runs a whole work-group: as a plain loop, or as fibres if its items wait for each other.

mod abi;
mod fibres;
mod float_modes;
mod root_barrier;
mod stacks;

use std::ffi::{CStr, c_void};
use std::io::Write;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::{fmt, io, slice, thread};

use abi::{Descriptor, Group};
use ferrule_support::together::run_together;
use float_modes::DefaultModes;
use libloading::Library;
use root_barrier::RootBarrier;
use stacks::Stacks;

use crate::kernel::SPARE_LOCAL_BYTES;

pub const MAX_GROUP_SIZE: u32 = 4096;
pub const MAX_GRID: [u32; 3] = [i32::MAX as u32; 3];

/// A kernel that needs more gets a stack of its own, since the calling thread's may be small.
const MAX_BORROWED_STACK: u64 = 32 << 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    Load(String),
    /// An `assert` failed. Its text was also written to the standard error.
    Assert(String),
    Trap(String),
    Resources(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Load(why) => write!(f, "cannot load a compiled kernel: {why}"),
            Self::Assert(text) | Self::Trap(text) => write!(f, "a kernel failed: {text}"),
            Self::Resources(why) => write!(f, "cannot run a kernel: {why}"),
        }
    }
}

impl std::error::Error for Error {}

#[derive(Clone)]
pub struct Kernel {
    descriptor: Descriptor,
    _library: Option<Arc<Library>>,
}

// SAFETY: a descriptor points only to code and constants.
unsafe impl Send for Kernel {}
// SAFETY: as above.
unsafe impl Sync for Kernel {}

impl Kernel {
    /// # Safety
    /// The file was compiled from a translation whose entry is `entry`.
    pub unsafe fn load(path: &Path, entry: &str) -> Result<Self, Error> {
        let failed = |error: libloading::Error| Error::Load(error.to_string());
        // SAFETY: a translation has no initializers, and its entry is a descriptor.
        unsafe {
            let library = Library::new(path).map_err(failed)?;
            let descriptor = **library.get::<*const Descriptor>(entry.as_bytes()).map_err(failed)?;
            Ok(Self { descriptor, _library: Some(Arc::new(library)) })
        }
    }

    /// # Safety
    /// `symbol` is a translation's entry, in a library that stays loaded while the kernel is used.
    pub unsafe fn from_symbol(symbol: *const c_void) -> Self {
        // SAFETY: the caller vouches for the symbol.
        Self { descriptor: unsafe { *symbol.cast() }, _library: None }
    }

    /// The last is that of the hidden parameter.
    pub fn parameter_sizes(&self) -> &[u32] {
        // SAFETY: the descriptor's array has that length, and lives as long as the library.
        unsafe {
            slice::from_raw_parts(self.descriptor.parameter_sizes, self.descriptor.parameter_count as usize)
        }
    }

    /// The local memory that the kernel declares itself.
    pub fn local_bytes(&self) -> usize {
        self.descriptor.local_bytes as usize
    }

    pub fn sub_group_size(&self) -> u32 {
        self.descriptor.sub_group_size
    }

    pub fn uses_root_barrier(&self) -> bool {
        self.descriptor.uses_root_barrier
    }

    /// Copies the parameters, so that the launch can run later.
    ///
    /// # Safety
    /// Each of `parameters` points to as many bytes as [`Self::parameter_sizes`] says. The kernel is sound
    /// to run with them, whenever the launch is run.
    pub unsafe fn launch(
        &self,
        grid: [u32; 3],
        group_size: [u32; 3],
        local_bytes: usize,
        parameters: &[*const c_void],
    ) -> Result<Launch, Error> {
        let sizes = self.parameter_sizes();
        let items = group_size.into_iter().fold(1, u32::saturating_mul);
        let groups = grid.into_iter().try_fold(1u64, |product, count| product.checked_mul(count.into()));
        let (1..=MAX_GROUP_SIZE, Some(groups)) = (items, groups) else {
            return Err(Error::Resources(format!(
                "{grid:?} groups of {group_size:?} items are beyond the limits"
            )));
        };
        if parameters.len() != sizes.len() {
            return Err(Error::Resources(format!(
                "it has {} parameters, not {}",
                sizes.len(),
                parameters.len()
            )));
        }
        let (mut arguments, mut starts) = (Vec::new(), Vec::new());
        for (&parameter, &size) in parameters.iter().zip(sizes) {
            // SAFETY: the caller vouches for the size.
            let bytes = unsafe { slice::from_raw_parts(parameter.cast::<u8>(), size as usize) };
            starts.push(arguments.len());
            arguments.extend(bytes.chunks(size_of::<Line>()).map(Line::of));
        }
        Ok(Launch {
            kernel: self.clone(),
            grid,
            group_size,
            groups,
            items,
            local_bytes: local_bytes.saturating_add(self.local_bytes() + SPARE_LOCAL_BYTES),
            arguments,
            starts,
            root_barrier: RootBarrier::new(groups),
        })
    }
}

/// Storage that is aligned for any of OpenCL's types.
#[derive(Clone, Copy)]
#[repr(C, align(128))]
struct Line([u8; 128]);

impl Line {
    fn of(bytes: &[u8]) -> Self {
        let mut line = Self([0; _]);
        line.0[..bytes.len()].copy_from_slice(bytes);
        line
    }
}

/// A kernel with its geometry and arguments. Each of its groups is to be run once.
pub struct Launch {
    kernel: Kernel,
    grid: [u32; 3],
    group_size: [u32; 3],
    groups: u64,
    items: u32,
    local_bytes: usize,
    arguments: Vec<Line>,
    /// The line at which each argument starts.
    starts: Vec<usize>,
    root_barrier: RootBarrier,
}

impl Launch {
    pub fn group_count(&self) -> u64 {
        self.groups
    }

    /// Runs all groups: in turn on this thread, or each on its own if they wait for one another.
    pub fn run(&self) -> Result<(), Error> {
        if !self.kernel.uses_root_barrier() || self.groups == 1 {
            return self.run_groups(0..self.groups);
        }
        self.run_together()
    }

    /// Runs each group on a thread of its own, as a cooperative launch needs.
    pub fn run_together(&self) -> Result<(), Error> {
        let thread = || thread::Builder::new().name("ferrule-group".into());
        run_together(self.groups, thread, |group| self.run_groups(group..group + 1))
            .map_err(|error| Error::Resources(format!("no thread for a group: {error}")))?
    }

    /// Runs some groups in turn on this thread, up to the first that fails. Other threads may run others.
    /// With a root barrier, every group needs a thread of its own.
    pub fn run_groups(&self, groups: Range<u64>) -> Result<(), Error> {
        let result = self.run_each(groups.start..groups.end.min(self.groups));
        if self.kernel.uses_root_barrier() {
            self.root_barrier.leave();
        }
        result
    }

    fn run_each(&self, groups: Range<u64>) -> Result<(), Error> {
        let kernel = &self.kernel.descriptor;
        let no_memory =
            |error: &dyn fmt::Display| Error::Resources(format!("no memory for a group: {error}"));
        let fibres = if kernel.synchronizes {
            self.items
        } else {
            u32::from(kernel.private_bytes > MAX_BORROWED_STACK)
        };
        let stacks = (fibres > 0).then(|| Stacks::new(fibres as usize, kernel.private_bytes as usize));
        let stacks = stacks.transpose().map_err(|error| no_memory(&error))?;

        let mut local_memory = Vec::<Line>::new();
        local_memory
            .try_reserve_exact(self.local_bytes.div_ceil(size_of::<Line>()))
            .map_err(|error| no_memory(&error))?;
        let mut exchange = vec![0; self.items.next_multiple_of(kernel.sub_group_size) as usize];
        let mut scratch = vec![0; fibres.div_ceil(kernel.sub_group_size) as usize];
        let mut message = [0u8; abi::MESSAGE_SIZE];
        let parameters: Vec<_> =
            self.starts.iter().map(|&line| self.arguments[line..].as_ptr().cast()).collect();
        let mut group = Group {
            parameters: parameters.as_ptr(),
            id: [0; 3],
            grid: self.grid,
            size: self.group_size,
            local_memory: local_memory.as_mut_ptr().cast(),
            local_size: self.local_bytes as u64,
            exchange: exchange.as_mut_ptr(),
            scratch: scratch.as_mut_ptr(),
            message: message.as_mut_ptr().cast(),
            wait: fibres::wait,
        };

        let _modes = DefaultModes::set();
        let [width, height, _] = self.grid.map(u64::from);
        for index in groups {
            group.id = [index % width, index / width % height, index / width / height].map(|id| id as u32);
            // SAFETY: whoever made the launch vouched for running it, and the group's buffers are sized for it.
            let status = unsafe {
                match &stacks {
                    Some(stacks) => {
                        fibres::run_group(kernel, &group, stacks, fibres, || self.root_barrier.wait())
                    }
                    None => (kernel.run)(&group, std::ptr::null(), 0),
                }
            };
            if status != abi::DONE {
                return Err(failure(status, &message));
            }
        }
        Ok(())
    }
}

fn failure(status: u32, message: &[u8]) -> Error {
    let text = CStr::from_bytes_until_nul(message).unwrap_or_default().to_string_lossy().into_owned();
    if status != abi::ASSERTED {
        return Error::Trap(text);
    }
    _ = writeln!(io::stderr(), "{text}");
    Error::Assert(text)
}
