//! Edits the files in a Python wheel or another zip file, and corrects the wheel's `RECORD`.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Cursor, Read, Write};

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use files::Bytes;
use ring::digest::{Context as Digest, SHA256};
use zip::{ZipArchive, ZipWriter};

use crate::input::Input;
use crate::{Change, Edited, Findings, Rope};

pub(crate) const MAGIC: &[u8] = b"PK\x03\x04";

/// The most that one zip file may unpack to.
const MAX_UNPACKED: u128 = 64 << 30;
const LARGEST_IN_MEMORY: u64 = 1 << 20;

type Zip = ZipArchive<Cursor<Bytes>>;

/// The members that are new or changed, and `None` for those that go.
type Changes = BTreeMap<String, Option<Rope>>;

pub(crate) fn edit(input: Input<'_>) -> Result<Edited> {
    let mut own = open(input.bytes)?;
    let mut other = input.other.map(open).transpose().context("cannot read the other build")?;
    let mut names = names_in(&mut own)?;
    if let Some(other) = &mut other {
        // These two directories have the wheel's version in their names, which may name its GPU.
        let top = |name: &str| name.split('/').next().unwrap_or_default().to_owned();
        let mut added = names_in(other)?;
        added.retain(|it| own.index_for_name(it).is_none() && !top(it).ends_with(".dist-info"));
        let is_foreign =
            |it: &String| it.ends_with(".data") && !names.iter().any(|own| top(own) == *it);
        if let Some(directory) = added.iter().map(|it| top(it)).find(is_foreign) {
            bail!("cannot merge a wheel with a '{directory}' that this one lacks");
        }
        names.extend(added);
    }

    let (mut findings, mut changes) = (Findings::default(), Changes::new());
    for name in &names {
        let theirs = other.as_mut().map_or(Ok(None), |zip| unpack(zip, name))?;
        let ours = unpack(&mut own, name)?;
        let Some(bytes) = ours.as_ref().or(theirs.as_ref()) else { continue };
        let other = ours.as_ref().and(theirs.as_ref());
        let (depth, is_lacked) = (input.depth + 1, input.other.is_some() && other.is_none());
        let member = Input { bytes, other, depth, is_collected: true, is_lacked, ..input };
        let edited = member.edit_member().with_context(|| format!("in '{name}'"))?;
        let is_in = [ours.is_some(), theirs.is_some()];
        findings.add_file(name, &is_in[..1 + usize::from(input.other.is_some())], edited.findings);
        match edited.change {
            Change::None if ours.is_some() => None,
            Change::None => changes.insert(name.clone(), Some(bytes.clone().into())),
            Change::Rewritten(contents) => changes.insert(name.clone(), Some(contents)),
            Change::Removed => changes.insert(name.clone(), None),
        };
    }
    findings.check_loose_files(input.request)?;
    if changes.is_empty() {
        return Ok(Edited { change: Change::None, findings });
    }

    ensure!(
        count_members(&own, input.bytes) == own.len(),
        "cannot edit a zip file that has two members of one name"
    );
    let is_signed = names.iter().any(|it| it.contains(".dist-info/RECORD."));
    ensure!(!is_signed, "cannot edit a wheel whose RECORD is signed");
    let is_record =
        |it: &&String| it.ends_with(".dist-info/RECORD") && it.matches('/').count() == 1;
    if let Some(name) = names.iter().find(is_record)
        && let Some(record) = unpack(&mut own, name)?
    {
        let record = str::from_utf8(&record).context("its RECORD is not UTF-8")?;
        changes.insert(name.clone(), Some(corrected(record, &changes).into()));
    }
    let written = write(&names, &changes, own, other).context("cannot write a temporary file")?;
    Ok(Edited { change: Change::Rewritten(written.into()), findings })
}

fn open(bytes: &Bytes) -> Result<Zip> {
    ZipArchive::new(Cursor::new(bytes.clone())).context("damaged zip file")
}

