//! `ferrule install` and `ferrule uninstall`: Ferrule in a oneAPI folder, or a conda or virtual environment.

mod record;

use std::env;
use std::fs::{self, DirEntry, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use ferrule_releases::{Release, Version};
use ferrule_support::BackendName;

use self::record::{Entry, HEADERS, HOME, is_taken};
use crate::layout;
use crate::oneapi::newest_libsycl;

/// The variables that name the prefix in use, the innermost kind first.
const PREFIX_VARIABLES: [&str; 4] = ["VIRTUAL_ENV", "CONDA_PREFIX", "CMPLR_ROOT", "ONEAPI_ROOT"];

/// What belongs to an install, beside its adapters. It may share its folders with other software.
const OWN_PATHS: [&str; 11] = [
    "bin/ferrule",
    "bin/ferrule-conformance",
    "include/ferrule_adapter.h",
    "include/ferrule_ext.h",
    "include/ur_api.h",
    "lib/cmake/Ferrule",
    "lib/ferrule-adapters",
    "lib/libur_loader.so",
    "lib/libur_loader.so.0",
    "lib/pkgconfig/ferrule.pc",
    "share/doc/ferrule",
];

#[derive(clap::Args)]
pub struct Prefix {
    /// A oneAPI folder, conda environment or virtual environment [default: the active one]
    prefix: Option<PathBuf>,
}

impl Prefix {
    /// The folder whose `lib` has the SYCL runtime, and a lock that keeps other installs out of it.
    fn open(&self) -> Result<(PathBuf, File)> {
        let active = || PREFIX_VARIABLES.into_iter().filter_map(env::var_os).find(|value| !value.is_empty());
        let given = self.prefix.clone().or_else(|| active().map(PathBuf::from));
        let given = given
            .with_context(|| format!("name a prefix: none of {} is set", PREFIX_VARIABLES.join(", ")))?;
        let given = given.canonicalize().with_context(|| format!("cannot open the prefix {given:?}"))?;
        // Intel's installer gives each component a folder of its own.
        let candidates = [given.join("compiler/latest"), given.clone()];
        let Some(prefix) = candidates.into_iter().find(|prefix| prefix.join("lib").is_dir()) else {
            bail!("{given:?} has no lib folder; name a oneAPI folder, or a conda or virtual environment");
        };
        let lock = File::open(prefix.join("lib")).with_context(|| format!("cannot open {prefix:?}"))?;
        // Some cluster file systems have no locks, which is no reason to refuse.
        let _ = lock.lock();
        Ok((prefix.canonicalize()?, lock))
    }
}

/// Copies the install that this program belongs to into the prefix, in place of any earlier one.
pub fn install(prefix: &Prefix) -> Result<()> {
    let (prefix, _lock) = prefix.open()?;
    let loader = layout::loader()?;
    let source = loader.ancestors().nth(2).context("the loader is not in an install's lib directory")?;
    ensure!(prefix != source, "{prefix:?} is the install that would be copied");
    if prefix.join(HOME).canonicalize().is_ok_and(|home| home == source) {
        bail!("this is the copy that is installed in {prefix:?}; to replace it, run the new one");
    }

    refuse_unsupported_release(&prefix)?;

    record::abandon_draft(&prefix)?;
    let is_upgrade = record::exists(&prefix);
    for folder in [HOME, HEADERS] {
        let path = prefix.join(folder);
        ensure!(
            is_upgrade || !is_taken(&path),
            "{path:?} is in the way, and `ferrule install` did not make it"
        );
    }
    let mut entries = copies(source, &prefix)?;
    let mut report = vec![format!("Installed Ferrule in {}.", prefix.join(HOME).display())];
    for backend in BackendName::ALL {
        let name = backend.adapter_file();
        let state = if !layout::adapter(backend)?.exists() {
            "not in this build of Ferrule"
        } else if has_adapter(&prefix, backend)? {
            "the prefix has its own adapter, which stays"
        } else {
            let target = Path::new("ferrule/lib").join(&name);
            entries.push(Entry::Link { path: Path::new("lib").join(name), target });
            "added"
        };
        report.push(format!("  {backend:<11} {state}"));
    }
    record::apply(&prefix, entries)?;
    if !has_library(&prefix, "libsycl.so")? {
        report.push("This prefix has no libsycl. Uninstall before you add one, and install after.".into());
    }
    println!("{}", report.join("\n"));
    Ok(())
}

/// Removes what `install` made, however far that got.
pub fn uninstall(prefix: &Prefix) -> Result<()> {
    let (prefix, _lock) = prefix.open()?;
    let outcome = if record::undo(&prefix)? { "Removed Ferrule from" } else { "Ferrule is not installed in" };
    println!("{outcome} {}.", prefix.display());
    for folder in [HOME, HEADERS].map(|folder| prefix.join(folder)).iter().filter(|path| is_taken(path)) {
        println!("{} stays: `ferrule install` did not make what is there.", folder.display());
    }
    Ok(())
}

/// What makes `lib/ferrule` a whole install, with its headers in `include/ferrule`.
fn copies(source: &Path, prefix: &Path) -> Result<Vec<Entry>> {
    let home = Path::new(HOME);
    let adapters = BackendName::ALL.into_iter().map(layout::adapter);
    let own: Vec<_> = adapters.chain(OWN_PATHS.map(|path| Ok(source.join(path)))).collect::<Result<_>>()?;
    let mut entries = Vec::new();
    if !is_taken(&prefix.join("include")) {
        entries.push(Entry::Folder { path: "include".into() });
    }
    add_tree(&source.join("include"), Path::new(HEADERS), &own, &mut entries)?;
    entries.push(Entry::Link { path: home.join("include"), target: Path::new("../..").join(HEADERS) });
    for folder in ["share", "lib", "bin"].into_iter().filter(|folder| source.join(folder).exists()) {
        add_tree(&source.join(folder), &home.join(folder), &own, &mut entries)?;
    }
    Ok(entries)
}

fn add_tree(source: &Path, path: &Path, own: &[PathBuf], entries: &mut Vec<Entry>) -> Result<()> {
    entries.push(Entry::Folder { path: path.to_owned() });
    for child in fs::read_dir(source).with_context(|| format!("cannot list {source:?}"))? {
        let child = child?;
        let (source, path) = (child.path(), path.join(child.file_name()));
        match child.file_type()? {
            _ if !own.iter().any(|own| own.starts_with(&source) || source.starts_with(own)) => {}
            kind if kind.is_dir() => add_tree(&source, &path, own, entries)?,
            kind if kind.is_symlink() => entries.push(Entry::Link { path, target: source.read_link()? }),
            _ => entries.push(Entry::File { path, source }),
        }
    }
    Ok(())
}

/// Under a release that they do not know, the adapters would only add a complaint to every program.
fn refuse_unsupported_release(prefix: &Path) -> Result<()> {
    let lib = prefix.join("lib");
    let runtime = newest_libsycl(&lib).unwrap_or_else(|| lib.join(layout::LOADER));
    let Ok(version) = Version::of_file(&runtime) else { return Ok(()) };
    let supported = ferrule_releases::supported();
    ensure!(
        Release::of(version).is_some(),
        "{prefix:?} has oneAPI {version}, and Ferrule supports {supported}"
    );
    Ok(())
}

fn has_adapter(prefix: &Path, backend: BackendName) -> Result<bool> {
    // From oneAPI 2026.2 on, libsycl holds the OpenCL adapter and ignores a file of that name.
    let is_built_in = backend == BackendName::OpenCl && has_library(prefix, "libsycl.so")?;
    Ok(is_built_in || has_library(prefix, &format!("libur_adapter_{backend}"))?)
}

/// Whether the name of anything in the prefix's `lib` starts with `stem`, apart from Ferrule's own links.
fn has_library(prefix: &Path, stem: &str) -> Result<bool> {
    let is_ours =
        |entry: &DirEntry| entry.path().read_link().is_ok_and(|target| target.starts_with("ferrule"));
    let entries = fs::read_dir(prefix.join("lib"))?.flatten();
    let mut names = entries.filter(|entry| !is_ours(entry)).map(|entry| entry.file_name());
    Ok(names.any(|name| name.as_encoded_bytes().starts_with(stem.as_bytes())))
}
