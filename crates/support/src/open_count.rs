//! Whether anybody else has opened a library.
//!
//! glibc counts the `dlopen` calls for each library in its link map, which is also the handle. No function
//! gives that count and its place differs between versions, so it is found by watching which word a call raises.

use std::ffi::c_char;
use std::ptr::with_exposed_provenance_mut;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use crate::library::Library;

/// In every glibc the count lies within this much of the link map, and the link map is larger.
const SEARCHED_WORDS: usize = 1024 / size_of::<u32>();

pub struct OpenCount {
    total: Option<&'static AtomicU32>,
    own: u32,
}

impl OpenCount {
    /// For a library that has been opened once here. It must be called once only.
    pub fn of(library: Library) -> Self {
        Self { total: find_count(library), own: 2 }
    }

    /// All the opens so far, if the dynamic linker tells.
    pub fn total(&self) -> Option<u32> {
        self.total.map(|word| word.load(Relaxed))
    }

    /// The opens that were made here, or in a call of [`Self::excuse`].
    pub fn own(&self) -> u32 {
        self.own
    }

    /// Makes a call in which the library may open itself once. Any further open meanwhile is another thread's.
    pub fn excuse<T>(&mut self, call: impl FnOnce() -> T) -> T {
        let before = self.total();
        let outcome = call();
        self.own += u32::from(self.total() > before);
        outcome
    }
}

/// It opens the library again.
fn find_count(library: Library) -> Option<&'static AtomicU32> {
    let map = with_exposed_provenance_mut::<u32>(library.handle());
    // SAFETY: the library is never closed, so its link map stays, and that is aligned.
    let words: [_; SEARCHED_WORDS] =
        std::array::from_fn(|index| unsafe { AtomicU32::from_ptr(map.add(index)) });
    let before = words.map(|word| word.load(Relaxed));
    // SAFETY: a link map's second field is its file's name. With RTLD_NOLOAD no code runs.
    unsafe { libc::dlopen(map.cast::<*const c_char>().add(1).read(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
    let mut raised = words.into_iter().zip(before).filter(|(word, before)| word.load(Relaxed) != *before);
    raised.next().filter(|_| raised.next().is_none()).map(|(word, _)| word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_user_shows_unless_it_is_excused() {
        // SAFETY: the library is part of glibc.
        let open = || unsafe { Library::open(&["libresolv.so.2"]) }.unwrap();
        let mut count = OpenCount::of(open());
        count.excuse(open);
        assert_eq!(count.total(), Some(count.own()));
        open();
        assert_eq!(count.total(), Some(count.own() + 1));
        count.excuse(|| [open(), open()]);
        assert_eq!(count.total(), Some(count.own() + 2));
    }
}
