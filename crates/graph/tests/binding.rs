//! No order of targets and flags can pair a processor with another triple.

use std::collections::BTreeSet;

use graph::{Graph, Kind};
use options::Personality;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};

const AMD: &str = "amdgcn-amd-amdhsa";
const NVIDIA: &str = "nvptx64-nvidia-cuda";

/// The truth that the driver must arrive at, stated without its help.
const PAIRS: &[(&str, &str)] = &[
    (AMD, "gfx908"),
    (AMD, "gfx90a:xnack+"),
    (AMD, "gfx1030"),
    (NVIDIA, "sm_70"),
    (NVIDIA, "sm_86"),
    (NVIDIA, "sm_90a"),
];

#[derive(Debug, Clone, Copy)]
struct Spelling {
    source: &'static str,
    triples: Option<&'static str>,
    forward: Option<&'static str>,
    /// A target without a processor, which shifts every position in the list of triples.
    extra: Option<&'static str>,
}

const MODELS: &[Spelling] = &[
    Spelling {
        source: "-fopenmp a.c",
        triples: Some("-fopenmp-targets="),
        forward: Some("-Xopenmp-target="),
        extra: Some("x86_64-pc-linux-gnu"),
    },
    Spelling {
        source: "-fsycl a.cpp",
        triples: Some("-fsycl-targets="),
        forward: Some("-Xsycl-target-backend="),
        extra: Some("spir64-unknown-unknown"),
    },
    Spelling { source: "a.hip", triples: None, forward: None, extra: None },
];

/// A shuffled command line, and the targets that it means.
fn command() -> impl Strategy<Value = (Vec<String>, BTreeSet<String>)> {
    let choice = (select(MODELS), any::<bool>(), any::<bool>(), any::<[bool; PAIRS.len()]>());
    choice.prop_flat_map(|(model, links, has_extra, forwarded)| {
        let pairs: Vec<_> =
            PAIRS.iter().filter(|it| model.triples.is_some() || it.0 == AMD).collect();
        subsequence(pairs.clone(), 1..=pairs.len()).prop_flat_map(move |pairs| {
            let extra = model.extra.filter(|_| has_extra);
            let triples: BTreeSet<&str> = pairs.iter().map(|it| it.0).chain(extra).collect();
            let expected: BTreeSet<String> = (pairs.iter())
                .map(|(triple, processor)| format!("{triple}:{processor}"))
                .chain(extra.map(String::from))
                .collect();
            let mut flags = vec![model.source.to_owned(), if links { "-O2" } else { "-c" }.into()];
            for ((triple, processor), is_forwarded) in pairs.iter().zip(forwarded) {
                flags.push(match model.forward.filter(|_| is_forwarded) {
                    Some(forward) => format!("{forward}{triple} --offload-arch={processor}"),
                    None => format!("--offload-arch={processor}"),
                });
            }
            Just(Vec::from_iter(triples)).prop_shuffle().prop_flat_map(move |triples| {
                let mut flags = flags.clone();
                flags.extend(model.triples.map(|option| format!("{option}{}", triples.join(","))));
                (Just(flags).prop_shuffle(), Just(expected.clone()))
            })
        })
    })
}

proptest! {
    #[test]
    fn every_processor_stays_with_its_triple((flags, expected) in command()) {
        let words = flags.iter().flat_map(|flag| flag.split(' ')).map(Into::into);
        let graph = Graph::build(&options::parse(Personality::C, words)?)?;

        let mut handed_over = Vec::new();
        for (id, action) in graph.actions() {
            let Some(target) = action.side.target() else { continue };
            for input in graph.inputs(id) {
                prop_assert!(graph[input].side.target().is_none_or(|other| other == target));
            }
            if action.kind == Kind::Handover {
                handed_over.push(target.to_string());
            }
        }
        handed_over.sort();
        prop_assert_eq!(&handed_over, &Vec::from_iter(expected));

        let phases = graph.phases();
        for target in handed_over {
            let label = format!(" ({target})\" {{");
            prop_assert!(phases.contains(&label), "{}", phases);
        }
    }
}
