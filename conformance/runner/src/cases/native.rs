//! Native handles and native commands. No driver is called here: a handle proves itself by being imported
//! again, and the two objects must then be one.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use ferrule_abi::*;
use ferrule_kernels::host_kernels::IOTA;
use ferrule_kernels::programs;

use super::case::Case;
use super::context::count_call;
use super::features::Feature;
use super::graph::{GRAPHS, ORDERED, PLAIN, copy_node, graph};
use super::helpers::{assert_same, cases};
use super::image::{self, FLOATS, IMAGES, Sampling, square, texels};
use crate::api::{
    Arg, Call, Device, Event, Graph, Handle, IN_ORDER, Kernel, Launch, Mem, Null, OUT_OF_ORDER, Owned, Pass,
    Queue, Sampler, Test, Usm, barrier, call, copy, counting, made, marker, opaque, query, slot,
    urCommandBufferAppendNativeCommandExp, urCommandBufferGetNativeHandleExp,
    urContextCreateWithNativeHandle, urContextGetNativeHandle, urDeviceCreateWithNativeHandle,
    urDeviceGetNativeHandle, urEnqueueNativeCommandExp, urEventCreateWithNativeHandle,
    urEventGetNativeHandle, urKernelCreateWithNativeHandle, urKernelGetNativeHandle,
    urMemBufferCreateWithNativeHandle, urMemGetNativeHandle, urMemImageCreateWithNativeHandle,
    urPlatformCreateWithNativeHandle, urPlatformGetNativeHandle, urProgramCreateWithNativeHandle,
    urProgramGetNativeHandle, urQueueCreateWithNativeHandle, urQueueGetNativeHandle,
    urSamplerCreateWithNativeHandle, urSamplerGetNativeHandle, word,
};

pub const CASES: &[Case] = cases![
    platform_comes_back_the_same.needs(&PLATFORMS),
    device_comes_back_the_same.needs(&DEVICES),
    context_is_shared.needs(&CONTEXTS),
    queue_keeps_one_ordered_stream.needs(&QUEUES),
    event_is_shared.needs(&EVENTS),
    buffer_is_shared.needs(&BUFFERS),
    program_is_shared.needs(&PROGRAMS),
    kernel_is_shared.needs(&KERNELS),
    image_and_sampler_are_shared.needs(&NATIVE_IMAGES),
    command_runs_in_its_place.needs(&COMMANDS),
    command_is_recorded_in_a_graph.needs(&GRAPH_COMMANDS),
];

/// The backends that have each kind of native object, and can import it.
const WHOLE: &[ur_backend_t] = &[UR_BACKEND_OPENCL, UR_BACKEND_LEVEL_ZERO];
const WITH_A_DRIVER: &[ur_backend_t] =
    &[UR_BACKEND_OPENCL, UR_BACKEND_LEVEL_ZERO, UR_BACKEND_CUDA, UR_BACKEND_HIP];

/// A translated program is no object of the driver's, so a run with translated kernels demands no handle.
fn must_have(t: &Test, backends: &[ur_backend_t]) -> bool {
    t.target == t.preferred && backends.iter().any(|backend| t.backend == *backend)
}

/// There is no query for these: the export itself says. But some backends are known to have them.
macro_rules! handles {
    ($($feature:ident = $name:literal in $backends:expr, |$t:ident| $export:expr;)+) => {$(
        static $feature: Feature =
            Feature::new($name, |$t| $export.is_some(), |t| assert!(!must_have(t, $backends), "no {}", $name));
    )+};
}

handles! {
    PLATFORMS = "native platforms" in WHOLE, |t| export(call!(urPlatformGetNativeHandle { hPlatform: t.platform }));
    DEVICES = "native devices" in WITH_A_DRIVER, |t| native_device(t.device);
    CONTEXTS = "native contexts" in &[UR_BACKEND_OPENCL, UR_BACKEND_LEVEL_ZERO, UR_BACKEND_CUDA], |t| native_context(t);
    QUEUES = "native queues" in WITH_A_DRIVER, |t| native_queue(t.queue().0);
    EVENTS = "native events" in WITH_A_DRIVER, |t| native_event(&t.queue().submit(marker(), &[]));
    BUFFERS = "native buffers" in WITH_A_DRIVER, |t| native_memory(t, &t.buffer(&[0_u32]));
    PROGRAMS = "native programs" in WITH_A_DRIVER, |t| native_program(t);
    KERNELS = "native kernels" in WHOLE, |t| export(call!(urKernelGetNativeHandle { hKernel: &t.kernel(&IOTA) }));
    NATIVE_IMAGES = "native images" in &[],
        |t| IMAGES.is_in(t).then(|| native_memory(t, &image::image(t, &square(), &texels(16)))).flatten();
    GRAPH_COMMANDS = "native commands in command buffers" in &[],
        |t| GRAPHS.is_in(t).then(|| native_graph(&graph(t, PLAIN))).flatten();
}

