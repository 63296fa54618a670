//! Running one command and judging how it ended. What is printed here is the case's transcript.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};

use xtask::process::show;

use super::Scratch;

#[must_use = "a command runs only when it is judged"]
pub(crate) struct Cmd<'a> {
    pub(super) scratch: &'a Scratch,
    /// What the case asks for. `startable` makes the command that runs.
    command: Command,
    stdin: Option<Stdio>,
    stdout: Option<Stdio>,
    splits_processor_lists: bool,
}

pub(crate) struct Output {
    pub(crate) stdout: String,
    pub(crate) stderr: String,
    /// Standard output as it came.
    pub(crate) bytes: Vec<u8>,
}

const PROCESSOR_FLAG: &str = "--offload-arch=";

/// How much of a stream a failure shows.
const SHOWN_CHARS: usize = 2000;

impl<'a> Cmd<'a> {
    pub(super) fn new(scratch: &'a Scratch, command: Command) -> Self {
        Self { scratch, command, stdin: None, stdout: None, splits_processor_lists: false }
    }

    /// From here on, `--offload-arch=a,b` becomes a flag for each processor.
    pub(super) fn splitting_processor_lists(self) -> Self {
        Self { splits_processor_lists: true, ..self }
    }

    /// Adds arguments, split at white space.
    pub(crate) fn args(self, args: impl AsRef<str>) -> Self {
        self.extend(args.as_ref().split_whitespace())
    }

    pub(crate) fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.extend([arg])
    }

    pub(crate) fn extend(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        for arg in args {
            let list = arg.as_ref().to_str().and_then(|arg| arg.strip_prefix(PROCESSOR_FLAG));
            match list.filter(|_| self.splits_processor_lists) {
                Some(list) => {
                    self.command.args(list.split(',').map(|one| format!("{PROCESSOR_FLAG}{one}")))
                }
                None => self.command.arg(arg),
            };
        }
        self
    }

    pub(crate) fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Gives it a file of the case as its standard input.
    pub(crate) fn input(mut self, name: &str) -> Self {
        self.stdin = Some(std::fs::File::open(self.scratch.path(name)).unwrap().into());
        self
    }

    /// Gives it a pipe that nobody reads as its standard output.
    pub(crate) fn into_closed_pipe(mut self) -> Self {
        let (_, writer) = std::io::pipe().unwrap();
        self.stdout = Some(writer.into());
        self
    }

    /// Runs it in another directory, as seen from the case's own.
    pub(crate) fn inside(mut self, directory: impl AsRef<Path>) -> Self {
        self.command.current_dir(self.scratch.path("").join(directory));
        self
    }

    /// Makes this command the last arguments of `wrapper`, keeping its variables.
    pub(crate) fn under(self, wrapper: Cmd<'a>) -> Self {
        let mut wrapper = wrapper.arg(self.command.get_program()).extend(self.command.get_args());
        wrapper.command.envs(variables(&self.command));
        wrapper
    }

    /// Leaves it too little memory to believe a hostile file. A failed allocation would abort it.
    pub(crate) fn with_little_memory(self) -> Self {
        let limit = self.scratch.run("prlimit --data=400000000");
        self.env("RAYON_NUM_THREADS", "2").under(limit)
    }

    /// The program and its arguments as a recipe for make.
    pub(crate) fn quoted(&self) -> String {
        let arguments = std::iter::once(self.command.get_program()).chain(self.command.get_args());
        arguments.map(|argument| format!("'{}'", argument.display())).collect::<Vec<_>>().join(" ")
    }

    /// Starts it as a shell starts a job, for a case that is to stop it.
    pub(crate) fn spawn(self) -> Child {
        eprintln!("$ {} &", show(&self.command));
        self.startable().process_group(0).spawn().unwrap()
    }

    /// Runs it; it must succeed.
    #[track_caller]
    pub(crate) fn ok(self) -> Output {
        self.exits_with(0)
    }

    /// Runs it; it must exit with 1.
    #[track_caller]
    pub(crate) fn fails(self) -> Output {
        self.exits_with(1)
    }

    /// Runs it; it must exit with 0, or with 1 and then its messages are the error.
    #[track_caller]
    pub(crate) fn outcome(self) -> Result<(), String> {
        let (status, output) = self.finish();
        assert!(matches!(status.code(), Some(0 | 1)), "it ended with {status}");
        status.success().then_some(()).ok_or(output.stderr)
    }

    /// Runs it, and says whether it has succeeded. It may end in any way.
    pub(crate) fn succeeds(self) -> bool {
        self.finish().0.success()
    }

    /// Runs it; it must write nothing, and give exactly one error, ours, that has all of `names`.
    #[track_caller]
    pub(crate) fn refused(self, names: &[&str]) {
        let mut stderr = String::new();
        let files = self.scratch.files_made_by(|| stderr = self.fails().stderr);
        assert!(files.is_empty(), "a refused command wrote {files:?}");
        let errors: Vec<_> = stderr.lines().filter(|line| line.contains("error:")).collect();
        let is_ours = |line: &str| {
            ["cc", "dump", "edit"]
                .iter()
                .any(|it| line.starts_with(&format!("offload-{it}: error: ")))
        };
        assert!(
            matches!(errors[..], [error] if is_ours(error)),
            "expected one error, from one of our programs"
        );
        assert_has(&stderr, names);
    }

    #[track_caller]
    pub(crate) fn exits_with(self, code: i32) -> Output {
        let (status, output) = self.finish();
        assert!(status.code() == Some(code), "expected exit status: {code}, but got {status}");
        output
    }

    /// Enters the sid tree only now, so that a command and its wrappers share one entry.
    fn startable(self) -> Command {
        let mut command = self.command;
        if let Some(mut entry) = self.scratch.sid_entry() {
            entry.arg(command.get_program()).args(command.get_args());
            entry.env_clear().envs(variables(&command));
            entry.current_dir(command.get_current_dir().unwrap());
            command = entry;
        }
        if let Some(stdin) = self.stdin {
            command.stdin(stdin);
        }
        if let Some(stdout) = self.stdout {
            command.stdout(stdout);
        }
        command
    }

    fn finish(self) -> (ExitStatus, Output) {
        eprintln!("$ {}", show(&self.command));
        let output =
            self.startable().output().unwrap_or_else(|error| panic!("cannot start: {error}"));
        let [stdout, stderr] = [&output.stdout, &output.stderr]
            .map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        for text in [&stdout].into_iter().filter(|text| !text.contains('\0')).chain([&stderr]) {
            let (shown, rest) = text.split_at(text.floor_char_boundary(SHOWN_CHARS));
            eprint!("{shown}");
            if !rest.is_empty() {
                eprintln!("[{} more bytes]", rest.len());
            }
        }
        (output.status, Output { stdout, stderr, bytes: output.stdout })
    }
}

fn variables(command: &Command) -> impl Iterator<Item = (&OsStr, &OsStr)> {
    command.get_envs().filter_map(|(name, value)| Some((name, value?)))
}

#[track_caller]
pub(crate) fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is missing from:\n{text:.SHOWN_CHARS$}");
    }
}

#[track_caller]
pub(crate) fn assert_lacks(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(!text.contains(part), "`{part}` should not be in:\n{text:.SHOWN_CHARS$}");
    }
}
