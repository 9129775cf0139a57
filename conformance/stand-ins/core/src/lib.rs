//! What the stand-in drivers share.