static COMMANDS: Feature = Feature::new(
    "native commands",
    |t| t.says(UR_DEVICE_INFO_ENQUEUE_NATIVE_COMMAND_SUPPORT_EXP),
    |t| t.queue().on(command(&|_| ())).unsupported(),
);

fn with_last<T: 'static, C: Call>(mut call: C, out: &Cell<T>) -> C {
    let last = call.params().last().map(|param| param.name).unwrap();
    call.with(last, out.as_ptr())
}

/// The handle that an export call writes to its last argument, unless the backend has no such thing.
#[track_caller]
fn export(call: impl Call) -> Option<ur_native_handle_t> {
    let handle = slot();
    let call = with_last(call, &handle);
    call.ok_if_supported().then(|| {
        let first = handle.get();
        call.strict().ok();
        assert_eq!(handle.get(), first, "{} gave two handles for one object", call.name());
        first
    })
}

/// Imports an object that stays its first owner's.
#[track_caller]
fn import<H: Handle + 'static>(call: impl Call) -> Owned<H> {
    Owned::new(|out| with_last(call, out).strict())
}

/// As `import`, for the kinds that only some backends can import.
#[track_caller]
fn try_import<H: Handle + 'static>(t: &Test, call: impl Call) -> Option<Owned<H>> {
    if must_have(t, WHOLE) {
        return Some(import(call));
    }
    let object = slot::<H>();
    with_last(call, &object).strict().ok_if_supported().then(|| Owned(object.get()))
}

fn native_device(device: ur_device_handle_t) -> Option<usize> {
    export(call!(urDeviceGetNativeHandle { hDevice: device }))
}

fn native_context(t: &Test) -> Option<usize> {
    export(t.at(urContextGetNativeHandle::default()))
}

fn native_queue(queue: ur_queue_handle_t) -> Option<usize> {
    export(call!(urQueueGetNativeHandle { hQueue: queue }))
}

fn native_event(event: &Event) -> Option<usize> {
    export(call!(urEventGetNativeHandle { hEvent: event }))
}

fn native_memory(t: &Test, memory: &Mem) -> Option<usize> {
    export(call!(urMemGetNativeHandle { hMem: memory, hDevice: t.device }))
}

fn native_program(t: &Test) -> Option<usize> {
    export(call!(urProgramGetNativeHandle { hProgram: &t.program(&programs::BASIC) }))
}

fn native_graph(graph: &Graph) -> Option<usize> {
    export(graph.on(urCommandBufferGetNativeHandleExp::default()))
}

fn platform_comes_back_the_same(t: &Test) {
    let native = export(call!(urPlatformGetNativeHandle { hPlatform: t.platform })).unwrap();
    let create = call!(urPlatformCreateWithNativeHandle { hNativePlatform: native, hAdapter: t.adapter });
    let platform: ur_platform_handle_t = made(|out| with_last(create, out).strict());
    assert_eq!(platform, t.platform);
}

fn device_comes_back_the_same(t: &Test) {
    let native = native_device(t.device).unwrap();
    let device: Device =
        import(call!(urDeviceCreateWithNativeHandle { hNativeDevice: native, hAdapter: t.adapter }));
    // A sub-device may share its parent's handle.
    let is_root = t.info::<ur_device_handle_t>(UR_DEVICE_INFO_PARENT_DEVICE).is_null();
    assert!(device.0 == t.device || !is_root && native_device(device.0) == Some(native));
}

fn context_is_shared(t: &Test) {
    let (native, devices) = (native_context(t).unwrap(), [t.device]);
    let bare = call!(urContextCreateWithNativeHandle { hNativeContext: native, hAdapter: t.adapter });
    // libsycl names no devices on OpenCL.
    let full = call!(urContextCreateWithNativeHandle { numDevices: 1, phDevices: &devices, ..bare });
    if let Some(context) =
        try_import::<ur_context_handle_t>(t, if t.backend == UR_BACKEND_OPENCL { bare } else { full })
    {
        query(&context, UR_CONTEXT_INFO_DEVICES).is(t.device);
        let imported = t.on(t.device, context);
        assert_eq!(native_context(&imported), Some(native));
        assert_eq!(imported.queue().read_buffer::<u32>(&imported.buffer(&[1_u32, 2])), [1, 2]);
    }
    t.check_usable(&t.queue());
}

