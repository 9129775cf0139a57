//! Compares our declarations with AMD's headers for ROCm 6 and 7, in the form of `cubecl-hip-sys`'s bindings.
//!
//! Each claim becomes a constant assertion beside the bindings, and the compiler judges it.

use std::fs;
use std::mem::offset_of;
use std::path::{Path, PathBuf};
use std::process::Command;

use ferrule_kit::backend::{Address, IpcHandle};
use ferrule_kit::support::library::Library;
use ferrule_stream::api;
use ferrule_stream::api::{
    ACCESS_NONE, ACCESS_READ, ACCESS_READ_WRITE, ADVISE_SET_ACCESSED_BY, ADVISE_SET_PREFERRED,
    ADVISE_SET_READ_MOSTLY, ADVISE_UNSET_ACCESSED_BY, ADVISE_UNSET_PREFERRED, ADVISE_UNSET_READ_MOSTLY,
    ALLOCATION_PINNED, ARRAY_GATHER, ARRAY_LAYERED, ARRAY_SURFACE, ATTACH_GLOBAL, AccessDesc, Api, ArrayDesc,
    CAPTURE_RELAXED, Dialect, EVENT_DISABLE_TIMING, HOST_ALLOC_PORTABLE, HOST_REGISTER_PORTABLE,
    HostFunction, LOCATION_DEVICE, Location, MEMORY_DEVICE, MEMORY_HOST, PhysicalProperties, RESOURCE_ARRAY,
    ResourceDesc, STREAM_NON_BLOCKING, TextureDesc, code,
};

use crate::device_info::ATTRIBUTES;
use crate::driver;
use crate::driver::{Copy3d, Functions, KernelParams, MemsetParams, Properties};

/// The oldest and the newest of each major release, by HIP's patch number.
const RELEASES: [(&str, u32); 4] = [("6.2", 41134), ("6.4", 43484), ("7.0", 51831), ("7.14", 60850)];

const PRELUDE: &str = "
    #![allow(warnings)]
    use std::mem::offset_of;
    trait Pointer { const TO: usize; }
    impl<T> Pointer for *const T { const TO: usize = size_of::<T>(); }
    impl<T> Pointer for *mut T { const TO: usize = size_of::<T>(); }
";

/// What HIP calls each of the engine's constants and result codes that reach it.
const SHARED: &[(i64, &str)] = &[
    (STREAM_NON_BLOCKING as _, "hipStreamNonBlocking"),
    (EVENT_DISABLE_TIMING as _, "hipEventDisableTiming"),
    (HOST_ALLOC_PORTABLE as _, "hipHostMallocPortable"),
    (HOST_REGISTER_PORTABLE as _, "hipHostRegisterPortable"),
    (api::IPC_LAZY_PEER_ACCESS as _, "hipIpcMemLazyEnablePeerAccess"),
    (ATTACH_GLOBAL as _, "hipMemAttachGlobal"),
    (MEMORY_HOST as _, "hipMemoryTypeHost"),
    (MEMORY_DEVICE as _, "hipMemoryTypeDevice"),
    (Dialect::Hip.memory_array() as _, "hipMemoryTypeArray"),
    (Dialect::Hip.memory_unified() as _, "hipMemoryTypeUnified"),
    (Dialect::Hip.peer_access() as _, "hipDevP2PAttrAccessSupported"),
    (Dialect::Hip.peer_atomics() as _, "hipDevP2PAttrNativeAtomicSupported"),
    (ADVISE_SET_READ_MOSTLY as _, "hipMemAdviseSetReadMostly"),
    (ADVISE_UNSET_READ_MOSTLY as _, "hipMemAdviseUnsetReadMostly"),
    (ADVISE_SET_PREFERRED as _, "hipMemAdviseSetPreferredLocation"),
    (ADVISE_UNSET_PREFERRED as _, "hipMemAdviseUnsetPreferredLocation"),
    (ADVISE_SET_ACCESSED_BY as _, "hipMemAdviseSetAccessedBy"),
    (ADVISE_UNSET_ACCESSED_BY as _, "hipMemAdviseUnsetAccessedBy"),
    (CAPTURE_RELAXED as _, "hipStreamCaptureModeRelaxed"),
    (ARRAY_LAYERED as _, "hipArrayLayered"),
    (ARRAY_SURFACE as _, "hipArraySurfaceLoadStore"),
    (ARRAY_GATHER as _, "hipArrayTextureGather"),
    (RESOURCE_ARRAY as _, "hipResourceTypeArray"),
    (ALLOCATION_PINNED as _, "hipMemAllocationTypePinned"),
    (LOCATION_DEVICE as _, "hipMemLocationTypeDevice"),
    (ACCESS_NONE as _, "hipMemAccessFlagsProtNone"),
    (ACCESS_READ as _, "hipMemAccessFlagsProtRead"),
    (ACCESS_READ_WRITE as _, "hipMemAccessFlagsProtReadWrite"),
    (code::INVALID_VALUE as _, "hipErrorInvalidValue"),
    (code::OUT_OF_MEMORY as _, "hipErrorOutOfMemory"),
    (code::NOT_INITIALIZED as _, "hipErrorNotInitialized"),
    (code::DEINITIALIZED as _, "hipErrorDeinitialized"),
    (code::NO_DEVICE as _, "hipErrorNoDevice"),
    (code::INVALID_DEVICE as _, "hipErrorInvalidDevice"),
    (code::INVALID_IMAGE as _, "hipErrorInvalidImage"),
    (code::NO_BINARY_FOR_GPU as _, "hipErrorNoBinaryForGpu"),
    (code::ECC_UNCORRECTABLE as _, "hipErrorECCNotCorrectable"),
    (code::INVALID_HANDLE as _, "hipErrorInvalidHandle"),
    (code::NOT_FOUND as _, "hipErrorNotFound"),
    (code::NOT_READY as _, "hipErrorNotReady"),
    (code::ILLEGAL_ADDRESS as _, "hipErrorIllegalAddress"),
    (code::LAUNCH_OUT_OF_RESOURCES as _, "hipErrorLaunchOutOfResources"),
    (code::PEER_ACCESS_ALREADY_ENABLED as _, "hipErrorPeerAccessAlreadyEnabled"),
    (code::PEER_ACCESS_NOT_ENABLED as _, "hipErrorPeerAccessNotEnabled"),
    (code::ASSERT as _, "hipErrorAssert"),
    (code::ALREADY_REGISTERED as _, "hipErrorHostMemoryAlreadyRegistered"),
    (code::LAUNCH_FAILED as _, "hipErrorLaunchFailure"),
    (code::COOPERATIVE_LAUNCH_TOO_LARGE as _, "hipErrorCooperativeLaunchTooLarge"),
    (code::NOT_SUPPORTED as _, "hipErrorNotSupported"),
];

