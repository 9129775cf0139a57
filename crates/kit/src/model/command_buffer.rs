//! Command buffers. Each stretch of commands that the driver can hold in a graph becomes one, and the commands
//! between those are replayed.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::{Arc, Weak};

use ferrule_abi::*;
use ferrule_support::sync::{Mutex, MutexGuard, rank};

use super::context::Context;
use super::device::DeviceRef;
use super::enqueue::{Completion, Enqueue, WaitList};
use super::handle::{Handle, Ref};
use super::operation::{ForeignGraph, Operation, Operations};
use super::out::Out;
use super::queue::{Event, EventParent};
use super::recorded_launch::{LaunchUpdate, RecordedLaunch};
use super::submission::Submission;
use super::timeline::Retiring;
use super::upkeep::retry_after_trim;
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
    /// They cover the steps in order, once the buffer is final.
    segments: Vec<Segment<B>>,
    steps: Vec<Step<B>>,
    handles: Vec<Ref<RecordedCommand<B>>>,
    is_final: bool,
    /// Runs of one command buffer never overlap.
    last_run: Option<Arc<B::Event>>,
}

/// Consecutive steps. A step waits only for earlier ones, so running the segments in turn keeps every dependency.
struct Segment<B: Backend> {
    steps: Range<usize>,
    /// Without one, the steps are replayed.
    graph: Option<Retiring<B, B::Graph>>,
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
            segments: Vec::new(),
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
        recording.segments = self.make_segments(&recording.steps)?;
        recording.is_final = true;
        Ok(())
    }

    fn make_segments(&self, steps: &[Step<B>]) -> Result<Vec<Segment<B>>> {
        let can_record = |step: &Step<B>| {
            // Drivers' graphs cannot wait for and signal events that change.
            let has_events = step.signal.is_some() || !step.waits.is_empty();
            Ok(!has_events && self.context.raw.can_record(&self.device.raw, &step.command(self.device)?)?)
        };
        let recordable: Vec<bool> = steps.iter().map(can_record).collect::<Result<_>>()?;
        let mut end = 0;
        let segment = |stretch: &[bool]| {
            let range = end..end + stretch.len();
            end = range.end;
            let graph = if stretch[0] { self.make_graph(steps, range.clone())? } else { None };
            Ok(Segment { steps: range, graph })
        };
        recordable.chunk_by(bool::eq).map(segment).collect()
    }

    fn make_graph(&self, steps: &[Step<B>], range: Range<usize>) -> Result<Option<Retiring<B, B::Graph>>> {
        let (steps, start) = (&steps[range.clone()], range.start);
        let inside =
            |step: &Step<B>| step.after.iter().filter_map(|index| index.checked_sub(start)).collect();
        let after: Vec<Vec<usize>> = steps.iter().map(inside).collect();
        let node = |(step, after)| {
            Ok(Node { command: Step::command(step, self.device)?, after: Vec::as_slice(after) })
        };
        let nodes: Vec<_> = steps.iter().zip(&after).map(node).collect::<Result<_>>()?;
        let graph = retry_after_trim(|| self.context.raw.create_graph(&self.device.raw, &nodes))?;
        Ok(graph.map(|graph| Retiring::new(graph, &self.context.timeline)))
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
        let mut end = None;
        for segment in &recording.segments {
            let steps = &recording.steps[segment.steps.clone()];
            let Some(graph) = segment.graph.as_ref().filter(|graph| !graph.is_busy()) else {
                steps.iter().try_for_each(|step| step.replay(&mut submission))?;
                end = None;
                continue;
            };
            if !self.context.has_one_memory {
                steps.iter().try_for_each(|step| step.operation.acquire(&mut submission))?;
            }
            end = Some(submission.step_with_event(&Command::Graph(&**graph))?);
        }
        let end = end.map_or_else(|| submission.step_with_event(&Command::Nothing), Ok)?;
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
            parent: EventParent::Context(self.context.clone()),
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
        let mut launches = BTreeMap::<usize, RecordedLaunch<B>>::new();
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
        let Recording { segments, steps, .. } = &mut *recording;
        // The driver's graph may refer to what the old launches hold, so they go last.
        let _old: Vec<_> = launches
            .into_iter()
            .map(|(index, launch)| {
                std::mem::replace(&mut steps[index].operation, Operation::Launch(Box::new(launch)))
            })
            .collect();
        let mut stale = BTreeSet::new();
        for index in changed {
            let place = segments.partition_point(|segment| segment.steps.end <= index);
            let Segment { steps: range, graph: Some(graph) } = &segments[place] else { continue };
            let update = |launch| graph.update(index - range.start, &launch);
            if !(same_shape && steps[index].command(self.device).and_then(update).unwrap_or(false)) {
                stale.insert(place);
            }
        }
        // Until a segment has its new graph it is replayed, so a failure here loses nothing.
        stale.iter().for_each(|&place| segments[place].graph = None);
        for place in stale {
            segments[place].graph = self.make_graph(steps, segments[place].steps.clone())?;
        }
        Ok(())
    }
}

impl<B: Backend> Step<B> {
    fn command(&self, device: DeviceRef<B>) -> Result<Command<'_, B>> {
        self.operation.command(device)
    }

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
