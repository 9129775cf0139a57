//! `ferrule install` adds to a prefix and changes nothing in it; `ferrule uninstall` restores it exactly.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use ferrule_tests::{Backend, Part, Run, command, ferrule, installed, paths, software, stage};
use tempfile::TempDir;

/// Each path below a folder, with its mode and its content or target.
type Snapshot = BTreeMap<PathBuf, (u32, Vec<u8>)>;

fn snapshot(folder: &Path) -> Snapshot {
    let mut all = Snapshot::new();
    for path in paths::entries(folder).unwrap() {
        let metadata = path.symlink_metadata().unwrap();
        let content = if metadata.is_dir() {
            all.extend(snapshot(&path));
            Vec::new()
        } else if let Ok(target) = path.read_link() {
            target.into_os_string().into_encoded_bytes()
        } else {
            fs::read(&path).unwrap()
        };
        all.insert(path, (metadata.permissions().mode(), content));
    }
    all
}

fn write(path: PathBuf, text: &str) {
    paths::create_parent(&path).unwrap();
    fs::write(path, text).unwrap();
}

/// A prefix with the names of Intel's files, and no `include`.
fn prefix() -> TempDir {
    let prefix = tempfile::Builder::new().prefix("one api, 2025:3 ").tempdir().unwrap();
    for name in ["libsycl.so.8", "libur_loader.so.0", "libur_adapter_opencl.so.0"] {
        write(prefix.path().join("lib").join(name), "Intel's");
    }
    symlink("nowhere", prefix.path().join("lib/libur_adapter_level_zero.so.0")).unwrap();
    prefix
}

fn ferrule_at(action: &str, prefix: &Path) -> Command {
    stage([Part::Cuda, Part::OpenCl, Part::LevelZero, Part::NativeCpu]);
    let mut command = ferrule(&[]);
    command.arg(action).arg(prefix);
    command
}

#[test]
fn install_only_adds_and_uninstall_restores() {
    let folder = prefix();
    let (prefix, before) = (folder.path(), snapshot(folder.path()));
    for _twice in 0..2 {
        let report = ferrule_at("install", prefix).succeeds().stdout;
        assert!(report.contains("opencl      the prefix has its own adapter"), "{report}");
    }

    let after = snapshot(prefix);
    assert!(before.iter().all(|(path, state)| after.get(path) == Some(state)));
    for path in after.keys().filter(|path| !before.contains_key(*path)) {
        let place = path.strip_prefix(prefix).unwrap();
        let is_ours =
            place == "include" || place.starts_with("include/ferrule") || place.starts_with("lib/ferrule");
        let is_adapter = place.to_str().unwrap().starts_with("lib/libur_adapter_");
        assert!(is_ours || (is_adapter && path.is_symlink() && path.is_file()), "{place:?}");
    }
    assert!(prefix.join("lib/libur_adapter_cuda.so.0").is_file());
    assert!(prefix.join("include/ferrule/ferrule_ext.h").is_file());

    // The installed copy can remove itself.
    command(&[], prefix.join("lib/ferrule/bin/ferrule")).arg("uninstall").arg(prefix).succeeds();
    assert!(snapshot(prefix) == before);
    assert!(ferrule_at("uninstall", prefix).succeeds().stdout.contains("not installed"));
}

#[test]
fn an_install_that_is_killed_is_undone_or_finished() {
    let folder = prefix();
    let (prefix, before) = (folder.path(), snapshot(folder.path()));
    // The kernel kills the install at its first write past the limit: in the record, a header, a library.
    for blocks in ["0", "1", "64", "512"] {
        for finish_first in [false, true] {
            let install = ferrule_at("install", prefix);
            let mut limited = command(&[], "sh");
            limited.args(["-c", "ulimit -c 0; ulimit -f $0; exec \"$@\"", blocks]);
            let killed = limited.arg(install.get_program()).args(install.get_args()).finish();
            assert!(killed.status.code().is_none() && snapshot(prefix) != before, "{killed}");
            if finish_first {
                ferrule_at("install", prefix).succeeds();
            }
            ferrule_at("uninstall", prefix).succeeds();
            assert!(snapshot(prefix) == before, "cut at {blocks} blocks");
        }
    }
}

#[test]
fn an_install_that_fails_undoes_itself() {
    let folder = prefix();
    write(folder.path().join("include"), "not a folder");
    let before = snapshot(folder.path());
    assert!(ferrule_at("install", folder.path()).fails().stderr.contains("include/ferrule"));
    assert!(snapshot(folder.path()) == before);
}

