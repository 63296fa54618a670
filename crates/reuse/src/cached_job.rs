//! What every cached job has: its arguments, the paths that may differ elsewhere, and a way to run.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Output;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use cache::{
    Cache, CacheView, Dependency, DependencyTracker, Key, PathMap, Statistics, Uncacheable,
};
use exec::{Command, Outcome, Paths, Runner};
use job::{Job, Program, Role, Tool, Watched};
use toolchain::arguments::{bytes_of, possible_paths};
use toolchain::cc1::Cc1;
use toolchain::searches;

use crate::accesses::Accesses;
use crate::contents;
use crate::locking::lock;
use crate::mode::Mode;
use crate::portable::PortableDirs;
use crate::program::Programs;
use crate::scan::Scans;
use crate::symbols::Symbols;

pub(crate) type Context<'a> = exec::Context<'a, Job>;

/// Increment this when a job turns out to depend on more than older entries have recorded.
const RULES: u8 = 7;

/// What the jobs of one command share.
pub(crate) struct Shared {
    pub(crate) cache: Cache,
    pub(crate) scratch: PathBuf,
    pub(crate) dir: PathBuf,
    /// The base directory of the checkout, if the user has named one.
    pub(crate) base: Option<PathBuf>,
    pub(crate) mode: Mode,
    /// Whether a result may be stored without the kernel's report of what its tool looked up.
    pub(crate) trusts_scan: bool,
    /// Runs what the cache lacks, in place of this machine.
    pub(crate) farm: Option<Arc<dyn Runner<Job> + Send>>,
    pub(crate) programs: Programs,
    pub(crate) scans: Scans,
    pub(crate) stats: Mutex<Statistics>,
    /// What the jobs so far depend on, unless one of them cannot be replayed by its outputs alone.
    pub(crate) gathered: Mutex<Option<(Vec<Dependency>, Statistics)>>,
}

impl Shared {
    pub(crate) fn new(cache: Cache, scratch: &Path, base: Option<PathBuf>) -> Self {
        Self {
            cache,
            scratch: scratch.into(),
            dir: env::current_dir().unwrap_or_default(),
            base,
            mode: Mode::Exact,
            trusts_scan: false,
            farm: None,
            programs: Programs::default(),
            scans: Scans::default(),
            stats: Mutex::default(),
            gathered: Mutex::default(),
        }
    }

    /// The runner for a job whose lookups must be known.
    pub(crate) fn watcher(&self) -> &dyn Runner<Job> {
        self.farm.as_deref().map_or(&Watched, |farm| farm)
    }

    /// Adds what every result depends on.
    pub(crate) fn with_settings(&self, key: Key) -> Key {
        let value = |name| env::var_os(name).unwrap_or_default();
        let key = key.with("the cache's rules", [RULES]);
        let key = key.with("OFFLOAD_CACHE_TRUST_SCAN", [u8::from(self.trusts_scan)]);
        searches::program_variables().fold(key, |key, name| key.with(name, value(name).as_bytes()))
    }
}

/// A job that starts a program, with its files at their paths.
pub(crate) struct Resolved<'a> {
    pub(crate) job: &'a Job,
    pub(crate) program: Program,
    /// The program and its arguments.
    pub(crate) args: Vec<OsString>,
    /// Only those that earlier jobs have written.
    pub(crate) inputs: Vec<PathBuf>,
    pub(crate) outputs: Vec<PathBuf>,
}

impl<'a> Resolved<'a> {
    pub(crate) fn new(job: &'a Job, paths: &Paths) -> Option<Self> {
        let Tool::Program(program, command) = &job.tool else { return None };
        let args = command.resolve(|file| paths[file].into());
        let outputs = job.outputs.iter().map(|&file| paths[file].into()).collect();
        Some(Self { job, program: *program, args, inputs: paths.generated_inputs(), outputs })
    }

    /// This job with another command.
    fn running(&self, command: &[OsString]) -> Job {
        let tool = Tool::Program(self.program, Command::from_arguments(command));
        Job { tool, continuation: None, ..self.job.clone() }
    }

    fn program_name(&self) -> &OsStr {
        Path::new(&self.args[0]).file_name().unwrap_or_default()
    }
}

