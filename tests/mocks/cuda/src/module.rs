//! Loading, linking and launching.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

use mock_core::gpu::ffi::{In, Out};
use mock_core::gpu::launch::Geometry;
use mock_core::gpu::module::Image;
use mock_core::gpu::{Call, Error, Handle, Result};

use crate::device::architecture;
use crate::{GPU, LEDGER, fatbin, ptx};

const INFO_LOG: i32 = 3;
const ERROR_LOG: i32 = 5;
const OPTIONS: i32 = 34;
const INPUT_PTX: i32 = 1;
const INPUT_FATBIN: i32 = 2;

/// A log buffer among a call's options, and the option that takes the length written.
#[derive(Clone, Copy)]
struct Log(Option<(Out<u8>, Out<usize>)>);

struct Link {
    text: String,
    errors: Log,
}

// SAFETY: the driver's contract keeps a link's options alive, for any thread, until it is destroyed.
unsafe impl Send for Link {}

static LINKS: Mutex<BTreeMap<Handle, Link>> = Mutex::new(BTreeMap::new());

/// `CUlaunchConfig`.
#[repr(C)]
struct LaunchConfig {
    grid: [u32; 3],
    block: [u32; 3],
    shared: u32,
    stream: Handle,
    attributes: In<LaunchAttribute>,
    count: u32,
}

/// `CUDA_KERNEL_NODE_PARAMS_v2`, as far as it matters for a function.
#[repr(C)]
struct KernelNode {
    function: Handle,
    grid: [u32; 3],
    block: [u32; 3],
    shared: u32,
    parameters: In<In<u8>>,
}

/// `CUlaunchAttribute`.
#[repr(C)]
struct LaunchAttribute {
    id: i32,
    padding: u32,
    value: [u32; 16],
}

impl Log {
    /// The error log. Like the driver, it writes the info log, here an empty one, in any case.
    fn from_options(count: u32, options: In<i32>, values: Out<Out<u8>>) -> Result<Self> {
        let options = options.slice(count as usize)?;
        Error::INVALID_VALUE.unless(options.iter().all(|option| (0..OPTIONS).contains(option)))?;
        let value =
            |wanted| options.iter().position(|&option| option == wanted).map(|index| values.at(index));
        let log = |buffer| {
            Self(value(buffer).and_then(|slot| slot.get().ok()).zip(value(buffer + 1).map(Out::cast)))
        };
        log(INFO_LOG).write("");
        Ok(log(ERROR_LOG))
    }

    fn write(self, text: &str) {
        if let Some((buffer, size)) = self.0 {
            size.offer(size.get().and_then(|size| buffer.set_text(size as u32 as usize, text)).unwrap_or(0));
        }
    }

    fn compile(self, text: &str) -> Result<Image> {
        let image = ptx::read(text, architecture());
        self.write(&image.as_ref().err().map(|why| format!("ptxas fatal   : {why}")).unwrap_or_default());
        image.or(Err(Error::INVALID_PTX))
    }
}

/// The driver gets no length: it trusts the image's header, or looks for a NUL.
fn text_of(image: In<u8>) -> Result<String> {
    let start = image.c_str()?.to_bytes();
    let text = if start.starts_with(&fatbin::MAGIC) {
        fatbin::ptx(image.slice(fatbin::length(image.slice(fatbin::HEADER)?)?)?, architecture())?
    } else {
        start.to_vec()
    };
    Error::INVALID_IMAGE.unless(!text.is_empty() && !text.starts_with(b"\x7fELF"))?;
    Ok(str::from_utf8(&text).or(Err(Error::INVALID_IMAGE))?.trim_end_matches('\0').to_owned())
}

fn links() -> MutexGuard<'static, BTreeMap<Handle, Link>> {
    LINKS.lock().expect("a panic in a driver call ends the process")
}

fn with_link(call: &Call, link: Handle, action: impl FnOnce(&mut Link) -> Result) -> Result {
    links()
        .get_mut(&link)
        .ok_or_else(|| call.violation(Error::INVALID_HANDLE, "not a live link"))
        .and_then(action)
}

fn geometry_of(config: &LaunchConfig) -> Result<Geometry> {
    let mut geometry =
        Geometry { grid: config.grid, block: config.block, shared: config.shared, ..Geometry::default() };
    for &LaunchAttribute { id, value: [x, y, z, ..], .. } in config.attributes.slice(config.count as usize)? {
        match id {
            0 => {}
            2 => geometry.cooperative = x != 0,
            4 if architecture() >= 90 => geometry.cluster = Some([x, y, z]),
            _ => return Err(Error::NOT_SUPPORTED),
        }
    }
    Ok(geometry)
}

