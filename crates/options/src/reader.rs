//! Turns tokens into a [`Request`].

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::num::NonZeroUsize;
use std::path::Path;

use target::{Model, Target, Triple};

use crate::command::Command;
use crate::declared::Declared;
use crate::forwarding::{self, Forwarded};
use crate::lexer::{self, Matched, Token, escape_leading_dash};
use crate::selection::{self, Choice};
use crate::{Error, Flag, Goal, Item, Language, Opt, Request, Scope, Source, SystemInfo};
use crate::{precompiled, unmodelled};

/// The compiler whose behaviour offload-cc imitates.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Personality {
    /// `clang`
    C,
    /// `clang++`
    Cxx,
}

/// Parses the arguments after the program's name, with a default [`SystemInfo`].
pub fn parse(
    personality: Personality,
    arguments: impl IntoIterator<Item = OsString>,
) -> Result<Request, Error> {
    parse_with(personality, &crate::response_file::expand(arguments)?, SystemInfo::default())
}

/// Parses only the options. That is enough to find the compiler and fill in a [`SystemInfo`].
pub fn outline(personality: Personality, arguments: &[OsString]) -> Result<Request, Error> {
    let tokens = lexer::tokens(arguments)?;
    let command = Command(&tokens);
    Ok(Request {
        consumed: command.options().map(flag).collect(),
        ..empty_request(personality, &command)?
    })
}

/// The inputs of a command line that [`outline`] has read.
#[doc(hidden)]
pub fn inputs(arguments: &[OsString]) -> impl Iterator<Item = &Path> {
    lexer::tokens(arguments).into_iter().flatten().filter_map(|token| match token {
        Token::Input(path) => Some(Path::new(path)),
        Token::Option(_) => None,
    })
}

fn empty_request(personality: Personality, command: &Command<'_>) -> Result<Request, Error> {
    Ok(Request {
        items: Vec::new(),
        plain_words: command.plain_arguments(),
        recorded_words: command.recorded_arguments(),
        goal: command.goal(),
        sides: command.offload_mode(),
        report: command.report(),
        consumed: Vec::new(),
        own_arguments: command.own_arguments(),
        host: command.host(),
        is_cxx: command
            .last(Opt::DriverMode)
            .map_or(personality == Personality::Cxx, |it| it == "g++"),
        jobs: command.last(Opt::Jobs).map(jobs).transpose()?.flatten(),
        warnings: Vec::new(),
        models: BTreeMap::new(),
        is_upstream_sycl: false,
        llvm_major: None,
        targets: BTreeMap::new(),
    })
}

fn flag(option: &Matched<'_>) -> Flag {
    Flag {
        opt: option.opt,
        words: option.arguments.to_vec(),
        value: option.value().into(),
        scope: Scope::Everywhere,
    }
}

/// Parses a command line whose response files have been expanded.
pub fn parse_with(
    personality: Personality,
    arguments: &[OsString],
    system: SystemInfo<'_>,
) -> Result<Request, Error> {
    let tokens = lexer::tokens(arguments)?;
    let command = Command(&tokens);
    let mut request =
        Request { llvm_major: system.llvm_major, ..empty_request(personality, &command)? };
    let mut sources = command.sources(request.is_cxx)?;
    let is_header =
        |it: &Option<Source>| it.as_ref().is_some_and(|it| it.language == Language::Header);
    if !sources.is_empty() && sources.iter().all(is_header) {
        request.goal = request.goal.min(Goal::Object);
    }
    let mut models = command.models(&mut sources)?;
    if command.last(Opt::Probe).is_some() {
        models.clear();
    } else {
        unmodelled::check(&command, &sources, !models.is_empty())?;
    }
    if command.last(Opt::EmitLlvm).is_some() && request.goal == Goal::Link && !models.is_empty() {
        return Err(Error::EmitLlvmWhenLinking);
    }

    let (choices, unfinished) = Default::default();
    let mut reader =
        Reader { command: &command, request: &mut request, models, choices, unfinished };
    reader.read(sources)?;
    reader.bind_targets(system)?;
    precompiled::replace_by_text(&mut request);
    request.warnings.extend(crate::unused::warnings(&request, &command));
    if system.is_upstream && request.uses(Model::Sycl) {
        request.use_upstream_sycl()?;
    }
    Ok(request)
}

fn jobs(value: &OsStr) -> Result<Option<NonZeroUsize>, Error> {
    let value = value.to_string_lossy();
    // A jobserver is always obeyed, so asking for it sets no further limit.
    (value != "jobserver").then(|| value.parse()).transpose().map_err(|_| Error::BadValue {
        option: "--offload-jobs=".into(),
        value: value.into_owned(),
        expected: "a positive number or 'jobserver'",
    })
}

/// LLVM's back end would only crash on a generic processor in an old code object.
fn check_code_objects(request: &Request, targets: &[Target]) -> Result<(), Error> {
    let is_old = match request.value(Opt::CodeObjectVersion) {
        Some(version) => version == "4" || version == "5",
        None => {
            request.llvm_major.is_some_and(|major| major < 20) && request.sources().next().is_some()
        }
    };
    let mut processors = targets.iter().filter_map(Target::processor);
    match processors.find(|it| is_old && it.name().ends_with("-generic")) {
        Some(processor) => Err(Error::OldCodeObject(processor.clone())),
        None => Ok(()),
    }
}

