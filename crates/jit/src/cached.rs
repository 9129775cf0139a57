//! A compile as adapters ask for it: through the user's cache, with its time shown to the user.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{LazyLock, Once};
use std::time::{Duration, Instant};
use std::{fs, thread};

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

/// Compiles on another thread, so that this one is free to tell a waiting user what is going on.
fn watched(compile: impl FnOnce() -> Result<Vec<u8>, String> + Send) -> Result<(Vec<u8>, Duration), String> {
    static SPENT_MICROSECONDS: AtomicU64 = AtomicU64::new(0);
    static TOLD: Once = Once::new();
    let (start, (sender, receiver)) = (Instant::now(), mpsc::channel());
    let code = thread::scope(|scope| {
        let compiler = thread::Builder::new().name("ferrule-compile".into()).stack_size(STACK_BYTES);
        compiler
            .spawn_scoped(scope, move || sender.send(compile()))
            .map_err(|error| format!("the compiler's thread could not be started: {error}"))?;
        let spent = Duration::from_micros(SPENT_MICROSECONDS.load(Relaxed));
        let code = receiver.recv_timeout(PATIENCE.saturating_sub(spent)).or_else(|why| {
            if why == RecvTimeoutError::Timeout && io::stderr().is_terminal() {
                let later = if CACHE.is_some() { "; later runs will find them in the cache" } else { "" };
                TOLD.call_once(|| tell_user(format_args!("compiling this program's kernels{later}")));
            }
            receiver.recv()
        });
        code.map_err(|error| error.to_string())?
    })?;
    let time = start.elapsed();
    SPENT_MICROSECONDS.fetch_add(time.as_micros() as u64, Relaxed);
    Ok((code, time))
}

fn dump(folder: &Path, name: &str, key: Key, text: &str) -> io::Result<()> {
    let plain = |letter: char| if letter.is_ascii_alphanumeric() { letter } else { '_' };
    let stem: String = name.chars().take(100).map(plain).collect();
    fs::create_dir_all(folder)?;
    fs::write(folder.join(format!("{stem}-{}.cpp", &key.to_hex()[..8])), text)
}
