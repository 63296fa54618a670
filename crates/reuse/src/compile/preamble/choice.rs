//! Chooses where a source's preamble ends, and makes it if that is likely to pay.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use cache::{Dependency, Uncacheable};
use toolchain::arguments::{bytes_of, path_of};

use super::audit::{self, Contents, Verdict};
use super::estimate::Estimate;
use super::made::Templates;
use super::making::{Failure, Making};
use super::outline::Outline;
use super::precompiled::Preamble;
use super::stand_ins::StandIns;
use super::stock::Stock;
use super::store::{Preambles, Stored};
use crate::compile::front_end::Workspace;

/// Smaller headers are parsed in about the time that clang takes to start, so nothing is gained.
const FEWEST_BYTES: u64 = 256 << 10;

/// A preamble takes 10 MB or more, and a command makes one for each target.
const SMALLEST_STORE: u64 = 100_000_000;

/// A preamble goes on for a step that has this share of all text, in percent. It takes more for a
/// header in quotes, which is more likely to be edited, and less likely to be shared.
const WORTHWHILE_SHARE: u64 = 1;
const WORTHWHILE_SHARE_IN_QUOTES: u64 = 10;

/// A preamble ends within a quoted header of at most this size, after the large ones that it includes.
const SMALL_HEADER: usize = 16 << 10;

/// A new preamble must have this share of the text of a stored one, in percent.
const WORTH_REPLACING: u64 = 125;

/// For one set of flags, this many preambles are made at first sight. Later ones must be wanted twice.
const MADE_AT_FIRST_SIGHT: u32 = 3;

/// A header still counts as being edited in this many further compilations of the same source.
const EDITED_FOR: u8 = 2;

/// A little text may take long to parse. So a preamble that an edit has cut short is made again in
/// any case, once this many compilations have gone without it.
const MISSES_BEFORE_REMAKING: u32 = 6;

/// Each takes a tenth of a plain compilation.
const MOST_AUDITS: usize = 3;

#[derive(Default)]
pub(in crate::compile) struct Choice {
    pub(in crate::compile) preamble: Option<Preamble>,
    pub(in crate::compile) is_new: bool,
    /// Why there is none, or no longer one.
    pub(in crate::compile) obstacle: Option<String>,
}

pub(in crate::compile) fn choose(
    source: &[u8],
    templates: Templates,
    workspace: &Workspace<'_>,
) -> Choice {
    let none = |reason: String| Choice { obstacle: Some(reason), ..Choice::default() };
    if workspace.job.shared.cache.store().limit() < SMALLEST_STORE {
        return none("the cache is too small; set OFFLOAD_CACHE_SIZE to 100M or more".into());
    }
    let preambles = match Preambles::new(workspace) {
        Ok(preambles) => preambles,
        Err(reason) => return none(reason.0),
    };
    let outline = &Outline::new(workspace.cc1, source);
    let stock = Stock { workspace, outline, preambles, templates };
    let stored = (0..outline.cuts.len()).rev().find_map(|cut| Some((cut, stock.stored_at(cut)?)));
    let estimate =
        Estimate::new(outline, stored.as_ref().map(|(cut, it)| (*cut, it.summary())), workspace);
    let fewest =
        stored.as_ref().map_or(FEWEST_BYTES, |(_, it)| it.summary().bytes * WORTH_REPLACING / 100);
    let later = stored.as_ref().map_or(0..0, |(cut, _)| cut + 1..outline.cuts.len());
    let former = later.rev().find(|&cut| stock.preambles.misses(&outline.cuts[cut].name).is_some());
    let choice = Choice { preamble: stored.map(|(_, preamble)| preamble), ..Choice::default() };
    let mut chooser = Chooser { stock, estimate, fewest, former, choice, audits: 0 };
    if let Err(reason) = chooser.improve() {
        chooser.choice.obstacle = Some(reason);
    }
    chooser.choice
}

struct Chooser<'a> {
    stock: Stock<'a>,
    estimate: Estimate,
    /// A preamble of less text would gain too little.
    fewest: u64,
    /// A cut after the stored one whose preamble an edit has made invalid.
    former: Option<usize>,
    choice: Choice,
    audits: usize,
}

