//! The streams of an out-of-order queue, and which of them a command goes to.
//!
//! A command joins the stream that ends with one of its dependencies, so a chain needs no events. Any other
//! command gets a stream with no pending work, so it waits only for what it depends on.
//!
//! Asking the driver about a stream costs a third of a launch, and making a stream can wait for running kernels.
//! So a set grows to its full size in its first long burst of independent commands, and asks only when no stream
//! is known to be idle. Commands that depend on each other need few streams, so they ask before the set grows.

use std::collections::VecDeque;
use std::ops::Deref;
use std::sync::Arc;

use ferrule_kit::Result;

use crate::event::Event;
use crate::tracked_stream::TrackedStream;

/// Copies have streams of their own, so that even with all streams busy they wait behind no unrelated kernel.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Kernels,
    Copies,
}

/// As many kernels as a GPU runs at once.
const KERNEL_STREAMS: usize = 128;
const COPY_STREAMS: usize = 64;

/// Up to this many streams, a new one is made without asking the driver about the old ones.
const FEW_STREAMS: usize = 8;

/// How many streams one command asks about, unless it is the first to find the set full.
const FEW_QUERIES: usize = 2;

/// One of the set's streams. While a clone of this exists, the stream is chosen only as a last resort.
#[derive(Clone)]
pub struct Claim(Arc<Member>);

/// Events hold the stream too, so its own reference count would not tell the claims.
struct Member(Arc<TrackedStream>);

impl Deref for Claim {
    type Target = Arc<TrackedStream>;

    fn deref(&self) -> &Arc<TrackedStream> {
        &self.0.0
    }
}

impl Claim {
    fn is_unclaimed(&self) -> bool {
        let is_unclaimed = Arc::strong_count(&self.0) == 1;
        // What the last claimant has submitted must show in the stream's counts.
        std::sync::atomic::fence(std::sync::atomic::Ordering::Acquire);
        is_unclaimed
    }

    fn is_known_idle(&self) -> bool {
        self.is_unclaimed() && !self.may_be_busy()
    }
}

#[derive(Default)]
struct Group {
    limit: usize,
    /// Streams that may have work, with the one that was chosen last at the back.
    busy: VecDeque<Claim>,
    idle: Vec<Claim>,
    /// The last search has found every stream busy.
    is_saturated: bool,
}

impl Group {
    fn mark_busy(&mut self, claim: Claim) -> Claim {
        self.busy.push_back(claim.clone());
        claim
    }

    fn claim_exactly(&mut self, tracked: &TrackedStream) -> Option<Claim> {
        let index = self.busy.iter().rposition(|own| std::ptr::eq(&***own, tracked))?;
        let claim = self.busy[index].is_unclaimed().then(|| self.busy.remove(index))??;
        Some(self.mark_busy(claim))
    }

    /// An idle stream, or with all in use the one whose work is oldest. With `None` there is room for a new one.
    fn take(&mut self, is_dependent: bool) -> Result<Option<Claim>> {
        let known = self.busy.pop_back_if(|last| last.is_known_idle()).or_else(|| self.idle.pop());
        let known = known.or_else(|| self.busy.pop_front_if(|oldest| oldest.is_known_idle()));
        let is_full = self.busy.len() >= self.limit;
        let queries = match is_full {
            true if self.is_saturated => FEW_QUERIES,
            true => self.limit,
            false if is_dependent && self.busy.len() >= FEW_STREAMS => FEW_QUERIES,
            false => 0,
        };
        let idle = if known.is_some() { known } else { self.ask_oldest(queries)? };
        self.is_saturated = is_full && idle.is_none();
        Ok(if self.is_saturated { self.busy.pop_front() } else { idle })
    }

    /// Takes the first of the `count` oldest streams that the driver finds idle.
    fn ask_oldest(&mut self, count: usize) -> Result<Option<Claim>> {
        for (index, claim) in self.busy.iter().enumerate().take(count) {
            if claim.is_unclaimed() && claim.is_idle()? {
                // Those before it run for long, so they are asked last from now on.
                self.busy.rotate_left(index);
                return Ok(self.busy.pop_front());
            }
        }
        Ok(None)
    }

    /// Moves the streams that are known to be idle out of the busy ones.
    fn sweep(&mut self) {
        for _ in 0..self.busy.len() {
            match self.busy.pop_front_if(|oldest| oldest.is_known_idle()) {
                Some(idle) => self.idle.push(idle),
                None => self.busy.rotate_left(1),
            }
        }
    }
}

pub struct StreamSet {
    kernels: Group,
    copies: Group,
}

impl Default for StreamSet {
    fn default() -> Self {
        Self::with_limits(KERNEL_STREAMS, COPY_STREAMS)
    }
}

impl StreamSet {
    pub fn with_limits(kernels: usize, copies: usize) -> Self {
        let [kernels, copies] = [kernels, copies].map(|limit| Group { limit, ..Group::default() });
        Self { kernels, copies }
    }

    /// The stream for a command that waits for `after`. `create` provides a new one.
    pub fn claim<'a>(
        &mut self,
        purpose: Purpose,
        after: impl Iterator<Item = &'a Event>,
        create: impl FnOnce() -> Result<Arc<TrackedStream>>,
    ) -> Result<Claim> {
        let mut places = after.filter(|event| !event.is_known_complete()).filter_map(Event::place).peekable();
        let is_dependent = places.peek().is_some();
        for (tracked, _) in places.filter(|(tracked, index)| tracked.last_index() == *index) {
            let among_copies = |copies: &mut Group| copies.claim_exactly(tracked);
            let copies = (purpose == Purpose::Copies).then_some(&mut self.copies);
            if let Some(claim) = self.kernels.claim_exactly(tracked).or_else(|| copies.and_then(among_copies))
            {
                return Ok(claim);
            }
        }
        let group = if purpose == Purpose::Copies { &mut self.copies } else { &mut self.kernels };
        let claim = match group.take(is_dependent)? {
            Some(claim) => claim,
            None => Claim(Arc::new(Member(create()?))),
        };
        Ok(group.mark_busy(claim))
    }

    /// The streams that may have work.
    pub fn busy(&mut self) -> impl Iterator<Item = &Arc<TrackedStream>> {
        self.kernels.sweep();
        self.copies.sweep();
        self.copies.busy.iter().chain(&self.kernels.busy).map(Claim::deref)
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<TrackedStream>> {
        let groups = [&self.kernels, &self.copies].into_iter();
        groups.flat_map(|group| group.busy.iter().chain(&group.idle)).map(Claim::deref)
    }
}
