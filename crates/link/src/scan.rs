//! Finds the device code in one file: an object, or each member of an archive.

use std::collections::BTreeSet;
use std::fs::{File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::rc::Rc;

use files::Bytes;
use foldhash::HashMap;
use object::read::archive::ArchiveFile;
use target::Model;

use crate::line::os;
use crate::script::Script;
use crate::{Error, Object, Origin};

/// A unit's hash follows. The names from `nvcc`, as in `libcudadevrt.a`, have no `__nv`.
const CUDA_REGISTRAR: &str = "__cudaRegisterLinkedBinary__nv_";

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
    bytes: Bytes,
    object: Result<Object, Flaw>,
    /// The members of its archive that have its name, if there are several, and its own place
    /// among them.
    pub(crate) namesakes: Option<(Rc<[Bytes]>, usize)>,
}

/// Why we cannot link an object's device code.
#[derive(Debug, Clone)]
enum Flaw {
    Damaged(String),
    /// CUDA from clang's old driver, with the functions that a separate device link must define.
    AwaitsDeviceLink(Vec<String>),
}

impl Candidate {
    pub(crate) fn object(&self) -> Result<Object, Error> {
        self.object.clone().map_err(|flaw| match flaw {
            Flaw::Damaged(cause) => self.origin.damaged(cause),
            Flaw::AwaitsDeviceLink(_) => Error::OldCuda { origin: self.origin.clone() },
        })
    }

    /// The functions that it expects from a separate device link.
    pub(crate) fn awaited(&self) -> &[String] {
        match &self.object {
            Err(Flaw::AwaitsDeviceLink(names)) => names,
            _ => &[],
        }
    }

    pub(crate) fn readable(&self) -> Option<&Object> {
        self.object.as_ref().ok()
    }

    pub(crate) fn host(&self) -> &[u8] {
        self.readable().map_or(&self.bytes, |object| &object.host)
    }

    /// Whether it has device code, or may have.
    pub(crate) fn has_device_code(&self) -> bool {
        self.readable().is_none_or(|object| !object.parts.is_empty())
    }
}

/// What a file holds, as far as it matters to us.
#[derive(Debug, Default)]
pub(crate) struct Contents {
    pub(crate) identity: Identity,
    pub(crate) candidates: Vec<Candidate>,
    /// The models of its code that is linked already, and needs only a runtime.
    pub(crate) finished: BTreeSet<Model>,
    /// Whether it is an archive or a shared library.
    pub(crate) is_library: bool,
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
        let is_text = !bytes.starts_with(b"!<") && !bytes.iter().take(64).any(|&byte| byte == 0);
        if is_text {
            contents.script = Script::parse(&bytes);
        } else {
            let members = members(path, &bytes)?;
            // The code of all members is held at once.
            formats::bundle::check_expansion(members.iter().map(|member| &*member.bytes))
                .map_err(|cause| Origin { path: path.into(), member: None }.damaged(cause))?;
            contents.add(&members);
        }
        Ok(Rc::clone(self.seen.entry(identity).or_insert(Rc::new(contents))))
    }
}

impl Contents {
    fn add(&mut self, members: &[Member]) {
        let mut found = Vec::new();
        for (index, member) in members.iter().enumerate() {
            let object = match bundler::read_object(&member.bytes) {
                Ok(host) => {
                    self.finished.extend(host.has_hip_fatbin.then_some(Model::Hip));
                    self.finished.extend(host.has_openmp_images.then_some(Model::OpenMp));
                    let is_orphan = host.may_register_hip && !host.has_hip_fatbin;
                    if !host.device_code.is_empty() || is_orphan {
                        Object::new(member.origin.clone(), &host, &member.bytes)
                            .map_err(Flaw::Damaged)
                    } else if host.has_relocatable_fatbin
                        && let names = cuda_registrars(&member.bytes, false)
                        && !names.is_empty()
                    {
                        Err(Flaw::AwaitsDeviceLink(names))
                    } else {
                        continue;
                    }
                }
                Err(bundler::Error::NotElf) => continue,
                Err(bundler::Error::NotRelocatable) => {
                    self.is_library = true;
                    continue;
                }
                Err(error) => Err(Flaw::Damaged(error.to_string())),
            };
            found.push((index, object));
        }
        self.is_library |= members.first().is_some_and(|member| member.origin.member.is_some());
        // A finished library has its host code in some members and its fat binary in another.
        found.retain(|(_, object)| {
            !(self.finished.contains(&Model::Hip)
                && object.as_ref().is_ok_and(|it| it.parts.is_empty()))
        });
        if found.is_empty() {
            return;
        }

        let mut by_name = HashMap::<_, Vec<usize>>::default();
        for (index, member) in members.iter().enumerate().filter(|(_, it)| it.own_file.is_none()) {
            by_name.entry(member.origin.short_member()).or_default().push(index);
        }
        let mut namesakes = HashMap::default();
        for group in by_name.values().filter(|group| group.len() > 1) {
            let all: Rc<[Bytes]> = group.iter().map(|&it| members[it].bytes.clone()).collect();
            namesakes.extend((0..).zip(group).map(|(own, &it)| (it, (Rc::clone(&all), own))));
        }
        for (index, object) in found {
            let Member { origin, own_file, bytes } = members[index].clone();
            let namesakes = namesakes.remove(&index);
            self.candidates.push(Candidate { origin, own_file, bytes, object, namesakes });
        }
    }
}

