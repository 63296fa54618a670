//! The action graph, as it is printed.

use std::collections::BTreeMap;

use super::{BARE_TWO, OMP_CPU};
use crate::harness::{Scratch, assert_has, cases};

cases! {
    equal_clangs_when_clang_embeds: [LLVM_19, CUDA];
    differ_from_clangs_only_in_embedding_last: [LLVM_19, CUDA];
    need_no_llvm: [];
    bindings_name_every_target: [LLVM_19];
    dot_has_the_device_links_that_the_objects_need: [LLVM_19];
    dot_has_every_action: [LLVM_19];
}

const HIP: &str = "-nogpuinc -nogpulib --offload-arch=gfx906,gfx90a kernel.hip";

const COMMANDS: [&str; 5] = [
    HIP,
    "-nogpuinc -nogpulib kernel.hip slow.hip",
    "-fopenmp -fopenmp-targets=x86_64-pc-linux-gnu main.c squares.c",
    "-fopenmp --offload-arch=gfx90a,gfx1030 squares.c",
    "-fopenmp --offload-arch=gfx90a,sm_89 squares.c",
];

/// Our phases, then clang's.
fn phases(t: &Scratch, command: &str, mode: &str) -> [String; 2] {
    [t.cc(command), t.clang(command).args("-Qunused-arguments")]
        .map(|driver| driver.args("-ccc-print-phases").args(mode).ok().stderr)
}

fn equal_clangs_when_clang_embeds(t: &Scratch) {
    let modes = ["-E", "-fsyntax-only", "-S", "-c -emit-llvm", "-c --offload-host-only"];
    let rows = COMMANDS.iter().flat_map(|&command| modes.map(|mode| (command, mode)));
    for (command, mode) in rows.chain([(HIP, "-c --offload-device-only")]) {
        let [ours, clangs] = phases(t, command, mode);
        assert!(ours == clangs, "the last two outputs differ");
    }
}

fn differ_from_clangs_only_in_embedding_last(t: &Scratch) {
    for command in COMMANDS {
        for mode in ["-c", ""] {
            let [ours, mut clangs] = phases(t, command, mode).map(|text| Graph::parse(&text));
            clangs.embed_last();
            assert_eq!(ours.trees(), clangs.trees());
        }
    }
}

fn need_no_llvm(t: &Scratch) {
    for command in COMMANDS {
        let driver = t.ours("offload-cc -ccc-print-phases -c").args(command);
        let output = driver.env("PATH", "").env("OFFLOAD_CLANG", t.path("no-clang")).ok();
        assert_has(&output.stderr, &["0: input", "offload", "(device-"]);
    }
}

fn bindings_name_every_target(t: &Scratch) {
    let files = t.files_made_by(|| {
        let bindings =
            t.cc(BARE_TWO).args("-ccc-print-bindings -c kernel.hip -o out.o").ok().stderr;
        let compiles = |triple: &str| {
            let of_triple =
                bindings.lines().filter(|line| line.starts_with(&format!("# \"{triple}")));
            of_triple.filter(|line| line.contains("\"kernel.hip\"")).count()
        };
        assert_eq!([compiles("amdgcn-amd-amdhsa"), compiles("x86_64")], [2, 1]);
        assert_has(bindings.lines().last().unwrap(), &["output: \"out.o\""]);
    });
    assert!(files.is_empty(), "printing bindings wrote {files:?}");
}

fn dot_has_every_action(t: &Scratch) {
    let graph = Graph::parse(&t.cc(OMP_CPU).args("-c dot.c -ccc-print-phases").ok().stderr);
    t.cc(OMP_CPU).args("-c dot.c --offload-graph=graph.dot").ok();
    let dot = t.text("graph.dot");
    assert!(dot.starts_with("digraph"), "{dot}");

    let (edges, others): (Vec<_>, Vec<_>) = dot.lines().partition(|line| line.contains("->"));
    let nodes = others.iter().filter(|line| line.contains("label"));
    assert_eq!(nodes.count(), graph.actions.len());
    assert_eq!(
        edges.len(),
        graph.actions.values().flat_map(|action| &action.inputs).flatten().count()
    );
}

