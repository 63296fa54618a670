//! Asking clang, with `-###`, what it would run.

mod answer;
pub(crate) mod device_link;
mod line;
pub(crate) mod packer;
mod question;
pub(crate) mod record;
pub(crate) mod wrapper;

use std::ffi::{OsStr, OsString};

pub use answer::without_colours;
pub(crate) use answer::{Answer, Answers, is_for_a_device};
pub(crate) use line::Line;
pub(crate) use question::{Question, QuestionId, Questions};

/// Stands for a link's inputs in a question, so that clang never opens them.
pub(crate) const INPUTS_MARKER: &str = "offload-cc-inputs";

/// An option and its value as one word.
pub(crate) fn joined(option: &str, value: impl AsRef<OsStr>) -> OsString {
    let mut word = OsString::from(option);
    word.push(value);
    word
}
