//! Rectangular copies and fills, of buffers and of USM.

use ferrule_abi::*;

use super::case::Case;
use super::features::Feature;
use super::helpers::{assert_same, cases, noise};
use super::usm::kinds;
use crate::api::codes::{INVALID_SIZE, UNSUPPORTED_FEATURE};
use crate::api::{
    Call, Mem, OUT_OF_ORDER, Test, call, query, refuses, source, target, urEnqueueMemBufferCopyRect,
    urEnqueueMemBufferReadRect, urEnqueueMemBufferWriteRect, urEnqueueUSMFill2D, urEnqueueUSMMemcpy2D,
};

pub const CASES: &[Case] = cases![
    buffer_is_read,
    buffer_is_written,
    buffer_is_copied,
    buffer_commands_refuse_bad_shapes,
    usm_is_copied.needs(&COPY_2D),
    usm_is_filled.needs(&FILL_2D),
];

static COPY_2D: Feature = Feature::new(
    "2D USM copies",
    |t| query(&t.context, UR_CONTEXT_INFO_USM_MEMCPY2D_SUPPORT).value::<ur_bool_t>() != 0,
    |t| {
        let (queue, memory) = (t.queue(), t.zeros::<u32>(2));
        let copy = queue.on(call!(urEnqueueUSMMemcpy2D { dstPitch: 4, srcPitch: 4, width: 4, height: 1 }));
        refuses!(copy, UNSUPPORTED_FEATURE, pDst = &memory, pSrc = memory.at(1));
    },
);

static FILL_2D: Feature = Feature::new(
    "2D USM fills",
    |t| query(&t.context, UR_CONTEXT_INFO_USM_FILL2D_SUPPORT).value::<ur_bool_t>() != 0,
    |t| {
        let (queue, memory) = (t.queue(), t.zeros::<u32>(1));
        let fill = queue.on(call!(urEnqueueUSMFill2D { pitch: 4, patternSize: 1, width: 4, height: 1 }));
        refuses!(fill, UNSUPPORTED_FEATURE, pMem = &memory, pPattern = source(&[1_u8]));
    },
);

/// Bytes in each buffer, which is enough for any of [`SHAPES`].
pub const SIZE: usize = 1024;

/// Where a box lies in linear memory. A pitch of zero means that there are no gaps.
#[derive(Clone, Copy, Debug)]
pub struct Side {
    pub origin: [u64; 3],
    pub row: usize,
    pub slice: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub from: Side,
    pub to: Side,
    pub region: [u64; 3],
}

const fn side(origin: [u64; 3], row: usize, slice: usize) -> Side {
    Side { origin, row, slice }
}

pub const SHAPES: [Shape; 5] = [
    Shape { from: side([3, 2, 1], 16, 128), to: side([1, 0, 2], 11, 66), region: [7, 5, 3] },
    Shape { from: side([0; 3], 0, 0), to: side([0; 3], 0, 0), region: [8, 4, 2] },
    Shape { from: side([5, 0, 0], 64, 0), to: side([9, 0, 0], 32, 0), region: [20, 1, 1] },
    Shape { from: side([4, 3, 0], 32, 0), to: side([0; 3], 0, 0), region: [1, 9, 1] },
    Shape { from: side([0; 3], 0, 0), to: side([2, 1, 1], 10, 40), region: [6, 3, 4] },
];

impl Shape {
    /// What a copy of `noise(SIZE)` leaves in memory that held nines.
    pub fn result(&self) -> Vec<u8> {
        let [width, height, depth] = self.region.map(|size| size as usize);
        let start = |side: &Side, y: usize, z: usize| {
            let [x0, y0, z0] = side.origin.map(|at| at as usize);
            let row = if side.row == 0 { width } else { side.row };
            let slice = if side.slice == 0 { row * height } else { side.slice };
            (z0 + z) * slice + (y0 + y) * row + x0
        };
        let (from, mut to) = (noise(SIZE), vec![9; SIZE]);
        for (y, z) in (0..depth).flat_map(|z| (0..height).map(move |y| (y, z))) {
            to[start(&self.to, y, z)..][..width].copy_from_slice(&from[start(&self.from, y, z)..][..width]);
        }
        to
    }
}

