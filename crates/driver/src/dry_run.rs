//! Shows a job in place of running it: `-###` and `-ccc-print-bindings`.

use std::ffi::OsString;
use std::path::PathBuf;

use exec::FileId;
use job::{Job, Tool};
use options::Request;

use crate::console;
use crate::quoting::{dry_line, quoted};

pub(crate) fn show(job: &Job, request: &Request, locate: impl Fn(FileId) -> PathBuf) {
    if request.report != Some(options::Report::Bindings) {
        return console::write(&dry_line(&job.arguments(locate)));
    }
    let tool = match &job.tool {
        Tool::Program(_, command) => command.program.file_name().unwrap_or_default().into(),
        Tool::Builtin(task) => OsString::from(format!("{} {}", console::NAME, task.verb())),
    };
    let inputs = Vec::from_iter(job.inputs.iter().map(|&file| quoted(locate(file))));
    let output = job.outputs.first().map_or(b"(nothing)".into(), |&file| quoted(locate(file)));
    let start = format!("# \"{}\" - ", job.target.as_ref().map_or(&request.host, |it| it.triple()));
    let inputs = inputs.join(&b", "[..]);
    console::write(
        &[start.as_bytes(), &quoted(tool), b", inputs: [", &inputs, b"], output: ", &output, b"\n"]
            .concat(),
    );
}
