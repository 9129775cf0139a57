//! The exports that the CUDA driver and the HIP runtime both have, with the same meaning.

/// Declares them. The caller has a `GPU`, and a macro `symbol!` that picks one of two names.
#[macro_export]
macro_rules! shared_exports {
    () => {
        const _: () = {
        use $crate::gpu::array::Descriptor;
        use $crate::gpu::copy::Fill;
        use $crate::gpu::ffi::{In, Out};
        use $crate::gpu::ipc::IpcHandle;
        use $crate::gpu::launch::Geometry;
        use $crate::gpu::memory::Kind;
        use $crate::gpu::{Access, Error, Handle, Location, Properties};

        #[unsafe(export_name = symbol!(cuInit hipInit))]
        extern "C" fn init(flags: u32) -> i32 {
            Error::code(GPU.init(symbol!(cuInit hipInit), flags))
        }

        #[unsafe(export_name = symbol!(cuGetErrorName hipDrvGetErrorName))]
        extern "C" fn error_name(code: i32, name: Out<*const u8>) -> i32 {
            Error::code(Error(code).name(GPU.vendor()).and_then(|text| name.set(text.as_ptr().cast())))
        }

        #[unsafe(export_name = symbol!(cuGetErrorString hipDrvGetErrorString))]
        extern "C" fn error_text(code: i32, words: Out<*const u8>) -> i32 {
            Error::code(Error(code).text().and_then(|text| words.set(text.as_ptr().cast())))
        }

        #[unsafe(export_name = symbol!(cuThreadExchangeStreamCaptureMode hipThreadExchangeStreamCaptureMode))]
        extern "C" fn exchange_capture_mode(mode: Out<u32>) -> i32 {
            Error::code(mode.get().and_then(|new| mode.set($crate::gpu::exchange_capture_mode(new))))
        }

        $crate::exports! { |call|
            Does cuDeviceGetCount | hipGetDeviceCount(count: Out<i32>) { count.set(call.shape.devices as i32) }
            Does cuDeviceGet | hipDeviceGet(device: Out<i32>, ordinal: i32) { device.set(call.device(ordinal)? as i32) }
            Does cuDeviceGetName | hipDeviceGetName(name: Out<u8>, length: u32, device: i32) {
                name.set_text(length as usize, &format!("{} {}", call.shape.name, call.device(device)?)).map(drop)
            }
            Does cuDeviceTotalMem_v2 | hipDeviceTotalMem(bytes: Out<usize>, device: i32) {
                call.device(device).and_then(|_| bytes.set(call.shape.memory))
            }
            Does cuDeviceGetPCIBusId | hipDeviceGetPCIBusId(address: Out<u8>, length: u32, device: i32) {
                let bus = call.shape.first_bus + call.device(device)?;
                address.set_text(length as usize, &format!("0000:{bus:02X}:00.0")).map(drop)
            }
            Does cuDeviceGetUuid_v2 | hipDeviceGetUuid(uuid: Out<[u8; 16]>, device: i32) {
                uuid.set([(call.shape.first_bus + call.device(device)?) as u8; 16])
            }

            Does cuCtxGetStreamPriorityRange | hipDeviceGetStreamPriorityRange(least: Out<i32>, greatest: Out<i32>) {
                call.current()?;
                least.offer(*call.shape.priorities.end());
                greatest.offer(*call.shape.priorities.start());
                Ok(())
            }
            Makes cuStreamCreateWithPriority | hipStreamCreateWithPriority(stream: Out<Handle>, flags: u32, _priority: i32) {
                let context = call.context()?;
                stream.set(call.create_stream(context, flags)?)
            }
            Ends cuStreamDestroy_v2 | hipStreamDestroy(stream: Handle) { call.destroy_stream(stream) }
            Does cuStreamGetFlags | hipStreamGetFlags(stream: Handle, flags: Out<u32>) { flags.set(call.stream_flags(stream)?) }
            Does cuStreamQuery | hipStreamQuery(stream: Handle) { call.query_stream(stream) }
            Ends cuStreamSynchronize | hipStreamSynchronize(stream: Handle) { call.synchronize_stream(stream) }
            Ends cuCtxSynchronize | hipDeviceSynchronize() { call.synchronize_device() }
            Does cuStreamWaitEvent | hipStreamWaitEvent(stream: Handle, event: Handle, flags: u32) {
                call.wait_event(stream, event, flags)
            }
            Does cuLaunchHostFunc | hipLaunchHostFunc(stream: Handle, function: Option<extern "C" fn(usize)>, data: usize) {
                call.call_host(stream, function, data)
            }

            Makes cuEventCreate | hipEventCreateWithFlags(event: Out<Handle>, flags: u32) { event.set(call.create_event(flags)?) }
            Ends cuEventDestroy_v2 | hipEventDestroy(event: Handle) { call.destroy_event(event) }
            Does cuEventRecord | hipEventRecord(event: Handle, stream: Handle) { call.record_event(event, stream) }
            Does cuEventQuery | hipEventQuery(event: Handle) { call.query_event(event) }
            Ends cuEventSynchronize | hipEventSynchronize(event: Handle) { call.synchronize_event(event) }
            Does cuEventElapsedTime | hipEventElapsedTime(milliseconds: Out<f32>, start: Handle, end: Handle) {
                milliseconds.set(call.elapsed(start, end)?)
            }

            Does cuMemGetInfo_v2 | hipMemGetInfo(free: Out<usize>, total: Out<usize>) {
                call.free_and_total().map(|bytes| (free.offer(bytes.0), total.offer(bytes.1))).map(drop)
            }
            Makes cuMemAlloc_v2 | hipMalloc(address: Out<usize>, size: usize) { address.set(call.allocate(Kind::Device, size)?) }
            Makes cuMemAllocManaged | hipMallocManaged(address: Out<usize>, size: usize, flags: u32) {
                Error::INVALID_VALUE.unless(flags == 1 || flags == 2)?;
                address.set(call.allocate(Kind::Managed, size)?)
            }
            Ends cuMemFree_v2 | hipFree(address: usize) { call.free(address, &[Kind::Device, Kind::Managed]) }
            Ends cuMemFreeHost | hipHostFree(address: usize) { call.free(address, &[Kind::Pinned]) }
            Makes cuMemHostRegister_v2 | hipHostRegister(address: usize, size: usize, flags: u32) {
                Error::INVALID_VALUE.unless(flags < 16)?;
                call.register(address, size)
            }
            Ends cuMemHostUnregister | hipHostUnregister(address: usize) { call.unregister(address) }
            Does cuIpcGetMemHandle | hipIpcGetMemHandle(handle: Out<IpcHandle>, address: usize) {
                handle.set(call.export(address)?)
            }
            Makes cuIpcOpenMemHandle_v2 | hipIpcOpenMemHandle(address: Out<usize>, handle: IpcHandle, flags: u32) {
                address.set(call.open(handle, flags)?)
            }
            Ends cuIpcCloseMemHandle | hipIpcCloseMemHandle(address: usize) { call.close(address) }
            Does cuMemGetAddressRange_v2 | hipMemGetAddressRange(base: Out<usize>, size: Out<usize>, address: usize) {
                call.context()?;
                let memory = call.find(address).ok_or(Error::NOT_FOUND)?;
                base.offer(memory.base);
                size.offer(memory.size);
                Ok(())
            }
            Does cuMemAdvise | hipMemAdvise(address: usize, size: usize, advice: i32, device: i32) {
                call.take_advice(address, size, advice, device)
            }
            Does cuMemsetD8Async | hipMemsetD8Async(address: usize, value: u8, count: usize, stream: Handle) {
                call.fill(stream, Fill { address, value: value.into(), element: 1, count })
            }
            Does cuMemsetD16Async | hipMemsetD16Async(address: usize, value: u16, count: usize, stream: Handle) {
                call.fill(stream, Fill { address, value: value.into(), element: 2, count })
            }
            Does cuMemsetD32Async | hipMemsetD32Async(address: usize, value: u32, count: usize, stream: Handle) {
                call.fill(stream, Fill { address, value, element: 4, count })
            }

            Ends cuModuleUnload | hipModuleUnload(module: Handle) { call.unload_module(module) }
            Does cuModuleGetFunction | hipModuleGetFunction(function: Out<Handle>, module: Handle, name: In<u8>) {
                call.current()?;
                function.set(call.find_function(module, name.c_str()?)?)
            }
            Does cuModuleGetGlobal_v2 | hipModuleGetGlobal(address: Out<usize>, size: Out<usize>, module: Handle, name: In<u8>) {
                call.current()?;
                let global = call.find_global(module, name.c_str()?)?;
                address.offer(global.0);
                size.offer(global.1);
                Ok(())
            }
            Does cuFuncGetAttribute | hipFuncGetAttribute(value: Out<u32>, attribute: i32, function: Handle) {
                call.check_current_for(function)?;
                value.set(call.function_attribute(function, attribute)?)
            }
            Does cuOccupancyMaxActiveBlocksPerMultiprocessor | hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
                blocks: Out<u32>, function: Handle, threads: u32, shared: usize,
            ) {
                call.check_current_for(function)?;
                blocks.set(call.occupancy(function, threads, shared)?)
            }
            Makes cuLaunchKernel | hipModuleLaunchKernel(
                function: Handle, grid_x: u32, grid_y: u32, grid_z: u32, x: u32, y: u32, z: u32, shared: u32,
                stream: Handle, parameters: In<In<u8>>, extra: usize,
            ) {
                Error::NOT_SUPPORTED.unless(extra == 0)?;
                let geometry = Geometry { grid: [grid_x, grid_y, grid_z], block: [x, y, z], shared, ..Geometry::default() };
                call.launch(function, geometry, stream, parameters)
            }
            Makes cuLaunchCooperativeKernel | hipModuleLaunchCooperativeKernel(
                function: Handle, grid_x: u32, grid_y: u32, grid_z: u32, x: u32, y: u32, z: u32, shared: u32,
                stream: Handle, parameters: In<In<u8>>,
            ) {
                call.refuse_hip_capture(stream)?;
                let (grid, block) = ([grid_x, grid_y, grid_z], [x, y, z]);
                call.launch(function, Geometry { grid, block, shared, cooperative: true, cluster: None }, stream, parameters)
            }
            Does cuMemPrefetchAsync | hipMemPrefetchAsync(address: usize, size: usize, device: i32, stream: Handle) {
                call.refuse_hip_capture(stream)?;
                call.prefetch(address, size, device, stream)
            }

            Makes cuStreamBeginCapture_v2 | hipStreamBeginCapture(stream: Handle, mode: u32) {
                Error::INVALID_VALUE.unless(mode <= 2)?;
                call.begin_capture(stream, mode)
            }
            Ends cuStreamEndCapture | hipStreamEndCapture(stream: Handle, graph: Out<Handle>) {
                graph.set(call.end_capture(stream)?)
            }
            Does cuStreamIsCapturing | hipStreamIsCapturing(stream: Handle, status: Out<i32>) {
                call.stream_context(stream)?;
                status.set(call.capture_of(stream).is_some().into())
            }
            Makes cuGraphCreate | hipGraphCreate(graph: Out<Handle>, flags: u32) { graph.set(call.create_graph(flags)?) }
            Ends cuGraphDestroy | hipGraphDestroy(graph: Handle) { call.destroy_graph(graph) }
            Does cuGraphAddEmptyNode | hipGraphAddEmptyNode(node: Out<Handle>, graph: Handle, after: In<Handle>, count: usize) {
                node.set(call.add_empty(graph, after.slice(count)?)?)
            }
            Does cuGraphAddChildGraphNode | hipGraphAddChildGraphNode(
                node: Out<Handle>, graph: Handle, after: In<Handle>, count: usize, child: Handle,
            ) {
                node.set(call.add_child(graph, after.slice(count)?, child)?)
            }
            Makes cuGraphInstantiateWithFlags | hipGraphInstantiateWithFlags(executable: Out<Handle>, graph: Handle, _flags: u64) {
                executable.set(call.instantiate(graph)?)
            }
            Does cuGraphLaunch | hipGraphLaunch(executable: Handle, stream: Handle) { call.launch_graph(executable, stream) }
            Ends cuGraphExecDestroy | hipGraphExecDestroy(executable: Handle) { call.destroy_executable(executable) }

            Makes cuArray3DCreate_v2 | hipArray3DCreate(array: Out<Handle>, descriptor: In<Descriptor>) {
                array.set(call.create_array(*descriptor.get()?)?)
            }
            Ends cuArrayDestroy | hipArrayDestroy(array: Handle) { call.destroy_array(array) }

            Does cuMemGetAllocationGranularity | hipMemGetAllocationGranularity(bytes: Out<usize>, properties: In<Properties>, which: u32) {
                Error::INVALID_VALUE.unless(which <= 1)?;
                properties.get()?.device(call).and_then(|_| bytes.set(call.shape.granularity))
            }
            Makes cuMemAddressReserve | hipMemAddressReserve(start: Out<usize>, size: usize, alignment: usize, hint: usize, flags: u64) {
                Error::INVALID_VALUE.unless(flags == 0)?;
                start.set(call.reserve(size, alignment, hint)?)
            }
            Ends cuMemAddressFree | hipMemAddressFree(start: usize, size: usize) { call.unreserve(start, size) }
            Makes cuMemCreate | hipMemCreate(memory: Out<Handle>, size: usize, properties: In<Properties>, flags: u64) {
                Error::INVALID_VALUE.unless(flags == 0)?;
                let device = properties.get()?.device(call)?;
                memory.set(call.create_physical(device, size)?)
            }
            Ends cuMemRelease | hipMemRelease(memory: Handle) { call.release_physical(memory) }
            Makes cuMemMap | hipMemMap(start: usize, size: usize, offset: usize, memory: Handle, flags: u64) {
                Error::INVALID_VALUE.unless(flags == 0)?;
                call.map(start, size, offset, memory)
            }
            Ends cuMemUnmap | hipMemUnmap(start: usize, size: usize) { call.unmap(start, size) }
            Does cuMemSetAccess | hipMemSetAccess(start: usize, size: usize, access: In<Access>, count: usize) {
                Error::INVALID_VALUE.unless(count > 0)?;
                access.slice(count)?.iter().try_for_each(|access| call.set_access(start, size, access))
            }
            Does cuMemGetAccess | hipMemGetAccess(flags: Out<u64>, location: In<Location>, address: usize) {
                flags.set(call.access(address, location.get()?.device(call)?)?.into())
            }
        }
        };
    };
}
