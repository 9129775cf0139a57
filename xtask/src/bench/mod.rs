//! `cargo xtask bench` and `cargo xtask gpu-test`: programs that run on real hardware.
//!
//! Both build a pack, which needs no toolchain, and then run it.

mod measures;
mod pack;

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;

use self::measures::{Benchmark, Device, Reference};
use self::pack::{Pack, Runtime};
use crate::{paths, process};

#[derive(Args)]
pub struct Place {
    /// Only build, into this new folder. On another machine, run `FOLDER/xtask` with `--packed FOLDER`
    #[arg(long, value_name = "FOLDER", conflicts_with = "packed")]
    pack: Option<PathBuf>,
    /// Only run, from a folder that `--pack` made
    #[arg(long, value_name = "FOLDER")]
    packed: Option<PathBuf>,
}

impl Place {
    /// The pack to run, or `None` if making it was all that was asked.
    fn prepare(&self, device: Device) -> Result<Option<Pack>> {
        if let Some(folder) = &self.packed {
            return Pack::open(folder).map(Some);
        }
        let own = paths::target().join("bench");
        paths::remove_folder(&own)?;
        let pack = Pack::build(self.pack.as_ref().unwrap_or(&own), device)?;
        Ok(self.pack.is_none().then_some(pack))
    }
}

#[derive(Args)]
pub struct Bench {
    #[arg(value_enum, ignore_case = true, default_value = "cuda")]
    device: Device,
    /// A folder with another libur_loader.so.0 and its adapters. On OpenCL, Intel's is the default
    #[arg(long, value_name = "FOLDER")]
    peer: Option<PathBuf>,
    /// Runs of each program over each runtime [default: 9 on CUDA, 21 on OpenCL]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..))]
    pairs: Option<u16>,
    /// Only the programs whose name contains this
    #[arg(long, value_name = "TEXT", default_value = "")]
    only: String,
    #[command(flatten)]
    place: Place,
}

impl Bench {
    pub fn run(&self) -> Result<()> {
        let Some(pack) = self.place.prepare(self.device)? else { return Ok(()) };
        let ferrule = pack.ferrule(self.device)?;
        let peer = pack.peer(self.device, self.peer.as_deref())?;
        let pairs = self.pairs.unwrap_or(if self.device == Device::Cuda { 9 } else { 21 });

        println!(
            "| Row | Ferrule | Reference | Ratio | Target | | Peer's ratio |\n|---|--:|--:|--:|--:|---|--:|"
        );
        for benchmark in
            measures::of(self.device).iter().filter(|benchmark| benchmark.name().contains(&self.only))
        {
            let peer = peer.as_ref().filter(|_| benchmark.reference != Reference::OwnAlone);
            let rows = measure(benchmark, &ferrule, peer, pairs)?;
            rows.iter().for_each(|row| println!("{row}"));
            if let Some(summary) = benchmark.geometric_mean(&rows) {
                println!("{summary}");
            }
        }
        println!("{}", measures::size_row(ferrule.size()?));
        Ok(())
    }
}

/// Runs a program over both runtimes in turn, changing which goes first.
fn measure(
    benchmark: &Benchmark,
    ferrule: &Runtime,
    peer: Option<&Runtime>,
    pairs: u16,
) -> Result<Vec<measures::Row>> {
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for pair in 0..pairs.min(benchmark.most_runs) {
        let mut turns = [(Some(ferrule), &mut ours), (peer, &mut theirs)];
        turns.rotate_left(usize::from(pair % 2));
        for (runtime, outputs) in turns {
            outputs.extend(
                runtime.map(|runtime| process::read(&mut runtime.command(benchmark.name()))).transpose()?,
            );
        }
    }
    benchmark.rows(&ours, &theirs).with_context(|| format!("{} printed something else", benchmark.name()))
}

#[derive(Args)]
pub struct GpuTest {
    /// Only the checks whose name contains one of these
    filters: Vec<String>,
    #[command(flatten)]
    place: Place,
}

impl GpuTest {
    /// Runs each check in a process of its own, since a fault spoils the device for a process.
    pub fn run(&self) -> Result<()> {
        let Some(pack) = self.place.prepare(Device::Cuda)? else { return Ok(()) };
        let ferrule = pack.ferrule(Device::Cuda)?;
        let listing = process::read(&mut ferrule.command(pack::CHECKS))?;
        let is_wanted =
            |name: &&str| self.filters.is_empty() || self.filters.iter().any(|filter| name.contains(filter));
        let names: Vec<_> = listing
            .lines()
            .chain([pack::FAULTS, pack::FEATURES, pack::PLANTED_BUGS])
            .filter(is_wanted)
            .collect();
        ensure!(!names.is_empty(), "no check matches; they are:\n{listing}");

        let mut failed = Vec::new();
        for name in names {
            let outcome = match name {
                pack::FAULTS => run_fault_cases(&ferrule),
                pack::FEATURES => process::read(&mut ferrule.command(name)),
                pack::PLANTED_BUGS => find_planted_bugs(&ferrule),
                _ => process::read(ferrule.command(pack::CHECKS).arg(name)),
            };
            match outcome {
                Ok(notes) => println!("{name} ok  {}", notes.trim().replace('\n', ", ")),
                Err(error) => {
                    println!("{name} FAILED  {error}");
                    failed.push(name);
                }
            }
        }
        if !failed.is_empty() {
            bail!("failed: {}", failed.join(", "));
        }
        Ok(())
    }
}

fn run_fault_cases(ferrule: &Runtime) -> Result<String> {
    let cases = process::read(&mut ferrule.command(pack::FAULTS))?;
    for case in cases.lines() {
        process::read(ferrule.command(pack::FAULTS).arg(case))?;
    }
    Ok(format!("{} cases", cases.lines().count()))
}

/// NVIDIA's checker must find each bug, and nothing in the correct program.
fn find_planted_bugs(ferrule: &Runtime) -> Result<String> {
    for (bug, finding) in [
        ("none", "ERROR SUMMARY: 0 errors"),
        ("overrun", "Invalid __global__ write"),
        ("use_after_free", "Invalid __global__ read"),
    ] {
        let run = ferrule.command_under("compute-sanitizer", pack::PLANTED_BUGS).arg(bug).output();
        let report = String::from_utf8(run.context("cannot start compute-sanitizer")?.stdout)?;
        ensure!(report.contains(finding), "with the bug {bug:?}, the report lacks {finding:?}:\n{report}");
    }
    Ok(String::new())
}
