//! Commands as clang prints them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

/// A word in the double quotes of `-###`, which a shell reads back unchanged.
pub(crate) fn quoted(word: impl AsRef<OsStr>) -> Vec<u8> {
    let mut quoted = vec![b'"'];
    for &byte in word.as_ref().as_bytes() {
        if b"\"\\$`".contains(&byte) {
            quoted.push(b'\\');
        }
        quoted.push(byte);
    }
    quoted.push(b'"');
    quoted
}

/// A command as `-v` prints it: the program in quotes, and only those arguments that need them.
/// CMake reads the processor and the linker's libraries out of this.
pub(crate) fn verbose_line(words: &[impl AsRef<OsStr>]) -> Vec<u8> {
    line(words, |word| word.is_empty() || word.iter().any(|byte| b" \"\\$`".contains(byte)))
}

/// A command as `-###` prints it.
pub(crate) fn dry_line(words: &[impl AsRef<OsStr>]) -> Vec<u8> {
    line(words, |_| true)
}

fn line(words: &[impl AsRef<OsStr>], needs_quotes: impl Fn(&[u8]) -> bool) -> Vec<u8> {
    let mut line = Vec::new();
    for word in words {
        let bytes = word.as_ref().as_bytes();
        let is_quoted = line.is_empty() || needs_quotes(bytes);
        line.push(b' ');
        line.extend(if is_quoted { quoted(word) } else { bytes.into() });
    }
    line.push(b'\n');
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_quoted_as_clang_does() {
        let words = ["cc", "-c", "a b", "-DX=\"$y\""];
        assert_eq!(dry_line(&words), b" \"cc\" \"-c\" \"a b\" \"-DX=\\\"\\$y\\\"\"\n");
        assert_eq!(verbose_line(&words), b" \"cc\" -c \"a b\" \"-DX=\\\"\\$y\\\"\"\n");
    }
}
