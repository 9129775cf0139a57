//! The stacks of a group's fibres, in one mapping that each thread keeps for its next launch.
//!
//! There are no guard pages between them, as Linux allows a process fewer mappings than a large machine has
//! fibres. A kernel cannot recurse, so the translator knows a bound on what it needs.

use std::cell::Cell;
use std::io;
use std::ptr::{null_mut, with_exposed_provenance_mut};

use corosensei::stack::valgrind::ValgrindStackRegistration;
use corosensei::stack::{Stack, StackPointer};

/// For the C library's `printf` and maths, and for a signal handler.
const SPARE: usize = 64 << 10;
/// Keeps the tops of the stacks out of each other's cache sets.
const STAGGER: usize = 5 * 64;

thread_local! {
    static KEPT: Cell<Option<Mapping>> = const { Cell::new(None) };
}

struct Mapping {
    start: *mut libc::c_void,
    size: usize,
}

impl Mapping {
    fn new(size: usize) -> io::Result<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_STACK;
        // SAFETY: a new anonymous mapping affects no other memory.
        let start = unsafe { libc::mmap(null_mut(), size, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the range is the new mapping. Most fibres touch one page, so huge ones would be wasted.
        unsafe { libc::madvise(start, size, libc::MADV_NOHUGEPAGE) };
        Ok(Self { start, size })
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's own, and no fibre runs on it any more.
        unsafe { libc::munmap(self.start, self.size) };
    }
}

pub struct Stacks {
    mapping: Option<Mapping>,
    start: usize,
    stride: usize,
}

impl Stacks {
    pub fn new(count: usize, private_bytes: usize) -> io::Result<Self> {
        // The compiler may keep a second copy of a value while it passes it on.
        let stride = (2 * private_bytes + SPARE).next_multiple_of(4096) + STAGGER;
        let kept = KEPT.try_with(Cell::take).ok().flatten().filter(|mapping| mapping.size >= count * stride);
        let mapping = kept.map_or_else(|| Mapping::new(count * stride), Ok)?;
        Ok(Self { start: mapping.start.expose_provenance(), mapping: Some(mapping), stride })
    }

    /// # Safety
    /// `index` is below the count, no other fibre is on that stack, and `self` outlives the fibre.
    pub unsafe fn get(&self, index: usize) -> FibreStack {
        let pointer = |index: usize| {
            StackPointer::new(self.start + index * self.stride).expect("a mapping is not at 0")
        };
        let (limit, base) = (pointer(index), pointer(index + 1));
        let _registration =
            ValgrindStackRegistration::new(with_exposed_provenance_mut(limit.get()), self.stride);
        FibreStack { base, limit, _registration }
    }
}

impl Drop for Stacks {
    fn drop(&mut self) {
        // A thread that is ending keeps nothing.
        _ = KEPT.try_with(|kept| kept.set(self.mapping.take()));
    }
}

pub struct FibreStack {
    base: StackPointer,
    limit: StackPointer,
    /// Without it valgrind takes a switch to a nearby stack for a return, and all that lies between for dead.
    _registration: ValgrindStackRegistration,
}

// SAFETY: the range is mapped, aligned to 64 bytes, and larger than anything that runs on it can use.
unsafe impl Stack for FibreStack {
    fn base(&self) -> StackPointer {
        self.base
    }

    fn limit(&self) -> StackPointer {
        self.limit
    }
}
