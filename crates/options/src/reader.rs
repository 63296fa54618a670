//! Turns tokens into a [`Request`].

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::num::NonZeroUsize;

use target::{Model, Triple};

use crate::declared::Declared;
use crate::forwarding::{self, Forwarded};
use crate::lexer::{self, Matched, Token};
use crate::line::{Line, unmistakable};
use crate::selection::{self, Choice};
use crate::{Error, Flag, Goal, Item, Language, Opt, Request, Scope, Source};

/// The compiler that we stand in for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Personality {
    /// `clang`
    C,
    /// `clang++`
    Cxx,
}

/// Parses a command line, without the program's name.
pub fn parse(
    personality: Personality,
    words: impl IntoIterator<Item = OsString>,
) -> Result<Request, Error> {
    let words = crate::response_file::expand(words)?;
    let tokens = lexer::tokens(&words)?;
    let line = Line(&tokens);

    let is_cxx =
        line.last(Opt::DriverMode).map_or(personality == Personality::Cxx, |it| it == "g++");
    let sides = line.sides();
    let mut request = Request {
        items: Vec::new(),
        plain_words: line.plain_words(),
        goal: line.goal(sides),
        sides,
        report: line.report(),
        consumed: Vec::new(),
        host: line.host(),
        is_cxx,
        jobs: line.last(Opt::Jobs).map(jobs).transpose()?.flatten(),
        warnings: Vec::new(),
        models: BTreeMap::new(),
        is_upstream_sycl: false,
        targets: BTreeMap::new(),
    };
    let mut sources = line.sources(is_cxx)?;
    let is_header =
        |it: &Option<Source>| it.as_ref().is_some_and(|it| it.language == Language::Header);
    if !sources.is_empty() && sources.iter().all(is_header) {
        request.goal = request.goal.min(Goal::Object);
    }
    let mut models = line.models(&mut sources)?;
    if line.last(Opt::Probe).is_some() {
        models.clear();
    }
    if line.last(Opt::EmitLlvm).is_some() && request.goal == Goal::Link && !models.is_empty() {
        return Err(Error::EmitLlvmWhenLinking);
    }

    let mut reader = Reader { request: &mut request, models, choices: Vec::new() };
    reader.read(&line, sources)?;
    reader.bind_targets()?;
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

/// Reads the tokens in order.
struct Reader<'a> {
    request: &'a mut Request,
    models: BTreeMap<Model, Vec<Declared>>,
    /// Each choice of processors, with the model that it is confined to.
    choices: Vec<(Option<Model>, Choice)>,
}

impl Reader<'_> {
    fn read(&mut self, line: &Line<'_>, sources: Vec<Option<Source>>) -> Result<(), Error> {
        let mut sources = sources.into_iter();
        for token in line.0 {
            match token {
                Token::Input(path) => self.request.items.push(match sources.next().flatten() {
                    Some(source) => Item::Source(source),
                    None => Item::LinkerFile(unmistakable(path)),
                }),
                Token::Option(option) => self.read_option(line, option)?,
            }
        }
        Ok(())
    }

    fn read_option(&mut self, line: &Line<'_>, option: &Matched<'_>) -> Result<(), Error> {
        let flag = Flag {
            opt: option.opt,
            words: option.words.to_vec(),
            value: option.value().into(),
            scope: Scope::Everywhere,
        };
        match option.opt {
            Opt::Unsupported if !self.models.is_empty() => {
                return Err(Error::Unsupported(format!("'{}' with offloading", option.name())));
            }
            Opt::OffloadArch | Opt::NoOffloadArch => {
                let choice = forwarding::offload_arch(&option.words[0], None);
                self.choices.extend(choice.map(|choice| (None, choice)));
            }
            Opt::ForOpenMpTarget => self.read_for_triple(line, option, Model::OpenMp)?,
            Opt::ForSyclBackend | Opt::ForSyclTarget => {
                self.read_for_triple(line, option, Model::Sycl)?;
            }
            Opt::ForSyclBackends => {
                let declared = self.models.get(&Model::Sycl).map_or(&[][..], Vec::as_slice);
                self.take(Some(Model::Sycl), forwarding::for_backends(option, declared)?);
            }
            Opt::ForArch => self.take(None, forwarding::for_arch(option)?),
            Opt::DeviceLinkerWord if !option.joined.is_empty() => {
                let triple =
                    Triple::device(option.joined.to_string_lossy().trim_start_matches('-'))?;
                self.request.consumed.push(Flag { scope: Scope::Triple(triple), ..flag });
            }
            opt if opt.is_consumed() => self.request.consumed.push(flag),
            _ => self.request.items.push(Item::Flag(flag)),
        }
        Ok(())
    }

    fn read_for_triple(
        &mut self,
        line: &Line<'_>,
        option: &Matched<'_>,
        model: Model,
    ) -> Result<(), Error> {
        let Some(declared) = self.models.get(&model) else { return Ok(()) };
        let triples = if declared.is_empty() { &line.implied_triples(model) } else { declared };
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

    fn bind_targets(self) -> Result<(), Error> {
        let has_hip = self.models.contains_key(&Model::Hip);
        for (&model, declared) in &self.models {
            // Next to declared triples of another model, a bare `--offload-arch` is HIP's alone.
            let takes_bare = model == Model::Hip || !has_hip || declared.is_empty();
            let is_own = |confined: Option<Model>| confined.map_or(takes_bare, |it| it == model);
            let choices: Vec<Choice> = (self.choices.iter())
                .filter(|(confined, _)| is_own(*confined))
                .map(|(_, choice)| choice.clone())
                .collect();
            let compiles = self.request.sources().any(|source| source.model == Some(model));
            let warnings = &mut self.request.warnings;
            let targets = selection::select(model, declared, &choices, compiles, warnings)?;
            self.request.targets.insert(model, targets);
            self.request
                .models
                .insert(model, declared.iter().map(|it| it.triple().clone()).collect());
        }
        // With no model named, the processors are HIP's if the link turns out to have HIP code.
        // If it has not, they are clang's to judge.
        if self.models.is_empty() {
            let choices: Vec<Choice> = self.choices.into_iter().map(|(_, choice)| choice).collect();
            let targets = selection::select(Model::Hip, &[], &choices, false, &mut Vec::new());
            self.request.targets.insert(Model::Hip, targets.unwrap_or_default());
        }
        Ok(())
    }
}
