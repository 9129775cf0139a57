//! Project commands.
