//! Declaring cases, and running or skipping them.

use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use libtest_mimic::{Completion, Failed, Trial};
use xtask::sdk::libraries::{LARGE, Library};
use xtask::sdk::{Kit, Sdk};

use super::Scratch;
use super::supervisor::{Outcome, Supervisor, run_assigned};

pub(crate) struct Case {
    pub(crate) path: &'static str,
    /// The kits that it needs. The first is the compiler.
    pub(crate) kits: &'static [&'static Kit],
    /// The files of the corpus that it needs.
    pub(crate) libraries: &'static [&'static Library],
    pub(crate) body: fn(&Scratch),
}

/// Defines a file's `CASES` from rows of `function: [KIT, ...] [KIT, ...];`, one case a list.
/// A list may end in files of the corpus: `[KIT, ...; LIBRARY, ...]`.
macro_rules! cases {
    ($($body:ident: $([$($kit:ident),* $(; $($library:ident),+)?])+;)*) => {
        pub(super) const CASES: &[$crate::harness::Case] = &[$($($crate::harness::Case {
            path: concat!(module_path!(), "::", stringify!($body)),
            kits: &[$(&xtask::sdk::$kit),*],
            libraries: &[$($(&xtask::sdk::libraries::$library),+)?],
            body: $body,
        },)+)*];
    };
}
pub(crate) use cases;

impl Case {
    pub(crate) fn name(&self) -> String {
        let path = self.path.trim_start_matches("e2e::cases::");
        let compiler = self.kits.first().map(|kit| kit.name);
        let library = self.libraries.first().map(|library| library.name);
        [Some(path), compiler, library].into_iter().flatten().collect::<Vec<_>>().join("::")
    }

    pub(crate) fn trial(&'static self, sdk: Sdk, supervisor: Arc<Supervisor>) -> Trial {
        Trial::ignorable_test(self.name(), move || {
            if let Some(reason) = self.reason_to_skip(&sdk) {
                return skipped(&reason);
            }
            match supervisor.run(&self.name())? {
                Outcome::Passed => Ok(Completion::Completed),
                Outcome::Skipped(reason) => skipped(&reason),
            }
        })
    }

    fn reason_to_skip(&self, sdk: &Sdk) -> Option<String> {
        if let Some(kit) = self.kits.iter().find(|kit| !sdk.has(kit)) {
            return Some(format!("the {} kit is missing; `cargo xtask sdk` sets it up", kit.name));
        }
        let library = self.libraries.iter().find(|library| !sdk.library(library).exists())?;
        let flag = if LARGE.contains(library) { " --large" } else { "" };
        Some(format!("{} is missing; `cargo xtask corpus{flag}` fetches it", library.name))
    }

    /// Runs it in the process and the directory that the supervisor has made for it.
    pub(crate) fn run_here(&self, sdk: Sdk, directory: PathBuf) -> Result<ExitCode> {
        let scratch = Scratch::new(sdk, self.kits, self.libraries, directory)?;
        run_assigned(|| {
            let ending = panic::catch_unwind(AssertUnwindSafe(|| {
                (self.body)(&scratch);
                scratch.assert_no_temporaries();
            }));
            match ending {
                Ok(()) => Some(Outcome::Passed),
                // Any other panic has printed its message.
                Err(panic) => panic.downcast_ref().map(|&Skip(it)| Outcome::Skipped(it.into())),
            }
        })
    }
}

struct Skip(&'static str);

/// Ends a case that this machine cannot run.
pub(crate) fn skip(reason: &'static str) -> ! {
    panic::resume_unwind(Box::new(Skip(reason)))
}

fn skipped(reason: &str) -> Result<Completion, Failed> {
    match std::env::var_os(xtask::DENY_SKIPS) {
        Some(_) => Err(reason.into()),
        None => Ok(Completion::ignored_with(reason)),
    }
}
