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
    let mut cache = Cache::open(&Settings::in_directory(directory.into(), u64::MAX))?;
    let address =
        Address::parse("redis://nowhere.invalid", None, None).map_err(io::Error::other)?;
    let mut remote = Remote::new(&address, true, cache.store());
    remote.server = Arc::new(Function(serve));
    cache.remote = Some(remote);
    Ok(cache)
}

/// Whether every path in the manifest `item` is below `placeholder`.
pub fn stays_within(item: &[u8], placeholder: &[u8]) -> bool {
    let goes_down = |path: &[u8]| !path.windows(2).any(|pair| pair == b"..");
    let Manifest(variants) = store::decode(item).unwrap_or_default();
    variants.iter().flat_map(|variant| &variant.dependencies).all(|dependency| {
        let names = if let Condition::Missing { names, .. } = &dependency.condition { &names[..] } else { &[] };
        let is_below = |path: &[u8]| {
            matches!(path.strip_prefix(placeholder), Some(rest @ ([] | [b'/', ..])) if goes_down(rest))
        };
        is_below(&dependency.path)
            && !matches!(&dependency.condition, Condition::SameFile { other, .. } if !is_below(other))
            && names.iter().all(|name| goes_down(name) && !name.starts_with(b"/"))
    })
}
