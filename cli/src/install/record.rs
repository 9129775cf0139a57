//! The list of what an install makes. It is written first and removed last, so an install or an
//! uninstall that stops at any point can be undone.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

/// Ferrule's two folders in a prefix.
pub const HOME: &str = "lib/ferrule";
pub const HEADERS: &str = "include/ferrule";

const RECORD: &str = "lib/ferrule/installed.json";
const DRAFT: &str = "lib/ferrule/installed.json.partial";

/// One thing to make. Its `path` starts at the prefix.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Entry {
    Folder {
        path: PathBuf,
    },
    File {
        path: PathBuf,
        #[serde(skip)]
        source: PathBuf,
    },
    Link {
        path: PathBuf,
        target: PathBuf,
    },
}

impl Entry {
    fn path(&self) -> &Path {
        let (Self::Folder { path } | Self::File { path, .. } | Self::Link { path, .. }) = self;
        path
    }

    /// Whether an install could have made this. A damaged record must not cost the prefix a file.
    fn is_ours(&self) -> bool {
        let path = self.path();
        let is_inside = path.starts_with(HOME) || path.starts_with(HEADERS);
        path.components().all(|part| matches!(part, Component::Normal(_)))
            && match self {
                Self::Folder { .. } => is_inside || path == "include",
                Self::File { .. } => is_inside,
                Self::Link { target, .. } => is_inside || target.starts_with("ferrule"),
            }
    }

    fn make(&self, at: &Path) -> io::Result<()> {
        match self {
            Self::Folder { .. } => fs::create_dir_all(at),
            Self::File { source, .. } => fs::copy(source, at).map(drop),
            Self::Link { target, .. } => symlink(target, at),
        }
    }

    fn remove(&self, at: &Path) -> io::Result<()> {
        match self {
            Self::Folder { .. } => fs::remove_dir(at),
            // A package may have put its own adapter in the place of our link.
            Self::Link { target, .. } if at.read_link().ok().as_ref() != Some(target) => Ok(()),
            Self::File { .. } | Self::Link { .. } => fs::remove_file(at),
        }
    }
}

/// Makes the entries in order. After an error the prefix is as it was.
pub fn apply(prefix: &Path, entries: &[Entry]) -> Result<()> {
    let make_all = || {
        write(prefix, entries).with_context(|| format!("cannot write to {:?}", prefix.join(HOME)))?;
        entries.iter().try_for_each(|entry| {
            let at = prefix.join(entry.path());
            entry.make(&at).with_context(|| format!("cannot create {at:?}"))
        })
    };
    // The first error is the one to tell. If undoing fails too, `ferrule uninstall` can finish it.
    make_all().inspect_err(|_| drop(undo(prefix)))
}

fn write(prefix: &Path, entries: &[Entry]) -> io::Result<()> {
    fs::create_dir_all(prefix.join(HOME))?;
    let mut draft = File::create_new(prefix.join(DRAFT))?;
    draft.write_all(&serde_json::to_vec_pretty(entries)?)?;
    draft.sync_all()?;
    fs::rename(prefix.join(DRAFT), prefix.join(RECORD))
}

pub fn exists(prefix: &Path) -> bool {
    prefix.join(RECORD).exists()
}

/// Removes what an install made, and nothing else. Returns whether there was any of it.
pub fn undo(prefix: &Path) -> Result<bool> {
    let record = prefix.join(RECORD);
    let recorded = if record.exists() { read(&record)? } else { Vec::new() };
    let file = |path: &str| Entry::File { path: path.into(), source: PathBuf::new() };
    let made_first = [Entry::Folder { path: HOME.into() }, file(DRAFT), file(RECORD)];

    let mut removed_any = false;
    for entry in made_first.iter().chain(&recorded).rev() {
        let at = prefix.join(entry.path());
        match entry.remove(&at).map_err(|error| (error.kind(), error)) {
            Ok(()) => removed_any = true,
            Err((ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::DirectoryNotEmpty, _)) => {}
            Err((_, error)) => return Err(error).with_context(|| format!("cannot remove {at:?}")),
        }
    }
    Ok(removed_any)
}

fn read(record: &Path) -> Result<Vec<Entry>> {
    let damaged = || format!("{record:?} is damaged; remove {HOME}, {HEADERS} and the links to them by hand");
    let text = fs::read(record).with_context(|| format!("cannot read {record:?}"))?;
    let entries: Vec<Entry> = serde_json::from_slice(&text).with_context(damaged)?;
    ensure!(entries.iter().all(Entry::is_ours), damaged());
    Ok(entries)
}
