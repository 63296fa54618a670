//! The programs that a command starts, as strace sees them.

use std::collections::HashSet;

use super::Cmd;

pub(crate) struct Trace {
    /// The file name of each program started.
    pub(crate) programs: Vec<String>,
    /// The most `clang -cc1` processes that were alive at once.
    pub(crate) peak_compiles: usize,
}

impl Cmd<'_> {
    /// Runs it under strace, which is in the tools SDK; it must succeed.
    #[track_caller]
    pub(crate) fn traced(self) -> Trace {
        self.traced_with("")
    }

    /// Like `traced`, but each program pauses as it starts, so that compiles which may overlap do.
    #[track_caller]
    pub(crate) fn peak_compiles(self) -> usize {
        self.traced_with("--inject=execve:delay_exit=200ms").peak_compiles
    }

    #[track_caller]
    fn traced_with(self, options: &str) -> Trace {
        let scratch = self.scratch;
        let strace = scratch.run("strace -f --seccomp-bpf -e trace=execve -o strace.log");
        self.under(strace.args(options)).ok();

        let mut trace = Trace { programs: Vec::new(), peak_compiles: 0 };
        let mut compiles = HashSet::new();
        for line in scratch.text("strace.log").lines() {
            let (pid, event) = line.split_once(' ').unwrap();
            let event = event.trim_start();
            if let Some(call) = event.strip_prefix("execve(\"") {
                let (path, args) = call.split_once('"').unwrap();
                trace.programs.push(path.rsplit('/').next().unwrap().to_owned());
                if args.contains("\"-cc1\"") {
                    compiles.insert(pid);
                    trace.peak_compiles = trace.peak_compiles.max(compiles.len());
                }
            } else if event.starts_with("+++") {
                compiles.remove(pid);
            }
        }
        trace
    }
}
