//! `offload-cc hipcc ...`: finds out which command hipcc would give clang.
//!
//! hipcc's rules differ with each release, so we let it apply them. It runs with `HIP_CLANG_PATH`
//! naming a copy of clang's directory, made of links, in which each clang is this program. Started
//! from there, we write our arguments down and do nothing else.

use std::ffi::{OsStr, OsString};
use std::io::{ErrorKind, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use anyhow::{Context, Result};
use options::Personality;
use toolchain::{Environment, arguments::is_shell_safe};

use crate::argv::{Argv, file_name, is_launcher};
use crate::process::{command, replace_with};

const CLANG_PATH: &str = "HIP_CLANG_PATH";

/// Holds the directory of the copy, which has the link `REAL` to the original, and later `RECORD`.
const COPY_VARIABLE: &str = "OFFLOAD_CC_HIPCC";
const REAL: &str = "real";
const RECORD: &str = "command";

pub(crate) enum Outcome {
    /// What hipcc has asked of clang, with our own options added.
    Command(Argv),
    /// It has ended without that, as after `--help`, an error, or a run of nvcc.
    Ended(ExitCode),
}

/// Runs hipcc with the arguments in `argv`.
pub(crate) fn translate(argv: Argv, environment: &Environment) -> Result<Outcome> {
    let name = argv.launched.as_deref().unwrap_or_default();
    let is_link_to_a_launcher =
        |it: &Path| it.canonicalize().is_ok_and(|it| is_launcher(it.as_ref()));
    let mut programs = environment.program(name);
    let hipcc = programs.find(|it| !environment.is_ourselves(it) && !is_link_to_a_launcher(it));
    let hipcc = hipcc.with_context(|| format!("cannot find '{}'", name.display()))?;
    let outline = options::outline(Personality::Cxx, &argv.arguments)?;
    let real = clang_dir(&hipcc, environment)?;

    let copy = tempfile::Builder::new().prefix("offload-hipcc").tempdir_in(temporary_dir());
    let copy = copy.context("cannot make a temporary directory; set TMPDIR to a writable one")?;
    let bin = copy.path().join("bin");
    make_copy(&real, &bin).with_context(|| format!("cannot link to '{}'", real.display()))?;
    let mut run = Command::new(&hipcc);
    run.args(&outline.plain_words).env(CLANG_PATH, &bin).env(COPY_VARIABLE, copy.path());
    let status = run.status().with_context(|| format!("cannot run '{}'", hipcc.display()))?;

    let record = match fs::read(copy.path().join(RECORD)) {
        Ok(record) if status.success() => record,
        Err(cause) if cause.kind() != ErrorKind::NotFound => {
            return Err(cause).context("cannot read hipcc's command");
        }
        _ => return Ok(Outcome::Ended(status.code().map_or(1, |code| code as u8).into())),
    };
    let mut recorded = record.split(|&byte| byte == 0).map(|arg| in_original(arg, &bin, &real));
    let clang = real.join(recorded.next().unwrap_or_default());
    let start = ["offload-cc".into()].into_iter().chain(argv.launchers).chain([clang.into()]);
    let command = start.chain(outline.own_arguments).chain(recorded);
    Ok(Outcome::Command(Argv::new(command, environment)))
}

/// hipcc gives its clang's path to a shell without quoting it.
fn temporary_dir() -> PathBuf {
    let usual = Some(env::temp_dir()).filter(|it| is_shell_safe(it));
    usual.unwrap_or("/tmp".into())
}

fn clang_dir(hipcc: &Path, environment: &Environment) -> Result<PathBuf> {
    if let Some(dir) = environment.variable(CLANG_PATH) {
        return Ok(std::path::absolute(dir)?);
    }
    let beside = Some(hipcc.with_file_name("hipconfig")).filter(|path| path.exists());
    let hipconfig = beside.unwrap_or("hipconfig".into());
    let printed = environment.stdout_of(&[(&hipconfig).into(), "--hipclangpath".into()], &[]);
    let printed = printed.with_context(|| {
        format!("'{}' does not say where hipcc's clang is; set {CLANG_PATH}", hipconfig.display())
    })?;
    Ok(OsStr::from_bytes(printed.trim_ascii_end()).into())
}

fn make_copy(real: &Path, bin: &Path) -> std::io::Result<()> {
    let ourselves = env::current_exe()?;
    fs::create_dir(bin)?;
    symlink(real, bin.with_file_name(REAL))?;
    // Some releases look there for compiler-rt.
    symlink(real.join("../lib"), bin.with_file_name("lib"))?;
    // With NVIDIA's platform there need be no clang at all.
    for entry in real.read_dir().into_iter().flatten() {
        let name = entry?.file_name();
        let original = if is_clang(&name) { ourselves.clone() } else { real.join(&name) };
        symlink(original, bin.join(name))?;
    }
    Ok(())
}

fn is_clang(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '-');
    ["clang", "clang++"].contains(&name.trim_start_matches("amd"))
}

/// `arg`, with a path in the copy turned into one in the original.
fn in_original(arg: &[u8], bin: &Path, real: &Path) -> OsString {
    let bin = bin.as_os_str().as_bytes();
    OsString::from_vec(match arg.windows(bin.len()).position(|part| part == bin) {
        Some(at) => [&arg[..at], real.as_os_str().as_bytes(), &arg[at + bin.len()..]].concat(),
        None => arg.into(),
    })
}

/// The copy, if hipcc has started us from it.
pub(crate) fn copy(environment: &Environment) -> Option<&Path> {
    environment.variable(COPY_VARIABLE).map(Path::new)
}

/// Stands in for clang. A query about the compiler, which hipcc may make first, is passed on.
pub(crate) fn record(copy: &Path) -> Result<()> {
    let mut argv = Vec::from_iter(env::args_os());
    argv[0] = file_name(&argv[0]).into();
    if options::parse(Personality::Cxx, argv[1..].to_vec()).is_ok_and(|it| it.is_probe()) {
        argv[0] = fs::read_link(copy.join(REAL))?.join(&argv[0]).into();
        return replace_with(command(&argv).env_remove(COPY_VARIABLE));
    }
    let text = argv.join(OsStr::new("\0"));
    let written =
        fs::File::create_new(copy.join(RECORD)).and_then(|mut it| it.write_all(text.as_bytes()));
    written.context("cannot follow this hipcc, which compiles in several steps")
}
