//! Gives a linker other objects in place of some, wherever it would find them: on its command line,
//! in archives, or through linker scripts.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::ops::Range;
use std::path::{Path, PathBuf};

use files::Bytes;
use formats::archive;
use formats::bitcode::Role;

use crate::archive::{Identity, identity};
use crate::line::{Line, Mode, Name};
use crate::scan::{Candidate, Contents};
use crate::{Survey, script};

/// The changes to a linker's arguments.
#[derive(Debug, Default)]
pub struct Substitution {
    /// Each run of arguments with those that take its place, from the last to the first.
    pub edits: Vec<(Range<usize>, Vec<OsString>)>,
    /// Each file that was written, with the one that it stands for.
    originals: Vec<(PathBuf, PathBuf)>,
}

impl Substitution {
    /// A linker's message, with the names of the user's own files.
    pub fn explain(&self, message: &str) -> String {
        self.originals.iter().fold(message.into(), |message, (copy, original)| {
            message.replace(&*copy.to_string_lossy(), &original.to_string_lossy())
        })
    }
}

/// What to put in place of an object, if anything. It is told the names that the object defines.
type Replace<'a> = dyn FnMut(&Candidate, &[&[u8]]) -> io::Result<Option<Bytes>> + 'a;

impl Survey {
    /// No linker reads a bare bundle, so this puts the host's entry in place of each that an archive has.
    #[doc(hidden)]
    pub fn unbundle_members(&self, words: &[OsString], folder: &Path) -> io::Result<Substitution> {
        self.substitute(words, folder, &mut |candidate, _| {
            let bundle =
                candidate.readable().filter(|it| it.is_bare_bundle && it.origin.member.is_some());
            Ok(bundle.map(|it| it.host.clone()))
        })
    }

    /// Writes the new files into `folder`. `words` are the linker's, with response files expanded.
    pub(crate) fn substitute(
        &self,
        words: &[OsString],
        folder: &Path,
        replace: &mut Replace<'_>,
    ) -> io::Result<Substitution> {
        let mut line = Line::parse(words);
        line.folders.extend_from_slice(&self.further_folders);
        let (copies, originals) = Default::default();
        let mut writer = Writer { survey: self, line: &line, folder, replace, copies, originals };
        let mut edits = Vec::new();
        for ((name, mode), place) in line.inputs.iter().zip(&line.places) {
            let Some(path) = line.resolve(name, *mode, None) else { continue };
            if let Some(copy) = writer.copy_of(&path, *mode)? {
                let option = matches!(name, Name::Script(_)).then(|| "-T".into());
                edits.push((place.clone(), option.into_iter().chain([copy.into()]).collect()));
            }
        }
        edits.reverse();
        Ok(Substitution { edits, originals: writer.originals })
    }
}

struct Writer<'a, 'r> {
    survey: &'a Survey,
    line: &'a Line,
    folder: &'a Path,
    replace: &'a mut Replace<'r>,
    /// `None` for a file that can stay.
    copies: HashMap<Identity, Option<PathBuf>>,
    originals: Vec<(PathBuf, PathBuf)>,
}

impl Writer<'_, '_> {
    fn copy_of(&mut self, path: &Path, mode: Mode) -> io::Result<Option<PathBuf>> {
        let file = path.metadata().ok().and_then(|it| self.survey.contents.get(&identity(&it)));
        let Some(contents) = file else { return Ok(None) };
        if let Some(known) = self.copies.get(&contents.identity) {
            return Ok(known.clone());
        }
        // A script may name itself.
        self.copies.insert(contents.identity, None);
        let copy = match contents.candidates.first() {
            Some(first) if first.origin().member.is_some() => self.copy_archive(path, contents)?,
            Some(object) => match (self.replace)(object, &[])? {
                Some(bytes) => Some(self.write(path, |it| fs::write(it, bytes))?),
                None => None,
            },
            None if contents.script.inputs.is_empty() => None,
            None => self.copy_script(path, contents, mode)?,
        };
        self.copies.insert(contents.identity, copy.clone());
        Ok(copy)
    }

    fn copy_archive(&mut self, path: &Path, contents: &Contents) -> io::Result<Option<PathBuf>> {
        let mut indexed = HashMap::<usize, Vec<&[u8]>>::new();
        for (name, header) in archive::index(&contents.bytes) {
            indexed.entry(header).or_default().push(name);
        }
        let mut replaced = HashMap::new();
        for candidate in &contents.candidates {
            let header = candidate.member.header;
            let names = indexed.get(&header).map_or(&[][..], Vec::as_slice);
            replaced.extend((self.replace)(candidate, names)?.map(|bytes| (header, bytes)));
        }
        if replaced.is_empty() {
            return Ok(None);
        }

        let (mut members, mut symbols) = (Vec::new(), Vec::new());
        for (number, member) in contents.members.iter().enumerate() {
            let bytes = replaced.get(&member.header).unwrap_or(&member.bytes);
            members.push((member.origin.file_name().as_encoded_bytes(), &**bytes));
            // Only the archiver may have been able to read it, and only we may be.
            let names = indexed.remove(&member.header).unwrap_or_else(|| index_names(bytes));
            symbols.extend(names.into_iter().map(|name| (name, number)));
        }
        let create = |path: &Path| File::create(path).map(BufWriter::new);
        let write =
            |path: &Path| archive::write_with_index(create(path)?, &members, Some(&symbols));
        self.write(path, write).map(Some)
    }

    /// The copy is in another folder, so it names each file by its whole path.
    fn copy_script(
        &mut self,
        path: &Path,
        contents: &Contents,
        mode: Mode,
    ) -> io::Result<Option<PathBuf>> {
        let (mut paths, mut is_changed) = (Vec::new(), false);
        for name in &contents.script.inputs {
            let original = self.line.resolve(name, mode, Some(path));
            let copy = original.as_ref().map(|it| self.copy_of(it, mode)).transpose()?.flatten();
            is_changed |= copy.is_some();
            paths.push(copy.or(original).and_then(|it| std::path::absolute(it).ok()));
        }
        let mut paths = paths.into_iter();
        let text = is_changed.then(|| script::renamed(&contents.bytes, |_| paths.next().flatten()));
        text.map(|text| self.write(path, |it| fs::write(it, text))).transpose()
    }

    /// A library's copy has the name of the `original`, which scripts and `--exclude-libs` may go by.
    fn write(
        &mut self,
        original: &Path,
        write: impl FnOnce(&Path) -> io::Result<()>,
    ) -> io::Result<PathBuf> {
        let mut path = self.folder.join(format!("{}.o", self.originals.len()));
        if original.extension().is_none_or(|it| it != "o") {
            path = path.with_extension("").join(original.file_name().unwrap_or_default());
        }
        fs::create_dir_all(path.with_file_name(""))?;
        write(&path)?;
        self.originals.push((path.clone(), original.into()));
        Ok(path)
    }
}

/// The names that an archiver would put in the index for `object`.
fn index_names(object: &[u8]) -> Vec<&[u8]> {
    let symbols = bundler::externals(object).unwrap_or_default().into_iter();
    symbols.filter(|it| it.role != Role::Reference).map(|it| it.name).collect()
}