/// Puts in `prefix` what the first release's `ferrule install` made, by the record that it wrote.
fn install_first_release(prefix: &Path) {
    let record = fs::read_to_string(paths::root().join("tests/stored/installed.json")).unwrap();
    for entry in serde_json::from_str::<Vec<BTreeMap<String, BTreeMap<String, String>>>>(&record).unwrap() {
        let (kind, fields) = entry.into_iter().next().unwrap();
        let path = prefix.join(&fields["path"]);
        paths::create_parent(&path).unwrap();
        match kind.as_str() {
            "folder" => fs::create_dir_all(path).unwrap(),
            "link" => symlink(&fields["target"], path).unwrap(),
            _ => write(path, "the first release's"),
        }
    }
    write(prefix.join("lib/ferrule/installed.json"), &record);
}

#[test]
fn an_install_of_the_first_release_is_upgraded_and_uninstalled() {
    let (folder, fresh) = (prefix(), prefix());
    let (prefix, before) = (folder.path(), snapshot(folder.path()));
    install_first_release(prefix);
    ferrule_at("uninstall", prefix).succeeds();
    assert!(snapshot(prefix) == before);

    install_first_release(prefix);
    for prefix in [prefix, fresh.path()] {
        ferrule_at("install", prefix).succeeds();
    }
    let contents = |prefix: &Path| snapshot(prefix).into_values().collect::<Vec<_>>();
    assert!(contents(prefix) == contents(fresh.path()));
    ferrule_at("uninstall", prefix).succeeds();
    assert!(snapshot(prefix) == before);
}

#[test]
fn an_upgrade_that_fails_or_is_killed_leaves_the_earlier_install_whole() {
    let folder = prefix();
    let (prefix, bare) = (folder.path(), snapshot(folder.path()));
    for blocks in ["0", "1", "64", "512"] {
        install_first_release(prefix);
        let before = snapshot(prefix);
        let upgrade = |trap: &str| {
            let (install, mut limited) = (ferrule_at("install", prefix), command(&[], "sh"));
            // The limit would also cut off the message, were it not sent through a pipe.
            let script = format!("(ulimit -c 0; ulimit -f $0; {trap}; exec \"$@\") 2>&1 | cat");
            limited
                .args(["-c", &script, blocks])
                .arg(install.get_program())
                .args(install.get_args())
                .succeeds()
        };
        assert!(upgrade("trap '' XFSZ").stdout.contains("File too large"));
        assert!(snapshot(prefix) == before, "failed at {blocks} blocks");

        upgrade(":");
        let after = snapshot(prefix);
        assert!(after != before && before.iter().all(|(path, state)| after.get(path) == Some(state)));
        ferrule_at("uninstall", prefix).succeeds();
        assert!(snapshot(prefix) == bare, "killed at {blocks} blocks");
    }
}

#[test]
fn an_upgrade_overwrites_no_file_that_the_earlier_install_did_not_make() {
    let folder = prefix();
    install_first_release(folder.path());
    write(folder.path().join("lib/ferrule/lib/ferrule-adapters/cuda/libur_adapter_cuda.so.0"), "theirs");
    let before = snapshot(folder.path());
    assert!(ferrule_at("install", folder.path()).fails().stderr.contains("is in the way"));
    assert!(snapshot(folder.path()) == before);
}

#[test]
fn files_of_others_are_kept() {
    let folder = prefix();
    let prefix = folder.path();
    ferrule_at("install", prefix).succeeds();
    let theirs = ["lib/libur_adapter_cuda.so.0", "lib/ferrule/notes.txt", "include/other.h"];
    fs::remove_file(prefix.join(theirs[0])).unwrap();
    theirs.iter().for_each(|file| write(prefix.join(file), "theirs"));

    ferrule_at("install", prefix).succeeds();
    assert!(ferrule_at("uninstall", prefix).succeeds().stdout.contains("lib/ferrule stays"));
    assert!(ferrule_at("install", prefix).fails().stderr.contains("is in the way"));
    assert!(theirs.iter().all(|file| fs::read(prefix.join(file)).unwrap() == b"theirs"));
}

