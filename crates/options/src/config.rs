//! Clang's configuration files, whose options we must see as if they had been typed.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use crate::includes::Includes;
use crate::lexer::{self, Token};
use crate::response_file::split;
use crate::{Error, Opt};

/// Returns `arguments` with the contents of `files` inlined, and without `--config`.
pub fn inline(files: &[PathBuf], arguments: &[OsString]) -> Result<Vec<OsString>, Error> {
    inline_from(Includes::on_disk(), files, arguments)
}

pub(crate) fn inline_from(
    mut includes: Includes<'_>,
    files: &[PathBuf],
    arguments: &[OsString],
) -> Result<Vec<OsString>, Error> {
    let mut configured = Vec::new();
    for file in files {
        read(&mut includes, file, 0, &mut configured)?;
    }
    // An option that begins with `$` goes after the inputs.
    let (mut before, mut after) = (Vec::new(), Vec::new());
    for argument in configured {
        match argument.as_bytes().strip_prefix(b"$") {
            Some(rest) => after.push(OsString::from_vec(rest.into())),
            None => before.push(argument),
        }
    }
    let typed = lexer::tokens(arguments)?.into_iter().flat_map(|token| match token {
        Token::Option(option) if option.opt == Opt::ConfigFile => Vec::new(),
        token => token.arguments(),
    });
    // As in clang, unused options from a configuration file cause no warning.
    let quietly = |arguments: Vec<OsString>| {
        let (start, end) = ("--start-no-unused-arguments", "--end-no-unused-arguments");
        [vec![start.into()], arguments, vec![end.into()]].concat()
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
    let directory = path.parent().unwrap_or(path);
    let mut text = Vec::new();
    for line in includes.read(path, depth)?.split(|&byte| byte == b'\n') {
        match line.strip_suffix(b"\r").unwrap_or(line) {
            line if line.trim_ascii_start().starts_with(b"#") => {}
            [continued @ .., b'\\'] => text.extend(continued),
            line => text.extend([line, b"\n"].concat()),
        }
    }
    for argument in split(&text) {
        let pieces = split_at_cfgdir(argument.as_bytes());
        includes.count_argument(path)?;
        includes.count_bytes(path, (pieces.len() - 1) * directory.as_os_str().len())?;
        let argument = pieces.join(directory.as_os_str().as_bytes());
        match argument.strip_prefix(b"@").or(argument.strip_prefix(b"--config=")) {
            Some(name) => read(includes, &directory.join(OsStr::from_bytes(name)), depth + 1, out)?,
            None => out.push(OsString::from_vec(argument)),
        }
    }
    Ok(())
}

/// Splits `argument` at each `<CFGDIR>`.
fn split_at_cfgdir(mut argument: &[u8]) -> Vec<&[u8]> {
    const TOKEN: &[u8] = b"<CFGDIR>";
    let mut pieces = Vec::new();
    while let Some(at) = argument.windows(TOKEN.len()).position(|window| window == TOKEN) {
        pieces.push(&argument[..at]);
        argument = &argument[at + TOKEN.len()..];
    }
    pieces.push(argument);
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_directory_counts_towards_the_size() {
        let directory = tempfile::Builder::new().prefix(&"x".repeat(200)).tempdir().unwrap();
        let file = [directory.path().join("main.cfg")];
        let inlined = |count| {
            std::fs::write(&file[0], "<CFGDIR>".repeat(count)).unwrap();
            inline(&file, &[])
        };
        assert_eq!(inlined(50_000).unwrap()[2].len(), 50_000 * directory.path().as_os_str().len());
        assert!(matches!(inlined(400_000), Err(Error::ResponseFileSize { unit: "MiB", .. })));
    }

    #[test]
    fn files_are_read_as_clang_reads_them() {
        let directory = tempfile::tempdir().unwrap();
        let main = directory.path().join("main.cfg");
        std::fs::write(&main, "\u{feff}# -Dno\r\n-I<CFGDIR>/i -DA=\\\r\n1 @more.cfg\r\n$-lm\r\n")
            .unwrap();
        std::fs::write(directory.path().join("more.cfg"), "  # no\n--offload-arch=gfx90a").unwrap();
        let arguments =
            inline(&[main], &["--config", "main.cfg", "a.hip"].map(OsString::from)).unwrap();
        let options: Vec<_> = arguments
            .iter()
            .filter(|argument| !argument.as_bytes().ends_with(b"-unused-arguments"))
            .collect();
        let include = format!("-I{}/i", directory.path().display());
        assert_eq!(
            options,
            ["--no-default-config", &include, "-DA=1", "--offload-arch=gfx90a", "a.hip", "-lm"]
        );
    }
}
