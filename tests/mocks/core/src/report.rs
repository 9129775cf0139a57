//! What a mock saw, as it writes it at exit and as tests read it.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

/// In the file, each line is a table's name, a key and a number, or `violation` and a sentence.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Report {
    /// Calls by function name.
    pub calls: BTreeMap<String, u64>,
    /// Objects ever made, by kind. Contexts are of the kind `context`.
    pub created: BTreeMap<String, u64>,
    /// Objects not yet destroyed, by kind. Allocations count, under their kind of memory.
    pub live: BTreeMap<String, u64>,
    /// The most bytes held at once, by kind of memory: `device`, `host` or `shared`.
    pub peak: BTreeMap<String, u64>,
    /// The function that `FAIL_CALL` hit, with the call's number.
    pub failed: BTreeMap<String, u64>,
    /// What a real driver leaves undefined.
    pub violations: Vec<String>,
}

impl Report {
    pub fn read(path: impl AsRef<Path>) -> std::io::Result<Self> {
        let mut report = Self::default();
        for line in std::fs::read_to_string(path)?.lines() {
            report.add(line).ok_or_else(|| std::io::Error::other(format!("not a report line: {line}")))?;
        }
        Ok(report)
    }

    pub fn total_calls(&self) -> u64 {
        self.calls.values().sum()
    }

    /// How often the functions with `part` in their names were called.
    pub fn calls_like(&self, part: &str) -> u64 {
        self.calls.iter().filter(|(name, _)| name.contains(part)).map(|(_, count)| count).sum()
    }

    pub fn contexts_created(&self) -> u64 {
        self.created.get("context").copied().unwrap_or(0)
    }

    fn add(&mut self, line: &str) -> Option<()> {
        let (table, rest) = line.split_once(' ')?;
        let table = match table {
            "calls" => &mut self.calls,
            "created" => &mut self.created,
            "live" => &mut self.live,
            "peak" => &mut self.peak,
            "failed" => &mut self.failed,
            "violation" => {
                self.violations.push(rest.to_owned());
                return Some(());
            }
            _ => return None,
        };
        let (key, number) = rest.rsplit_once(' ')?;
        table.insert(key.to_owned(), number.parse().ok()?);
        Some(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { calls, created, live, peak, failed, violations } = self;
        let tables =
            [("calls", calls), ("created", created), ("live", live), ("peak", peak), ("failed", failed)];
        for (name, table) in tables {
            for (key, number) in table.iter().filter(|(_, number)| **number > 0) {
                writeln!(out, "{name} {key} {number}")?;
            }
        }
        violations.iter().try_for_each(|text| writeln!(out, "violation {}", text.replace('\n', " ")))
    }
}
