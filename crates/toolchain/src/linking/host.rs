//! The host's link command: clang's for a plain link, with our objects and runtimes added.

use std::collections::HashMap;
use std::ffi::OsString;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use exec::{Arg, Command, File, FileId};
use job::{Plan, Role};
use options::{Item, Opt, Source};
use target::Model;

use crate::arguments::path_of;
use crate::clang::{INPUTS_MARKER, JobLists, Queries, Query, QueryId, ToolCommand};
use crate::purpose::Purpose;
use crate::{Build, Driver, Error};

/// Asks for the link command, with a marker in place of each run of inputs.
pub(crate) struct HostQuery<'a> {
    build: &'a Build<'a>,
    id: QueryId,
    runs: Vec<&'a [Item]>,
}

impl<'a> HostQuery<'a> {
    pub(crate) fn new(build: &'a Build<'a>, queries: &mut Queries) -> Self {
        let request = build.request;
        let mut query = Query::new(build);
        if request.uses(Model::Sycl) {
            query.add(["-fsycl"]);
        }
        // Clang may put another C++ library in place of `-lstdc++`, so it has to see that one.
        let is_input = |item: &Item| match item {
            Item::Flag(flag) => {
                flag.is_linker_input() && (flag.opt != Opt::Library || flag.value != "stdc++")
            }
            Item::Source(_) | Item::LinkerFile(_) => true,
        };
        let mut runs = Vec::new();
        for run in request.items.chunk_by(|a, b| is_input(a) && is_input(b)) {
            match run {
                [item @ Item::Flag(flag)] if !is_input(item) => query.add_flag(flag, None),
                _ => {
                    query.add(["-Xlinker", INPUTS_MARKER]);
                    runs.push(run);
                }
            }
        }
        query.add(request.value(Opt::Output).into_iter().flat_map(|path| ["-o".as_ref(), path]));
        Self { build, id: queries.add(query), runs }
    }

    /// Puts the inputs, with each source's object, in place of the markers.
    pub(crate) fn with_inputs(
        self,
        lists: &JobLists,
        objects: &[(&Source, FileId)],
        jobs: &mut Plan,
    ) -> Result<HostLink, Error> {
        let unexpected = |problem| Error::Answer { what: "the link".into(), problem };
        let command =
            lists[self.id].commands.last().ok_or_else(|| unexpected("it links nothing"))?;
        let host = &self.build.request.host;
        if lists[self.id].target().is_some_and(|target| target.arch() != host.arch()) {
            return Err(unexpected("it is for another host than the command line names"));
        }
        let is_archive = self.build.request.has(Opt::StaticLibrary);
        let (before_output, output, rest) =
            split_at_output(command, is_archive).ok_or_else(|| unexpected("it has no output"))?;

        let mut runs = self.runs.iter().map(|run| {
            let inputs = run.iter().flat_map(|item| match item {
                Item::Source(source) => {
                    let own = objects.iter().filter(|(of, _)| std::ptr::eq(*of, source));
                    own.map(|&(_, object)| Arg::File(object)).collect()
                }
                Item::LinkerFile(path) => vec![jobs.file(File::Existing(path.clone())).into()],
                Item::Flag(_) if is_archive => Vec::new(),
                Item::Flag(flag) => flag.linker_arguments().into_iter().map(Arg::Text).collect(),
            });
            inputs.collect::<Vec<Arg>>()
        });
        let mut args = Vec::new();
        let mut inputs = None;
        // Clang gives the archiver no linker arguments, and so no marker.
        let markers = self.runs.iter().filter(|_| is_archive).map(|_| INPUTS_MARKER.into());
        for arg in rest.into_iter().chain(markers) {
            let start = args.len();
            if arg == INPUTS_MARKER {
                args.extend(runs.next().unwrap_or_default());
                inputs.get_or_insert(start..start).end = args.len();
            } else {
                args.push(arg.into());
            }
        }
        let inputs = inputs
            .filter(|_| runs.next().is_none())
            .ok_or_else(|| unexpected("it drops inputs"))?;
        Ok(HostLink {
            program: (&command.program).into(),
            before_output,
            output: output.into(),
            args,
            inputs,
            registrations: Vec::new(),
            depfile: None,
        })
    }
}

/// The argument that precedes the output (`-o`, or the archiver's mode), the output, and the rest.
fn split_at_output(
    command: &ToolCommand,
    is_archive: bool,
) -> Option<(OsString, OsString, Vec<OsString>)> {
    let at = if is_archive { 0 } else { command.args.iter().position(|arg| arg == "-o")? };
    let [before, output] = command.args.get(at..)?.first_chunk()?.clone();
    Some((before, output, [&command.args[..at], &command.args[at + 2..]].concat()))
}