/// The zip crate keeps only the last member of each name, so this counts the directory's records.
fn count_members(zip: &Zip, bytes: &[u8]) -> usize {
    const FIXED_SIZE: usize = 46;
    let mut rest = bytes.get(zip.central_directory_start() as usize..).unwrap_or_default();
    let records = std::iter::from_fn(|| {
        let record = rest.get(..FIXED_SIZE).filter(|it| it.starts_with(b"PK\x01\x02"))?;
        // Those of its name, its extra fields and its comment.
        let sizes =
            record[28..34].as_chunks().0.iter().map(|it| usize::from(u16::from_le_bytes(*it)));
        rest = rest.get(FIXED_SIZE + sizes.sum::<usize>()..)?;
        Some(())
    });
    records.count()
}

fn names_in(zip: &mut Zip) -> Result<Vec<String>> {
    let (mut names, mut size) = (Vec::new(), 0);
    for index in 0..zip.len() {
        let member = zip.by_index_raw(index).context("damaged zip file")?;
        names.push(
            String::from_utf8(member.name_raw().into()).context("a member's name is not UTF-8")?,
        );
        size += u128::from(member.size());
    }
    ensure!(size <= MAX_UNPACKED, "it holds more than the limit of {} GiB", MAX_UNPACKED >> 30);
    Ok(names)
}

fn unpack(zip: &mut Zip, name: &str) -> Result<Option<Bytes>> {
    let Some(index) = zip.index_for_name(name) else { return Ok(None) };
    let mut read = || -> io::Result<Bytes> {
        let member = zip.by_index(index)?;
        // The checksum is compared only when the end has been read.
        let size = member.size();
        let mut member = member.take(size + 1);
        if size <= LARGEST_IN_MEMORY {
            let mut bytes = Vec::new();
            return member.read_to_end(&mut bytes).map(|_| bytes.into());
        }
        let mut file = tempfile::tempfile()?;
        io::copy(&mut member, &mut file)?;
        files::map(&file)
    };
    read().map(Some).with_context(|| format!("cannot unpack '{name}'"))
}

/// Each line of a `RECORD` has a path, a hash and a size, as CSV.
fn corrected(record: &str, changes: &Changes) -> String {
    let path_in = |line: &str| {
        let path = line.rsplitn(3, ',').last().unwrap_or_default();
        let quoted = path.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
        quoted.map_or(path.into(), |it| it.replace("\"\"", "\""))
    };
    let new = changes.iter().filter_map(|(path, contents)| {
        let (contents, mut digest) = (contents.as_ref()?, Digest::new(&SHA256));
        contents.parts().iter().for_each(|part| digest.update(part));
        let quote = if path.contains([',', '"']) { "\"" } else { "" };
        let (path, hash) = (path.replace('"', "\"\""), URL_SAFE_NO_PAD.encode(digest.finish()));
        Some(format!("{quote}{path}{quote},sha256={hash},{}\n", contents.size()))
    });
    let old = record.lines().filter(|it| !it.is_empty() && !changes.contains_key(&path_in(it)));
    new.chain(old.map(|line| format!("{line}\n"))).collect()
}

fn write(
    names: &[String],
    changes: &Changes,
    mut own: Zip,
    mut other: Option<Zip>,
) -> Result<Bytes> {
    let mut out = ZipWriter::new(BufWriter::new(tempfile::tempfile()?));
    out.set_raw_comment(own.comment().into())?;
    for name in names {
        let source =
            other.as_mut().filter(|_| own.index_for_name(name).is_none()).unwrap_or(&mut own);
        let index = source.index_for_name(name).context("a member has gone")?;
        let member = source.by_index_raw(index)?;
        match changes.get(name) {
            None => out.raw_copy_file(member)?,
            Some(None) => {}
            Some(Some(contents)) => {
                out.start_file(name, member.options().large_file(contents.size() >= 1 << 31))?;
                contents.parts().iter().try_for_each(|part| out.write_all(part))?;
            }
        }
    }
    Ok(files::map(&out.finish()?.into_inner()?)?)
}
