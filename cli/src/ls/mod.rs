//! `ferrule ls`.

mod runtime;
mod survey;
mod text;

use std::fmt;
use std::io::{self, Write};

use anyhow::{Result, ensure};
use ferrule_support::Choice;

use self::runtime::Runtime;
use self::survey::Survey;

#[derive(clap::Args)]
pub struct Options {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Draw buses, devices and sub-devices
    #[arg(long)]
    tree: bool,
}

pub fn list(options: &Options) -> Result<()> {
    let choice = Choice::from_env();
    let survey = Survey::take(&Runtime::open()?, &choice, options.tree)?;
    let listing = match options {
        Options { json: true, .. } => serde_json::to_string_pretty(&survey)?,
        Options { tree: true, .. } => text::tree(&survey).join("\n"),
        _ => text::list(&survey).join("\n"),
    };
    writeln!(io::stdout(), "{listing}")?;
    ensure!(choice.forced.is_ok() && choice.selector.is_ok(), MalformedVariable);
    Ok(())
}

/// A variable is malformed, so that no device can be selected.
#[derive(Debug)]
pub struct MalformedVariable;

impl fmt::Display for MalformedVariable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a variable that chooses devices is malformed")
    }
}
