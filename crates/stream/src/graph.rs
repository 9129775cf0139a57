//! Command buffers as the driver's graphs. Each node is captured from the code that serves queues.

use std::ptr::null_mut;

use ferrule_kit::Result;
use ferrule_kit::abi::*;
use ferrule_kit::backend::{self as kit, Command, ImagePlace, Node, Priority};
use ferrule_kit::support::sync::{Mutex, rank};
use once_cell::sync::OnceCell;

use crate::api::{
    Api, CAPTURE_RELAXED, CAPTURE_SET_DEPENDENCIES, RawExecutable, RawGraph, RawNode, STREAM_NON_BLOCKING,
    code, output,
};
use crate::device::Device;
use crate::gpu::Gpu;
use crate::stream::Stream;
use crate::tracked_stream::TrackedStream;
use crate::{Engine, Vendor, command, copy};

pub struct Graph {
    device: &'static Device,
    template: Mutex<Template, rank::BackendGraph>,
    executable: OnceCell<RawExecutable>,
}

/// A graph that has not been instantiated.
struct Template(&'static Gpu, RawGraph);

impl Drop for Template {
    fn drop(&mut self) {
        // SAFETY: the graph is ours, and what was made from it has its own copy.
        self.0.release(|api| unsafe { api.graph_destroy(self.1) });
    }
}

impl Graph {
    /// With `None`, the driver cannot hold these commands in a graph.
    pub fn new<V: Vendor>(device: &'static Device, nodes: &[Node<Engine<V>>]) -> Result<Option<Self>> {
        let graph = capture(device, nodes).and_then(|template| {
            let Some(template) = template else { return Ok(None) };
            let graph = Self { device, template: Mutex::new(template), executable: OnceCell::new() };
            graph.executable()?;
            Ok(Some(graph))
        });
        match graph {
            Err(error) if error.code() == UR_RESULT_ERROR_UNSUPPORTED_FEATURE => Ok(None),
            Err(error) if code::CAPTURE.contains(&error.driver_code()) => Ok(None),
            graph => graph,
        }
    }

    pub fn open(device: &'static Device) -> Result<Self> {
        let api = device.gpu.enter()?;
        // SAFETY: the call writes one handle.
        let template = Template(device.gpu, output(|graph| unsafe { api.graph_create(graph, 0) })?);
        Ok(Self { device, template: Mutex::new(template), executable: OnceCell::new() })
    }

    fn raw(&self) -> RawGraph {
        self.template.lock().1
    }

    fn executable(&self) -> Result<RawExecutable> {
        let api = self.device.gpu.api;
        // SAFETY: the template is alive, and the call writes one handle.
        let instantiate = || output(|executable| unsafe { api.graph_instantiate(executable, self.raw(), 0) });
        Ok(*self.executable.get_or_try_init(instantiate)?)
    }

    pub fn launch(&self, stream: Stream) -> Result {
        let executable = self.executable()?;
        // SAFETY: the kit keeps what the nodes use, and the caller holds the stream.
        Ok(unsafe { self.device.gpu.api.graph_launch(executable, *stream.lock()) }?)
    }
}

/// Whether a graph would do the command in its turn. It reads pageable memory at its launch instead, and the
/// tasks that could write such memory have to be counted.
fn keeps_order<V: Vendor>(gpu: &Gpu, command: &Command<Engine<V>>) -> Result<bool> {
    let is_usm = |address| copy::kind_of(gpu.api, address).map(|kind| kind.is_some());
    let is_reachable = |place: &ImagePlace<Engine<V>>| match place {
        ImagePlace::Image { .. } => Ok(true),
        ImagePlace::Linear(memory) => is_usm(memory.start),
    };
    Ok(match command {
        Command::Copy { dst, src, .. } => is_usm(dst.address())? && is_usm(src.address())?,
        Command::CopyRect { dst, src, .. } => is_usm(dst.start.address())? && is_usm(src.start.address())?,
        Command::CopyImage { dst, src, .. } => is_reachable(dst)? && is_reachable(src)?,
        Command::HostTask(_) => false,
        _ => true,
    })
}

fn capture<V: Vendor>(device: &'static Device, nodes: &[Node<Engine<V>>]) -> Result<Option<Template>> {
    let (gpu, api) = (device.gpu, device.gpu.enter()?);
    for node in nodes {
        if !keeps_order(gpu, &node.command)? {
            return Ok(None);
        }
    }
    // Events may still refer to a stream that a queue has left, so this one is new.
    let tracked = TrackedStream::new(gpu, device.create_stream(STREAM_NON_BLOCKING, Priority::Normal)?);
    // SAFETY: the stream is ours alone. A relaxed capture leaves other threads free to use the driver.
    unsafe { api.capture_begin(*tracked.stream.lock(), CAPTURE_RELAXED) }?;

    let mut ends: Vec<Vec<RawNode>> = Vec::with_capacity(nodes.len());
    let captured = nodes.iter().try_for_each(|node| {
        let mut after: Vec<_> = node.after.iter().flat_map(|&earlier| &ends[earlier]).copied().collect();
        after.sort_unstable();
        after.dedup();
        capture_node(device, &node.command, after, tracked.stream).map(|end| ends.push(end))
    });
    // SAFETY: the stream is capturing, and the call writes one handle.
    let template = output(|graph| unsafe { api.capture_end(*tracked.stream.lock(), graph) })
        .map(|graph| Template(gpu, graph));
    captured?;
    Ok(Some(template?))
}

/// Adds a command behind the driver's nodes `after`, and gives the nodes that it ends with.
fn capture_node<V: Vendor>(
    device: &Device,
    command: &Command<Engine<V>>,
    mut after: Vec<RawNode>,
    stream: Stream,
) -> Result<Vec<RawNode>> {
    let (api, count) = (device.gpu.api, after.len());
    let first = if after.is_empty() { null_mut() } else { after.as_mut_ptr() };
    match command {
        Command::Marker | Command::Barrier | Command::Prefetch { .. } | Command::Advise { .. } => {
            if count <= 1 {
                return Ok(after);
            }
            let graph = capture_state(api, stream)?.0;
            // SAFETY: the nodes are this graph's, and the call writes one handle.
            Ok(vec![output(|node| unsafe { api.graph_add_empty(node, graph, first, count) })?])
        }
        Command::Graph(child) => {
            let graph = capture_state(api, stream)?.0;
            // SAFETY: the nodes are this graph's, the child is copied, and the call writes one handle.
            Ok(vec![output(|node| unsafe { api.graph_add_child(node, graph, first, count, child.raw()) })?])
        }
        _ => {
            // SAFETY: the nodes are this capture's.
            unsafe { api.capture_after(*stream.lock(), first, count, CAPTURE_SET_DEPENDENCIES) }?;
            command::issue(device, command, stream)?;
            Ok(capture_state(api, stream)?.1)
        }
    }
}

/// The graph that a stream is capturing into, and the nodes that its next command would follow.
fn capture_state(api: &'static Api, stream: Stream) -> Result<(RawGraph, Vec<RawNode>)> {
    let (mut status, mut id, mut graph, mut nodes, mut count) = Default::default();
    // SAFETY: the call fills each place, and the list is valid until the stream's next call.
    unsafe {
        api.capture_info(*stream.lock(), &mut status, &mut id, &mut graph, &mut nodes, &mut count)?;
        Ok((graph, (0..count).map(|index| *nodes.add(index)).collect()))
    }
}

impl kit::Object for Graph {
    fn native(&self) -> Result<usize> {
        Ok(self.raw().0)
    }
}

impl<V: Vendor> kit::Graph<Engine<V>> for Graph {
    fn update(&self, nodes: &[Node<Engine<V>>], _changed: &[usize]) -> Result<bool> {
        // Whatever stops an update will either stop a new graph too, and be reported there, or not matter.
        let Ok(Some(template)) = capture(self.device, nodes) else { return Ok(false) };
        let (api, mut failed, mut why) = (self.device.gpu.api, RawNode::default(), 0);
        // SAFETY: both graphs are alive, and the call writes a handle and an integer.
        let is_updated =
            unsafe { api.executable_update(self.executable()?, template.1, &mut failed, &mut why) }.is_ok();
        if is_updated {
            *self.template.lock() = template;
        }
        Ok(is_updated)
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        if let Some(executable) = self.executable.take() {
            // SAFETY: the executable is ours, and no run of it is pending.
            self.device.gpu.release(|api| unsafe { api.executable_destroy(executable) });
        }
    }
}
