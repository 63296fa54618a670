//! Properties of a whole command: its goal, its languages and its models.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use target::{Model, Processor, Triple};

use crate::declared::Declared;
use crate::lexer::{Matched, Token, escape_leading_dash};
use crate::{Error, Goal, Language, OffloadMode, Opt, Report, Source, selection};

/// A command's tokens, with queries that look at all of them.
pub(crate) struct Command<'a>(pub(crate) &'a [Token<'a>]);

impl<'a> Command<'a> {
    pub(crate) fn options(&self) -> impl DoubleEndedIterator<Item = &'a Matched<'a>> + use<'a> {
        self.0.iter().filter_map(Token::option)
    }

    pub(crate) fn last(&self, opt: Opt) -> Option<&'a OsStr> {
        self.options().rfind(|option| option.opt == opt).map(Matched::value)
    }

    /// The value of an on/off option, if its last occurrence turns it on.
    pub(crate) fn enabled(&self, opt: fn(bool) -> Opt) -> Option<&'a OsStr> {
        let last = self.options().rfind(|it| it.opt == opt(true) || it.opt == opt(false))?;
        (last.opt == opt(true)).then(|| last.value())
    }

    /// The arguments without offload-cc's own options.
    pub(crate) fn plain_arguments(&self) -> Vec<OsString> {
        let is_ours = |token: &Token<'_>| token.option().is_some_and(|it| it.is_ours());
        self.0.iter().filter(|token| !is_ours(token)).flat_map(Token::arguments).collect()
    }

    pub(crate) fn own_arguments(&self) -> Vec<OsString> {
        self.options().filter(|it| it.is_ours()).flat_map(|it| it.arguments).cloned().collect()
    }

    /// The options that a compilation database repeats for every source.
    pub(crate) fn recorded_arguments(&self) -> Vec<OsString> {
        let omitted = [Opt::Output, Opt::Language, Opt::Database, Opt::Depfile, Opt::DepfileName];
        let kept = self.options().filter(|it| !it.is_ours() && !omitted.contains(&it.opt));
        kept.flat_map(|option| option.arguments).cloned().collect()
    }

    pub(crate) fn goal(&self) -> Goal {
        let implied =
            if self.offload_mode() == OffloadMode::DeviceOnly { Goal::Object } else { Goal::Link };
        self.stated_goal().unwrap_or(implied)
    }

    pub(crate) fn stated_goal(&self) -> Option<Goal> {
        let stated = self.options().filter_map(|option| match option.opt {
            Opt::Dependencies => Some(Goal::Dependencies),
            Opt::Preprocess => Some(Goal::Preprocess),
            Opt::SyntaxOnly => Some(Goal::SyntaxOnly),
            Opt::Assembly => Some(Goal::Assembly),
            Opt::Object => Some(Goal::Object),
            _ => None,
        });
        stated.min()
    }

    pub(crate) fn offload_mode(&self) -> OffloadMode {
        let last = self.options().rev().find_map(|option| match option.opt {
            Opt::DeviceOnly => Some(OffloadMode::DeviceOnly),
            Opt::HostOnly => Some(OffloadMode::HostOnly),
            Opt::HostAndDevice => Some(OffloadMode::Both),
            _ => None,
        });
        last.unwrap_or(OffloadMode::Both)
    }

    pub(crate) fn report(&self) -> Option<Report> {
        let stated = self.options().filter_map(|option| match option.opt {
            Opt::PrintPhases => Some(Report::Phases),
            Opt::PrintBindings => Some(Report::Bindings),
            Opt::DryRun => Some(Report::Commands),
            _ => None,
        });
        stated.min()
    }

    pub(crate) fn is_sycl(&self) -> bool {
        self.enabled(Opt::Sycl).is_some()
            || self.options().any(|option| option.spelling == "-fsycl-device-only")
    }

    pub(crate) fn host(&self) -> Triple {
        let arch = std::env::consts::ARCH;
        match self.last(Opt::HostTriple) {
            Some(triple) => Triple::new(&triple.to_string_lossy()),
            None if arch == "x86_64" && !self.is_sycl() => Triple::new("x86_64-pc-linux-gnu"),
            None => Triple::new(&format!("{arch}-unknown-linux-gnu")),
        }
    }

    /// For each input in order: the source, or nothing if it is for the linker.
    pub(crate) fn sources(&self, is_cxx: bool) -> Result<Vec<Option<Source>>, Error> {
        let mut stated: Option<&OsStr> = None;
        let mut sources = Vec::new();
        for token in self.0 {
            match token {
                Token::Option(option) if option.opt == Opt::Language => {
                    stated = Some(option.value()).filter(|&name| name != "none");
                }
                Token::Option(_) => {}
                Token::Input(path) => {
                    let path = escape_leading_dash(path);
                    let implied = match Language::of_file(&path) {
                        None if path.as_os_str() == "-" && stated.is_none() => {
                            self.last(Opt::Preprocess).ok_or(Error::StdinWithoutLanguage)?;
                            Some(Language::C)
                        }
                        Some(language) if is_cxx || self.is_sycl() => Some(language.as_cxx()),
                        implied => implied,
                    };
                    sources.push(stated.map(Language::named).or(implied).map(|language| Source {
                        path,
                        language,
                        stated_language: stated.map(|name| name.to_string_lossy().into_owned()),
                        model: None,
                    }));
                }
            }
        }
        Ok(sources)
    }

    fn declared_triples(&self, opts: &[Opt]) -> Result<Vec<Declared>, Error> {
        let mut triples = Vec::new();
        for option in self.options().filter(|option| opts.contains(&option.opt)) {
            for name in option.value().to_string_lossy().split(',') {
                let triple = Declared::parse(name.trim())?;
                if !triples.contains(&triple) {
                    triples.push(triple);
                }
            }
        }
        Ok(triples)
    }

    /// The models in use, each with its declared triples. Gives each source its model.
    pub(crate) fn models(
        &self,
        sources: &mut [Option<Source>],
    ) -> Result<BTreeMap<Model, Vec<Declared>>, Error> {
        let sycl_triples = self.declared_triples(&[Opt::SyclTargets])?;
        let has_openmp = self.enabled(Opt::OpenMp).is_some_and(|runtime| runtime != "libgomp");
        let has = |language| sources.iter().flatten().any(|source| source.language == language);
        let language =
            match (has(Language::Hip) || self.last(Opt::HipLink).is_some(), has(Language::Cuda)) {
                (true, true) => return Err(Error::HipWithCuda),
                (true, false) => Some(Model::Hip),
                (false, is_cuda) => is_cuda.then_some(Model::Cuda),
            };
        let (openmp_triples, language_triples) = if language.is_some() && !has_openmp {
            (
                self.declared_triples(&[Opt::OpenMpTargets])?,
                self.declared_triples(&[Opt::OffloadTargets])?,
            )
        } else {
            (self.declared_triples(&[Opt::OpenMpTargets, Opt::OffloadTargets])?, Vec::new())
        };
        // With HIP, CUDA or SYCL, `--offload-arch` is for that model and `-fopenmp` is host-only.
        let is_openmp = !openmp_triples.is_empty()
            || (has_openmp
                && self.last(Opt::OffloadArch).is_some()
                && language.is_none()
                && !self.is_sycl());

        let c_family = match (is_openmp, self.is_sycl()) {
            (true, _) if !has_openmp => return Err(Error::TargetsWithoutOpenMp),
            (_, false) if !sycl_triples.is_empty() => return Err(Error::TargetsWithoutSycl),
            (true, true) => return Err(Error::SyclWithOpenMp),
            (true, false) => Some((Model::OpenMp, openmp_triples)),
            (false, true) => Some((Model::Sycl, sycl_triples)),
            (false, false) => None,
        };
        for source in sources.iter_mut().flatten() {
            source.model = match source.language {
                Language::Hip | Language::Cuda => language,
                // A precompiled header has to agree with its users on the targets.
                Language::Header if is_openmp => Some(Model::OpenMp),
                language if language.is_c_or_cxx() => c_family.as_ref().map(|(model, _)| *model),
                _ => None,
            };
        }
        Ok(c_family.into_iter().chain(language.map(|model| (model, language_triples))).collect())
    }

    /// The triples that a forwarding option may name when none were declared.
    pub(crate) fn implied_triples(&self, model: Model) -> Vec<Declared> {
        let mut triples: Vec<Triple> = self
            .options()
            .filter(|option| option.opt == Opt::OffloadArch)
            .filter_map(|option| option.value().to_str())
            .flat_map(|list| list.split(','))
            .filter_map(|name| Some(name.parse::<Processor>().ok()?.triple()))
            .collect();
        triples.sort();
        triples.dedup();
        if triples.is_empty() && model == Model::Sycl {
            triples.push(Triple::new(selection::DEFAULT_SYCL_TRIPLE));
        }
        triples.into_iter().map(Declared::Triple).collect()
    }
}
