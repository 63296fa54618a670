//! Remembers that a server has failed, so that the next commands neither wait for it nor warn.

use std::time::{Duration, SystemTime};

use crate::address::Address;
use crate::{Digest, Key, Store};

const BACKOFF: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    Write,
}

pub(super) struct Health {
    address: Address,
    /// By [`Access`].
    is_suspended: [bool; 2],
    is_read_only: bool,
    pub(super) warning: Option<String>,
}

impl Health {
    pub(super) fn load(address: &Address, is_read_only: bool, store: &Store) -> Self {
        let is_suspended = suspended(&store.get(&name(address)).unwrap_or_default());
        Self { address: address.clone(), is_suspended, is_read_only, warning: None }
    }

    pub(super) fn allows(&self, access: Access) -> bool {
        !(self.is_suspended[access as usize] || (self.is_read_only && access == Access::Write))
    }

    pub(super) fn fail(&mut self, accesses: &[Access], cause: &str, store: &Store) {
        let name = name(&self.address);
        // If several commands see the failure at once, only the first one warns.
        let lock = store.lock(&name);
        let mut failed: [u64; 2] = store.get(&name).unwrap_or_default();
        let is_known = matches!(lock, Ok(None))
            || [self.is_suspended, suspended(&failed)].as_flattened().contains(&true);
        for &access in accesses {
            (self.is_suspended[access as usize], failed[access as usize]) = (true, now());
        }
        store.put(&name, &failed).ok();
        if !is_known {
            let verb = if accesses == [Access::Write] { "write to" } else { "read from" };
            let (address, cause) = (&self.address, self.address.redacted(cause));
            let seconds = BACKOFF.as_secs();
            self.warning = Some(format!(
                "cannot {verb} the shared cache at {address}: {cause}; not trying again for {seconds} s"
            ));
        }
    }
}

/// The name under which the failure times are stored. New credentials get a new name, and a retry.
fn name(Address { url, user, password }: &Address) -> Digest {
    let credentials = [user, password].map(|it| it.clone().unwrap_or_default().into_bytes());
    Key::new("failure").with("the server", url.as_str()).with_arguments(credentials).digest()
}

fn suspended(failed: &[u64; 2]) -> [bool; 2] {
    failed.map(|time| now().abs_diff(time) < BACKOFF.as_secs())
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}
