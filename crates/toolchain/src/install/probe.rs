//! What only a program can tell: the machine's GPUs, and clang's configuration files.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::Command;

use options::{Opt, Request};
use target::Processor;

use crate::{Compiler, Environment};

impl Compiler {
    /// The machine's GPUs. A tool that is missing or fails has found none.
    pub fn gpus(&self, request: &Request) -> Vec<Processor> {
        let tools: Vec<PathBuf> = match (request.path(Opt::ArchTool), self.tool("offload-arch")) {
            (Some(named), _) => vec![named.into()],
            (None, tool) if tool.exists() => vec![tool],
            (None, _) => ["amdgpu-arch", "nvptx-arch"].map(|name| self.tool(name)).into(),
        };
        let printed = tools.into_iter().filter_map(|tool| Command::new(tool).output().ok());
        let texts = printed.filter(|output| output.status.success()).map(|output| output.stdout);
        let names = |text: Vec<u8>| {
            Vec::from_iter(
                String::from_utf8_lossy(&text).split_whitespace().filter_map(|it| it.parse().ok()),
            )
        };
        texts.flat_map(names).collect()
    }

    /// The configuration files that clang would read for `request`. Clang is asked only if one is
    /// named, or lies in a folder where builds of clang look by default.
    pub fn config_files(&self, request: &Request, environment: &Environment) -> Vec<PathBuf> {
        let defaults = [
            self.prefix.join("bin"),
            environment.system("etc/clang"),
            environment.system(format!("etc/clang/{}", self.major)),
        ];
        let folders = defaults
            .into_iter()
            .chain(environment.folder("HOME").map(|home| home.join(".config/clang")));
        let mut entries = folders.filter_map(|folder| folder.read_dir().ok()).flatten().flatten();
        let is_config = |entry: std::fs::DirEntry| {
            let name = entry.file_name();
            name.as_bytes().ends_with(b".cfg")
        };
        if !request.has(Opt::ConfigFile)
            && !request.has(Opt::ConfigSearch)
            && !entries.any(is_config)
        {
            return Vec::new();
        }

        let flags = [Opt::ConfigFile, Opt::ConfigSearch, Opt::HostTriple, Opt::Host32Bit]
            .map(|opt| request.occurrences(opt));
        let flags = flags.into_iter().flatten().flat_map(|flag| flag.words.clone());
        let words: Vec<OsString> =
            self.command(request).into_iter().chain(flags).chain(["--version".into()]).collect();
        // If clang cannot read one, it says so again when it is asked about the real command.
        let output = Command::new(&words[0])
            .args(&words[1..])
            .output()
            .ok()
            .filter(|it| it.status.success());
        let printed = output.map(|output| output.stdout).unwrap_or_default();
        let names = printed
            .split(|&byte| byte == b'\n')
            .filter_map(|line| line.strip_prefix(b"Configuration file: "));
        names.map(|name| OsStr::from_bytes(name).into()).collect()
    }
}
