//! `@file` arguments, with the quoting that clang and the linkers share.

use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use crate::Error;
use crate::includes::Includes;

const QUOTING: &[u8] = b"--rsp-quoting=";

/// Removes one argument, which may be empty, and the whitespace after it from the text.
type Splitter = fn(&mut &[u8]) -> Vec<u8>;

/// Replaces each `@file` by the arguments in that file. As in clang, it stays if there is no such
/// file. `--rsp-quoting=` is removed, since it must not apply to the files that we write.
pub fn expand(arguments: impl IntoIterator<Item = OsString>) -> Result<Vec<OsString>, Error> {
    expand_from(Includes::on_disk(), arguments)
}

pub(crate) fn expand_from(
    mut includes: Includes<'_>,
    arguments: impl IntoIterator<Item = OsString>,
) -> Result<Vec<OsString>, Error> {
    let (quotings, arguments): (Vec<_>, Vec<_>) =
        arguments.into_iter().partition(|argument| argument.as_bytes().starts_with(QUOTING));
    let take_argument: Splitter = match quotings.last().map(|it| &it.as_bytes()[QUOTING.len()..]) {
        None | Some(b"posix") => take_posix_argument,
        Some(b"windows") => take_windows_argument,
        Some(other) => {
            return Err(Error::BadValue {
                option: "--rsp-quoting=".into(),
                value: String::from_utf8_lossy(other).into(),
                expected: "'posix' or 'windows'",
            });
        }
    };
    let mut expanded = Vec::new();
    for argument in arguments {
        expand_argument(&mut includes, argument, take_argument, 0, &mut expanded)?;
    }
    Ok(expanded)
}

fn expand_argument(
    includes: &mut Includes<'_>,
    argument: OsString,
    take_argument: Splitter,
    depth: usize,
    out: &mut Vec<OsString>,
) -> Result<(), Error> {
    let Some(name) = argument.as_bytes().strip_prefix(b"@") else {
        out.push(argument);
        return Ok(());
    };
    let path = Path::new(OsStr::from_bytes(name));
    match includes.read(path, depth) {
        Ok(text) => {
            for inner in arguments(&text, take_argument) {
                includes.count_argument(path)?;
                expand_argument(includes, inner, take_argument, depth + 1, out)?;
            }
        }
        Err(Error::ResponseFile { cause, .. }) if cause.kind() == ErrorKind::NotFound => {
            out.push(argument)
        }
        Err(error) => return Err(error),
    }
    Ok(())
}

/// Splits a text into arguments, with the quoting of clang and the linkers.
pub(crate) fn split(text: &[u8]) -> impl Iterator<Item = OsString> {
    arguments(text, take_posix_argument)
}

fn arguments(mut text: &[u8], take_argument: Splitter) -> impl Iterator<Item = OsString> {
    std::iter::from_fn(move || (!text.is_empty()).then(|| take_argument(&mut text)))
        .filter(|argument| !argument.is_empty())
        .map(OsString::from_vec)
}

/// Unlike in a shell, a backslash escapes inside both kinds of quote, and `#` starts no comment.
fn take_posix_argument(text: &mut &[u8]) -> Vec<u8> {
    let mut argument = Vec::new();
    let mut quote = None;
    while let Some(&byte) = text.split_off_first() {
        match byte {
            b'\\' => argument.push(*text.split_off_first().unwrap_or(&byte)),
            _ if quote == Some(byte) => quote = None,
            b'"' | b'\'' if quote.is_none() => quote = Some(byte),
            _ if quote.is_none() && byte.is_ascii_whitespace() => break,
            _ => argument.push(byte),
        }
    }
    argument
}

/// Only double quotes protect whitespace, and backslashes are special only in front of one.
fn take_windows_argument(text: &mut &[u8]) -> Vec<u8> {
    let mut argument = Vec::new();
    let mut is_quoted = false;
    while let rest @ [byte, after @ ..] = *text {
        let slashes = rest.iter().take_while(|&&byte| byte == b'\\').count();
        *text = match (byte, after) {
            (b'\\', _) if rest.get(slashes) == Some(&b'"') => {
                argument.extend(&rest[..slashes / 2]);
                argument.extend((slashes % 2 == 1).then_some(b'"'));
                &rest[slashes + slashes % 2..]
            }
            (b'\\', _) => {
                argument.extend(&rest[..slashes]);
                &rest[slashes..]
            }
            (b'"', [b'"', after @ ..]) if is_quoted => {
                argument.push(b'"');
                after
            }
            (b'"', _) => {
                is_quoted = !is_quoted;
                after
            }
            _ if !is_quoted && byte.is_ascii_whitespace() => {
                *text = after;
                break;
            }
            _ => {
                argument.push(*byte);
                after
            }
        };
    }
    argument
}

/// Quotes an argument so that [`split`] reads it back.
pub(crate) fn quoted(argument: &OsStr) -> OsString {
    let escaped = argument.as_bytes().iter().flat_map(|&byte| {
        let is_special = byte.is_ascii_whitespace() || b"\\\"'".contains(&byte);
        is_special.then_some(b'\\').into_iter().chain([byte])
    });
    OsString::from_vec(escaped.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(path: &Path) -> OsString {
        format!("@{}", path.display()).into()
    }

    fn expand_bytes(bytes: &[u8]) -> Vec<OsString> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        expand([at(file.path())]).unwrap()
    }

    #[test]
    fn quotes_and_backslashes_join_arguments() {
        let arguments = Vec::from_iter(split(br#"-DA="b c" 'it\'s' a\ b #x"#));
        assert_eq!(arguments, ["-DA=b c", "it's", "a b", "#x"]);
    }

    #[test]
    fn line_ends_and_byte_order_marks_change_nothing() {
        let text = "\u{feff}-c\r\n\r\n\"é.c\"\r\n";
        let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [text.as_bytes(), &little, &big] {
            assert_eq!(expand_bytes(bytes), ["-c", "é.c"]);
        }
    }

    #[test]
    fn an_argument_that_names_no_file_stays() {
        assert_eq!(expand(["@no/such/file".into()]).unwrap(), ["@no/such/file"]);
    }

    #[test]
    fn a_file_that_includes_itself_is_an_error() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, at(file.path()).as_bytes()).unwrap();
        assert!(matches!(expand([at(file.path())]), Err(Error::ResponseFileDepth { .. })));
    }
}
