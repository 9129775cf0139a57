//! Holds back a burst of launches, so that another thread can give them to the driver as graphs.
//!
//! A driver's launch costs several times what the rest of a submission does, and a node of a graph costs almost
//! nothing. So when a thread launches in quick succession, its driver calls go into a [`Batch`], and a worker
//! thread makes them in the same order. Whoever needs a stream for anything else first makes its held calls.
//!
//! | File | Job |
//! |---|---|
//! | `pace.rs` | Decides which launches are held. |
//! | `trial.rs` | Times whether holding them pays. |
//! | `depth.rs` | Tells whether the driver has room for them. |
//! | `call.rs` | A driver call that has not been made yet. |
//! | `backlog.rs` | The held calls, between the threads that add them and the one that makes them. |
//! | `worker.rs` | The thread that watches a backlog. |
//! | `schedule.rs` | Tells that thread when to make calls. |
//! | `issuer.rs` | Divides the calls into graphs and single calls. |
//! | `graphs.rs` | Keeps graphs for reuse. |
//! | `other_users.rs` | Notices other code that could wait for the whole device. |
//! | `gates.rs` | Ends batching before a wait by code that has come later. |

mod backlog;
mod call;
mod depth;
mod gates;
mod graphs;
mod issuer;
mod other_users;
mod pace;
mod schedule;
mod setting;
mod trial;
mod worker;

pub use backlog::{Batch, Ticket};
pub use call::{Action, Call, HeldLaunch};
pub use depth::Depth;
pub use graphs::forget_functions;
pub use pace::{batch_for_launch, note_wait};
pub use setting::prepare;
