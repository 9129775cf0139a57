//! What a case is given: a device, a context for it, and the test programs.

use std::collections::HashMap;
use std::ffi::CStr;
use std::sync::{LazyLock, Mutex};

use ferrule_abi::*;
use ferrule_kernels::{self as kernels, HostKernel, Image, Metadata, programs};

use super::call::{Call, call};
use super::codes::{INVALID_BINARY, UNSUPPORTED_FEATURE};
use super::command::IN_ORDER;
use super::entries::{
    Entry, urContextCreate, urDeviceSelectBinary, urKernelCreate, urProgramBuild, urProgramCreateWithBinary,
    urProgramCreateWithIL, urQueueCreate,
};
use super::handle::{Context, Kernel, Owned, Program, Queue, query, selected_devices};
use super::pass::{Null, Pass, slot, source};
use super::skip::skip;

/// The kinds of device code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Spirv,
    Nvptx,
    Amdgcn,
    NativeCpu,
    /// The device takes none of the above, as on NVIDIA's OpenCL.
    Other,
}

pub const TARGETS: [(Target, &CStr); 4] = [
    (Target::Spirv, UR_DEVICE_BINARY_TARGET_SPIRV64),
    (Target::Nvptx, UR_DEVICE_BINARY_TARGET_NVPTX64),
    (Target::Amdgcn, UR_DEVICE_BINARY_TARGET_AMDGCN),
    (Target::NativeCpu, UR_DEVICE_BINARY_TARGET_NATIVE_CPU),
];

impl Target {
    /// A program's code for this target, if the compiler can make any.
    pub fn image(self, program: &kernels::Program) -> Option<&'static [u8]> {
        /// A native CPU binary is a table of names and functions.
        static TABLES: LazyLock<HashMap<&str, Vec<[usize; 2]>>> = LazyLock::new(|| {
            let row =
                |host_kernel: &&HostKernel| [host_kernel.name.as_ptr() as usize, host_kernel.entry as usize];
            let end = [c"__nativecpu_end".as_ptr() as usize, 0];
            programs::ALL.iter().map(|p| (p.name, p.kernels.iter().map(row).chain([end]).collect())).collect()
        });
        match self {
            Self::Spirv => program.image(Image::Spirv),
            Self::Nvptx => program.image(Image::Fatbin),
            Self::Amdgcn => program.image(Image::Amdgcn),
            Self::NativeCpu => Some(bytemuck::cast_slice(&TABLES[program.name])),
            Self::Other => None,
        }
    }
}

/// The options that cases can see.
#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Settings {
    /// How many random graphs each such case checks
    #[arg(long, value_name = "COUNT", default_value_t = 10, value_parser = clap::value_parser!(u64).range(1..))]
    pub graphs: u64,
    /// The seed of the first random graph
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
    /// Give every kernel as SPIR-V to a device that takes it, even if the device prefers native code
    #[arg(long)]
    pub spirv: bool,
}

pub struct Test {
    built: Mutex<HashMap<&'static str, Program>>,
    /// For setting up and reading results.
    pub(super) transfers: Queue,
    pub context: Context,
    pub device: ur_device_handle_t,
    pub platform: ur_platform_handle_t,
    pub adapter: ur_adapter_handle_t,
    pub backend: Raw<ur_backend_t>,
    pub target: Target,
    /// The kind of code that the device picks, which `target` is unless SPIR-V was asked for.
    pub preferred: Target,
    /// The device runs SPIR-V, but prefers another kind of code.
    pub translates: bool,
    pub settings: Settings,
}

// SAFETY: the API lets any thread use a handle.
unsafe impl Send for Test {}
// SAFETY: as above, and at the same time.
unsafe impl Sync for Test {}

#[track_caller]
pub fn context_of(devices: &[ur_device_handle_t]) -> Context {
    let count = devices.len() as u32;
    Context::new(|out| {
        call!(urContextCreate { DeviceCount: count, phDevices: devices.as_ptr(), phContext: out })
    })
}

