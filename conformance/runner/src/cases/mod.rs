//! The cases. Each module lists its own in `CASES`, and the compiler warns of one that is left out.

mod adapter;
mod bindless;
mod buffer;
mod context;
mod cooperative;
mod device;
mod event;
mod features;
mod graph;
mod graph_update;
mod helpers;
mod image;
mod kernel;
mod launch;
mod left_out;
mod loader;
mod native;
mod order;
mod partition;
mod peer;
mod pool;
mod process;
mod program;
mod queue;
mod random;
mod rect;
mod topology;
mod usm;
mod virtual_memory;

use features::Feature;

use crate::api::Test;

pub fn all() -> impl Iterator<Item = &'static Case> {
    let groups = [
        loader::CASES,
        adapter::CASES,
        device::CASES,
        context::CASES,
        queue::CASES,
        order::CASES,
        event::CASES,
        usm::CASES,
        pool::CASES,
        virtual_memory::CASES,
        buffer::CASES,
        rect::CASES,
        program::CASES,
        kernel::CASES,
        launch::CASES,
        cooperative::CASES,
        partition::CASES,
        peer::CASES,
        image::CASES,
        bindless::CASES,
        graph::CASES,
        graph_update::CASES,
        native::CASES,
        topology::CASES,
        left_out::CASES,
        random::CASES,
        process::CASES,
    ];
    groups.into_iter().flatten()
}

pub struct Case {
    path: &'static str,
    body: fn(&Test),
    needs: Option<&'static Feature>,
    last: bool,
    harsh: bool,
}

impl Case {
    const fn new(path: &'static str, body: fn(&Test)) -> Self {
        Self { path, body, needs: None, last: false, harsh: false }
    }

    /// The case is skipped on a device that says it lacks this, and really does refuse it.
    const fn needs(self, feature: &'static Feature) -> Self {
        Self { needs: Some(feature), ..self }
    }

    /// The process ends after this case, and how it ends is part of the result.
    const fn last(self) -> Self {
        Self { last: true, ..self }
    }

    /// The case runs only on request, since it takes long or upsets the device.
    const fn harsh(self) -> Self {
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
