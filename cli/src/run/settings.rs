//! The environment variables that put a program on Ferrule.

use std::collections::BTreeMap;
use std::env::var_os;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ferrule_releases::other_adapters::has_ferrule_symbols;
use ferrule_support::adapter_search::{self, FORCE_LOAD, SEARCH_PATH};
use ferrule_support::log::tell_user;
use ferrule_support::{BackendName, Choice, choice, selector, trace_file};

use super::needs::Needs;
use super::options::{Mode, RunOptions};
use super::plan::{Executable, Plan};
use crate::{layout, oneapi};

/// The characters at which the dynamic linker splits `LD_PRELOAD`. It has no way to quote them.
const PRELOAD_SEPARATORS: &[u8] = b" :";

#[derive(Default)]
pub struct Settings {
    /// Each variable's new value, or `None` to unset it.
    pub variables: BTreeMap<&'static str, Option<OsString>>,
}

impl Settings {
    pub(super) fn new(options: &RunOptions, mut choice: Choice, command: Option<&OsStr>) -> Result<Self> {
        let loader = layout::loader()?;
        let program =
            Executable::new(command.map(|command| Needs::of(command, &library_path())).unwrap_or_default());
        let is_asked = options.ask_for_ferrule()
            || adapter_search::environment_asks_for_ferrule()
            || inherits_our_adapter_list()?
            || preloads().iter().any(|file| is_our_loader(file));

        let mut settings = Self::default();
        settings.undo_outer_run()?;
        choice.forced = options.backend.map_or(choice.forced, |backend| Ok(Some(backend)));
        choice.preferred = options.prefer.map_or(choice.preferred, |backend| Ok(Some(backend)));
        match program.plan(is_asked, options.mode, can_preload(&loader))? {
            Plan::StayOut(found) => {
                tell_user(ferrule_releases::unsupported(&found));
                return Ok(settings);
            }
            Plan::Add(backends) => settings.offer_adapters(&backends)?,
            Plan::TakeOver(mode) => {
                match mode {
                    Mode::Loader if can_preload(&loader) => settings.preload(loader),
                    Mode::Loader => settings.lead_library_path(&loader, command)?,
                    // With one adapter, Intel's loader calls it directly and does not read a released
                    // handle. But each adapter can step aside for only one of an unknown release's.
                    Mode::Plugin => {
                        settings.force_adapters(&choice, program.is_linked_to_sycl() || options.validate)?
                    }
                }
                settings.lift_preset_allowlist(&program, &choice);
            }
        }
        // It tells the adapters that the user wants the GPU, even if that can run only some of the kernels.
        settings.set("FERRULE_RUN", "1");
        settings.clean_selector(&choice);
        settings.pass_on_flags(options)?;
        Ok(settings)
    }

    pub fn set(&mut self, name: &'static str, value: impl Into<OsString>) {
        self.variables.insert(name, Some(value.into()));
    }

    pub fn sets(&self, name: &str) -> bool {
        self.variables.get(name).is_some_and(Option::is_some)
    }

    /// Sets a list of Intel's loader, or unsets it if there are no `paths`.
    fn set_list(&mut self, name: &'static str, paths: &[PathBuf]) -> Result<()> {
        let entries: Vec<_> = paths.iter().map(|path| list_entry(path)).collect::<Result<_>>()?;
        self.variables.insert(name, (!entries.is_empty()).then(|| entries.join(OsStr::new(","))));
        Ok(())
    }

    fn set_preloads(&mut self, files: Vec<PathBuf>) {
        let entries: Vec<_> = files.into_iter().map(PathBuf::into_os_string).collect();
        self.variables.insert("LD_PRELOAD", (!entries.is_empty()).then(|| entries.join(OsStr::new(":"))));
    }

