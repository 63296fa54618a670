//! Reads the top-level structure of a front end's textual IR.

mod fingerprint;
mod lexer;
mod meaning;
mod startup;
mod symbols;

use foldhash::HashMap;
use memchr::memmem;
use toolchain::arguments::contains;

pub(super) use fingerprint::{Checksum, Fingerprint};
use lexer::{Token, tokens};

pub(super) struct Module<'a> {
    pub(super) text: &'a [u8],
    entities: Vec<Entity<'a>>,
}

/// A module's entities by their names.
type Index<'m, 'a> = HashMap<&'a [u8], &'m Entity<'a>>;

/// A function with its body, or any other line.
struct Entity<'a> {
    kind: Kind,
    /// With its sigil, as in `@main`, `%struct.S`, `#0` or `!7`.
    name: &'a [u8],
    text: &'a [u8],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Function,
    FunctionDeclaration,
    /// A variable or an alias, defined or not.
    Variable,
    Type,
    Attributes,
    Metadata,
    Assembly,
    Other,
}

impl<'a> Module<'a> {
    pub(super) fn parse(text: &'a [u8]) -> Self {
        let mut rest = text;
        let pieces = std::iter::from_fn(|| {
            let end: &[u8] = if rest.starts_with(b"define ") { b"\n}\n" } else { b"\n" };
            let length = memmem::find(rest, end).map_or(rest.len(), |at| at + end.len());
            rest.split_off(..length).filter(|piece| !piece.is_empty())
        });
        let entities = pieces.filter(|piece| !matches!(piece, [b';' | b'\n', ..]));
        Self { text, entities: entities.map(Entity::new).collect() }
    }

    /// Whether it adds or multiplies floating-point numbers without leave to fuse the two.
    pub(super) fn has_unfusable_operation(&self) -> bool {
        let lines = [" fadd ", " fsub ", " fmul "].into_iter().flat_map(|operation| {
            let starts = memmem::find_iter(self.text, operation).map(|at| &self.text[at..]);
            starts.map(|rest| &rest[..memchr::memchr(b'\n', rest).unwrap_or(rest.len())])
        });
        let is_marked =
            |line| tokens(line).any(|it| matches!(it.word(), Some(b"contract" | b"fast")));
        // After `atomicrmw`, the operation is followed by a pointer.
        lines
            .filter(|line| !line[" fadd ".len()..].starts_with(b"ptr"))
            .any(|line| !is_marked(line))
    }

    /// Whether a pragma asks for a loop to be transformed. The back end warns if it cannot do that.
    pub(super) fn has_loop_pragma(&self) -> bool {
        let asks = |node: &Entity<'_>| {
            ["!{!\"llvm.loop.unroll.", "!{!\"llvm.loop.vectorize."]
                .iter()
                .any(|it| contains(node.text, it))
        };
        self.of_kind(Kind::Metadata).any(asks)
    }

    fn index(&self) -> Index<'_, 'a> {
        self.entities.iter().map(|entity| (entity.name, entity)).collect()
    }

    fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Entity<'a>> {
        self.entities.iter().filter(move |entity| entity.kind == kind)
    }

    fn named(&self, name: &str) -> Option<&Entity<'a>> {
        self.entities.iter().find(|entity| entity.name == name.as_bytes())
    }
}

impl<'a> Entity<'a> {
    fn new(text: &'a [u8]) -> Self {
        let (kind, sigil) = match text {
            [b'@', ..] => (Kind::Variable, b'@'),
            [b'%', ..] => (Kind::Type, b'%'),
            [b'!', ..] => (Kind::Metadata, b'!'),
            _ if text.starts_with(b"define ") => (Kind::Function, b'@'),
            _ if text.starts_with(b"declare ") => (Kind::FunctionDeclaration, b'@'),
            _ if text.starts_with(b"attributes ") => (Kind::Attributes, b'#'),
            // From LLVM 23, each piece is on a line of its own after these words.
            _ if text.starts_with(b"module asm") || text.starts_with(b"    \"") => {
                (Kind::Assembly, 0)
            }
            _ => (Kind::Other, 0),
        };
        let name = tokens(text).find_map(|token| token.name(sigil)).unwrap_or_default();
        Self { kind, name, text }
    }

    /// The name as an object has it.
    fn symbol(&self) -> String {
        let name = lexer::unquoted(self.name.get(1..).unwrap_or_default());
        String::from_utf8_lossy(&name).into_owned()
    }

    /// What follows the name.
    fn body(&self) -> impl Iterator<Item = Token<'a>> {
        tokens(self.text).skip_while(|token| *token != Token::Name(self.name)).skip(1)
    }

    /// Whether its linkage is one of these.
    fn is(&self, linkages: &[&str]) -> bool {
        let mut words = tokens(self.text).filter_map(Token::word).take(2);
        words.any(|word| linkages.iter().any(|linkage| word == linkage.as_bytes()))
    }

    fn is_local(&self) -> bool {
        self.is(&["private", "internal"])
    }

    fn is_definition(&self) -> bool {
        matches!(self.kind, Kind::Function | Kind::Variable)
            && !self.is(&["external", "extern_weak", "available_externally"])
    }

    /// The functions and variables that it refers to.
    fn references(&self) -> impl Iterator<Item = &'a [u8]> {
        self.body().filter_map(|token| token.name(b'@'))
    }
}
