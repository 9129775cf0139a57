//! The cases. Each module lists its own in `CASES`, and the compiler warns of one that is left out.

mod adapter;
mod bindless;
mod buffer;
mod case;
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
mod sharing;
mod topology;
mod usm;
mod virtual_memory;

pub use case::Case;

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
        sharing::CASES,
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
