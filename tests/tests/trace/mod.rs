//! A trace file, read back.

use std::path::PathBuf;

use serde_json::Value;
use tempfile::TempDir;

pub struct Trace(TempDir);

impl Trace {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self) -> PathBuf {
        self.0.path().join("a trace, of: one run.json")
    }

    pub fn events(&self) -> Vec<Value> {
        serde_json::from_slice(&std::fs::read(self.path()).unwrap()).expect("the trace is valid JSON")
    }

    /// The events whose `field` is `value`.
    pub fn with(&self, field: &str, value: &str) -> Vec<Value> {
        self.events().into_iter().filter(|event| event[field] == value).collect()
    }
}
