//! Copies between device memory and pageable memory, through pinned buffers of our own.
//!
//! The driver stages such copies on one thread, which fills a tenth of the bus, and takes a detour for small
//! reads. Like the driver's, these copies are complete when their call returns.

use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use ferrule_kit::Result;
use ferrule_kit::backend::Address;
use ferrule_kit::support::sync::{Mutex, rank};

use crate::api::{EVENT_DISABLE_TIMING, HOST_ALLOC_PORTABLE, output};
use crate::gpu::Gpu;
use crate::lazy_event::{LazyEvent, finish};
use crate::stream::Stream;

const CHUNK: usize = 1 << 20;

/// What a copy needs for each of its threads to be worth starting.
const BYTES_PER_THREAD: usize = 4 * CHUNK;

const MAX_THREADS: usize = 12;

/// Staging buffers are never freed, since freeing pinned memory waits for the whole device.
const MAX_STAGES: usize = 16;

pub fn suits_upload(size: usize) -> bool {
    threads_for(size) > 1
}

pub fn suits_download(size: usize) -> bool {
    size <= CHUNK || threads_for(size) > 1
}

fn threads_for(size: usize) -> usize {
    static CORES: OnceLock<usize> = OnceLock::new();
    match size / BYTES_PER_THREAD {
        0 | 1 => 1,
        wanted => wanted
            .min(MAX_THREADS)
            .min(*CORES.get_or_init(|| thread::available_parallelism().map_or(1, usize::from))),
    }
}

/// Two chunks of pinned memory: the host works on one while the device works on the other.
struct StagingBuffer {
    memory: Address,
    events: [LazyEvent; 2],
}

impl StagingBuffer {
    fn chunk(&self, half: usize) -> Address {
        self.memory + half * CHUNK
    }

    /// Queues a copy that uses one half.
    ///
    /// # Safety
    /// One address must be that half's, and the other must have `size` bytes until the stream has finished.
    unsafe fn send(&mut self, job: &Job, half: usize, dst: Address, src: Address, size: usize) -> Result {
        // SAFETY: the staging buffer is kept until the stream has finished, and so is the caller's memory.
        unsafe { job.stream.gpu.driver.copy(dst, src, size, *job.stream.handle()) }?;
        self.events[half].renew();
        self.events[half].record(job.stream)
    }

    fn await_half(&self, half: usize) -> Result {
        self.events[half].wait()
    }
}

/// A device's idle staging buffers, and how many it has in all.
#[derive(Default)]
pub struct StagingPool(Mutex<(Vec<StagingBuffer>, usize), rank::BackendCache>);

impl StagingPool {
    /// With `None` all are in use, or there is no memory for another.
    fn take(&self, gpu: &'static Gpu) -> Option<StagingBuffer> {
        let (idle, count) = &mut *self.0.lock();
        if !idle.is_empty() || *count == MAX_STAGES {
            return idle.pop();
        }
        // SAFETY: the call writes one address.
        let memory =
            output(|memory| unsafe { gpu.api.allocate_host(memory, 2 * CHUNK, HOST_ALLOC_PORTABLE) }).ok()?;
        *count += 1;
        Some(StagingBuffer { memory, events: [(); 2].map(|()| LazyEvent::new(gpu, EVENT_DISABLE_TIMING)) })
    }

    fn give_back(&self, staging: impl IntoIterator<Item = StagingBuffer>) {
        self.0.lock().0.extend(staging);
    }
}

/// One large copy. Its threads each take the next chunk until none is left.
struct Job<'a> {
    pool: &'a StagingPool,
    stream: &'a Stream,
    dst: Address,
    src: Address,
    size: usize,
    next: AtomicUsize,
}

