//! `ferrule ls`, `ferrule run` and `ferrule env`.

mod mock_adapter;

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use ferrule_tests::{Run, command, installed, paths, software};
use mock_adapter::{CLIENT, Install, Listing, SYCL_CLIENT, assert_has, lines};

fn install() -> Install {
    Install::new(&[("cuda", "g,g"), ("hip", ""), ("opencl", "c")])
}

/// A shell in the install, whose `$0` is the install's `ferrule`.
fn shell(install: &Install, script: &str) -> Command {
    let mut shell = command(&[], "sh");
    shell.args(["-c", script]).arg(install.path().join("bin/ferrule")).current_dir(install.path());
    shell
}

/// The variables that `ferrule env` sets, with the install's path left out.
fn settings(install: &Install, arguments: &[&str]) -> String {
    install.ferrule(&["env"]).args(arguments).succeeds().stdout.replace(install.path().to_str().unwrap(), "")
}

#[test]
fn ls_shows_devices_and_says_why_the_rest_are_not_there() {
    let install =
        install().with("MOCK_FAULT_opencl", "unfit").with("ONEAPI_DEVICE_SELECTOR", "!cuda:0;!native_cpu:*");
    let listing = install.ferrule(&["ls"]).succeeds().stdout.replace(install.path().to_str().unwrap(), "");
    let expected = [
        "level_zero: no device: libur_adapter_level_zero.so.0 is not in /lib; install it there, or name its \
         directory in UR_ADAPTERS_SEARCH_PATH",
        "cuda: 1 device",
        "  cuda:1  gpu  cuda:1  (8 compute units, 2.0 GiB, Mock)  on Ferrule's adapter",
        "    runs SPIR-V",
        "  (device 0 is hidden by ONEAPI_DEVICE_SELECTOR)",
        "hip: no device: the mock driver is not installed",
        "opencl: 1 device",
        "  opencl:0  cpu  opencl:0  (8 compute units, 2.0 GiB, Mock)  on Intel's adapter",
        "    cannot run SPIR-V: it takes no SPIR-V",
        "    not shown to SYCL programs: it takes no SPIR-V",
        "native_cpu: hidden by ONEAPI_DEVICE_SELECTOR",
    ];
    assert_eq!(lines(&listing)[..expected.len()], expected);
}

#[test]
fn ls_uses_its_own_loader_beside_intels_and_names_the_release() {
    let listing = Listing::of(install().ls().env("LD_LIBRARY_PATH", installed(software::ONEAPI).join("lib")));
    assert_eq!(listing.selectors(), ["cuda:0", "cuda:1", "opencl:0"]);
    assert_eq!(
        (&listing.0["oneapi"]["release"], &listing.0["oneapi"]["supported"]),
        (&"2025.3".into(), &true.into())
    );
    assert_has(listing.column("hidden_from_sycl")[2].as_str().unwrap(), "SYCL_DEVICE_ALLOWLIST");
}

#[test]
fn run_lifts_the_preset_allowlist_and_keeps_the_users() {
    let install = install();
    assert_eq!(install.sycl().succeeds().stderr, "cuda:0\ncuda:1\nopencl:0\n");
    assert_eq!(
        install.sycl().env("SYCL_DEVICE_ALLOWLIST", "BackendName:opencl").succeeds().stderr,
        "opencl:0\n"
    );
}

#[test]
fn run_sets_the_backend_from_its_flags() {
    let install = install().with("SYCL_BE", "hip");
    let client = CLIENT.to_str().unwrap();
    assert_eq!(
        install.ferrule(&["run", "--backend", "OpenCL", client, "selected"]).succeeds().stdout,
        "opencl:0\n"
    );
    let preferred =
        install.ferrule(&["run", "--prefer", "PI_OPENCL", client, "selected"]).env("SYCL_BE", "").succeeds();
    assert_eq!(lines(&preferred.stdout), ["opencl:0", "cuda:0", "cuda:1"]);
    assert_has(
        &install.ferrule(&["run", "--backend", "metal", "true"]).fails().stderr,
        "the backends are level_zero",
    );
}

