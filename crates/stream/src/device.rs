//! Devices and sub-devices, and the streams that their queues have left.

use std::ffi::{CStr, c_char};
use std::sync::Arc;

use ferrule_kit::abi::*;
use ferrule_kit::backend::{
    self as kit, Address, DefaultStream, Description, Features, Fill, Info, Metadata, Partition,
    Partitioning, Peer, Priority, QueueOptions,
};
use ferrule_kit::support::sync::{Mutex, rank};
use ferrule_kit::{Error, Result};

use crate::api::{DriverResult, RawStream, STREAM_NON_BLOCKING, output};
use crate::clock::Clock;
use crate::fill::FillKernel;
use crate::gpu::Gpu;
use crate::staging::StagingPool;
use crate::stream::{LockedPartition, Stream};
use crate::tracked_stream::TrackedStream;
use crate::vendor::{Attribute, ComputePartition, Engine, FillModule, RawLaunch, Vendor};

/// Streams kept for later queues.
const SPARE_STREAMS: usize = 32;

/// The most that a kernel's parameters take, unless it was compiled for more.
const ARGUMENT_BYTES: usize = 4096;

pub struct Device {
    pub gpu: &'static Gpu,
    pub description: Description,
    /// The most work-items along one axis of a launch.
    pub max_items: usize,
    // A sub-device shares these three with its root.
    pub clock: &'static Clock,
    pub staging: &'static StagingPool,
    fill_kernel: &'static FillKernel,
    partition: Option<LockedPartition>,
    spare_streams: Mutex<Vec<(Priority, Arc<TrackedStream>)>, rank::BackendCache>,
}

impl Device {
    pub fn whole(gpu: &'static Gpu) -> Result<Self> {
        use Attribute::{
            ComputeUnits, LocalMemory, LocalMemoryOptIn, MaxGroupSize, MaxGroupsX, MaxGroupsY, MaxGroupsZ,
            MaxItemsX, MaxItemsY, MaxItemsZ,
        };
        let api = gpu.api;
        let axes = |[x, y, z]: [Attribute; 3]| {
            Ok::<_, Error>([gpu.attribute(x)?, gpu.attribute(y)?, gpu.attribute(z)?])
        };
        let compute_units = gpu.attribute(ComputeUnits)? as u32;
        let opt_in = if api.function_set_attribute.is_some() { gpu.attribute(LocalMemoryOptIn)? } else { 0 };
        let description = Description {
            // SAFETY: the call writes at most `length` bytes.
            name: text(|name, length| unsafe { api.device_name(name, length, gpu.device) })?,
            kind: UR_DEVICE_TYPE_GPU,
            features: features(gpu)?,
            targets: vec![gpu.driver.facts().target],
            compute_units,
            max_group_size: gpu.attribute(MaxGroupSize)?,
            max_item_sizes: axes([MaxItemsX, MaxItemsY, MaxItemsZ])?,
            max_groups: axes([MaxGroupsX, MaxGroupsY, MaxGroupsZ])?,
            local_memory: gpu.attribute(LocalMemory)?.max(opt_in),
            max_argument_bytes: ARGUMENT_BYTES,
            // SAFETY: the call writes one size.
            max_allocation: output(|bytes| unsafe { api.device_memory(bytes, gpu.device) })?,
            base_alignment: kit::ALLOCATION_ALIGNMENT,
            queue_indices: 1,
            partitioning: partitioning(gpu, compute_units),
        };
        Ok(Self {
            gpu,
            description,
            max_items: gpu.driver.facts().max_items,
            clock: Box::leak(Box::default()),
            staging: Box::leak(Box::default()),
            fill_kernel: Box::leak(Box::default()),
            partition: None,
            spare_streams: Mutex::default(),
        })
    }

    /// Readies the device for a queue, and makes it current. This is start-up work that no command should pay
    /// for: making the context, and loading a module, which waits for every running kernel.
    pub fn start(&self) -> Result {
        self.gpu.enter()?;
        // A compile is left to the first fill that needs the kernel, which also tries again if this fails.
        if let FillModule::Image(_) = self.gpu.driver.facts().fill_module {
            _ = self.fill_kernel.get(self.gpu);
        }
        Ok(())
    }

