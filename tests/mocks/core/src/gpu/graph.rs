//! Graphs. A launch hands the scheduler every node with only the edges that the graph has.

use std::cell::Cell;

use super::copy::{Fill, Operand};
use super::ffi::In;
use super::handles::Table;
use super::launch::Geometry;
use super::schedule::Work;
use super::{Call, Error, Handle, Result, Vendor};
use crate::Ledger;

#[derive(Clone)]
struct Node {
    handle: Handle,
    /// Indices of earlier nodes.
    after: Vec<usize>,
    body: Body,
}

#[derive(Clone)]
enum Body {
    /// Without a device, it runs on that of the launch.
    Work(Option<usize>, Work),
    Kernel(usize, Work),
    Child(Vec<Node>),
}

pub struct Capture {
    graph: Handle,
    /// The node that the next one follows.
    last: Option<Handle>,
    is_global: bool,
}

const GLOBAL: u32 = 0;

/// What the real drivers refuse during a global capture, unless the calling thread has relaxed that.
const SPOILERS: [&str; 13] = [
    "Alloc",
    "Malloc",
    "Free",
    "HostRegister",
    "HostUnregister",
    "Ipc",
    "StreamQuery",
    "StreamSynchronize",
    "EventQuery",
    "EventSynchronize",
    "ModuleLoad",
    "ModuleUnload",
    "ArrayDestroy",
];

thread_local! {
    static CAPTURE_MODE: Cell<u32> = const { Cell::new(GLOBAL) };
}

/// Sets this thread's capture mode, and gives the old one.
pub fn exchange_capture_mode(mode: u32) -> u32 {
    CAPTURE_MODE.replace(mode)
}

struct Executable {
    graph: Handle,
    nodes: Vec<Node>,
    /// Launches of one executable run one after another, whatever their streams.
    last_launch: u64,
}

pub(super) struct Graphs {
    graphs: Table<Vec<Node>>,
    executables: Table<Executable>,
}

impl Graphs {
    pub fn new(ledger: &'static Ledger) -> Self {
        Self { graphs: Table::new("graph", ledger), executables: Table::new("executable", ledger) }
    }
}

/// Handles only grow, so the nodes are sorted by them.
fn index_of(nodes: &[Node], handle: Handle) -> Result<usize> {
    nodes.binary_search_by_key(&handle, |node| node.handle).or(Err(Error::INVALID_VALUE))
}

impl Call {
    pub fn create_graph(&mut self, flags: u32) -> Result<Handle> {
        Error::INVALID_VALUE.unless(flags == 0)?;
        Ok(self.graphs.graphs.insert(Vec::new()))
    }

    pub fn destroy_graph(&mut self, graph: Handle) -> Result {
        if self
            .streams
            .iter()
            .any(|(_, stream)| stream.capture.as_ref().is_some_and(|capture| capture.graph == graph))
        {
            return Err(self.violation(Error::ILLEGAL_STATE, "the graph is still being captured"));
        }
        self.graphs.graphs.remove(graph).map(drop)
    }

    fn add(&mut self, graph: Handle, after: &[Handle], body: Body) -> Result<Handle> {
        let nodes = self.graphs.graphs.get_mut(graph)?;
        let mut after = after.iter().map(|&node| index_of(nodes, node)).collect::<Result<Vec<_>>>()?;
        after.sort_unstable();
        Error::INVALID_VALUE.unless(after.windows(2).all(|pair| pair[0] != pair[1]))?;
        let handle = Handle::fresh();
        nodes.push(Node { handle, after, body });
        Ok(handle)
    }

    pub fn add_empty(&mut self, graph: Handle, after: &[Handle]) -> Result<Handle> {
        self.add(graph, after, Body::Work(None, Work::Nothing))
    }

    /// It runs on the current device, whose number `work` gets.
    fn add_work(
        &mut self,
        graph: Handle,
        after: &[Handle],
        work: impl FnOnce(&Self, usize) -> Result<Work>,
    ) -> Result<Handle> {
        let device = self.current()?;
        self.add(graph, after, Body::Work(Some(device), work(self, device)?))
    }

    fn kernel_body(&mut self, function: Handle, geometry: Geometry, parameters: In<In<u8>>) -> Result<Body> {
        let context = self.context()?;
        Ok(Body::Kernel(self.current()?, self.kernel_work(function, geometry, context, parameters)?))
    }

    pub fn add_kernel(
        &mut self,
        graph: Handle,
        after: &[Handle],
        function: Handle,
        geometry: Geometry,
        parameters: In<In<u8>>,
    ) -> Result<Handle> {
        let body = self.kernel_body(function, geometry, parameters)?;
        self.add(graph, after, body)
    }

    /// Runs that are queued already keep the old launch. The node's graph must still exist.
    pub fn set_kernel(
        &mut self,
        executable: Handle,
        node: Handle,
        function: Handle,
        geometry: Geometry,
        parameters: In<In<u8>>,
    ) -> Result {
        let body = self.kernel_body(function, geometry, parameters)?;
        self.graphs.graphs.get(self.graphs.executables.get(executable)?.graph)?;
        let nodes = &mut self.graphs.executables.get_mut(executable)?.nodes;
        let index = index_of(nodes, node)?;
        Error::INVALID_VALUE.unless(matches!(nodes[index].body, Body::Kernel(..)))?;
        nodes[index].body = body;
        Ok(())
    }

