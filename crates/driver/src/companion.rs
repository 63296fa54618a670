//! The LLVM tools that CMake looks for beside us.
//!
//! It takes the `offload-` of `offload-c++` for the prefix of a cross toolchain, and so wants
//! `offload-llvm-ar` and the like. Under such a name we run that tool of the clang that we drive.

use std::ffi::OsString;

use anyhow::{Context, Result};
use toolchain::{Compiler, Environment};

use crate::argv::{Argv, file_name};
use crate::invocation::CommandLine;
use crate::process::{command, replace_with};

const SCANNER: &str = "clang-scan-deps";
const TOOLS: [&str; 3] = ["llvm-ar", "llvm-ranlib", SCANNER];

/// The tool that this process is named after.
pub(crate) fn named() -> Option<&'static str> {
    let name = file_name(&std::env::args_os().next()?);
    TOOLS.into_iter().find(|&tool| name.strip_prefix("offload-") == Some(tool))
}

/// Replaces this process with `tool`.
pub(crate) fn run(tool: &str, environment: &Environment) -> Result<()> {
    let mut args = Vec::from_iter(std::env::args_os());
    // The scanner is given a compile, and finds clang's own headers from the compiler in it.
    let compile = args.iter().position(|arg| tool == SCANNER && arg == "--");
    let compile = compile.map(|at| args.split_off(at + 1));
    let compile_argv = Argv::new(compile.iter().flatten().cloned(), environment);
    let command_line = CommandLine::new(compile_argv, environment)?;
    let compiler = command_line.compiler(environment)?;
    if compile.is_some() {
        args.extend(compiler.plain_command(&command_line.outline, environment));
    }
    args[0] = program(tool, &compiler, environment)?;
    replace_with(&mut command(&args))
}

fn program(tool: &str, compiler: &Compiler, environment: &Environment) -> Result<OsString> {
    let (major, package) = (compiler.major(), if tool == SCANNER { "clang-tools" } else { "llvm" });
    // Without LLVM's own, CMake would have taken `ar` and `ranlib`.
    let of_binutils = tool.strip_prefix("llvm-").into_iter().flat_map(|it| environment.program(it));
    let found = environment.program(compiler.tool(tool)).chain(of_binutils).next();
    found.map(Into::into).with_context(|| {
        format!("cannot find the {tool} of clang {major}; install it (Debian: '{package}-{major}')")
    })
}
