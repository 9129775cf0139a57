//! One module for all of libsycl's builds of one image.
//!
//! libsycl 2025.3 builds an image that has specialization constants once to copy to a `device_image_scope`
//! global, and again to launch a kernel. With a module for each, the kernel would not see the copy.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use ferrule_support::sync::Mutex;

use crate::Result;

/// A context's live modules, by a hash of all that went into each.
pub struct SharedBuilds<M>(Mutex<HashMap<u64, Weak<M>>>);

impl<M> Default for SharedBuilds<M> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<M> SharedBuilds<M> {
    /// Two threads may both build. Then both get the module that was finished first.
    pub fn get_or_build(&self, key: u64, build: impl FnOnce() -> Result<Arc<M>>) -> Result<Arc<M>> {
        let earlier = self.0.lock().get(&key).and_then(Weak::upgrade);
        let built = earlier.map_or_else(build, Ok)?;
        let mut modules = self.0.lock();
        if modules.len() == modules.capacity() {
            modules.retain(|_, module| module.strong_count() > 0);
        }
        let entry = modules.entry(key).or_default();
        let first = entry.upgrade().unwrap_or_else(|| built.clone());
        *entry = Arc::downgrade(&first);
        Ok(first)
    }
}
