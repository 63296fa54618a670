//! Where the cache is and how large it may grow.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use bytesize::ByteSize;

use crate::address::Address;

const DEFAULT_LIMIT: ByteSize = ByteSize::gb(5);

/// The cache's settings, from environment variables.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Settings {
    /// The cache directory. It has a subdirectory for each version of the format.
    pub folder: PathBuf,
    /// The size limit in bytes.
    pub limit: u64,
    pub(crate) remote: Option<Address>,
    pub(crate) is_remote_read_only: bool,
}

/// An invalid setting.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Settings {
    /// Reads the environment. `None` if there is no directory to keep a cache in.
    pub fn from_env() -> Result<Option<Self>, Error> {
        let limit = parsed("OFFLOAD_CACHE_SIZE", "a size such as 500M or 5G", |text| {
            text.parse::<ByteSize>().ok().filter(|size| size.as_u64() > 0)
        })?;
        let default = || Some(dirs::cache_dir()?.join("offload-cc"));
        let directory = variable("OFFLOAD_CACHE_DIR").map(PathBuf::from).or_else(default);
        let local =
            directory.map(|it| Self::in_directory(it, limit.unwrap_or(DEFAULT_LIMIT).as_u64()));
        let is_remote_read_only = switch("OFFLOAD_CACHE_REMOTE_READ_ONLY")?.unwrap_or(false);
        let remote = remote()?;
        Ok(local.map(|local| Self { remote, is_remote_read_only, ..local }))
    }

    pub(crate) fn in_directory(directory: PathBuf, limit: u64) -> Self {
        Self { folder: directory, limit, remote: None, is_remote_read_only: false }
    }

    /// Whether `OFFLOAD_CACHE` lets builds use the cache.
    pub fn is_enabled() -> Result<bool, Error> {
        Ok(switch("OFFLOAD_CACHE")?.unwrap_or(true))
    }
}

fn remote() -> Result<Option<Address>, Error> {
    let text = |name| variable(name).map(|value| value.to_string_lossy().into_owned());
    let (user, password) =
        (text("OFFLOAD_CACHE_REMOTE_USER"), text("OFFLOAD_CACHE_REMOTE_PASSWORD"));
    let address = text("OFFLOAD_CACHE_REMOTE").map(|url| Address::parse(&url, user, password));
    address.transpose().map_err(|fault| Error(format!("invalid OFFLOAD_CACHE_REMOTE: {fault}")))
}

fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

/// The value of a variable that turns something on or off.
#[doc(hidden)]
pub fn switch(name: &'static str) -> Result<Option<bool>, Error> {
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
    parse(value.trim())
        .map(Some)
        .ok_or(Error(format!("invalid value '{value}' in {name}; expected {expected}")))
}
