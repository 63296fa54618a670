//! Walks the action graph from its results, and adds the jobs that each action needs.
//!
//! Clang does several phases in one process, so a chain of phases becomes a [`Leg`], whose commands
//! are added when something asks for the chain's output.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use exec::{File, FileId};
use graph::{ActionId, FileType, Kind, Side};
use options::{Goal, Opt, Sides};
use target::{Model, Target};

use super::leg::{Fate, Leg, Names};
use super::{Asked, Unit, stated_targets};
use crate::clang::{Answer, Answers, joined};
use crate::jobs::Purpose;
use crate::task::Step;
use crate::{Build, Error, Jobs};

const EMBED_FLAG: &str = "-fembed-offload-object=";
const REPORT_FLAGS: [&str; 7] = [
    "-dependency-dot",
    "-ftime-trace=",
    "-header-include-file",
    "-opt-record-file",
    "-serialize-diagnostic-file",
    "-stack-usage-file",
    "-stats-file=",
];
const GPU_BINARY_FLAG: &str = "-fcuda-include-gpubinary";

/// Adds the jobs of every source. Returns their objects, in order, if there is a link.
pub(crate) fn lower(
    build: &Build<'_>,
    asked: &Asked<'_>,
    answers: &Answers,
    jobs: &mut Jobs,
) -> Result<Vec<FileId>, Error> {
    let graph = build.graph;
    let (results, fate) = match build.request.goal {
        Goal::Link => (graph.inputs(graph.results()[0]), Fate::Intermediate),
        _ => (graph.results().to_vec(), Fate::Result),
    };
    let mut objects = Vec::new();
    for (index, unit) in asked.0.iter().enumerate() {
        let mut lowering = Lowering::new(build, unit, answers, jobs)?;
        for &result in results.iter().filter(|&&result| graph[result].unit == Some(index)) {
            let file = lowering.produce(result, fate)?;
            if fate == Fate::Intermediate {
                objects.push(file.ok_or_else(|| lowering.surprise("it writes no object"))?);
            }
        }
        lowering.merge_depfiles();
    }
    Ok(objects)
}

/// Lowers the actions of one source.
pub(super) struct Lowering<'a> {
    pub(super) build: &'a Build<'a>,
    unit: &'a Unit<'a>,
    answers: &'a Answers,
    pub(super) jobs: &'a mut Jobs,
    pub(super) names: Names,
    legs: HashMap<Option<&'a Target>, Leg>,
    /// The integration header and footer that each SYCL device compile writes.
    integration: HashMap<&'a Target, [FileId; 2]>,
    produced: HashMap<ActionId, Option<FileId>>,
}

impl<'a> Lowering<'a> {
    fn new(
        build: &'a Build<'a>,
        unit: &'a Unit<'a>,
        answers: &'a Answers,
        jobs: &'a mut Jobs,
    ) -> Result<Self, Error> {
        let request = build.request;

        let names = Names {
            stem: unit.source.path.file_stem().unwrap_or_default().into(),
            program: request
                .path(Opt::Output)
                .filter(|_| request.goal == Goal::Link)
                .map(Into::into),
            are_kept: request.has(Opt::SaveTemps),
        };
        let (legs, integration, produced) = Default::default();
        let mut lowering = Self { build, unit, answers, jobs, names, legs, integration, produced };
        let source = lowering.source();
        for &(subject, _) in &unit.questions {
            let leg = lowering.leg(subject, source)?;
            lowering.legs.insert(subject, leg);
        }
        Ok(lowering)
    }

