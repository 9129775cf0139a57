//! A launch in a command buffer, and updates to it.

use ferrule_abi::*;

use super::arguments::{ArgValue, Arguments, BoundObject, BoundObjects};
use super::context::Context;
use super::device::DeviceRef;
use super::geometry::WorkRange;
use super::handle::{Handle, Ref};
use super::kernel::{Kernel, LaunchOptions, LaunchPlan};
use super::submission::Submission;
use crate::backend::{Argument, Backend, Command};
use crate::{Error, Result, ensure};

pub struct RecordedLaunch<B: Backend> {
    arguments: Arguments<B>,
    bound: BoundObjects<B>,
    range: WorkRange,
    /// `None` while the range is empty.
    plan: Option<LaunchPlan>,
    kernel: Ref<Kernel<B>>,
    /// Every kernel that an update may name.
    choices: Vec<Ref<Kernel<B>>>,
}

/// What changes in a recorded launch. The rest stays.
pub struct LaunchUpdate<'a, B: Backend> {
    pub kernel: Option<&'a Handle<Kernel<B>>>,
    pub arguments: Vec<(u32, ArgValue<'a, B>)>,
    pub dimensions: u32,
    pub offset: Option<[usize; 3]>,
    pub global: Option<[usize; 3]>,
    pub local: Option<[usize; 3]>,
}

impl<B: Backend> RecordedLaunch<B> {
    pub fn new(
        context: &Handle<Context<B>>,
        device: DeviceRef<B>,
        kernel: Ref<Kernel<B>>,
        choices: Vec<Ref<Kernel<B>>>,
        mut arguments: Arguments<B>,
        range: WorkRange,
    ) -> Result<Self> {
        ensure!(
            *kernel.program.context == *context,
            UR_RESULT_ERROR_INVALID_CONTEXT,
            "the kernel is another context's"
        );
        let instance = kernel.on(device)?;
        let mut plan = (!range.is_empty()).then(|| LaunchPlan::new(&range));
        if let Some(plan) = &mut plan {
            instance.check(plan, device, &mut arguments, &range, LaunchOptions::default())?;
        }
        let bound = arguments.bind(context, device, None)?;
        let has_image = arguments.values().iter().any(|argument| matches!(argument, Argument::Image(_)));
        if has_image && !B::OBJECTS_SPAN_DEVICES && !context.has_one_memory {
            return Err(Error::unsupported(
                "images in the command buffers of a context with several devices",
            ));
        }
        Ok(Self { arguments, bound, range, plan, kernel, choices })
    }

    pub fn updated(&self, device: DeviceRef<B>, update: LaunchUpdate<B>) -> Result<Self> {
        let kernel = update.kernel.map_or_else(|| self.kernel.clone(), Handle::share);
        ensure!(
            self.choices.contains(&kernel),
            UR_RESULT_ERROR_INVALID_VALUE,
            "hNewKernel is not among the command's alternatives"
        );
        let LaunchUpdate { dimensions, offset, global, local, .. } = update;
        ensure!(
            dimensions == self.range.dimensions || (offset.is_some() && global.is_some()),
            UR_RESULT_ERROR_INVALID_VALUE,
            "a new number of dimensions needs a new offset and a new global size"
        );
        let range = WorkRange {
            dimensions,
            offset: offset.unwrap_or(self.range.offset),
            global: global.unwrap_or(self.range.global),
            // A new global size with no group size leaves the choice to us again.
            local: if global.is_some() { local } else { local.or(self.range.local) },
        };
        let mut arguments =
            if kernel == self.kernel { self.arguments.clone() } else { kernel.arguments.lock().clone() };
        update
            .arguments
            .into_iter()
            .try_for_each(|(index, arg)| arguments.set(&kernel.signature, index, arg))?;
        Self::new(&self.kernel.program.context, device, kernel, self.choices.clone(), arguments, range)
    }

    pub fn is_empty(&self) -> bool {
        self.plan.is_none()
    }

    pub fn acquire(&self, submission: &mut Submission<B>) -> Result {
        self.bound.iter().try_for_each(|bound| match bound {
            BoundObject::Memory(memory, access) => memory.acquire(submission, *access),
            BoundObject::Sampler(_) => Ok(()),
        })
    }

    pub fn command(&self, device: DeviceRef<B>) -> Result<Command<'_, B>> {
        let instance = self.kernel.on(device)?;
        Ok(self.plan.as_ref().map_or(Command::Nothing, |plan| instance.command(plan, &self.arguments)))
    }
}
