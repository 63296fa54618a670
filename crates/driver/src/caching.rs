//! Puts the cache between the executor and its jobs, and answers `--offload-explain`.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use cache::{Cache, Settings};
use exec::Executor;
use options::{Opt, Request};
use reuse::Reuse;

use crate::console;

pub(crate) struct Caching {
    /// Or why there is none, which is never an error.
    reuse: Result<Arc<Reuse>, String>,
    explains: bool,
}

impl Caching {
    pub(crate) fn start(request: &Request, executor: &mut Executor) -> Result<Self> {
        let explains = request.has(Opt::Explain);
        let is_enabled = request.switch(Opt::Cache).map_or_else(Settings::is_enabled, Ok)?;
        // A dry run shows what clang says now, and leaves nothing behind.
        let cache = match is_enabled && request.report.is_none() {
            true => open(Settings::from_env()?),
            false => Err("the cache is off".into()),
        };
        let reuse = cache.map(|cache| Arc::new(Reuse::new(cache, executor.scratch(), explains)));
        if let Ok(reuse) = &reuse {
            executor.use_shortcut(reuse.clone());
        }
        Ok(Self { reuse, explains })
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

fn open(settings: Option<Settings>) -> Result<Cache, String> {
    let settings = settings.ok_or("there is no home folder, and OFFLOAD_CACHE_DIR is not set")?;
    Cache::open(&settings)
        .map_err(|cause| format!("'{}' cannot be used: {cause}", settings.folder.display()))
}