/// A rectangular command, given its names for each side's origin and pitches, and its other arguments.
macro_rules! shaped {
    ($shape:expr, $call:ident {
        from: [$from:ident, $from_row:ident, $from_slice:ident], to: [$to:ident, $to_row:ident, $to_slice:ident],
        $($field:ident: $value:expr),+ $(,)?
    }) => {
        call!($call {
            $from: $shape.from.origin, $from_row: $shape.from.row, $from_slice: $shape.from.slice,
            $to: $shape.to.origin, $to_row: $shape.to.row, $to_slice: $shape.to.slice,
            region: $shape.region, $($field: $value),+
        })
    };
}
pub(super) use shaped;

fn read(shape: &Shape, buffer: &Mem, host: &mut [u8]) -> urEnqueueMemBufferReadRect {
    shaped!(
        shape,
        urEnqueueMemBufferReadRect {
            from: [bufferOrigin, bufferRowPitch, bufferSlicePitch],
            to: [hostOrigin, hostRowPitch, hostSlicePitch],
            hBuffer: buffer,
            pDst: target(host),
        }
    )
}

fn write(shape: &Shape, host: &[u8], buffer: &Mem) -> urEnqueueMemBufferWriteRect {
    shaped!(
        shape,
        urEnqueueMemBufferWriteRect {
            from: [hostOrigin, hostRowPitch, hostSlicePitch],
            to: [bufferOrigin, bufferRowPitch, bufferSlicePitch],
            hBuffer: buffer,
            pSrc: source(host),
        }
    )
}

fn between(shape: &Shape, from: &Mem, to: &Mem) -> urEnqueueMemBufferCopyRect {
    shaped!(
        shape,
        urEnqueueMemBufferCopyRect {
            from: [srcOrigin, srcRowPitch, srcSlicePitch],
            to: [dstOrigin, dstRowPitch, dstSlicePitch],
            hBufferSrc: from,
            hBufferDst: to,
        }
    )
}

fn buffer_is_read(t: &Test) {
    let (queue, buffer) = (t.queue_with(OUT_OF_ORDER), t.buffer(&noise(SIZE)));
    for shape in &SHAPES {
        let mut host = [9; SIZE];
        queue.submit(read(shape, &buffer, &mut host), &[]).wait();
        assert_same(&host, &shape.result(), shape);
    }
}

fn buffer_is_written(t: &Test) {
    let queue = t.queue_with(OUT_OF_ORDER);
    for shape in &SHAPES {
        let buffer = t.buffer(&[9_u8; SIZE]);
        queue
            .push(urEnqueueMemBufferWriteRect { blockingWrite: true, ..write(shape, &noise(SIZE), &buffer) });
        queue.finish();
        assert_same(&queue.read_buffer(&buffer), &shape.result(), shape);
    }
}

fn buffer_is_copied(t: &Test) {
    let (queue, from) = (t.queue_with(OUT_OF_ORDER), t.buffer(&noise(SIZE)));
    for shape in &SHAPES {
        let to = t.buffer(&[9_u8; SIZE]);
        queue.submit(between(shape, &from, &to), &[]).wait();
        assert_same(&queue.read_buffer(&to), &shape.result(), shape);
    }
}

