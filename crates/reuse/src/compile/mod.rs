//! A cc1 job. An exact build runs it as clang would, in one process. An incremental build takes one
//! with ordinary flags apart, so that an edit costs as little as it can.

mod flags;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod headers;
mod ir;
mod leading;
mod line;
mod pass;
mod preamble;
mod scan;
mod stages;

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use cache::{Fact, Key, Unsure, Watch};
use exec::{Call, Leash};

pub(crate) use headers::Scans;
use headers::Seen;
use line::Line;
use pass::{Bench, Pass};

use crate::job::{Done, Job, Session};
use crate::portable::Folders;
use crate::words::{bytes_of, matches};

pub(crate) struct Compile {
    /// Without the depfile's options.
    line: Line,
    depfile: Option<Depfile>,
    /// The source, unless an earlier job wrote it.
    text: Option<Vec<u8>>,
}

/// The rule that the user asked for.
struct Depfile {
    path: PathBuf,
    targets: Vec<Vec<u8>>,
    has_phony_rules: bool,
    lists_system: bool,
}

impl Compile {
    pub(crate) fn new(call: &Call) -> Result<Self, Unsure> {
        let line = Line::parse(&call.words)?;
        line.admit()?;
        let is_stream =
            |path: &&Path| *path == "-" || path.starts_with("/dev") || path.starts_with("/proc");
        if let Some(stream) = line.paths(&flags::SIDE_OUTPUTS).find(is_stream) {
            return Err(Unsure::about(stream, "is not a regular file"));
        }
        let depfile = line.paths(&["-dependency-file"]).last().map(|path| Depfile {
            path: path.into(),
            targets: line.values(&["-MT"]).map(|target| target.as_bytes().into()).collect(),
            has_phony_rules: line.has(&["-MP"]),
            lists_system: line.has(&["-sys-header-deps"]),
        });
        let is_made = call.inputs.contains(&line.source);
        if line.language() == "ir" && (!is_made || depfile.is_some()) {
            return Err(Unsure("its source is the user's IR".into()));
        }
        let text = (!is_made).then(|| headers::read_source(&line.source)).transpose()?;
        Ok(Self { line: line.without(&flags::DEPFILE), depfile, text })
    }

    pub(crate) fn key(&self, job: &Job<'_>) -> Result<Key, Unsure> {
        let mut key =
            job.command_key("compile", &self.line.without(&flags::CURRENT_FOLDER).args())?;
        if !self.line.is_ordinary() {
            let stated = self.line.options().filter(|word| matches(word, &flags::CURRENT_FOLDER));
            for folder in stated.map(|word| word.as_bytes()).chain([bytes_of(&job.session.folder)])
            {
                key = key.with("the current folder", job.places.hide(folder));
            }
        }
        let text = cache::digest(self.text.as_deref().unwrap_or_default());
        let name = self.line.source.file_name().filter(|_| self.text.is_some()).unwrap_or_default();
        Ok(key
            .with("the choice of -MMD", [u8::from(self.lists_system())])
            .with(format!("'{}'", name.display()), text))
    }

    /// Whether it may be run in stages and with a preamble.
    pub(crate) fn is_incremental(&self, session: &Session) -> bool {
        let generates_code = self.line.has(&["-emit-obj", "-S"]) && !self.line.has(&["-emit-llvm"]);
        session.is_incremental && generates_code && self.line.is_ordinary()
    }

    /// The checkout's folders, and then the toolchain's.
    pub(crate) fn folders(&self, session: &Session) -> Folders {
        let libraries = self.line.paths(&["-mlink-builtin-bitcode"]).filter_map(Path::parent);
        let checkout =
            session.base.as_deref().into_iter().chain(self.line.mapped(&flags::PREFIX_MAPS));
        Folders::new(checkout.chain(self.line.paths(&flags::TOOLCHAIN_FOLDERS)).chain(libraries))
    }

    /// Pins the folders whose names may be in the output in a form that no search finds.
    fn pin_hidden_names(&self, job: &Job<'_>, seen: [&Seen; 2], watch: &mut Watch) {
        let is_mapped =
            |file: &Path| self.line.mapped(&["-fmacro-prefix-map="]).any(|it| file.starts_with(it));
        let files = seen.iter().flat_map(|seen| &seen.files);
        let unmapped = Vec::from_iter(files.filter(|it| self.line.is_users(it) && !is_mapped(it)));
        // `__FILE__` can be measured or hashed. A toolchain only ever keeps it whole, for messages.
        let is_named = |folder: &Path| {
            seen.iter().any(|seen| seen.names_files)
                && unmapped.iter().any(|it| it.starts_with(folder))
        };
        let is_encoded = self.line.has(&flags::ENCODING_NAMES);
        job.folders.pin_where(watch, |folder| is_encoded || is_named(folder));
        // No map applies to a path in a macro.
        self.line.values(&["-D"]).for_each(|it| job.folders.pin_those_in(it.as_bytes(), watch));
    }

