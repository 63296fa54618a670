//! A host object and the device code in it.

use bundler::{DeviceCode, EntryTables, Finished, HostObject, Language, Machine};
use files::Bytes;
use target::{Model, Target};

use crate::archive::Member;
use crate::{Error, Origin};

/// The format of a [`Part`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Code {
    /// LLVM bitcode.
    Bitcode,
    /// A relocatable ELF file.
    Object,
    /// A SPIR-V module.
    SpirV,
    /// Assembly, which is what a compile with `-S` embeds.
    Text,
}

impl Code {
    /// The format of `bytes`, or `None` if they are empty or damaged.
    pub fn of(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [0x7f, b'E', b'L', b'F', ..] => Some(Self::Object),
            [0x03, 0x02, 0x23, 0x07, ..] => Some(Self::SpirV),
            _ if formats::bitcode::is_bitcode(bytes) => Some(Self::Bitcode),
            _ => (!bytes.is_empty() && !bytes.contains(&0)).then_some(Self::Text),
        }
    }
}

/// One translation unit's code for one target.
#[derive(Debug, Clone, Hash)]
pub struct Part {
    /// The runtime that it is for.
    pub model: Model,
    /// The target that it was compiled for.
    pub target: Target,
    /// Bitcode, a relocatable object, or assembly.
    pub code: Bytes,
    /// Whether it is from a bundle. Only then does HIP's host code register itself.
    pub is_bundled: bool,
}

impl Part {
    fn new(code: &DeviceCode<'_>, file: &Bytes) -> Result<Self, String> {
        let model = match code.language {
            Language::OpenMp => Model::OpenMp,
            Language::Hip => Model::Hip,
            Language::Sycl => Model::Sycl,
            Language::Cuda => Model::Cuda,
        };
        let target =
            Target::labelled(&code.triple, &code.processor).map_err(|it| it.to_string())?;
        if Code::of(&code.data).is_none() {
            return Err(format!("its image for '{target}' is not bitcode, an object or assembly"));
        }
        Ok(Self { model, target, code: share(file, &code.data), is_bundled: code.is_bundled })
    }

    /// SYCL names a kernel after a type, and device code has no other use for such names.
    fn sycl_kernels(&self) -> impl Iterator<Item = String> {
        let symbols = bundler::symbols(&self.code).unwrap_or_default().into_iter();
        symbols.filter(|it| it.is_defined && it.name.starts_with("_ZTS")).map(|it| it.name.into())
    }
}

/// A view of `part` if it lies within `file`, and a copy if it was expanded from there.
fn share(file: &Bytes, part: &[u8]) -> Bytes {
    match file.as_ptr_range().contains(&part.as_ptr()) {
        true => file.slice_ref(part),
        false => Bytes::copy_from_slice(part),
    }
}

/// A host object with device code that is still to be linked.
#[derive(Debug, Clone, Hash)]
pub struct Object {
    /// Where it is.
    pub origin: Origin,
    /// What the host linker is to read: the file, or a bare bundle's host entry. It is empty for
    /// an object that a dry run would have compiled.
    pub host: Bytes,
    /// Whether the file is a bare bundle, which no linker reads.
    pub is_bare_bundle: bool,
    /// What the host code is for, if it is a host that we link for.
    pub machine: Option<Machine>,
    /// Where its OpenMP entries are.
    pub tables: EntryTables,
    /// Its device code. After `ld -r` there may be several parts for one target.
    pub parts: Vec<Part>,
}

impl Object {
    pub(crate) fn new(member: &Member, found: &HostObject<'_>) -> Result<Self, String> {
        let file = &member.bytes;
        let parts = found.device_code.iter().map(|code| Part::new(code, file));
        Ok(Self {
            origin: member.origin.clone(),
            host: share(file, found.host.as_deref().unwrap_or(file)),
            is_bare_bundle: found.host.is_some(),
            machine: found.machine,
            tables: found.tables,
            parts: parts.collect::<Result<_, _>>()?,
        })
    }

