//! Logs that `UR_LOG_<NAME>` configures, and messages that the user always sees.

mod level;
mod settings;

use std::ffi::{CString, c_void};
use std::fmt::Display;
use std::fs::File;
use std::io::Write;
use std::mem::ManuallyDrop;
use std::os::fd::{FromRawFd, IntoRawFd, RawFd};
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use arc_swap::ArcSwapOption;
use ferrule_abi::*;

pub use self::level::Level;
use self::settings::{LogSettings, Output};
use crate::env;
use crate::exception::call_catching;
pub use crate::text::{as_text, quoted};

/// One component's log. Each message is one unbuffered write, so none is lost in a crash.
pub struct Log {
    name: String,
    level: Level,
    with_source_line: bool,
    /// Never closed, since messages arrive from static destructors.
    stream: RawFd,
    callback_level: AtomicU8,
    /// The function, and the address of its user data. It has no lock, which a forked child could inherit.
    callback: ArcSwapOption<(ur_logger_callback_t, usize)>,
}

impl Log {
    /// The log that `UR_LOG_<NAME>` configures, `name` being in any case. It is quiet by default.
    pub fn from_env(name: &str) -> Self {
        Self::from_env_or(name, Level::Quiet)
    }

    /// As [`Self::from_env`], with the level to use when the variable gives none.
    pub fn from_env_or(name: &str, level: Level) -> Self {
        let name = name.to_uppercase();
        let variable = format!("UR_LOG_{name}");
        let settings =
            LogSettings::parse(&env::text(&variable).unwrap_or_default()).unwrap_or_else(|problem| {
                tell_user(format_args!("{variable} is ignored: {problem}"));
                LogSettings::default()
            });
        Self::new(name, settings, level)
    }

    fn new(name: String, settings: LogSettings, default_level: Level) -> Self {
        let stream = match settings.output {
            Output::Stdout => libc::STDOUT_FILENO,
            // Appending lets several logs and processes share a file.
            Output::File(path) if !env::is_privileged() => {
                match File::options().append(true).create(true).open(&path) {
                    Ok(file) => file.into_raw_fd(),
                    Err(error) => {
                        tell_user(format_args!(
                            "UR_LOG_{name}: cannot write to {path:?}, so using stderr: {error}"
                        ));
                        libc::STDERR_FILENO
                    }
                }
            }
            Output::File(_) | Output::Stderr => libc::STDERR_FILENO,
        };
        Self {
            name,
            level: settings.level.unwrap_or(default_level),
            with_source_line: settings.with_source_line,
            stream,
            callback_level: AtomicU8::new(Level::Quiet as u8),
            callback: ArcSwapOption::empty(),
        }
    }

    /// Also sends messages of `level` and above to `callback`.
    ///
    /// # Safety
    /// `callback` must be callable with `user_data`, from any thread, until it is replaced.
    pub unsafe fn set_callback(&self, callback: ur_logger_callback_t, user_data: *mut c_void, level: Level) {
        self.callback.store(Some(Arc::new((callback, user_data.expose_provenance()))));
        self.set_callback_level(level);
    }

    pub fn set_callback_level(&self, level: Level) {
        self.callback_level.store(level as u8, Relaxed);
    }

    /// Whether a message of this level would go anywhere.
    #[inline]
    pub fn enabled(&self, level: Level) -> bool {
        level != Level::Quiet && (level >= self.level || self.calls_back(level))
    }

    fn calls_back(&self, level: Level) -> bool {
        level as u8 >= self.callback_level.load(Relaxed)
    }

    #[inline]
    #[track_caller]
    pub fn write(&self, level: Level, message: impl Display) {
        if self.enabled(level) {
            self.emit(level, &message, Location::caller());
        }
    }

    #[cold]
    fn emit(&self, level: Level, message: &dyn Display, source: &Location<'_>) {
        let source = if self.with_source_line {
            format!(" <{}:{}>", source.file(), source.line())
        } else {
            String::new()
        };
        let line = format!("<{}>[{}]: {}{source}\n", self.name, level.label(), as_text(message));
        if level >= self.level {
            write_to(self.stream, &line);
        }
        let (callback, user_data) = self.callback.load().as_deref().copied().unwrap_or_default();
        if let (Some(callback), true, Ok(line)) = (callback, self.calls_back(level), CString::new(line)) {
            let user_data = std::ptr::with_exposed_provenance_mut(user_data);
            let level = std::ptr::without_provenance_mut(level as usize);
            // SAFETY: `set_callback`'s caller vouched for the function and its data.
            let outcome =
                unsafe { call_catching(callback as _, [level, line.as_ptr().cast_mut().cast(), user_data]) };
            outcome.unwrap_or_else(|exception| exception.report("a logger callback"));
        }
    }
}

/// Prints `ferrule: MESSAGE` on stderr, whatever the log levels. Unlike `eprintln!` it never panics.
pub fn tell_user(message: impl Display) {
    write_to(libc::STDERR_FILENO, &format!("ferrule: {}\n", as_text(message)));
}

fn write_to(stream: RawFd, line: &str) {
    // SAFETY: the descriptor is only borrowed for this write, and is not closed.
    let mut stream = ManuallyDrop::new(unsafe { File::from_raw_fd(stream) });
    // A closed or full stream loses the message, and must cost the host program nothing more.
    let _ = stream.write_all(line.as_bytes());
}

#[cfg(test)]
mod tests {
    use std::ffi::{CStr, c_char};

    use super::*;

    fn log(settings: &str) -> Log {
        Log::new("TEST".into(), LogSettings::parse(settings).unwrap(), Level::Quiet)
    }

    #[test]
    fn a_file_gets_messages_from_its_level_up_as_text() {
        let file = tempfile::Builder::new().prefix("a b,c:d").tempfile().unwrap();
        let log = log(&format!("level:info;output:file,{}", file.path().display()));
        log.write(Level::Debug, "dropped");
        log.write(Level::Warning, "100%s \x1b[2J\0\n<TEST>[ERROR]: forged\n");
        assert_eq!(
            std::fs::read_to_string(file.path()).unwrap(),
            "<TEST>[WARNING]: 100%s \\u{1b}[2J\\u{0}\n  <TEST>[ERROR]: forged\n"
        );
    }

    #[test]
    fn a_callback_has_its_own_level_and_outlasts_a_full_stream() {
        unsafe extern "C" fn collect(level: Raw<ur_logger_level_t>, line: *const c_char, seen: *mut c_void) {
            // SAFETY: the test passes its string, and the log a C string.
            unsafe {
                *seen.cast::<String>() += &format!("{} {}", level.0, CStr::from_ptr(line).to_string_lossy())
            };
        }
        let (log, mut seen) = (log("level:error;output:file,/dev/full"), String::new());
        // SAFETY: `seen` outlives the log's last message.
        unsafe { log.set_callback(Some(collect), (&raw mut seen).cast(), Level::Info) };
        assert!(log.enabled(Level::Info) && !log.enabled(Level::Debug));
        log.write(Level::Info, "first");
        log.set_callback_level(Level::Error);
        log.write(Level::Warning, "dropped");
        log.write(Level::Error, "second");
        assert_eq!(seen, "1 <TEST>[INFO]: first\n3 <TEST>[ERROR]: second\n");
    }
}
