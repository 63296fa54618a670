//! Finds the device code in one file: an object, or each member of an archive.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fmt;
use std::fs::{File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use bundler::{DeviceCode, Language};
use object::read::archive::ArchiveFile;
use target::{Isa, Model, Target, Triple};

use crate::line::os;
use crate::script::Script;
use crate::{Bytes, Error};

/// Where an object is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Origin {
    /// The file.
    pub path: PathBuf,
    /// The member, if the file is an archive.
    pub member: Option<OsString>,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.display().fmt(f)?;
        self.member.as_ref().map_or(Ok(()), |member| write!(f, "({})", member.display()))
    }
}

/// One object's code for one target.
#[derive(Debug, Clone)]
pub struct Part {
    /// The runtime that it is for.
    pub model: Model,
    /// The target that it was compiled for.
    pub target: Target,
    /// Target features that its container records, such as `+ptx84`.
    pub features: Vec<String>,
    /// Bitcode or a relocatable object.
    pub code: Bytes,
}

/// A host object with device code that is still to be linked.
#[derive(Debug, Clone)]
pub struct Object {
    /// Where it is.
    pub origin: Origin,
    /// Its device code.
    pub parts: Vec<Part>,
}

/// The same file has the same identity under every name.
pub(crate) type Identity = (u64, u64);

pub(crate) fn identity(metadata: &Metadata) -> Identity {
    (metadata.dev(), metadata.ino())
}

/// An object that has device code, or may have: damage matters only if the link takes it.
#[derive(Debug)]
pub(crate) struct Candidate {
    pub(crate) origin: Origin,
    /// The file that holds it, if it is a member of a thin archive.
    pub(crate) own_file: Option<Identity>,
    parts: Result<Vec<Part>, String>,
}

impl Candidate {
    pub(crate) fn object(&self) -> Result<Object, Error> {
        let origin = self.origin.clone();
        match &self.parts {
            Ok(parts) => Ok(Object { origin, parts: parts.clone() }),
            Err(cause) => Err(Error::Damaged { origin, cause: cause.clone() }),
        }
    }

    pub(crate) fn models(&self) -> impl Iterator<Item = Model> {
        self.parts.iter().flatten().map(|part| part.model)
    }
}

/// What a file holds, as far as it matters to us.
#[derive(Debug, Default)]
pub(crate) struct Contents {
    pub(crate) identity: Identity,
    pub(crate) candidates: Vec<Candidate>,
    pub(crate) has_hip_fatbin: bool,
    pub(crate) script: Script,
}

/// Reads each file once, however often and under whichever names it is asked for.
#[derive(Debug, Default)]
pub struct Scanner {
    seen: HashMap<Identity, Rc<Contents>>,
}

impl Scanner {
    pub(crate) fn scan(&mut self, path: &Path) -> Result<Rc<Contents>, Error> {
        let (file, identity) = open(path)?;
        if let Some(contents) = self.seen.get(&identity) {
            return Ok(Rc::clone(contents));
        }
        let bytes = map(&file, path)?;
        let mut contents = Contents { identity, ..Contents::default() };
        if let Ok(archive) = ArchiveFile::parse(&*bytes) {
            contents.add_members(path, &archive, &bytes)?;
        } else if bytes.iter().take(64).any(|&byte| byte == 0) {
            contents.add_object(Origin { path: path.into(), member: None }, None, &bytes);
        } else {
            contents.script = Script::parse(&bytes);
        }
        Ok(Rc::clone(self.seen.entry(identity).or_insert(Rc::new(contents))))
    }
}

impl Contents {
    fn add_members(
        &mut self,
        path: &Path,
        archive: &ArchiveFile<'_>,
        bytes: &Bytes,
    ) -> Result<(), Error> {
        for member in archive.members() {
            let damaged = |cause: object::Error| Error::Damaged {
                origin: Origin { path: path.into(), member: None },
                cause: cause.to_string(),
            };
            let member = member.map_err(damaged)?;
            let name = os(member.name());
            let origin = Origin { path: path.into(), member: Some(name.into()) };
            if !member.is_thin() {
                self.add_object(
                    origin,
                    None,
                    &bytes.share(member.data(&**bytes).map_err(damaged)?),
                );
                continue;
            }
            // A missing member is the linker's to report, and only if it is needed.
            let own_path = path.with_file_name(name);
            if let Ok((file, identity)) = open(&own_path) {
                self.add_object(origin, Some(identity), &map(&file, &own_path)?);
            }
        }
        Ok(())
    }

    fn add_object(&mut self, origin: Origin, own_file: Option<Identity>, bytes: &Bytes) {
        let parts = match bundler::read_object(bytes) {
            Ok(object) => {
                self.has_hip_fatbin |= object.has_hip_fatbin;
                object.device_code.iter().map(|code| part(code, bytes)).collect()
            }
            Err(bundler::Error::NotElf | bundler::Error::NotRelocatable) => return,
            Err(error) => Err(error.to_string()),
        };
        if !parts.as_ref().is_ok_and(Vec::is_empty) {
            self.candidates.push(Candidate { origin, own_file, parts });
        }
    }
}

fn part(code: &DeviceCode<'_>, file: &Bytes) -> Result<Part, String> {
    let model = match code.language {
        Language::OpenMp => Model::OpenMp,
        Language::Hip => Model::Hip,
        Language::Sycl => Model::Sycl,
        Language::Cuda => return Err("relocatable CUDA code is not supported".into()),
    };
    let target = target(code).map_err(|error| error.to_string())?;
    let features = code.features.iter().map(ToString::to_string).collect();
    Ok(Part { model, target, features, code: file.share(&code.data) })
}

fn target(code: &DeviceCode<'_>) -> Result<Target, target::Error> {
    let triple = Triple::device(&code.triple)?;
    let is_gpu = matches!(triple.isa(), Isa::Amdgcn | Isa::Nvptx);
    Target::new(triple, is_gpu.then(|| code.processor.parse()).transpose()?)
}

fn open(path: &Path) -> Result<(File, Identity), Error> {
    let opened = File::open(path).and_then(|file| Ok((identity(&file.metadata()?), file)));
    let (identity, file) = opened.map_err(|cause| Error::Read { path: path.into(), cause })?;
    Ok((file, identity))
}

fn map(file: &File, path: &Path) -> Result<Bytes, Error> {
    Bytes::map(file).map_err(|cause| Error::Read { path: path.into(), cause })
}
