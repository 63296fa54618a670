//! An image that goes into an OffloadBinary.

use exec::FileId;
use formats::offload_binary::{Image, ImageKind, Producer};

#[derive(Debug, Clone, Hash)]
pub struct PackedImage {
    pub file: FileId,
    pub kind: ImageKind,
    pub producer: Producer,
    pub strings: Vec<(&'static str, String)>,
}

impl PackedImage {
    /// Its labels, as the packager's option.
    pub(super) fn option(&self) -> String {
        let fields = self.strings.iter().rev().map(|(key, value)| format!("{key}={value}"));
        format!("--image={}", Vec::from_iter(fields).join(","))
    }

    pub(super) fn holding<'a>(&'a self, data: &'a [u8]) -> Image<'a> {
        let strings = self.strings.iter().map(|(key, value)| (*key, value.as_str())).collect();
        Image { kind: self.kind, producer: self.producer, flags: 0, strings, data }
    }
}
