//! The inputs and search folders that a linker script names.

use std::path::PathBuf;

use crate::line::{Name, os};

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Script {
    pub(crate) inputs: Vec<Name>,
    pub(crate) folders: Vec<PathBuf>,
}

impl Script {
    /// Text that is no script names nothing.
    pub(crate) fn parse(text: &[u8]) -> Self {
        let mut script = Self::default();
        let mut tokens = Tokens(text).peekable();
        while let Some(command) = tokens.next() {
            match command {
                b"INCLUDE" => script.inputs.extend(tokens.next().map(name)),
                b"INPUT" | b"GROUP" | b"STARTUP" | b"SEARCH_DIR"
                    if tokens.peek() == Some(&&b"("[..]) =>
                {
                    let mut depth = 0;
                    for token in tokens.by_ref() {
                        match token {
                            b"(" => depth += 1,
                            b")" if depth == 1 => break,
                            b")" => depth -= 1,
                            b"AS_NEEDED" => {}
                            _ if command == b"SEARCH_DIR" => script.folders.push(os(token).into()),
                            _ => script.inputs.push(name(token)),
                        }
                    }
                }
                _ => {}
            }
        }
        script
    }
}

fn name(token: &[u8]) -> Name {
    match token.strip_prefix(b"-l") {
        Some(library) => Name::Library(os(library).into()),
        None => Name::File(os(token).into()),
    }
}

/// Parentheses, quoted names and bare words, without comments.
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
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        let separates = |byte: &u8| byte.is_ascii_whitespace() || b",;".contains(byte);
        loop {
            let length = match self.0 {
                [] => return None,
                [b'/', b'*', ..] => {
                    self.take_until(b"*/");
                    continue;
                }
                [0xef, 0xbb, 0xbf, rest @ ..] => {
                    self.0 = rest;
                    continue;
                }
                [first, rest @ ..] if separates(first) => {
                    self.0 = rest;
                    continue;
                }
                [b'"', rest @ ..] => {
                    self.0 = rest;
                    return Some(self.take_until(b"\""));
                }
                [b'(' | b')', ..] => 1,
                text => text.iter().take_while(|it| !separates(it) && !b"()".contains(it)).count(),
            };
            return self.0.split_off(..length);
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
        let file = |name: &str| Name::File(name.into());
        let inputs =
            vec![file("one.a"), Name::Library("two".into()), file("th ree.o"), file("more.ld")];
        assert_eq!(Script::parse(text), Script { inputs, folders: vec!["a b".into()] });
    }

    #[test]
    fn other_text_names_nothing() {
        for text in ["V1 { global: f; local: *; };", "START GROUP\nLOAD a.o", "INPUT", "/* \""] {
            assert_eq!(Script::parse(text.as_bytes()), Script::default());
        }
    }
}
