//! A project of 16 different HIP files, built by make.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use xtask::sdk::TOOLS;

use crate::bench::{Bench, command};

/// How the files begin.
#[derive(Clone, Copy)]
pub(super) enum Includes {
    Same,
    Different,
}

/// For each file, a header of its own and the function that its kernel calls.
const UNITS: [(&str, &str); 16] = [
    ("vector", "sinf"),
    ("map", "cosf"),
    ("set", "expf"),
    ("list", "logf"),
    ("deque", "sqrtf"),
    ("string", "tanhf"),
    ("array", "atanf"),
    ("tuple", "erff"),
    ("memory", "cbrtf"),
    ("numeric", "exp2f"),
    ("bitset", "log2f"),
    ("queue", "sinhf"),
    ("stack", "coshf"),
    ("optional", "asinf"),
    ("variant", "acosf"),
    ("chrono", "log1pf"),
];

const SAME_INCLUDES: &str = "#include <hip/hip_runtime.h>\n#include <vector>\n#include <cstdio>";

/// What a file needs in place of HIP's header, to define and launch a kernel.
const LAUNCH_DECLARATIONS: &str = "struct dim3 {
  unsigned x, y, z;
  dim3(unsigned x) : x(x), y(1), z(1) {}
};
extern \"C\" int __hipPushCallConfiguration(dim3, dim3, unsigned long = 0, void * = nullptr);
extern \"C\" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);";

/// Writes the sources and the makefile into `dir`.
pub(super) fn write(dir: &Path, includes: Includes) -> Result<()> {
    for (number, (header, function)) in UNITS.into_iter().enumerate() {
        let start = match includes {
            Includes::Same => SAME_INCLUDES.to_owned(),
            Includes::Different => format!("#include <{header}>\n\n{LAUNCH_DECLARATIONS}"),
        };
        let source = format!(
            "{start}

__global__ void apply_{function}(int n, float *values) {{
  for (int i = {number}; i < n; i++)
    values[i] += {function}(values[i]);
}}

void launch_{function}(int n, float *values) {{ apply_{function}<<<1, 1>>>(n, values); }}
"
        );
        fs::write(dir.join(format!("{function}.hip")), source)?;
    }
    let objects = UNITS.map(|(_, function)| format!("{function}.o")).join(" ");
    // `+` hands make's jobserver to the compiler.
    let makefile = format!("all: {objects}\n%.o: %.hip\n\t+$(COMPILE) -c $< -o $@\n");
    Ok(fs::write(dir.join("Makefile"), makefile)?)
}

/// A `make -j2` that compiles every file with the program, flags and variables of `compile`.
pub(super) fn make(bench: &Bench, dir: &Path, compile: &Command) -> Command {
    let arguments = std::iter::once(compile.get_program()).chain(compile.get_args());
    let arguments: Vec<_> = arguments.map(|argument| format!("'{}'", argument.display())).collect();
    let mut make = command(&bench.sdk_dir.bin_dir(&TOOLS).join("make"), dir);
    make.args(["-j2", "--always-make"]).arg(format!("COMPILE={}", arguments.join(" ")));
    for (name, value) in compile.get_envs() {
        match value {
            Some(value) => make.env(name, value),
            None => make.env_remove(name),
        };
    }
    make
}
