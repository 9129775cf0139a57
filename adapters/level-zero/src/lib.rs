//! The Level Zero adapter.
