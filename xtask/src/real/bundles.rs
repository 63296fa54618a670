//! HIP's device images in objects and libraries, read with none of the code under test.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use goblin::elf::Elf;

const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";

/// The code objects of one source, by target ID. There is at least one, and none is empty.
pub(super) type Bundle = BTreeMap<String, Vec<u8>>;

/// The bundles of a file's `.hip_fatbin` section. A source without device code has no such section.
pub fn read(path: &Path) -> Result<Vec<Bundle>> {
    let bundles = fs::read(path).map_err(Into::into).and_then(|file| of_file(&file));
    bundles.with_context(|| format!("cannot read the device images of {}", path.display()))
}

/// How many of the symbols that an ELF file defines have such a name.
pub(super) fn count_symbols(file: &[u8], is_wanted: impl Fn(&str) -> bool) -> Result<usize> {
    let elf = Elf::parse(file)?;
    let defined = elf.syms.iter().filter(|symbol| symbol.st_shndx != 0);
    let names = defined.filter_map(|symbol| elf.strtab.get_at(symbol.st_name));
    Ok(names.filter(|name| is_wanted(name)).count())
}

pub(super) fn count_kernels(bundle: &Bundle) -> Result<usize> {
    bundle.values().map(|image| count_symbols(image, |name| name.ends_with(".kd"))).sum()
}

fn of_file(file: &[u8]) -> Result<Vec<Bundle>> {
    let elf = Elf::parse(file)?;
    let mut headers = elf.section_headers.iter();
    let header = headers.find(|it| elf.shdr_strtab.get_at(it.sh_name) == Some(".hip_fatbin"));
    let Some(header) = header else { return Ok(Vec::new()) };

    let mut rest = part(file, header.sh_offset.try_into()?, header.sh_size.try_into()?)?;
    let mut bundles = Vec::new();
    // The linker pads between bundles with zeros.
    while let Some(start) = rest.iter().position(|&byte| byte != 0) {
        let (bundle, length) = first_bundle(&rest[start..])?;
        bundles.push(bundle);
        rest = &rest[start + length..];
    }
    ensure!(!bundles.is_empty(), "its .hip_fatbin section holds no bundle");
    Ok(bundles)
}

/// The bundle that `bytes` start with, and its length.
fn first_bundle(bytes: &[u8]) -> Result<(Bundle, usize)> {
    ensure!(bytes.starts_with(MAGIC), "there is something other than a plain bundle");
    let word = |at| anyhow::Ok(usize::from_le_bytes(part(bytes, at, 8)?.try_into()?));
    let (mut bundle, mut entry, mut length) = (Bundle::new(), MAGIC.len() + 8, 0);
    for _ in 0..word(MAGIC.len())? {
        let (offset, size) = (word(entry)?, word(entry + 8)?);
        let id = str::from_utf8(part(bytes, entry + 24, word(entry + 16)?)?)?;
        let image = part(bytes, offset, size)?;
        if let Some((_, target)) = id.split_once("-amdhsa--") {
            ensure!(!image.is_empty(), "the image for {target} is empty");
            ensure!(
                bundle.insert(target.into(), image.into()).is_none(),
                "{target} is there twice"
            );
        }
        entry += 24 + id.len();
        length = length.max(offset + size).max(entry);
    }
    ensure!(!bundle.is_empty(), "a bundle holds no device image");
    Ok((bundle, length))
}

fn part(bytes: &[u8], offset: usize, size: usize) -> Result<&[u8]> {
    bytes.get(offset..).and_then(|rest| rest.get(..size)).context("it is cut short")
}
