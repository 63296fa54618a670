//! `offload-bundler`, which stands in for `clang-offload-bundler`.

mod args;
mod bundle;
mod read;
mod settings;
mod target;
mod unbundle;

use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use offload_tools::command_line;
use offload_tools::flags::Release;

use crate::args::{Args, FileType};
use crate::read::Bundle;

fn main() -> ExitCode {
    command_line::run(run)
}

fn run(mut args: Args) -> Result<()> {
    args.adopt_deprecated_flags();
    if !args.list && !args.unbundle {
        return bundle::run(&args);
    }
    let [path] = &args.input[..] else {
        bail!("-list and -unbundle read one -input, but got {}", args.input.len());
    };
    let targets = args.targets()?;
    let bytes = files::read(path)?;
    let in_input = || format!("'{}'", path.display());
    if args.list {
        let bundle = Bundle::new(&bytes, args.file_type).with_context(in_input)?;
        let entries = bundle.entries().with_context(in_input)?;
        let ids = String::from_iter(entries.iter().flat_map(|entry| [entry.id, "\n"]));
        return Ok(files::write("-".as_ref(), ids.as_bytes())?);
    }

    args.check_one_each("output", &args.output)?;
    let bundle;
    let contents = match args.file_type {
        FileType::A => unbundle::archive(&args, &targets, path, &bytes),
        _ => {
            bundle = Bundle::new(&bytes, args.file_type).with_context(in_input)?;
            unbundle::file(&args, &targets, &bytes, &bundle)
        }
    };
    let mut outputs = files::Outputs::default();
    for (path, bytes) in args.output.iter().zip(contents.with_context(in_input)?) {
        outputs.add(path, &bytes)?;
    }
    Ok(outputs.finish()?)
}
