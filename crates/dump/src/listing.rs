//! The view that `llvm-objdump --offloading` gives.

use std::io::{self, Write};
use std::path::Path;

use formats::offload_binary::{ImageKind, Producer};

use crate::image::Unit;

pub(crate) fn write(out: &mut impl Write, file: &Path, unit: &Unit<'_>) -> io::Result<()> {
    if let Some(format) = unit.format {
        writeln!(out)?;
        out.write_all(unit.name(file).as_encoded_bytes())?;
        writeln!(out, ":\tfile format {format}")?;
    }
    for (number, image) in unit.images.iter().enumerate() {
        writeln!(out, "\nOFFLOADING IMAGE [{number}]:")?;
        writeln!(out, "kind            {}", kind_name(image.kind))?;
        writeln!(out, "arch            {}", image.arch.escape_debug())?;
        writeln!(out, "triple          {}", image.triple.escape_debug())?;
        writeln!(out, "producer        {}", producer_name(image.producer))?;
    }
    Ok(())
}

fn kind_name(kind: ImageKind) -> &'static str {
    match kind {
        ImageKind::Object => "elf",
        ImageKind::Bitcode => "llvm ir",
        ImageKind::Cubin => "cubin",
        ImageKind::Fatbin => "fatbinary",
        ImageKind::Ptx => "ptx",
        ImageKind::SpirV => "spir-v",
        ImageKind::None | ImageKind::Other(_) => "<none>",
    }
}

fn producer_name(producer: Producer) -> &'static str {
    match producer {
        Producer::OpenMp => "openmp",
        Producer::Cuda => "cuda",
        Producer::Hip => "hip",
        Producer::Sycl => "sycl",
        Producer::None | Producer::Other(_) => "none",
    }
}
