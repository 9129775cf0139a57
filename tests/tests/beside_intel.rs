//! Ferrule adds devices and takes none away, and a program that ran without it still runs.

mod mock_adapter;
mod oneapi;

use std::env::join_paths;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use ferrule_tests::{
    Backend, Finished, Part, Program, Run, Software, build, command, installed, paths, software, stage,
    staged,
};
use mock_adapter::Listing;
use oneapi::LATER_RELEASES;
use tempfile::TempDir;
use xtask::program::joined;

const DRIVERS: [Backend; 2] = [Backend::Cuda, Backend::OpenCl];

/// Each flag that leads to a different setting of the environment.
const FLAGS: [&[&str]; 5] =
    [&[], &["--as", "adapters"], &["--as", "loader"], &["--backend", "cuda"], &["--summary"]];

/// A SYCL runtime, and a program that lists its devices.
struct Runtime {
    lib: PathBuf,
    lister: PathBuf,
    _folder: Option<TempDir>,
}

impl Runtime {
    /// A copy of oneAPI 2025.3 that a test may change. Its loader looks for adapters beside its own file.
    fn copy() -> Self {
        let (oneapi, folder) = (installed(software::ONEAPI), tempfile::tempdir().unwrap());
        let libraries = ["libsycl.so.8", "libur_loader.so.0", "libur_adapter_opencl.so.0", "sycl.conf"];
        for file in libraries.map(|name| format!("lib/{name}")).iter().chain([&"bin/sycl-ls".into()]) {
            paths::create_parent(&folder.path().join(file)).unwrap();
            Command::new("cp").arg(oneapi.join(file)).arg(folder.path().join(file)).succeeds();
        }
        Self {
            lib: folder.path().join("lib"),
            lister: folder.path().join("bin/sycl-ls"),
            _folder: Some(folder),
        }
    }

    /// The runtime of `wheels`, with a program that was built against `headers`.
    fn of_wheels(wheels: Software, headers: Software) -> Self {
        let [include, lib] = ["include", "lib"].map(|folder| installed(headers).join(folder));
        let paths = [joined("-isystem", &include), joined("-L", &lib), joined("-Wl,-rpath-link=", &lib)];
        let program =
            Program::cxx("tests/programs/list_devices.cpp").flags(paths).flags(["-O0", "-w", "-lsycl"]);
        Self { lib: installed(wheels).join("lib"), lister: build(program), _folder: None }
    }

    fn command(&self, program: impl AsRef<OsStr>) -> Command {
        stage([Part::Cli, Part::LevelZero, Part::NativeCpu]);
        let libraries = [self.lib.clone(), Part::MockCuda.folder(), installed(software::ONEAPI).join("lib")];
        let mut command = command(&DRIVERS, program);
        command.env("LD_LIBRARY_PATH", join_paths(libraries).unwrap());
        command
    }

    fn alone(&self) -> Finished {
        self.command(&self.lister).succeeds()
    }

    fn run(&self, flags: &[&str]) -> Command {
        let mut run = self.command(staged(Part::Cli));
        run.arg("run").args(flags).arg(&self.lister);
        run
    }

