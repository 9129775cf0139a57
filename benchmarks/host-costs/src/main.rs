//! What the loader, the kit and the native CPU adapter cost on the host. It needs no GPU.
//!
//! Usage: `host-costs LOADER IDLE_ADAPTER NATIVE_CPU_ADAPTER`. Each measure runs in a child process,
//! which loads the one adapter that it needs.

mod session;

use std::ffi::c_void;
use std::hint::black_box;
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::{IndexedParallelIterator, IntoParallelRefMutIterator, ParallelIterator};
use session::Session;

const PAIRS: usize = 21;

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--child", loader, measure, count] => child(loader, measure, count.parse()?),
        [loader, idle, native_cpu] => {
            for (measure, function, target) in [
                ("retain", "urQueueRetain", " (target: under 40)"),
                ("launch", "urEnqueueKernelLaunch", " (target: under 400)"),
                ("launch", "urEventRelease", ""),
            ] {
                println!(
                    "{function}: {} instructions{target}",
                    instructions(loader, idle, measure, function)?
                );
            }
            for (measure, adapter) in [("allocations", idle), ("events", idle), ("compute", native_cpu)] {
                let mut child = Command::new(env::current_exe()?);
                child.args(["--child", loader, measure, "0"]).env("UR_ADAPTERS_FORCE_LOAD", adapter);
                ensure!(child.status()?.success(), "the measure {measure} failed");
            }
            Ok(())
        }
        _ => bail!("usage: host-costs LOADER IDLE_ADAPTER NATIVE_CPU_ADAPTER"),
    }
}

/// The instructions from the loader's export `function` to its return, averaged over many calls.
fn instructions(loader: &str, adapter: &str, measure: &str, function: &str) -> Result<u64> {
    const CALLS: u64 = 100_000;
    let profile = tempfile::NamedTempFile::new()?;
    let mut valgrind = Command::new("valgrind");
    valgrind.args(["-q", "--tool=callgrind", &format!("--toggle-collect={function}")]);
    valgrind.arg(format!("--callgrind-out-file={}", profile.path().display()));
    valgrind.arg(env::current_exe()?).args(["--child", loader, measure, &CALLS.to_string()]);
    ensure!(
        valgrind.env("UR_ADAPTERS_FORCE_LOAD", adapter).status().context("valgrind")?.success(),
        "callgrind failed"
    );
    let profile = fs::read_to_string(profile)?;
    let total: u64 =
        profile.lines().find_map(|line| line.strip_prefix("summary: ")).context("no total")?.parse()?;
    Ok((total + CALLS / 2) / CALLS)
}

fn child(loader: &str, measure: &str, count: usize) -> Result<()> {
    let mut results = vec![0.0f32; 1 << 18];
    let data = results.as_mut_ptr();
    // SAFETY: the loader is Ferrule's, and `results` has an item for each work-item and outlives the session.
    let session = unsafe { Session::open(loader, kernel, data.cast()) }?;
    match measure {
        "retain" => (0..count).for_each(|_| session.retain()),
        "launch" => (0..count).for_each(|_| session.release(session.launch(64, 32, &[]))),
        "allocations" => {
            let size = |index: usize| 64 + index * 7919 % 4000;
            let cost = |live: usize| {
                let mut held: Vec<_> = (0..live).map(|index| session.allocate(size(index))).collect();
                // In scattered order, so that no step finds the last one's records in the cache.
                let mut replace = |index: usize| {
                    session.free(held[index]);
                    held[index] = session.allocate(size(index));
                };
                let spent = seconds(|| (0..50_000).for_each(|step| replace(step * 7919 % live)));
                held.into_iter().for_each(|memory| session.free(memory));
                spent
            };
            report("an allocation and its free, with 1,000,000 live against 10,000", "at most 2", || {
                cost(1_000_000) / cost(10_000)
            });
        }
        "events" => {
            let cost = |pending: usize| {
                let held: Vec<_> = (0..pending).map(|_| session.launch(1, 1, &[])).collect();
                let spent = seconds(|| {
                    (0..50_000)
                        .for_each(|index| session.release(session.launch(1, 1, &[held[index % pending]])))
                });
                held.into_iter().for_each(|event| session.release(event));
                spent
            };
            report("a dependent launch, with 100,000 events pending against 1,000", "at most 2", || {
                cost(100_000) / cost(1_000)
            });
        }
        "compute" => {
            let mut expected = vec![0.0; results.len()];
            report("native_cpu's speed against the same loop under rayon", "at least 0.9", || {
                let rayon = seconds(|| {
                    expected.par_iter_mut().enumerate().for_each(|(index, result)| *result = work(index))
                });
                rayon
                    / seconds(|| {
                        session.release(session.launch(expected.len(), 64, &[]));
                        session.finish();
                    })
            });
            ensure!(results == expected, "the kernel's results are wrong");
        }
        _ => bail!("there is no measure {measure}"),
    }
    Ok(())
}

#[inline(never)]
fn work(index: usize) -> f32 {
    (0..black_box(200)).fold(index as f32, |value, _| (value + 1.5).sqrt())
}

unsafe extern "C" fn kernel(slots: *const *mut c_void, global_id: *const [usize; 3]) {
    // SAFETY: the state starts with the global id, and the one argument has an element for each item.
    unsafe { (*slots).cast::<f32>().add((*global_id)[0]).write(work((*global_id)[0])) }
}

fn seconds(run: impl FnOnce()) -> f64 {
    let start = Instant::now();
    run();
    start.elapsed().as_secs_f64()
}

fn report(name: &str, target: &str, ratio: impl FnMut() -> f64) {
    let mut ratios: Vec<_> = std::iter::repeat_with(ratio).take(PAIRS).collect();
    ratios.sort_by(f64::total_cmp);
    println!("{name}: {:.2} (target: {target})", ratios[PAIRS / 2]);
}