pub(crate) struct HostLink {
    pub(super) program: PathBuf,
    before_output: OsString,
    pub(super) output: PathBuf,
    /// Without the output.
    args: Vec<Arg>,
    /// From the first of the user's inputs to the last.
    inputs: Range<usize>,
    /// The objects that register the images.
    pub(super) registrations: Vec<FileId>,
    /// Where the linker writes its dependency file, and the name that the user gave.
    pub(super) depfile: Option<(FileId, PathBuf)>,
}

impl HostLink {
    /// The files that the user named as inputs, and the objects of the sources.
    pub(super) fn files(&self) -> impl Iterator<Item = FileId> {
        self.args.iter().filter_map(|arg| match arg {
            Arg::File(file) => Some(*file),
            _ => None,
        })
    }

    /// The arguments, without the output.
    pub(super) fn arguments(&self, jobs: &Plan, driver: &dyn Driver) -> Vec<OsString> {
        let command = Command::new(&self.program).args(self.args.iter().cloned());
        command.resolve(|file| driver.path(jobs, file)).split_off(1)
    }

    pub(super) fn has(&self, arg: &str) -> bool {
        self.args.contains(&arg.into())
    }

    /// Adds arguments after the user's inputs.
    pub(super) fn append(&mut self, args: impl IntoIterator<Item = impl Into<Arg>>) {
        let before = self.args.len();
        let end = self.inputs.end;
        self.args.splice(end..end, args.into_iter().map(Into::into));
        self.inputs.end += self.args.len() - before;
    }

    pub(super) fn replace(&mut self, replacements: &HashMap<FileId, FileId>) {
        for arg in &mut self.args {
            if let Arg::File(file) = arg {
                *file = *replacements.get(file).unwrap_or(file);
            }
        }
    }

    /// Puts the contents of each response file in its place.
    pub(super) fn expand_response_files(&mut self) -> Result<(), Error> {
        for at in (0..self.args.len()).rev() {
            if let Arg::Text(arg) = &self.args[at] {
                let args = options::expand_response_files([arg.clone()])?;
                self.splice(at..at + 1, args.into_iter().map(Arg::Text));
            }
        }
        Ok(())
    }

    pub(super) fn splice(&mut self, range: Range<usize>, args: impl IntoIterator<Item = Arg>) {
        let before = self.args.len();
        self.args.splice(range.clone(), args);
        let bounds = [&mut self.inputs.start, &mut self.inputs.end];
        for bound in bounds.into_iter().filter(|it| **it > range.start) {
            *bound = *bound + self.args.len() - before;
        }
    }

    /// Makes the linker write its `--dependency-file` to a temporary, since it will name our
    /// temporaries in it.
    pub(super) fn divert_depfile(&mut self, jobs: &mut Plan) {
        const FLAG: &str = "--dependency-file=";
        let named = (0..self.args.len()).find_map(|at| match &self.args[at..] {
            [Arg::Text(flag), Arg::Text(name), ..] if flag == "--dependency-file" => {
                Some((at + 1, "", name.into()))
            }
            [Arg::Text(flag), ..] => {
                Some((at, FLAG, path_of(flag.as_bytes().strip_prefix(FLAG.as_bytes())?).into()))
            }
            _ => None,
        });
        let Some((at, prefix, name)) = named else { return };
        let temporary = jobs.temporary("link.d");
        self.args[at] = Arg::Joined(prefix.into(), temporary);
        self.depfile = Some((temporary, name));
    }

    /// Adds the job that links, with our registrations before the user's inputs.
    pub(super) fn finish(&self, output: FileId, jobs: &mut Plan) {
        let (before, after) = self.args.split_at(self.inputs.start);
        let command = Command::new(&self.program)
            .arg(&self.before_output)
            .arg(output)
            .args(before.iter().cloned())
            .args(self.registrations.iter().copied())
            .args(after.iter().cloned());
        let outputs =
            Vec::from_iter([output].into_iter().chain(self.depfile.as_ref().map(|it| it.0)));
        self.purpose("linking").add_command(jobs, command, &outputs);
    }

    pub(super) fn purpose(&self, verb: &str) -> Purpose {
        Purpose::new(Role::HostLink, format!("{verb} '{}'", self.output.display()))
    }
}