    /// What the key says about the source.
    pub(crate) fn source_fact(&self) -> Option<Fact> {
        Some(Fact::holds(&self.line.source, cache::digest(self.text.as_ref()?)))
    }

    fn lists_system(&self) -> bool {
        self.depfile.as_ref().is_none_or(|depfile| depfile.lists_system)
    }

    /// All that it writes but the depfile.
    pub(crate) fn outputs<'a>(&'a self, call: &'a Call) -> Vec<&'a Path> {
        let named = self.line.paths(&["-o"]).chain(self.line.paths(&flags::SIDE_OUTPUTS));
        let mut seen = HashSet::<&Path>::from_iter(self.depfile.iter().map(|it| &*it.path));
        named
            .chain(call.outputs.iter().map(PathBuf::as_path))
            .filter(|path| seen.insert(path))
            .collect()
    }

    pub(crate) fn write_depfile(&self, prerequisites: &[Vec<u8>]) -> Option<()> {
        let Some(Depfile { path, targets, has_phony_rules, .. }) = &self.depfile else {
            return Some(());
        };
        let mut rules = [targets.join(&b' '), prerequisites.join(&b' ')].join(&b": "[..]);
        for header in prerequisites
            .iter()
            .filter(|it| *has_phony_rules && !headers::is_source(it, &self.line))
        {
            rules.extend([b"\n", &header[..], b":"].concat());
        }
        rules.push(b'\n');
        std::fs::write(path, rules).ok()
    }

    pub(crate) fn run(&self, job: &Job<'_>, watch: &mut Watch, leash: &Leash<'_>) -> Option<Done> {
        if self.line.language() == "ir" {
            let output = leash.run(&self.line.words())?;
            return Some(Done::new(output, self.observe_named(job, watch)));
        }
        self.announce_searches(watch);
        let folder = tempfile::tempdir_in(&job.session.scratch).ok()?;
        let is_clock_known = self.line.has(&["-source-date-epoch"])
            || self.text.as_deref().is_some_and(scan::names_clock);
        // A compile that trips the guard runs twice, so one that did so last time goes without.
        let (store, habit) = (job.session.cache.store(), job.name("clock").digest());
        let read_clock = !is_clock_known && store.get(&habit) == Some(true);
        let bench = Bench {
            leash,
            folder,
            lists_system: self.lists_system(),
            guards_clock: !is_clock_known && !read_clock,
        };
        let mut done = match self.is_incremental(job.session) {
            true => stages::run(self, job, &bench, watch)?,
            false => {
                let pass = bench.run(&self.line)?;
                let seen = self.observe(job, &pass, &Seen::default(), watch);
                pass.done(seen)
            }
        };
        let reads_clock = done.is_observed.as_ref().is_err_and(headers::is_about_the_clock);
        if reads_clock != read_clock && done.output.status.success() {
            store.put(&habit, &reads_clock).ok();
        }
        if read_clock && done.is_observed.is_ok() {
            done.is_observed = Err(Unsure("its last version used the date or the time".into()));
        }
        if done.output.status.success() {
            self.write_depfile(&done.prerequisites)?;
        }
        Some(done)
    }

    fn announce_searches(&self, watch: &mut Watch) {
        let folders = self.line.search_folders();
        let users = folders.iter().map(PathBuf::as_path).filter(|it| self.line.is_users(it));
        users.chain(self.line.source.parent()).for_each(|folder| watch.will_search(folder));
    }

    /// Notes what a front end depends on, which has run after a preamble that had seen `before`.
    fn observe(
        &self,
        job: &Job<'_>,
        pass: &Pass,
        before: &Seen,
        watch: &mut Watch,
    ) -> Result<Seen, Unsure> {
        if !pass.files.iter().any(|file| headers::is_same(file, &self.line.source)) {
            return Err(Unsure::about(&self.line.source, "is not in clang's depfile"));
        }
        if pass.reads_clock {
            return Err(headers::clock_read_by(&self.line.source));
        }
        self.observe_named(job, watch)?;
        let seen = headers::observe(job, &self.line, &pass.files, before, watch)?;
        self.pin_hidden_names(job, [&seen, before], watch);
        Ok(seen)
    }

    fn observe_named(&self, job: &Job<'_>, watch: &mut Watch) -> Result<(), Unsure> {
        job.observe_named(self.line.without(&flags::TEXT).options(), watch).map(drop)
    }
}
