//! USM allocation: size-class pools over the driver's allocator.
//!
//! A freed block is parked until the work that was pending then is over. Parked blocks and idle slabs
//! together stay within a budget, and go back to the driver before an allocation fails.
//!
//! A driver's free waits for the whole device. So only a call that may block gives memory back by itself. Any
//! other leaves that to the upkeep thread.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use ferrule_abi::*;
use ferrule_support::log::Level;
use ferrule_support::sync::rank;
use smallvec::SmallVec;

use super::budget::{Budget, HOST_BUDGET, POOL_LIMIT};
use super::device::DeviceRef;
use super::heap_state::{Allocation, DriverAllocation, HeapState, Scope, Surplus};
use super::pool_account::PoolAccount;
use super::slabs::{Class, Lookup, MAX_SLAB, coarse_size_class, size_class};
use super::timeline::{Fence, Timeline, TrackedQueue};
use super::upkeep::{self, Cache, Need};
use crate::backend::{ALLOCATION_ALIGNMENT, Address, Backend, Context as _, HostTask, MemoryKind};
use crate::sync::Mutex;
use crate::{Error, Result, ensure, error};

/// How many frees pass between looks at the parked blocks. A busy queue answers only at the second look,
/// so a heap that looked only when it had run out would keep growing.
const RECLAIM_PERIOD: usize = 64;

/// No address space is larger, and sums of such sizes do not overflow.
const MAX_SIZE: usize = 1 << 57;

/// A power of two.
#[derive(Clone, Copy)]
pub struct Alignment(pub usize);

impl Alignment {
    pub const ANY: Self = Self(1);
}

pub struct Request<'a, B: Backend> {
    pub kind: MemoryKind,
    /// `None` for host memory.
    pub device: Option<DeviceRef<B>>,
    pub size: usize,
    pub align: Alignment,
    pub pool: Option<&'a Arc<PoolAccount>>,
}

impl<B: Backend> Request<'_, B> {
    /// Host memory without a device, else that device's own.
    pub fn plain(device: Option<DeviceRef<B>>, size: usize) -> Self {
        let kind = if device.is_some() { MemoryKind::Device } else { MemoryKind::Host };
        Self { kind, device, size, align: Alignment::ANY, pool: None }
    }

    /// Only device memory is bounded by the device's size. For the other kinds the driver decides.
    fn max_size(&self) -> usize {
        let device = self.device.filter(|_| self.kind == MemoryKind::Device);
        device.map_or(MAX_SIZE, |device| device.description().max_allocation.min(MAX_SIZE))
    }

    fn class(&self, block: usize) -> Class {
        let pool = self.pool.map_or(0, |pool| Arc::as_ptr(pool).addr());
        let device = self.device.map_or(0, |device| device.as_raw().addr());
        Class {
            source: (pool, self.kind as u8, device),
            block,
            align: self.align.0.max(ALLOCATION_ALIGNMENT),
        }
    }
}

pub struct Heap<B: Backend> {
    state: Mutex<HeapState<B>, rank::Heap>,
    /// Held while deferred slabs are on their way to the driver.
    releasing: Mutex<(), rank::Release>,
    /// A copy of [`HeapState::is_overdue`], so that a wait need not take the lock.
    is_overdue: AtomicBool,
    /// The driver's context came from the caller, so other contexts of ours may stand for it too.
    pub is_imported: AtomicBool,
    own_budget: Option<Arc<Budget>>,
    timeline: Arc<Timeline<B>>,
    driver: Arc<B::Context>,
}

impl<B: Backend> Heap<B> {
    pub fn new(driver: Arc<B::Context>, timeline: Arc<Timeline<B>>) -> Arc<Self> {
        let heap = Arc::new(Self {
            state: Mutex::default(),
            releasing: Mutex::default(),
            is_overdue: AtomicBool::new(false),
            is_imported: AtomicBool::new(false),
            own_budget: POOL_LIMIT.map(|limit| Arc::new(Budget::fixed(limit))),
            timeline,
            driver,
        });
        upkeep::register(Arc::<Self>::downgrade(&heap));
        heap
    }

    fn budget(&self, device: Option<DeviceRef<B>>) -> &Arc<Budget> {
        self.own_budget
            .as_ref()
            .unwrap_or_else(|| device.map_or_else(|| &*HOST_BUDGET, |device| device.cache_budget()))
    }

