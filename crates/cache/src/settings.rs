//! Where the cache is and how large it may grow.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use bytesize::ByteSize;

const DEFAULT_LIMIT: ByteSize = ByteSize::gb(5);

/// What the user has said about the cache.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Settings {
    /// It holds a folder for each version of the format.
    pub folder: PathBuf,
    /// In bytes.
    pub limit: u64,
}

/// A setting that makes no sense.
#[derive(Debug, thiserror::Error)]
#[error("invalid value '{value}' in {variable}; expected {expected}")]
pub struct Error {
    variable: &'static str,
    value: String,
    expected: &'static str,
}

impl Settings {
    /// Reads this process's variables. `None` if there is no folder to keep a cache in.
    pub fn from_env() -> Result<Option<Self>, Error> {
        let limit = parsed("OFFLOAD_CACHE_SIZE", "a size such as 500M or 5G", |text| {
            text.parse::<ByteSize>().ok().filter(|size| size.as_u64() > 0)
        })?;
        let default = || Some(dirs::cache_dir()?.join("offload-cc"));
        let folder = variable("OFFLOAD_CACHE_DIR").map(PathBuf::from).or_else(default);
        Ok(folder.map(|folder| Self::in_folder(folder, limit.unwrap_or(DEFAULT_LIMIT).as_u64())))
    }

    pub(crate) fn in_folder(folder: PathBuf, limit: u64) -> Self {
        Self { folder, limit }
    }

    /// Whether `OFFLOAD_CACHE` lets builds use the cache.
    pub fn is_enabled() -> Result<bool, Error> {
        Ok(switch("OFFLOAD_CACHE")?.unwrap_or(true))
    }
}

fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

fn switch(name: &'static str) -> Result<Option<bool>, Error> {
    parsed(name, "0 or 1", |text| match &*text.to_lowercase() {
        "0" | "false" | "no" | "off" => Some(false),
        "1" | "true" | "yes" | "on" => Some(true),
        _ => None,
    })
}

fn parsed<T>(
    name: &'static str,
    expected: &'static str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<Option<T>, Error> {
    let Some(value) = variable(name) else { return Ok(None) };
    let value = value.to_string_lossy().into_owned();
    parse(value.trim()).map(Some).ok_or(Error { variable: name, value, expected })
}
