//! Preprocesses a preamble's steps, and looks for anything that a precompiled header would lose.
//!
//! The steps are read twice, as they will be when a source is compiled after its preamble. The
//! second reading must have no effect.

mod findings;
mod pragmas;
mod preprocessed;

use std::collections::BTreeSet;

use borsh::{BorshDeserialize, BorshSerialize};
use cache::{DependencyTracker, Digest};
use job::Role;
use toolchain::arguments::path_of;

use super::late::Lookups;
use super::outline::Outline;
use super::stand_ins::StandIns;
use crate::compile::front_end::Workspace;
use crate::compile::headers::{Scanned, plain, scan_file};
use crate::contents;
pub(in crate::compile) use findings::inspect;
use findings::{AGAIN, END, Fault, SENTINEL, STEP};

#[derive(BorshSerialize, BorshDeserialize)]
pub(super) enum Verdict {
    Sound(Contents),
    Faulty(Fault),
}

#[derive(BorshSerialize, BorshDeserialize)]
pub(super) struct Contents {
    /// Of the preprocessed text. Steps that give the same text can share a preamble.
    pub(super) digest: Digest,
    /// The headers, as clang spells them.
    pub(super) files: Vec<Vec<u8>>,
    /// How many of them come before the first step.
    pub(super) forced: usize,
    /// The macros that the toolchain's headers save and do not restore, as clang's own for HIP do.
    pub(super) unpopped: BTreeSet<String>,
    /// Whether a header that is not clang's own leaves state that the probe could show.
    pub(super) leaves_state: bool,
    pub(super) summary: Box<Scanned>,
    pub(super) lookups: Lookups,
}

/// Audits the steps up to `cut`. `pushed` are the macros that they are expected to save.
pub(super) fn run(
    outline: &Outline,
    cut: usize,
    mut pushed: BTreeSet<String>,
    workspace: &Workspace<'_>,
    tracker: &mut DependencyTracker,
) -> Result<Verdict, String> {
    const UNSTARTED: &str = "its headers could not be preprocessed";
    let stand_ins = StandIns::new(outline, cut, &format!("{STEP}\n"))
        .ok_or("the name of a directory is not UTF-8")?;
    let path = workspace.path("preamble.i");
    let preprocessing = workspace.of_any_source().doing(&["-E", "-dD", "-w"], &path);
    loop {
        let all = stand_ins.after("audit", twice(stand_ins.source(), &pushed));
        let cc1 = all.compiled_by(&preprocessing, workspace).ok_or(UNSTARTED)?;
        let mut pass = workspace.run(Role::PreambleCheck, &cc1).ok_or(UNSTARTED)?;
        if !pass.output.status.success() {
            return Err("its headers have an error, or cannot be included twice".into());
        }
        let text = contents::map(&path).map_err(|it| it.0)?;
        let mut findings = inspect(&text);

        let expected = pushed.len();
        for (name, step) in &findings.files {
            let file = path_of(name);
            let (_, scanned) = scan_file(workspace.job, tracker, file).map_err(|it| it.0)?;
            let mut fail = |matter| findings.faults.push(Fault::new(*step, file, matter));
            if scanned.1.reads_include_level {
                fail("uses __INCLUDE_LEVEL__");
            }
            for name in &scanned.1.pushed {
                match name {
                    None => fail("saves a macro that another macro names"),
                    Some(name)
                        if findings.unpopped.contains(name) && workspace.cc1.is_users(file) =>
                    {
                        fail("saves a macro and does not restore it");
                    }
                    Some(name) => _ = pushed.insert(name.clone()),
                }
            }
        }
        if pushed.len() > expected {
            continue;
        }

        let summary = stand_ins.observe(&cc1, &mut pass, workspace, tracker).map_err(|it| it.0)?;
        let offloading = findings.offloading.iter().filter(|_| workspace.is_for_a_device());
        let leaves_state = offloading.chain(&findings.with_state).any(|file| {
            !cc1.paths(&["-resource-dir"]).any(|dir| plain(path_of(file)).starts_with(plain(dir)))
        });
        let forced = findings.files.iter().take_while(|(_, step)| *step == 0).count();
        let files = findings.files.into_iter().map(|(name, _)| name).collect();
        let sound = Verdict::Sound(Contents {
            digest: findings.digest,
            files,
            forced,
            unpopped: findings.unpopped,
            leaves_state,
            summary: summary.into(),
            lookups: findings.lookups,
        });
        return Ok(findings.faults.into_iter().min().map_or(sound, Verdict::Faulty));
    }
}

/// The steps twice, and then a test for each macro of whether a definition of it is still saved.
fn twice(steps: &[u8], pushed: &BTreeSet<String>) -> Vec<u8> {
    let tests = pushed.iter().map(|name| {
        format!("#undef {name}\n#define {name} {SENTINEL}\n#pragma pop_macro(\"{name}\")\n\"{name}\" {name}\n")
    });
    let end = format!("{END}\n{}", String::from_iter(tests));
    [steps, AGAIN.as_bytes(), b"\n", steps, end.as_bytes()].concat()
}
