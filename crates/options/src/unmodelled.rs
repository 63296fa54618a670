//! Detects the commands that offload-cc does not model and hands over to clang.
//!
//! A reason never names a file, so that the statistics can group commands by reason.

use std::ffi::OsStr;

use crate::command::Command;
use crate::lexer::Matched;
use crate::{Error, Language, OffloadMode, Opt, Source};

/// Prefixes of cc1's action flags. Passed with `-Xclang`, they change what a compilation writes.
#[rustfmt::skip]
const CC1_ACTIONS: &[&str] = &[
    "-E", "-S", "-analyze", "-ast-", "-compiler-options-dump", "-dump-", "-emit-", "-extract-api",
    "-fixit", "-fsyntax-only", "-init-only", "-migrate", "-module-file-info", "-print-dependency-",
    "-print-preamble", "-rewrite-", "-templight-dump", "-verify-pch",
];

/// Fails for a command that may offload in a way that we do not model. `inputs` has a source for
/// each input that is not the linker's.
pub(crate) fn check(
    command: &Command<'_>,
    inputs: &[Option<Source>],
    has_models: bool,
) -> Result<(), Error> {
    let sources = || inputs.iter().flatten();
    // With `--offload-arch`, an option or an input that we do not know may turn offloading on.
    let offloads = has_models
        || command.last(Opt::OffloadArch).is_some()
        || sources().any(|source| matches!(source.language, Language::Foreign(_)));
    if !offloads {
        return Ok(());
    }
    let compiles_devices = sources().any(Source::is_compiled_for_devices);
    let reason = (command.options().find_map(|option| of_option(option, compiles_devices)))
        .or_else(|| sources().find_map(|source| of_source(command, source)))
        .or_else(|| of_device_only(command, inputs).filter(|_| has_models));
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

fn is_action(argument: &OsStr) -> bool {
    let starts = |start: &&str| argument.as_encoded_bytes().starts_with(start.as_bytes());
    argument == "-plugin"
        || (CC1_ACTIONS.iter().any(starts) && !argument.to_string_lossy().starts_with("-analyzer-"))
}

fn of_source(command: &Command<'_>, source: &Source) -> Option<String> {
    match (source.language, &source.stated_language) {
        (Language::Foreign(name), _) => Some(name.into()),
        (Language::PreprocessedC | Language::PreprocessedCxx, _) if command.is_sycl() => {
            Some("preprocessed SYCL".into())
        }
        (Language::Other, Some(name)) => Some(format!("the input type '{name}'")),
        (Language::Other, None) => {
            Some(format!("the input type '.{}'", source.path.extension()?.display()))
        }
        _ => None,
    }
}

/// In a device-only command, clang links the inputs' device code unless an option stops it earlier.
fn of_device_only(command: &Command<'_>, inputs: &[Option<Source>]) -> Option<String> {
    let has_other_inputs = inputs.iter().any(|it| it.as_ref().is_none_or(|it| it.model.is_none()));
    let links_sources = command.stated_goal().is_none() && command.enabled(Opt::Rdc).is_some();
    (command.offload_mode() == OffloadMode::DeviceOnly && (has_other_inputs || links_sources))
        .then(|| "a link of device code alone".into())
}
