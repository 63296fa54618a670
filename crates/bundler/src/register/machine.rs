//! The little that a registration object needs to know about its host.

use object::Architecture;
use object::elf::{self, GnuPropertyType, RelocationType};
use object::read::elf::FileHeader;

/// The host's instruction set.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Machine {
    /// x86-64.
    X86_64,
    /// Little-endian AArch64.
    Aarch64,
}

pub(super) struct Abi {
    pub(super) architecture: Architecture,
    /// Writes a 64-bit address.
    pub(super) pointer: RelocationType,
    /// Writes nothing, but counts as a reference when sections are collected.
    pub(super) reference: RelocationType,
    /// The control-flow protection that our code supports. Every object must declare it, or the
    /// linker turns it off for the whole program.
    pub(super) protection: (GnuPropertyType, u32),
}

impl Machine {
    /// Also tells whether the file is relocatable.
    pub(crate) fn of_elf<Elf: FileHeader>(file: &[u8]) -> object::Result<(Option<Self>, bool)> {
        let header = Elf::parse(file)?;
        let endian = header.endian()?;
        let machine =
            match (header.e_machine(endian), header.is_class_64(), header.is_little_endian()) {
                (elf::EM_X86_64, true, true) => Some(Self::X86_64),
                (elf::EM_AARCH64, true, true) => Some(Self::Aarch64),
                _ => None,
            };
        Ok((machine, header.e_type(endian) == elf::ET_REL))
    }

    pub(crate) fn of_triple(triple: &str) -> Option<Self> {
        let machine = match triple.split('-').next()? {
            "x86_64" | "amd64" => Self::X86_64,
            "aarch64" | "arm64" => Self::Aarch64,
            _ => return None,
        };
        // `gnux32` and `gnu_ilp32` have 32-bit pointers.
        (!triple.ends_with("32")).then_some(machine)
    }

    pub(super) fn abi(self) -> Abi {
        match self {
            Self::X86_64 => Abi {
                architecture: Architecture::X86_64,
                pointer: elf::R_X86_64_64,
                reference: elf::R_X86_64_NONE,
                protection: (
                    elf::GNU_PROPERTY_X86_FEATURE_1_AND,
                    elf::GNU_PROPERTY_X86_FEATURE_1_IBT | elf::GNU_PROPERTY_X86_FEATURE_1_SHSTK,
                ),
            },
            Self::Aarch64 => Abi {
                architecture: Architecture::Aarch64,
                pointer: elf::R_AARCH64_ABS64,
                reference: elf::R_AARCH64_NONE,
                protection: (
                    elf::GNU_PROPERTY_AARCH64_FEATURE_1_AND,
                    elf::GNU_PROPERTY_AARCH64_FEATURE_1_BTI
                        | elf::GNU_PROPERTY_AARCH64_FEATURE_1_PAC,
                ),
            },
        }
    }
}
