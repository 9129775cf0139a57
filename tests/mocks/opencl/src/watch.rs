//! Puts calls through the ledger: it counts them and their objects, and makes them fail.
//!
//! Every parameter of these functions is a pointer or an integer, and so travels as one machine word.
//! That lets one body serve them all.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute;
use std::ptr::{null_mut, with_exposed_provenance_mut};
use std::sync::OnceLock;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use mock_core::Fault;
use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;
use parking_lot::Mutex;

use crate::{LEDGER, roots};

/// What a function does with objects.
#[derive(Clone, Copy)]
enum Effect {
    None,
    /// It returns one of this kind, and takes the place for its status last.
    Creates(&'static str),
    /// It takes the place for an event last.
    Enqueues,
    /// It takes the place for an event and then that for its status.
    Maps,
    /// It takes effect even when it is made to fail, since the real driver's work goes on.
    Waits,
    Retains,
    /// It ends a reference to the object in this parameter, and is never made to fail.
    Releases(usize),
    /// It returns an allocation or null, and has no status.
    AllocatesSvm,
}

/// The kind of each object that was made through this layer, and its references.
static OBJECTS: Mutex<BTreeMap<usize, (&str, u32)>> = Mutex::new(BTreeMap::new());

fn made(object: usize, kind: &'static str) {
    if object != 0 {
        OBJECTS.lock().insert(object, (kind, 1));
        LEDGER.created(kind);
    }
}

fn released(object: usize) {
    let mut objects = OBJECTS.lock();
    if let Some((kind, references)) = objects.get_mut(&object) {
        *references -= 1;
        if *references == 0 {
            LEDGER.destroyed(kind);
            objects.remove(&object);
        }
    }
}

/// # Safety
/// `words` are the arguments of a call that has this effect, and `real` makes that call.
unsafe fn watch(name: &str, effect: Effect, words: &[usize], real: impl FnOnce() -> usize) -> usize {
    let from_end = |n: usize| words[words.len() - n];
    if let Effect::Releases(parameter) = effect {
        released(words[parameter]);
        return real();
    }
    if let Some(fault) = LEDGER.call(name) {
        let code = if fault == Fault::Lost { CL_DEVICE_NOT_AVAILABLE } else { CL_OUT_OF_HOST_MEMORY };
        return match effect {
            Effect::AllocatesSvm => 0,
            Effect::Creates(_) | Effect::Maps => {
                // SAFETY: the last parameter is null or the place for the status.
                unsafe {
                    crate::reply(&[code], usize::MAX, with_exposed_provenance_mut(from_end(1)), null_mut())
                };
                0
            }
            Effect::Waits => {
                real();
                code as usize
            }
            _ => code as usize,
        };
    }
    let touched = match name {
        "clEnqueueMemcpyINTEL" => &words[2..4],
        "clEnqueueMemFillINTEL" => &words[1..2],
        _ => &[],
    };
    if !touched.is_empty() {
        // SAFETY: both functions take the queue first.
        unsafe { roots::check_reach(name, with_exposed_provenance_mut(words[0]), touched) };
    }
    let result = real();
    let has_failed = match effect {
        Effect::Creates(_) | Effect::Maps | Effect::AllocatesSvm => result == 0,
        _ => result as cl_int != CL_SUCCESS,
    };
    if has_failed {
        LEDGER.log_launch(|| format!("refused {name}"));
    }
    // SAFETY: the parameter is null, or the place where the driver has put an event.
    let event =
        |n| unsafe { with_exposed_provenance_mut::<usize>(from_end(n)).as_ref() }.map_or(0, |event| *event);
    match effect {
        Effect::Creates(kind) => made(result, kind),
        Effect::AllocatesSvm => made(result, "svm"),
        Effect::Enqueues if result as cl_int == CL_SUCCESS => made(event(1), "event"),
        Effect::Maps if result != 0 => made(event(2), "event"),
        Effect::Retains => {
            OBJECTS.lock().entry(words[0]).and_modify(|(_, references)| *references += 1);
        }
        _ => {}
    }
    result
}

/// The address of a function that watches the one at `$real`, whose parameters are named by `$word`s.
macro_rules! watched {
    ($name:ident($($word:ident)*), $effect:expr, $real:expr) => {{
        static REAL: AtomicPtr<c_void> = AtomicPtr::new(null_mut());
        unsafe extern "C" fn watcher($($word: usize),*) -> usize {
            // SAFETY: the real function has these parameters, and the application's arguments suit it.
            unsafe {
                type Function = unsafe extern "C" fn($($word: usize),*) -> usize;
                let real = transmute::<*mut c_void, Function>(REAL.load(Relaxed));
                watch(stringify!($name), $effect, &[$($word),*], || real($($word),*))
            }
        }
        REAL.store($real, Relaxed);
        watcher as *mut c_void
    }};
}

/// The function that gives extension functions before this module watches them.
static FIND: OnceLock<Option<unsafe extern "C" fn(cl_platform_id, *const c_char) -> *mut c_void>> =
    OnceLock::new();

unsafe extern "C" fn find(platform: cl_platform_id, name: *const c_char) -> *mut c_void {
    let find = FIND.wait().expect("the loader has this function");
    // SAFETY: the application passes what OpenCL specifies.
    unsafe { extension(&CStr::from_ptr(name).to_string_lossy(), find(platform, name)) }
}

pub fn install(table: &mut cl_icd_dispatch) {
    FIND.get_or_init(|| table.clGetExtensionFunctionAddressForPlatform.replace(find));
    macro_rules! watch_all {
        ($($effect:expr => $($name:ident $words:tt)+;)*) => {$($({
            let slot = (&raw mut table.$name).cast::<*mut c_void>();
            // SAFETY: each entry of the table is the address of a function.
            unsafe { *slot = watched!($name $words, $effect, *slot) };
        })+)*};
    }
    watch_all! {
        Effect::Creates("context") => clCreateContext(a b c d e f);
        Effect::Creates("queue") => clCreateCommandQueue(a b c d) clCreateCommandQueueWithProperties(a b c d);
        Effect::Creates("buffer") => clCreateBuffer(a b c d e) clCreateSubBuffer(a b c d e);
        Effect::Creates("image") => clCreateImage(a b c d e f);
        Effect::Creates("sampler") => clCreateSampler(a b c d e);
        Effect::Creates("program") => clCreateProgramWithIL(a b c d) clCreateProgramWithBinary(a b c d e f g)
            clLinkProgram(a b c d e f g h i);
        Effect::Creates("kernel") => clCreateKernel(a b c);
        Effect::Creates("event") => clCreateUserEvent(a b);
        Effect::AllocatesSvm => clSVMAlloc(a b c d);
        Effect::Maps => clEnqueueMapBuffer(a b c d e f g h i j);
        Effect::Enqueues => clEnqueueNDRangeKernel(a b c d e f g h i)
            clEnqueueMarkerWithWaitList(a b c d) clEnqueueBarrierWithWaitList(a b c d)
            clEnqueueReadBuffer(a b c d e f g h i) clEnqueueWriteBuffer(a b c d e f g h i)
            clEnqueueCopyBuffer(a b c d e f g h i) clEnqueueFillBuffer(a b c d e f g h i)
            clEnqueueReadBufferRect(a b c d e f g h i j k l m n)
            clEnqueueWriteBufferRect(a b c d e f g h i j k l m n)
            clEnqueueCopyBufferRect(a b c d e f g h i j k l m) clEnqueueUnmapMemObject(a b c d e f)
            clEnqueueReadImage(a b c d e f g h i j k) clEnqueueWriteImage(a b c d e f g h i j k)
            clEnqueueCopyImage(a b c d e f g h i) clEnqueueSVMMemcpy(a b c d e f g h)
            clEnqueueSVMMemFill(a b c d e f g h);
        Effect::Waits => clFinish(a) clWaitForEvents(a b);
        Effect::Retains => clRetainContext(a) clRetainCommandQueue(a) clRetainMemObject(a) clRetainSampler(a)
            clRetainProgram(a) clRetainKernel(a) clRetainEvent(a);
        Effect::Releases(0) => clReleaseContext(a) clReleaseCommandQueue(a) clReleaseMemObject(a)
            clReleaseSampler(a) clReleaseProgram(a) clReleaseKernel(a) clReleaseEvent(a);
        Effect::Releases(1) => clSVMFree(a b);
        Effect::None => clGetPlatformIDs(a b c) clGetPlatformInfo(a b c d e) clGetDeviceIDs(a b c d e)
            clGetDeviceInfo(a b c d e) clCreateSubDevices(a b c d e) clGetDeviceAndHostTimer(a b c)
            clGetContextInfo(a b c d e) clGetCommandQueueInfo(a b c d e) clGetMemObjectInfo(a b c d e)
            clFlush(a) clBuildProgram(a b c d e f) clCompileProgram(a b c d e f g h i)
            clSetProgramSpecializationConstant(a b c d) clGetProgramInfo(a b c d e)
            clGetProgramBuildInfo(a b c d e f) clSetKernelArg(a b c d) clSetKernelArgSVMPointer(a b c)
            clSetKernelExecInfo(a b c d) clGetKernelInfo(a b c d e) clGetKernelWorkGroupInfo(a b c d e f)
            clGetKernelSubGroupInfo(a b c d e f g h) clGetEventInfo(a b c d e)
            clGetEventProfilingInfo(a b c d e) clSetEventCallback(a b c d);
    }
}

/// What the application gets for the real driver's extension function: null if `HIDE` names it.
fn extension(name: &str, real: *mut c_void) -> *mut c_void {
    if real.is_null() || LEDGER.knobs.list("HIDE").iter().any(|hidden| hidden == name) {
        return null_mut();
    }
    macro_rules! watch_one {
        ($($effect:expr => $($name:ident $words:tt)+;)*) => {
            match name {
                $($(stringify!($name) => watched!($name $words, $effect, real),)+)*
                _ => real,
            }
        };
    }
    watch_one! {
        Effect::Creates("host") => clHostMemAllocINTEL(a b c d e);
        Effect::Creates("device") => clDeviceMemAllocINTEL(a b c d e f);
        Effect::Creates("shared") => clSharedMemAllocINTEL(a b c d e f);
        Effect::Creates("graph") => clCreateCommandBufferKHR(a b c d);
        Effect::Enqueues => clEnqueueMemcpyINTEL(a b c d e f g h) clEnqueueMemFillINTEL(a b c d e f g h)
            clEnqueueMigrateMemINTEL(a b c d e f g) clEnqueueCommandBufferKHR(a b c d e f);
        Effect::Releases(0) => clReleaseCommandBufferKHR(a);
        Effect::Releases(1) => clMemFreeINTEL(a b);
        Effect::None => clSetKernelArgMemPointerINTEL(a b c) clGetMemAllocInfoINTEL(a b c d e f)
            clFinalizeCommandBufferKHR(a) clCommandNDRangeKernelKHR(a b c d e f g h i j k l);
    }
}
