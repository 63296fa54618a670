//! The jobs that compile sources.

mod database;
mod leg;
mod lower;
mod pack;
mod reports;
mod ties;
mod unit_id;

use std::collections::HashSet;
use std::ffi::OsString;

use graph::Side;
use options::{Flag, Goal, Item, Language, Opt, Request, Scope, Sides, Source};
use target::{Isa, Model, Processor, Target};

pub(crate) use lower::lower;

use crate::clang::{Question, QuestionId, Questions, joined};
use crate::install::Kits;
use crate::{Build, Error, vendor};

/// The questions about each source.
pub(crate) struct Asked<'a>(Vec<Unit<'a>>);

struct Unit<'a> {
    index: usize,
    source: &'a Source,
    id: String,
    /// The question about the host, and about each target that the graph compiles for.
    questions: Vec<(Option<&'a Target>, QuestionId)>,
}

impl<'a> Asked<'a> {
    pub(crate) fn new(
        build: &Build<'a>,
        kits: &Kits,
        questions: &mut Questions,
    ) -> Result<Self, Error> {
        let mut units = Vec::new();
        for (index, source) in build.request.sources().enumerate() {
            let mut unit =
                Unit { index, source, id: unit_id::of(build, source)?, questions: Vec::new() };
            unit.questions.push((None, questions.add(unit.question(build, kits, None))));
            units.push(unit);
        }
        for (_, action) in build.graph.actions() {
            if let (graph::Kind::Input(_), Side::Device(_, target), Some(index)) =
                (&action.kind, &action.side, action.unit)
            {
                let question = questions.add(units[index].question(build, kits, Some(target)));
                units[index].questions.push((Some(target), question));
            }
        }
        Ok(Self(units))
    }
}

impl Unit<'_> {
    /// The user's command, cut down to this source and to `subject`: one target, or else the host.
    fn question(&self, build: &Build<'_>, kits: &Kits, subject: Option<&Target>) -> Question {
        let request = build.request;
        let mut question = Question::new(build);
        if let Some(model) = self.source.model {
            let targets = stated_targets(request, model, subject);
            question.add_targets(targets, vendor::statement(build, kits, model, targets));
            question.add_quietly(self.model_flags(request, model));
        }
        for item in &request.items {
            match item {
                Item::Flag(flag) if request.goal == Goal::Link && flag.is_linker_input() => {}
                Item::Flag(flag)
                    if let Some((model, target)) = self.source.model.zip(subject)
                        && vendor::stays_with_host(build, flag, model, target) => {}
                // From release 23, a flag for all devices reaches their links, and one for a
                // processor does not.
                Item::Flag(flag @ Flag { opt: Opt::ForArch, scope: Scope::Arch(_), .. })
                    if let Some(target) = subject.filter(|_| request.links_hip_bitcode())
                        && self.source.model == Some(Model::Hip)
                        && flag.scope.covers(target) =>
                {
                    question.add([joined("-Xarch_", target.label()), flag.value.clone()])
                }
                Item::Flag(flag) => question.add_flag(flag, subject),
                Item::Source(_) | Item::LinkerFile(_) => {}
            }
        }

        if request.goal == Goal::Link {
            // Side files such as coverage notes are named after the program, as in clang.
            let program = request.value(Opt::Output);
            question.add(["-c"]);
            if !request.has(Opt::DumpDir) {
                let prefix = [program.unwrap_or("a".as_ref()), "-".as_ref()].join("".as_ref());
                question.add_quietly(["-dumpdir".into(), prefix]);
            }
        }
        question.add(request.value(Opt::Output).into_iter().flat_map(|path| ["-o".as_ref(), path]));
        if self.source.is_stdin() {
            // We compile a copy, which is not in the current folder.
            question.add_quietly(["-iquote".into(), ".".into()]);
        }
        question.add(self.source.stated_language.iter().flat_map(|language| ["-x", language]));
        question.add([&self.source.path]);
        question
    }

    fn model_flags(&self, request: &Request, model: Model) -> Vec<OsString> {
        let mut flags = Vec::new();
        if model.is_language() {
            flags.extend(
                request.occurrences(Opt::DeviceLinkerWord).flat_map(|flag| flag.words.clone()),
            );
            flags.extend(choice_of_driver(request, model).map(OsString::from));
            flags.push(match request.value(Opt::UnitIdMethod) {
                Some(method) if method == "none" && !request.has(Opt::UnitId) => {
                    "-fuse-cuid=none".into()
                }
                _ => joined("-cuid=", &self.id),
            });
        }
        flags.extend(match (request.sides, model) {
            _ if self.source.language == Language::Header => Some("--offload-host-only".into()),
            (Sides::DeviceOnly, Model::Sycl) => Some("-fsycl-device-only".into()),
            (Sides::DeviceOnly, _) => Some("--offload-device-only".into()),
            (Sides::HostOnly, _) if model != Model::Sycl || request.is_upstream_sycl => {
                Some("--offload-host-only".into())
            }
            _ => None,
        });
        flags
    }

    fn asked_about(&self, subject: Option<&Target>) -> QuestionId {
        let own = self.questions.iter().find(|(target, _)| *target == subject);
        own.unwrap_or(&self.questions[0]).1
    }
}

/// The user's choice between clang's two offload drivers. Otherwise clang's own default holds, but
/// where it would fail or lose device code.
fn choice_of_driver(request: &Request, model: Model) -> Option<&'static str> {
    let is_cuda = model == Model::Cuda;
    let is_short_of_objects = request.goal == Goal::Assembly || request.has(Opt::EmitLlvm);
    let is_new = match request.switch(Opt::NewDriver) {
        // Only the new driver's relocatable code can be linked.
        _ if is_cuda && request.packages_rdc(model) => true,
        // The new driver would put an empty fat binary into the host's code.
        _ if is_cuda && is_short_of_objects => false,
        None if is_short_of_objects && !request.uses_new_driver(model) => false,
        stated => stated?,
    };
    Some(if is_new { "--offload-new-driver" } else { "--no-offload-new-driver" })
}

/// The targets to name in a question, so that `subject` gets the same commands as in the whole set.
fn stated_targets<'a>(
    request: &'a Request,
    model: Model,
    subject: Option<&'a Target>,
) -> &'a [Target] {
    let all = request.targets(model);
    match (model, subject) {
        // DPC++ defines macros for what all the devices have, CUDA has `__CUDA_ARCH_LIST__`, and an
        // OpenMP host lists its triples.
        (Model::Sycl | Model::Cuda, _) | (Model::OpenMp, None) => all,
        // Beside a real processor, HIP's SPIR-V is compiled and labelled by AMD's toolchain.
        (Model::Hip, Some(target)) if target.triple().isa() == Isa::Spir => all,
        // One start of clang then answers for every side.
        (Model::Hip, _) if are_treated_alike(request, all) => all,
        // HIP's host takes its auxiliary triple from a real processor, if there is one.
        (Model::Hip, None) => &all[all.len() - 1..],
        (_, Some(target)) => std::slice::from_ref(target),
    }
}

/// Whether the questions about these AMD GPUs would differ only in the processor's name.
fn are_treated_alike(request: &Request, targets: &[Target]) -> bool {
    let processors = || targets.iter().filter_map(Target::processor);
    request.sides == Sides::Both
        && request.flags().all(|flag| flag.scope == Scope::Everywhere)
        && targets.iter().all(|target| target.triple().isa() == Isa::Amdgcn)
        && HashSet::<_>::from_iter(processors().map(Processor::name)).len() == targets.len()
}
