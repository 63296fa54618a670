//! The directives that a file begins with.

use memchr::memmem;
use toolchain::arguments::contains;

use crate::scan::{Sought, header_name, identifier, spliced};

/// These would have other values in a preamble.
const POSITIONS: [&str; 3] = ["__LINE__", "__COUNTER__", "__INCLUDE_LEVEL__"];

/// A file with more is a table of macros, which a preamble had better include whole.
const MOST_STEPS: usize = 500;

/// An `#include`, a `#define`, an `#undef`, or a conditional block that has only such lines.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(in crate::compile) struct Step {
    /// Its lines, without comments.
    pub(in crate::compile) text: Vec<u8>,
    /// The headers that it names, in any branch.
    pub(in crate::compile) includes: Vec<Sought>,
}

impl Step {
    /// The header, if the step is one `#include`.
    pub(super) fn header(&self) -> Option<&Sought> {
        self.includes.first().filter(|_| self.text.starts_with(b"#include"))
    }

    /// Whether it is one `#define` or `#undef`.
    pub(super) fn is_of_a_macro(&self) -> bool {
        self.text.starts_with(b"#define") || self.text.starts_with(b"#undef")
    }
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(in crate::compile) struct Leading {
    pub(in crate::compile) steps: Vec<Step>,
    /// The macro of the include guard that the steps are within.
    pub(super) guard: Option<String>,
    /// How the text goes on after the steps.
    pub(super) next: String,
}

impl Leading {
    /// The steps end at any code, and at any directive that is unusual or hard to read.
    pub(in crate::compile) fn of_source(text: &[u8]) -> Self {
        Lines(&clean(text)).leading()
    }

    pub(in crate::compile) fn of_header(text: &[u8]) -> Self {
        let text = clean(text);
        let mut lines = Lines(&text);
        lines.skip_once();
        let mut ahead = lines.clone();
        let is_block = ahead.step().is_some() && !ahead.is_at_end();
        let mut within = lines.clone();
        let guard = within.guard().filter(|_| !is_block);
        if guard.is_some() {
            lines = within;
            lines.skip_once();
        }
        Self { guard, ..lines.leading() }
    }
}

fn clean(text: &[u8]) -> Vec<u8> {
    spliced(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text))
}

/// The text that is still to be read.
#[derive(Clone)]
struct Lines<'a>(&'a [u8]);

impl Lines<'_> {
    fn leading(mut self) -> Leading {
        const QUOTED: usize = 40;
        let mut rest = self.clone();
        let steps = std::iter::from_fn(|| self.step().inspect(|_| rest = self.clone()));
        let steps = steps.take(MOST_STEPS).collect();
        rest.skip_blank_lines();
        let next = rest.0.iter().copied().take(QUOTED).take_while(|it| !b"\r\n".contains(it));
        Leading { steps, guard: None, next: String::from_utf8_lossy(&Vec::from_iter(next)).into() }
    }

    fn step(&mut self) -> Option<Step> {
        let (mut step, mut depth) = (Step::default(), 0_usize);
        loop {
            let line = self.directive()?;
            let (name, rest) = identifier(&line);
            match name {
                "if" | "ifdef" | "ifndef" => depth += 1,
                "endif" => depth = depth.checked_sub(1)?,
                "elif" | "else" | "error" if depth > 0 => {}
                "include" => step.includes.push(header_name(rest)?),
                "define" | "undef" => {}
                _ => return None,
            }
            if POSITIONS.iter().any(|it| contains(rest, it)) {
                return None;
            }
            step.text.extend([b"#", name.as_bytes(), b" ", rest.trim_ascii(), b"\n"].concat());
            if depth == 0 {
                return Some(step);
            }
        }
    }

    fn guard(&mut self) -> Option<String> {
        let (test, definition) = (self.directive()?, self.directive()?);
        let (("ifndef", tested), ("define", defined)) =
            (identifier(&test), identifier(&definition))
        else {
            return None;
        };
        let (name, value) = identifier(defined);
        let is_guard = identifier(tested).0 == name && matches!(value.trim_ascii(), b"" | b"1");
        is_guard.then(|| name.into())
    }

    fn skip_once(&mut self) {
        let mut ahead = self.clone();
        let words = |line: &[u8]| {
            let (name, rest) = identifier(line);
            (name, rest.trim_ascii()) == ("pragma", b"once")
        };
        if ahead.directive().is_some_and(|line| words(&line)) {
            *self = ahead;
        }
    }

    fn is_at_end(&mut self) -> bool {
        self.skip_blank_lines().is_some() && self.0.is_empty()
    }

    fn skip_blank_lines(&mut self) -> Option<()> {
        loop {
            self.0 = self.0.trim_ascii_start();
            if !self.skip_comment()? {
                return Some(());
            }
        }
    }

    /// Whether there was one. `None` if it is not clear where it ends.
    fn skip_comment(&mut self) -> Option<bool> {
        let length = match self.0 {
            [b'/', b'/', ..] => memchr::memchr2(b'\n', b'\r', self.0).unwrap_or(self.0.len()),
            [b'/', b'*', rest @ ..] => memmem::find(rest, b"*/")? + 4,
            _ => return Some(false),
        };
        let comment = self.0.split_off(..length)?;
        (!(contains(comment, "??/") || may_be_continued(comment))).then_some(true)
    }

    /// The next directive without its `#`, and with a blank for each comment.
    fn directive(&mut self) -> Option<Vec<u8>> {
        self.skip_blank_lines()?;
        self.0 = self.0.strip_prefix(b"#")?;
        let mut line = Vec::new();
        loop {
            if self.skip_comment()? {
                line.push(b' ');
                continue;
            }
            let length = match self.0 {
                [] | [b'\n' | b'\r', ..] => {
                    return (!(contains(&line, "??") || may_be_continued(&line))).then_some(line);
                }
                [b'R', b'"', ..] => return None,
                [b'<', ..] if line.trim_ascii() == b"include" => {
                    self.enclosed_length(b'>', false)?
                }
                // In a number, it separates digits.
                [b'\'', ..] if line.last().is_some_and(u8::is_ascii_alphanumeric) => return None,
                &[quote @ (b'"' | b'\''), ..] => {
                    self.enclosed_length(quote, identifier(&line).0 == "define")?
                }
                _ => 1,
            };
            line.extend(self.0.split_off(..length)?);
        }
    }

    /// A backslash begins an escape in a literal. What it means in a header's name is unclear.
    fn enclosed_length(&self, close: u8, has_escapes: bool) -> Option<usize> {
        let mut at = 1;
        loop {
            at += match *self.0.get(at..)? {
                [byte, ..] if byte == close => return Some(at + 1),
                [b'\\', b' '..=b'~', ..] if has_escapes => 2,
                [] | [b'\\' | b'\r' | b'\n', ..] => return None,
                _ => 1,
            };
        }
    }
}

