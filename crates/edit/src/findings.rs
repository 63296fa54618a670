//! What an edit has seen and done, summed over units and files.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::Request;
use crate::unit::Label;
use crate::unit::loose::{self, LooseFile};

#[derive(Debug, Clone, Default)]
pub struct Findings {
    pub images_before: usize,
    pub images_added: usize,
    pub images_after: usize,
    /// How many units have no code for a kept GPU, as the user has allowed.
    pub units_lacking: usize,
    /// Those that the input has.
    pub labels: BTreeSet<Label>,
    pub notes: BTreeSet<String>,
    /// How many units there are, apart from the loose files.
    pub(crate) units: usize,
    pub(crate) loose: Vec<LooseFile>,
    /// A sum over all that reading the output must find again, in any order.
    pub(crate) fingerprint: u64,
}

impl Findings {
    pub fn add(&mut self, other: Self) {
        self.images_before += other.images_before;
        self.images_added += other.images_added;
        self.images_after += other.images_after;
        self.units_lacking += other.units_lacking;
        self.labels.extend(other.labels);
        self.notes.extend(other.notes);
        self.units += other.units;
        self.loose.extend(other.loose);
        self.fingerprint = self.fingerprint.wrapping_add(other.fingerprint);
    }

    /// Adds what was found in the file at `path` of a directory or wheel. `is_in` says which builds have it.
    pub fn add_file(&mut self, path: &str, is_in: &[bool], mut found: Self) {
        found.loose.iter_mut().for_each(|it| (it.path, it.is_in) = (path.into(), is_in.into()));
        if !is_in[0] {
            found.images_added += std::mem::take(&mut found.images_before);
        }
        if found.units > 0 && found.images_after == 0 && !path.is_empty() {
            self.note(format!("'{path}' has no device code left"));
        }
        self.add(found);
    }

    /// Adds a link to a file that has been added. A library may look for its code under that name.
    pub fn add_link(&mut self, path: &str, is_in: &[bool], target: &Self) {
        let named =
            |it: &LooseFile| LooseFile { path: path.into(), is_in: is_in.into(), ..it.clone() };
        self.loose.extend(target.loose.iter().map(named).filter(LooseFile::names_its_processor));
    }

    /// All files of a directory or wheel have been added.
    pub fn check_loose_files(&mut self, request: &Request) -> Result<()> {
        let files = std::mem::take(&mut self.loose);
        match files.iter().filter(|it| it.kept.is_empty()).count() {
            0 => {}
            1 => self.note("one file has only code that is not kept, and goes"),
            count => self.note(format!("{count} files have only code that is not kept, and go")),
        }
        loose::check(&files, request, self)
    }

    pub(crate) fn note(&mut self, text: impl Into<String>) {
        self.notes.insert(text.into());
    }

    pub(crate) fn record<'a>(&mut self, parts: impl IntoIterator<Item = &'a [u8]>) {
        let mut hasher = crc32fast::Hasher::new();
        parts.into_iter().for_each(|part| hasher.update(part));
        self.fingerprint = self.fingerprint.wrapping_add(hasher.finalize().into());
    }
}
