//! Reserved address ranges, and memory files that are mapped into them.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd};

use level_zero_sys::*;

use crate::config::Device;
use crate::failure::{CallResult, Failure, accept_if};
use crate::memory::{map_pages, pointer};
use crate::{Driver, LEDGER};

const PAGE: usize = 64 << 10;

pub struct Physical {
    file: File,
    size: usize,
}

pub struct Reservation {
    size: usize,
    /// Where the padded mapping that holds it starts.
    padded: usize,
    /// The access of each page that is mapped.
    pages: BTreeMap<usize, u32>,
}

fn protection(access: u32) -> i32 {
    match access {
        ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE => libc::PROT_READ | libc::PROT_WRITE,
        ZE_MEMORY_ACCESS_ATTRIBUTE_READONLY => libc::PROT_READ,
        _ => libc::PROT_NONE,
    }
}

fn whole_pages(number: usize) -> CallResult {
    accept_if!(
        number.is_multiple_of(PAGE),
        ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT,
        "{number:#x} is not whole pages"
    );
    Ok(())
}

impl Driver {
    /// The pages of the reservation that holds this range, and the addresses of those in the range.
    fn pages(&mut self, start: usize, size: usize) -> CallResult<(&mut BTreeMap<usize, u32>, Vec<usize>)> {
        whole_pages(start | size)?;
        match self.reservations.range_mut(..=start).next_back() {
            Some((base, reservation)) if (start - base).saturating_add(size) <= reservation.size => {
                Ok((&mut reservation.pages, (start..start + size).step_by(PAGE).collect()))
            }
            _ => Err(Failure::Refused(ZE_RESULT_ERROR_INVALID_ARGUMENT, "the range is not reserved".into())),
        }
    }

    pub fn zeVirtualMemQueryPageSize(
        &mut self,
        _: ze_context_handle_t,
        _: ze_device_handle_t,
        _: usize,
        out: &mut usize,
    ) -> CallResult {
        *out = PAGE;
        Ok(())
    }

    pub fn zeVirtualMemReserve(
        &mut self,
        _: ze_context_handle_t,
        _: usize,
        size: usize,
        out: &mut usize,
    ) -> CallResult {
        accept_if!(size.is_multiple_of(PAGE), ZE_RESULT_ERROR_UNSUPPORTED_SIZE, "{size} is not whole pages");
        let padded = map_pages(size.saturating_add(PAGE), libc::PROT_NONE)?;
        *out = padded.next_multiple_of(PAGE);
        self.reservations.insert(*out, Reservation { size, padded, pages: BTreeMap::new() });
        LEDGER.created("reservation");
        Ok(())
    }

    pub fn zeVirtualMemFree(&mut self, _: ze_context_handle_t, start: usize, size: usize) -> CallResult {
        let whole = self.reservations.get(&start).is_some_and(|reservation| reservation.size == size);
        accept_if!(whole, ZE_RESULT_ERROR_INVALID_ARGUMENT, "the range is not a reservation");
        self.require_unused(start..start + size)?;
        let reservation = self.reservations.remove(&start).expect("it was just found");
        LEDGER.destroyed("reservation");
        // SAFETY: the pages are this reservation's, and no command uses them.
        unsafe { libc::munmap(pointer(reservation.padded), size + PAGE) };
        Ok(())
    }

    pub fn zePhysicalMemCreate(
        &mut self,
        context: ze_context_handle_t,
        device: ze_device_handle_t,
        desc: &mut ze_physical_mem_desc_t,
        out: &mut ze_physical_mem_handle_t,
    ) -> CallResult {
        let size = desc.size;
        accept_if!(size.is_multiple_of(PAGE), ZE_RESULT_ERROR_UNSUPPORTED_SIZE, "{size} is not whole pages");
        let fits = size <= self.free_memory(Device::of(device)?);
        accept_if!(fits, ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY, "{size} bytes are not free");
        // SAFETY: the name is a C string.
        let descriptor = unsafe { libc::memfd_create(c"physical".as_ptr(), libc::MFD_CLOEXEC) };
        accept_if!(descriptor >= 0, ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY, "no memory file");
        // SAFETY: the descriptor is new, and so has no other owner.
        let file = unsafe { File::from_raw_fd(descriptor) };
        file.set_len(size as u64).expect("a memory file grows");
        *out = self.create(|driver| &mut driver.physical, context, Physical { file, size });
        Ok(())
    }

    pub fn zePhysicalMemDestroy(
        &mut self,
        _: ze_context_handle_t,
        memory: ze_physical_mem_handle_t,
    ) -> CallResult {
        self.destroy(|driver| &mut driver.physical, memory).map(drop)
    }

    pub fn zeVirtualMemMap(
        &mut self,
        _: ze_context_handle_t,
        start: usize,
        size: usize,
        memory: ze_physical_mem_handle_t,
        offset: usize,
        access: u32,
    ) -> CallResult {
        whole_pages(offset)?;
        let memory = self.physical.get(memory)?;
        let (descriptor, inside) = (memory.file.as_raw_fd(), offset.saturating_add(size) <= memory.size);
        accept_if!(inside, ZE_RESULT_ERROR_UNSUPPORTED_SIZE, "the range ends past the memory");
        let (mapped, pages) = self.pages(start, size)?;
        let unmapped = !pages.iter().any(|page| mapped.contains_key(page));
        accept_if!(unmapped, ZE_RESULT_ERROR_INVALID_ARGUMENT, "the range is mapped already");
        mapped.extend(pages.into_iter().map(|page| (page, access)));
        let flags = libc::MAP_SHARED | libc::MAP_FIXED;
        // SAFETY: the range lies in a reservation.
        unsafe { libc::mmap(pointer(start), size, protection(access), flags, descriptor, offset as i64) };
        Ok(())
    }

    pub fn zeVirtualMemUnmap(&mut self, _: ze_context_handle_t, start: usize, size: usize) -> CallResult {
        self.require_unused(start..start.saturating_add(size))?;
        let (mapped, pages) = self.pages(start, size)?;
        mapped.retain(|page, _| pages.binary_search(page).is_err());
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
        // SAFETY: the range lies in a reservation, and no command uses it.
        unsafe { libc::mmap(pointer(start), size, libc::PROT_NONE, flags, -1, 0) };
        Ok(())
    }

    pub fn zeVirtualMemSetAccessAttribute(
        &mut self,
        _: ze_context_handle_t,
        start: usize,
        size: usize,
        access: u32,
    ) -> CallResult {
        let (mapped, pages) = self.pages(start, size)?;
        let all_mapped = pages.iter().all(|page| mapped.contains_key(page));
        accept_if!(all_mapped, ZE_RESULT_ERROR_INVALID_ARGUMENT, "the range is not mapped");
        mapped.extend(pages.into_iter().map(|page| (page, access)));
        // SAFETY: the range lies in a reservation.
        unsafe { libc::mprotect(pointer(start), size, protection(access)) };
        Ok(())
    }

    pub fn zeVirtualMemGetAccessAttribute(
        &mut self,
        _: ze_context_handle_t,
        start: usize,
        size: usize,
        access: &mut u32,
        alike: &mut usize,
    ) -> CallResult {
        let (mapped, pages) = self.pages(start, size)?;
        let access_of = |page: &usize| mapped.get(page).copied().unwrap_or(ZE_MEMORY_ACCESS_ATTRIBUTE_NONE);
        *access = access_of(&start);
        *alike = PAGE * pages.iter().take_while(|page| access_of(page) == *access).count();
        Ok(())
    }
}
