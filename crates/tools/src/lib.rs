//! What `offload-bundler` and `offload-packager` share.

pub mod archive;
pub mod command_line;
pub mod flags;
