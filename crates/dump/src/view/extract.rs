//! Writes each image into a file of its own.

use std::collections::HashSet;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::View;
use crate::error::Error;
use crate::find;
use crate::image::{self, Format, Info, Unit};
use crate::text::printable;

/// The most characters that a name takes from one source, so that the whole fits any file system.
const MAX_PART: usize = 100;

#[derive(Serialize)]
pub(crate) struct Extract {
    extracted: Vec<Written>,
    #[serde(skip)]
    directory: PathBuf,
    #[serde(skip)]
    stems: HashSet<String>,
}

#[derive(Serialize)]
struct Written {
    file: String,
    #[serde(flatten)]
    info: Info,
    path: String,
}

impl Extract {
    pub(crate) fn new(directory: &Path) -> Self {
        Self { extracted: Vec::new(), directory: directory.into(), stems: HashSet::new() }
    }

    /// The unit's own name, and a number if an earlier unit has that.
    fn stem(&mut self, unit: &Unit) -> String {
        let name = harmless(unit.name.rsplit('/').next().unwrap_or_default());
        let mut stem = name.clone();
        if self.stems.contains(&stem) {
            stem = format!("{name}~{}", self.stems.len());
        }
        self.stems.insert(stem.clone());
        stem
    }
}

impl View for Extract {
    const NAME: &str = "extract";

    fn add(&mut self, unit: &Unit) -> Vec<Error> {
        if unit.images.is_empty() {
            return Vec::new();
        }
        if let Err(cause) = fs::create_dir_all(&self.directory) {
            return vec![Error::Directory { path: self.directory.clone(), cause }];
        }
        let stem = self.stem(unit);
        let (written, errors) = image::read_all(&Vec::from_iter(&unit.images), |info, data| {
            let kind = info.label.kind;
            let extension =
                extension(if kind == Format::None { find::format_of(&data) } else { kind });
            let (index, processor) = (info.index, harmless(info.label.processor()));
            let path = self.directory.join(format!("{stem}.{index}.{processor}.{extension}"));
            // A fat binary ends and pads its PTX with NULs.
            let padding = data.iter().rev().take_while(|&&byte| kind == Format::Ptx && byte == 0);
            files::replace(&path, &data[..data.len() - padding.count()])?;
            let (file, path) = (unit.name.clone(), path.display().to_string());
            Ok(Written { file, info: info.clone(), path })
        });
        self.extracted.extend(written);
        errors
    }

    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        self.extracted.iter().try_for_each(|it| writeln!(out, "{}", printable(&it.path)))
    }

    fn succeeded(&self) -> bool {
        !self.extracted.is_empty()
    }
}

/// A part of a file name that cannot lead elsewhere, hide the file or be taken for an option.
fn harmless(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._+-".contains(c);
    let text = text.trim_start_matches(['.', '-', '<']).trim_end_matches([')', '>']);
    text.chars().take(MAX_PART).map(|c| if is_plain(c) { c } else { '_' }).collect()
}

fn extension(kind: Format) -> &'static str {
    match kind {
        Format::Elf => "elf",
        Format::Bitcode => "bc",
        Format::Cubin => "cubin",
        Format::Fatbinary => "fatbin",
        Format::Ptx => "ptx",
        Format::SpirV => "spv",
        Format::LtoIr => "ltoir",
        Format::None | Format::Other(_) => "bin",
    }
}
