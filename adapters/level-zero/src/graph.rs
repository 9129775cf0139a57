//! Command buffers as regular command lists, which immediate lists then run.

use std::sync::Arc;

use ferrule_kit::backend::{self, Command, Node, Object};
use ferrule_kit::support::sync::{Mutex, rank};
use ferrule_kit::{Error, Result};
use level_zero_sys::*;

use crate::context_state::ContextState;
use crate::device::Device;
use crate::driver::ze;
use crate::event::DriverEvent;
use crate::list::{CommandList, EventArgs};
use crate::{LevelZero, command};

pub struct Graph(Mutex<Recording, rank::BackendGraph>);

struct Recording {
    list: CommandList,
    is_closed: bool,
    last_run: Option<Arc<DriverEvent>>,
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
        Ok(Self(Mutex::new(Recording { list, is_closed: false, last_run: None })))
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

    /// The specification forbids submitting a list while it runs. The kit replays a busy graph's commands
    /// instead, so only a list that the caller filled ever makes this block.
    pub fn wait_for_last_run(&self) -> Result {
        self.unfinished_run().map_or(Ok(()), |run| run.wait())
    }

    pub fn set_last_run(&self, run: Option<Arc<DriverEvent>>) {
        self.0.lock().last_run = run;
    }

    fn unfinished_run(&self) -> Option<Arc<DriverEvent>> {
        self.0.lock().last_run.clone().filter(|run| !run.query().unwrap_or(false))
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

impl backend::Graph<LevelZero> for Graph {
    fn is_busy(&self) -> bool {
        self.unfinished_run().is_some()
    }
}
