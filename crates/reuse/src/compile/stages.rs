//! Runs an incremental compile as a front end and a back end, which is keyed on the IR between them.
//!
//! If either has something to say that one process might say differently, the compile is run whole.

use std::path::Path;
use std::process::Output;

use cache::{Digest, Key, Unsure, Watch};

use super::headers::Seen;
use super::ir::Ir;
use super::line::Line;
use super::pass::{Bench, Pass};
use super::preamble::{Preamble, Preambles};
use super::{Compile, flags};
use crate::assembly;
use crate::job::{Done, Job};

const IR: &str = "front-end.ll";

/// The IR is text so that we can read it. The order of uses can sway the optimizer.
pub(super) fn front_end(line: &Line, output: &Path) -> Line {
    line.doing(&["-emit-llvm", "-emit-llvm-uselists", "-disable-llvm-passes"], output)
}

pub(super) fn run(
    compile: &Compile,
    job: &Job<'_>,
    bench: &Bench<'_>,
    watch: &mut Watch,
) -> Option<Done> {
    let mut stages = Stages { compile, job, bench, watch, remarks: Vec::new() };
    let done = stages.cheapest();
    Some(Done { remarks: stages.remarks, ..done? })
}

struct Stages<'a> {
    compile: &'a Compile,
    job: &'a Job<'a>,
    bench: &'a Bench<'a>,
    watch: &'a mut Watch,
    remarks: Vec<String>,
}

impl Stages<'_> {
    fn cheapest(&mut self) -> Option<Done> {
        // A source whose back end had something to say will probably say it again.
        let (store, habit) = (self.job.session.cache.store(), self.job.name("habit").digest());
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
        let mut preambles = Preambles::new(self.compile, self.job, self.bench);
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

        let ir = self.bench.path(IR);
        let pass = self.bench.run(&front_end(&self.compile.line, &ir))?;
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
        let pass = self.bench.run(&self.compile.line)?;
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
        let (line, path) = (&self.compile.line, self.bench.path(IR));
        let (pass, ir) = preamble.front_end(self.bench, line, &path)?;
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
                    let whole = stages.bench.leash.run(&preamble.used_by(line).words())?;
                    let is_steady = pass.files.iter().all(|file| stages.watch.stamp(file).is_ok());
                    (is_steady && whole.status.success() && whole.stderr == pass.output.stderr)
                        .then_some(())
                }
            }
        })?;
        self.remarks.insert(remarked, "used a preamble".into());
        Some(pass.done(Ok(seen)))
    }

    fn observe(&mut self, pass: &Pass, before: &Seen, ir: Option<&Path>) -> Result<Seen, Unsure> {
        let seen = self.compile.observe(self.job, pass, before, self.watch)?;
        if ir.and_then(Ir::open).is_some_and(|ir| assembly::reads_files(ir.text())) {
            return Err(Unsure::about(&self.compile.line.source, assembly::READS_FILES));
        }
        Ok(seen)
    }

    fn leave_sample(
        &self,
        preambles: Option<&mut Preambles<'_>>,
        pass: &Pass,
        seen: &Seen,
        ir: Option<&Path>,
    ) {
        if let Some(preambles) = preambles {
            preambles.leave_sample(pass, seen, self.watch.facts(), ir);
        }
    }

    /// Writes the output: from the cache if this IR has been compiled before, or else by `generate`.
    fn back_end(
        &mut self,
        ir: &Ir<impl AsRef<[u8]>>,
        digest: Digest,
        generate: impl FnOnce(&mut Self) -> Option<()>,
    ) -> Option<()> {
        let (cache, outputs) = (self.job.shelf(), self.compile.outputs(self.job.call));
        // The optimizer may cut a string up. The source's own name comes before any.
        let strings = memchr::memmem::find(ir.text(), b"\ntarget ").unwrap_or_default();
        self.job.folders.pin_those_in(&ir.text()[strings..], self.watch);
        let key = self.back_end_key(digest).ok()?;
        if cache.recall::<()>(&key).is_some_and(|entry| entry.restore(&outputs).is_ok()) {
            self.remarks.push("same IR, so no back end".into());
            return Some(());
        }
        generate(self)?;
        if !assembly::reads_files(ir.text()) {
            cache.record(&key, Vec::new(), &(), &outputs).ok();
        }
        Some(())
    }

    fn back_end_key(&self, digest: Digest) -> Result<Key, Unsure> {
        let line =
            self.compile.line.without(&flags::OF_THE_FRONT_END).without(&flags::CURRENT_FOLDER);
        Ok(self.job.command_key("back end", &line.args())?.with("the IR", digest))
    }

    fn on_ir(&self) -> Option<()> {
        let line =
            self.compile.line.without(&flags::OF_THE_FRONT_END).reading("ir", &self.bench.path(IR));
        let Output { status, stdout, stderr } = self.bench.leash.run(&line.words())?;
        (status.success() && stdout.is_empty() && stderr.is_empty()).then_some(())
    }
}
