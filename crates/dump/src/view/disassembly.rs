//! The kernels' instructions, from the vendors' disassemblers.

use std::io::{self, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use formats::elf::File;
use serde::Serialize;

use super::{Origin, View};
use crate::error::Error;
use crate::find;
use crate::image::{self, Format, Image, Unit};
use crate::kernel::{self, Kernel};
use crate::span::Span;
use crate::text::{count, printable};

/// So many numbers fit one argument.
const KERNELS_AT_ONCE: usize = 4096;
/// llvm-objdump gets through so much code sooner than it starts again.
const SMALL_GAP: u64 = 64 << 10;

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
        let Some(filter) = &self.filter else {
            return disassemble(data, is_nvidias, &[Vec::new()]);
        };
        let mut kernels = kernel::read(data, kind)?.unwrap_or_default();
        kernels.retain(|it| it.matches(filter));
        if kernels.is_empty() {
            return Ok(String::new());
        }
        if is_nvidias {
            return disassemble(data, is_nvidias, &by_index(&kernels));
        }
        kernels.retain(|it| it.size.is_some_and(|size| size > 0));
        kernels.sort_by_key(|it| it.start);
        let (file, sections) =
            (File::parse(data)?, kernels.chunk_by(|a, b| a.start.0 == b.start.0));
        let texts = sections.map(|some| {
            let name = file.name(file.section(some[0].start.0)?);
            Ok(only(some, &disassemble(data, is_nvidias, &by_address(name, some))?))
        });
        texts.collect()
    }
}

fn by_index(kernels: &[Kernel]) -> Vec<Vec<String>> {
    let options = kernels.chunks(KERNELS_AT_ONCE).map(|some| {
        vec!["-fun".into(), Vec::from_iter(some.iter().map(|it| it.index.to_string())).join(",")]
    });
    options.collect()
}

fn code(kernel: &Kernel) -> Range<u64> {
    kernel.start.1..kernel.start.1.saturating_add(kernel.size.unwrap_or(0))
}

/// By its name, llvm-objdump would show hand-written code only up to its first label.
fn by_address(section: &str, kernels: &[Kernel]) -> Vec<Vec<String>> {
    let near =
        kernels.chunk_by(|one, next| code(next).start.saturating_sub(code(one).end) < SMALL_GAP);
    let options = near.map(|some| {
        vec![
            format!("--section={section}"),
            format!("--start-address={}", code(&some[0]).start),
            format!("--stop-address={}", some.iter().map(|it| code(it).end).fold(0, u64::max)),
        ]
    });
    options.collect()
}

/// Leaves out the other functions. The text for each symbol starts with an empty line and its address.
fn only(kernels: &[Kernel], text: &str) -> String {
    let is_wanted = |part: &&str| {
        let address = part.split_once(" <").and_then(|it| u64::from_str_radix(it.0, 16).ok());
        address.is_none_or(|address| {
            let earlier = &kernels[..kernels.partition_point(|it| code(it).start <= address)];
            earlier.last().is_some_and(|it| code(it).contains(&address))
        })
    };
    Vec::from_iter(text.split("\n\n").filter(is_wanted)).join("\n\n")
}

/// Runs the vendor's tool once with each list of options.
fn disassemble(image: &[u8], is_nvidias: bool, runs: &[Vec<String>]) -> Result<String, Error> {
    let (name, flag) =
        if is_nvidias { ("nvdisasm", "--print-code") } else { ("llvm-objdump", "--disassemble") };
    let directory = tempfile::tempdir()?;
    fs::write(directory.path().join("image"), image)?;
    let program = std::path::absolute(installed(name).ok_or(Error::NoTool(name))?)?;
    let texts = runs.iter().map(|options| {
        let mut command = Command::new(&program);
        let output =
            command.arg(flag).args(options).arg("image").current_dir(&directory).output()?;
        match output.status.success() {
            true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
            false => Err(Error::Tool(name, String::from_utf8_lossy(&output.stderr).trim().into())),
        }
    });
    texts.collect()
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
        errors.dedup_by(|one, other| one.lacks_tool() && other.lacks_tool());
        self.has_failed |= !errors.is_empty();
        errors
    }

    fn finish(&mut self) -> Vec<String> {
        let is_unmatched = self.images.is_empty() && !self.has_failed;
        let filter = self.filter.as_ref().filter(|_| is_unmatched);
        let unmatched = filter.map(|it| format!("no kernel's name has '{it}' in any machine code"));
        let unread = format!("left out {} without machine code", count(self.unread, "image"));
        unmatched.into_iter().chain((self.unread > 0).then_some(unread)).collect()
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
