//! Command buffers as the driver's graphs.

use ferrule_kit::backend::{self as kit, Address, Command, MemoryKind, Node};
use ferrule_kit::{Error, Result};

use crate::api::{BoxCopy, FillNode};
use crate::device::Device;
use crate::driver_graph::DriverGraph;
use crate::fill::Memset;
use crate::pointer::kind_of;
use crate::vendor::{Attribute, Engine, Vendor};
use crate::{copy, kernel};

pub struct Graph {
    device: &'static Device,
    pub inner: DriverGraph,
}

/// Whether a node would do just what the command does on a stream.
pub fn can_hold<V: Vendor>(device: &Device, command: &Command<Engine<V>>) -> Result<bool> {
    let (gpu, api) = (device.gpu, device.gpu.enter()?);
    // A node's kernel would run on the whole device.
    if !device.is_whole() || api.graph_add_kernel.is_none() {
        return Ok(false);
    }
    // A graph reads pageable memory when it is launched, and not in its turn.
    let is_usable = |address: Address| match kind_of(api, address)? {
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

impl Graph {
    /// An empty graph. This makes the device current.
    pub fn new(device: &'static Device) -> Result<Self> {
        Ok(Self { device, inner: DriverGraph::new(device.gpu)? })
    }

    /// A graph of commands that all pass [`can_hold`], ready to be launched.
    pub fn of<V: Vendor>(device: &'static Device, nodes: &[Node<Engine<V>>]) -> Result<Self> {
        let mut graph = Self::new(device)?;
        nodes.iter().try_for_each(|node| graph.add_command(&node.command, node.after))?;
        graph.inner.executable()?;
        Ok(graph)
    }

    fn add_command<V: Vendor>(&mut self, command: &Command<Engine<V>>, after: &[usize]) -> Result {
        let (device, gpu, api) = (self.device, self.device.gpu, self.device.gpu.api);
        let context = gpu.context()?;
        // SAFETY: the kit keeps the memory and the kernels that the commands use, prepared launches have all
        // their parameters, and the driver copies each description and each child.
        unsafe {
            let mut add_copy = |copy: BoxCopy| {
                self.inner.add(after, |node, graph, after, count| {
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
                    kernel::prepare(device, launch, |raw| self.inner.add_kernel(raw, after))
                }
                Command::Fill { dst, ref fill } => match Memset::of(dst.address(), fill) {
                    Some(Memset { start, value, element, count }) => {
                        let fill = FillNode { start, pitch: 0, value, element, width: count, height: 1 };
                        self.inner.add(after, |node, graph, after, count| {
                            api.graph_add_fill(node, graph, after, count, &fill, context)
                        })
                    }
                    None => device.prepare_fill(dst.address(), fill, |raw| self.inner.add_kernel(raw, after)),
                },
                Command::Graph(child) => self.inner.add(after, |node, graph, after, count| {
                    api.graph_add_child(node, graph, after, count, child.inner.raw)
                }),
                Command::Nothing
                | Command::Marker
                | Command::Barrier
                | Command::Prefetch { .. }
                | Command::Advise { .. } => self
                    .inner
                    .add(after, |node, graph, after, count| api.graph_add_empty(node, graph, after, count)),
                _ => Err(Error::unsupported("this command in a graph")),
            }
        }
    }
}

impl kit::Object for Graph {
    fn native(&self) -> Result<usize> {
        Ok(self.inner.raw.0)
    }
}

impl<V: Vendor> kit::Graph<Engine<V>> for Graph {
    fn update(&self, index: usize, command: &Command<Engine<V>>) -> Result<bool> {
        let Command::Launch(launch) = command else { return Ok(false) };
        self.device.gpu.enter()?;
        // SAFETY: a prepared launch has all its parameters.
        kernel::prepare(self.device, launch, |raw| unsafe { self.inner.set_kernel(index, raw) })
            .map(|()| true)
    }
}
