//! Compares every declaration of the driver with NVIDIA's `cuda.h`.

use std::mem::offset_of;

use ferrule_stream::api;
use ferrule_stream::api::{
    AccessDesc, Api, ArrayDesc, BoxCopy, Dialect, FillNode, KernelNode, Location, PhysicalProperties,
    ResourceDesc, TextureDesc, code,
};
use vendor_header::{Header, layout};
use xtask::software::CUDA_TOOLS;

use crate::driver::{Functions, LaunchAttribute, LaunchConfig, Resource};
use crate::{device_info, driver};

/// Our names for types and fields, and the header's.
const ALIASES: &[(&str, &str)] = &[
    ("Address", "CUdeviceptr"),
    ("IpcHandle", "CUipcMemHandle"),
    ("RawContext", "CUcontext"),
    ("RawStream", "CUstream"),
    ("RawEvent", "CUevent"),
    ("RawModule", "CUmodule"),
    ("RawFunction", "CUfunction"),
    ("RawGraph", "CUgraph"),
    ("RawNode", "CUgraphNode"),
    ("RawExecutable", "CUgraphExec"),
    ("RawArray", "size_t"),
    ("HostFunction", "CUhostFn"),
    ("BoxCopy", "CUDA_MEMCPY3D"),
    ("KernelNode", "CUDA_KERNEL_NODE_PARAMS_v2"),
    ("FillNode", "CUDA_MEMSET_NODE_PARAMS"),
    ("ArrayDesc", "CUDA_ARRAY3D_DESCRIPTOR"),
    ("ResourceDesc", "CUDA_RESOURCE_DESC"),
    ("TextureDesc", "CUDA_TEXTURE_DESC"),
    ("Location", "CUmemLocation"),
    ("PhysicalProperties", "CUmemAllocationProp"),
    ("AccessDesc", "CUmemAccessDesc"),
    ("LaunchConfig", "CUlaunchConfig"),
    ("LaunchAttribute", "CUlaunchAttribute"),
    ("Resource", "CUdevResource"),
];

/// Claims that each of our fields is where the header has its counterpart.
macro_rules! fields {
    ($header:expr, $($type:ty { $($($ours:ident).+: $theirs:literal),+ $(,)? })+) => {$(
        layout!($header, $type);
        $($header.offset(stringify!($type), $theirs, offset_of!($type, $($ours).+));)+
    )+};
}

#[test]
fn declarations_match_the_header() {
    let mut header = Header::new(&["cuda.h"]);
    header.include_folder(CUDA_TOOLS.prefix().unwrap().join("targets/x86_64-linux/include"));
    // With this the header declares each symbol under its own name, the older versions too.
    header.flag("-D__CUDA_API_VERSION_INTERNAL");
    for (ours, theirs) in ALIASES {
        header.alias(ours, theirs);
    }

    let dialect = Dialect::Cuda;
    let shared: Vec<_> =
        Api::signatures(dialect).map(|(symbol, parameters)| (symbol, parameters, "i32")).collect();
    header.functions(&shared).functions(Functions::SIGNATURES);

    let differing = [
        ("CU_MEMORYTYPE_ARRAY", dialect.memory_array().into()),
        ("CU_MEMORYTYPE_UNIFIED", dialect.memory_unified().into()),
        ("CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED", dialect.peer_access().into()),
        ("CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED", dialect.peer_atomics().into()),
    ];
    for (name, value) in
        [api::CONSTANTS, code::CONSTANTS, driver::CONSTANTS, device_info::CONSTANTS, &differing].concat()
    {
        header.constant(name, value.into());
    }

    fields! { header,
        BoxCopy {
            src.level: "srcLOD", src.memory_type: "srcMemoryType", src.host: "srcHost", src.device: "srcDevice",
            src.array: "srcArray", src.pitch: "srcPitch", src.height: "srcHeight", dst: "dstXInBytes",
            extent: "WidthInBytes",
        }
        KernelNode {
            groups: "gridDimX", local: "blockDimX", local_bytes: "sharedMemBytes", parameters: "kernelParams",
            extra: "extra", context: "ctx",
        }
        FillNode { pitch: "pitch", value: "value", element: "elementSize", width: "width", height: "height" }
        ArrayDesc { format: "Format", channels: "NumChannels", flags: "Flags" }
        ResourceDesc {
            memory: "res", format: "res.pitch2D.format", channels: "res.pitch2D.numChannels",
            width: "res.linear.sizeInBytes", height: "res.pitch2D.height", pitch: "res.pitch2D.pitchInBytes",
            flags: "flags",
        }
        TextureDesc {
            filter: "filterMode", flags: "flags", max_anisotropy: "maxAnisotropy", mip_filter: "mipmapFilterMode",
            min_level: "minMipmapLevelClamp", max_level: "maxMipmapLevelClamp", border: "borderColor",
        }
        Location { device: "id" }
        PhysicalProperties { location: "location", flags: "allocFlags" }
        AccessDesc { flags: "flags" }
        LaunchConfig {
            local: "blockDimX", local_bytes: "sharedMemBytes", stream: "hStream", attributes: "attrs",
            attribute_count: "numAttrs",
        }
        LaunchAttribute { value: "value" }
        Resource { units: "sm.smCount" }
    }

    assert_eq!(header.check().unwrap().absent, [""; 0]);
}
