//! Command buffers as regular command lists, which immediate lists then run.

use ferrule_kit::backend::{self, Command, Node, Object};
use ferrule_kit::support::sync::{Mutex, rank};
use ferrule_kit::{Error, Result};
use level_zero_sys::*;

use crate::context_state::ContextState;
use crate::device::Device;
use crate::driver::ze;
use crate::list::{CommandList, EventArgs};
use crate::{LevelZero, command};

pub struct Graph(Mutex<Recording, rank::BackendGraph>);

struct Recording {
    list: CommandList,
    is_closed: bool,
}

fn runs_lists(device: &Device) -> bool {
    device.hardware.driver.has(ZE_IMMEDIATE_COMMAND_LIST_APPEND_EXP_NAME)
        && ze().zeCommandListImmediateAppendCommandListsExp.is_some()
}

impl Graph {
    pub fn open(context: &ContextState, device: &Device) -> Result<Self> {
        if !runs_lists(device) {
            return Err(Error::unsupported("running one command list from another"));
        }
        let list = CommandList::regular(&context.context, device.hardware, device.engine.ordinal, true)?;
        Ok(Self(Mutex::new(Recording { list, is_closed: false })))
    }

    /// Nodes wait only for earlier ones, so running them in turn keeps every dependency.
    pub fn record(
        context: &ContextState,
        device: &Device,
        nodes: &[Node<LevelZero>],
    ) -> Result<Option<Self>> {
        let needs_a_queue = |node: &Node<LevelZero>| match node.command {
            Command::HostTask(_) | Command::Graph(_) => true,
            Command::Copy { .. } | Command::CopyRect { .. } => !context.is_connected,
            _ => false,
        };
        if !runs_lists(device) || nodes.iter().any(needs_a_queue) {
            return Ok(None);
        }
        let mut graph = Self::open(context, device)?;
        for node in nodes
            .iter()
            .filter(|node| !matches!(node.command, Command::Nothing | Command::Marker | Command::Barrier))
        {
            // SAFETY: the kit keeps a graph's objects for as long as the graph.
            unsafe { command::append(&mut graph.0.get_mut().list, &node.command, EventArgs::default()) }?;
        }
        graph.closed()?;
        Ok(Some(graph))
    }

    /// Closes the list if it is still open, and returns it.
    pub fn closed(&self) -> Result<ze_command_list_handle_t> {
        let mut recording = self.0.lock();
        if !recording.is_closed {
            recording.list.close()?;
            recording.is_closed = true;
        }
        Ok(recording.list.handle())
    }
}

impl Object for Graph {
    fn native(&self) -> Result<usize> {
        Ok(self.0.lock().list.handle().0)
    }
}

impl backend::Graph<LevelZero> for Graph {}
