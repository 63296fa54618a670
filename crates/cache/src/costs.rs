//! Records what each compilation has cost, for `offload-cache costs`.

use std::path::PathBuf;
use std::{fs, io};

use borsh::{BorshDeserialize, BorshSerialize};

use crate::{Key, Store};

/// The directory's name. It has a file for each compilation.
pub(crate) const COSTS: &str = "costs";

/// The latest run of one compilation.
#[doc(hidden)]
#[derive(Debug, Clone, BorshSerialize, BorshDeserialize)]
pub struct Cost {
    /// The directory that it ran in.
    pub directory: Vec<u8>,
    /// Its absolute path.
    pub source: Vec<u8>,
    /// With the time of every kernel, whether that was compiled or reused.
    pub milliseconds: u64,
    /// If it was split by kernel: the template of each, and the time that it took to compile.
    pub kernels: Vec<(String, u32)>,
}

#[doc(hidden)]
impl Store {
    /// Replaces the earlier cost of `job`.
    pub fn record_cost(&self, job: &Key, cost: &Cost) -> io::Result<()> {
        let temporary = self.temporary(&borsh::to_vec(cost)?)?;
        fs::create_dir_all(self.root.join(COSTS))?;
        temporary.persist(self.path_of_cost(job))?;
        Ok(())
    }

    pub fn has_cost(&self, job: &Key) -> bool {
        self.path_of_cost(job).exists()
    }

    /// All that were recorded since the store was last cleared.
    pub fn costs(&self) -> Vec<Cost> {
        let files = fs::read_dir(self.root.join(COSTS)).into_iter().flatten().flatten();
        files.filter_map(|file| borsh::from_slice(&fs::read(file.path()).ok()?).ok()).collect()
    }

    fn path_of_cost(&self, job: &Key) -> PathBuf {
        self.root.join(COSTS).join(&*blake3::Hash::from(job.digest()).to_hex())
    }
}
