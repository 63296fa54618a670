//! Messages on standard error, in clang's style.

use std::fmt::Display;
use std::io::{IsTerminal, Write};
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
