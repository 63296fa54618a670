//! The clang command with which `clang-linker-wrapper` links one image.
//!
//! We never run the wrapper. Its own command line says what it would pass on, so we ask that inner
//! clang for its steps.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use target::Triple;

use super::{Query, ToolCommand};
use crate::arguments::{joined, matches};

pub(crate) const COMPILER_OPTION: &str = "--device-compiler=";
pub(crate) const LINKER_OPTION: &str = "--device-linker=";

/// How any linker is given an option for its link-time optimizer.
const FOR_OPTIMIZER: &str = "-plugin-opt=";

/// The wrapper of each earlier release passes other flags and labels its bundle otherwise.
pub(crate) const KNOWN_RELEASE: u32 = 23;

pub(crate) const COMPRESSION_OPTIONS: [&str; 4] =
    ["--compress", "--compression-level=*", "-compress", "-compression-level=*"];

/// One image that the wrapper would link.
pub(crate) struct Image<'a> {
    pub(crate) triple: &'a Triple,
    /// The vendor's flags, which name the processor.
    pub(crate) flags: Vec<String>,
    pub(crate) input: &'a Path,
    pub(crate) output: &'a Path,
}

/// Asks for the steps up to the inputs. [`add_forwarded`] gives it the rest.
pub(crate) fn question(wrapper: &ToolCommand, image: Image<'_>) -> Query {
    let Image { triple, flags, input, output } = image;
    let mut question = Query::for_program(Path::new(&wrapper.program).with_file_name("clang"));
    question.add(["--no-default-config".as_ref(), "-o".as_ref(), output]);
    question.add([format!("--target={triple}")]);
    question.add(flags);
    question.add([input]);
    question
}

/// Adds the user's flags that the wrapper passes on to the links for `triple`.
pub(crate) fn add_forwarded(
    question: &mut Query,
    wrapper: &ToolCommand,
    triple: &Triple,
    is_gpu: bool,
) {
    // Up to LLVM 20, the wrapper has an option of its own for each thing that it passes on.
    let own = own_options(wrapper);
    question.add(own.values("--cuda-path=").map(|path| joined("--cuda-path=", path)));
    question.add(own.values("--ptxas-arg=").flat_map(|word| ["-Xcuda-ptxas".as_ref(), word]));
    question.add(own.value("--opt-level=").map(|level| joined("-", level)));
    question.add(own.has("--device-debug").then_some("-g"));
    let for_llvm = own.values("--offload-opt=").chain(own.values("-mllvm"));
    let mut for_linker = Vec::from_iter(for_llvm.map(|word| joined(FOR_OPTIMIZER, word)));
    for_linker.extend(own.has("--save-temps").then(|| "--save-temps".into()));

    for_linker.extend(forwarded(wrapper, LINKER_OPTION, triple).map(OsString::from));
    let for_compiler = Vec::from_iter(forwarded(wrapper, COMPILER_OPTION, triple));
    if !is_gpu {
        let mut flags = question.words.iter().map(AsRef::as_ref).chain(for_compiler.clone());
        let has_lto = flags.any(|flag: &OsStr| flag.as_bytes().starts_with(b"-flto"));
        for_linker = for_any_linker(for_linker, has_lto);
    }
    question.add(for_linker.into_iter().flat_map(|word| ["-Xlinker".into(), word]));
    question.add(for_compiler);
}

/// The wrapper speaks to lld, but the CPU's image is linked by the host's linker. That may know the
/// optimizer's options only in their general form, and only if it has loaded an optimizer.
fn for_any_linker(words: Vec<OsString>, has_lto: bool) -> Vec<OsString> {
    let (mut words, mut general) = (words.into_iter(), Vec::new());
    while let Some(word) = words.next() {
        general.extend(match word.as_bytes() {
            b"-mllvm" => words.next().map(|value| joined(FOR_OPTIMIZER, value)),
            b"--save-temps" => Some(joined(FOR_OPTIMIZER, "save-temps")),
            _ => Some(word),
        });
    }
    general.retain(|word| has_lto || !word.as_bytes().starts_with(FOR_OPTIMIZER.as_bytes()));
    general
}

/// The wrapper's command without the host linker's words, which it also holds.
fn own_options(wrapper: &ToolCommand) -> ToolCommand {
    let args = wrapper.args.iter().take_while(|word| !is_start_of_host_link(word));
    ToolCommand { program: wrapper.program.clone(), args: args.cloned().collect() }
}

