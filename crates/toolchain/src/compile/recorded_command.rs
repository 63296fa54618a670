//! `-frecord-command-line` and `-grecord-command-line`, which put the command into the code.
//!
//! Clang's answers have our questions there. The text that it would have written comes from one more
//! question, which is the user's own command.

use job::Role;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use crate::clang::{JobList, JobLists, ToolCommand};
use crate::{Build, Driver, Error};

const FLAGS: [&str; 2] = ["-record-command-line", "-dwarf-debug-flags"];

/// These tell the compiles of one command apart.
const OF_THE_SIDE: [&str; 5] =
    ["-main-file-name", "-triple", "-aux-triple", "-target-cpu", "-target-feature"];

pub(crate) fn record_the_users_command(
    build: &Build<'_>,
    answers: &mut JobLists,
    driver: &mut dyn Driver,
) -> Result<(), Error> {
    let lines = answers.0.iter_mut().flat_map(|answer| &mut answer.lines);
    let recording = Vec::from_iter(lines.filter(|line| FLAGS.iter().any(|flag| line.has(flag))));
    if recording.is_empty() {
        return Ok(());
    }
    let mut words = build.compiler.command(build.request);
    words.push("-###".into());
    words.extend_from_slice(&build.request.plain_words);
    // Where clang refuses that command, there is no text of its own to keep to.
    let users = JobList::parse(&driver.ask(Role::Query, &words)?.stderr);

    for line in recording {
        let is_same_side = |other: &&ToolCommand| {
            OF_THE_SIDE.iter().all(|it| line.values(it).eq(other.values(it)))
        };
        let Some(original) = users.lines.iter().find(is_same_side) else { continue };
        for flag in FLAGS {
            let place = line.args.iter().position(|word| word == flag);
            if let Some((place, text)) = place.zip(original.value(flag)) {
                line.args[place + 1] = without_question(text);
            }
        }
    }
    Ok(())
}

fn without_question(text: &OsStr) -> OsString {
    const WORD: &[u8] = b" -###";
    let mut text = text.as_bytes().to_vec();
    if let Some(at) = text.windows(WORD.len()).position(|part| part == WORD) {
        text.drain(at..at + WORD.len());
    }
    OsString::from_vec(text)
}
