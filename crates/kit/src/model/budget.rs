//! How much freed memory may be kept for reuse.
//!
//! By default all contexts share one budget for each device's memory, and one for the host's.
//! `FERRULE_POOL_LIMIT` gives each context a budget of its own instead.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, LazyLock};

use ferrule_support::checker::is_checked;
use ferrule_support::env;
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
    let chosen = env::text(LIMIT_VARIABLE).and_then(|text| {
        let bytes = env::parse_size(&text).map(|bytes| bytes as usize);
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
