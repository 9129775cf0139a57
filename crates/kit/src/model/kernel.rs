//! Kernels, and the checks that a launch passes.

use std::ffi::{CStr, CString};
use std::sync::Arc;

use ferrule_abi::*;
use ferrule_support::sync::{Mutex, rank};

use super::arguments::{Arguments, Signature};
use super::device::DeviceRef;
use super::enqueue::Enqueue;
use super::geometry::{GroupRules, WorkRange};
use super::handle::{Handle, Ref};
use super::program::{Program, SharedModule, for_device, not_built};
use super::queue::Queue;
use super::timeline::Retiring;
use super::upkeep::retry_after_trim;
use crate::backend::{Backend, Command, Features, Geometry, Kernel as _, KernelLimits, Launch, Module as _};
use crate::error::RangeFault;
use crate::{Result, ensure, error};

pub struct Kernel<B: Backend> {
    /// What `urKernelSetArg*` has set.
    pub arguments: Mutex<Arguments<B>, rank::Arguments>,
    instances: Retiring<B, Vec<DeviceKernel<B>>>,
    _modules: Vec<SharedModule<B>>,
    pub signature: Signature,
    pub program: Ref<Program<B>>,
}

/// A kernel on one device.
pub struct DeviceKernel<B: Backend> {
    device: DeviceRef<B>,
    pub raw: Arc<B::Kernel>,
    pub limits: KernelLimits,
    pub groups: GroupRules,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct LaunchOptions {
    pub cooperative: bool,
    /// As libsycl gives it: unlike a range, not reversed.
    pub cluster: Option<[u32; 3]>,
    pub scratch: usize,
}

/// A launch that has passed its checks.
#[derive(Clone, Copy, Debug)]
pub struct LaunchPlan {
    geometry: Geometry,
    argument_count: usize,
    local_bytes: usize,
    cooperative: bool,
    cluster: Option<[u32; 3]>,
}

impl<B: Backend> Kernel<B> {
    pub fn create(program: &Handle<Program<B>>, name: &CStr) -> Result<Ref<Self>> {
        // Devices that share a module share its kernel.
        let mut made: Vec<(SharedModule<B>, Arc<B::Kernel>)> = Vec::new();
        let mut on_devices = Vec::new();
        for (device, module) in program.executables()? {
            let shared =
                made.iter().find(|(other, _)| Arc::ptr_eq(other, &module)).map(|(_, raw)| raw.clone());
            let raw = shared.map_or_else(|| retry_after_trim(|| module.kernel(name)).map(Arc::new), Ok)?;
            made.push((module, raw.clone()));
            on_devices.push((device, raw));
        }
        let modules = made.into_iter().map(|(module, _)| module).collect();
        Self::new(program, name.into(), on_devices, modules)
    }

    pub fn import(program: &Handle<Program<B>>, raw: B::Kernel, name: CString) -> Result<Ref<Self>> {
        let raw = Arc::new(raw);
        let (on_devices, modules) = program
            .executables()?
            .into_iter()
            .map(|(device, module)| ((device, raw.clone()), module))
            .unzip();
        Self::new(program, name, on_devices, modules)
    }

    fn new(
        program: &Handle<Program<B>>,
        name: CString,
        on_devices: Vec<(DeviceRef<B>, Arc<B::Kernel>)>,
        modules: Vec<SharedModule<B>>,
    ) -> Result<Ref<Self>> {
        let metadata = program.metadata.kernels.get(&*name.to_string_lossy()).copied().unwrap_or_default();
        let instance = |(device, raw): (DeviceRef<B>, Arc<B::Kernel>)| {
            let mut limits = raw.limits(&device.raw)?;
            limits.declared = metadata.or(limits.declared);
            Ok(DeviceKernel { device, raw, groups: GroupRules::new(device.description(), &limits), limits })
        };
        let instances = on_devices.into_iter().map(instance).collect::<Result<Vec<_>>>()?;
        let argument_count = instances.iter().map(|instance| instance.limits.argument_count).max().flatten();
        let ignores_surplus_argument =
            instances.iter().any(|instance| instance.limits.ignores_surplus_argument);
        Ok(Handle::new(Self {
            arguments: Mutex::default(),
            instances: Retiring::new(instances, &program.context.timeline),
            _modules: modules,
            signature: Signature { name, argument_count, ignores_surplus_argument },
            program: program.share(),
        }))
    }

    pub fn instances(&self) -> &[DeviceKernel<B>] {
        &self.instances
    }

    #[inline]
    pub fn on(&self, device: DeviceRef<B>) -> Result<&DeviceKernel<B>> {
        for_device(&self.instances, device, |instance| instance.device).ok_or_else(not_built)
    }

