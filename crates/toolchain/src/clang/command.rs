//! One command that clang would run.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use exec::{Arg, FileId};

use crate::arguments::joined;
use crate::cc1;

/// A program and its arguments.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct ToolCommand {
    pub(crate) program: OsString,
    pub(crate) args: Vec<OsString>,
}

impl ToolCommand {
    /// Reads the quoted arguments at the start of `text`, if any, up to the end of the line.
    pub(crate) fn take(text: &mut &[u8]) -> Option<Self> {
        let mut args = Vec::new();
        while let Some(quoted) = text.strip_prefix(b" \"") {
            let mut arg = Vec::new();
            let mut bytes = quoted.iter();
            while let Some(&byte) = bytes.next().filter(|&&byte| byte != b'"') {
                arg.push(if byte == b'\\' { *bytes.next()? } else { byte });
            }
            args.push(OsString::from_vec(arg));
            *text = bytes.as_slice();
        }
        let mut args = args.into_iter();
        Some(Self { program: args.next()?, args: args.collect() })
    }

    /// Whether the program's name contains `name`, as `llvm-link-19` does `llvm-link`.
    pub(crate) fn runs(&self, name: &str) -> bool {
        Path::new(&self.program).file_name().is_some_and(|own| own.to_string_lossy().contains(name))
    }

    /// Whether it is one of the packing tools whose work we do ourselves.
    pub(crate) fn packs(&self) -> bool {
        ["offload-bundler", "offload-packager", "offload-binary", "fatbinary"]
            .iter()
            .any(|name| self.runs(name))
    }

    /// Whether it compiles device code.
    pub(crate) fn is_for_a_device(&self) -> bool {
        ["-fcuda-is-device", "-fopenmp-is-target-device", "-fsycl-is-device"]
            .iter()
            .any(|flag| self.has(flag))
    }

    /// The argument at `at`, unless it is the value of a cc1 option.
    pub(crate) fn option_at(&self, at: usize) -> Option<&OsStr> {
        let is_value = self.args[0] == "-cc1" && cc1::is_value(&self.args, at);
        (!is_value).then(|| &*self.args[at])
    }

    /// Where `option` is. One that ends in `=` has its value joined to it.
    fn positions(&self, option: &str) -> impl Iterator<Item = usize> {
        (0..self.args.len()).filter(move |&at| {
            let rest = self.args[at].as_bytes().strip_prefix(option.as_bytes());
            rest.is_some_and(|rest| rest.is_empty() || option.ends_with('='))
                && self.option_at(at).is_some()
        })
    }

    pub(crate) fn has(&self, flag: &str) -> bool {
        self.positions(flag).next().is_some()
    }

    /// The values of `flag`: joined to it if it ends in `=`, and otherwise the next argument.
    pub(crate) fn values<'a>(&'a self, flag: &str) -> impl Iterator<Item = &'a OsStr> {
        self.positions(flag).filter_map(move |at| match flag.ends_with('=') {
            true => Some(OsStr::from_bytes(&self.args[at].as_bytes()[flag.len()..])),
            false => self.args.get(at + 1).map(OsString::as_os_str),
        })
    }

    pub(crate) fn value(&self, flag: &str) -> Option<&OsStr> {
        self.values(flag).last()
    }

    /// Replaces each value of `flag`.
    pub(crate) fn set(&mut self, flag: &str, value: &OsStr) {
        for at in Vec::from_iter(self.positions(flag)) {
            match flag.ends_with('=') {
                true => self.args[at] = joined(flag, value),
                false => {
                    self.args.iter_mut().skip(at + 1).take(1).for_each(|it| *it = value.into())
                }
            }
        }
    }

    /// The file that the command writes.
    pub(crate) fn output(&self) -> Option<&OsStr> {
        ["-o", "--output-file", "-output=", "-o=", "--create"]
            .iter()
            .find_map(|flag| self.value(flag))
    }
}

/// `arg`, with the first of `files` whose name it is, alone or in an option like `-o=name`.
pub(crate) fn with_files<'a>(arg: &OsStr, files: impl Iterator<Item = (&'a OsStr, FileId)>) -> Arg {
    for (name, file) in files {
        match arg.as_bytes().strip_suffix(name.as_bytes()) {
            Some([]) => return Arg::File(file),
            // A macro's value is text, whatever it spells.
            Some([b'-', b'D', ..]) => {}
            Some(flag @ [b'-', .., b'=']) => {
                return Arg::Joined(OsStr::from_bytes(flag).into(), file);
            }
            _ => {}
        }
    }
    arg.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_are_unquoted() {
        let mut text: &[u8] = b" \"cc\" \"-DA=\\\"\\$x\ny\\\\\" \"\" \"\xff\"\nrest";
        let command = ToolCommand::take(&mut text).unwrap();
        let args: Vec<&[u8]> = command.args.iter().map(|arg| arg.as_bytes()).collect();
        assert_eq!(args, [&b"-DA=\"$x\ny\\"[..], b"", b"\xff"]);
        assert_eq!(text, b"\nrest");
    }

    #[test]
    fn the_value_of_a_cc1_option_is_no_option() {
        let command =
            ToolCommand::take(&mut &br#" "cc" "-cc1" "-o" "a" "-MT" "-o" "-MP""#[..]).unwrap();
        assert_eq!(command.output().unwrap(), "a");
        assert!(command.has("-MP"));
        assert_eq!(
            [3, 4, 5].map(|at| command.option_at(at).and_then(OsStr::to_str)),
            [Some("-MT"), None, Some("-MP")]
        );
    }

    #[test]
    fn values_are_joined_or_separate() {
        let command = ToolCommand::take(&mut &br#" "cc" "-o" "a" "-type=s" "-o" "b""#[..]).unwrap();
        assert_eq!(command.output().unwrap(), "b");
        assert_eq!(command.value("-type=").unwrap(), "s");
        assert_eq!(command.value("-x"), None);
    }
}
