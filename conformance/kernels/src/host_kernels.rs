//! The host kernels. `sycl/kernels.hpp` says what each kernel does.

use std::sync::atomic::{AtomicU32, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::host_kernel::{Global, Image, Local, Memory, Sampler, State, host_kernels};
use crate::machine::ask;

/// The symbol of the device global in the program `globals`, which is four `u32`.
const GLOBAL_SYMBOL: &str = "totals";

/// Sleeps about as long as a GPU spins, and so leaves the cores to the code under test.
fn spin(steps: u32) {
    sleep(Duration::from_nanos(8) * steps);
}

/// Counts this group in, and says whether all the others came within `patience`.
fn meet(state: &State, arrived: Global<u32>, patience: Duration) -> bool {
    // SAFETY: the argument is a live, aligned counter that only the launch's groups touch.
    let arrived = unsafe { AtomicU32::from_ptr(arrived.0) };
    let groups = state.group_count[0] as u32;
    let start = Instant::now();
    arrived.fetch_add(1, Ordering::AcqRel);
    while arrived.load(Ordering::Acquire) < groups && start.elapsed() < patience {
        // Each group has a thread. The more there are, the less often each may look.
        sleep(Duration::from_micros(1000 + 100 * u64::from(groups)));
    }
    arrived.load(Ordering::Acquire) == groups
}

fn write_ids(s: &State, out: Global<[[usize; 3]; 6]>) {
    out.set(
        s.linear_id(),
        [s.global_id, s.local_id, s.group_id, s.global_size, s.group_size, s.global_offset],
    );
}

fn write_group_size(s: &State, out: Global<u32>) {
    out.set(s.linear_id(), s.group_size.iter().product::<usize>() as u32);
}

fn texel_of(s: &State) -> [i32; 2] {
    [s.global_id[0] as i32, s.global_id[1] as i32]
}

fn point_of(s: &State, scale: f32, shift: f32) -> [f32; 2] {
    texel_of(s).map(|at| at as f32 * scale + shift)
}

fn read_image(s: &State, out: Global<[u32; 4]>, image: Image) {
    out.set(s.linear_id(), ask(|machine| machine.read_image(image.0, texel_of(s))));
}

host_kernels! {
    EMPTY = c"_ZTS5Empty", Group, |_| ();

    IOTA = c"_ZTS4Iota", Item, |s, out: Global<u32>, base: u32| {
        out.set(s.global_id[0], base.wrapping_add(s.global_id[0] as u32));
    };

    MIX = c"_ZTS3Mix", Item, |s, out: Global<u32>, input: Global<u32>, add: u32| {
        out.set(s.global_id[0], input.get(s.global_id[0]).wrapping_mul(3).wrapping_add(add));
    };

    VALUES = c"_ZTS6Values", Item,
    |_, out: Global<[u64; 10]>, byte: u8, wide: u64, half: u16, five: [u32; 5], real: f32| {
        let [a, b, c, d, e] = five.map(u64::from);
        out.set(0, [byte.into(), wide, half.into(), a, b, c, d, e, real.to_bits().into(), 1]);
    };

    ADDRESS = c"_ZTS7Address", Item, |_, out: Global<u64>, pointer: Global<u32>| out.set(0, pointer.0 as u64);

    INDIRECT = c"_ZTS8Indirect", Item, |s, address: Global<Global<u32>>, value: u32| {
        address.get(0).set(s.global_id[0], value);
    };

    IDS_1D = c"_ZTS3IdsILi1EE", Item, |s, out: Global<[[usize; 3]; 6]>| write_ids(s, out);
    IDS_2D = c"_ZTS3IdsILi2EE", Item, |s, out: Global<[[usize; 3]; 6]>| write_ids(s, out);
    IDS_3D = c"_ZTS3IdsILi3EE", Item, |s, out: Global<[[usize; 3]; 6]>| write_ids(s, out);

    TILE = c"_ZTS4Tile", Item,
    |s, buffer: Global<u32>, range: [usize; 2], whole: [usize; 2], offset: [usize; 2]| {
        let [x, y, _] = s.global_id;
        buffer.set((offset[0] + y) * whole[1] + offset[1] + x, (y * range[1] + x) as u32);
    };

    REVERSE = c"_ZTS7Reverse", Group, |s, data: Global<u32>, staging: Local<u32>| {
        let (first, size) = (s.global_id[0], s.group_size[0]);
        (0..size).for_each(|i| staging.set(i, data.get(first + i)));
        (0..size).for_each(|i| data.set(first + i, staging.get(size - 1 - i)));
    };

    LOCAL_LAYOUT = c"_ZTS11LocalLayout", Group,
    |s, out: Global<u32>, first: Local<u8>, second: Local<u8>, vectors: Local<u8>,
     first_bytes: u32, second_bytes: u32, vector_bytes: u32| {
        let arrays = [(first, first_bytes), (second, second_bytes), (vectors, vector_bytes)];
        let mut bytes = arrays.iter().zip(s.group_id[0] * 3..).flat_map(|(&(array, size), mark)| {
            (0..size as usize).map(move |i| (array, i, mark as u8))
        });
        bytes.clone().for_each(|(array, i, mark)| array.set(i, mark));
        let overlap = bytes.any(|(array, i, mark)| array.get(i) != mark);
        let misaligned = !vectors.0.addr().is_multiple_of(32);
        out.set(s.group_id[0], 1 + 2 * u32::from(misaligned) + 4 * u32::from(overlap));
    };

    SLOW_WRITE = c"_ZTS9SlowWrite", Group, |s, out: Global<u32>, value: u32, steps: u32| {
        spin(steps);
        (0..s.group_size[0]).for_each(|i| out.set(s.global_id[0] + i, value));
    };

    MEET = c"_ZTS4Meet", MeetingGroups,
    |s, arrived: Global<u32>, met: Global<u32>, patience: u32, note: Local<u32>| {
        let all_came = meet(s, arrived, Duration::from_micros(patience.into()));
        note.set(0, if all_came { s.global_id[0] as u32 + 1 } else { 0 });
        met.set(s.group_id[0], note.get(0));
    };

    GRID_SUM = c"_ZTS7GridSum", MeetingGroups,
    |s, values: Global<u32>, count: u32, state: Global<u32>, sums: Global<u32>, patience: u32| {
        let items = s.linear_id()..s.linear_id() + s.group_size[0];
        let share = items.flat_map(|item| (item..count as usize).step_by(s.global_size[0]));
        // SAFETY: as for the counter in `meet`.
        let total = unsafe { AtomicU32::from_ptr(state.0) };
        total.fetch_add(share.map(|i| values.get(i)).fold(0, u32::wrapping_add), Ordering::Relaxed);
        let all_came = meet(s, Memory(state.0.wrapping_add(1)), Duration::from_micros(patience.into()));
        sums.set(s.group_id[0], if all_came { total.load(Ordering::Relaxed) } else { 0 });
    };

    MULTIPROCESSOR = c"_ZTS14Multiprocessor", Group, |s, out: Global<u32>, steps: u32| {
        spin(steps);
        out.set(s.group_id[0], ask(|machine| machine.multiprocessor()));
    };

    REQUIRED_SIZE = c"_ZTS12RequiredSize", Item, |s, out: Global<u32>| write_group_size(s, out);
    BOUNDED_SIZE = c"_ZTS11BoundedSize", Item, |s, out: Global<u32>| write_group_size(s, out);

    ROOT_BARRIER = c"_ZTS11RootBarrier", MeetingGroups,
    |s, out: Global<u32>, staging: Global<u32>, arrived: Global<u32>| {
        let items = s.linear_id()..s.linear_id() + s.group_size[0];
        items.clone().for_each(|i| staging.set(i, i as u32 + 1));
        if s.group_count[0] > 1 {
            ask(|machine| machine.root_barrier());
        }
        if meet(s, arrived, Duration::from_secs(20)) {
            items.for_each(|i| out.set(i, staging.get(s.global_size[0] - 1 - i)));
        }
    };

    /// Only SPIR-V has real specialization constants, and ignores the second argument.
    SPECIALIZED = c"_ZTS11Specialized", Item, |_, out: Global<u32>, constants: Global<u32>| {
        out.set(0, constants.get(0));
    };

    /// SPIR-V takes the scratch memory as one more local argument.
    SCRATCH = c"_ZTS7Scratch", Group, |s, out: Global<u32>, beside: Local<u32>; rest| {
        let scratch: Local<u32> = Memory(match ask(|machine| machine.scratch()) {
            Some(scratch) => scratch.as_ptr().cast(),
            // SAFETY: a machine with no scratch memory of its own passes one more slot.
            None => unsafe { *rest }.cast(),
        });
        let size = s.group_size[0];
        for i in 0..size {
            scratch.set(i, i as u32);
            beside.set(i, 1000 * i as u32);
        }
        for (i, opposite) in (0..size).rev().enumerate() {
            out.set(s.global_id[0] + i, scratch.get(opposite) + beside.get(opposite));
        }
    };

    FAULT = c"_ZTS5Fault", Group, |_, address: u64| ask(|machine| machine.fault(address));

    ADD_TO_GLOBAL = c"_ZTS11AddToGlobal", Item, |s, add: u32| {
        if let Some(totals) = ask(|machine| machine.global(GLOBAL_SYMBOL)) {
            let totals: Global<u32> = Memory(totals.as_ptr().cast());
            totals.set(s.global_id[0], totals.get(s.global_id[0]).wrapping_add(add));
        }
    };

    CLUSTER_SIZE = c"_ZTS11ClusterSize", Group, |_, out: Global<[u32; 3]>| {
        out.set(0, ask(|machine| machine.cluster_size()));
    };

    CALL_LINKED = c"_ZTS10CallLinked", Item, |s, out: Global<u32>| {
        out.set(s.global_id[0], 3 * s.global_id[0] as u32);
    };

    READ_FLOAT_IMAGE = c"_ZTS9ReadImageIN4sycl3_V13vecIfLi4EEEE", Item,
    |s, out: Global<[u32; 4]>, image: Image| read_image(s, out, image);
    READ_INT_IMAGE = c"_ZTS9ReadImageIN4sycl3_V13vecIiLi4EEEE", Item,
    |s, out: Global<[u32; 4]>, image: Image| read_image(s, out, image);
    READ_UINT_IMAGE = c"_ZTS9ReadImageIN4sycl3_V13vecIjLi4EEEE", Item,
    |s, out: Global<[u32; 4]>, image: Image| read_image(s, out, image);

    SAMPLE_IMAGE = c"_ZTS11SampleImage", Item,
    |s, out: Global<[f32; 4]>, image: Image, sampler: Sampler, scale: f32, shift: f32| {
        out.set(s.linear_id(), ask(|machine| machine.sample_image(image.0, sampler.0, point_of(s, scale, shift))));
    };

    FETCH_BINDLESS = c"_ZTS13FetchBindless", Item, |s, out: Global<[f32; 4]>, handle: u64| {
        out.set(s.linear_id(), ask(|machine| machine.fetch_bindless(handle, texel_of(s))));
    };

    SAMPLE_BINDLESS = c"_ZTS14SampleBindless", Item,
    |s, out: Global<[f32; 4]>, handle: u64, scale: f32, shift: f32| {
        out.set(s.linear_id(), ask(|machine| machine.sample_bindless(handle, point_of(s, scale, shift))));
    };
}
