//! Scans a source for the files that it may look for, and for anything else that it depends on.
//!
//! Comments and branches that are not taken count too: finding too much costs only a miss.

use borsh::{BorshDeserialize, BorshSerialize};
use memchr::memmem;

use crate::assembly;
use cache::{Digest, Stamp};
use foldhash::HashMap;
use std::sync::{Arc, Mutex};
use toolchain::arguments::contains;

/// The operators that test for a file.
pub(crate) const PROBES: [&str; 3] = ["__has_include", "__has_include_next", "__has_embed"];

/// The one warning of the back end that sources commonly silence with a pragma.
pub(crate) const BACK_END_WARNING: &str = "-Wpass-failed";

const DIRECTIVES: [&str; 4] = ["include", "include_next", "import", "embed"];

/// Each `#` and each probe is read to the end of its line, so many on one line take quadratic time.
const MOST_BYTES_READ: usize = 128 << 20;

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Scan {
    pub(crate) sought: Vec<Sought>,
    /// Whether it includes a file that a macro names.
    pub(crate) has_computed_include: bool,
    /// The macros that it defines to pass their argument to a probe.
    pub(crate) probes: Vec<String>,
    /// Whether it may ask if a file is empty.
    pub(crate) measures_files: bool,
    pub(crate) reads_clock: bool,
    /// Whether it may compute with the name of a file.
    pub(crate) names_files: bool,
    pub(crate) back_end_pragmas: BackEndPragmas,
    pub(crate) reads_include_level: bool,
    /// The macros that its pragmas save and restore. `None` is for a name that is computed.
    pub(crate) pushed: Vec<Option<String>>,
    pub(crate) popped: Vec<Option<String>>,
    /// Whether it has `#line` with a file's name.
    pub(crate) renames_itself: bool,
    /// Why the files that it reads cannot be known.
    pub(crate) doubt: Option<&'static str>,
    bytes_read: usize,
}

/// What a source's pragmas may do to [`BACK_END_WARNING`]. Its IR does not show that.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, BorshSerialize, BorshDeserialize,
)]
pub(crate) enum BackEndPragmas {
    #[default]
    None,
    OnlySilence,
    Other,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Sought {
    pub(crate) name: Vec<u8>,
    /// Such a name is looked for beside the file that has it, too.
    pub(crate) is_quoted: bool,
}

impl Scan {
    pub(crate) fn new(text: &[u8], probes: &[impl AsRef<str>]) -> Self {
        let text = spliced(text);
        let has_any = |names: &[&str]| names.iter().any(|name| contains(&text, name));
        let mut scan = Self {
            reads_clock: names_clock(&text),
            names_files: has_any(&[
                "_FILE__",
                "__builtin_FILE",
                "source_location",
                "__PRETTY_FUNCTION__",
            ]),
            back_end_pragmas: back_end_pragmas(&text),
            reads_include_level: has_any(&["__INCLUDE_LEVEL__"]),
            pushed: macros_named_by("push_macro", &text),
            popped: macros_named_by("pop_macro", &text),
            measures_files: has_any(&["__has_embed"]),
            doubt: hidden_search(&text),
            ..Self::default()
        };
        let digraphs = memmem::find_iter(&text, "%:").map(|at| at + 1);
        let mut line_end = 0;
        for hash in memchr::memchr_iter(b'#', &text).chain(digraphs) {
            if text[hash] == b'#' && hash < line_end {
                continue;
            }
            let rest = &text[hash + 1..];
            let (line, bytes_read) = directive(rest);
            if !scan.can_afford(bytes_read) {
                break;
            }
            if scan.add_directive(line, probes) {
                line_end = hash + first_line(rest).len();
            }
        }
        scan
    }

    fn can_afford(&mut self, bytes: usize) -> bool {
        self.bytes_read += bytes;
        if self.bytes_read > MOST_BYTES_READ {
            self.doubt = Some("has lines that take too long to scan");
        }
        self.bytes_read <= MOST_BYTES_READ
    }

