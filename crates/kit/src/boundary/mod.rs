//! From C to Rust and back.
//!
//! An entry's parameters become the arguments of the `api` function of the same name through
//! [`FromRaw`], which that function's own signature selects.

mod callbacks;
mod descriptors;
mod from_raw;
mod guard;
mod handle;
mod launch;
mod libsycl;
mod order;
mod program;
mod reply;
mod values;

pub use callbacks::{EventCallback, Logger, NativeCommand};
pub use descriptors::{ImmediateFlag, IsOwned, Offer, Offers, QueueImport, QueueProperties};
pub use from_raw::FromRaw;
pub use guard::{guarded, last_error, note_error};
pub use launch::{Alternatives, ExecInfo, GroupSize, LaunchArgs, Suggestion};
pub use libsycl::take_refused_group_limits;
pub use order::Awaited;
pub use program::{Binaries, ImageBytes};
pub use reply::{Listing, Reply};
pub use values::{Ignored, Pattern, Setting, member, null_pointer};
