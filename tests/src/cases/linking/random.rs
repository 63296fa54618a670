//! Random link lines give the kernels of exactly the objects that a plain link takes.
//!
//! Each unit is built twice, with and without offloading. It provides one of a few services, needs
//! some others, and prints its number at start-up, from a target region where it has one.

use super::{GNU_LD, GOLD, LLD, MOLD, OMP_CPU, assert_regions, link_openmp, run_on_device};
use crate::harness::{Scratch, cases};

cases! {
    gnu_ld_and_gold_agree: [LLVM_19];
    lld_and_mold_agree: [LLVM_19, TOOLS];
}

const UNITS: usize = 10;
const SERVICES: usize = 5;
/// For each linker.
const LINES: usize = 20;

/// The directories of the offloading build and the plain one.
const BUILDS: [&str; 2] = [".", "plain"];

fn gnu_ld_and_gold_agree(t: &Scratch) {
    assert_agree(t, [GNU_LD, GOLD], Random(1));
}

fn lld_and_mold_agree(t: &Scratch) {
    assert_agree(t, [LLD, MOLD], Random(2));
}

fn assert_agree(t: &Scratch, linkers: [&str; 2], mut random: Random) {
    build_units(t, &mut random);
    for (index, linker) in linkers.into_iter().enumerate() {
        assert_agrees(t, linker, index * LINES, &mut random);
    }
}

/// Each line's libraries are named after its number, which counts from `first`.
fn assert_agrees(t: &Scratch, linker: &str, first: usize, random: &mut Random) {
    let mut outcomes = Vec::new();
    for number in first..first + LINES {
        let line = format!("{linker} {}", random_line(t, random, number, linker != GNU_LD));
        if t.clang(&line).inside("plain").outcome().is_err() {
            link_openmp(t, &line).fails();
            continue;
        }
        let expected = t.run("./plain/a.out").ok().stdout;
        link_openmp(t, &line).ok();
        assert_eq!(run_on_device(t), expected);

        let mut taken: Vec<_> = expected.lines().map(|unit| format!("unit{unit}")).collect();
        taken.sort();
        assert_regions(t, &taken.iter().map(String::as_str).collect::<Vec<_>>());
        outcomes.push(taken);
    }
    outcomes.sort();
    outcomes.dedup();
    assert!(outcomes.len() > LINES / 2, "only {} different programs were linked", outcomes.len());
}

/// Units share file names, so that an archive may have two members of one name.
fn object(unit: usize) -> String {
    format!("directory{}/file{}.o", unit % 2, unit / 2)
}

fn build_units(t: &Scratch, random: &mut Random) {
    t.write("start.c", "void service0(void); int main(void) { service0(); }");
    t.run("mkdir -p directory0 directory1 plain/directory0 plain/directory1").ok();
    for build in BUILDS {
        t.clang(format!("-c start.c -o {build}/start.o")).ok();
    }
    for unit in 0..UNITS {
        let (provided, needed) = (unit % SERVICES, random.below(SERVICES));
        let source = format!(
            "int printf(const char *, ...);
            __attribute__((weak)) void service{provided}(void) {{}}
            void service{needed}(void);
            __attribute__((constructor)) void unit{unit}(void) {{
              int number = -1;
            #pragma omp target map(from : number)
              number = {unit};
              printf(\"%d\\n\", number);
              service{needed}();
            }}"
        );
        t.write(&format!("unit{unit}.c"), &source);
        t.cc(OMP_CPU).args(format!("-c unit{unit}.c -o {}", object(unit))).ok();
        t.clang(format!("-c unit{unit}.c -o plain/{}", object(unit))).ok();
    }
}

/// Deals the units out to objects and libraries, and returns a line that names them all.
fn random_line(t: &Scratch, random: &mut Random, number: usize, has_start_lib: bool) -> String {
    let mut objects: Vec<_> = (0..UNITS).map(object).collect();
    random.shuffle(&mut objects);

    let mut inputs = Vec::new();
    while !objects.is_empty() {
        let count = objects.len().min(1 + random.below(4));
        let members = objects.split_off(objects.len() - count).join(" ");
        let name = format!("line{number}part{}", inputs.len());
        inputs.push(match random.below(8) {
            0 if count == 1 => members,
            1 if has_start_lib => format!("-Wl,--start-lib {members} -Wl,--end-lib"),
            2 => {
                let library = random_library(t, random, &name, &members);
                format!("-Wl,--whole-archive {library} -Wl,--no-whole-archive")
            }
            _ => random_library(t, random, &name, &members),
        });
    }
    if random.below(2) == 0 {
        inputs.push(inputs[random.below(inputs.len())].clone());
    }
    // lld does not nest `--start-lib` in a group.
    if random.below(3) > 0 && !inputs.iter().any(|input| input.contains("--start-lib")) {
        inputs.insert(random.below(2), "-Wl,--start-group".into());
        inputs.push("-Wl,--end-group".into());
    }
    inputs.insert(random.below(4) / 3, "start.o".into());
    if random.below(3) == 0 {
        inputs.push(format!("-Wl,-u,unit{}", random.below(UNITS)));
    }
    format!("-L. {}", inputs.join(" "))
}

/// Makes an archive in both builds, and returns one of the ways to name it.
fn random_library(t: &Scratch, random: &mut Random, name: &str, members: &str) -> String {
    let thin = if random.below(4) == 0 { "T" } else { "" };
    for build in BUILDS {
        // Without a target, it loads each plugin of the machine, and with one of them LLVM.
        t.run(format!("ar --target=elf64-x86-64 qcs{thin} lib{name}.a {members}"))
            .inside(build)
            .ok();
        t.write(&format!("{build}/{name}.ld"), &format!("INPUT(lib{name}.a)"));
        t.write(&format!("{build}/{name}.rsp"), &format!("-l{name}"));
    }
    match random.below(5) {
        0 => format!("-l{name}"),
        1 => format!("-Wl,-l:lib{name}.a"),
        2 => format!("{name}.ld"),
        3 => format!("-Wl,@{name}.rsp"),
        _ => format!("lib{name}.a"),
    }
}

/// A linear congruential generator, so that a seed gives the same lines for ever.
struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 33) as usize % limit
    }

    fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }
}
