//! What the supervisor and a worker say to each other: lines of JSON, over the worker's standard input.
//! That is a socket, so that nothing a driver prints can get into it.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Request {
    /// An index into the list of [`Reply::Ready`].
    pub device: usize,
    pub case: String,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    /// A worker's first words: its devices, and why other backends have none.
    Ready { devices: Vec<DeviceName>, absent: Vec<String> },
    /// A long case is still getting on.
    Alive,
    Done {
        outcome: Outcome,
        message: String,
        /// Each entry point that the case called, with each status that it got.
        calls: Vec<(String, String)>,
        /// The worker is not fit for another case.
        spent: bool,
    },
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct DeviceName {
    /// The term of `ONEAPI_DEVICE_SELECTOR` that selects it.
    pub selector: String,
    pub name: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Passed,
    Skipped,
    Failed,
    Crashed,
    Hung,
}

pub fn send(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    socket.write_all((serde_json::to_string(message)? + "\n").as_bytes())
}

/// The next message, or `None` once the other side has closed the socket.
pub fn receive<T: DeserializeOwned>(socket: &mut BufReader<UnixStream>) -> io::Result<Option<T>> {
    let mut line = String::new();
    if socket.read_line(&mut line)? == 0 { Ok(None) } else { Ok(Some(serde_json::from_str(&line)?)) }
}
