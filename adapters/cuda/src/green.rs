//! Sub-devices, as green contexts: partitions of a GPU's multiprocessors.
//!
//! A green context is never made current. It only makes streams, which take the primary context's modules,
//! memory and events.

use std::ptr::null_mut;
use std::sync::OnceLock;

use ferrule_kit::abi::*;
use ferrule_kit::backend::Partition;
use ferrule_kit::support::library::has_libsycl;
use ferrule_kit::support::log::Level;
use ferrule_kit::{Error, Result, bail};
use ferrule_stream::api::{RawStream, STREAM_NON_BLOCKING, code, output};
use ferrule_stream::{ComputePartition, Driver};

use crate::driver::{
    GREEN_DEFAULT_STREAM, INVALID_RESOURCE_CONFIGURATION, RESOURCE_UNITS, Resource, SPLIT_IGNORE_COSCHEDULING,
};
use crate::{Cuda, call};

/// A split that keeps the groups that clusters need is tried first. The other kind has finer steps.
const SPLIT_FLAGS: [u32; 2] = [0, SPLIT_IGNORE_COSCHEDULING];

struct Green {
    cuda: Cuda,
    device: i32,
    /// Groups from one split.
    groups: Vec<Resource>,
    /// How many of their multiprocessors count as its own. Any others are shared with a neighbour.
    units: u32,
    context: OnceLock<usize>,
}

impl Green {
    fn context(&self) -> Result<usize> {
        if let Some(&context) = self.context.get() {
            return Ok(context);
        }
        let (cuda, mut groups) = (self.cuda, self.groups.clone());
        // SAFETY: the groups are the driver's own, and each call writes one handle.
        let context = unsafe {
            let desc = output(|desc| {
                call!(cuda, cuDevResourceGenerateDesc?(desc, groups.as_mut_ptr(), groups.len() as u32))
            })?;
            output(|green| call!(cuda, cuGreenCtxCreate?(green, desc, self.device, GREEN_DEFAULT_STREAM)))?
        };
        Ok(*self.context.get_or_init(|| context))
    }
}

impl ComputePartition for Green {
    fn compute_units(&self) -> u32 {
        self.units
    }

    fn create_stream(&self, priority: i32) -> Result<RawStream> {
        let (cuda, green) = (self.cuda, self.context()?);
        // SAFETY: the context is never destroyed, and the call writes one handle.
        Ok(output(|stream| unsafe {
            call!(cuda, cuGreenCtxStreamCreate?(stream, green, STREAM_NON_BLOCKING, priority))
        })?)
    }

    fn split(&self, how: &Partition) -> Result<Vec<Box<dyn ComputePartition>>> {
        let (cuda, green) = (self.cuda, self.context()?);
        // SAFETY: the context is never destroyed, and the call writes one resource.
        let whole =
            output(|whole| unsafe { call!(cuda, cuGreenCtxGetDevResource?(green, whole, RESOURCE_UNITS)) })?;
        Splitter { cuda, device: self.device, whole, units: self.units }.split(how)
    }
}

/// The sizes that the driver documents, as asking it would cost every start-up a split. SYCL can have any size.
pub fn smallest_partition(cuda: &Cuda, device: i32) -> Option<u32> {
    cuda.functions.cuGreenCtxStreamCreate.and(cuda.functions.cuDevSmResourceSplitByCount)?;
    match cuda.capability(device).ok()? {
        (..6, _) => None,
        (6, _) => Some(1),
        _ if has_libsycl() => Some(1),
        _ => Some(2),
    }
}

pub fn split_device(cuda: &Cuda, device: i32, how: &Partition) -> Result<Vec<Box<dyn ComputePartition>>> {
    // Holding the primary context first spares the driver starting and stopping it for each green one.
    cuda.make_current(cuda.open(device)?)?;
    // SAFETY: the call writes one resource.
    let whole =
        output(|whole| unsafe { call!(cuda, cuDeviceGetDevResource?(device, whole, RESOURCE_UNITS)) })?;
    Splitter { cuda: *cuda, device, whole, units: whole.units }.split(how)
}

