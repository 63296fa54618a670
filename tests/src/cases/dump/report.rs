//! What the cases read of `--json`, in the schema that `docs/inspector.md` gives.

use serde::Deserialize;
use serde_json::Value;

use super::dump;
use crate::harness::Scratch;

#[derive(Deserialize)]
pub(super) struct Kernel {
    #[serde(rename = "processor")]
    pub(super) arch: String,
    pub(super) name: String,
    pub(super) symbol: String,
    pub(super) size: Option<usize>,
    pub(super) registers: Option<usize>,
    pub(super) shared: Option<usize>,
    pub(super) scratch: Option<usize>,
    pub(super) spills: Option<usize>,
}

impl Kernel {
    pub(super) fn figures(&self) -> [Option<usize>; 5] {
        [self.size, self.registers, self.shared, self.scratch, self.spills]
    }
}

#[derive(Deserialize)]
pub(super) struct Summary {
    pub(super) bundles: usize,
    #[serde(rename = "processors")]
    pub(super) rows: Vec<Row>,
}

#[derive(Deserialize)]
pub(super) struct Row {
    #[serde(rename = "processor")]
    pub(super) arch: String,
    pub(super) images: usize,
    pub(super) stored: usize,
    pub(super) expanded: usize,
}

/// The output must be one document, of the version that these cases know.
#[track_caller]
pub(super) fn parse(output: &str) -> Value {
    let document: Value = serde_json::from_str(output).unwrap();
    assert_eq!(document["schema"], 1);
    document
}

#[track_caller]
pub(super) fn kernels(t: &Scratch, args: impl AsRef<str>) -> Vec<Kernel> {
    let document = parse(&dump(t, "--json --kernels").args(args).ok().stdout);
    Vec::deserialize(&document["kernels"]).unwrap()
}

/// The summary of the one input in `args`.
#[track_caller]
pub(super) fn summary(t: &Scratch, args: impl AsRef<str>) -> Summary {
    let document = parse(&dump(t, "--json --summary").args(args).ok().stdout);
    Summary::deserialize(&document["inputs"][0]).unwrap()
}
