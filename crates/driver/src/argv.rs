//! What this process's name and its first arguments say about the compiler that is meant.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::path::Path;

use options::Personality;
use toolchain::{Compiler, Environment};

/// Programs that go in front of a compiler, as we do.
const LAUNCHERS: [&str; 5] = ["buildcache", "ccache", "distcc", "icecc", "sccache"];

/// The ends of a compiler's name, each with the mode that clang takes from it besides C and C++.
#[rustfmt::skip]
const NAMES: [(&str, Option<&str>); 16] = [
    ("offload-cc", None), ("offload-c++", None), ("clang++", None), ("clang", None),
    ("clang-cl", Some("cl")), ("clang-cpp", Some("cpp")), ("clang-dxc", Some("dxc")),
    ("flang", Some("flang")), ("flang-new", Some("flang")),
    ("g++", None), ("gcc", None), ("++", None), ("cc", None),
    ("icx", None), ("icpx", None), ("fortran", None),
];

/// The starts of the triples that a compiler's name may begin with.
#[rustfmt::skip]
const ARCHITECTURES: [&str; 16] = [
    "aarch64", "amdgcn", "arm", "i386", "i486", "i586", "i686", "loongarch", "mips", "nvptx",
    "powerpc", "ppc", "riscv", "s390x", "sparc", "x86_64",
];

/// The command line, as the compiler would get it.
pub(crate) struct Argv {
    /// The name of the compiler that is meant: the launched one's, or else our own.
    name: String,
    /// Other launchers between us and the compiler. They get only commands without offloading.
    pub(crate) launchers: Vec<OsString>,
    /// The compiler that we were put in front of, as `ccache` is.
    pub(crate) launched: Option<OsString>,
    pub(crate) arguments: Vec<OsString>,
}

impl Argv {
    /// Reads a program's name and its arguments.
    pub(crate) fn new(args: impl IntoIterator<Item = OsString>, environment: &Environment) -> Self {
        let mut args = args.into_iter().peekable();
        let own_name = file_name(&args.next().unwrap_or_default());
        let launches = |arg: &OsString| is_launcher(arg) && environment.has_program(arg);
        let launchers = std::iter::from_fn(|| args.next_if(launches)).collect();
        let launched = args.next_if(|arg| is_compiler(arg, environment));
        let name = launched.as_ref().map_or(own_name, |arg| file_name(arg));
        // A link to us that is named like a compiler means no compiler in particular.
        let launched = (launched.filter(|arg| environment.has_other_program(arg)))
            .or_else(|| masked(&name, environment));
        Self { name, launchers, launched, arguments: args.collect() }
    }

    pub(crate) fn personality(&self) -> Personality {
        let is_cxx = self.name.contains("++") || self.name.starts_with("icpx");
        if is_cxx { Personality::Cxx } else { Personality::C }
    }

    pub(crate) fn launches_hipcc(&self) -> bool {
        self.launched.is_some() && is_hipcc(&self.name)
    }

    /// Whether the launched compiler has the name that was typed, and so acts on it by itself.
    pub(crate) fn launches_its_name(&self) -> bool {
        self.launched.as_ref().is_some_and(|launched| file_name(launched) == self.name)
    }

    /// The options that clang takes from such a name as `aarch64-linux-gnu-clang` or `flang-21`.
    pub(crate) fn implied_options(&self, environment: &Environment) -> Vec<OsString> {
        if self.arguments.first().is_some_and(|it| it.as_encoded_bytes().starts_with(b"-cc1")) {
            return Vec::new();
        }
        // A wrapper may mean anything by its name.
        let is_wrapper = || {
            let launched = self.launched.as_ref().filter(|_| self.launches_its_name());
            launched.is_some_and(|launched| !environment.is_clang_itself(launched))
        };
        let target = triple_in(&self.name).filter(|_| !is_wrapper());
        let target = target.map(|triple| format!("--target={triple}"));
        let mode = split_name(&self.name).and_then(|(_, mode)| mode);
        let mode = mode.map(|mode| format!("--driver-mode={mode}"));
        target.into_iter().chain(mode).map(OsString::from).collect()
    }
}

