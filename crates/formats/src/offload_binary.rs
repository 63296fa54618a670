//! LLVM's OffloadBinary: a device image with a map of strings that says what it is for.

use crate::Error;
use crate::reader::Reader;
use crate::string_table::StringTable;

/// The first bytes of an offload binary.
pub const MAGIC: &[u8] = b"\x10\xff\x10\xad";
/// The ELF section that holds offload binaries back to back.
pub const SECTION: &str = ".llvm.offloading";
/// Where a partial link keeps its linked images, apart from [`SECTION`].
pub const RELOCATABLE_SECTION: &str = ".llvm.offloading.relocatable";
/// The ELF type of [`SECTION`], `SHT_LLVM_OFFLOADING`.
pub const SECTION_TYPE: u32 = 0x6fff_4c0b;
/// The alignment of an offload binary, of its size, and of the image in it.
pub const ALIGN: usize = 8;

pub(crate) const HEADER_SIZE: usize = 32;
const ENTRY_SIZE: usize = 40;
const V1_STRING_RECORD_SIZE: usize = 16;
const V2_STRING_RECORD_SIZE: usize = 24;

/// Entries may share strings and images. Unlimited sharing would make reading quadratic, so
/// together they may refer to at most this many times the binary's size.
const MAX_SHARING: u64 = 16;

/// The file format of an image.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ImageKind {
    /// Not stated.
    None,
    /// An ELF file, relocatable or linked.
    Object,
    /// LLVM bitcode.
    Bitcode,
    /// NVIDIA machine code.
    Cubin,
    /// An NVIDIA fat binary.
    Fatbin,
    /// NVIDIA assembly.
    Ptx,
    /// A SPIR-V module.
    SpirV,
    /// A number that has no name here.
    Other(u16),
}

impl ImageKind {
    /// Each at the position of its number in a file.
    const KNOWN: [Self; 7] = [
        Self::None,
        Self::Object,
        Self::Bitcode,
        Self::Cubin,
        Self::Fatbin,
        Self::Ptx,
        Self::SpirV,
    ];

    fn decode(number: u16) -> Self {
        Self::KNOWN.get(usize::from(number)).copied().unwrap_or(Self::Other(number))
    }

    fn encode(self, llvm_major: u32) -> u16 {
        match self {
            Self::Other(number) => number,
            Self::SpirV if llvm_major < 23 => 0,
            _ => Self::KNOWN.iter().position(|&known| known == self).unwrap_or(0) as u16,
        }
    }
}

/// The programming model that an image was compiled from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Producer {
    /// Not stated.
    None,
    /// OpenMP.
    OpenMp,
    /// CUDA.
    Cuda,
    /// HIP.
    Hip,
    /// SYCL.
    Sycl,
    /// A number that has no name here.
    Other(u16),
}

impl Producer {
    /// Its name in bundle IDs and in the packager's `kind=`.
    #[doc(hidden)]
    pub fn name(self) -> &'static str {
        match self {
            Self::OpenMp => "openmp",
            Self::Cuda => "cuda",
            Self::Hip => "hip",
            Self::Sycl => "sycl",
            Self::None | Self::Other(_) => "none",
        }
    }

    fn decode(number: u16) -> Self {
        match number {
            0 => Self::None,
            1 => Self::OpenMp,
            2 => Self::Cuda,
            3 | 4 => Self::Hip,
            8 => Self::Sycl,
            other => Self::Other(other),
        }
    }

    /// LLVM 21 turned these numbers into bits without changing the format's version.
    fn encode(self, llvm_major: u32) -> u16 {
        match self {
            Self::None => 0,
            Self::OpenMp => 1,
            Self::Cuda => 2,
            Self::Hip if llvm_major < 21 => 3,
            Self::Hip => 4,
            Self::Sycl if llvm_major < 21 => 0,
            Self::Sycl => 8,
            Self::Other(number) => number,
        }
    }
}

/// One device image and its description.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Image<'a> {
    /// The format of `data`.
    pub kind: ImageKind,
    /// What `data` was compiled from.
    pub producer: Producer,
    /// Carried along, never interpreted.
    pub flags: u32,
    /// Keys and values, in the order of the file. The packagers of LLVM 19 and 22 write
    /// `feature`, `arch`, `triple`.
    pub strings: Vec<(&'a str, &'a str)>,
    /// The image itself.
    pub data: &'a [u8],
}

impl<'a> Image<'a> {
    /// The value of `key`, or `""`.
    pub fn string(&self, key: &str) -> &'a str {
        self.strings.iter().find(|(name, _)| *name == key).map_or("", |&(_, value)| value)
    }

    /// The target triple, or `""`.
    pub fn triple(&self) -> &'a str {
        self.string("triple")
    }

    /// The processor or target ID, or `""`.
    pub fn arch(&self) -> &'a str {
        self.string("arch")
    }
}

