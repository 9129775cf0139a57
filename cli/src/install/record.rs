//! The list of what an install makes, and the steps that make and remove it.
//!
//! An install first writes its list as a draft. It then makes every file beside its final place, and
//! only when all are whole does it rename them over the earlier install. So an earlier install works
//! wherever the new one stops, and the draft and the record together name all that there is to remove.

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

/// One folder, file or link that an install makes. Its `path` starts at the prefix.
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

    /// Where a file or a link waits until the whole install is ready.
    fn staging_path(&self, prefix: &Path) -> Option<PathBuf> {
        let is_folder = matches!(self, Self::Folder { .. });
        (!is_folder).then(|| prefix.join(self.path()).with_added_extension("ferrule-new"))
    }

    fn stage(&self, prefix: &Path) -> io::Result<()> {
        let at = self.staging_path(prefix).unwrap_or_else(|| prefix.join(self.path()));
        match self {
            Self::Folder { .. } => fs::create_dir_all(at),
            // Some file systems report a full disk only when the data is flushed.
            Self::File { source, .. } => fs::copy(source, &at).and_then(|_| File::open(at)?.sync_all()),
            Self::Link { target, .. } => symlink(target, at),
        }
    }

    /// Removes what this entry made, and returns whether it was there.
    fn remove(&self, prefix: &Path) -> Result<bool> {
        let at = prefix.join(self.path());
        match self {
            Self::Folder { .. } => remove_with(fs::remove_dir, at),
            // A package may have put its own adapter in the place of our link.
            Self::Link { target, .. } if at.read_link().ok().as_ref() != Some(target) => Ok(false),
            Self::File { .. } | Self::Link { .. } => remove_with(fs::remove_file, at),
        }
    }
}

/// Returns whether `at` was removed. It may be missing, or be a folder that holds someone else's files.
fn remove_with(remove: fn(PathBuf) -> io::Result<()>, at: PathBuf) -> Result<bool> {
    match remove(at.clone()).map_err(|error| (error.kind(), error)) {
        Ok(()) => Ok(true),
        Err((ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::DirectoryNotEmpty, _)) => Ok(false),
        Err((_, error)) => Err(error).with_context(|| format!("cannot remove {at:?}")),
    }
}

/// Makes the entries, in place of any earlier install. After an error that install still works.
pub fn apply(prefix: &Path, mut entries: Vec<Entry>) -> Result<()> {
    let earlier = recorded(prefix)?;
    for entry in entries.iter().filter(|entry| !matches!(entry, Entry::Folder { .. })) {
        let at = prefix.join(entry.path());
        ensure!(
            !is_taken(&at) || lists(&earlier, entry),
            "{at:?} is in the way, and `ferrule install` did not make it"
        );
    }
    // An `include` that the earlier install made is still Ferrule's to remove.
    let include = Entry::Folder { path: "include".into() };
    if lists(&earlier, &include) && !lists(&entries, &include) {
        entries.insert(0, include);
    }
    // The first error is the one to tell. If undoing fails too, the next install or uninstall finishes it.
    replace(prefix, &earlier, &entries).inspect_err(|_| drop(abandon_draft(prefix)))
}

fn replace(prefix: &Path, earlier: &[Entry], entries: &[Entry]) -> Result<()> {
    let cannot_create = |entry: &Entry| format!("cannot create {:?}", prefix.join(entry.path()));
    write_draft(prefix, entries).with_context(|| format!("cannot write to {:?}", prefix.join(HOME)))?;
    for entry in entries {
        entry.stage(prefix).with_context(|| cannot_create(entry))?;
    }
    for entry in entries {
        if let Some(staged) = entry.staging_path(prefix) {
            fs::rename(staged, prefix.join(entry.path())).with_context(|| cannot_create(entry))?;
        }
    }
    for stale in earlier.iter().rev().filter(|entry| !lists(entries, entry)) {
        stale.remove(prefix)?;
    }
    let record = prefix.join(RECORD);
    fs::rename(prefix.join(DRAFT), &record).with_context(|| format!("cannot write {record:?}"))
}

fn write_draft(prefix: &Path, entries: &[Entry]) -> io::Result<()> {
    fs::create_dir_all(prefix.join(HOME))?;
    let mut draft = File::create_new(prefix.join(DRAFT))?;
    draft.write_all(&serde_json::to_vec_pretty(entries)?)?;
    draft.sync_all()
}

pub fn exists(prefix: &Path) -> bool {
    prefix.join(RECORD).exists()
}

/// Removes what an unfinished install has added. Returns whether there was such an install.
pub fn abandon_draft(prefix: &Path) -> Result<bool> {
    let kept = recorded(prefix)?;
    // Nothing is made until the draft is whole, so one that cannot be read stands for nothing.
    for entry in read(&prefix.join(DRAFT)).unwrap_or_default().iter().rev() {
        entry.staging_path(prefix).map(|staged| remove_with(fs::remove_file, staged)).transpose()?;
        if !lists(&kept, entry) {
            entry.remove(prefix)?;
        }
    }
    remove_list(prefix, DRAFT)
}

/// Removes what an install made, and nothing else. Returns whether there was any of it.
pub fn undo(prefix: &Path) -> Result<bool> {
    let was_unfinished = abandon_draft(prefix)?;
    for entry in recorded(prefix)?.iter().rev() {
        entry.remove(prefix)?;
    }
    Ok(remove_list(prefix, RECORD)? || was_unfinished)
}

/// Removes the draft or the record, and their folder if that empties it. Returns whether the file was there.
fn remove_list(prefix: &Path, list: &str) -> Result<bool> {
    let removed = remove_with(fs::remove_file, prefix.join(list))?;
    remove_with(fs::remove_dir, prefix.join(HOME))?;
    Ok(removed)
}

fn lists(entries: &[Entry], entry: &Entry) -> bool {
    entries.iter().any(|listed| listed.path() == entry.path())
}

/// Unlike `exists`, this counts a dangling link.
pub fn is_taken(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

fn recorded(prefix: &Path) -> Result<Vec<Entry>> {
    if exists(prefix) { read(&prefix.join(RECORD)) } else { Ok(Vec::new()) }
}

fn read(record: &Path) -> Result<Vec<Entry>> {
    let damaged = || format!("{record:?} is damaged; remove {HOME}, {HEADERS} and the links to them by hand");
    let text = fs::read(record).with_context(|| format!("cannot read {record:?}"))?;
    let entries: Vec<Entry> = serde_json::from_slice(&text).with_context(damaged)?;
    ensure!(entries.iter().all(Entry::is_ours), damaged());
    Ok(entries)
}