/// The host linker's words.
pub(crate) fn host_words(wrapper: &ToolCommand) -> impl Iterator<Item = &OsString> {
    wrapper.args.iter().skip_while(|word| !is_start_of_host_link(word)).skip(1)
}

fn is_start_of_host_link(word: &OsStr) -> bool {
    word.as_bytes().starts_with(b"--linker-path=")
}

/// The values of `option` that are for `triple`. Each is `TRIPLE=WORD`, or a word for every triple.
fn forwarded<'a>(
    wrapper: &'a ToolCommand,
    option: &str,
    triple: &Triple,
) -> impl Iterator<Item = &'a OsStr> {
    wrapper.values(option).filter_map(move |value| {
        let mut parts = value.as_bytes().splitn(2, |&byte| byte == b'=');
        match (parts.next()?, parts.next()) {
            ([b'-', ..], _) | (_, None) => Some(value),
            (named, Some(word)) => {
                let is_for_it =
                    Triple::new(&String::from_utf8_lossy(named)).arch() == triple.arch();
                is_for_it.then(|| OsStr::from_bytes(word))
            }
        }
    })
}

/// What clang calls the image, and names the link's other files after: `a.out.amdgcn.gfx90a.img`.
pub(crate) fn image_name(program: &Path, triple: &Triple, processor: &str) -> PathBuf {
    program.with_added_extension(format!("{}.{processor}.img", triple.arch()))
}

/// Takes each `-l` out of a linker's command, and puts the file that it stands for in its place.
/// The cache can then see what the linker reads. A library that is not found is the linker's to report.
pub(crate) fn resolve_libraries(linker: &mut ToolCommand) {
    let mut words = Vec::<OsString>::new();
    for word in std::mem::take(&mut linker.args) {
        match words.last_mut().filter(|last| *last == "-l" || *last == "-L") {
            Some(option) => option.push(word),
            None => words.push(word),
        }
    }
    let value = |word: &'_ OsString, option: &[u8]| {
        word.as_bytes().strip_prefix(option).map(|it| OsStr::from_bytes(it).to_owned())
    };
    let folders = Vec::from_iter(words.iter().filter_map(|it| value(it, b"-L")).map(PathBuf::from));
    for word in &mut words {
        let Some(name) = value(word, b"-l") else { continue };
        let files =
            ["so", "a"].map(|it| PathBuf::from(joined("lib", &name)).with_added_extension(it));
        let mut places = folders.iter().flat_map(|folder| files.iter().map(|it| folder.join(it)));
        *word = places.find(|path| path.is_file()).map_or(std::mem::take(word), Into::into);
    }
    linker.args = words;
}

/// Takes the `-L` folders out of such a command, if it has nothing left to search for.
pub(crate) fn drop_idle_folders(linker: &mut ToolCommand) {
    let starts = |word: &OsString, option: &str| word.as_bytes().starts_with(option.as_bytes());
    if !linker.args.iter().any(|word| ["-l", "--library", "-T"].iter().any(|it| starts(word, it))) {
        linker.args.retain(|word| !starts(word, "-L"));
    }
}

/// The wrapper's last step, for images that are each a triple and a processor. Before release 23 we
/// label them as the old driver does.
pub(crate) fn bundler(
    major: u32,
    wrapper: &ToolCommand,
    images: impl IntoIterator<Item = (String, String)>,
) -> ToolCommand {
    let (host, kind) = match major {
        ..20 => ("x86_64-unknown-linux".as_ref(), "hipv4"),
        20..KNOWN_RELEASE => ("x86_64-unknown-linux-gnu".as_ref(), "hipv4"),
        KNOWN_RELEASE.. => (wrapper.value("--host-triple=").unwrap_or_default(), "hip"),
    };
    let mut targets = joined("-targets=host-", host);
    for (triple, processor) in images {
        targets.push(format!(",{kind}-{triple}--{processor}"));
    }
    let output = joined("-output=", wrapper.output().unwrap_or_default());
    let compression = wrapper.args.iter().filter(|word| matches(word, &COMPRESSION_OPTIONS));
    ToolCommand {
        program: "clang-offload-bundler".into(),
        args: ["-type=o".into(), targets, output].into_iter().chain(compression.cloned()).collect(),
    }
}
