//! The link: find the device code, link it for each target, register it, link the host.

mod host;
mod runtime;

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::Path;

use bundler::Machine;
use exec::FileId;
use formats::offload_binary::{ImageKind, Producer};
use link::{Bytes, DeviceLink, Object, Origin, Part, Scanner, Survey, Trial};
use options::{Item, Opt, Request, Sides};
use target::{Model, Target};

pub(crate) use host::{HostLink, HostQuestion};

use crate::clang::{Answers, Questions, joined};
use crate::install::Kits;
use crate::jobs::Purpose;
use crate::task::{PackedImage, Registration, Step};
use crate::vendor::{Device, Linked};
use crate::{Build, Environment, Error, Jobs, Runner};

/// Surveys a link's inputs without asking clang, to tell whether the link needs us at all.
pub fn survey_request(
    request: &Request,
    environment: &Environment,
    scanner: &mut Scanner,
) -> Result<Survey, Error> {
    let mut words = Vec::new();
    for item in &request.items {
        match item {
            Item::LinkerFile(path) => words.push(path.into()),
            Item::Flag(flag) if flag.opt == Opt::LibraryPath => {
                words.push(joined("-L", &flag.value))
            }
            Item::Flag(flag) if flag.opt == Opt::Script => words.push(joined("-T", &flag.value)),
            Item::Flag(flag) if flag.opt == Opt::Static => words.insert(0, "-static".into()),
            Item::Flag(flag) => words.extend(flag.linker_words()),
            Item::Source(_) => {}
        }
    }
    survey(request, environment, scanner, words, &HashSet::new())
}

fn survey(
    request: &Request,
    environment: &Environment,
    scanner: &mut Scanner,
    words: Vec<OsString>,
    objects: &HashSet<&Path>,
) -> Result<Survey, Error> {
    let words = options::expand_response_files(words)?;
    let folders =
        [environment.library_folders(request), environment.system_library_folders(request)]
            .concat();
    Ok(Survey::new(scanner, &words, objects, &folders)?)
}

pub(crate) struct Linker<'a> {
    pub(crate) build: &'a Build<'a>,
    pub(crate) kits: &'a Kits,
    pub(crate) jobs: Jobs,
    pub(crate) runner: &'a mut dyn Runner,
}

impl Linker<'_> {
    pub(crate) fn link(mut self, mut host: HostLink, scanner: &mut Scanner) -> Result<(), Error> {
        let Build { request, environment, .. } = self.build;
        let paths: Vec<_> = host.files().map(|file| self.runner.path(&self.jobs, file)).collect();
        let objects = paths.iter().map(AsRef::as_ref).collect();
        let survey =
            survey(request, environment, scanner, host.words(&self.jobs, self.runner), &objects)?;

        let models = request.models().chain(survey.models()).collect();
        runtime::add(self.build, self.kits, &models, survey.has_hip_fatbin(), &mut host)?;
        let objects = self.taken_objects(&survey, &host)?;
        let links = link::group(&objects)?;
        let linked = self.link_devices(&links, &host)?;
        let registrations = self.register(linked)?;

        host.finish(&registrations, &mut self.jobs);
        self.jobs.run(self.runner)
    }

    /// The objects with device code that the host link takes.
    fn taken_objects(&mut self, survey: &Survey, host: &HostLink) -> Result<Vec<Object>, Error> {
        if self.runner.is_dry() {
            return Ok([self.objects_to_come(), survey.all_objects()?].concat());
        }
        if !survey.is_in_doubt() {
            return Ok(survey.all_objects()?);
        }
        let trial = Trial::new(survey);
        let printed = self.jobs.temporary("trial.txt");
        host.trial(trial.flags(), printed, &mut self.jobs);
        self.jobs.run(self.runner)?;
        let printed = self.runner.path(&self.jobs, printed);
        Ok(trial.objects(&std::fs::read(&printed).map_err(Error::io("read", printed))?)?)
    }

    /// What the sources' objects will hold, for a dry run, in which they are never made.
    fn objects_to_come(&self) -> Vec<Object> {
        let request = self.build.request;
        let is_linked_later = |model| model != Model::Hip || request.switch(Opt::Rdc) == Some(true);
        let objects = request.sources().filter_map(|source| {
            let model = source
                .model
                .filter(|&model| is_linked_later(model) && request.sides == Sides::Both)?;
            let part = |target: &Target| Part {
                model,
                target: target.clone(),
                features: Vec::new(),
                code: Bytes::new([]),
            };
            let parts = request.targets(model).iter().map(part).collect();
            Some(Object { origin: Origin { path: source.path.clone(), member: None }, parts })
        });
        objects.collect()
    }

    fn link_devices<'a>(
        &mut self,
        links: &'a [DeviceLink],
        host: &HostLink,
    ) -> Result<Vec<(&'a DeviceLink, Linked)>, Error> {
        let (build, kits) = (self.build, self.kits);
        let mut questions = Questions::default();
        let mut devices = Vec::new();
        for link in links {
            let question = Device { build, kits, host, link }.question()?;
            devices.push((link, question.map(|question| questions.add(question))));
        }
        let answers = Answers::get(questions, kits, self.runner)?;
        let mut linked = Vec::new();
        for (link, question) in devices {
            let answer = question.map(|question| &answers[question]);
            linked.push((link, Device { build, kits, host, link }.plan(answer, &mut self.jobs)?));
        }
        Ok(linked)
    }

    /// Adds the jobs that write one registration object for each runtime.
    fn register(&mut self, linked: Vec<(&DeviceLink, Linked)>) -> Result<Vec<FileId>, Error> {
        let (mut openmp, mut splits) = (Vec::new(), Vec::new());
        for (link, linked) in linked {
            match linked {
                Linked::Image(file) => openmp.push(openmp_image(&link.target, file)),
                Linked::Split(split) => splits.push(split),
            }
        }
        let mut registrations = Vec::new();
        if !openmp.is_empty() {
            // Clang's order, in which a runtime meets the newest processor of a vendor first.
            openmp.reverse();
            let what =
                Registration::OpenMp { llvm_major: self.build.compiler.major, images: openmp };
            registrations.push(self.registration(Model::OpenMp, what)?);
        }
        if !splits.is_empty() {
            self.jobs.run(self.runner)?;
            let targets = splits.iter().map(|split| split.translate(&mut self.jobs, self.runner));
            let what = Registration::Sycl { targets: targets.collect::<Result<_, _>>()? };
            registrations.push(self.registration(Model::Sycl, what)?);
        }
        Ok(registrations)
    }

    fn registration(&mut self, model: Model, what: Registration) -> Result<FileId, Error> {
        let host = &self.build.request.host;
        let machine = match host.arch() {
            "x86_64" if host.is_linux() => Machine::X86_64,
            "aarch64" if host.is_linux() => Machine::Aarch64,
            _ => {
                return Err(Error::Unsupported(format!(
                    "linking device code into a program for '{host}'"
                )));
            }
        };
        let to = self.jobs.temporary(format!("{}-registration.o", model.id()));
        let purpose =
            Purpose { label: format!("registering the {model} images"), triple: host.clone() };
        self.jobs.task(&purpose, Step::Register { machine, what, to });
        Ok(to)
    }
}

fn openmp_image(target: &Target, file: FileId) -> PackedImage {
    let arch = target.processor().map_or("", |processor| processor.id());
    let strings = vec![("triple", target.triple().to_string()), ("arch", arch.into())];
    PackedImage { file, kind: ImageKind::Object, producer: Producer::OpenMp, strings }
}
