//! What one clang has printed for each query, with the paths of a made-up machine.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Output};

use super::machine::Machine;
use crate::Environment;

/// Stands for the machine's root.
pub(super) const ROOT: &str = "{root}";

/// Starts a query in the file. Its exit code and its output follow.
const PROMPT: &str = "\n$ ";

pub(super) struct Recording<'a> {
    machine: &'a Machine,
    file: PathBuf,
    /// Where the real SDKs are, if we are to record again.
    sdks: Option<PathBuf>,
    replies: BTreeMap<String, String>,
}

impl<'a> Recording<'a> {
    pub(super) fn open(file: PathBuf, machine: &'a Machine) -> Self {
        let installed = Environment::of_this_process(job::capture).sdk_path("");
        let sdks = std::env::var_os("UPDATE_EXPECT").and(installed);
        let text = if sdks.is_some() { String::new() } else { fs::read_to_string(&file).unwrap() };
        let replies = text.split(PROMPT).filter_map(|entry| entry.split_once('\n'));
        let replies = replies.map(|(query, reply)| (query.into(), reply.into())).collect();
        Self { machine, file, sdks, replies }
    }

    pub(super) fn reply(&mut self, command: &[OsString]) -> Output {
        let args =
            command.iter().map(|arg| arg.to_str().unwrap().replace(self.machine.root(), ROOT));
        let args = Vec::from_iter(args);
        let query = args.join(" ");
        if let Some(sdks) = self.sdks.as_ref().filter(|_| !self.replies.contains_key(&query)) {
            self.replies.insert(query.clone(), self.ask_clang(&args, sdks));
        }
        let Some((code, text)) = self.replies.get(&query).and_then(|it| it.split_once('\n')) else {
            panic!("this query is not recorded; if it is right, set UPDATE_EXPECT=1:\n{query}")
        };
        Output {
            status: ExitStatus::from_raw(code.parse::<i32>().unwrap() << 8),
            stdout: Vec::new(),
            stderr: text.replace(ROOT, self.machine.root()).into(),
        }
    }

    pub(super) fn save(&self) {
        if self.sdks.is_some() {
            let entries = self.replies.iter().map(|(query, it)| format!("{PROMPT}{query}\n{it}"));
            fs::write(&self.file, String::from_iter(entries)).unwrap();
        }
    }

    fn ask_clang(&self, args: &[String], sdks: &Path) -> String {
        // The made-up `/usr` is that of Debian sid if the compiler is in it.
        let mut command = Command::new(sdks.join("tools/usr/bin/bwrap"));
        command.args(["--dev-bind", "/", "/"]);
        if args[0].starts_with(&format!("{ROOT}/usr")) {
            for directory in ["usr", "etc"] {
                command.arg("--ro-bind").arg(sdks.join("sid").join(directory));
                command.arg(Path::new("/").join(directory));
            }
        }
        let (root, sdks) = (self.machine.root(), sdks.to_str().unwrap());
        let made_up_sdks = format!("{ROOT}/sdk/");
        command.args(args.iter().map(|arg| {
            let arg = arg.replace(&made_up_sdks, sdks).replace(&format!("{ROOT}/usr"), "/usr");
            arg.replace(ROOT, root)
        }));
        command.env_clear().env("PATH", "/usr/bin").env("TMPDIR", self.machine.path("tmp"));
        let output = command.current_dir(self.machine.path("work")).output().unwrap();

        let mut text = String::from_utf8(output.stderr).unwrap();
        text = text.replace(sdks, &made_up_sdks).replace(root, ROOT);
        for before in ["\"", "\"-L", "=", " "] {
            for system in ["/usr", "/lib"] {
                text =
                    text.replace(&format!("{before}{system}"), &format!("{before}{ROOT}{system}"));
            }
        }
        format!("{}\n{text}", output.status.code().unwrap())
    }
}
