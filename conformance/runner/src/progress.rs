//! Telling the supervisor that a long case has not hung.

use std::os::unix::net::UnixStream;
use std::sync::OnceLock;

use crate::protocol::{self, Reply};

/// The worker's end of its connection to the supervisor.
pub static SOCKET: OnceLock<UnixStream> = OnceLock::new();

pub fn report_progress() {
    if let Some(socket) = SOCKET.get() {
        // If the supervisor is gone, so are we in a moment.
        let _ = protocol::send(socket, &Reply::Alive);
    }
}
