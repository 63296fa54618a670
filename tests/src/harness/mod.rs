//! What cases are written with.

mod case;
mod command;
pub(crate) mod images;
mod jobserver;
mod namespace;
mod scratch;
pub(crate) mod symbols;
mod trace;

pub(crate) use case::{Case, cases, skip};
pub(crate) use command::{Cmd, assert_has, assert_lacks};
pub(crate) use jobserver::Jobserver;
pub(crate) use namespace::Namespace;
pub(crate) use scratch::Scratch;
