//! Reads the output of clang's preprocessor.

use super::super::tokens::token_length;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Line<'a> {
    /// The next line has this number in that file.
    Marker { number: usize, file: Vec<u8>, is_entered: bool },
    /// A pragma, or a macro's definition or end.
    Directive(&'a [u8]),
    /// It has several lines only if a raw string does.
    Code(&'a [u8]),
}

pub(super) fn lines(mut text: &[u8]) -> impl Iterator<Item = Line<'_>> {
    std::iter::from_fn(move || {
        let mut length = memchr::memchr(b'\n', text)?;
        if memchr::memchr_iter(b'"', &text[..length]).any(|at| text[..at].ends_with(b"R")) {
            length = 0;
            while text.get(length).is_some_and(|&byte| byte != b'\n') {
                length += token_length(&text[length..]);
            }
        }
        let line = text.split_off(..length)?.trim_ascii();
        text.split_off_first();
        Some(match line {
            [b'#', ..] => marker(line).unwrap_or(Line::Directive(line)),
            _ => Line::Code(line),
        })
    })
}

fn marker(line: &[u8]) -> Option<Line<'_>> {
    let rest = line.strip_prefix(b"# ")?;
    let (number, rest) = rest.split_at(memchr::memchr(b' ', rest)?);
    let (mut name, flags) = rest.get(2..)?.split_at(memchr::memrchr(b'"', rest)?.checked_sub(2)?);
    let mut file = Vec::new();
    while let Some(&byte) = name.split_off_first() {
        file.push(match (byte, name) {
            (b'\\', [b'0'..=b'3', ..]) => {
                u8::from_str_radix(str::from_utf8(name.split_off(..3)?).ok()?, 8).ok()?
            }
            (b'\\', _) => match *name.split_off_first()? {
                b'n' => b'\n',
                b't' => b'\t',
                other => other,
            },
            _ => byte,
        });
    }
    let number = str::from_utf8(number).ok()?.parse().ok()?;
    Some(Line::Marker { number, file, is_entered: flags.starts_with(b"\" 1") })
}

#[cfg(test)]
mod tests {
    use super::super::super::tokens::tokens;
    use super::*;

    #[test]
    fn a_raw_string_hides_directives_and_brackets() {
        let text = b"# 7 \"a\\\"\\303\" 1 3\n'\\'' R\"x(\n#pragma )\"{\n)x\" 1'0;\n #pragma once\n";
        let [marker, Line::Code(code), pragma] = &Vec::from_iter(lines(text))[..] else { panic!() };
        assert_eq!(*marker, Line::Marker { number: 7, file: b"a\"\xc3".into(), is_entered: true });
        assert_eq!(Vec::from_iter(tokens(code).map(|token| token[0])), b"'R1;");
        assert_eq!(*pragma, Line::Directive(b"#pragma once"));
    }
}
