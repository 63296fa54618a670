//! Finds a declaration after a preamble that the preamble's templates might have used.
//!
//! Clang instantiates a template at the end of the source, where it can find a later overload,
//! specialization or class definition. A preamble that has instantiated it cannot. The later text is
//! read as it is written, with every branch of each `#if`.

mod braces;
mod lookups;
mod macros;
mod repeated;
mod statement;

use std::path::PathBuf;

use foldhash::HashSet;
use toolchain::arguments::{contains, path_of};

use super::tokens::source_lines;
use crate::compile::headers::{plain, read_source};
use crate::scan::{Scan, spliced};
pub(in crate::compile) use lookups::{Lookups, Names};
use statement::{sought_in, statements};

/// With these, OpenMP has declarations of its own.
const PRAGMAS: [&str; 3] = ["declare mapper", "declare reduction", "declare variant"];

/// Describes the first such declaration in the `later` files. `earlier` are those of the preamble.
pub(super) fn declaration(
    later: &[PathBuf],
    earlier: &[PathBuf],
    lookups: &Lookups,
) -> Option<String> {
    let [later, mut earlier] =
        [later, earlier].map(|files| Vec::from_iter(files.iter().map(|it| plain(it))));
    let known = HashSet::from_iter(earlier.clone());
    // These two have no guard, but the standard says that they give only a macro again.
    earlier.retain(|it| !it.ends_with("assert.h") && !it.ends_with("cassert"));
    let mut pending = Vec::from_iter(
        later.into_iter().rev().filter(|it| !known.contains(it)).map(|it| (it, false)),
    );
    let mut texts = Vec::new();
    while let Some((file, is_repeated)) = pending.pop() {
        let Ok(text) = read_source(&file) else {
            return Some("something in a file that cannot be read".into());
        };
        let text = if is_repeated { repeated::unguarded(&text) } else { text };
        // Clang does not say whether it has read a header of the preamble again.
        let scan = Scan::new(&text, &[""; 0]);
        let sought = HashSet::from_iter(scan.sought.iter().map(|it| path_of(&it.name).file_name()));
        let may_be_included =
            |file: &mut PathBuf| scan.has_computed_include || sought.contains(&file.file_name());
        pending.extend(earlier.extract_if(.., may_be_included).map(|it| (it, true)));
        texts.push(text);
    }
    first_in(&texts, lookups)
}

pub(in crate::compile) fn first_in(
    texts: &[impl AsRef<[u8]>],
    lookups: &Lookups,
) -> Option<String> {
    let texts = Vec::from_iter(texts.iter().map(|text| spliced(text.as_ref())));
    if let Some(pragma) = PRAGMAS.iter().find(|it| texts.iter().any(|text| contains(text, it))) {
        return Some(format!("something with '{pragma}'"));
    }
    let files = Vec::from_iter(texts.iter().map(|text| Vec::from_iter(source_lines(text))));
    let lines = Vec::from_iter(files.iter().flatten().map(Vec::as_slice));
    let vocabulary = macros::vocabulary(lookups, &lines);
    files.iter().find_map(|lines| {
        let (name, is_certain) = match statements(lines, &vocabulary) {
            Ok(all) => {
                let name = all.iter().find_map(|it| sought_in(it, &vocabulary))?;
                (name, !vocabulary.may_declare(name))
            }
            Err(token) => (token, false),
        };
        let name = String::from_utf8_lossy(name);
        Some(if is_certain { format!("'{name}'") } else { format!("something through '{name}'") })
    })
}

#[cfg(test)]
mod tests {
    use super::super::tokens::tokens;
    use super::*;

    const HEADERS: &str = "struct Later; class [[a]] __attribute__((b(1))) Marked; void launch(int n); struct Whole { int size(); };
        template <class T> int call(T t) { t.size(); std::move(t); return pick(t) + Trait<T>::n + flag<T>; }
        enum Color : int; enum class Shade; template <class T> struct Box { Box(T); };";
    const MACROS: [&str; 19] = [
        "EMPTY",
        "LATER Later",
        "INSTANCE(T) template int other<T>(Later *pick)",
        "KERNEL __attribute__((global, pick(1)))",
        "SAME(pick) pick",
        "OVERLOAD int INNER(Whole)",
        "INNER pick",
        "JOIN(a, b) a ## b",
        "C_LINKAGE extern \"C\"",
        "EACH_TYPE X(Whole)",
        "END_F }",
        "BEGIN_G void g() {",
        "LEAVE END_F",
        "DROP(x)",
        "SECOND(a, b) b",
        "PAIR {, }",
        "APPLY(f, ...) f(__VA_ARGS__)",
        "CHECK(x) do { if (x) LOG(#x); } while (0)",
        "LOG(text, ...) print(text, ## __VA_ARGS__)",
    ];

    fn found(text: &str) -> Option<String> {
        let mut names = Names::default();
        tokens(HEADERS.as_bytes()).for_each(|token| names.read(token));
        first_in(&[text], &Lookups::new(&names, &MACROS.map(str::as_bytes)))
    }

