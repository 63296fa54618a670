//! Options that forward another option to some targets, such as `-Xopenmp-target` and `-Xarch_`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use target::{Isa, Model, Processor, Triple};

use crate::declared::Declared;
use crate::lexer::{self, Matched};
use crate::selection::{Choice, Verb, triples_option};
use crate::{Error, Flag, Opt, Scope, response_file};

/// The parsed contents of a forwarding option.
pub(crate) struct Forwarded {
    /// Processors chosen for the triple.
    pub(crate) choices: Vec<Choice>,
    /// The rest, for clang.
    pub(crate) flag: Option<Flag>,
}

/// Reads `-Xopenmp-target[=TRIPLE] ARG` or a SYCL equivalent, given the model's triples. A triple
/// that is not among them is an [`Error::NotATarget`].
pub(crate) fn for_triple(
    option: &Matched<'_>,
    model: Model,
    declared: &[Declared],
) -> Result<Forwarded, Error> {
    let spelling = option.spelling.trim_end_matches('=');
    let named = match declared {
        _ if !option.joined.is_empty() => Declared::parse(&option.joined.to_string_lossy())?,
        [only] => only.clone(),
        _ => return Err(Error::AmbiguousForwarding(spelling.into())),
    };
    if !declared.iter().any(|it| *it == named || Declared::Triple(it.triple().clone()) == named) {
        return Err(Error::NotATarget { flag: option.name(), option: triples_option(model) });
    }

    let (choices, rest) = match option.opt {
        Opt::ForSyclBackend => backend_choices(option.value(), named.triple()),
        Opt::ForSyclTarget => (Vec::new(), option.value().into()),
        _ => match choice(&option.arguments[1], named.triple()) {
            Some(choice) => (vec![choice], OsString::new()),
            None => (Vec::new(), option.value().into()),
        },
    };
    // For other triples, `-device` is rejected later, when the processor is bound.
    if named.triple() == gen_triple().triple() {
        check_devices(&choices, named == gen_triple() && declared.contains(&named))?;
    }
    let flag = (!rest.is_empty()).then(|| Flag {
        opt: option.opt,
        words: vec![format!("{spelling}={}", named.name()).into(), rest.clone()],
        value: rest,
        scope: named.scope(),
    });
    Ok(Forwarded { choices, flag })
}

/// Reads `-Xs ARG`, which is for the back ends of all targets, except for its `-device`.
pub(crate) fn for_backends(
    option: &Matched<'_>,
    declared: &[Declared],
) -> Result<Forwarded, Error> {
    // Joined to `-Xs`, an option loses its dash.
    let dash = if option.joined.is_empty() { "" } else { "-" };
    let value = [dash.as_ref(), option.value()].join(OsStr::new(""));
    let (mut choices, rest) = backend_choices(&value, gen_triple().triple());
    check_devices(&choices, declared.contains(&gen_triple()))?;
    for choice in choices.iter_mut().filter(|choice| choice.verb != Verb::Devices) {
        choice.triple = None;
    }
    let arguments = vec!["-Xs".into(), rest.clone()];
    let flag = Flag { opt: option.opt, words: arguments, value: rest, scope: Scope::Everywhere };
    Ok(Forwarded { choices, flag: Some(flag).filter(|flag| !flag.value.is_empty()) })
}

fn gen_triple() -> Declared {
    Declared::Triple(Triple::new("spir64_gen"))
}

fn check_devices(choices: &[Choice], are_for_gen: bool) -> Result<(), Error> {
    match choices.iter().find(|choice| choice.verb == Verb::Devices && !are_for_gen) {
        Some(choice) => Err(Error::DeviceWithoutGen(choice.list.clone())),
        None => Ok(()),
    }
}

