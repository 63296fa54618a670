//! What only a program can tell: the machine's GPUs, and clang's configuration files.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use options::{Opt, Request};
use target::Processor;

use crate::{Compiler, Environment};

impl Compiler {
    /// The machine's GPUs. A tool that is missing or fails has found none.
    #[doc(hidden)]
    pub fn find_gpus(&self, request: &Request, environment: &Environment) -> Vec<Processor> {
        let tools: Vec<PathBuf> = match (request.path(Opt::ArchTool), self.tool("offload-arch")) {
            (Some(named), _) => vec![named.into()],
            (None, tool) if tool.exists() => vec![tool],
            (None, _) => ["amdgpu-arch", "nvptx-arch"].map(|name| self.tool(name)).into(),
        };
        let lists = tools.into_iter().filter_map(|tool| environment.stdout_of(&[tool.into()], &[]));
        let names = Vec::from_iter(lists).join(&b'\n');
        String::from_utf8_lossy(&names).split_whitespace().flat_map(str::parse).collect()
    }

    /// How to ask which configuration files clang would read for `request`. There is no need unless
    /// one is named, or lies in a directory where builds of clang look by default.
    pub fn config_probe(
        &self,
        request: &Request,
        environment: &Environment,
    ) -> Option<ConfigProbe> {
        let system = ["etc/clang".into(), format!("etc/clang/{}", self.major)];
        let dirs: Vec<PathBuf> = [self.prefix.join("bin")]
            .into_iter()
            .chain(system.map(|dir| environment.system(dir)))
            .chain(environment.dir_from("HOME").map(|home| home.join(".config/clang")))
            .collect();
        let mut entries = dirs.iter().flat_map(|dir| dir.read_dir()).flatten().flatten();
        let is_named = request.has(Opt::ConfigFile) || request.has(Opt::ConfigSearch);
        if !is_named && !entries.any(|entry| entry.file_name().as_bytes().ends_with(b".cfg")) {
            return None;
        }

        let flags = [Opt::ConfigFile, Opt::ConfigSearch, Opt::HostTriple, Opt::Host32Bit]
            .map(|opt| request.occurrences(opt));
        let flags = flags.into_iter().flatten().flat_map(|flag| flag.words.clone());
        let args = self.command(request).into_iter().chain(flags).chain(["--version".into()]);
        Some(ConfigProbe { words: args.collect(), folders: (!is_named).then_some(dirs) })
    }
}

/// A command that prints the names of clang's configuration files.
#[derive(Debug)]
pub struct ConfigProbe {
    /// The program and its arguments.
    pub words: Vec<OsString>,
    /// The directories whose entries decide what it prints, if they alone do.
    pub folders: Option<Vec<PathBuf>>,
}

impl ConfigProbe {
    /// The files that are named in what it has printed.
    pub fn files(printed: &[u8]) -> Vec<PathBuf> {
        let lines = printed.split(|&byte| byte == b'\n');
        let names = lines.filter_map(|line| line.strip_prefix(b"Configuration file: "));
        names.map(|name| OsStr::from_bytes(name).into()).collect()
    }
}
