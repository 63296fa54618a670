//! The jobs that write one registration object for each runtime.

use exec::{File, FileId};
use formats::offload_binary::{ImageKind, Producer};
use link::{DeviceLink, Library, Taken};
use options::Opt;
use target::{Model, Target};

use super::{Linker, objects_of};
use crate::Error;
use crate::task::{BundleFormat, PackedImage, Registration, Step};
use crate::vendor::{Linked, Split};

impl Linker<'_> {
    pub(super) fn register(
        &mut self,
        linked: Vec<(&DeviceLink, Linked)>,
        taken: &Taken,
        libraries: &[Library],
    ) -> Result<Vec<FileId>, Error> {
        let (mut openmp, mut hip, mut sycl) = (Vec::new(), Vec::new(), Vec::new());
        let (mut cuda, mut compression) = (Vec::new(), None);
        for (link, linked) in linked {
            match linked {
                Linked::Image(file) if link.model == Model::Cuda => {
                    cuda.push((link.target.label().into(), file))
                }
                Linked::Image(file) => {
                    openmp.push(openmp_image(&link.target, ImageKind::Object, file))
                }
                Linked::Bitcode(file) => {
                    openmp.push(openmp_image(&link.target, ImageKind::Bitcode, file))
                }
                Linked::CodeObject { file, host_id, id, compression: how } => {
                    compression = how;
                    hip.extend(hip.is_empty().then_some((host_id, None)));
                    hip.push((id, Some(file)));
                }
                Linked::Split(split) => sycl.push(split),
            }
        }

        let llvm_major = self.build.compiler.major;
        let mut objects = Vec::new();
        if !openmp.is_empty() {
            // Our object keeps the host's entries alive by the names in an ELF image, and only so.
            if openmp.iter().any(|image| image.kind == ImageKind::Bitcode)
                && self.host.has("--gc-sections")
            {
                self.host.append(["-z", "nostart-stop-gc"]);
            }
            // Clang's order.
            openmp.reverse();
            let mut hosts = taken.objects.iter().filter(|object| object.is_for(Model::OpenMp));
            let has_entries = hosts.any(|host| host.registers_anything().unwrap_or(true));
            let is_partial = self.build.request.has(Opt::Relocatable);
            objects.push(self.registration(
                Model::OpenMp,
                Registration::OpenMp { llvm_major, images: openmp, has_entries, is_partial },
            )?);
        }
        if !hip.is_empty() {
            let fatbin = self.jobs.temporary("linked.hipfb");
            let step = Step::Bundle {
                format: BundleFormat::FatBinary,
                compression,
                entries: hip,
                to: fatbin,
            };
            self.jobs.task(&self.host.purpose("bundling the HIP images of"), step);
            let hosts = objects_of(taken, Model::Hip);
            objects.push(
                self.registration(Model::Hip, Registration::Hip { llvm_major, fatbin, hosts })?,
            );
        }
        if !cuda.is_empty() {
            let fatbin = self.jobs.temporary("linked.fatbin");
            let is_compressed = self.build.request.has(Opt::CompressFatbin);
            self.jobs.task(
                &self.host.purpose("packing the CUDA images of"),
                Step::Fatbin { images: cuda, is_compressed, to: fatbin },
            );
            let hosts = objects_of(taken, Model::Cuda);
            objects.push(
                self.registration(Model::Cuda, Registration::Cuda { llvm_major, fatbin, hosts })?,
            );
        }
        if !sycl.is_empty() {
            let what = self.translate(&sycl, libraries)?;
            objects.push(self.registration(Model::Sycl, what)?);
        }
        Ok(objects)
    }

    /// `-fsycl-link`: the registration object is the output.
    pub(super) fn register_sycl_alone(
        &mut self,
        linked: Vec<(&DeviceLink, Linked)>,
        libraries: &[Library],
    ) -> Result<(), Error> {
        let mut splits = Vec::new();
        for (link, linked) in linked {
            match linked {
                Linked::Split(split) => splits.push(split),
                _ => {
                    return Err(Error::Unsupported(format!(
                        "'-fsycl-link' of {} code",
                        link.model
                    )));
                }
            }
        }
        let what = self.translate(&splits, libraries)?;
        let name = self.build.request.path(Opt::Output).unwrap_or("a.o".as_ref());
        let step = Step::Register {
            machine: self.machine()?,
            what,
            to: self.jobs.file(File::Output(name.into())),
        };
        self.jobs.task(&self.host.purpose("registering the SYCL images of"), step);
        Ok(())
    }

    /// Runs the links so far, since only their results tell which images there are.
    fn translate(
        &mut self,
        splits: &[Split],
        libraries: &[Library],
    ) -> Result<Registration, Error> {
        let is_preview = splits.iter().any(Split::has_preview_layout);
        let image_version = if is_preview || self.sycl_abi(libraries) >= Some(9) { 3 } else { 2 };
        self.jobs.run(self.runner)?;
        let targets = splits.iter().map(|split| split.translate(&mut self.jobs, self.runner));
        Ok(Registration::Sycl { targets: targets.collect::<Result<_, _>>()?, image_version })
    }

    fn registration(&mut self, model: Model, what: Registration) -> Result<FileId, Error> {
        let to = self.jobs.temporary(format!("{}-registration.o", model.id()));
        let step = Step::Register { machine: self.machine()?, what, to };
        self.jobs.task(&self.host.purpose(&format!("registering the {model} images of")), step);
        Ok(to)
    }
}

fn openmp_image(target: &Target, kind: ImageKind, file: FileId) -> PackedImage {
    let arch = target.processor().map_or("", |processor| processor.id());
    let strings = vec![("triple", target.triple().to_string()), ("arch", arch.into())];
    PackedImage { file, kind, producer: Producer::OpenMp, strings }
}
