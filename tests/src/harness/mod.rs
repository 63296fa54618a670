//! What cases are written with.

mod case;
mod command;
mod family;
pub(crate) mod images;
mod jobserver;
mod namespace;
mod scratch;
mod shared;
mod supervisor;
pub(crate) mod symbols;
mod trace;

pub(crate) use case::{Case, cases, skip};
pub(crate) use command::{Cmd, assert_has, assert_lacks};
pub(crate) use jobserver::Jobserver;
pub(crate) use namespace::Namespace;
pub(crate) use scratch::{Scratch, binaries_dir};
pub(crate) use supervisor::{Supervisor, TIME_LIMIT, assigned_case};
