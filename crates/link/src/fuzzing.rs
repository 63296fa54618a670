//! What must hold for any linker script.

use std::os::unix::ffi::OsStrExt;

use crate::command::Input;
use crate::script::{self, Script};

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
