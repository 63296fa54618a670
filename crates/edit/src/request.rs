//! What the user wants done.

use formats::expand::Codec;
use target::Gpu;

/// The default changes nothing.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Request {
    pub keep: Vec<Gpu>,
    /// Processors, target IDs or triples.
    pub drop: Vec<String>,
    /// Whether a unit may be left without code for a kept GPU.
    pub allows_missing: bool,
    /// Whether a linked file's containers may move, if nothing is seen to use their addresses.
    pub moves_containers: bool,
    pub strips_debug: bool,
    pub packing: Packing,
    /// For zstd.
    pub level: Option<i32>,
}

impl Request {
    /// A stream does not say at which level it was made.
    pub(crate) fn recompresses(&self) -> bool {
        self.level.is_some() && matches!(self.packing, Packing::Compressed { .. })
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Packing {
    #[default]
    AsItIs,
    Plain,
    /// Where the user has chosen no form, what is compressed already keeps its own.
    Compressed {
        bundle_version: Option<u16>,
        fatbin_codec: Option<Codec>,
    },
}
