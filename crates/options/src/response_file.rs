//! `@file` arguments, with the quoting that clang and the linkers share.

use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use crate::Error;
use crate::includes::Includes;

const QUOTING: &[u8] = b"--rsp-quoting=";

/// Takes a word, which may be empty, and the blank after it.
type Splitter = fn(&mut &[u8]) -> Vec<u8>;

/// Replaces each `@file` by the words in that file. As in clang, a word that names no file stays.
/// `--rsp-quoting=` is used up, since it must not apply to the files that we write.
pub fn expand(words: impl IntoIterator<Item = OsString>) -> Result<Vec<OsString>, Error> {
    expand_from(Includes::on_disk(), words)
}

pub(crate) fn expand_from(
    mut includes: Includes<'_>,
    words: impl IntoIterator<Item = OsString>,
) -> Result<Vec<OsString>, Error> {
    let (quotings, words): (Vec<_>, Vec<_>) =
        words.into_iter().partition(|word| word.as_bytes().starts_with(QUOTING));
    let take_word: Splitter = match quotings.last().map(|word| &word.as_bytes()[QUOTING.len()..]) {
        None | Some(b"posix") => take_posix_word,
        Some(b"windows") => take_windows_word,
        Some(other) => {
            return Err(Error::BadValue {
                option: "--rsp-quoting=".into(),
                value: String::from_utf8_lossy(other).into(),
                expected: "'posix' or 'windows'",
            });
        }
    };
    let mut expanded = Vec::new();
    for word in words {
        expand_word(&mut includes, word, take_word, 0, &mut expanded)?;
    }
    Ok(expanded)
}

fn expand_word(
    includes: &mut Includes<'_>,
    word: OsString,
    take_word: Splitter,
    depth: usize,
    out: &mut Vec<OsString>,
) -> Result<(), Error> {
    let Some(name) = word.as_bytes().strip_prefix(b"@") else {
        out.push(word);
        return Ok(());
    };
    let path = Path::new(OsStr::from_bytes(name));
    match includes.read(path, depth) {
        Ok(text) => {
            for inner in words(&text, take_word) {
                includes.count_word(path)?;
                expand_word(includes, inner, take_word, depth + 1, out)?;
            }
        }
        Err(Error::ResponseFile { cause, .. }) if cause.kind() == ErrorKind::NotFound => {
            out.push(word)
        }
        Err(error) => return Err(error),
    }
    Ok(())
}

/// The words of a text that is quoted as clang and the linkers do.
pub(crate) fn split(text: &[u8]) -> impl Iterator<Item = OsString> {
    words(text, take_posix_word)
}

fn words(mut text: &[u8], take_word: Splitter) -> impl Iterator<Item = OsString> {
    std::iter::from_fn(move || (!text.is_empty()).then(|| take_word(&mut text)))
        .filter(|word| !word.is_empty())
        .map(OsString::from_vec)
}

/// Unlike in a shell, a backslash escapes inside both kinds of quote, and `#` starts no comment.
fn take_posix_word(text: &mut &[u8]) -> Vec<u8> {
    let mut word = Vec::new();
    let mut quote = None;
    while let Some(&byte) = text.split_off_first() {
        match byte {
            b'\\' => word.push(*text.split_off_first().unwrap_or(&byte)),
            _ if quote == Some(byte) => quote = None,
            b'"' | b'\'' if quote.is_none() => quote = Some(byte),
            _ if quote.is_none() && byte.is_ascii_whitespace() => break,
            _ => word.push(byte),
        }
    }
    word
}

/// Only double quotes join words, and backslashes are special only in front of one.
fn take_windows_word(text: &mut &[u8]) -> Vec<u8> {
    let mut word = Vec::new();
    let mut is_quoted = false;
    while let rest @ [byte, after @ ..] = *text {
        let slashes = rest.iter().take_while(|&&byte| byte == b'\\').count();
        *text = match (byte, after) {
            (b'\\', _) if rest.get(slashes) == Some(&b'"') => {
                word.extend(&rest[..slashes / 2]);
                word.extend((slashes % 2 == 1).then_some(b'"'));
                &rest[slashes + slashes % 2..]
            }
            (b'\\', _) => {
                word.extend(&rest[..slashes]);
                &rest[slashes..]
            }
            (b'"', [b'"', after @ ..]) if is_quoted => {
                word.push(b'"');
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
                word.push(*byte);
                after
            }
        };
    }
    word
}

/// A word as [`split`] reads it back.
pub(crate) fn quoted(word: &OsStr) -> OsString {
    let escaped = word.as_bytes().iter().flat_map(|&byte| {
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
    fn quotes_and_backslashes_join_words() {
        let words = Vec::from_iter(split(br#"-DA="b c" 'it\'s' a\ b #x"#));
        assert_eq!(words, ["-DA=b c", "it's", "a b", "#x"]);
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
    fn a_word_that_names_no_file_stays() {
        assert_eq!(expand(["@no/such/file".into()]).unwrap(), ["@no/such/file"]);
    }

    #[test]
    fn a_file_that_includes_itself_is_an_error() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, at(file.path()).as_bytes()).unwrap();
        assert!(matches!(expand([at(file.path())]), Err(Error::ResponseFileDepth { .. })));
    }
}
