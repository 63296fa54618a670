//! Prints a diagnostic once, however many of a source's host and device compilations give it.

use std::collections::HashMap;

use toolchain::without_colours;

/// The messages of one source's compiles.
#[derive(Default)]
pub(crate) struct Messages {
    /// The name of each compilation with all that it printed, in the order of the jobs.
    compilations: Vec<(String, Vec<u8>)>,
}

/// A diagnostic with its notes, or text that is none.
#[derive(Default)]
struct Block {
    /// The include stack, which clang leaves out when it has just printed the same one.
    stack: Vec<u8>,
    text: Vec<u8>,
}

impl Messages {
    pub(crate) fn add(&mut self, name: &str, printed: &[u8]) {
        match self.compilations.iter_mut().find(|(known, _)| known == name) {
            Some((_, text)) => text.extend(printed),
            None => self.compilations.push((name.into(), printed.into())),
        }
    }

    /// Each diagnostic once. If `is_complete`, a note says when only some compilations gave it.
    pub(crate) fn merged(&self, is_complete: bool) -> Vec<u8> {
        let mut merged: Vec<(Block, Vec<&str>)> = Vec::new();
        let mut positions = HashMap::<Vec<u8>, Vec<usize>>::new();
        for (name, printed) in &self.compilations {
            for block in blocks(printed) {
                // A diagnostic that one compilation repeats is kept each time.
                let known = positions.entry(block.text.clone()).or_default();
                match known.iter().find(|&&at| merged[at].1.last() != Some(&&**name)) {
                    Some(&at) => merged[at].1.push(name),
                    None => {
                        known.push(merged.len());
                        merged.push((block, vec![name]));
                    }
                }
            }
        }

        let mut text = Vec::new();
        let (mut warnings, mut errors) = (0, 0);
        for (block, compilations) in merged {
            text.extend([block.stack, block.text.clone()].concat());
            let first_line = plain(lines(&block.text).next().unwrap_or_default());
            let Some(level) = level(&first_line) else { continue };
            warnings += usize::from(level == "warning");
            errors += usize::from(level.ends_with("error"));
            if is_complete && compilations.len() < self.compilations.len() {
                text.extend(
                    format!("note: only when compiling for {}\n", compilations.join(", ")).bytes(),
                );
            }
        }
        if self.compilations.iter().any(|(_, it)| lines(it).any(|line| is_summary(&plain(line)))) {
            text.extend(summary(warnings, errors).bytes());
        }
        text
    }
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|&byte| byte == b'\n')
}

fn plain(line: &[u8]) -> String {
    without_colours(&String::from_utf8_lossy(line))
}

fn blocks(printed: &[u8]) -> Vec<Block> {
    let mut blocks = vec![Block::default()];
    let mut stack = Vec::new();
    // Clang ends a colour at the start of the next line, so a block gives that to the one before.
    for line in lines(printed) {
        let (reset, line) = line.split_at(if line.starts_with(RESET) { RESET.len() } else { 0 });
        let text = plain(line);
        let last = blocks.len() - 1;
        blocks[last].text.extend(reset);
        if text.starts_with("In file included from ") {
            stack.extend(line);
        } else if level(&text).is_some() && !is_continuation(&text) {
            blocks.push(Block { stack: std::mem::take(&mut stack), text: line.into() });
        } else if !is_summary(&text) {
            blocks[last].text.extend(stack.drain(..).chain(line.iter().copied()));
        }
    }
    blocks.push(Block { stack: Vec::new(), text: stack });
    blocks.retain(|block| !block.text.is_empty());
    blocks
}

const RESET: &[u8] = b"\x1b[0m";

/// The level of the diagnostic that `line` begins. Quoted source begins with a space or a number.
fn level(line: &str) -> Option<&str> {
    const LEVELS: [&str; 5] = ["note", "warning", "error", "fatal error", "remark"];
    let is_quoted = line
        .split_once('|')
        .is_some_and(|(margin, _)| margin.trim().bytes().all(|it| it.is_ascii_digit()));
    let level = line.split(": ").find(|field| LEVELS.contains(field))?;
    (!is_quoted && level != "note").then_some(level)
}

/// LLVM prints each line of a long remark, such as a kernel's resources, as an indented remark.
fn is_continuation(line: &str) -> bool {
    line.split_once("remark: ").is_some_and(|(_, text)| {
        text.starts_with(' ')
            || text.split_once(": ").is_some_and(|(_place, text)| text.starts_with(' '))
    })
}

/// Such as "1 warning generated when compiling for gfx90a."
fn is_summary(line: &str) -> bool {
    line.split_once(" generated").is_some_and(|(counts, _)| {
        counts.starts_with(|c: char| c.is_ascii_digit())
            && counts.split(' ').all(|token| {
                token.parse::<u32>().is_ok()
                    || ["and", "warning", "error"].contains(&token.trim_end_matches('s'))
            })
    })
}

fn summary(warnings: usize, errors: usize) -> String {
    let counts =
        [(warnings, "warning"), (errors, "error")].into_iter().filter(|(count, _)| *count > 0);
    let counts: Vec<_> = counts
        .map(|(count, noun)| format!("{count} {noun}{}", if count > 1 { "s" } else { "" }))
        .collect();
    format!("{} generated.\n", counts.join(" and "))
}

#[cfg(test)]
mod tests {
    use super::*;

    const UNUSED: &str =
        "a.c:1:5: warning: unused\n    1 | x = \"a: error: b\";\n      | ^\na.c:9:1: note: here\n";
    const SLOW: &str = "In file included from a.c:2:\nb.h:3:1: warning: slow\n";

    fn merged(compilations: &[(&str, String)], is_complete: bool) -> String {
        let mut messages = Messages::default();
        compilations.iter().for_each(|(name, text)| messages.add(name, text.as_bytes()));
        String::from_utf8(messages.merged(is_complete)).unwrap()
    }

    #[test]
    fn a_diagnostic_of_only_some_compilations_names_them() {
        let printed = [
            ("gfx906", format!("{UNUSED}{SLOW}2 warnings generated when compiling for gfx906.\n")),
            ("gfx908", format!("{SLOW}{UNUSED}2 warnings generated when compiling for gfx908.\n")),
            ("the host", format!("{UNUSED}1 warning generated when compiling for host.\n")),
        ];
        let note = "note: only when compiling for gfx906, gfx908\n";
        assert_eq!(merged(&printed, true), format!("{UNUSED}{SLOW}{note}2 warnings generated.\n"));
        assert_eq!(merged(&printed, false), format!("{UNUSED}{SLOW}2 warnings generated.\n"));
    }

    #[test]
    fn repeats_within_a_compilation_and_other_text_stay() {
        let twice = format!("ptxas info : 0 bytes\n{UNUSED}{UNUSED}");
        assert_eq!(merged(&[("sm_80", twice.clone()), ("sm_86", twice.clone())], true), twice);
    }
}
