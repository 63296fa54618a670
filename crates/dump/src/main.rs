//! `offload-dump` shows the device code in files.
//!
//! [`input`] opens what the user names and has [`find`] describe each file's images, which stay
//! unread until a [`view`] asks for their bytes.

mod arguments;
mod elf;
mod error;
mod find;
mod image;
mod input;
mod kernel;
mod kind;
mod report;
mod span;
mod text;
mod view;

use std::process::ExitCode;

use clap::Parser;

use crate::arguments::Arguments;
use crate::report::run;
use crate::view::extract::Extract;
use crate::view::kernels::Kernels;
use crate::view::listing::Listing;
use crate::view::runs_on::RunsOn;
use crate::view::summary::Summary;

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    if arguments.summary {
        run(&arguments, Summary::default())
    } else if arguments.kernels {
        run(&arguments, Kernels::new(arguments.sort, arguments.filter.clone()))
    } else if !arguments.runs_on.is_empty() {
        run(&arguments, RunsOn::new(&arguments.runs_on))
    } else if let Some(directory) = &arguments.extract {
        exec::before_dying(files::abandon_drafts);
        run(&arguments, Extract::new(directory))
    } else {
        run(&arguments, Listing::default())
    }
}
