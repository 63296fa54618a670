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

/// How any linker is given an option for its link-time optimizer.
const FOR_OPTIMIZER: &str = "-plugin-opt=";

/// The wrapper of each earlier release passes other flags and labels its bundle otherwise.
pub(crate) const KNOWN_RELEASE: u32 = 23;

pub(crate) const COMPRESSION_OPTIONS: [&str; 4] =
    ["--compress", "--compression-level=*", "-compress", "-compression-level=*"];

/// Asks for the steps of one image, with the vendor's `flags`. [`add_forwarded`] adds the user's.
pub(crate) fn query(
    wrapper: &ToolCommand,
    triple: &Triple,
    flags: Vec<String>,
    input: &Path,
    output: &Path,
) -> Query {
    let mut query = Query::for_program(Path::new(&wrapper.program).with_file_name("clang"));
    query.add(["--no-default-config".as_ref(), "-o".as_ref(), output]);
    query.add([format!("--target={triple}")]);
    query.add(flags);
    query.add([input]);
    query
}

/// Adds the user's flags that the wrapper passes on to the links for `triple`.
pub(crate) fn add_forwarded(
    query: &mut Query,
    wrapper: &ToolCommand,
    triple: &Triple,
    is_gpu: bool,
) {
    // Up to LLVM 20, the wrapper has an option of its own for each thing that it passes on.
    let own = own_options(wrapper);
    query.add(own.values("--cuda-path=").map(|path| joined("--cuda-path=", path)));
    query.add(own.values("--ptxas-arg=").flat_map(|arg| ["-Xcuda-ptxas".as_ref(), arg]));
    query.add(own.value("--opt-level=").map(|level| joined("-", level)));
    query.add(own.has("--device-debug").then_some("-g"));
    let for_llvm = own.values("--offload-opt=").chain(own.values("-mllvm"));
    let mut for_linker = Vec::from_iter(for_llvm.map(|arg| joined(FOR_OPTIMIZER, arg)));
    for_linker.extend(own.has("--save-temps").then(|| "--save-temps".into()));

    for_linker.extend(forwarded(wrapper, "--device-linker=", triple).map(OsString::from));
    let for_compiler = Vec::from_iter(forwarded(wrapper, "--device-compiler=", triple));
    if !is_gpu {
        let mut flags = query.args.iter().map(AsRef::as_ref).chain(for_compiler.clone());
        let has_lto = flags.any(|flag: &OsStr| flag.as_bytes().starts_with(b"-flto"));
        for_linker = for_any_linker(for_linker, has_lto);
    }
    query.add(for_linker.into_iter().flat_map(|arg| ["-Xlinker".into(), arg]));
    query.add(for_compiler);
}

/// The wrapper's options are for lld, but the host's linker links a CPU image. That may accept the
/// optimizer's options only as `-plugin-opt=`, and only if it has loaded an optimizer.
fn for_any_linker(args: Vec<OsString>, has_lto: bool) -> Vec<OsString> {
    let (mut args, mut general) = (args.into_iter(), Vec::new());
    while let Some(arg) = args.next() {
        general.extend(match arg.as_bytes() {
            b"-mllvm" => args.next().map(|value| joined(FOR_OPTIMIZER, value)),
            b"--save-temps" => Some(joined(FOR_OPTIMIZER, "save-temps")),
            _ => Some(arg),
        });
    }
    general.retain(|arg| has_lto || !arg.as_bytes().starts_with(FOR_OPTIMIZER.as_bytes()));
    general
}

/// The wrapper's command without the host linker's arguments, which it also holds.
fn own_options(wrapper: &ToolCommand) -> ToolCommand {
    let args = wrapper.args.iter().take_while(|arg| !is_start_of_host_link(arg));
    ToolCommand { program: wrapper.program.clone(), args: args.cloned().collect() }
}

/// The host linker's arguments.
pub(crate) fn host_args(wrapper: &ToolCommand) -> impl Iterator<Item = &OsString> {
    wrapper.args.iter().skip_while(|arg| !is_start_of_host_link(arg)).skip(1)
}

fn is_start_of_host_link(arg: &OsStr) -> bool {
    arg.as_bytes().starts_with(b"--linker-path=")
}

/// The values of `option` for `triple`. Each is `TRIPLE=ARG`, or just `ARG` for every triple.
fn forwarded<'a>(
    wrapper: &'a ToolCommand,
    option: &str,
    triple: &Triple,
) -> impl Iterator<Item = &'a OsStr> {
    wrapper.values(option).filter_map(move |value| {
        let mut parts = value.as_bytes().splitn(2, |&byte| byte == b'=');
        match (parts.next()?, parts.next()) {
            ([b'-', ..], _) | (_, None) => Some(value),
            (named, Some(arg)) => {
                let is_for_it =
                    Triple::new(&String::from_utf8_lossy(named)).arch() == triple.arch();
                is_for_it.then(|| OsStr::from_bytes(arg))
            }
        }
    })
}

/// Takes each `-l` out of a linker's command, and puts the file that it stands for in its place.
/// The cache can then see what the linker reads. A library that is not found is the linker's to report.
pub(crate) fn resolve_libraries(linker: &mut ToolCommand) {
    let mut args = Vec::<OsString>::new();
    for arg in std::mem::take(&mut linker.args) {
        match args.last_mut().filter(|last| *last == "-l" || *last == "-L") {
            Some(option) => option.push(arg),
            None => args.push(arg),
        }
    }
    let value = |arg: &'_ OsString, option: &[u8]| {
        arg.as_bytes().strip_prefix(option).map(|it| OsStr::from_bytes(it).to_owned())
    };
    let dirs = Vec::from_iter(args.iter().filter_map(|it| value(it, b"-L")).map(PathBuf::from));
    for arg in &mut args {
        let Some(name) = value(arg, b"-l") else { continue };
        let files =
            ["so", "a"].map(|it| PathBuf::from(joined("lib", &name)).with_added_extension(it));
        let mut paths = dirs.iter().flat_map(|dir| files.iter().map(|it| dir.join(it)));
        *arg = paths.find(|path| path.is_file()).map_or(std::mem::take(arg), Into::into);
    }
    linker.args = args;
}

/// Takes the `-L` directories out of such a command, if it has nothing left to search for.
pub(crate) fn drop_unused_dirs(linker: &mut ToolCommand) {
    if !linker.args.iter().any(|arg| matches(arg, &["-l*", "--library*", "-T*"])) {
        linker.args.retain(|arg| !matches(arg, &["-L*"]));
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
    let compression = wrapper.args.iter().filter(|arg| matches(arg, &COMPRESSION_OPTIONS));
    ToolCommand {
        program: "clang-offload-bundler".into(),
        args: ["-type=o".into(), targets, output].into_iter().chain(compression.cloned()).collect(),
    }
}