#[test]
fn all_of_ferrule_is_copied_and_none_of_its_neighbours() {
    let (folder, local) = (prefix(), tempfile::tempdir().unwrap());
    ferrule_at("uninstall", folder.path()).succeeds();
    Command::new("cp").arg("-a").arg(paths::dist().join(".")).arg(local.path()).succeeds();
    let files = |tree: &Path| -> Vec<PathBuf> {
        let paths =
            ["bin", "lib", "share"].into_iter().flat_map(|part| snapshot(&tree.join(part)).into_keys());
        paths.map(|path| path.strip_prefix(tree).unwrap().into()).collect()
    };
    let own = files(local.path());
    for neighbour in ["bin/tool", "lib/python3/site.py", "lib/pkgconfig/other.pc", "include/other.h"] {
        write(local.path().join(neighbour), "theirs");
    }

    command(&[], local.path().join("bin/ferrule")).arg("install").arg(folder.path()).succeeds();
    assert_eq!(files(&folder.path().join("lib/ferrule")), own);
    assert_eq!(snapshot(&folder.path().join("include/ferrule")).len(), 3);
}

#[test]
fn a_damaged_record_removes_nothing() {
    let folder = prefix();
    for record in ["[{\"fi", r#"[{"file": {"path": "lib/ferrule/../libsycl.so.8"}}]"#] {
        write(folder.path().join("lib/ferrule/installed.json"), record);
        let before = snapshot(folder.path());
        assert!(ferrule_at("uninstall", folder.path()).fails().stderr.contains("is damaged"));
        assert!(snapshot(folder.path()) == before);
    }
}

#[test]
fn an_unsupported_release_is_refused() {
    let folder = prefix();
    let source = folder.path().join("libsycl.c");
    write(source.clone(), "#ident \"Intel(R) oneAPI DPC++/C++ Compiler 2031.4.0\"\n");
    let libsycl = folder.path().join("lib/libsycl.so.10");
    Command::new("cc").arg("-shared").arg(source).arg("-o").arg(libsycl).succeeds();
    let before = snapshot(folder.path());
    assert!(ferrule_at("install", folder.path()).fails().stderr.contains("has oneAPI 2031.4"));
    assert!(snapshot(folder.path()) == before);
}

#[test]
fn the_prefix_is_found_or_asked_for() {
    let root = tempfile::tempdir().unwrap();
    assert!(ferrule(&[]).arg("install").fails().stderr.contains("CONDA_PREFIX"));
    assert!(ferrule_at("install", root.path()).fails().stderr.contains("has no lib folder"));
    assert!(ferrule_at("install", &root.path().join("typo")).fails().stderr.contains("typo"));

    write(root.path().join("compiler/2025.3/lib/libsycl.so.8"), "Intel's");
    symlink("2025.3", root.path().join("compiler/latest")).unwrap();
    ferrule(&[]).arg("install").env("ONEAPI_ROOT", root.path()).succeeds();
    assert!(root.path().join("compiler/2025.3/lib/libur_adapter_cuda.so.0").is_file());
    assert!(!root.path().join("compiler/2025.3/lib/libur_adapter_opencl.so.0").exists());
}

#[test]
fn intels_own_programs_then_see_the_new_backend_with_no_wrapper() {
    // Copies, not links: the loader looks for adapters beside its own file.
    let oneapi = installed(software::ONEAPI);
    let folder = tempfile::tempdir().unwrap();
    let prefix = folder.path();
    for file in ["bin/sycl-ls", "lib/libsycl.so.8", "lib/libur_loader.so.0", "lib/libur_adapter_opencl.so.0"]
    {
        paths::create_parent(&prefix.join(file)).unwrap();
        Command::new("cp").arg(oneapi.join(file)).arg(prefix.join(file)).succeeds();
    }
    let list = || {
        let libraries =
            std::env::join_paths([prefix.join("lib"), Part::MockCuda.folder(), oneapi.join("lib")]);
        let mut sycl_ls = command(&[Backend::Cuda, Backend::OpenCl], prefix.join("bin/sycl-ls"));
        sycl_ls.env("LD_LIBRARY_PATH", libraries.unwrap()).succeeds().stdout
    };
    let before = list();
    assert!(before.contains("[opencl:cpu]") && !before.contains("[cuda:"), "{before}");
    ferrule_at("install", prefix).succeeds();
    let after = list();
    assert!(after.contains("[opencl:cpu]") && after.contains("[cuda:gpu]"), "{after}");
    ferrule_at("uninstall", prefix).succeeds();
    assert_eq!(list(), before);
}
