//! Clang's configuration files, whose options we must see as if they had been typed.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use crate::includes::Includes;
use crate::lexer::{self, Token};
use crate::response_file::split;
use crate::{Error, Opt};

/// `words`, with the contents of `files` in place of the options that name or imply them.
pub fn inline(files: &[PathBuf], words: &[OsString]) -> Result<Vec<OsString>, Error> {
    inline_from(Includes::on_disk(), files, words)
}

pub(crate) fn inline_from(
    mut includes: Includes<'_>,
    files: &[PathBuf],
    words: &[OsString],
) -> Result<Vec<OsString>, Error> {
    let mut configured = Vec::new();
    for file in files {
        read(&mut includes, file, 0, &mut configured)?;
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
        let (start, end) = ("--start-no-unused-arguments", "--end-no-unused-arguments");
        [vec![start.into()], words, vec![end.into()]].concat()
    };
    let no_defaults = vec!["--no-default-config".into()];
    Ok([no_defaults, quietly(before), typed.collect(), quietly(after)].concat())
}

fn read(
    includes: &mut Includes<'_>,
    path: &Path,
    depth: usize,
    out: &mut Vec<OsString>,
) -> Result<(), Error> {
    let folder = path.parent().unwrap_or(path);
    let mut text = Vec::new();
    for line in includes.read(path, depth)?.split(|&byte| byte == b'\n') {
        match line.strip_suffix(b"\r").unwrap_or(line) {
            line if line.trim_ascii_start().starts_with(b"#") => {}
            [continued @ .., b'\\'] => text.extend(continued),
            line => text.extend([line, b"\n"].concat()),
        }
    }
    for word in split(&text) {
        let stretches = around_folders(word.as_bytes());
        includes.count_word(path)?;
        includes.count_bytes(path, (stretches.len() - 1) * folder.as_os_str().len())?;
        let word = stretches.join(folder.as_os_str().as_bytes());
        match word.strip_prefix(b"@").or(word.strip_prefix(b"--config=")) {
            Some(name) => read(includes, &folder.join(OsStr::from_bytes(name)), depth + 1, out)?,
            None => out.push(OsString::from_vec(word)),
        }
    }
    Ok(())
}

/// The stretches of `word` between its `<CFGDIR>`s.
fn around_folders(mut word: &[u8]) -> Vec<&[u8]> {
    const TOKEN: &[u8] = b"<CFGDIR>";
    let mut stretches = Vec::new();
    while let Some(at) = word.windows(TOKEN.len()).position(|window| window == TOKEN) {
        stretches.push(&word[..at]);
        word = &word[at + TOKEN.len()..];
    }
    stretches.push(word);
    stretches
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_folder_counts_towards_the_size() {
        let folder = tempfile::Builder::new().prefix(&"x".repeat(200)).tempdir().unwrap();
        let file = [folder.path().join("main.cfg")];
        let inlined = |count| {
            std::fs::write(&file[0], "<CFGDIR>".repeat(count)).unwrap();
            inline(&file, &[])
        };
        assert_eq!(inlined(50_000).unwrap()[2].len(), 50_000 * folder.path().as_os_str().len());
        assert!(matches!(inlined(400_000), Err(Error::ResponseFileSize { unit: "MiB", .. })));
    }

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
