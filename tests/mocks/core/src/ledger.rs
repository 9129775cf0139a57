//! Counts a mock's calls and objects, and decides which calls fail.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs::File;
use std::io::Write;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::{Knobs, Report};

/// A broken loop must not fill the memory with its violations.
const MAX_VIOLATIONS: usize = 100;

/// Why a call must fail.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// This call alone: with out-of-memory if it can give that, else with another error that it can give.
    Injected,
    /// The device is gone, for good.
    Lost,
}

/// One for each mock, declared with [`ledger!`](crate::ledger!).
pub struct Ledger {
    pub knobs: Knobs,
    settings: OnceLock<Settings>,
    state: Mutex<Option<LedgerState>>,
}

struct Settings {
    fail_call: Option<u64>,
    fail_only: Vec<String>,
    lose_at: Option<u64>,
    clock_offset: Duration,
    clock_rate: f64,
    started: Instant,
    launch_log: Option<File>,
    report: Option<String>,
    process: u32,
}

#[derive(Default)]
struct LedgerState {
    report: Report,
    counted_calls: u64,
    /// The number of the call that [`Ledger::fail_in`] has chosen.
    chosen_call: Option<u64>,
    bytes: BTreeMap<String, u64>,
    exiting: bool,
}

/// Declares `static NAME: Ledger`, with the hooks that run when the library loads and at exit.
#[macro_export]
macro_rules! ledger {
    ($vis:vis static $name:ident = $driver:literal) => {
        $vis static $name: $crate::Ledger = $crate::Ledger::new($driver);
        const _: () = {
            extern "C" fn loaded() {
                $name.loaded();
            }
            extern "C" fn exiting() {
                $name.exiting();
            }
            #[unsafe(no_mangle)]
            extern "C" fn mock_fail_in(calls: u64) -> bool {
                $name.fail_in(calls)
            }
            #[used]
            #[unsafe(link_section = ".init_array")]
            static LOADED: extern "C" fn() = loaded;
            #[used]
            #[unsafe(link_section = ".fini_array")]
            static EXITING: extern "C" fn() = exiting;
        };
    };
}

impl Ledger {
    pub const fn new(driver: &'static str) -> Self {
        Self { knobs: Knobs { driver }, settings: OnceLock::new(), state: Mutex::new(None) }
    }

    /// Counts a call, and says whether it must fail. Every export that can fail starts with this.
    pub fn call(&self, function: &str) -> Option<Fault> {
        let settings = self.settings();
        self.update(|state| {
            *count(&mut state.report.calls, function) += 1;
            if settings.fail_only.is_empty() || settings.fail_only.iter().any(|name| name == function) {
                state.counted_calls += 1;
                if settings.fail_call.or(state.chosen_call) == Some(state.counted_calls) {
                    *count(&mut state.report.failed, function) = state.counted_calls;
                    return Some(Fault::Injected);
                }
            }
            settings.lose_at.filter(|&at| state.counted_calls >= at).map(|_| Fault::Lost)
        })
    }

    /// `FAIL_CALL` for a running program: counts from now, and 0 is none. Says whether the last one came.
    pub fn fail_in(&self, calls: u64) -> bool {
        self.update(|state| {
            let last = state.chosen_call.replace(state.counted_calls + calls);
            last.is_some_and(|number| number <= state.counted_calls)
        })
    }

    pub fn created(&self, kind: &str) {
        self.update(|state| {
            *count(&mut state.report.created, kind) += 1;
            *count(&mut state.report.live, kind) += 1;
        });
    }

    pub fn destroyed(&self, kind: &str) {
        self.update(|state| *count(&mut state.report.live, kind) -= 1);
    }

    /// Counts an allocation of `device`, `host` or `shared` memory, as an object and in bytes.
    pub fn allocated(&self, kind: &str, bytes: usize) {
        self.created(kind);
        self.update(|state| {
            let held = count(&mut state.bytes, kind);
            *held += bytes as u64;
            let peak = count(&mut state.report.peak, kind);
            *peak = (*peak).max(*held);
        });
    }

    pub fn freed(&self, kind: &str, bytes: usize) {
        self.destroyed(kind);
        self.update(|state| *count(&mut state.bytes, kind) -= bytes as u64);
    }

    /// Notes, and prints, a use of the driver that a real one leaves undefined.
    pub fn violation(&self, what: impl Display) {
        self.update(|state| {
            if state.report.violations.len() < MAX_VIOLATIONS {
                let driver = self.knobs.driver;
                let _ = writeln!(std::io::stderr(), "mock {driver}: violation: {what}");
                state.report.violations.push(what.to_string());
            }
        });
    }

    /// Appends a line to the file that `LAUNCH_LOG` names, if it names one.
    pub fn log_launch(&self, line: impl FnOnce() -> String) {
        if let Some(mut file) = self.settings().launch_log.as_ref() {
            file.write_all(format!("{}\n", line()).as_bytes()).expect("the launch log takes a line");
        }
    }

    /// The device's clock: the time since the driver was loaded times `CLOCK_RATE`, plus `CLOCK_OFFSET` seconds.
    pub fn clock(&self) -> Duration {
        self.settings().started.elapsed().mul_f64(self.settings().clock_rate) + self.settings().clock_offset
    }

    pub(crate) fn clock_offset(&self) -> Duration {
        self.settings().clock_offset
    }

    #[doc(hidden)]
    pub fn loaded(&self) {
        self.settings();
        self.knobs.list("HIDE").iter().for_each(|name| crate::hide::hide_export(name));
    }

    #[doc(hidden)]
    pub fn exiting(&self) {
        // A forked child has no report of its own, and the lock may be held by a thread that it lacks.
        if self.settings().process == std::process::id() {
            self.update(|state| state.exiting = true);
        }
    }

    /// Other libraries' destructors still make calls after ours, so from then on each one rewrites the file.
    fn update<T>(&self, change: impl FnOnce(&mut LedgerState) -> T) -> T {
        let mut state = self.state.lock();
        let state = state.get_or_insert_default();
        let result = change(state);
        if state.exiting
            && let Some(path) = &self.settings().report
        {
            std::fs::write(path, state.report.to_string()).expect("the report can be written");
        }
        result
    }

    fn settings(&self) -> &Settings {
        self.settings.get_or_init(|| {
            let process = std::process::id();
            let path = |knob| Some(self.knobs.get::<String>(knob)?.replace("%p", &process.to_string()));
            let append = |path| File::options().create(true).append(true).open(path);
            Settings {
                fail_call: self.knobs.get("FAIL_CALL"),
                fail_only: self.knobs.list("FAIL_ONLY"),
                lose_at: self.knobs.get("LOSE_AT"),
                clock_offset: Duration::from_secs(self.knobs.get("CLOCK_OFFSET").unwrap_or(0)),
                clock_rate: self.knobs.get("CLOCK_RATE").unwrap_or(1.0),
                started: Instant::now(),
                launch_log: path("LAUNCH_LOG").map(|path| append(path).expect("the launch log opens")),
                report: path("REPORT"),
                process,
            }
        })
    }
}

fn count<'a>(table: &'a mut BTreeMap<String, u64>, key: &str) -> &'a mut u64 {
    if !table.contains_key(key) {
        table.insert(key.to_owned(), 0);
    }
    table.get_mut(key).expect("it was just inserted")
}
