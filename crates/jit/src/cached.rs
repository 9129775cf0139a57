//! A compile as adapters ask for it: through the user's cache, with its time shown to the user.

use std::io::{self, IsTerminal};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{LazyLock, Once};
use std::time::{Duration, Instant};
use std::{fs, thread};

use corosensei::stack::DefaultStack;
use ferrule_support::env;
use ferrule_support::log::tell_user;

use crate::cache::{Cache, Key};
use crate::compiler::Compiler;

const DUMP_VARIABLE: &str = "FERRULE_DUMP_KERNELS";

/// How long a process compiles before it says why it is slow.
const PATIENCE: Duration = Duration::from_secs(3);

/// Compilers recurse deeply, and the caller's thread may have a small stack.
const STACK_BYTES: usize = 64 << 20;

static CACHE: LazyLock<Option<Cache>> = LazyLock::new(|| {
    Cache::from_env().unwrap_or_else(|why| {
        tell_user(format_args!("compiled kernels are not kept, as {why}"));
        None
    })
});

/// The code of the kernel `name`. The error has the compiler's messages.
pub fn compile(compiler: &dyn Compiler, name: &str, source: &str) -> Result<Vec<u8>, String> {
    // The source holds all that the module, its constants, its options and the translator contribute.
    let key = Key::of([env!("CARGO_PKG_VERSION"), compiler.identity(), source]);
    if let Some(folder) = env::trusted(DUMP_VARIABLE) {
        // The note comes last, so that line numbers are those of the compiler's messages.
        let text = format!("{source}\n// The kernel {name:?}, for {:?}\n", compiler.identity());
        if let Err(error) = dump(folder.as_ref(), name, key, &text) {
            tell_user(format_args!("{DUMP_VARIABLE}: cannot write to {folder:?}: {error}"));
        }
    }
    if let Some(code) = CACHE.as_ref().and_then(|cache| cache.load(key)) {
        return Ok(code);
    }
    let (code, time) = watched(|| compiler.compile(source))?;
    ferrule_layers::note_compile(name, time);
    // A full disk or a read-only folder only means that the next run compiles again.
    _ = CACHE.as_ref().map(|cache| cache.store(key, &code));
    Ok(code)
}

/// Compiles on the caller's thread. The caller may be a library's initializer, and while that holds the dynamic
/// linker's lock, no other thread can load a compiler.
fn watched(compile: impl FnOnce() -> Result<Vec<u8>, String>) -> Result<(Vec<u8>, Duration), String> {
    static SPENT_MICROSECONDS: AtomicU64 = AtomicU64::new(0);
    let stack =
        DefaultStack::new(STACK_BYTES).map_err(|error| format!("no stack for the compiler: {error}"))?;
    let spent = Duration::from_micros(SPENT_MICROSECONDS.load(Relaxed));
    let (start, _notice) = (Instant::now(), tell_after(PATIENCE.saturating_sub(spent)));
    // A panic cannot unwind from one stack to another.
    let code = corosensei::on_stack(stack, || catch_unwind(AssertUnwindSafe(compile)));
    let code = code.unwrap_or_else(|panic| resume_unwind(panic))?;
    let time = start.elapsed();
    SPENT_MICROSECONDS.fetch_add(time.as_micros() as u64, Relaxed);
    Ok((code, time))
}

/// Tells a user at a terminal what is going on, once, unless the result is dropped within `delay`.
fn tell_after(delay: Duration) -> Option<Sender<()>> {
    static TOLD: Once = Once::new();
    if TOLD.is_completed() || !io::stderr().is_terminal() {
        return None;
    }
    let (sender, receiver) = mpsc::channel();
    let tell = move || {
        if receiver.recv_timeout(delay) == Err(RecvTimeoutError::Timeout) {
            let later = if CACHE.is_some() { "; later runs will find them in the cache" } else { "" };
            TOLD.call_once(|| tell_user(format_args!("compiling this program's kernels{later}")));
        }
    };
    thread::Builder::new().name("ferrule-notice".into()).spawn(tell).ok().map(|_| sender)
}

fn dump(folder: &Path, name: &str, key: Key, text: &str) -> io::Result<()> {
    let plain = |letter: char| if letter.is_ascii_alphanumeric() { letter } else { '_' };
    let stem: String = name.chars().take(100).map(plain).collect();
    fs::create_dir_all(folder)?;
    fs::write(folder.join(format!("{stem}-{}.cpp", &key.to_hex()[..8])), text)
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use super::*;

    #[test]
    fn a_compiler_runs_on_the_callers_thread_with_a_deep_stack() {
        let caller = thread::Builder::new().stack_size(128 << 10).spawn(|| {
            let id = thread::current().id();
            let compile = || Ok(vec![black_box([7; 4 << 20])[0], u8::from(thread::current().id() == id)]);
            assert_eq!(watched(compile).unwrap().0, [7, 1]);
            assert!(catch_unwind(|| watched(|| panic!("a bug"))).is_err());
        });
        caller.unwrap().join().unwrap();
    }
}
