//! Declaring cases, and running or skipping them.

use std::panic::{self, AssertUnwindSafe};

use libtest_mimic::{Completion, Failed, Trial};
use xtask::sdk::{Kit, Sdk};

use super::Scratch;

pub(crate) struct Case {
    pub(crate) path: &'static str,
    /// The kits that it needs. The first is the compiler.
    pub(crate) kits: &'static [&'static Kit],
    pub(crate) body: fn(&Scratch),
}

/// Defines a file's `CASES` from rows of `function: [KIT, ...] [KIT, ...];`, one case a list.
macro_rules! cases {
    ($($body:ident: $([$($kit:ident),*])+;)*) => {
        pub(super) const CASES: &[$crate::harness::Case] = &[$($($crate::harness::Case {
            path: concat!(module_path!(), "::", stringify!($body)),
            kits: &[$(&xtask::sdk::$kit),*],
            body: $body,
        },)+)*];
    };
}
pub(crate) use cases;

impl Case {
    pub(crate) fn trial(&'static self, sdk: Sdk) -> Trial {
        let path = self.path.trim_start_matches("e2e::cases::");
        let name = match self.kits.first() {
            Some(compiler) => format!("{path}::{}", compiler.name),
            None => path.to_owned(),
        };
        Trial::ignorable_test(name, move || self.run(sdk))
    }

    fn run(&self, sdk: Sdk) -> Result<Completion, Failed> {
        if let Some(kit) = self.kits.iter().find(|kit| !sdk.has(kit)) {
            let reason = format!("the {} kit is missing; `cargo xtask sdk` sets it up", kit.name);
            return match std::env::var_os(xtask::DENY_SKIPS) {
                Some(_) => Err(reason.into()),
                None => Ok(Completion::ignored_with(reason)),
            };
        }

        let scratch = Scratch::new(sdk, self.kits)?;
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
            (self.body)(&scratch);
            scratch.assert_no_temporaries();
        }));
        outcome.map(|()| Completion::Completed).map_err(|payload| {
            let message = payload.downcast_ref::<String>().map(String::as_str);
            let message = message.or(payload.downcast_ref::<&str>().copied()).unwrap_or("panicked");
            format!("{}\n{message}", scratch.transcript()).into()
        })
    }
}
