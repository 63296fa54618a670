//! Options that carry another option to some targets: `-Xopenmp-target`, `-Xarch_` and their kin.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use target::{Isa, Model, Processor, Triple};

use crate::lexer::{self, Matched};
use crate::selection::{Choice, Verb, triples_option};
use crate::{Error, Flag, Opt, Scope, response_file};

/// What a forwarding option turned out to hold.
#[derive(Default)]
pub(crate) struct Forwarded {
    /// Processors chosen for the triple.
    pub(crate) choices: Vec<Choice>,
    /// The rest, for clang.
    pub(crate) flag: Option<Flag>,
}

/// Reads `-Xopenmp-target[=TRIPLE] ARG` or one of SYCL's like it, given the model's triples.
/// A triple that is not among them is a [`Error::NotATarget`].
pub(crate) fn for_triple(
    option: &Matched<'_>,
    model: Model,
    triples: &[Triple],
) -> Result<Forwarded, Error> {
    let spelling = option.spelling.trim_end_matches('=');
    let triple = match triples {
        _ if !option.joined.is_empty() => Triple::device(&option.joined.to_string_lossy())?,
        [only] => only.clone(),
        _ => return Err(Error::AmbiguousForwarding(spelling.into())),
    };
    if !triples.contains(&triple) {
        return Err(Error::NotATarget { flag: option.name(), option: triples_option(model) });
    }

    // DPC++ takes several options in one word.
    let words = match option.opt {
        Opt::ForSyclBackend => response_file::split(option.value().as_bytes()),
        _ => vec![option.value().into()],
    };
    let (mut choices, mut rest) = (Vec::new(), Vec::new());
    for word in words {
        match choice(&word, &triple).filter(|_| option.opt != Opt::ForSyclTarget) {
            Some(choice) => choices.push(choice),
            None => rest.push(word),
        }
    }
    let value = if choices.is_empty() { option.value().into() } else { rest.join(" ".as_ref()) };
    let flag = (!rest.is_empty()).then(|| Flag {
        opt: option.opt,
        words: vec![format!("{spelling}={triple}").into(), value.clone()],
        value,
        scope: Scope::Triple(triple),
    });
    Ok(Forwarded { choices, flag })
}

/// Reads `-Xarch_NAME ARG`.
pub(crate) fn for_arch(option: &Matched<'_>) -> Result<Forwarded, Error> {
    let name = option.joined.to_string_lossy();
    let inner = lexer::option(&option.words[1..]).map_or(Opt::Other, |inner| inner.opt);
    if matches!(inner, Opt::OffloadArch | Opt::NoOffloadArch) && name != "host" {
        let triple = (name != "device").then(|| Triple::device(&name)).transpose()?;
        let choices = Vec::from_iter(offload_arch(&option.words[1], triple));
        return Ok(Forwarded { choices, flag: None });
    }

    let mut flag = Flag {
        // Whether the host is compiled to bitcode or sanitized decides who embeds device code.
        opt: match inner {
            Opt::Lto(_) | Opt::Sanitize if name == "host" => inner,
            _ => Opt::ForArch,
        },
        words: option.words.to_vec(),
        value: option.value().into(),
        scope: Scope::Everywhere,
    };
    let processor = name.parse::<Processor>().map(|processor| processor.id().to_owned());
    if processor.is_ok() || Triple::new(&name).isa() != Isa::Cpu {
        // Each clang command is for one target, so there the flag is simply for "the device".
        flag.words[0] = "-Xarch_device".into();
        flag.scope = Scope::Arch(processor.unwrap_or_else(|_| name.into_owned()));
    }
    Ok(Forwarded { choices: Vec::new(), flag: Some(flag) })
}

fn choice(word: &OsString, triple: &Triple) -> Option<Choice> {
    match word.to_str()?.strip_prefix("-march=") {
        // A CPU's `-march` tunes the code and does not name an image.
        Some(_) if triple.isa() == Isa::Cpu => None,
        Some(name) => {
            Some(Choice { verb: Verb::Override, list: name.into(), triple: Some(triple.clone()) })
        }
        None => offload_arch(word, Some(triple.clone())),
    }
}

/// The choice that `word` makes, if it is `--offload-arch=` or `--no-offload-arch=`.
pub(crate) fn offload_arch(word: &OsString, triple: Option<Triple>) -> Option<Choice> {
    let option = lexer::option(std::slice::from_ref(word)).ok()?;
    let verb = match option.opt {
        Opt::OffloadArch => Verb::Add,
        Opt::NoOffloadArch => Verb::Remove,
        _ => return None,
    };
    Some(Choice { verb, list: option.joined.to_string_lossy().into_owned(), triple })
}
