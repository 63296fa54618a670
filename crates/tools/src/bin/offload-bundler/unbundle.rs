//! Takes a bundle, or an archive of them, apart: one output for each target.

use std::borrow::Cow;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use offload_tools::archive::{self, Member};

use crate::args::{Args, FileType};
use crate::read::Bundle;
use crate::target::{Target, check_conflicts};

/// Each target gets the entry that suits it best.
pub(crate) fn file<'a>(
    args: &Args,
    targets: &[Target<'_>],
    bytes: &'a [u8],
    bundle: &'a Bundle<'_>,
) -> Result<Vec<Cow<'a, [u8]>>> {
    let entries = bundle.entries()?;
    let best_for = |wanted| {
        let fit = |id| Target::new(id).fit(wanted, args.hip_openmp_compatible);
        // Reversed, because `max_by_key` takes the last of equal entries and we want the first.
        let fitting = entries.iter().rev().filter_map(|entry| Some((fit(entry.id)?, entry)));
        fitting.max_by_key(|&(fit, _)| fit).map(|(_, entry)| entry)
    };
    let chosen: Vec<_> = targets.iter().map(best_for).collect();
    let found = entries.iter().map(|entry| entry.id.to_owned()).collect();
    check_missing(args, targets, chosen.iter().map(Option::is_some), found)?;

    // Clang unbundles every input of a link, and most are plain host files.
    let is_plain = chosen.iter().all(Option::is_none);
    let output = |(target, entry): (&Target<'_>, _)| match entry {
        Some(entry) => bundle.contents(entry),
        None if is_plain && target.is_host() => Ok(bytes.into()),
        None => Ok(Cow::default()),
    };
    targets.iter().zip(chosen).map(output).collect()
}

/// Each target gets an archive of all entries that suit it.
pub(crate) fn archive(
    args: &Args,
    targets: &[Target<'_>],
    path: &Path,
    bytes: &[u8],
) -> Result<Vec<Cow<'static, [u8]>>> {
    let mut archives: Vec<Vec<Member<'_>>> = targets.iter().map(|_| Vec::new()).collect();
    let mut found = Vec::new();
    let mut share_out = |member: &Member<'_>| -> Result<()> {
        let bundle = Bundle::new(&member.data, FileType::O)?;
        let entries = bundle.entries()?;
        let ids: Vec<_> = entries.iter().map(|entry| Target::new(entry.id)).collect();
        if args.check_input_archive {
            check_conflicts(&ids)?;
        }
        for (entry, id) in entries.iter().zip(&ids) {
            found.push(entry.id.to_owned());
            for (wanted, archive) in targets.iter().zip(&mut archives) {
                if id.fit(wanted, args.hip_openmp_compatible).is_some() {
                    let data = bundle.contents(entry)?.into_owned().into();
                    archive.push(Member { name: member_name(&member.name, id), data });
                }
            }
        }
        Ok(())
    };
    let members = archive::read(path, bytes)?;
    formats::bundle::check_expansion(members.iter().map(|member| &*member.data))?;
    for member in members {
        share_out(&member).with_context(|| archive::in_member(&member.name))?;
    }
    check_missing(args, targets, archives.iter().map(|members| !members.is_empty()), found)?;
    archives.iter().map(|members| archive::write(members).map(Cow::from)).collect()
}

/// LLVM's name for an entry of the member `bundle`, which has the stem twice.
fn member_name(bundle: &Path, entry: &Target<'_>) -> PathBuf {
    let stem = bundle.file_stem().unwrap_or_default();
    let extension = match entry.target_id {
        id if id.starts_with("gfx") => Some("bc".as_ref()),
        id if id.starts_with("sm_") => Some("cubin".as_ref()),
        _ => bundle.extension(),
    };
    let id = entry.id.replace(':', "_");
    let name = [stem, "-".as_ref(), id.as_ref(), stem].into_iter();
    name.chain(extension.into_iter().flat_map(|it| [".".as_ref(), it])).collect::<OsString>().into()
}

fn check_missing(
    args: &Args,
    targets: &[Target<'_>],
    is_served: impl Iterator<Item = bool>,
    mut found: Vec<String>,
) -> Result<()> {
    let unserved = targets.iter().zip(is_served).filter(|(_, is_served)| !is_served);
    let missing = unserved.map(|(target, _)| target.id).collect::<Vec<_>>().join(", ");
    if missing.is_empty() || args.allow_missing_bundles {
        return Ok(());
    }
    found.sort();
    found.dedup();
    match found.join(", ").as_str() {
        "" => bail!("no entry for {missing}; it holds no bundle of this -type"),
        found => bail!("no entry for {missing}; it has {found}"),
    }
}
