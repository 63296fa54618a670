//! Chooses the preamble for a compilation, and makes and checks it if that is likely to pay.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use cache::{Cache, Dependency, Digest, Key, Lock};

use super::check::Sample;
use super::precompiled::{Header, Preamble, Proof, State};
use crate::cached_job::CachedJob;
use crate::compile::compilation::Compile;
use crate::compile::front_end::{FrontEndRun, Workspace};
use crate::compile::headers::Seen;
use crate::compile::ir::Order;
use crate::compile::leading::{self, Include};
use toolchain::arguments::bytes_of;
use toolchain::cc1::flags;

/// Less than this is parsed in about the time that it takes to start clang.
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
    /// What a preamble of so many includes is known by. That of none has the forced ones.
    names: Vec<Digest>,
    /// Preambles of fewer includes would gain nothing.
    fewest: usize,
    /// What the preamble in use has displaced.
    displaced: Vec<Order>,
    /// One that waits for this compile's sample, and how many includes it has.
    unproven: Option<(usize, Preamble)>,
    /// A compile tries to make one at most.
    has_tried: bool,
    has_made: bool,
    /// Tells others that a sample is on its way.
    sampling: Option<Lock>,
}

impl<'a> Preambles<'a> {
    /// `None` if this compile can have none.
    pub(in crate::compile) fn new(
        compile: &'a Compile,
        job: &'a CachedJob<'a>,
        workspace: &'a Workspace<'a>,
    ) -> Option<Self> {
        let (line, text) = (&compile.line, compile.text.as_deref()?);
        // OpenMP names kernels after inodes, so no copy of a sample would give the same IR.
        if line.has(&["-fopenmp"]) || job.shared.cache.store().limit() < SMALLEST_STORE {
            return None;
        }
        let shared = line.without(&flags::OF_THE_UNIT);
        let mut key = (job.command_key("preamble", []).ok()?)
            .with_arguments(shared.options().map(|word| word.as_bytes().into()))
            .with("the language", line.language().as_bytes())
            .with("the folder", bytes_of(&job.shared.folder))
            .with("the choice of -MMD", [u8::from(workspace.lists_system)]);
        let includes = leading::includes(text);
        let mut names = vec![key.digest()];
        for include in &includes {
            let beside = line.source.parent().filter(|_| include.is_quoted());
            key = Key::new("include")
                .with("those before", key.digest())
                .with("the name", include.name);
            key = key.with("the folder", beside.map(bytes_of).unwrap_or_default());
            names.push(key.digest());
        }
        let fewest = usize::from(!line.has(&["-include"]));
        let (displaced, unproven, has_tried, has_made, sampling) = Default::default();
        (fewest <= includes.len()).then_some(Self {
            compile,
            job,
            workspace,
            text,
            includes,
            names,
            fewest,
            displaced,
            unproven,
            has_tried,
            has_made,
            sampling,
        })
    }

