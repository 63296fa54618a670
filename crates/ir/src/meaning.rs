//! Compares two modules, whatever the order and the numbering of what they define.
//!
//! Each definition is hashed with its types, attributes and metadata in place of their numbers.
//! Debug information counts only with its lines and columns.

use std::collections::BTreeSet;

use foldhash::HashMap;

use crate::lexer::{Token, tokens};
use crate::mangled::without_type_numbers;
use crate::module::{Digest, Entity, Index, Kind, Module, digest};

/// These only name what must be kept.
const KEEPING: [&str; 3] = ["@llvm.used", "@llvm.compiler.used", "@__clang_gpu_used_external"];

/// The order within these has no effect.
const UNORDERED: [&str; 2] = ["@__hip_register_globals", "@__cuda_register_globals"];

/// Types and metadata are followed this far, which bounds the stack.
const DEEPEST: usize = 200;

impl Module<'_> {
    /// The symbols that only one of the modules defines, or that they define differently.
    pub fn differences(&self, other: &Self) -> BTreeSet<String> {
        let mut balance = HashMap::<Digest, (isize, &Entity<'_>)>::default();
        for (module, sign) in [(self, 1), (other, -1)] {
            for (entity, digest) in Hasher::definitions(module) {
                balance.entry(digest).or_insert((0, entity)).0 += sign;
            }
        }
        let different = balance.into_values().filter(|&(count, _)| count != 0);
        let [own, others] = [self, other].map(|it| it.of_kind(Kind::Assembly).map(|it| it.text));
        let assembly = (!own.eq(others)).then(|| "the assembly outside of functions".into());
        different.map(|(_, entity)| entity.symbol()).chain(assembly).collect()
    }
}

struct Hasher<'m, 'a> {
    entities: Index<'m, 'a>,
    /// Of types, attributes and metadata.
    nodes: HashMap<&'a [u8], Digest>,
    /// Local symbols are numbered as they are met, so their definitions stand for their names.
    locals: HashMap<&'a [u8], Digest>,
}

impl<'m, 'a> Hasher<'m, 'a> {
    fn definitions(module: &'m Module<'a>) -> Vec<(&'m Entity<'a>, Digest)> {
        let entities = module.index();
        let mut hasher = Self { entities, nodes: HashMap::default(), locals: HashMap::default() };
        let compared = module.entities.iter().filter(|entity| entity.is_definition());
        // The first round tells constants apart, and the second the functions that use them.
        for _ in 0..2 {
            let locals = compared.clone().filter(|entity| entity.is_local());
            hasher.locals = locals.map(|it| (it.name, hasher.definition(it))).collect();
        }
        let named = compared.filter(|entity| !entity.is(&["private"]));
        named.map(|entity| (entity, hasher.definition(entity))).collect()
    }

    fn definition(&mut self, entity: &Entity<'a>) -> Digest {
        if is_openmp_location(entity) {
            return Digest::default();
        }
        if KEEPING.iter().any(|name| entity.name == name.as_bytes()) {
            // Clang may list a variable twice.
            let kept = BTreeSet::from_iter(entity.references().map(|name| self.stem(name)));
            return digest(&Vec::from_iter(kept).join(&b' '));
        }
        let mut parts = Vec::new();
        let is_unordered = UNORDERED.iter().any(|name| entity.name == name.as_bytes());
        let lines = entity.text.split(|&byte| byte == b'\n');
        for line in lines.filter(|line| !is_only_for_tools(line)) {
            let mut tokens = tokens(with_one_location(line));
            while let Some(token) = tokens.next() {
                let mut part = Vec::new();
                match token {
                    Token::Name(b"!srcloc") => _ = tokens.next(),
                    Token::Name(name) if name == entity.name => part = self.stem(name),
                    _ => self.write(token, &mut part, 0),
                }
                parts.push(part);
            }
        }
        if is_unordered {
            parts.sort_unstable();
        }
        digest(&parts.join(&b' '))
    }

    fn write(&mut self, token: Token<'a>, out: &mut Vec<u8>, depth: usize) {
        match token {
            Token::Name(name @ [b'@', ..]) => match self.locals.get(name) {
                Some(digest) => out.extend(digest),
                None => out.extend(self.stem(name)),
            },
            // An unnamed type cannot be told from a function's own value.
            Token::Name(name @ [b'%', b'0'..=b'9', ..]) => out.extend(name),
            Token::Name(name) => match self.node(name, depth) {
                Some(digest) => out.extend(digest),
                None => out.extend(without_type_numbers(name)),
            },
            Token::String(text) => out.extend(without_type_numbers(text)),
            Token::Word(word) => out.extend(word),
            Token::Mark(mark) => out.push(mark),
        }
    }

