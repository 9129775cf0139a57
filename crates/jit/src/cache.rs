//! Compiled kernels on disk, one file for each.
//!
//! Processes share the folder without locks: an entry appears by a rename, and ends with a checksum.
//! Whatever goes wrong here costs a recompile and nothing else.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use ferrule_support::env;

pub const FOLDER_VARIABLE: &str = "FERRULE_KERNEL_CACHE";
pub const SIZE_VARIABLE: &str = "FERRULE_KERNEL_CACHE_SIZE";

const DEFAULT_LIMIT: u64 = 1 << 30;
const ENTRY_SUFFIX: &str = ".kernel";
const PARTIAL_SUFFIX: &str = ".partial";

/// An entry's time of use is kept no more exactly than this, and no writer takes this long.
const HOUR: Duration = Duration::from_secs(3600);

/// A hash of all that affects a kernel's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key(blake3::Hash);

impl Key {
    pub fn of<'a>(parts: impl IntoIterator<Item = &'a str>) -> Self {
        let mut hasher = blake3::Hasher::new();
        for part in parts {
            hasher.update(&part.len().to_le_bytes()).update(part.as_bytes());
        }
        Self(hasher.finalize())
    }

    pub fn to_hex(self) -> String {
        self.0.to_hex().to_string()
    }

    /// It depends on the key, so that one kernel's entry cannot pass for another's.
    fn checksum(self, code: &[u8]) -> blake3::Hash {
        blake3::keyed_hash(self.0.as_bytes(), code)
    }
}

pub struct Cache {
    pub folder: PathBuf,
    /// In bytes.
    pub limit: u64,
    /// What this process may still write before it lists the folder again.
    allowance: AtomicU64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub kernels: usize,
    pub bytes: u64,
}

/// An entry, or what a killed writer left of one.
struct Stored {
    path: PathBuf,
    bytes: u64,
    used: SystemTime,
    is_partial: bool,
}

impl Cache {
    pub fn new(folder: PathBuf, limit: u64) -> Self {
        Self { folder, limit, allowance: AtomicU64::new(0) }
    }

    /// The user's cache, or `None` if it is turned off. The error says which setting is wrong.
    pub fn from_env() -> Result<Option<Self>, String> {
        let limit = match env::text(SIZE_VARIABLE) {
            Some(size) => env::parse_size(&size).ok_or_else(|| {
                format!("{SIZE_VARIABLE} must be a size such as 500M or 2G, or 0 for no cache, not {size:?}")
            })?,
            None => DEFAULT_LIMIT,
        };
        if limit == 0 || env::is_privileged() {
            return Ok(None);
        }
        let folder = env::trusted(FOLDER_VARIABLE)
            .and_then(|folder| std::path::absolute(folder).ok())
            .or_else(|| Some(dirs::cache_dir()?.join("ferrule-kernels")))
            .ok_or_else(|| format!("this user has no home folder: set {FOLDER_VARIABLE}"))?;
        Ok(Some(Self::new(folder, limit)))
    }

    fn path(&self, key: Key) -> PathBuf {
        self.folder.join(key.to_hex() + ENTRY_SUFFIX)
    }

    pub fn load(&self, key: Key) -> Option<Vec<u8>> {
        // Without the flag, a pipe in the entry's place would block.
        let mut file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(self.path(key)).ok()?;
        let metadata = file.metadata().ok()?;
        // An entry is code that will run, so no other user may have had a chance to write it.
        let is_private = is_own(&metadata) && metadata.mode() & 0o022 == 0;
        if !is_private || !metadata.is_file() || metadata.len() > self.limit {
            return None;
        }
        let mut code = Vec::new();
        file.read_to_end(&mut code).ok()?;
        let checksum = code.split_off(code.len().checked_sub(blake3::OUT_LEN)?);
        if key.checksum(&code) != checksum[..] {
            return None;
        }
        if metadata.modified().is_ok_and(is_old) {
            // A read-only cache still serves.
            _ = file.set_modified(SystemTime::now());
        }
        Some(code)
    }

    pub fn store(&self, key: Key, code: &[u8]) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        let mut file = tempfile::Builder::new()
            .prefix(&key.to_hex())
            .suffix(PARTIAL_SUFFIX)
            .tempfile_in(&self.folder)?;
        file.write_all(code)?;
        file.write_all(key.checksum(code).as_bytes())?;
        file.persist(self.path(key))?;

        let bytes = (code.len() + blake3::OUT_LEN) as u64;
        if self.allowance.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(bytes)).is_err() {
            // Listing a full folder is slow, so each listing makes room for many entries.
            let room = self.limit / 16;
            self.allowance.store(room, Relaxed);
            self.shrink_to(self.limit - room)?;
        }
        Ok(())
    }

    /// Removes the entries that have gone unused the longest.
    fn shrink_to(&self, bytes: u64) -> io::Result<()> {
        let mut files = self.files()?;
        files.sort_unstable_by_key(|file| std::cmp::Reverse(file.used));
        let mut total = 0;
        for file in files {
            total += file.bytes;
            let is_spare = if file.is_partial { is_old(file.used) } else { total > bytes };
            if is_spare {
                remove(&file.path)?;
            }
        }
        Ok(())
    }

    pub fn usage(&self) -> io::Result<Usage> {
        Ok(usage_of(&self.files()?))
    }

    /// Removes every entry, and says what there was. Any other file in the folder stays.
    pub fn clear(&self) -> io::Result<Usage> {
        let files = self.files()?;
        files.iter().try_for_each(|file| remove(&file.path))?;
        Ok(usage_of(&files))
    }

    fn files(&self) -> io::Result<Vec<Stored>> {
        let listing = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            listing => listing?,
        };
        let describe = |entry: fs::DirEntry| {
            let name = entry.file_name().into_string().ok()?;
            let (key, rest) = name.split_at_checked(2 * blake3::OUT_LEN)?;
            let is_partial = rest.ends_with(PARTIAL_SUFFIX);
            let has_our_name = blake3::Hash::from_hex(key).is_ok() && (is_partial || rest == ENTRY_SUFFIX);
            let metadata =
                entry.metadata().ok().filter(|file| has_our_name && file.is_file() && is_own(file))?;
            Some(Stored {
                path: entry.path(),
                bytes: metadata.len(),
                used: metadata.modified().ok()?,
                is_partial,
            })
        };
        Ok(listing.flatten().filter_map(describe).collect())
    }
}

