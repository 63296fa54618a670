//! Messages on standard error, in clang's style.

use std::ffi::OsStr;
use std::fmt::Display;
use std::io::{IsTerminal, Write};
use std::os::unix::ffi::OsStrExt;
use std::sync::{Mutex, PoisonError};

pub(crate) const NAME: &str = "offload-cc";

/// Whether the terminal's last line is the status, which has to go before anything else is written.
static SHOWS_STATUS: Mutex<bool> = Mutex::new(false);

const CLEAR_LINE: &str = "\r\x1b[K";

pub(crate) fn is_terminal() -> bool {
    std::io::stderr().is_terminal() && std::env::var_os("TERM").is_some_and(|name| name != "dumb")
}

pub(crate) fn has_colours() -> bool {
    is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

pub(crate) fn write(bytes: &[u8]) {
    replace_status(bytes, false);
}

/// Shows `text` until the next write. The terminal cuts it off at its edge.
pub(crate) fn set_status(text: &str) {
    let text = text.replace(char::is_control, "?");
    replace_status(format!("\x1b[?7l{text}\x1b[?7h").as_bytes(), true);
}

fn replace_status(bytes: &[u8], is_status: bool) {
    let mut shows_status = SHOWS_STATUS.lock().unwrap_or_else(PoisonError::into_inner);
    let clear = if std::mem::replace(&mut *shows_status, is_status) { CLEAR_LINE } else { "" };
    // If standard error is closed there is nobody to tell, and the build goes on.
    let _ = std::io::stderr().write_all(&[clear.as_bytes(), bytes].concat());
}

pub(crate) fn error(message: impl Display) {
    say("error", "1;31", message);
}

pub(crate) fn warning(message: impl Display) {
    say("warning", "1;35", message);
}

pub(crate) fn note(message: impl Display) {
    say("note", "1;36", message);
}

fn say(level: &str, colour: &str, message: impl Display) {
    let level =
        if has_colours() { format!("\x1b[{colour}m{level}:\x1b[0m") } else { format!("{level}:") };
    write(format!("{NAME}: {level} {message}\n").as_bytes());
}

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
