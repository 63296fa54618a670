//! `offload-dump` lists the device images in files.

mod error;
mod find;
mod image;
mod listing;

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use memmap2::Mmap;

/// Lists the OpenMP, HIP and SYCL device images in objects, programs, libraries and archives.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// Accepted as in llvm-objdump; listing the images is the default
    #[arg(long)]
    offloading: bool,

    /// ELF files, archives, offload binaries or offload bundles
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let mut dump = Dump { out: BufWriter::new(io::stdout().lock()), status: ExitCode::SUCCESS };
    if let Err(error) = arguments.files.iter().try_for_each(|path| dump.file(path))
        && error.kind() != io::ErrorKind::BrokenPipe
    {
        dump.error("standard output", error);
    }
    dump.status
}

struct Dump<W> {
    out: W,
    status: ExitCode,
}

impl<W: Write> Dump<W> {
    /// Fails only if the output does; a bad input is reported and sets the exit status.
    fn file(&mut self, path: &Path) -> io::Result<()> {
        let bytes = match map(path) {
            Ok(bytes) => bytes,
            Err(error) => {
                self.error(path.display(), error);
                return Ok(());
            }
        };
        let units = find::units(&bytes);
        for unit in &units {
            listing::write(&mut self.out, path, unit)?;
            self.out.flush()?;
            for error in &unit.errors {
                self.error(unit.name(path).display(), error);
            }
        }
        if units.iter().all(|unit| unit.images.is_empty() && unit.errors.is_empty()) {
            say(format_args!("'{}' has no device code", path.display()));
        }
        Ok(())
    }

    fn error(&mut self, place: impl Display, error: impl Display) {
        say(format_args!("error: '{place}': {error}"));
        self.status = ExitCode::FAILURE;
    }
}

/// Unlike `eprintln!`, does not panic when standard error is a closed pipe.
fn say(message: impl Display) {
    let _ = writeln!(io::stderr(), "offload-dump: {message}");
}

#[expect(unsafe_code, reason = "libraries reach gigabytes, of which a listing reads a few pages")]
fn map(path: &Path) -> io::Result<Mmap> {
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    // SAFETY: the map is only read. Like a linker, this assumes that no other process changes the
    // file meanwhile.
    unsafe { Mmap::map(&File::open(path)?) }
}
