//! `cargo xtask`: the project's commands.

use anyhow::Result;
use clap::Parser;
use xtask::dist::{self, Part, Profile};
use xtask::{headers, paths};

/// Builds, tests and packages Ferrule.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Lay out a relocatable install in target/dist
    Dist {
        /// Use debug builds, which compile sooner and run slower
        #[arg(long)]
        quick: bool,
        /// Only these parts. Those that only tests use go to target/stand-ins
        parts: Vec<Part>,
    },
    /// Regenerate include/ from abi/
    Headers,
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Dist { quick, parts } => {
            let profile = if quick { Profile::Debug } else { Profile::Release };
            dist::stage(if parts.is_empty() { Part::PRODUCT } else { &parts }, profile)?;
            println!("{}", paths::dist().display());
            Ok(())
        }
        Task::Headers => headers::write(),
    }
}
