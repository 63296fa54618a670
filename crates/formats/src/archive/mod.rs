//! Static libraries in the `ar` format. They are written in GNU's variant of it.

mod read;

use std::io::{self, Write};

use goblin::archive::{MAGIC, SIZEOF_HEADER};
#[doc(hidden)]
pub use read::{Member, index, is_archive, is_thin, members};

/// Writes `members`, each a name and its contents. Names may repeat. There is no index, which
/// linkers do without under `--whole-archive`.
pub fn write(out: impl Write, members: &[(&[u8], &[u8])]) -> io::Result<()> {
    write_indexed(out, members, &[])
}

/// Like [`write()`], with an index of `symbols`: each a name and the position in `members` of the
/// one that defines it.
pub fn write_indexed(
    out: impl Write,
    members: &[(&[u8], &[u8])],
    symbols: &[(&str, usize)],
) -> io::Result<()> {
    let symbols = Vec::from_iter(symbols.iter().map(|&(name, at)| (name.as_bytes(), at)));
    write_with_index(out, members, Some(&symbols[..]).filter(|it| !it.is_empty()))
}

/// The same for symbols whose names need not be UTF-8. GNU ld needs an index even if it is empty.
#[doc(hidden)]
pub fn write_with_index(
    mut out: impl Write,
    members: &[(&[u8], &[u8])],
    symbols: Option<&[(&[u8], usize)]>,
) -> io::Result<()> {
    let mut names = Vec::new();
    let mut offsets = Vec::new();
    for (name, _) in members {
        offsets.push(names.len());
        // These two end a name in the table.
        names.extend(name.iter().map(|&byte| if b"/\n".contains(&byte) { b'_' } else { byte }));
        names.extend(b"/\n");
    }
    out.write_all(MAGIC)?;
    if let Some(symbols) = symbols {
        write_member(&mut out, "/", &index_of(members, symbols, names.len())?)?;
    }
    if !members.is_empty() {
        write_member(&mut out, "//", &names)?;
    }
    for ((_, data), offset) in members.iter().zip(offsets) {
        write_member(&mut out, &format!("/{offset}"), data)?;
    }
    out.flush()
}

/// A count, the offset of each symbol's member, and the symbols' names.
fn index_of(
    members: &[(&[u8], &[u8])],
    symbols: &[(&[u8], usize)],
    names_size: usize,
) -> io::Result<Vec<u8>> {
    let stored = |size: usize| SIZEOF_HEADER + size.next_multiple_of(2);
    let index_size = 4 + symbols.iter().map(|(name, _)| 4 + name.len() + 1).sum::<usize>();
    let mut starts = vec![MAGIC.len() + stored(index_size) + stored(names_size)];
    for (number, (_, data)) in members.iter().enumerate() {
        starts.push(starts[number] + stored(data.len()));
    }

    let mut index = Vec::new();
    for word in [symbols.len()].into_iter().chain(symbols.iter().map(|&(_, at)| starts[at])) {
        let too_large = |_| io::Error::other("an archive with an index must be under 4 GiB");
        index.extend(u32::try_from(word).map_err(too_large)?.to_be_bytes());
    }
    index.extend(symbols.iter().flat_map(|(name, _)| name.iter().chain(&[0])));
    Ok(index)
}

fn write_member(out: &mut impl Write, name: &str, data: &[u8]) -> io::Result<()> {
    let (time, owner, group, mode, size) = (0, 0, 0, 644, data.len());
    writeln!(out, "{name:<16}{time:<12}{owner:<6}{group:<6}{mode:<8}{size:<10}`")?;
    out.write_all(data)?;
    out.write_all(&b"\n"[..size % 2])
}

#[cfg(test)]
mod tests {
    #[test]
    fn members_are_named_through_the_table_and_padded() {
        let mut bytes = Vec::new();
        super::write(&mut bytes, &[(b"a/b.o", b"odd"), (b"c.o", b"even")]).unwrap();
        let header =
            |name, size| format!("{name:<16}0           0     0     644     {size:<10}`\n");
        let (table, first, second) = (header("//", 12), header("/0", 3), header("/7", 4));
        let expected = format!("!<arch>\n{table}a_b.o/\nc.o/\n{first}odd\n{second}even");
        assert_eq!(String::from_utf8(bytes).unwrap(), expected);
    }
}