pub(crate) fn is_launcher(program: &OsStr) -> bool {
    LAUNCHERS.contains(&&*file_name(program))
}

pub(crate) fn file_name(path: &OsStr) -> String {
    Path::new(path).file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn is_hipcc(name: &str) -> bool {
    ["hipcc", "hipcc.bin", "hipcc.pl"].contains(&name)
}

/// The particular program on PATH that our name, such as `clang++-21` or `hipcc`, stands for.
fn masked(name: &str, environment: &Environment) -> Option<OsString> {
    if is_hipcc(name) {
        return environment.has_other_program(name.as_ref()).then(|| name.into());
    }
    let without_triple = triple_in(name).map(|triple| &name[triple.len() + 1..]);
    let is_particular = |name: &&str| {
        (name.contains("clang") || name.contains("flang"))
            && !["clang", "clang++"].contains(name)
            && environment.variable("OFFLOAD_CLANG").is_none()
            && Compiler::can_drive(name.as_ref(), environment)
    };
    [name].into_iter().chain(without_triple).find(is_particular).map(OsString::from)
}

fn triple_in(name: &str) -> Option<&str> {
    let (triple, _) = split_name(name)?.0.rsplit_once('-')?;
    ARCHITECTURES.iter().any(|architecture| triple.starts_with(architecture)).then_some(triple)
}

/// What comes before the usual part of a compiler's name, and the mode that this part implies.
fn split_name(name: &str) -> Option<(&str, Option<&'static str>)> {
    let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.' || c == '-');
    NAMES.iter().find_map(|&(end, mode)| Some((name.strip_suffix(end)?, mode)))
}

/// Tells `clang++-19` and `/usr/bin/cc` from `main.cc` and `libclang.so`.
fn is_compiler_name(arg: &OsStr) -> bool {
    split_name(&file_name(arg)).is_some_and(|(prefix, _)| !prefix.contains('.'))
}

/// A site's wrapper may have any name, so a first argument that can be no input counts too.
fn is_compiler(arg: &OsStr, environment: &Environment) -> bool {
    let path = Path::new(arg);
    let may_be_wrapper = !arg.as_encoded_bytes().starts_with(b"-")
        && path
            .extension()
            .is_none_or(|it| ["bash", "bin", "pl", "py", "sh"].map(OsStr::new).contains(&it))
        && (!path.is_file() || is_runnable(path));
    (is_compiler_name(arg) || may_be_wrapper) && environment.has_program(arg)
}

/// On some file systems every file is executable, so this goes by the content.
fn is_runnable(path: &Path) -> bool {
    const RELOCATABLE: u8 = 1;
    let mut start = [0; 17];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && (start.starts_with(b"#!") || (start.starts_with(b"\x7fELF") && start[16] != RELOCATABLE))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compilers_are_told_from_inputs() {
        let compilers = [
            "clang",
            "/usr/bin/clang++-19",
            "cc",
            "g++-12",
            "x86_64-linux-gnu-gcc",
            "icpx",
            "amdclang++",
            "flang-new-19",
        ];
        assert!(compilers.iter().all(|name| is_compiler_name(name.as_ref())));
        let inputs = ["main.cc", "a.c++", "libclang.so.19", "clang.o", "-c", "tool"];
        assert!(!inputs.iter().any(|name| is_compiler_name(name.as_ref())));
    }

    #[test]
    fn a_name_implies_a_triple_and_a_mode() {
        for (name, implied) in [
            ("aarch64-linux-gnu-clang++-21", "--target=aarch64-linux-gnu"),
            ("x86_64-conda-linux-gnu-c++", "--target=x86_64-conda-linux-gnu"),
            ("riscv64-linux-gnu-offload-cc", "--target=riscv64-linux-gnu"),
            ("aarch64-linux-gnu-flang", "--target=aarch64-linux-gnu --driver-mode=flang"),
            ("clang-cl-19", "--driver-mode=cl"),
            ("offload-c++", ""),
            ("armclang", ""),
            ("our-site-clang", ""),
        ] {
            let machine = Environment::default();
            let options = Argv::new([name.into()], &machine).implied_options(&machine);
            assert_eq!(options.join(" ".as_ref()), implied, "for {name}");
        }
    }
}
