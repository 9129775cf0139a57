//! The state of a context's heap: its slabs, the freed blocks that work may still touch, and what has to go
//! back to the driver. It lies under the heap's lock, so nothing here calls the driver.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::budget::Budget;
use super::device::DeviceRef;
use super::pool_account::PoolAccount;
use super::slabs::{Class, Slabs};
use super::timeline::{Fence, TrackedQueue};
use crate::backend::{Address, Backend, MemoryKind};

/// How long a slab may lie unused.
const IDLE_LIFE: Duration = Duration::from_secs(1);

pub struct Allocation<B: Backend> {
    pub kind: MemoryKind,
    pub base: Address,
    pub size: usize,
    pub device: Option<DeviceRef<B>>,
    pub pool: Option<Arc<PoolAccount>>,
}

/// A slab as the driver knows it.
pub struct DriverAllocation<B: Backend> {
    pub allocation: Allocation<B>,
    pub budget: Arc<Budget>,
    /// Whether it is kept when idle.
    pub is_cached: bool,
}

impl<B: Backend> DriverAllocation<B> {
    /// Whether its pool lets it go.
    fn may_go(&self) -> bool {
        self.allocation.pool.as_ref().is_none_or(|pool| !pool.is_under_threshold())
    }
}

/// Slabs on their way back to the driver.
pub type Surplus<B> = Vec<DriverAllocation<B>>;

/// Whose work a freed block waits for. The blocks of one scope become free in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Context,
    /// It was freed in the order of the queue with this id.
    Queue(usize),
}

struct Parked<B: Backend> {
    fence: Arc<Fence<B>>,
    address: usize,
    class: Class,
    budget: Arc<Budget>,
}

pub struct HeapState<B: Backend> {
    pub slabs: Slabs<DriverAllocation<B>>,
    /// Oldest first. No list is empty.
    parked: BTreeMap<Scope, VecDeque<Parked<B>>>,
    /// The bytes that are parked for [`Scope::Context`].
    pub parked_bytes: usize,
    /// What was surplus at a moment when the caller could not wait for the driver's free.
    pub deferred: Surplus<B>,
    /// The slabs' idle count at some recent moments, oldest first. This spares a free from reading the time.
    moments: VecDeque<(Instant, u64)>,
}

impl<B: Backend> Default for HeapState<B> {
    fn default() -> Self {
        let (slabs, parked, deferred, moments) = Default::default();
        Self { slabs, parked, parked_bytes: 0, deferred, moments }
    }
}

impl<B: Backend> HeapState<B> {
    /// Allocates a free block of `class`, whose memory is under `budget`.
    pub fn take(&mut self, class: Class, size: usize, budget: &Budget) -> Option<usize> {
        let idle_before = self.slabs.idle_bytes();
        let address = self.slabs.take(class, size)?;
        budget.cached.fetch_sub(idle_before - self.slabs.idle_bytes(), Relaxed);
        Some(address)
    }

    /// Allocates a parked block that only earlier work of the in-order `queue` may touch.
    pub fn revive(&mut self, class: Class, size: usize, queue: &TrackedQueue<B>) -> Option<usize> {
        /// A stream-ordered allocation usually follows its free closely.
        const RECENT: usize = 16;
        let fits = |parked: &Parked<B>| parked.class == class && parked.fence.is_only_on(queue);
        let (scope, index) = [Scope::Queue(queue.id()), Scope::Context].into_iter().find_map(|scope| {
            let list = self.parked.get(&scope)?;
            Some((scope, list.len() - 1 - list.iter().rev().take(RECENT).position(fits)?))
        })?;
        let address = self.remove_parked(scope, index)?;
        self.slabs.revive(address, size);
        Some(address)
    }

    /// Keeps a block that [`Slabs::park`] has ended from reuse until `fence`. Gives the scope's number of blocks.
    pub fn park(
        &mut self,
        scope: Scope,
        fence: Fence<B>,
        address: usize,
        class: Class,
        budget: Arc<Budget>,
    ) -> usize {
        if scope == Scope::Context {
            self.parked_bytes += class.block;
            budget.cached.fetch_add(class.block, Relaxed);
        } else {
            budget.queued.fetch_add(class.block, Relaxed);
        }
        let list = self.parked.entry(scope).or_default();
        list.push_back(Parked { fence: Arc::new(fence), address, class, budget });
        list.len()
    }

