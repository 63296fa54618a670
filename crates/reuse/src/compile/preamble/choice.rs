//! Chooses the preamble for a compilation, and makes and checks it if that is likely to pay.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use cache::{Cache, Dependency, Digest, Key, Lock};

use super::check::Baseline;
use super::precompiled::{Header, Preamble, State, Validation};
use crate::cached_job::CachedJob;
use crate::compile::compilation::Compile;
use crate::compile::front_end::{FrontEndRun, Workspace};
use crate::compile::headers::Scanned;
use crate::compile::ir::Order;
use crate::compile::leading::{self, Include};
use toolchain::arguments::bytes_of;
use toolchain::cc1::flags;

/// Smaller headers are parsed in about the time that clang takes to start, so nothing is gained.
const FEWEST_BYTES: u64 = 256 << 10;

/// A preamble takes 10 MB or more, and a command makes one for each target.
const SMALLEST_STORE: u64 = 100_000_000;

/// The preambles that one compile could use.
pub(in crate::compile) struct Preambles<'a> {
    compile: &'a Compile,
    job: &'a CachedJob<'a>,
    workspace: &'a Workspace<'a>,
    text: &'a [u8],
    includes: Vec<Include<'a>>,
    /// The digest that names a preamble of N includes, at index N. At 0 it has only `-include`s.
    names: Vec<Digest>,
    /// Preambles of fewer includes would gain nothing.
    fewest: usize,
    /// The globals that the preamble in use reorders.
    displaced: Vec<Order>,
    /// A preamble to validate once this compile has a baseline, with its number of includes.
    unchecked: Option<(usize, Preamble)>,
    /// Each compile tries to make at most one preamble.
    has_tried: bool,
    has_made: bool,
    /// Held while this compile is producing a baseline, so that concurrent compiles know of it.
    pending: Option<Lock>,
}

impl<'a> Preambles<'a> {
    /// `None` if this compile can have none.
    pub(in crate::compile) fn new(
        compile: &'a Compile,
        job: &'a CachedJob<'a>,
        workspace: &'a Workspace<'a>,
    ) -> Option<Self> {
        let (cc1, text) = (&compile.cc1, compile.text.as_deref()?);
        // OpenMP names kernels after inodes, so a copy of a source never gives the same IR.
        if cc1.has(&["-fopenmp"]) || job.shared.cache.store().limit() < SMALLEST_STORE {
            return None;
        }
        let shared = cc1.without(&flags::OF_THE_UNIT);
        let mut key = (job.command_key("preamble", []).ok()?)
            .with_arguments(shared.options().map(|arg| arg.as_bytes().into()))
            .with("the language", cc1.language().as_bytes())
            .with("the directory", bytes_of(&job.shared.dir))
            .with("the choice of -MMD", [u8::from(workspace.lists_system)]);
        let includes = leading::includes(text);
        let mut names = vec![key.digest()];
        for include in &includes {
            let beside = cc1.source.parent().filter(|_| include.is_quoted());
            key = Key::new("include")
                .with("those before", key.digest())
                .with("the name", include.name);
            key = key.with("the directory", beside.map(bytes_of).unwrap_or_default());
            names.push(key.digest());
        }
        let fewest = usize::from(!cc1.has(&["-include"]));
        let (displaced, unchecked, has_tried, has_made, pending) = Default::default();
        (fewest <= includes.len()).then_some(Self {
            compile,
            job,
            workspace,
            text,
            includes,
            names,
            fewest,
            displaced,
            unchecked,
            has_tried,
            has_made,
            pending,
        })
    }

    /// The longest valid preamble that is cached, or that is worth making now.
    pub(in crate::compile) fn obtain(&mut self) -> Option<Preamble> {
        let all = self.includes.len();
        let pending = self.cache().store().lock(&self.key("sampling", all).digest()).ok()?;
        self.pending = pending;
        let mut is_refused = false;
        for count in (self.fewest..=all).rev() {
            let found = match self.recall(count) {
                Some((State::Refused, _)) => {
                    is_refused = true;
                    continue;
                }
                found => found.and_then(|(state, deps)| self.load(count, state, deps)),
            };
            let may_make = !self.has_tried && (!is_refused || count == self.steady());
            let made = || (may_make && self.is_likely_to_pay(count)).then(|| self.make(count))?;
            let Some(mut preamble) = found.or_else(made) else { continue };
            if !preamble.is_validated() {
                let Some(baseline) = self.baseline(count) else {
                    self.unchecked = Some((count, preamble));
                    return None;
                };
                if !self.validate(count, &mut preamble, &baseline) {
                    continue;
                }
            }
            (self.fewest, self.displaced) = (count + 1, preamble.displaced().into());
            return Some(preamble);
        }
        None
    }

    pub(in crate::compile) fn has_made_one(&self) -> bool {
        self.has_made
    }

    /// The number of leading `<...>` includes, whose headers are unlikely to be edited.
    fn steady(&self) -> usize {
        self.includes.iter().take_while(|include| !include.is_quoted()).count()
    }

