//! What must hold for anything that clang may print for `-###`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use target::Triple;

use crate::clang::{JobList, JobLists, Query, ToolCommand, linker_wrapper};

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
    list.commands.iter().for_each(check_wrapper);
    JobLists(vec![list]).warnings(true).ok();
}

/// Read as the linker wrapper's command, it gives no device linker an option that lacks its value.
fn check_wrapper(wrapper: &ToolCommand) {
    for (triple, is_gpu) in [("amdgcn-amd-amdhsa", true), ("x86_64-pc-linux-gnu", false)] {
        let mut query = Query::for_program("clang");
        linker_wrapper::add_forwarded(&mut query, wrapper, &Triple::new(triple), is_gpu);
        let is_given = |arg: &OsString| arg.as_bytes().ends_with(b"-Xlinker");
        let is_complete = query.args.last().is_none_or(|it| it != "-Xlinker");
        assert!(is_complete || wrapper.args.iter().any(is_given));
    }
}
