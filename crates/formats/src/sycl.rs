//! The files that DPC++'s `sycl-post-link` writes beside its device modules.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::Error;

/// Properties of one kind that the SYCL runtime needs about an image.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PropertySet {
    /// For example `SYCL/specialization constants`.
    pub name: String,
    /// In the order of the file.
    pub properties: Vec<Property>,
}

/// One named value of a [`PropertySet`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Property {
    /// A fixed key, or the name of a kernel, constant or variable.
    pub name: String,
    /// What the runtime gets.
    pub value: Value,
}

/// The value of a [`Property`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Value {
    /// Type 1.
    Number(u32),
    /// Type 2, with its leading 64-bit count of bits, which the runtime reads too.
    Bytes(Vec<u8>),
}

/// The files of one device image.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Row {
    /// The module.
    pub code: PathBuf,
    /// Its property sets; see [`read_properties`].
    pub properties: PathBuf,
    /// The names of its kernels, one a line.
    pub symbols: PathBuf,
}

/// Reads a `.prop` file: `[set]` lines, each followed by `name=type|value` lines.
pub fn read_properties(text: &str) -> Result<Vec<PropertySet>, Error> {
    let mut sets = Vec::<PropertySet>::new();
    for (offset, line) in lines(text.as_bytes()) {
        let line = &text[offset as usize..][..line.len()];
        let expected = |what| Error::Expected { what, offset };
        if let Some(name) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            sets.push(PropertySet { name: name.to_owned(), properties: Vec::new() });
        } else {
            let set = sets.last_mut().ok_or(expected("a property set's `[name]`"))?;
            let property = read_property(line);
            set.properties.push(property.ok_or(expected("`name=1|number` or `name=2|bytes`"))?);
        }
    }
    Ok(sets)
}

fn read_property(line: &str) -> Option<Property> {
    let (name, value) = line.rsplit_once('=')?;
    let value = match value.split_once('|')? {
        ("1", number) => Value::Number(number.parse().ok()?),
        ("2", digits) => Value::Bytes(decode_bytes(digits)?),
        _ => return None,
    };
    Some(Property { name: name.to_owned(), value })
}

/// Base64's alphabet, but with the least significant digit first and no padding.
fn decode_bytes(digits: &str) -> Option<Vec<u8>> {
    const ALPHABET: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let mut bytes = Vec::new();
    for group in digits.as_bytes().chunks(4) {
        let mut bits = 0;
        for &digit in group.iter().rev() {
            bits = bits << 6 | ALPHABET.find(char::from(digit))?;
        }
        bytes.extend(&bits.to_le_bytes()[..group.len() * 6 / 8]);
    }
    Some(bytes)
}

/// Reads the table that lists the files of each image.
pub fn read_table(bytes: &[u8]) -> Result<Vec<Row>, Error> {
    let mut lines = lines(bytes);
    if !matches!(lines.next(), Some((_, b"[Code|Properties|Symbols]"))) {
        return Err(Error::Expected { what: "`[Code|Properties|Symbols]`", offset: 0 });
    }
    let row = |(offset, line): (u64, &[u8])| {
        let paths = line.split(|&byte| byte == b'|').map(|path| OsStr::from_bytes(path).into());
        let [code, properties, symbols] = <[PathBuf; 3]>::try_from(paths.collect::<Vec<_>>())
            .map_err(|_| Error::Expected { what: "three paths with `|` between them", offset })?;
        Ok(Row { code, properties, symbols })
    };
    lines.map(row).collect()
}

/// The lines that are not empty, with their offsets.
fn lines(bytes: &[u8]) -> impl Iterator<Item = (u64, &[u8])> {
    let lines = bytes.split(|&byte| byte == b'\n').filter(|line| !line.is_empty());
    lines.map(|line| ((line.as_ptr().addr() - bytes.as_ptr().addr()) as u64, line))
}
