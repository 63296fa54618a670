//! Clang's configuration files, whose options we must see as if they had been typed.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use crate::lexer::{self, Token};
use crate::response_file::{MAX_DEPTH, split, without_byte_order_mark};
use crate::{Error, Opt};

/// `words`, with the contents of `files` in place of the options that name or imply them.
pub fn inline(files: &[PathBuf], words: &[OsString]) -> Result<Vec<OsString>, Error> {
    let mut configured = Vec::new();
    for file in files {
        read(file, 0, &mut configured)?;
    }
    // An option that begins with `$` goes after the inputs.
    let (mut before, mut after) = (Vec::new(), Vec::new());
    for word in configured {
        match word.as_bytes().strip_prefix(b"$") {
            Some(rest) => after.push(OsString::from_vec(rest.into())),
            None => before.push(word),
        }
    }
    let typed = lexer::tokens(words)?.into_iter().flat_map(|token| match token {
        Token::Option(option) if option.opt == Opt::ConfigFile => Vec::new(),
        token => token.words(),
    });
    // As in clang, nobody is told that an option from such a file went unused.
    let quietly = |words: Vec<OsString>| {
        ["--start-no-unused-arguments".into()]
            .into_iter()
            .chain(words)
            .chain(["--end-no-unused-arguments".into()])
    };
    Ok(["--no-default-config".into()]
        .into_iter()
        .chain(quietly(before))
        .chain(typed)
        .chain(quietly(after))
        .collect())
}

fn read(path: &Path, depth: usize, out: &mut Vec<OsString>) -> Result<(), Error> {
    if depth == MAX_DEPTH {
        return Err(Error::ResponseFileDepth { path: path.into(), limit: MAX_DEPTH });
    }
    let bytes =
        std::fs::read(path).map_err(|cause| Error::ResponseFile { path: path.into(), cause })?;
    let folder = path.parent().unwrap_or(path);
    let mut text = Vec::new();
    for line in without_byte_order_mark(bytes).split(|&byte| byte == b'\n') {
        match line.strip_suffix(b"\r").unwrap_or(line) {
            line if line.trim_ascii_start().starts_with(b"#") => {}
            [continued @ .., b'\\'] => text.extend(continued),
            line => text.extend([line, b"\n"].concat()),
        }
    }
    for word in split(&text) {
        let word = with_folder(word.as_bytes(), folder);
        match word.strip_prefix(b"@").or(word.strip_prefix(b"--config=")) {
            Some(name) => read(&folder.join(std::ffi::OsStr::from_bytes(name)), depth + 1, out)?,
            None => out.push(OsString::from_vec(word)),
        }
    }
    Ok(())
}

fn with_folder(word: &[u8], folder: &Path) -> Vec<u8> {
    const TOKEN: &[u8] = b"<CFGDIR>";
    match word.windows(TOKEN.len()).position(|window| window == TOKEN) {
        Some(at) => [
            &word[..at],
            folder.as_os_str().as_bytes(),
            &with_folder(&word[at + TOKEN.len()..], folder),
        ]
        .concat(),
        None => word.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_read_as_clang_reads_them() {
        let folder = tempfile::tempdir().unwrap();
        let main = folder.path().join("main.cfg");
        std::fs::write(&main, "\u{feff}# -Dno\r\n-I<CFGDIR>/i -DA=\\\r\n1 @more.cfg\r\n$-lm\r\n")
            .unwrap();
        std::fs::write(folder.path().join("more.cfg"), "  # no\n--offload-arch=gfx90a").unwrap();
        let words =
            inline(&[main], &["--config", "main.cfg", "a.hip"].map(OsString::from)).unwrap();
        let options: Vec<_> =
            words.iter().filter(|word| !word.as_bytes().ends_with(b"-unused-arguments")).collect();
        let include = format!("-I{}/i", folder.path().display());
        assert_eq!(
            options,
            ["--no-default-config", &include, "-DA=1", "--offload-arch=gfx90a", "a.hip", "-lm"]
        );
    }
}
