//! Validates a preamble by comparing its IR with that of a compile without it.

use std::path::{Path, PathBuf};
use std::{fs, io};

use borsh::{BorshDeserialize, BorshSerialize};
use cache::{Cache, Dependency, Key};

use super::precompiled::{Preamble, Validation};
use crate::compile::front_end::{FrontEndRun, Workspace};
use crate::compile::ir::{Ir, Order};
use crate::compile::leading;
use job::Role;
use toolchain::arguments::{bytes_of, path_of};
use toolchain::cc1::Cc1;

/// Definitions that reveal the effect of any pragma that a header leaves active.
const PROBE: &str = "#pragma clang diagnostic ignored \"-Weverything\"
int offload_variable = 1;
int offload_function() { return 1; }
__attribute__((device)) int offload_device_variable = 1;
__attribute__((device)) int offload_device_function() { return 1; }
";

/// A copy of an earlier source with its front end's output, to compare a preamble against.
pub(super) struct Baseline {
    note: Note,
    /// The source and the IR. The IR is empty if the compile ran in one process.
    files: [PathBuf; 2],
}

#[derive(Default, BorshSerialize, BorshDeserialize)]
struct Note {
    source: Vec<u8>,
    unit_id: Option<String>,
    stderr: Vec<u8>,
    prerequisites: Vec<Vec<u8>>,
    /// The globals that were reordered by the shorter preamble that this compile used, if any.
    displaced: Vec<Order>,
}

impl Note {
    fn new(cc1: &Cc1) -> Self {
        let unit_id = cc1.values(&["-cuid="]).last().map(|id| id.to_string_lossy().into());
        Self { source: bytes_of(&cc1.source).into(), unit_id, ..Self::default() }
    }
}

impl Baseline {
    pub(super) fn new(
        cc1: &Cc1,
        text: &[u8],
        pass: &FrontEndRun,
        displaced: &[Order],
        ir: Option<&Path>,
        workspace: &Workspace<'_>,
    ) -> Option<Self> {
        let [source, no_ir] = ["own-sample", "none.ll"].map(|name| workspace.path(name));
        fs::write(&source, text).and_then(|()| fs::write(&no_ir, "")).ok()?;
        let note = Note {
            stderr: pass.output.stderr.clone(),
            prerequisites: pass.prerequisites.clone(),
            displaced: displaced.into(),
            ..Note::new(cc1)
        };
        Some(Self { note, files: [source, ir.map_or(no_ir, PathBuf::from)] })
    }

    /// Only the includes and `PROBE`. A real source could mask what a preamble loses by using it.
    pub(super) fn bare(cc1: &Cc1, includes: &[u8], workspace: &Workspace<'_>) -> Option<Self> {
        let files = ["bare", "bare.ll"].map(|name| workspace.path(name));
        fs::write(&files[0], [includes, PROBE.as_bytes()].concat()).ok()?;
        fs::write(&files[1], "").ok()?;
        Some(Self { note: Note::new(cc1), files })
    }

    pub(super) fn record(&self, cache: &Cache, key: &Key, deps: Vec<Dependency>) -> io::Result<()> {
        cache.local().store(key, deps, &self.note, &self.files)
    }

    /// The dependencies of the baseline under `key`, if they are unchanged.
    pub(super) fn dependencies(cache: &Cache, key: &Key) -> Option<Vec<Dependency>> {
        Some(cache.local().lookup::<Note>(key)?.facts)
    }

    pub(super) fn recall(cache: &Cache, key: &Key, workspace: &Workspace<'_>) -> Option<Self> {
        let files = ["sample", "sample.ll"].map(|name| workspace.path(name));
        Some(Self { note: cache.local().lookup(key)?.restore(&files).ok()?, files })
    }

    /// Compiles the baseline with a preamble of its first `count` includes. Returns `None` if the
    /// trial could not be run, and `Some(None)` if the preamble failed it.
    pub(super) fn try_out(
        &self,
        preamble: &Preamble,
        count: usize,
        cc1: &Cc1,
        workspace: &Workspace<'_>,
    ) -> Option<Option<Validation>> {
        let Self { note, files: [text, plain] } = self;
        let source = path_of(&note.source);
        let unit_id = note.unit_id.as_ref().map(|id| format!("-cuid={id}"));
        let remapping = [source.as_os_str(), text.as_os_str()].join(";".as_ref());
        let cc1 = (cc1.without(&["-main-file-name", "-cuid=*"]))
            .with(unit_id.as_deref().as_slice())
            .with_value("-main-file-name", source.file_name()?)
            .with_value("-remap-file", remapping)
            .reading(cc1.language(), source);

        let mut said = (note.stderr.clone(), note.prerequisites.clone());
        if plain.metadata().ok()?.len() == 0 {
            let pass = workspace.run(Role::PreambleCheck, &cc1.front_end(plain))?;
            said = (pass.output.stderr, pass.prerequisites);
        }
        let mut preamble = preamble.clone();
        preamble.header.skipped = match count.checked_sub(1) {
            Some(last) => leading::includes(&fs::read(text).ok()?).get(last)?.end,
            None => 0,
        };
        let trial =
            preamble.front_end(Role::PreambleCheck, workspace, &cc1, &workspace.path("trial.ll"));
        // A trial that was cut short says nothing about the preamble.
        if workspace.is_cancelled() {
            return None;
        }
        Some(trial.and_then(|(pass, own)| {
            let plain = Ir::open(plain)?;
            let displaced = [plain.displaced_in(&own)?, note.displaced.clone()].concat();
            let is_alike = (pass.output.stderr, pass.prerequisites) == said;
            let is_ordered = displaced.iter().all(|order| own.keeps(order, cc1.drops_unused()));
            let (own_digest, plain_digest) = (own.digest(), plain.digest());
            (is_alike && is_ordered).then_some(Validation { displaced, own_digest, plain_digest })
        }))
    }
}
