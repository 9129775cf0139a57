//! The table that maps handles to objects.

use std::collections::HashMap;

use level_zero_sys::*;

use crate::failure::{CallResult, Failure};

/// The live objects of one kind, each with what it was made from.
pub struct Table<H, T> {
    pub objects: HashMap<usize, (usize, T)>,
    handle: std::marker::PhantomData<H>,
}

impl<H, T> Default for Table<H, T> {
    fn default() -> Self {
        Self { objects: HashMap::new(), handle: std::marker::PhantomData }
    }
}

impl<H: Copy + From<usize> + Into<usize>, T> Table<H, T> {
    /// `ze_event_pool_handle_t` gives `event_pool`.
    pub fn kind() -> &'static str {
        let name = std::any::type_name::<H>().rsplit("::ze_").next().unwrap_or_default();
        name.trim_end_matches("_handle_t")
    }

    pub fn unknown(handle: H) -> Failure {
        let message = format!("{:#x} is no live {}", handle.into(), Self::kind());
        Failure::Misused(ZE_RESULT_ERROR_INVALID_ARGUMENT, message)
    }

    pub fn get(&self, handle: H) -> CallResult<&T> {
        self.objects.get(&handle.into()).map(|(_, object)| object).ok_or_else(|| Self::unknown(handle))
    }

    pub fn get_mut(&mut self, handle: H) -> CallResult<&mut T> {
        self.objects.get_mut(&handle.into()).map(|(_, object)| object).ok_or_else(|| Self::unknown(handle))
    }
}
