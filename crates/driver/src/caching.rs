//! Puts the cache between the executor and its jobs, and answers `--offload-explain`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use cache::{Cache, Settings};
use exec::Executor;
use options::{Opt, Request};
use reuse::Reuse;
use toolchain::{ConfigProbe, Environment};

use crate::console;

pub(crate) struct Caching {
    /// Or why there is none.
    reuse: Result<Arc<Reuse>, String>,
    explains: bool,
}

impl Caching {
    pub(crate) fn start(
        request: &Request,
        environment: &Environment,
        executor: &mut Executor,
    ) -> Result<Self> {
        let (cache, explains) = (open(request)?, request.has(Opt::Explain));
        let (scratch, base) = (executor.scratch(), environment.base_folder());
        let reuse = cache.map(|cache| Arc::new(Reuse::new(cache, scratch, base, explains)));
        if let Ok(reuse) = &reuse {
            executor.use_shortcut(reuse.clone());
        }
        Ok(Self { reuse, explains })
    }

    pub(crate) fn finish(&self) {
        self.reuse.iter().filter_map(|reuse| reuse.finish()).for_each(console::warning);
    }

    /// Says how the command with these words has fared.
    pub(crate) fn explain(&self, label: &str, words: &[OsString]) {
        let Some(program) = words.first().filter(|_| self.explains) else { return };
        let verdict = match &self.reuse {
            Ok(reuse) => reuse.verdict(words),
            Err(reason) => Some(format!("not cached, {reason}")),
        };
        if let Some(verdict) = verdict {
            let tool = Path::new(program).file_name().unwrap_or_default().display();
            console::note(format_args!("{label} ({tool}): {verdict}"));
        }
    }
}

/// Clang's configuration files, which are needed before there is a request to plan.
pub(crate) fn config_files(probe: &ConfigProbe, outline: &Request) -> Vec<PathBuf> {
    let printed = match (&probe.folders, open(outline)) {
        (Some(folders), Ok(Ok(cache))) => {
            reuse::probe(&cache, &probe.words, folders, || probe.run())
        }
        _ => probe.run(),
    };
    ConfigProbe::files(&printed.unwrap_or_default())
}

/// The cache or why there is none. Only a setting that makes no sense is an error.
fn open(request: &Request) -> Result<Result<Cache, String>> {
    // A dry run shows what clang says now, and leaves nothing behind.
    let is_enabled = request.switch(Opt::Cache).map_or_else(Settings::is_enabled, Ok)?;
    if !is_enabled || request.report.is_some() {
        return Ok(Err("the cache is off".into()));
    }
    let Some(settings) = Settings::from_env()? else {
        return Ok(Err("there is no home folder, and OFFLOAD_CACHE_DIR is not set".into()));
    };
    let folder = settings.folder.display();
    Ok(Cache::open(&settings).map_err(|cause| format!("'{folder}' cannot be used: {cause}")))
}