    /// `ferrule run` of a script that alone knows which runtime it uses.
    fn run_script(&self, flags: &[&str]) -> Command {
        let mut run = self.command(staged(Part::Cli));
        let libraries =
            run.get_envs().find(|(name, _)| *name == "LD_LIBRARY_PATH").unwrap().1.unwrap().to_owned();
        run.env_remove("LD_LIBRARY_PATH").arg("run").args(flags);
        run.args(["sh", "-c", r#"LD_LIBRARY_PATH=$0 exec "$1""#]).arg(libraries).arg(&self.lister);
        run
    }

    /// A shell whose `$0` is `ferrule` and whose `$1` lists the devices.
    fn shell(&self, script: &str) -> Command {
        let mut shell = self.command("sh");
        shell.args(["-c", script]).arg(staged(Part::Cli)).arg(&self.lister);
        shell
    }
}

/// The backends for which a Ferrule adapter served the loader.
fn served_by_ferrule(command: &mut Command) -> Vec<&'static str> {
    let logs = ["CUDA", "OPENCL"];
    let run = command.envs(logs.map(|name| (format!("UR_LOG_{name}"), "level:info"))).succeeds();
    logs.into_iter()
        .filter(|name| run.stderr.contains(&format!("<{name}>[INFO]: serving the loader")))
        .collect()
}

fn sorted_lines(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    lines
}

/// Checks that the only thing that Ferrule did to the run was to print one message.
#[track_caller]
fn assert_stayed_out(run: &Finished, alone: &Finished) {
    let (ours, theirs): (Vec<_>, Vec<_>) = run.stderr.lines().partition(|line| line.starts_with("ferrule: "));
    assert!(matches!(ours[..], [line] if line.contains("runs without Ferrule")), "{run}");
    assert_eq!((&run.stdout, theirs), (&alone.stdout, alone.stderr.lines().collect()), "{run}");
    assert!(!(alone.stdout.is_empty() && alone.stderr.is_empty()), "the program has no device: {alone}");
}

#[test]
fn a_plain_run_adds_cuda_and_leaves_opencl_to_intel_in_each_release() {
    let later = LATER_RELEASES.map(|(_, wheels)| Runtime::of_wheels(wheels, LATER_RELEASES[0].1));
    for runtime in later.iter().chain([&Runtime::copy()]) {
        let text = |run: Finished| run.stdout + &run.stderr;
        let (before, after) = (text(runtime.alone()), text(runtime.run(&[]).succeeds()));
        assert!(!before.is_empty() && before.lines().all(|line| after.contains(line)), "{before}\n{after}");
        assert_eq!(after.lines().count(), before.lines().count() + 2, "the mock has two GPUs: {after}");

        assert_eq!(served_by_ferrule(&mut runtime.run(&[])), ["CUDA"]);
        assert_eq!(served_by_ferrule(&mut runtime.run_script(&[])), ["CUDA"]);
        assert_eq!(served_by_ferrule(&mut runtime.shell(r#"eval "$("$0" env)"; "$1""#)), ["CUDA"]);
    }
}

#[test]
fn each_flag_and_its_variable_asks_for_ferrules_adapters() {
    let (runtime, trace) = (Runtime::copy(), tempfile::NamedTempFile::new().unwrap());
    let trace = trace.path().to_str().unwrap();
    let requests: [(&[&str], _); 5] = [
        (&["--backend", "opencl"], ("SYCL_BE", "opencl")),
        (&["--prefer", "cuda"], ("SYCL_PREFERRED_BE", "cuda")),
        (&["--validate"], ("FERRULE_VALIDATE", "1")),
        (&["--summary"], ("FERRULE_SUMMARY", "1")),
        (&["--trace", trace], ("FERRULE_TRACE", trace)),
    ];
    for (flags, (name, value)) in requests {
        assert!(served_by_ferrule(&mut runtime.run_script(flags)).contains(&"OPENCL"), "{flags:?}");
        assert!(served_by_ferrule(runtime.run_script(&[]).env(name, value)).contains(&"OPENCL"), "{name}");
    }
    assert_eq!(served_by_ferrule(runtime.run_script(&[]).env("FERRULE_VALIDATE", "0")), ["CUDA"]);
}

#[test]
fn a_cuda_adapter_of_the_prefix_or_of_the_user_stays_in_use() {
    let (runtime, elsewhere) = (Runtime::copy(), tempfile::tempdir().unwrap());
    // Intel's OpenCL adapter stands for another vendor's CUDA adapter: the loader goes by the name.
    let theirs = elsewhere.path().join("libur_adapter_cuda.so.0");
    fs::copy(runtime.lib.join("libur_adapter_opencl.so.0"), &theirs).unwrap();
    let stays = |variables: &[(&str, &Path)]| {
        let with = |mut command: Command| command.envs(variables.iter().copied()).succeeds();
        let alone = with(runtime.command(&runtime.lister));
        for run in [with(runtime.run(&[])), with(runtime.run_script(&[]))] {
            assert_eq!(
                (sorted_lines(&run.stdout), &run.stderr),
                (sorted_lines(&alone.stdout), &alone.stderr)
            );
        }
    };
    stays(&[("UR_ADAPTERS_SEARCH_PATH", elsewhere.path())]);
    stays(&[("UR_ADAPTERS_FORCE_LOAD", &theirs)]);
    fs::copy(&theirs, runtime.lib.join("libur_adapter_cuda.so.0")).unwrap();
    stays(&[]);

    assert!(runtime.run(&["--backend", "cuda"]).succeeds().stdout.contains("[cuda:gpu]"));
    let listing = Listing::of(runtime.command(staged(Part::Cli)).args(["ls", "--json"]));
    assert_eq!(listing.column("served_by")[0], "intel");
}

#[test]
fn no_device_is_listed_twice_after_an_install_or_in_a_nested_run() {
    let runtime = Runtime::copy();
    let once = runtime.run(&[]).succeeds().stdout;
    let scripts = [r#""$0" run "$0" run "$1""#, r#"eval "$("$0" env)"; eval "$("$0" env)"; "$0" run "$1""#];
    for script in scripts {
        assert_eq!(runtime.shell(script).succeeds().stdout, once);
    }
    let inner_asks = runtime.shell(r#""$0" run "$0" run --as loader "$1""#).succeeds().stdout;
    assert_eq!(inner_asks.lines().count(), once.lines().count());
    assert_eq!(
        served_by_ferrule(&mut runtime.shell(r#""$0" run --as adapters "$0" run sh -c "$1""#)).len(),
        2
    );

    runtime.command(staged(Part::Cli)).arg("install").arg(runtime.lib.parent().unwrap()).succeeds();
    assert_eq!(runtime.alone().stdout, once);
    assert_eq!(runtime.run(&[]).succeeds().stdout, once);
    assert_eq!(runtime.run_script(&[]).succeeds().stdout, once);
}

#[test]
fn ls_says_whose_adapter_would_serve_each_device() {
    let runtime = Runtime::copy();
    let owners = |variables: &[(&str, &str)]| {
        let mut ls = runtime.command(staged(Part::Cli));
        let ls =
            ls.arg("ls").env("ONEAPI_DEVICE_SELECTOR", "cuda:0;opencl:0").envs(variables.iter().copied());
        let text = ls.succeeds().stdout;
        text.lines().filter_map(|line| Some(line.split_once(")  on ")?.1.to_owned())).collect::<Vec<_>>()
    };
    assert_eq!(owners(&[]), ["Ferrule's adapter", "Intel's adapter"]);
    assert_eq!(owners(&[("FERRULE_SUMMARY", "1")]), ["Ferrule's adapter"; 2]);
}

#[test]
fn sycl_ls_shows_device_ids_and_no_note_about_an_allowlist() {
    let runtime = Runtime::copy();
    for flags in &FLAGS[..4] {
        let run = runtime.run(flags).succeeds();
        assert!(run.stdout.contains("[cuda:gpu][cuda:0]") && run.stderr.is_empty(), "{run}");
    }
}

#[test]
fn a_program_on_a_loader_built_from_source_runs_as_without_ferrule() {
    let runtime = Runtime::copy();
    // Only Intel's own builds carry the signature that names their release.
    Command::new("objcopy")
        .arg("--remove-section=.comment")
        .arg(runtime.lib.join("libur_loader.so.0"))
        .succeeds();
    let alone = runtime.alone();
    for flags in FLAGS {
        assert_stayed_out(&runtime.run(flags).succeeds(), &alone);
    }
    for flags in FLAGS.into_iter().filter(|flags| !flags.contains(&"loader")) {
        assert_stayed_out(&runtime.run_script(flags).succeeds(), &alone);
    }
}

#[test]
fn a_program_on_an_earlier_release_runs_as_without_ferrule() {
    let earlier = [
        Software::wheels("oneapi-2025.1", &["intel-sycl-rt==2025.1.1"]),
        Software::wheels("oneapi-2025.2", &["intel-sycl-rt==2025.2.1"]),
    ];
    for runtime in earlier.map(|wheels| Runtime::of_wheels(wheels, earlier[0])) {
        let alone = runtime.alone();
        for flags in FLAGS {
            assert_stayed_out(&runtime.run(flags).succeeds(), &alone);
            let script = format!(r#""$0" run {} sh -c "$1""#, flags.join(" "));
            assert_stayed_out(&runtime.shell(&script).succeeds(), &alone);
        }
        for flags in FLAGS.into_iter().filter(|flags| !flags.contains(&"loader")) {
            assert_stayed_out(&runtime.run_script(flags).succeeds(), &alone);
        }
    }
}
