//! One tool with a copy of the samples and a cache, both its own.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use tempfile::TempDir;
use xtask::process::read;
use xtask::sdk::{CACHES, Sdk};
use xtask::workspace::{copy_sources, root};

use crate::bench::{Bench, command};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tool {
    Clang,
    Ccache,
    Sccache,
    Ours,
}

impl Tool {
    pub(super) const ALL: [Self; 4] = [Self::Clang, Self::Ccache, Self::Sccache, Self::Ours];

    pub(super) fn is_peer(self) -> bool {
        matches!(self, Self::Ccache | Self::Sccache)
    }

    pub(super) fn is_installed(self, bench: &Bench) -> bool {
        !self.is_peer() || bench.sdk_dir.has(&CACHES)
    }
}

pub(super) struct Side<'a> {
    pub(super) tool: Tool,
    pub(super) bench: &'a Bench<'a>,
    /// Whether our builds use preambles and the cut-off. They are exact unless this is set.
    pub(super) is_incremental: bool,
    compiler: &'a Sdk,
    libraries: &'a [&'a Sdk],
    root: TempDir,
}

impl<'a> Side<'a> {
    pub(super) fn new(
        bench: &'a Bench,
        tool: Tool,
        compiler: &'a Sdk,
        libraries: &'a [&'a Sdk],
    ) -> Result<Self> {
        let root = tempfile::tempdir()?;
        let side = Self { tool, bench, is_incremental: false, compiler, libraries, root };
        fs::create_dir(side.dir())?;
        copy_sources("samples", &side.dir())?;
        if tool.is_peer() {
            fs::write(side.empty_settings(), "")?;
        }
        if tool == Tool::Sccache {
            read(side.peer("sccache").arg("--start-server"))?;
        }
        Ok(side)
    }

    /// The directory in which it builds.
    pub(super) fn dir(&self) -> PathBuf {
        self.root.path().join("work")
    }

    pub(super) fn cache(&self) -> PathBuf {
        self.root.path().join("cache")
    }

    /// Empties our cache. The peers are timed only once on an empty one.
    pub(super) fn empty_cache(&self) -> Result<()> {
        if self.tool == Tool::Ours && self.cache().exists() {
            fs::remove_dir_all(self.cache())?;
        }
        Ok(())
    }

    /// Writes a sample anew, with one piece of its original text replaced.
    pub(super) fn edit(&self, sample: &str, old: &str, new: &str) -> Result<()> {
        let text = fs::read_to_string(root().join("tests/samples").join(sample))?;
        ensure!(text.contains(old), "{sample} lacks '{old}'");
        Ok(fs::write(self.dir().join(sample), text.replace(old, new))?)
    }

    /// A compile or a link through this tool. `args` is split at spaces.
    pub(super) fn build(&self, args: &str) -> Command {
        let clang = self.bench.clang(self.compiler, &self.dir());
        let behind = |name| {
            let mut peer = self.peer(name);
            peer.arg(clang.get_program());
            peer
        };
        let build = match self.tool {
            Tool::Clang => clang,
            Tool::Ccache => behind("ccache"),
            Tool::Sccache => behind("sccache"),
            Tool::Ours => {
                let mut ours = self.bench.cached(self.compiler, &self.dir(), &self.cache());
                ours.envs(self.is_incremental.then_some(("OFFLOAD_INCREMENTAL", "1")));
                ours
            }
        };
        self.with_arguments(build, args)
    }

    /// Makes an input with clang itself.
    pub(super) fn prepare(&self, args: &str) -> Result<()> {
        read(&mut self.with_arguments(self.bench.clang(self.compiler, &self.dir()), args))?;
        Ok(())
    }

    fn with_arguments(&self, mut command: Command, args: &str) -> Command {
        command.args(self.libraries.iter().flat_map(|sdk| self.bench.sdk_dir.clang_flags(sdk)));
        command.args(args.split(' '));
        command
    }

    /// ccache or sccache, with none of the user's settings, and so with no remote store.
    fn peer(&self, name: &str) -> Command {
        let mut peer = command(&self.bench.sdk_dir.bin_dir(&CACHES).join(name), &self.dir());
        peer.env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .env("HOME", self.root.path())
            .env("CCACHE_DIR", self.cache())
            .env("CCACHE_CONFIGPATH", self.empty_settings())
            .env("SCCACHE_DIR", self.cache())
            .env("SCCACHE_CONF", self.empty_settings())
            .env("SCCACHE_SERVER_UDS", self.root.path().join("socket"));
        peer
    }

    fn empty_settings(&self) -> PathBuf {
        self.root.path().join("settings")
    }
}

impl Drop for Side<'_> {
    fn drop(&mut self) {
        if self.tool == Tool::Sccache
            && let Err(error) = read(self.peer("sccache").arg("--stop-server"))
        {
            eprintln!("warning: {error}");
        }
    }
}
