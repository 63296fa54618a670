//! Finds out which objects and archive members a linker takes, without reading what it prints.
//!
//! In a trial link, each object with device code is replaced by a stub that has its symbols and a
//! numbered mark. The marks in the linked file are the objects that the real link will take.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::Path;

use bundler::Machine;
use formats::bitcode::{External, Role};

use crate::scan::Candidate;
use crate::{Error, Substitution, Survey, Taken};

/// The stubs define nothing real and the runtimes are missing, which must not stop the trial.
const FLAGS: [&str; 5] = [
    "--allow-multiple-definition",
    "--allow-shlib-undefined",
    "--no-fatal-warnings",
    "--noinhibit-exec",
    "--unresolved-symbols=ignore-all",
];

/// The number of a stub that every trial must take.
const CONTROL: u32 = u32::MAX;

/// A trial link.
#[derive(Debug)]
pub struct Stubs<'a> {
    /// In the order of the link. Each one's number is its place here.
    suspects: Vec<&'a Candidate>,
    /// Each mark begins with this, which no input can hold by chance.
    prefix: Vec<u8>,
    substitution: Substitution,
    /// The linker's arguments.
    pub words: Vec<OsString>,
}

impl<'a> Stubs<'a> {
    /// Writes the stubs into `folder`. `words` are the real link's, with response files expanded.
    pub fn new(
        survey: &'a Survey,
        machine: Machine,
        mut words: Vec<OsString>,
        folder: &Path,
    ) -> io::Result<Self> {
        let suspects = Vec::from_iter(survey.candidates_by_file().map(|(_, candidate)| candidate));
        let numbers: HashMap<*const Candidate, u32> =
            suspects.iter().map(|&it| &raw const *it).zip(0..).collect();
        let prefix = [0, 1].map(|half| RandomState::new().hash_one(half).to_le_bytes()).concat();

        let mark = |number: u32| [&prefix[..], &number.to_le_bytes()].concat();
        let substitution = survey.substitute(&words, folder, &mut |candidate, indexed| {
            let Some(number) = numbers.get(&(&raw const *candidate)) else { return Ok(None) };
            // A damaged member is still taken for the names that the archive's index has for it.
            let symbols = bundler::externals(candidate.host())
                .unwrap_or_else(|_| indexed.iter().map(|it| definition(it)).collect());
            let sections = bundler::bounded_sections(candidate.host());
            let stub = bundler::stub(machine, &symbols, &sections, &mark(*number));
            Ok(Some(stub.map_err(io::Error::other)?.into()))
        })?;
        for (place, new) in &substitution.edits {
            words.splice(place.clone(), new.iter().cloned());
        }
        let control = folder.with_extension("o");
        let stub = bundler::stub(machine, &[], &[], &mark(CONTROL)).map_err(io::Error::other)?;
        std::fs::write(&control, stub)?;
        words.insert(0, control.into());
        // This saves time, but mold crashes on it in a partial link.
        let is_partial = words.iter().any(|word| word == "-r" || word == "--relocatable");
        words.extend((!is_partial).then(|| "--strip-debug".into()));
        words.extend(FLAGS.map(OsString::from));
        Ok(Self { suspects, prefix, substitution, words })
    }

    /// What the trial has printed, with the names of the user's own files.
    pub fn explain(&self, message: &str) -> String {
        self.substitution.explain(message)
    }

    /// What the real link takes, given the file that the trial has made.
    pub fn taken(&self, linked: &[u8]) -> Result<Taken, Error> {
        let marks = memchr::memmem::find_iter(linked, &self.prefix);
        let numbers = marks.filter_map(|at| linked[at + self.prefix.len()..].first_chunk());
        let numbers: HashSet<u32> = numbers.map(|it| u32::from_le_bytes(*it)).collect();

        if !numbers.contains(&CONTROL) {
            let cause = "the linker has dropped the constant data of a trial link, so we cannot tell which archive members it takes; name the objects themselves, or use '--whole-archive'";
            return Err(Error::Unchecked(cause.into()));
        }
        let mut taken = Taken::default();
        for (candidate, number) in self.suspects.iter().zip(0..) {
            match numbers.contains(&number) {
                true => taken.objects.push(candidate.object()?),
                false => taken.spare.extend(candidate.readable().cloned()),
            }
        }
        Ok(taken)
    }
}

fn definition(name: &[u8]) -> External<'_> {
    External {
        name,
        role: Role::Definition,
        is_weak: false,
        is_thread_local: false,
        is_exported: true,
    }
}
