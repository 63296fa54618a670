//! The reader of cc1 commands, as options that can be left out or replaced.

pub mod flags;

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::arguments::{bytes_of, is_for_debugging, matches, path_of};

/// An option with its separate value, if it has one.
#[derive(Debug, Clone, PartialEq, Eq)]
struct Flag {
    name: OsString,
    value: Option<OsString>,
}

#[derive(Debug, Clone)]
pub struct Cc1 {
    program: OsString,
    flags: Vec<Flag>,
    language: OsString,
    pub source: PathBuf,
}

/// Whether `args[at]` is the value of the cc1 option before it, whatever it spells.
pub(crate) fn is_value(args: &[OsString], at: usize) -> bool {
    let takes_value = |arg: &&OsString| flags::WITH_VALUE.iter().any(|option| *arg == option);
    // In a run such as `-MT -o -MT`, options and values alternate.
    args[..at].iter().rev().take_while(takes_value).count() % 2 == 1
}

impl Cc1 {
    pub fn parse(args: &[OsString]) -> Option<Self> {
        let at = args.iter().rposition(|arg| arg == "-x").unwrap_or_default();
        let ([program, _cc1, before @ ..], [_x, language, source, after @ ..]) = args.split_at(at)
        else {
            return None;
        };
        let mut flags = Vec::<Flag>::new();
        for part in [before, after] {
            for (at, arg) in part.iter().enumerate() {
                match flags.last_mut().filter(|_| is_value(part, at)) {
                    Some(flag) => flag.value = Some(arg.clone()),
                    None => flags.push(Flag { name: arg.clone(), value: None }),
                }
            }
        }
        Some(Self {
            program: program.clone(),
            flags,
            language: language.clone(),
            source: source.into(),
        })
    }

    /// The command without its program.
    pub fn args(&self) -> Vec<OsString> {
        let end = ["-x".into(), self.language.clone(), self.source.clone().into()];
        ["-cc1".into()].into_iter().chain(self.options().cloned()).chain(end).collect()
    }

    pub fn command(&self) -> Vec<OsString> {
        [vec![self.program.clone()], self.args()].concat()
    }

    /// The arguments between `-cc1` and the source.
    pub fn options(&self) -> impl Iterator<Item = &OsString> {
        self.flags.iter().flat_map(|flag| [&flag.name].into_iter().chain(&flag.value))
    }

    pub fn program(&self) -> &Path {
        self.program.as_ref()
    }

    pub fn language(&self) -> &OsStr {
        &self.language
    }

    pub fn has(&self, patterns: &[&str]) -> bool {
        self.flags.iter().any(|flag| matches(&flag.name, patterns))
    }

    /// The values of the options of these names, whether separate or joined.
    pub fn values<'a>(&'a self, names: &'a [&str]) -> impl Iterator<Item = &'a OsStr> {
        self.flags.iter().filter_map(move |flag| {
            let joined = |name: &&str| flag.name.as_bytes().strip_prefix(name.as_bytes());
            match (names.iter().find_map(joined)?, &flag.value) {
                ([], Some(value)) => Some(&**value),
                ([], None) | (_, Some(_)) => None,
                (value, None) => Some(OsStr::from_bytes(value)),
            }
        })
    }

    pub fn paths<'a>(&'a self, names: &'a [&str]) -> impl Iterator<Item = &'a Path> {
        self.values(names).map(|value| path_of(value.as_bytes()))
    }

    /// Where headers are looked for. A leading `=` may stand for the system's root.
    pub fn search_dirs(&self) -> BTreeSet<PathBuf> {
        let root = self.paths(&["-isysroot"]).last().map_or(&[][..], bytes_of);
        let readings = self.paths(&flags::SEARCH_DIRS).flat_map(|dir| {
            let rooted = bytes_of(dir).strip_prefix(b"=").map(|rest| [root, rest].concat());
            [Some(dir.into()), rooted.map(|it| path_of(&it).into())]
        });
        readings.flatten().collect()
    }

    /// The files that `-include` and `-imacros` may name.
    pub fn forced_headers(&self) -> Vec<PathBuf> {
        let dirs = self.search_dirs();
        let names = self.paths(&["-include", "-imacros"]);
        let paths = names.flat_map(|name| dirs.iter().map(move |dir| dir.join(name)));
        paths.filter(|path| path.is_file()).collect()
    }

    /// The directories that these prefix maps rename.
    pub fn mapped<'a>(&'a self, maps: &'a [&str]) -> impl Iterator<Item = &'a Path> {
        self.values(maps)
            .filter_map(|map| map.as_bytes().split(|&it| it == b'=').next().map(path_of))
    }