/// The result of running a job, before it is stored.
pub(crate) struct JobResult {
    pub(crate) output: Output,
    /// What a compile's depfile lists.
    pub(crate) prerequisites: Vec<Vec<u8>>,
    /// `Ok` if the tracker knows every file that the job read.
    pub(crate) is_observed: Result<(), Uncacheable>,
    pub(crate) remarks: Vec<String>,
    /// Only if it ran in stages.
    pub(crate) symbols: Option<Symbols>,
    /// What verification has found.
    pub(crate) difference: Option<String>,
    pub(crate) back_end: BackEndWork,
}

/// How much of a compilation's back end has run.
#[derive(Default)]
pub(crate) enum BackEndWork {
    #[default]
    Whole,
    Skipped,
    /// The time that its pieces took now, and each kernel's template with the milliseconds that it
    /// took when it was compiled.
    InPieces(Duration, Vec<(String, u32)>),
}

impl JobResult {
    pub(crate) fn new(output: Output, is_observed: Result<(), Uncacheable>) -> Self {
        let (prerequisites, remarks, symbols, difference, back_end) = Default::default();
        Self { output, prerequisites, is_observed, remarks, symbols, difference, back_end }
    }
}

pub(crate) struct CachedJob<'a> {
    pub(crate) shared: &'a Shared,
    pub(crate) resolved: &'a Resolved<'a>,
    /// The files of its result, which may be more than the plan knows of.
    pub(crate) written: Vec<PathBuf>,
    pub(crate) path_map: PathMap,
    pub(crate) dirs: PortableDirs,
    /// Where its command last ran, if there is a farm.
    pub(crate) place: Mutex<Option<String>>,
}

/// A subjob that has ended.
pub(crate) struct Part {
    pub(crate) output: Output,
    pub(crate) accesses: Accesses,
    /// How long it took, if it ran on a farm.
    pub(crate) time_elsewhere: Option<Duration>,
}

impl<'a> CachedJob<'a> {
    pub(crate) fn new(
        shared: &'a Shared,
        resolved: &'a Resolved<'a>,
        written: Vec<PathBuf>,
        dirs: PortableDirs,
    ) -> Self {
        // Temporaries get placeholders. Kept files do not, as the output may contain their names.
        let temporaries = resolved.inputs.iter().filter(|path| path.starts_with(&shared.scratch));
        let mut path_map = PathMap::default().with("scratch", &shared.scratch);
        for (index, path) in temporaries.enumerate() {
            path_map = path_map.with(&format!("input{index}"), path);
        }
        for (index, path) in written.iter().enumerate().filter(|it| resolved.outputs.contains(it.1))
        {
            path_map = path_map.with(&format!("output{index}"), path);
        }
        Self {
            shared,
            resolved,
            written,
            path_map: dirs.add_to(path_map),
            dirs,
            place: Mutex::default(),
        }
    }

    /// Runs `command` in place of the job's own, as a subjob if `role` is that of a subjob. Returns
    /// `None` if it cannot start or is cancelled.
    pub(crate) fn run_as(
        &self,
        role: Role,
        command: &[OsString],
        context: &Context<'_>,
    ) -> Option<(Output, Accesses)> {
        let part = match role {
            Role::Preamble => "preamble",
            Role::PreambleCheck => "preamble check",
            Role::Probe => "probe",
            Role::FrontEnd => "front end",
            Role::BackEnd => "back end",
            _ => {
                let job = self.resolved.running(command);
                let mut outcome = self.shared.watcher().run(&job, context).ok()?;
                *lock(&self.place) = outcome.explanation.take();
                let Part { output, accesses, .. } = self.examine(outcome, command);
                return Some((output, accesses));
            }
        };
        let part = self.run_parts(role, &[(part.into(), command.into())], context).pop()??;
        Some((part.output, part.accesses))
    }

    /// Runs subjobs in parallel, each given as the name of its part and its command.
    pub(crate) fn run_parts(
        &self,
        role: Role,
        parts: &[(String, Vec<OsString>)],
        context: &Context<'_>,
    ) -> Vec<Option<Part>> {
        let subjobs = parts.iter().map(|(part, command)| {
            let label = format!("{part} of {}", self.resolved.job.label);
            Job { role, label, ..self.resolved.running(command) }
        });
        let outcomes = (context.run_subjobs)(subjobs.collect()).into_iter().zip(parts);
        outcomes.map(|(outcome, (_, command))| Some(self.examine(outcome.ok()?, command))).collect()
    }

