//! The commands that we ask clang about.

use std::ffi::OsString;

use options::{Flag, Opt, Scope};
use target::Target;

use crate::Build;

/// A clang command with `-###`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Query {
    pub(crate) args: Vec<OsString>,
    pub(crate) targets: Vec<Target>,
    has_gpus: bool,
}

impl Query {
    pub(crate) fn new(build: &Build<'_>) -> Self {
        let mut args = build.compiler.command(build.request);
        args.push("-###".into());
        // Clang would decide by its own standard error, which is our pipe.
        let is_automatic = build.request.value(Opt::Colours).is_none_or(|when| when == "auto");
        args.extend((build.has_colours && is_automatic).then(|| "-fcolor-diagnostics".into()));
        Self { args, targets: Vec::new(), has_gpus: false }
    }

    /// A query for another program than the user's compiler, with none of the user's settings.
    pub(crate) fn for_program(program: impl Into<OsString>) -> Self {
        Self { args: vec![program.into(), "-###".into()], targets: Vec::new(), has_gpus: false }
    }

    /// Adds arguments that are the user's, or that clang always uses.
    pub(crate) fn add(&mut self, args: impl IntoIterator<Item = impl Into<OsString>>) {
        self.args.extend(args.into_iter().map(Into::into));
    }

    /// Adds arguments of our own, about which the user must hear no warning.
    pub(crate) fn add_quietly(&mut self, args: impl IntoIterator<Item = OsString>) {
        self.add(["--start-no-unused-arguments"]);
        self.add(args);
        self.add(["--end-no-unused-arguments"]);
    }

    /// Adds the `args` that name `targets`. They come before the user's flags, so that those win.
    pub(crate) fn add_targets(&mut self, targets: &[Target], has_gpus: bool, args: Vec<OsString>) {
        self.add_quietly(args);
        (self.targets, self.has_gpus) = (targets.to_vec(), has_gpus);
    }

    /// Adds one of the user's flags, if it applies to `device`, or else to the host.
    pub(crate) fn add_flag(&mut self, flag: &Flag, device: Option<&Target>) {
        match device {
            _ if flag.opt == Opt::Colours && flag.value == "auto" => {}
            Some(target) if !flag.scope.covers(target) => {}
            None if !matches!(flag.scope, Scope::Everywhere | Scope::Host) => {}
            // A GPU's toolchain would refuse it, even in a query about the host.
            _ if flag.opt == Opt::HostCodegen && self.has_gpus => {
                self.add([OsString::from("-Xarch_host"), flag.words[0].clone()])
            }
            _ => self.add(&flag.words),
        }
    }
}

/// Names a query within its batch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct QueryId(pub(crate) usize);

/// Queries that are asked together, each distinct one once.
#[derive(Debug, Default)]
pub(crate) struct Queries(pub(crate) Vec<Query>);

impl Queries {
    pub(crate) fn add(&mut self, query: Query) -> QueryId {
        QueryId(self.0.iter().position(|known| *known == query).unwrap_or_else(|| {
            self.0.push(query);
            self.0.len() - 1
        }))
    }
}
