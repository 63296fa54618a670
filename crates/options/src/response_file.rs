//! `@file` arguments, with the quoting that clang and the linkers share.

use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use crate::Error;

pub(crate) const MAX_DEPTH: usize = 64;

const QUOTING: &[u8] = b"--rsp-quoting=";

type Splitter = fn(&[u8]) -> Vec<OsString>;

/// Replaces each `@file` by the words in that file. As in clang, a word that names no file stays.
/// `--rsp-quoting=` is used up, since it must not apply to the files that we write.
pub fn expand(words: impl IntoIterator<Item = OsString>) -> Result<Vec<OsString>, Error> {
    let (quotings, words): (Vec<_>, Vec<_>) =
        words.into_iter().partition(|word| word.as_bytes().starts_with(QUOTING));
    let split: Splitter = match quotings.last().map(|word| &word.as_bytes()[QUOTING.len()..]) {
        None | Some(b"posix") => split,
        Some(b"windows") => split_as_windows,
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
        expand_word(word, split, 0, &mut expanded)?;
    }
    Ok(expanded)
}

fn expand_word(
    word: OsString,
    split: Splitter,
    depth: usize,
    out: &mut Vec<OsString>,
) -> Result<(), Error> {
    let Some(name) = word.as_bytes().strip_prefix(b"@") else {
        out.push(word);
        return Ok(());
    };
    let path = Path::new(OsStr::from_bytes(name));
    if depth == MAX_DEPTH {
        return Err(Error::ResponseFileDepth { path: path.into(), limit: MAX_DEPTH });
    }
    match std::fs::read(path) {
        Ok(bytes) => {
            for inner in split(&without_byte_order_mark(bytes)) {
                expand_word(inner, split, depth + 1, out)?;
            }
        }
        Err(cause) if cause.kind() == ErrorKind::NotFound => out.push(word),
        Err(cause) => return Err(Error::ResponseFile { path: path.into(), cause }),
    }
    Ok(())
}

/// Clang reads UTF-8 and marked UTF-16, which is what PowerShell and MSBuild write.
pub(crate) fn without_byte_order_mark(bytes: Vec<u8>) -> Vec<u8> {
    let utf16 = |text: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = text.as_chunks().0.iter().map(|pair| unit(*pair)).collect();
        String::from_utf16_lossy(&units).into_bytes()
    };
    match &bytes[..] {
        [0xef, 0xbb, 0xbf, text @ ..] => text.to_vec(),
        [0xff, 0xfe, text @ ..] => utf16(text, u16::from_le_bytes),
        [0xfe, 0xff, text @ ..] => utf16(text, u16::from_be_bytes),
        _ => bytes,
    }
}

/// Unlike in a shell, a backslash escapes inside both kinds of quote, and `#` starts no comment.
pub(crate) fn split(text: &[u8]) -> Vec<OsString> {
    let mut words = Vec::new();
    let mut word = Vec::new();
    let mut quote = None;
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => word.push(bytes.next().unwrap_or(byte)),
            _ if quote == Some(byte) => quote = None,
            b'"' | b'\'' if quote.is_none() => quote = Some(byte),
            _ if quote.is_none() && byte.is_ascii_whitespace() => {
                words.push(OsString::from_vec(std::mem::take(&mut word)));
            }
            _ => word.push(byte),
        }
    }
    words.push(OsString::from_vec(word));
    words.retain(|word| !word.is_empty());
    words
}

/// Only double quotes join words, and backslashes are special only in front of one.
fn split_as_windows(text: &[u8]) -> Vec<OsString> {
    let mut words = Vec::new();
    let mut word = Vec::new();
    let mut is_quoted = false;
    let mut rest = text;
    while let [byte, after @ ..] = rest {
        let slashes = rest.iter().take_while(|&&byte| byte == b'\\').count();
        rest = match (byte, after) {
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
                words.push(OsString::from_vec(std::mem::take(&mut word)));
                after
            }
            _ => {
                word.push(*byte);
                after
            }
        };
    }
    words.push(OsString::from_vec(word));
    words.retain(|word| !word.is_empty());
    words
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
        let words = split(br#"-DA="b c" 'it\'s' a\ b #x"#);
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
