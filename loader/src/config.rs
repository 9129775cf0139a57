//! What a caller can set before `urLoaderInit`.

use std::ffi::c_void;

use ferrule_abi::*;
use ferrule_layers::Layers;
use ferrule_support::log::tell_user;

use crate::reply::{Result, require};
use crate::table::Table;

#[derive(Clone, Copy, Default)]
pub struct Config {
    pub layers: Layers,
    code_location: (ur_code_location_callback_t, *mut c_void),
}

// SAFETY: the user data is only handed to its callback, which may be called on any thread.
unsafe impl Send for Config {}

impl Config {
    /// # Safety
    /// `callback` must be callable with `user_data`, on any thread, while layers started from this run.
    pub unsafe fn set_code_location_callback(
        &mut self,
        callback: ur_code_location_callback_t,
        user_data: *mut c_void,
    ) {
        self.code_location = (callback, user_data);
    }

    /// Puts the layers that the caller or the environment asks for in front of `direct`, and returns
    /// their table if there are any.
    pub fn start_layers(mut self, direct: &'static Table) -> Result<Option<&'static Table>> {
        let missing = self.layers.enable_from_env();
        missing.iter().for_each(tell_user);
        // A run without the sanitizer that was asked for must not look clean.
        require(missing.is_empty(), UR_RESULT_ERROR_LAYER_NOT_PRESENT)?;
        // SAFETY: whoever set the callback vouched for it.
        unsafe { ferrule_layers::set_code_location_callback(self.code_location.0, self.code_location.1) };
        Ok(ferrule_layers::wrap(self.layers, direct))
    }
}
