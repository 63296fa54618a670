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

/// A relocation in [`Abi::stub`].
pub(super) struct Fixup {
    pub(super) offset: u64,
    pub(super) kind: RelocationType,
    pub(super) addend: i64,
}

pub(super) struct Abi {
    pub(super) architecture: Architecture,
    /// Writes a 64-bit address.
    pub(super) pointer: RelocationType,
    /// Writes nothing, but counts as a reference when sections are collected.
    pub(super) reference: RelocationType,
    /// The control-flow protection that `stub` is fit for. One object that does not claim it
    /// turns it off for the whole program.
    pub(super) protection: (GnuPropertyType, u32),
    /// Position-independent code for `function(argument)`. As a tail call it has no stack frame,
    /// and so needs no unwind table.
    pub(super) stub: &'static [u8],
    pub(super) argument: &'static [Fixup],
    pub(super) function: Fixup,
}

impl Machine {
    pub(crate) fn of_elf<Elf: FileHeader>(header: &Elf, endian: Elf::Endian) -> Option<Self> {
        let machine = match header.e_machine(endian) {
            elf::EM_X86_64 => Self::X86_64,
            elf::EM_AARCH64 => Self::Aarch64,
            _ => return None,
        };
        (header.is_class_64() && header.is_little_endian()).then_some(machine)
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

    pub(super) fn abi(self) -> &'static Abi {
        match self {
            Self::X86_64 => &X86_64,
            Self::Aarch64 => &AARCH64,
        }
    }
}

const X86_64: Abi = Abi {
    architecture: Architecture::X86_64,
    pointer: elf::R_X86_64_64,
    reference: elf::R_X86_64_NONE,
    protection: (
        elf::GNU_PROPERTY_X86_FEATURE_1_AND,
        elf::GNU_PROPERTY_X86_FEATURE_1_IBT | elf::GNU_PROPERTY_X86_FEATURE_1_SHSTK,
    ),
    stub: &[
        0xf3, 0x0f, 0x1e, 0xfa, // endbr64
        0x48, 0x8d, 0x3d, 0, 0, 0, 0, // lea argument(%rip), %rdi
        0xe9, 0, 0, 0, 0, // jmp function
    ],
    argument: &[Fixup { offset: 7, kind: elf::R_X86_64_PC32, addend: -4 }],
    function: Fixup { offset: 12, kind: elf::R_X86_64_PLT32, addend: -4 },
};

const AARCH64: Abi = Abi {
    architecture: Architecture::Aarch64,
    pointer: elf::R_AARCH64_ABS64,
    reference: elf::R_AARCH64_NONE,
    protection: (
        elf::GNU_PROPERTY_AARCH64_FEATURE_1_AND,
        elf::GNU_PROPERTY_AARCH64_FEATURE_1_BTI | elf::GNU_PROPERTY_AARCH64_FEATURE_1_PAC,
    ),
    stub: &[
        0x5f, 0x24, 0x03, 0xd5, // bti c
        0x00, 0x00, 0x00, 0x90, // adrp x0, argument
        0x00, 0x00, 0x00, 0x91, // add x0, x0, :lo12:argument
        0x00, 0x00, 0x00, 0x14, // b function
    ],
    argument: &[
        Fixup { offset: 4, kind: elf::R_AARCH64_ADR_PREL_PG_HI21, addend: 0 },
        Fixup { offset: 8, kind: elf::R_AARCH64_ADD_ABS_LO12_NC, addend: 0 },
    ],
    function: Fixup { offset: 12, kind: elf::R_AARCH64_JUMP26, addend: 0 },
};
