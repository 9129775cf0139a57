//! Finds a loaded object's images, and redirects its calls.

use std::ffi::{CStr, c_void};
use std::io;
use std::ops::Deref;

use ferrule_support::object::{LoadedObject, read};
use libc::{PF_W, PT_LOAD};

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
        Self::all(|object| object.soname().is_some_and(is_libsycl)).into_iter().next()
    }

    /// Those that are linked to libsycl, and so may have images.
    pub fn clients() -> Vec<Self> {
        Self::all(|object| object.needed().any(is_libsycl))
    }

    pub fn containing(address: usize) -> Option<Self> {
        Self::all(|object| object.holds(address, 1)).pop()
    }

    /// Sends the calls that this object has already bound to the address `old` to `function`.
    ///
    /// # Safety
    /// `function` must do the same job, for as long as the process lives.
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
}

fn is_libsycl(soname: &CStr) -> bool {
    soname.to_bytes().starts_with(b"libsycl.so.")
}

impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        self.bias == other.bias
    }
}
