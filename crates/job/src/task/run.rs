//! Carries out tasks: reads their files, calls the crate that knows the format, writes the result.

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::Path;

use exec::{FileId, Paths};
use formats::bundle::{self, Entry};
use formats::{depfile, fatbin, offload_binary};

use super::inputs::{Error, read, read_all};
use super::{BundleFormat, Container, PackedImage, Task};

const PAGE: u64 = 4096;

impl Task {
    /// Reads the inputs and writes the outputs, which are at `paths`.
    pub fn run(&self, paths: &Paths) -> Result<(), Error> {
        let (bytes, to) = match self {
            Task::Write { files } => {
                return files.iter().try_for_each(|(bytes, to)| write(paths, *to, bytes));
            }
            Task::Strip { files } => {
                return (files.iter()).try_for_each(|(host, to)| {
                    write(paths, *to, &bundler::without_device_code(host)?)
                });
            }
            Task::Archive { members, to } => {
                let members: Vec<_> =
                    members.iter().map(|(name, data)| (name.as_encoded_bytes(), &**data)).collect();
                let written = File::create(&paths[*to]).and_then(|file| {
                    formats::archive::write(BufWriter::with_capacity(1 << 16, file), &members)
                });
                return written.map_err(cannot_write(&paths[*to]));
            }
            Task::Check { program, has_table, check } => {
                return check.run(*program, *has_table, paths);
            }
            Task::Finalize { partial, to } => {
                // The content gives each partial link of a program its own tag, and the same one every time.
                let partial = read(paths, *partial)?;
                (bundler::finalize(&partial, &blake3::hash(&partial).to_hex()[..16])?, to)
            }
            Task::AppendFooter { source, name, footer, to } => {
                let (source, footer) =
                    (with_line_marker(name, &read(paths, *source)?), read(paths, *footer)?);
                ([&source, &footer[..]].join(&b'\n'), to)
            }
            Task::Fatbin { images, is_compressed, to } => {
                let contents = read_all(paths, images.iter().map(|(_, file)| *file))?;
                let processors = images.iter().map(|(processor, _)| &**processor);
                let images = Vec::from_iter(processors.zip(contents.iter().map(|code| &**code)));
                let pack = if *is_compressed { fatbin::write_compressed } else { fatbin::write };
                (pack(&images).ok_or("the PTX or the cubin has no version")?, to)
            }
            Task::Package { llvm_major, images, to } => {
                let pack = |image: &PackedImage| {
                    let code = read(paths, image.file)?;
                    let mut image = image.holding(&code);
                    // From release 23 the packager goes by the content, and not by the name.
                    if *llvm_major >= 23 && formats::bitcode::is_bitcode(&code) {
                        image.kind = offload_binary::ImageKind::Bitcode;
                    }
                    Ok(offload_binary::write(&image, *llvm_major))
                };
                (images.iter().map(pack).collect::<Result<Vec<_>, Error>>()?.concat(), to)
            }
            Task::Bundle { format, compression, entries, to } => {
                let plain = bundle(paths, format, entries)?;
                let is_binary = matches!(format, BundleFormat::FatBinary | BundleFormat::Binary);
                match compression.filter(|_| is_binary) {
                    Some(how) => (bundle::compressed::write(&plain, how.version, how.level)?, to),
                    None => (plain, to),
                }
            }
            Task::Embed { container, host, code, to } => {
                let embed = match container {
                    Container::OffloadBinaries => bundler::embed_offload_binaries,
                    Container::HipFatbin => bundler::replace_hip_fatbin,
                    Container::CudaFatbin => bundler::replace_cuda_fatbin,
                };
                (embed(&read(paths, *host)?, &read(paths, *code)?)?, to)
            }
            Task::MergeDepfiles { from, target, to } => {
                let texts = read_all(paths, from.iter().copied())?;
                let scratch = from.first().and_then(|&file| paths[file].parent());
                (depfile::merge(texts.iter().map(|text| &**text), target.as_deref(), scratch), to)
            }
            Task::Register { machine, what, to } => (what.object(*machine, paths)?, to),
        };
        write(paths, *to, &bytes)
    }
}

fn bundle(
    paths: &Paths,
    format: &BundleFormat,
    entries: &[(String, Option<FileId>)],
) -> Result<Vec<u8>, Error> {
    let mut contents = Vec::new();
    for (id, file) in entries {
        contents.push((id, file.map(|file| read(paths, file)).transpose()?));
    }
    let entries: Vec<Entry<'_>> = contents
        .iter()
        .map(|(id, data)| Entry { id, data: data.as_deref().unwrap_or_default() })
        .collect();
    Ok(match format {
        BundleFormat::FatBinary => bundle::write(&entries, PAGE),
        BundleFormat::Binary => bundle::write(&entries, 1),
        BundleFormat::Text { comment } => bundle::write_text(&entries, comment),
        BundleFormat::Sections { symbols } => {
            let mut names = Vec::new();
            for (id, file) in symbols {
                let code = read(paths, *file)?;
                if link::Code::of(&code) == Some(link::Code::SpirV) {
                    continue;
                }
                let symbols = bundler::symbols(&code)?.into_iter();
                let defined = symbols.filter(|it| it.is_defined && !it.is_local);
                names.extend(defined.map(|symbol| format!("{id}.{}", symbol.name)));
            }
            let host = entries.last().map_or(&[][..], |entry| entry.data);
            bundler::embed_bundle_sections(host, &entries, &names)?
        }
    })
}

/// A copy of a source that messages and `__FILE__` still call `name`.
pub fn with_line_marker(name: &Path, text: &[u8]) -> Vec<u8> {
    let name = name.as_os_str().as_encoded_bytes().iter().map(|&byte| match byte {
        b' '..=b'~' if !b"\"\\".contains(&byte) => char::from(byte).into(),
        _ => format!("\\{byte:03o}"),
    });
    let marker = format!("#line 1 \"{}\"\n", name.collect::<String>());
    [marker.as_bytes(), text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)].concat()
}

fn write(paths: &Paths, file: FileId, bytes: &[u8]) -> Result<(), Error> {
    std::fs::write(&paths[file], bytes).map_err(cannot_write(&paths[file]))
}

fn cannot_write(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| format!("cannot write '{}': {cause}", path.display()).into()
}
