//! Source files and their languages.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use target::Model;

/// A language, as far as offloading cares.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    /// C.
    C,
    /// C++.
    Cxx,
    /// HIP.
    Hip,
    /// CUDA.
    Cuda,
    /// Preprocessed C.
    PreprocessedC,
    /// Preprocessed C++.
    PreprocessedCxx,
    /// Assembly that is preprocessed first.
    AssemblyWithCpp,
    /// Assembly.
    Assembly,
    /// LLVM IR or bitcode.
    Ir,
    /// A header, which is precompiled and not linked.
    Header,
    /// An offloading language that only clang handles, with its name for messages.
    Foreign(&'static str),
    /// Anything else that clang compiles. A command that offloads such a source goes to clang.
    Other,
}

#[rustfmt::skip]
const LANGUAGES: &[(Language, &str, &[&str])] = &[
    (Language::C, "c", &["c"]),
    (Language::Cxx, "c++", &["cpp", "cc", "cxx", "c++", "cp", "C", "CC", "CPP", "CXX", "C++"]),
    (Language::Hip, "hip", &["hip"]),
    (Language::PreprocessedC, "cpp-output", &["i"]),
    (Language::PreprocessedCxx, "c++-cpp-output", &["ii"]),
    (Language::AssemblyWithCpp, "assembler-with-cpp", &["S"]),
    (Language::Assembly, "assembler", &["s", "asm"]),
    (Language::Ir, "ir", &["ll", "bc"]),
    (Language::Cuda, "cuda", &["cu"]),
    (Language::Cuda, "cu", &[]),
    (Language::Foreign("preprocessed CUDA"), "cuda-cpp-output", &["cui"]),
    (Language::Foreign("preprocessed HIP"), "hip-cpp-output", &["hipi"]),
    (Language::Header, "c++-header", &["hh", "hpp", "hxx", "H"]),
    (Language::Header, "c-header", &["h"]),
    (Language::Other, "other", &[
        "m", "mm", "M", "mi", "mii", "cl", "cli", "clcpp", "clii", "hlsl", "cir", "ifs", "adb", "ads",
        "cppm", "ccm", "cxxm", "c++m", "iim", "iih", "pcm", "pch", "gch", "ast",
        "f", "F", "for", "FOR", "fpp", "FPP", "f90", "F90", "f95", "F95", "f03", "F03", "f08", "F08",
        "cuf", "CUF",
    ]),
];

impl Language {
    pub(crate) fn named(name: &OsStr) -> Self {
        LANGUAGES.iter().find(|row| name == row.1).map_or(Self::Other, |row| row.0)
    }

    /// The language that a file's extension implies. Files with none go to the linker.
    pub(crate) fn of_file(path: &Path) -> Option<Self> {
        let extension = path.extension()?.to_str()?;
        LANGUAGES.iter().find(|row| row.2.contains(&extension)).map(|row| row.0)
    }

    /// The language that `clang++` uses instead: it compiles C files as C++.
    pub(crate) fn as_cxx(self) -> Self {
        match self {
            Self::C => Self::Cxx,
            Self::PreprocessedC => Self::PreprocessedCxx,
            other => other,
        }
    }

    pub(crate) fn is_c_or_cxx(self) -> bool {
        matches!(self, Self::C | Self::Cxx | Self::PreprocessedC | Self::PreprocessedCxx)
    }

    /// Clang's name for it.
    pub fn name(self) -> &'static str {
        LANGUAGES.iter().find(|row| row.0 == self).map_or("other", |row| row.1)
    }

    /// The language that preprocessing gives, if this one is preprocessed at all.
    pub fn preprocessed_name(self) -> Option<&'static str> {
        match self {
            Self::C => Some(Self::PreprocessedC.name()),
            Self::Cxx | Self::Header | Self::Other => Some(Self::PreprocessedCxx.name()),
            Self::Hip => Some("hip-cpp-output"),
            Self::Cuda => Some("cuda-cpp-output"),
            Self::AssemblyWithCpp => Some(Self::Assembly.name()),
            _ => None,
        }
    }
}

/// A file to compile.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Source {
    /// The path as typed; `-` is standard input.
    pub path: PathBuf,
    /// Its language.
    pub language: Language,
    /// The value of the `-x` in force, if any.
    pub stated_language: Option<String>,
    /// Its offloading model, if it has one.
    pub model: Option<Model>,
}

impl Source {
    /// A header has a model only so that its flags match its users'. It has no device compilation.
    pub(crate) fn is_compiled_for_devices(&self) -> bool {
        self.model.is_some() && self.language != Language::Header
    }

    /// Whether the text comes from standard input.
    pub fn is_stdin(&self) -> bool {
        self.path.as_os_str() == "-"
    }
}