/// Reads the images of offload binaries that lie back to back, with or without zeros between.
pub fn read(bytes: &[u8]) -> Result<Vec<Image<'_>>, Error> {
    let mut input = Reader::new("an offload binary's header", bytes);
    let mut images = Vec::new();
    while input.skip_padding() {
        read_binary(&mut input, &mut images)?;
    }
    Ok(images)
}

fn read_binary<'a>(input: &mut Reader<'a>, images: &mut Vec<Image<'a>>) -> Result<(), Error> {
    let mut header = *input;
    header.magic("an offload binary", MAGIC)?;
    let version = header.u32()?;
    let (size, entries_offset, last_field) = (header.u64()?, header.u64()?, header.u64()?);
    let (entry_count, string_record_size) = match version {
        1 => (1, V1_STRING_RECORD_SIZE),
        2 => (last_field, V2_STRING_RECORD_SIZE),
        _ => return Err(Error::UnknownVersion { version, offset: input.offset() }),
    };
    if size < HEADER_SIZE as u64 {
        return Err(input.expected("an offload binary no smaller than its header"));
    }
    let binary = input.take("the offload binary", size)?;

    let entries_size = entry_count.saturating_mul(ENTRY_SIZE as u64);
    let mut entries = binary.part("the entry table", entries_offset, entries_size)?;
    let mut room = size * MAX_SHARING;
    let mut count = |named: u64| {
        let (what, unit) = ("the sum of the parts of the offload binary", "times its size");
        let over = Error::OverLimit { what, offset: binary.offset(), limit: MAX_SHARING, unit };
        room.checked_sub(named).map(|left| room = left).ok_or(over)
    };
    for _ in 0..entry_count {
        let kind = ImageKind::decode(entries.u16()?);
        let producer = Producer::decode(entries.u16()?);
        let flags = entries.u32()?;
        let map_offset = entries.u64()?;
        let map_size = entries.u64()?.saturating_mul(string_record_size as u64);
        let mut map = binary.part("the string map", map_offset, map_size)?;
        let mut strings = Vec::new();
        while !map.bytes().is_empty() {
            let (key, value) = read_string(binary, &mut map, version)?;
            count((string_record_size + key.len() + value.len()) as u64)?;
            strings.push((key, value));
        }
        let data = binary.part("the image", entries.u64()?, entries.u64()?)?.bytes();
        count(data.len() as u64)?;
        images.push(Image { kind, producer, flags, strings, data });
    }
    Ok(())
}

fn read_string<'a>(
    binary: Reader<'a>,
    map: &mut Reader<'a>,
    version: u32,
) -> Result<(&'a str, &'a str), Error> {
    let key = binary.from("a key", map.u64()?)?.text_until_nul()?;
    let value = match version {
        1 => binary.from("a value", map.u64()?)?.text_until_nul()?,
        _ => binary.part("a value", map.u64()?, map.u64()?)?.text()?,
    };
    Ok((key, value))
}

/// Writes a version 1 binary, as the packager of that LLVM release does.
pub fn write(image: &Image<'_>, llvm_major: u32) -> Vec<u8> {
    let mut binary = Vec::new();
    append(&mut binary, image, llvm_major);
    binary
}

/// Like [`write()`], at the end of `out`. Returns the offset of the image's data in there.
pub fn append(out: &mut Vec<u8>, image: &Image<'_>, llvm_major: u32) -> usize {
    let strings = || image.strings.iter().flat_map(|&(key, value)| [key, value]);
    let table = StringTable::new(strings());
    let map_offset = HEADER_SIZE + ENTRY_SIZE;
    let table_offset = map_offset + image.strings.len() * V1_STRING_RECORD_SIZE;
    let data_offset = (table_offset + table.bytes.len()).next_multiple_of(ALIGN);
    let size = (data_offset + image.data.len()).next_multiple_of(ALIGN);
    let word = |value: usize| (value as u64).to_le_bytes();

    let start = out.len();
    out.reserve(size);
    out.extend(MAGIC);
    out.extend(1u32.to_le_bytes());
    out.extend([size, HEADER_SIZE, ENTRY_SIZE].map(word).as_flattened());

    out.extend(image.kind.encode(llvm_major).to_le_bytes());
    out.extend(image.producer.encode(llvm_major).to_le_bytes());
    out.extend(image.flags.to_le_bytes());
    let layout = [map_offset, image.strings.len(), data_offset, image.data.len()];
    out.extend(layout.map(word).as_flattened());

    out.extend(strings().flat_map(|string| word(table_offset + table.offset(string))));
    out.extend(&table.bytes);
    out.resize(start + data_offset, 0);
    out.extend(image.data);
    out.resize(start + size, 0);
    start + data_offset
}
