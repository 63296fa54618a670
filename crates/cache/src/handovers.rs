//! Counts, by reason, the commands that the driver handed over instead of planning them.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader};
use std::os::unix::fs::FileExt;

use crate::Store;

/// The file's name. It holds one JSON object.
pub(crate) const HANDOVERS: &str = "handovers";

/// A reason may quote an option, so the number of distinct reasons needs a limit.
const MOST_REASONS: usize = 100;

#[doc(hidden)]
impl Store {
    /// Counts one command.
    pub fn count_handover(&self, reason: &str) -> io::Result<()> {
        let file = self.open_locked(HANDOVERS)?;
        let mut counts = read(&file);
        let has_room = counts.len() < MOST_REASONS || counts.contains_key(reason);
        *counts.entry(if has_room { reason } else { "other reasons" }.into()).or_default() += 1;
        let text = serde_json::to_vec(&counts)?;
        file.write_all_at(&text, 0)?;
        file.set_len(text.len() as u64)
    }

    /// The counts since the store was last cleared.
    pub fn handovers(&self) -> BTreeMap<String, u64> {
        File::open(self.root.join(HANDOVERS)).map(|file| read(&file)).unwrap_or_default()
    }
}

fn read(file: &File) -> BTreeMap<String, u64> {
    serde_json::from_reader(BufReader::new(file)).unwrap_or_default()
}
