//! Runs the work-groups of a cooperative launch, which wait for each other.

use std::io;
use std::panic::resume_unwind;
use std::sync::OnceLock;
use std::thread::{self, Builder};

/// Runs each group on a thread of its own, and gives the first failure. If a thread cannot start no group runs,
/// since those that did would wait for the rest.
pub fn run_together<E: Send>(
    groups: u64,
    thread: impl Fn() -> Builder,
    run: impl Fn(u64) -> Result<(), E> + Sync,
) -> io::Result<Result<(), E>> {
    let (all_started, run) = (&OnceLock::new(), &run);
    thread::scope(|scope| {
        let start = |group| {
            thread().spawn_scoped(scope, move || if *all_started.wait() { run(group) } else { Ok(()) })
        };
        let threads: io::Result<Vec<_>> = (0..groups).map(start).collect();
        all_started.get_or_init(|| threads.is_ok());
        Ok(threads?
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic))))
    })
}
