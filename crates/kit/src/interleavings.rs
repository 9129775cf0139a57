//! Model checks of the kit's own synchronisation, over a device that may finish work at any moment.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64 as PlainCounter, AtomicUsize};

use ferrule_abi::*;
use ferrule_support::BackendName;
use ferrule_support::sync::Mutex;

use crate::backend::{
    Address, Backend, Build, Command, Description, Event as _, Features, IpcHandle, MemoryKind, Object,
    Order, Progress, QueueOptions, Sharing, Timestamps, Unsupported,
};
use crate::boundary::{Awaited, EventCallback, FromRaw};
use crate::model::{Adapter, Cache as _, Flags, Handle, Queue, Request, Retiring, Work};
use crate::sync::{AtomicU64, thread};
use crate::{Error, Result, api, backend};

struct Model;
struct ModelDevice(Description);

/// An in-order queue, as two counts.
#[derive(Clone, Default)]
struct Stream(Arc<(AtomicU64, PlainCounter)>);

/// The `.1`th command of a stream.
#[derive(Clone)]
struct Position(Stream, u64);

impl Stream {
    fn tail(&self) -> Position {
        Position(self.clone(), self.0.0.load(SeqCst))
    }
}

impl Position {
    fn is_complete(&self) -> bool {
        self.0.0.1.load(SeqCst) >= self.1
    }
}

impl Backend for Model {
    const NAME: BackendName = BackendName::NativeCpu;

    type Device = ModelDevice;
    type Context = Self;
    type Queue = Stream;
    type Event = Position;
    type Module = Unsupported;
    type Kernel = Unsupported;
    type Buffer = Unsupported;
    type Image = Unsupported;
    type Sampler = Unsupported;
    type Graph = Unsupported;
    type PhysicalMemory = Unsupported;

    fn discover() -> Result<Vec<backend::Platform<Self>>> {
        let description =
            Description { features: Features::HOST_REGISTRATION, ..Description::unlimited("model") };
        Ok(vec![backend::Platform::new("model", "", "", vec![ModelDevice(description)])])
    }

    fn create_context(_: &[&'static ModelDevice]) -> Result<Self> {
        Ok(Self)
    }
}

impl Object for Model {}
impl Object for ModelDevice {}
impl Object for Stream {}
impl Object for Position {}

impl backend::Device<Model> for ModelDevice {
    fn description(&self) -> &Description {
        &self.0
    }
}

impl backend::Context<Model> for Model {
    fn create_queue(&self, _: &'static ModelDevice, _: QueueOptions) -> Result<Stream> {
        Ok(Stream::default())
    }

    fn allocate(&self, _: MemoryKind, _: Option<&'static ModelDevice>, size: usize) -> Result<Address> {
        static NEXT: AtomicUsize = AtomicUsize::new(1 << 20);
        Ok(Address(NEXT.fetch_add(size, SeqCst)))
    }

    unsafe fn free(&self, _: MemoryKind, _: Option<&'static ModelDevice>, _: Address) -> Result {
        Ok(())
    }

    fn sharing(&self) -> Result<&dyn Sharing<Model>> {
        Ok(self)
    }

    fn build(&self, _: &Build<Model>, _: &mut String) -> Result<Unsupported> {
        Err(Error::unsupported("programs"))
    }
}

impl Sharing<Model> for Model {
    fn export(&self, _: &'static ModelDevice, _: Address) -> Result<(IpcHandle, Address)> {
        Err(Error::unsupported("IPC"))
    }

    fn open(&self, _: &'static ModelDevice, _: IpcHandle) -> Result<Address> {
        Err(Error::unsupported("IPC"))
    }

    unsafe fn close(&self, _: &'static ModelDevice, _: Address) -> Result {
        Err(Error::unsupported("IPC"))
    }

    unsafe fn register(&self, _: Address, _: usize, _: bool) -> Result {
        thread::yield_now();
        Ok(())
    }

    unsafe fn unregister(&self, _: Address) -> Result {
        thread::yield_now();
        Ok(())
    }
}

impl backend::Queue<Model> for Stream {
    unsafe fn submit(&self, _: &Command<Model>, _: Order<Model>) -> Result<Option<Position>> {
        Ok(Some(Position(self.clone(), self.0.0.fetch_add(1, SeqCst) + 1)))
    }

    fn finish(&self) -> Result {
        self.tail().wait()
    }

    fn is_idle(&self) -> Result<bool> {
        Ok(self.tail().progress()? == Progress::Complete)
    }
}

impl backend::Event for Position {
    fn progress(&self) -> Result<Progress> {
        if checked_sync::sometimes() {
            self.wait()?;
        }
        Ok(if self.is_complete() { Progress::Complete } else { Progress::Submitted })
    }

    fn wait(&self) -> Result {
        thread::yield_now();
        self.0.0.1.fetch_max(self.1, SeqCst);
        thread::yield_now();
        Ok(())
    }

