//! How much freed memory may be kept for reuse.
//!
//! By default all contexts share one budget for each device's memory, and one for the host's.
//! `FERRULE_POOL_LIMIT` gives each context a budget of its own instead.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, LazyLock};

use ferrule_support::checker::is_checked;
use ferrule_support::log::tell_user;

use crate::host_clock;

const LIMIT_VARIABLE: &str = "FERRULE_POOL_LIMIT";

/// A default budget is this part of the memory, up to [`MAX_DEFAULT`].
const DEFAULT_PART: usize = 100;
const MAX_DEFAULT: usize = 1 << 30;

/// A device is nearly full when less than this part of its memory is free.
const NEARLY_FULL_PART: usize = 20;

/// For how many nanoseconds the driver's word on free memory holds.
const READING_LIFE: u64 = 50_000_000;

/// The bytes that each context may cache, unless the default budgets apply.
pub static POOL_LIMIT: LazyLock<Option<usize>> = LazyLock::new(|| {
    let chosen = ferrule_support::env::text(LIMIT_VARIABLE).and_then(|text| {
        let bytes = parse_bytes(&text);
        if bytes.is_none() {
            tell_user(format_args!(
                "{LIMIT_VARIABLE}={text:?} is not a size such as 0, 512M or 1.5G; using the default"
            ));
        }
        bytes
    });
    chosen.or(is_checked().then_some(0))
});

pub static HOST_BUDGET: LazyLock<Arc<Budget>> = LazyLock::new(|| {
    // SAFETY: the calls take no pointer.
    let [pages, page_size] =
        [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|name| unsafe { libc::sysconf(name) });
    Arc::new(Budget::part_of((pages.max(0) * page_size) as usize))
});

#[derive(Default)]
pub struct Budget {
    pub limit: usize,
    /// The size of the memory that it is a part of.
    memory: usize,
    /// The bytes in idle slabs and in parked blocks.
    pub cached: AtomicUsize,
    /// The bytes whose free is still in a queue. Work still uses them, so they push nothing out of the cache.
    pub queued: AtomicUsize,
    is_nearly_full: AtomicBool,
    /// When to ask the driver about free memory again.
    next_reading: AtomicU64,
}

impl Budget {
    pub fn fixed(limit: usize) -> Self {
        Self { limit, ..Self::default() }
    }

    pub fn part_of(memory: usize) -> Self {
        Self { memory, ..Self::fixed((memory / DEFAULT_PART).min(MAX_DEFAULT)) }
    }

    pub fn is_nearly_full(&self) -> bool {
        self.is_nearly_full.load(Relaxed)
    }

    fn allowed(&self) -> usize {
        if self.is_nearly_full() { 0 } else { self.limit }
    }

    pub fn is_exceeded(&self) -> bool {
        self.cached.load(Relaxed) > self.allowed()
    }

    /// Whether it will be exceeded once the frees in queues have run.
    pub fn will_be_exceeded(&self) -> bool {
        self.cached.load(Relaxed) + self.queued.load(Relaxed) > self.allowed()
    }

    /// Finds out whether the memory is nearly full, unless that was done a moment ago.
    pub fn read_free_memory(&self, free_bytes: impl FnOnce() -> Option<usize>) {
        let now = host_clock();
        if now >= self.next_reading.load(Relaxed) {
            self.next_reading.store(now + READING_LIFE, Relaxed);
            let is_short = |free: usize| free < self.memory / NEARLY_FULL_PART;
            self.is_nearly_full.store(free_bytes().is_some_and(is_short), Relaxed);
        }
    }

    /// Makes the next [`Self::read_free_memory`] ask the driver.
    pub fn forget_reading(&self) {
        self.next_reading.store(0, Relaxed);
    }
}

/// A number of bytes with an optional K, M, G or T, each 1024 times the last.
fn parse_bytes(text: &str) -> Option<usize> {
    let text = text.to_ascii_lowercase();
    let (number, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let power = match unit.trim() {
        "" | "b" => 0,
        "k" | "kb" | "kib" => 10,
        "m" | "mb" | "mib" => 20,
        "g" | "gb" | "gib" => 30,
        "t" | "tb" | "tib" => 40,
        _ => return None,
    };
    let bytes = number.parse::<f64>().ok()? * 2_f64.powi(power);
    (bytes < usize::MAX as f64).then_some(bytes as usize)
}

#[cfg(test)]
mod tests {

    use proptest::{prop_assert, proptest};

    use super::parse_bytes;

    #[test]
    fn sizes_are_read_as_people_write_them() {
        for (text, bytes) in [
            ("0", 0),
            ("4096", 4096),
            ("512M", 512 << 20),
            ("2 GiB", 2 << 30),
            ("1kb", 1024),
            ("1.5G", 3 << 29),
        ] {
            assert_eq!(parse_bytes(text), Some(bytes), "{text}");
        }
        for text in ["-1", "1.5.1G", "1,5G", "G", "12 monkeys", "99999999999T"] {
            assert_eq!(parse_bytes(text), None, "{text}");
        }
    }

    proptest! {
        #[test]
        fn only_text_with_a_digit_is_a_size(text in "[0-9]{0,24}\\PC{0,4}") {
            prop_assert!(parse_bytes(&text).is_none() || text.contains(|c: char| c.is_ascii_digit()));
        }
    }
}