    /// Returns whether it is one that takes the whole line.
    fn add_directive(&mut self, line: &[u8], probes: &[impl AsRef<str>]) -> bool {
        let (directive, rest) = identifier(line);
        match directive {
            _ if DIRECTIVES.contains(&directive) => match header_name(rest) {
                Some(sought) => self.sought.push(sought),
                None => self.has_computed_include = true,
            },
            "if" | "elif" => {
                self.add_probes(rest, None, probes);
                self.add_operands(rest, |_| true);
            }
            "define" => {
                let (name, rest) = identifier(rest);
                let parameter = rest.strip_prefix(b"(").map_or("", |list| identifier(list).0);
                self.add_probes(rest, Some((name, parameter)), probes);
                // A quoted operand is relative to the file that uses the macro, which is unknown.
                let known = self.sought.len();
                let list_end = rest.starts_with(b"(").then(|| memchr::memchr(b')', rest)).flatten();
                let body = &rest[list_end.map_or(0, |at| at + 1)..];
                self.add_operands(body, |before| before.trim_ascii_end().ends_with(b")"));
                if self.sought[known..].iter().any(|it| it.is_quoted) {
                    self.doubt = Some("may paste a test for a file together");
                }
            }
            _ if directive == "line" || directive.starts_with(|it: char| it.is_ascii_digit()) => {
                // A comment may have a link such as `"tables.html#65"`.
                self.renames_itself |= rest.contains(&b'"') && !rest.starts_with(b"\">");
                return false;
            }
            _ => return false,
        }
        true
    }

    /// Adds each header name in parentheses after text that satisfies `is_operator`. That finds the
    /// operand of `__has_include` however the operator is spelt or pasted together.
    fn add_operands(&mut self, text: &[u8], is_operator: fn(&[u8]) -> bool) {
        for at in memchr::memchr_iter(b'(', text).filter(|&at| is_operator(&text[..at])) {
            let starts_name = matches!(text[at + 1..].trim_ascii_start(), [b'<' | b'"', ..]);
            if starts_name && self.can_afford(text.len()) {
                let is_plain = |it: &Sought| {
                    it.name.iter().all(u8::is_ascii_graphic)
                        && !it.name.starts_with(b"-")
                        && !it.name.contains(&b'%')
                };
                let sought = header_name(&text[at + 1..]).filter(is_plain);
                let sought = sought.filter(|it| !self.sought.contains(it));
                self.sought.extend(sought);
            }
        }
    }

    /// `defined` is the macro whose body `text` is, and its first parameter.
    fn add_probes(
        &mut self,
        text: &[u8],
        defined: Option<(&str, &str)>,
        probes: &[impl AsRef<str>],
    ) {
        for probe in probes.iter().map(AsRef::as_ref) {
            for at in memmem::find_iter(text, probe) {
                if !self.can_afford(text.len() + defined.map_or(0, |(name, _)| name.len())) {
                    return;
                }
                let (name, rest) = identifier(&text[at..]);
                if name != probe || text[..at].last().is_some_and(|&byte| is_of_identifier(byte)) {
                    continue;
                }
                let argument = skip_blanks(rest).strip_prefix(b"(");
                let is_passed_on = |parameter: &str| {
                    argument.map(identifier).is_none_or(|(token, after)| {
                        (token == parameter || token == "__VA_ARGS__")
                            && skip_blanks(after).starts_with(b")")
                    })
                };
                match (argument.and_then(header_name), defined) {
                    // In a macro, quotes mean the directory of whichever file uses it.
                    (Some(sought), _) if !(sought.is_quoted && defined.is_some()) => {
                        self.sought.push(sought)
                    }
                    (None, Some((name, parameter))) if is_passed_on(parameter) => {
                        self.probes.push(name.into())
                    }
                    (None, None) if argument.is_none() => {}
                    _ => self.doubt = Some("tests for a file that a macro names"),
                }
            }
        }
    }
}

fn back_end_pragmas(text: &[u8]) -> BackEndPragmas {
    let pragmas = memmem::find_iter(text, BACK_END_WARNING).map(|at| {
        let verb = text[..at].iter().rposition(u8::is_ascii_alphabetic).map_or(0, |it| it + 1);
        if text[..verb].ends_with(b"ignored") {
            BackEndPragmas::OnlySilence
        } else {
            BackEndPragmas::Other
        }
    });
    pragmas.max().unwrap_or_default()
}

/// The pragma may be in the string of a `_Pragma`.
fn macros_named_by(pragma: &str, text: &[u8]) -> Vec<Option<String>> {
    let after = memmem::find_iter(text, pragma).map(|at| &text[at + pragma.len()..]);
    let names =
        after.filter_map(|rest| rest.trim_ascii_start().strip_prefix(b"(")).map(|operand| {
            let operand = operand.trim_ascii_start();
            let name = operand.strip_prefix(b"\\").unwrap_or(operand).strip_prefix(b"\"")?;
            let length = name.iter().take_while(|&&byte| is_of_identifier(byte)).count();
            let is_whole = length > 0 && matches!(name.get(length), Some(b'"' | b'\\'));
            is_whole.then(|| String::from_utf8_lossy(&name[..length]).into_owned())
        });
    names.collect()
}

/// How `text` may look for files, other than by the directives that a scan follows.
fn hidden_search(text: &[u8]) -> Option<&'static str> {
    let around = |token| memmem::find_iter(text, token).map(|at| text.split_at(at));
    let has_trigraphs = around("??=").any(|(_, rest)| !identifier(&rest[3..]).0.is_empty());
    if assembly::reads_files(text) {
        Some(assembly::READS_FILES)
    } else if around("__has").any(|(before, rest)| is_piece_of_probe(before, rest)) {
        Some("may paste a test for a file together")
    } else if around("dependency").any(|(before, rest)| is_dependency_pragma(before, rest)) {
        Some("has '#pragma GCC dependency'")
    } else {
        (has_trigraphs || contains(text, "??/\n")).then_some("has trigraphs")
    }
}

