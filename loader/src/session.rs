//! All that the loader knows between the first `urLoaderInit` and the last `urLoaderTearDown`.

use std::sync::{Arc, OnceLock};

use ferrule_abi::*;
use ferrule_support::log::tell_user;
use ferrule_support::selector::Selector;
use parking_lot::Mutex;

use crate::backends::{self, Backend};
use crate::config::Config;
use crate::topology::Topology;
use crate::{Result, dispatch};

/// Each part is found when it is first asked for. Fields drop in order, so contexts go before adapters.
#[derive(Default)]
pub struct Session {
    topology: OnceLock<Result<Topology>>,
    backends: OnceLock<Vec<Backend>>,
    told: Mutex<Vec<String>>,
}

/// The session, and how many `urLoaderInit` calls have not been matched yet.
static CURRENT: Mutex<Option<(Arc<Session>, usize)>> = Mutex::new(None);

/// As upstream, only the first of several nested calls has its configuration applied.
pub fn begin(config: Config) -> Result {
    match &mut *CURRENT.lock() {
        Some((_, users)) => *users += 1,
        none => {
            config.start_layers()?;
            *none = Some((Arc::default(), 1));
        }
    }
    Ok(())
}

pub fn end() -> Result {
    let mut current = CURRENT.lock();
    let (_, users) = current.as_mut().ok_or(UR_RESULT_ERROR_UNINITIALIZED)?;
    *users -= 1;
    if *users == 0 {
        *current = None;
        ferrule_layers::finish();
        dispatch::set_layers(None);
    }
    Ok(())
}

pub fn current() -> Result<Arc<Session>> {
    let session = CURRENT.lock().as_ref().map(|(session, _)| Arc::clone(session));
    session.ok_or(UR_RESULT_ERROR_UNINITIALIZED.into())
}

impl Session {
    /// Every backend, ready or not, in the order of their devices.
    pub fn backends(&self) -> &[Backend] {
        self.backends.get_or_init(|| backends::discover(&|message| self.tell_once(message)))
    }

    pub fn topology(&self) -> Result<&Topology> {
        self.topology.get_or_init(|| Topology::find(self)).as_ref().map_err(|&error| error)
    }

    /// The selector as the environment has it now.
    pub fn selector(&self) -> Result<Selector> {
        Selector::from_env().map_err(|error| {
            self.tell_once(error.to_string());
            UR_RESULT_ERROR_INVALID_VALUE.into()
        })
    }

    fn tell_once(&self, message: String) {
        let mut told = self.told.lock();
        if !told.contains(&message) {
            tell_user(&message);
            told.push(message);
        }
    }
}
