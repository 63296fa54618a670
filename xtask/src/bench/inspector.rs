//! offload-dump against the vendors' tools on their largest libraries: time and memory.

use std::process::Stdio;

use anyhow::Result;
use xtask::sdk::libraries::{CUBLAS_LT, Library, ROCSPARSE};
use xtask::sdk::{CUDA_13, LLVM_22, Sdk};

use super::measure::{median, peak_anonymous, wall_and_resident};
use super::{Bench, FEW_RUNS, RUNS, command, verdict};

pub(super) struct Row {
    pub(super) name: &'static str,
    library: &'static Library,
    /// The peer's SDK, program and flag.
    peer: (&'static Sdk, &'static str, &'static str),
    flag: &'static str,
    /// How many times faster than the peer we aim to be.
    goal: f64,
    limit: Option<Limit>,
    runs: usize,
}

/// What our memory should stay under, in MB.
enum Limit {
    Resident(f64),
    /// Anonymous memory, which leaves out the pages of the mapped file.
    Heap(f64),
}

pub(super) const ROWS: &[Row] = &[
    Row {
        name: "dump rocSPARSE, llvm-readobj",
        library: &ROCSPARSE,
        peer: (&LLVM_22, "llvm-readobj", "--offloading"),
        flag: "--offloading",
        goal: 10.0,
        limit: Some(Limit::Resident(64.0)),
        runs: RUNS,
    },
    Row {
        name: "dump cuBLASLt, cuobjdump",
        library: &CUBLAS_LT,
        peer: (&CUDA_13, "cuobjdump", "-lelf"),
        flag: "--offloading",
        goal: 20.0,
        limit: None,
        runs: FEW_RUNS,
    },
    Row {
        name: "dump cuBLASLt's kernels",
        library: &CUBLAS_LT,
        peer: (&CUDA_13, "cuobjdump", "-res-usage"),
        flag: "--kernels",
        goal: 4.0,
        limit: Some(Limit::Heap(500.0)),
        runs: FEW_RUNS,
    },
];

pub(super) fn run(bench: &Bench, rows: &[&Row]) -> Result<()> {
    bench.sdk_dir.fetch(&rows.iter().map(|row| row.library).collect::<Vec<_>>())?;
    println!("\n{:<32}{:>10}{:>12}{:>8}{:>7}", "Inspecting", "peer", "ours", "ratio", "goal");
    rows.iter().try_for_each(|row| row.print(bench))
}

impl Row {
    fn print(&self, bench: &Bench) -> Result<()> {
        let Self { name, goal, peer: (sdk, peer, peer_flag), .. } = self;
        let mut sides = [
            (bench.sdk_dir.bin_dir(sdk).join(peer), peer_flag),
            (bench.binaries.join("offload-dump"), &self.flag),
        ]
        .map(|(program, flag)| {
            let mut side = command(&program, &bench.sdk_dir.corpus());
            side.args([flag, self.library.name]).stdout(Stdio::null()).stderr(Stdio::null());
            side
        });

        let mut seconds = [Vec::new(), Vec::new()];
        let mut resident = [0.0_f64; 2];
        for _ in 0..=self.runs {
            for (side, command) in sides.iter_mut().enumerate() {
                let (wall, peak) = wall_and_resident(command)?;
                seconds[side].push(wall);
                resident[side] = resident[side].max(peak);
            }
        }

        let [peer, ours] = seconds.map(median);
        let ratio = peer / ours;
        let verdict = verdict(ratio >= *goal);
        println!("{name:<32}{peer:>8.3} s{ours:>10.3} s{ratio:>7.1}x{goal:>6.1}x  {verdict}");
        let resident_limit = match self.limit {
            Some(Limit::Resident(limit)) => Some(limit),
            _ => None,
        };
        print_memory("peak resident memory", resident, resident_limit);
        if let Some(Limit::Heap(limit)) = self.limit {
            let [peer, ours] = sides.each_mut().map(peak_anonymous);
            print_memory("peak anonymous memory", [peer?, ours?], Some(limit));
        }
        Ok(())
    }
}

fn print_memory(name: &str, [peer, ours]: [f64; 2], limit: Option<f64>) {
    print!("  {name:<30}{peer:>7.0} MB{ours:>9.0} MB");
    if let Some(limit) = limit {
        print!("{limit:>12} MB  {}", verdict(ours < limit));
    }
    println!();
}