    /// Allocates memory, for use by anyone at once or else only in the order of `ordered_on`. A new slab goes
    /// through `prepare` first.
    pub fn allocate(
        &self,
        request: &Request<B>,
        ordered_on: Option<&TrackedQueue<B>>,
        prepare: impl FnOnce(&Allocation<B>) -> Result,
    ) -> Result<Address> {
        let &Request { device, size, align: Alignment(align), pool, .. } = request;
        let (budget, max_size) = (self.budget(device), request.max_size());
        ensure!(
            (1..=max_size).contains(&size),
            UR_RESULT_ERROR_INVALID_USM_SIZE,
            "an allocation has 1 to {max_size} bytes here, not {size}"
        );
        let max_poolable = pool.and_then(|pool| pool.settings.max_poolable).unwrap_or(usize::MAX);
        let is_wanted = size <= max_poolable && budget.limit > 0;
        let is_held = pool.is_some_and(|pool| size <= pool.usage().release_threshold);
        let is_cached = is_wanted && (size <= budget.limit || is_held) && size_class(size, align) <= max_size;
        let tight = if is_cached { size_class(size, align) } else { size };
        // Scratch memory of changing sizes can then be reused while its queue is still busy with it.
        let coarse = (is_wanted && ordered_on.is_some()).then(|| coarse_size_class(size, align));
        let class = request.class(coarse.filter(|&block| block <= max_size).unwrap_or(tight));

        pool.map_or(Ok(()), |pool| pool.charge(size))?;
        let in_order = ordered_on.filter(|queue| !queue.options.out_of_order);
        let reuse = || {
            let mut state = self.state.lock();
            state.take(class, size, budget).or_else(|| state.revive(class, size, in_order?))
        };
        let reused = reuse().or_else(|| self.reclaim_later().then(reuse)?);
        let address = reused.map_or_else(|| self.grow(request, [class.block, tight], is_cached, prepare), Ok);
        address.map(Address).inspect_err(|_| pool.into_iter().for_each(|pool| pool.refund(size)))
    }

    /// Gets a new slab from the driver, and allocates its first block. That has `block` bytes or, when memory is
    /// short, `tight` bytes and no neighbours.
    #[cold]
    fn grow(
        &self,
        request: &Request<B>,
        [block, tight]: [usize; 2],
        is_cached: bool,
        prepare: impl FnOnce(&Allocation<B>) -> Result,
    ) -> Result<usize> {
        let &Request { kind, device, pool, .. } = request;
        let budget = self.budget(device).clone();
        let min_slab = pool.map_or(0, |pool| pool.settings.min_slab).min(budget.limit);
        let blocks_per_slab =
            || self.state.lock().slabs.blocks_per_slab(request.class(block), min_slab, budget.limit);
        let mut shape = (block, if is_cached { blocks_per_slab() } else { 1 });
        let (class, count, allocation) = upkeep::retry_after_trim(|| {
            let (block, count) = std::mem::replace(&mut shape, (tight, 1));
            let class = request.class(block);
            let size = count * block + (class.align - ALLOCATION_ALIGNMENT);
            let base = self.driver.allocate(kind, device.map(|device| &device.raw), size)?;
            Ok((class, count, Allocation { kind, base, size, device, pool: pool.cloned() }))
        })?;
        budget.forget_reading();
        pool.into_iter().for_each(|pool| pool.reserve(allocation.size));
        let (start, prepared) = (allocation.base.0.next_multiple_of(class.align), prepare(&allocation));
        let slab = DriverAllocation { allocation, budget, is_cached };
        match prepared {
            Ok(()) => self.state.lock().slabs.add(start, class, count, slab, request.size),
            Err(_) => self.release(vec![slab]),
        }
        prepared.map(|()| start)
    }

    /// Frees an allocation. Over the budget it waits for earlier work, as a driver's own free would.
    pub fn free(&self, address: Address) -> Result {
        if HostTask::is_running() {
            return self.free_later(address);
        }
        let mut surplus = Vec::new();
        let budget = self.end(address, Scope::Context, self.timeline.now(), &mut surplus)?;
        self.release(surplus);
        let oldest_over_budget = || {
            let state = budget.is_exceeded().then(|| self.state.lock())?;
            // Small frees do not wait just because other contexts have filled the budget.
            state.oldest_fence(Scope::Context).filter(|_| state.parked_bytes > budget.limit.min(MAX_SLAB))
        };
        // If a wait fails, the blocks stay parked for a later call.
        while oldest_over_budget().is_some_and(|oldest| oldest.wait().is_ok()) {
            self.reclaim_now();
        }
        Ok(())
    }

    /// Frees an allocation without ever blocking.
    pub fn free_later(&self, address: Address) -> Result {
        self.end_later(address, Scope::Context, self.timeline.now())
    }

    /// Frees an allocation behind the work of `queue` alone, without ever blocking.
    pub fn free_in_order(&self, address: Address, queue: &Arc<TrackedQueue<B>>) -> Result {
        self.end_later(address, Scope::Queue(queue.id()), Fence::of(queue))
    }

