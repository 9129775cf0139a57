//! Tells a trace that Ferrule wrote from a user's file, so that only a trace is ever replaced.

use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

/// A trace with no events.
pub const EMPTY: &[u8] = b"[]\n";

/// How a trace with events starts, with its numbers left out. The first event is always a call.
const START: &[u8] = b"[\n{\"ph\":\"X\",\"cat\":\"call\",\"ts\":,\"dur\":,\"pid\":,\"tid\":,\"name\":\"";

/// Opens the trace at `path` for reading and writing, and makes an empty file if there is none.
pub fn open(path: &Path) -> io::Result<File> {
    // Without O_NONBLOCK, opening a pipe could wait for ever.
    let file =
        File::options().read(true).write(true).create(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    check(&file).map(|()| file)
}

/// Fails unless `file` is empty or holds a trace of Ferrule's.
pub fn check(file: &File) -> io::Result<()> {
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut head = [0; 256];
    let length = file.read_at(&mut head, 0)?;
    if is_trace(&head[..length]) {
        Ok(())
    } else {
        Err(io::Error::other("it is not a trace of Ferrule's, so it is left as it is"))
    }
}

fn is_trace(head: &[u8]) -> bool {
    let shape: Vec<u8> = head.iter().copied().filter(|byte| !b"0123456789.".contains(byte)).collect();
    let is_entry_point = |name: &[u8]| name.starts_with(b"ur") || name.starts_with(b"ferrule");
    head.is_empty() || head == EMPTY || shape.strip_prefix(START).is_some_and(is_entry_point)
}
