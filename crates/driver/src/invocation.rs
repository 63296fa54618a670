//! From this process's arguments to a request and the compiler that it is for.

use std::cell::LazyCell;
use std::ffi::{OsStr, OsString};

use anyhow::{Result, bail};
use link::Scanner;
use options::{Goal, Opt, Request, SystemInfo};
use target::Model;
use toolchain::{Compiler, Environment};

use crate::argv::Argv;
use crate::caching;

/// A command line whose options are known, but not yet what it asks for.
pub(crate) struct CommandLine {
    pub(crate) argv: Argv,
    /// With what the compiler's name says, and with the contents of response files.
    expanded: Vec<OsString>,
    pub(crate) outline: Request,
    /// How many of the arguments for clang come from the compiler's name.
    implied_count: usize,
}

impl CommandLine {
    pub(crate) fn new(argv: Argv, environment: &Environment) -> Result<Self> {
        let implied = argv.implied_options(environment);
        let named = (argv.launched.iter())
            .map(|name| [OsStr::new("--offload-clang="), name].join(OsStr::new("")));
        let all = named.chain(implied.clone()).chain(argv.arguments.clone());
        let expanded = options::expand_response_files(all)?;
        let mut outline = options::outline(argv.personality(), &expanded)?;
        let mut implied_count = implied.len();
        if argv.launches_its_name() {
            outline.plain_words.drain(..std::mem::take(&mut implied_count));
        }
        Ok(Self { argv, expanded, outline, implied_count })
    }

    /// The arguments without our own options. Response files stay as they are where clang would
    /// read the same from them, since their contents may not fit on a command line.
    pub(crate) fn for_clang(&self) -> Vec<OsString> {
        let Self { argv, outline, implied_count, .. } = self;
        let (implied, arguments) = outline.plain_words.split_at(*implied_count);
        let as_typed = || {
            let typed = options::outline(argv.personality(), &argv.arguments).ok()?.plain_words;
            let expanded = options::expand_response_files(typed.clone()).ok()?;
            (expanded == arguments).then(|| [implied, &typed].concat())
        };
        let has_files = argv.arguments.iter().any(|it| it.as_encoded_bytes().starts_with(b"@"));
        has_files.then(as_typed).flatten().unwrap_or_else(|| outline.plain_words.clone())
    }

    /// The compiler for the options alone. Its inputs may yet show that a link needs DPC++.
    pub(crate) fn compiler(&self, environment: &Environment) -> Result<Compiler, toolchain::Error> {
        Compiler::find(&self.outline, environment, self.outline.is_on(Opt::Sycl))
    }
}

/// A command that has been understood.
pub(crate) struct Invocation {
    pub(crate) request: Request,
    /// A missing compiler is an error only later, since printing the phases needs none.
    pub(crate) compiler: Result<Compiler, toolchain::Error>,
    /// Whether there is anything for us to do.
    pub(crate) offloads: bool,
    /// Holds the link inputs that were read to decide `offloads`.
    pub(crate) scanner: Scanner,
}

impl Invocation {
    pub(crate) fn new(command_line: &CommandLine, environment: &Environment) -> Result<Self> {
        let CommandLine { argv, expanded, outline, .. } = command_line;
        let mut compiler = command_line.compiler(environment);

        let gpus = LazyCell::new(|| {
            compiler.as_ref().map_or(Vec::new(), |it| it.find_gpus(outline, environment))
        });
        let system = SystemInfo {
            llvm_major: compiler.as_ref().ok().map(Compiler::major),
            is_upstream: compiler.as_ref().is_ok_and(|compiler| !compiler.is_dpcpp()),
            gpus: Some(&|| gpus.clone()),
        };
        let mut request = options::parse_with(argv.personality(), expanded, system);
        let may_offload = request
            .as_ref()
            .map_or(true, |it| it.models().next().is_some() || it.is_on(Opt::OpenMp));
        if let Ok(compiler) = &compiler
            && (may_offload || outline.has(Opt::ConfigFile))
            && let Some(probe) = compiler.config_probe(outline, environment)
            && let files @ [_, ..] = &caching::config_files(&probe, outline, environment)[..]
        {
            let inlined = options::inline_config_files(files, expanded)?;
            request = options::parse_with(argv.personality(), &inlined, system);
        }
        let mut request = request?;

        let mut scanner = Scanner::default();
        let mut is_sycl = request.uses(Model::Sycl);
        let mut offloads = request.models().next().is_some() || request.has(Opt::OffloadLink);
        if !offloads && request.goal == Goal::Link && !request.is_probe() {
            let survey = toolchain::survey_request(&request, environment, &mut scanner)?;
            offloads = survey.has_device_code();
            if let Some(flag) = request.occurrences(Opt::Unsupported).next().filter(|_| offloads) {
                bail!(options::Error::Unsupported(format!("'{}'", flag.words[0].display())));
            }
            is_sycl = survey.models().contains(&Model::Sycl);
        }
        if is_sycl && !compiler.as_ref().is_ok_and(Compiler::is_dpcpp) {
            compiler = Compiler::find(&request, environment, true);
        }
        offloads &= !request.is_probe();
        request.plain_words =
            if offloads { outline.plain_words.clone() } else { command_line.for_clang() };
        Ok(Self { offloads, request, compiler, scanner })
    }
}
