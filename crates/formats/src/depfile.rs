//! The make rules that compilers and linkers write.

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// One rule with every prerequisite of `files`, except those in the directory `scratch`. Their names
/// keep the quoting that they came with.
pub fn merge<'a>(
    files: impl Iterator<Item = &'a [u8]>,
    target: Option<&Path>,
    scratch: Option<&Path>,
) -> Vec<u8> {
    let mut targets = Vec::new();
    let mut prerequisites = Vec::new();
    let mut phony = Vec::new();
    let mut seen = HashSet::new();
    for text in files {
        let mut rules = rules(text).into_iter();
        let Some(first) = rules.next() else { continue };
        let count = target_count(&first);
        if targets.is_empty() {
            targets = first[..count].to_vec();
        }
        let is_kept =
            |word: &[u8]| scratch.is_none_or(|it| !word.starts_with(it.as_os_str().as_bytes()));
        prerequisites
            .extend(first[count..].iter().filter(|word| is_kept(word) && seen.insert(**word)));
        phony.extend(rules.flatten().filter(|word| is_kept(word) && seen.insert(word)));
    }

    let mut merged = target.map_or_else(|| targets.join(&b' '), rule_head);
    for (index, name) in prerequisites.into_iter().enumerate() {
        merged.extend(if index == 0 { &b" "[..] } else { b" \\\n  " });
        merged.extend_from_slice(name);
    }
    merged.push(b'\n');
    for rule in phony {
        merged.extend([rule, b"\n"].concat());
    }
    merged
}

/// The prerequisites of the first rule, still quoted.
pub fn prerequisites(text: &[u8]) -> Vec<&[u8]> {
    let mut words = rules(text).into_iter().next().unwrap_or_default();
    words.split_off(target_count(&words))
}

fn target_count(rule: &[&[u8]]) -> usize {
    rule.iter().position(|word| word.ends_with(b":")).map_or(rule.len(), |last| last + 1)
}

/// Removes make's quoting from a file name.
pub fn unquoted(mut word: &[u8]) -> Vec<u8> {
    let mut name = Vec::new();
    while let [b'\\', byte @ (b' ' | b'#'), rest @ ..]
    | [b'$', byte @ b'$', rest @ ..]
    | [byte, rest @ ..] = word
    {
        if *byte == b' ' {
            name.truncate(name.len() - final_backslashes(&name) / 2);
        }
        name.push(*byte);
        word = rest;
    }
    name
}

fn rule_head(target: &Path) -> Vec<u8> {
    let mut head = Vec::new();
    for &byte in target.as_os_str().as_bytes() {
        match byte {
            b' ' => head.resize(head.len() + final_backslashes(&head) + 1, b'\\'),
            b'#' => head.push(b'\\'),
            b'$' => head.push(b'$'),
            _ => {}
        }
        head.push(byte);
    }
    head.push(b':');
    head
}

/// Make wants these doubled in front of a space.
fn final_backslashes(text: &[u8]) -> usize {
    text.iter().rev().take_while(|&&byte| byte == b'\\').count()
}

/// The words of each rule.
fn rules(text: &[u8]) -> Vec<Vec<&[u8]>> {
    let mut rules = Vec::new();
    let mut words = Vec::new();
    let (mut start, mut index) = (0, 0);
    while index <= text.len() {
        let separator = match &text[index..] {
            [b'\\', b'\n', ..] => 2,
            [b'\\', _, ..] => {
                index += 2;
                continue;
            }
            [] | [b'\\'] | [b' ' | b'\n', ..] => 1,
            _ => {
                index += 1;
                continue;
            }
        };
        words.extend(Some(&text[start..index]).filter(|word| !word.is_empty()));
        if matches!(text.get(index), None | Some(b'\n')) && !words.is_empty() {
            rules.push(std::mem::take(&mut words));
        }
        index += separator;
        start = index;
    }
    rules
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(files: &[&str]) -> String {
        String::from_utf8(merge(
            files.iter().map(|it| it.as_bytes()),
            None,
            Some(Path::new("/scratch")),
        ))
        .unwrap()
    }

    #[test]
    fn every_header_is_listed_once() {
        let host = "a.o b\\ c.o: a.c both.h \\\n  my\\ host.h /scratch/1-header.h\n";
        let device = "a.o b\\ c.o: a.c both.h d$$\\#.h";
        assert_eq!(
            merged(&[host, device]),
            "a.o b\\ c.o: a.c \\\n  both.h \\\n  my\\ host.h \\\n  d$$\\#.h\n"
        );
    }

    #[test]
    fn names_come_back_as_they_were() {
        let names = prerequisites(b"x: a\\ b.c \\\n  d$$\\#.h\nd.h:\n").into_iter().map(unquoted);
        assert_eq!(Vec::from_iter(names), [&b"a b.c"[..], b"d$#.h"]);
    }

    #[test]
    fn a_backslash_cannot_join_or_part_names() {
        assert_eq!(rule_head(Path::new(r"a\ b\c")), br"a\\\ b\c:");
        assert_eq!(unquoted(br"a\\\ b\c"), br"a\ b\c");
        assert_eq!(merged(&["a.o: a.c\\", "a.o: b.h"]), "a.o: a.c \\\n  b.h\n");
    }

    #[test]
    fn phony_rules_are_joined_too() {
        let files = ["a.o: a.c x.h\nx.h:\n", "a.o: a.c x.h y.h\n\nx.h:\n\ny.h:\n"];
        assert_eq!(merged(&files), "a.o: a.c \\\n  x.h \\\n  y.h\nx.h:\ny.h:\n");
    }
}