/// Another queue object on a queue's own stream.
fn reimport(t: &Test, queue: &Queue) -> Queue {
    // On Level Zero this says whether the handle is an immediate command list.
    let is_immediate = Cell::new(0_i32);
    let stype = UR_STRUCTURE_TYPE_QUEUE_NATIVE_DESC;
    let desc = Cell::new(call!(ur_queue_native_desc_t { stype, pNativeData: opaque(&is_immediate) }));
    let native: usize =
        made(|out| call!(urQueueGetNativeHandle { hQueue: queue, pDesc: &desc, phNativeQueue: out }));
    let stype = UR_STRUCTURE_TYPE_QUEUE_NATIVE_PROPERTIES;
    let properties = call!(ur_queue_native_properties_t { stype, pNext: opaque(&desc) });
    import(t.at(call!(urQueueCreateWithNativeHandle { hNativeQueue: native, pProperties: &properties })))
}

/// Work that triples the first word into the second, and then slowly writes 5 to the third.
fn native_work(t: &Test, data: &Usm) -> [Launch; 2] {
    [t.mix(Arg::Pointer(data.at(1)), data, 0, 1), t.slow_write(Arg::Pointer(data.at(2)), 5)]
}

fn queue_keeps_one_ordered_stream(t: &Test) {
    for flags in [IN_ORDER, OUT_OF_ORDER] {
        let queue = t.queue_with(flags);
        let (stream, imported) = (native_queue(queue.0), reimport(t, &queue));
        query(&imported, UR_QUEUE_INFO_DEVICE).is(t.device);
        for _ in 0..3 {
            let data = t.zeros::<u32>(3);
            queue.push(&t.slow_write(&data, 7));
            if flags == OUT_OF_ORDER {
                queue.push(barrier());
            }
            assert_eq!(native_queue(queue.0), stream, "the stream wandered");
            native_work(t, &data).iter().for_each(|launch| imported.push(launch));
            queue.finish();
            assert_eq!(t.read(&data), [7, 21, 5], "with queue flags {flags}");
        }
        drop(imported);
        t.check_usable(&queue);
    }
}

fn event_is_shared(t: &Test) {
    let (writer, reader, data) = (t.queue(), t.queue(), t.zeros::<u32>(2));
    let import = |native: usize| -> Event {
        import(t.at(call!(urEventCreateWithNativeHandle { hNativeEvent: native })))
    };
    let event = writer.submit(&t.slow_write(&data, 7), &[]);
    let imported = import(native_event(&event).unwrap());
    query(&imported, UR_EVENT_INFO_CONTEXT).is(t.context.0);
    reader.submit(copy(data.at(1), &data, 4), &[&imported]);
    assert_eq!(reader.read(&data), [7, 7]);
    assert!(imported.is_complete());
    drop(imported);
    event.wait();

    // This is what libsycl does for a default-constructed event.
    let nothing = import(0);
    nothing.wait();
    assert!(nothing.is_complete());
}

fn buffer_is_shared(t: &Test) {
    let (queue, buffer) = (t.queue(), t.buffer(&counting(0, 64)));
    let native = native_memory(t, &buffer).unwrap();
    if t.backend != UR_BACKEND_OPENCL {
        let address = std::ptr::with_exposed_provenance_mut(native);
        assert_eq!(queue.read_at::<u32>(address, 64), counting(0, 64), "the handle is a device pointer");
    }
    let create = t.at(call!(urMemBufferCreateWithNativeHandle { hNativeMem: native }));
    if let Some(imported) = try_import::<ur_mem_handle_t>(t, create) {
        query(&imported, UR_MEM_INFO_SIZE).is(256_usize);
        query(&imported, UR_MEM_INFO_CONTEXT).is(t.context.0);
        queue.run(&t.iota(&imported, 5, 64));
        drop(imported);
        assert_eq!(queue.read_buffer::<u32>(&buffer), counting(5, 64));
    }
}

fn check_iota(t: &Test, kernel: Kernel) {
    let out = t.zeros::<u32>(8);
    t.queue().run(&Launch::new(kernel, &[(&out).into(), word(3)], &[8]));
    assert_eq!(t.read(&out), counting(3, 8));
}

fn program_is_shared(t: &Test) {
    let create = t.at(call!(urProgramCreateWithNativeHandle { hNativeProgram: native_program(t).unwrap() }));
    if let Some(imported) = try_import::<ur_program_handle_t>(t, create) {
        query(&imported, UR_PROGRAM_INFO_DEVICES).is(t.device);
        check_iota(t, imported.kernel(&IOTA));
    }
    check_iota(t, t.kernel(&IOTA));
}

