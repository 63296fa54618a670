//! What we need to know about a front end's textual IR.

use std::path::Path;

use borsh::{BorshDeserialize, BorshSerialize};
use cache::Digest;
use foldhash::{HashMap, HashSet};
use memchr::memmem;

pub(super) struct Ir<T>(pub(super) T);

/// Some globals, in the order in which a plain compile has them.
#[derive(Debug, Clone, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(super) struct Order(Vec<Vec<u8>>);

/// A function with its body, or any other line.
struct Entity<'a> {
    /// Its name, if it is a function or a variable.
    name: Option<&'a [u8]>,
    text: &'a [u8],
}

impl Entity<'_> {
    fn is_variable(&self) -> bool {
        self.text.starts_with(b"@")
    }

    /// Whether the optimizer drops it if it is unused, once everything but kernels is internal.
    fn is_droppable(&self) -> bool {
        // The keywords of a variable end at `global` or `constant`, and a function's at its name.
        let mut keywords = self.text.split(|&byte| byte == b' ').skip(1).take_while(|token| {
            !token.starts_with(b"@") && *token != b"global" && *token != b"constant"
        });
        match self.is_variable() {
            true => keywords.any(|keyword| keyword == b"private"),
            false => !keywords.any(|convention| convention.ends_with(b"_kernel")),
        }
    }
}

impl Ir<files::Bytes> {
    pub(super) fn open(path: &Path) -> Option<Self> {
        crate::contents::map(path).ok().map(Self)
    }
}

impl<T: AsRef<[u8]>> Ir<T> {
    pub(super) fn text(&self) -> &[u8] {
        self.0.as_ref()
    }

    /// Ignores the source offsets of inline assembly: any edit moves them, and no code uses them.
    pub(super) fn digest(&self) -> Digest {
        let offsets = self.offset_nodes();
        let mut hasher = blake3::Hasher::new();
        let start = memmem::find(self.text(), b"\n!").unwrap_or_default();
        let (code, metadata) = self.text().split_at(start);
        hasher.update(code);
        for line in metadata.split_inclusive(|&byte| byte == b'\n') {
            let node = first_token(line);
            hasher.update(if offsets.contains(node) { node } else { line });
        }
        hasher.finalize().into()
    }

    fn offset_nodes(&self) -> HashSet<&[u8]> {
        const MARK: &[u8] = b", !srcloc ";
        memmem::find_iter(self.text(), MARK)
            .map(|at| first_token(&self.text()[at + MARK.len()..]))
            .collect()
    }

    /// The ranges of globals that `other` orders differently. `None` if anything else differs.
    pub(super) fn displaced_in(&self, other: &Self) -> Option<Vec<Order>> {
        let stretch = |of_variables: bool| {
            let [own, others] = [self, other].map(|ir| {
                let entities = ir.entities().filter(|it| it.is_variable() == of_variables);
                Vec::from_iter(entities.filter_map(|entity| entity.name))
            });
            let differs = |(own, other): (&&[u8], &&[u8])| own != other;
            let first = own.iter().zip(&others).position(differs)?;
            let last = own.iter().zip(&others).rposition(differs)?;
            Some(Order(own[first..=last].iter().map(|&name| name.into()).collect()))
        };
        let orders = Vec::from_iter([true, false].into_iter().filter_map(stretch));
        (self.contents() == other.contents()).then_some(orders)
    }

    /// The digest of each entity without the numbers of attributes and metadata, sorted.
    fn contents(&self) -> Vec<Digest> {
        let offsets = self.offset_nodes();
        let entities = self.entities().filter(|entity| {
            // The order of an intrinsic's calls follows that of the functions, and has no effect.
            !offsets.contains(first_token(entity.text))
                && !entity.text.starts_with(b"uselistorder ptr @llvm.")
        });
        let mut digests = Vec::from_iter(entities.map(|entity| {
            let mut is_numbered = false;
            let bare = entity.text.iter().copied().filter(|&byte| {
                let is_dropped = is_numbered && byte.is_ascii_digit();
                is_numbered = is_dropped || byte == b'#' || byte == b'!';
                !is_dropped
            });
            cache::digest(&Vec::from_iter(bare))
        }));
        digests.sort_unstable();
        digests
    }

