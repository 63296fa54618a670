//! Reads the target and the kernels from an AMD code object's ELF header and notes.

use goblin::elf::{Elf, SectionHeader};
use goblin::elf64::section_header::SIZEOF_SHDR;
use rmp_serde::decode::Error::DepthLimitExceeded;
use serde::{Deserialize, Deserializer};

use crate::Error;

/// The owner and type of the notes that [`kernels`] reads.
pub const METADATA_NOTE: (&str, u32) = ("AMDGPU", 32);

/// How deep maps and arrays may lie in each other. A kernel's arguments lie five deep.
const MAX_DEPTH: usize = 32;

/// The low byte of `e_flags`, and the name after `gfx`.
#[rustfmt::skip]
const PROCESSORS: &[(u8, &str)] = &[
    (0x20, "600"), (0x21, "601"), (0x3a, "602"),
    (0x22, "700"), (0x23, "701"), (0x24, "702"), (0x25, "703"), (0x26, "704"), (0x3b, "705"),
    (0x28, "801"), (0x29, "802"), (0x2a, "803"), (0x3c, "805"), (0x2b, "810"),
    (0x2c, "900"), (0x2d, "902"), (0x2e, "904"), (0x2f, "906"), (0x30, "908"), (0x31, "909"),
    (0x3f, "90a"), (0x32, "90c"), (0x40, "940"), (0x4b, "941"), (0x4c, "942"), (0x4f, "950"),
    (0x33, "1010"), (0x34, "1011"), (0x35, "1012"), (0x42, "1013"),
    (0x36, "1030"), (0x37, "1031"), (0x38, "1032"), (0x39, "1033"), (0x3e, "1034"),
    (0x3d, "1035"), (0x45, "1036"),
    (0x41, "1100"), (0x46, "1101"), (0x47, "1102"), (0x44, "1103"),
    (0x43, "1150"), (0x4a, "1151"), (0x55, "1152"), (0x58, "1153"), (0x57, "1154"),
    (0x5d, "1170"), (0x5e, "1171"), (0x5c, "1172"),
    (0x48, "1200"), (0x4e, "1201"), (0x49, "1250"), (0x5a, "1251"), (0x50, "1310"),
    (0x51, "9-generic"), (0x5f, "9-4-generic"), (0x52, "10-1-generic"), (0x53, "10-3-generic"),
    (0x54, "11-generic"), (0x62, "11-7-generic"), (0x59, "12-generic"), (0x5b, "12-5-generic"),
    (0x63, "13-generic"),
];

/// The target ID in an ELF header. A processor without a name here is given as its number.
pub fn target_id(abi_version: u8, flags: u32) -> String {
    let number = flags as u8;
    let mut id = match PROCESSORS.iter().find(|(known, _)| *known == number) {
        Some((_, name)) => format!("gfx{name}"),
        None => format!("unknown-{number:#x}"),
    };
    // Before code object version 4 a feature is one bit, and "off" looks like "unsupported".
    let (sramecc, xnack) = match abi_version {
        0 | 1 => ((flags >> 9 & 1) * 3, (flags >> 8 & 1) * 3),
        _ => (flags >> 10 & 3, flags >> 8 & 3),
    };
    for (feature, setting) in [("sramecc", sramecc), ("xnack", xnack)] {
        match setting {
            2 => id += &format!(":{feature}-"),
            3 => id += &format!(":{feature}+"),
            _ => {}
        }
    }
    id
}

