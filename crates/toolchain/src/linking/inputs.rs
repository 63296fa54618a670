//! Which objects a link takes.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use exec::FileId;
use files::Bytes;
use job::{Role, Task};
use link::{Object, Origin, Part, Scanner, Stubs, Survey, Taken};
use options::{Item, OffloadMode, Opt, Request};
use target::{Model, Target};

use super::stage::Stage;
use crate::arguments::joined;
use crate::{Environment, Error};

/// Surveys a link's inputs without asking clang, to tell whether the link needs us at all.
pub fn survey_request(
    request: &Request,
    environment: &Environment,
    scanner: &mut Scanner,
) -> Result<Survey, Error> {
    let mut args = Vec::new();
    for item in &request.items {
        match item {
            Item::LinkerFile(path) => args.push(path.into()),
            Item::Flag(flag) => match flag.opt {
                Opt::LibraryPath => args.push(joined("-L", &flag.value)),
                Opt::Script => args.push(joined("-T", &flag.value)),
                Opt::Static | Opt::Relocatable => args.insert(0, "-static".into()),
                _ => args.extend(flag.linker_arguments()),
            },
            Item::Source(_) => {}
        }
    }
    survey(request, environment, scanner, args, &HashSet::new())
}

/// Surveys a linker's `args`, of which `objects` are known to be inputs.
pub(crate) fn survey(
    request: &Request,
    environment: &Environment,
    scanner: &mut Scanner,
    args: Vec<OsString>,
    objects: &HashSet<&Path>,
) -> Result<Survey, Error> {
    let args = options::expand_response_files(args)?;
    let dirs =
        [environment.library_dirs(request), environment.system_library_dirs(request)].concat();
    let mut survey = Survey::new(scanner, &args, objects, &dirs)?;
    if !request.has(Opt::Relocatable) && !request.has(Opt::StaticLibrary) {
        survey.require_device_links()?;
    }
    Ok(survey)
}

impl Stage<'_> {
    /// Surveys the real link command.
    pub(super) fn survey(&mut self) -> Result<Survey, Error> {
        let (files, args) = (self.files(), self.host.arguments(self.jobs, self.driver));
        let objects = files.keys().map(AsRef::as_ref).collect();
        survey(self.build.request, self.build.environment, self.scanner, args, &objects)
    }

    /// The objects with device code that the host link takes, and the members that it leaves.
    pub(super) fn take(&mut self, survey: &Survey) -> Result<Taken, Error> {
        let (request, is_dry) = (self.build.request, self.driver.is_dry());
        let can_ask =
            !is_dry && !request.has(Opt::StaticLibrary) && !request.has(Opt::SyclDeviceLink);
        let mut taken = match survey.is_in_doubt() && can_ask {
            true => self.ask_linker(survey)?,
            false => survey.take_all()?,
        };
        for object in &taken.objects {
            object.check(self.machine()?, self.build.compiler.major)?;
        }
        self.unbundle(survey)?;
        if is_dry {
            taken.objects.splice(..0, self.objects_to_come());
        }
        Ok(taken)
    }

    fn ask_linker(&mut self, survey: &Survey) -> Result<Taken, Error> {
        let [dir, output] = ["stubs", "trial"].map(|name| self.driver.scratch().join(name));
        let args = options::expand_response_files(self.host.arguments(self.jobs, self.driver))?;
        let stubs =
            Stubs::new(survey, self.machine()?, args, &dir).map_err(Error::io("write in", &dir))?;
        // The last `-o` wins, and the user's arguments may have one.
        let (program, last) =
            ([self.host.program.clone().into()], ["-o".into(), output.clone().into()]);
        let end =
            self.driver.ask(Role::TrialLink, &[&program[..], &stubs.arguments, &last].concat())?;
        if !end.status.success() {
            let mut said =
                stubs.substitution.explain(String::from_utf8_lossy(&end.stderr).trim_end());
            if said.is_empty() {
                said = format!("the linker ended with {}", end.status);
            }
            return Err(Error::Linker { purpose: self.host.purpose("linking").label, said });
        }
        let Ok(linked) = std::fs::File::open(&output) else {
            // A linker that is only asked about itself takes nothing, and writes nothing.
            let is_probe =
                ["--version", "-version", "--help", "-help"].iter().any(|it| self.host.has(it));
            return Ok(if is_probe { Taken::default() } else { survey.take_all()? });
        };
        Ok(stubs.taken(&files::map(&linked).map_err(Error::io("read", output))?)?)
    }

    /// Gives the host link the host's entry of each bare bundle.
    fn unbundle(&mut self, survey: &Survey) -> Result<(), Error> {
        let bare: Vec<&Object> = survey.objects().filter(|it| it.is_bare_bundle).collect();
        if bare.iter().any(|object| object.origin.member.is_some()) {
            self.host.expand_response_files()?;
            let args = self.host.arguments(self.jobs, self.driver);
            let dir = self.driver.scratch().join("unbundled");
            let substitution = survey.unbundle_members(&args, &dir);
            for (place, new) in substitution.map_err(Error::io("write in", dir))?.edits {
                self.host.splice(place, new.into_iter().map(Into::into));
            }
        }
        self.substitute(&bare, |files| Task::Write { files });
        Ok(())
    }

    /// Gives the host link copies of the objects without their device code.
    pub(super) fn strip_inputs(&mut self, taken: &Taken) {
        let objects: Vec<&Object> = taken.objects.iter().filter(|it| !it.is_bare_bundle).collect();
        self.substitute(&objects, |files| Task::Strip { files });
    }

    /// Puts what `step` makes of each object's host code in its place among the inputs.
    fn substitute(&mut self, objects: &[&Object], step: impl FnOnce(Vec<(Bytes, FileId)>) -> Task) {
        let inputs = self.files();
        let mut replacements = HashMap::new();
        let mut files = Vec::new();
        for object in objects.iter().filter(|object| object.origin.member.is_none()) {
            if let Some(&input) = inputs.get(&object.origin.path) {
                let copy = self.jobs.temporary(object.origin.path.file_name().unwrap_or_default());
                replacements.insert(input, copy);
                files.push((object.host.clone(), copy));
            }
        }
        if !files.is_empty() {
            self.host.replace(&replacements);
            self.add_task("extracting the host code for", step(files));
        }
    }

    /// The files that are certainly inputs, by path.
    fn files(&self) -> HashMap<PathBuf, FileId> {
        self.host.files().map(|file| (self.driver.path(self.jobs, file), file)).collect()
    }

    /// What the sources' objects will hold, for a dry run, in which they are never made.
    fn objects_to_come(&self) -> Vec<Object> {
        let request = self.build.request;
        let is_linked_later = |model: Model| !model.is_language() || request.is_on(Opt::Rdc);
        let objects = request.sources().filter_map(|source| {
            let model = source
                .model
                .filter(|&model| is_linked_later(model) && request.sides == OffloadMode::Both)?;
            let is_bundled = model != Model::OpenMp && !request.packages_rdc(model);
            let part = |target: &Target| Part {
                model,
                target: target.clone(),
                code: Bytes::new(),
                is_bundled,
            };
            Some(Object {
                origin: Origin { path: source.path.clone(), member: None },
                host: Bytes::new(),
                is_bare_bundle: false,
                machine: None,
                tables: Default::default(),
                parts: request.targets(model).iter().map(part).collect(),
            })
        });
        objects.collect()
    }
}
