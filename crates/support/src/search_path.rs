//! Where the dynamic linker looks for libraries.
//!
//! `LD_LIBRARY_PATH=/opt/lib:$LD_LIBRARY_PATH` often leaves an empty entry, which means the current
//! directory. The linker cannot be told to skip it, so in that case we make its search ourselves.

use std::ffi::{CStr, OsStr, c_char, c_int, c_uint, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const RTLD_DL_LINKMAP: c_int = 2;

/// glibc's `Dl_serinfo`. The entries go on past the end of the struct.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct SearchInfo {
    size: usize,
    count: c_uint,
    entries: [SearchEntry; 0],
}

#[repr(C)]
#[derive(Clone, Copy)]
struct SearchEntry {
    directory: *const c_char,
    flags: c_uint,
}

/// The files called `name` that the linker would try, in its order, less those in relative
/// directories. `None` if it searches no relative directory, and so can be left to it.
pub fn without_current_directory(name: &str) -> Option<Vec<PathBuf>> {
    let directories = directories()?;
    directories.iter().any(|directory| directory.is_relative()).then(|| files_in(directories, name))
}

/// The files called `name` that the linker would try, in its order, less those in relative directories.
pub fn on_search_path(name: &str) -> Vec<PathBuf> {
    files_in(directories().unwrap_or_default(), name)
}

fn files_in(mut directories: Vec<PathBuf>, name: &str) -> Vec<PathBuf> {
    // The cache is consulted just before the system's directories, which end the list.
    let own = directories.iter().rposition(|directory| directory.is_relative() || !is_system(directory));
    let system = directories.split_off(own.map_or(0, |last| last + 1));
    let cache = std::fs::read("/etc/ld.so.cache").unwrap_or_default();
    let files = (directories.iter().map(|directory| directory.join(name)))
        .chain(cached(&cache, name).unwrap_or_default())
        .chain(system.iter().map(|directory| directory.join(name)));
    files.filter(|file| file.is_absolute() && file.is_file()).collect()
}

fn is_system(directory: &Path) -> bool {
    let directory = directory.to_string_lossy();
    matches!(directory.trim_start_matches("/usr"), "/lib" | "/lib64") || directory.ends_with("-linux-gnu")
}

/// The directory of the shared library that this code is linked into. Not for use in a program.
pub fn own_directory() -> Option<PathBuf> {
    let mut origin = [0; 2 * libc::PATH_MAX as usize];
    // SAFETY: the origin is at most the current directory and a path, each within PATH_MAX.
    let status = unsafe { libc::dlinfo(own_object()?, libc::RTLD_DI_ORIGIN, origin.as_mut_ptr().cast()) };
    CStr::from_bytes_until_nul(&origin).ok().filter(|_| status == 0).map(to_path)
}

/// The linker's handle for the library or program that holds this code.
fn own_object() -> Option<*mut c_void> {
    let (mut info, mut object) = (MaybeUninit::uninit(), std::ptr::null_mut());
    // SAFETY: both outputs are valid for writes.
    let found = unsafe {
        libc::dladdr1(own_object as *const c_void, info.as_mut_ptr(), &mut object, RTLD_DL_LINKMAP)
    };
    (found != 0).then_some(object)
}

/// The search list that `dlopen` uses when this code calls it.
fn directories() -> Option<Vec<PathBuf>> {
    let object = own_object()?;
    let mut sizes = SearchInfo::default();
    // SAFETY: the request writes only the size and the count.
    if unsafe { libc::dlinfo(object, libc::RTLD_DI_SERINFOSIZE, (&raw mut sizes).cast()) } != 0 {
        return None;
    }
    let mut buffer = vec![sizes; sizes.size.div_ceil(size_of::<SearchInfo>()) + 1];
    let info = buffer.as_mut_ptr();
    // SAFETY: the buffer has the size that the linker asked for, and starts with that size and count.
    // The linker then fills in `count` entries, whose names are C strings in the same buffer.
    unsafe {
        (libc::dlinfo(object, libc::RTLD_DI_SERINFO, info.cast()) == 0).then(|| {
            let entries: &[SearchEntry] =
                std::slice::from_raw_parts((&raw const (*info).entries).cast(), sizes.count as usize);
            entries.iter().map(|entry| to_path(CStr::from_ptr(entry.directory))).collect()
        })
    }
}

/// The files that `ldconfig`'s cache lists for `name`, best first.
fn cached(cache: &[u8], name: &str) -> Option<Vec<PathBuf>> {
    const MAGIC: &[u8] = b"glibc-ld.so.cache1.1";
    const HEADER_SIZE: usize = 48;
    const ENTRY_SIZE: usize = 24;

    // Before glibc 2.32 a table in an older format comes first.
    let cache = &cache[cache.windows(MAGIC.len()).position(|window| window == MAGIC)?..];
    let number = |bytes: &[u8], at| Some(u32::from_ne_bytes(*bytes.get(at..)?.first_chunk()?) as usize);
    let text = |entry, at| CStr::from_bytes_until_nul(cache.get(number(entry, at)?..)?).ok();
    let entries = cache.get(HEADER_SIZE..)?.chunks_exact(ENTRY_SIZE).take(number(cache, MAGIC.len())?);
    // An entry is flags, name, file, an unused word, and the processor features that the file needs.
    let files = entries
        .filter(|entry| text(entry, 4).is_some_and(|key| key.to_bytes() == name.as_bytes()))
        .filter(|entry| entry[16..] == [0; 8])
        .filter_map(|entry| text(entry, 8).map(to_path));
    Some(files.collect())
}

fn to_path(text: &CStr) -> PathBuf {
    OsStr::from_bytes(text.to_bytes()).into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_system_cache_and_directories_are_read() {
        let files = cached(&std::fs::read("/etc/ld.so.cache").unwrap(), "libc.so.6").unwrap();
        assert!(files.iter().any(|file| file.is_absolute() && file.is_file()), "{files:?}");
        assert!(is_system(directories().unwrap().last().unwrap()));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn fuzz_cache(words in prop::collection::vec(prop_oneof![0..200_u32, any::<u32>()], 0..64)) {
            let mut cache = b"glibc-ld.so.cache1.1".to_vec();
            cache.extend(words.iter().flat_map(|word| word.to_ne_bytes()));
            prop_assert!(cached(&cache, "").unwrap_or_default().len() <= words.len() / 6);
        }
    }
}
