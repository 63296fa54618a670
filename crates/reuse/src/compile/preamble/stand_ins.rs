//! The files that clang reads to make a preamble.
//!
//! Each has the steps of one file that is open at the cut, and includes the next. An overlay shows
//! it beside that file, so that clang finds the same headers under the same names.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use borsh::{BorshDeserialize, BorshSerialize};
use cache::{DependencyTracker, Uncacheable};
use memchr::memmem::Finder;
use toolchain::arguments::bytes_of;
use toolchain::cc1::Cc1;

use super::outline::Outline;
use crate::compile::front_end::{FrontEndRun, Workspace};
use crate::compile::headers::{Scanned, observe_preamble};

/// The start of the name of each file that we make up.
const STEM: &str = ".offload-preamble";

/// Whether a path or a line of text has the name of such a file in it.
pub(super) fn is_named_in(text: &[u8]) -> bool {
    // It is asked for each line of the preprocessed headers.
    static FINDER: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(STEM));
    FINDER.find(text).is_some()
}

#[derive(Clone, BorshSerialize, BorshDeserialize)]
pub(super) struct StandIns {
    /// The path and the text of each. The first is the source's.
    files: Vec<(String, Vec<u8>)>,
}

impl StandIns {
    /// `marker` goes before each step. `None` if an overlay cannot name one of the directories.
    pub(super) fn new(outline: &Outline, cut: usize, marker: &str) -> Option<Self> {
        let mut files = Vec::<(String, Vec<u8>)>::new();
        for (depth, (file, steps)) in outline.open_at(cut).into_iter().enumerate() {
            let name = format!("{STEM}-{depth}.h");
            if let (Some((_, outer)), Some((_, header))) = (files.last_mut(), &file.includer) {
                let dir = memchr::memrchr(b'/', &header.name).map_or(0, |at| at + 1);
                let [open, close] = if header.is_quoted { [b"\"", b"\""] } else { [b"<", b">"] };
                let own = [&header.name[..dir], name.as_bytes()].concat();
                outer.extend([&b"#include "[..], open, &own, close, b"\n"].concat());
            }
            let path = file.beside(name.as_bytes()).to_str()?.to_owned();
            let text = steps.iter().flat_map(|step| [marker.as_bytes(), &step.text].concat());
            files.push((path, text.collect()));
        }
        Some(Self { files })
    }

    /// The text that stands for the source.
    pub(super) fn source(&self) -> &[u8] {
        &self.files[0].1
    }

    /// Records the dependencies of `cc1`, which has compiled these files.
    pub(super) fn observe(
        &self,
        cc1: &Cc1,
        pass: &mut FrontEndRun,
        workspace: &Workspace<'_>,
        tracker: &mut DependencyTracker,
    ) -> Result<Scanned, Uncacheable> {
        admit(pass)?;
        let texts = self.files.iter().map(|(path, text)| (Path::new(path), &text[..]));
        let summary = observe_preamble(workspace.job, cc1, texts, &pass.files, tracker)?;
        pass.accesses.observe(tracker).map(|()| summary)
    }

    /// The same files, with another one before them that has this text and lies beside the source.
    pub(super) fn after(&self, kind: &str, text: Vec<u8>) -> Self {
        let path = self.files[0].0.replace(&format!("{STEM}-0"), &format!("{STEM}-{kind}"));
        Self { files: [vec![(path, text)], self.files.clone()].concat() }
    }

    /// `cc1`, made to see the files.
    pub(super) fn shown_to(&self, cc1: Cc1, workspace: &Workspace<'_>) -> Option<Cc1> {
        let mut roots = Vec::new();
        for (path, text) in &self.files {
            let real = write(workspace, "h", text)?;
            // An overlay cannot have a path that begins with `..`.
            for path in
                BTreeSet::from_iter(workspace.current_dirs().iter().map(|dir| dir.join(path)))
            {
                let (name, real) = (path.to_str()?, real.to_str()?);
                roots.push(
                    serde_json::json!({ "type": "file", "name": name, "external-contents": real }),
                );
            }
        }
        let overlay =
            serde_json::json!({ "version": 0, "use-external-names": false, "roots": roots });
        Some(
            cc1.with_value(
                "-ivfsoverlay",
                write(workspace, "json", overlay.to_string().as_bytes())?,
            ),
        )
    }

    /// `cc1`, made to compile the first file in place of its source.
    pub(super) fn compiled_by(&self, cc1: &Cc1, workspace: &Workspace<'_>) -> Option<Cc1> {
        self.shown_to(cc1.clone().reading(cc1.language(), self.files[0].0.as_ref()), workspace)
    }
}

/// Takes the stand-ins out of the lists of `pass`. Fails if its result could not be used later.
pub(super) fn admit(pass: &mut FrontEndRun) -> Result<(), Uncacheable> {
    if pass.reads_clock {
        return Err(Uncacheable("one of its headers uses the date or the time".into()));
    }
    pass.prerequisites.retain(|name| !is_named_in(name));
    pass.files.retain(|file| !is_named_in(bytes_of(file)));
    Ok(())
}

/// Writes a temporary whose name differs with its text.
pub(super) fn write(workspace: &Workspace<'_>, extension: &str, text: &[u8]) -> Option<PathBuf> {
    let path = workspace.path(&format!("{STEM}-{:.16}.{extension}", blake3::hash(text).to_hex()));
    fs::write(&path, text).ok().map(|()| path)
}