fn dot_has_the_device_links_that_the_objects_need(t: &Scratch) {
    t.cc(BARE_TWO).args("-fgpu-rdc -c kernel.hip").ok();
    t.cc("-r kernel.o -o linked.o --offload-graph=absent/graph.dot").refused(&["absent/graph.dot"]);
    let dot = t.cc("-r kernel.o -o linked.o --offload-graph=-").ok().stdout;
    let nodes = |start: &str| {
        let starting = dot.lines().filter(|line| line.contains(&format!("label = \"{start}")));
        Vec::from_iter(starting.map(|line| line.split_whitespace().next().unwrap()))
    };
    let (links, [register]) = (nodes("device link"), &nodes("register")[..]) else {
        panic!("{dot}")
    };
    assert_eq!(links.len(), 2);
    for link in links {
        assert_has(&dot, &[&format!("{link} -> {register} ")]);
    }
    assert_has(&dot, &["gfx906", "gfx90a", &format!("{register} -> {} ", nodes("1: linker")[0])]);
}

/// The output of `-ccc-print-phases`, for comparing without regard to the actions' numbers.
struct Graph {
    actions: BTreeMap<usize, Action>,
    roots: Vec<usize>,
}

#[derive(Clone)]
struct Action {
    /// The text around the groups of inputs.
    pieces: Vec<String>,
    /// The numbers in each pair of braces.
    inputs: Vec<Vec<usize>>,
}

impl Graph {
    fn parse(phases: &str) -> Self {
        let mut graph = Self { actions: BTreeMap::new(), roots: Vec::new() };
        for line in phases.lines() {
            let (number, text) =
                line.trim_start_matches([' ', '|', '+', '-']).split_once(": ").unwrap();
            let number = number.parse().unwrap();
            let parts = || text.split(['{', '}']);
            let numbers = |group: &str| group.split(", ").map(|n| n.parse().unwrap()).collect();
            let pieces = parts().step_by(2).map(str::to_owned).collect();
            let inputs = parts().skip(1).step_by(2).map(numbers).collect();
            graph.actions.insert(number, Action { pieces, inputs });
            if line.starts_with(|first: char| first.is_ascii_digit()) {
                graph.roots.push(number);
            }
        }
        graph
    }

    /// Turns the host's `assembler(backend(offload(x)))` into `offload(assembler(backend(x)))`.
    fn embed_last(&mut self) {
        for (last, mut assembler) in self.actions.clone() {
            if !(assembler.pieces[0] == "assembler, " && assembler.pieces[1].contains("(host-")) {
                continue;
            }
            let middle = assembler.inputs[0][0];
            let mut backend = self.actions[&middle].clone();
            let first = backend.inputs[0][0];
            let mut offload = self.actions[&first].clone();

            backend.inputs[0][0] = offload.inputs[0][0];
            assembler.inputs[0][0] = first;
            offload.inputs[0][0] = middle;
            *offload.pieces.last_mut().unwrap() = ", object".to_owned();
            self.actions.extend([(first, backend), (middle, assembler), (last, offload)]);
        }
    }

    fn trees(&self) -> Vec<String> {
        self.roots.iter().map(|&root| self.tree(root)).collect()
    }

    fn tree(&self, number: usize) -> String {
        let Action { pieces, inputs } = &self.actions[&number];
        let groups = inputs.iter().zip(&pieces[1..]).map(|(group, piece)| {
            let trees: Vec<_> = group.iter().map(|&input| self.tree(input)).collect();
            format!("{{{}}}{piece}", trees.join("; "))
        });
        pieces[0].clone() + &groups.collect::<String>()
    }
}