impl Test {
    pub fn new(device: ur_device_handle_t, context: Context, settings: Settings) -> Self {
        let platform = query(device, UR_DEVICE_INFO_PLATFORM).value();
        let binaries = TARGETS.map(|(_, name)| call!(ur_device_binary_t { pDeviceTargetSpec: name }));
        let selected = slot();
        let select = call!(urDeviceSelectBinary { hDevice: device, pBinaries: &binaries, NumBinaries: 4 });
        let select = call!(urDeviceSelectBinary { pSelectedBinary: &selected, ..select });
        let target = if select.status() == Status::SUCCESS {
            TARGETS[selected.get() as usize].0
        } else {
            select.fails([INVALID_BINARY, UNSUPPORTED_FEATURE]);
            Target::Other
        };
        let translates =
            target != Target::Spirv && query(device, UR_DEVICE_INFO_IL_VERSION).text().contains("SPIR-V");
        Self {
            built: Mutex::default(),
            transfers: Queue::new(|out| {
                call!(urQueueCreate { hContext: &context, hDevice: device, phQueue: out })
            }),
            context,
            device,
            platform,
            adapter: query(platform, UR_PLATFORM_INFO_ADAPTER).value(),
            backend: query(platform, UR_PLATFORM_INFO_BACKEND).value(),
            target: if translates && settings.spirv { Target::Spirv } else { target },
            preferred: target,
            translates,
            settings,
        }
    }

    /// The same things, for another device or context.
    pub fn on(&self, device: ur_device_handle_t, context: Context) -> Self {
        Self::new(device, context, self.settings)
    }

    /// The same device and context, with every kernel as SPIR-V if the device takes it.
    pub fn with_spirv(&self) -> Self {
        Self::new(self.device, self.context.clone(), Settings { spirv: true, ..self.settings })
    }

    /// The same device in a new context.
    pub fn afresh(&self) -> Self {
        self.on(self.device, context_of(&[self.device]))
    }

    /// The other devices of the platform, which can share a context with this one.
    pub fn siblings(&self) -> Vec<ur_device_handle_t> {
        selected_devices(self.platform).into_iter().filter(|device| *device != self.device).collect()
    }

    /// Fills in a call's context, and its device if it has one.
    pub fn at<C: Call>(&self, call: C) -> C {
        let mut call = call.with("hContext", self.context.0);
        if <dyn Entry>::has(&mut call, "hDevice") { call.with("hDevice", self.device) } else { call }
    }

    #[track_caller]
    pub fn info<T: Copy>(&self, property: ur_device_info_t) -> T {
        query(self.device, property).value()
    }

    #[track_caller]
    pub fn says(&self, property: ur_device_info_t) -> bool {
        self.info::<ur_bool_t>(property) != 0
    }

    #[track_caller]
    pub fn says_flag(&self, property: ur_device_info_t, flag: impl CEnum) -> bool {
        self.info::<u32>(property) & flag.number() != 0
    }

    #[track_caller]
    pub fn queue(&self) -> Queue {
        self.queue_with(IN_ORDER)
    }

    #[track_caller]
    pub fn queue_with(&self, flags: u32) -> Queue {
        let properties = call!(ur_queue_properties_t { stype: UR_STRUCTURE_TYPE_QUEUE_PROPERTIES, flags });
        Queue::new(|out| self.at(call!(urQueueCreate { pProperties: &properties, phQueue: out })))
    }

