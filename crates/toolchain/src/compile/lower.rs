//! Walks the action graph from its results, and adds the jobs that each action needs.
//!
//! Clang does several phases in one process, so a chain of phases becomes a [`Compilation`], whose commands
//! are added when something asks for the chain's output.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use exec::{File, FileId};
use files::Bytes;
use graph::{ActionId, FileType, Kind, Side};
use job::task::with_line_marker;
use job::{Plan, Role, Task};
use options::{Goal, Opt, Request, Source};
use target::{Model, Target};

use super::compilation::{Compilation, Destination, Names};
use super::database;
use super::unit::{Unit, commands_for, stated_targets};
use crate::clang::{JobList, JobLists};
use crate::purpose::Purpose;
use crate::{Build, Error, vendor};

pub(super) const SYCL_HEADER_FLAG: &str = "-fsycl-int-header=";
pub(super) const SYCL_FOOTER_FLAG: &str = "-fsycl-int-footer=";

/// Adds the jobs of every source. Returns each with its object, if there is a link.
pub(crate) fn lower<'a>(
    build: &Build<'_>,
    units: &[Unit<'a>],
    lists: &JobLists,
    jobs: &mut Plan,
) -> Result<Vec<(&'a Source, FileId)>, Error> {
    let graph = build.graph;
    let (results, destination) = match build.request.goal {
        Goal::Link => (graph.inputs(graph.results()[0]), Destination::Intermediate),
        _ => (graph.results().to_vec(), Destination::Result),
    };
    let mut objects = Vec::new();
    let mut entries = Vec::new();
    for unit in units {
        let mut output = None;
        let mut lowering = Lowering::new(build, units, unit, lists, jobs)?;
        for &result in results.iter().filter(|&&result| graph[result].unit == Some(unit.index)) {
            let file = lowering.produce(result, destination)?;
            output = output.or(file);
            if destination == Destination::Intermediate {
                let object = file.ok_or_else(|| lowering.unexpected("it writes no object"))?;
                objects.push((unit.source, object));
            }
        }
        if !lowering.compilations.values().all(Compilation::is_finished) {
            return Err(lowering.unexpected("it has steps that ours lacks"));
        }
        lowering.merge_depfiles();
        entries.push((unit.source, output));
    }
    check_output(build.request, jobs)?;
    database::write(build, &entries, jobs)?;
    Ok(objects)
}

/// Fails if a compile would succeed without the file that the user has named.
fn check_output(request: &Request, jobs: &Plan) -> Result<(), Error> {
    let generates_code = [Goal::Assembly, Goal::Object].contains(&request.goal);
    let Some(path) = request.path(Opt::Output).filter(|_| generates_code) else { return Ok(()) };
    let mut outputs = jobs.jobs().iter().flat_map(|job| &job.outputs);
    match outputs.any(|&file| matches!(&jobs[file], File::Output(name) if name == path)) {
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
    pub(super) units: &'a [Unit<'a>],
    pub(super) lists: &'a JobLists,
    pub(super) jobs: &'a mut Plan,
    pub(super) names: Names,
    /// The source itself, or a copy of standard input, which several jobs must read.
    pub(super) source: FileId,
    pub(super) compilations: HashMap<Option<&'a Target>, Compilation>,
    /// The integration header and footer that each SYCL device compile writes.
    pub(super) integration: HashMap<&'a Target, [FileId; 2]>,
    pub(super) produced: HashMap<ActionId, Option<FileId>>,
}

