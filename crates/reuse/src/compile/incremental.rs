//! Runs an incremental compile as a front end and a back end, which is keyed on the IR between them.
//!
//! If the split could change a diagnostic, the compile runs in one process instead.

use std::path::Path;
use std::process::Output;

use cache::{DependencyTracker, Digest, Key, Uncacheable};

use super::compilation::Compile;
use super::front_end::{FrontEndRun, Workspace};
use super::headers::Scanned;
use super::ir::Ir;
use super::preamble::{Preamble, Preambles};
use crate::accesses::Accesses;
use crate::assembly;
use crate::cached_job::{CachedJob, JobResult};
use job::Role;
use toolchain::cc1::flags;

const IR: &str = "front-end.ll";

pub(super) fn run(
    compile: &Compile,
    job: &CachedJob<'_>,
    workspace: &Workspace<'_>,
    tracker: &mut DependencyTracker,
) -> Option<JobResult> {
    let mut stages = Stages { compile, job, workspace, tracker, remarks: Vec::new() };
    let result = stages.cheapest();
    Some(JobResult { remarks: stages.remarks, ..result? })
}

struct Stages<'a> {
    compile: &'a Compile,
    job: &'a CachedJob<'a>,
    workspace: &'a Workspace<'a>,
    tracker: &'a mut DependencyTracker,
    remarks: Vec<String>,
}

