//! The OpenCL CPU runtime, which compiles and runs the kernels. It starts with the first module or image.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use ferrule_support::forked_exit;
use ferrule_support::library::Library;
use level_zero_sys::*;
use opencl_sys::{CL_DEVICE_TYPE_CPU, CL_SUCCESS, cl_image_desc, cl_image_format};
use parking_lot::{Mutex, RwLock, RwLockReadGuard};

use crate::failure::{CallResult, Failure};

/// Any OpenCL object.
pub type Cl = usize;

ferrule_support::driver_table! {
    pub struct Functions {
        required {
            fn clGetPlatformIDs(room: u32, platforms: *mut Cl, count: *mut u32) -> i32;
            fn clGetDeviceIDs(platform: Cl, kind: u64, room: u32, devices: *mut Cl, count: *mut u32) -> i32;
            fn clGetExtensionFunctionAddressForPlatform(platform: Cl, name: *const c_char) -> usize;
            fn clCreateContext(none: usize, count: u32, devices: *const Cl, notify: usize, data: usize, status: *mut i32) -> Cl;
            fn clCreateCommandQueueWithProperties(context: Cl, device: Cl, none: usize, status: *mut i32) -> Cl;
            fn clFinish(queue: Cl) -> i32;
            fn clCreateProgramWithIL(context: Cl, il: *const u8, size: usize, status: *mut i32) -> Cl;
            fn clCreateProgramWithBinary(
                context: Cl, count: u32, devices: *const Cl, sizes: *const usize, binaries: *const *const u8,
                each: *mut i32, status: *mut i32,
            ) -> Cl;
            fn clSetProgramSpecializationConstant(program: Cl, id: u32, size: usize, value: *const c_void) -> i32;
            fn clBuildProgram(program: Cl, count: u32, devices: usize, options: *const c_char, notify: usize, data: usize) -> i32;
            fn clCompileProgram(
                program: Cl, count: u32, devices: usize, options: *const c_char, header_count: u32,
                headers: usize, names: usize, notify: usize, data: usize,
            ) -> i32;
            fn clLinkProgram(
                context: Cl, count: u32, devices: usize, options: *const c_char, input_count: u32,
                inputs: *const Cl, notify: usize, data: usize, status: *mut i32,
            ) -> Cl;
            fn clGetProgramInfo(program: Cl, query: u32, room: usize, out: *mut u8, size: *mut usize) -> i32;
            fn clGetProgramBuildInfo(program: Cl, device: Cl, query: u32, room: usize, out: *mut u8, size: *mut usize) -> i32;
            fn clReleaseProgram(program: Cl) -> i32;
            fn clCreateKernel(program: Cl, name: *const c_char, status: *mut i32) -> Cl;
            fn clGetKernelInfo(kernel: Cl, query: u32, room: usize, out: *mut u8, size: *mut usize) -> i32;
            fn clGetKernelWorkGroupInfo(kernel: Cl, device: Cl, query: u32, room: usize, out: *mut u8, size: *mut usize) -> i32;
            fn clGetKernelSubGroupInfo(
                kernel: Cl, device: Cl, query: u32, input_size: usize, input: *const usize, room: usize,
                out: *mut u8, size: *mut usize,
            ) -> i32;
            fn clSetKernelArg(kernel: Cl, index: u32, size: usize, value: *const u8) -> i32;
            fn clSetKernelArgSVMPointer(kernel: Cl, index: u32, address: usize) -> i32;
            fn clEnqueueNDRangeKernel(
                queue: Cl, kernel: Cl, dimensions: u32, offset: *const usize, global: *const usize,
                local: *const usize, count: u32, waits: usize, event: usize,
            ) -> i32;
            fn clReleaseKernel(kernel: Cl) -> i32;
            fn clCreateImage(
                context: Cl, flags: u64, format: *const cl_image_format, desc: *const cl_image_desc,
                host: usize, status: *mut i32,
            ) -> Cl;
            fn clEnqueueReadImage(
                queue: Cl, image: Cl, blocking: u32, origin: *const usize, region: *const usize, row: usize,
                slice: usize, address: usize, count: u32, waits: usize, event: usize,
            ) -> i32;
            fn clEnqueueWriteImage(
                queue: Cl, image: Cl, blocking: u32, origin: *const usize, region: *const usize, row: usize,
                slice: usize, address: usize, count: u32, waits: usize, event: usize,
            ) -> i32;
            fn clEnqueueCopyImage(
                queue: Cl, src: Cl, dst: Cl, from: *const usize, to: *const usize, region: *const usize,
                count: u32, waits: usize, event: usize,
            ) -> i32;
            fn clReleaseMemObject(image: Cl) -> i32;
            fn clCreateSampler(context: Cl, normalized: u32, addressing: u32, filter: u32, status: *mut i32) -> Cl;
            fn clReleaseSampler(sampler: Cl) -> i32;
        }
        optional {}
    }
}

type GetGlobal = unsafe extern "C" fn(Cl, Cl, *const c_char, *mut usize, *mut usize) -> i32;
type GetFunction = unsafe extern "C" fn(Cl, Cl, *const c_char, *mut usize) -> i32;

