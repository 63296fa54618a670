//! Groups arguments into options and inputs, by the longest spelling in the table that matches.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::table::{OPTIONS, OWN_OPTIONS, Shape};
use crate::{Error, Opt};

pub(crate) enum Token<'a> {
    Input(&'a OsStr),
    Option(Matched<'a>),
}

impl<'a> Token<'a> {
    pub(crate) fn option(&self) -> Option<&Matched<'a>> {
        if let Self::Option(option) = self { Some(option) } else { None }
    }

    /// The arguments that pass this token on to clang.
    pub(crate) fn arguments(&self) -> Vec<OsString> {
        match self {
            Self::Input(path) => vec![escape_leading_dash(path).into()],
            Self::Option(option) => option.arguments.to_vec(),
        }
    }
}

/// One option as it was typed.
pub(crate) struct Matched<'a> {
    pub(crate) opt: Opt,
    pub(crate) spelling: &'static str,
    pub(crate) arguments: &'a [OsString],
    /// What follows the spelling in the first argument.
    pub(crate) joined: &'a OsStr,
}

impl<'a> Matched<'a> {
    /// The second argument if there is one, else the joined text.
    pub(crate) fn value(&self) -> &'a OsStr {
        self.arguments.get(1).map_or(self.joined, OsString::as_os_str)
    }

    pub(crate) fn is_ours(&self) -> bool {
        OWN_OPTIONS.iter().any(|(.., spellings)| spellings.contains(&self.spelling))
    }

    /// The first argument, for messages.
    pub(crate) fn name(&self) -> String {
        self.arguments[0].to_string_lossy().into_owned()
    }
}

pub(crate) fn tokens(mut arguments: &[OsString]) -> Result<Vec<Token<'_>>, Error> {
    let mut tokens = Vec::new();
    while let [first, rest @ ..] = arguments {
        if first == "--" {
            tokens.extend(rest.iter().map(|argument| Token::Input(argument)));
            break;
        }
        if first == "-" || !first.as_bytes().starts_with(b"-") {
            // Clang ignores empty arguments, which unset variables in scripts leave behind.
            tokens.extend((!first.is_empty()).then_some(Token::Input(first)));
            arguments = rest;
        } else {
            let matched = option(arguments)?;
            arguments = &arguments[matched.arguments.len()..];
            tokens.push(Token::Option(matched));
        }
    }
    Ok(tokens)
}

/// How many arguments an option takes, counting itself. Tests compare this with clang's table.
pub fn argument_count(spelling: &str) -> usize {
    option(&[spelling.into(), OsString::new()]).map_or(1, |option| option.arguments.len())
}

/// Matches the option that `arguments` begins with.
pub(crate) fn option(arguments: &[OsString]) -> Result<Matched<'_>, Error> {
    let first = arguments[0].as_bytes();
    let (opt, shape, spelling) = OPTIONS
        .iter()
        .chain(OWN_OPTIONS)
        .flat_map(|&(opt, shape, spellings)| spellings.iter().map(move |&text| (opt, shape, text)))
        .filter(|&(_, shape, spelling)| match shape {
            Shape::Alone | Shape::Separate => first == spelling.as_bytes(),
            Shape::Joined | Shape::Either | Shape::Both => first.starts_with(spelling.as_bytes()),
        })
        .max_by_key(|(_, _, spelling)| spelling.len())
        .unwrap_or((Opt::Other, Shape::Joined, ""));

    let joined = OsStr::from_bytes(&first[spelling.len()..]);
    let count = match shape {
        Shape::Separate | Shape::Both => 2,
        Shape::Either if joined.is_empty() => 2,
        Shape::Alone | Shape::Joined | Shape::Either => 1,
    };
    let missing = || Error::MissingValue(arguments[0].to_string_lossy().into_owned());
    Ok(Matched { opt, spelling, arguments: arguments.get(..count).ok_or_else(missing)?, joined })
}

/// Puts `./` before a path that starts with a dash, so that no tool takes it for an option.
pub(crate) fn escape_leading_dash(path: &OsStr) -> PathBuf {
    if path.len() > 1 && path.as_encoded_bytes().starts_with(b"-") {
        PathBuf::from(".").join(path)
    } else {
        path.into()
    }
}
