//! Queues. Each has a thread that takes its commands in turn, which an out-of-order queue may do too, and
//! spreads a launch over the device's pool.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};

use ferrule_kit::abi::*;
use ferrule_kit::backend::{
    self, Address, Command, Event as _, Fill, HostTask, Object, Order, Progress, QueueOptions,
};
use ferrule_kit::support::sync::{Mutex, rank};
use ferrule_kit::{Error, Result, error, no_thread};

use crate::NativeCpu;
use crate::device::Device;
use crate::event::Event;
use crate::kernel::Run;

type Work = Box<dyn FnOnce() -> Result + Send>;

/// A submitter may run this many jobs ahead, and at most twice that, before it waits.
const BACKLOG: usize = 4096;

/// The way to the thread, and the events of some jobs that were sent.
struct Tail {
    sender: Sender<Job>,
    sent: usize,
    last: Option<Event>,
    checkpoint: Option<Event>,
}

struct Job {
    after: Vec<Event>,
    work: Work,
    event: Event,
}

pub struct Queue {
    device: &'static Device,
    pool: Arc<rayon::ThreadPool>,
    profiling: bool,
    tail: Mutex<Tail, rank::BackendQueue>,
    /// A failure that no `finish` has reported yet.
    failure: Arc<Mutex<Option<Error>>>,
}

impl Queue {
    pub fn new(device: &'static Device, options: QueueOptions) -> Result<Self> {
        let (sender, jobs) = channel::<Job>();
        let failure = Arc::new(Mutex::new(None));
        let failed = Arc::clone(&failure);
        let serve = move || {
            device.occupy(None);
            for Job { after, work, event } in jobs {
                let ready = after.iter().try_for_each(Event::wait);
                let bug = |_| Err(error!(UR_RESULT_ERROR_UNKNOWN, "a bug in Ferrule: a command panicked"));
                let work = || catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(bug);
                event.run(|| {
                    ready.and_then(|()| work()).inspect_err(|error| *failed.lock() = Some(error.clone()))
                });
            }
        };
        let pool = device.pool()?;
        Device::thread("ferrule-queue").spawn(serve).map_err(no_thread)?;
        Ok(Self {
            device,
            pool,
            profiling: options.profiling,
            tail: Mutex::new(Tail { sender, sent: 0, last: None, checkpoint: None }),
            failure,
        })
    }

    /// Copies out all that a command borrows.
    ///
    /// # Safety
    /// The memory that the command names stays valid until the work has run.
    unsafe fn prepare(&self, command: &Command<NativeCpu>) -> Result<Work> {
        fn infallible(work: impl FnOnce() + Send + 'static) -> Work {
            Box::new(|| {
                work();
                Ok(())
            })
        }
        Ok(match *command {
            Command::Launch(ref launch) => {
                let (run, device, pool) = (Run::new(launch)?, self.device, self.pool.clone());
                Box::new(move || run.run(device, &pool))
            }
            Command::Copy { dst, src, size } => {
                let (dst, src) = (dst.address(), src.address());
                // SAFETY: as the caller promises.
                infallible(move || unsafe { copy(dst, src, size) })
            }
            Command::CopyRect { dst, src, extent } => {
                let (dst, src) = (dst.map(|place| place.address()), src.map(|place| place.address()));
                let rows = dst.rows(extent).zip(src.rows(extent));
                infallible(move || {
                    // SAFETY: as the caller promises, and each row is inside its box.
                    rows.for_each(|(to, from)| unsafe { copy(dst.start + to, src.start + from, extent[0]) })
                })
            }
            Command::Fill { dst, fill: Fill { pattern, width, height, pitch } } => {
                let (dst, pattern) = (dst.address(), ferrule_kit::host_copy(pattern)?);
                // SAFETY: as the caller promises, and a row holds a whole number of patterns.
                let fill_row = move |row| unsafe { repeat(dst + row * pitch, &pattern, width) };
                infallible(move || (0..height).for_each(fill_row))
            }
            Command::HostTask(task) => infallible(move || task.run()),
            Command::Prefetch { .. }
            | Command::Advise { .. }
            | Command::Nothing
            | Command::Marker
            | Command::Barrier
            | Command::Timestamp => infallible(|| ()),
            Command::CopyImage { .. } | Command::Unmap { .. } | Command::Graph(_) => {
                return Err(Error::unsupported("this command"));
            }
        })
    }
}

/// # Safety
/// `src` has `size` readable bytes, and `dst` as many writable ones.
unsafe fn copy(dst: Address, src: Address, size: usize) {
    // SAFETY: as the caller promises.
    unsafe { dst.as_ptr::<u8>().copy_from(src.as_ptr(), size) }
}

/// Doubles what is already filled, up to a length that stays in the cache.
///
/// # Safety
/// `dst` has `size` writable bytes, which is at least one pattern.
unsafe fn repeat(dst: Address, pattern: &[u8], size: usize) {
    let longest = (32usize << 10).next_multiple_of(pattern.len());
    // SAFETY: as the caller promises.
    unsafe { copy(dst, Address::of(pattern), pattern.len()) };
    let mut done = pattern.len();
    while done < size {
        let length = done.min(longest).min(size - done);
        // SAFETY: both ranges end within `size` bytes.
        unsafe { copy(dst + done, dst, length) };
        done += length;
    }
}

impl Object for Queue {}

impl backend::Queue<NativeCpu> for Queue {
    unsafe fn submit(&self, command: &Command<NativeCpu>, order: Order<NativeCpu>) -> Result<Option<Event>> {
        let event = Event::new(self.profiling || matches!(command, Command::Timestamp));
        let job = Job {
            after: order.after.iter().copied().cloned().collect(),
            // SAFETY: as the caller promises.
            work: unsafe { self.prepare(command) }?,
            event: event.clone(),
        };
        let mut tail = self.tail.lock();
        tail.sender
            .send(job)
            .map_err(|_| error!(UR_RESULT_ERROR_DEVICE_LOST, "the queue's thread has ended"))?;
        tail.last = Some(event.clone());
        tail.sent += 1;
        if tail.sent.is_multiple_of(BACKLOG) && !HostTask::is_running() {
            let earlier = tail.checkpoint.replace(event.clone());
            drop(tail);
            // Its failure is for `finish` to report.
            _ = earlier.map(|event| event.wait());
        }
        Ok(Some(event))
    }

    fn finish(&self) -> Result {
        let last = self.tail.lock().last.clone();
        // A failure of the last job is in `failure` too.
        _ = last.map(|event| event.wait());
        self.failure.lock().take().map_or(Ok(()), Err)
    }

    fn is_idle(&self) -> Result<bool> {
        Ok(!matches!(
            self.tail.lock().last.as_ref().map(Event::progress),
            Some(Ok(Progress::Submitted | Progress::Running))
        ))
    }
}
