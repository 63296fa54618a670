//! Commands as clang prints them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

/// An argument in the double quotes of `-###`, which a shell reads back unchanged.
pub(crate) fn quoted(arg: impl AsRef<OsStr>) -> Vec<u8> {
    let mut quoted = vec![b'"'];
    for &byte in arg.as_ref().as_bytes() {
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
pub(crate) fn verbose_line(args: &[impl AsRef<OsStr>]) -> Vec<u8> {
    line(args, |arg| arg.is_empty() || arg.iter().any(|byte| b" \"\\$`".contains(byte)))
}

/// A command as `-###` prints it.
pub(crate) fn dry_line(args: &[impl AsRef<OsStr>]) -> Vec<u8> {
    line(args, |_| true)
}

fn line(args: &[impl AsRef<OsStr>], needs_quotes: impl Fn(&[u8]) -> bool) -> Vec<u8> {
    let mut line = Vec::new();
    for arg in args {
        let bytes = arg.as_ref().as_bytes();
        let is_quoted = line.is_empty() || needs_quotes(bytes);
        line.push(b' ');
        line.extend(if is_quoted { quoted(arg) } else { bytes.into() });
    }
    line.push(b'\n');
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_quoted_as_clang_does() {
        let args = ["cc", "-c", "a b", "-DX=\"$y\""];
        assert_eq!(dry_line(&args), b" \"cc\" \"-c\" \"a b\" \"-DX=\\\"\\$y\\\"\"\n");
        assert_eq!(verbose_line(&args), b" \"cc\" -c \"a b\" \"-DX=\\\"\\$y\\\"\"\n");
    }
}
