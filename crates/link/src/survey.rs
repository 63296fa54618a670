//! All the device code that a link could take.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use target::Model;

use crate::line::{Line, Mode, Name};
use crate::scan::{Candidate, Contents, Identity};
use crate::{Error, Object, Scanner, Taken};

/// The inputs of a link that hold device code, in the order of the command line.
#[derive(Debug, Default)]
pub struct Survey {
    pub(crate) files: Vec<Rc<Contents>>,
    inputs: Vec<PathBuf>,
    has_hip_fatbin: bool,
    is_in_doubt: bool,
}

impl Survey {
    /// Surveys a linker's arguments, with response files expanded. `objects` are the words known
    /// to be inputs and not the values of options; `default_folders` are searched after `-L`'s.
    pub fn new(
        scanner: &mut Scanner,
        words: &[OsString],
        objects: &HashSet<&Path>,
        default_folders: &[PathBuf],
    ) -> Result<Self, Error> {
        let mut line = Line::parse(words);
        line.folders.extend_from_slice(default_folders);
        let inputs = std::mem::take(&mut line.inputs);
        let mut walk = Walk { scanner, line, survey: Self::default(), seen: HashSet::new() };
        for (name, mode) in inputs {
            let is_certain = match &name {
                Name::File(path) => objects.contains(path.as_path()),
                Name::Library(_) => true,
            };
            walk.visit(&name, mode, None, is_certain && !mode.is_special)?;
        }
        Ok(walk.survey)
    }

    /// Whether any input holds device code, linked already or not.
    pub fn has_device_code(&self) -> bool {
        self.has_hip_fatbin || !self.files.is_empty()
    }

    /// Whether any input holds finished HIP code, which needs only the runtime.
    pub fn has_hip_fatbin(&self) -> bool {
        self.has_hip_fatbin
    }

    /// The models of the code that is still to be linked.
    pub fn models(&self) -> BTreeSet<Model> {
        let objects = self.candidates().filter_map(Candidate::readable);
        objects.flat_map(|object| &object.parts).map(|part| part.model).collect()
    }

    /// Whether only the linker can tell which of the objects it takes.
    pub fn is_in_doubt(&self) -> bool {
        self.is_in_doubt
    }

    /// Every object with device code, as if the link took them all.
    pub fn take_all(&self) -> Result<Taken, Error> {
        let objects = self.candidates().map(Candidate::object).collect::<Result<_, _>>()?;
        Ok(Taken { objects, spare: Vec::new() })
    }

    /// The bare bundles among the inputs, whose host entries the linker needs in their place.
    pub fn bare_bundles(&self) -> impl Iterator<Item = &Object> {
        self.candidates().filter_map(Candidate::readable).filter(|object| object.is_bare_bundle)
    }

    /// Every file that the link may read, with device code or not.
    pub fn inputs(&self) -> &[PathBuf] {
        &self.inputs
    }

    fn candidates(&self) -> impl Iterator<Item = &Candidate> {
        self.files.iter().flat_map(|file| &file.candidates)
    }
}

struct Walk<'a> {
    scanner: &'a mut Scanner,
    line: Line,
    survey: Survey,
    seen: HashSet<Identity>,
}

impl Walk<'_> {
    fn visit(
        &mut self,
        name: &Name,
        mode: Mode,
        script: Option<&Path>,
        is_certain: bool,
    ) -> Result<(), Error> {
        // What cannot be found is the linker's to report.
        let Some(path) = self.line.resolve(name, mode, script) else { return Ok(()) };
        let contents = self.scanner.scan(&path)?;
        if !self.seen.insert(contents.identity) {
            return Ok(());
        }
        self.survey.inputs.push(path.clone());
        self.survey.has_hip_fatbin |= contents.has_hip_fatbin;
        if let Some(first) = contents.candidates.first() {
            self.survey.is_in_doubt |=
                !is_certain || (first.origin.member.is_some() && !mode.is_whole);
            self.survey.files.push(Rc::clone(&contents));
        }
        self.line.folders.extend_from_slice(&contents.script.folders);
        for name in &contents.script.inputs {
            self.visit(name, mode, Some(&path), false)?;
        }
        Ok(())
    }
}
