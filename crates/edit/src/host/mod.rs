//! Edits the device code in an ELF object, program or library.
//!
//! `sites` finds the units and the records that register them, and `editor` edits each. `write` has
//! `placement` give the results their addresses, and `segments` take a linked file's freed pages out.

mod addresses;
mod annex;
mod code;
mod data;
mod editor;
mod holes;
mod loads;
mod names;
mod offsets;
mod one_run;
mod order;
mod pieces;
mod pins;
mod placement;
mod pointers;
mod segments;
mod sites;
mod spare;
mod sycl_data;
mod sycl_entries;
mod sycl_index;
mod table_room;
mod tables;
mod write;
mod zeros;

use anyhow::{Context, Result, bail, ensure};
use formats::container;
use formats::elf::File;
use rayon::prelude::*;

use self::addresses::Host;
use self::annex::Annex;
use self::data::Build;
use self::editor::Editor;
use self::pieces::Outcome;
use self::pins::Pins;
use self::pointers::Pointers;
use self::sites::Site;
use self::spare::Spare;
use crate::elf::Rewrite;
use crate::input::Input;
use crate::unit::check_coverage;
use crate::{Change, Edited};

pub(crate) fn edit(input: Input<'_>) -> Result<Edited> {
    let other = input.other.map(Host::read).transpose().context("cannot read the other build")?;
    let Some(host) = Host::read(input.bytes)? else {
        let is_hidden = File::parse(input.bytes)?.sections.is_empty()
            && container::searcher(&[]).is_match(&input.bytes[..]);
        ensure!(!is_hidden, "cannot edit a file without section headers");
        ensure!(
            other.flatten().is_none(),
            "the units differ: only the other build has device code"
        );
        return Ok(Edited::default());
    };
    let pointers = Pointers::read(&host)?;
    let sites = sites::find(&host, &pointers)?;
    if !input.request.keep.is_empty() && sites::has_emptied_unit(&host, &sites) {
        check_coverage(&[], &[], input.request, || "a bundle".into())?;
    }
    let pins = match input.is_output {
        true => Pins::default(),
        false => pins::find(&host, &pointers, &sites, input.request),
    };

    let other = other
        .map(|it| it.context("the units differ: the other build has no device code"))
        .transpose()?;
    let other = other.map(|it| Other::read(it, &host, &sites)).transpose()?;

    let own = Build { host: &host, pointers: &pointers };
    let editor = Editor { own, pins: &pins, request: input.request };
    let edit = |number: usize, annex: &mut Annex| {
        let other = other.as_ref().map(|it| it.site(number));
        editor.edit(&sites[number], other, annex, &format!("bundle {number}"))
    };
    // Only tables of records can need the annex, whose layout must not depend on the threads.
    let (tables, others): (Vec<_>, Vec<_>) =
        (0..sites.len()).partition(|&it| sites[it].records().next().is_some());
    let others = others.into_par_iter().with_max_len(1).map(|it| edit(it, &mut Annex::default()));
    let mut annex = match other.is_some() && !tables.is_empty() {
        true => Annex::at(Spare::of(&host, &Rewrite::new(host.bytes, &host.file)?)?.start),
        false => Annex::default(),
    };
    let mut all = Outcome::default();
    let tables = tables.into_iter().map(|it| edit(it, &mut annex));
    for outcome in others.collect::<Vec<_>>().into_iter().chain(tables) {
        all.add(outcome?);
    }
    let mut findings = std::mem::take(&mut all.findings);
    host.record_code(&mut findings);
    if host.is_linked && input.is_output {
        loads::check(&host, &Rewrite::new(host.bytes, &host.file)?)?;
    }
    if !all.is_changed {
        return Ok(Edited { change: Change::None, findings });
    }
    if placement::has_bytes_left_behind(&host) {
        findings.note("the bytes that an earlier edit left behind stay as they are; edit the original file to change them too");
    }
    let packed = all.packed_size(input.bytes.len() as u64);
    let written = write::write(own, all, annex, &mut findings)?;
    if !input.request.moves_containers && written.size() > packed + (packed / 20).max(1 << 20) {
        findings.note("--move-containers would give a smaller file; --dry-run shows by how much");
    }
    Ok(Edited { change: Change::Rewritten(written), findings })
}

/// The build whose images are added.
struct Other<'a> {
    host: Host<'a>,
    pointers: Pointers,
    /// In the order of the own build's.
    sites: Vec<Site>,
}

impl<'a> Other<'a> {
    /// Fails unless it can be a build of the same sources as `own`.
    fn read(host: Host<'a>, own: &Host<'_>, own_sites: &[Site]) -> Result<Self> {
        let found = Pointers::read(&host).and_then(|it| Ok((sites::find(&host, &it)?, it)));
        let (sites, pointers) = found.context("cannot read the other build")?;
        let (ours, theirs) = (own_sites.len(), sites.len());
        ensure!(
            ours == theirs,
            "the units differ: this build has {ours}, and the other has {theirs}"
        );
        // An object's images may still have to be linked.
        ensure!(
            own.is_linked == host.is_linked,
            "the units differ: only one of the builds is linked"
        );
        // Bitcode does not tell its templates' kernels from their functions, but its host does.
        let is_same =
            own.is_linked || bundler::hip_kernels(own.bytes)? == bundler::hip_kernels(host.bytes)?;
        ensure!(is_same, "the kernels differ: the two builds register other ones");
        let [ours, theirs] = [own, &host].map(names::unique_ids);
        if let Some(id) = ours.symmetric_difference(&theirs).next() {
            bail!(
                "the variables differ: only one build has '{}'; such a name depends on the unit's ID, which offload-cc's -cuid= sets",
                id.escape_ascii()
            );
        }
        // An edit may have moved containers past each other, but never their records.
        let mut theirs = sites;
        theirs.sort_by_key(Site::first_record);
        let mut own = Vec::from_iter(0..own_sites.len());
        own.sort_by_key(|&it| own_sites[it].first_record());
        let mut paired = Vec::from_iter(own.into_iter().zip(theirs));
        paired.sort_by_key(|(number, _)| *number);
        Ok(Self { host, pointers, sites: paired.into_iter().map(|(_, it)| it).collect() })
    }

    fn site(&self, number: usize) -> (Build<'_>, &Site) {
        (Build { host: &self.host, pointers: &self.pointers }, &self.sites[number])
    }
}