struct Splitter {
    cuda: Cuda,
    device: i32,
    whole: Resource,
    /// The multiprocessors that the device to be split reports.
    units: u32,
}

impl Splitter {
    fn split(&self, how: &Partition) -> Result<Vec<Box<dyn ComputePartition>>> {
        let counts = match how {
            &Partition::Equally(units) => vec![units; (self.units / units) as usize],
            Partition::ByCounts(counts) => counts.clone(),
            _ => return Err(Error::unsupported("this way of partitioning")),
        };
        // Partitions are disjoint only if they come from one split, so each is made of groups of one common size.
        let smallest = counts.iter().copied().min().unwrap_or(0);
        let step =
            (1..=smallest).rev().find(|step| counts.iter().all(|count| count % step == 0)).unwrap_or(1);
        let needed = (counts.iter().sum::<u32>() / step) as usize;
        for flags in SPLIT_FLAGS {
            let groups = self.groups_of(step, flags)?;
            if groups.len() >= needed {
                return Ok(self.deal(&groups, &counts));
            }
        }
        let works = |&size: &u32| {
            self.groups_of(size, SPLIT_IGNORE_COSCHEDULING).is_ok_and(|groups| !groups.is_empty())
        };
        let sizes: Vec<_> = (1..=self.whole.units).filter(works).collect();
        // SYCL promises every size up to the whole device, and does not promise that sub-devices are disjoint.
        if let Some(&finest) = sizes.first().filter(|_| has_libsycl()) {
            let groups = self.groups_of(finest, SPLIT_IGNORE_COSCHEDULING)?;
            if counts.iter().all(|count| count.div_ceil(finest) as usize <= groups.len()) {
                let note =
                    format_args!("the GPU splits in steps of {finest}, so neighbours in {how:?} may overlap");
                ferrule_kit::log(Level::Info, note);
                return Ok(self.deal(&groups, &counts));
            }
        }
        bail!(
            UR_RESULT_ERROR_INVALID_DEVICE_PARTITION_COUNT,
            "the GPU cannot split {} multiprocessors as {how:?}; the sizes that work are {sizes:?}",
            self.whole.units
        )
    }

    /// As many groups of exactly this size as the driver gives. It would round a size up without saying so.
    fn groups_of(&self, size: u32, flags: u32) -> Result<Vec<Resource>> {
        let (cuda, mut count) = (self.cuda, self.whole.units / size);
        let mut groups = vec![Resource::default(); count as usize];
        // SAFETY: there is room for `count` groups.
        let split = unsafe {
            call!(
                cuda,
                cuDevSmResourceSplitByCount?(
                    groups.as_mut_ptr(),
                    &mut count,
                    &self.whole,
                    null_mut(),
                    flags,
                    size
                )
            )
        };
        match split {
            Err(failure) if [code::INVALID_VALUE, INVALID_RESOURCE_CONFIGURATION].contains(&failure.code) => {
                count = 0
            }
            split => split?,
        }
        groups.truncate(count as usize);
        groups.retain(|group| group.units == size);
        Ok(groups)
    }

    /// Lays the counts end to end over groups of one size. Two that meet inside a group both get it.
    fn deal(&self, groups: &[Resource], counts: &[u32]) -> Vec<Box<dyn ComputePartition>> {
        let (size, mut start) = (groups[0].units as usize, 0);
        let partition = |&units: &u32| -> Box<dyn ComputePartition> {
            let length = (units as usize).div_ceil(size);
            let first = (start / size).min(groups.len() - length);
            start += units as usize;
            let groups = groups[first..first + length].to_vec();
            Box::new(Green { cuda: self.cuda, device: self.device, groups, units, context: OnceLock::new() })
        };
        counts.iter().map(partition).collect()
    }
}
