//! Runs an incremental compile as a front end and a back end, which is keyed on the IR between them.
//!
//! If either has something to say that one process might say differently, the compile is run whole.

use std::path::Path;
use std::process::Output;

use cache::{DependencyTracker, Digest, Key, Uncacheable};

use super::compilation::Compile;
use super::front_end::{FrontEndRun, Workspace};
use super::headers::Seen;
use super::ir::Ir;
use super::preamble::{Preamble, Preambles};
use crate::assembly;
use crate::cached_job::{CachedJob, Done};
use job::Role;
use toolchain::cc1::flags;

const IR: &str = "front-end.ll";

pub(super) fn run(
    compile: &Compile,
    job: &CachedJob<'_>,
    workspace: &Workspace<'_>,
    watch: &mut DependencyTracker,
) -> Option<Done> {
    let mut stages = Stages { compile, job, workspace, watch, remarks: Vec::new() };
    let done = stages.cheapest();
    Some(Done { remarks: stages.remarks, ..done? })
}

struct Stages<'a> {
    compile: &'a Compile,
    job: &'a CachedJob<'a>,
    workspace: &'a Workspace<'a>,
    watch: &'a mut DependencyTracker,
    remarks: Vec<String>,
}

impl Stages<'_> {
    fn cheapest(&mut self) -> Option<Done> {
        // A source whose back end had something to say will probably say it again.
        let (store, habit) = (self.job.shared.cache.store(), self.job.name("habit").digest());
        let was_talkative = store.get(&habit) == Some(true);
        let staged = if was_talkative { None } else { self.staged() };
        staged.or_else(|| {
            let done = self.whole(None)?;
            let is_talkative = !done.output.stderr.is_empty();
            if is_talkative != was_talkative && done.output.status.success() {
                store.put(&habit, &is_talkative).ok();
            }
            Some(done)
        })
    }

    fn staged(&mut self) -> Option<Done> {
        let mut preambles = Preambles::new(self.compile, self.job, self.workspace);
        let preamble = preambles.as_mut().and_then(Preambles::obtain);
        if preambles.as_ref().is_some_and(Preambles::has_made_one) {
            self.remarks.push("made a preamble".into());
        }
        if let Some(done) = preamble.and_then(|preamble| self.after(&preamble, preambles.as_mut()))
        {
            return Some(done);
        }
        if !self.compile.line.is_separable() {
            return self.whole(preambles.as_mut());
        }

        let ir = self.workspace.path(IR);
        let pass = self.workspace.run(Role::FrontEnd, &self.compile.line.front_end(&ir))?;
        let seen = self.observe(&pass, &Seen::default(), Some(&ir));
        if let Ok(seen) = &seen {
            self.leave_sample(preambles.as_mut(), &pass, seen, Some(&ir));
        }
        drop(preambles);
        if pass.output.status.success() {
            let ir = Ir::open(&ir)?;
            self.back_end(&ir, ir.digest(), |stages| stages.on_ir())?;
        }
        Some(pass.done(seen))
    }

    fn whole(&mut self, preambles: Option<&mut Preambles<'_>>) -> Option<Done> {
        let pass = self.workspace.run(Role::Compile, &self.compile.line)?;
        let seen = self.observe(&pass, &Seen::default(), None);
        if let Ok(seen) = &seen {
            self.leave_sample(preambles, &pass, seen, None);
        }
        Some(pass.done(seen))
    }

    /// The compile with a preamble, unless its result might differ from a plain one's.
    fn after(
        &mut self,
        preamble: &Preamble,
        preambles: Option<&mut Preambles<'_>>,
    ) -> Option<Done> {
        let (line, path) = (&self.compile.line, self.workspace.path(IR));
        let (pass, ir) = preamble.front_end(Role::FrontEnd, self.workspace, line, &path)?;
        // Clang has skipped as many bytes as the includes had when we read them.
        self.watch.stamp(&line.source).ok()?;
        self.watch.inherit(&preamble.facts);
        // Text that could not be scanned may have anything in it.
        let seen =
            self.observe(&pass, &preamble.seen(), Some(&path)).ok().filter(|it| !it.pops_macro)?;
        self.leave_sample(preambles, &pass, &seen, Some(&path));

        let remarked = self.remarks.len();
        self.back_end(&ir, preamble.plain_digest(ir.digest()), |stages| {
            match line.is_separable() {
                true => stages.on_ir(),
                false => {
                    // The second reading of the source must be the same as the first.
                    let whole =
                        stages.workspace.run_plainly(Role::BackEnd, &preamble.used_by(line))?;
                    let is_steady = pass.files.iter().all(|file| stages.watch.stamp(file).is_ok());
                    (is_steady && whole.status.success() && whole.stderr == pass.output.stderr)
                        .then_some(())
                }
            }
        })?;
        self.remarks.insert(remarked, "used a preamble".into());
        Some(pass.done(Ok(seen)))
    }

    fn observe(
        &mut self,
        pass: &FrontEndRun,
        before: &Seen,
        ir: Option<&Path>,
    ) -> Result<Seen, Uncacheable> {
        let seen = self.compile.observe(self.job, pass, before, self.watch)?;
        if ir.and_then(Ir::open).is_some_and(|ir| assembly::reads_files(ir.text())) {
            return Err(Uncacheable::about(&self.compile.line.source, assembly::READS_FILES));
        }
        Ok(seen)
    }

    fn leave_sample(
        &self,
        preambles: Option<&mut Preambles<'_>>,
        pass: &FrontEndRun,
        seen: &Seen,
        ir: Option<&Path>,
    ) {
        if let Some(preambles) = preambles {
            preambles.leave_sample(pass, seen, self.watch.dependencies(), ir);
        }
    }

    /// Writes the output: from the cache if this IR has been compiled before, or else by `generate`.
    fn back_end(
        &mut self,
        ir: &Ir<impl AsRef<[u8]>>,
        digest: Digest,
        generate: impl FnOnce(&mut Self) -> Option<()>,
    ) -> Option<()> {
        let (cache, outputs) = (self.job.shelf(), &self.job.written);
        // The optimizer may cut a string up. The source's own name comes before any.
        let strings = memchr::memmem::find(ir.text(), b"\ntarget ").unwrap_or_default();
        self.job.folders.pin_those_in(&ir.text()[strings..], self.watch);
        let key = self.back_end_key(digest).ok()?;
        if cache.lookup::<()>(&key).is_some_and(|entry| entry.restore(outputs).is_ok()) {
            self.remarks.push("same IR, so no back end".into());
            return Some(());
        }
        generate(self)?;
        if !assembly::reads_files(ir.text()) {
            cache.store(&key, Vec::new(), &(), outputs).ok();
        }
        Some(())
    }

    fn back_end_key(&self, digest: Digest) -> Result<Key, Uncacheable> {
        let line =
            self.compile.line.without(&flags::OF_THE_FRONT_END).without(&flags::CURRENT_FOLDER);
        Ok(self.job.command_key("back end", &line.args())?.with("the IR", digest))
    }

    fn on_ir(&self) -> Option<()> {
        let line = self
            .compile
            .line
            .without(&flags::OF_THE_FRONT_END)
            .reading("ir", &self.workspace.path(IR));
        let Output { status, stdout, stderr } = self.workspace.run_plainly(Role::BackEnd, &line)?;
        (status.success() && stdout.is_empty() && stderr.is_empty()).then_some(())
    }
}
