//! Checks, on the results of a link, that every kernel is in every image.

use std::path::PathBuf;

use files::Bytes;
use foldhash::{HashMap, HashMapExt};
use target::{Model, Target};

use crate::{Error, Object, Origin, archive};

/// Checks the OpenMP `images` against the table of kernels in `program`, which the runtime uses.
/// `inputs` are searched only to say whose kernel is missing.
pub fn check_openmp(
    program: &[u8],
    images: &[(&Target, Bytes)],
    inputs: &[PathBuf],
) -> Result<(), Error> {
    let unreadable = |cause: bundler::Error| Error::Unchecked(cause.to_string());
    let entries = bundler::openmp_entries(program).map_err(unreadable)?;
    if entries.iter().any(|entry| entry.is_displaced) {
        return Err(Error::SharedTable);
    }
    let mut kernels = entries.into_iter().filter(|entry| entry.is_kernel).map(|entry| entry.name);
    let symbols = images.iter().map(|(target, image)| Ok((*target, copies_by_name(image)?)));
    let symbols = symbols.collect::<Result<Vec<_>, Error>>()?;

    let missing = kernels.find_map(|kernel| {
        match symbols.iter().find(|(_, names)| !names.contains_key(&*kernel)) {
            Some((target, _)) => Some((kernel, Some(*target))),
            None => symbols.is_empty().then_some((kernel, None)),
        }
    });
    let Some((kernel, target)) = missing else { return Ok(()) };
    let launches =
        |host: &[u8]| bundler::openmp_kernels(host).is_ok_and(|names| names.contains(&kernel));
    let mut members = inputs.iter().flat_map(|path| archive::members_of(path).unwrap_or_default());
    let origin = members.find(|member| launches(&member.bytes)).map(|member| member.origin);
    Err(Error::missing_kernel(&kernel, target, origin.as_ref()))
}

/// Checks the HIP or CUDA `images` against the kernels that `objects` register.
pub fn check_registered(
    model: Model,
    objects: &[Object],
    images: &[(&Target, Bytes)],
) -> Result<(), Error> {
    let mut launched: Vec<(&Origin, String)> = Vec::new();
    for object in objects {
        launched.extend(object.kernels(model)?.into_iter().map(|kernel| (&object.origin, kernel)));
    }
    for &(target, ref image) in images {
        let mut names = copies_by_name(image)?;
        for (origin, kernel) in &launched {
            // Each unit's static kernel needs its own copy. Template instances share one.
            match names.get_mut(kernel.as_str()) {
                Some(Copies::Shared) => {}
                Some(Copies::OnePerUnit(left @ 1..)) => *left -= 1,
                _ => return Err(Error::missing_kernel(kernel, Some(target), Some(origin))),
            }
        }
    }
    Ok(())
}

enum Copies {
    Shared,
    OnePerUnit(usize),
}

/// The symbols that a runtime can look up.
fn copies_by_name(image: &[u8]) -> Result<HashMap<&str, Copies>, Error> {
    let symbols =
        bundler::definitions(image).map_err(|cause| Error::Unchecked(cause.to_string()))?;
    let mut names = HashMap::with_capacity(symbols.len());
    for symbol in symbols {
        let name = bundler::without_unit_postfix(symbol);
        match names.entry(name).or_insert(Copies::OnePerUnit(0)) {
            copies if name == symbol => *copies = Copies::Shared,
            Copies::OnePerUnit(count) => *count += 1,
            Copies::Shared => {}
        }
    }
    Ok(names)
}
