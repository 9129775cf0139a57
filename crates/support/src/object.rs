//! The program and its libraries as they lie in memory.

use std::ffi::{CStr, CString, OsStr, c_int, c_void};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Release;
use std::{io, ptr, slice};

use libc::{Elf64_Phdr, PF_W, PF_X, PT_DYNAMIC, PT_GNU_RELRO, PT_LOAD, dl_phdr_info};
use object::elf::{DT_NEEDED, DT_NULL, DT_SONAME, DT_STRSZ, DT_STRTAB};

const WORD: usize = size_of::<usize>();

/// A loaded object. What it lends out is valid only while it stays loaded.
pub struct LoadedObject {
    /// The program's own is empty.
    pub file: CString,
    /// What is added to the addresses in its file. It is zero for a program that is not position-independent.
    pub bias: usize,
    segments: Vec<Elf64_Phdr>,
}

/// Gives the first answer of `visit`. No object is unloaded meanwhile.
fn visit_objects<T>(mut visit: impl FnMut(&dl_phdr_info) -> Option<T>) -> Option<T> {
    type Visit<'a> = &'a mut dyn FnMut(&dl_phdr_info) -> bool;
    unsafe extern "C" fn each(info: *mut dl_phdr_info, _: usize, visit: *mut c_void) -> c_int {
        // SAFETY: the linker describes a loaded object, and passes on the visitor below.
        unsafe { (*visit.cast::<Visit>())(&*info) }.into()
    }
    let mut found = None;
    let mut is_last: Visit = &mut |info| {
        found = visit(info);
        found.is_some()
    };
    // SAFETY: `each` gets the visitor that it expects.
    unsafe { libc::dl_iterate_phdr(Some(each), (&raw mut is_last).cast()) };
    found
}

impl LoadedObject {
    /// Gives the first answer of `visit`, which sees the program first. No object is unloaded meanwhile.
    pub fn find_map<T>(mut visit: impl FnMut(Self) -> Option<T>) -> Option<T> {
        visit_objects(|info| {
            // SAFETY: the linker gives each object's name and its program headers.
            let (name, segments) = unsafe {
                (
                    CStr::from_ptr(info.dlpi_name),
                    slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()),
                )
            };
            visit(Self { file: name.into(), bias: info.dlpi_addr as usize, segments: segments.to_vec() })
        })
    }

    /// As [`Self::find_map`], for every object.
    pub fn for_each(mut visit: impl FnMut(Self)) {
        Self::find_map(|object| {
            visit(object);
            None::<()>
        });
    }

    pub fn path(&self) -> &Path {
        OsStr::from_bytes(self.file.to_bytes()).as_ref()
    }

    pub fn is_program(&self) -> bool {
        self.file.is_empty()
    }

    pub fn segments(&self, kind: u32) -> impl Iterator<Item = &Elf64_Phdr> {
        self.segments.iter().filter(move |segment| segment.p_type == kind)
    }

    /// The part of a segment that comes from the file.
    pub fn span(&self, segment: &Elf64_Phdr) -> Range<usize> {
        let start = self.bias.wrapping_add(segment.p_vaddr as usize);
        start..start + segment.p_filesz as usize
    }

    pub fn segment_at(&self, address: usize) -> Option<&Elf64_Phdr> {
        self.segments(PT_LOAD).find(|segment| self.span(segment).contains(&address))
    }

    pub fn holds(&self, address: usize, size: usize) -> bool {
        self.segment_at(address).is_some_and(|segment| size <= self.span(segment).end - address)
    }

    pub fn bytes(&self, address: usize, size: usize) -> Option<&[u8]> {
        // SAFETY: the bytes lie in one segment.
        self.holds(address, size)
            .then(|| unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(address), size) })
    }

    /// Its segments that cannot be written.
    pub fn constants(&self) -> impl Iterator<Item = &[u8]> {
        let spans = self
            .segments(PT_LOAD)
            .filter(|segment| segment.p_flags & PF_W == 0)
            .map(|segment| self.span(segment));
        spans.filter_map(|span| self.bytes(span.start, span.len()))
    }

    /// The values of the dynamic section's entries with this tag.
    fn dynamic(&self, tag: u32) -> impl Iterator<Item = usize> {
        let entries = self.segments(PT_DYNAMIC).flat_map(|segment| self.span(segment).step_by(2 * WORD));
        // SAFETY: the segment is loaded, and is an array of tags and values.
        let entries = entries.map(|entry| unsafe { read::<[usize; 2]>(entry) });
        let entries = entries.take_while(|entry| entry[0] != DT_NULL as usize);
        entries.filter(move |entry| entry[0] == tag as usize).map(|entry| entry[1])
    }

    /// The address of a table. The linker adds the bias only where the dynamic section is writable.
    pub(crate) fn table(&self, tag: u32) -> Option<usize> {
        let value = self.dynamic(tag).next()?;
        [value, self.bias.wrapping_add(value)].into_iter().find(|&address| self.holds(address, 1))
    }

    /// The names of all that it imports, exports and needs, each followed by a NUL.
    pub fn strings(&self) -> &[u8] {
        let strings = || self.bytes(self.table(DT_STRTAB)?, self.dynamic(DT_STRSZ).next()?);
        strings().unwrap_or_default()
    }

    pub fn soname(&self) -> Option<&CStr> {
        string_at(self.strings(), self.dynamic(DT_SONAME).next()?)
    }

    /// The SONAMEs of the libraries that it is linked to.
    pub fn needed(&self) -> impl Iterator<Item = &CStr> {
        let strings = self.strings();
        self.dynamic(DT_NEEDED).filter_map(move |offset| string_at(strings, offset))
    }

    /// Changes a word, even on a page that is read-only.
    ///
    /// # Safety
    /// The address must be aligned, and whoever reads the word must be able to use either value.
    pub unsafe fn write(&self, address: usize, value: usize) -> io::Result<()> {
        let flags = self.segment_at(address).ok_or(io::ErrorKind::NotFound)?.p_flags;
        // SAFETY: the call takes no pointer.
        let size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let page = address / size * size;
        let is_sealed = self.segments(PT_GNU_RELRO).any(|relro| {
            let start = self.span(relro).start;
            (start / size..(start + relro.p_memsz as usize) / size).contains(&(page / size))
        });
        let usual = libc::PROT_READ | if flags & PF_X == 0 { 0 } else { libc::PROT_EXEC };
        let protect = |protection| {
            let is_writable = flags & PF_W != 0 && !is_sealed;
            // SAFETY: the page is the object's, and loses no access that it had.
            let failed =
                !is_writable && unsafe { libc::mprotect(page as *mut c_void, size, protection) } != 0;
            if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
        };
        protect(usual | libc::PROT_WRITE)?;
        // SAFETY: the word is aligned and now writable.
        unsafe { AtomicUsize::from_ptr(ptr::with_exposed_provenance_mut(address)) }.store(value, Release);
        protect(usual)
    }
}

/// The string that begins at this offset in a string table.
pub(crate) fn string_at(strings: &[u8], offset: usize) -> Option<&CStr> {
    CStr::from_bytes_until_nul(strings.get(offset..)?).ok()
}

/// # Safety
/// The address must be aligned and readable. The program's own threads may be writing there.
pub unsafe fn read<T: Copy>(address: usize) -> T {
    // SAFETY: the caller's promise.
    unsafe { ptr::with_exposed_provenance::<T>(address).read_volatile() }
}
