//! Edits the members of a static library, and corrects its index.

use anyhow::{Context, Result, bail, ensure};
use files::Bytes;
use formats::archive::{self, Member};
use goblin::archive::{MAGIC, SIZEOF_HEADER};
use rayon::prelude::*;

use crate::input::Input;
use crate::{Change, Edited, Findings, Rope};

/// Where a member's header states its size, in ten digits.
const SIZE_FIELD: usize = 48;

pub(crate) fn edit(input: Input<'_>) -> Result<Edited> {
    let own = members(input.bytes)?;
    let others = input.other.map(members).transpose().context("cannot read the other build")?;
    if let Some(others) = &others {
        let is_same = own.iter().map(|it| it.name).eq(others.iter().map(|it| it.name));
        ensure!(is_same, "the units differ: the two archives have other members, or another order");
    }
    let edited = own.par_iter().enumerate().map(|(number, member)| {
        let data = |file: &Bytes, it: &Member<'_>| file.slice_ref(it.data.unwrap_or_default());
        let other = input.other.zip(others.as_ref()).map(|(file, all)| data(file, &all[number]));
        let (bytes, other) = (&data(input.bytes, member), other.as_ref());
        let inner = Input {
            bytes,
            other,
            depth: input.depth + 1,
            is_collected: false,
            is_lacked: false,
            ..input
        };
        let name = || String::from_utf8_lossy(member.name.unwrap_or_default());
        inner.edit_member().with_context(|| format!("in '{}'", name()))
    });

    let (mut findings, mut edits) = (Findings::default(), Vec::new());
    for (member, edited) in own.iter().zip(edited.collect::<Vec<_>>()) {
        let Edited { change, findings: found } = edited?;
        findings.add(found);
        let Change::Rewritten(contents) = change else { continue };
        let header = &input.bytes[member.header..][..SIZEOF_HEADER];
        let is_bsd = header.starts_with(b"#1/") || !header[..16].contains(&b'/');
        ensure!(!is_bsd, "cannot edit an archive in BSD's format");
        let size = format!("{:<10}`\n", contents.size());
        ensure!(
            SIZE_FIELD + size.len() == SIZEOF_HEADER,
            "a member would be too large for an archive"
        );
        let mut stored = Rope::from([&header[..SIZE_FIELD], size.as_bytes()].concat());
        stored.append(contents);
        stored.push(&b"\n"[..stored.size() as usize % 2]);
        let end = member.header + SIZEOF_HEADER + member.data.unwrap_or_default().len();
        let end = end.next_multiple_of(2).min(input.bytes.len());
        edits.push((member.header as u64..end as u64, stored));
    }

    let index = archive::index(input.bytes);
    for (symbol, header) in &index {
        let number = own.binary_search_by_key(header, |it| it.header).ok();
        findings.record([*symbol, &number.context("its index is damaged")?.to_le_bytes()]);
    }
    if edits.is_empty() {
        return Ok(Edited { change: Change::None, findings });
    }
    let (spliced, moves) = Rope::from(input.bytes.clone()).splice(edits)?;
    let width = if input.bytes[MAGIC.len()..].starts_with(b"/SYM64/") { 8 } else { 4 };
    let mut offsets = Vec::new();
    for (_, header) in index {
        let offset = moves.follow(header as u64);
        ensure!(
            width == 8 || offset <= u32::MAX.into(),
            "its index cannot describe more than 4 GiB"
        );
        offsets.extend(&offset.to_be_bytes()[8 - width..]);
    }
    let start = (MAGIC.len() + SIZEOF_HEADER + width) as u64;
    Ok(Edited {
        change: Change::Rewritten(spliced.patch(vec![(start, offsets.into())])?),
        findings,
    })
}

fn members(bytes: &Bytes) -> Result<Vec<Member<'_>>> {
    ensure!(archive::is_archive(bytes), "it is no archive");
    ensure!(!archive::is_thin(bytes), "cannot edit a thin archive; edit the files that it names");
    let whole = archive::members(bytes).map(|member| match member.damage {
        Some(damage) => bail!(damage),
        None => Ok(member),
    });
    whole.collect()
}
