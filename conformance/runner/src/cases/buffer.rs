//! Buffers and sub-buffers.

use std::cell::Cell;
use std::ffi::c_void;

use ferrule_abi::*;

use super::case::Case;
use super::helpers::{assert_same, cases, noise};
use crate::api::codes::{
    INVALID_BUFFER_SIZE, INVALID_HOST_PTR, INVALID_SIZE, INVALID_VALUE, OUT_OF_DEVICE_MEMORY,
    OUT_OF_HOST_MEMORY,
};
use crate::api::{
    Call, Mem, Queue, Test, call, counting, fill_buffer, made, peek, poke, query, read_buffer, refuses, slot,
    source, target, urEnqueueMemBufferCopy, urEnqueueMemBufferMap, urEnqueueMemBufferWrite,
    urEnqueueMemUnmap, urMemBufferCreate, urMemBufferPartition, write_buffer,
};

pub const CASES: &[Case] = cases![
    describes_itself,
    creation_refuses_bad_arguments,
    copies_its_first_contents,
    reads_writes_and_copies_at_offsets,
    fills_a_part,
    commands_stay_in_bounds,
    maps_a_part,
    maps_in_queue_order,
    maps_the_hosts_own_memory,
    sub_buffer_is_a_window,
    sub_buffer_refuses_bad_arguments,
    outlives_its_release_while_in_use,
];

fn empty(t: &Test, flags: ur_mem_flag_t, size: usize) -> Mem {
    Mem::new(|out| t.at(call!(urMemBufferCreate { flags, size, phBuffer: out })))
}

fn describes_itself(t: &Test) {
    for flags in [
        UR_MEM_FLAG_READ_WRITE,
        UR_MEM_FLAG_READ_ONLY,
        UR_MEM_FLAG_WRITE_ONLY,
        UR_MEM_FLAG_ALLOC_HOST_POINTER,
    ] {
        let (buffer, queue) = (empty(t, flags, 1001), t.queue());
        query(&buffer, UR_MEM_INFO_SIZE).strict().is(1001_usize);
        query(&buffer, UR_MEM_INFO_CONTEXT).is(t.context.0);
        buffer.counts_references();
        queue.run(write_buffer(&buffer, 0, &noise(1001)));
        assert_same(&queue.read_buffer(&buffer), &noise(1001), flags);
    }
}

fn creation_refuses_bad_arguments(t: &Test) {
    let out = slot();
    let create =
        t.at(call!(urMemBufferCreate { flags: UR_MEM_FLAG_READ_WRITE, size: 4, phBuffer: &out })).strict();
    refuses!(create, INVALID_BUFFER_SIZE, size = 0);
    refuses!(create, [INVALID_BUFFER_SIZE, OUT_OF_DEVICE_MEMORY, OUT_OF_HOST_MEMORY], size = usize::MAX);
    for mode in [UR_MEM_FLAG_USE_HOST_POINTER, UR_MEM_FLAG_ALLOC_COPY_HOST_POINTER] {
        refuses!(create, INVALID_HOST_PTR, flags = mode);
        refuses!(create, INVALID_HOST_PTR, flags = mode, pProperties = &ur_buffer_properties_t::default());
    }
    refuses!(
        create,
        INVALID_HOST_PTR,
        pProperties = &call!(ur_buffer_properties_t { pHost: source(&[0_u32]) })
    );
}

fn copies_its_first_contents(t: &Test) {
    let mut data = noise(5000);
    let buffer = t.buffer(&data);
    data.fill(0);
    assert_same(&t.queue().read_buffer(&buffer), &noise(5000), "the buffer");
}

fn reads_writes_and_copies_at_offsets(t: &Test) {
    let (queue, first, second) = (t.queue(), t.buffer(&[1_u8; 100]), t.buffer(&[2_u8; 100]));
    let (data, mut part) = (noise(20), [0_u8; 24]);
    queue.push(urEnqueueMemBufferWrite { blockingWrite: true, ..write_buffer(&first, 13, &data) });
    let between = call!(urEnqueueMemBufferCopy { hBufferSrc: &first, hBufferDst: &second, size: 22 });
    queue.push(urEnqueueMemBufferCopy { srcOffset: 12, dstOffset: 71, ..between });
    queue.push(urEnqueueMemBufferCopy { hBufferSrc: second.0, srcOffset: 71, dstOffset: 3, ..between });
    queue.run(read_buffer(&second, 2, &mut part));
    assert_same(&part, &[&[2, 1], &data[..], &[1, 2]].concat(), "the second buffer");
    assert_same(&queue.read_buffer(&first), &[&[1; 13], &data[..], &[1; 67]].concat(), "the first buffer");
}

