//! Keeps a ccache or an sccache in front of us from giving stale objects.
//!
//! Each knows a compiler by its file, which is ours, and a source by what `-E` prints. So it sees
//! neither which clang we drive, nor our settings, nor the headers that only a device reads.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::os::unix::process::{CommandExt, parent_id};
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use cache::{Settings, Store};
use options::{Goal, Opt, Request};

const HEADER: &str =
    "// ccache preprocesses each time if a header mentions __TIME__, as this does.\n";

/// Settings, without their spaces, under which ccache answers without preprocessing.
const SKIPS_PREPROCESSING: [&str; 2] = ["depend_mode=true", "time_macros"];

/// What to do with a command.
pub(crate) enum Decision {
    /// Run it, with these options too.
    Run(Vec<OsString>),
    /// Exit at once, and successfully. Ccache finds no output, and runs the command again uncached.
    NoOutput,
}

/// Lets a waiting ccache keep only a result without offloading, and under a key that names clang.
/// When it gives up on caching a command, it becomes the compiler, and so waits no longer.
pub(crate) fn decide(request: &Request, is_plain: bool) -> Result<Decision> {
    if request.goal == Goal::Preprocess && is_run_by_sccaches_server() {
        if is_plain {
            return Ok(Decision::Run(revealing_options()));
        }
        io::stdout().write_all(unique_text().as_bytes()).context("cannot write to sccache")?;
        return Ok(Decision::Run(Vec::new()));
    }
    let Some(ccache) = (request.goal < Goal::Link).then(|| ancestor(&["ccache"])).flatten() else {
        return Ok(Decision::Run(Vec::new()));
    };
    if request.goal == Goal::Preprocess {
        ensure!(is_plain, "ccache cannot cache offloading, so we do that ourselves");
        return Ok(Decision::Run(revealing_options()));
    }
    let output = request.path(Opt::Output).filter(|path| path.is_file() || !path.exists());
    match output.filter(|_| request.goal >= Goal::Assembly) {
        Some(output) if !is_plain || always_preprocesses(&ccache) != Some(true) => withhold(output),
        _ => Ok(Decision::Run(Vec::new())),
    }
}

/// What sccache does not cache, such as the user's own `-E`, its client runs.
fn is_run_by_sccaches_server() -> bool {
    let variables = ancestor(&["sccache"]).and_then(|it| fs::read(it.join("environ")).ok());
    variables
        .is_some_and(|all| all.split(|&byte| byte == 0).any(|it| it == b"SCCACHE_START_SERVER=1"))
}

/// Preprocessed text under which sccache never finds a result. To fail instead would end the build.
/// The file that is no regular one makes it preprocess each time.
fn unique_text() -> String {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    format!("# 1 \"/dev/null\"\n#define OFFLOAD_CC_RUN {}{now}\n", process::id())
}

fn always_preprocesses(ccache: &Path) -> Option<bool> {
    let shown = Command::new(ccache.join("exe")).arg0("ccache").arg("--show-config").output();
    let configured = shown.ok().filter(|it| it.status.success())?.stdout;
    // Its command line may override any setting.
    let settings = [configured, fs::read(ccache.join("cmdline")).ok()?].concat();
    let settings = String::from_utf8_lossy(&settings).replace(' ', "");
    Some(!SKIPS_PREPROCESSING.iter().any(|it| settings.contains(it)))
}

fn withhold(output: &Path) -> Result<Decision> {
    if output.exists() {
        fs::remove_file(output)
            .with_context(|| format!("cannot replace '{}'", output.display()))?;
    }
    Ok(Decision::NoOutput)
}

/// Options for `-E`, with which its text tells one clang from another. Clang prints its version
/// among the macros, and neither cache skips that step.
fn revealing_options() -> Vec<OsString> {
    let store = Settings::from_env().ok().flatten().and_then(|it| Store::open(&it).ok());
    let header = store.and_then(|store| store.fixed_file("for-ccache.h", HEADER).ok());
    // With a header that is no regular file, it caches nothing.
    vec!["-dD".into(), "-include".into(), header.map_or("/dev/null".into(), Into::into)]
}

/// The directory in `/proc` of a program of one of these names that has started us, directly or
/// through scripts.
fn ancestor(names: &[&str]) -> Option<PathBuf> {
    let dir = |id: &str| Path::new("/proc").join(id.trim());
    let parent = |process: &PathBuf| {
        let status = fs::read_to_string(process.join("status")).ok()?;
        status.lines().find_map(|line| line.strip_prefix("PPid:")).map(dir)
    };
    std::iter::successors(Some(dir(&parent_id().to_string())), parent).find(|process| {
        let program = fs::read_link(process.join("exe"));
        program.is_ok_and(|program| names.iter().any(|name| program.ends_with(name)))
    })
}

/// Whether another cache is waiting to keep our output.
pub(crate) fn may_keep_output() -> bool {
    ancestor(&["ccache", "sccache"]).is_some()
}
