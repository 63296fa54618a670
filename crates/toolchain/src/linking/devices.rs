//! Which images a link makes.

use std::collections::BTreeSet;

use link::{DeviceLink, Taken};
use options::Opt;
use target::{Model, Target};

use super::stage::Stage;
use crate::{Error, vendor};

impl Stage<'_> {
    /// One link for each image that the `taken` objects of these models need.
    pub(super) fn device_links(
        &self,
        taken: &Taken,
        mut models: BTreeSet<Model>,
    ) -> Result<Vec<DeviceLink>, Error> {
        if self.build.request.has(Opt::StaticLibrary) {
            // Only HIP's bundle model has host code that would draw a registration object out of an
            // archive. All other device code stays in its objects, for the program's link.
            let mut parts = taken.objects.iter().flat_map(|object| &object.parts);
            let is_self_registering = parts.all(|part| part.model == Model::Hip && part.is_bundled);
            models.retain(|&model| model == Model::Hip && is_self_registering);
        }
        let mut links = Vec::new();
        for model in models {
            links.extend(link::group(taken, model, &self.named_targets(model, taken)?)?);
        }
        if !self.driver.is_dry() {
            let sycl =
                links.iter().filter(|it| it.model == Model::Sycl).map(|it| it.target.clone());
            vendor::check_sycl_tools(self.build, self.sdks, &Vec::from_iter(sycl))?;
        }
        Ok(links)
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
}