fn buffer_commands_refuse_bad_shapes(t: &Test) {
    let (queue, buffer, other, mut host) =
        (t.queue(), t.buffer(&[9_u8; SIZE]), t.buffer(&noise(SIZE)), [0; SIZE]);
    let good = side([0; 3], 16, 128);
    let mut check = |side: Side, region: [u64; 3]| {
        let (from_it, to_it) =
            (Shape { from: side, to: good, region }, Shape { from: good, to: side, region });
        queue.on(read(&from_it, &buffer, &mut host)).fails(INVALID_SIZE);
        queue.on(write(&to_it, &host, &buffer)).fails(INVALID_SIZE);
        queue.on(between(&from_it, &other, &buffer)).fails(INVALID_SIZE);
        queue.on(between(&to_it, &other, &buffer)).fails(INVALID_SIZE);
    };
    for empty in [[0, 1, 1], [1, 0, 1], [1, 1, 0]] {
        check(good, empty);
    }
    for bad in [
        side([0; 3], 7, 128),
        side([0; 3], 16, 48),
        side([0; 3], 16, 100),
        side([0, 0, 7], 16, 128),
        side([u64::MAX, 0, 0], 16, 128),
        side([0, 0, 1 << 57], 16, 128),
        side([0; 3], 1 << 62, 0),
    ] {
        check(bad, [8, 4, 2]);
    }
    queue.on(read(&SHAPES[0], &buffer, &mut host)).strict();
    queue.on(write(&SHAPES[0], &host, &buffer)).strict();
    queue.on(between(&SHAPES[0], &other, &buffer)).strict();
    assert_same(&queue.read_buffer(&buffer), &[9_u8; SIZE], "the buffer");
}

fn usm_is_copied(t: &Test) {
    let (queue, data) = (t.queue(), noise(SIZE));
    let wanted = Shape { from: side([0; 3], 50, 0), to: side([0; 3], 33, 0), region: [21, 9, 1] }.result();
    let shape = call!(urEnqueueUSMMemcpy2D { srcPitch: 50, dstPitch: 33, width: 21, height: 9 });
    for kind in kinds(t) {
        let (first, second, mut host) = (t.allocate::<u8>(kind, SIZE), t.upload(&[9_u8; SIZE]), [9_u8; SIZE]);
        queue.push(call!(urEnqueueUSMMemcpy2D { pDst: &first, dstPitch: 50, pSrc: source(&data), ..shape }));
        let copy = queue.on(call!(urEnqueueUSMMemcpy2D { pDst: &second, pSrc: &first, ..shape }));
        copy.strict().ok();
        urEnqueueUSMMemcpy2D { blocking: true, pDst: target(&mut host), ..copy }.ok();
        assert_same(&host, &wanted, kind);
        assert_same(&queue.read(&second), &wanted, kind);

        refuses!(copy, INVALID_SIZE, srcPitch = 20);
        refuses!(copy, INVALID_SIZE, dstPitch = 0);
        refuses!(copy, INVALID_SIZE, height = 0);
        refuses!(copy, INVALID_SIZE, srcPitch = 1_usize << 62);
    }
}

fn usm_is_filled(t: &Test) {
    let queue = t.queue();
    for (size, width, pitch) in [(1_usize, 5_usize, 7_usize), (4, 16, 16), (4, 24, 100), (16, 32, 48)] {
        let (memory, pattern) = (t.upload(&[9_u8; SIZE]), noise(size));
        let shape = call!(urEnqueueUSMFill2D { pitch, patternSize: size, width, height: 6 });
        let fill = queue.on(call!(urEnqueueUSMFill2D { pMem: &memory, pPattern: source(&pattern), ..shape }));
        fill.strict().ok();
        let mut wanted = [pattern.repeat(width / size), vec![9; pitch - width]].concat().repeat(6);
        wanted.resize(SIZE, 9);
        assert_same(&queue.read(&memory), &wanted, (size, width, pitch));

        refuses!(fill, INVALID_SIZE, pitch = width - 1);
        refuses!(fill, INVALID_SIZE, width = 0);
        refuses!(fill, INVALID_SIZE, height = 0);
        refuses!(fill, INVALID_SIZE, patternSize = 0);
        refuses!(fill, INVALID_SIZE, pitch = 1_usize << 62);
    }
}