fn usage_of(files: &[Stored]) -> Usage {
    Usage {
        kernels: files.iter().filter(|file| !file.is_partial).count(),
        bytes: files.iter().map(|file| file.bytes).sum(),
    }
}

fn is_own(file: &fs::Metadata) -> bool {
    // SAFETY: the call has no arguments and cannot fail.
    file.uid() == unsafe { libc::geteuid() }
}

fn is_old(time: SystemTime) -> bool {
    time.elapsed().is_ok_and(|age| age > HOUR)
}

/// Another process may have been quicker.
fn remove(path: &Path) -> io::Result<()> {
    fs::remove_file(path)
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn key(number: usize) -> Key {
        Key::of([number.to_string().as_str()])
    }

    fn cache(limit: u64) -> (tempfile::TempDir, Cache) {
        let home = tempfile::tempdir().unwrap();
        let cache = Cache::new(home.path().join("kernels"), limit);
        (home, cache)
    }

    fn age(path: &Path, hours: u32) {
        File::open(path).unwrap().set_modified(SystemTime::now() - hours * HOUR).unwrap();
    }

    #[test]
    fn the_parts_of_a_key_do_not_run_together() {
        assert_ne!(Key::of(["ab", "c"]), Key::of(["a", "bc"]));
    }

    #[test]
    fn entries_are_private_and_one_that_is_not_is_ignored() {
        let (_home, cache) = cache(1 << 20);
        cache.store(key(1), b"code").unwrap();
        assert_eq!(cache.load(key(1)).unwrap(), b"code");
        for path in [&cache.folder, &cache.path(key(1))] {
            assert_eq!(path.metadata().unwrap().mode() & 0o077, 0);
        }
        fs::set_permissions(cache.path(key(1)), fs::Permissions::from_mode(0o666)).unwrap();
        assert_eq!(cache.load(key(1)), None);
    }

    #[test]
    fn a_damaged_or_misplaced_entry_is_a_miss_and_can_be_replaced() {
        let (_home, cache) = cache(1 << 20);
        cache.store(key(1), b"code").unwrap();
        let whole = fs::read(cache.path(key(1))).unwrap();
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            for damaged in [&whole[..at], &flipped] {
                fs::write(cache.path(key(1)), damaged).unwrap();
                assert_eq!(cache.load(key(1)), None);
            }
        }
        cache.store(key(1), b"code").unwrap();
        assert!(cache.load(key(1)).is_some());
        fs::rename(cache.path(key(1)), cache.path(key(2))).unwrap();
        assert_eq!(cache.load(key(2)), None);
    }

    #[test]
    fn it_keeps_to_its_limit_and_keeps_what_is_used() {
        let (_home, cache) = cache(10_000);
        for number in 0..100 {
            cache.store(key(number), &[0; 200]).unwrap();
            age(&cache.path(key(number)), 200 - number as u32);
            assert!(cache.load(key(0)).is_some());
            assert!(cache.usage().unwrap().bytes <= cache.limit);
        }
        assert!(cache.load(key(99)).is_some() && cache.load(key(1)).is_none());
    }

    #[test]
    fn what_a_killed_writer_left_goes_but_other_files_never_do() {
        let (_home, cache) = cache(1 << 20);
        fs::create_dir(&cache.folder).unwrap();
        let partial = |tag| cache.folder.join(format!("{}{tag}{PARTIAL_SUFFIX}", key(1).to_hex()));
        let foreign =
            ["notes.kernel", "oneapi.partial", &key(1).to_hex()].map(|name| cache.folder.join(name));
        for path in foreign.iter().chain(&[partial("old")]) {
            fs::write(path, "x").unwrap();
            age(path, 2);
        }
        fs::write(partial("new"), "x").unwrap();
        cache.store(key(1), b"code").unwrap();
        assert!(partial("new").exists() && !partial("old").exists());

        assert_eq!(cache.clear().unwrap(), Usage { kernels: 1, bytes: 37 });
        assert_eq!(cache.usage().unwrap(), Usage::default());
        assert!(foreign.iter().all(|path| path.exists()));
    }

    #[test]
    fn writers_and_a_cleaner_never_show_a_reader_half_an_entry() {
        let (_home, cache) = cache(1 << 20);
        std::thread::scope(|scope| {
            for thread in 0..4 {
                let own = Cache::new(cache.folder.clone(), cache.limit);
                scope.spawn(move || {
                    for _ in 0..50 {
                        _ = own.store(key(1), &[7; 5000]);
                        assert!(own.load(key(1)).is_none_or(|code| code == [7; 5000]));
                        _ = (thread == 0).then(|| own.clear().unwrap());
                    }
                });
            }
        });
    }
}