    fn end_later(&self, address: Address, scope: Scope, fence: Fence<B>) -> Result {
        let mut surplus = Vec::new();
        self.end(address, scope, fence, &mut surplus)?;
        self.defer(surplus);
        Ok(())
    }

    /// Ends an allocation, whose block becomes free at `fence`. Gives its budget.
    fn end(
        &self,
        address: Address,
        scope: Scope,
        fence: Fence<B>,
        surplus: &mut Surplus<B>,
    ) -> Result<&Budget> {
        let mut state = self.state.lock();
        let (class, size, slab) = state.slabs.park(address.0).ok_or_else(|| not_allocated(address))?;
        slab.allocation.pool.iter().for_each(|pool| pool.refund(size));
        let (device, is_cached) = (slab.allocation.device, slab.is_cached);
        let budget = self.budget(device);
        let mut is_time_to_look = false;
        if fence.is_empty() {
            state.make_free(address.0, surplus);
        } else {
            is_time_to_look =
                state.park(scope, fence, address.0, class, budget.clone()).is_multiple_of(RECLAIM_PERIOD);
        }
        drop(state);

        if is_time_to_look {
            self.reclaim(surplus);
        }
        if self.own_budget.is_none() {
            if let Some(device) =
                device.filter(|_| is_cached && (class.block >= MAX_SLAB || budget.is_nearly_full()))
                && !HostTask::is_running()
            {
                budget.read_free_memory(|| B::keeping_current(|| device.free_memory()));
            }
            upkeep::request(Need::Later);
        }
        if budget.is_exceeded() {
            self.state.lock().evict(surplus);
        }
        Ok(budget)
    }

    /// Frees the parked blocks whose work is over, and says whether there was one. It does not block.
    fn reclaim(&self, surplus: &mut Surplus<B>) -> bool {
        let scopes: SmallVec<[Scope; 4]> = self.state.lock().scopes().collect();
        let mut has_freed = false;
        for scope in scopes {
            let oldest = || self.state.lock().oldest_fence(scope);
            while let Some(passed) = oldest().filter(|fence| fence.has_passed()) {
                self.state.lock().unpark_oldest(scope, &passed, surplus);
                has_freed = true;
            }
        }
        has_freed
    }

    fn reclaim_now(&self) {
        let mut surplus = Vec::new();
        self.reclaim(&mut surplus);
        self.release(surplus);
    }

    fn reclaim_later(&self) -> bool {
        let mut surplus = Vec::new();
        let has_freed = self.reclaim(&mut surplus);
        if has_freed {
            self.defer(surplus);
        }
        has_freed
    }

    /// Leaves `surplus` to the upkeep thread, or to the next wait that finds the device idle.
    fn defer(&self, surplus: Surplus<B>) {
        let has_surplus = !surplus.is_empty();
        let mut state = self.state.lock();
        state.deferred.extend(surplus);
        let is_overdue = state.is_overdue();
        let is_news = is_overdue && !self.is_overdue.fetch_or(is_overdue, Relaxed);
        drop(state);
        if has_surplus || is_news {
            upkeep::request(Need::Soon);
        }
    }

    /// Gives the deferred slabs back, also those that another thread has begun on. Says whether there was one.
    fn release_deferred(&self) -> bool {
        let _releasing = self.releasing.lock();
        self.release_deferred_locked()
    }

    fn release_deferred_locked(&self) -> bool {
        let deferred = std::mem::take(&mut self.state.lock().deferred);
        let had_any = !deferred.is_empty();
        self.release(deferred);
        let state = self.state.lock();
        self.is_overdue.store(state.is_overdue(), Relaxed);
        had_any
    }

    /// Follows a wait for a whole queue.
    pub fn after_finish(&self) {
        self.reclaim_later();
        self.after_wait();
    }

    /// Follows a wait of the caller's, who may then expect another library to find the memory that was freed.
    #[inline]
    pub fn after_wait(&self) {
        if self.is_overdue.load(Relaxed) {
            let is_idle = !upkeep::caches().iter().any(|cache| cache.has_pending_work());
            self.reclaim_later();
            if is_idle {
                self.release_deferred();
            }
        }
    }

    /// Releases idle slabs of `pool` for as long as it would still hold `keep` bytes.
    pub fn trim(&self, pool: &Arc<PoolAccount>, keep: usize) {
        self.reclaim_now();
        self.release_deferred();
        let mut excess = pool.usage().reserved.saturating_sub(keep);
        self.release_idle_where(|slab| {
            let goes =
                slab.pool.as_ref().is_some_and(|owner| Arc::ptr_eq(owner, pool)) && slab.size <= excess;
            excess -= if goes { slab.size } else { 0 };
            goes
        });
    }