    /// Calls `issue` with the launch for a fill that is no memset. The device must be current.
    pub fn prepare_fill(
        &self,
        dst: Address,
        fill: &Fill,
        issue: impl FnOnce(&RawLaunch) -> Result,
    ) -> Result {
        self.fill_kernel.prepare(self.gpu, self.description.compute_units, dst, fill, issue)
    }

    /// The most work-groups of this size that the hardware takes along each axis.
    #[inline(always)]
    pub fn max_grid(&self, local: [usize; 3]) -> [u32; 3] {
        [0, 1, 2].map(|axis| {
            let groups = self.description.max_groups[axis];
            // Most devices are spared the division.
            (if groups * local[axis] <= self.max_items { groups } else { self.max_items / local[axis] })
                as u32
        })
    }

    pub fn is_whole(&self) -> bool {
        self.partition.is_none()
    }

    /// # Safety
    /// As for [`Stream::new`].
    pub unsafe fn stream(&'static self, raw: RawStream, owned: bool) -> Stream {
        // SAFETY: as the caller promises.
        unsafe { Stream::new(self.gpu, raw, self.partition.as_ref(), owned) }
    }

    fn create_stream(&'static self, flags: u32, priority: Priority) -> Result<Stream> {
        let api = self.gpu.enter()?;
        let (mut least, mut greatest) = (0, 0);
        if priority != Priority::Normal {
            // SAFETY: the call writes two integers.
            unsafe { api.stream_priorities(&mut least, &mut greatest) }?;
        }
        let priority = if priority == Priority::High { greatest } else { least };
        let raw = match &self.partition {
            Some(partition) => partition.lock().create_stream(priority)?,
            // SAFETY: the call writes one handle.
            None => output(|stream| unsafe { api.stream_create(stream, flags, priority) })?,
        };
        // SAFETY: the stream is new, and this device's.
        Ok(unsafe { self.stream(raw, true) })
    }

    /// A stream for a queue with these options.
    pub fn take_stream(&'static self, options: QueueOptions) -> Result<Arc<TrackedStream>> {
        let priority = options.priority;
        match options.default_stream {
            DefaultStream::Independent => {}
            DefaultStream::Synchronized => return self.create_stream(0, priority).map(TrackedStream::shared),
            DefaultStream::Used => {
                // SAFETY: the default stream always exists.
                return Ok(TrackedStream::shared(unsafe { self.stream(RawStream(0), false) }));
            }
        }
        let mut spare = self.spare_streams.lock();
        if let Some(index) = spare.iter().rposition(|(kept, _)| *kept == priority) {
            return Ok(spare.swap_remove(index).1);
        }
        drop(spare);
        self.create_stream(STREAM_NON_BLOCKING, priority).map(TrackedStream::new)
    }

    pub fn keep_stream(&self, priority: Priority, tracked: &Arc<TrackedStream>) {
        let mut spare = self.spare_streams.lock();
        if spare.len() < SPARE_STREAMS && !tracked.may_be_busy() {
            spare.push((priority, tracked.clone()));
        }
    }
}

fn features(gpu: &Gpu) -> Result<Features> {
    let api = gpu.api;
    let mut features = gpu.driver.features(gpu.device)
        | Features::DEVICE_MEMORY
        | Features::HOST_MEMORY
        | Features::DEVICE_GLOBALS
        | Features::SCRATCH_MEMORY
        | Features::TIMESTAMP_RECORDING
        | Features::NATIVE_COMMANDS;
    features.set(Features::SHARED_MEMORY, gpu.has(Attribute::ManagedMemory)?);
    features.set(Features::SPIRV, gpu.compiler().is_ok());
    features.set(Features::PEER_ACCESS, api.peer_attribute.is_some());
    features.set(Features::HOST_TASKS, api.launch_host.is_some());
    features.set(Features::IPC, api.ipc_open.is_some());
    features.set(Features::HOST_REGISTRATION, api.host_register.is_some());
    features
        .set(Features::VIRTUAL_MEMORY, api.address_reserve.is_some() && gpu.has(Attribute::VirtualMemory)?);
    let cooperates = api.launch_cooperative.is_some() && gpu.has(Attribute::CooperativeLaunch)?;
    features.set(Features::COOPERATIVE_LAUNCH, cooperates);
    if api.array_create.is_none() || api.surface_create.is_none() {
        features -= Features::IMAGES | Features::BINDLESS_IMAGES;
    }
    Ok(features)
}

