//! Runs the `offload-cc` beside this program under this program's name. It stands in for a link,
//! which `cargo install` cannot make.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

pub(crate) fn follow() -> ExitCode {
    let name = env!("CARGO_BIN_NAME");
    let error = match env::current_exe().map(|own| own.with_file_name("offload-cc")) {
        Ok(driver) => Command::new(driver).arg0(name).args(env::args_os().skip(1)).exec(),
        Err(error) => error,
    };
    eprintln!("{name}: error: cannot run the offload-cc beside it: {error}");
    ExitCode::FAILURE
}