/// Extracts the choices of processor from a SYCL back end's options, which come as one argument.
fn backend_choices(value: &OsStr, triple: &Triple) -> (Vec<Choice>, OsString) {
    let (mut choices, mut rest) = (Vec::new(), Vec::new());
    let mut arguments = response_file::split(value.as_bytes());
    while let Some(argument) = arguments.next() {
        if argument == "-device"
            && let Some(list) = arguments.next()
        {
            let list = list.to_string_lossy().into_owned();
            choices.push(Choice { verb: Verb::Devices, list, triple: Some(triple.clone()) });
        } else if let Some(choice) = choice(&argument, triple) {
            choices.push(choice);
        } else {
            rest.push(response_file::quoted(&argument));
        }
    }
    let rest = if choices.is_empty() { value.into() } else { rest.join(OsStr::new(" ")) };
    (choices, rest)
}

/// Reads `-Xarch_NAME ARG`.
pub(crate) fn for_arch(option: &Matched<'_>) -> Result<Forwarded, Error> {
    let name = option.joined.to_string_lossy();
    let inner = lexer::option(&option.arguments[1..]).map_or(Opt::Other, |inner| inner.opt);
    if matches!(inner, Opt::OffloadArch | Opt::NoOffloadArch) && name != "host" {
        let triple = (name != "device").then(|| Triple::device(&name)).transpose()?;
        let choices = Vec::from_iter(offload_arch(&option.arguments[1], triple));
        return Ok(Forwarded { choices, flag: None });
    }

    let mut flag = Flag {
        // Host LTO and sanitizers stay visible, because they decide how device code is embedded.
        opt: match inner {
            Opt::Lto(_) | Opt::Sanitize if name == "host" => inner,
            _ => Opt::ForArch,
        },
        words: option.arguments.to_vec(),
        value: option.value().into(),
        scope: Scope::Everywhere,
    };
    if let scope @ Scope::Arch(_) = scope_of_arch(&name) {
        // Each clang command has one target, so `-Xarch_device` selects it.
        flag.words[0] = "-Xarch_device".into();
        flag.scope = scope;
    }
    Ok(Forwarded { choices: Vec::new(), flag: Some(flag) })
}

/// Reads `-Xarch_NAME OPTION -Xarch_NAME VALUE`, which clang rejects. The compilations that it
/// applies to get `OPTION VALUE` directly.
pub(crate) fn for_arch_in_two_arguments(
    first: &Matched<'_>,
    second: &Matched<'_>,
) -> Result<Flag, Error> {
    let arguments = vec![first.value().into(), second.value().into()];
    let opt = lexer::option(&arguments)?.opt;
    let scope = scope_of_arch(&second.joined.to_string_lossy());
    Ok(Flag { opt, words: arguments, value: second.value().into(), scope })
}

fn scope_of_arch(name: &str) -> Scope {
    match name.parse::<Processor>() {
        Ok(processor) => Scope::Arch(processor.id().into()),
        Err(_) if name == "device" => Scope::Devices,
        Err(_) if Triple::new(name).isa() == Isa::Cpu => Scope::Host,
        Err(_) => Scope::Arch(name.into()),
    }
}

fn choice(argument: &OsString, triple: &Triple) -> Option<Choice> {
    match argument.to_str()?.strip_prefix("-march=") {
        // A CPU's `-march` tunes the code and does not name an image.
        Some(_) if matches!(triple.isa(), Isa::Cpu | Isa::Spir) => None,
        Some(name) => {
            Some(Choice { verb: Verb::Override, list: name.into(), triple: Some(triple.clone()) })
        }
        None => offload_arch(argument, Some(triple.clone())),
    }
}

/// The choice that `argument` makes, if it is `--offload-arch=` or `--no-offload-arch=`.
pub(crate) fn offload_arch(argument: &OsString, triple: Option<Triple>) -> Option<Choice> {
    let option = lexer::option(std::slice::from_ref(argument)).ok()?;
    let verb = match option.opt {
        Opt::OffloadArch => Verb::Add,
        Opt::NoOffloadArch => Verb::Remove,
        _ => return None,
    };
    Some(Choice { verb, list: option.joined.to_string_lossy().into_owned(), triple })
}
