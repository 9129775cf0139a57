//! Copies and fills, in up to three dimensions.

use std::ptr;
use std::sync::Arc;

use super::memory::Allocation;
use super::schedule::Work;
use super::{Call, Error, Handle, Result, Shape};

/// Both drivers take a pageable source of up to this size at once, without waiting for the stream.
const STAGED_AT_ONCE: usize = 64 << 10;

#[derive(Clone, Copy)]
pub enum Place {
    Host(usize),
    Device(usize),
    Unified(usize),
    Array(Handle),
}

/// One end of a copy, as the caller describes it. The origin's x is in bytes.
#[derive(Clone, Copy)]
pub struct Operand {
    pub place: Place,
    pub origin: [usize; 3],
    pub pitch: usize,
    pub height: usize,
}

#[derive(Clone, Copy)]
struct Side {
    address: usize,
    pitch: usize,
    slice: usize,
    /// From the first byte to the last.
    span: usize,
    /// `None` for pageable memory.
    memory: Option<Allocation>,
}

#[derive(Clone)]
pub struct Transfer {
    from: Side,
    to: Side,
    extent: [usize; 3],
    /// Keeps the bytes that `from` points to, where they were taken when the copy was queued.
    staged: Option<Arc<Vec<u8>>>,
}

#[derive(Clone, Copy)]
pub struct Fill {
    pub address: usize,
    pub value: u32,
    pub element: usize,
    pub count: usize,
}

impl From<Place> for Operand {
    fn from(place: Place) -> Self {
        Self { place, origin: [0; 3], pitch: 0, height: 0 }
    }
}

/// The offset of a position, unless it overflows.
fn offset([x, y, z]: [usize; 3], pitch: usize, slice: usize) -> Result<usize> {
    let sum = || x.checked_add(y.checked_mul(pitch)?)?.checked_add(z.checked_mul(slice)?);
    sum().ok_or(Error::INVALID_VALUE)
}

impl Transfer {
    fn is_linear(&self) -> bool {
        self.extent[1..] == [1, 1]
    }

    fn into_work(self) -> Work {
        Work::on_device(move |call, device| {
            call.recheck_transfer(device, &self)?;
            // SAFETY: its memory was just checked, and a free waits for it.
            call.on_device_memory(|| unsafe { self.run() });
            Ok(())
        })
    }

    /// # Safety
    /// Both ends must be accessible.
    pub(super) unsafe fn run(&self) {
        let [width, height, depth] = self.extent;
        for (y, z) in (0..depth).flat_map(|z| (0..height).map(move |y| (y, z))) {
            let row = |side: Side| side.address + y * side.pitch + z * side.slice;
            // SAFETY: the row lies within the span of each end.
            unsafe { ptr::copy(row(self.from) as *const u8, row(self.to) as *mut u8, width) };
        }
    }
}

impl Fill {
    /// # Safety
    /// The memory must be accessible.
    pub(super) unsafe fn run(&self) {
        // SAFETY: the caller vouches for the range.
        unsafe { repeat(self.address, self.count * self.element, &self.value.to_le_bytes()[..self.element]) };
    }
}

/// Fills by doubling, which is quick in a debug build too.
///
/// # Safety
/// The range must be writable.
pub(super) unsafe fn repeat(address: usize, size: usize, pattern: &[u8]) {
    let (start, mut done) = (address as *mut u8, pattern.len().min(size));
    // SAFETY: every write ends within `size`.
    unsafe {
        ptr::copy_nonoverlapping(pattern.as_ptr(), start, done);
        while done < size {
            let step = done.min(size - done);
            ptr::copy_nonoverlapping(start, start.add(done), step);
            done += step;
        }
    }
}

impl Call {
    fn side(&self, device: usize, operand: Operand, extent: [usize; 3], write: bool) -> Result<Side> {
        let Operand { place, origin, mut pitch, mut height } = operand;
        let [x_end, y_end, z_end] = [0, 1, 2].map(|axis| origin[axis].saturating_add(extent[axis]));
        let base = match place {
            Place::Host(address) | Place::Device(address) | Place::Unified(address) => {
                Error::INVALID_VALUE
                    .unless(y_end.max(z_end) == 1 || (x_end..=Shape::MAX_PITCH).contains(&pitch))?;
                Error::INVALID_VALUE.unless(z_end == 1 || y_end <= height)?;
                address
            }
            Place::Array(array) => {
                let (address, element, size) = self.array_storage(array)?;
                (pitch, height) = (size[0] * element, size[1]);
                let whole = origin[0].is_multiple_of(element) && extent[0].is_multiple_of(element);
                Error::INVALID_VALUE
                    .unless(whole && x_end <= pitch && y_end <= height && z_end <= size[2])?;
                address
            }
        };
        let slice = pitch.saturating_mul(height);
        let address = base.checked_add(offset(origin, pitch, slice)?).ok_or(Error::INVALID_VALUE)?;
        let span = offset([extent[0], extent[1] - 1, extent[2] - 1], pitch, slice)?;
        let memory = self.locate(device, address, span, write)?;
        match place {
            Place::Host(_) if self.is_device_address(address) => {
                Err(self.violation(Error::INVALID_VALUE, "device memory is given as host memory"))
            }
            Place::Device(_) if memory.is_none() => {
                Err(self.violation(Error::INVALID_VALUE, "pageable memory is given as device memory"))
            }
            _ => Ok(Side { address, pitch, slice, span, memory }),
        }
    }