fn fills_a_part(t: &Test) {
    let queue = t.queue();
    for width in [1, 2, 4, 8, 16, 64, 128, 256, 1024] {
        let (buffer, pattern) = (t.buffer(&vec![9_u8; 10 * width]), noise(width));
        queue.push(fill_buffer(&buffer, &pattern, 2 * width, 7 * width));
        let wanted = [vec![9; 2 * width], pattern.repeat(7), vec![9; width]].concat();
        assert_same(&queue.read_buffer(&buffer), &wanted, width);
    }
}

fn commands_stay_in_bounds(t: &Test) {
    let (queue, buffer, other) = (t.queue(), t.buffer(&[1_u32; 16]), t.buffer(&[2_u32; 16]));
    let (mut room, mapped) = ([0_u32; 16], slot());
    let read = queue.on(read_buffer(&buffer, 0, &mut room)).strict();
    let write = queue.on(write_buffer(&buffer, 0, &[3_u32; 16])).strict();
    let fill = queue.on(fill_buffer(&buffer, &[3_u32], 0, 64)).strict();
    let copy = queue
        .on(call!(urEnqueueMemBufferCopy { hBufferSrc: &other, hBufferDst: &buffer, size: 64 }))
        .strict();
    let map = queue.on(mapping(&buffer, UR_MAP_FLAG_READ as u32, 0, 64, &mapped)).strict();
    // The second makes the end wrap round to inside the buffer.
    for offset in [4, usize::MAX - 3] {
        refuses!(read, INVALID_SIZE, offset = offset);
        refuses!(write, INVALID_SIZE, offset = offset);
        refuses!(fill, INVALID_SIZE, offset = offset);
        refuses!(copy, INVALID_SIZE, srcOffset = offset);
        refuses!(copy, INVALID_SIZE, dstOffset = offset);
        refuses!(map, INVALID_SIZE, offset = offset);
    }
    refuses!(fill, INVALID_SIZE, size = 0);
    refuses!(fill, INVALID_SIZE, size = 6);
    refuses!(fill, INVALID_SIZE, patternSize = 0);
    assert_eq!(queue.read_buffer::<u32>(&buffer), [1; 16]);
}

fn mapping(
    buffer: &Mem,
    flags: u32,
    offset: usize,
    size: usize,
    out: &Cell<*mut c_void>,
) -> urEnqueueMemBufferMap {
    call!(urEnqueueMemBufferMap { hBuffer: buffer, mapFlags: flags, offset, size, ppRetMap: out })
}

fn map(queue: &Queue, buffer: &Mem, flags: ur_map_flag_t, offset: usize, size: usize) -> *mut c_void {
    made(|out| queue.on(mapping(buffer, flags as u32, offset, size, out).with("blockingMap", true)))
}

fn unmap(buffer: &Mem, mapped: *mut c_void) -> urEnqueueMemUnmap {
    call!(urEnqueueMemUnmap { hMem: buffer, pMappedPtr: mapped })
}

fn maps_a_part(t: &Test) {
    let (queue, buffer) = (t.queue(), t.buffer(&counting(0, 12)));
    let read = map(&queue, &buffer, UR_MAP_FLAG_READ, 4, 8);
    let changed = map(&queue, &buffer, UR_MAP_FLAG_WRITE, 16, 12);
    let replaced = map(&queue, &buffer, UR_MAP_FLAG_WRITE_INVALIDATE_REGION, 36, 8);
    // SAFETY: the mappings are complete, and have at least these sizes.
    unsafe {
        assert_eq!(peek::<u32>(read, 2), [1, 2]);
        poke(changed, &[40_u32]);
        poke(replaced, &[90_u32, 100]);
    }
    queue.on(unmap(&buffer, read)).strict();
    [changed, read, replaced].into_iter().for_each(|mapped| queue.push(unmap(&buffer, mapped)));
    assert_eq!(queue.read_buffer::<u32>(&buffer), [0, 1, 2, 3, 40, 5, 6, 7, 8, 90, 100, 11]);
    queue.on(unmap(&buffer, target(&mut [0_u32]))).fails_with_words();
}

