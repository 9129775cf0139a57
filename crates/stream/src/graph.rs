//! Command buffers as the driver's graphs.
//!
//! A graph is built node by node. Capturing a stream would make other threads' driver calls fail meanwhile.

use ferrule_kit::backend::{self as kit, Address, Command, MemoryKind, Node};
use ferrule_kit::{Error, Result};
use once_cell::sync::OnceCell;

use crate::api::{BoxCopy, DriverResult, FillNode, KernelNode, RawExecutable, RawGraph, RawNode, output};
use crate::device::Device;
use crate::fill::Memset;
use crate::stream::Stream;
use crate::vendor::{Attribute, Engine, RawLaunch, Vendor};
use crate::{copy, kernel};

pub struct Graph {
    device: &'static Device,
    raw: RawGraph,
    nodes: Vec<RawNode>,
    executable: OnceCell<RawExecutable>,
}

/// Whether a node would do just what the command does on a stream.
pub fn can_hold<V: Vendor>(device: &Device, command: &Command<Engine<V>>) -> Result<bool> {
    let (gpu, api) = (device.gpu, device.gpu.enter()?);
    // A node's kernel would run on the whole device.
    if !device.is_whole() || api.graph_add_kernel.is_none() {
        return Ok(false);
    }
    // A graph reads pageable memory when it is launched, and not in its turn.
    let is_usable = |address: Address| match copy::kind_of(api, address)? {
        Some(MemoryKind::Shared) => gpu.has(Attribute::ConcurrentManagedAccess),
        kind => Ok(kind.is_some()),
    };
    let (dst, src, pitch) = match *command {
        Command::Copy { dst, src, size } => (dst, src, size),
        Command::CopyRect { dst, src, .. } if gpu.driver.has_box_nodes() => {
            (dst.start, src.start, dst.row_pitch.max(src.row_pitch))
        }
        Command::Launch(ref launch) => return Ok(!launch.cooperative && launch.cluster.is_none()),
        Command::CopyRect { .. } | Command::CopyImage { .. } | Command::HostTask(_) => return Ok(false),
        _ => return Ok(true),
    };
    Ok(pitch <= copy::MAX_PITCH && is_usable(dst.address())? && is_usable(src.address())?)
}

fn kernel_node(
    &RawLaunch { function, groups, local, local_bytes, parameters, .. }: &RawLaunch,
) -> KernelNode {
    KernelNode { function, groups, local, local_bytes, parameters, ..KernelNode::default() }
}

/// Its methods need its device to be current.
impl Graph {
    /// An empty graph. This makes the device current.
    pub fn new(device: &'static Device) -> Result<Self> {
        let api = device.gpu.enter()?;
        // SAFETY: the call writes one handle.
        let raw = output(|graph| unsafe { api.graph_create(graph, 0) })?;
        Ok(Self { device, raw, nodes: Vec::new(), executable: OnceCell::new() })
    }

    /// A graph of commands that all pass [`can_hold`], ready to be launched.
    pub fn of<V: Vendor>(device: &'static Device, nodes: &[Node<Engine<V>>]) -> Result<Self> {
        let mut graph = Self::new(device)?;
        nodes.iter().try_for_each(|node| graph.add_command(&node.command, node.after))?;
        graph.executable()?;
        Ok(graph)
    }

    /// Adds the node that `add` makes, behind the nodes with the indices `after`.
    fn add(
        &mut self,
        after: &[usize],
        add: impl FnOnce(*mut RawNode, RawGraph, *const RawNode, usize) -> DriverResult,
    ) -> Result {
        let after: Vec<_> = after.iter().map(|&index| self.nodes[index]).collect();
        let first = if after.is_empty() { std::ptr::null() } else { after.as_ptr() };
        self.nodes.push(output(|node| add(node, self.raw, first, after.len()))?);
        Ok(())
    }

    /// Adds a launch that is neither cooperative nor in clusters.
    ///
    /// # Safety
    /// As for [`Stream::launch`].
    pub unsafe fn add_kernel(&mut self, launch: &RawLaunch, after: &[usize]) -> Result {
        let (api, kernel) = (self.device.gpu.api, kernel_node(launch));
        // SAFETY: the caller vouches for the parameters, which the driver copies.
        self.add(after, |node, graph, after, count| unsafe {
            api.graph_add_kernel(node, graph, after, count, &kernel)
        })
    }