/// Whether what `text` gives may depend on the clock, and whether on the times of files.
pub fn reads_times(text: &[u8]) -> [bool; 2] {
    let text = spliced(text);
    let mut around = memmem::find_iter(&text, "dependency").map(|at| text.split_at(at));
    [names_clock(&text), around.any(|(before, rest)| is_dependency_pragma(before, rest))]
}

/// Whether `text` may be pasted into a probe. After `struct`, it is a C++ library's type trait.
fn is_piece_of_probe(before: &[u8], text: &[u8]) -> bool {
    let (token, rest) = identifier(text);
    PROBES.iter().any(|probe| probe.starts_with(token))
        && !PROBES.contains(&token)
        && matches!(rest.trim_ascii_start(), [b'#', b'#', ..] | [b',', ..])
        && !before.last().is_some_and(|&byte| is_of_identifier(byte))
        && !before.trim_ascii_end().ends_with(b"struct")
}

/// It may be in the string of a `_Pragma`.
fn is_dependency_pragma(before: &[u8], text: &[u8]) -> bool {
    ["GCC", "clang"].iter().any(|it| before.trim_ascii_end().ends_with(it.as_bytes()))
        && matches!(identifier(text).1.trim_ascii_start(), [b'"' | b'<' | b'\\', ..])
}

pub(crate) fn names_clock(text: &[u8]) -> bool {
    ["__TIME__", "__DATE__", "__TIMESTAMP__"].iter().any(|name| contains(text, name))
}

fn first_line(text: &[u8]) -> &[u8] {
    &text[..memchr::memchr2(b'\n', b'\r', text).unwrap_or(text.len())]
}

/// The directive that `text` starts with, which goes on after a comment of several lines, and how
/// much of `text` it took to tell.
fn directive(text: &[u8]) -> (&[u8], usize) {
    let (mut start, mut end) = (0, first_line(text).len());
    while let Some(open) = memmem::find(&text[start..end], b"/*").map(|at| start + at + 2) {
        let Some(length) = memmem::find(&text[open..], b"*/") else {
            return (&text[..end], text.len());
        };
        start = open + length + 2;
        if start > end {
            end = start + first_line(&text[start..]).len();
        }
    }
    (&text[..end], end)
}

/// The text with each continued line joined to the next.
pub(crate) fn spliced(text: &[u8]) -> Vec<u8> {
    let (mut joined, mut start) = (Vec::with_capacity(text.len()), 0);
    for at in memchr::memchr_iter(b'\\', text) {
        let blanks = text[at + 1..].iter().take_while(|byte| b" \t\r".contains(byte)).count();
        if text.get(at + 1 + blanks) == Some(&b'\n') {
            joined.extend(&text[start..at]);
            start = at + blanks + 2;
        }
    }
    joined.extend(&text[start..]);
    joined
}

