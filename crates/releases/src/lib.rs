//! What Ferrule knows of Intel's SYCL runtime: how its releases differ, and how it describes a program's kernels.
//!
//! Every release calls its ABI 0.12, yet no two lay out their table of functions alike.

pub mod client;
mod elf;
mod history;
pub mod images;
pub mod other_adapters;
pub mod types;
mod version;

use std::path::Path;

pub use elf::Elf;
use ferrule_abi::{ferrule_device_info_t, ur_device_info_t};
pub use history::RELEASES;
pub use version::Version;

/// A supported release, described by how it differs from the one before.
#[derive(Debug)]
pub struct Release {
    pub version: Version,
    edits: &'static [Edit],
    translations: &'static [(&'static str, Translation)],
    /// Where a number recurs, the latest release's meaning holds.
    device_queries: &'static [DeviceQuery],
}

/// A change to the table. Its text is a list of functions, in which `Name:` starts a group.
#[derive(Debug)]
enum Edit {
    Before(&'static str, &'static str),
    After(&'static str, &'static str),
    Remove(&'static str),
}

/// How a function is served whose name, parameters or values are not the adapter table's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Translation {
    /// Only the name differs from this entry's.
    Renamed(&'static str),
    Launch,
    LaunchWithArgs,
    SuggestedSizeWithArgs,
    HostTask,
    BuildWithFlags,
    CompileWithFlags,
    LinkWithFlags,
    ImageCopyWithTypes,
    DirectedPrefetch,
    AppendDirectedPrefetch,
    DeviceGetWithCustom,
    IpcGet,
    IpcPut,
    IpcOpen,
    RegisterWithProperties,
    DeviceInfo,
}

/// A `ur_device_info_t` that the adapter table lacks: its name after the prefix, number and answer.
#[derive(Debug)]
pub struct DeviceQuery(pub &'static str, pub u32, pub Answer);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    /// A capability that no backend has.
    False,
    /// An optional query.
    Unsupported,
    SameAs(ur_device_info_t),
    /// One of `ferruleDeviceGetInfo`.
    Ferrule(ferrule_device_info_t),
    IsIntegratedGpu,
    MaxWorkGroups,
}

/// The functions that one `urGet<name>ProcAddrTable` fills in.
#[derive(Debug, PartialEq, Eq)]
pub struct Group {
    pub name: &'static str,
    /// The place of its first function in the whole table.
    pub start: usize,
    pub functions: Vec<&'static str>,
}

macro_rules! names {
    ($(fn $name:ident $params:tt via $via:tt;)*) => {
        const NAMES: &str = concat!($(stringify!($name), " "),*);
    };
}

ferrule_abi::adapter_entries!(names);

/// The names of the adapter table's entries, in order.
pub fn adapter_entries() -> impl Iterator<Item = &'static str> {
    NAMES.split_whitespace()
}

/// The supported releases, for a message.
pub fn supported() -> String {
    RELEASES.iter().map(|release| release.version.to_string()).collect::<Vec<_>>().join(", ")
}

/// What the user is told when Ferrule has `found` a runtime that it cannot serve.
pub fn unsupported(found: &str) -> String {
    format!(
        "found {found}, so the program runs without Ferrule; the supported oneAPI releases are {}",
        supported()
    )
}

impl Release {
    pub fn of(version: Version) -> Option<&'static Self> {
        RELEASES.iter().find(|release| release.version == version)
    }

    /// The release of a libsycl or a loader. The error names what the file is instead.
    pub fn of_file(file: &Path) -> Result<&'static Self, String> {
        let version =
            Version::of_file(file).map_err(|reason| format!("the runtime in {file:?} ({reason})"))?;
        Self::of(version).ok_or_else(|| format!("oneAPI {version} in {file:?}"))
    }

    /// This release and those before it, oldest first.
    fn history(&self) -> impl DoubleEndedIterator<Item = &'static Self> {
        RELEASES.iter().filter(|release| release.version <= self.version)
    }

    /// The release's `ur_dditable_t`.
    pub fn groups(&self) -> Vec<Group> {
        let mut words: Vec<_> = adapter_entries().take_while(|name| name.starts_with("ur")).collect();
        for edit in self.history().flat_map(|release| release.edits) {
            let place =
                |anchor| words.iter().position(|&word| word == anchor).expect("an edit names a function");
            let (at, new) = match *edit {
                Edit::Before(anchor, new) => (place(anchor), new),
                Edit::After(anchor, new) => (place(anchor) + 1, new),
                Edit::Remove(old) => {
                    words.retain(|&word| old.split_whitespace().all(|name| name != word));
                    continue;
                }
            };
            words.splice(at..at, new.split_whitespace());
        }

        let mut groups = Vec::<Group>::new();
        for (place, word) in words.into_iter().enumerate() {
            if let Some(name) = word.strip_suffix(':') {
                groups.push(Group { name, start: place - groups.len(), functions: Vec::new() });
            } else if let Some(group) = groups.last_mut() {
                group.functions.push(word);
            }
        }
        groups
    }

    /// How to serve `function`, unless it is the adapter's entry of that name or one that we lack.
    pub fn translation(&self, function: &str) -> Option<Translation> {
        let mut translations = self.history().rev().flat_map(|release| release.translations);
        translations.find(|(name, _)| *name == function).map(|&(_, translation)| translation)
    }

    /// The device query with this number, unless it is the adapter's own.
    pub fn device_query(&self, number: u32) -> Option<&'static DeviceQuery> {
        self.history().rev().flat_map(|release| release.device_queries).find(|query| query.1 == number)
    }
}