fn kernel_is_shared(t: &Test) {
    let (kernel, program) = (t.kernel(&IOTA), t.program(&programs::BASIC));
    let native = export(call!(urKernelGetNativeHandle { hKernel: &kernel })).unwrap();
    // libsycl names no program on OpenCL.
    let program = if t.backend == UR_BACKEND_OPENCL { std::ptr::null_mut() } else { program.0 };
    let create = t.at(call!(urKernelCreateWithNativeHandle { hNativeKernel: native, hProgram: program }));
    if let Some(imported) = try_import::<ur_kernel_handle_t>(t, create) {
        query(&imported, UR_KERNEL_INFO_CONTEXT).is(t.context.0);
        assert!(!query(&imported, UR_KERNEL_INFO_PROGRAM).value::<ur_program_handle_t>().is_null());
        assert_eq!(query(&imported, UR_KERNEL_INFO_FUNCTION_NAME).text(), IOTA.name.to_str().unwrap());
        check_iota(t, imported);
    }
    check_iota(t, kernel);
}

fn image_and_sampler_are_shared(t: &Test) {
    let desc = square();
    let original = image::image(t, &desc, &texels(16));
    let native = native_memory(t, &original).unwrap();
    let create = call!(urMemImageCreateWithNativeHandle {
        hNativeMem: native,
        pImageFormat: &FLOATS,
        pImageDesc: &desc
    });
    if let Some(imported) = try_import(t, t.at(create)) {
        assert_same(&image::read(&t.queue(), &imported, [4, 4, 1]), &texels(16), "the imported image");
    }

    let desc = Sampling::all()[1].desc;
    let (sampler, imported) = (image::sampler(t, &desc), slot());
    let Some(native) = export(call!(urSamplerGetNativeHandle { hSampler: &sampler })) else { return };
    // Only OpenCL can ask a sampler what it is.
    if t.at(call!(urSamplerCreateWithNativeHandle { hNativeSampler: native, phSampler: &imported }))
        .strict()
        .ok_if_supported()
    {
        let imported: Sampler = Owned(imported.get());
        query(&imported, UR_SAMPLER_INFO_FILTER_MODE).is(desc.filterMode);
    }
}

fn command<F: Fn(ur_queue_handle_t)>(work: &F) -> urEnqueueNativeCommandExp {
    unsafe extern "C" fn run<F: Fn(ur_queue_handle_t)>(queue: ur_queue_handle_t, work: *mut c_void) {
        // SAFETY: the user data is the closure.
        unsafe { (*work.cast::<F>())(queue) }
    }
    urEnqueueNativeCommandExp { pfnNativeEnqueue: Some(run::<F>), data: opaque(work), ..Default::default() }
}

fn command_runs_in_its_place(t: &Test) {
    for flags in [IN_ORDER, OUT_OF_ORDER] {
        let (writer, queue, data, calls) = (t.queue(), t.queue_with(flags), t.zeros::<u32>(3), Cell::new(0));
        let (stream, imported, launches) =
            (native_queue(queue.0), reimport(t, &queue), native_work(t, &data));
        let work = |queue| {
            calls.set(calls.get() + 1);
            assert_eq!(native_queue(queue), stream, "the stream wandered");
            launches.iter().for_each(|launch| imported.push(launch));
        };
        queue.on(command(&work)).strict();
        let done = queue.submit(command(&work), &[&writer.submit(&t.slow_write(&data, 7), &[])]);
        done.wait();
        assert_eq!((t.read(&data), calls.get()), (vec![7, 21, 5], 1), "with queue flags {flags}");
        query(&done, UR_EVENT_INFO_COMMAND_TYPE).is_member(UR_COMMAND_ENQUEUE_NATIVE_EXP);
    }
}

fn command_is_recorded_in_a_graph(t: &Test) {
    let (queue, parent, data, calls) = (t.queue(), graph(t, PLAIN), t.zeros::<u32>(2), AtomicU32::new(0));
    // As libsycl does, where the device has sub-graphs.
    let child = t.says(UR_DEVICE_INFO_COMMAND_BUFFER_SUBGRAPH_SUPPORT_EXP).then(|| graph(t, ORDERED));
    native_graph(child.as_ref().unwrap_or(&parent)).unwrap();
    let append = urCommandBufferAppendNativeCommandExp {
        pfnNativeCommand: Some(count_call),
        pData: opaque(&calls),
        hChildCommandBuffer: child.as_ref().map_or(Null.pass(), |child| child.0),
        ..Default::default()
    };
    let slow = parent.append(t.slow_write(&data, 7).node(), &[]);
    let native = parent.append(parent.on(append).strict(), &[slow]);
    parent.append(copy_node(data.at(1), data.at(0), 4), &[native]);
    parent.finalize();
    (0..2).for_each(|_| queue.push(&parent));
    assert_eq!((queue.read(&data), calls.load(SeqCst)), (vec![7, 7], 1));
}