    fn release_idle_where(&self, mut goes: impl FnMut(&Allocation<B>) -> bool) -> bool {
        let mut surplus = Vec::new();
        self.reclaim(&mut surplus);
        self.state.lock().remove_idle_where(&mut surplus, |_, slab| goes(&slab.allocation));
        let had_any = !surplus.is_empty();
        self.release(surplus);
        had_any
    }

    /// Frees even live allocations, for a context that is going away with no work pending.
    pub fn free_everything(&self) {
        let _releasing = self.releasing.lock();
        let slabs = self.state.lock().remove_all();
        self.release(slabs);
    }

    #[inline]
    fn release(&self, surplus: Surplus<B>) {
        for DriverAllocation { allocation: slab, budget, .. } in surplus {
            slab.pool.iter().for_each(|pool| pool.unreserve(slab.size));
            // SAFETY: the slab is from this driver context, and is surplus only once no work can use it.
            let free =
                || unsafe { self.driver.free(slab.kind, slab.device.map(|device| &device.raw), slab.base) };
            if let Err(error) = B::keeping_current(free) {
                crate::log(Level::Debug, error);
            }
            budget.forget_reading();
        }
    }

    /// How much of `device`'s memory is cached, and would go back before an allocation failed.
    pub fn idle_bytes_on(&self, device: DeviceRef<B>) -> usize {
        let state = self.state.lock();
        let slabs = state.slabs.idle_from(0).map(|(_, _, slab)| slab).chain(&state.deferred);
        let is_there = |slab: &&Allocation<B>| {
            slab.kind == MemoryKind::Device && slab.device.is_some_and(|owner| owner.same_root(device))
        };
        slabs.map(|slab| &slab.allocation).filter(is_there).map(|slab| slab.size).sum()
    }

    /// Advice sticks to the driver's pages, so the slab with `address` is not kept once it is idle.
    pub fn note_advice(&self, address: Address) {
        if let Some(slab) = self.state.lock().slabs.tag_mut(address.0) {
            slab.is_cached = false;
        }
    }

    /// `None` for an address in none of the slabs, and otherwise the live allocation that holds it, if any.
    pub fn find(&self, address: Address) -> Option<Option<Allocation<B>>> {
        match self.state.lock().slabs.lookup(address.0) {
            Lookup::Live { base, size, tag: DriverAllocation { allocation: slab, .. } } => {
                Some(Some(Allocation { base: Address(base), size, pool: slab.pool.clone(), ..*slab }))
            }
            Lookup::Unused => Some(None),
            Lookup::Elsewhere => None,
        }
    }

    /// Refuses a range that wraps, or that runs past the end of one of our allocations.
    pub fn check_range(&self, address: Address, bytes: usize) -> Result {
        let room = match self.state.lock().slabs.lookup(address.0) {
            Lookup::Live { base, size, .. } => base + size - address.0,
            Lookup::Unused => 0,
            Lookup::Elsewhere => (isize::MAX as usize).saturating_sub(address.0 & isize::MAX as usize),
        };
        ensure!(
            bytes <= room,
            UR_RESULT_ERROR_INVALID_SIZE,
            "{bytes} bytes at {address} are out of bounds: {room} are allocated there"
        );
        Ok(())
    }
}

impl<B: Backend> Cache for Heap<B> {
    fn tidy(&self) {
        let _releasing = self.releasing.lock();
        let mut surplus = Vec::new();
        self.reclaim(&mut surplus);
        let mut state = self.state.lock();
        if self.own_budget.is_none() {
            state.expire(Instant::now(), &mut surplus);
        }
        state.evict(&mut surplus);
        state.deferred.extend(surplus);
        drop(state);
        self.release_deferred_locked();
    }

    fn need(&self) -> Need {
        match self.state.lock() {
            state if state.is_overdue() => Need::Soon,
            state if self.own_budget.is_none() && state.has_perishables() => Need::Later,
            _ => Need::Never,
        }
    }

    fn empty(&self) -> bool {
        // What a failed wait leaves in doubt stays parked.
        _ = self.timeline.now().wait();
        self.timeline.collect();
        self.release_idle_where(|_| true) | self.release_deferred()
    }

    fn has_pending_work(&self) -> bool {
        !self.timeline.now().has_passed()
    }

    fn owns(&self, address: Address) -> bool {
        !self.is_imported.load(Relaxed) && self.find(address).is_some()
    }
}

pub fn not_allocated(address: Address) -> Error {
    error!(
        UR_RESULT_ERROR_INVALID_MEM_OBJECT,
        "{address} is not the start of a live allocation of this context"
    )
}
