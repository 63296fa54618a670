//! Declaring cases, and running or skipping them.

use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use libtest_mimic::{Completion, Failed, Trial};
use xtask::sdk::libraries::{LARGE, Library};
use xtask::sdk::{Sdk, SdkDir};

use super::Scratch;
use super::supervisor::{Assignment, Outcome, Supervisor, run_assigned};

pub(crate) struct Case {
    pub(crate) path: &'static str,
    /// The SDKs that it needs. The first is the compiler.
    pub(crate) sdks: &'static [&'static Sdk],
    /// The files of the corpus that it needs.
    pub(crate) libraries: &'static [&'static Library],
    /// Whether it only repeats a slow case with another release of clang.
    pub(crate) is_repeat: bool,
    pub(crate) body: fn(&Scratch),
}

/// Defines a file's `CASES` from rows of `function: [SDK, ...] [SDK, ...];`, one case a list.
/// A list may end in files of the corpus: `[SDK, ...; LIBRARY, ...]`. Those after a `+` are repeats.
macro_rules! cases {
    ($($body:ident: $([$($list:tt)*])+ $(+ $([$($repeat:tt)*])+)?;)*) => {
        pub(super) const CASES: &[$crate::harness::Case] = &[$(
            $(cases!(@one $body, false, $($list)*),)+
            $($(cases!(@one $body, true, $($repeat)*),)+)?
        )*];
    };
    (@one $body:ident, $is_repeat:literal, $($sdk:ident),* $(; $($library:ident),+)?) => {
        $crate::harness::Case {
            path: concat!(module_path!(), "::", stringify!($body)),
            sdks: &[$(&xtask::sdk::$sdk),*],
            libraries: &[$($(&xtask::sdk::libraries::$library),+)?],
            is_repeat: $is_repeat,
            body: $body,
        }
    };
}
pub(crate) use cases;

impl Case {
    pub(crate) fn name(&self) -> String {
        let compiler = self.sdks.first().map(|sdk| sdk.name);
        let library = self.libraries.first().map(|library| library.name);
        [Some(self.function()), compiler, library, self.is_repeat.then_some("repeat")]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join("::")
    }

    fn function(&self) -> &str {
        self.path.trim_start_matches("e2e::cases::")
    }

    pub(crate) fn trial(&'static self, sdk_dir: SdkDir, supervisor: Arc<Supervisor>) -> Trial {
        Trial::ignorable_test(self.name(), move || {
            if let Some(reason) = self.reason_to_skip(&sdk_dir) {
                return skipped(&reason);
            }
            match supervisor.run(&self.name())? {
                Outcome::Passed => Ok(Completion::Completed),
                Outcome::Skipped(reason) => skipped(&reason),
            }
        })
    }

    fn reason_to_skip(&self, sdk_dir: &SdkDir) -> Option<String> {
        if let Some(sdk) = self.sdks.iter().find(|sdk| !sdk_dir.has(sdk)) {
            return Some(format!("the {} SDK is missing; `cargo xtask sdk` sets it up", sdk.name));
        }
        let library = self.libraries.iter().find(|library| !sdk_dir.library(library).exists())?;
        let flag = if LARGE.contains(library) { " --large" } else { "" };
        Some(format!("{} is missing; `cargo xtask corpus{flag}` fetches it", library.name))
    }

    /// Runs it in the process and the directory that the supervisor has made for it.
    pub(crate) fn run_here(&self, sdk_dir: SdkDir, assignment: Assignment) -> Result<ExitCode> {
        let scratch = Scratch::new(sdk_dir, self.sdks, self.libraries, assignment)?;
        run_assigned(|| {
            let ending = panic::catch_unwind(AssertUnwindSafe(|| {
                if !self.starts_with_an_empty_cache() {
                    scratch.reset_cache();
                }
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