    pub fn add_copy(
        &mut self,
        graph: Handle,
        after: &[Handle],
        to: Operand,
        from: Operand,
        extent: [usize; 3],
    ) -> Result<Handle> {
        self.add_work(graph, after, |call, device| call.copy_node_work(device, to, from, extent))
    }

    pub fn add_fill(&mut self, graph: Handle, after: &[Handle], fill: Fill) -> Result<Handle> {
        self.add_work(graph, after, |call, device| call.fill_work(device, fill))
    }

    /// The child is cloned.
    pub fn add_child(&mut self, graph: Handle, after: &[Handle], child: Handle) -> Result<Handle> {
        let nodes = self.graphs.graphs.get(child)?.clone();
        self.add(graph, after, Body::Child(nodes))
    }

    pub fn begin_capture(&mut self, stream: Handle, mode: u32) -> Result {
        self.stream_device(stream)?;
        Error::ILLEGAL_STATE.unless(self.streams.get(stream)?.capture.is_none())?;
        let graph = self.create_graph(0)?;
        self.streams.get_mut(stream)?.capture =
            Some(Capture { graph, last: None, is_global: mode == GLOBAL });
        Ok(())
    }

    pub fn capture_of(&self, stream: Handle) -> Option<&Capture> {
        self.streams.contains(stream).then(|| self.streams.get(stream).ok()?.capture.as_ref())?
    }

    /// For the calls that HIP does not capture, but runs at once.
    pub fn refuse_hip_capture(&self, stream: Handle) -> Result {
        if self.shape.vendor == Vendor::Amd && self.capture_of(stream).is_some() {
            return Err(self
                .violation(Error::STREAM_CAPTURE_UNSUPPORTED, "HIP would run this at once, not capture it"));
        }
        Ok(())
    }

    pub(super) fn capture(&mut self, stream: Handle, device: usize, work: Work) -> Result {
        let &Capture { graph, last, .. } = self.capture_of(stream).ok_or(Error::ILLEGAL_STATE)?;
        let node = self.add(graph, last.as_slice(), Body::Work(Some(device), work))?;
        self.streams.get_mut(stream)?.capture.iter_mut().for_each(|capture| capture.last = Some(node));
        Ok(())
    }

    /// Refuses the call in progress if it would spoil a capture.
    pub(super) fn spare_captures(&self) -> Result {
        let may_spoil = CAPTURE_MODE.get() == GLOBAL && SPOILERS.iter().any(|part| self.name.contains(part));
        let mut captures = self.streams.iter().filter_map(|(_, stream)| stream.capture.as_ref());
        if may_spoil && captures.any(|capture| capture.is_global) {
            return Err(
                self.violation(Error::STREAM_CAPTURE_UNSUPPORTED, "it spoils a capture in global mode")
            );
        }
        Ok(())
    }

    pub fn end_capture(&mut self, stream: Handle) -> Result<Handle> {
        let graph = self.streams.get_mut(stream)?.capture.take().ok_or(Error::ILLEGAL_STATE)?.graph;
        // A capture that ends in an error gives no graph.
        if self.doomed { self.destroy_graph(graph).map(|()| Handle::NULL) } else { Ok(graph) }
    }

    pub fn instantiate(&mut self, graph: Handle) -> Result<Handle> {
        self.current()?;
        let nodes = self.graphs.graphs.get(graph)?.clone();
        Ok(self.graphs.executables.insert(Executable { graph, nodes, last_launch: 0 }))
    }

    /// Launches in flight still finish.
    pub fn destroy_executable(&mut self, executable: Handle) -> Result {
        self.graphs.executables.remove(executable).map(drop)
    }

    pub fn launch_graph(&mut self, executable: Handle, stream: Handle) -> Result {
        let device = self.stream_device(stream)?;
        let Executable { nodes, last_launch, .. } = self.graphs.executables.get(executable)?;
        let (nodes, last_launch) = (nodes.clone(), *last_launch);
        let mut before = self.stream_tail(stream)?;
        before.push(last_launch);
        let end = self.expand(nodes, device, &before);
        self.graphs.executables.get_mut(executable)?.last_launch = end;
        self.submit(stream, Work::Nothing, &[end]).map(drop)
    }

    /// Gives the piece that ends when all the nodes have.
    fn expand(&mut self, nodes: Vec<Node>, device: usize, before: &[u64]) -> u64 {
        let mut ids: Vec<u64> = Vec::new();
        for node in nodes {
            let after: Vec<u64> =
                node.after.iter().map(|&index| ids[index]).chain(before.iter().copied()).collect();
            ids.push(match node.body {
                Body::Work(own, work) => self.schedule(own.unwrap_or(device), work, &after),
                Body::Kernel(own, work) => self.schedule(own, work, &after),
                Body::Child(nodes) => self.expand(nodes, device, &after),
            });
        }
        ids.extend(before);
        self.schedule(device, Work::Nothing, &ids)
    }
}