/// The error for an `-Xarch_` whose forwarded option has got no value.
fn lacks_value(option: &Matched<'_>) -> Error {
    Error::MissingValue(option.value().to_string_lossy().into_owned())
}

/// Reads the tokens in order.
struct Reader<'a> {
    command: &'a Command<'a>,
    request: &'a mut Request,
    models: BTreeMap<Model, Vec<Declared>>,
    /// Each choice of processors, with its model if it applies to only one.
    choices: Vec<(Option<Model>, Choice)>,
    /// An `-Xarch_` whose forwarded option needs a value, which the next `-Xarch_` may supply.
    unfinished: Option<&'a Matched<'a>>,
}

impl<'a> Reader<'a> {
    fn read(&mut self, sources: Vec<Option<Source>>) -> Result<(), Error> {
        let mut sources = sources.into_iter();
        for token in self.command.0 {
            match token {
                Token::Input(path) => self.request.items.push(match sources.next().flatten() {
                    Some(source) => Item::Source(source),
                    None => Item::LinkerFile(escape_leading_dash(path)),
                }),
                Token::Option(option) => self.read_option(option)?,
            }
        }
        self.unfinished.map_or(Ok(()), |option| Err(lacks_value(option)))
    }

    fn read_option(&mut self, option: &'a Matched<'a>) -> Result<(), Error> {
        let flag = flag(option);
        match option.opt {
            Opt::OffloadArch | Opt::NoOffloadArch => {
                let choice = forwarding::offload_arch(&option.arguments[0], None);
                self.choices.extend(choice.map(|choice| (None, choice)));
            }
            Opt::ForOpenMpTarget => self.read_for_triple(option, Model::OpenMp)?,
            Opt::ForSyclBackend | Opt::ForSyclTarget => {
                self.read_for_triple(option, Model::Sycl)?
            }
            Opt::ForSyclBackends => {
                let declared = self.models.get(&Model::Sycl).map_or(&[][..], Vec::as_slice);
                self.take(Some(Model::Sycl), forwarding::for_backends(option, declared)?);
            }
            Opt::ForArch => match self.unfinished.take() {
                Some(first) if first.arguments[0] == option.arguments[0] => {
                    let flag = forwarding::for_arch_in_two_arguments(first, option)?;
                    self.request.items.push(Item::Flag(flag));
                }
                Some(first) => return Err(lacks_value(first)),
                None if lexer::option(&option.arguments[1..]).is_err() => {
                    self.unfinished = Some(option)
                }
                None => self.take(None, forwarding::for_arch(option)?),
            },
            Opt::DeviceLinkerWord if !option.joined.is_empty() => {
                let triple =
                    Triple::device(option.joined.to_string_lossy().trim_start_matches('-'))?;
                self.request.consumed.push(Flag { scope: Scope::Triple(triple), ..flag });
            }
            opt if opt.is_consumed() || option.is_ours() => self.request.consumed.push(flag),
            _ => self.request.items.push(Item::Flag(flag)),
        }
        Ok(())
    }

    fn read_for_triple(&mut self, option: &Matched<'_>, model: Model) -> Result<(), Error> {
        let Some(declared) = self.models.get(&model) else { return Ok(()) };
        let triples =
            if declared.is_empty() { &self.command.implied_triples(model) } else { declared };
        match forwarding::for_triple(option, model, triples) {
            Ok(forwarded) => self.take(Some(model), forwarded),
            // Clang only warns, so build files pass OpenMP flags for targets that are switched off.
            Err(unused @ Error::NotATarget { .. }) if model == Model::OpenMp => {
                self.request.warnings.push(unused.to_string());
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn take(&mut self, model: Option<Model>, forwarded: Forwarded) {
        self.choices.extend(forwarded.choices.into_iter().map(|choice| (model, choice)));
        self.request.items.extend(forwarded.flag.map(Item::Flag));
    }

    fn bind_targets(self, system: SystemInfo<'_>) -> Result<(), Error> {
        let has_language = self.models.keys().any(|model| model.is_language());
        for (&model, declared) in &self.models {
            // A plain `--offload-arch` is only for HIP or CUDA if the other model names triples.
            let takes_bare = model.is_language() || !has_language || declared.is_empty();
            let is_own = |only: Option<Model>| only.map_or(takes_bare, |it| it == model);
            let choices: Vec<Choice> = (self.choices.iter())
                .filter(|(only, _)| is_own(*only))
                .map(|(_, choice)| choice.clone())
                .collect();
            let compiles = self.request.sources().any(|source| source.model == Some(model));
            let warnings = &mut self.request.warnings;
            let targets = selection::select(model, declared, &choices, compiles, system, warnings)?;
            check_code_objects(self.request, &targets)?;
            self.request.targets.insert(model, targets);
            let triples = declared.iter().map(|it| it.triple().clone()).collect();
            self.request.models.insert(model, triples);
        }
        // A link may name processors but no model. They are then HIP's if the objects have HIP
        // code. Otherwise clang checks them, so errors are ignored here.
        if self.models.is_empty() {
            let choices: Vec<Choice> = self.choices.into_iter().map(|(_, choice)| choice).collect();
            let (system, ignored) = (SystemInfo::default(), &mut Vec::new());
            let targets = selection::select(Model::Hip, &[], &choices, false, system, ignored);
            self.request.targets.insert(Model::Hip, targets.unwrap_or_default());
        }
        Ok(())
    }
}
