//! The commands that go to clang whole, and whether clang would do all that they ask.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};

use link::Scanner;
use options::{Goal, Opt, Request};
use target::Processor;

use crate::arguments::matches;
use crate::clang::JobList;
use crate::vendor::amdgcn::rocm::Rocm;
use crate::{Compiler, Environment, linking, vendor};

/// A plan with one of these reads the device code in a link's inputs.
const DEVICE_LINK_TOOLS: [&str; 2] = ["linker-wrapper", "offload-bundler"];

/// Clang's own plan for the user's command.
#[derive(Debug)]
pub struct Handover {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// Whether clang takes the command line, and has the tools that it would start.
    pub is_accepted: bool,
    list: JobList,
}

impl Handover {
    /// Asks `compiler` what it would do with `arguments`, whose options `outline` has.
    pub fn ask(
        compiler: &Compiler,
        outline: &Request,
        arguments: Vec<OsString>,
        environment: &Environment,
    ) -> Self {
        let start = compiler.command(outline);
        let output =
            (environment.capture)(&[&start[..], &["-###".into()], &arguments].concat(), &[]);
        let list = output.as_ref().map(|it| JobList::parse(&it.stderr)).unwrap_or_default();
        let is_accepted = output.is_some_and(|it| it.status.success())
            && !list.has_errors()
            && list.commands.iter().all(|it| which::which(&it.program).is_ok());
        Self { command: [start, arguments].concat(), is_accepted, list }
    }

    /// The device code that clang would silently leave out, if any.
    pub fn loss(&self, outline: &Request, environment: &Environment) -> Option<String> {
        if !self.is_accepted {
            return None;
        }
        (self.lost_processor(outline))
            .or_else(|| self.lost_standard_input())
            .or_else(|| self.lost_link_inputs(outline, environment))
    }

    fn lost_processor(&self, outline: &Request) -> Option<String> {
        let compiles = Vec::from_iter(self.list.commands.iter().filter(|it| it.is_for_a_device()));
        let built =
            HashSet::<&OsStr>::from_iter(compiles.iter().filter_map(|it| it.value("-target-cpu")));
        // These two can take a processor back.
        if built.is_empty() || outline.has(Opt::NoOffloadArch) || outline.has(Opt::ForOpenMpTarget)
        {
            return None;
        }
        let lists = outline.values(Opt::OffloadArch).filter_map(OsStr::to_str);
        let named = lists.flat_map(|list| list.split(',')).filter_map(|it| it.parse().ok());
        let mut gpus =
            named.filter(|it: &Processor| vendor::properties(&it.triple()).has_target_cpu);
        let lost = gpus.find(|gpu| !built.contains(OsStr::new(gpu.name())))?;
        Some(format!("the code for '{lost}'"))
    }

    /// Only the first compilation that reads standard input gets any text.
    fn lost_standard_input(&self) -> Option<String> {
        let readers = self.list.commands.iter().filter(|command| {
            command.args.windows(3).any(|args| args[0] == "-x" && args[2] == "-")
        });
        (readers.count() > 1).then(|| "code that comes from standard input".into())
    }

    fn lost_link_inputs(&self, outline: &Request, environment: &Environment) -> Option<String> {
        let commands = &self.list.commands;
        let makes_a_program = outline.goal == Goal::Link
            && !outline.has(Opt::Relocatable)
            && !outline.has(Opt::StaticLibrary);
        let links_devices =
            commands.iter().any(|it| DEVICE_LINK_TOOLS.iter().any(|tool| it.runs(tool)));
        let linker =
            commands.last().filter(|it| makes_a_program && !links_devices && !it.has("-cc1"))?;
        let (args, scanner) = (linker.args.clone(), &mut Scanner::default());
        let survey = linking::survey(outline, environment, scanner, args, &HashSet::new()).ok()?;
        Some(format!("the {} device code of the inputs", survey.models().first()?))
    }
}

impl Compiler {
    /// The user's own command, for when there is nothing to offload.
    pub fn plain_command(&self, request: &Request, environment: &Environment) -> Vec<OsString> {
        let mut args = self.command(request);
        if request.plain_words.first().is_some_and(|it| matches(it, &["-cc1*"])) {
            // That counts only as the first argument.
            args.truncate(1);
        }
        // CMake asks this way where HIP is.
        if request.is_probe() && request.has(Opt::Verbose) && request.has(Opt::Probe) {
            args.extend(Rocm::ask_directly(request, self, environment).hip_flag());
        }
        args.extend_from_slice(&request.plain_words);
        args
    }
}
