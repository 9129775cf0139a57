//! The address range of all device memory. It is readable only while the device works, so a host that
//! takes a device pointer for its own crashes, as it would on hardware.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd};
use std::ptr;

/// Of every allocation. It is what textures need.
pub const ALIGNMENT: usize = 512;
pub const PAGE: usize = 4096;
/// How much of a new or freed allocation is spoilt. More would only cost time.
const SPOILT: usize = 64 << 10;

pub struct Arena {
    base: usize,
    length: usize,
    /// Nothing past this was ever handed out.
    top: usize,
    holes: BTreeMap<usize, usize>,
    open: bool,
    /// The file behind it, if other processes may map it.
    file: Option<File>,
}

/// Inaccessible address space.
pub fn reserve(at: usize, length: usize, fixed: bool) -> Option<usize> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    let flags = if fixed { flags | libc::MAP_FIXED } else { flags };
    // SAFETY: a fixed mapping only ever replaces one of the mock's own.
    let address = unsafe { libc::mmap(at as *mut _, length, libc::PROT_NONE, flags, -1, 0) };
    (address != libc::MAP_FAILED).then_some(address as usize)
}

/// Fills the start of an allocation with a pattern, as no driver promises zeros.
///
/// # Safety
/// The range must be writable.
pub unsafe fn spoil(address: usize, size: usize) {
    // SAFETY: the caller vouches for the range.
    unsafe { ptr::write_bytes(address as *mut u8, 0xa5, size.min(SPOILT)) };
}

/// With a gap behind it, so that an overrun never lands in a neighbour.
fn footprint(size: usize) -> usize {
    size.next_multiple_of(ALIGNMENT) + ALIGNMENT
}

impl Arena {
    pub fn new(length: usize, is_shareable: bool) -> Self {
        let base = reserve(0, length, false).expect("address space for device memory");
        let holes = BTreeMap::from([(base + ALIGNMENT, length - ALIGNMENT)]);
        // SAFETY: the descriptor is new, and the mapping replaces only the reservation.
        let file = is_shareable.then(|| unsafe {
            let file = File::from_raw_fd(libc::memfd_create(c"mock-device".as_ptr(), libc::MFD_CLOEXEC));
            file.set_len(length as u64).expect("a file for device memory");
            let flags = libc::MAP_SHARED | libc::MAP_FIXED;
            assert_eq!(
                libc::mmap(base as *mut _, length, libc::PROT_NONE, flags, file.as_raw_fd(), 0) as usize,
                base
            );
            file
        });
        Self { base, length, top: base, holes, open: false, file }
    }

    /// The descriptor of the file that holds `address`, and the offset in it.
    pub fn place_in_file(&self, address: usize) -> Option<(i32, usize)> {
        Some((self.file.as_ref()?.as_raw_fd(), address - self.base))
    }

    pub fn contains(&self, address: usize) -> bool {
        (self.base..self.base + self.length).contains(&address)
    }

    pub fn take(&mut self, size: usize) -> Option<usize> {
        let needed = footprint(size);
        let (&address, &length) = self.holes.iter().find(|(_, length)| **length >= needed)?;
        self.holes.remove(&address);
        if length > needed {
            self.holes.insert(address + needed, length - needed);
        }
        if address + needed > self.top {
            self.top = (address + needed).next_multiple_of(PAGE);
            self.protect(true);
        }
        self.open();
        // SAFETY: the arena is open, and nobody else has the range.
        unsafe { spoil(address, size) };
        Some(address)
    }

    pub fn give_back(&mut self, address: usize, size: usize) {
        let (mut start, mut end) = (address, address + footprint(size));
        let pages = start.next_multiple_of(PAGE)..end / PAGE * PAGE;
        self.open();
        // SAFETY: the arena is open, and the range was this allocation's alone.
        unsafe {
            libc::madvise(pages.start as *mut _, pages.len(), libc::MADV_DONTNEED);
            spoil(address, size);
        }
        end += self.holes.remove(&end).unwrap_or(0);
        if let Some((&before, &length)) = self.holes.range(..start).next_back()
            && before + length == start
        {
            start = before;
        }
        self.holes.insert(start, end - start);
    }

    pub fn open(&mut self) {
        if !self.open {
            self.protect(true);
        }
    }

    pub fn close(&mut self) {
        if self.open {
            self.protect(false);
        }
    }

    fn protect(&mut self, open: bool) {
        let access = if open { libc::PROT_READ | libc::PROT_WRITE } else { libc::PROT_NONE };
        // SAFETY: the range is the arena's own.
        assert_eq!(unsafe { libc::mprotect(self.base as *mut _, self.top - self.base, access) }, 0);
        self.open = open;
    }
}
