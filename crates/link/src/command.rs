//! Follows a linker's command line to the files that it names.
//!
//! Linkers have hundreds of options, and we know only those that steer the search for inputs.
//! Another option's value may be mistaken for an input. That only costs a trial link, in which the
//! linker does not link the file's stub, so the file does not count as taken.

use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// An input, as the command line or a linker script names it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Input {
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
pub(crate) struct LinkerCommand {
    pub(crate) inputs: Vec<(Input, Mode)>,
    /// For each input, the arguments that name it.
    pub(crate) places: Vec<Range<usize>>,
    /// The `-L` directories, which apply to every `-l` wherever they stand.
    pub(crate) directories: Vec<PathBuf>,
    sysroot: PathBuf,
}

impl LinkerCommand {
    pub(crate) fn parse(arguments: &[OsString]) -> Self {
        let mut command = Self::default();
        let (mut mode, mut saved) = (Mode::default(), Vec::new());
        let mut is_data = false;
        let (count, mut arguments) = (arguments.len(), arguments.iter().map(|it| it.as_bytes()));
        while let Some(argument) = arguments.next() {
            let start = count - arguments.len() - 1;
            let Some(option) = argument.strip_prefix(b"--").or(argument.strip_prefix(b"-")) else {
                if !is_data {
                    command.inputs.push((Input::File(os(argument).into()), mode));
                    command.places.push(start..start + 1);
                }
                continue;
            };
            let is_short = !argument.starts_with(b"--");
            let mut value = |short: &[u8], long: &[u8]| match option.strip_prefix(long) {
                Some([]) => arguments.next(),
                Some([b'=', value @ ..]) => Some(value),
                _ => match option.strip_prefix(short).filter(|_| is_short && !short.is_empty())? {
                    [] => arguments.next(),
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
                b"b" | b"format" => is_data = arguments.next() == Some(b"binary"),
                b"bbinary" => is_data = true,
                b"push-state" => saved.push(mode),
                b"pop-state" => mode = saved.pop().unwrap_or(mode),
                b"o" | b"output" => drop(arguments.next()),
                _ if let Some(format) = option.strip_prefix(b"format=") => {
                    is_data = format == b"binary"
                }
                _ => {
                    if let Some(directory) = value(b"L", b"library-path") {
                        command.directories.push(os(directory).into());
                    } else if let Some(name) = value(b"l", b"library") {
                        command.inputs.push((Input::Library(os(name).into()), mode));
                    } else if let Some(script) = value(b"T", b"script") {
                        command.inputs.push((Input::Script(os(script).into()), mode));
                    } else if let Some(sysroot) = value(b"", b"sysroot") {
                        command.sysroot = os(sysroot).into();
                    }
                }
            }
            command.places.resize(command.inputs.len(), start..count - arguments.len());
        }
        command
    }

    /// The file that `name` stands for. A script's own directory is searched for what it names.
    pub(crate) fn resolve(
        &self,
        name: &Input,
        mode: Mode,
        script: Option<&Path>,
    ) -> Option<PathBuf> {
        let in_directories = |names: &[OsString]| {
            let directories = self.directories.iter().map(|it| self.rooted(it));
            let mut paths = directories.flat_map(|it| names.iter().map(move |name| it.join(name)));
            paths.find(|path| path.is_file())
        };
        match name {
            Input::File(path) | Input::Script(path) => {
                let path = self.rooted(path);
                let beside = script.and_then(Path::parent).map(|it| it.join(&path));
                let direct = beside.into_iter().chain([path.clone()]).find(|path| path.is_file());
                direct.or_else(|| script.and_then(|_| in_directories(&[path.into()])))
            }
            Input::Library(name) => match name.as_bytes().strip_prefix(b":") {
                Some(exact) => in_directories(&[os(exact).into()]),
                None => {
                    let file = |end| os(&[b"lib", name.as_bytes(), end].concat()).to_owned();
                    in_directories(&[file(b".so"), file(b".a")][usize::from(mode.is_static)..])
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

    fn parse(text: &str) -> LinkerCommand {
        LinkerCommand::parse(&text.split(' ').map(OsString::from).collect::<Vec<_>>())
    }

    #[test]
    fn every_spelling_of_a_library_is_one() {
        let command =
            parse("-lw -l w --library=w --library w -library=w --library-path d -Ld -L d");
        assert_eq!(command.inputs, vec![(Input::Library("w".into()), Mode::default()); 5]);
        assert_eq!(command.directories, ["d"; 3].map(PathBuf::from));
    }

    #[test]
    fn the_output_is_not_an_input() {
        assert_eq!(parse("-o a.o b.o").inputs, [(Input::File("b.o".into()), Mode::default())]);
    }

    #[test]
    fn static_mode_follows_the_state_stack() {
        let command =
            parse("-la --push-state -Bstatic -lb --pop-state -lc -static -ld -Bdynamic -le");
        let modes: Vec<bool> = command.inputs.iter().map(|(_, mode)| mode.is_static).collect();
        assert_eq!(modes, [false, true, false, true, false]);
    }

    #[test]
    fn a_shared_library_wins_unless_the_mode_is_static() {
        let directory = tempfile::tempdir().unwrap();
        for name in ["libw.so", "libw.a"] {
            std::fs::write(directory.path().join(name), "").unwrap();
        }
        let command =
            parse(&format!("-lw -l:libw.a -Bstatic -lw -L{}", directory.path().display()));
        let found = command.inputs.iter().map(|(name, mode)| command.resolve(name, *mode, None));
        let found = Vec::from_iter(found.flatten());
        assert_eq!(found, ["libw.so", "libw.a", "libw.a"].map(|name| directory.path().join(name)));
    }
}
