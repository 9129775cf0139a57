//! Finds a loaded object's images, and redirects its calls.

use std::ffi::{CStr, c_void};
use std::ops::Deref;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Release;
use std::{io, ptr};

use ferrule_support::object::{LoadedObject, read};
use libc::{Elf64_Sym, PF_W, PF_X, PT_GNU_RELRO, PT_LOAD};
use object::NativeEndian;
use object::elf::{DT_GNU_HASH, DT_NEEDED, DT_SONAME, DT_STRTAB, DT_SYMTAB, FileHeader64};
use object::read::elf::GnuHashTable;

use super::descriptor::{Descriptor, Image};

const WORD: usize = size_of::<usize>();

/// A loaded object. Like libsycl, this relies on it staying loaded while a SYCL call uses its images.
pub struct Object(LoadedObject);

impl Deref for Object {
    type Target = LoadedObject;

    fn deref(&self) -> &LoadedObject {
        &self.0
    }
}

impl Object {
    fn all(wanted: impl Fn(&Self) -> bool) -> Vec<Self> {
        let mut found = Vec::new();
        LoadedObject::for_each(|object| found.extend(Some(Self(object)).filter(&wanted)));
        let mut info = std::mem::MaybeUninit::uninit();
        // SAFETY: the call only writes `info`. The list can have objects that another thread is still relocating,
        // and `dladdr` waits for that thread, since it takes the linker's lock.
        unsafe { libc::dladdr(is_libsycl as *const c_void, info.as_mut_ptr()) };
        found
    }

    pub fn libsycl() -> Option<Self> {
        Self::all(|object| object.names(DT_SONAME).any(is_libsycl)).into_iter().next()
    }

    /// Those that are linked to libsycl, and so may have images.
    pub fn clients() -> Vec<Self> {
        Self::all(|object| object.names(DT_NEEDED).any(is_libsycl))
    }

    pub fn containing(address: usize) -> Option<Self> {
        Self::all(|object| object.holds(address, 1)).pop()
    }

    fn string(&self, offset: usize) -> Option<&CStr> {
        // SAFETY: the object's own tables give offsets of whole strings.
        self.table(DT_STRTAB)
            .map(|strings| unsafe { CStr::from_ptr(ptr::with_exposed_provenance(strings + offset)) })
    }

    fn names(&self, tag: u32) -> impl Iterator<Item = &CStr> {
        self.dynamic(tag).filter_map(|offset| self.string(offset))
    }

    /// The field of the dynamic symbol table that says where the function `name` is.
    fn value_field(&self, name: &CStr) -> Option<usize> {
        let (hashes, symbols) = (self.table(DT_GNU_HASH)?, self.table(DT_SYMTAB)?);
        let length = self.span(self.segment_at(hashes)?).end - hashes;
        let hashes = self.bytes(hashes, length)?;
        let hashes = GnuHashTable::<FileHeader64<NativeEndian>>::parse(NativeEndian, hashes).ok()?;
        let defined = hashes.symbol_base()..hashes.symbol_table_length(NativeEndian)?;
        let mut symbols = defined.map(|index| symbols + index as usize * size_of::<Elf64_Sym>());
        // SAFETY: the hash table has an entry for each of these symbols.
        let found =
            symbols.find(|&at| self.string(unsafe { read::<Elf64_Sym>(at) }.st_name as usize) == Some(name));
        Some(found? + std::mem::offset_of!(Elf64_Sym, st_value))
    }

    /// The address that the linker gives to whoever asks this object for `name`.
    pub fn export(&self, name: &CStr) -> Option<usize> {
        // SAFETY: the field is in the symbol table.
        self.value_field(name).map(|field| self.bias.wrapping_add(unsafe { read(field) }))
    }

    /// Makes the linker give `function` in place of `name` from now on. A library that is loaded later binds to
    /// libsycl before any that Ferrule could add, and runs its constructors at once, so nothing else reaches it.
    ///
    /// # Safety
    /// `function` must do the job of `name`, for as long as the process lives.
    pub unsafe fn redirect_export(&self, name: &CStr, function: usize) -> io::Result<()> {
        let field = self.value_field(name).ok_or(io::ErrorKind::NotFound)?;
        // SAFETY: the caller's promise.
        unsafe { self.write(field, function.wrapping_sub(self.bias)) }
    }

    /// Does the same for the calls that this object has already bound to the address `old`.
    ///
    /// # Safety
    /// As for [`Self::redirect_export`].
    pub unsafe fn redirect_import(&self, old: usize, function: usize) -> io::Result<()> {
        // SAFETY: the caller's promise.
        self.words(false)
            .filter(|&(_, word)| word == old)
            .try_for_each(|(slot, _)| unsafe { self.write(slot, function) })
    }

    /// Each word of its initialised data, with its address.
    fn words(&self, with_constants: bool) -> impl Iterator<Item = (usize, usize)> {
        let data =
            self.segments(PT_LOAD).filter(move |segment| with_constants || segment.p_flags & PF_W != 0);
        let spans = data.map(|segment| self.span(segment));
        let addresses =
            spans.flat_map(|span| (span.start.next_multiple_of(WORD)..span.end / WORD * WORD).step_by(WORD));
        // SAFETY: the address is aligned and in a segment.
        addresses.map(|address| (address, unsafe { read(address) }))
    }

    /// Its images, in one list for each descriptor. Nothing names a descriptor, so they are known by their form.
    pub fn images(&self) -> Vec<Vec<Image>> {
        // Data with pointers needs relocating, and so is in a writable segment, unless the object cannot move.
        let candidates = self.words(self.bias == 0).filter(|&(address, word)| {
            Descriptor::may_start_with(word) && self.holds(address, size_of::<Descriptor>())
        });
        // SAFETY: the object holds the descriptor's bytes, and any bytes are valid for its fields.
        let images =
            |(address, _)| unsafe { read::<Descriptor>(address).images(|at, size| self.holds(at, size)) };
        candidates.filter_map(images).collect()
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

fn is_libsycl(soname: &CStr) -> bool {
    soname.to_bytes().starts_with(b"libsycl.so.")
}

impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        self.bias == other.bias
    }
}
