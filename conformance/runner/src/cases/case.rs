//! One case, and the conditions under which it runs.

use super::features::Feature;
use crate::api::Test;

pub struct Case {
    path: &'static str,
    body: fn(&Test),
    needs: Option<&'static Feature>,
    last: bool,
    harsh: bool,
}

impl Case {
    pub const fn new(path: &'static str, body: fn(&Test)) -> Self {
        Self { path, body, needs: None, last: false, harsh: false }
    }

    /// The case is skipped on a device that says it lacks this, and really does refuse it.
    pub const fn needs(self, feature: &'static Feature) -> Self {
        Self { needs: Some(feature), ..self }
    }

    /// The process ends after this case, and how it ends is part of the result.
    pub const fn last(self) -> Self {
        Self { last: true, ..self }
    }

    /// The case runs only on request, since it takes long or upsets the device.
    pub const fn harsh(self) -> Self {
        Self { harsh: true, ..self }
    }

    pub fn name(&self) -> String {
        self.path.rsplit_once("cases::").map_or(self.path, |(_, name)| name).into()
    }

    pub fn feature(&self) -> Option<&'static str> {
        self.needs.map(|feature| feature.name)
    }

    pub fn is_last(&self) -> bool {
        self.last
    }

    pub fn is_harsh(&self) -> bool {
        self.harsh
    }

    /// Panics if the case fails, and gives the reason if it is skipped.
    pub fn run(&self, t: &Test) -> Option<String> {
        if let Some(feature) = self.needs.filter(|feature| !feature.is_in(t)) {
            return Some(format!("lacks {}", feature.name));
        }
        (self.body)(t);
        None
    }
}
