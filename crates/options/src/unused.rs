//! Warns of unused flags. Clang cannot, because they reach none of its commands.

use target::Model;

use crate::command::Command;
use crate::{Goal, Opt, Request, Scope};

const SILENCERS: [&str; 4] = [
    "-w",
    "-Qunused-arguments",
    "-Wno-unused-command-line-argument",
    "--start-no-unused-arguments",
];

pub(crate) fn warnings(request: &Request, command: &Command<'_>) -> Vec<String> {
    // Which flags a link uses depends on its objects.
    if request.goal == Goal::Link
        || request.flags().any(|flag| SILENCERS.iter().any(|name| flag.words[0] == *name))
    {
        return Vec::new();
    }
    let targets = || request.models().flat_map(|model| request.targets(model));

    let mut warnings = Vec::new();
    for flag in request.flags() {
        if let Scope::Arch(name) = &flag.scope
            && !targets().any(|target| flag.scope.covers(target))
        {
            warnings.push(format!("'-Xarch_{name}' is unused, since no target is '{name}'"));
        }
    }
    for option in command.options() {
        let reason = match option.opt {
            Opt::ForOpenMpTarget if !request.uses(Model::OpenMp) => "OpenMP has no targets",
            Opt::DeviceLinkerWord if !request.uses(Model::Hip) => "nothing is linked",
            Opt::UnitId | Opt::UnitIdMethod if request.models().eq([Model::OpenMp]) => {
                "OpenMP has no unit IDs"
            }
            _ => continue,
        };
        warnings.push(format!("'{}' is unused, since {reason}", option.name()));
    }
    warnings.dedup();
    warnings
}
