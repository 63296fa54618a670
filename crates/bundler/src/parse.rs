//! Tells ELF from bitcode, and reads the headers of a link's inputs. Any damage is an error.

use formats::bitcode;
use formats::host::{Header, HostFile};
use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader};
use object::{Endianness, FileKind};

use crate::error::{Error, damaged};

pub(crate) type Elf32 = FileHeader32<Endianness>;
pub(crate) type Elf64 = FileHeader64<Endianness>;

/// Reads `file` with the function for its format.
pub(crate) fn by_format<'a, T>(
    file: &'a [u8],
    elf32: fn(&'a [u8]) -> object::Result<T>,
    elf64: fn(&'a [u8]) -> object::Result<T>,
    bitcode: fn(&'a [u8]) -> Result<T, formats::Error>,
) -> Result<T, Error> {
    match FileKind::parse(file) {
        Ok(FileKind::Elf32) => elf32(file).map_err(damaged),
        Ok(FileKind::Elf64) => elf64(file).map_err(damaged),
        _ if bitcode::is_bitcode(file) => bitcode(file).map_err(Error::Bitcode),
        _ => Err(Error::NotElf),
    }
}

/// Opens an ELF file or bitcode, to find its device code. Anything else is [`Error::NotElf`].
pub fn host_file(bytes: &[u8]) -> Result<HostFile<'_>, Error> {
    let headers = by_format(bytes, headers::<Elf32>, headers::<Elf64>, |_| Ok(None))?;
    Ok(HostFile { bytes, headers })
}

fn headers<Elf: FileHeader>(bytes: &[u8]) -> object::Result<Option<Vec<Header<'_>>>> {
    let header = Elf::parse(bytes)?;
    let endian = header.endian()?;
    let sections = header.sections(endian, bytes)?;
    let mut headers = Vec::with_capacity(sections.len());
    for section in sections.iter() {
        headers.push(Header {
            name: sections.section_name(endian, section)?,
            offset: section.sh_offset(endian).into(),
            size: section.file_range(endian).map_or(0, |(_, size)| size),
            is_loaded: section.sh_flags(endian).contains(elf::SHF_ALLOC),
        });
    }
    Ok(Some(headers))
}

/// The file header of an ELF file, which must be a 64-bit one.
pub(crate) fn elf64(bytes: &[u8]) -> Result<(&Elf64, Endianness), Error> {
    match FileKind::parse(bytes) {
        Ok(FileKind::Elf64) => {
            Elf64::parse(bytes).and_then(|it| Ok((it, it.endian()?))).map_err(damaged)
        }
        Ok(FileKind::Elf32) => Err(Error::Not64Bit),
        _ => Err(Error::NotElf),
    }
}
