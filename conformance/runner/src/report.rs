//! The results of a run, and the forms in which they are printed.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use serde::Serialize;

use crate::protocol::{DeviceName, Outcome};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Pretty,
    Json,
    Junit,
}

#[derive(Default, Serialize)]
pub struct Report {
    devices: Vec<DeviceReport>,
    summary: Summary,
    /// For each entry point, the statuses that it gave in cases that did not fail.
    calls: BTreeMap<String, BTreeSet<String>>,
    /// Whether the run had `--calls-only`, and so checked no values.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    calls_only: bool,
}

#[derive(Serialize)]
pub struct DeviceReport {
    #[serde(flatten)]
    pub device: DeviceName,
    pub cases: Vec<CaseReport>,
}

#[derive(Serialize)]
pub struct CaseReport {
    pub name: String,
    /// The optional feature that the case is about.
    pub feature: Option<&'static str>,
    pub outcome: Outcome,
    pub message: String,
    pub seconds: f64,
}

#[derive(Default, Serialize)]
struct Summary {
    passed: usize,
    skipped: usize,
    failed: usize,
    crashed: usize,
    hung: usize,
    seconds: f64,
}

impl Summary {
    fn of<'a>(cases: impl IntoIterator<Item = &'a CaseReport>) -> Self {
        let mut summary = Self::default();
        for case in cases {
            summary.seconds += case.seconds;
            *match case.outcome {
                Outcome::Passed => &mut summary.passed,
                Outcome::Skipped => &mut summary.skipped,
                Outcome::Failed => &mut summary.failed,
                Outcome::Crashed => &mut summary.crashed,
                Outcome::Hung => &mut summary.hung,
            } += 1;
        }
        summary
    }
}

impl CaseReport {
    pub fn verdict(&self) -> String {
        match self.outcome {
            Outcome::Passed => "ok".into(),
            Outcome::Skipped => format!("skipped: {}", self.message),
            Outcome::Failed => "FAILED".into(),
            Outcome::Crashed => "CRASHED".into(),
            Outcome::Hung => "HUNG".into(),
        }
    }
}

impl Report {
    pub fn new(calls_only: bool) -> Self {
        Self { calls_only, ..Self::default() }
    }

    pub fn add(&mut self, device: DeviceReport) {
        self.devices.push(device);
        self.summary = Summary::of(self.devices.iter().flat_map(|device| &device.cases));
    }

    pub fn count_calls(&mut self, calls: Vec<(String, String)>) {
        for (entry, status) in calls {
            self.calls.entry(entry).or_default().insert(status);
        }
    }

    pub fn passed(&self) -> bool {
        self.summary.failed + self.summary.crashed + self.summary.hung == 0
    }

    pub fn write(&self, format: Format, out: &mut dyn Write) -> io::Result<()> {
        match format {
            Format::Pretty => self.write_pretty(out),
            Format::Json => writeln!(out, "{}", serde_json::to_string_pretty(self)?),
            Format::Junit => self.write_junit(out),
        }
    }

    fn write_pretty(&self, out: &mut dyn Write) -> io::Result<()> {
        for DeviceReport { device, cases } in &self.devices {
            for case in
                cases.iter().filter(|case| !matches!(case.outcome, Outcome::Passed | Outcome::Skipped))
            {
                writeln!(
                    out,
                    "\n---- {} {} on {}\n{}",
                    case.name,
                    case.verdict(),
                    device.selector,
                    case.message
                )?;
            }
        }
        let Summary { passed, skipped, failed, crashed, hung, seconds } = self.summary;
        if self.calls_only {
            writeln!(out, "\nOnly the statuses of calls were judged. Values were not checked.")?;
        }
        let verdict = if self.passed() { "ok" } else { "FAILED" };
        let devices: Vec<_> = self.devices.iter().map(|report| report.device.selector.as_str()).collect();
        write!(out, "\nresult: {verdict}. {passed} passed; {skipped} skipped; {failed} failed; ")?;
        writeln!(out, "{crashed} crashed; {hung} hung; on {} in {seconds:.1} s", devices.join(", "))
    }

    fn write_junit(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
        writeln!(out, r#"<testsuites name="ferrule-conformance">"#)?;
        for DeviceReport { device, cases } in &self.devices {
            let Summary { skipped, failed, crashed, hung, seconds, .. } = Summary::of(cases);
            let (selector, name) = (xml(&device.selector), xml(&device.name));
            write!(out, r#"  <testsuite name="{selector} ({name})" tests="{}" "#, cases.len())?;
            write!(out, r#"failures="{failed}" errors="{}" "#, crashed + hung)?;
            writeln!(out, r#"skipped="{skipped}" time="{seconds:.3}">"#)?;
            for CaseReport { name, outcome, message, seconds, .. } in cases {
                let message = xml(message);
                let detail = match outcome {
                    Outcome::Passed => String::new(),
                    Outcome::Skipped => format!(r#"<skipped message="{message}"/>"#),
                    Outcome::Failed => format!(r#"<failure message="{message}"/>"#),
                    Outcome::Crashed => format!(r#"<error type="crashed" message="{message}"/>"#),
                    Outcome::Hung => format!(r#"<error type="hung" message="{message}"/>"#),
                };
                write!(out, r#"    <testcase classname="{selector}" name="{name}" time="{seconds:.3}">"#)?;
                writeln!(out, "{detail}</testcase>")?;
            }
            writeln!(out, "  </testsuite>")?;
        }
        writeln!(out, "</testsuites>")
    }
}

/// Text as the value of an XML attribute.
fn xml(text: &str) -> String {
    let escape = |character: char| match character {
        '&' | '<' | '>' | '"' | '\n' | '\r' | '\t' => format!("&#{};", u32::from(character)),
        // XML has no way to write these.
        '\0'..' ' | '\u{fffe}' | '\u{ffff}' => char::REPLACEMENT_CHARACTER.into(),
        _ => character.into(),
    };
    text.chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_drivers_words_stay_text_in_xml() {
        assert_eq!(super::xml("<a b=\"&\">\n\u{1b}é"), "&#60;a b=&#34;&#38;&#34;&#62;&#10;\u{fffd}é");
    }
}