    fn pass_on_flags(&mut self, options: &RunOptions) -> Result<()> {
        let flags = [
            (choice::FORCE, options.backend.map(BackendName::as_str)),
            (choice::PREFER, options.prefer.map(BackendName::as_str)),
            ("FERRULE_VALIDATE", options.validate.then_some("1")),
            ("FERRULE_SUMMARY", options.summary.then_some("1")),
        ];
        for (variable, value) in flags {
            value.into_iter().for_each(|value| self.set(variable, value));
        }
        if let Some(trace) = &options.trace {
            if trace.is_file() {
                let checked = File::open(trace).and_then(|file| trace_file::check(&file));
                checked.with_context(|| format!("cannot write a trace to {trace:?}"))?;
            }
            self.set("FERRULE_TRACE", std::path::absolute(trace)?);
        }
        Ok(())
    }

    /// Removes what an outer `ferrule run` or `ferrule env` set for its own program, and keeps the user's.
    fn undo_outer_run(&mut self) -> Result<()> {
        if inherits_our_adapter_list()? {
            self.set_list(FORCE_LOAD, &[])?;
        }
        for variable in [FORCE_LOAD, SEARCH_PATH] {
            if adapter_search::paths(variable).iter().any(|path| adapter_search::is_offer(path)) {
                self.set_list(variable, &users_paths(variable))?;
            }
        }
        let (ours, others): (Vec<_>, Vec<_>) = preloads().into_iter().partition(|file| is_our_loader(file));
        if !ours.is_empty() {
            self.set_preloads(others);
        }
        Ok(())
    }

    /// Puts the adapters of `backends` after those that the user has named, which therefore win.
    fn offer_adapters(&mut self, backends: &[BackendName]) -> Result<()> {
        // Intel's loader ignores its search path when it has a list of files.
        let listed = if inherits_our_adapter_list()? { Vec::new() } else { users_paths(FORCE_LOAD) };
        let mut offers = Vec::new();
        for &backend in backends {
            let (directory, name) = (layout::offer(backend)?, backend.adapter_file());
            let is_listed = listed.iter().any(|file| backend.is_adapter_file(file));
            if directory.join(&name).is_file() && !is_listed {
                offers.push(if listed.is_empty() { directory } else { directory.join(name) });
            }
        }
        let variable = if listed.is_empty() { SEARCH_PATH } else { FORCE_LOAD };
        self.set_list(variable, &[users_paths(variable), offers].concat())
    }

    fn preload(&mut self, loader: PathBuf) {
        // It goes last, because sanitizers' libraries insist on being first.
        let others = preloads().into_iter().filter(|file| !file.ends_with(layout::LOADER));
        self.set_preloads(others.chain([loader]).collect());
    }

    /// The library path can hold a space, but loses to an RPATH, so the linker is asked if it works.
    fn lead_library_path(&mut self, loader: &Path, program: Option<&OsStr>) -> Result<()> {
        let (lib, rest) = (layout::lib()?.into_os_string(), library_path());
        let path = match (lib.as_bytes().iter().any(|byte| b":;".contains(byte)), rest.is_empty()) {
            (true, _) => rest,
            (false, true) => lib,
            (false, false) => [lib, rest].join(OsStr::new(":")),
        };
        ensure!(
            program.and_then(|program| Needs::of(program, &path).loader()) == Some(loader.canonicalize()?),
            "LD_PRELOAD cannot hold {loader:?}, which has a space or a colon; move Ferrule to a plainer path"
        );
        self.set("LD_LIBRARY_PATH", path);
        Ok(())
    }

    /// Only `UR_ADAPTERS_FORCE_LOAD` also turns off the adapters that Intel's loader has built in.
    ///
    /// With `only_forced`, the adapters that `SYCL_BE` rules out are left off the list.
    fn force_adapters(&mut self, choice: &Choice, only_forced: bool) -> Result<()> {
        let mut backends = BackendName::ALL.to_vec();
        backends.sort_by_key(|&backend| choice.rank(Some(backend)));
        if let Ok(Some(forced)) = choice.forced {
            let file = layout::adapter(forced)?;
            ensure!(file.is_file(), "there is no adapter to load: {} is missing", file.display());
            backends.retain(|&backend| backend == forced || !only_forced);
        }
        let mut files: Vec<PathBuf> = backends.into_iter().map(layout::adapter).collect::<Result<_>>()?;
        files.retain(|file| file.is_file());
        ensure!(!files.is_empty(), "there is no adapter to load in {}", layout::lib()?.display());
        self.set_list(FORCE_LOAD, &files)
    }

