//! What all jobs have in common: a key, a result to replay, and a run that leaves one.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Output};
use std::time::Instant;

use borsh::{BorshDeserialize, BorshSerialize};
use cache::{Cache, Fact, Key, Places, Shelf, Tally, Unsure, Watch};
use exec::{Call, Leash};

use crate::compile::{Compile, Scans};
use crate::portable::Folders;
use crate::program::Programs;
use crate::words::{bytes_of, possible_paths};
use crate::{contents, question, step};

/// What the tools themselves look at. Clang's driver turns the rest into flags.
const VARIABLES: [&str; 4] = ["LD_PRELOAD", "LLD_VERSION", "LLD_REPRODUCE", "PTXAS_FLAGS"];

/// Raised whenever a job is found to depend on more than its entries have said.
const RULES: u8 = 2;

/// Ends the key of every compile. Entries whose keys lack it may have come from a preamble.
const KIND_OF_BUILD: &str = "the kind of build";

/// What the jobs of one command share.
pub(crate) struct Session {
    pub(crate) cache: Cache,
    pub(crate) scratch: PathBuf,
    pub(crate) folder: PathBuf,
    /// The folder that the user has stated checkouts to be in.
    pub(crate) base: Option<PathBuf>,
    pub(crate) is_incremental: bool,
    pub(crate) programs: Programs,
    pub(crate) scans: Scans,
}

impl Session {
    pub(crate) fn new(cache: Cache, scratch: &Path, base: Option<PathBuf>) -> Self {
        let (folder, programs, scans) =
            (env::current_dir().unwrap_or_default(), Programs::default(), Scans::default());
        let scratch = scratch.into();
        Self { cache, scratch, folder, base, is_incremental: false, programs, scans }
    }
}

/// A job that can be cached.
pub(crate) struct Job<'a> {
    pub(crate) session: &'a Session,
    pub(crate) call: &'a Call,
    pub(crate) places: Places,
    pub(crate) folders: Folders,
    kind: Kind,
    key: Key,
    /// For an incremental compile, the key of the exact one, whose result serves it too.
    exact_key: Option<Key>,
}

enum Kind {
    Question,
    Compile(Box<Compile>),
    Step,
}

/// How a run went.
pub(crate) struct Done {
    pub(crate) output: Output,
    /// What a compile's depfile lists.
    pub(crate) prerequisites: Vec<Vec<u8>>,
    /// Whether the watch has all that the job read.
    pub(crate) is_observed: Result<(), Unsure>,
    pub(crate) remarks: Vec<String>,
}

impl Done {
    pub(crate) fn new(output: Output, is_observed: Result<(), Unsure>) -> Self {
        Self { output, prerequisites: Vec::new(), is_observed, remarks: Vec::new() }
    }
}

/// All that a result rests on besides its command and what earlier jobs gave it.
pub(crate) struct Basis {
    pub(crate) facts: Vec<Fact>,
    /// How long it took.
    pub(crate) milliseconds: u64,
}

/// A result besides its files.
#[derive(BorshSerialize, BorshDeserialize)]
struct Note {
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    prerequisites: Vec<Vec<u8>>,
    milliseconds: u64,
}

impl<'a> Job<'a> {
    pub(crate) fn new(session: &'a Session, call: &'a Call) -> Result<Self, Unsure> {
        let kind = match call.words.get(1) {
            _ if question::is_question(call) => Kind::Question,
            Some(first) if first == "-cc1" => Kind::Compile(Box::new(Compile::new(call)?)),
            _ => step::admit(call).map(|()| Kind::Step)?,
        };
        // Temporaries are known by their roles. Kept files may leave their names in the output.
        let temporaries = call.inputs.iter().filter(|path| path.starts_with(&session.scratch));
        let mut places = Places::default().with("scratch", &session.scratch);
        for (index, path) in temporaries.enumerate() {
            places = places.with(&format!("input{index}"), path);
        }
        for (index, path) in outputs(call, &kind).into_iter().enumerate() {
            if call.outputs.iter().any(|output| output == path) {
                places = places.with(&format!("output{index}"), path);
            }
        }

        let folders = match &kind {
            Kind::Question => Folders::default(),
            Kind::Compile(compile) => compile.folders(session),
            Kind::Step => step::folders(call),
        };
        let places = folders.add_to(places);

        let key = Key::new("");
        let mut job = Self { session, call, places, folders, kind, key, exact_key: None };
        (job.key, job.exact_key) = match &job.kind {
            Kind::Question => (with_variables(question::key(&job)?), None),
            Kind::Compile(compile) => {
                let key = job.with_inputs(compile.key(&job)?)?;
                let exact = key.clone().with(KIND_OF_BUILD, "exact");
                match compile.is_incremental(session) {
                    true => (key.with(KIND_OF_BUILD, "incremental"), Some(exact)),
                    false => (exact, None),
                }
            }
            Kind::Step => (job.with_inputs(job.command_key("step", &call.words[1..])?)?, None),
        };
        Ok(job)
    }