    /// Whether it counts in a link of `model`. An object without parts is HIP's host code that was
    /// compiled alone, and whose kernels no image will have.
    pub fn is_for(&self, model: Model) -> bool {
        self.targets(model).next().is_some() || (self.parts.is_empty() && model == Model::Hip)
    }

    /// The targets that it has code for in `model`.
    pub fn targets(&self, model: Model) -> impl Iterator<Item = &Target> {
        self.parts.iter().filter(move |part| part.model == model).map(|part| &part.target)
    }

    /// The most specific of its targets whose code runs on `image`.
    pub(crate) fn best_for(&self, model: Model, image: &Target) -> Option<&Target> {
        let serving = self.targets(model).filter(|target| target.serves(image));
        serving.reduce(|best, other| if best.serves(other) { other } else { best })
    }

    pub(crate) fn code_for(&self, model: Model, image: &Target) -> Vec<(Origin, Part)> {
        let best = self.best_for(model, image);
        let parts =
            self.parts.iter().filter(|part| part.model == model && Some(&part.target) == best);
        parts.map(|part| (self.origin.clone(), part.clone())).collect()
    }

    /// The kernels that its host code can launch.
    pub(crate) fn kernels(&self, model: Model) -> Result<Vec<String>, Error> {
        let kernels = match model {
            _ if self.host.is_empty() => Ok(Vec::new()),
            Model::OpenMp => bundler::openmp_kernels(&self.host),
            Model::Hip => bundler::hip_kernels(&self.host).map(|it| self.unfinished(it)),
            Model::Cuda => bundler::cuda_kernels(&self.host).map(|it| self.unfinished(it)),
            Model::Sycl => Ok(self.parts.iter().flat_map(Part::sycl_kernels).collect()),
        };
        kernels.map_err(|cause| self.origin.damaged(cause))
    }

    /// After `ld -r`, some of an object's `kernels` may be in finished images of its own.
    fn unfinished(&self, kernels: Vec<String>) -> Vec<String> {
        let without = |left, images: &Finished<'_>| images.without_own(left);
        Vec::from_iter(Finished::of(&self.host).iter().fold(kernels.into_iter().collect(), without))
    }

    /// Whether a runtime will look for one of its kernels or variables in every image. SYCL's host
    /// code does not list them, so we assume that it has some.
    pub fn registers_anything(&self) -> Result<bool, Error> {
        if self.targets(Model::Sycl).next().is_some() || self.host.is_empty() {
            return Ok(true);
        }
        bundler::registers_anything(&self.host).map_err(|cause| self.origin.damaged(cause))
    }

    /// Fails if the tools of `llvm_major` could not link it for `machine`.
    pub fn check(&self, machine: Machine, llvm_major: u32) -> Result<(), Error> {
        let origin = || self.origin.clone();
        if self.machine != Some(machine) {
            return Err(Error::OtherHost { origin: origin() });
        }
        let producers =
            self.parts.iter().filter_map(|part| formats::bitcode::producer_major(&part.code));
        if let Some(producer) = producers.max().filter(|&producer| producer > llvm_major) {
            return Err(Error::NewerBitcode { origin: origin(), producer, linker: llvm_major });
        }
        // Report damage here, because the linker's message would name only our temporary copy.
        let has_symbols =
            |it: &&Part| matches!(Code::of(&it.code), Some(Code::Object | Code::Bitcode));
        for part in self.parts.iter().filter(has_symbols) {
            bundler::symbols(&part.code).map_err(|cause| self.origin.damaged(cause))?;
        }
        if self.targets(Model::OpenMp).next().is_some() && self.tables.are_foreign_to(llvm_major) {
            return Err(Error::OtherRuntime { origin: origin(), linker: llvm_major });
        }
        Ok(())
    }
}

/// The objects with device code among a link's inputs.
#[derive(Debug, Clone, Default)]
pub struct Taken {
    /// The objects that the host link takes, in link order.
    pub objects: Vec<Object>,
    /// The archive members that it leaves, which device code may still need.
    pub spare: Vec<Object>,
}
