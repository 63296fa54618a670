//! Our table of processors, held against each clang's own.

use target::Processor;

use super::{AMD, BARE, NVIDIA};
use crate::harness::{Scratch, cases};

cases! {
    the_table_has_all_that_clang_has: [LLVM_19] [LLVM_21] [LLVM_22] [LLVM_23];
    each_amd_processor_gets_clangs_compile: [LLVM_19] [LLVM_23];
    dump_names_each_code_object: [LLVM_23];
}

/// The processors of a back end, without the two that stand for none.
fn known_to_clang(t: &Scratch, triple: &str) -> Vec<String> {
    let list = t.clang(format!("--target={triple} -nogpulib -print-supported-cpus")).ok().stderr;
    let names = list.lines().filter_map(|line| line.strip_prefix('\t'));
    let names = Vec::from_iter(names.filter(|it| !it.starts_with("generic")).map(String::from));
    assert!(names.len() > 10, "clang lists only {names:?}");
    names
}

fn plan_flags(ids: &[String]) -> String {
    let ids = String::from_iter(ids.iter().map(|id| format!(" --offload-arch={id}")));
    format!("{BARE} -### -c kernel.hip -cuid=unit -mcode-object-version=6{ids}")
}

fn the_table_has_all_that_clang_has(t: &Scratch) {
    for name in [AMD, NVIDIA].into_iter().flat_map(|triple| known_to_clang(t, triple)) {
        let processor: Processor = name.parse().unwrap();
        assert!(!processor.is_unlisted(), "the table lacks {name}");
        for feature in ["xnack+", "sramecc-"].into_iter().filter(|_| name.starts_with("gfx")) {
            let id = format!("{name}:{feature}");
            if id.parse::<Processor>().is_err() {
                t.clang(plan_flags(&[id])).fails();
            }
        }
    }
}

fn dump_names_each_code_object(t: &Scratch) {
    let mut names = known_to_clang(t, AMD);
    names.retain(|name| name.starts_with("gfx"));
    // At `-O0`, LLVM's back end crashes for gfx600, which has no flat addresses.
    let compile = t.cc(BARE).args("-O1 --offload-device-only --no-gpu-bundle-output -c kernel.hip");
    let files = t.files_made_by(|| compile.arg(format!("--offload-arch={}", names.join(","))).ok());
    assert_eq!(files.len(), names.len());
    for name in names {
        let file = format!("kernel-hip-{AMD}-{name}.out");
        let listing = t.ours("offload-dump").arg(file).ok().stdout;
        assert!(listing.split_whitespace().any(|word| word == name), "{listing}");
    }
}

fn each_amd_processor_gets_clangs_compile(t: &Scratch) {
    let flags = plan_flags(&known_to_clang(t, AMD));
    let [clangs, ours] = [t.clang(&flags), t.cc(&flags)].map(|driver| {
        let plan = driver.ok().stderr;
        let compiles = plan.lines().filter(|line| line.contains("\"-fcuda-is-device\""));
        let mut compiles =
            Vec::from_iter(compiles.map(|it| it.split_once("\"-o\"").unwrap().0.to_owned()));
        compiles.sort();
        compiles
    });
    assert!(clangs.len() > 40);
    assert_eq!(ours.len(), clangs.len());
    for (ours, clangs) in ours.iter().zip(&clangs) {
        assert_eq!(ours, clangs);
        let name = clangs.split_once("\"-target-cpu\" \"").unwrap().1.split('"').next().unwrap();
        let flushes = name.parse::<Processor>().unwrap().flushes_denormals();
        assert_eq!(
            flushes,
            Some(clangs.contains("-fdenormal-fp-math-f32=preserve-sign")),
            "{name}"
        );
    }
}
