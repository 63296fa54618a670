//! The jobs that write a link's output, and the check that it must pass.

use exec::{File, FileId};
use job::Task;
use job::task::{Check, Registered};
use link::{DeviceLink, Survey, Taken};
use options::{OffloadMode, Opt};
use target::{Model, Target};

use super::stage::{Stage, objects_of};
use crate::vendor::device_link::Linked;

impl Stage<'_> {
    /// What to verify before the output may appear.
    pub(super) fn check_of(
        &self,
        linked: &[(&DeviceLink, Linked)],
        taken: &Taken,
        survey: &Survey,
    ) -> Check {
        let images = |model| -> Vec<(Target, FileId)> {
            let own = linked.iter().filter(|(link, _)| link.model == model);
            own.filter_map(|(link, linked)| Some((link.target.clone(), linked.file()?))).collect()
        };
        let registered =
            |model| Registered { model, images: images(model), objects: objects_of(taken, model) };
        let languages = [Model::Hip, Model::Cuda].map(registered);
        Check {
            openmp: images(Model::OpenMp),
            languages: languages.into_iter().filter(|it| !it.images.is_empty()).collect(),
            inputs: survey.inputs().into(),
            left_out: link::LeftOut::of(taken, linked.iter().map(|(link, _)| *link)),
        }
    }

    /// Adds the jobs that write the output, and the check that stands between them and its name.
    pub(super) fn link_host(&mut self, taken: &Taken, check: Check) {
        let request = self.build.request;
        let output = self.jobs.file(File::Output(self.host.output.clone()));
        let is_archive = request.has(Opt::StaticLibrary);
        if is_archive && !self.host.registrations.is_empty() {
            self.strip_inputs(taken);
        }
        let is_finalized = request.has(Opt::Relocatable) && !self.host.registrations.is_empty();
        let linked = if is_finalized { self.jobs.temporary("partial.o") } else { output };
        self.host.finish(linked, self.jobs);

        // A program built with `--offload-host-only` is meant to have no images.
        let has_table = !is_archive
            && (!check.openmp.is_empty()
                || (request.sides == OffloadMode::Both && request.uses(Model::OpenMp)));
        if has_table || !check.languages.is_empty() || !check.left_out.is_empty() {
            let task = Task::Check { program: linked, has_table, check };
            self.add_task("checking the kernels of", task);
        }
        if is_finalized {
            self.add_task("sealing", Task::Finalize { partial: linked, to: output });
        }
        if let Some((temporary, name)) = self.host.depfile.clone() {
            let (to, target) = (self.jobs.file(File::Output(name)), Some(self.host.output.clone()));
            let task = Task::MergeDepfiles { from: vec![temporary], target, to };
            self.add_task("listing the inputs of", task);
        }
    }
}
