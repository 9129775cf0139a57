//! Command buffers: the driver's own graph where it has one, and otherwise a replay of the commands.

use std::sync::{Arc, Weak};

use ferrule_abi::*;
use ferrule_support::sync::{Mutex, MutexGuard, rank};

use super::adapter::Adapter;
use super::context::Context;
use super::device::DeviceRef;
use super::enqueue::{Completion, Enqueue, WaitList};
use super::handle::{Handle, Ref};
use super::operation::{ForeignGraph, Operation, Operations};
use super::out::Out;
use super::queue::{Event, Origin};
use super::recorded_launch::{LaunchUpdate, RecordedLaunch};
use super::submission::Submission;
use super::timeline::Retiring;
use super::work::{EventRange, Work};
use crate::backend::{Backend, Command, Context as _, Graph as _, Node};
use crate::{Result, bail, ensure};

pub struct CommandBuffer<B: Backend> {
    recording: Mutex<Recording<B>, rank::Recording>,
    /// What the caller adds through the native handle.
    foreign: Mutex<Option<ForeignGraph<B>>, rank::ForeignGraph>,
    pub is_updatable: bool,
    pub is_in_order: bool,
    pub has_profiling: bool,
    pub device: DeviceRef<B>,
    pub context: Ref<Context<B>>,
}

struct Recording<B: Backend> {
    graph: Option<Retiring<B, B::Graph>>,
    steps: Vec<Step<B>>,
    handles: Vec<Ref<RecordedCommand<B>>>,
    is_final: bool,
    /// Runs of one command buffer never overlap.
    last_run: Option<Arc<B::Event>>,
}

/// The earlier commands of a command buffer that a command waits for.
pub struct SyncPoints<'a>(pub &'a [ur_exp_command_buffer_sync_point_t]);

/// What a command that joins a command buffer waits for, and what the caller gets back.
pub struct Append<'a, B: Backend> {
    pub points: SyncPoints<'a>,
    pub events: Enqueue<'a, B>,
    pub point: Option<Out<'a, ur_exp_command_buffer_sync_point_t>>,
    pub command: Option<Out<'a, ur_exp_command_buffer_command_handle_t>>,
}

/// One operation. A sync point is the index of a command's last step.
struct Step<B: Backend> {
    operation: Operation<B>,
    after: Vec<usize>,
    waits: Vec<Ref<Event<B>>>,
    signal: Option<Ref<Event<B>>>,
}

/// The caller's handle to one command, which lives as long as its command buffer.
pub struct RecordedCommand<B: Backend> {
    pub buffer: Weak<Handle<CommandBuffer<B>>>,
    first: usize,
    last: usize,
    kind: ur_command_t,
}

pub struct CommandUpdate<'a, B: Backend> {
    pub command: &'a Handle<RecordedCommand<B>>,
    pub launch: LaunchUpdate<'a, B>,
}

impl<B: Backend> CommandBuffer<B> {
    pub fn new(
        context: &Handle<Context<B>>,
        device: DeviceRef<B>,
        desc: ur_exp_command_buffer_desc_t,
    ) -> Ref<Self> {
        let recording = Recording {
            graph: None,
            steps: Vec::new(),
            handles: Vec::new(),
            is_final: false,
            last_run: None,
        };
        Handle::new(Self {
            recording: Mutex::new(recording),
            foreign: Mutex::new(None),
            is_updatable: desc.isUpdatable != 0,
            is_in_order: desc.isInOrder != 0,
            has_profiling: desc.enableProfiling != 0,
            device,
            context: context.share(),
        })
    }

    /// The graph behind the native handle.
    pub fn foreign(&self) -> Result<ForeignGraph<B>> {
        let mut foreign = self.foreign.lock();
        if let Some(graph) = &*foreign {
            return Ok(graph.clone());
        }
        let graph =
            Retiring::new(self.context.raw.create_open_graph(&self.device.raw)?, &self.context.timeline);
        Ok(foreign.insert(Arc::new(graph)).clone())
    }

