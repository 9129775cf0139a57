//! A path for code that exists only in memory, since the temporary folder may forbid running what is in it.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// Calls `open` with the path of a file that holds `bytes`.
pub fn with_memory_file<T>(bytes: &[u8], open: impl FnOnce(&Path) -> T) -> io::Result<T> {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"ferrule-kernel".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, and nothing else owns it.
    let mut file = unsafe { File::from_raw_fd(descriptor) };
    file.write_all(bytes)?;
    // The dynamic linker takes a path that it has seen for the same library, and descriptors are reused. So
    // the file's own number is spelled into the path, in steps that lead nowhere.
    let steps = format!("{:b}", file.metadata()?.ino()).replace('0', "/").replace('1', "./");
    Ok(open(format!("/proc/self/fd/{steps}{}", file.as_raw_fd()).as_ref()))
}