    /// The source itself, or a copy of standard input, which several jobs must read.
    fn source(&mut self) -> FileId {
        let source = self.unit.source;
        if !source.is_stdin() {
            return self.jobs.file(File::Existing(source.path.clone()));
        }
        let text = self.build.stdin;
        let is_preprocessed = source.language.preprocessed_name().is_none();
        let marker: &[u8] = if is_preprocessed { b"" } else { b"#line 1 \"<stdin>\"\n" };
        let bytes = [marker, text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)].concat();
        self.write("-stdin", bytes)
    }

    fn leg(&mut self, subject: Option<&'a Target>, source: FileId) -> Result<Leg, Error> {
        let answer = self.answer(subject);
        let lines = answer.lines_for(subject);
        if subject.is_some() && lines.is_empty() {
            return Err(self.surprise("it does not compile for one of the targets"));
        }
        let model = self.unit.source.model;
        let stated =
            model.map_or(&[][..], |model| stated_targets(self.build.request, model, subject));
        if answer.has_other_devices(stated) {
            return Err(self.surprise("it adds a target that the command line does not name"));
        }

        let side = subject.map_or("host", Target::short_name);
        let mut leg = Leg::new(self.purpose("compiling", subject), side, lines);
        leg.substitute(self.unit.source.path.as_os_str(), source);
        if model == Some(Model::Sycl) {
            leg.edit(|args| args.iter_mut().for_each(|arg| self.settle_sycl_argument(arg)));
        }
        if subject.is_some() && self.build.request.sides == Sides::Both {
            // Where clang gives every side the same file, the host writes it last. So only it may.
            let host = self.answer(None).lines_for(None);
            for flag in REPORT_FLAGS {
                if leg
                    .value(flag)
                    .is_some_and(|name| host.iter().any(|it| it.value(flag) == Some(&name)))
                {
                    leg.tie_output(
                        flag,
                        self.names.temporary(self.jobs, format!("-{side}.report")),
                    );
                }
            }
        }
        if let (Some(Model::Sycl), Some(target)) = (model, subject) {
            let files = ["header", "footer"]
                .map(|part| self.names.temporary(self.jobs, format!("-{side}-{part}.h")));
            leg.tie_output("-fsycl-int-header=", files[0]);
            leg.tie_output("-fsycl-int-footer=", files[1]);
            self.integration.insert(target, files);
        }
        Ok(leg)
    }

    /// Replaces what DPC++ leaves to chance or to a real run.
    fn settle_sycl_argument(&self, arg: &mut OsString) {
        // It draws a new prefix for each command, and all sides must have the same.
        const PREFIX: &str = "-fsycl-unique-prefix=";
        if arg.as_bytes().starts_with(PREFIX.as_bytes()) {
            *arg = format!("{PREFIX}uid{}", self.unit.id).into();
        } else if let Some(library) = self.build.compiler.spirv_library(arg.as_ref()) {
            *arg = library.into();
        }
    }

    /// Adds the jobs that make an action's output, unless they are there already.
    pub(super) fn produce(&mut self, id: ActionId, fate: Fate) -> Result<Option<FileId>, Error> {
        if let Some(&file) = self.produced.get(&id) {
            return Ok(file);
        }
        let graph = self.build.graph;
        let (action, inputs) = (&graph[id], graph.inputs(id));
        let file = match action.kind {
            Kind::Handover => self.produce(inputs[0], fate)?,
            Kind::Join => {
                // Beside a host's result, the devices are run only for their messages.
                let is_result = |input: ActionId| {
                    graph[input].side.target().is_none() || matches!(action.side, Side::Devices(_))
                };
                let (results, others): (Vec<_>, Vec<_>) =
                    inputs.iter().partition(|&&input| is_result(input));
                for input in others {
                    self.produce(input, Fate::Intermediate)?;
                }
                for input in results {
                    self.produce(input, fate)?;
                }
                None
            }
            Kind::Bundle if action.output == FileType::Dependencies => {
                for input in inputs {
                    self.produce(input, Fate::Intermediate)?;
                }
                None
            }
            Kind::Package => Some(self.package(&inputs)?),
            Kind::FatBinary | Kind::Bundle => Some(self.bundle(id, fate)?),
            Kind::Embed => Some(self.embed(inputs[0], inputs[1], fate)?),
            _ => self.finish_leg(id, fate)?,
        };
        self.produced.insert(id, file);
        Ok(file)
    }

    /// An action's output, for an action that packs it.
    pub(super) fn produce_part(&mut self, id: ActionId) -> Result<FileId, Error> {
        self.produce(id, Fate::Intermediate)?
            .ok_or_else(|| self.surprise("a compile writes no file"))
    }

    fn finish_leg(&mut self, last: ActionId, fate: Fate) -> Result<Option<FileId>, Error> {
        let graph = self.build.graph;
        let side = &graph[last].side;
        let mut id = Some(last);
        while let Some(phase) = id {
            let (own, others): (Vec<_>, Vec<_>) =
                graph.inputs(phase).iter().partition(|&&input| graph[input].side == *side);
            for other in others {
                self.feed(other, side)?;
            }
            id = own.first().copied();
        }
        if side.target().is_none() {
            self.stand_in_for_device_code();
        }
        let leg = self.legs.get_mut(&side.target());
        Ok(leg.and_then(|leg| leg.emit_rest(self.jobs, &self.names, fate)))
    }

    /// Gives the commands of `side` what they read from another side.
    fn feed(&mut self, from: ActionId, side: &'a Side) -> Result<(), Error> {
        let graph = self.build.graph;
        let ties = match (&graph[from].side, &graph[from].kind) {
            (Side::Host(_), _) => vec![("-fopenmp-host-ir-file-path", self.host_ir(from)?)],
            (Side::Device(_, target), _) => {
                self.produce(from, Fate::Intermediate)?;
                let [header, footer] = self.integration[target];
                vec![("-include-internal-header", header), ("-include-internal-footer", footer)]
            }
            (Side::Devices(_), Kind::Package) => vec![(EMBED_FLAG, self.produce_part(from)?)],
            (Side::Devices(_), _) => vec![(GPU_BINARY_FLAG, self.produce_part(from)?)],
        };
        let tied = self
            .legs
            .get_mut(&side.target())
            .is_some_and(|leg| ties.iter().all(|&(flag, file)| leg.tie(flag, file)));
        tied.then_some(()).ok_or_else(|| self.surprise("its host and device compiles do not meet"))
    }

    fn host_ir(&mut self, compile: ActionId) -> Result<FileId, Error> {
        let host = self.legs.get_mut(&None);
        let ir = self
            .produced
            .entry(compile)
            .or_insert_with(|| host?.emit_front_end(self.jobs, &self.names));
        ir.ok_or_else(|| self.surprise("it writes no host IR"))
    }

    /// Frees the host's commands from the device code that the graph does not feed them.
    fn stand_in_for_device_code(&mut self) {
        let answer = self.answer(None);
        let Some(mut host) = self.legs.remove(&None) else { return };
        if host
            .value(GPU_BINARY_FLAG)
            .is_some_and(|name| answer.writes(&name) && !host.knows(&name))
        {
            host.tie(
                GPU_BINARY_FLAG,
                self.write("-placeholder.hipfb", bundler::HIP_FATBIN_PLACEHOLDER.into()),
            );
        }
        let embedded = answer.lines.iter().flat_map(|line| line.values(EMBED_FLAG));
        let unfed: Vec<OsString> = embedded
            .filter(|name| answer.writes(name) && !host.knows(name))
            .map(|name| joined(EMBED_FLAG, name))
            .collect();
        host.edit(|args| args.retain(|arg| !unfed.contains(arg)));
        self.legs.insert(None, host);
    }

    /// One dependency file lists the headers of every side.
    fn merge_depfiles(&mut self) {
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
        if let Some(name) = request.value(Opt::DepfileName).or(stated).filter(|_| !from.is_empty())
        {
            let to = self.jobs.file(File::Output(name.into()));
            let purpose = self.purpose("listing the headers of", None);
            self.jobs.task(&purpose, Step::MergeDepfiles { from, target: None, to });
        }
    }

    fn write(&mut self, suffix: &str, bytes: Vec<u8>) -> FileId {
        let to = self.names.temporary(self.jobs, suffix);
        let files = vec![(link::Bytes::new(bytes), to)];
        self.jobs.task(&self.purpose("preparing", None), Step::Write { files });
        to
    }

    pub(super) fn answer(&self, subject: Option<&Target>) -> &'a Answer {
        &self.answers[self.unit.asked_about(subject)]
    }

    pub(super) fn purpose(&self, verb: &str, subject: Option<&Target>) -> Purpose {
        let source = self.unit.source.path.display();
        match subject {
            Some(target) => Purpose {
                label: format!("{verb} '{source}' for {}", target.short_name()),
                triple: target.triple().clone(),
            },
            None => Purpose {
                label: format!("{verb} '{source}'"),
                triple: self.build.request.host.clone(),
            },
        }
    }

    pub(super) fn surprise(&self, problem: &'static str) -> Error {
        Error::Answer { what: format!("'{}'", self.unit.source.path.display()), problem }
    }
}