pub struct Runtime {
    pub cl: Functions,
    pub device: Cl,
    pub context: Cl,
    pub get_global: GetGlobal,
    pub get_function: GetFunction,
    idle_queues: Mutex<Vec<Cl>>,
}

/// Read while the runtime is in use. At exit it is set, before the runtime's own destructors run.
static GONE: RwLock<bool> = RwLock::new(false);

pub fn runtime() -> CallResult<&'static Runtime> {
    static RUNTIME: OnceLock<Result<Runtime, String>> = OnceLock::new();
    let runtime = RUNTIME.get_or_init(Runtime::start).as_ref();
    runtime.map_err(|reason| Failure::Misused(ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE, reason.clone()))
}

/// Has the work that is still queued at exit dropped, and not run on a runtime that is half destroyed.
/// Handlers run last to first, so this is asked for again once the runtime has loaded its compiler.
pub fn stop_at_exit(registered: &AtomicBool) {
    extern "C" fn stop() {
        *GONE.write() = true;
    }
    if !registered.swap(true, Ordering::Relaxed) {
        // SAFETY: `stop` stays loaded until it has run.
        unsafe { libc::atexit(stop) };
        forked_exit::skip_driver_destructors();
    }
}

fn alive() -> Option<RwLockReadGuard<'static, bool>> {
    Some(GONE.read()).filter(|gone| !**gone)
}

impl Runtime {
    fn start() -> Result<Self, String> {
        // SAFETY: this is the OpenCL loader, and the declarations are OpenCL 3.0's.
        let cl = unsafe { Functions::load(Library::open(&["libOpenCL.so.1"])?)? };
        let (mut platforms, mut count, mut device) = ([0; 16], 0, 0);
        // SAFETY: the arrays have the room that is passed with them, and the types are Intel's extensions'.
        unsafe {
            (cl.clGetPlatformIDs)(16, platforms.as_mut_ptr(), &mut count);
            for &platform in platforms.iter().take(count as usize) {
                let find =
                    |name: &CStr| (cl.clGetExtensionFunctionAddressForPlatform)(platform, name.as_ptr());
                let global = find(c"clGetDeviceGlobalVariablePointerINTEL");
                let function = find(c"clGetDeviceFunctionPointerINTEL");
                if let Some(get_global) = std::mem::transmute::<usize, Option<GetGlobal>>(global)
                    && let Some(get_function) = std::mem::transmute::<usize, Option<GetFunction>>(function)
                    && (cl.clGetDeviceIDs)(platform, CL_DEVICE_TYPE_CPU, 1, &mut device, null_mut())
                        == CL_SUCCESS
                {
                    let context = (cl.clCreateContext)(0, 1, &device, 0, 0, null_mut());
                    stop_at_exit(&AtomicBool::new(false));
                    return Ok(Self {
                        cl,
                        device,
                        context,
                        get_global,
                        get_function,
                        idle_queues: Mutex::default(),
                    });
                }
            }
        }
        Err("Intel's OpenCL CPU runtime was not found".into())
    }

    /// Lends a queue to `enqueue`, and waits for what it adds.
    pub fn run(&self, enqueue: impl FnOnce(Cl) -> i32) -> Result<(), String> {
        let Some(_alive) = alive() else { return Ok(()) };
        // SAFETY: the context and the device live for ever.
        let create = || unsafe {
            (self.cl.clCreateCommandQueueWithProperties)(self.context, self.device, 0, null_mut())
        };
        let queue = self.idle_queues.lock().pop().unwrap_or_else(create);
        let enqueued = enqueue(queue);
        // SAFETY: queues are never released.
        let finished = unsafe { (self.cl.clFinish)(queue) };
        self.idle_queues.lock().push(queue);
        match (enqueued, finished) {
            (CL_SUCCESS, CL_SUCCESS) => Ok(()),
            statuses => Err(format!("OpenCL answered {statuses:?}")),
        }
    }
}

/// An OpenCL object, and the function that releases it.
pub struct Owned(pub Cl, pub unsafe extern "C" fn(Cl) -> i32);

impl Drop for Owned {
    fn drop(&mut self) {
        if self.0 != 0
            && let Some(_alive) = alive()
        {
            // SAFETY: the function is the one for this kind of object, whose reference is ours.
            unsafe { self.1(self.0) };
        }
    }
}

/// The answer to a `clGet*Info` query, given its last three arguments. It is empty if the query fails.
pub fn info(query: impl Fn(usize, *mut u8, *mut usize) -> i32) -> Vec<u8> {
    let mut size = 0;
    query(0, null_mut(), &mut size);
    let mut answer = vec![0; size];
    if query(size, answer.as_mut_ptr(), null_mut()) == CL_SUCCESS { answer } else { Vec::new() }
}

pub fn text(answer: &[u8]) -> String {
    CStr::from_bytes_until_nul(answer).unwrap_or_default().to_string_lossy().into_owned()
}

/// The first number of an answer, whatever its width.
pub fn number(answer: &[u8]) -> usize {
    answer.iter().take(8).rfold(0, |number, &byte| number << 8 | usize::from(byte))
}

pub const NO_OPTIONS: *const c_char = null();
