//! ggml's own CMake, configured for HIP.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{Compile, Site};
use crate::process::read;
use crate::sdk::{GGML, joined};

/// The processor that ggml is built for.
pub const PROCESSOR: &str = "gfx1100";

/// The CMake target of the GPU back end.
pub(super) const TARGET: &str = "ggml-hip";

/// The crate lacks files that ggml needs as a project of its own.
const PROJECT: &str = "cmake_minimum_required(VERSION 3.28)
project(real C CXX)
add_subdirectory(ggml)
";

/// Who compiles HIP.
#[derive(Clone, Copy)]
pub enum Way {
    /// Clang alone.
    Clang,
    /// Clang behind ccache.
    Ccache,
    /// `offload-c++` as `CMAKE_HIP_COMPILER`, which has to find its clang.
    Compiler,
    /// `offload-cc` as `CMAKE_HIP_COMPILER_LAUNCHER`, in front of clang.
    Launcher,
}

/// A configured build directory.
pub struct Build<'a> {
    pub(super) site: &'a Site,
    pub(super) directory: PathBuf,
    /// By the source's file name.
    pub(super) compiles: BTreeMap<String, Compile>,
}

impl<'a> Build<'a> {
    /// All builds of a site share one copy of the sources, whose paths end up in device images.
    pub fn configure(site: &'a Site, way: Way) -> Result<Self> {
        let project = site.path("project");
        if !project.exists() {
            fs::create_dir(&project)?;
            fs::write(project.join("CMakeLists.txt"), PROJECT)?;
            let sources = site.sdk_dir.prefix(&GGML).join("ggml");
            read(site.command("cp").arg("--recursive").args([&sources, &project]))?;
        }

        let (name, compiler, launcher) = match way {
            Way::Clang => ("clang", site.clang(), None),
            Way::Ccache => ("ccache", site.clang(), None),
            Way::Compiler => ("compiler", site.ours("offload-c++"), None),
            Way::Launcher => ("launcher", site.clang(), Some(site.ours("offload-cc"))),
        };
        let mut build = Self { site, directory: site.path(name), compiles: BTreeMap::new() };
        read(
            site.command("cmake")
                .args([joined("-S", &project), joined("-B", &build.directory)])
                .args(["-GNinja", "-DCMAKE_BUILD_TYPE=Release"])
                // Unless told, ggml puts ccache in front of the compiler. Clang is timed alone.
                .args(matches!(way, Way::Clang).then_some("-DGGML_CCACHE=OFF"))
                .args(["-DGGML_HIP=ON", &format!("-DGPU_TARGETS={PROCESSOR}")])
                .arg(joined("-DCMAKE_HIP_COMPILER=", &compiler))
                .args(launcher.map(|path| joined("-DCMAKE_HIP_COMPILER_LAUNCHER=", &path))),
        )?;

        for line in read(build.ninja().args(["-t", "commands", TARGET]))?.lines() {
            if let Some(compile) = gpu_compile(line, &build.directory) {
                let name = compile.source.file_name().unwrap_or_default().display().to_string();
                ensure!(!build.compiles.contains_key(&name), "ggml compiles {name} twice");
                build.compiles.insert(name, compile);
            }
        }
        ensure!(!build.compiles.is_empty(), "ggml's CMake compiles no GPU source");
        Ok(build)
    }

    /// The file names of the GPU sources, sorted.
    pub fn sources(&self) -> impl Iterator<Item = &str> {
        self.compiles.keys().map(String::as_str)
    }

    /// What ninja would run for the source with this file name.
    pub fn compile(&self, name: &str) -> Result<Compile> {
        self.compiles.get(name).cloned().with_context(|| format!("ggml has no GPU source {name}"))
    }

    /// Ninja, for the objects of the sources with these file names.
    pub fn ninja_of(&self, names: &[&str]) -> Result<Command> {
        let mut ninja = self.ninja();
        for name in names {
            ninja.arg(self.compile(name)?.object);
        }
        Ok(ninja)
    }

    /// Ninja, in the build directory.
    pub fn ninja(&self) -> Command {
        let mut ninja = self.site.command("ninja");
        ninja.current_dir(&self.directory);
        ninja
    }
}

fn gpu_compile(line: &str, directory: &Path) -> Option<Compile> {
    let arguments = shlex::split(line)?;
    let value_of = |flag| arguments.iter().skip_while(|argument| *argument != flag).nth(1);
    value_of("-x").filter(|language| *language == "hip")?;
    Some(Compile {
        source: value_of("-c")?.into(),
        program: arguments[0].clone().into(),
        args: arguments[1..].iter().map(OsString::from).collect(),
        directory: directory.to_owned(),
        object: value_of("-o")?.into(),
    })
}
