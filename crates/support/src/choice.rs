//! Which backends the environment asks for.

use crate::backend::{BackendName, UnknownBackend};
use crate::env;
use crate::selector::{self, Selector, SelectorError};

/// The variable that forces a backend.
pub const FORCE: &str = "SYCL_BE";
/// The variable that puts a backend first.
pub const PREFER: &str = "SYCL_PREFERRED_BE";

/// `SYCL_BE`, `SYCL_PREFERRED_BE` and `ONEAPI_DEVICE_SELECTOR`, read together.
#[derive(Clone, Debug)]
pub struct Choice {
    pub forced: Result<Option<BackendName>, UnknownBackend>,
    pub preferred: Result<Option<BackendName>, UnknownBackend>,
    pub selector: Result<Selector, SelectorError>,
}

impl Choice {
    pub fn from_env() -> Self {
        let backend = |variable| env::text(variable).map(|name| name.parse()).transpose();
        Self { forced: backend(FORCE), preferred: backend(PREFER), selector: Selector::from_env() }
    }

    /// A message for each variable that is malformed.
    pub fn problems(&self) -> Vec<String> {
        let problems = [
            self.forced.as_ref().err().map(|error| format!("{FORCE}: {error}")),
            self.preferred.as_ref().err().map(|error| format!("{PREFER}: {error}")),
            self.selector.as_ref().err().map(SelectorError::to_string),
        ];
        problems.into_iter().flatten().collect()
    }

    /// The variable that rules out every device of `backend`, if one does. `None` stands for a
    /// backend that is not one of the five. An unknown name in `SYCL_BE` rules out all of them.
    pub fn hidden_by(&self, backend: impl Into<Option<BackendName>>) -> Option<&'static str> {
        let backend = backend.into();
        if self.forced != Ok(None) && self.forced != Ok(backend) {
            Some(FORCE)
        } else if self.selector.as_ref().is_ok_and(|selector| !selector.may_select(backend)) {
            Some(selector::VARIABLE)
        } else {
            None
        }
    }

    /// What to tell the user when `backend` has no device because of `reason`, if a variable leaves no other.
    pub fn no_fallback_message(&self, backend: BackendName, reason: &str) -> Option<String> {
        let is_alone =
            BackendName::ALL.into_iter().all(|one| self.hidden_by(one).is_some() == (one != backend));
        let variable = if self.forced == Ok(Some(backend)) {
            Some(FORCE)
        } else {
            is_alone.then_some(selector::VARIABLE)
        };
        variable.map(|variable| format!("{variable} allows only {backend}, which has no device: {reason}"))
    }

    /// Whether a variable asks for `backend` by name.
    pub fn names(&self, backend: BackendName) -> bool {
        [&self.forced, &self.preferred].contains(&&Ok(Some(backend)))
            || self.selector.as_ref().is_ok_and(|selector| selector.names(backend))
    }

    /// The key by which backends are sorted: the preferred one, the default order, then any others.
    pub fn rank(&self, backend: Option<BackendName>) -> impl Ord + use<> {
        (backend.is_none(), self.preferred != Ok(backend), backend)
    }
}
