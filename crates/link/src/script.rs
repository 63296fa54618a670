//! The inputs and search directories that a linker script names.

use std::path::PathBuf;

use self::Token::{Bare, Quoted};
use crate::command::{Input, os};

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Script {
    pub(crate) inputs: Vec<Input>,
    pub(crate) directories: Vec<PathBuf>,
}

/// `text` with each input that it names put through `rename`.
pub(crate) fn renamed(text: &[u8], mut rename: impl FnMut(&Input) -> Option<PathBuf>) -> Vec<u8> {
    let (mut written, mut end) = (Vec::new(), 0);
    for token @ (Bare(old) | Quoted(old)) in Script::read(text).1 {
        let Some(new) = rename(&name(token)) else { continue };
        let quote = usize::from(token != Bare(old));
        let start = old.as_ptr().addr() - text.as_ptr().addr();
        let new = new.as_os_str().as_encoded_bytes();
        written.extend([&text[end..start - quote], b" \"", new, b"\" "].concat());
        end = (start + old.len() + quote).min(text.len());
    }
    [&written, &text[end..]].concat()
}

impl Script {
    /// Text that is not a linker script gives an empty result.
    pub(crate) fn parse(text: &[u8]) -> Self {
        let (directories, inputs) = Self::read(text);
        Self { inputs: inputs.into_iter().map(name).collect(), directories }
    }

    fn read(text: &[u8]) -> (Vec<PathBuf>, Vec<Token<'_>>) {
        let (mut directories, mut inputs) = (Vec::new(), Vec::new());
        let mut tokens = Tokens(text).peekable();
        while let Some(command) = tokens.next() {
            match command {
                Bare(b"INCLUDE") => inputs.extend(tokens.next()),
                Bare(b"INPUT" | b"GROUP" | b"STARTUP" | b"SEARCH_DIR")
                    if tokens.peek() == Some(&Bare(b"(")) =>
                {
                    let mut depth = 0;
                    for token in tokens.by_ref() {
                        match token {
                            Bare(b"(") => depth += 1,
                            Bare(b")") if depth == 1 => break,
                            Bare(b")") => depth -= 1,
                            Bare(b"AS_NEEDED") => {}
                            Bare(text) | Quoted(text) if command == Bare(b"SEARCH_DIR") => {
                                directories.push(os(text).into())
                            }
                            _ => inputs.push(token),
                        }
                    }
                }
                _ => {}
            }
        }
        (directories, inputs)
    }
}

fn name((Bare(text) | Quoted(text)): Token<'_>) -> Input {
    match text.strip_prefix(b"-l") {
        Some(library) => Input::Library(os(library).into()),
        None => Input::File(os(text).into()),
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Token<'a> {
    /// A word or a parenthesis.
    Bare(&'a [u8]),
    /// A quoted name, which is never a keyword.
    Quoted(&'a [u8]),
}

/// Splits a script into tokens, and skips comments.
struct Tokens<'a>(&'a [u8]);

impl<'a> Tokens<'a> {
    /// Takes the text before `end`, and skips `end` itself.
    fn take_until(&mut self, end: &[u8]) -> &'a [u8] {
        let length = self.0.windows(end.len()).position(|it| it == end).unwrap_or(self.0.len());
        let (taken, rest) = self.0.split_at(length);
        self.0 = rest.get(end.len()..).unwrap_or_default();
        taken
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        let separates = |byte: &u8| byte.is_ascii_whitespace() || b",;".contains(byte);
        loop {
            match self.0 {
                [] => return None,
                [b'/', b'*', rest @ ..] => {
                    self.0 = rest;
                    self.take_until(b"*/");
                }
                [0xef, 0xbb, 0xbf, rest @ ..] => self.0 = rest,
                [first, rest @ ..] if separates(first) => self.0 = rest,
                [b'"', rest @ ..] => {
                    self.0 = rest;
                    return Some(Quoted(self.take_until(b"\"")));
                }
                [b'(' | b')', ..] => return self.0.split_off(..1).map(Bare),
                text => {
                    let word = text.iter().take_while(|it| !separates(it) && !b"()".contains(it));
                    return self.0.split_off(..word.count()).map(Bare);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_come_from_input_commands_alone() {
        let text = b"/* INPUT(no.a) */ OUTPUT_FORMAT(elf64-x86-64) SEARCH_DIR(\"a b\");\r\n\
                     GROUP ( one.a, AS_NEEDED ( -ltwo ) \"th ree.o\" ) INCLUDE more.ld";
        let file = |name: &str| Input::File(name.into());
        let inputs =
            vec![file("one.a"), Input::Library("two".into()), file("th ree.o"), file("more.ld")];
        assert_eq!(Script::parse(text), Script { inputs, directories: vec!["a b".into()] });
    }

    #[test]
    fn a_quoted_name_is_never_syntax() {
        let script = Script::parse(br#""INCLUDE" no.ld INPUT(")" "AS_NEEDED" a.o)"#);
        assert_eq!(script.inputs, [")", "AS_NEEDED", "a.o"].map(|name| Input::File(name.into())));
    }

    #[test]
    fn other_text_names_nothing() {
        for text in [
            "V1 { global: f; local: *; };",
            "START GROUP\nLOAD a.o",
            "INPUT",
            "/* \"",
            "/*/ INPUT(a.o)",
        ] {
            assert_eq!(Script::parse(text.as_bytes()), Script::default());
        }
    }
}
