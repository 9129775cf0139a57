//! Which backends there are, and for each that cannot be used, why.

use std::ffi::CString;
use std::path::{Path, PathBuf};

use ferrule_abi::*;
use ferrule_support::adapter_search::{FORCE_LOAD, SEARCH_PATH};
use ferrule_support::log::Level;
use ferrule_support::{BackendName, Choice, env, library};

use crate::adapter::{self, Adapter};
use crate::log::LOG;
use crate::search::{self, Candidate};

pub struct Backend {
    known_as: Option<BackendName>,
    state: ferrule_backend_state_t,
    adapter: Option<Adapter>,
    name: CString,
    file: CString,
    reason: CString,
}

/// Loads each adapter that the environment allows, and starts its driver. `tell` gets what the user
/// must hear whatever the log level.
pub fn discover(tell: &dyn Fn(String)) -> Vec<Backend> {
    let mut choice = Choice::from_env();
    choice.problems().into_iter().for_each(tell);
    if env::text("UR_LOADER_PRELOAD_FILTER").is_some() && !env::flag("UR_LOADER_PRELOAD_FILTER") {
        choice.selector = Ok(Default::default());
    }

    let mut candidates = search::forced();
    let is_forced = !candidates.is_empty();
    let directories = if is_forced { Vec::new() } else { search::directories(tell) };
    candidates.extend(search::installed(&directories).into_iter().filter(|found| !is_foreign(found)));

    let mut backends = Vec::new();
    for candidate in &candidates {
        backends.extend(Backend::load(candidate, &choice, &backends));
    }
    for name in BackendName::ALL {
        if !backends.iter().any(|backend| backend.known_as == Some(name)) {
            let hidden_by = choice.hidden_by(name).or(is_forced.then_some(FORCE_LOAD));
            backends.push(Backend::absent(name, hidden_by, &directories));
        }
    }
    backends.sort_by_key(|backend| choice.rank(backend.known_as));
    report(&backends, &choice, is_forced, tell);
    backends
}

/// Whether this is another runtime's adapter for a backend that Ferrule does not have.
fn is_foreign(candidate: &Candidate) -> bool {
    candidate.backend().is_none() && candidate.files.iter().all(|file| adapter::lacks_getter(file))
}

fn report(backends: &[Backend], choice: &Choice, is_forced: bool, tell: &dyn Fn(String)) {
    let none_ready = backends.iter().all(|backend| backend.ready().is_none());
    for backend in backends {
        let [name, file, reason] =
            [&backend.name, &backend.file, &backend.reason].map(|text| text.to_string_lossy());
        match backend.state {
            FERRULE_BACKEND_STATE_READY => LOG.write(Level::Info, format_args!("{name}: loaded {file}")),
            FERRULE_BACKEND_STATE_BROKEN => LOG.write(Level::Error, format_args!("{name}: {reason}")),
            FERRULE_BACKEND_STATE_NO_DEVICE => LOG.write(Level::Warning, format_args!("{name}: {reason}")),
            _ => LOG.write(Level::Info, format_args!("{name}: {reason}")),
        }
        let asked_for = backend.known_as.filter(|&known| none_ready && choice.names(known));
        if let Some(known) = asked_for {
            tell(
                choice
                    .no_fallback_message(known, &reason)
                    .unwrap_or(format!("{name} has no device: {reason}")),
            );
        } else if is_forced && backend.state == FERRULE_BACKEND_STATE_BROKEN {
            tell(format!("{}: {reason}", FORCE_LOAD));
        }
    }
    // libsycl's own message would only say that no device is available.
    let is_explained = choice.forced.is_err() || BackendName::ALL.into_iter().any(|name| choice.names(name));
    if none_ready && !is_explained && library::has_libsycl() {
        tell("no backend has a device for this program; `ferrule ls` says why".into());
    }
}

