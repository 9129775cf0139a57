//! Kernels, and the threads that run their work-groups.

use std::ops::Range;
use std::sync::Arc;

use ferrule_jit::host;
use ferrule_kit::backend::{self, KernelLimits, Launch, Object};
use ferrule_kit::support::together::run_together;
use ferrule_kit::{Result, no_thread};
use rayon::ThreadPool;
use rayon::prelude::{IntoParallelIterator, ParallelIterator};

use crate::device::Device;
use crate::device_info::MAX_GROUP_SIZE;
use crate::{NativeCpu, table, translated};

/// A launch is cut into this many parts for each thread, so that groups of unequal cost even out.
const PARTS_PER_THREAD: u64 = 16;

pub enum Kernel {
    Table(table::Kernel),
    Translated(Arc<translated::Kernel>),
}

impl Object for Kernel {}

impl backend::Kernel<NativeCpu> for Kernel {
    fn limits(&self, _device: &'static Device) -> Result<KernelLimits> {
        let limits = KernelLimits {
            max_group_size: MAX_GROUP_SIZE,
            // Small groups let even a modest range reach every core.
            best_group_size: 64,
            preferred_multiple: 1,
            max_sub_group_size: 1,
            ..KernelLimits::default()
        };
        Ok(match self {
            Self::Table(_) => limits,
            Self::Translated(kernel) => kernel.limits(limits),
        })
    }

    fn max_cooperative_groups(
        &self,
        device: &'static Device,
        _local: [usize; 3],
        _local_bytes: usize,
    ) -> Result<u32> {
        Ok(device.cpu_count() as u32)
    }
}

/// A launch that owns its arguments.
pub struct Run {
    groups: Groups,
    /// Its groups may wait for each other.
    is_cooperative: bool,
}

enum Groups {
    Table(table::Run),
    Translated(host::Launch),
}

impl Run {
    pub fn new(launch: &Launch<NativeCpu>) -> Result<Self> {
        let groups = match launch.kernel {
            Kernel::Table(kernel) => Groups::Table(table::Run::new(*kernel, launch)),
            Kernel::Translated(kernel) => Groups::Translated(kernel.prepare(launch)?),
        };
        Ok(Self { groups, is_cooperative: launch.cooperative })
    }

    pub fn run(&self, device: &Device, pool: &ThreadPool) -> Result {
        let count = match &self.groups {
            Groups::Table(run) => run.group_count(),
            Groups::Translated(launch) => launch.group_count(),
        };
        match count {
            1 => self.run_groups(0..1),
            _ if self.is_cooperative => self.together(count, device),
            _ => self.spread(count, pool),
        }
    }

    fn run_groups(&self, groups: Range<u64>) -> Result {
        match &self.groups {
            Groups::Table(run) => run.run_groups(groups),
            Groups::Translated(launch) => launch.run_groups(groups).map_err(translated::failure)?,
        }
        Ok(())
    }

    /// Runs the groups in any order, on as many threads as are free.
    fn spread(&self, count: u64, pool: &ThreadPool) -> Result {
        let length = count.div_ceil(pool.current_num_threads() as u64 * PARTS_PER_THREAD);
        let run_part = |part: u64| self.run_groups(part * length..count.min((part + 1) * length));
        pool.install(|| (0..count.div_ceil(length)).into_par_iter().try_for_each(run_part))
    }

    /// Runs each group on a thread of its own. The pool's threads might be busy with another launch.
    fn together(&self, count: u64, device: &Device) -> Result {
        let run = |group: u64| {
            device.occupy(Some(group as usize));
            self.run_groups(group..group + 1)
        };
        run_together(count, || Device::thread("ferrule-group"), run).map_err(no_thread)?
    }
}
