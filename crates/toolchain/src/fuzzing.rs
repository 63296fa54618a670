//! What must hold for anything that clang may print for `-###`.

use std::os::unix::ffi::OsStrExt;

use crate::clang::{JobList, JobLists};

/// Its commands read the same once they are quoted again.
pub fn check_answer(text: &[u8]) {
    let answer = JobList::parse(text);
    let mut written = Vec::new();
    for line in &answer.lines {
        for word in [&line.program].into_iter().chain(&line.args) {
            let escaped = word.as_bytes().iter().flat_map(|&byte| {
                b"\"\\$".contains(&byte).then_some(b'\\').into_iter().chain([byte])
            });
            written.extend(b" \"".iter().copied().chain(escaped).chain([b'"']));
        }
        written.push(b'\n');
    }
    assert_eq!(JobList::parse(&written).lines, answer.lines);
    assert!(answer.lines_for(|it| !it.is_for_a_device(), true).iter().all(|line| !line.packs()));
    JobLists(vec![answer]).warnings(true).ok();
}
