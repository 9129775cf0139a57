//! `cargo xtask conform`: the conformance binary on one backend.

use std::process::Command;
use std::sync::LazyLock;

use anyhow::Result;
use clap::builder::PossibleValue;
use clap::{Parser, ValueEnum};
use serde::Deserialize;

use crate::backend::{self, Backend};
use crate::dist::{self, Part, Profile};
use crate::intel_driver::rig::Rig;
use crate::{intel_driver, process};

/// What the command is to test.
#[derive(Clone, Copy)]
pub enum Subject {
    Backend(Backend),
    IntelDriver,
}

impl ValueEnum for Subject {
    fn value_variants<'a>() -> &'a [Self] {
        static ALL: LazyLock<Vec<Subject>> = LazyLock::new(|| {
            Backend::value_variants()
                .iter()
                .copied()
                .map(Subject::Backend)
                .chain([Subject::IntelDriver])
                .collect()
        });
        &ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        let help = "Level Zero and OpenCL on Intel's real GPU driver, with no GPU";
        match self {
            Self::Backend(backend) => backend.to_possible_value(),
            Self::IntelDriver => Some(PossibleValue::new("intel_driver").alias("intel-driver").help(help)),
        }
    }
}

pub fn run(subject: Subject, profile: Profile, arguments: &[String]) -> Result<()> {
    match subject {
        Subject::Backend(backend) => run_on(backend, profile, arguments),
        Subject::IntelDriver => {
            let options = intel_driver::Options::parse_from(arguments);
            dist::stage(Rig::PARTS, profile)?;
            intel_driver::run(&options)
        }
    }
}

#[derive(Deserialize)]
struct Listing {
    devices: Vec<Device>,
}

#[derive(Deserialize)]
struct Device {
    name: String,
}

/// Runs the suite on the machine's own driver if that has a device, and else on the tests' driver.
fn run_on(backend: Backend, profile: Profile, arguments: &[String]) -> Result<()> {
    dist::stage(&[Part::Loader, Part::Cli, Part::Conformance, backend.adapter()], profile)?;
    let name = backend.name();
    let on_this_machine = |part: Part| {
        let mut command = Command::new(part.path());
        command.env("SYCL_BE", name);
        command
    };
    let listing: Listing =
        serde_json::from_str(&process::read(on_this_machine(Part::Cli).args(["ls", "--json"]))?)?;
    let devices: Vec<_> = listing.devices.into_iter().map(|device| device.name).collect();

    let is_real = backend == Backend::NativeCpu || (backend != Backend::OpenClMock && !devices.is_empty());
    let mut suite = if is_real {
        let driver =
            if backend == Backend::NativeCpu { "which needs no driver" } else { "on the real driver" };
        eprintln!("Testing {name}, {driver}: {}", devices.join(", "));
        on_this_machine(Part::Conformance)
    } else {
        if let Some(mock) = backend.mock() {
            dist::stage(&[mock], Profile::Debug)?;
            eprintln!("Testing {name} on the mock driver. This says nothing about hardware.");
        } else {
            eprintln!("Testing {name} on Intel's real driver for CPUs, from the cache.");
        }
        backend::command(&[backend], Part::Conformance.path())?
    };
    process::run(suite.args(arguments))
}
