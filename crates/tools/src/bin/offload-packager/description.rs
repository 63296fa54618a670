//! The value of `--image`, which describes an image to pack or those to extract.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use formats::offload_binary::{Image, ImageKind, Producer};

use crate::console::warn;

/// The file name extension of each kind of image.
pub(crate) const EXTENSIONS: [(&str, ImageKind); 6] = [
    ("o", ImageKind::Object),
    ("bc", ImageKind::Bitcode),
    ("cubin", ImageKind::Cubin),
    ("fatbin", ImageKind::Fatbin),
    ("s", ImageKind::Ptx),
    ("spv", ImageKind::SpirV),
];

/// The order in which LLVM's packagers write the keys that clang gives them.
const KEY_ORDER: [&str; 3] = ["feature", "arch", "triple"];

pub(crate) struct Description {
    /// As it was written, for messages.
    pub(crate) text: String,
    pub(crate) file: Option<PathBuf>,
    pub(crate) producer: Option<Producer>,
    strings: Vec<(String, String)>,
}

impl Description {
    /// Reads `KEY=VALUE,...`. The values of a key that repeats are joined with commas.
    pub(crate) fn parse(value: &OsStr) -> Result<Self> {
        let text = value.to_string_lossy().into_owned();
        let (mut file, mut strings) = (None, Vec::<(String, String)>::new());
        for pair in value.as_bytes().split(|&byte| byte == b',').filter(|pair| !pair.is_empty()) {
            if let Some(path) = pair.strip_prefix(b"file=") {
                let earlier = file.replace(PathBuf::from(OsStr::from_bytes(path)));
                anyhow::ensure!(earlier.is_none(), "--image={text} names more than one file");
                continue;
            }
            let pair = str::from_utf8(pair).with_context(|| format!("--image={text}"))?;
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            match strings.iter_mut().find(|(earlier, _)| earlier == key) {
                Some((_, values)) => values.extend([",", value]),
                None => strings.push((key.into(), value.into())),
            }
        }
        let kind = strings.extract_if(.., |(key, _)| key == "kind").next();
        strings.sort_by_key(|(key, _)| KEY_ORDER.iter().position(|it| it == key));
        Ok(Self { text, file, producer: kind.map(|(_, name)| producer(&name)), strings })
    }

    /// All keys and values but `file` and `kind`.
    pub(crate) fn strings(&self) -> impl Iterator<Item = (&str, &str)> {
        self.strings.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        self.strings().any(|(name, _)| name == key)
    }

    pub(crate) fn matches(&self, image: &Image<'_>) -> bool {
        self.producer.is_none_or(|producer| producer == image.producer)
            && self.strings().all(|(key, value)| image.string(key) == value)
    }
}

fn producer(kind: &str) -> Producer {
    let known = [Producer::OpenMp, Producer::Cuda, Producer::Hip, Producer::Sycl, Producer::None];
    known.into_iter().find(|it| it.name() == kind).unwrap_or_else(|| {
        warn(&format!("kind={kind} is not openmp, cuda, hip or sycl, so it counts as none"));
        Producer::None
    })
}
