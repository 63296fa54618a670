//! Sorts the taken device code into one link per target.

use std::collections::BTreeSet;

use target::{Model, Target};

use crate::{Error, Object, Origin, Part};

/// The code that makes one image.
#[derive(Debug, Clone)]
pub struct DeviceLink {
    /// The runtime that the image is registered with.
    pub model: Model,
    /// What it runs on.
    pub target: Target,
    /// Its inputs, in the order of the host link.
    pub parts: Vec<(Origin, Part)>,
}

/// One link for each target that `objects` have code for, ordered by model and target.
pub fn group(objects: &[Object]) -> Result<Vec<DeviceLink>, Error> {
    let parts = objects.iter().flat_map(|object| &object.parts);
    let wanted: BTreeSet<(Model, &Target)> = parts.map(|part| (part.model, &part.target)).collect();
    let mut links = Vec::new();
    for (model, target) in wanted {
        let mut link = DeviceLink { model, target: target.clone(), parts: Vec::new() };
        for object in objects {
            let (serving, others): (Vec<&Part>, Vec<&Part>) = (object.parts.iter())
                .filter(|part| part.model == model)
                .partition(|part| part.target == *target);
            if serving.is_empty() && !others.is_empty() {
                return Err(Error::MissingTarget {
                    origin: object.origin.clone(),
                    model,
                    target: Box::new(target.clone()),
                    has: others.iter().map(|part| part.target.clone()).collect(),
                });
            }
            link.parts
                .extend(serving.into_iter().map(|part| (object.origin.clone(), part.clone())));
        }
        links.push(link);
    }
    Ok(links)
}
