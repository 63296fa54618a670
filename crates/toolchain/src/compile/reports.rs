//! The files that a compile writes beside its output, when several sides write them at once.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use exec::{File, FileId};
use options::{Goal, Opt, Sides};
use target::Target;

use super::leg::Leg;
use super::lower::Lowering;
use crate::clang::joined;
use crate::task::Step;

/// Flags for which clang gives every side the same file, which the host writes last.
const SHARED: [&str; 6] = [
    "-dependency-dot",
    "-header-include-file",
    "-opt-record-file",
    "-serialize-diagnostic-file",
    "-stack-usage-file",
    "-stats-file=",
];

const TIME_TRACE: &str = "-ftime-trace=";

impl Lowering<'_> {
    /// Keeps a device's commands from writing the host's files.
    pub(super) fn separate_reports(&mut self, leg: &mut Leg, target: &Target) {
        if self.build.request.sides != Sides::Both {
            return;
        }
        let host = self.answer(None).lines_for(None);
        let side = target.short_name();
        for flag in SHARED {
            let name = leg.value(flag);
            if name.is_some() && host.iter().any(|line| line.value(flag) == name.as_deref()) {
                leg.tie_output(flag, self.names.temporary(self.jobs, format!("-{side}.report")));
            }
        }
        if let Some(trace) = host.iter().rev().find_map(|line| line.value(TIME_TRACE)) {
            name_traces(leg, trace, side);
        }
    }

    /// Gives the host's front end a trace of its own, where it is a job of its own.
    pub(super) fn separate_host_traces(leg: &mut Leg) {
        if let Some(trace) = leg.last_value(TIME_TRACE) {
            name_traces(leg, &trace, "");
        }
    }

    /// One dependency file lists the headers of every side.
    pub(super) fn merge_depfiles(&mut self) {
        let request = self.build.request;
        let subjects = || self.unit.questions.iter().map(|(subject, _)| *subject);
        let from: Vec<FileId> =
            subjects().flat_map(|subject| self.legs[&subject].depfiles.clone()).collect();
        let stated = match request.goal {
            Goal::Dependencies => Some(request.value(Opt::Output).unwrap_or("-".as_ref())),
            _ => {
                self.answer(None).lines.iter().rev().find_map(|line| line.value("-dependency-file"))
            }
        };
        // Clang names no file when the host is not compiled.
        let source = Path::new(self.unit.source.path.file_name().unwrap_or_default());
        let implied = request.path(Opt::Output).unwrap_or(source).with_extension("d");
        let name = request.value(Opt::DepfileName).or(stated).unwrap_or(implied.as_os_str());
        if !from.is_empty() {
            let to = self.jobs.file(File::Output(name.into()));
            let purpose = self.purpose("listing the headers of", None);
            self.jobs.task(&purpose, Step::MergeDepfiles { from, target: None, to });
        }
    }
}

/// Gives each compile of a leg its own trace, named after the host's: `a-gfx90a.json` for `a.json`,
/// and `a-gfx90a-1.json` for a step before that.
fn name_traces(leg: &mut Leg, host: &OsStr, side: &str) {
    let is_compile = |args: &[OsString]| args.first().is_some_and(|first| first == "-cc1");
    let mut count = 0;
    leg.edit(|args| count += usize::from(is_compile(args)));
    let mut steps = 1..=count;
    leg.edit(|args| {
        let Some(step) = is_compile(args).then(|| steps.next()).flatten() else { return };
        let mut name = Path::new(host).with_extension("").into_os_string();
        let parts = [side.to_owned(), if step < count { step.to_string() } else { String::new() }];
        parts.iter().filter(|part| !part.is_empty()).for_each(|part| name.push(format!("-{part}")));
        name.push(Path::new(host).extension().map(|it| joined(".", it)).unwrap_or_default());
        args.retain(|arg| !arg.as_bytes().starts_with(TIME_TRACE.as_bytes()));
        args.push(joined(TIME_TRACE, name));
    });
}
