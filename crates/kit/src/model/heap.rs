//! USM allocation: size-class pools over the driver's allocator.
//!
//! A freed block is parked until the work that was pending then is over. Parked blocks and idle slabs
//! together stay under a limit, and go back to the driver before an allocation fails.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock};

use ferrule_abi::*;
use ferrule_support::log::{Level, tell_user};
use ferrule_support::sync::rank;

use super::adapter::Adapter;
use super::context::Context;
use super::device::DeviceRef;
use super::fill::fill_operations;
use super::operation::Operand;
use super::pool::PoolAccount;
use super::slabs::{Class, Lookup, Slabs, size_class};
use super::timeline::{Fence, TrackedQueue};
use crate::backend::{ALLOCATION_ALIGNMENT, Address, Backend, Context as _, ForeignAllocation, MemoryKind};
use crate::sync::Mutex;
use crate::{Error, Result, ensure, error};

const LIMIT_VARIABLE: &str = "FERRULE_POOL_LIMIT";
const DEFAULT_LIMIT: usize = 1 << 30;

/// How many frees pass between looks at the parked blocks. A busy queue answers only at the second look,
/// so a heap that looked only when it had run out would keep growing.
const RECLAIM_PERIOD: usize = 64;

/// How many bytes each context may cache. With zero, every allocation is the driver's own.
pub static POOL_LIMIT: LazyLock<usize> = LazyLock::new(|| {
    let Some(text) = ferrule_support::env::text(LIMIT_VARIABLE) else { return DEFAULT_LIMIT };
    parse_bytes(&text).unwrap_or_else(|| {
        tell_user(format_args!("{LIMIT_VARIABLE}={text:?} is not a size such as 0, 512M or 1.5G; using 1G"));
        DEFAULT_LIMIT
    })
});

