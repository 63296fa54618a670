//! What must hold for anything that clang may print for `-###`.

use std::os::unix::ffi::OsStrExt;

use crate::clang::{JobList, JobLists};

/// Its commands read the same once they are quoted again.
pub fn check_answer(text: &[u8]) {
    let list = JobList::parse(text);
    let mut written = Vec::new();
    for command in &list.commands {
        for arg in [&command.program].into_iter().chain(&command.args) {
            let escaped = arg.as_bytes().iter().flat_map(|&byte| {
                b"\"\\$".contains(&byte).then_some(b'\\').into_iter().chain([byte])
            });
            written.extend(b" \"".iter().copied().chain(escaped).chain([b'"']));
        }
        written.push(b'\n');
    }
    assert_eq!(JobList::parse(&written).commands, list.commands);
    assert!(list.commands_for(|it| !it.is_for_a_device(), true).iter().all(|it| !it.packs()));
    JobLists(vec![list]).warnings(true).ok();
}
