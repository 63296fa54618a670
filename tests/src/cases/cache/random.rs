//! Random edits, flags and processors on a small project. Each build must equal an uncached one.

use std::fs;

use fastrand::Rng;

use super::compare::{Job, compared};
use super::{INCREMENTAL, write_large_header};
use crate::cases::BARE;
use crate::harness::{Scratch, cases};

cases! {
    hip_equals_an_uncached_build: [LLVM_21] [LLVM_23];
    incremental_hip_equals_an_uncached_build: [LLVM_19] [LLVM_22];
    openmp_equals_an_uncached_build: [LLVM_19] [LLVM_22];
}

const STEPS: usize = 20;

const PROCESSORS: [&str; 4] = ["gfx90a", "gfx906", "gfx906,gfx90a", "gfx1030"];
const FLAGS: [&str; 8] = [
    "-O2",
    "-O2 -Wall",
    "-O0",
    "-O2 -g",
    "-O2 -DEXTRA=1",
    "-O3 -ffast-math",
    "-O2 -MP",
    "-O2 -MMD",
];

/// Headers that come and go: two that shadow `last/common.h`, and one that is only asked for.
const OPTIONAL: [&str; 3] = ["first/common.h", "common.h", "last/optional.h"];

struct Model {
    extension: &'static str,
    flags: &'static str,
    /// Device code that uses `DEVICE_VALUE`.
    kernel: &'static str,
}

const HIP: Model = Model {
    extension: "hip",
    flags: "",
    kernel: "__global__ void kernel(float *x) { *x = *x / DEVICE_VALUE; }",
};

const OPENMP: Model = Model {
    extension: "cpp",
    flags: "-fopenmp -Wno-ignored-attributes",
    kernel: "void kernel(float *x) {\n#pragma omp target map(x[:1])\n*x = *x / DEVICE_VALUE;\n}",
};

fn hip_equals_an_uncached_build(t: &Scratch) {
    assert_equal_throughout(t, &HIP, 1);
}

fn incremental_hip_equals_an_uncached_build(t: &Scratch) {
    let compiles = assert_equal_throughout(t, &Model { flags: INCREMENTAL, ..HIP }, 1);
    assert!(compiles.iter().any(|job| job.verdict.contains("same IR")), "nothing was cut off");
}

fn openmp_equals_an_uncached_build(t: &Scratch) {
    assert_equal_throughout(t, &OPENMP, 2);
}

/// Returns the compiles of every step.
fn assert_equal_throughout(t: &Scratch, model: &Model, seed: u64) -> Vec<Job> {
    // Each compiler gets other steps.
    let major = u64::from(t.llvm_major());
    let mut project = Project::new(t, model, Rng::with_seed(100 * seed + major));
    let mut compiles = Vec::new();
    for _ in 0..STEPS {
        let args = project.args();
        let jobs = compared(t, || t.cc(&args)).jobs;
        compiles.extend(
            jobs.into_iter()
                .filter(|job| job.label.starts_with("compiling") && job.tool == "clang"),
        );
        project.change();
    }
    assert!(compiles.iter().any(Job::is_hit), "nothing hit, so nothing was shown");
    compiles
}

#[derive(Default)]
struct Source {
    kernel_value: u8,
    host_value: u8,
    blank_lines: usize,
    warns: bool,
}

struct Project<'a> {
    t: &'a Scratch,
    model: &'a Model,
    random: Rng,
    sources: [Source; 2],
    /// The source that is being worked on.
    current: usize,
    flags: &'static str,
    processors: &'static str,
}

impl<'a> Project<'a> {
    fn new(t: &'a Scratch, model: &'a Model, random: Rng) -> Self {
        let (flags, processors) = (FLAGS[0], PROCESSORS[0]);
        let sources = Default::default();
        let mut project = Self { t, model, random, sources, current: 0, flags, processors };
        write_large_header(t);
        let sides = "#pragma once\n#ifdef __AMDGCN__\n#include <device.h>\n#else\n\
            #include <host.h>\n#endif\n#if __has_include(<optional.h>)\n#define OPTION 10\n\
            #else\n#define OPTION 20\n#endif\n#ifndef EXTRA\n#define EXTRA 0\n#endif\n";
        t.write("sides.h", sides);
        for header in ["last/common.h", "last/device.h", "last/host.h"] {
            project.write_header(header);
        }
        project.write_source();
        project
    }

    fn file(&self) -> String {
        format!("unit{}.{}", self.current, self.model.extension)
    }

    fn args(&self) -> String {
        let Self { model, flags, processors, .. } = self;
        let line = format!("{BARE} {} --offload-arch={processors} -MD {flags}", model.flags);
        format!("{line} -Ifirst -Ilast -c {} -o out/unit.o", self.file())
    }

    /// Values are few, so that the project often returns to a state that it has had.
    fn change(&mut self) {
        let source = &mut self.sources[self.current];
        match self.random.usize(..13) {
            0 => source.kernel_value ^= 1,
            1 | 2 => source.host_value = (source.host_value + 1) % 3,
            3 => source.blank_lines ^= 1,
            4 => source.warns ^= true,
            5 => self.current ^= 1,
            6 => self.write_header("last/common.h"),
            7 => self.write_header("last/device.h"),
            8 => self.write_header("last/host.h"),
            9 => match self.random.choice(OPTIONAL).unwrap() {
                header if self.t.path(header).exists() => self.t.remove(header),
                header => self.write_header(header),
            },
            10 => self.flags = self.random.choice(FLAGS).unwrap(),
            11 => self.processors = self.random.choice(PROCESSORS).unwrap(),
            _ => self.save_as_a_new_file(),
        }
        self.write_source();
    }

    fn write_header(&mut self, header: &str) {
        let name = if header.ends_with("common.h") { "COMMON" } else { "SIDE" };
        let value = self.random.u8(1..4);
        self.t.write(header, &format!("#pragma once\n#define {name} {value}\n"));
    }

    fn write_source(&self) {
        let Source { kernel_value, host_value, blank_lines, warns } = self.sources[self.current];
        let text = format!(
            "#include \"large.h\"\n#include \"common.h\"\n#include \"sides.h\"\n{}\
             #define DEVICE_VALUE (COMMON + SIDE + OPTION + EXTRA + {kernel_value})\n{}\n\
             int host() {{ int idle; return SIDE + {host_value}{}; }}\n",
            "\n".repeat(blank_lines),
            self.model.kernel,
            if warns { " + (idle = 0.5)" } else { "" },
        );
        if !fs::read(self.t.path(&self.file())).is_ok_and(|old| old == text.as_bytes()) {
            self.t.write(&self.file(), &text);
        }
    }

    /// As many editors do, which gives the file another inode.
    fn save_as_a_new_file(&self) {
        self.t.write("saved", &self.t.read(&self.file()));
        fs::rename(self.t.path("saved"), self.t.path(&self.file())).unwrap();
    }
}
