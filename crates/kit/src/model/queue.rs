//! Queues.

use crate::prelude::*;

/// How many released events' handles a queue keeps for reuse.
const SPARE_EVENTS: usize = 1024;

pub struct Queue<B: Backend> {
    pub track: Arc<Track<B>>,
    pub flags: QueueFlags,
    /// Where a launch that carries its arguments lays them out, so that it need not allocate.
    pub scratch_arguments: Mutex<Arguments<B>>,
    spare_events: Mutex<Vec<Vacant<Event<B>>>>,
    pub context: Ref<Context<B>>,
}

impl<B: Backend> Queue<B> {
    pub fn new(
        context: &Handle<Context<B>>,
        device: DeviceRef<B>,
        raw: B::Queue,
        options: QueueOptions,
        flags: QueueFlags,
    ) -> Ref<Self> {
        Handle::new(Self {
            track: context.timeline.open(raw, device, options),
            flags,
            scratch_arguments: Mutex::default(),
            spare_events: Mutex::default(),
            context: context.share(),
        })
    }

    #[inline]
    pub fn device(&self) -> DeviceRef<B> {
        self.track.device
    }

    pub fn finish(&self) -> Result {
        let outcome = self.track.finish();
        self.context.callbacks.deliver();
        self.context.tidy();
        outcome
    }

    /// Checks that `what`, which belongs to `context`, may be used on this queue.
    #[inline]
    pub fn check_context(&self, context: &Handle<Context<B>>, what: &str) -> Result {
        ensure!(
            *self.context == *context,
            UR_RESULT_ERROR_INVALID_CONTEXT,
            "the {what} and the queue have different contexts"
        );
        Ok(())
    }

    #[inline]
    pub fn keep_spare(&self, vacant: Vacant<Event<B>>) {
        let mut spares = self.spare_events.lock();
        if spares.len() < SPARE_EVENTS {
            spares.push(vacant);
        }
    }
}

impl<B: Backend> Handle<Queue<B>> {
    #[inline(always)]
    pub fn new_event(&self, work: Work<B>, command: ur_command_t) -> Ref<Event<B>> {
        let spare = self.spare_events.lock().pop();
        let event = Event { work, command, origin: Origin::Queue(self.share()) };
        match spare {
            Some(vacant) => vacant.occupy(event),
            None => Handle::new(event),
        }
    }
}

impl<B: Backend> Drop for Queue<B> {
    fn drop(&mut self) {
        self.context.timeline.close(&self.track);
    }
}
