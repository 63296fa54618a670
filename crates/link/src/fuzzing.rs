//! What must hold for any linker's command, script or output.

use std::os::unix::ffi::OsStrExt;

use crate::command::{Input, LinkerCommand, os};
use crate::script::{self, Script};
use crate::stubs::marked_numbers;

/// The arguments that are said to name an input name just that input, and no two inputs share one.
pub fn check_command(text: &[u8]) {
    let arguments = Vec::from_iter(text.split(|&byte| byte == b' ').map(|it| os(it).to_owned()));
    let command = LinkerCommand::parse(&arguments);
    assert_eq!(command.places.len(), command.inputs.len());
    assert!(command.places.is_sorted_by(|one, next| one.end <= next.start));
    for ((input, _), place) in command.inputs.iter().zip(command.places) {
        let alone = LinkerCommand::parse(&arguments[place]).inputs;
        assert!(matches!(&alone[..], [(same, _)] if same == input));
    }
}

/// A comment before it changes nothing, and what it names can be named again.
pub fn check_script(text: &[u8]) {
    let script = Script::parse(text);
    assert_eq!(Script::parse(&[b"/*/ INPUT(no.a) */", text].concat()), script);

    assert_eq!(script::renamed(text, |_| None), text);
    let renamed = Script::parse(&script::renamed(text, |_| Some("/a b".into())));
    assert_eq!(renamed.inputs, vec![Input::File("/a b".into()); script.inputs.len()]);

    let inputs = script.inputs.iter().map(|name| match name {
        Input::File(path) | Input::Script(path) => ("INPUT", path.as_os_str().as_bytes().to_vec()),
        Input::Library(name) => ("GROUP", [b"-l", name.as_bytes()].concat()),
    });
    let directories =
        script.directories.iter().map(|it| ("SEARCH_DIR", it.as_os_str().as_bytes().to_vec()));
    let mut written = Vec::new();
    for (command, name) in inputs.chain(directories) {
        // There is no escape, so a name with a quote in it was a bare word.
        let quote = if name.contains(&b'"') { &b""[..] } else { b"\"" };
        written.extend([command.as_bytes(), b"(", quote, &name, quote, b")\n"].concat());
    }
    assert_eq!(Script::parse(&written), script);
}

/// A stub's mark is found whatever surrounds it, and so are the marks that were there before.
pub fn check_trial_output(bytes: &[u8]) {
    const PREFIX: &[u8] = b"mark:";
    let found = marked_numbers(&[bytes, PREFIX, &7_u32.to_le_bytes(), bytes].concat(), PREFIX);
    assert!(found.contains(&7) && found.is_superset(&marked_numbers(bytes, PREFIX)));
}