    /// Whether a file is none of the toolchain's.
    pub fn is_users(&self, file: &Path) -> bool {
        !self.paths(&flags::TOOLCHAIN_DIRS).any(|it| bytes_of(file).starts_with(bytes_of(it)))
    }

    #[must_use]
    pub fn without(&self, patterns: &[&str]) -> Self {
        let mut cc1 = self.clone();
        cc1.flags.retain(|flag| !matches(&flag.name, patterns));
        cc1
    }

    #[must_use]
    pub fn with(mut self, names: &[impl AsRef<OsStr>]) -> Self {
        self.flags.extend(names.iter().map(|name| Flag { name: name.into(), value: None }));
        self
    }

    #[must_use]
    pub fn with_value(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.flags.push(Flag { name: name.into(), value: Some(value.as_ref().into()) });
        self
    }

    /// The same options for another action, which writes `output`.
    pub fn doing(&self, action: &[&str], output: &Path) -> Self {
        self.without(&flags::ACTIONS).without(&["-o"]).with(action).with_value("-o", output)
    }

    /// The front end alone. The IR is text so that we can read it, and keeps the order of uses,
    /// which can sway the optimizer.
    pub fn front_end(&self, output: &Path) -> Self {
        self.doing(&["-emit-llvm", "-emit-llvm-uselists", "-disable-llvm-passes"], output)
    }

    /// The back end alone.
    pub fn back_end(&self, ir: &Path) -> Self {
        let cc1 = self.without(&flags::OF_THE_FRONT_END).reading("ir", ir);
        let is_nvptx = self.values(&["-triple"]).any(|it| matches(it, &["nvptx*"]));
        // Given IR, clang forgets the language's options, and would forbid ptxas to fuse.
        match is_nvptx && self.optimizes() && self.fuses_everywhere() {
            true => cc1.with_value("-mllvm", "-nvptx-fma-level=2"),
            false => cc1,
        }
    }

    /// The back end alone, which writes an output beside each of its inputs. It warns as it reads one
    /// that names no target, which shows where the messages about the input before have ended.
    pub fn back_end_of_many(&self, action: &str) -> Self {
        let cc1 = self.back_end("".as_ref()).without(&flags::OF_THE_UNIT);
        let cc1 = cc1.without(&flags::OF_ONE_INPUT).without(&flags::SEARCH_DIRS);
        let cc1 = cc1.without(&flags::ACTIONS).without(&["-flto*"]);
        cc1.with(&[action, "-Woverride-module", "-Wno-error=override-module"])
    }

    pub fn optimizes(&self) -> bool {
        self.values(&["-O"]).last().is_some_and(|level| level != "0")
    }

    /// Whether the back end may fuse any floating-point operations, whatever the IR says of them.
    pub fn fuses_everywhere(&self) -> bool {
        match self.values(&["-ffp-contract="]).last() {
            Some(mode) => mode == "fast",
            None => matches(&self.language, &["cuda*"]) || self.has(&["-ffast-math"]),
        }
    }

    #[must_use]
    pub fn reading(mut self, language: impl AsRef<OsStr>, source: &Path) -> Self {
        (self.language, self.source) = (language.as_ref().into(), source.into());
        self
    }

    /// Fails if it does something that a cache cannot repeat.
    pub fn check_repeatable(&self) -> Result<(), String> {
        let is_refused = |flag: &&Flag| {
            let is_for_llvm = flag.name == "-mllvm";
            matches(&flag.name, &flags::REFUSED)
                || flag.value.as_ref().is_some_and(|value| is_for_llvm && is_for_debugging(value))
        };
        match self.flags.iter().find(is_refused) {
            Some(flag) => Err(format!("because of '{}'", flag.name.display())),
            None if !self.has(&flags::ACTIONS) => Err("it generates no code".into()),
            None => Ok(()),
        }
    }

    /// Whether every option is known to keep the current directory out of the output.
    pub fn is_ordinary(&self) -> bool {
        self.flags.iter().all(Flag::is_ordinary)
    }

    /// The first option that is not known to allow taking the compilation apart.
    pub fn obstacle_to_stages(&self) -> Option<&OsStr> {
        let is_known = |flag: &Flag| flag.is_ordinary() || matches(&flag.name, flags::SEPARABLE);
        let is_obstacle = |flag: &&Flag| !is_known(flag) || flag.name == "-emit-llvm";
        let sycl = self.flags.iter().find(|flag| matches(&flag.name, &["-fsycl-is-*"]));
        Some(&sycl.or_else(|| self.flags.iter().find(is_obstacle))?.name)
    }

