//! Walks the action graph from its results, and adds the jobs that each action needs.
//!
//! Clang does several phases in one process, so a chain of phases becomes a [`Leg`], whose commands
//! are added when something asks for the chain's output.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use exec::{File, FileId};
use graph::{ActionId, FileType, Kind, Side};
use options::{Goal, Opt, Sides, Source};
use target::{Model, Target};

use super::leg::{Fate, Leg, Names};
use super::{Asked, Unit, stated_targets};
use crate::clang::{Answer, Answers, joined};
use crate::jobs::Purpose;
use crate::task::{Step, presumed};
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
const SYCL_HEADER_FLAG: &str = "-fsycl-int-header=";
const SYCL_FOOTER_FLAG: &str = "-fsycl-int-footer=";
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
    /// The source itself, or a copy of standard input, which several jobs must read.
    source: FileId,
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
        let source = source_file(build, unit.source, &names, jobs);
        let mut lowering =
            Self { build, unit, answers, jobs, names, source, legs, integration, produced };
        for &(subject, _) in &unit.questions {
            let leg = lowering.leg(subject)?;
            lowering.legs.insert(subject, leg);
        }
        Ok(lowering)
    }

    fn leg(&mut self, subject: Option<&'a Target>) -> Result<Leg, Error> {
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
        leg.substitute(self.unit.source.path.as_os_str(), self.source);
        if model == Some(Model::Sycl) {
            leg.edit(|args| args.iter_mut().for_each(|arg| self.fix_unique_prefix(arg)));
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
            leg.tie_output(SYCL_HEADER_FLAG, files[0]);
            leg.tie_output(SYCL_FOOTER_FLAG, files[1]);
            self.integration.insert(target, files);
        }
        Ok(leg)
    }

    /// DPC++ draws a new prefix for each command, and all sides must have the same.
    fn fix_unique_prefix(&self, arg: &mut OsString) {
        const PREFIX: &str = "-fsycl-unique-prefix=";
        if arg.as_bytes().starts_with(PREFIX.as_bytes()) {
            *arg = format!("{PREFIX}uid{}", self.unit.id).into();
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
        let (flag, file) = match (&graph[from].side, &graph[from].kind) {
            (Side::Host(_), _) => ("-fopenmp-host-ir-file-path", self.host_ir(from)?),
            (Side::Device(_, target), _) => {
                self.produce(from, Fate::Intermediate)?;
                return self.integrate(target);
            }
            (Side::Devices(_), Kind::Package) => (EMBED_FLAG, self.produce_part(from)?),
            (Side::Devices(_), _) => (GPU_BINARY_FLAG, self.produce_part(from)?),
        };
        let tied = self.legs.get_mut(&side.target()).is_some_and(|leg| leg.tie(flag, file));
        tied.then_some(()).ok_or_else(|| self.surprise("its host and device compiles do not meet"))
    }

    /// Gives SYCL's host the header and footer that the compile for `target` writes.
    fn integrate(&mut self, target: &Target) -> Result<(), Error> {
        let answer = self.answer(None);
        let names = [SYCL_HEADER_FLAG, SYCL_FOOTER_FLAG].map(|flag| answer.value(flag));
        let ([Some(header_name), Some(footer_name)], Some(mut host)) =
            (names, self.legs.remove(&None))
        else {
            return Err(self.surprise("it writes no integration header"));
        };
        let [header, footer] = self.integration[target];
        host.substitute(header_name, header);
        host.substitute(footer_name, footer);
        // Another host compiler gets a copy of the source with the footer in it.
        if let Some(name) =
            host.skip("append-file").and_then(|line| line.value("--output=").map(OsString::from))
        {
            let to = self.names.temporary(self.jobs, "-host.cpp");
            let step = Step::AppendFooter {
                source: self.source,
                name: self.unit.source.path.clone(),
                footer,
                to,
            };
            self.jobs.task(&self.purpose("appending the footer to", None), step);
            host.substitute(&name, to);
        }
        self.legs.insert(None, host);
        Ok(())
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
            let (purpose, bytes) =
                (self.purpose("preparing", None), bundler::HIP_FATBIN_PLACEHOLDER.into());
            host.tie(
                GPU_BINARY_FLAG,
                self.names.written(self.jobs, &purpose, "-placeholder.hipfb", bytes),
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

fn source_file(build: &Build<'_>, source: &Source, names: &Names, jobs: &mut Jobs) -> FileId {
    if !source.is_stdin() {
        return jobs.file(File::Existing(source.path.clone()));
    }
    let text = match source.language.preprocessed_name() {
        Some(_) => presumed("<stdin>".as_ref(), build.stdin),
        None => build.stdin.into(),
    };
    let purpose =
        Purpose { label: "copying standard input".into(), triple: build.request.host.clone() };
    names.written(jobs, &purpose, "-stdin", text)
}
