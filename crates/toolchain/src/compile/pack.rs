//! The jobs that pack device code.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use exec::FileId;
use graph::{ActionId, FileType, Side};
use job::task::{BundleFormat, Container};
use job::{Role, Task};
use target::{Model, Target};

use super::compilation::Destination;
use super::lower::Lowering;
use crate::Error;
use crate::clang::ToolCommand;
use crate::clang::packer::{compression, entry_id, image};
use crate::vendor::{self, Image, Packing};

/// Whether the host's last command writes an object into which we can put `container`. A wrapper
/// around clang may have added flags that the request knows nothing of.
fn takes_embedding(command: &ToolCommand, container: Container) -> bool {
    let is_fat_binary = !matches!(container, Container::OffloadBinaries);
    let pads_data = command.value("-fsanitize=").is_some();
    !(command.packs() || command.has("-emit-llvm-bc") || (is_fat_binary && pads_data))
}

impl<'a> Lowering<'a> {
    pub(super) fn package(&mut self, inputs: &[ActionId]) -> Result<FileId, Error> {
        let mut images = Vec::new();
        for &input in inputs {
            let Side::Device(model, target) = &self.build.graph[input].side else { continue };
            let file = self.produce_part(input)?;
            let descriptions = self.packer(Some(target))?.values("--image=");
            let arch = ("arch", target.label().into());
            let described = (descriptions.filter_map(|it| image(it, *model, file)))
                .find(|image| target.processor().is_none() || image.strings.contains(&arch));
            images.push(described.ok_or_else(|| self.unexpected("it describes no image"))?);
        }
        let to = self.packed_file(Destination::Intermediate)?;
        let task = Task::Package { llvm_major: self.build.compiler.major, images, to };
        self.add_task(Role::Pack, "packing the device code of", task);
        Ok(to)
    }

    /// Has the vendor of the source's language pack the images.
    pub(super) fn fat_binary(
        &mut self,
        inputs: &[ActionId],
        destination: Destination,
    ) -> Result<FileId, Error> {
        let mut images = Vec::new();
        for &input in inputs {
            let Some(target) = self.build.graph[input].side.target() else { continue };
            let (file, packer) = (self.produce_part(input)?, self.packer(Some(target))?);
            let is_packed = |name: &OsStr| {
                packer.args.iter().any(|it| it.as_bytes().ends_with(name.as_bytes()))
            };
            let written = self.compilations[&Some(target)].written("s");
            let assembly = written.filter(|(name, _)| is_packed(name)).map(|(_, file)| file);
            images.push(Image { target, file, assembly, packer: Some(packer) });
        }
        let (packer, is_wrappers) =
            (Some(self.packer(None)?), self.job_list(None).had_linker_wrapper);
        let to = self.packed_file(destination)?;
        let language = self.unit.source.model.and_then(vendor::of_language);
        let packing = Packing { images, packer, is_wrappers, to };
        let task = language.map_or(Ok(None), |it| it.fat_binary(self.build, packing))?;
        let task = task.ok_or_else(|| self.unexpected("it leaves a target out"))?;
        let is_bundle = matches!(task, Task::Bundle { .. });
        let verb = if is_bundle { "bundling" } else { "packing the device code of" };
        self.add_task(Role::Pack, verb, task);
        Ok(to)
    }

    pub(super) fn bundle(
        &mut self,
        id: ActionId,
        destination: Destination,
    ) -> Result<FileId, Error> {
        let graph = self.build.graph;
        let (inputs, is_dpcpp) = (graph.inputs(id), self.build.compiler.is_dpcpp());
        if let (Side::Host(Some(Model::Sycl)), Some(&host)) = (&graph[id].side, inputs.last()) {
            // The host waits for one device, so those two go first.
            self.produce_part(host)?;
        }
        let (mut entries, mut symbols) = (Vec::new(), Vec::new());
        for input in inputs {
            let device = graph[input].side.target();
            let (file, packer) = (self.produce_part(input)?, self.packer(device)?);
            let name = entry_id(packer, device, is_dpcpp);
            let name = name.ok_or_else(|| self.unexpected("it leaves a target out"))?;
            entries.push((name, Some(file)));
            // Without a list of its symbols, DPC++ takes no code from an archive.
            if let Side::Device(Model::Sycl, _) = graph[input].side {
                symbols.extend(entry_id(packer, device, true).map(|name| (name, file)));
            }
        }

        let packer = self.packer(None)?;
        let format = match (graph[id].output, packer.value("-type=").and_then(OsStr::to_str)) {
            (FileType::Object, _) => BundleFormat::Sections { symbols },
            (_, Some("o" | "bc")) => BundleFormat::Binary,
            (_, Some("s")) => BundleFormat::Text { comment: "#" },
            (_, Some("ll")) => BundleFormat::Text { comment: ";" },
            _ => BundleFormat::Text { comment: "//" },
        };
        let to = self.packed_file(destination)?;
        let compression = compression(self.build, packer)?;
        self.add_task(Role::Pack, "bundling", Task::Bundle { format, compression, entries, to });
        Ok(to)
    }

    pub(super) fn embed(
        &mut self,
        object: ActionId,
        packed: ActionId,
        destination: Destination,
    ) -> Result<FileId, Error> {
        let code = self.produce_part(packed)?;
        let host = self.produce_part(object)?;
        let container = match self.build.graph[packed].output {
            FileType::HipFatbin => Container::HipFatbin,
            FileType::CudaFatbin => Container::CudaFatbin,
            _ => Container::OffloadBinaries,
        };
        let compile =
            self.job_list(None).commands.last().filter(|it| takes_embedding(it, container));
        let compile = compile.ok_or_else(|| self.unexpected("it makes another kind of object"))?;
        let name = compile.output().ok_or_else(|| self.unexpected("it writes no object"))?;
        let to = self.names.file(self.jobs, name, "fat", destination);
        let task = Task::Embed { container, host, code, to };
        self.add_task(Role::Pack, "embedding the device code of", task);
        Ok(to)
    }

    fn packer(&self, device: Option<&Target>) -> Result<&'a ToolCommand, Error> {
        self.job_list(device)
            .packer()
            .ok_or_else(|| self.unexpected("it does not pack the device code"))
    }

    fn packed_file(&mut self, destination: Destination) -> Result<FileId, Error> {
        let name = self.packer(None)?.output();
        let name = name.ok_or_else(|| self.unexpected("it packs into no file"))?;
        Ok(self.names.file(self.jobs, name, "packed", destination))
    }
}