    /// The first option that is not known to mean the same on another machine.
    pub fn obstacle_to_travel(&self) -> Option<&OsStr> {
        let is_known = |flag: &Flag| match &flag.value {
            // It may name a file to write.
            Some(value) if flag.name == "-mllvm" => !value.as_bytes().contains(&b'/'),
            _ if matches(&flag.name, &flags::OF_THIS_MACHINE) => false,
            _ => {
                flag.is_ordinary()
                    || matches(&flag.name, &[flags::SEPARABLE, flags::PORTABLE].concat())
            }
        };
        Some(&self.flags.iter().find(|flag| !is_known(flag) && !self.is_an_input(flag))?.name)
    }

    /// [`back_end_of_many`](Self::back_end_of_many) has more than one.
    fn is_an_input(&self, flag: &Flag) -> bool {
        self.language == "ir" && matches(&flag.name, &["/*"])
    }

    /// The files that its action writes.
    pub fn outputs(&self) -> Vec<PathBuf> {
        if let Some(output) = self.paths(&["-o"]).last() {
            return vec![output.into()];
        }
        let more = self.flags.iter().filter(|it| self.is_an_input(it)).map(|it| it.name.as_ref());
        let extension = if self.has(&["-S"]) { "s" } else { "o" };
        [&*self.source]
            .into_iter()
            .chain(more)
            .map(|it: &Path| it.with_extension(extension))
            .collect()
    }

    /// The preprocessor alone, which looks up and lists the files that the front end would read. It
    /// gives the front end's warnings. `-pedantic-errors` stays, since it changes `__has_extension`.
    pub fn scan(&self) -> Self {
        let cc1 = self.without(&flags::ACTIONS).without(&["-o", "-Werror*"]);
        cc1.open_to_warnings().with(&["-Eonly"])
    }

    /// As quiet as before, but a later option can turn a warning on, which `-w` does not allow.
    pub fn open_to_warnings(&self) -> Self {
        let silence = self.has(&["-w"]).then_some("-Wno-everything");
        self.without(&["-w"]).with(silence.as_slice())
    }

    /// OpenMP names kernels after the inodes of their files, as HIP does static ones without an ID.
    pub fn names_by_inode(&self) -> bool {
        self.has(&["-fopenmp-targets=*", "--offload-targets=*", "-fopenmp-is-target-device"])
            || (self.has(&["-fgpu-rdc"]) && !self.has(&["-cuid=*", "-fsycl*"]))
    }

    /// Whether the language is HIP or CUDA.
    pub fn is_for_kernels(&self) -> bool {
        matches(&self.language, &["hip*", "cuda*"])
    }
}

impl Flag {
    fn is_ordinary(&self) -> bool {
        match &self.value {
            Some(value) if self.name == "-mllvm" => matches(value, &flags::ORDINARY_FOR_LLVM),
            _ => flags::ORDINARY.iter().any(|patterns| matches(&self.name, patterns)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cc1(options: &str, language: &str) -> Cc1 {
        let text = format!("clang -cc1 -emit-obj {options} -x {language} k.hip");
        Cc1::parse(&Vec::from_iter(text.split_whitespace().map(OsString::from))).unwrap()
    }

    #[test]
    fn values_are_joined_or_separate_and_are_not_options() {
        let cc1 = cc1("-I a -Ib -D -Ic -include d -include-internal-header e", "hip");
        assert_eq!(Vec::from_iter(cc1.values(&["-I", "-include"])), ["a", "b", "d"]);
    }

    #[test]
    fn a_value_that_spells_an_option_takes_no_value() {
        let cc1 = cc1("-MT -o -MP -MT -MT -o a", "hip");
        assert!(cc1.has(&["-MP"]));
        assert_eq!(Vec::from_iter(cc1.values(&["-o"])), ["a"]);
    }

    #[test]
    fn unknown_flags_are_cached_but_not_taken_apart() {
        for (options, is_cached, is_ordinary, is_taken_apart) in [
            ("-O2 -Wall -D X", true, true, true),
            ("-debug-info-kind=limited", true, false, true),
            ("-mllvm -new", true, false, true),
            ("-fsanitize=address", true, false, false),
            ("-load a.so", false, false, false),
        ] {
            let cc1 = cc1(options, "hip");
            assert_eq!(cc1.check_repeatable().is_ok(), is_cached, "{options}");
            assert_eq!(cc1.is_ordinary(), is_ordinary, "{options}");
            assert_eq!(cc1.obstacle_to_stages().is_none(), is_taken_apart, "{options}");
        }
        assert!(cc1("-mllvm -print-changed", "hip").check_repeatable().is_err());
    }
}
