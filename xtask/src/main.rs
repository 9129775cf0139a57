//! `cargo xtask`: the project's commands.

use anyhow::Result;
use clap::{Args, Parser};
use xtask::conform::Subject;
use xtask::dist::{self, Part, Profile};
use xtask::paths;

/// Builds, tests and packages Ferrule.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build Ferrule, and run a C program on the best device present
    Demo(Build),
    /// Regenerate docs/features.md from conformance results
    Features,
    /// Regenerate the test kernels' images with Intel's compiler
    Kernels {
        /// Only these programs
        programs: Vec<String>,
    },
    /// Lay out a relocatable install in target/dist
    Dist {
        #[command(flatten)]
        build: Build,
        /// Only these parts. Those that only tests use go to target/mocks
        parts: Vec<Part>,
    },
    /// Run every test, and install the outside software that they need
    Test {
        #[command(flatten)]
        build: Build,
        /// Passed to `cargo test`, such as a filter or `--test TOPIC`
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Run the conformance suite on a backend: on its real driver if there is one, else on the mock
    Conform {
        #[command(flatten)]
        build: Build,
        #[arg(ignore_case = true)]
        subject: Subject,
        /// Passed to ferrule-conformance. For intel_driver, see its --help
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Measure Ferrule against the bare driver and a peer runtime, and print each ratio beside its target
    Bench(xtask::bench::Bench),
    /// Run the checks that need a real NVIDIA GPU
    GpuTest(xtask::bench::GpuTest),
    /// Measure what the loader and the kit cost on the host
    Costs,
    /// Make the tarball and the wheel in target/package
    Package(Build),
    /// Regenerate include/ from crates/abi/
    Headers,
    /// Regenerate crates/level-zero-sys from Debian's Level Zero header
    Bindings,
    /// Record the current ABI in tests/frozen, as what later builds must serve
    Freeze,
}

#[derive(Args)]
struct Build {
    /// Use debug builds, which compile sooner and run slower
    #[arg(long)]
    quick: bool,
}

impl Build {
    fn profile(&self) -> Profile {
        if self.quick { Profile::Debug } else { Profile::Release }
    }
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Features => xtask::features::regenerate(),
        Task::Kernels { programs } => xtask::kernels::regenerate(&programs),
        Task::Demo(build) => xtask::demo::run(build.profile()),
        Task::Dist { build, parts } => {
            dist::stage(if parts.is_empty() { Part::PRODUCT } else { &parts }, build.profile())?;
            println!("{}", paths::dist().display());
            Ok(())
        }
        Task::Test { build, arguments } => xtask::test::run(build.profile(), &arguments),
        Task::Conform { build, subject, arguments } => {
            xtask::conform::run(subject, build.profile(), &arguments)
        }
        Task::Bench(bench) => bench.run(),
        Task::GpuTest(test) => test.run(),
        Task::Package(build) => {
            let packages = xtask::package::build(&paths::target().join("package"), build.profile())?;
            println!("{}\n{}", packages.tarball.display(), packages.wheel.display());
            Ok(())
        }
        Task::Costs => xtask::costs::run(),
        Task::Headers => xtask::headers::write(),
        Task::Bindings => xtask::bindings::regenerate(),
        Task::Freeze => xtask::freeze::run(),
    }
}