impl<'a> Lowering<'a> {
    fn new(
        build: &'a Build<'a>,
        units: &'a [Unit<'a>],
        unit: &'a Unit<'a>,
        lists: &'a JobLists,
        jobs: &'a mut Plan,
    ) -> Result<Self, Error> {
        let request = build.request;
        let program = request.path(Opt::Output).filter(|_| request.goal == Goal::Link);
        let names = Names {
            stem: unit.source.path.file_stem().unwrap_or_default().into(),
            program: program.map(Into::into),
            are_kept: request.has(Opt::SaveTemps),
        };
        let (compilations, integration, produced) = Default::default();
        let source = source_file(build, unit.source, &names, jobs);
        let mut lowering = Self {
            build,
            units,
            unit,
            lists,
            jobs,
            names,
            source,
            compilations,
            integration,
            produced,
        };
        for &(device, _) in &unit.queries {
            let compilation = lowering.compilation(device)?;
            lowering.compilations.insert(device, compilation);
        }
        Ok(lowering)
    }

    fn compilation(&mut self, device: Option<&'a Target>) -> Result<Compilation, Error> {
        let list = self.job_list(device);
        let commands = commands_for(list, device);
        if device.is_some() && commands.is_empty() {
            return Err(self.unexpected("it does not compile for one of the targets"));
        }
        if commands.iter().any(|it| it.runs("linker-wrapper")) {
            return Err(self.unexpected("it runs a linker wrapper that we do not know"));
        }
        let model = self.unit.source.model;
        let is_relocatable = self.build.request.is_on(Opt::Rdc);
        let has_rdc = commands.iter().any(|it| it.has("-fgpu-rdc"));
        if model.is_some_and(Model::is_language) && has_rdc && !is_relocatable {
            return Err(self.unexpected("it makes the device code relocatable"));
        }
        let stated =
            model.map_or(&[][..], |model| stated_targets(self.build.request, model, device));
        let mut devices = list.commands.iter().filter(|it| it.is_for_a_device());
        if devices.any(|it| !stated.iter().any(|target| vendor::compiles_for(it, target))) {
            return Err(self.unexpected("it adds a target that the command line does not name"));
        }

        let tag = device.map_or("host", Target::short_name);
        let purpose = self.purpose(Role::Compile, "compiling", device);
        let mut compilation = Compilation::new(purpose, tag, commands);
        compilation.substitute(self.unit.source.path.as_os_str(), self.source);
        if model == Some(Model::Sycl) {
            compilation.edit(|args| args.iter_mut().for_each(|arg| self.fix_unique_prefix(arg)));
        }
        self.separate_reports(&mut compilation, device);
        if let (Some(Model::Sycl), Some(target)) = (model, device) {
            let files = ["header", "footer"]
                .map(|part| self.names.temporary(self.jobs, format!("-{tag}-{part}.h")));
            if self.build.request.goal <= Goal::Preprocess {
                compilation.only_preprocesses = true;
                let empty = Task::Write { files: files.map(|file| (Bytes::new(), file)).into() };
                self.purpose(Role::Prepare, "preparing", device).add_task(self.jobs, empty);
            }
            compilation.bind_output(SYCL_HEADER_FLAG, files[0]);
            compilation.bind_output(SYCL_FOOTER_FLAG, files[1]);
            self.integration.insert(target, files);
        }
        Ok(compilation)
    }

    /// DPC++ picks a random prefix for each query, but host and devices must have the same.
    fn fix_unique_prefix(&self, arg: &mut OsString) {
        const PREFIX: &str = "-fsycl-unique-prefix=";
        if arg.as_bytes().starts_with(PREFIX.as_bytes()) {
            *arg = format!("{PREFIX}uid{}", self.unit.id).into();
        }
    }

    /// Adds the jobs that make an action's output, unless they are there already.
    pub(super) fn produce(
        &mut self,
        id: ActionId,
        destination: Destination,
    ) -> Result<Option<FileId>, Error> {
        if let Some(&file) = self.produced.get(&id) {
            return Ok(file);
        }
        let graph = self.build.graph;
        let (action, inputs) = (&graph[id], graph.inputs(id));
        let file = match action.kind {
            Kind::Handover => self.produce(inputs[0], destination)?,
            Kind::Join => {
                // Beside a host's result, the devices are run only for their messages.
                let is_result = |input: ActionId| {
                    graph[input].side.target().is_none() || matches!(action.side, Side::Devices(_))
                };
                let (results, others): (Vec<_>, Vec<_>) =
                    inputs.iter().partition(|&&input| is_result(input));
                for input in others {
                    self.produce(input, Destination::Intermediate)?;
                }
                for input in results {
                    self.produce(input, destination)?;
                }
                None
            }
            Kind::Bundle if action.output == FileType::Dependencies => {
                for input in inputs {
                    self.produce(input, Destination::Intermediate)?;
                }
                None
            }
            Kind::Package => Some(self.package(&inputs)?),
            Kind::FatBinary => Some(self.fat_binary(&inputs, destination)?),
            Kind::Bundle => Some(self.bundle(id, destination)?),
            Kind::Embed => Some(self.embed(inputs[0], inputs[1], destination)?),
            _ => self.finish_compilation(id, destination)?,
        };
        self.produced.insert(id, file);
        Ok(file)
    }

    /// An action's output, for an action that packs it.
    pub(super) fn produce_part(&mut self, id: ActionId) -> Result<FileId, Error> {
        self.produce(id, Destination::Intermediate)?
            .ok_or_else(|| self.unexpected("a compile writes no file"))
    }

    fn finish_compilation(
        &mut self,
        last: ActionId,
        destination: Destination,
    ) -> Result<Option<FileId>, Error> {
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
        let compilation = self.compilations.get_mut(&side.target());
        Ok(compilation
            .and_then(|compilation| compilation.emit_rest(self.jobs, &self.names, destination)))
    }

    pub(super) fn job_list(&self, device: Option<&Target>) -> &'a JobList {
        &self.lists[self.unit.asked_about(device)]
    }

    pub(super) fn add_task(&mut self, role: Role, verb: &str, task: Task) {
        self.purpose(role, verb, None).add_task(self.jobs, task);
    }

    pub(super) fn purpose(&self, role: Role, verb: &str, device: Option<&Target>) -> Purpose {
        let suffix = device.map_or(String::new(), |target| format!(" for {}", target.short_name()));
        Purpose {
            role,
            label: format!("{verb} '{}'{suffix}", self.unit.source.path.display()),
            target: device
                .map(|target| (target.clone(), vendor::properties(target.triple()).programs)),
            unit: Some(self.unit.index),
            splitting: device
                .and_then(|it| vendor::of(it.triple()).splitting(self.build))
                .map(Into::into),
        }
    }

    pub(super) fn unexpected(&self, problem: &'static str) -> Error {
        Error::Answer { what: format!("'{}'", self.unit.source.path.display()), problem }
    }
}

fn source_file(build: &Build<'_>, source: &Source, names: &Names, jobs: &mut Plan) -> FileId {
    if !source.is_stdin() {
        return jobs.file(File::Existing(source.path.clone()));
    }
    let text = match source.language.preprocessed_name() {
        Some(_) => with_line_marker("<stdin>".as_ref(), build.stdin),
        None => build.stdin.into(),
    };
    let purpose = Purpose::new(Role::Prepare, "copying standard input".into());
    names.written(jobs, &purpose, "-stdin", text)
}