/// These families have CUDA's names with another prefix.
const RENAMED: [&str; 6] = ["POINTER_", "FUNC_", "AD_FORMAT_", "RESOURCE_TYPE_", "TR_", "TRSF_"];

fn bindings_folder() -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--format-version=1"]).current_dir(env!("CARGO_MANIFEST_DIR"));
    let metadata: serde_json::Value = serde_json::from_slice(&cargo.output().unwrap().stdout).unwrap();
    let package =
        metadata["packages"].as_array().unwrap().iter().find(|package| package["name"] == "cubecl-hip-sys");
    Path::new(package.unwrap()["manifest_path"].as_str().unwrap()).with_file_name("src/bindings")
}

fn size_of_type(name: &str) -> Option<usize> {
    macro_rules! sizes {
        ($($type:ty),+) => { [$((stringify!($type), size_of::<$type>())),+] };
    }
    let known = sizes!(
        u8,
        u16,
        i32,
        u32,
        f32,
        u64,
        usize,
        Address,
        IpcHandle,
        [u8; 16],
        HostFunction,
        Properties,
        Copy3d
    );
    let structs =
        sizes!(KernelParams, MemsetParams, ArrayDesc, TextureDesc, Location, PhysicalProperties, AccessDesc);
    let size = known.iter().chain(&structs).find(|(known, _)| *known == name).map(|(_, size)| *size);
    size.or((name.starts_with("Raw") || name.starts_with('*')).then_some(size_of::<usize>()))
}

/// The number and the sizes of a function's parameters, and the size of what each pointer points to.
fn claim_function(symbol: &str, parameters: &[&str]) -> String {
    let (mut bounds, mut names, mut sizes) = (Vec::new(), Vec::new(), String::new());
    for (index, parameter) in parameters.iter().enumerate() {
        let pointee =
            parameter.strip_prefix("*mut ").or(parameter.strip_prefix("*const ")).and_then(size_of_type);
        let size = size_of_type(parameter).unwrap_or_else(|| panic!("the size of {parameter} is not listed"));
        names.push(format!("A{index}"));
        bounds.push(format!("A{index}{}", if pointee.is_some() { ": Pointer" } else { "" }));
        sizes += &format!(" && size_of::<A{index}>() == {size}");
        sizes.extend(pointee.map(|size| format!(" && A{index}::TO == {size}")));
    }
    let (bounds, names) = (bounds.join(", "), names.join(", "));
    format!(
        "{{ const fn alike<{bounds}>(_: unsafe extern \"C\" fn({names}) -> hipError_t) -> bool {{ true{sizes} }} alike({symbol}) }}"
    )
}

/// An enum's members have its name before their own.
fn claim_constant(bindings: &str, name: &str, value: i64) -> String {
    let mut names = bindings.split("pub const ").filter_map(|rest| Some(rest.split_once(':')?.0));
    let theirs = names.find(|theirs| *theirs == name || theirs.ends_with(&format!("_{name}")));
    format!("{} as i64 == {value}", theirs.unwrap_or(name))
}