    /// The compiler's `sycl.conf` presets an allowlist that hides other vendors' OpenCL devices without
    /// a word. Ferrule's OpenCL adapter serves them, so the list is lifted unless the user chose it.
    fn lift_preset_allowlist(&mut self, program: &Executable, choice: &Choice) {
        if oneapi::user_chose_allowlist() {
            return;
        }
        let presets = program.oneapi.as_ref().map(oneapi::OneApi::presets).unwrap_or_default();
        if presets == [oneapi::ALLOWLIST] {
            // `sycl-ls` takes even an empty allowlist for a filter, so libsycl is given no file instead.
            self.set(oneapi::CONFIG_FILE, "");
        } else if presets.iter().any(|name| name == oneapi::ALLOWLIST)
            || (program.oneapi.is_none() && choice.names(BackendName::OpenCl))
        {
            // The file has other settings, or has not been found and may have some. Those must stay.
            self.set(oneapi::ALLOWLIST, "");
        }
    }

    /// libsycl throws on a selector that is empty or has spaces, and misreads capitals, though its meaning is plain.
    fn clean_selector(&mut self, choice: &Choice) {
        if let (Some(typed), Ok(_)) = (var_os(selector::VARIABLE), &choice.selector) {
            let clean: String = typed.to_string_lossy().to_lowercase().split_whitespace().collect();
            if clean.is_empty() || typed != *clean {
                self.variables.insert(selector::VARIABLE, (!clean.is_empty()).then(|| clean.into()));
            }
        }
    }
}

/// Whether an outer `ferrule run` or `ferrule env` has given Intel's loader Ferrule's adapters and no others.
fn inherits_our_adapter_list() -> Result<bool> {
    let ours: Vec<_> = BackendName::ALL.into_iter().map(layout::adapter).collect::<Result<_>>()?;
    let listed = adapter_search::paths(FORCE_LOAD);
    Ok(!listed.is_empty() && listed.iter().all(|file| ours.contains(file)))
}

/// The paths in a list of Intel's loader, less those that Ferrule has offered.
fn users_paths(variable: &str) -> Vec<PathBuf> {
    adapter_search::paths(variable).into_iter().filter(|path| !adapter_search::is_offer(path)).collect()
}

fn is_our_loader(file: &Path) -> bool {
    file.ends_with(layout::LOADER) && has_ferrule_symbols(file)
}

fn library_path() -> OsString {
    var_os("LD_LIBRARY_PATH").unwrap_or_default()
}

fn can_preload(file: &Path) -> bool {
    !file.as_os_str().as_bytes().iter().any(|byte| PRELOAD_SEPARATORS.contains(byte))
}

/// The entries of `LD_PRELOAD`.
fn preloads() -> Vec<PathBuf> {
    let list = var_os("LD_PRELOAD").unwrap_or_default();
    let entries = list.as_bytes().split(|byte| PRELOAD_SEPARATORS.contains(byte));
    entries.filter(|entry| !entry.is_empty()).map(|entry| OsStr::from_bytes(entry).into()).collect()
}

/// A file as Intel's loader takes it in a list: in quotes if it has a colon or a semicolon.
fn list_entry(file: &Path) -> Result<OsString> {
    let path = file.as_os_str().as_bytes();
    ensure!(
        !path.contains(&b','),
        "Intel's loader cannot be given {file:?}, which has a comma; move Ferrule to a plainer path"
    );
    let quote: &[u8] = if path.iter().any(|byte| b":;".contains(byte)) { b"\"" } else { b"" };
    Ok(OsString::from_vec([quote, path, quote].concat()))
}
