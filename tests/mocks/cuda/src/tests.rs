//! The mock must catch what it promises to, or the tests that run on it prove nothing.

use std::ffi::{c_char, c_void};
use std::ptr::{from_ref, null};

use ferrule_kernels::{Image, programs};
use mock_core::gpu::Error;

type Handle = usize;

unsafe extern "C" {
    safe fn cuInit(flags: u32) -> i32;
    safe fn cuDevicePrimaryCtxRetain(context: &mut Handle, device: i32) -> i32;
    safe fn cuCtxSetCurrent(context: Handle) -> i32;
    safe fn cuStreamCreate(stream: &mut Handle, flags: u32) -> i32;
    safe fn cuStreamDestroy_v2(stream: Handle) -> i32;
    safe fn cuStreamSynchronize(stream: Handle) -> i32;
    safe fn cuStreamWaitEvent(stream: Handle, event: Handle, flags: u32) -> i32;
    safe fn cuEventCreate(event: &mut Handle, flags: u32) -> i32;
    safe fn cuEventRecord(event: Handle, stream: Handle) -> i32;
    safe fn cuMemAlloc_v2(address: &mut usize, size: usize) -> i32;
    safe fn cuMemsetD32Async(address: usize, value: u32, count: usize, stream: Handle) -> i32;
    safe fn cuMemcpyDtoHAsync_v2(to: &mut [u32; 4], from: usize, size: usize, stream: Handle) -> i32;
    safe fn cuModuleLoadData(module: &mut Handle, image: *const u8) -> i32;
    safe fn cuModuleGetFunction(function: &mut Handle, module: Handle, name: *const c_char) -> i32;
    safe fn cuLaunchCooperativeKernel(
        function: Handle,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        x: u32,
        y: u32,
        z: u32,
        shared: u32,
        stream: Handle,
        parameters: *const *const c_void,
    ) -> i32;
}

fn made(call: impl FnOnce(&mut usize) -> i32) -> usize {
    let mut result = 0;
    assert_eq!(call(&mut result), 0);
    result
}

/// Each new stream is non-blocking.
fn stream() -> Handle {
    made(|stream| cuStreamCreate(stream, 1))
}

fn read(address: usize, stream: Handle) -> [u32; 4] {
    let mut words = [0; 4];
    assert_eq!(cuMemcpyDtoHAsync_v2(&mut words, address, 16, stream), 0);
    words
}

/// One test, as the order of work shows only while nothing else waits for the device.
#[test]
fn mistakes_show() {
    assert_eq!(cuInit(0), 0);
    assert_eq!(cuStreamCreate(&mut 0, 1), Error::INVALID_CONTEXT.0);
    assert_eq!(cuCtxSetCurrent(made(|context| cuDevicePrimaryCtxRetain(context, 0))), 0);
    let (writer, reader, memory) = (stream(), stream(), made(|address| cuMemAlloc_v2(address, 16)));

    // A busy machine can let the delay pass between two calls, so one overtaking is enough.
    let overtakes =
        |value| cuMemsetD32Async(memory, value, 4, writer) == 0 && read(memory, reader) != [value; 4];
    assert!((1..100).any(overtakes));
    let event = made(|event| cuEventCreate(event, 0));
    assert_eq!(cuMemsetD32Async(memory, 500, 4, writer), 0);
    assert_eq!([cuEventRecord(event, writer), cuStreamWaitEvent(reader, event, 0)], [0, 0]);
    assert_eq!(read(memory, reader), [500; 4]);

    assert_eq!(cuMemsetD32Async(memory, 0, 5, writer), Error::INVALID_VALUE.0);
    assert_eq!(cuMemsetD32Async(memory + 2, 0, 1, writer), Error::INVALID_VALUE.0);
    assert_eq!([cuStreamDestroy_v2(reader), cuStreamSynchronize(reader)], [0, Error::INVALID_HANDLE.0]);

    let module =
        made(|module| cuModuleLoadData(module, programs::BASIC.image(Image::Fatbin).unwrap().as_ptr()));
    let iota = made(|function| cuModuleGetFunction(function, module, c"_ZTS4Iota_with_offset".as_ptr()));
    let launch = |out: usize, groups| {
        let parameters =
            [from_ref(&out).cast(), from_ref(&10u32).cast(), [2u32, 0, 0].as_ptr().cast(), null()];
        cuLaunchCooperativeKernel(iota, groups, 1, 1, 2, 1, 1, 0, writer, parameters.as_ptr())
    };
    assert_eq!(launch(memory, 1), 0);
    assert_eq!(read(memory, writer), [500, 500, 12, 13]);
    assert_eq!(launch(memory, 16 * 32 + 1), Error::COOPERATIVE_LAUNCH_TOO_LARGE.0);

    assert_eq!([launch(memory + 4096, 1), cuStreamSynchronize(writer)], [0, Error::ILLEGAL_ADDRESS.0]);
    assert_eq!(cuMemAlloc_v2(&mut 0, 16), Error::ILLEGAL_ADDRESS.0);
}