    /// A program's code for this device. If the device takes no kind that we have, the case ends here.
    #[track_caller]
    pub fn image(&self, program: &kernels::Program) -> &'static [u8] {
        if self.target == Target::Other {
            skip("takes none of the suite's kernel images");
        }
        let uses_images = [programs::IMAGES.name, programs::BINDLESS.name].contains(&program.name);
        if self.translates
            && self.target == Target::Spirv
            && (uses_images || program.image(Image::Spirv).is_none())
        {
            skip("runs these kernels only as native code");
        }
        self.target.image(program).expect("the program has no image for this device's target")
    }

    /// A new program that is not built yet.
    #[track_caller]
    pub fn load(&self, program: &kernels::Program) -> Program {
        let image = self.image(program);
        if self.target == Target::Spirv {
            let create = self.at(call!(urProgramCreateWithIL { pIL: source(image), length: image.len() }));
            return Program::new(|out| call!(urProgramCreateWithIL { phProgram: out, ..create }));
        }
        self.try_load_binary(program, image).expect("urProgramCreateWithBinary")
    }

    /// A new program of this code, with the metadata of `program`, for all the context's devices.
    pub fn try_load_binary(&self, program: &kernels::Program, image: &[u8]) -> Result<Program, Status> {
        let entries = if self.target == Target::NativeCpu {
            program.host_kernel_metadata()
        } else {
            program.metadata()
        };
        let metadata: Vec<_> = entries.iter().map(|(name, value)| metadata_entry(name, value)).collect();
        let properties = call!(ur_program_properties_t {
            stype: UR_STRUCTURE_TYPE_PROGRAM_PROPERTIES,
            count: metadata.len() as u32,
            pMetadatas: metadata.first().map_or(Null.pass(), |_| metadata.as_ptr()),
        });
        let mut devices = query(&self.context, UR_CONTEXT_INFO_DEVICES).list::<ur_device_handle_t>();
        let (mut lengths, mut images) =
            (vec![image.len(); devices.len()], vec![image.as_ptr(); devices.len()]);
        let out = slot();
        let create = self.at(call!(urProgramCreateWithBinary {
            numDevices: devices.len() as u32,
            phDevices: devices.as_mut_ptr(),
            pLengths: lengths.as_mut_ptr(),
            ppBinaries: images.as_mut_ptr(),
            pProperties: &properties,
            phProgram: &out,
        }));
        create.status().into_result().map(|()| Owned(out.get()))
    }

    #[track_caller]
    pub fn build(&self, program: Program) -> Program {
        self.at(call!(urProgramBuild { hProgram: &program })).ok();
        program
    }

    /// A built program, which cases share.
    pub fn program(&self, program: &kernels::Program) -> Program {
        let cached = self.built.lock().unwrap().get(program.name).cloned();
        cached.unwrap_or_else(|| {
            let built = self.build(self.load(program));
            self.built.lock().unwrap().entry(program.name).or_insert(built).clone()
        })
    }

    /// A new kernel object.
    pub fn kernel(&self, host_kernel: &HostKernel) -> Kernel {
        let has_host_kernel =
            |program: &&&kernels::Program| program.kernels.iter().any(|other| other.name == host_kernel.name);
        self.program(programs::ALL.iter().find(has_host_kernel).expect("each host kernel is in a program"))
            .kernel(host_kernel)
    }
}

impl Program {
    #[track_caller]
    pub fn kernel(&self, host_kernel: &HostKernel) -> Kernel {
        Kernel::new(|out| {
            call!(urKernelCreate { hProgram: self, pKernelName: host_kernel.name, phKernel: out })
        })
    }
}

fn metadata_entry(name: &CStr, value: &Metadata) -> ur_program_metadata_t {
    let (kind, size, value) = match value {
        // libsycl puts a number in the size too.
        &Metadata::Number(data32) => {
            (UR_PROGRAM_METADATA_TYPE_UINT32, data32 as usize, ur_program_metadata_value_t { data32 })
        }
        Metadata::Bytes(bytes) => (
            UR_PROGRAM_METADATA_TYPE_BYTE_ARRAY,
            bytes.len(),
            ur_program_metadata_value_t { pData: source(bytes) },
        ),
    };
    ur_program_metadata_t { pName: name.as_ptr(), r#type: kind.into(), size, value }
}
