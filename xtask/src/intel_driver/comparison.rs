//! Compares Ferrule's adapters with Intel's own, on the same driver.

use std::collections::BTreeMap;
use std::fs;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use ferrule_abi::*;

use super::rig::{Gpu, Rig};
use crate::backend::Backend;
use crate::dist::Part;
use crate::program::{Program, Target};
use crate::software::ONEAPI;
use crate::{paths, process};

/// The page whose table lists the differences that are meant to remain.
const PAGE: &str = "docs/intel-driver.md";

/// Each SYCL example that runs without Ferrule.
pub const EXAMPLES: [&str; 4] = ["backends", "cooperative", "offset", "partition"];

/// Whether the page lists this query or example. A name that ends in `*` stands for all that start so.
fn is_listed(name: &str) -> Result<bool> {
    let page = fs::read_to_string(paths::root().join(PAGE))?;
    let (_, list) = page.split_once("## Differences").with_context(|| format!("{PAGE} has no list"))?;
    let first_cells = list.lines().filter_map(|row| row.strip_prefix('|')?.split('|').next());
    let mut listed = first_cells.flat_map(|cell| cell.split('`').skip(1).step_by(2));
    Ok(listed.any(|entry| entry.strip_suffix('*').map_or(entry == name, |start| name.starts_with(start))))
}

/// The name of a query, such as `DEVICE_INFO_NAME`, or `None` if the number is not a query's.
fn query_name(kind: &str, number: u32) -> Option<String> {
    fn name<E: CEnum>(number: u32) -> Option<String> {
        E::from_number(number).map(|query| format!("{query:?}").replacen("UR_", "", 1))
    }
    match kind {
        "platform" => name::<ur_platform_info_t>(number),
        "device" => name::<ur_device_info_t>(number),
        "program" => name::<ur_program_info_t>(number),
        "kernel" => name::<ur_kernel_info_t>(number),
        "group" => name::<ur_kernel_group_info_t>(number),
        "sub_group" => name::<ur_kernel_sub_group_info_t>(number),
        "image" => name::<ur_image_channel_order_t>(number),
        _ => Some(kind.into()),
    }
}

/// Each answer, by the query's name and its subject.
fn answers(command: &mut Command) -> Result<BTreeMap<(String, String), String>> {
    let answer = |line: &str| {
        let [kind, number, subject, answer] = line.split('\t').collect::<Vec<_>>()[..] else { return None };
        Some(((query_name(kind, number.parse().ok()?)?, subject.into()), answer.into()))
    };
    Ok(process::read(command)?.lines().filter_map(answer).collect())
}

/// How many answers were compared, and each difference that the page does not list.
pub fn queries(
    rig: &Rig,
    gpu: Gpu,
    backend: Backend,
    variables: &[(&str, &str)],
) -> Result<(usize, Vec<String>)> {
    let program = Program::c("tests/programs/queries.c").build()?;
    let ask = || -> Result<Command> {
        let mut command = rig.command(gpu, backend, &program)?;
        command.arg(paths::root().join("conformance/kernels/images/basic.spv"));
        command.args((!gpu.aborts_on_images()).then_some("images")).envs(variables.iter().copied());
        Ok(command)
    };
    let ours = answers(&mut ask()?)?;
    let theirs = answers(ask()?.env("LD_PRELOAD", ONEAPI.prefix()?.join("lib/libur_loader.so.0")))?;
    let mut differences = BTreeMap::new();
    for key @ (name, subject) in ours.keys().chain(theirs.keys()) {
        let [ours, theirs] =
            [&ours, &theirs].map(|answers| answers.get(key).map_or("not asked", String::as_str));
        if ours != theirs && !is_listed(name)? {
            differences.insert(name, format!("{name} {subject}: Ferrule gives {ours}, and Intel {theirs}"));
        }
    }
    Ok((ours.len(), differences.into_values().collect()))
}

/// Runs an example both ways, and describes any difference that the page does not list.
pub fn example(rig: &Rig, gpu: Gpu, backend: Backend, name: &str) -> Result<Option<String>> {
    let program =
        rig.adopt(&Program::sycl(format!("examples/sycl/{name}.cpp"), &[Target::Spir64]).build()?)?;
    let outcome = |command: &mut Command| -> Result<String> {
        let output = command.stdin(Stdio::null()).output()?;
        Ok(format!("{} after {:?}", output.status, String::from_utf8_lossy(&output.stdout)))
    };
    let ours = outcome(rig.command(gpu, backend, &Part::Cli.path())?.args(["run", "--"]).arg(&program))?;
    let theirs = outcome(rig.command(gpu, backend, &program)?.env_remove("SYCL_BE"))?;
    let is_fine = ours == theirs || is_listed(&format!("{name}.cpp"))?;
    Ok((!is_fine).then(|| format!("{name}.cpp: Ferrule gives {ours}, and Intel {theirs}")))
}