    /// Whether the globals of `order` that will reach the output appear in that order here.
    pub(super) fn keeps(&self, order: &Order, drops_unused: bool) -> bool {
        let ranks: HashMap<&[u8], usize> = order.0.iter().map(Vec::as_slice).zip(0..).collect();
        let named = self.entities().filter_map(|entity| Some((entity.name?, entity)));
        let (ranked, others): (Vec<_>, Vec<_>) =
            named.partition(|(name, _)| ranks.contains_key(name));
        let texts: HashMap<_, _> =
            ranked.iter().map(|(name, entity)| (*name, entity.text)).collect();

        let roots = ranked.iter().filter(|(_, entity)| !drops_unused || !entity.is_droppable());
        let mut pending = Vec::from_iter(roots.chain(&others).map(|(_, entity)| entity.text));
        let mut live = HashSet::default();
        while let Some(text) = pending.pop() {
            for name in memchr::memchr_iter(b'@', text).map(|at| global_name(&text[at..])) {
                pending.extend(texts.get(name).filter(|_| live.insert(name)));
            }
        }
        let names = ranked.iter().map(|(name, _)| *name);
        names
            .filter(|name| live.contains(name) && !name.starts_with(b"@llvm."))
            .is_sorted_by_key(|name| ranks[name])
    }

    fn entities(&self) -> impl Iterator<Item = Entity<'_>> {
        let mut rest = self.text();
        let texts = std::iter::from_fn(move || {
            let end: &[u8] = if rest.starts_with(b"define ") { b"\n}\n" } else { b"\n" };
            rest.split_off(..memmem::find(rest, end)? + end.len())
        });
        texts.filter(|text| !text.starts_with(b";") && *text != b"\n").map(|text| {
            let is_global =
                ["@", "define ", "declare "].iter().any(|it| text.starts_with(it.as_bytes()));
            let start = memchr::memchr(b'@', text).filter(|_| is_global);
            Entity { name: start.map(|at| global_name(&text[at..])), text }
        })
    }
}

fn first_token(text: &[u8]) -> &[u8] {
    text.split(|byte| b" ,\n".contains(byte)).next().unwrap_or_default()
}

/// The name, with its `@`, that `text` starts with.
fn global_name(text: &[u8]) -> &[u8] {
    let length = match text {
        [_, b'"', rest @ ..] => memchr::memchr(b'"', rest).map_or(1, |end| end + 3),
        _ => {
            1 + text[1..]
                .iter()
                .take_while(|it| it.is_ascii_alphanumeric() || b"$._-".contains(it))
                .count()
        }
    };
    &text[..length]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn function(name: &str, calls: &[&str]) -> String {
        let calls =
            String::from_iter(calls.iter().map(|callee| format!("  call void @{callee}()\n")));
        format!("define void @{name}() #{} {{\n{calls}}}\n\n", name.len())
    }

    #[test]
    fn only_the_offsets_of_assembly_are_left_out_of_the_digest() {
        let digest = |offset, align| {
            Ir(format!("  call void asm \"\", \"\"(), !srcloc !1\n!1 = !{{i64 {offset}}}\n!12 = !{{i64 {align}}}\n")).digest()
        };
        assert_eq!(digest(100, 8), digest(200, 8));
        assert_ne!(digest(100, 8), digest(100, 16));
    }

    #[test]
    fn displaced_functions_matter_only_if_two_of_them_are_used() {
        let module = |order: [&str; 2], calls| {
            Ir(function(order[0], &[]) + &function(order[1], &[]) + &function("k", calls))
        };
        let orders = module(["a", "b"], &[]).displaced_in(&module(["b", "a"], &[])).unwrap();
        let keeps = |calls, drops_unused| module(["b", "a"], calls).keeps(&orders[0], drops_unused);
        assert_eq!(
            [keeps(&["a"], true), keeps(&["a", "b"], true), keeps(&[], false)],
            [true, false, false]
        );
    }

    #[test]
    fn a_lost_variable_is_no_displacement() {
        let whole = Ir(format!("@x = global i32 0\n{}", function("k", &[])));
        assert_eq!(whole.displaced_in(&Ir(function("k", &[]))), None);
    }
}