    pub fn forget_foreign(&self) {
        self.foreign.lock().take();
    }

    pub fn finalize(&self) -> Result {
        let mut recording = self.recording.lock();
        ensure!(
            !recording.is_final,
            UR_RESULT_ERROR_INVALID_OPERATION,
            "the command buffer is already final"
        );
        recording.graph = self.make_graph(&recording.steps)?;
        recording.is_final = true;
        Ok(())
    }

    /// Drivers' graphs cannot wait for and signal events that change, so replay serves those.
    fn make_graph(&self, steps: &[Step<B>]) -> Result<Option<Retiring<B, B::Graph>>> {
        if steps.is_empty() || steps.iter().any(|step| step.signal.is_some() || !step.waits.is_empty()) {
            return Ok(None);
        }
        let nodes = self.nodes(steps)?;
        let graph =
            Adapter::<B>::retry_after_trim(|| self.context.raw.create_graph(&self.device.raw, &nodes))?;
        Ok(graph.map(|graph| Retiring::new(graph, &self.context.timeline)))
    }

    fn nodes<'a>(&self, steps: &'a [Step<B>]) -> Result<Vec<Node<'a, B>>> {
        steps
            .iter()
            .map(|step| Ok(Node { command: step.operation.command(self.device)?, after: &step.after }))
            .collect()
    }

    pub fn run(&self, mut submission: Submission<B>, completion: Completion<B>) -> Result {
        let mut recording = self.recording.lock();
        ensure!(
            recording.is_final,
            UR_RESULT_ERROR_INVALID_OPERATION,
            "the command buffer must be finalized first"
        );
        ensure!(
            submission.device() == self.device,
            UR_RESULT_ERROR_INVALID_DEVICE,
            "the command buffer is for another device"
        );
        recording.last_run.iter().for_each(|run| submission.also_after(run.clone()));
        let end = if let Some(graph) = &recording.graph {
            if !self.context.has_one_memory {
                recording.steps.iter().try_for_each(|step| step.operation.acquire(&mut submission))?;
            }
            submission.step_with_event(&Command::Graph(&**graph))?
        } else {
            recording.steps.iter().try_for_each(|step| step.replay(&mut submission))?;
            submission.step_with_event(&Command::Marker)?
        };
        recording.last_run = Some(end.clone());
        submission.finish_at(end, completion)
    }

    fn updatable(&self) -> Result<MutexGuard<'_, Recording<B>, rank::Recording>> {
        let recording = self.recording.lock();
        ensure!(
            self.is_updatable && recording.is_final,
            UR_RESULT_ERROR_INVALID_OPERATION,
            "only a command buffer that was made updatable, and is final, can be updated"
        );
        Ok(recording)
    }

    fn new_signal(&self, command: ur_command_t) -> Ref<Event<B>> {
        Handle::new(Event {
            work: Work::Shared(Mutex::new(None)),
            command,
            origin: Origin::Context(self.context.clone()),
        })
    }

    /// Gives a command a new event for its later runs.
    pub fn replace_signal(&self, command: &RecordedCommand<B>) -> Result<Ref<Event<B>>> {
        let mut recording = self.updatable()?;
        let Some(signal) = &mut recording.steps[command.last].signal else {
            bail!(UR_RESULT_ERROR_INVALID_OPERATION, "the command was recorded without an event");
        };
        *signal = self.new_signal(command.kind);
        Ok(signal.clone())
    }

    pub fn replace_waits(&self, command: &RecordedCommand<B>, events: WaitList<B>) -> Result {
        let mut recording = self.updatable()?;
        let waits = &mut recording.steps[command.first].waits;
        let (had, has) = (waits.len(), events.0.len());
        ensure!(
            had == has,
            UR_RESULT_ERROR_INVALID_EVENT_WAIT_LIST,
            "the command waits for {had} events, not {has}"
        );
        *waits = events.0.iter().map(|event| event.share()).collect();
        Ok(())
    }
}

