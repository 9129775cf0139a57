//! All that the loader knows between the first `urLoaderInit` and the last `urLoaderTearDown`.

use std::sync::{Arc, OnceLock};

use arc_swap::ArcSwapOption;
use ferrule_abi::*;
use ferrule_support::log::tell_user;
use ferrule_support::selector::Selector;
use ferrule_support::sync::{Mutex, rank};

use crate::backends::{self, Backend};
use crate::config::Config;
use crate::reply::Result;
use crate::table::{self, Table};
use crate::topology::Topology;

/// Each part is found when it is first asked for. Fields drop in order, so contexts go before adapters.
pub struct Session {
    /// The loader makes its own calls through this table, so that the layers know the handles that it gives out.
    pub api: &'static Table,
    topology: OnceLock<Result<Topology>>,
    backends: OnceLock<Vec<Backend>>,
    told: Mutex<Vec<String>>,
}

/// How many `urLoaderInit` calls have not been matched yet. It stays locked while a session begins or ends.
static USERS: Mutex<usize, rank::LoaderSession> = Mutex::new(0);
/// It has no lock, because callbacks ask for it during a tear-down.
static CURRENT: ArcSwapOption<Session> = ArcSwapOption::const_empty();

/// Starts a session whose calls go to `direct`. As in Intel's loader, only the first of several nested calls
/// has its configuration applied.
pub fn begin(config: Config, direct: &'static Table) -> Result {
    let mut users = USERS.lock();
    if *users == 0 {
        let layers = config.start_layers(direct)?;
        table::set_layers(layers);
        let (topology, backends, told) = Default::default();
        CURRENT.store(Some(Arc::new(Session { api: layers.unwrap_or(direct), topology, backends, told })));
    }
    *users += 1;
    Ok(())
}

pub fn end() -> Result {
    let mut users = USERS.lock();
    *users = users.checked_sub(1).ok_or(UR_RESULT_ERROR_UNINITIALIZED)?;
    if *users == 0 {
        let mut session = CURRENT.swap(None).and_then(Arc::into_inner);
        // The layers must see the topology's handles go, and may use the adapters to the last.
        drop(session.as_mut().map(|session| session.topology.take()));
        ferrule_layers::finish();
        table::set_layers(None);
    }
    Ok(())
}

pub fn current() -> Result<Arc<Session>> {
    CURRENT.load_full().ok_or(UR_RESULT_ERROR_UNINITIALIZED.into())
}

impl Session {
    /// Every backend, ready or not, in the order of their devices.
    pub fn backends(&self) -> &[Backend] {
        self.backends.get_or_init(|| {
            let backends = backends::discover(&|message| self.tell_once(message));
            ferrule_layers::watch_compiles();
            backends
        })
    }

    pub fn topology(&self) -> Result<&Topology> {
        self.topology
            .get_or_init(|| {
                self.selector().map(|selector| Topology::find(self.backends(), &selector, self.api))
            })
            .as_ref()
            .map_err(|&error| error)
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
