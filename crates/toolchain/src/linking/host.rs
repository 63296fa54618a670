//! The host's link command: clang's for a plain link, with our objects and runtimes added.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use exec::{Arg, Command, File, FileId};
use options::{Item, Opt};
use target::Model;

use crate::clang::{Answers, Question, QuestionId, Questions};
use crate::jobs::Purpose;
use crate::vendor::INPUTS_MARKER;
use crate::{Build, Error, Jobs, Runner};

/// Asks for the link command, with a marker in place of each run of inputs.
pub(crate) struct HostQuestion<'a> {
    build: &'a Build<'a>,
    id: QuestionId,
    runs: Vec<&'a [Item]>,
}

impl<'a> HostQuestion<'a> {
    pub(crate) fn new(build: &'a Build<'a>, questions: &mut Questions) -> Self {
        let request = build.request;
        let mut question = Question::new(build);
        if request.models().any(|model| model == Model::Sycl) {
            question.add(["-fsycl"]);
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
                [item @ Item::Flag(flag)] if !is_input(item) => question.add_flag(flag, None),
                _ => {
                    question.add(["-Xlinker", INPUTS_MARKER]);
                    runs.push(run);
                }
            }
        }
        question.add(request.value(Opt::Output).into_iter().flat_map(|path| ["-o".as_ref(), path]));
        Self { build, id: questions.add(question), runs }
    }

    /// Puts the inputs, with each source's object, in place of the markers.
    pub(crate) fn answered(
        self,
        answers: &Answers,
        objects: &[FileId],
        jobs: &mut Jobs,
    ) -> Result<HostLink, Error> {
        let surprise = |problem| Error::Answer { what: "the link".into(), problem };
        let line = answers[self.id].lines.last().ok_or_else(|| surprise("it links nothing"))?;
        let output = line
            .args
            .iter()
            .position(|word| word == "-o")
            .and_then(|index| line.args.get(index + 1));
        let output = output.ok_or_else(|| surprise("it has no output"))?;
        let purpose = Purpose {
            label: format!("linking '{}'", output.display()),
            triple: self.build.request.host.clone(),
        };

        let mut args = Vec::new();
        let mut inputs = None;
        let (mut runs, mut objects) = (self.runs.into_iter(), objects.iter());
        let mut words = line.args.iter();
        while let Some(word) = words.next() {
            if word == "-o" {
                words.next();
            } else if word != INPUTS_MARKER {
                args.push(word.into());
            } else {
                let start = args.len();
                for item in runs.next().unwrap_or_default() {
                    match item {
                        Item::Source(_) => {
                            args.extend(objects.next().map(|&object| Arg::File(object)))
                        }
                        Item::LinkerFile(path) => {
                            args.push(jobs.file(File::Existing(path.clone())).into())
                        }
                        Item::Flag(flag) => {
                            args.extend(flag.linker_words().into_iter().map(Arg::Text))
                        }
                    }
                }
                inputs.get_or_insert(start..start).end = args.len();
            }
        }
        let inputs =
            inputs.filter(|_| runs.next().is_none()).ok_or_else(|| surprise("it drops inputs"))?;
        Ok(HostLink {
            program: (&line.program).into(),
            args,
            inputs,
            output: output.into(),
            purpose,
        })
    }
}

pub(crate) struct HostLink {
    program: PathBuf,
    /// Without the output.
    args: Vec<Arg>,
    /// From the first of the user's inputs to the last.
    inputs: std::ops::Range<usize>,
    output: PathBuf,
    purpose: Purpose,
}

impl HostLink {
    /// The files that the user named as inputs, and the objects of the sources.
    pub(super) fn files(&self) -> impl Iterator<Item = FileId> {
        self.args.iter().filter_map(|arg| match arg {
            Arg::File(file) => Some(*file),
            _ => None,
        })
    }

    pub(super) fn words(&self, jobs: &Jobs, runner: &dyn Runner) -> Vec<OsString> {
        let word = |arg: &Arg| match arg {
            Arg::Text(text) => text.clone(),
            Arg::File(file) | Arg::Joined(_, file) => runner.path(jobs, *file).into(),
        };
        self.args.iter().map(word).collect()
    }

    pub(super) fn has(&self, word: &str) -> bool {
        self.args.contains(&word.into())
    }

    /// Adds words after the user's inputs.
    pub(super) fn append(&mut self, words: impl IntoIterator<Item = impl Into<Arg>>) {
        let before = self.args.len();
        let end = self.inputs.end;
        self.args.splice(end..end, words.into_iter().map(Into::into));
        self.inputs.end += self.args.len() - before;
    }

    /// The search folders and the libraries, without the objects.
    pub(crate) fn libraries(&self, jobs: &Jobs) -> Vec<Arg> {
        let is_shared = |path: &Path| {
            path.to_string_lossy()
                .rsplit('/')
                .next()
                .is_some_and(|name| name.ends_with(".so") || name.contains(".so."))
        };
        let mut libraries = Vec::new();
        for (index, arg) in self.args.iter().enumerate() {
            let is_library = match arg {
                Arg::File(file) => {
                    matches!(&jobs.plan()[*file], File::Existing(path) if is_shared(path))
                }
                Arg::Text(word) => matches!(word.as_bytes(), [b'-', b'l' | b'L', _, ..]),
                Arg::Joined(..) => false,
            };
            if is_library {
                libraries.push(arg.clone());
            } else if *arg == "-l".into() || *arg == "-L".into() {
                libraries.extend(self.args[index..].iter().take(2).cloned());
            }
        }
        libraries
    }

    /// Adds a link that is run only for what it prints.
    pub(super) fn trial(&self, flags: Vec<OsString>, printed: FileId, jobs: &mut Jobs) {
        let output = jobs.temporary("trial");
        let mut command = Command::new(&self.program)
            .args(flags)
            .arg("-o")
            .arg(output)
            .args(self.args.iter().cloned());
        command.stdout = Some(printed);
        jobs.command(&self.purpose, command, &[output]);
    }

    /// Adds the real link.
    pub(super) fn finish(mut self, registrations: &[FileId], jobs: &mut Jobs) -> FileId {
        let start = self.inputs.start;
        self.args.splice(start..start, registrations.iter().map(|&file| file.into()));
        let output = jobs.file(File::Output(self.output));
        let command = Command::new(self.program).arg("-o").arg(output).args(self.args);
        jobs.command(&self.purpose, command, &[output]);
        output
    }
}
