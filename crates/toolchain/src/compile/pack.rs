//! The jobs that pack device code.

use std::ffi::OsStr;

use exec::FileId;
use graph::{ActionId, FileType, Kind, Side};
use options::Opt;
use target::{Model, Target};

use super::leg::Fate;
use super::lower::Lowering;
use crate::Error;
use crate::clang::Line;
use crate::clang::packer::{compression, entry_id, image};
use crate::task::{BundleFormat, Container, Step};

/// Whether the host's last command writes an object into which we can put `container`. A wrapper
/// around clang may have added flags that the request knows nothing of.
fn takes_embedding(command: &Line, container: Container) -> bool {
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
            let described = self
                .packer(Some(target))?
                .values("--image=")
                .filter_map(|it| image(it, *model, file))
                .find(|image| {
                    target.processor().is_none()
                        || image.strings.contains(&("arch", target.label().into()))
                });
            images.push(described.ok_or_else(|| self.surprise("it describes no image"))?);
        }
        let to = self.packed_file(None, Fate::Intermediate)?;
        let task = Step::Package { llvm_major: self.build.compiler.major, images, to };
        self.jobs.task(&self.purpose("packing the device code of", None), task);
        Ok(to)
    }

    /// Each cubin, followed by its PTX if clang would include that.
    pub(super) fn cuda_fatbin(&mut self, inputs: &[ActionId]) -> Result<FileId, Error> {
        let mut images = Vec::new();
        for &input in inputs {
            let Some(target) = self.build.graph[input].side.target() else { continue };
            images.push((target.label().to_owned(), self.produce_part(input)?));
            let packer = self.packer(Some(target))?;
            let is_included = |name: &OsStr| {
                packer
                    .args
                    .iter()
                    .any(|arg| arg.as_encoded_bytes().ends_with(name.as_encoded_bytes()))
            };
            let ptx = self.legs[&Some(target)].written("s").filter(|(name, _)| is_included(name));
            images.extend(ptx.map(|(_, file)| (target.label().to_owned(), file)));
        }
        let to = self.packed_file(None, Fate::Intermediate)?;
        let is_compressed = self.build.request.has(Opt::CompressFatbin);
        let step = Step::Fatbin { images, is_compressed, to };
        self.jobs.task(&self.purpose("packing the device code of", None), step);
        Ok(to)
    }

    pub(super) fn bundle(&mut self, id: ActionId, fate: Fate) -> Result<FileId, Error> {
        let graph = self.build.graph;
        let is_dpcpp = self.build.compiler.is_dpcpp();
        if let (Side::Host(Some(Model::Sycl)), Some(&host)) =
            (&graph[id].side, graph.inputs(id).last())
        {
            // The host waits for one device, so those two go first.
            self.produce_part(host)?;
        }
        let mut entries = Vec::new();
        for input in graph.inputs(id) {
            let subject = graph[input].side.target();
            let file = self.produce_part(input)?;
            let name = entry_id(self.packer(subject)?, subject, is_dpcpp);
            entries
                .push((name.ok_or_else(|| self.surprise("it leaves a target out"))?, Some(file)));
        }

        let packer = self.packer(None)?;
        let format = match (
            &graph[id].kind,
            graph[id].output,
            packer.value("-type=").and_then(OsStr::to_str),
        ) {
            (Kind::FatBinary, ..) => {
                if self.answer(None).had_linker_wrapper {
                    entries.sort_by(|(first, _), (second, _)| second.cmp(first));
                }
                entries.splice(..0, entry_id(packer, None, is_dpcpp).map(|host| (host, None)));
                BundleFormat::FatBinary
            }
            (_, FileType::Object, _) => BundleFormat::Sections { symbols: self.sycl_symbols(id)? },
            (_, _, Some("o" | "bc")) => BundleFormat::Binary,
            (_, _, Some("s")) => BundleFormat::Text { comment: "#" },
            (_, _, Some("ll")) => BundleFormat::Text { comment: ";" },
            _ => BundleFormat::Text { comment: "//" },
        };
        let to = self.packed_file(None, fate)?;
        self.jobs.task(
            &self.purpose("bundling", None),
            Step::Bundle { format, compression: compression(self.build, packer)?, entries, to },
        );
        Ok(to)
    }

    pub(super) fn embed(
        &mut self,
        object: ActionId,
        packed: ActionId,
        fate: Fate,
    ) -> Result<FileId, Error> {
        let code = self.produce_part(packed)?;
        let host = self.produce_part(object)?;
        let container = match self.build.graph[packed].output {
            FileType::HipFatbin => Container::HipFatbin,
            FileType::CudaFatbin => Container::CudaFatbin,
            _ => Container::OffloadBinaries,
        };
        let compile = self.answer(None).lines.last().filter(|it| takes_embedding(it, container));
        let compile = compile.ok_or_else(|| self.surprise("it makes another kind of object"))?;
        let name = compile.output();
        let name = name.ok_or_else(|| self.surprise("it writes no object"))?;
        let to = self.names.file(self.jobs, name, "fat", fate);
        self.jobs.task(
            &self.purpose("embedding the device code of", None),
            Step::Embed { container, host, code, to },
        );
        Ok(to)
    }

    /// Lists the symbols of each SYCL device, without which DPC++ takes no code from an archive.
    fn sycl_symbols(&mut self, bundle: ActionId) -> Result<Vec<(String, FileId)>, Error> {
        let mut devices = Vec::new();
        for input in self.build.graph.inputs(bundle) {
            if let Side::Device(Model::Sycl, target) = &self.build.graph[input].side {
                let name = entry_id(self.packer(Some(target))?, Some(target), true);
                devices.extend(name.zip(Some(self.produce_part(input)?)));
            }
        }
        Ok(devices)
    }

    fn packer(&self, subject: Option<&Target>) -> Result<&'a Line, Error> {
        self.answer(subject)
            .packer()
            .ok_or_else(|| self.surprise("it does not pack the device code"))
    }

    fn packed_file(&mut self, subject: Option<&Target>, fate: Fate) -> Result<FileId, Error> {
        let name =
            self.packer(subject)?.output().ok_or_else(|| self.surprise("it packs into no file"))?;
        Ok(self.names.file(self.jobs, name, "packed", fate))
    }
}
