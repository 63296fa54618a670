//! Which pragmas a preamble may have. One that is not known to be kept ends the preamble.

use super::super::tokens::tokens;
use crate::scan::is_of_identifier;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Effect<'a> {
    /// Clang ignores it, applies it to one statement or declaration, or precompiles its state.
    Kept,
    /// Its state is precompiled too, and changes the code that follows. The probe makes sure of it.
    Lasts,
    /// It begins a region of this kind, which must end within the preamble.
    Opens(&'a str),
    Closes(&'a str),
    MayBeLost,
}

pub(super) fn effect(pragma: &[u8]) -> Effect<'_> {
    let words = tokens(pragma).filter(|token| is_of_identifier(token[0])).skip(1);
    match Vec::from_iter(words.map(|word| str::from_utf8(word).unwrap_or_default()))[..] {
        ["omp", "requires" | "assumes", ..] => Effect::MayBeLost,
        ["omp", "begin", ..] => Effect::Opens("omp"),
        // It gives declarations an attribute, which is precompiled. Unless it names them, it is a region.
        ["omp", "declare", "target", ref clauses @ ..]
        | ["omp", "declare_target", ref clauses @ ..]
            if clauses.is_empty() || clauses.contains(&"indirect") && !names_some(clauses) =>
        {
            Effect::Opens("omp")
        }
        ["omp", "end", ..] => Effect::Closes("omp"),
        [kind @ "pack", verb @ ("push" | "pop"), ..]
        | ["GCC", kind @ "visibility", verb, ..]
        | ["clang", kind @ ("force_cuda_host_device" | "assume_nonnull"), verb]
        | ["clang", kind @ "attribute", verb @ ("push" | "pop"), ..]
        | ["clang", kind @ "attribute", _, verb @ ("push" | "pop"), ..] => match verb {
            "push" | "begin" => Effect::Opens(kind),
            _ => Effect::Closes(kind),
        },
        ["clang", "fp", "contract" | "reassociate" | "reciprocal", _]
        | ["STDC", "FP_CONTRACT", _]
        | ["pack", ..] => Effect::Lasts,
        ["GCC" | "clang", "diagnostic" | "system_header" | "poison" | "warning", ..]
        | ["GCC" | "clang", "loop" | "unroll" | "nounroll" | "ivdep", ..]
        | ["GCC", "target" | "optimize" | "push_options" | "pop_options", ..]
        | ["omp" | "acc" | "once" | "message" | "warning" | "region" | "endregion", ..]
        | ["unroll" | "nounroll" | "ivdep" | "hd_warning_disable", ..] => Effect::Kept,
        // These are for nvcc.
        [first, ..] if first.starts_with("nv_") || first.starts_with("diag_") => Effect::Kept,
        _ => Effect::MayBeLost,
    }
}

fn names_some(clauses: &[&str]) -> bool {
    clauses.iter().any(|it| ["to", "enter", "link", "local"].contains(it))
}

#[cfg(test)]
mod tests {
    use super::Effect::{Closes, Kept, Lasts, MayBeLost, Opens};
    use super::*;

    #[test]
    fn only_known_pragmas_are_kept() {
        for (pragma, expected) in [
            ("unroll 4", Kept),
            ("pack(2)", Lasts),
            ("GCC visibility push(hidden)", Opens("visibility")),
            ("clang attribute own.pop", Closes("attribute")),
            ("omp declare target", Opens("omp")),
            ("omp declare_target", Opens("omp")),
            ("omp declare target device_type(any) indirect", Opens("omp")),
            ("omp declare target enter(f) indirect", Kept),
            ("omp declare target(f)", Kept),
            ("omp requires unified_shared_memory", MayBeLost),
            ("clang fp contract(off) eval_method(double)", MayBeLost),
            ("clang of_a_later_release", MayBeLost),
        ] {
            assert_eq!(effect(format!("#pragma {pragma}").as_bytes()), expected, "{pragma}");
        }
    }
}
