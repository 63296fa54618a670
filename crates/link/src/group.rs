//! Decides which images a link makes, and which code goes into each.
//!
//! An image is made only if every object that registers anything has code that runs on its target.
//! Code that would end up in no image is an error, since someone compiled it for a reason.

use std::collections::BTreeSet;

use target::{Model, Target};

use crate::device_link::{DeviceLink, add_spare_members};
use crate::{Error, Object, Taken};

/// The device links of one model, ordered by target. `named` are the targets on the link's own
/// command line, if any: each must get an image, and code for others may then go unused.
pub fn group(taken: &Taken, model: Model, named: &[Target]) -> Result<Vec<DeviceLink>, Error> {
    let objects = taken.objects.iter().filter(|object| object.targets(model).next().is_some());
    let planner = Planner { model, objects: objects.collect() };
    if planner.objects.is_empty() {
        return Ok(Vec::new());
    }
    let images =
        if named.is_empty() { planner.images_of_objects()? } else { planner.images_for(named)? };

    let mut links = Vec::new();
    for target in images {
        let parts = planner.objects.iter().flat_map(|object| object.code_for(model, &target));
        let mut link = DeviceLink { model, parts: parts.collect(), target };
        add_spare_members(&mut link, &taken.spare)?;
        links.push(link);
    }
    Ok(links)
}

struct Planner<'a> {
    model: Model,
    objects: Vec<&'a Object>,
}

impl Planner<'_> {
    fn images_of_objects(&self) -> Result<BTreeSet<Target>, Error> {
        let images = self.complete(self.targets_of(|_| true))?;
        for object in &self.objects {
            let used: Vec<_> =
                images.iter().filter_map(|image| object.best_for(self.model, image)).collect();
            for unused in object.targets(self.model).filter(|target| !used.contains(target)) {
                if object.registers_anything()? {
                    self.require(&self.narrowed(unused))?;
                }
            }
        }
        Ok(images)
    }

    fn images_for(&self, named: &[Target]) -> Result<BTreeSet<Target>, Error> {
        let possible = self.complete(self.targets_of(|_| true).into_iter().chain(named))?;
        let mut images = BTreeSet::new();
        for target in named {
            let mut meant = possible.iter().filter(|image| includes(target, image)).peekable();
            if meant.peek().is_none() {
                self.require(&self.narrowed(target))?;
            }
            images.extend(meant.cloned());
        }
        // Clang's OpenMP links also keep whatever the objects outside archives have in common.
        if self.model == Model::OpenMp {
            let mut others = self.complete(self.targets_of(|it| it.origin.member.is_none()))?;
            others.retain(|other| !images.iter().any(|it| includes(other, it)));
            images.extend(others);
        }
        Ok(images)
    }

    fn targets_of(&self, wanted: impl Fn(&Object) -> bool) -> BTreeSet<&Target> {
        let objects = self.objects.iter().filter(|object| wanted(object));
        objects.flat_map(|object| object.targets(self.model)).collect()
    }

    /// The images for `targets` that no kernel would be missing from.
    fn complete<'t>(
        &self,
        targets: impl IntoIterator<Item = &'t Target>,
    ) -> Result<BTreeSet<Target>, Error> {
        let mut images = BTreeSet::new();
        for image in targets.into_iter().map(|target| self.narrowed(target)) {
            let is_twin =
                images.iter().any(|known: &Target| known.serves(&image) && image.serves(known));
            let has_code =
                self.objects.iter().any(|object| object.best_for(self.model, &image).is_some());
            if !is_twin && has_code && self.lacking(&image)?.is_none() {
                images.insert(image);
            }
        }
        Ok(images)
    }

    /// `target`, with the features pinned that some object's code depends on.
    fn narrowed(&self, target: &Target) -> Target {
        let mut image = target.clone();
        for object in &self.objects {
            if object.best_for(self.model, &image).is_none() {
                let narrower = object.targets(self.model).find_map(|own| image.narrowed_for(own));
                image = narrower.unwrap_or(image);
            }
        }
        image
    }

    /// An object that registers something, and has no code for `image`.
    fn lacking(&self, image: &Target) -> Result<Option<&Object>, Error> {
        for object in &self.objects {
            if object.best_for(self.model, image).is_none() && object.registers_anything()? {
                return Ok(Some(object));
            }
        }
        Ok(None)
    }

    /// Fails, naming what an image for `target` would lack.
    fn require(&self, target: &Target) -> Result<(), Error> {
        let Some(object) = self.lacking(target)? else { return Ok(()) };
        Err(Error::MissingTarget {
            origin: object.origin.clone(),
            kernel: object.kernels(self.model)?.into_iter().next(),
            target: Box::new(target.clone()),
            has: object.targets(self.model).cloned().collect(),
        })
    }
}