impl Backend {
    fn new(name: &str, known_as: Option<BackendName>, state: ferrule_backend_state_t, reason: &str) -> Self {
        Self {
            known_as,
            state,
            adapter: None,
            name: c_string(name),
            file: CString::default(),
            reason: c_string(reason),
        }
    }

    fn hidden(name: &str, known_as: Option<BackendName>, variable: &str) -> Self {
        Self::new(name, known_as, FERRULE_BACKEND_STATE_HIDDEN, &format!("hidden by {variable}"))
    }

    fn absent(name: BackendName, hidden_by: Option<&str>, directories: &[PathBuf]) -> Self {
        if let Some(variable) = hidden_by {
            return Self::hidden(name.as_str(), Some(name), variable);
        }
        let directories: Vec<_> = directories.iter().map(|directory| directory.to_string_lossy()).collect();
        let reason = format!(
            "libur_adapter_{name}.so.0 is not in {}; install it there, or name its directory in {}",
            directories.join(" or "),
            SEARCH_PATH
        );
        Self::new(name.as_str(), Some(name), FERRULE_BACKEND_STATE_MISSING, &reason)
    }

    /// Takes the first of the candidate's files that is an adapter. `None` if `earlier` has it already.
    fn load(candidate: &Candidate, choice: &Choice, earlier: &[Self]) -> Option<Self> {
        let promised = candidate.backend();
        if let Some(variable) = promised.and_then(|name| choice.hidden_by(name)) {
            return Some(Self::hidden(&candidate.name, promised, variable));
        }
        let mut problems = Vec::new();
        for file in &candidate.files {
            match Adapter::open(file) {
                Ok(adapter) => {
                    for problem in problems {
                        LOG.write(Level::Warning, format_args!("passed over {problem}"));
                    }
                    let mut loaded = earlier.iter().filter_map(|backend| backend.adapter.as_ref());
                    let is_new = !loaded.any(|other| other.is_same_library(&adapter));
                    return is_new.then(|| Self::start(adapter, &candidate.name, file, choice));
                }
                Err(problem) => problems.push(problem),
            }
        }
        let reason = format!("{}; install a working adapter", problems.join("; "));
        Some(Self::new(&candidate.name, promised, FERRULE_BACKEND_STATE_BROKEN, &reason))
    }

    fn start(mut adapter: Adapter, file_name: &str, file: &Path, choice: &Choice) -> Self {
        let known_as = adapter.name();
        let name = known_as.map_or(file_name, |name| name.as_str());
        let with = |state, reason: &str| Self::new(name, known_as, state, reason);
        let backend = if let Some(variable) = choice.hidden_by(known_as) {
            Self::hidden(name, known_as, variable)
        } else if let Err(problem) = adapter.start() {
            with(FERRULE_BACKEND_STATE_BROKEN, &problem)
        } else if adapter.platforms.is_empty() {
            let reason = adapter.last_error();
            with(
                FERRULE_BACKEND_STATE_NO_DEVICE,
                reason.as_deref().unwrap_or("the adapter found no platform"),
            )
        } else {
            with(FERRULE_BACKEND_STATE_READY, "")
        };
        Self { adapter: Some(adapter), file: c_string(&file.to_string_lossy()), ..backend }
    }

    /// The adapter, if it has a platform.
    pub fn ready(&self) -> Option<&Adapter> {
        self.adapter.as_ref().filter(|_| self.state == FERRULE_BACKEND_STATE_READY)
    }

    pub fn status(&self) -> ferrule_backend_status_t {
        ferrule_backend_status_t {
            backend: self.known_as.map_or(UR_BACKEND_UNKNOWN, BackendName::to_abi).into(),
            state: self.state.into(),
            pName: self.name.as_ptr(),
            pPath: self.file.as_ptr(),
            pReason: self.reason.as_ptr(),
        }
    }
}

/// Paths and adapters' messages, of which the text is made, hold no NUL.
fn c_string(text: &str) -> CString {
    CString::new(text).unwrap_or_default()
}