    fn node(&mut self, name: &'a [u8], depth: usize) -> Option<Digest> {
        if let Some(known) = self.nodes.get(name) {
            return Some(*known);
        }
        let entity = *self.entities.get(name).filter(|_| depth < DEEPEST)?;
        // A loop's metadata refers to itself.
        self.nodes.insert(name, Digest::default());
        let body = Vec::from_iter(entity.body());
        let is_debug = body.iter().filter_map(|it| it.name(b'!')).any(|it| it.starts_with(b"!DI"));
        let mut text = Vec::new();
        for (at, &token) in body.iter().enumerate() {
            let is_position = matches!(body[..at], [.., Token::Word(b"line" | b"column"), _]);
            if !is_debug || is_position {
                self.write(token, &mut text, depth + 1);
                text.push(b' ');
            }
        }
        let hashed = digest(&text);
        self.nodes.insert(name, hashed);
        Some(hashed)
    }

    /// A name without the numbers that only keep it apart from others.
    fn stem(&self, name: &[u8]) -> Vec<u8> {
        let mut stem = without_type_numbers(name);
        if self.entities.get(name).is_some_and(|entity| entity.is_local()) {
            stem.retain(|&byte| byte != b'"');
            let digits = stem.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
            if let [start @ .., b'.' | b'@'] = &stem[..stem.len() - digits] {
                stem.truncate(start.len().max(1));
            }
        }
        stem
    }
}

/// Whether it tells OpenMP's runtime where in the source a call is, for its messages.
fn is_openmp_location(entity: &Entity<'_>) -> bool {
    let is_one = |token| match token {
        Token::Name(name) => name == b"%struct.ident_t",
        Token::String(text) => text.starts_with(b"\";") && text.ends_with(b";;\\00\""),
        _ => false,
    };
    entity.kind == Kind::Variable && entity.is(&["private"]) && entity.body().any(is_one)
}

/// Clang describes a variable again if `#pragma omp declare target` names it after its definition.
fn with_one_location(line: &[u8]) -> &[u8] {
    let Some(at) = memchr::memmem::rfind(line, b", !dbg !") else { return line };
    let (before, last) = line.split_at(at);
    if before.ends_with(last) { with_one_location(before) } else { line }
}

/// Whether a line of a function says where a variable is, or in what order a value is used.
fn is_only_for_tools(line: &[u8]) -> bool {
    let line = line.trim_ascii_start();
    line.starts_with(b"#dbg_") || line.starts_with(b"uselistorder")
}

#[cfg(test)]
mod tests {
    use super::*;

    const MODULE: &str = "%struct.S = type { i32 }
@.str = private constant [2 x i8] c\"a\\00\"
@.str.1 = private constant [2 x i8] c\"b\\00\"
define internal void @init() #0 {
  call void @use(ptr @.str), !range !0
}
define internal void @init.2() #0 {
  call void @use(ptr @.str.1)
}
define void @start(%struct.S %0) {
  call void @init()
  call void @init.2()
}
attributes #0 = { nounwind }
!0 = !{i32 1, !0}
";

    fn differences(edits: &[(&str, &str)]) -> Vec<String> {
        let edited = edits.iter().fold(MODULE.to_owned(), |text, (old, new)| {
            assert!(text.contains(old), "{old}");
            text.replace(old, new)
        });
        let [own, other] = [MODULE, &edited].map(|text| Module::parse(text.as_bytes()));
        own.differences(&other).into_iter().collect()
    }

    #[test]
    fn numbers_and_order_make_no_difference() {
        let first = MODULE.split_inclusive('\n').nth(1).unwrap();
        let moved = format!("{first}attributes");
        let edits = [(first, ""), ("attributes", &moved), ("#0", "#3"), ("!0", "!5")];
        let renamings = [("struct.S", "struct.S.7"), (".str.1", ".str.4"), ("init.2", "init.9")];
        assert_eq!(differences(&[&edits[..], &renamings].concat()), [""; 0]);
    }

    #[test]
    fn what_a_number_stands_for_does() {
        let swapped = ("@init()\n  call void @init.2()", "@init.2()\n  call void @init()");
        assert_eq!(differences(&[swapped]), ["start"]);
        assert_eq!(differences(&[("{ i32 }", "{ i64 }")]), ["start"]);
        assert_eq!(differences(&[("c\"b", "c\"x")]), ["init.2", "start"]);
        assert_eq!(differences(&[("i32 1", "i32 2")]), ["init", "start"]);
        assert_eq!(differences(&[("nounwind", "cold")]), ["init", "init.2", "start"]);
        assert_eq!(differences(&[("define void @start", "define void @end")]), ["end", "start"]);
    }
}
