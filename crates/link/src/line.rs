//! Follows a linker's command line to the files that it names.
//!
//! Linkers have hundreds of options, and we know only those that steer the search for inputs. The
//! value of any other may be mistaken for an input, which costs a trial link. There a stub may stand
//! in for the file, but is never linked, so the file does not count as taken.

use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// An input, as the command line or a linker script names it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Name {
    File(PathBuf),
    Library(OsString),
    /// The value of `-T`.
    Script(PathBuf),
}

/// The state that position-dependent options have set.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Mode {
    /// `-Bstatic`: `-l` finds archives only.
    pub(crate) is_static: bool,
    /// `--whole-archive`: every member is taken.
    pub(crate) is_whole: bool,
    /// `--start-lib`: even an object may be left out.
    pub(crate) is_lazy: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Line {
    pub(crate) inputs: Vec<(Name, Mode)>,
    /// For each input, the words that name it.
    pub(crate) places: Vec<Range<usize>>,
    /// The `-L` folders, which apply to every `-l` wherever they stand.
    pub(crate) folders: Vec<PathBuf>,
    sysroot: PathBuf,
}

impl Line {
    pub(crate) fn parse(words: &[OsString]) -> Self {
        let mut line = Self::default();
        let mut mode = Mode::default();
        let mut saved = Vec::new();
        let mut is_data = false;
        let (count, mut words) = (words.len(), words.iter().map(|word| word.as_bytes()));
        while let Some(word) = words.next() {
            let start = count - words.len() - 1;
            let Some(option) = word.strip_prefix(b"--").or(word.strip_prefix(b"-")) else {
                if !is_data {
                    line.inputs.push((Name::File(os(word).into()), mode));
                    line.places.push(start..start + 1);
                }
                continue;
            };
            let is_short = !word.starts_with(b"--");
            let mut value = |short: &[u8], long: &[u8]| match option.strip_prefix(long) {
                Some([]) => words.next(),
                Some([b'=', value @ ..]) => Some(value),
                _ => match option.strip_prefix(short).filter(|_| is_short && !short.is_empty())? {
                    [] => words.next(),
                    value => Some(value),
                },
            };
            match option {
                b"Bstatic" | b"static" | b"dn" | b"non_shared" => mode.is_static = true,
                b"Bdynamic" | b"dy" | b"call_shared" => mode.is_static = false,
                b"whole-archive" => mode.is_whole = true,
                b"no-whole-archive" => mode.is_whole = false,
                b"start-lib" => mode.is_lazy = true,
                b"end-lib" => mode.is_lazy = false,
                b"b" | b"format" => is_data = words.next() == Some(b"binary"),
                b"bbinary" => is_data = true,
                b"push-state" => saved.push(mode),
                b"pop-state" => mode = saved.pop().unwrap_or(mode),
                b"o" | b"output" => drop(words.next()),
                _ if let Some(format) = option.strip_prefix(b"format=") => {
                    is_data = format == b"binary"
                }
                _ => {
                    if let Some(folder) = value(b"L", b"library-path") {
                        line.folders.push(os(folder).into());
                    } else if let Some(name) = value(b"l", b"library") {
                        line.inputs.push((Name::Library(os(name).into()), mode));
                    } else if let Some(script) = value(b"T", b"script") {
                        line.inputs.push((Name::Script(os(script).into()), mode));
                    } else if let Some(sysroot) = value(b"", b"sysroot") {
                        line.sysroot = os(sysroot).into();
                    }
                }
            }
            line.places.resize(line.inputs.len(), start..count - words.len());
        }
        line
    }

    /// The file that `name` stands for. A script's own folder is searched for what it names.
    pub(crate) fn resolve(
        &self,
        name: &Name,
        mode: Mode,
        script: Option<&Path>,
    ) -> Option<PathBuf> {
        let in_folders = |names: &[OsString]| {
            let folders = self.folders.iter().map(|folder| self.rooted(folder));
            let mut paths = folders.flat_map(|it| names.iter().map(move |name| it.join(name)));
            paths.find(|path| path.is_file())
        };
        match name {
            Name::File(path) | Name::Script(path) => {
                let path = self.rooted(path);
                let beside = script.and_then(Path::parent).map(|folder| folder.join(&path));
                let direct = beside.into_iter().chain([path.clone()]).find(|path| path.is_file());
                direct.or_else(|| script.and_then(|_| in_folders(&[path.into()])))
            }
            Name::Library(name) => match name.as_bytes().strip_prefix(b":") {
                Some(exact) => in_folders(&[os(exact).into()]),
                None => {
                    let file =
                        |suffix: &str| ["lib".as_ref(), &**name, suffix.as_ref()].join(os(b""));
                    in_folders(&[file(".so"), file(".a")][usize::from(mode.is_static)..])
                }
            },
        }
    }

    fn rooted(&self, path: &Path) -> PathBuf {
        let bytes = path.as_os_str().as_bytes();
        match bytes.strip_prefix(b"=").or(bytes.strip_prefix(b"$SYSROOT")) {
            Some(rest) => [self.sysroot.as_os_str(), os(rest)].join(os(b"")).into(),
            None => path.into(),
        }
    }
}

pub(crate) fn os(bytes: &[u8]) -> &OsStr {
    OsStr::from_bytes(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Line {
        Line::parse(&text.split(' ').map(OsString::from).collect::<Vec<_>>())
    }

    #[test]
    fn every_spelling_of_a_library_is_one() {
        let line = parse("-lw -l w --library=w --library w -library=w --library-path d -Ld -L d");
        assert_eq!(line.inputs, vec![(Name::Library("w".into()), Mode::default()); 5]);
        assert_eq!(line.folders, ["d"; 3].map(PathBuf::from));
    }

    #[test]
    fn the_output_is_not_an_input() {
        assert_eq!(parse("-o a.o b.o").inputs, [(Name::File("b.o".into()), Mode::default())]);
    }

    #[test]
    fn static_mode_follows_the_state_stack() {
        let line = parse("-la --push-state -Bstatic -lb --pop-state -lc -static -ld -Bdynamic -le");
        let modes: Vec<bool> = line.inputs.iter().map(|(_, mode)| mode.is_static).collect();
        assert_eq!(modes, [false, true, false, true, false]);
    }

    #[test]
    fn a_shared_library_wins_unless_the_mode_is_static() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["libw.so", "libw.a"] {
            std::fs::write(folder.path().join(name), "").unwrap();
        }
        let line = parse(&format!("-lw -l:libw.a -Bstatic -lw -L{}", folder.path().display()));
        let found: Vec<_> = line
            .inputs
            .iter()
            .map(|(name, mode)| line.resolve(name, *mode, None).unwrap())
            .collect();
        assert_eq!(found, ["libw.so", "libw.a", "libw.a"].map(|name| folder.path().join(name)));
    }
}