    /// Whether another compile has begun with the same `count` includes, or is doing so now.
    fn is_likely_to_pay(&self, count: usize) -> bool {
        let is_pending = count == self.includes.len() && self.pending.is_none();
        // Editing a header invalidates every baseline, but not a preamble that ends before it.
        let is_first_steady =
            || count == self.steady() && !self.cache().local().knows(&self.key("preamble", count));
        let is_valid = |baseline: &Key| Baseline::dependencies(self.cache(), baseline).is_some();
        is_pending || self.baseline_key(count).is_some_and(|it| is_first_steady() || is_valid(&it))
    }

    fn baseline(&self, count: usize) -> Option<Baseline> {
        Baseline::recall(self.cache(), &self.baseline_key(count)?, self.workspace)
    }

    /// Saves a successful compile as the baseline for every preamble longer than the one it used.
    pub(in crate::compile) fn save_baseline(
        &mut self,
        pass: &FrontEndRun,
        summary: &Scanned,
        deps: Vec<Dependency>,
        ir: Option<&Path>,
    ) {
        let all = self.includes.len();
        if self.fewest > all || summary.bytes < FEWEST_BYTES {
            return;
        }
        let cc1 = &self.compile.cc1;
        let Some(baseline) =
            Baseline::new(cc1, self.text, pass, &self.displaced, ir, self.workspace)
        else {
            return;
        };
        let key = self.key("sample", all).with("the source", bytes_of(&cc1.source));
        if baseline.record(self.cache(), &key, deps).is_ok() {
            for count in self.fewest..=all {
                self.cache().store().put(&self.key("sighting", count).digest(), &key).ok();
            }
        }
        self.pending = None;
        if let Some((count, mut preamble)) = self.unchecked.take() {
            self.validate(count, &mut preamble, &baseline);
        }
    }

    fn cache(&self) -> &'a Cache {
        &self.job.shared.cache
    }

    fn key(&self, kind: &str, count: usize) -> Key {
        Key::new(kind).with("the includes", self.names[count])
    }

    /// The key of the latest baseline that begins with the same `count` includes.
    fn baseline_key(&self, count: usize) -> Option<Key> {
        self.cache().store().get(&self.key("sighting", count).digest())
    }

    fn recall(&self, count: usize) -> Option<(State, Vec<Dependency>)> {
        let entry = self.cache().local().lookup(&self.key("preamble", count))?;
        Some((entry.note, entry.facts))
    }

    fn record(&self, count: usize, state: &State, deps: &[Dependency]) -> Option<()> {
        self.cache()
            .local()
            .store(&self.key("preamble", count), deps.into(), state, &[] as &[&Path])
            .ok()
    }

    fn header(&self, count: usize) -> Option<Header> {
        Header::write(&self.includes[..count], &self.compile.cc1.source, self.workspace)
    }

    fn load(&self, count: usize, state: State, deps: Vec<Dependency>) -> Option<Preamble> {
        let State::Made(made) = state else { return None };
        let path: PathBuf = self.cache().store().blob(&made.blob)?;
        Some(Preamble { path, header: self.header(count)?, made: *made, deps })
    }

    /// Makes a preamble. Gives up if another process is making it, as waiting would save nothing.
    fn make(&mut self, count: usize) -> Option<Preamble> {
        let store = self.cache().store();
        self.has_tried = true;
        let _alone = store.lock(&self.key("making", count).digest()).ok()??;
        let made_meanwhile =
            self.recall(count).and_then(|(state, deps)| self.load(count, state, deps));
        if made_meanwhile.is_some() {
            return made_meanwhile;
        }
        self.has_made = true;
        let (header, path) = (self.header(count)?, self.workspace.path("preamble.pch"));
        let mut tracker = self.cache().track_dependencies();
        self.compile.announce_searches(&mut tracker);
        let state =
            header.precompile(self.compile, self.job, self.workspace, &path, &mut tracker)?;
        fs::remove_file(path).ok();
        if tracker.dependencies().is_empty() {
            // Clang failed without listing its headers, so the refusal depends on the baseline's.
            tracker.inherit(&Baseline::dependencies(self.cache(), &self.baseline_key(count)?)?);
        }
        let deps = tracker.verified_dependencies().ok()?;
        self.record(count, &state, &deps)?;
        self.load(count, state, deps)
    }

    /// Tests `preamble` on `baseline`. If it has user headers, tests it on a bare source too.
    fn try_out(
        &self,
        count: usize,
        preamble: &Preamble,
        baseline: &Baseline,
    ) -> Option<Option<Validation>> {
        let (cc1, workspace) = (&self.compile.cc1, self.workspace);
        let Some(mut validation) = baseline.try_out(preamble, count, cc1, workspace)? else {
            return Some(None);
        };
        if preamble.summary().files.iter().any(|file| cc1.is_users(file)) {
            let bare = Baseline::bare(cc1, &preamble.header.text, workspace)?;
            let Some(more) = bare.try_out(preamble, count, cc1, workspace)? else {
                return Some(None);
            };
            validation.displaced.extend(more.displaced);
        }
        Some(Some(validation))
    }

    fn validate(&self, count: usize, preamble: &mut Preamble, baseline: &Baseline) -> bool {
        let Some(validation) = self.try_out(count, preamble, baseline) else { return false };
        preamble.made.validation = validation;
        let state = if preamble.is_validated() {
            State::Made(preamble.made.clone().into())
        } else {
            State::Refused
        };
        self.record(count, &state, &preamble.deps);
        preamble.is_validated()
    }
}
