//! What a command line can ask for that we leave to clang.
//!
//! Each reason names a kind of command and no file, so that such commands can be counted.

use std::ffi::OsStr;

use crate::lexer::Matched;
use crate::line::Line;
use crate::{Error, Language, Opt, Sides, Source};

/// The starts of cc1's actions, with which `-Xclang` makes a compile write something else.
#[rustfmt::skip]
const CC1_ACTIONS: &[&str] = &[
    "-E", "-S", "-analyze", "-ast-", "-compiler-options-dump", "-dump-", "-emit-", "-extract-api",
    "-fixit", "-fsyntax-only", "-init-only", "-migrate", "-module-file-info", "-print-dependency-",
    "-print-preamble", "-rewrite-", "-templight-dump", "-verify-pch",
];

/// Fails for a command that may offload in a way that we do not model. `inputs` has a source for
/// each input that is not the linker's.
pub(crate) fn check(
    line: &Line<'_>,
    inputs: &[Option<Source>],
    has_models: bool,
) -> Result<(), Error> {
    let sources = || inputs.iter().flatten();
    // An option or an input that we do not know may be what offloads to these processors.
    let offloads = has_models
        || line.last(Opt::OffloadArch).is_some()
        || sources().any(|source| matches!(source.language, Language::Foreign(_)));
    if !offloads {
        return Ok(());
    }
    let compiles_devices = sources().any(Source::is_compiled_for_devices);
    let reason = (line.options().find_map(|option| of_option(option, compiles_devices)))
        .or_else(|| sources().find_map(|source| of_source(line, source)))
        .or_else(|| of_device_only(line, inputs).filter(|_| has_models));
    reason.map_or(Ok(()), |reason| Err(Error::Unsupported(reason)))
}

fn of_option(option: &Matched<'_>, compiles_devices: bool) -> Option<String> {
    let value = option.value();
    let with_value = || format!("'{} {}'", option.spelling, value.display());
    match option.opt {
        Opt::Unsupported if option.spelling.ends_with('=') => {
            Some(format!("'{}'", option.spelling))
        }
        Opt::Unsupported => Some(format!("'{}'", option.name())),
        Opt::CompressFatbin if value != "--compress-all" && value != "-compress-all" => {
            Some(with_value())
        }
        Opt::DriverMode if value != "gcc" && value != "g++" => {
            Some(format!("clang's '{}' mode", value.display()))
        }
        _ if option.spelling == "-Xclang" && compiles_devices && is_action(value) => {
            Some(with_value())
        }
        _ => None,
    }
}

fn is_action(word: &OsStr) -> bool {
    let starts = |start: &&str| word.as_encoded_bytes().starts_with(start.as_bytes());
    word == "-plugin"
        || (CC1_ACTIONS.iter().any(starts) && !word.to_string_lossy().starts_with("-analyzer-"))
}

fn of_source(line: &Line<'_>, source: &Source) -> Option<String> {
    match (source.language, &source.stated_language) {
        (Language::Foreign(name), _) => Some(name.into()),
        (Language::PreprocessedC | Language::PreprocessedCxx, _) if line.is_sycl() => {
            Some("preprocessed SYCL".into())
        }
        (Language::Other, Some(name)) => Some(format!("the input type '{name}'")),
        (Language::Other, None) => {
            Some(format!("the input type '.{}'", source.path.extension()?.display()))
        }
        _ => None,
    }
}

/// Short of an option that stops it earlier, clang links the device code of all inputs.
fn of_device_only(line: &Line<'_>, inputs: &[Option<Source>]) -> Option<String> {
    let has_other_inputs = inputs.iter().any(|it| it.as_ref().is_none_or(|it| it.model.is_none()));
    let links_sources = line.stated_goal().is_none() && line.enabled(Opt::Rdc).is_some();
    (line.sides() == Sides::DeviceOnly && (has_other_inputs || links_sources))
        .then(|| "a link of device code alone".into())
}