    /// The longest preamble that there is, or that is worth making now.
    pub(in crate::compile) fn obtain(&mut self) -> Option<Preamble> {
        let all = self.includes.len();
        let sampling = self.cache().store().lock(&self.key("sampling", all).digest()).ok()?;
        self.sampling = sampling;
        let mut is_refused = false;
        for count in (self.fewest..=all).rev() {
            let found = match self.recall(count) {
                Some((State::Refused, _)) => {
                    is_refused = true;
                    continue;
                }
                found => found.and_then(|(state, facts)| self.load(count, state, facts)),
            };
            let may_make = !self.has_tried && (!is_refused || count == self.steady());
            let made = || (may_make && self.is_likely_to_pay(count)).then(|| self.make(count))?;
            let Some(mut preamble) = found.or_else(made) else { continue };
            if !preamble.is_proven() {
                let Some(sample) = self.sample(count) else {
                    self.unproven = Some((count, preamble));
                    return None;
                };
                if !self.prove(count, &mut preamble, &sample) {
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

    /// How many of the includes are of headers that are unlikely to be edited.
    fn steady(&self) -> usize {
        self.includes.iter().take_while(|include| !include.is_quoted()).count()
    }

    /// Whether another compile has begun with the same `count` includes, or is doing so now.
    fn is_likely_to_pay(&self, count: usize) -> bool {
        let is_being_sampled = count == self.includes.len() && self.sampling.is_none();
        // Editing a header spoils every sample, but not a preamble that ends before it.
        let is_first_steady =
            || count == self.steady() && !self.cache().local().knows(&self.key("preamble", count));
        let is_valid = |sample: &Key| Sample::facts(self.cache(), sample).is_some();
        is_being_sampled
            || self.sighting(count).is_some_and(|it| is_first_steady() || is_valid(&it))
    }

    fn sample(&self, count: usize) -> Option<Sample> {
        Sample::recall(self.cache(), &self.sighting(count)?, self.workspace)
    }

    /// Keeps a compile that has gone well as the sample for each longer preamble than it had.
    pub(in crate::compile) fn leave_sample(
        &mut self,
        pass: &FrontEndRun,
        seen: &Seen,
        facts: Vec<Dependency>,
        ir: Option<&Path>,
    ) {
        let all = self.includes.len();
        if self.fewest > all || seen.bytes < FEWEST_BYTES {
            return;
        }
        let line = &self.compile.line;
        let Some(sample) = Sample::new(line, self.text, pass, &self.displaced, ir, self.workspace)
        else {
            return;
        };
        let key = self.key("sample", all).with("the source", bytes_of(&line.source));
        if sample.record(self.cache(), &key, facts).is_ok() {
            for count in self.fewest..=all {
                self.cache().store().put(&self.key("sighting", count).digest(), &key).ok();
            }
        }
        self.sampling = None;
        if let Some((count, mut preamble)) = self.unproven.take() {
            self.prove(count, &mut preamble, &sample);
        }
    }

    fn cache(&self) -> &'a Cache {
        &self.job.shared.cache
    }

    fn key(&self, kind: &str, count: usize) -> Key {
        Key::new(kind).with("the includes", self.names[count])
    }

    /// The key of the last sample that began with these includes.
    fn sighting(&self, count: usize) -> Option<Key> {
        self.cache().store().get(&self.key("sighting", count).digest())
    }

    fn recall(&self, count: usize) -> Option<(State, Vec<Dependency>)> {
        let entry = self.cache().local().lookup(&self.key("preamble", count))?;
        Some((entry.note, entry.facts))
    }

    fn record(&self, count: usize, state: &State, facts: &[Dependency]) -> Option<()> {
        self.cache()
            .local()
            .store(&self.key("preamble", count), facts.into(), state, &[] as &[&Path])
            .ok()
    }

    fn header(&self, count: usize) -> Option<Header> {
        Header::write(&self.includes[..count], &self.compile.line.source, self.workspace)
    }

    fn load(&self, count: usize, state: State, facts: Vec<Dependency>) -> Option<Preamble> {
        let State::Made(made) = state else { return None };
        let path: PathBuf = self.cache().store().blob(&made.blob)?;
        Some(Preamble { path, header: self.header(count)?, made: *made, facts })
    }

    /// Does not wait for another process that is making it, since that takes as long as a compile.
    fn make(&mut self, count: usize) -> Option<Preamble> {
        let store = self.cache().store();
        self.has_tried = true;
        let _alone = store.lock(&self.key("making", count).digest()).ok()??;
        let made_meanwhile =
            self.recall(count).and_then(|(state, facts)| self.load(count, state, facts));
        if made_meanwhile.is_some() {
            return made_meanwhile;
        }
        self.has_made = true;
        let (header, path) = (self.header(count)?, self.workspace.path("preamble.pch"));
        let mut watch = self.cache().track_dependencies();
        self.compile.announce_searches(&mut watch);
        let state = header.precompile(self.compile, self.job, self.workspace, &path, &mut watch)?;
        fs::remove_file(path).ok();
        if watch.dependencies().is_empty() {
            // Clang has failed without saying what it read, so the sample's headers stand for that.
            watch.inherit(&Sample::facts(self.cache(), &self.sighting(count)?)?);
        }
        let facts = watch.verified_dependencies().ok()?;
        self.record(count, &state, &facts)?;
        self.load(count, state, facts)
    }

    /// The user's headers are tried alone too, which takes as long as parsing them.
    fn try_out(&self, count: usize, preamble: &Preamble, sample: &Sample) -> Option<Option<Proof>> {
        let (line, workspace) = (&self.compile.line, self.workspace);
        let Some(mut proof) = sample.try_out(preamble, count, line, workspace)? else {
            return Some(None);
        };
        if preamble.seen().files.iter().any(|file| line.is_users(file)) {
            let bare = Sample::bare(line, &preamble.header.text, workspace)?;
            let Some(more) = bare.try_out(preamble, count, line, workspace)? else {
                return Some(None);
            };
            proof.displaced.extend(more.displaced);
        }
        Some(Some(proof))
    }

    fn prove(&self, count: usize, preamble: &mut Preamble, sample: &Sample) -> bool {
        let Some(proof) = self.try_out(count, preamble, sample) else { return false };
        preamble.made.proof = proof;
        let state = if preamble.is_proven() {
            State::Made(preamble.made.clone().into())
        } else {
            State::Refused
        };
        self.record(count, &state, &preamble.facts);
        preamble.is_proven()
    }
}
