//! Writes the results. None takes its name before all have been written and read back.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use edit::Change;
use files::Draft;

use crate::plan::{Item, Plan, inode};

/// Returns notes for the user.
pub(crate) fn write(plan: &Plan, destination: &Path) -> Result<Vec<String>> {
    let is_a_directorys = destination.as_os_str().as_encoded_bytes().ends_with(b"/");
    ensure!(
        plan.root.is_dir() || !is_a_directorys,
        "'{}' is the name of a directory",
        destination.display()
    );
    // A link is kept, and the file that it names is written.
    let unmade = fs::read_link(destination)
        .map_or(destination.into(), |it| destination.with_file_name("").join(it));
    let destination = &fs::canonicalize(destination).unwrap_or(unmade);
    let cannot = || format!("cannot write '{}'", destination.display());
    if *destination == plan.root {
        return replace(plan);
    }
    if !plan.root.is_dir() {
        ensure!(
            destination.is_file() || !destination.exists(),
            "'{}' is not a regular file",
            destination.display()
        );
        return carry_out(plan, destination, |_| true).map(|()| Vec::new());
    }
    fs::create_dir(destination).with_context(cannot)?;
    let written = carry_out(plan, destination, |_| true);
    if written.is_err() {
        fs::remove_dir_all(destination).with_context(cannot)?;
    }
    written.map(|()| Vec::new())
}

pub(crate) fn replace(plan: &Plan) -> Result<Vec<String>> {
    let is_affected = |item: &Item| item.is_new || !matches!(plan.change(item), Change::None);
    carry_out(plan, &plan.root, is_affected)?;
    let rewritten =
        plan.items.iter().filter(|it| matches!(it.1.edited.change, Change::Rewritten(_)));
    let shared = rewritten.filter(|(_, item)| {
        let here = plan.items.values().filter(|it| inode(&it.metadata) == inode(&item.metadata));
        item.metadata.nlink() > here.count() as u64
    });
    Ok(shared
        .map(|(_, it)| {
            format!(
                "'{}' had hard links elsewhere, which keep the old contents",
                it.source.display()
            )
        })
        .collect())
}

/// Puts the items that are `wanted` below `root`.
fn carry_out(plan: &Plan, root: &Path, is_wanted: impl Fn(&Item) -> bool) -> Result<()> {
    let path_of = |name: &Path| PathBuf::from_iter(root.components().chain(name.components()));
    let wanted = plan.items.iter().filter(|(_, item)| is_wanted(item));
    let (removed, kept): (Vec<_>, Vec<_>) = wanted
        .map(|(name, item)| (path_of(name), item))
        .partition(|it| matches!(plan.change(it.1), Change::Removed));
    let cannot = |path: &Path| format!("cannot write '{}'", path.display());

    let mut drafts = Vec::new();
    for (path, item) in &kept {
        let kind = item.metadata.file_type();
        ensure!(
            kind.is_dir() || kind.is_file() || kind.is_symlink(),
            "cannot copy the special file '{}'",
            item.source.display()
        );
        if kind.is_dir() {
            fs::create_dir_all(path).with_context(|| cannot(path))?;
        } else if kind.is_file() && item.twin.is_none() {
            drafts.push(draft(item, path, root == plan.root)?);
        }
    }
    drafts.into_iter().try_for_each(Draft::deliver)?;

    // Backwards, since a directory may be read-only.
    for (path, item) in kept.iter().rev() {
        let finished = match &item.twin {
            Some(first) => tempfile::Builder::new()
                .make_in(path.with_file_name(""), |place| fs::hard_link(path_of(first), place))
                .and_then(|link| Ok(link.persist(path)?)),
            None if item.metadata.is_symlink() => {
                let depth = path.components().count() - root.components().count() - 1;
                link_text(item, depth).and_then(|target| symlink(target, path))
            }
            None if item.metadata.is_dir() => {
                fs::set_permissions(path, item.metadata.permissions())
            }
            None => Ok(()),
        };
        finished.with_context(|| cannot(path))?;
    }
    for (path, _) in removed.iter().filter(|(_, item)| root == plan.root && !item.is_new) {
        fs::remove_file(path).with_context(|| format!("cannot remove '{}'", path.display()))?;
    }
    Ok(())
}

/// For a link that is `depth` directories down. One that leaves the input and comes back into it
/// would miss the output, so it becomes a direct one.
fn link_text(item: &Item, depth: usize) -> io::Result<PathBuf> {
    let old = fs::read_link(&item.source)?;
    let ups = old.components().filter(|&it| it == Component::ParentDir).count();
    Ok(match item.target.as_ref().filter(|_| old.is_absolute() || ups > depth) {
        Some(target) => PathBuf::from_iter(vec![".."; depth]).join(".").join(target),
        None => old,
    })
}

fn draft(item: &Item, path: &Path, is_in_place: bool) -> Result<Draft> {
    let draft = match &item.edited.change {
        Change::Rewritten(contents) => {
            let draft = Draft::new(path, &contents.parts())?;
            edit::check(&files::read(draft.place())?, &item.edited.findings)?;
            draft
        }
        _ => Draft::new(path, &[&files::read(&item.source)?])?,
    };
    let (place, metadata) = (draft.place(), &item.metadata);
    if is_in_place && !item.is_new {
        chown(place, Some(metadata.uid()), Some(metadata.gid()))
            .with_context(|| format!("cannot keep the owner of '{}'", path.display()))?;
        // The only other copy is about to go.
        File::open(place)?.sync_all()?;
    }
    // As with cp, a copy does not get to run as its new owner.
    let own = place.metadata()?;
    let mask =
        if (own.uid(), own.gid()) == (metadata.uid(), metadata.gid()) { 0o7777 } else { 0o1777 };
    fs::set_permissions(place, Permissions::from_mode(metadata.mode() & mask))?;
    Ok(draft)
}