#[test]
fn run_leaves_arguments_streams_and_exit_status_alone() {
    let install = install();
    let arguments = [&b""[..], b"--", b"--validate", b"a b", b"$HOME", b"\xff"].map(OsStr::from_bytes);
    let printed = install.ferrule(&["run", "--", "printf", "[%s]"]).args(arguments).succeeds().stdout;
    assert_eq!(printed, "[][--][--validate][a b][$HOME][\u{fffd}]");

    let run = shell(&install, r#"echo in | "$0" run sh -c 'cat; echo err >&2; exit 42'"#).fails();
    assert_eq!((run.stdout.as_str(), run.stderr.as_str(), run.status.code()), ("in\n", "err\n", Some(42)));
    shell(&install, r#""$0" run test ! -e /proc/self/fd/0 <&-"#).succeeds();
}

#[test]
fn run_leaves_signals_alone() {
    let install = install();
    assert_eq!(
        install.ferrule(&["run", "sh", "-c", "kill $$"]).finish().status.signal(),
        Some(libc::SIGTERM)
    );
    for traps in [":", "trap '' PIPE HUP"] {
        let show = "grep -E 'Sig(Ign|Blk)' /proc/self/status";
        let states = shell(&install, &format!(r#"{traps}; {show}; "$0" run {show}"#)).succeeds().stdout;
        assert_eq!(lines(&states)[..2], lines(&states)[2..]);
    }
}

#[test]
fn a_program_that_cannot_start_gets_a_shells_status() {
    let install = install();
    let missing = install.ferrule(&["run", "no-such-program"]).fails();
    assert_has(&missing.stderr, "\"no-such-program\"");
    assert_eq!(missing.status.code(), Some(127));
    assert_eq!(install.ferrule(&["run", "./lib"]).fails().status.code(), Some(126));
}

#[test]
fn the_mode_follows_what_the_program_needs() {
    let install = install();
    // Programs that need libraries with these names, and the last through another library.
    let script = r#"link() {
            out=$1 release=$2; shift 2
            printf '#ident "Intel(R) oneAPI DPC++/C++ Compiler %s"\nint main(void) {}\n' $release > main.c
            cc main.c -o $out -L. -Wl,--no-as-needed,-rpath,'$ORIGIN' "$@"
        }
        library() { link $1 $2 -shared -Wl,-soname,$1; }
        library libsycl.so.8 2025.3.0; library libsycl.so.9 2026.0.0; library libur_loader.so.0 2026.0.0
        link later 0 -l:libsycl.so.9 -l:libur_loader.so.0
        link libmiddle.so 0 -shared -l:libsycl.so.8
        link indirect 0 -lmiddle
        link unresolved 0 -l:libur_loader.so.0 && rm libur_loader.so.0"#;
    shell(&install, script).succeeds();

    let is_set = |arguments: &[&str], setting: &str| assert_has(&settings(&install, arguments), setting);
    for arguments in [&["--summary", "./indirect"][..], &["./unresolved"], &["--as", "loader", "sh"]] {
        is_set(arguments, "LD_PRELOAD='/lib/libur_loader.so.0'");
    }
    for arguments in
        [&["--summary", "./later"][..], &["--summary", "sh"], &["--as", "adapters", "./indirect"]]
    {
        is_set(arguments, "FORCE_LOAD='/lib/libur_adapter_cuda.so.0,/lib/libur_adapter_hip.so.0,");
    }
    let offers = "export FERRULE_RUN='1'\nexport UR_ADAPTERS_SEARCH_PATH='/lib/ferrule-adapters/cuda,/lib/ferrule-adapters/hip";
    assert_eq!(settings(&install, &["sh"]), format!("{offers}'\n"));
    assert_eq!(settings(&install, &["./indirect"]), format!("{offers},/lib/ferrule-adapters/opencl'\n"));
    is_set(&["--prefer", "opencl"], "LOAD='/lib/libur_adapter_opencl.so.0,");
    is_set(&["--backend", "hip", "./later"], "LOAD='/lib/libur_adapter_hip.so.0'");
    assert_has(&install.ferrule(&["run", "--as", "loader", "./later"]).fails().stderr, "libsycl.so.9");
}

#[test]
fn run_keeps_other_preloads() {
    let install = install().with("LD_PRELOAD", "libm.so.6");
    assert_has(&settings(&install, &["--as", "loader"]), "LD_PRELOAD='libm.so.6:/lib/libur_loader.so.0'");
    let nested = shell(&install, r#""$0" run --as loader "$0" run printenv LD_PRELOAD"#)
        .env("LD_PRELOAD", "libm.so.6")
        .succeeds();
    assert_eq!(nested.stdout, "libm.so.6\n");
}

#[test]
fn run_drops_the_adapter_list_of_an_earlier_env_and_keeps_the_users() {
    let install = install();
    let inner = r#""$0" run --as loader --backend opencl printenv UR_ADAPTERS_FORCE_LOAD || echo unset"#;
    let after = |first: &str| shell(&install, &format!("{first}; {inner}")).succeeds().stdout;
    assert_eq!(after(r#"eval "$("$0" env --backend cuda)""#), "unset\n");
    assert_eq!(after("export UR_ADAPTERS_FORCE_LOAD=/mine.so"), "/mine.so\n");
}

#[test]
fn env_prints_what_a_shell_reads_back_unchanged() {
    let install = install();
    let name = "it's $(touch ran) \"a\"\ntrace";
    let script = r#"eval "$("$0" env --validate --summary --trace "$1")"
        printenv FERRULE_VALIDATE FERRULE_SUMMARY FERRULE_TRACE"#;
    let printed = shell(&install, script).arg(name).succeeds().stdout;
    assert_eq!(printed, format!("1\n1\n{}\n", install.path().join(name).display()));
    assert!(!install.path().join("ran").exists());
}

#[test]
fn a_trace_that_cannot_be_written_stops_the_run_first() {
    let install = install();
    let run = install.ferrule(&["run", "--trace", "no/trace.json", "echo", "ran"]).fails();
    assert!(run.stdout.is_empty() && run.stderr.contains("no/trace.json"), "{run}");
    install.ferrule(&["run", "--trace", "trace.json", "true"]).succeeds();
    assert_eq!(fs::read_to_string(install.path().join("trace.json")).unwrap(), "[]\n");
}

#[test]
fn a_trace_replaces_an_earlier_one_and_no_other_file() {
    let install = install();
    let (file, client) = (install.path().join("file"), CLIENT.to_str().unwrap());
    let chrome = "[\n{\"ph\":\"X\",\"cat\":\"call\",\"name\":\"main\",\"ts\":1,\"dur\":2}\n]\n";
    for theirs in ["echo mine\n", "[1, 2]\n", "[package]\n", "[\n1\n]\n", "[]\nmore", "12.5", chrome] {
        fs::write(&file, theirs).unwrap();
        for action in ["run", "env"] {
            assert_has(&install.ferrule(&[action, "--trace", "file", "true"]).fails().stderr, "not a trace");
        }
        for append in ["0", "1"] {
            let variables = [("FERRULE_TRACE", "file"), ("FERRULE_TRACE_APPEND", append)];
            assert_has(&install.client("selected").envs(variables).succeeds().stderr, "not a trace");
        }
        assert_eq!(fs::read_to_string(&file).unwrap(), theirs);
    }

    let stored = fs::read_to_string(paths::root().join("tests/stored/trace.json")).unwrap();
    for ours in ["", "[]\n", &stored] {
        fs::write(&file, ours).unwrap();
        for _twice in 0..2 {
            assert_eq!(
                install.ferrule(&["run", "--trace", "file", client, "selected"]).succeeds().stderr,
                ""
            );
        }
        assert_has(&fs::read_to_string(&file).unwrap(), "urDeviceGet");
    }
    fs::write(&file, &stored).unwrap();
    install.client("selected").envs([("FERRULE_TRACE", "file"), ("FERRULE_TRACE_APPEND", "1")]).succeeds();
    let longer = fs::read_to_string(&file).unwrap();
    assert!(
        longer.starts_with(stored.trim_end_matches("\n]\n")) && longer.contains("urDeviceGet"),
        "{longer}"
    );
}

#[test]
fn a_log_adds_to_a_file_and_replaces_nothing() {
    let install = install().with("UR_LOG_LOADER", "level:info;output:file,notes");
    fs::write(install.path().join("notes"), "mine\n").unwrap();
    install.client("selected").succeeds();
    assert!(fs::read_to_string(install.path().join("notes")).unwrap().starts_with("mine\n<LOADER>"));
}

#[test]
fn an_install_at_an_odd_path_works_or_is_refused_by_name() {
    for name in ["a b", "a:b", "a,b"] {
        let install = Install::named(name, &[("cuda", "g")]);
        assert_eq!(Listing::of(&mut install.ls()).selectors(), ["cuda:0"]);
        if name == "a,b" {
            assert_eq!(install.sycl().succeeds().stderr, "cuda:0\n");
            assert_has(&install.ferrule(&["run", "true"]).fails().stderr, "which has a comma");
        } else {
            assert_has(
                &settings(&install, &["--summary", SYCL_CLIENT.to_str().unwrap()]),
                "UR_ADAPTERS_FORCE_LOAD",
            );
            assert_has(&install.client("selected").fails().stderr, install.path().to_str().unwrap());
        }
    }
}

#[test]
fn a_c_program_with_no_rpath_finds_the_loader_at_a_path_with_a_space() {
    let install = Install::named("a b", &[("cuda", "g")]);
    let script = r#"cc "$1/tests/programs/loader_client.c" -I"$1/include" -Llib -l:libur_loader.so.0 -pthread &&
        "$0" run ./a.out selected"#;
    assert_eq!(
        shell(&install, script).arg(paths::root()).env("MOCK_DEVICES_cuda", "g").succeeds().stdout,
        "cuda:0\n"
    );
}
