//! A private install of Ferrule whose adapters are mocks, so that a test can make up any machine.

#![allow(dead_code, reason = "each test file uses a part")]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use ferrule_tests::{Part, Program, Run, Target, build, command, staged};
use serde_json::Value;
use tempfile::TempDir;

static ADAPTER: LazyLock<PathBuf> =
    LazyLock::new(|| build(Program::c("tests/programs/mock_adapter.c").shared()));
pub static CLIENT: LazyLock<PathBuf> = LazyLock::new(|| build(Program::c("tests/programs/loader_client.c")));
pub static SYCL_CLIENT: LazyLock<PathBuf> =
    LazyLock::new(|| build(Program::sycl("tests/programs/list_devices.cpp", &[Target::Spir64])));

pub struct Install {
    root: TempDir,
    variables: Vec<(String, String)>,
}

impl Install {
    /// An install with an adapter for each backend given, whose devices are in `mock_adapter.c`'s notation.
    pub fn new(backends: &[(&str, &str)]) -> Self {
        Self::named("install", backends)
    }

    /// As [`Self::new`], in a directory whose name starts with `name`.
    pub fn named(name: &str, backends: &[(&str, &str)]) -> Self {
        let root = tempfile::Builder::new().prefix(name).tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        for (part, place) in [(Part::Cli, "bin/ferrule"), (Part::Loader, "lib/libur_loader.so.0")] {
            let file = root.path().join(place);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::hard_link(staged(part), file).unwrap();
        }
        let variables =
            backends.iter().map(|(name, devices)| (format!("MOCK_DEVICES_{name}"), (*devices).into()));
        let install = Self { root, variables: variables.collect() };
        for (name, _) in backends {
            fs::copy(&*ADAPTER, install.adapter(name)).unwrap();
            xtask::dist::link_offer(&install.adapter(name)).unwrap();
        }
        install
    }

    /// Sets a variable for every command.
    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    pub fn path(&self) -> &Path {
        self.root.path()
    }

    pub fn adapter(&self, name: &str) -> PathBuf {
        self.path().join(format!("lib/libur_adapter_{name}.so.0"))
    }

    /// Moves an adapter out of the install's `lib`, into a directory of that name beside it.
    pub fn move_adapter(&self, name: &str, directory: &str) -> PathBuf {
        let (from, directory) = (self.adapter(name), self.path().join(directory));
        fs::create_dir_all(&directory).unwrap();
        let to = directory.join(from.file_name().unwrap());
        fs::rename(from, &to).unwrap();
        to
    }

    pub fn ferrule(&self, arguments: &[&str]) -> Command {
        let mut ferrule = command(&[], self.path().join("bin/ferrule"));
        ferrule.args(arguments).envs(self.variables.iter().cloned()).current_dir(self.path());
        ferrule
    }

    pub fn ls(&self) -> Command {
        self.ferrule(&["ls", "--json"])
    }

    /// `loader_client.c`, doing `action`.
    pub fn client(&self, action: &str) -> Command {
        self.ferrule(&["run", CLIENT.to_str().unwrap(), action])
    }

    /// `list_devices.cpp` in loader mode, as only Ferrule's loader can use the mock adapters.
    pub fn sycl(&self) -> Command {
        self.ferrule(&["run", "--as", "loader", SYCL_CLIENT.to_str().unwrap()])
    }
}

/// What `ferrule ls --json` printed.
pub struct Listing(pub Value);

impl Listing {
    #[track_caller]
    pub fn of(ls: &mut Command) -> Self {
        Self(serde_json::from_str(&ls.succeeds().stdout).unwrap())
    }

    /// One field of every device.
    pub fn column(&self, field: &str) -> Value {
        self.0["devices"].as_array().unwrap().iter().map(|device| device[field].clone()).collect()
    }

    pub fn selectors(&self) -> Vec<String> {
        serde_json::from_value(self.column("selector")).unwrap()
    }

    /// A backend's state and reason.
    pub fn backend(&self, name: &str) -> (&str, &str) {
        let backend =
            self.0["backends"].as_array().unwrap().iter().find(|backend| backend["name"] == name).unwrap();
        (backend["state"].as_str().unwrap(), backend["reason"].as_str().unwrap_or_default())
    }
}

pub fn lines(text: &str) -> Vec<&str> {
    text.lines().collect()
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}
