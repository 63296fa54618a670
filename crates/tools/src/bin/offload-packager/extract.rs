//! Writes out the images that match each description.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use files::Outputs;
use formats::offload_binary::{self, Image};
use offload_tools::archive::{self, Member};

use crate::console::warn;
use crate::description::{Description, EXTENSIONS};

pub(crate) fn run(input: &Path, wanted: &[Description], as_archive: bool) -> Result<()> {
    let in_input = || format!("'{}'", input.display());
    let bytes = files::read(input)?;
    let members = if archive::is_archive(&bytes) {
        archive::read(input, &bytes).with_context(in_input)?
    } else {
        vec![Member { name: PathBuf::new(), data: bytes[..].into() }]
    };
    let place = |member: &Member<'_>| match member.name.as_os_str().is_empty() {
        true => in_input(),
        false => format!("{}: {}", in_input(), archive::in_member(&member.name)),
    };
    let mut runs = Vec::new();
    for member in &members {
        let found = match bundler::offload_binaries(&member.data) {
            Err(bundler::Error::NotElf) => continue,
            found => found.with_context(|| place(member))?,
        };
        runs.extend(found.into_iter().map(|run| (member, run)));
    }
    let mut images = Vec::new();
    for (member, run) in &runs {
        images.extend(offload_binary::read(run).with_context(|| place(member))?);
    }

    if wanted.is_empty() {
        warn("nothing is extracted without --image; an empty --image= matches all");
    }
    let mut outputs = Outputs::default();
    for description in wanted {
        let matching = images.iter().filter(|image| description.matches(image)).enumerate();
        let named = |(number, image)| member(input, number, image);
        add(&mut outputs, description, &matching.map(named).collect::<Vec<_>>(), as_archive)?;
    }
    Ok(outputs.finish()?)
}

fn add(
    outputs: &mut Outputs,
    Description { text, file, .. }: &Description,
    matching: &[Member<'_>],
    as_archive: bool,
) -> Result<()> {
    match (file, matching) {
        (None, _) if as_archive => bail!("--image={text} needs file= to name the archive"),
        // LLVM's tools succeed here, and scripts then look whether the file exists.
        (_, []) => warn(&format!("no image matches --image={text}")),
        (Some(path), _) if as_archive => outputs.add(path, &archive::write(matching)?)?,
        (Some(path), [earlier @ .., last]) => {
            if !earlier.is_empty() {
                warn(&format!("{} images match --image={text}; the last is taken", matching.len()));
            }
            outputs.add(path, &last.data)?;
        }
        (None, _) => matching.iter().try_for_each(|image| outputs.add(&image.name, &image.data))?,
    }
    Ok(())
}

/// Names an image as LLVM does, except that the name never leads into another directory.
fn member<'a>(input: &Path, number: usize, image: &Image<'a>) -> Member<'a> {
    let known = EXTENSIONS.iter().find(|(_, kind)| *kind == image.kind);
    let extension = known.map_or("", |(extension, _)| extension);
    let mut name = input.file_stem().unwrap_or_default().to_owned();
    let suffix = format!("-{}-{}.{number}.{extension}", image.triple(), image.arch());
    name.push(suffix.replace('/', "_"));
    Member { name: name.into(), data: image.data.into() }
}
