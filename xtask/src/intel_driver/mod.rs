//! `cargo xtask conform intel_driver`: the Level Zero and OpenCL adapters on Intel's real GPU driver.
//!
//! With no GPU the driver checks arguments and builds kernels, but executes nothing. So these checks judge
//! calls, and never the values that a kernel or a copy should have written.

pub mod comparison;
pub mod rig;
pub mod suite;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};

use self::rig::{Gpu, Rig};
use crate::backend::Backend;

#[derive(Parser)]
#[command(bin_name = "cargo xtask conform intel_driver", no_binary_name = true)]
pub struct Options {
    /// Simulate only these GPUs
    #[arg(long = "gpu", value_name = "GPU", value_delimiter = ',', ignore_case = true)]
    pub gpus: Vec<Gpu>,
    /// Run only the conformance cases whose names contain one of these
    pub filters: Vec<String>,
}

/// Runs every check, and prints a line for each GPU and backend. The parts must have been staged.
pub fn run(options: &Options) -> Result<()> {
    let rig = Rig::new()?;
    println!("Intel's GPU driver {}, with no GPU.", rig.driver_version()?);
    let mut problem_count = 0;
    for &gpu in if options.gpus.is_empty() { Gpu::value_variants() } else { &options.gpus } {
        for backend in [Backend::LevelZero, Backend::OpenCl] {
            let problems = check(&rig, gpu, backend, &options.filters)?;
            problems.iter().for_each(|problem| println!("  PROBLEM: {}", problem.replace('\n', "\n    ")));
            problem_count += problems.len();
        }
    }
    println!("No kernel or copy was executed, so values were not checked.");
    ensure!(problem_count == 0, "{problem_count} problems on Intel's driver");
    Ok(())
}

fn check(rig: &Rig, gpu: Gpu, backend: Backend, filters: &[String]) -> Result<Vec<String>> {
    let mut arguments = filters.to_vec();
    if gpu.aborts_on_images() {
        arguments.push("--skip=image".into());
    }
    let suite::Verdict { passed, skipped, mut problems } = suite::run(rig, gpu, backend, &arguments, &[])?;
    let on_two = suite::run(rig, gpu, backend, &["peer::"], &[("CreateMultipleRootDevices", "2")])?;
    problems.extend(on_two.problems);
    problems.extend((on_two.passed == 0).then(|| "no case ran on two GPUs".to_owned()));

    let (answers, differences) = comparison::queries(rig, gpu, backend, &[])?;
    problems.extend(differences);
    if (gpu, backend) == (Gpu::Dg2, Backend::LevelZero) {
        problems.extend(
            comparison::queries(rig, gpu, backend, &[("UR_L0_ENABLE_RELAXED_ALLOCATION_LIMITS", "1")])?.1,
        );
    }
    for example in comparison::EXAMPLES {
        problems.extend(comparison::example(rig, gpu, backend, example)?);
    }
    println!(
        "{} on {}: {passed} cases passed and {skipped} were skipped; {answers} answers and {} examples were \
         compared with Intel's adapter",
        backend.name(),
        gpu.name(),
        comparison::EXAMPLES.len()
    );
    Ok(problems)
}
