//! The records of the USM pools: which blocks of which driver allocations are in use. No driver is called.

use std::collections::{BTreeMap, BTreeSet};

/// The smallest block, and the alignment that programs have come to expect from GPU allocators.
const MIN_BLOCK: usize = 256;
const MIN_SLAB: usize = 64 << 10;
/// What drivers round an allocation up to anyway.
pub const MAX_SLAB: usize = 2 << 20;

/// The block size that serves `size`. There are four to each doubling until they are 2 MiB apart, so a
/// large allocation takes no more than the driver's own would.
pub fn size_class(size: usize, align: usize) -> usize {
    round_up(size, align, MAX_SLAB)
}

/// As [`size_class`], but there are four to each doubling until they are 256 MiB apart.
pub fn coarse_size_class(size: usize, align: usize) -> usize {
    round_up(size, align, 256 << 20)
}

fn round_up(size: usize, align: usize, max_step: usize) -> usize {
    size.next_multiple_of((size.next_power_of_two() / 8).clamp(MIN_BLOCK, max_step).max(align))
}

/// Blocks with one class are interchangeable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Class {
    /// Tells pools, kinds of memory and devices apart.
    pub source: (usize, u8, usize),
    pub block: usize,
    pub align: usize,
}

/// With a million allocations, each further look at memory is a cache miss. So a free reads one of these,
/// and they also form the list of free blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Block {
    /// With the index of the next free one.
    Free(u32),
    /// With the bytes beyond the size that was asked for.
    Live(u32),
    /// Freed, but earlier work may still touch it.
    Parked,
}

/// One driver allocation, cut into equal blocks.
struct Slab<T> {
    class: Class,
    blocks: Vec<Block>,
    /// The index of a free block, or the number of blocks if there is none.
    first_free: usize,
    free_count: usize,
    /// When it last became wholly free, while it still is.
    idle_since: Option<u64>,
    tag: T,
}

impl<T> Slab<T> {
    fn bytes(&self) -> usize {
        self.blocks.len() * self.class.block
    }

    fn set_live(&mut self, index: usize, size: usize) {
        self.blocks[index] = Block::Live((self.class.block - size) as u32);
    }

    fn live_size(&self, index: usize) -> Option<usize> {
        let Block::Live(slack) = self.blocks[index] else { return None };
        Some(self.class.block - slack as usize)
    }
}

/// What an address is part of.
pub enum Lookup<'a, T> {
    Live {
        base: usize,
        size: usize,
        tag: &'a T,
    },
    /// One of our slabs, but no allocation in it.
    Unused,
    Elsewhere,
}

/// All slabs of a context, by their first address. `T` is what the heap needs to release one.
pub struct Slabs<T> {
    slabs: BTreeMap<usize, Slab<T>>,
    with_room: BTreeSet<(Class, usize)>,
    /// How many slabs each class has.
    counts: BTreeMap<Class, u32>,
    /// Wholly free slabs, oldest first.
    idle: BTreeMap<u64, usize>,
    idle_bytes: usize,
    idle_count: u64,
}

impl<T> Default for Slabs<T> {
    fn default() -> Self {
        Self {
            slabs: BTreeMap::new(),
            with_room: BTreeSet::new(),
            counts: BTreeMap::new(),
            idle: BTreeMap::new(),
            idle_bytes: 0,
            idle_count: 0,
        }
    }
}

impl<T> Slabs<T> {
    /// How many blocks of a class to get from the driver at once. The first slab is small enough that a cache of
    /// `limit` bytes has room for one of every common class. Later ones double, so that a large heap has few.
    pub fn blocks_per_slab(&self, class: Class, min_slab: usize, limit: usize) -> usize {
        let (block, count) = (class.block, self.counts.get(&class).copied().unwrap_or(0));
        let first = block.saturating_mul(256).min(limit / 128).clamp(MIN_SLAB, MAX_SLAB);
        let slab = (first << count.min((MAX_SLAB / MIN_SLAB).ilog2())).min(MAX_SLAB);
        (slab / block).max(min_slab.div_ceil(block)).clamp(1, u32::MAX as usize)
    }

    /// Adds a slab of `count` blocks, and allocates its first one.
    pub fn add(&mut self, start: usize, class: Class, count: usize, tag: T, size: usize) {
        let blocks = (1..=count as u32).map(Block::Free).collect();
        let mut slab = Slab { class, blocks, first_free: 1, free_count: count - 1, idle_since: None, tag };
        slab.set_live(0, size);
        if count > 1 {
            self.with_room.insert((class, start));
        }
        *self.counts.entry(class).or_default() += 1;
        self.slabs.insert(start, slab);
    }

    /// Allocates from the lowest slab with room, which lets the higher ones drain.
    pub fn take(&mut self, class: Class, size: usize) -> Option<usize> {
        let &(_, start) = self.with_room.range((class, 0)..).next().filter(|(found, _)| *found == class)?;
        let slab = self.slabs.get_mut(&start)?;
        let index = slab.first_free;
        let Block::Free(next) = *slab.blocks.get(index)? else { return None };
        (slab.first_free, slab.free_count) = (next as usize, slab.free_count - 1);
        slab.set_live(index, size);
        if slab.free_count == 0 {
            self.with_room.remove(&(class, start));
        }
        if let Some(since) = slab.idle_since.take() {
            self.idle.remove(&since);
            self.idle_bytes -= slab.bytes();
        }
        Some(start + index * class.block)
    }