fn maps_in_queue_order(t: &Test) {
    let (writer, queue, buffer, mapped) = (t.queue(), t.queue(), t.buffer(&[0_u32; 2]), slot());
    let map = mapping(&buffer, UR_MAP_FLAG_READ as u32 | UR_MAP_FLAG_WRITE as u32, 0, 8, &mapped);
    queue.submit(map, &[&writer.submit(&t.slow_write(&buffer, 7), &[])]).wait();
    // SAFETY: the mapping is complete, and has two items.
    unsafe {
        assert_eq!(peek::<u32>(mapped.get(), 2), [7, 0]);
        poke(mapped.get(), &[1_u32, 2]);
    }
    let unmapped = queue.submit(unmap(&buffer, mapped.get()), &[]);
    writer.submit(&t.mix(&buffer, &buffer, 0, 2), &[&unmapped]);
    assert_eq!(writer.read_buffer::<u32>(&buffer), [3, 6]);
}

fn maps_the_hosts_own_memory(t: &Test) {
    let mut data = counting(0, 1024);
    let host = target(&mut data);
    let (buffer, queue) = (t.buffer_over(UR_MEM_FLAG_USE_HOST_POINTER, host, 4096), t.queue());
    queue.push(&t.mix(&buffer, &buffer, 1, 1024));
    let mapped = map(&queue, &buffer, UR_MAP_FLAG_READ, 8, 8);
    assert_eq!(mapped, host.wrapping_byte_add(8));
    // SAFETY: the mapping is complete, and has two items.
    assert_eq!(unsafe { peek::<u32>(mapped, 2) }, [7, 10]);
    queue.run(unmap(&buffer, mapped));
}

fn region(origin: usize, size: usize) -> ur_buffer_region_t {
    call!(ur_buffer_region_t { stype: UR_STRUCTURE_TYPE_BUFFER_REGION, origin, size })
}

fn partition(buffer: &Mem, region: &ur_buffer_region_t, out: &Cell<ur_mem_handle_t>) -> urMemBufferPartition {
    call!(urMemBufferPartition {
        hBuffer: buffer,
        flags: UR_MEM_FLAG_READ_WRITE,
        pRegion: region,
        phMem: out
    })
}

fn sub_buffer_is_a_window(t: &Test) {
    let words = (t.info::<u32>(UR_DEVICE_INFO_MEM_BASE_ADDR_ALIGN) as usize / 32).max(1);
    let (queue, whole, region) = (t.queue(), t.buffer(&vec![9_u32; words + 20]), region(4 * words, 64));
    let part = Mem::new(|out| partition(&whole, &region, out));
    query(&part, UR_MEM_INFO_SIZE).is(64_usize);
    queue.push(&t.iota(&part, 0, 16));
    queue.push(write_buffer(&part, 60, &[50_u32]));
    let wanted = [vec![9; words], counting(0, 15), vec![50, 9, 9, 9, 9]].concat();
    assert_same(&queue.read_buffer(&whole), &wanted, "the whole buffer");

    queue.push(write_buffer(&whole, 4 * words + 4, &[60_u32]));
    drop(whole);
    let mapped = map(&queue, &part, UR_MAP_FLAG_READ, 4, 8);
    // SAFETY: the mapping is complete, and has two items.
    assert_eq!(unsafe { peek::<u32>(mapped, 2) }, [60, 2]);
    queue.run(unmap(&part, mapped));
    queue.on(write_buffer(&part, 64, &[0_u32])).fails(INVALID_SIZE);
}

fn sub_buffer_refuses_bad_arguments(t: &Test) {
    let (buffer, good, out) = (t.buffer(&[0_u8; 4096]), region(0, 64), slot());
    let create = partition(&buffer, &good, &out).strict();
    for bad in [region(0, 0), region(0, 4097), region(4096, 1), region(1024, usize::MAX - 512)] {
        refuses!(create, INVALID_BUFFER_SIZE, pRegion = &bad);
    }
    refuses!(create, INVALID_VALUE, hBuffer = &empty(t, UR_MEM_FLAG_READ_ONLY, 4096));
}

fn outlives_its_release_while_in_use(t: &Test) {
    let (queue, other, seen) = (t.queue(), t.queue(), t.buffer(&[0_u32; 64]));
    let buffer = t.buffer(&counting(0, 64));
    queue.push(&t.slow_write(&buffer, 7));
    queue.push(&t.mix(&seen, &buffer, 0, 64));
    drop(buffer);
    // If the memory was given up, this is likely to get it.
    let next = t.buffer(&[1_u32; 64]);
    other.run(fill_buffer(&next, &[2_u32], 0, 256));
    let wanted: Vec<_> = [7].into_iter().chain(1..64).map(|value| 3 * value).collect();
    assert_same::<u32>(&queue.read_buffer(&seen), &wanted, "what the kernel read");
    assert_same::<u32>(&other.read_buffer(&next), &[2; 64], "the next buffer");
}
