//! What is left of a header when it is included a second time.

use super::super::tokens::source_lines;
use crate::scan::spliced;

/// The text without its comments and what its guards hide. A guard need not enclose the whole file: those of
/// libstdc++'s `<cstdio>` and its like come after their includes.
pub(super) fn unguarded(text: &[u8]) -> Vec<u8> {
    let text = spliced(text);
    let lines = Vec::from_iter(source_lines(&text));
    let offset = |token: &[u8]| token.as_ptr().addr() - text.as_ptr().addr();
    let (mut left, mut depth, mut guard) = (Vec::new(), 0_usize, None);
    for (number, line) in lines.iter().enumerate() {
        let (before, last) = (left.len(), line[line.len() - 1]);
        left.extend(&text[offset(line[0])..offset(last) + last.len()]);
        left.push(b'\n');
        match line[..] {
            [b"#", b"pragma", b"once"] if depth == usize::from(guard.is_some()) => {
                return Vec::new();
            }
            [b"#", b"if" | b"ifdef" | b"ifndef", ..] => {
                if depth == 0 && is_guard(&lines[number..]) {
                    guard = Some(before);
                }
                depth += 1;
            }
            [b"#", b"else" | b"elif" | b"elifdef" | b"elifndef", ..] if depth == 1 => guard = None,
            [b"#", b"endif", ..] => {
                depth = depth.saturating_sub(1);
                left.truncate(guard.take_if(|_| depth == 0).unwrap_or(left.len()));
            }
            _ => {}
        }
    }
    left
}

/// Whether the first line tests a macro that the second defines, and that no later one takes back.
fn is_guard(lines: &[Vec<&[u8]>]) -> bool {
    let [test, definition, rest @ ..] = lines else { return false };
    let ([_, b"ifndef", name]
    | [_, b"if", b"!", b"defined", name]
    | [_, b"if", b"!", b"defined", b"(", name, b")"]) = test[..]
    else {
        return false;
    };
    definition.starts_with(&[b"#", b"define", name])
        && !rest.iter().any(|line| line.starts_with(&[b"#", b"undef", name]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_guard_encloses_goes() {
        let guarded = "#ifndef G\n#define G 1\n#if A\nint a;\n#else\n#endif\n#endif";
        for (text, expected) in [
            (format!("#include <a>\n{guarded} // G\nint b;"), "#include <a>\nint b;\n"),
            ("#if !defined(G)\n#define G\nint a;\n#endif".into(), ""),
            ("int a;\n#pragma once\n".into(), ""),
        ] {
            assert_eq!(unguarded(text.as_bytes()), expected.as_bytes());
        }
        for text in [
            &format!("{guarded}\n#undef G"),
            "#ifndef G\n#define G\n#else\nint a;\n#endif",
            "#ifndef G\n#define H\nint a;\n#endif",
            "#if A\n#pragma once\n#endif\nint a;",
        ] {
            assert_eq!(unguarded(text.as_bytes()), format!("{text}\n").as_bytes());
        }
    }
}
