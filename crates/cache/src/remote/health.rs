//! Remembers that a server has failed, so that the next commands neither wait for it nor warn.

use std::time::{Duration, SystemTime};

use crate::address::Address;
use crate::{Digest, Key, Store};

const REST: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    Write,
}

pub(super) struct Health {
    address: Address,
    /// By [`Access`].
    is_resting: [bool; 2],
    is_read_only: bool,
    pub(super) warning: Option<String>,
}

impl Health {
    pub(super) fn recall(address: &Address, is_read_only: bool, store: &Store) -> Self {
        let is_resting = resting(&store.get(&name(address)).unwrap_or_default());
        Self { address: address.clone(), is_resting, is_read_only, warning: None }
    }

    pub(super) fn allows(&self, access: Access) -> bool {
        !(self.is_resting[access as usize] || (self.is_read_only && access == Access::Write))
    }

    pub(super) fn fail(&mut self, accesses: &[Access], cause: &str, store: &Store) {
        let name = name(&self.address);
        // Of the commands that find out together, the first one speaks.
        let turn = store.lock(&name);
        let mut failed: [u64; 2] = store.get(&name).unwrap_or_default();
        let is_known = matches!(turn, Ok(None))
            || [self.is_resting, resting(&failed)].as_flattened().contains(&true);
        for &access in accesses {
            (self.is_resting[access as usize], failed[access as usize]) = (true, now());
        }
        store.put(&name, &failed).ok();
        if !is_known {
            let verb = if accesses == [Access::Write] { "write to" } else { "read from" };
            let (address, cause) = (&self.address, self.address.redacted(cause));
            let seconds = REST.as_secs();
            self.warning = Some(format!(
                "cannot {verb} the shared cache at {address}: {cause}; not trying again for {seconds} s"
            ));
        }
    }
}

/// The store has under this name when each access last failed. Other credentials get a new try.
fn name(Address { url, user, password }: &Address) -> Digest {
    let credentials = [user, password].map(|it| it.clone().unwrap_or_default().into_bytes());
    Key::new("failure").with("the server", url.as_str()).with_words(credentials).digest()
}

fn resting(failed: &[u64; 2]) -> [bool; 2] {
    failed.map(|time| now().abs_diff(time) < REST.as_secs())
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}
