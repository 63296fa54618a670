//! Asks the real linker which objects and archive members it takes.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::Path;

use crate::line::os;
use crate::scan::{Identity, identity};
use crate::{Error, Object, Survey};

/// A link without device code, run for what the linker says about its inputs.
#[derive(Debug)]
pub struct Trial<'a> {
    survey: &'a Survey,
}

impl<'a> Trial<'a> {
    /// A trial that settles the doubts of `survey`.
    pub fn new(survey: &'a Survey) -> Self {
        Self { survey }
    }

    /// What to add to the link's arguments.
    pub fn flags(&self) -> Vec<OsString> {
        // What we are yet to register is undefined. GNU ld names members only when asked twice.
        let flags =
            ["--trace", "--trace", "--unresolved-symbols=ignore-all", "--allow-shlib-undefined"];
        flags.map(OsString::from).into()
    }

    /// The objects that the link takes, given what the trial printed.
    pub fn objects(&self, printed: &[u8]) -> Result<Vec<Object>, Error> {
        let mut trace = Trace::default();
        for line in printed.split(|&byte| byte == b'\n') {
            trace.read(line);
        }
        let mut objects = Vec::new();
        for file in &self.survey.files {
            for candidate in &file.candidates {
                let is_taken = match (&candidate.origin.member, candidate.own_file) {
                    (_, Some(own_file)) => trace.files.contains(&own_file),
                    (Some(member), _) => trace.members.contains(&(file.identity, member.clone())),
                    (None, _) => trace.files.contains(&file.identity),
                };
                if is_taken {
                    objects.push(candidate.object()?);
                }
            }
        }
        Ok(objects)
    }
}

/// The files and members that a linker named.
#[derive(Default)]
struct Trace<'a> {
    files: HashSet<Identity>,
    members: HashSet<(Identity, OsString)>,
    identities: HashMap<&'a [u8], Option<Identity>>,
}

impl<'a> Trace<'a> {
    /// A line is `FILE`, GNU ld's `(ARCHIVE)MEMBER` or the others' `ARCHIVE(MEMBER)`. Names may hold
    /// parentheses themselves, so each reading is tried against the file system.
    fn read(&mut self, line: &'a [u8]) {
        self.files.extend(identify(Path::new(os(line))));
        for (index, &byte) in line.iter().enumerate() {
            let (before, after) = (&line[..index], &line[index + 1..]);
            let reading = match byte {
                b')' => before.strip_prefix(b"(").zip(Some(after)),
                b'(' => Some(before).zip(after.strip_suffix(b")")),
                _ => None,
            };
            if let Some((archive, member)) = reading {
                self.add_member(archive, member);
            }
        }
    }

    fn add_member(&mut self, archive: &'a [u8], member: &[u8]) {
        let path = Path::new(os(archive));
        let Some(archive) = *self.identities.entry(archive).or_insert_with(|| identify(path))
        else {
            return;
        };
        self.members.insert((archive, os(member).into()));
    }
}

fn identify(path: &Path) -> Option<Identity> {
    path.metadata().ok().map(|metadata| identity(&metadata))
}