impl Stages<'_> {
    fn cheapest(&mut self) -> Option<JobResult> {
        // Back-end diagnostics force a rerun in one process, so skip the split if we expect some.
        let (store, hint_key) = (self.job.shared.cache.store(), self.job.name("habit").digest());
        let had_stderr = store.get(&hint_key) == Some(true);
        let staged = if had_stderr { None } else { self.staged() };
        staged.or_else(|| {
            let result = self.whole(None)?;
            let has_stderr = !result.output.stderr.is_empty();
            if has_stderr != had_stderr && result.output.status.success() {
                store.put(&hint_key, &has_stderr).ok();
            }
            Some(result)
        })
    }

    fn staged(&mut self) -> Option<JobResult> {
        let mut preambles = Preambles::new(self.compile, self.job, self.workspace);
        let preamble = preambles.as_mut().and_then(Preambles::obtain);
        if preambles.as_ref().is_some_and(Preambles::has_made_one) {
            self.remarks.push("made a preamble".into());
        }
        if let Some(result) = preamble.and_then(|it| self.after(&it, preambles.as_mut())) {
            return Some(result);
        }
        if !self.compile.cc1.is_separable() {
            return self.whole(preambles.as_mut());
        }

        let ir = self.workspace.path(IR);
        let pass = self.workspace.run(Role::FrontEnd, &self.compile.cc1.front_end(&ir))?;
        let summary = self.observe(&pass, &Scanned::default(), Some(&ir));
        if let Ok(summary) = &summary {
            self.save_baseline(preambles.as_mut(), &pass, summary, Some(&ir));
        }
        drop(preambles);
        if pass.output.status.success() {
            let ir = Ir::open(&ir)?;
            self.back_end(&ir, ir.digest(), |stages| stages.on_ir())?;
        }
        Some(pass.into_result(summary))
    }

    fn whole(&mut self, preambles: Option<&mut Preambles<'_>>) -> Option<JobResult> {
        let pass = self.workspace.run(Role::Compile, &self.compile.cc1)?;
        let summary = self.observe(&pass, &Scanned::default(), None);
        if let Ok(summary) = &summary {
            self.save_baseline(preambles, &pass, summary, None);
        }
        Some(pass.into_result(summary))
    }

    /// Compiles with `preamble`. `None` if the result might differ from that of a plain compile.
    fn after(
        &mut self,
        preamble: &Preamble,
        preambles: Option<&mut Preambles<'_>>,
    ) -> Option<JobResult> {
        let (cc1, path) = (&self.compile.cc1, self.workspace.path(IR));
        let (pass, ir) = preamble.front_end(Role::FrontEnd, self.workspace, cc1, &path)?;
        // Clang skipped the includes by their length, so the source must not have changed since.
        self.tracker.stamp(&cc1.source).ok()?;
        self.tracker.inherit(&preamble.deps);
        // A file that could not be scanned may have a pragma that a preamble breaks.
        let summary = self.observe(&pass, &preamble.summary(), Some(&path)).ok();
        let summary = summary.filter(|it| !it.pops_macro)?;
        self.save_baseline(preambles, &pass, &summary, Some(&path));

        let remarked = self.remarks.len();
        self.back_end(&ir, preamble.plain_digest(ir.digest()), |stages| {
            match cc1.is_separable() {
                true => stages.on_ir(),
                false => {
                    // This parses the source again, so no file may have changed in between.
                    let (whole, accesses) =
                        stages.workspace.run_plainly(Role::BackEnd, &preamble.used_by(cc1))?;
                    let is_steady = pass.files.iter().all(|it| stages.tracker.stamp(it).is_ok());
                    let is_alike = whole.stderr == pass.output.stderr && accesses == pass.accesses;
                    (is_steady && whole.status.success() && is_alike).then_some(accesses)
                }
            }
        })?;
        self.remarks.insert(remarked, "used a preamble".into());
        Some(pass.into_result(Ok(summary)))
    }

    fn observe(
        &mut self,
        pass: &FrontEndRun,
        before: &Scanned,
        ir: Option<&Path>,
    ) -> Result<Scanned, Uncacheable> {
        let summary = self.compile.observe(self.job, pass, before, self.tracker)?;
        if ir.and_then(Ir::open).is_some_and(|ir| assembly::reads_files(ir.text())) {
            return Err(Uncacheable::about(&self.compile.cc1.source, assembly::READS_FILES));
        }
        Ok(summary)
    }

    fn save_baseline(
        &self,
        preambles: Option<&mut Preambles<'_>>,
        pass: &FrontEndRun,
        summary: &Scanned,
        ir: Option<&Path>,
    ) {
        if let Some(preambles) = preambles {
            preambles.save_baseline(pass, summary, self.tracker.dependencies(), ir);
        }
    }

    /// Writes the output: from the cache if this IR has been compiled before, or else by `generate`.
    fn back_end(
        &mut self,
        ir: &Ir<impl AsRef<[u8]>>,
        digest: Digest,
        generate: impl FnOnce(&mut Self) -> Option<Accesses>,
    ) -> Option<()> {
        let (cache, outputs) = (self.job.view(), &self.job.written);
        // Search the IR for paths, as the optimizer may split strings. Skip `source_filename`.
        let strings = memchr::memmem::find(ir.text(), b"\ntarget ").unwrap_or_default();
        self.job.dirs.pin_those_in(&ir.text()[strings..], self.tracker);
        let key = self.back_end_key(digest).ok()?;
        if cache.lookup::<()>(&key).is_some_and(|entry| entry.restore(outputs).is_ok()) {
            self.remarks.push("same IR, so no back end".into());
            return Some(());
        }
        if generate(self)?.are_known && !assembly::reads_files(ir.text()) {
            cache.store(&key, Vec::new(), &(), outputs).ok();
        }
        Some(())
    }

    fn back_end_key(&self, digest: Digest) -> Result<Key, Uncacheable> {
        let cc1 = self.compile.cc1.without(&flags::OF_THE_FRONT_END).without(&flags::CURRENT_DIR);
        Ok(self.job.command_key("back end", &cc1.args())?.with("the IR", digest))
    }

    fn on_ir(&self) -> Option<Accesses> {
        let cc1 = self
            .compile
            .cc1
            .without(&flags::OF_THE_FRONT_END)
            .reading("ir", &self.workspace.path(IR));
        let (Output { status, stdout, stderr }, accesses) =
            self.workspace.run_plainly(Role::BackEnd, &cc1)?;
        // Its result is stored under the IR alone, so it must have read nothing else.
        let is_plain = stdout.is_empty() && stderr.is_empty() && accesses.is_empty();
        (status.success() && is_plain).then_some(accesses)
    }
}
