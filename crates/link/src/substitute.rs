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
use crate::command::{Input, LinkerCommand, Mode};
use crate::scan::{Candidate, Contents};
use crate::{Survey, script};

/// The changes to a linker's arguments.
#[derive(Debug, Default)]
pub struct Substitution {
    /// Ranges of arguments and their replacements, last first, so that no edit shifts the next.
    pub edits: Vec<(Range<usize>, Vec<OsString>)>,
    /// Each file that was written, and the original that it replaces.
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

/// Gives an object's replacement, if any. It also gets the object's names in the archive's index.
type Replace<'a> = dyn FnMut(&Candidate, &[&[u8]]) -> io::Result<Option<Bytes>> + 'a;

impl Survey {
    /// No linker reads a bare bundle, so this puts the host's entry in place of each that an archive has.
    #[doc(hidden)]
    pub fn unbundle_members(
        &self,
        arguments: &[OsString],
        directory: &Path,
    ) -> io::Result<Substitution> {
        self.substitute(arguments, directory, &mut |candidate, _| {
            let bundle =
                candidate.readable().filter(|it| it.is_bare_bundle && it.origin.member.is_some());
            Ok(bundle.map(|it| it.host.clone()))
        })
    }

    /// Writes the new files into `directory`. `arguments` are the linker's, with response files expanded.
    pub(crate) fn substitute(
        &self,
        arguments: &[OsString],
        directory: &Path,
        replace: &mut Replace<'_>,
    ) -> io::Result<Substitution> {
        let mut command = LinkerCommand::parse(arguments);
        command.directories.extend_from_slice(&self.further_directories);
        let (copies, originals) = Default::default();
        let mut writer =
            Writer { survey: self, command: &command, directory, replace, copies, originals };
        let mut edits = Vec::new();
        for ((name, mode), place) in command.inputs.iter().zip(&command.places) {
            let Some(path) = command.resolve(name, *mode, None) else { continue };
            if let Some(copy) = writer.copy_of(&path, *mode)? {
                let option = matches!(name, Input::Script(_)).then(|| "-T".into());
                edits.push((place.clone(), option.into_iter().chain([copy.into()]).collect()));
            }
        }
        edits.reverse();
        Ok(Substitution { edits, originals: writer.originals })
    }
}

struct Writer<'a, 'r> {
    survey: &'a Survey,
    command: &'a LinkerCommand,
    directory: &'a Path,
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
        // This ends the recursion if a script names itself.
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
            // The old index covers members that we cannot read. It omits bare bundles.
            let names = indexed.remove(&member.header).unwrap_or_else(|| index_names(bytes));
            symbols.extend(names.into_iter().map(|name| (name, number)));
        }
        let create = |path: &Path| File::create(path).map(BufWriter::new);
        let write =
            |path: &Path| archive::write_with_index(create(path)?, &members, Some(&symbols));
        self.write(path, write).map(Some)
    }

    /// The copy is in another directory, so it names each file by its whole path.
    fn copy_script(
        &mut self,
        path: &Path,
        contents: &Contents,
        mode: Mode,
    ) -> io::Result<Option<PathBuf>> {
        let (mut paths, mut is_changed) = (Vec::new(), false);
        for name in &contents.script.inputs {
            let original = self.command.resolve(name, mode, Some(path));
            let copy = original.as_ref().map(|it| self.copy_of(it, mode)).transpose()?.flatten();
            is_changed |= copy.is_some();
            paths.push(copy.or(original).and_then(|it| std::path::absolute(it).ok()));
        }
        let mut paths = paths.into_iter();
        let text = is_changed.then(|| script::renamed(&contents.bytes, |_| paths.next().flatten()));
        text.map(|text| self.write(path, |it| fs::write(it, text))).transpose()
    }

    /// A library's copy keeps its name, because scripts and `--exclude-libs` match on names.
    fn write(
        &mut self,
        original: &Path,
        write: impl FnOnce(&Path) -> io::Result<()>,
    ) -> io::Result<PathBuf> {
        let mut path = self.directory.join(format!("{}.o", self.originals.len()));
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
