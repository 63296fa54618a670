//! A cache whose server is a function.

use std::io;
use std::path::Path;
use std::sync::Arc;

use crate::address::Address;
use crate::dependency::Condition;
use crate::manifest::Manifest;
use crate::remote::Remote;
use crate::remote::server::{Failure, Server};
use crate::{Cache, Digest, Settings, store};

struct Function<F>(F);

impl<F: Fn(&Digest) -> Option<Vec<u8>> + Send + Sync> Server for Function<F> {
    fn get(&self, name: &str) -> Result<Option<Vec<u8>>, Failure> {
        let hex = name.rsplit('-').next().unwrap_or(name);
        Ok(self.0(blake3::Hash::from_hex(hex)?.as_bytes()))
    }

    fn put(&self, _: &str, _: &[u8]) -> Result<(), Failure> {
        Err("it only serves".into())
    }
}

/// A cache in `directory` that fetches items by calling `serve`, and opens no connection.
pub fn open(
    directory: &Path,
    serve: impl Fn(&Digest) -> Option<Vec<u8>> + Send + Sync + 'static,
) -> io::Result<Cache> {
    let settings = Settings::in_directory(directory.into(), u64::MAX);
    let mut cache = Cache::open(&settings)?;
    let address =
        Address::parse("redis://nowhere.invalid", None, None).map_err(io::Error::other)?;
    let settings = Settings { is_remote_read_only: true, ..settings };
    let mut remote = Remote::new(&address, &settings, cache.shared_store());
    remote.server = Arc::new(Function(serve));
    cache.remote = Some(remote);
    Ok(cache)
}

/// Whether every path in the manifest `item` is below `placeholder`.
pub fn stays_within(item: &[u8], placeholder: &[u8]) -> bool {
    let goes_down = |path: &[u8]| !path.windows(2).any(|pair| pair == b"..");
    let is_below = |path: &[u8]| match path.strip_prefix(placeholder) {
        Some(rest @ ([] | [b'/', ..])) => goes_down(rest),
        _ => false,
    };
    let is_entry = |name: &Vec<u8>| goes_down(name) && !name.starts_with(b"/");
    let Manifest(variants) = store::decode(item).unwrap_or_default();
    variants.iter().flat_map(|variant| &variant.dependencies).all(|it| match &it.condition {
        Condition::Missing { names, .. } => is_below(&it.path) && names.iter().all(is_entry),
        Condition::SameFile { other, .. } => is_below(&it.path) && is_below(other),
        _ => is_below(&it.path),
    })
}
