//! Shims for virtual memory. HIP does not check a range, and crashes on a wrong one, so they track them.
//!
//! Each has the contract of the driver function whose place it takes.

use std::collections::BTreeMap;

use ferrule_kit::backend::Address;
use ferrule_kit::support::sync::Mutex;
use ferrule_stream::api::{AccessDesc, code};

use crate::driver::hip;

/// The size of each range, by its start.
struct Ranges {
    reserved: BTreeMap<usize, usize>,
    mapped: BTreeMap<usize, usize>,
}

static RANGES: Mutex<Ranges> = Mutex::new(Ranges { reserved: BTreeMap::new(), mapped: BTreeMap::new() });

/// The end of the last range that starts before `address`.
fn reach(ranges: &BTreeMap<usize, usize>, address: usize) -> usize {
    ranges.range(..address).next_back().map_or(0, |(start, size)| start + size)
}

impl Ranges {
    /// Extends a range over each adjoining mapping of its reservation whose start `suits`.
    fn widen(&self, mut start: usize, mut end: usize, suits: impl Fn(usize) -> bool) -> (usize, usize) {
        let is_inside = |edge| !self.reserved.contains_key(&edge);
        while let Some((&before, size)) = self.mapped.range(..start).next_back()
            && before + size == start
            && is_inside(start)
            && suits(before)
        {
            start = before;
        }
        while let Some(size) = self.mapped.get(&end)
            && is_inside(end)
            && suits(end)
        {
            end += size;
        }
        (start, end)
    }
}

pub unsafe extern "C" fn reserve(
    start: *mut Address,
    size: usize,
    alignment: usize,
    wanted: Address,
    flags: u64,
) -> i32 {
    // SAFETY: the arguments are the caller's, and the call writes the start.
    unsafe {
        let code = hip()
            .hipMemAddressReserve
            .map_or(code::MISSING, |call| call(start, size, alignment, wanted, flags));
        RANGES.lock().reserved.extend((code == 0).then(|| ((*start).0, size)));
        code
    }
}

pub unsafe extern "C" fn free(start: Address, size: usize) -> i32 {
    let mut ranges = RANGES.lock();
    if ranges.reserved.get(&start.0) != Some(&size) || reach(&ranges.mapped, start.0 + size) > start.0 {
        return code::INVALID_VALUE;
    }
    ranges.reserved.remove(&start.0);
    // SAFETY: it is a whole reservation, with nothing in it.
    hip().hipMemAddressFree.map_or(code::MISSING, |call| unsafe { call(start, size) })
}

pub unsafe extern "C" fn map(start: Address, size: usize, offset: usize, memory: u64, flags: u64) -> i32 {
    let (mut ranges, end) = (RANGES.lock(), start.0.saturating_add(size));
    if reach(&ranges.reserved, start.0.saturating_add(1)) < end || reach(&ranges.mapped, end) > start.0 {
        return code::INVALID_VALUE;
    }
    // SAFETY: it is an unused part of a reservation, and the memory is the caller's.
    let code =
        hip().hipMemMap.map_or(code::MISSING, |call| unsafe { call(start, size, offset, memory, flags) });
    ranges.mapped.extend((code == 0).then_some((start.0, size)));
    code
}

/// The range may be several whole mappings, which HIP takes one at a time.
pub unsafe extern "C" fn unmap(start: Address, size: usize) -> i32 {
    let (mut ranges, end) = (RANGES.lock(), start.0.saturating_add(size));
    let parts: Vec<_> = ranges.mapped.range(start.0..end).map(|(&start, &size)| (start, size)).collect();
    let covered = parts.iter().try_fold(start.0, |at, &(start, size)| (at == start).then_some(at + size));
    if parts.is_empty() || covered != Some(end) {
        return code::INVALID_VALUE;
    }
    let unmap = |(start, size)| {
        ranges.mapped.remove(&start);
        // SAFETY: it is exactly one mapping.
        hip().hipMemUnmap.map_or(code::MISSING, |call| unsafe { call(Address(start), size) })
    };
    parts.into_iter().map(unmap).find(|&code| code != 0).unwrap_or(0)
}

/// Some releases of ROCm 7 take only a size that the reservation's oldest mappings add up to, wherever the range
/// starts. So a refused range is tried again with the neighbours that have this access already.
pub unsafe extern "C" fn set_access(
    start: Address,
    size: usize,
    grants: *const AccessDesc,
    count: usize,
) -> i32 {
    let (Some(set), Some(get)) = (hip().hipMemSetAccess, hip().hipMemGetAccess) else { return code::MISSING };
    // SAFETY: the arguments are the caller's.
    let code = unsafe { set(start, size, grants, count) };
    if code != code::INVALID_VALUE || size == 0 {
        return code;
    }
    // SAFETY: the caller passes `count` grants, and the call writes one number about a mapping.
    let has_grant = |mapping, index| unsafe {
        let (grant, mut flags) = (&*grants.add(index), 0);
        get(&mut flags, &grant.location, Address(mapping)) == 0 && flags == u64::from(grant.flags)
    };
    let (ranges, end) = (RANGES.lock(), start.0.saturating_add(size));
    let (first, last) =
        ranges.widen(start.0, end, |mapping| (0..count).all(|index| has_grant(mapping, index)));
    if (first, last) == (start.0, end) {
        return code;
    }
    // SAFETY: the first call takes nothing, and the second changes only the caller's range.
    unsafe {
        // ROCm 7 would keep the refusal for the program's own `hipGetLastError`.
        hip().hipGetLastError.map(|forget| forget());
        set(Address(first), last - first, grants, count)
    }
}