    fn remove_parked(&mut self, scope: Scope, index: usize) -> Option<usize> {
        let list = self.parked.get_mut(&scope)?;
        let Parked { address, class, budget, .. } = list.remove(index)?;
        if list.is_empty() {
            self.parked.remove(&scope);
        }
        if scope == Scope::Context {
            self.parked_bytes -= class.block;
            budget.cached.fetch_sub(class.block, Relaxed);
        } else {
            budget.queued.fetch_sub(class.block, Relaxed);
        }
        Some(address)
    }

    /// What the oldest block of `scope` waits for.
    pub fn oldest_fence(&self, scope: Scope) -> Option<Arc<Fence<B>>> {
        Some(self.parked.get(&scope)?.front()?.fence.clone())
    }

    pub fn scopes(&self) -> impl Iterator<Item = Scope> {
        self.parked.keys().copied()
    }

    /// Frees the oldest block of `scope`, if it is still the one that waits for `passed`.
    pub fn unpark_oldest(&mut self, scope: Scope, passed: &Arc<Fence<B>>, surplus: &mut Surplus<B>) {
        if self.oldest_fence(scope).is_some_and(|oldest| Arc::ptr_eq(&oldest, passed))
            && let Some(address) = self.remove_parked(scope, 0)
        {
            self.make_free(address, surplus);
        }
    }

    /// Frees a block that no work can touch any more.
    pub fn make_free(&mut self, address: usize, surplus: &mut Surplus<B>) {
        let Some((start, bytes, slab)) = self.slabs.unpark(address) else { return };
        slab.budget.cached.fetch_add(bytes, Relaxed);
        let is_orphan = slab.allocation.pool.as_ref().is_some_and(|pool| pool.is_closed());
        if !slab.is_cached || is_orphan {
            self.remove_idle(start, surplus);
        } else if slab.budget.is_exceeded() {
            self.evict(surplus);
        }
    }

    fn remove_idle(&mut self, start: usize, surplus: &mut Surplus<B>) {
        if let Some((bytes, slab)) = self.slabs.remove(start) {
            slab.budget.cached.fetch_sub(bytes, Relaxed);
            surplus.push(slab);
        }
    }

    /// Removes the idle slabs that `goes` picks by their idle count and their tag, oldest first.
    pub fn remove_idle_where(
        &mut self,
        surplus: &mut Surplus<B>,
        mut goes: impl FnMut(u64, &DriverAllocation<B>) -> bool,
    ) {
        let mut from = 0;
        loop {
            let found = self.slabs.idle_from(from).find(|&(since, _, slab)| goes(since, slab));
            let Some((since, start, _)) = found else { return };
            from = since + 1;
            self.remove_idle(start, surplus);
        }
    }

    /// Removes idle slabs for as long as their budgets are exceeded.
    pub fn evict(&mut self, surplus: &mut Surplus<B>) {
        self.remove_idle_where(surplus, |_, slab| slab.budget.is_exceeded() && slab.may_go());
    }

    /// Removes the slabs that have been idle since an earlier call that is [`IDLE_LIFE`] ago.
    pub fn expire(&mut self, now: Instant, surplus: &mut Surplus<B>) {
        self.moments.push_back((now, self.slabs.idle_count()));
        let old = std::iter::from_fn(|| self.moments.pop_front_if(|(then, _)| now - *then >= IDLE_LIFE));
        if let Some((_, count)) = old.last() {
            self.remove_idle_where(surplus, |since, slab| since <= count && slab.may_go());
        }
    }

    /// Whether memory has to go back to the driver now, or once queued frees have run.
    pub fn is_overdue(&self) -> bool {
        let is_tight =
            |list: &VecDeque<Parked<B>>| list.back().is_some_and(|last| last.budget.will_be_exceeded());
        !self.deferred.is_empty() || self.parked.values().any(is_tight)
    }

    /// Whether there is memory that will expire if it is not used.
    pub fn has_perishables(&self) -> bool {
        !self.parked.is_empty() || self.slabs.idle_from(0).any(|(_, _, slab)| slab.may_go())
    }

    /// Removes every slab, even those with live allocations.
    pub fn remove_all(&mut self) -> Surplus<B> {
        while let Some(&scope) = self.parked.keys().next() {
            self.remove_parked(scope, 0);
        }
        let mut surplus = std::mem::take(&mut self.deferred);
        self.remove_idle_where(&mut surplus, |_, _| true);
        surplus.extend(std::mem::take(&mut self.slabs).into_tags());
        surplus
    }
}