mock_core::exports! { |call|
    Makes cuModuleLoadData(module: Out<Handle>, image: In<u8>) {
        module.set(call.load_module(Log(None).compile(&text_of(image)?)?)?)
    }
    Makes cuModuleLoadDataEx(module: Out<Handle>, image: In<u8>, count: u32, options: In<i32>, values: Out<Out<u8>>) {
        let errors = Log::from_options(count, options, values)?;
        let image = mock_rtc::read(image, LEDGER.knobs)?.map_or_else(|| errors.compile(&text_of(image)?), Ok)?;
        module.set(call.load_module(image)?)
    }

    Makes cuLinkCreate_v2(count: u32, options: In<i32>, values: Out<Out<u8>>, link: Out<Handle>) {
        call.current()?;
        let (handle, errors) = (Handle::fresh(), Log::from_options(count, options, values)?);
        links().insert(handle, Link { text: String::new(), errors });
        LEDGER.created("link");
        link.set(handle)
    }
    Makes cuLinkAddData_v2(link: Handle, kind: i32, data: In<u8>, size: usize, _name: usize, _count: u32, _options: usize, _values: usize) {
        let bytes = data.slice(size)?;
        let is_fatbin = bytes.starts_with(&fatbin::MAGIC);
        Error::INVALID_IMAGE.unless(kind == if is_fatbin { INPUT_FATBIN } else { INPUT_PTX })?;
        if !is_fatbin && !bytes.contains(&0) {
            return Err(call.violation(Error::INVALID_VALUE, "the PTX does not end in NUL"));
        }
        with_link(call, link, |link| text_of(data).map(|text| link.text.extend([text.as_str(), "\n"])))
    }
    Makes cuLinkComplete(link: Handle, image: Out<*const u8>, size: Out<usize>) {
        // The driver gives a cubin. Here it is the inputs' text, which loads just as well.
        with_link(call, link, |link| {
            link.errors.compile(&link.text)?;
            link.text.push('\0');
            size.offer(link.text.len());
            image.set(link.text.as_ptr())
        })
    }
    Ends cuLinkDestroy(link: Handle) {
        with_link(call, link, |_| Ok(()))?;
        links().remove(&link);
        LEDGER.destroyed("link");
        Ok(())
    }

    Does cuModuleGetFunctionCount(count: Out<u32>, module: Handle) { count.set(call.functions_of(module)?.len() as u32) }
    Does cuModuleEnumerateFunctions(functions: Out<Handle>, count: u32, module: Handle) {
        let mut wanted = call.functions_of(module)?.iter().take(count as usize).enumerate();
        wanted.try_for_each(|(index, &function)| functions.set_at(index, function))
    }
    Does cuFuncGetModule(module: Out<Handle>, function: Handle) { module.set(call.function(function)?.module) }
    Does cuFuncGetName(name: Out<*const u8>, function: Handle) {
        name.set(call.function(function)?.entry.name.as_ptr().cast())
    }
    Does cuFuncGetParamInfo(function: Handle, index: usize, offset: Out<usize>, size: Out<usize>) {
        let place = call.function(function)?.entry.parameters.get(index).ok_or(Error::INVALID_VALUE)?;
        size.offer(place.len());
        offset.set(place.start)
    }
    Does cuFuncSetAttribute(function: Handle, attribute: i32, value: i32) {
        call.set_function_attribute(function, attribute, value)
    }
    Makes cuGraphAddKernelNode_v2(node: Out<Handle>, graph: Handle, after: In<Handle>, count: usize, kernel: In<KernelNode>) {
        let &KernelNode { function, grid, block, shared, parameters } = kernel.get()?;
        let geometry = Geometry { grid, block, shared, ..Geometry::default() };
        node.set(call.add_kernel(graph, after.slice(count)?, function, geometry, parameters)?)
    }
    Does cuGraphExecKernelNodeSetParams_v2(executable: Handle, node: Handle, kernel: In<KernelNode>) {
        let &KernelNode { function, grid, block, shared, parameters } = kernel.get()?;
        call.set_kernel(executable, node, function, Geometry { grid, block, shared, ..Geometry::default() }, parameters)
    }
    Makes cuLaunchKernelEx(config: In<LaunchConfig>, function: Handle, parameters: In<In<u8>>, extra: usize) {
        Error::NOT_SUPPORTED.unless(extra == 0)?;
        call.launch(function, geometry_of(config.get()?)?, config.get()?.stream, parameters)
    }
}