/// A number of bytes with an optional K, M, G or T, each 1024 times the last.
fn parse_bytes(text: &str) -> Option<usize> {
    let text = text.to_ascii_lowercase();
    let (number, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let power = match unit.trim() {
        "" | "b" => 0,
        "k" | "kb" | "kib" => 10,
        "m" | "mb" | "mib" => 20,
        "g" | "gb" | "gib" => 30,
        "t" | "tb" | "tib" => 40,
        _ => return None,
    };
    let bytes = number.parse::<f64>().ok()? * 2_f64.powi(power);
    (bytes < usize::MAX as f64).then_some(bytes as usize)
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
}

pub struct Allocation<B: Backend> {
    pub kind: MemoryKind,
    pub base: Address,
    pub size: usize,
    pub device: Option<DeviceRef<B>>,
    pub pool: Option<Arc<PoolAccount>>,
}

/// A slab as the driver knows it.
struct DriverAllocation<B: Backend> {
    allocation: Allocation<B>,
    /// Whether it is kept when idle.
    is_cached: bool,
}

struct Parked<B: Backend> {
    fence: Arc<Fence<B>>,
    address: usize,
    class: Class,
}

struct HeapState<B: Backend> {
    slabs: Slabs<DriverAllocation<B>>,
    /// Oldest first.
    parked: VecDeque<Parked<B>>,
    parked_bytes: usize,
}

pub struct Heap<B: Backend>(Mutex<HeapState<B>, rank::Heap>);

/// Slabs on their way back to the driver, which is called with the heap unlocked.
type Surplus<B> = Vec<DriverAllocation<B>>;

impl<B: Backend> HeapState<B> {
    fn unpark(&mut self, address: usize, surplus: &mut Surplus<B>) {
        if let Some((start, slab)) = self.slabs.unpark(address) {
            let is_orphan = slab.allocation.pool.as_ref().is_some_and(|pool| pool.is_closed());
            if !slab.is_cached || is_orphan {
                surplus.extend(self.slabs.remove(start));
            }
        }
    }

    fn reclaim(&mut self, surplus: &mut Surplus<B>) {
        while let Some(parked) = self.parked.pop_front_if(|parked| parked.fence.has_passed()) {
            self.parked_bytes -= parked.class.block;
            self.unpark(parked.address, surplus);
        }
    }

    fn is_over_limit(&self) -> bool {
        self.slabs.idle_bytes() + self.parked_bytes > *POOL_LIMIT
    }

    fn evict(&mut self, surplus: &mut Surplus<B>) {
        while self.is_over_limit() {
            let evictable = |(_, slab): &(usize, &DriverAllocation<B>)| {
                slab.allocation.pool.as_ref().is_none_or(|pool| !pool.is_under_threshold())
            };
            let Some((oldest, _)) = self.slabs.idle().find(evictable) else { break };
            surplus.extend(self.slabs.remove(oldest));
        }
    }

    /// A parked block that only earlier work of the in-order `tracked` may touch.
    fn revive(&mut self, class: Class, size: usize, tracked: &Arc<TrackedQueue<B>>) -> Option<usize> {
        /// A stream-ordered allocation usually follows its free closely.
        const RECENT: usize = 16;
        let fits = |parked: &Parked<B>| parked.class == class && parked.fence.is_only_on(tracked);
        let age = self.parked.iter().rev().take(RECENT).position(fits)?;
        let parked = self.parked.remove(self.parked.len() - 1 - age)?;
        self.parked_bytes -= class.block;
        self.slabs.revive(parked.address, size);
        Some(parked.address)
    }
}

impl<B: Backend> Heap<B> {
    pub fn new() -> Self {
        Self(Mutex::new(HeapState { slabs: Slabs::default(), parked: VecDeque::new(), parked_bytes: 0 }))
    }

    /// Allocates memory, for use by anyone at once or else only in the order of `ordered_on`.
    pub fn allocate(
        &self,
        context: &Context<B>,
        request: &Request<B>,
        ordered_on: Option<&Arc<TrackedQueue<B>>>,
    ) -> Result<Address> {
        let &Request { kind, device, size, align: Alignment(align), pool } = request;
        let largest =
            device.map_or_else(|| context.max_allocation(), |device| device.description().max_allocation);
        ensure!(
            (1..=largest).contains(&size),
            UR_RESULT_ERROR_INVALID_USM_SIZE,
            "an allocation has 1 to {largest} bytes here, not {size}"
        );
        let max_poolable =
            pool.and_then(|pool| pool.settings.max_poolable).unwrap_or(usize::MAX).min(*POOL_LIMIT);
        let is_cached = size <= max_poolable && size_class(size, align) <= largest;
        let class = Class {
            source: (
                pool.map_or(0, |pool| Arc::as_ptr(pool).addr()),
                kind as u8,
                device.map_or(0, |device| device.as_raw().addr()),
            ),
            block: if is_cached { size_class(size, align) } else { size },
            align: align.max(ALLOCATION_ALIGNMENT),
        };
        pool.map_or(Ok(()), |pool| pool.charge(size))?;
        let cached = self.with_state(context, |state, surplus| {
            let in_order = ordered_on.filter(|tracked| !tracked.options.out_of_order);
            state.slabs.take(class, size).or_else(|| state.revive(class, size, in_order?)).or_else(|| {
                state.reclaim(surplus);
                state.slabs.take(class, size)
            })
        });
        let address = cached.map_or_else(|| self.grow(context, request, class, is_cached), Ok);
        address.map(Address).inspect_err(|_| pool.into_iter().for_each(|pool| pool.refund(size)))
    }

    /// Gets a new slab from the driver, and allocates its first block.
    #[cold]
    fn grow(
        &self,
        context: &Context<B>,
        request: &Request<B>,
        class: Class,
        is_cached: bool,
    ) -> Result<usize> {
        let &Request { kind, device, pool, .. } = request;
        let min_slab = pool.map_or(0, |pool| pool.settings.min_slab).min(*POOL_LIMIT);
        let mut count =
            if is_cached { self.0.lock().slabs.blocks_per_slab(class.block, min_slab) } else { 1 };
        let ask = |count: usize| {
            let size = count * class.block + (class.align - ALLOCATION_ALIGNMENT);
            let base = context.raw.allocate(kind, device.map(|device| &device.raw), size)?;
            Ok((count, Allocation { kind, base, size, device, pool: pool.cloned() }))
        };
        // When memory is short, a slab of one block may still fit.
        let (count, allocation) = Adapter::<B>::retry_after_trim(|| ask(std::mem::replace(&mut count, 1)))?;
        let (base, bytes) = (allocation.base, allocation.size);
        pool.into_iter().for_each(|pool| pool.reserve(bytes));
        let slab = DriverAllocation { allocation, is_cached };
        if pool.is_some_and(|pool| pool.settings.zeroed)
            && let Err(error) = zero(context, device.unwrap_or(context.devices[0]), base, bytes)
        {
            release(context, vec![slab]);
            return Err(error);
        }
        let start = base.0.next_multiple_of(class.align);
        self.0.lock().slabs.add(start, class, count, slab, request.size);
        Ok(start)
    }

    /// Frees an allocation. Over the limit it waits for earlier work, as a driver's own free would.
    pub fn free(&self, context: &Context<B>, address: Address) -> Result {
        self.free_later(context, address)?;
        // If a wait fails, the blocks stay parked for a later call.
        while self.oldest_over_limit().is_some_and(|oldest| oldest.wait().is_ok()) {
            self.reclaim(context);
        }
        Ok(())
    }

    /// Frees an allocation without ever blocking.
    pub fn free_later(&self, context: &Context<B>, address: Address) -> Result {
        let fence = context.timeline.now();
        self.with_state(context, |state, surplus| {
            let Some((class, size, slab)) = state.slabs.park(address.0) else {
                return Err(not_allocated(address));
            };
            slab.allocation.pool.iter().for_each(|pool| pool.refund(size));
            if fence.is_empty() {
                state.unpark(address.0, surplus);
            } else {
                state.parked.push_back(Parked { fence: Arc::new(fence), address: address.0, class });
                state.parked_bytes += class.block;
                if state.parked.len().is_multiple_of(RECLAIM_PERIOD) {
                    state.reclaim(surplus);
                }
            }
            Ok(())
        })
    }

    fn oldest_over_limit(&self) -> Option<Arc<Fence<B>>> {
        let state = self.0.lock();
        state.parked.front().filter(|_| state.parked_bytes > *POOL_LIMIT).map(|parked| parked.fence.clone())
    }

    /// Unparks the blocks whose work is over.
    pub fn reclaim(&self, context: &Context<B>) {
        self.with_state(context, HeapState::reclaim);
    }

    /// Releases idle slabs of `pool` for as long as it would still hold `keep` bytes.
    pub fn trim(&self, context: &Context<B>, pool: &Arc<PoolAccount>, keep: usize) {
        let mut excess = pool.usage().reserved.saturating_sub(keep);
        self.trim_where(context, |slab| {
            let goes =
                slab.pool.as_ref().is_some_and(|owner| Arc::ptr_eq(owner, pool)) && slab.size <= excess;
            excess -= if goes { slab.size } else { 0 };
            goes
        });
    }

    /// Releases every idle slab, and says whether there was one.
    pub fn trim_all(&self, context: &Context<B>) -> bool {
        let mut had_any = false;
        self.trim_where(context, |_| {
            had_any = true;
            true
        });
        had_any
    }

    /// How much of `device`'s memory is cached, and would go back before an allocation failed.
    pub fn idle_bytes_on(&self, device: DeviceRef<B>) -> usize {
        let state = self.0.lock();
        let slabs = state.slabs.idle().map(|(_, slab)| &slab.allocation);
        let is_there = |slab: &&Allocation<B>| {
            slab.kind == MemoryKind::Device && slab.device.is_some_and(|owner| owner.same_root(device))
        };
        slabs.filter(is_there).map(|slab| slab.size).sum()
    }

    /// Advice sticks to the driver's pages, so the slab with `address` serves no further allocation.
    pub fn note_advice(&self, address: Address) {
        if let Some(slab) = self.0.lock().slabs.withdraw(address.0) {
            slab.is_cached = false;
        }
    }

    fn trim_where(&self, context: &Context<B>, mut goes: impl FnMut(&Allocation<B>) -> bool) {
        self.with_state(context, |state, surplus| {
            state.reclaim(surplus);
            let starts: Vec<_> = state
                .slabs
                .idle()
                .filter(|(_, slab)| goes(&slab.allocation))
                .map(|(start, _)| start)
                .collect();
            surplus.extend(starts.into_iter().filter_map(|start| state.slabs.remove(start)));
        });
    }

    /// Frees even live allocations, for a context that is going away with no work pending.
    pub fn free_everything(&self, context: &Context<B>) {
        let slabs = std::mem::take(&mut self.0.lock().slabs);
        release(context, slabs.into_tags().collect());
    }

    /// The allocation that holds `address`, be it ours or one that the caller got from the driver.
    pub fn find(&self, context: &Context<B>, address: Address) -> Result<Option<Allocation<B>>> {
        match self.0.lock().slabs.lookup(address.0) {
            Lookup::Live { base, size, tag: DriverAllocation { allocation: slab, .. } } => {
                return Ok(Some(Allocation { base: Address(base), size, pool: slab.pool.clone(), ..*slab }));
            }
            Lookup::Unused => return Ok(None),
            Lookup::Elsewhere => {}
        }
        let Some(ForeignAllocation { kind, base, size, device }) = context.raw.foreign_allocation(address)?
        else {
            return Ok(None);
        };
        let device = device.map(|native| context.device_by_native(native)).transpose()?;
        Ok(Some(Allocation { kind, base, size, device, pool: None }))
    }

    /// Refuses a range that wraps, or that runs past the end of one of our allocations.
    pub fn check_range(&self, address: Address, bytes: usize) -> Result {
        let room = match self.0.lock().slabs.lookup(address.0) {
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

    #[inline]
    fn with_state<T>(
        &self,
        context: &Context<B>,
        change: impl FnOnce(&mut HeapState<B>, &mut Surplus<B>) -> T,
    ) -> T {
        let mut surplus = Vec::new();
        let mut state = self.0.lock();
        let outcome = change(&mut state, &mut surplus);
        state.evict(&mut surplus);
        drop(state);
        release(context, surplus);
        outcome
    }
}

pub fn not_allocated(address: Address) -> Error {
    error!(
        UR_RESULT_ERROR_INVALID_MEM_OBJECT,
        "{address} is not the start of a live allocation of this context"
    )
}

fn zero<B: Backend>(context: &Context<B>, device: DeviceRef<B>, start: Address, bytes: usize) -> Result {
    let fill = fill_operations(context, device, Operand::Address(start), &[0], [bytes, 1], bytes)?;
    context.run_now(device, |submission| fill.iter().try_for_each(|operation| operation.step(submission)))
}

fn release<B: Backend>(context: &Context<B>, surplus: Surplus<B>) {
    for DriverAllocation { allocation: slab, .. } in surplus {
        slab.pool.iter().for_each(|pool| pool.unreserve(slab.size));
        let free = || context.raw.free(slab.kind, slab.device.map(|device| &device.raw), slab.base);
        if let Err(error) = B::keeping_current(free) {
            crate::log(Level::Debug, error);
        }
    }
}

/// A power of two.
#[derive(Clone, Copy)]
pub struct Alignment(pub usize);

impl Alignment {
    pub const ANY: Self = Self(1);
}

#[cfg(test)]
mod tests {

    use proptest::{prop_assert, proptest};

    use super::parse_bytes;

    #[test]
    fn sizes_are_read_as_people_write_them() {
        for (text, bytes) in [
            ("0", 0),
            ("4096", 4096),
            ("512M", 512 << 20),
            ("2 GiB", 2 << 30),
            ("1kb", 1024),
            ("1.5G", 3 << 29),
        ] {
            assert_eq!(parse_bytes(text), Some(bytes), "{text}");
        }
        for text in ["-1", "1.5.1G", "1,5G", "G", "12 monkeys", "99999999999T"] {
            assert_eq!(parse_bytes(text), None, "{text}");
        }
    }

    proptest! {
        #[test]
        fn only_text_with_a_digit_is_a_size(text in "[0-9]{0,24}\\PC{0,4}") {
            prop_assert!(parse_bytes(&text).is_none() || text.contains(|c: char| c.is_ascii_digit()));
        }
    }
}
