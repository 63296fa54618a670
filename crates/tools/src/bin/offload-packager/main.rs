//! `offload-packager`, which stands in for `clang-offload-packager` and `llvm-offload-binary`.

mod args;
mod console;
mod description;
mod extract;

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::CommandFactory;
use formats::bitcode;
use formats::offload_binary::{self, Image, ImageKind, Producer};
use offload_tools::command_line;
use offload_tools::flags::Release;

use crate::args::Args;
use crate::description::{Description, EXTENSIONS};

/// No number for HIP suits both LLVM 19 and 22, so the newer one's is written.
const DEFAULT_LLVM_MAJOR: u32 = 22;

fn main() -> ExitCode {
    command_line::run(run)
}

fn run(args: Args) -> Result<()> {
    let images = args.image.iter().map(|it| Description::parse(it)).collect::<Result<Vec<_>>>()?;
    match (&args.input, &args.output) {
        (Some(input), _) => extract::run(input, &images, args.archive),
        (_, Some(output)) => {
            pack(&images, output, args.release.major()?.unwrap_or(DEFAULT_LLVM_MAJOR))
        }
        _ if images.is_empty() => Ok(Args::command().print_help()?),
        _ => bail!("--image needs -o to pack, or a file to extract from"),
    }
}

fn pack(images: &[Description], output: &Path, llvm_major: u32) -> Result<()> {
    let mut binaries = Vec::new();
    for image in images {
        let (Some(path), true) = (&image.file, image.has("triple")) else {
            bail!("--image={} needs both file= and triple=", image.text);
        };
        let data = files::read(path)?;
        let image = Image {
            kind: kind_of(path, &data),
            producer: image.producer.unwrap_or(Producer::None),
            flags: 0,
            strings: image.strings().collect(),
            data: &data,
        };
        binaries.extend(offload_binary::write(&image, llvm_major));
    }
    Ok(files::write(output, &binaries)?)
}

fn kind_of(path: &Path, data: &[u8]) -> ImageKind {
    // With -flto, an object is bitcode.
    if bitcode::is_bitcode(data) {
        return ImageKind::Bitcode;
    }
    let known = EXTENSIONS.iter().find(|(name, _)| path.extension() == Some(name.as_ref()));
    known.map_or(ImageKind::None, |&(_, kind)| kind)
}