impl<B: Backend> Handle<CommandBuffer<B>> {
    pub fn append(
        &self,
        kind: ur_command_t,
        operations: impl Into<Operations<B>>,
        append: Append<B>,
    ) -> Result {
        let mut recording = self.recording.lock();
        ensure!(!recording.is_final, UR_RESULT_ERROR_INVALID_OPERATION, "the command buffer is final");
        let first = recording.steps.len();
        let mut after: Vec<_> = append.points.0.iter().map(|&point| point as usize).collect();
        if self.is_in_order {
            after = first.checked_sub(1).into_iter().collect();
        }
        after.sort_unstable();
        after.dedup();
        if let Some(unknown) = after.last().filter(|&&point| point >= first) {
            bail!(
                UR_RESULT_ERROR_INVALID_COMMAND_BUFFER_SYNC_POINT_EXP,
                "the command buffer has no sync point {unknown}"
            );
        }
        let mut waits = append.events.after.0.iter().map(|event| event.share()).collect();
        for operation in operations.into() {
            let after = std::mem::replace(&mut after, vec![recording.steps.len()]);
            recording.steps.push(Step { operation, after, waits: std::mem::take(&mut waits), signal: None });
        }
        let last = recording.steps.len() - 1;
        if let Some(out) = append.events.event {
            out.set(recording.steps[last].signal.insert(self.new_signal(kind)).clone().into_raw())?;
        }
        if let Some(out) = append.command {
            let command = Handle::new(RecordedCommand { buffer: self.downgrade(), first, last, kind });
            out.set(command.as_raw())?;
            recording.handles.push(command);
        }
        append.point.map_or(Ok(()), |out| out.set(last as u32))
    }

    /// Applies all of `updates` or, if one is wrong, none.
    pub fn update(&self, updates: Vec<CommandUpdate<B>>) -> Result {
        let mut recording = self.updatable()?;
        let mut launches = std::collections::BTreeMap::<usize, RecordedLaunch<B>>::new();
        let mut same_shape = true;
        for update in updates {
            let index = update.command.first;
            let step =
                recording.steps.get(index).filter(|_| std::ptr::eq(update.command.buffer.as_ptr(), self));
            let Some(Step { operation: Operation::Launch(old), .. }) = step else {
                bail!(
                    UR_RESULT_ERROR_INVALID_COMMAND_BUFFER_COMMAND_HANDLE_EXP,
                    "hCommand is not a launch in this command buffer"
                );
            };
            let new = launches.get(&index).unwrap_or(old).updated(self.device, update.launch)?;
            same_shape &= !new.is_empty() && !old.is_empty();
            launches.insert(index, new);
        }
        let changed: Vec<_> = launches.keys().copied().collect();
        let Recording { graph, steps, .. } = &mut *recording;
        // The driver's graph may refer to what the old launches hold, so they go last.
        let _old: Vec<_> = launches
            .into_iter()
            .map(|(index, launch)| {
                std::mem::replace(&mut steps[index].operation, Operation::Launch(Box::new(launch)))
            })
            .collect();
        if let Some(old) = graph.take() {
            let is_current = same_shape
                && self.nodes(steps).and_then(|nodes| old.update(&nodes, &changed)).unwrap_or(false);
            *graph = if is_current { Some(old) } else { self.make_graph(steps)? };
        }
        Ok(())
    }
}

impl<B: Backend> Step<B> {
    fn replay(&self, submission: &mut Submission<B>) -> Result {
        if !self.waits.is_empty() {
            submission.wait_for(&self.waits)?;
        }
        let Some(Work::Shared(signal)) = self.signal.as_ref().map(|event| &event.work) else {
            return self.operation.step(submission);
        };
        self.operation.acquire(submission)?;
        let last = submission.step_with_event(&self.operation.command(submission.device())?)?;
        *signal.lock() = Some(EventRange { first: None, last });
        Ok(())
    }
}
