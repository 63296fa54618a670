//! The `#include` lines that a source begins with.

use memchr::memmem;

use toolchain::arguments::contains;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Include<'a> {
    /// With its brackets or quotes.
    pub(super) name: &'a [u8],
    /// Where the next line starts.
    pub(super) end: usize,
}

impl Include<'_> {
    pub(super) fn is_quoted(&self) -> bool {
        self.name.starts_with(b"\"")
    }
}

/// Stops at anything but an include or a comment, and at a comment that clang might warn about.
pub(super) fn includes(text: &[u8]) -> Vec<Include<'_>> {
    let mut rest = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let next = || {
        let directive = skip_comments(rest, b" \t\r\n")?.strip_prefix(b"#")?;
        let named = skip(skip(directive, b" \t").strip_prefix(b"include")?, b" \t");
        let close =
            [(b'<', b'>'), (b'"', b'"')].into_iter().find(|it| named.first() == Some(&it.0))?.1;
        let (name, after) = named.split_at(memchr::memchr2(close, b'\n', &named[1..])? + 2);
        let after = skip_comments(after, b" \t\r")?.strip_prefix(b"\n")?;
        rest = after;
        (name.ends_with(&[close]) && is_tame(name))
            .then_some(Include { name, end: text.len() - after.len() })
    };
    std::iter::from_fn(next).collect()
}

fn skip<'a>(text: &'a [u8], blanks: &[u8]) -> &'a [u8] {
    &text[text.iter().take_while(|byte| blanks.contains(byte)).count()..]
}

fn skip_comments<'a>(mut text: &'a [u8], blanks: &[u8]) -> Option<&'a [u8]> {
    loop {
        text = skip(text, blanks);
        let (comment, rest) = match text {
            [b'/', b'/', rest @ ..] => rest.split_at(memchr::memchr2(b'\n', b'\r', rest)?),
            [b'/', b'*', rest @ ..] => rest.split_at(memmem::find(rest, b"*/")? + 2),
            _ => return Some(text),
        };
        text = Some(rest).filter(|_| is_tame(comment) && !contains(comment, "/*"))?;
    }
}

fn is_tame(text: &[u8]) -> bool {
    let continues =
        text.trim_ascii_end().ends_with(b"\\") || contains(text, "\\\n") || contains(text, "\\\r");
    !continues && !contains(text, "??") && !text.contains(&0) && str::from_utf8(text).is_ok()
}

#[cfg(test)]
mod tests {
    fn leading(text: &str) -> (Vec<&str>, &str) {
        let includes = super::includes(text.as_bytes());
        let names = includes.iter().map(|it| str::from_utf8(it.name).unwrap()).collect();
        (names, &text[includes.last().map_or(0, |it| it.end)..])
    }

    #[test]
    fn comments_and_line_ends_make_no_difference() {
        let text = "\u{feff}/* © */\r\n\r\n#include <a> // why\r\n  # include\"b\"\r\nint x;\n#include <c>\n";
        assert_eq!(leading(text), (vec!["<a>", "\"b\""], "int x;\n#include <c>\n"));
    }

    #[test]
    fn anything_unusual_ends_them() {
        for unusual in [
            "#define X\n",
            "// \\\n",
            "/* /* */\n",
            "#include <b> x\n",
            "#include_next <b>\n",
            "#include <b\n",
        ] {
            assert_eq!(
                leading(&format!("#include <a>\n{unusual}#include <c>\n")).0,
                ["<a>"],
                "{unusual}"
            );
        }
    }
}