/// The functions for registering clang's CUDA units that `object` defines, or else calls.
fn cuda_registrars(object: &[u8], is_defined: bool) -> Vec<String> {
    let mut symbols = bundler::symbols(object).unwrap_or_default();
    symbols.retain(|it| it.is_defined == is_defined && it.name.starts_with(CUDA_REGISTRAR));
    symbols.iter().map(|symbol| symbol.name.into()).collect()
}

/// What a file, or any member of it, defines of the functions that a [`Candidate`] may await.
pub(crate) fn supplied_by(path: &Path) -> Result<Vec<String>, Error> {
    let members = members(path, &map(&open(path)?.0, path)?)?;
    Ok(members.iter().flat_map(|member| cuda_registrars(&member.bytes, true)).collect())
}

/// The modules of a bitcode file, or of an archive that holds nothing else.
pub fn bitcode_in(path: &Path) -> Result<Option<Vec<Bytes>>, Error> {
    if !path.is_file() {
        return Ok(None);
    }
    let members = members(path, &map(&open(path)?.0, path)?)?.into_iter();
    Ok(members.map(|it| formats::bitcode::is_bitcode(&it.bytes).then_some(it.bytes)).collect())
}

/// Whether a file is an archive or a shared library.
pub fn is_library(file: &[u8]) -> bool {
    file.starts_with(b"!<")
        || matches!(bundler::read_object(file), Err(bundler::Error::NotRelocatable))
}

/// The first object in a file that `is_wanted`, whether or not it has device code.
pub(crate) fn find_object(path: &Path, is_wanted: impl Fn(&[u8]) -> bool) -> Option<Origin> {
    let members = members(path, &map(&open(path).ok()?.0, path).ok()?).ok()?;
    members.into_iter().find(|member| is_wanted(&member.bytes)).map(|member| member.origin)
}

#[derive(Clone)]
struct Member {
    origin: Origin,
    own_file: Option<Identity>,
    bytes: Bytes,
}

/// An archive's members, or else the file itself.
fn members(path: &Path, bytes: &Bytes) -> Result<Vec<Member>, Error> {
    let whole = Origin { path: path.into(), member: None };
    let Ok(archive) = ArchiveFile::parse(&**bytes) else {
        return Ok(vec![Member { origin: whole, own_file: None, bytes: bytes.clone() }]);
    };
    let mut members = Vec::new();
    for member in archive.members() {
        let member = member.map_err(|cause| whole.damaged(cause))?;
        let name = os(member.name());
        let origin = Origin { path: path.into(), member: Some(name.into()) };
        if !member.is_thin() {
            let data = member.data(&**bytes).map_err(|cause| origin.damaged(cause))?;
            members.push(Member { origin, own_file: None, bytes: bytes.slice_ref(data) });
            continue;
        }
        // A missing member is the linker's to report, and only if it is needed.
        let own_path = path.with_file_name(name);
        if let Ok((file, identity)) = open(&own_path) {
            members.push(Member {
                origin,
                own_file: Some(identity),
                bytes: map(&file, &own_path)?,
            });
        }
    }
    Ok(members)
}

fn open(path: &Path) -> Result<(File, Identity), Error> {
    let opened = File::open(path).and_then(|file| Ok((identity(&file.metadata()?), file)));
    let (identity, file) = opened.map_err(|cause| Error::Read { path: path.into(), cause })?;
    Ok((file, identity))
}

fn map(file: &File, path: &Path) -> Result<Bytes, Error> {
    files::map(file).map_err(|cause| Error::Read { path: path.into(), cause })
}
