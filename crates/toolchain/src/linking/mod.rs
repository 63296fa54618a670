//! The link: find the device code, link it for each target, register it, link the host.

mod host;
mod inputs;
mod register;
mod runtime;

use std::collections::BTreeSet;

use bundler::Machine;
use exec::{File, FileId};
use link::{DeviceLink, Object, Scanner, Survey, Taken};
use options::{Opt, Sides};
use target::{Model, Target};

use host::HostLink;
pub(crate) use host::HostQuestion;
pub(crate) use inputs::survey;
pub use inputs::survey_request;

use crate::install::Kits;
use crate::task::{Check, Registered, Step};
use crate::vendor::{self, Device, Linked};
use crate::{Build, Error, Jobs, Runner};

pub(crate) struct Linker<'a> {
    pub(crate) build: &'a Build<'a>,
    pub(crate) kits: &'a Kits,
    pub(crate) host: HostLink,
    pub(crate) jobs: Jobs,
    pub(crate) runner: &'a mut dyn Runner,
}

impl Linker<'_> {
    pub(crate) fn link(mut self, scanner: &mut Scanner) -> Result<(), Error> {
        let request = self.build.request;
        let survey = self.survey(scanner)?;
        let depfile = self.host.divert_depfile(&mut self.jobs);
        let stated = request.models().collect();
        self.add_runtimes(&stated)?;
        let taken = self.take(&survey)?;
        let parts = taken.objects.iter().flat_map(|object| &object.parts);
        let mut models: BTreeSet<Model> = parts.map(|part| part.model).collect();
        self.add_runtimes(&(&(&models | survey.finished_models()) - &stated))?;
        if request.has(Opt::StaticLibrary) {
            // Only HIP's bundle model has host code that would draw a registration object out of an
            // archive. All other device code stays in its objects, for the program's link.
            let mut parts = taken.objects.iter().flat_map(|object| &object.parts);
            let is_self_registering = parts.all(|part| part.model == Model::Hip && part.is_bundled);
            models.retain(|&model| model == Model::Hip && is_self_registering);
        }

        let mut links = Vec::new();
        for model in models {
            links.extend(link::group(&taken, model, &self.named_targets(model, &taken)?)?);
        }
        if !self.runner.is_dry() {
            let sycl: Vec<Target> = links
                .iter()
                .filter(|it| it.model == Model::Sycl)
                .map(|it| it.target.clone())
                .collect();
            vendor::check_sycl_tools(self.build, self.kits, &sycl)?;
        }
        let linked = self.link_devices(&links, &survey)?;
        if request.has(Opt::SyclDeviceLink) {
            self.register_sycl_alone(linked, survey.libraries())?;
            return self.jobs.run(self.runner);
        }
        let check = self.check_of(&linked, &taken, &survey);
        let registrations = self.register(linked, &taken, survey.libraries())?;
        self.link_host(&registrations, &taken, check);
        if let Some((draft, name)) = depfile {
            let (to, target) = (self.jobs.file(File::Output(name)), Some(self.host.output.clone()));
            let step = Step::MergeDepfiles { from: vec![draft], target, to };
            self.jobs.task(&self.host.purpose("listing the inputs of"), step);
        }
        self.jobs.run(self.runner).map_err(|error| self.blame_size(error, &survey, &registrations))
    }

    /// Adds a likely cause to the failure of the host's link.
    fn blame_size(&self, error: Error, survey: &Survey, registrations: &[FileId]) -> Error {
        let size_of =
            |&file: &FileId| Some(self.runner.path(&self.jobs, file).metadata().ok()?.len());
        let size = survey.finished_size() + registrations.iter().filter_map(size_of).sum::<u64>();
        let purpose = self.host.purpose("linking").label;
        let said = error.to_string();
        let is_hosts = matches!(&error, Error::Job(job) if job.signal().is_none())
            && said.starts_with(&purpose);
        if !is_hosts || size < link::LARGE_DEVICE_CODE {
            return error;
        }
        let said = format!(
            "{}\nnote: the device code takes {:.1} GB, and host code cannot reach across more than 2 GB; \
             compile with '--offload-compress', name fewer processors, or split the output into \
             several shared libraries",
            said.rsplit_once(" failed: ").map_or(&*said, |(_, cause)| cause),
            size as f64 / 1e9,
        );
        Error::Linker { purpose, said }
    }

    /// The targets that the command line asks for. A SYCL triple without a processor asks for those
    /// that the objects have.
    fn named_targets(&self, model: Model, taken: &Taken) -> Result<Vec<Target>, Error> {
        let request = self.build.request;
        let mut named = request.targets(model).to_vec();
        for triple in request.triples(model).iter().filter(|_| model == Model::Sycl) {
            if named.iter().all(|target| target.triple() != triple) {
                let all = || taken.objects.iter().flat_map(|object| object.targets(model));
                let own: BTreeSet<&Target> =
                    all().filter(|target| target.triple() == triple).collect();
                if own.is_empty() {
                    let has: BTreeSet<&str> = all().map(Target::short_name).collect();
                    return Err(Error::NoCodeFor {
                        triple: triple.clone(),
                        has: Vec::from_iter(has).join("', '"),
                    });
                }
                named.extend(own.into_iter().cloned());
            }
        }
        Ok(named)
    }

    fn link_devices<'a>(
        &mut self,
        links: &'a [DeviceLink],
        survey: &Survey,
    ) -> Result<Vec<(&'a DeviceLink, Linked)>, Error> {
        let [empty, empty_object] =
            &["empty.cpp", "empty.o"].map(|it| self.runner.scratch().join(it));
        for path in [empty, empty_object] {
            std::fs::write(path, "").map_err(Error::io("write", path))?;
        }
        let (build, kits, output) = (self.build, self.kits, &*self.host.output);
        let beside_openmp = output.with_added_extension("rdc");
        let libraries = survey.libraries();
        let mut devices = Vec::new();
        for link in links {
            // Two models may have an image for the same GPU, whose files must not share a name.
            let is_twin =
                |other: &DeviceLink| other.model == Model::OpenMp && other.target == link.target;
            let program = if link.model != Model::OpenMp && links.iter().any(is_twin) {
                &beside_openmp
            } else {
                output
            };
            let device = Device { build, kits, libraries, link, empty, empty_object, program };
            devices.push((vendor::recipe(&device)?, device));
        }
        let answers = vendor::ask(&devices, self.runner)?;
        let mut linked = Vec::new();
        for (link, ((recipe, device), answer)) in links.iter().zip(devices.iter().zip(&answers)) {
            linked.push((link, (recipe.plan)(device, answer, &mut self.jobs)?));
        }
        Ok(linked)
    }

    /// What to verify before the output may appear.
    fn check_of(&self, linked: &[(&DeviceLink, Linked)], taken: &Taken, survey: &Survey) -> Check {
        let images = |model| -> Vec<(Target, FileId)> {
            let own = linked.iter().filter(|(link, _)| link.model == model);
            own.filter_map(|(link, linked)| Some((link.target.clone(), linked.file()?))).collect()
        };
        let registered =
            |model| Registered { model, images: images(model), objects: objects_of(taken, model) };
        Check {
            openmp: images(Model::OpenMp),
            languages: [Model::Hip, Model::Cuda]
                .map(registered)
                .into_iter()
                .filter(|it| !it.images.is_empty())
                .collect(),
            inputs: survey.inputs().into(),
            left_out: link::LeftOut::of(taken, linked.iter().map(|(link, _)| *link)),
        }
    }

    /// Adds the jobs that write the output, and the check that stands between them and its name.
    fn link_host(&mut self, registrations: &[FileId], taken: &Taken, check: Check) {
        let request = self.build.request;
        let output = self.jobs.file(File::Output(self.host.output.clone()));
        let is_archive = request.has(Opt::StaticLibrary);
        if is_archive && !registrations.is_empty() {
            self.strip_inputs(taken);
        }
        let is_sealed = request.has(Opt::Relocatable) && !registrations.is_empty();
        let linked = if is_sealed { self.jobs.temporary("partial.o") } else { output };
        self.host.finish(registrations, linked, &mut self.jobs);

        // A program built with `--offload-host-only` is meant to have no images.
        let has_table = !is_archive
            && (!check.openmp.is_empty()
                || (request.sides == Sides::Both
                    && request.models().any(|it| it == Model::OpenMp)));
        if has_table || !check.languages.is_empty() || !check.left_out.is_empty() {
            let purpose = self.host.purpose("checking the kernels of");
            self.jobs.task(&purpose, Step::Check { program: linked, has_table, check });
        }
        if is_sealed {
            self.jobs
                .task(&self.host.purpose("sealing"), Step::Seal { partial: linked, to: output });
        }
    }

    fn machine(&self) -> Result<Machine, Error> {
        let host = &self.build.request.host;
        match host.arch() {
            "x86_64" if host.is_linux() => Ok(Machine::X86_64),
            "aarch64" if host.is_linux() => Ok(Machine::Aarch64),
            _ => {
                Err(Error::Unsupported(format!("linking device code into a program for '{host}'")))
            }
        }
    }
}

fn objects_of(taken: &Taken, model: Model) -> Vec<Object> {
    taken.objects.iter().filter(|object| object.is_for(model)).cloned().collect()
}
