//! A job in the form in which it travels.

use std::ffi::OsStr;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cache::{Stamp, Uncacheable};
use exec::Access;
use reapi::{Action, Finished, Node};
use toolchain::arguments::{bytes_of, contains};

use crate::digests::Hashed;
use crate::scanned::Scanned;

/// Why a job stays here.
pub(crate) struct Stay(pub(crate) String);

impl From<Uncacheable> for Stay {
    fn from(reason: Uncacheable) -> Self {
        Self(reason.0)
    }
}

impl Stay {
    pub(crate) fn because_of(argument: &OsStr) -> Self {
        Self(format!("'{}' may act differently on another machine", argument.display()))
    }

    pub(crate) fn unrepeatable(reason: impl Display) -> Self {
        Self(format!("it cannot be repeated, {reason}"))
    }

    /// The estimates behind `cost` choose only where a job runs, never what it gives.
    pub(crate) fn unless_worth(cost: Duration, round_trip: Duration) -> Result<(), Self> {
        let reason = "it costs less than a round trip to the farm";
        if cost < round_trip { Err(Self(reason.into())) } else { Ok(()) }
    }
}

/// The protocol has no other names and arguments than those in UTF-8.
pub(crate) fn text(name: &(impl AsRef<OsStr> + ?Sized)) -> Result<&str, Stay> {
    let name = name.as_ref();
    name.to_str().ok_or_else(|| Stay(format!("'{}' is not UTF-8", name.display())))
}

#[derive(Default)]
pub(crate) struct Shipment {
    /// Its arguments lack the program until the tool is added.
    pub(crate) action: Action,
    /// Where each of the action's outputs belongs.
    pub(crate) outputs: Vec<PathBuf>,
    /// What the job would look up here, besides the files that its arguments name.
    pub(crate) accesses: Vec<Access>,
    /// For a front end, whose last output is then its depfile.
    pub(crate) scanned: Option<Scanned>,
    /// The directories of this machine that the action calls by other names.
    renamed: Vec<PathBuf>,
    seen: Vec<(PathBuf, Stamp)>,
}

const RENAMED: &str = "offload-directory-";

impl Shipment {
    pub(crate) fn add(&mut self, name: &str, node: Node) -> Result<(), Stay> {
        let clash = || Stay(format!("two of its files would both be '{name}' on the farm"));
        self.action.inputs.insert(name, node).ok_or_else(clash)
    }

    pub(crate) fn add_file(
        &mut self,
        name: &str,
        file: Hashed,
        is_executable: bool,
    ) -> Result<(), Stay> {
        self.seen.push(file.seen);
        self.add(name, Node::File { blob: file.blob, is_executable })
    }

    /// What the action calls `path`. Files keep their own names, and their neighbours.
    pub(crate) fn rename(&mut self, path: &Path) -> Result<String, Stay> {
        let name = path.file_name().ok_or_else(|| Stay::because_of(path.as_ref()))?;
        let dir = path.parent().unwrap_or(path);
        let number =
            self.renamed.iter().position(|it| it.as_os_str() == dir).unwrap_or_else(|| {
                self.renamed.push(dir.into());
                self.renamed.len() - 1
            });
        Ok(format!("{RENAMED}{number}/{}", text(name)?))
    }

    /// Whether an input has changed since it was hashed, which would explain a failure.
    pub(crate) fn is_outdated(&self) -> bool {
        self.seen.iter().any(|(path, stamp)| Stamp::of(path) != Some(*stamp))
    }

    /// A tool's messages, with the paths that they would have here.
    pub(crate) fn localized(&self, mut messages: &[u8]) -> Vec<u8> {
        let names = Vec::from_iter((0..self.renamed.len()).map(|it| format!("{RENAMED}{it}/")));
        let mut localized = Vec::with_capacity(messages.len());
        while let [first, rest @ ..] = messages {
            let mut pairs = names.iter().zip(&self.renamed);
            match pairs.find(|(name, _)| messages.starts_with(name.as_bytes())) {
                Some((name, dir)) => {
                    localized.extend(bytes_of(&dir.join("")));
                    messages = &messages[name.len()..];
                }
                None => (_, messages) = (localized.push(*first), rest),
            }
        }
        localized
    }

    /// Fails if an output is not what it would be here.
    pub(crate) fn check(&self, finished: &Finished) -> Result<(), Stay> {
        if let Some((scanned, depfile)) = self.scanned.as_ref().zip(finished.outputs.last())
            && !scanned.agrees_with(&depfile.contents)
        {
            return Err(Stay("it has read other headers than its scan".into()));
        }
        let has_a_name = finished.outputs.iter().any(|file| contains(&file.contents, RENAMED));
        let reason = "its output has the path of one of its files in it";
        if has_a_name && !self.renamed.is_empty() { Err(Stay(reason.into())) } else { Ok(()) }
    }

    /// Writes the outputs, or says which could not be written.
    pub(crate) fn deliver(&self, finished: &Finished) -> Result<(), (PathBuf, io::Error)> {
        self.outputs.iter().zip(&finished.outputs).try_for_each(|(path, file)| {
            let mut options = File::options();
            options.write(true).create(true).truncate(true);
            let opened = options.mode(if file.is_executable { 0o777 } else { 0o666 }).open(path);
            opened.and_then(|mut it| it.write_all(&file.contents)).map_err(|it| (path.clone(), it))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_get_this_machines_paths() {
        let mut shipment = Shipment::default();
        let paths = (0..12).map(|it| format!("/tmp/{it}/a.o")).chain(["b.o".into(), "/c.o".into()]);
        let paths = Vec::from_iter(paths);
        let names = paths.iter().map(|it| shipment.rename(it.as_ref()).ok().unwrap());
        let message = Vec::from_iter(names).join(": ");
        assert!(!message.contains("/tmp"));
        assert_eq!(shipment.localized(message.as_bytes()), paths.join(": ").as_bytes());
    }
}