    /// The key of this job's program with these arguments.
    pub(crate) fn command_key<'w>(
        &self,
        kind: &str,
        args: impl IntoIterator<Item = &'w OsString>,
    ) -> Result<Key, Unsure> {
        let program = self.session.programs.identify(&self.session.cache, &self.call.words[0])?;
        // One program acts differently under different names.
        let name = program_name(self.call);
        let key = Key::new(kind).with(format!("the program '{}'", name.display()), program.digest);
        let words = args.into_iter().map(|word| self.places.hide(word.as_bytes()));
        Ok(with_variables(key).with_words(words))
    }

    fn with_inputs(&self, key: Key) -> Result<Key, Unsure> {
        self.call.inputs.iter().try_fold(key, |key, path| {
            let digest = cache::digest_of_file(path).map_err(Unsure::unreadable(path))?;
            let extension = path.extension().unwrap_or_default().display();
            Ok(key.with(format!("its '.{extension}' input"), digest))
        })
    }

    /// What clang finds installed is this machine's own business.
    pub(crate) fn shelf(&self) -> Shelf<'_> {
        match self.kind {
            Kind::Question => self.session.cache.local(),
            _ => self.session.cache.shared(&self.places),
        }
    }

    /// Writes the outputs from the cache. Returns what the job printed, and what that has saved.
    pub(crate) fn replay(&self) -> Option<(Output, Tally, Option<Basis>)> {
        let mut keys = [&self.key].into_iter().chain(&self.exact_key);
        let mut entry = keys.find_map(|key| self.shelf().recall::<Note>(key))?;
        let remote_hits = entry.is_fetched.into();
        let facts = std::mem::take(&mut entry.facts);
        let note = entry.restore(&outputs(self.call, &self.kind)).ok()?;
        let reveal = |text: &[u8]| self.places.reveal(text);
        if let Kind::Compile(compile) = &self.kind {
            compile
                .write_depfile(&Vec::from_iter(note.prerequisites.iter().map(|it| reveal(it))))?;
        }
        let (stdout, stderr) = (reveal(&note.stdout), reveal(&note.stderr));
        let tally =
            Tally { hits: 1, remote_hits, misses: 0, milliseconds_saved: note.milliseconds };
        let basis = self.basis(facts, note.milliseconds);
        Some((Output { status: ExitStatus::default(), stdout, stderr }, tally, basis))
    }

    /// `None` if the job writes files that its plan does not know of.
    fn basis(&self, mut facts: Vec<Fact>, milliseconds: u64) -> Option<Basis> {
        let Self { session, call, kind, .. } = self;
        let is_planned = |path: &Path| call.outputs.iter().any(|planned| planned == path);
        match kind {
            Kind::Compile(compile) if outputs(call, kind).into_iter().all(is_planned) => {
                facts.extend(compile.source_fact())
            }
            Kind::Step => {}
            _ => return None,
        }
        facts.extend_from_slice(
            &session.programs.identify(&session.cache, &call.words[0]).ok()?.facts,
        );
        Some(Basis { facts, milliseconds })
    }

    pub(crate) fn explain_miss(&self) -> String {
        self.shelf().explain_miss(&self.name("trail"), &self.key)
    }

    /// What this job has in common with its runs before and after an edit.
    pub(crate) fn name(&self, kind: &str) -> Key {
        let program = program_name(self.call);
        let key = Key::new(kind).with("the folder", bytes_of(&self.session.folder));
        let extensions = self.call.outputs.iter().take(1).flat_map(|path| path.extension());
        (key.with("the job", &self.call.label).with("the program", program.as_bytes()))
            .with_words(extensions.map(|extension| extension.as_bytes().into()))
    }

    /// Does the work and keeps the result. Returns what it printed, and remarks on how it went.
    pub(crate) fn run(
        &self,
        mut watch: Watch,
        leash: &Leash<'_>,
    ) -> Option<(Output, Vec<String>, Option<Basis>)> {
        let start = Instant::now();
        watch.will_search(&self.session.folder);
        let mut done = match &self.kind {
            Kind::Question => question::run(self, &mut watch, leash)?,
            Kind::Compile(compile) => compile.run(self, &mut watch, leash)?,
            Kind::Step => step::run(self, &mut watch, leash)?,
        };
        let milliseconds = start.elapsed().as_millis() as u64;
        let kept = self.keep(&done, &mut watch, milliseconds);
        done.remarks.extend(kept.as_ref().err().map(|reason| format!("not stored, {reason}")));
        let basis = kept.ok().and_then(|facts| self.basis(facts, milliseconds));
        Some((done.output, done.remarks, basis))
    }

    /// Returns the facts that it is kept under.
    fn keep(&self, done: &Done, watch: &mut Watch, milliseconds: u64) -> Result<Vec<Fact>, Unsure> {
        let is_finding = matches!(self.kind, Kind::Question) && question::is_finding(self, done);
        if !done.output.status.success() && !is_finding {
            return Err(Unsure("it failed".into()));
        }
        done.is_observed.clone()?;
        let hide = |text: &[u8]| self.places.hide(text);
        let note = Note {
            stdout: hide(&done.output.stdout),
            stderr: hide(&done.output.stderr),
            prerequisites: done.prerequisites.iter().map(|name| hide(name)).collect(),
            milliseconds,
        };
        let (shelf, outputs) = (self.shelf(), outputs(self.call, &self.kind));
        for text in [&note.stdout, &note.stderr].into_iter().chain(&note.prerequisites) {
            self.folders.pin_those_in(text, watch);
        }
        outputs.iter().try_for_each(|path| watch.was_written(path))?;
        outputs.iter().try_for_each(|path| self.folders.pin_those_in_file(path, watch))?;
        // A question is over in a moment, and names folders that builds write to.
        let is_question = matches!(self.kind, Kind::Question);
        let facts = if is_question { watch.facts() } else { watch.lasting_facts()? };
        tracing::trace!("stored under inputs {:?}", self.call.inputs);
        tracing::trace!("stored under outputs {outputs:?}");
        facts.iter().for_each(|fact| tracing::trace!("stored under {fact}"));
        (shelf.record(&self.key, facts.clone(), &note, &outputs))
            .and_then(|()| shelf.leave_trail(&self.name("trail"), &self.key))
            .map_err(|cause| Unsure(format!("the cache cannot take it: {cause}")))?;
        Ok(facts)
    }

    /// Notes each file that `words` name as read, and returns them. That also catches a file that
    /// a flag unknown to us has written, since it has changed.
    pub(crate) fn observe_named<'w>(
        &self,
        words: impl IntoIterator<Item = &'w OsString>,
        watch: &mut Watch,
    ) -> Result<Vec<&'w Path>, Unsure> {
        let written = outputs(self.call, &self.kind);
        let is_own = |path: &Path| {
            written.contains(&path) || self.call.inputs.iter().any(|input| input == path)
        };
        let named = words.into_iter().flat_map(|word| possible_paths(word));
        let files =
            Vec::from_iter(named.filter(|path| !is_own(path) && path.exists() && !path.is_dir()));
        files.iter().try_for_each(|file| watch.was_read(file))?;
        self.call.inputs.iter().try_for_each(|input| contents::is_self_contained(input))?;
        Ok(files)
    }
}

pub(crate) fn program_name(call: &Call) -> &OsStr {
    Path::new(&call.words[0]).file_name().unwrap_or_default()
}

pub(crate) fn with_variables(key: Key) -> Key {
    let value = |name| env::var_os(name).unwrap_or_default();
    let key = key.with("the cache's rules", [RULES]);
    VARIABLES.into_iter().fold(key, |key, name| key.with(name, value(name).as_bytes()))
}

/// The files of a result.
fn outputs<'a>(call: &'a Call, kind: &'a Kind) -> Vec<&'a Path> {
    match kind {
        Kind::Compile(compile) => compile.outputs(call),
        _ => call.outputs.iter().map(PathBuf::as_path).collect(),
    }
}
