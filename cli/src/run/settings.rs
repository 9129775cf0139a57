//! The environment variables that put a program on Ferrule.

use std::env::var_os;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use ferrule_support::{BackendName, Choice, choice, selector};

use super::needs::Needs;
use super::{Options, Way};
use crate::layout;

/// The characters at which the dynamic linker splits `LD_PRELOAD`. It has no way to quote them.
const PRELOAD_SEPARATORS: &[u8] = b" :";

const FORCE_LOAD: &str = "UR_ADAPTERS_FORCE_LOAD";

#[derive(Default)]
pub struct Settings {
    /// Each variable's new value, or `None` to unset it.
    pub variables: Vec<(&'static str, Option<OsString>)>,
}

impl Settings {
    pub(super) fn new(options: &Options, mut choice: Choice, program: Option<&OsStr>) -> Result<Self> {
        let mut settings = Self::default();
        let flags = [
            (choice::FORCE, options.backend, &mut choice.forced),
            (choice::PREFER, options.prefer, &mut choice.preferred),
        ];
        for (variable, flag, chosen) in flags {
            if let Some(backend) = flag {
                settings.set(variable, backend.as_str());
                *chosen = Ok(flag);
            }
        }

        let needs = program.map(|program| Needs::of(program, &library_path())).unwrap_or_default();
        let loader = layout::loader()?;
        // Under libsycl there is also Intel's loader to go in through, if ours cannot be preloaded.
        let prefers_loader = needs.suits_our_loader() && (can_preload(&loader) || !needs.has_libsycl(8));
        let way = options.way.unwrap_or(if prefers_loader { Way::Loader } else { Way::Adapters });
        if matches!(way, Way::Loader) && inherits_our_adapter_list()? {
            settings.variables.push((FORCE_LOAD, None));
        }
        match way {
            Way::Loader if needs.has_libsycl(9) => {
                bail!(
                    "the program needs libsycl.so.9, which works only with its own loader; use --as adapters"
                )
            }
            Way::Loader if can_preload(&loader) => settings.preload(&loader),
            Way::Loader => settings.lead_library_path(&loader, program)?,
            Way::Adapters => settings.force_adapters(&choice)?,
        }
        settings.clear_the_way_in_libsycl(&choice);

        for (variable, is_on) in
            [("FERRULE_VALIDATE", options.validate), ("FERRULE_SUMMARY", options.summary)]
        {
            if is_on {
                settings.set(variable, "1");
            }
        }
        if let Some(trace) = &options.trace {
            // With FILE forgotten, the program's own name would be taken for it.
            ensure!(may_hold_trace(trace), "--trace would overwrite {trace:?}, which is not a trace");
            settings.set("FERRULE_TRACE", std::path::absolute(trace)?);
        }
        Ok(settings)
    }

    pub fn set(&mut self, name: &'static str, value: impl Into<OsString>) {
        self.variables.push((name, Some(value.into())));
    }

    fn preload(&mut self, loader: &Path) {
        // Last, because sanitizers' libraries insist on being first.
        let mut preloads = other_preloads();
        preloads.push(loader.as_os_str().as_bytes().to_vec());
        self.set("LD_PRELOAD", OsString::from_vec(preloads.join(&b':')));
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
    fn force_adapters(&mut self, choice: &Choice) -> Result<()> {
        let mut backends = match choice.forced {
            Ok(Some(forced)) => vec![forced],
            _ => BackendName::ALL.to_vec(),
        };
        backends.sort_by_key(|&backend| choice.rank(Some(backend)));
        let files: Vec<PathBuf> = backends.into_iter().map(layout::adapter).collect::<Result<_>>()?;
        let entries: Vec<_> =
            files.iter().filter(|file| file.is_file()).map(|file| list_entry(file)).collect::<Result<_>>()?;
        ensure!(!entries.is_empty(), "there is no adapter to load: {} is missing", files[0].display());
        self.set(FORCE_LOAD, entries.join(OsStr::new(",")));

        // An outer `ferrule run` may have left our loader there, and a later libsycl dies under it.
        if var_os("LD_PRELOAD").is_some_and(|list| list.to_string_lossy().contains(layout::LOADER)) {
            self.set("LD_PRELOAD", OsString::from_vec(other_preloads().join(&b':')));
        }
        Ok(())
    }

    /// Makes libsycl see the devices that `ferrule ls` shows.
    fn clear_the_way_in_libsycl(&mut self, choice: &Choice) {
        // The compiler's `sycl.conf` presets an allowlist that hides other vendors' OpenCL devices
        // without a word. An empty one overrides it. A list or a file that the user chose stays.
        if var_os("SYCL_DEVICE_ALLOWLIST").is_none() && var_os("SYCL_CONFIG_FILE_NAME").is_none() {
            self.set("SYCL_DEVICE_ALLOWLIST", "");
        }
        // libsycl throws on a selector that is empty or has spaces, whose meaning is plain.
        if let (Some(typed), Ok(_)) = (var_os(selector::VARIABLE), &choice.selector) {
            let clean: String = typed.to_string_lossy().split_whitespace().collect();
            if clean.is_empty() || typed != *clean {
                self.variables.push((selector::VARIABLE, (!clean.is_empty()).then(|| clean.into())));
            }
        }
    }
}

/// An outer `ferrule run` or `ferrule env` leaves a list that was made for its own choice of backend.
fn inherits_our_adapter_list() -> Result<bool> {
    let Some(list) = var_os(FORCE_LOAD) else { return Ok(false) };
    let files: Vec<_> = BackendName::ALL.into_iter().map(layout::adapter).collect::<Result<_>>()?;
    let ours: Vec<_> = files.iter().filter_map(|file| list_entry(file).ok()).collect();
    Ok(list
        .as_bytes()
        .split(|&byte| byte == b',')
        .all(|entry| ours.iter().any(|own| own.as_bytes() == entry)))
}

fn may_hold_trace(path: &Path) -> bool {
    let mut first = [b'['];
    !path.is_file() || File::open(path).and_then(|mut file| file.read(&mut first)).is_err() || first == *b"["
}

fn library_path() -> OsString {
    var_os("LD_LIBRARY_PATH").unwrap_or_default()
}

fn can_preload(file: &Path) -> bool {
    !file.as_os_str().as_bytes().iter().any(|byte| PRELOAD_SEPARATORS.contains(byte))
}

/// The entries of `LD_PRELOAD` that are not a loader.
fn other_preloads() -> Vec<Vec<u8>> {
    let list = var_os("LD_PRELOAD").unwrap_or_default();
    let entries = list.as_bytes().split(|byte| PRELOAD_SEPARATORS.contains(byte));
    entries
        .filter(|entry| !entry.is_empty() && !entry.ends_with(layout::LOADER.as_bytes()))
        .map(<[u8]>::to_vec)
        .collect()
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
