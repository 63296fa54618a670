//! Writes `ar` archives without an index, which linkers read under `--whole-archive`.

use std::io::{self, Write};

/// Writes `members`, each a name and its contents. Names may repeat.
pub fn write(mut out: impl Write, members: &[(&[u8], &[u8])]) -> io::Result<()> {
    let mut names = Vec::new();
    let mut offsets = Vec::new();
    for (name, _) in members {
        offsets.push(names.len());
        // These two end a name in the table.
        names.extend(name.iter().map(|&byte| if b"/\n".contains(&byte) { b'_' } else { byte }));
        names.extend(b"/\n");
    }
    out.write_all(b"!<arch>\n")?;
    write_member(&mut out, "//", &names)?;
    for ((_, data), offset) in members.iter().zip(offsets) {
        write_member(&mut out, &format!("/{offset}"), data)?;
    }
    out.flush()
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