fn partitioning(gpu: &Gpu, compute_units: u32) -> Partitioning {
    match gpu.driver.smallest_partition(gpu.device).map(|smallest| compute_units / smallest) {
        Some(max_sub_devices @ 2..) => Partitioning {
            kinds: vec![UR_DEVICE_PARTITION_EQUALLY, UR_DEVICE_PARTITION_BY_COUNTS],
            max_sub_devices,
            ..Partitioning::default()
        },
        _ => Partitioning::default(),
    }
}

/// The text that a call writes into a buffer of the given length.
pub fn text(call: impl FnOnce(*mut c_char, i32) -> DriverResult) -> Result<String> {
    let mut bytes = [0u8; 256];
    call(bytes.as_mut_ptr().cast(), bytes.len() as i32 - 1)?;
    Ok(CStr::from_bytes_until_nul(&bytes).unwrap_or_default().to_string_lossy().into_owned())
}

impl kit::Object for Device {
    fn native(&self) -> Result<usize> {
        Ok(self.gpu.device as usize)
    }
}

impl<V: Vendor> kit::Device<Engine<V>> for Device {
    fn description(&self) -> &Description {
        &self.description
    }

    fn info(&self, query: ur_device_info_t) -> Result<Option<Info>> {
        match self.gpu.driver.info(self.gpu.device, query)? {
            None => self.shared_info(query),
            answer => Ok(answer),
        }
    }

    fn clock(&self) -> Result<u64> {
        self.clock.read(self.gpu)
    }

    fn make_current(&self) -> Result {
        self.gpu.enter().map(drop)
    }

    fn check_binary(&self, image: &[u8]) -> Result {
        if ferrule_jit::is_saved_program(image) { Ok(()) } else { self.gpu.driver.check_image(image) }
    }

    fn spirv_obstacle(&self) -> Option<String> {
        self.gpu.compiler().err().map(|why| why.to_string())
    }

    fn check_suits(&self, image: &[u8], metadata: &Metadata) -> Result {
        self.gpu.driver.check_suits(self.gpu.device, image)?;
        // Only the metadata can show a defect, and looking reads the whole image.
        if metadata.kernels.is_empty() {
            return Ok(());
        }
        let defect = self.gpu.driver.repair(image, metadata).defects.into_values().next();
        defect.map_or(Ok(()), |why| Err(Error::new(UR_RESULT_ERROR_INVALID_BINARY, why)))
    }

    fn can_fill(&self, start: usize, fill: &Fill) -> bool {
        self.fill_kernel.is_possible(self.gpu, start, fill)
    }

    fn partition(&'static self, how: &Partition) -> Result<Vec<Self>> {
        let gpu = self.gpu;
        let partitions = match &self.partition {
            Some(partition) => gpu.enter().and_then(|_| partition.lock().split(how))?,
            None => gpu.driver.split(gpu.device, how)?,
        };
        let sub_device = |partition: Box<dyn ComputePartition>| {
            let compute_units = partition.compute_units();
            let description = Description {
                compute_units,
                partitioning: partitioning(gpu, compute_units),
                // A partition's units need not lie together, as those of a cluster must.
                features: self.description.features - Features::CLUSTERS,
                ..self.description.clone()
            };
            Self {
                description,
                partition: Some(Mutex::new(partition)),
                spare_streams: Mutex::default(),
                ..*self
            }
        };
        Ok(partitions.into_iter().map(sub_device).collect())
    }

    fn peer(&self, other: &Self) -> Result<Peer> {
        let Gpu { api, device, .. } = *self.gpu;
        if device == other.gpu.device {
            return Ok(Peer { access: true, atomics: true });
        }
        let ask = |attribute| {
            // SAFETY: the call writes one integer.
            output(|value| unsafe { api.peer_attribute(value, attribute, device, other.gpu.device) })
        };
        Ok(Peer {
            access: ask(api.dialect().peer_access())? != 0,
            atomics: ask(api.dialect().peer_atomics())? != 0,
        })
    }

    fn set_peer_access(&self, other: &Self, enabled: bool) -> Result {
        if self.gpu.device == other.gpu.device {
            return Ok(());
        }
        let peer = other.gpu.context()?;
        self.gpu.enter()?;
        self.gpu.driver.set_peer_access(peer, enabled)
    }
}
