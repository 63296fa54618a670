//! Walks the action graph from its results, and adds the jobs that each action needs.
//!
//! Clang does several phases in one process, so a chain of phases becomes a [`Leg`], whose commands
//! are added when something asks for the chain's output.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use exec::{File, FileId};
use files::Bytes;
use graph::{ActionId, FileType, Kind, Side};
use options::{Goal, Opt, Request, Source};
use target::{Model, Target};

use super::leg::{Fate, Leg, Names};
use super::ties::{SYCL_FOOTER_FLAG, SYCL_HEADER_FLAG};
use super::{Asked, Unit, database, stated_targets};
use crate::clang::{Answer, Answers};
use crate::jobs::Purpose;
use crate::task::{Step, presumed};
use crate::{Build, Error, Jobs};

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
    let mut entries = Vec::new();
    for unit in &asked.0 {
        let mut output = None;
        let mut lowering = Lowering::new(build, asked, unit, answers, jobs)?;
        for &result in results.iter().filter(|&&result| graph[result].unit == Some(unit.index)) {
            let file = lowering.produce(result, fate)?;
            output = output.or(file);
            if fate == Fate::Intermediate {
                objects.push(file.ok_or_else(|| lowering.surprise("it writes no object"))?);
            }
        }
        if !lowering.legs.values().all(Leg::is_finished) {
            return Err(lowering.surprise("it has steps that ours lacks"));
        }
        lowering.merge_depfiles();
        entries.push((unit.source, output));
    }
    check_output(build.request, jobs)?;
    database::write(build, &entries, jobs)?;
    Ok(objects)
}

/// Fails if a compile would succeed without the file that the user has named.
fn check_output(request: &Request, jobs: &Jobs) -> Result<(), Error> {
    let generates_code = [Goal::Assembly, Goal::Object].contains(&request.goal);
    let Some(path) = request.path(Opt::Output).filter(|_| generates_code) else { return Ok(()) };
    let mut outputs = jobs.plan().jobs().iter().flat_map(|job| &job.outputs);
    match outputs.any(|&file| matches!(&jobs.plan()[file], File::Output(name) if name == path)) {
        true => Ok(()),
        false => Err(Error::Answer {
            what: format!("'{}'", path.display()),
            problem: "none of its steps writes the output",
        }),
    }
}

/// Lowers the actions of one source.
pub(super) struct Lowering<'a> {
    pub(super) build: &'a Build<'a>,
    pub(super) unit: &'a Unit<'a>,
    pub(super) asked: &'a Asked<'a>,
    pub(super) answers: &'a Answers,
    pub(super) jobs: &'a mut Jobs,
    pub(super) names: Names,
    /// The source itself, or a copy of standard input, which several jobs must read.
    pub(super) source: FileId,
    pub(super) legs: HashMap<Option<&'a Target>, Leg>,
    /// The integration header and footer that each SYCL device compile writes.
    pub(super) integration: HashMap<&'a Target, [FileId; 2]>,
    pub(super) produced: HashMap<ActionId, Option<FileId>>,
}

impl<'a> Lowering<'a> {
    fn new(
        build: &'a Build<'a>,
        asked: &'a Asked<'a>,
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
            Self { build, asked, unit, answers, jobs, names, source, legs, integration, produced };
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
        if lines.iter().any(|line| line.runs("linker-wrapper")) {
            return Err(self.surprise("it runs a linker wrapper that we do not know"));
        }
        let model = self.unit.source.model;
        let is_relocatable = self.build.request.switch(Opt::Rdc) == Some(true);
        let has_rdc = lines.iter().any(|line| line.has("-fgpu-rdc"));
        if model.is_some_and(Model::is_language) && has_rdc && !is_relocatable {
            return Err(self.surprise("it makes the device code relocatable"));
        }
        let stated =
            model.map_or(&[][..], |model| stated_targets(self.build.request, model, subject));
        if answer.has_other_devices(stated) {
            return Err(self.surprise("it adds a target that the command line does not name"));
        }

        let side = subject.map_or("host", Target::short_name);
        let spoken = subject.map_or("the host", Target::short_name).into();
        let purpose = Purpose { side: Some(spoken), ..self.purpose("compiling", subject) };
        let mut leg = Leg::new(purpose, side, lines);
        leg.substitute(self.unit.source.path.as_os_str(), self.source);
        if model == Some(Model::Sycl) {
            leg.edit(|args| args.iter_mut().for_each(|arg| self.fix_unique_prefix(arg)));
        }
        self.separate_reports(&mut leg, subject);
        if let (Some(Model::Sycl), Some(target)) = (model, subject) {
            let files = ["header", "footer"]
                .map(|part| self.names.temporary(self.jobs, format!("-{side}-{part}.h")));
            if self.build.request.goal <= Goal::Preprocess {
                leg.only_preprocesses = true;
                let empty = files.map(|file| (Bytes::new(), file)).into();
                self.jobs.task(&self.purpose("preparing", subject), Step::Write { files: empty });
            }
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
            Kind::FatBinary if action.output == FileType::CudaFatbin => {
                Some(self.cuda_fatbin(&inputs)?)
            }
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

    pub(super) fn answer(&self, subject: Option<&Target>) -> &'a Answer {
        &self.answers[self.unit.asked_about(subject)]
    }

    pub(super) fn purpose(&self, verb: &str, subject: Option<&Target>) -> Purpose {
        let source = self.unit.source.path.display();
        let purpose = match subject {
            Some(target) => Purpose::new(
                format!("{verb} '{source}' for {}", target.short_name()),
                target.triple(),
            ),
            None => Purpose::new(format!("{verb} '{source}'"), &self.build.request.host),
        };
        Purpose { unit: Some(self.unit.index), ..purpose }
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
    let purpose = Purpose::new("copying standard input".into(), &build.request.host);
    names.written(jobs, &purpose, "-stdin", text)
}
