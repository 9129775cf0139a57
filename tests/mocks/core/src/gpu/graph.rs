//! Graphs. A launch hands the scheduler every node with only the edges that the graph has.

use std::mem::discriminant;

use super::handles::Table;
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
    Child(Vec<Node>),
}

#[derive(Clone)]
pub struct Capture {
    pub graph: Handle,
    /// The nodes that the next one follows.
    pub tail: Vec<Handle>,
}

struct Executable {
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

/// Whether an update may put `new` in the place of `old`.
fn replaces(new: &Body, old: &Body) -> bool {
    match (new, old) {
        (Body::Child(new), Body::Child(old)) => same_shape(new, old),
        (Body::Work(new_device, new), Body::Work(old_device, old)) if new_device == old_device => {
            match (new, old) {
                (Work::Copy(new), Work::Copy(old)) => new.replaces(old),
                _ => discriminant(new) == discriminant(old),
            }
        }
        _ => false,
    }
}

fn same_shape(new: &[Node], old: &[Node]) -> bool {
    new.len() == old.len()
        && new.iter().zip(old).all(|(new, old)| new.after == old.after && replaces(&new.body, &old.body))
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

    /// The child is cloned.
    pub fn add_child(&mut self, graph: Handle, after: &[Handle], child: Handle) -> Result<Handle> {
        let nodes = self.graphs.graphs.get(child)?.clone();
        self.add(graph, after, Body::Child(nodes))
    }

    pub fn begin_capture(&mut self, stream: Handle) -> Result {
        self.stream_device(stream)?;
        Error::ILLEGAL_STATE.unless(self.streams.get(stream)?.capture.is_none())?;
        let graph = self.create_graph(0)?;
        self.streams.get_mut(stream)?.capture = Some(Capture { graph, tail: Vec::new() });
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
        let Capture { graph, tail } = self.capture_of(stream).ok_or(Error::ILLEGAL_STATE)?.clone();
        let node = self.add(graph, &tail, Body::Work(Some(device), work))?;
        self.capture_after(stream, &[node], true)
    }

    pub fn capture_after(&mut self, stream: Handle, nodes: &[Handle], replace: bool) -> Result {
        let capture = self.streams.get_mut(stream)?.capture.as_mut().ok_or(Error::ILLEGAL_STATE)?;
        if replace {
            capture.tail.clear();
        }
        capture.tail.extend(nodes);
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
        Ok(self.graphs.executables.insert(Executable { nodes, last_launch: 0 }))
    }

    /// Launches in flight still finish.
    pub fn destroy_executable(&mut self, executable: Handle) -> Result {
        self.graphs.executables.remove(executable).map(drop)
    }

    pub fn update_executable(&mut self, executable: Handle, graph: Handle) -> Result {
        let new = self.graphs.graphs.get(graph)?.clone();
        let nodes = &mut self.graphs.executables.get_mut(executable)?.nodes;
        Error::GRAPH_EXEC_UPDATE_FAILURE.unless(same_shape(&new, nodes))?;
        nodes.iter_mut().zip(new).for_each(|(node, new)| node.body = new.body);
        Ok(())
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
                Body::Child(nodes) => self.expand(nodes, device, &after),
            });
        }
        ids.extend(before);
        self.schedule(device, Work::Nothing, &ids)
    }
}