fn skip_blanks(mut text: &[u8]) -> &[u8] {
    loop {
        text = text.trim_ascii_start();
        match text
            .strip_prefix(b"/*")
            .and_then(|rest| Some(&rest[memmem::find(rest, b"*/")? + 2..]))
        {
            Some(rest) => text = rest,
            None => return text,
        }
    }
}

/// Whether `text` has `word`, and not only as a part of another.
pub(crate) fn has_word(text: &[u8], word: &str) -> bool {
    let is_apart = |neighbour: Option<&u8>| neighbour.is_none_or(|&byte| !is_of_identifier(byte));
    memmem::find_iter(text, word)
        .any(|at| is_apart(text[..at].last()) && is_apart(text.get(at + word.len())))
}

pub(crate) fn is_of_identifier(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// The identifier that `text` starts with, and the rest.
pub(crate) fn identifier(text: &[u8]) -> (&str, &[u8]) {
    let text = skip_blanks(text);
    let (token, rest) = text.split_at(text.iter().take_while(|&&it| is_of_identifier(it)).count());
    (str::from_utf8(token).unwrap_or_default(), rest)
}

pub(crate) fn header_name(text: &[u8]) -> Option<Sought> {
    let (&open, rest) = skip_blanks(text).split_first()?;
    let close = [(b'<', b'>'), (b'"', b'"')].into_iter().find(|pair| pair.0 == open)?.1;
    Some(Sought { name: rest[..memchr::memchr(close, rest)?].into(), is_quoted: open == b'"' })
}

/// Each file is scanned once, for all the jobs of a command.
#[derive(Default)]
pub(crate) struct Scans(pub(crate) Mutex<HashMap<Stamp, Arc<(Digest, Scan)>>>);

#[cfg(test)]
mod tests {
    use super::*;

    fn scan(text: &str) -> Scan {
        Scan::new(text.as_bytes(), &PROBES)
    }

    #[test]
    fn names_are_found_however_they_are_written() {
        let text = "\u{feff}#include <a>\r\n # /**/ inc\\\r\nlude_next\"b\"\n#embed <c>\n\
            #if defined(__has_include) /* one \n two */ && __has_include ( <d> ) || __has_include_next(\"e\")\n%:import <f>";
        let scan = scan(text);
        let names = scan.sought.iter().map(|it| (str::from_utf8(&it.name).unwrap(), it.is_quoted));
        let expected =
            [("a", false), ("b", true), ("c", false), ("d", false), ("e", true), ("f", false)];
        assert_eq!((Vec::from_iter(names), scan.doubt), (expected.into(), None));
    }

    #[test]
    fn a_macro_that_passes_its_argument_on_is_a_probe() {
        let scan = scan(
            "#define HAS(x) __has_include(x)\n#define ALSO __has_include\n#define __has_embed(x) 0",
        );
        assert_eq!((scan.probes, scan.doubt), (vec!["HAS".into(), "ALSO".into()], None));
    }

    #[test]
    fn a_scan_that_would_take_quadratic_time_gives_up() {
        for piece in ["#", "%:include <", "#if __has_include(<a>) ", "# /*\n"] {
            let doubt = |count| scan(&piece.repeat(count)).doubt;
            assert_eq!(doubt(100), None, "{piece}");
            assert_eq!(doubt(100_000), Some("has lines that take too long to scan"), "{piece}");
        }
    }

    #[test]
    fn a_link_in_a_comment_is_no_line_marker() {
        assert!(scan("# 7 \"other.h\"").renames_itself);
        assert!(!scan("/* <a href=\"tables.html#65\">container</a> */").renames_itself);
    }

    #[test]
    fn a_name_that_only_the_preprocessor_knows_is_a_doubt() {
        for text in [
            "#if __has_include(NAME)",
            "#define HAS(x) __has_include(#x)",
            "#define HAS(what) (__has_ ## what)",
            "#define HAS_INCLUDE __has_ ## include",
            "#if JOIN(__has_inc, lude)(<a>)",
            "#pragma GCC  dependency <a>",
            "??=if __has_include(<a>)",
            "asm(\".incbin \\\"a\\\"\");",
        ] {
            assert!(scan(text).doubt.is_some(), "{text}");
        }
        assert!(scan("#include NAME").has_computed_include);
        assert_eq!(scan("#define OPERANDS(x) (\"r\"(x))").doubt, None);
    }
}