    fn timestamps(&self) -> Result<Timestamps> {
        Err(Error::unsupported("profiling"))
    }
}

/// Runs `user` on three threads, two of which share a queue, in many interleavings.
fn check(user: fn(&Handle<Queue<Model>>, &Shared)) {
    let scenario = move || {
        let device = Adapter::<Model>::get().platforms().unwrap()[0].devices()[0];
        let context = Adapter::<Model>::get().create_context(&[device], Model::create_context).unwrap();
        let [one, other] = [(); 2]
            .map(|()| Queue::new(&context, device, Stream::default(), QueueOptions::default(), Flags(0)));
        let shared = Arc::new(Shared::default());
        let users = [one.clone(), one, other].map(|queue| {
            let shared = shared.clone();
            thread::spawn(move || user(&queue, &shared))
        });
        users.into_iter().for_each(|user| user.join().unwrap());
    };
    checked_sync::check(scenario);
}

/// The last work that touched each block.
type Shared = Mutex<std::collections::HashMap<Address, Position>>;

fn submit(queue: &Handle<Queue<Model>>) -> Position {
    let order = Order { after: &[], wants_event: true, blocking: false };
    queue.tracked.submit(&Command::Marker, order).unwrap().unwrap()
}

#[test]
fn a_block_is_never_reused_while_work_may_touch_it() {
    check(|queue, last_use| {
        let context = &queue.context;
        for round in 0..3 {
            let block = context.allocate(&Request::plain(Some(queue.device()), 2 << 20), None).unwrap();
            let work = submit(queue);
            assert!(last_use.lock().insert(block, work).is_none_or(|earlier| earlier.is_complete()));
            context.heap.free(block).unwrap();
            if round == 1 {
                queue.finish().unwrap();
            }
        }
    });
}

#[test]
fn a_retired_object_outlives_its_work() {
    struct Used(Position);
    impl Drop for Used {
        fn drop(&mut self) {
            assert!(self.0.is_complete());
        }
    }
    check(|queue, _| {
        drop(Retiring::new(Used(submit(queue)), &queue.context.timeline));
        queue.finish().unwrap();
        drop(Retiring::new(Used(submit(queue)), &queue.context.timeline));
        queue.context.heap.empty();
    });
}

#[test]
fn a_callback_has_run_once_when_the_wait_returns() {
    unsafe extern "C" fn note(_: ur_event_handle_t, _: Raw<ur_execution_info_t>, has_run: *mut c_void) {
        // SAFETY: the test below passes its flag, and waits for this call.
        assert!(!unsafe { &*has_run.cast::<AtomicBool>() }.swap(true, SeqCst));
    }
    check(|queue, _| {
        for _ in 0..2 {
            let has_run = AtomicBool::new(false);
            let event = queue.new_event(Work::Own(submit(queue)), UR_COMMAND_EVENTS_WAIT);
            let raw: (ur_event_callback_t, *mut c_void) =
                (Some(note), (&raw const has_run).cast_mut().cast());
            // SAFETY: the function and its flag fit together.
            let callback = unsafe { EventCallback::from_raw(raw, &["pfnNotify"]) }.unwrap();
            api::urEventSetCallback(&event, UR_EXECUTION_INFO_COMPLETE, callback).unwrap();
            api::urEventWait(Awaited(&[&event])).unwrap();
            assert!(has_run.load(SeqCst));
        }
    });
}

/// The queues leave and join the timeline's active list meanwhile, and the upkeep thread does its rounds.
#[test]
fn a_block_that_is_freed_in_order_is_reused_early_only_by_its_own_queue() {
    check(|queue, last_use| {
        let (context, request) = (&queue.context, Request::plain(Some(queue.device()), 2 << 20));
        for _ in 0..3 {
            let in_order = checked_sync::sometimes().then_some(&*queue.tracked);
            let block = context.allocate(&request, in_order).unwrap();
            let work = submit(queue);
            let is_ordered = |earlier: &Position| in_order.is_some() && Arc::ptr_eq(&earlier.0.0, &work.0.0);
            let earlier = last_use.lock().insert(block, work.clone());
            assert!(earlier.is_none_or(|earlier| earlier.is_complete() || is_ordered(&earlier)));
            if checked_sync::sometimes() {
                context.heap.free(block).unwrap();
            } else {
                context.heap.free_in_order(block, &queue.tracked).unwrap();
            }
            if checked_sync::sometimes() {
                queue.finish().unwrap();
            }
            context.heap.tidy();
        }
    });
}

#[test]
fn a_free_does_not_look_at_idle_queues() {
    check(|queue, _| {
        let context = &queue.context;
        let open =
            || Queue::new(context, queue.device(), Stream::default(), QueueOptions::default(), Flags(0));
        let idle = [(); 4].map(|()| open());
        idle.iter().for_each(|queue| _ = submit(queue));
        idle.iter().for_each(|queue| queue.finish().unwrap());
        let block = context.allocate(&Request::plain(Some(queue.device()), 64), None).unwrap();
        context.heap.free(block).unwrap();
        assert!(idle.iter().all(|queue| !queue.tracked.is_active()));
    });
}

#[test]
fn registered_memory_is_given_back_only_after_its_work() {
    check(|queue, _| {
        let context = &queue.context;
        for _ in 0..2 {
            let memory = backend::Context::allocate(&Model, MemoryKind::Host, None, 64).unwrap();
            api::ferruleRegisterHostMemory(context, memory, 64, Flags(0)).unwrap();
            let work = submit(queue);
            api::ferruleUnregisterHostMemory(context, memory).unwrap();
            assert!(work.is_complete() && context.find_allocation(memory).unwrap().is_none());
        }
    });
}