impl Chooser<'_> {
    /// Puts a longer preamble in the place of the stored one, if one is worth having.
    fn improve(&mut self) -> Result<(), String> {
        let outline = self.stock.outline;
        let mut end = outline.cuts.len();
        let Some(best) = self.best_before(end) else {
            let few =
                || format!("few headers come before '{}'; put the large ones first", outline.next);
            return if self.choice.preamble.is_some() { Ok(()) } else { Err(few()) };
        };
        let start = SystemTime::now();
        if let Some((file, cut)) = self.being_edited(best, start) {
            self.choice.obstacle = Some(Uncacheable::about(&file, "is being edited").0);
            end = cut;
        }
        if self.former == Some(best) && self.estimate.bytes_before(best) < self.fewest {
            let (preambles, steps) = (&self.stock.preambles, &outline.cuts[best].name);
            let misses = preambles.misses(steps).filter(|_| end > best).map_or(0, |it| it + 1);
            preambles.record_misses(steps, misses);
            end = if misses < MISSES_BEFORE_REMAKING { end.min(best) } else { end };
        }
        let result = self.improve_before(end);
        for cut in (0..=best).filter(|&cut| self.is_worthwhile(cut)) {
            self.stock.preambles.record_sighting(&outline.cuts[cut].name, start);
        }
        result
    }

    /// The first header before `best` that has changed since the last compilation to want that cut,
    /// or not long before, and the first cut after it.
    fn being_edited(&self, best: usize, now: SystemTime) -> Option<(PathBuf, usize)> {
        let Stock { workspace, outline, ref preambles, .. } = self.stock;
        let store = workspace.job.shared.cache.store();
        let hint = workspace.job.name("edited header").digest();
        let (recent, left): (Vec<u8>, u8) = store.get(&hint).unwrap_or_default();
        let last_time = preambles.sighting(&outline.cuts[best].name)?;
        let has_changed = |file: &Path| {
            let modified = file.metadata().and_then(|found| found.modified());
            modified.is_ok_and(|modified| last_time < modified && modified <= now)
        };
        let is_edited = |file: &Path| has_changed(file) || (left > 0 && bytes_of(file) == recent);
        let (file, cut) = self.estimate.first(is_edited).filter(|&(_, cut)| cut <= best)?;
        let left = if has_changed(file) { EDITED_FOR } else { left.saturating_sub(1) };
        store.put(&hint, &(bytes_of(file), left)).ok();
        Some((file.into(), cut))
    }

    fn improve_before(&mut self, mut end: usize) -> Result<(), String> {
        let outline = self.stock.outline;
        let mut is_first = true;
        while let Some(cut) = self.best_before(end) {
            let preambles = &self.stock.preambles;
            let is_sighted = preambles.sighting(&outline.cuts[cut].name).is_some();
            let may_make = is_sighted || preambles.count() < MADE_AT_FIRST_SIGHT;
            // Other steps may have given the same text, so the best cut is audited in any case.
            if !(std::mem::take(&mut is_first) || may_make) {
                end = cut;
                continue;
            }
            let beginnings = preambles.beginnings(self.estimate.files_before(cut));
            if !is_sighted && beginnings.is_some_and(|it| it.lacks(outline, cut)) {
                return Err("no other source has these headers in this order".into());
            }
            let (contents, audited) = match self.audit(cut)? {
                (Verdict::Sound(contents), deps) => (contents, deps),
                (Verdict::Faulty(fault), _) => {
                    end = outline.path_to(cut).get(fault.step).copied().unwrap_or(cut);
                    self.choice.obstacle = Some(fault.reason);
                    continue;
                }
            };
            let later = self.estimate.files_after(cut, outline, &contents.files);
            let templates = self.stock.templates_for(&contents, &later);
            let Some(stored) = self.obtain(cut, &contents, templates, &audited, may_make)? else {
                const UNSHARED: &str = "no other compilation has begun with these headers yet";
                self.choice.obstacle.get_or_insert(UNSHARED.into());
                end = cut;
                continue;
            };
            match self.stock.fit(cut, &contents, stored, audited) {
                Ok(preamble) => {
                    self.choice.preamble = Some(preamble);
                    break;
                }
                Err(reason) if self.choice.is_new => return Err(reason),
                Err(reason) => {
                    // Which header is to blame is not known, and each attempt is costly.
                    let most = self.estimate.bytes_before(cut) * 2 / 3;
                    end = (0..cut).find(|&it| self.estimate.bytes_before(it) > most).unwrap_or(cut);
                    self.choice.obstacle = Some(reason);
                }
            }
        }
        Ok(())
    }

    fn best_before(&self, end: usize) -> Option<usize> {
        // The preamble itself is checked against all of its files, so the user's suffice to choose one.
        let is_usable = |cut| {
            let files = self.estimate.files_before(cut).iter();
            let users = files.filter(|it| self.stock.workspace.cc1.is_users(it));
            self.stock.may_end_at(cut, &Vec::from_iter(users.cloned()))
        };
        let is_candidate = |&cut: &usize| self.is_worthwhile(cut) && is_usable(cut);
        let mut best = (0..end).rev().find(is_candidate)?;
        loop {
            let cut = &self.stock.outline.cuts[best];
            let is_wrapper = cut.step.header().is_some_and(|it| it.is_quoted)
                && cut.header_size.is_some_and(|size| size <= SMALL_HEADER);
            match (cut.before + 1..best).rev().filter(|_| is_wrapper).find(is_candidate) {
                Some(within) => best = within,
                None => return Some(best),
            }
        }
    }

    fn is_worthwhile(&self, at: usize) -> bool {
        let cuts = &self.stock.outline.cuts;
        let bytes = |cut| self.estimate.bytes_before(cut);
        let is_quoted = cuts[at].step.header().is_some_and(|it| it.is_quoted);
        let share = if is_quoted { WORTHWHILE_SHARE_IN_QUOTES } else { WORTHWHILE_SHARE };
        let gain = bytes(at) - if at > 0 { bytes(cuts[at].before) } else { 0 };
        let is_large = bytes(at) >= self.fewest && gain * 100 >= bytes(cuts.len() - 1) * share;
        is_large
            || self.former == Some(at)
            || (self.continues_a_run(at) && self.is_worthwhile(cuts[at].before))
    }

    /// Whether a step and the one before it include system headers. The later one would declare
    /// names that the templates of the earlier one look up, so the two belong in one preamble.
    fn continues_a_run(&self, at: usize) -> bool {
        let (cuts, cc1) = (&self.stock.outline.cuts, self.stock.workspace.cc1);
        let is_of_the_system = |at: usize| {
            let is_users =
                |name: &[u8]| cc1.paths(&["-I"]).any(|dir| dir.join(path_of(name)).exists());
            cuts[at].step.header().is_some_and(|it| !it.is_quoted && !is_users(&it.name))
        };
        at > 0 && is_of_the_system(at) && is_of_the_system(cuts[at].before)
    }

    fn audit(&mut self, cut: usize) -> Result<(Verdict, Vec<Dependency>), String> {
        let Stock { workspace, outline, ref preambles, .. } = self.stock;
        let steps = &outline.cuts[cut].name;
        let _alone = preambles.lock(steps)?;
        if let Some(known) = preambles.verdict(steps) {
            return Ok(known);
        }
        self.audits += 1;
        if self.audits > MOST_AUDITS {
            return Err(self.choice.obstacle.take().unwrap_or_default());
        }
        let mut tracker = workspace.track_dependencies();
        let pushed = self.estimate.pushed.clone();
        let verdict = audit::run(outline, cut, pushed, workspace, &mut tracker)?;
        let deps = tracker.verified_dependencies().map_err(|it| it.0)?;
        preambles.record_verdict(steps, &verdict, &deps);
        Ok((verdict, deps))
    }

    /// The preamble with these contents, which another process may be making.
    fn obtain(
        &mut self,
        cut: usize,
        contents: &Contents,
        templates: Templates,
        audited: &[Dependency],
        may_make: bool,
    ) -> Result<Option<Stored>, String> {
        const INTERRUPTED: &str = "it could not be made";
        let Stock { workspace, outline, ref preambles, .. } = self.stock;
        let _alone = preambles.lock(&contents.digest)?;
        let stored = preambles.stored(contents, templates);
        if stored.is_some() || !may_make {
            return Ok(stored);
        }
        self.choice.is_new = true;
        let mut tracker = workspace.track_dependencies();
        let stand_ins = StandIns::new(outline, cut, "").ok_or(INTERRUPTED)?;
        let made = match (Making { stand_ins, contents, workspace }).run(templates) {
            Ok(made) => Ok(made),
            Err(Failure::Lasting(reason) | Failure::OfTemplates(reason)) => Err(reason),
            Err(Failure::Interrupted) => return Err(INTERRUPTED.into()),
        };
        tracker.confirm(audited).map_err(|it| it.0)?;
        let deps = tracker.verified_dependencies().map_err(|it| it.0)?;
        preambles.record_made(contents, templates, &made, &deps);
        let files = self.estimate.files_before(cut);
        let mut beginnings = preambles.beginnings(files).unwrap_or_default();
        beginnings.forced = contents.files[..contents.forced].into();
        beginnings.add(outline, cut);
        preambles.record_beginnings(files, &beginnings);
        preambles.record_misses(&outline.cuts[cut].name, 0);
        Ok(Some(preambles.stored(contents, templates).ok_or(INTERRUPTED)?))
    }
}