impl Job<'_> {
    /// This thread's chunks: the half to use, the offset and the size.
    fn chunks(&self) -> impl Iterator<Item = (usize, usize, usize)> {
        (0..2).cycle().map_while(|half| {
            let offset = self.next.fetch_add(CHUNK, Relaxed);
            (offset < self.size).then(|| (half, offset, CHUNK.min(self.size - offset)))
        })
    }

    fn upload(&self, buffer: &mut StagingBuffer) -> Result {
        for (round, (half, offset, size)) in self.chunks().enumerate() {
            if round >= 2 {
                buffer.await_half(half)?;
            }
            // SAFETY: the device has finished with this half, and the source is the caller's.
            unsafe { host_copy(buffer.chunk(half), self.src + offset, size) };
            // SAFETY: the chunk lies in the job's destination.
            unsafe { buffer.send(self, half, self.dst + offset, buffer.chunk(half), size) }?;
        }
        Ok(())
    }

    fn download(&self, buffer: &mut StagingBuffer) -> Result {
        let mut previous = None;
        for next in self.chunks().map(Some).chain([None]) {
            if let Some((half, offset, size)) = next {
                // SAFETY: the chunk lies in the job's source.
                unsafe { buffer.send(self, half, buffer.chunk(half), self.src + offset, size) }?;
            }
            if let Some((half, offset, size)) = std::mem::replace(&mut previous, next) {
                buffer.await_half(half)?;
                // SAFETY: the device has filled this half, and the destination is the caller's.
                unsafe { host_copy(self.dst + offset, buffer.chunk(half), size) };
            }
        }
        Ok(())
    }

    /// Runs `work` on this thread and on others. With `false` there was no staging buffer, and nothing was done.
    fn run(&self, work: fn(&Self, &mut StagingBuffer) -> Result) -> Result<bool> {
        let gpu = self.stream.gpu;
        let mut staging: Vec<_> = (0..threads_for(self.size)).map_while(|_| self.pool.take(gpu)).collect();
        let Some((own, others)) = staging.split_first_mut() else { return Ok(false) };
        let outcome = thread::scope(|scope| {
            // A thread that cannot be started leaves its chunks to the others.
            let start = |buffer| {
                let helper = thread::Builder::new().name("ferrule-copy".into());
                helper.spawn_scoped(scope, move || gpu.enter().and_then(|_| work(self, buffer))).ok()
            };
            let helpers: Vec<_> = others.iter_mut().map_while(start).collect();
            let joined = |helper: thread::ScopedJoinHandle<_>| {
                helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            };
            helpers.into_iter().map(joined).fold(work(self, own), Result::and)
        });
        let finished = drain(self.stream);
        self.pool.give_back(staging);
        outcome?;
        finished.map(|()| true)
    }
}

/// With `false` these leave the copy to the driver.
impl StagingPool {
    /// # Safety
    /// `src` must be pageable memory and `dst` device memory, each of `size` bytes.
    pub unsafe fn upload(&self, dst: Address, src: Address, size: usize, stream: &Stream) -> Result<bool> {
        Job { pool: self, stream, dst, src, size, next: AtomicUsize::new(0) }.run(Job::upload)
    }

    /// # Safety
    /// `src` must be device memory and `dst` pageable memory, each of `size` bytes.
    pub unsafe fn download(&self, dst: Address, src: Address, size: usize, stream: &Stream) -> Result<bool> {
        if size > CHUNK {
            return Job { pool: self, stream, dst, src, size, next: AtomicUsize::new(0) }.run(Job::download);
        }
        let Some(buffer) = self.take(stream.gpu) else { return Ok(false) };
        // SAFETY: the buffer is ours until the stream has finished, and the other ranges are the caller's.
        let outcome = unsafe {
            let queued = stream.gpu.driver.copy(buffer.memory, src, size, *stream.handle());
            queued.and_then(|()| drain(stream)).map(|()| host_copy(dst, buffer.memory, size))
        };
        self.give_back([buffer]);
        outcome.map(|()| true)
    }
}

/// No copy may be left in flight when a buffer goes back to the pool, even if there is no event to wait with.
fn drain(stream: &Stream) -> Result {
    // SAFETY: the stream is alive.
    finish(stream).inspect_err(|_| _ = unsafe { stream.gpu.api.stream_synchronize(*stream.handle()) })
}

/// # Safety
/// Both ranges must be host memory that nothing else is using.
unsafe fn host_copy(dst: Address, src: Address, size: usize) {
    // SAFETY: the caller vouches for the ranges, one of which is a staging buffer's own.
    unsafe { std::ptr::copy_nonoverlapping::<u8>(src.as_ptr(), dst.as_ptr(), size) }
}
