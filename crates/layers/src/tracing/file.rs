//! A trace in Chrome's JSON format, which Perfetto opens.
//!
//! Each flush locks the file, writes over the closing bracket and adds a new one. So the file is
//! valid JSON after a crash too, and any number of adapters and processes can share it.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::OnceLock;

use ferrule_support::env;
use ferrule_support::log::tell_user;
use ferrule_support::sync::Mutex;
use ferrule_support::trace_file::{self, EMPTY};

use super::clock::TimeSpan;
use crate::call::Value;
use crate::selection::Layers;
use crate::summary::thousandths;

const FLUSH_BYTES: usize = 64 << 10;
const END: &[u8; 3] = b"\n]\n";

/// It is opened once, so that a program that starts the runtime again adds to its trace.
static TRACE: OnceLock<Option<Mutex<TraceFile>>> = OnceLock::new();

/// Opens the trace that `FERRULE_TRACE` names, or tells the user why there will be none.
pub fn open_from_env() {
    let Some(path) = env::trusted("FERRULE_TRACE") else { return };
    TRACE.get_or_init(|| {
        let opened = TraceFile::open(Path::new(&path), env::flag("FERRULE_TRACE_APPEND"));
        let explain = |error| tell_user(format_args!("cannot write a trace to {path:?}: {error}"));
        opened.map(Mutex::new).map_err(explain).ok()
    });
}

pub fn with_trace(layers: Layers, write: impl FnOnce(&mut TraceFile)) {
    if let Some(Some(trace)) = TRACE.get().filter(|_| layers.trace) {
        write(&mut trace.lock());
    }
}

pub struct TraceFile {
    /// `None` once a write has failed.
    file: Option<File>,
    /// Events, each after a comma.
    unwritten: Vec<u8>,
    process: u32,
}

impl TraceFile {
    /// Starts a trace at `path`, or with `append` adds to one that is there.
    pub fn open(path: &Path, append: bool) -> io::Result<Self> {
        let file = trace_file::open(path)?;
        locked(
            &file,
            || if append && end_of_events(&file)?.is_some() { Ok(()) } else { end_at(&file, None) },
        )?;
        Ok(Self { file: Some(file), unwritten: Vec::new(), process: std::process::id() })
    }

    /// Adds a stretch of time to the track `thread`.
    pub fn slice(
        &mut self,
        thread: u32,
        category: &str,
        name: &str,
        span: TimeSpan,
        arguments: &[(&str, Value)],
    ) {
        let [start, length] = [span.start, span.length].map(thousandths);
        let fields = format!(r#""ph":"X","cat":"{category}","ts":{start},"dur":{length}"#);
        self.event(thread, &fields, name, arguments);
    }

    pub fn name_track(&mut self, thread: u32, name: String) {
        self.event(thread, r#""ph":"M""#, "thread_name", &[("name", Value::Text(name))]);
    }

    fn event(&mut self, thread: u32, fields: &str, name: &str, arguments: &[(&str, Value)]) {
        let out = &mut self.unwritten;
        let mut write = || -> io::Result<()> {
            write!(out, ",\n{{{fields},\"pid\":{},\"tid\":{thread},\"name\":", self.process)?;
            serde_json::to_writer(&mut *out, name)?;
            write!(out, ",\"args\":{{")?;
            for (index, (key, value)) in arguments.iter().enumerate() {
                write!(out, "{}\"{key}\":", if index > 0 { "," } else { "" })?;
                match value {
                    Value::Number(number) => write!(out, "{number}")?,
                    Value::Text(text) | Value::Symbol(text) => serde_json::to_writer(&mut *out, text)?,
                }
            }
            write!(out, "}}}}")
        };
        write().expect("writing to memory cannot fail");
        if self.unwritten.len() >= FLUSH_BYTES {
            self.flush();
        }
    }

    pub fn flush(&mut self) {
        if let Some(file) = self.file.as_ref().filter(|_| !self.unwritten.is_empty())
            && let Err(error) = locked(file, || add_events(file, &mut self.unwritten))
        {
            tell_user(format_args!("the trace ends early: {error}"));
            self.file = None;
        }
        self.unwritten.clear();
    }
}

/// Some cluster file systems have no locks. One process can still write its trace there.
fn locked(file: &File, write: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    while file.lock().is_err_and(|error| error.kind() == io::ErrorKind::Interrupted) {}
    let written = write();
    let _ = file.unlock();
    written
}

/// Where the closing bracket's line starts, if the file is a trace with events.
fn end_of_events(file: &File) -> io::Result<Option<u64>> {
    let Some(end) = file.metadata()?.len().checked_sub(END.len() as u64) else { return Ok(None) };
    let mut last = [0; END.len()];
    file.read_exact_at(&mut last, end)?;
    Ok((last == *END).then_some(end))
}

/// Cuts the file after the events that reach to `end`, or after none.
fn end_at(file: &File, end: Option<u64>) -> io::Result<()> {
    let (at, closing) = end.map_or((0, EMPTY), |end| (end, END));
    // In this order, another process that opens the file always finds the start of a trace.
    file.set_len(at)?;
    file.write_all_at(closing, at)
}

fn add_events(file: &File, events: &mut Vec<u8>) -> io::Result<()> {
    // The program itself may have written its results to this file since it was opened.
    trace_file::check(file)?;
    let end = end_of_events(file)?;
    if end.is_none() {
        file.set_len(0)?;
        events[0] = b'[';
    }
    events.extend(END);
    // A full disk leaves the trace as it was.
    file.write_all_at(events, end.unwrap_or(0)).inspect_err(|_| drop(end_at(file, end)))
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::{prop_assert_eq, proptest};

    use super::*;

    fn names(path: &Path) -> Vec<String> {
        let events: Vec<serde_json::Value> = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        events.iter().map(|event| event["name"].as_str().unwrap().to_owned()).collect()
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn writers_that_share_a_file_keep_it_valid(events in vec((0..2_usize, "ur(?s).*"), 0..6)) {
            let file = tempfile::NamedTempFile::new().unwrap();
            let mut writers = [false, true].map(|append| TraceFile::open(file.path(), append).unwrap());
            let mut expected = Vec::new();
            prop_assert_eq!(&names(file.path()), &expected);
            for (writer, name) in events {
                let arguments = [("text", Value::Text(name.clone()))];
                writers[writer].slice(1, "call", &name, TimeSpan::starting_now(), &arguments);
                writers[writer].flush();
                expected.push(name);
                prop_assert_eq!(&names(file.path()), &expected);
            }
        }
    }

    #[test]
    fn a_file_that_the_program_has_taken_over_is_left_alone() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut trace = TraceFile::open(file.path(), false).unwrap();
        std::fs::write(&file, "[\n1\n]\n").unwrap();
        trace.slice(1, "call", "urQueueFlush", TimeSpan::starting_now(), &[]);
        trace.flush();
        assert_eq!(std::fs::read_to_string(&file).unwrap(), "[\n1\n]\n");
    }

    #[test]
    fn memory_does_not_grow_with_the_trace() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut trace = TraceFile::open(file.path(), false).unwrap();
        (0..20_000).for_each(|_| trace.slice(1, "call", "urQueueFlush", TimeSpan::starting_now(), &[]));
        assert!(trace.unwritten.capacity() <= 4 * FLUSH_BYTES);
        assert!(names(file.path()).len() > 19_000);
    }
}