fn layout_claims() -> Vec<String> {
    macro_rules! layouts {
        ($($ours:ident = $theirs:ident { $($($field:ident).+ = $($their_field:ident).+),* })+) => {
            vec![$(
                format!("size_of::<{}>() == {}", stringify!($theirs), size_of::<$ours>()),
                $(format!("offset_of!({}, {}) == {}", stringify!($theirs), stringify!($($their_field).+), offset_of!($ours, $($field).+)),)*
            )+]
        };
    }
    layouts! {
        Properties = hipDeviceProp_tR0600 { architecture = gcnArchName }
        Copy3d = HIP_MEMCPY3D {
            src.origin = srcXInBytes, src.level = srcLOD, src.memory_type = srcMemoryType, src.host = srcHost,
            src.device = srcDevice, src.array = srcArray, src.pitch = srcPitch, src.height = srcHeight,
            dst.origin = dstXInBytes, dst.height = dstHeight, extent = WidthInBytes
        }
        KernelParams = hipKernelNodeParams {
            local = blockDim, extra = extra, function = func, groups = gridDim, parameters = kernelParams,
            local_bytes = sharedMemBytes
        }
        MemsetParams = hipMemsetParams {
            start = dst, element = elementSize, height = height, pitch = pitch, value = value, width = width
        }
        ArrayDesc = HIP_ARRAY3D_DESCRIPTOR { extent = Width, format = Format, channels = NumChannels, flags = Flags }
        ResourceDesc = HIP_RESOURCE_DESC {
            kind = resType, memory = res.pitch2D.devPtr, format = res.pitch2D.format, channels = res.pitch2D.numChannels,
            width = res.pitch2D.width, width = res.linear.sizeInBytes, pitch = res.pitch2D.pitchInBytes, flags = flags
        }
        TextureDesc = HIP_TEXTURE_DESC {
            addressing = addressMode, filter = filterMode, flags = flags, max_anisotropy = maxAnisotropy,
            mip_filter = mipmapFilterMode, max_level = maxMipmapLevelClamp, border = borderColor
        }
        Location = hipMemLocation { kind = type_, device = id }
        PhysicalProperties = hipMemAllocationProp { kind = type_, location = location, flags = allocFlags }
        AccessDesc = hipMemAccessDesc { location = location, flags = flags }
    }
}

fn functions() -> impl Iterator<Item = (&'static str, &'static [&'static str])> {
    let own = Functions::SIGNATURES.iter().map(|&(symbol, parameters, _)| (symbol, parameters));
    Api::signatures(Dialect::Hip).chain(own)
}

fn claims(bindings: &str) -> Vec<String> {
    let renamed = api::CONSTANTS.iter().filter_map(|&(name, value)| {
        let name = name.strip_prefix("CU_").filter(|name| !name.ends_with("CUBEMAP"))?;
        RENAMED.iter().any(|family| name.starts_with(family)).then(|| (format!("HIP_{name}"), value))
    });
    let constants = (SHARED.iter().map(|&(value, name)| (name.to_owned(), value)))
        .chain(driver::CONSTANTS.iter().map(|&(name, value)| (name.to_owned(), value)))
        .chain(ATTRIBUTES.iter().map(|&(_, value, name)| (format!("hipDeviceAttribute{name}"), value.into())))
        .chain(renamed);

    let mut claims = layout_claims();
    // A surface takes the runtime API's description, which begins like the driver API's.
    claims.push(format!("offset_of!(hipResourceDesc, res) == {}", offset_of!(ResourceDesc, memory)));
    claims.push(format!("size_of::<hipResourceDesc>() <= {}", size_of::<ResourceDesc>()));
    claims.extend(functions().map(|(symbol, parameters)| claim_function(symbol, parameters)));
    claims.extend(constants.map(|(name, value)| claim_constant(bindings, &name, value)));
    claims
}

#[test]
fn agree_with_rocm_6_and_7() {
    let (folder, scratch) = (bindings_folder(), tempfile::tempdir().unwrap());
    for (release, patch) in RELEASES {
        let bindings = fs::read_to_string(folder.join(format!("bindings_{patch}.rs"))).unwrap();
        let claims = claims(&bindings);
        let assertions: String =
            claims.iter().map(|claim| format!("const _: () = assert!({claim});\n")).collect();
        fs::write(scratch.path().join("claims.rs"), [PRELUDE, &assertions, &bindings].concat()).unwrap();
        let mut rustc = Command::new(Path::new(env!("CARGO")).with_file_name("rustc"));
        rustc.args(["--edition=2021", "--crate-type=lib", "--emit=metadata", "claims.rs"]);
        let output = rustc.current_dir(scratch.path()).output().unwrap();
        assert!(output.status.success(), "ROCm {release}:\n{}", String::from_utf8_lossy(&output.stderr));
        println!("ROCm {release}: {} claims hold", claims.len());
    }
}

#[test]
fn every_symbol_is_in_the_real_runtime() {
    let file = xtask::software::ROCM_RUNTIME.prefix().unwrap().join("lib/libamdhip64.so.6");
    // SAFETY: it is AMD's runtime, and none of its functions is called.
    let missing: Vec<_> = unsafe {
        let library = Library::open_file(&file).unwrap();
        functions().filter(|(symbol, _)| library.function::<fn()>(symbol).is_none()).collect()
    };
    assert_eq!(missing, []);
}
