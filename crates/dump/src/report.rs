//! Feeds the inputs to a view, prints it as text or JSON, and decides the exit status.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::process::ExitCode;
use std::time::Duration;

use indicatif::ProgressBar;
use serde::Serialize;

use crate::arguments::Arguments;
use crate::image::Unit;
use crate::input::Walk;
use crate::text::printable;
use crate::view::View;

/// Raised when a field is removed or changes its meaning.
const SCHEMA: u32 = 1;

#[derive(Serialize)]
struct Report<V> {
    schema: u32,
    #[serde(rename = "view")]
    name: &'static str,
    #[serde(flatten)]
    view: V,
    notes: Vec<String>,
    errors: Vec<Problem>,
}

#[derive(Serialize)]
struct Problem {
    file: String,
    offset: Option<u64>,
    message: String,
}

pub(crate) fn run<V: View>(arguments: &Arguments, view: V) -> ExitCode {
    let mut report =
        Report { schema: SCHEMA, name: V::NAME, view, notes: Vec::new(), errors: Vec::new() };
    report.gather(arguments);
    if let Err(error) = report.print(arguments.json)
        && error.kind() != io::ErrorKind::BrokenPipe
    {
        let (file, message) = ("standard output".into(), error.to_string());
        report.errors.push(Problem { file, offset: None, message });
    }
    report.notes.iter().for_each(say);
    for Problem { file, message, .. } in &report.errors {
        say(format_args!("error: '{file}': {message}"));
    }
    match report.errors[..] {
        [] => u8::from(!report.view.succeeded()).into(),
        _ => V::ERROR_STATUS.into(),
    }
}

impl<V: View> Report<V> {
    fn gather(&mut self, arguments: &Arguments) {
        // The spinner appears only on a terminal, and is erased at the end.
        let progress = ProgressBar::new_spinner();
        if !progress.is_hidden() {
            progress.enable_steady_tick(Duration::from_millis(100));
        }
        for path in &arguments.files {
            let name =
                if path.as_os_str() == "-" { "<stdin>".into() } else { path.to_string_lossy() };
            let (mut found, mut selected, earlier_errors) = (0, 0, self.errors.len());
            progress.set_message(printable(&name).into_owned());
            let sink = &mut |mut unit: Unit| {
                progress.set_message(printable(&unit.name).into_owned());
                found += unit.images.len();
                unit.images.retain(|image| arguments.selects(&image.info.label));
                selected += unit.images.len();
                let view_errors = self.view.add(&unit);
                self.errors.extend(unit.errors.iter().chain(&view_errors).map(|error| Problem {
                    file: unit.name.clone(),
                    offset: error.offset(),
                    message: error.to_string(),
                }));
            };
            let size = Walk { scan: arguments.scan, sink, unpacked: 0 }.input(path);
            self.view.end_input(&name, size);
            if found == 0 && self.errors.len() == earlier_errors {
                self.notes.push(format!("'{name}' has no device code"));
            } else if found > 0 && selected == 0 {
                self.notes.push(format!("no image of '{name}' matches --arch and --kind"));
            }
        }
        self.notes.extend(self.view.finish());
        progress.finish_and_clear();
    }

    fn print(&self, as_json: bool) -> io::Result<()> {
        let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
        if as_json {
            serde_json::to_writer_pretty(&mut out, self)?;
            writeln!(out)?;
        } else {
            self.view.write(&mut out)?;
        }
        out.flush()
    }
}

/// Unlike `eprintln!`, does not panic when standard error is a closed pipe.
fn say(message: impl Display) {
    let _ = writeln!(io::stderr(), "offload-dump: {}", printable(&message.to_string()));
}