/// Whether `image` is for the processor of `target`, and pins at least the same features.
fn includes(target: &Target, image: &Target) -> bool {
    let [wanted, found] = [target, image].map(|it| it.processor().map(|it| it.name()));
    target.serves(image) && wanted == found
}

#[cfg(test)]
mod tests {
    use files::Bytes;
    use target::Processor;

    use super::*;
    use crate::{Origin, Part};

    fn targets(list: &str) -> Vec<Target> {
        let processors = list.split_terminator(',').map(|id| id.parse::<Processor>().unwrap());
        processors.map(|it| Target::new(it.triple(), Some(it)).unwrap()).collect()
    }

    /// Each image as `TARGET=PART&PART`, for objects with these targets that all have kernels.
    fn images(model: Model, objects: &str, named: &str) -> Result<String, String> {
        let objects = objects.split(' ').enumerate().map(|(index, list)| Object {
            origin: Origin { path: format!("{index}.o").into(), member: None },
            host: Bytes::new(),
            is_bare_bundle: false,
            machine: None,
            tables: Default::default(),
            parts: (targets(list).into_iter())
                .map(|target| Part { model, target, code: Bytes::new(), is_bundled: true })
                .collect(),
        });
        let taken = Taken { objects: objects.collect(), spare: Vec::new() };
        let links = group(&taken, model, &targets(named)).map_err(|error| error.to_string())?;
        let image = |link: &DeviceLink| {
            let parts: Vec<_> =
                link.parts.iter().map(|(_, part)| part.target.short_name()).collect();
            format!("{}={}", link.target.short_name(), parts.join("&"))
        };
        Ok(links.iter().map(image).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn code_goes_into_each_image_that_it_runs_on() {
        for (objects, named, expected) in [
            ("gfx90a,gfx908 gfx908,gfx90a", "", "gfx908=gfx908&gfx908 gfx90a=gfx90a&gfx90a"),
            ("gfx90a gfx90a:xnack+", "", "gfx90a:xnack+=gfx90a&gfx90a:xnack+"),
            (
                "gfx90a:sramecc- gfx90a:xnack+",
                "",
                "gfx90a:sramecc-:xnack+=gfx90a:sramecc-&gfx90a:xnack+",
            ),
            (
                "gfx90a gfx90a:xnack+,gfx90a:xnack-",
                "gfx90a",
                "gfx90a:xnack+=gfx90a&gfx90a:xnack+ gfx90a:xnack-=gfx90a&gfx90a:xnack-",
            ),
            (
                "gfx9-4-generic gfx942,gfx9-4-generic",
                "",
                "gfx9-4-generic=gfx9-4-generic&gfx9-4-generic gfx942=gfx9-4-generic&gfx942",
            ),
            ("gfx9-generic", "gfx906", "gfx906=gfx9-generic"),
            ("gfx90a,gfx908 gfx908", "gfx908", "gfx908=gfx908&gfx908"),
            ("gfx90a,gfx908", "gfx908", "gfx908=gfx908"),
            ("sm_80 sm_86", "", "sm_86=sm_80&sm_86"),
        ] {
            assert_eq!(images(Model::Hip, objects, named).as_deref(), Ok(expected), "{objects}");
        }
    }

    #[test]
    fn an_image_that_would_lack_an_object_is_an_error() {
        for (objects, named, target, object) in [
            ("gfx90a,gfx908 gfx908", "", "gfx90a", "1.o"),
            ("gfx90a:xnack+ gfx90a:xnack-", "", "gfx90a:xnack+", "1.o"),
            ("gfx90a", "gfx1030", "gfx1030", "0.o"),
            ("gfx942", "gfx9-4-generic", "gfx9-4-generic", "0.o"),
            ("sm_86 sm_80,sm_86", "", "sm_80", "0.o"),
        ] {
            let error = images(Model::Hip, objects, named).unwrap_err();
            assert!(error.contains(&format!("for '{target}' would lack")), "{error}");
            assert!(error.contains(&format!("of '{object}'")), "{error}");
        }
    }

    #[test]
    fn openmp_keeps_the_targets_that_all_objects_share() {
        let found = images(Model::OpenMp, "gfx90a,sm_80,sm_70 gfx90a,sm_80", "gfx90a");
        assert_eq!(found.unwrap(), "gfx90a=gfx90a&gfx90a sm_80=sm_80&sm_80");
    }
}
