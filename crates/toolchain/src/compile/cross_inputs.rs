//! What one side's commands read from another side's.

use std::ffi::OsString;

use exec::FileId;
use graph::{ActionId, Kind, Side};
use job::{Role, Task};
use target::Target;

use super::compilation::Destination;
use super::lower::{Lowering, SYCL_FOOTER_FLAG, SYCL_HEADER_FLAG};
use crate::Error;
use crate::arguments::joined;
use crate::purpose::AddJobs;

const EMBED_FLAG: &str = "-fembed-offload-object=";
const GPU_BINARY_FLAG: &str = "-fcuda-include-gpubinary";

impl<'a> Lowering<'a> {
    /// Gives the commands of `side` what they read from another side.
    pub(super) fn feed(&mut self, from: ActionId, side: &'a Side) -> Result<(), Error> {
        let graph = self.build.graph;
        let (flag, file) = match (&graph[from].side, &graph[from].kind) {
            (Side::Host(_), _) => ("-fopenmp-host-ir-file-path", self.host_ir(from)?),
            (Side::Device(_, target), _) => {
                self.produce(from, Destination::Intermediate)?;
                return self.integrate(target);
            }
            (Side::Devices(_), Kind::Package) => (EMBED_FLAG, self.produce_part(from)?),
            (Side::Devices(_), _) => (GPU_BINARY_FLAG, self.produce_part(from)?),
        };
        let tied = self
            .compilations
            .get_mut(&side.target())
            .is_some_and(|compilation| compilation.tie(flag, file));
        tied.then_some(())
            .ok_or_else(|| self.unexpected("its host and device compiles do not meet"))
    }

    /// Gives SYCL's host the header and footer that the compile for `target` writes.
    fn integrate(&mut self, target: &Target) -> Result<(), Error> {
        let answer = self.answer(None);
        let names = [SYCL_HEADER_FLAG, SYCL_FOOTER_FLAG].map(|flag| answer.value(flag));
        let ([Some(header_name), Some(footer_name)], Some(mut host)) =
            (names, self.compilations.remove(&None))
        else {
            return Err(self.unexpected("it writes no integration header"));
        };
        let [header, footer] = self.integration[target];
        host.substitute(header_name, header);
        host.substitute(footer_name, footer);
        // Another host compiler gets a copy of the source with the footer in it.
        if let Some(name) =
            host.skip("append-file").and_then(|line| line.value("--output=").map(OsString::from))
        {
            let to = self.names.temporary(self.jobs, "-host.cpp");
            let step = Task::AppendFooter {
                source: self.source,
                name: self.unit.source.path.clone(),
                footer,
                to,
            };
            self.jobs.task(&self.purpose(Role::Prepare, "appending the footer to", None), step);
            host.substitute(&name, to);
        }
        self.compilations.insert(None, host);
        Ok(())
    }

    fn host_ir(&mut self, compile: ActionId) -> Result<FileId, Error> {
        let host = self.compilations.get_mut(&None);
        let ir = self
            .produced
            .entry(compile)
            .or_insert_with(|| host?.emit_front_end(self.jobs, &self.names));
        ir.ok_or_else(|| self.unexpected("it writes no host IR"))
    }

    /// Frees the host's commands from the device code that the graph does not feed them.
    pub(super) fn stand_in_for_device_code(&mut self) {
        let answer = self.answer(None);
        let Some(mut host) = self.compilations.remove(&None) else { return };
        if host
            .value(GPU_BINARY_FLAG)
            .is_some_and(|name| answer.writes(&name) && !host.knows(&name))
        {
            let (purpose, bytes) = (
                self.purpose(Role::Prepare, "preparing", None),
                bundler::HIP_FATBIN_PLACEHOLDER.into(),
            );
            host.tie(
                GPU_BINARY_FLAG,
                self.names.written(self.jobs, &purpose, "-placeholder.hipfb", bytes),
            );
        }
        let embedded = answer.lines.iter().flat_map(|line| line.values(EMBED_FLAG));
        let unfed: Vec<OsString> = embedded
            .filter(|name| answer.writes(name) && !host.knows(name))
            .map(|name| joined(EMBED_FLAG, name))
            .collect();
        host.edit(|args| args.retain(|arg| !unfed.contains(arg)));
        self.compilations.insert(None, host);
    }
}