    fn transfer(&self, device: usize, to: Operand, from: Operand, extent: [usize; 3]) -> Result<Transfer> {
        Error::INVALID_VALUE.unless(!extent.contains(&0))?;
        let (to, from) = (self.side(device, to, extent, true)?, self.side(device, from, extent, false)?);
        let transfer = Transfer { from, to, extent, staged: None };
        if transfer.is_linear() && from.address.abs_diff(to.address) < extent[0] {
            self.violation(Error::INVALID_VALUE, "the two ends of a copy overlap");
        }
        Ok(transfer)
    }

    /// An "asynchronous" copy is that only for memory that the driver knows. Any other blocks its caller.
    pub fn copy(&mut self, stream: Handle, to: Operand, from: Operand, extent: [usize; 3]) -> Result {
        self.context()?;
        let device = self.stream_device(stream)?;
        if extent.contains(&0) {
            return Ok(());
        }
        let mut transfer = self.transfer(device, to, from, extent)?;
        let Transfer { from, to, .. } = transfer;
        let on_host = |side: Side| side.memory.is_none_or(|memory| memory.kind.is_host());
        let mut blocks = from.memory.is_none() || to.memory.is_none() || (on_host(from) && on_host(to));
        let small_upload = from.memory.is_none() && !on_host(to) && from.span <= STAGED_AT_ONCE;
        if small_upload && self.capture_of(stream).is_none() {
            // SAFETY: the caller vouches for its own memory.
            let bytes = Arc::new(
                unsafe { std::slice::from_raw_parts(from.address as *const u8, from.span) }.to_vec(),
            );
            transfer.from.address = bytes.as_ptr() as usize;
            (transfer.staged, blocks) = (Some(bytes), false);
        }
        let id = self.submit(stream, transfer.into_work(), &[])?;
        if blocks {
            self.wait(id);
        }
        self.healthy(device)
    }

    pub(super) fn copy_node_work(
        &self,
        device: usize,
        to: Operand,
        from: Operand,
        extent: [usize; 3],
    ) -> Result<Work> {
        let transfer = self.transfer(device, to, from, extent)?;
        if transfer.from.memory.is_none() || transfer.to.memory.is_none() {
            self.violation(Error::INVALID_VALUE, "a graph does not copy pageable memory in its turn");
        }
        Ok(transfer.into_work())
    }

    pub fn copy_linear(&mut self, stream: Handle, to: Place, from: Place, size: usize) -> Result {
        self.copy(stream, to.into(), from.into(), [size, 1, 1])
    }

    fn check_fill(&self, device: usize, fill: &Fill) -> Result {
        Error::INVALID_VALUE.unless(fill.address.is_multiple_of(fill.element))?;
        self.locate(device, fill.address, fill.count.saturating_mul(fill.element), true)?
            .map(drop)
            .ok_or(Error::INVALID_VALUE)
    }

    pub fn fill(&mut self, stream: Handle, fill: Fill) -> Result {
        self.context()?;
        let device = self.stream_device(stream)?;
        if fill.count == 0 {
            return Ok(());
        }
        self.enqueue(stream, self.fill_work(device, fill)?)
    }

    pub(super) fn fill_work(&self, device: usize, fill: Fill) -> Result<Work> {
        self.check_fill(device, &fill)?;
        Ok(Work::on_device(move |call, device| {
            call.recheck_fill(device, &fill)?;
            // SAFETY: its memory was just checked, and a free waits for it.
            call.on_device_memory(|| unsafe { fill.run() });
            Ok(())
        }))
    }

    /// The memory may have gone since the work was queued, or put in a graph.
    fn recheck_transfer(&self, device: usize, transfer: &Transfer) -> Result {
        for (side, write) in [(transfer.from, false), (transfer.to, true)] {
            if let Some(memory) = side.memory
                && !matches!(self.locate(device, side.address, side.span, write), Ok(Some(now)) if now.id == memory.id)
            {
                return Err(self.violation(Error::ILLEGAL_ADDRESS, "a copy's memory was freed before it ran"));
            }
        }
        Ok(())
    }

    fn recheck_fill(&self, device: usize, fill: &Fill) -> Result {
        let gone = |_| self.violation(Error::ILLEGAL_ADDRESS, "a fill's memory was freed before it ran");
        self.check_fill(device, fill).map_err(gone)
    }
}