/// Whether clang might join it to the next line, although `spliced` has not.
fn may_be_continued(text: &[u8]) -> bool {
    text.trim_ascii_end().ends_with(b"\\") || contains(text, "\\\r") || text.contains(&0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(leading: &Leading) -> Vec<&str> {
        leading.steps.iter().map(|step| str::from_utf8(&step.text).unwrap()).collect()
    }

    #[test]
    fn comments_and_line_ends_make_no_difference() {
        let text = "\u{feff}/* © */\r\n\r\n#include <a//b> // why\r\n  # include\"b\"\r\n\
            #define F(x) x/**/\\\r\n+1\n#if A\n#include <c>\n#else\n#error no\n#endif\nint x;\n#include <d>\n";
        let block = "#if A\n#include <c>\n#else \n#error no\n#endif \n";
        let expected = ["#include <a//b>\n", "#include \"b\"\n", "#define F(x) x +1\n", block];
        assert_eq!(texts(&Leading::of_source(text.as_bytes())), expected);
    }

    #[test]
    fn a_literal_may_look_like_a_comment() {
        let leading =
            Leading::of_source(b"// Why??\n#define A '\"' \"\\\"//\" // it's\n\nint x;\n");
        assert_eq!(
            (texts(&leading), &*leading.next),
            (vec!["#define A '\"' \"\\\"//\"\n"], "int x;")
        );
    }

    #[test]
    fn anything_unusual_ends_them() {
        for unusual in [
            "#pragma pack(1)\n",
            "// ??/\n",
            "#include_next <b>\n",
            "#include <b\n",
            "#include __FILE__\n",
            "#if __LINE__\n#endif\n",
            "#if A\nint x;\n#endif\n",
            "#endif\n",
            "#define S R\"(//)\"\n",
        ] {
            let leading = Leading::of_source(format!("#undef A\n{unusual}#undef C\n").as_bytes());
            assert_eq!(texts(&leading), ["#undef A\n"], "{unusual}");
        }
    }

    #[test]
    fn a_guard_is_told_from_a_default() {
        for end in ["#endif\n", "int x;\n#endif\n"] {
            let guarded =
                Leading::of_header(format!("#ifndef G\n#define G\n#undef A\n{end}").as_bytes());
            assert_eq!(
                (guarded.guard.as_deref(), texts(&guarded)),
                (Some("G"), vec!["#undef A\n"])
            );
        }
        let default = Leading::of_header(b"#pragma once\n#ifndef G\n#define G\n#endif\nint x;\n");
        assert_eq!((default.guard, default.steps.len()), (None, 1));
    }
}
