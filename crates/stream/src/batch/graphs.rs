//! Graphs that are chains of kernels, kept to be updated in place and launched again.
//!
//! Giving a node new arguments costs about a twentieth of a launch, and giving it another kernel about half.

use std::collections::VecDeque;
use std::hash::{Hash, Hasher};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use ferrule_kit::Result;
use rustc_hash::FxHasher;

use super::call::HeldLaunch;
use crate::api::RawFunction;
use crate::driver_graph::DriverGraph;
use crate::stream::Stream;

/// Longer graphs are hardly cheaper for each kernel.
pub const LONGEST_GRAPH: usize = 32;

/// How many graphs of each length are kept. With lengths of 2 to 32, a cache has under a thousand nodes.
const GRAPHS_OF_A_LENGTH: usize = 16;

/// Building a graph keeps its launches waiting for 50 to 100 µs. So most runs must first have come this often.
const MISSES_FOR_A_GRAPH: usize = 3;
const REMEMBERED_MISSES: usize = 128;

/// A run this long takes as much time one by one as its graph takes to build.
const LONG_RUN: usize = 16;

/// A full cache makes room for another stream only this seldom.
const MISSES_FOR_AN_EVICTION: usize = 64;

static FUNCTION_GENERATION: AtomicU64 = AtomicU64::new(0);

/// Must be called when a function is unloaded, as its handle may come to mean another, or is reconfigured.
pub fn forget_functions() {
    FUNCTION_GENERATION.fetch_add(1, Release);
}

#[inline]
pub fn function_generation() -> u64 {
    FUNCTION_GENERATION.load(Acquire)
}

struct Chain {
    graph: DriverGraph,
    /// The id of its stream. The driver orders a graph's runs, which would tie two streams together.
    stream: usize,
    functions: Vec<RawFunction>,
}

impl Chain {
    fn new(stream: &Stream, launches: &[&HeldLaunch]) -> Result<Self> {
        let mut graph = DriverGraph::new(stream.gpu)?;
        for (index, launch) in launches.iter().enumerate() {
            // SAFETY: a held launch has all its parameters.
            launch.with_raw(|raw| unsafe { graph.add_kernel(raw, index.checked_sub(1).as_slice()) })?;
        }
        let functions = launches.iter().map(|launch| launch.shape.function).collect();
        Ok(Self { graph, stream: stream.id, functions })
    }

    fn update(mut self, launches: &[&HeldLaunch]) -> Result<Self> {
        for (index, launch) in launches.iter().enumerate() {
            // SAFETY: a held launch has all its parameters.
            launch.with_raw(|raw| unsafe { self.graph.set_kernel(index, raw) })?;
            self.functions[index] = launch.shape.function;
        }
        Ok(self)
    }

    /// How many nodes would need another kernel.
    fn distance(&self, launches: &[&HeldLaunch]) -> usize {
        self.functions.iter().zip(launches).filter(|(own, launch)| **own != launch.shape.function).count()
    }
}

/// The runs that have found no graph with their kernels.
struct Misses {
    /// Their hashes.
    recent: VecDeque<u64>,
    while_full: usize,
}

impl Misses {
    /// Notes a miss, and says whether such a run keeps coming. Any run of its length counts, unless `by_kernels`.
    fn recurs(&mut self, stream: &Stream, launches: &[&HeldLaunch], by_kernels: bool) -> bool {
        let mut hasher = FxHasher::default();
        (stream.id, launches.len()).hash(&mut hasher);
        launches.iter().filter(|_| by_kernels).for_each(|launch| launch.shape.function.hash(&mut hasher));
        let hash = hasher.finish();
        self.recent.truncate(REMEMBERED_MISSES - 1);
        self.recent.push_front(hash);
        self.recent.iter().filter(|&&recent| recent == hash).count() >= MISSES_FOR_A_GRAPH
    }

    fn may_evict(&mut self) -> bool {
        self.while_full += 1;
        self.while_full.is_multiple_of(MISSES_FOR_AN_EVICTION)
    }
}

pub struct GraphCache {
    /// For each length that is a power of two, with the graph that was used last at the back.
    chains: [Vec<Chain>; LONGEST_GRAPH.ilog2() as usize],
    misses: Misses,
    generation: u64,
}

impl GraphCache {
    pub const fn new() -> Self {
        Self {
            chains: [const { Vec::new() }; _],
            misses: Misses { recent: VecDeque::new(), while_full: 0 },
            generation: 0,
        }
    }

    /// Launches a run whose length is a power of two, or says no. After an error, none of it has been launched.
    pub fn launch(&mut self, stream: &Stream, launches: &[&HeldLaunch]) -> Result<bool> {
        let generation = function_generation();
        if self.generation != generation {
            *self = Self { generation, ..Self::new() };
        }
        let chains = &mut self.chains[launches.len().ilog2() as usize - 1];
        let is_full = chains.len() == GRAPHS_OF_A_LENGTH;
        let own = chains.iter().enumerate().filter(|(_, chain)| chain.stream == stream.id);
        let closest = own.map(|(index, chain)| (chain.distance(launches), index)).min();
        let is_worth_building = match closest {
            Some((distance, _)) => distance > 0 && !is_full && self.misses.recurs(stream, launches, true),
            None if is_full => self.misses.may_evict(),
            None => launches.len() >= LONG_RUN || self.misses.recurs(stream, launches, false),
        };
        let chain = if is_worth_building {
            chains.drain(..usize::from(is_full));
            Chain::new(stream, launches)?
        } else {
            let Some((_, index)) = closest else { return Ok(false) };
            stream.gpu.enter()?;
            chains.remove(index).update(launches)?
        };
        // SAFETY: the kit keeps a launch's memory and kernel until the stream's work is complete.
        unsafe { chain.graph.launch(stream) }?;
        chains.push(chain);
        Ok(true)
    }
}