/// Empties an object's `.text` if it has nothing but the padding that follows a module's code, which
/// takes up to 1 KB. That is so if each function has a section of its own, as a template does.
#[doc(hidden)]
pub fn drop_idle_padding(object: &mut [u8]) {
    /// `s_nop 0` and `s_code_end`.
    const PADDING: [u32; 2] = [0xbf80_0000, 0xbf9f_0000];
    const OFFSET_OF_SIZE: usize = 32;
    let size = Elf::parse(object).ok().and_then(|elf| {
        let is_text = |it: &SectionHeader| elf.shdr_strtab.get_at(it.sh_name) == Some(".text");
        let index = elf.section_headers.iter().position(is_text)?;
        let (words, _) = object.get(elf.section_headers[index].file_range()?)?.as_chunks();
        let start =
            usize::try_from(elf.header.e_shoff).ok()? + index * SIZEOF_SHDR + OFFSET_OF_SIZE;
        let is_idle =
            elf.is_64 && words.iter().all(|word| PADDING.contains(&u32::from_le_bytes(*word)));
        is_idle.then_some(start..start + size_of::<u64>())
    });
    if let Some(size) = size.and_then(|range| object.get_mut(range)) {
        size.fill(0);
    }
}

/// One kernel in a metadata note.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Kernel<'a> {
    /// The mangled name.
    #[serde(rename = ".name")]
    pub name: &'a str,
    /// The symbol of its descriptor: that of its code, and `.kd`.
    #[serde(rename = ".symbol")]
    pub descriptor: &'a str,
    /// Vector registers.
    #[serde(rename = ".vgpr_count")]
    pub vgprs: u32,
    /// Scalar registers.
    #[serde(rename = ".sgpr_count")]
    pub sgprs: u32,
    /// Accumulation registers, on processors that have them.
    #[serde(rename = ".agpr_count")]
    pub agprs: Option<u32>,
    /// Bytes of LDS for each work-group.
    #[serde(rename = ".group_segment_fixed_size")]
    pub shared: u32,
    /// Bytes of scratch memory for each work-item.
    #[serde(rename = ".private_segment_fixed_size")]
    pub scratch: u32,
    /// Spills of vector registers.
    #[serde(rename = ".vgpr_spill_count")]
    pub vgpr_spills: u32,
    /// Spills of scalar registers.
    #[serde(rename = ".sgpr_spill_count")]
    pub sgpr_spills: u32,
}

/// The kernels in one note. A code object may have several notes, each with some of its kernels.
pub fn kernels(note: &[u8]) -> Result<Vec<Kernel<'_>>, Error> {
    each_kernel(note)
}

/// What a kernel's metadata says about its launch.
#[doc(hidden)]
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct Launch<'a> {
    #[serde(rename = ".name")]
    pub name: &'a str,
    #[serde(rename = ".max_flat_workgroup_size")]
    pub most_threads: Option<u64>,
    #[serde(rename = ".wavefront_size")]
    pub wave_size: Option<u64>,
    /// Whether a work-group on RDNA is confined to half a processor.
    #[serde(rename = ".workgroup_processor_mode", deserialize_with = "is_off")]
    pub is_cu_mode: bool,
}

fn is_off<'de, D: Deserializer<'de>>(input: D) -> Result<bool, D::Error> {
    /// LLVM has written both.
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Switch {
        Truth(bool),
        Number(u64),
    }
    Ok(matches!(Option::deserialize(input)?, Some(Switch::Truth(false) | Switch::Number(0))))
}

#[doc(hidden)]
pub fn launches(note: &[u8]) -> Result<Vec<Launch<'_>>, Error> {
    each_kernel(note)
}

fn each_kernel<'a, T: Deserialize<'a>>(note: &'a [u8]) -> Result<Vec<T>, Error> {
    #[derive(Deserialize)]
    struct Metadata<T> {
        #[serde(rename = "amdhsa.kernels", default = "Vec::new")]
        kernels: Vec<T>,
    }
    let mut input = rmp_serde::Deserializer::from_read_ref(note);
    // The deserializer's limit is exclusive.
    input.set_max_depth(MAX_DEPTH + 1);
    let cause = match Metadata::deserialize(&mut input) {
        Ok(metadata) => return Ok(metadata.kernels),
        Err(DepthLimitExceeded) => format!("it is nested more than {MAX_DEPTH} deep"),
        Err(error) => error.to_string(),
    };
    Err(Error::KernelMetadata { cause })
}
