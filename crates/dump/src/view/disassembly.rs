//! The kernels' instructions, from the vendors' disassemblers.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use serde::Serialize;

use super::{Origin, View};
use crate::error::Error;
use crate::find;
use crate::image::{self, Format, Image, Unit};
use crate::kernel::{self, Kernel};
use crate::span::Span;
use crate::text::{count, printable};

/// So many names fit one argument, however long a template makes them.
const KERNELS_AT_ONCE: usize = 16;

#[derive(Serialize)]
pub(crate) struct Disassembly {
    images: Vec<Listing>,
    #[serde(skip)]
    filter: Option<String>,
    #[serde(skip)]
    unread: usize,
    #[serde(skip)]
    has_failed: bool,
}

#[derive(Serialize)]
struct Listing {
    #[serde(flatten)]
    origin: Origin,
    text: String,
}

impl Disassembly {
    pub(crate) fn new(filter: Option<String>) -> Self {
        Self { images: Vec::new(), filter, unread: 0, has_failed: false }
    }

    /// Empty if the filter leaves no kernel.
    fn text_of(&self, data: &Span) -> Result<String, Error> {
        let kind = find::format_of(data);
        let is_nvidias = kind == Format::Cubin;
        let Some(filter) = &self.filter else { return disassemble(data, is_nvidias, &[]) };
        let mut kernels = kernel::read(data, kind)?.unwrap_or_default();
        kernels.retain(|it| it.matches(filter));
        kernels.chunks(KERNELS_AT_ONCE).map(|some| disassemble(data, is_nvidias, some)).collect()
    }
}

/// Without `kernels`, it takes the whole image.
fn disassemble(image: &[u8], is_nvidias: bool, kernels: &[Kernel]) -> Result<String, Error> {
    let (name, flag) =
        if is_nvidias { ("nvdisasm", "--print-code") } else { ("llvm-objdump", "--disassemble") };
    let directory = tempfile::tempdir()?;
    fs::write(directory.path().join("image"), image)?;
    let program = installed(name).ok_or(Error::NoTool(name))?;
    let mut command = Command::new(std::path::absolute(program)?);
    command.arg(flag);
    if !is_nvidias {
        command.args(kernels.iter().map(|it| format!("--disassemble-symbols={}", it.symbol)));
    } else if !kernels.is_empty() {
        let indices = Vec::from_iter(kernels.iter().map(|it| it.index.to_string()));
        command.args(["-fun", &indices.join(",")]);
    }
    let output = command.arg("image").current_dir(&directory).output()?;
    if !output.status.success() {
        return Err(Error::Tool(name, String::from_utf8_lossy(&output.stderr).trim().into()));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

/// On `PATH`, then in the vendor's directory, and then under Debian's name for the newest release.
fn installed(name: &str) -> Option<PathBuf> {
    let root = |variable, usual: &str| PathBuf::from(env::var_os(variable).unwrap_or(usual.into()));
    let own = [
        root("ROCM_PATH", "/opt/rocm").join("llvm/bin"),
        root("CUDA_PATH", "/usr/local/cuda").join("bin"),
    ];
    let numbered = (15..40).rev().map(|release| format!("{name}-{release}").into());
    let mut places = [name.into()].into_iter().chain(own.map(|it| it.join(name))).chain(numbered);
    places.find_map(|it: PathBuf| which::which(it).ok())
}

impl View for Disassembly {
    const NAME: &str = "disassembly";

    fn add(&mut self, unit: &Unit) -> Vec<Error> {
        let has_code = |it: &&Image| matches!(it.info.label.kind, Format::Elf | Format::Cubin);
        let images = Vec::from_iter(unit.images.iter().filter(has_code));
        self.unread += unit.images.len() - images.len();
        let (listings, mut errors) = image::read_all(&images, |info, data| {
            Ok(Listing { origin: Origin::new(unit, info), text: self.text_of(&data)? })
        });
        self.images.extend(listings.into_iter().filter(|it| !it.text.is_empty()));
        // A missing tool fails every image alike.
        errors.truncate(1);
        self.has_failed |= !errors.is_empty();
        errors
    }

    fn finish(&mut self) -> Option<String> {
        match &self.filter {
            Some(filter) if self.images.is_empty() && !self.has_failed => {
                Some(format!("no kernel's name has '{filter}'"))
            }
            _ => (self.unread > 0)
                .then(|| format!("left out {} without machine code", count(self.unread, "image"))),
        }
    }

    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        for Listing { origin: Origin { file, image, processor }, text } in &self.images {
            writeln!(out, "{}: image {image}, for {}", printable(file), printable(processor))?;
            for line in text.lines() {
                writeln!(out, "{}", Vec::from_iter(line.split('\t').map(printable)).join("\t"))?;
            }
        }
        Ok(())
    }
}
