//! `ferrule cache`: shows and clears the kernels that were compiled from SPIR-V.

use std::io::{self, Write};

use anyhow::{Context, Result, anyhow};
use ferrule_jit::cache::{Cache, SIZE_VARIABLE, Usage};
use ferrule_support::log::as_text;

#[derive(clap::Args)]
pub struct Options {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print the cache's folder, its contents and its limit. This is the default
    Show,
    /// Remove every kernel from the cache
    Clear,
}

pub fn run(options: &Options) -> Result<()> {
    let Some(cache) = Cache::from_env().map_err(|why| anyhow!(why))? else {
        return Ok(writeln!(io::stdout(), "the kernel cache is off, as {SIZE_VARIABLE} is 0")?);
    };
    let folder = as_text(cache.folder.display());
    let text = match options.action {
        Some(Action::Clear) => {
            let removed = cache.clear().with_context(|| format!("cannot clear {folder}"))?;
            format!("removed {} from {folder}", contents(removed))
        }
        Some(Action::Show) | None => {
            let usage = cache.usage().with_context(|| format!("cannot read {folder}"))?;
            format!("folder: {folder}\nholds:  {}\nlimit:  {}", contents(usage), size(cache.limit))
        }
    };
    Ok(writeln!(io::stdout(), "{text}")?)
}

fn contents(Usage { kernels, bytes }: Usage) -> String {
    format!("{kernels} kernel{} ({})", if kernels == 1 { "" } else { "s" }, size(bytes))
}

fn size(bytes: u64) -> String {
    let (unit, name) = if bytes < 1 << 20 { (1 << 10, "KiB") } else { (1 << 20, "MiB") };
    format!("{:.1} {name}", bytes as f64 / f64::from(unit))
}
