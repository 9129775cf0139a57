//! Makes held calls: runs of launches as graphs, and the rest one by one.
//!
//! A run is launches that follow each other on one stream, so its graph orders nothing that the stream would not.
//! It ends at a wait, and at an event that somebody still has, since a graph's nodes cannot be waited for singly.

use std::collections::VecDeque;
use std::mem::take;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

use ferrule_kit::log;
use ferrule_kit::support::log::Level;
use smallvec::SmallVec;

use super::call::{Action, Call, Values};
use super::graphs::{GraphCache, LONGEST_GRAPH};

/// A program that chains launches releases each event within this many further calls.
const EVENT_LIFETIME: usize = 6;

/// While more launches are coming, a run is left to grow to this length at most.
const PATIENT_LENGTH: usize = 16;

/// How many of the calls to make.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// At least those up to this position in the batch.
    UpTo(u64),
    /// All but a short run at the end, which the next launches will lengthen.
    WholeRuns,
}

pub struct Issuer {
    calls: VecDeque<Call>,
    /// From the launches that have been made, until they go back to the inbox.
    pub spent: Vec<Values>,
    graphs: GraphCache,
    /// The launches since the backlog last had to be emptied. Runs start short, to give the GPU work early.
    burst: usize,
    /// For the log.
    launches_held: usize,
    launches_in_graphs: usize,
}

/// The launches at the front of the calls.
struct Run {
    /// For each launch, how many calls there are up to and including it.
    ends: SmallVec<[usize; LONGEST_GRAPH]>,
    may_grow: bool,
}

impl Issuer {
    pub const fn new() -> Self {
        Self {
            calls: VecDeque::new(),
            spent: Vec::new(),
            graphs: GraphCache::new(),
            burst: 0,
            launches_held: 0,
            launches_in_graphs: 0,
        }
    }

    pub fn take(&mut self, calls: &mut VecDeque<Call>) {
        if self.calls.is_empty() { std::mem::swap(&mut self.calls, calls) } else { self.calls.append(calls) }
    }

    /// Makes calls, and counts them in `made`. Gives the position at which the next run may be long enough.
    pub fn issue(&mut self, extent: Extent, made: &AtomicU64) -> u64 {
        let mut missing = None;
        while !self.calls.is_empty() && !matches!(extent, Extent::UpTo(last) if made.load(Relaxed) >= last) {
            let run = self.run();
            if matches!(extent, Extent::WholeRuns) && run.may_grow && run.ends.len() < self.wanted_length() {
                missing = Some(self.wanted_length() - run.ends.len());
                break;
            }
            // With few lengths, a loop soon finds a graph that has its kernels already.
            let launches = run.ends.len().checked_ilog2().map_or(0, |logarithm| 1 << logarithm);
            let count = if launches > 1 { run.ends[launches - 1] } else { 1 };
            self.make(count);
            self.burst += launches;
            self.launches_held += launches;
            self.spent.extend(self.calls.drain(..count).filter_map(Call::into_values));
            made.fetch_add(count as u64, Release);
        }
        if matches!(extent, Extent::UpTo(_)) && self.calls.is_empty() {
            self.burst = 0;
        }
        made.load(Relaxed) + (self.calls.len() + missing.unwrap_or(self.wanted_length())) as u64
    }

    fn wanted_length(&self) -> usize {
        1 << self.burst.clamp(1, PATIENT_LENGTH).ilog2()
    }

    fn run(&self) -> Run {
        let (first, mut ends) = (&self.calls[0], SmallVec::new());
        for (index, call) in self.calls.iter().enumerate() {
            match call.action {
                Action::Record { .. } if call.is_needless() && index == 0 => {
                    return Run { ends, may_grow: false };
                }
                Action::Record { .. } if call.is_needless() => {}
                Action::Record { .. } => {
                    return Run { ends, may_grow: self.calls.len() - index <= EVENT_LIFETIME };
                }
                Action::Launch(_)
                    if ends.len() < LONGEST_GRAPH && Arc::ptr_eq(&call.stream, &first.stream) =>
                {
                    ends.push(index + 1)
                }
                _ => return Run { ends, may_grow: false },
            }
        }
        Run { ends, may_grow: true }
    }

    /// Makes the first `count` calls, which are one call or a run.
    fn make(&mut self, count: usize) {
        let calls = self.calls.range(..count);
        if count > 1 {
            let launches: SmallVec<[_; LONGEST_GRAPH]> = calls.clone().filter_map(Call::as_launch).collect();
            // If the driver has no room for a graph, it may still take the launches.
            if self.graphs.launch(&self.calls[0].stream, &launches).unwrap_or(false) {
                self.launches_in_graphs += launches.len();
                self.calls[0].stream.launches_saved.fetch_add(launches.len() as u64 - 1, Relaxed);
                return;
            }
        }
        calls.filter(|call| !call.is_needless()).for_each(Call::make);
    }

    pub fn release(&mut self) {
        (self.graphs, self.spent) = (GraphCache::new(), Vec::new());
        let (held, in_graphs) = (take(&mut self.launches_held), take(&mut self.launches_in_graphs));
        if held > 0 {
            log(Level::Info, format_args!("{held} launches were batched, {in_graphs} of them in graphs"));
        }
    }
}