    fn examine(&self, outcome: Outcome, command: &[OsString]) -> Part {
        let Outcome { output, accesses, time_elsewhere, .. } = outcome;
        let Shared { cache, dir, scratch, trusts_scan, .. } = self.shared;
        let source = Cc1::parse(command).map(|cc1| cc1.source);
        let files = self.written.iter().chain(&self.resolved.inputs).chain(&source);
        let own = [Path::new(&command[0]), scratch, cache.store().dir()];
        let own = own.into_iter().chain(files.map(PathBuf::as_path));
        let reported = accesses.or_else(|| trusts_scan.then(Vec::new));
        Part { output, accesses: Accesses::new(reported, command, own, dir), time_elsewhere }
    }

    /// The key of this job's program with these arguments.
    pub(crate) fn command_key<'w>(
        &self,
        kind: &str,
        args: impl IntoIterator<Item = &'w OsString>,
    ) -> Result<Key, Uncacheable> {
        let program = self.shared.programs.identify(&self.shared.cache, &self.resolved.args[0])?;
        // One program acts differently under different names.
        let name = self.resolved.program_name();
        let key = Key::new(kind).with(format!("the program '{}'", name.display()), program.digest);
        let hidden = args.into_iter().map(|arg| self.path_map.hide(arg.as_bytes()));
        Ok(self.shared.with_settings(key).with_arguments(hidden))
    }

    pub(crate) fn with_inputs(&self, key: Key) -> Result<Key, Uncacheable> {
        self.resolved.inputs.iter().try_fold(key, |key, path| {
            let digest = cache::digest_of_file(path).map_err(Uncacheable::unreadable(path))?;
            let extension = path.extension().unwrap_or_default().display();
            Ok(key.with(format!("its '.{extension}' input"), digest))
        })
    }

    /// What clang finds installed holds only for this machine, so queries are not shared.
    pub(crate) fn view(&self) -> CacheView<'_> {
        match self.resolved.job.role {
            Role::Query | Role::Discovery => self.shared.cache.local(),
            _ => self.shared.cache.shared(&self.path_map),
        }
    }

    /// A key that identifies this job across edits of its source and flags.
    pub(crate) fn name(&self, kind: &str) -> Key {
        let program = self.resolved.program_name();
        let key = Key::new(kind).with("the directory", bytes_of(&self.shared.dir));
        let extensions = self.resolved.outputs.iter().take(1).flat_map(|path| path.extension());
        (key.with("the job", &self.resolved.job.label).with("the program", program.as_bytes()))
            .with_arguments(extensions.map(|extension| extension.as_bytes().into()))
    }

    /// Records each file that `args` name as a dependency, and returns them. If an unknown flag has
    /// written one of them, it has changed, so the result is not stored.
    pub(crate) fn observe_named<'w>(
        &self,
        args: impl IntoIterator<Item = &'w OsString>,
        tracker: &mut DependencyTracker,
    ) -> Result<Vec<&'w Path>, Uncacheable> {
        let is_own =
            |path: &Path| self.written.iter().chain(&self.resolved.inputs).any(|own| own == path);
        let named = args.into_iter().flat_map(|arg| possible_paths(arg));
        let files =
            Vec::from_iter(named.filter(|path| !is_own(path) && path.exists() && !path.is_dir()));
        files.iter().try_for_each(|file| tracker.was_read(file))?;
        self.resolved.inputs.iter().try_for_each(|input| contents::is_self_contained(input))?;
        Ok(files)
    }
}

/// Fails with the first argument that `is_refused`.
pub(crate) fn refuse<'a>(
    arguments: impl IntoIterator<Item = &'a OsString>,
    is_refused: impl Fn(&OsStr) -> bool,
) -> Result<(), Uncacheable> {
    let refused = arguments.into_iter().find(|arg| is_refused(arg));
    refused.map_or(Ok(()), |arg| Err(Uncacheable(format!("because of '{}'", arg.display()))))
}