    /// Checks a launch and submits it.
    #[inline(always)]
    pub fn launch(
        &self,
        queue: &Handle<Queue<B>>,
        arguments: &mut Arguments<B>,
        range: &WorkRange,
        options: LaunchOptions,
        enqueue: Enqueue<B>,
    ) -> Result {
        queue.check_context(&self.program.context, "kernel")?;
        let instance = self.on(queue.device())?;
        if range.is_empty() {
            return enqueue.submit(queue, UR_COMMAND_KERNEL_LAUNCH, false, &Command::Marker);
        }
        let mut plan = LaunchPlan::new(range);
        instance.check(&mut plan, queue.device(), arguments, range, options)?;
        if arguments.has_objects() {
            return instance.submit_with_objects(queue, &plan, arguments, enqueue);
        }
        enqueue.submit(queue, UR_COMMAND_KERNEL_LAUNCH, false, &instance.command(&plan, arguments))
    }
}

impl LaunchPlan {
    /// A plan that [`DeviceKernel::check`] has yet to complete.
    #[inline(always)]
    pub fn new(range: &WorkRange) -> Self {
        Self {
            geometry: range.untiled(),
            argument_count: 0,
            local_bytes: 0,
            cooperative: false,
            cluster: None,
        }
    }
}

impl<B: Backend> DeviceKernel<B> {
    #[inline(always)]
    pub fn check(
        &self,
        plan: &mut LaunchPlan,
        device: DeviceRef<B>,
        arguments: &mut Arguments<B>,
        range: &WorkRange,
        options: LaunchOptions,
    ) -> Result {
        self.groups.tile(range, &mut plan.geometry)?;
        (plan.argument_count, plan.local_bytes) =
            arguments.lay_out(self.limits.argument_count, options.scratch)?;
        if plan.local_bytes > 0 || options.cooperative || options.cluster.is_some() {
            (plan.cooperative, plan.cluster) = (options.cooperative, options.cluster);
            self.check_extras(device, plan, range, options.scratch)?;
        }
        Ok(())
    }

    #[inline(never)]
    fn submit_with_objects(
        &self,
        queue: &Handle<Queue<B>>,
        plan: &LaunchPlan,
        arguments: &mut Arguments<B>,
        enqueue: Enqueue<B>,
    ) -> Result {
        let (mut submission, completion) = enqueue.on(queue, UR_COMMAND_KERNEL_LAUNCH, false)?;
        let bound = arguments.bind(&queue.context, queue.device(), Some(&mut submission));
        let submitted =
            bound.and_then(|_bound| submission.finish(&self.command(plan, arguments), completion));
        arguments.unbind();
        submitted
    }

    #[inline(never)]
    fn check_extras(
        &self,
        device: DeviceRef<B>,
        plan: &mut LaunchPlan,
        range: &WorkRange,
        scratch: usize,
    ) -> Result {
        let Geometry { dimensions, local, groups, .. } = plan.geometry;
        if scratch > 0 {
            device.require(Features::SCRATCH_MEMORY, "work-group scratch memory as a launch property")?;
        }
        ensure!(
            self.has_local_memory(device, plan.local_bytes),
            UR_RESULT_ERROR_OUT_OF_RESOURCES,
            "the launch needs {} bytes of local memory and its kernel {} more; the device has {}",
            plan.local_bytes,
            self.limits.static_local_bytes,
            device.description().local_memory
        );
        if let Some(cluster) = &mut plan.cluster {
            device.require(Features::CLUSTERS, "clusters of work-groups")?;
            cluster[..dimensions as usize].reverse();
            cluster[dimensions as usize..].fill(1);
            ensure!(
                (0..3).all(|axis| groups[axis].is_multiple_of(cluster[axis] as usize)),
                UR_RESULT_ERROR_INVALID_VALUE,
                "clusters of {cluster:?} do not divide {groups:?} work-groups"
            );
        }
        if plan.cooperative {
            let (asked, most) = (
                groups.iter().product::<usize>(),
                self.max_cooperative_groups(device, local, plan.local_bytes)?,
            );
            if asked > most as usize {
                let fault = RangeFault::GroupCount(limits_for_total(groups, most as usize));
                return Err(error!(
                    UR_RESULT_ERROR_OUT_OF_RESOURCES,
                    "a cooperative launch of {asked} work-groups was refused: at most {most} of that size can run together on {}",
                    device.description().name
                )
                .with_range_fault(range.local.and(Some(fault))));
            }
            // One group always runs together with itself. The count holds only for the size that was checked.
            plan.cooperative = device.has(Features::COOPERATIVE_LAUNCH);
            plan.geometry.driver_may_pick = false;
        }
        Ok(())
    }

    fn has_local_memory(&self, device: DeviceRef<B>, bytes: usize) -> bool {
        bytes <= device.description().local_memory.saturating_sub(self.limits.static_local_bytes)
    }

    pub fn max_cooperative_groups(
        &self,
        device: DeviceRef<B>,
        local: [usize; 3],
        local_bytes: usize,
    ) -> Result<u32> {
        if !self.groups.has_room_for(local) || !self.has_local_memory(device, local_bytes) {
            return Ok(0);
        }
        if !device.has(Features::COOPERATIVE_LAUNCH) {
            return Ok(1);
        }
        self.raw.max_cooperative_groups(&device.raw, local, local_bytes)
    }

    #[inline(always)]
    pub fn command<'a>(&'a self, plan: &'a LaunchPlan, arguments: &'a Arguments<B>) -> Command<'a, B> {
        Command::Launch(Launch {
            kernel: &self.raw,
            arguments: &arguments.values()[..plan.argument_count],
            geometry: &plan.geometry,
            local_bytes: plan.local_bytes,
            cooperative: plan.cooperative,
            cluster: plan.cluster,
        })
    }
}

/// A limit for each dimension that `groups` breaks in its longest, given that it has more than `total` in all.
fn limits_for_total(groups: [usize; 3], total: usize) -> [usize; 3] {
    let longest = (0..3).max_by_key(|&axis| groups[axis]).unwrap_or(0);
    let mut limits = groups;
    limits[longest] = total / (groups.iter().product::<usize>() / groups[longest]);
    limits
}