    /// Changes the launch of the node `index` for later runs. Its cost does not depend on the graph's size.
    ///
    /// # Safety
    /// As for [`Stream::launch`].
    pub unsafe fn set_kernel(&self, index: usize, launch: &RawLaunch) -> Result {
        let (api, executable) = (self.device.gpu.api, self.executable()?);
        // SAFETY: the node is this graph's, and the caller vouches for the parameters.
        Ok(unsafe { api.executable_set_kernel(executable, self.nodes[index], &kernel_node(launch)) }?)
    }

    fn add_command<V: Vendor>(&mut self, command: &Command<Engine<V>>, after: &[usize]) -> Result {
        let (device, gpu, api) = (self.device, self.device.gpu, self.device.gpu.api);
        let context = gpu.context()?;
        // SAFETY: the kit keeps the memory and the kernels that the commands use, prepared launches have all
        // their parameters, and the driver copies each description and each child.
        unsafe {
            let mut add_copy = |copy: BoxCopy| {
                self.add(after, |node, graph, after, count| {
                    api.graph_add_copy(node, graph, after, count, &copy, context)
                })
            };
            match *command {
                Command::Copy { dst, src, size } => {
                    add_copy(copy::line(gpu, dst.address(), src.address(), size)?)
                }
                Command::CopyRect { dst, src, extent } => add_copy(BoxCopy {
                    dst: copy::side(gpu, dst.map(|place| place.address()), extent)?.0,
                    src: copy::side(gpu, src.map(|place| place.address()), extent)?.0,
                    extent,
                }),
                Command::Launch(ref launch) => {
                    kernel::prepare(device, launch, |raw| self.add_kernel(raw, after))
                }
                Command::Fill { dst, ref fill } => match Memset::of(dst.address(), fill) {
                    Some(Memset { start, value, element, count }) => {
                        let fill = FillNode { start, pitch: 0, value, element, width: count, height: 1 };
                        self.add(after, |node, graph, after, count| {
                            api.graph_add_fill(node, graph, after, count, &fill, context)
                        })
                    }
                    None => device.prepare_fill(dst.address(), fill, |raw| self.add_kernel(raw, after)),
                },
                Command::Graph(child) => self.add(after, |node, graph, after, count| {
                    api.graph_add_child(node, graph, after, count, child.raw)
                }),
                Command::Nothing
                | Command::Marker
                | Command::Barrier
                | Command::Prefetch { .. }
                | Command::Advise { .. } => self
                    .add(after, |node, graph, after, count| api.graph_add_empty(node, graph, after, count)),
                _ => Err(Error::unsupported("this command in a graph")),
            }
        }
    }

    /// No node can be added after the first call.
    pub fn executable(&self) -> Result<RawExecutable> {
        let api = self.device.gpu.api;
        // SAFETY: the graph is alive, and the call writes one handle.
        let instantiate = || output(|executable| unsafe { api.graph_instantiate(executable, self.raw, 0) });
        Ok(*self.executable.get_or_try_init(instantiate)?)
    }

    /// # Safety
    /// The memory and the kernels that the nodes use must last until the run is complete.
    pub unsafe fn launch(&self, stream: &Stream) -> Result {
        let executable = self.executable()?;
        // SAFETY: as the caller promises.
        Ok(unsafe { self.device.gpu.api.graph_launch(executable, *stream.handle()) }?)
    }
}

impl kit::Object for Graph {
    fn native(&self) -> Result<usize> {
        Ok(self.raw.0)
    }
}

impl<V: Vendor> kit::Graph<Engine<V>> for Graph {
    fn update(&self, index: usize, command: &Command<Engine<V>>) -> Result<bool> {
        let Command::Launch(launch) = command else { return Ok(false) };
        self.device.gpu.enter()?;
        // SAFETY: a prepared launch has all its parameters.
        kernel::prepare(self.device, launch, |raw| unsafe { self.set_kernel(index, raw) }).map(|()| true)
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        let gpu = self.device.gpu;
        if let Some(executable) = self.executable.take() {
            // SAFETY: the executable is ours, and the driver lets its pending runs finish.
            gpu.release(|api| unsafe { api.executable_destroy(executable) });
        }
        // SAFETY: the graph is ours.
        gpu.release(|api| unsafe { api.graph_destroy(self.raw) });
    }
}