    #[test]
    fn a_declaration_is_found_however_it_is_written() {
        for (text, expected) in [
            ("int pick(Whole);", "'pick'"),
            (
                "\u{feff}#if 0\r\n/* { */ char c = '{';\r\n#endif\r\nint pi\\\r\nck(Whole);",
                "'pick'",
            ),
            (
                "namespace a::b { extern \"C++\" { template <class T = int> T *pick(T); } }",
                "'pick'",
            ),
            ("C_LINKAGE { int pick(Whole); }", "'pick'"),
            ("int n = 1 < 2, pick(Whole);", "'pick'"),
            ("std::vector<int> (pick)(Whole) { return {}; }", "'pick'"),
            ("void f(Whole w = Whole{}) {} int SAME(pick)(Whole);", "'pick'"),
            ("using other::pick;", "'pick'"),
            ("bool operator==(Whole, Whole);", "'operator'"),
            ("Whole *begin(Whole);", "'begin'"),
            ("struct __attribute__((packed)) Later final : Whole { int n; };", "'Later'"),
            ("template <class T> struct ns::Trait<T *> {};", "'Trait'"),
            ("template <class T> constexpr bool flag<T *> = true;", "'flag'"),
            ("EMPTY template <class T> bool flag<T *> = true;", "'flag'"),
            ("template <class T> requires requires { *T(); } bool flag<T> = true;", "'flag'"),
            ("template <class T> bool flag<T *> EMPTY = true;", "'flag'"),
            ("template <> struct Box<int> final : Whole {};", "'Box'"),
            ("Box(char) -> Box<int>;", "'Box'"),
            ("int n::pick(Whole, int = 2) { return 0; }", "'pick'"),
            ("auto n::pick(Whole) { return 0; }", "'pick'"),
            ("enum Color : int { Count };", "'Color'"),
            ("enum class Shade { Count };", "'Shade'"),
            ("SAME(EMPTY) C_LINKAGE { int pick(Whole); }", "'pick'"),
            ("template <class T, If<1 < 8> = 0> bool operator>(T, T);", "'template'"),
            ("struct LATER {};", "'LATER'"),
            ("SAME(struct Later) {};", "'Later'"),
            ("struct Marked {};", "'Marked'"),
            ("int pick EMPTY (Whole);", "'pick'"),
            ("template <class T, If<sizeof(T) >= 4> = 0> int pick(T);", "'pick'"),
            ("template <bool B = 1 < 2> int pick(Whole);", "'template'"),
            ("#pragma omp declare mapper(Whole w)", "something with 'declare mapper'"),
            ("namespace n { void f() { BEGIN } }\nint other(Whole); }", "something through '}'"),
            (
                "namespace n { void f() {\n#if A\n{\n#endif\n#if !A\n{\n#endif\n} } }",
                "something through '#if'",
            ),
            ("OVERLOAD;", "something through 'OVERLOAD'"),
            ("int JOIN(pi, ck)(Whole);", "something through 'JOIN'"),
            ("#define OWN OVERLOAD\nOWN;", "something through 'OWN'"),
            ("#if A\nvoid f() {\n#else\nvoid g() {\n#endif\n}\nint pick(Whole);", "'pick'"),
            ("void f() { END_OF_F int pick(Whole);", "something through '{'"),
            ("#define X(T) int pick(T);\nEACH_TYPE", "something through 'EACH_TYPE'"),
        ] {
            assert_eq!(found(text).as_deref(), Some(expected), "{text}");
        }
    }

    #[test]
    fn no_body_ends_unnoticed() {
        for (end, token) in [
            ("END_F", "END_F"),
            ("LEAVE", "LEAVE"),
            ("JOIN(END_, F)", "JOIN"),
            ("DROP({) }", "{"),
            ("SAME(DROP)({) }", "{"),
            ("SECOND({, })", "{"),
            ("APPLY(SECOND, PAIR)", "PAIR"),
            ("APPLY(SECOND, JOIN(PA, IR))", "JOIN"),
            ("\n#define OWN SECOND({, })\nOWN", "OWN"),
            ("\n#if 0\n{\n#endif\n}", "#if"),
            ("\n#if A\nDROP\n#else\nf\n#endif\n({) }", "{"),
            ("%>", ">"),
            ("??>", "?"),
        ] {
            let text = format!("void f() {{ {end} int pick(Whole); void g() <% }}");
            assert_eq!(found(&text), Some(format!("something through '{token}'")), "{text}");
        }
    }

    #[test]
    fn uses_and_other_declarations_do_not_count() {
        for text in [
            "KERNEL void launch(int pick, Later *l) { int pick(Whole); OVERLOAD; }",
            "int size(Whole); int move(Whole); // int pick(Whole);",
            "constexpr int n = pick(1) + flag<int> + JOIN(1, 2);",
            "struct Own : Trait<int> { friend int pick(Own); };",
            "int Own::pick(Whole) { return 0; } Own &Own::operator=(Own);",
            "Own::Own() : pick(1) {}",
            "template <class T> Trait<T> make(T);",
            "template int call<Whole>(Whole); INSTANCE(int);",
            "void __launch_bounds__(2 * pick(1)) kernel() {}",
            "void f() { CHECK(g(1 % 2)); int JOIN(a, 1) = 0; run([] { CHECK(0); }, {1, 2}); }",
            "#ifdef __cplusplus\nextern \"C\" {\n#endif\nvoid f();\n#ifdef __cplusplus\n}\n#endif",
            "#if 0\nTo do: 1) this\n#endif",
            "template <class U> int n::own(Trait) {} auto f() -> Box<int> {} Box<int> *box;",
            "using Alias = Trait<int>; using namespace std; struct Later *p;",
        ] {
            assert_eq!(found(text), None, "{text}");
        }
    }
}
