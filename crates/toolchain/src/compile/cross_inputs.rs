//! The files that one host or device compilation reads from another.

use std::ffi::OsString;

use exec::FileId;
use graph::{ActionId, Kind, Side};
use job::{Role, Task};
use target::Target;

use super::compilation::Destination;
use super::lower::{Lowering, SYCL_FOOTER_FLAG, SYCL_HEADER_FLAG};
use crate::Error;
use crate::arguments::joined;

const EMBED_FLAG: &str = "-fembed-offload-object=";
const GPU_BINARY_FLAG: &str = "-fcuda-include-gpubinary";

impl<'a> Lowering<'a> {
    /// Gives the compilation for `side` the output of `from`, which belongs to another.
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
        let compilation = self.compilations.get_mut(&side.target());
        let bound = compilation.and_then(|it| it.bind(flag, file).then_some(()));
        bound.ok_or_else(|| self.unexpected("its host and device compiles do not meet"))
    }

    /// Gives SYCL's host the header and footer that the compile for `target` writes.
    fn integrate(&mut self, target: &Target) -> Result<(), Error> {
        let list = self.job_list(None);
        let names = [SYCL_HEADER_FLAG, SYCL_FOOTER_FLAG].map(|flag| list.value(flag));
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
            host.skip("append-file").and_then(|it| it.value("--output=").map(OsString::from))
        {
            let to = self.names.temporary(self.jobs, "-host.cpp");
            let (source, path) = (self.source, self.unit.source.path.clone());
            let task = Task::AppendFooter { source, name: path, footer, to };
            self.add_task(Role::Prepare, "appending the footer to", task);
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

    /// Replaces or removes the host's references to device code that the graph does not feed it.
    pub(super) fn stand_in_for_device_code(&mut self) {
        let list = self.job_list(None);
        let Some(mut host) = self.compilations.remove(&None) else { return };
        if host.value(GPU_BINARY_FLAG).is_some_and(|name| list.writes(&name) && !host.knows(&name))
        {
            let purpose = self.purpose(Role::Prepare, "preparing", None);
            let bytes = bundler::HIP_FATBIN_PLACEHOLDER.into();
            let placeholder = self.names.written(self.jobs, &purpose, "-placeholder.hipfb", bytes);
            host.bind(GPU_BINARY_FLAG, placeholder);
        }
        let embedded = list.commands.iter().flat_map(|it| it.values(EMBED_FLAG));
        let unfed: Vec<OsString> = embedded
            .filter(|name| list.writes(name) && !host.knows(name))
            .map(|name| joined(EMBED_FLAG, name))
            .collect();
        host.edit(|args| args.retain(|arg| !unfed.contains(arg)));
        self.compilations.insert(None, host);
    }
}
