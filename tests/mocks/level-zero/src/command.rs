//! Barriers, copies, fills and hints.

use level_zero_sys::*;

use crate::failure::{CallResult, accept_if, require};
use crate::ffi::Array;
use crate::list::Events;
use crate::memory::{self, pointer};
use crate::scheduler::Command;
use crate::{Driver, LEDGER, device};

/// The first byte of each row of a region.
fn rows(base: usize, region: &ze_copy_region_t, pitch: u32, slice_pitch: u32) -> Vec<usize> {
    // A region with no depth is flat, and its slice pitch means nothing.
    let slice_pitch = if region.depth == 0 { 0 } else { slice_pitch as usize };
    let row = |y: u32, z: u32| {
        let (y, z) = ((region.originY + y) as usize, (region.originZ + z) as usize);
        base + region.originX as usize + y * pitch as usize + z * slice_pitch
    };
    (0..region.depth.max(1)).flat_map(|z| (0..region.height).map(move |y| row(y, z))).collect()
}

impl Driver {
    /// # Safety
    /// The pointers among the arguments must be those of the current API call.
    unsafe fn append_rows(
        &mut self,
        list: ze_command_list_handle_t,
        rows: Vec<(usize, usize)>,
        width: usize,
        is_staged: bool,
        events: Events,
    ) -> CallResult {
        let engine = self.engine(list)?;
        require!(width > 0 && !rows.is_empty(), ZE_RESULT_ERROR_INVALID_SIZE, "the copy is empty");
        for &(dst, src) in &rows {
            self.require_reach(engine.context, engine.device, dst..dst + width)?;
            self.require_reach(engine.context, engine.device, src..src + width)?;
            accept_if!(
                dst.abs_diff(src) >= width,
                ZE_RESULT_ERROR_OVERLAPPING_REGIONS,
                "the two sides overlap"
            );
        }
        LEDGER.log_launch(|| format!("copy {} {engine}", width * rows.len()));
        let touches = vec![rows[0].0, rows[0].1];
        // SAFETY: the source is valid from the append on.
        let staged = is_staged
            .then(|| unsafe { std::slice::from_raw_parts(pointer::<u8>(rows[0].1), width) }.to_vec());
        let work = move || {
            for &(dst, src) in &rows {
                let src = staged.as_ref().map_or(pointer::<u8>(src).cast_const(), Vec::as_ptr);
                // SAFETY: the caller keeps both sides valid until the copy is done.
                unsafe { pointer::<u8>(dst).copy_from(src, width) };
            }
            Ok(())
        };
        self.append(list, Some(Box::new(work)), touches, events)
    }

    fn append_hint(&mut self, list: ze_command_list_handle_t, address: usize, size: usize) -> CallResult {
        let engine = self.engine(list)?;
        self.require_reach(engine.context, engine.device, address..address + size)?;
        let work = Box::new(|| Ok(()));
        self.push(list, Command { work: Some(work), waits: Vec::new(), signal: None, touches: vec![address] })
    }

    pub unsafe fn zeCommandListAppendBarrier(
        &mut self,
        list: ze_command_list_handle_t,
        signal: ze_event_handle_t,
        count: u32,
        waits: Array<ze_event_handle_t>,
    ) -> CallResult {
        self.append(list, None, Vec::new(), (signal, count, waits))
    }

    pub unsafe fn zeCommandListAppendMemoryCopy(
        &mut self,
        list: ze_command_list_handle_t,
        dst: usize,
        src: usize,
        size: usize,
        signal: ze_event_handle_t,
        count: u32,
        waits: Array<ze_event_handle_t>,
    ) -> CallResult {
        // As on recent GPUs, an upload from ordinary memory that waits for no event reads it at once.
        let is_upload = self.allocation(src).is_none() && self.allocation(dst).is_some();
        let is_staged = is_upload && count == 0 && self.lists.get(list)?.is_immediate();
        self.append_rows(list, vec![(dst, src)], size, is_staged, (signal, count, waits))
    }

    pub unsafe fn zeCommandListAppendMemoryCopyRegion(
        &mut self,
        list: ze_command_list_handle_t,
        dst: usize,
        to: &ze_copy_region_t,
        dst_pitch: u32,
        dst_slice_pitch: u32,
        src: usize,
        from: &ze_copy_region_t,
        src_pitch: u32,
        src_slice_pitch: u32,
        signal: ze_event_handle_t,
        count: u32,
        waits: Array<ze_event_handle_t>,
    ) -> CallResult {
        let alike = (to.width, to.height, to.depth) == (from.width, from.height, from.depth);
        require!(alike, ZE_RESULT_ERROR_INVALID_ARGUMENT, "the regions differ in size");
        let pairs = rows(dst, to, dst_pitch, dst_slice_pitch).into_iter().zip(rows(
            src,
            from,
            src_pitch,
            src_slice_pitch,
        ));
        self.append_rows(list, pairs.collect(), to.width as usize, false, (signal, count, waits))
    }

    pub unsafe fn zeCommandListAppendMemoryFill(
        &mut self,
        list: ze_command_list_handle_t,
        dst: usize,
        pattern: Array<u8>,
        period: usize,
        size: usize,
        signal: ze_event_handle_t,
        count: u32,
        waits: Array<ze_event_handle_t>,
    ) -> CallResult {
        let (engine, code) = (self.engine(list)?, ZE_RESULT_ERROR_INVALID_SIZE);
        require!(
            period.is_power_of_two() && period <= device::max_pattern(engine.flags),
            code,
            "a pattern of {period}"
        );
        require!((dst | size).is_multiple_of(period), code, "the range is not whole patterns of {period}");
        self.require_reach(engine.context, engine.device, dst..dst + size)?;
        self.lists.get_mut(list)?.take_pattern_buffer();
        let block = pattern.read(period).repeat(size.min(memory::PAGE) / period);
        let work = move || {
            for start in (0..size).step_by(memory::PAGE) {
                // SAFETY: the caller keeps the range valid until the fill is done.
                unsafe {
                    pointer::<u8>(dst + start).copy_from(block.as_ptr(), block.len().min(size - start))
                };
            }
            Ok(())
        };
        self.append(list, Some(Box::new(work)), vec![dst], (signal, count, waits))
    }

    pub fn zeCommandListAppendMemoryPrefetch(
        &mut self,
        list: ze_command_list_handle_t,
        address: usize,
        size: usize,
    ) -> CallResult {
        self.append_hint(list, address, size)
    }

    pub fn zeCommandListAppendMemAdvise(
        &mut self,
        list: ze_command_list_handle_t,
        _: ze_device_handle_t,
        address: usize,
        size: usize,
        _: ze_memory_advice_t,
    ) -> CallResult {
        self.append_hint(list, address, size)
    }
}
