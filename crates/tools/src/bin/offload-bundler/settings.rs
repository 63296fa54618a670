//! What the flags and the environment variables ask for together.

use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Result, bail, ensure};
use formats::bundle::compressed;
use offload_tools::flags::variable;

use crate::args::Args;
use crate::target::Target;

impl Args {
    pub(crate) fn adopt_deprecated_flags(&mut self) {
        for (name, old, new) in [
            ("input", &mut self.inputs, &mut self.input),
            ("output", &mut self.outputs, &mut self.output),
        ] {
            if !old.is_empty() {
                eprintln!("offload-bundler: warning: -{name}s is deprecated; use -{name} instead");
                new.append(old);
            }
        }
    }

    pub(crate) fn check_one_each(&self, flag: &str, paths: &[PathBuf]) -> Result<()> {
        let (targets, paths) = (self.targets.len(), paths.len());
        ensure!(targets == paths, "each target needs one -{flag}, but got {paths} for {targets}");
        Ok(())
    }

    pub(crate) fn targets(&self) -> Result<Vec<Target<'_>>> {
        let mut targets = Vec::new();
        for (number, id) in self.targets.iter().enumerate() {
            ensure!(!self.targets[..number].contains(id), "the target '{id}' is given twice");
            targets.push(Target::checked(id)?);
        }
        let hosts = targets.iter().filter(|target| target.is_host()).count();
        ensure!(hosts <= 1, "there can be one host target, but got {hosts}");
        Ok(targets)
    }

    /// Compresses `bundle` if that is asked for. A flag overrides its environment variable.
    pub(crate) fn compressed(&self, parts: &[&[u8]]) -> Result<Option<Vec<u8>>> {
        let is_on =
            |name| Ok::<_, anyhow::Error>(setting::<String>(name)?.is_some_and(|it| it == "1"));
        if !self.compress.unwrap_or(is_on("OFFLOAD_BUNDLER_COMPRESS")?) {
            return Ok(None);
        }
        let version = match setting("COMPRESSED_BUNDLE_FORMAT_VERSION")? {
            Some(version @ (2 | 3)) => version,
            Some(other) => bail!("COMPRESSED_BUNDLE_FORMAT_VERSION must be 2 or 3, not {other}"),
            // Every release from 19 on reads version 2.
            None => self.release.major()?.map_or(2, compressed::default_version),
        };
        let level = self.compression_level.or(setting("OFFLOAD_BUNDLER_COMPRESSION_LEVEL")?);
        // zstd would copy up to 128 MB of a stream, and would give other bytes for it.
        let bundle = files::gather(parts)?;
        let bytes = compressed::write(&bundle, version, level)?;
        if self.verbose.unwrap_or(is_on("OFFLOAD_BUNDLER_VERBOSE")?) {
            let (before, after) = (bundle.len(), bytes.len());
            eprintln!(
                "offload-bundler: compressed {before} bytes to {after}, in version {version}"
            );
        }
        Ok(Some(bytes))
    }
}

/// One of the variables that LLVM's bundler reads.
fn setting<T: FromStr<Err: std::fmt::Display>>(name: &str) -> Result<Option<T>> {
    match variable::<String>("OFFLOAD_BUNDLER_IGNORE_ENV_VAR")?.as_deref() {
        Some("1") => Ok(None),
        _ => variable(name),
    }
}
