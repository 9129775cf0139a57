//! A driver's graph, and the executable that is made of it.
//!
//! It is built node by node. Capturing a stream would make other threads' driver calls fail meanwhile.

use ferrule_kit::Result;
use once_cell::sync::OnceCell;

use crate::api::{DriverResult, KernelNode, RawExecutable, RawGraph, RawNode, output};
use crate::gpu::Gpu;
use crate::stream::Stream;
use crate::vendor::RawLaunch;

pub struct DriverGraph {
    gpu: &'static Gpu,
    pub raw: RawGraph,
    nodes: Vec<RawNode>,
    executable: OnceCell<RawExecutable>,
}

fn kernel_node(
    &RawLaunch { function, groups, local, local_bytes, parameters, .. }: &RawLaunch,
) -> KernelNode {
    KernelNode { function, groups, local, local_bytes, parameters, ..KernelNode::default() }
}

/// Its methods need its device to be current.
impl DriverGraph {
    /// An empty graph. This makes the device current.
    pub fn new(gpu: &'static Gpu) -> Result<Self> {
        let api = gpu.enter()?;
        // SAFETY: the call writes one handle.
        let raw = output(|graph| unsafe { api.graph_create(graph, 0) })?;
        Ok(Self { gpu, raw, nodes: Vec::new(), executable: OnceCell::new() })
    }

    /// Adds the node that `add` makes, behind the nodes with the indices `after`.
    pub fn add(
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
        let (api, kernel) = (self.gpu.api, kernel_node(launch));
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
        let (api, executable) = (self.gpu.api, self.executable()?);
        // SAFETY: the node is this graph's, and the caller vouches for the parameters.
        Ok(unsafe { api.executable_set_kernel(executable, self.nodes[index], &kernel_node(launch)) }?)
    }

    /// No node can be added after the first call.
    pub fn executable(&self) -> Result<RawExecutable> {
        let api = self.gpu.api;
        // SAFETY: the graph is alive, and the call writes one handle.
        let instantiate = || output(|executable| unsafe { api.graph_instantiate(executable, self.raw, 0) });
        Ok(*self.executable.get_or_try_init(instantiate)?)
    }

    /// # Safety
    /// The memory and the kernels that the nodes use must last until the run is complete.
    pub unsafe fn launch(&self, stream: &Stream) -> Result {
        let executable = self.executable()?;
        // SAFETY: as the caller promises.
        Ok(unsafe { self.gpu.api.graph_launch(executable, *stream.handle()) }?)
    }
}

impl Drop for DriverGraph {
    fn drop(&mut self) {
        let gpu = self.gpu;
        if let Some(executable) = self.executable.take() {
            // SAFETY: the executable is ours, and the driver lets its pending runs finish.
            gpu.release(|api| unsafe { api.executable_destroy(executable) });
        }
        // SAFETY: the graph is ours.
        gpu.release(|api| unsafe { api.graph_destroy(self.raw) });
    }
}