    pub fn lookup(&self, address: usize) -> Lookup<'_, T> {
        let Some((&start, slab)) = self.slabs.range(..=address).next_back() else { return Lookup::Elsewhere };
        let index = (address - start) / slab.class.block;
        let base = start + index * slab.class.block;
        if index >= slab.blocks.len() {
            return Lookup::Elsewhere;
        }
        let size = slab.live_size(index).filter(|&size| address - base < size);
        size.map_or(Lookup::Unused, |size| Lookup::Live { base, size, tag: &slab.tag })
    }

    /// Ends the allocation that starts at `address`, but keeps its block from being reused.
    pub fn park(&mut self, address: usize) -> Option<(Class, usize, &T)> {
        let (_, slab, index) = block_at(&mut self.slabs, address)?;
        let size = slab.live_size(index)?;
        slab.blocks[index] = Block::Parked;
        Some((slab.class, size, &slab.tag))
    }

    /// Makes a parked block a new allocation.
    pub fn revive(&mut self, address: usize, size: usize) {
        if let Some((_, slab, index)) = block_at(&mut self.slabs, address) {
            slab.set_live(index, size);
        }
    }

    /// Makes a parked block free. If that leaves its slab idle, gives the slab's start, bytes and tag.
    pub fn unpark(&mut self, address: usize) -> Option<(usize, usize, &T)> {
        let (start, slab, index) = block_at(&mut self.slabs, address)?;
        slab.blocks[index] = Block::Free(slab.first_free as u32);
        if slab.free_count == 0 {
            self.with_room.insert((slab.class, start));
        }
        (slab.first_free, slab.free_count) = (index, slab.free_count + 1);
        if slab.free_count < slab.blocks.len() {
            return None;
        }
        self.idle_count += 1;
        slab.idle_since = Some(self.idle_count);
        self.idle.insert(self.idle_count, start);
        self.idle_bytes += slab.bytes();
        Some((start, slab.bytes(), &slab.tag))
    }

    /// The tag of the slab that holds `address`.
    pub fn tag_mut(&mut self, address: usize) -> Option<&mut T> {
        let (&start, slab) = self.slabs.range_mut(..=address).next_back()?;
        (address - start < slab.bytes()).then_some(&mut slab.tag)
    }

    pub fn idle_bytes(&self) -> usize {
        self.idle_bytes
    }

    /// How often a slab has become idle so far.
    pub fn idle_count(&self) -> u64 {
        self.idle_count
    }

    /// Each slab that became idle at the count `from` or later, oldest first: that count, its start and its tag.
    pub fn idle_from(&self, from: u64) -> impl Iterator<Item = (u64, usize, &T)> {
        self.idle.range(from..).map(|(since, start)| (*since, *start, &self.slabs[start].tag))
    }

    /// Gives the slab's bytes and its tag.
    pub fn remove(&mut self, start: usize) -> Option<(usize, T)> {
        let slab = self.slabs.remove(&start)?;
        self.with_room.remove(&(slab.class, start));
        if let Some(count @ 2..) = self.counts.remove(&slab.class) {
            self.counts.insert(slab.class, count - 1);
        }
        if let Some(since) = slab.idle_since {
            self.idle.remove(&since);
            self.idle_bytes -= slab.bytes();
        }
        Some((slab.bytes(), slab.tag))
    }

    pub fn into_tags(self) -> impl Iterator<Item = T> {
        self.slabs.into_values().map(|slab| slab.tag)
    }
}

/// The slab's start, the slab, and the index of the block that starts at `address`.
fn block_at<T>(slabs: &mut BTreeMap<usize, Slab<T>>, address: usize) -> Option<(usize, &mut Slab<T>, usize)> {
    let (&start, slab) = slabs.range_mut(..=address).next_back()?;
    let (offset, block) = (address - start, slab.class.block);
    (offset % block == 0 && offset < slab.bytes()).then_some((start, slab, offset / block))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::{any, prop};
    use proptest::{prop_assert, prop_assert_eq, proptest};

    use super::*;

    proptest! {
        #[test]
        fn a_class_holds_the_size_and_wastes_little(size in 1usize..1 << 40, shift in 0u32..16) {
            let block = size_class(size, 1 << shift);
            prop_assert!(block >= size && block.is_multiple_of(MIN_BLOCK.max(1 << shift)));
            prop_assert!(block - size < (size / 4).max(MIN_BLOCK).max(1 << shift));
        }

        #[test]
        fn allocations_never_overlap_and_all_come_back(steps in prop::collection::vec((1usize..3 << 20, any::<bool>()), 1..200)) {
            let mut slabs = Slabs::default();
            let mut live: Vec<(usize, usize)> = Vec::new();
            let mut end = 4096;
            for (number, frees) in steps {
                if frees && !live.is_empty() {
                    let (address, size) = live.swap_remove(number % live.len());
                    prop_assert_eq!(slabs.park(address).map(|parked| parked.1), Some(size));
                    prop_assert!(slabs.park(address).is_none());
                    slabs.unpark(address);
                    continue;
                }
                let size = (number >> (number % 16)).max(1);
                let class = Class { source: (0, 0, 0), block: size_class(size, 1), align: 1 };
                let address = slabs.take(class, size).unwrap_or_else(|| {
                    let (start, count) = (end, slabs.blocks_per_slab(class, 0, 1 << 30));
                    end += count * class.block;
                    slabs.add(start, class, count, (), size);
                    start
                });
                prop_assert!(live.iter().all(|&(other, length)| other + length <= address || address + size <= other));
                let found = matches!(slabs.lookup(address + size - 1), Lookup::Live { base, .. } if base == address);
                prop_assert!(found);
                live.push((address, size));
            }
            for (address, _) in live {
                slabs.park(address);
                slabs.unpark(address);
            }
            prop_assert_eq!(slabs.idle_bytes(), end - 4096);
        }
    }
}
