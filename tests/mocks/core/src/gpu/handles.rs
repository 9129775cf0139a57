//! Handles are numbers that are never given out twice, so a stale one is always noticed.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Error, Result};
use crate::Ledger;

#[repr(transparent)]
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Handle(pub usize);

impl Handle {
    pub const NULL: Self = Self(0);

    pub fn fresh() -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(0x5_7a00_0000_0000);
        Self(NEXT.fetch_add(16, Ordering::Relaxed))
    }
}

pub struct Table<T> {
    kind: &'static str,
    counted: bool,
    ledger: &'static Ledger,
    objects: BTreeMap<Handle, T>,
}

impl<T> Table<T> {
    pub const fn new(kind: &'static str, ledger: &'static Ledger) -> Self {
        Self { kind, counted: true, ledger, objects: BTreeMap::new() }
    }

    /// For objects that belong to another, and so cannot leak by themselves.
    pub const fn uncounted(kind: &'static str, ledger: &'static Ledger) -> Self {
        Self { kind, counted: false, ledger, objects: BTreeMap::new() }
    }

    pub fn insert(&mut self, object: T) -> Handle {
        let handle = Handle::fresh();
        self.objects.insert(handle, object);
        if self.counted {
            self.ledger.created(self.kind);
        }
        handle
    }

    pub fn contains(&self, handle: Handle) -> bool {
        self.objects.contains_key(&handle)
    }

    pub fn get(&self, handle: Handle) -> Result<&T> {
        self.objects.get(&handle).ok_or_else(|| {
            if handle != Handle::NULL {
                self.ledger.violation(format_args!("{:#x} is not a live {}", handle.0, self.kind));
            }
            Error::INVALID_HANDLE
        })
    }

    pub fn get_mut(&mut self, handle: Handle) -> Result<&mut T> {
        self.get(handle)?;
        self.objects.get_mut(&handle).ok_or(Error::INVALID_HANDLE)
    }

    pub fn remove(&mut self, handle: Handle) -> Result<T> {
        self.get(handle)?;
        if self.counted {
            self.ledger.destroyed(self.kind);
        }
        self.objects.remove(&handle).ok_or(Error::INVALID_HANDLE)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Handle, &T)> {
        self.objects.iter().map(|(handle, object)| (*handle, object))
    }
}
