//! Finds the device code in one file: an object, or each member of an archive.

use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;

use bundler::Finished;
use files::Bytes;
use foldhash::HashMap;
use target::Model;

use crate::archive::{Identity, Member, map, members, members_of, open};
use crate::script::Script;
use crate::{Error, Object, Origin};

/// A unit's hash follows. The names from `nvcc`, as in `libcudadevrt.a`, have no `__nv`.
const CUDA_REGISTRAR: &str = "__cudaRegisterLinkedBinary__nv_";

/// An object that has device code, or is damaged. Damage is an error only if the link takes it.
#[derive(Debug)]
pub(crate) struct Candidate {
    pub(crate) member: Member,
    object: Result<Object, Flaw>,
}

/// Why we cannot link an object's device code.
#[derive(Debug, Clone)]
enum Flaw {
    Damaged(String),
    /// CUDA from clang's old driver, with the functions that a separate device link must define.
    AwaitsDeviceLink(Vec<String>),
    /// Its images are already linked, and none has this kernel.
    LacksKernel(String),
}

impl Candidate {
    pub(crate) fn origin(&self) -> &Origin {
        &self.member.origin
    }

    pub(crate) fn object(&self) -> Result<Object, Error> {
        self.object.clone().map_err(|flaw| match flaw {
            Flaw::Damaged(cause) => self.origin().damaged(cause),
            Flaw::AwaitsDeviceLink(_) => Error::OldCuda { origin: self.origin().clone() },
            Flaw::LacksKernel(kernel) => Error::missing_kernel(&kernel, None, Some(self.origin())),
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
        self.readable().map_or(&self.member.bytes, |object| &object.host)
    }

    /// Whether it has device code, or may have.
    pub(crate) fn has_device_code(&self) -> bool {
        self.readable().is_none_or(|object| !object.parts.is_empty())
    }
}

/// The result of scanning one file.
#[derive(Debug, Default)]
pub(crate) struct Contents {
    pub(crate) identity: Identity,
    pub(crate) bytes: Bytes,
    /// Empty unless there are candidates, since only then may the archive be copied.
    pub(crate) members: Vec<Member>,
    pub(crate) candidates: Vec<Candidate>,
    /// The models of its code that is linked already, and needs only a runtime.
    pub(crate) finished: BTreeSet<Model>,
    /// The size of HIP's and CUDA's linked images.
    pub(crate) finished_size: u64,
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
        let mut contents = Contents { identity, bytes: bytes.clone(), ..Contents::default() };
        let is_text = !bytes.starts_with(b"!<") && !bytes.iter().take(64).any(|&byte| byte == 0);
        if is_text {
            contents.script = Script::parse(&bytes);
        } else {
            let members = members(path, &bytes)?;
            // All members are expanded in memory at once, so the limit applies to their sum.
            formats::bundle::check_expansion(members.iter().map(|member| &*member.bytes))
                .map_err(|cause| Origin { path: path.into(), member: None }.damaged(cause))?;
            contents.add(members);
        }
        Ok(Rc::clone(self.seen.entry(identity).or_insert(Rc::new(contents))))
    }
}

impl Contents {
    fn add(&mut self, members: Vec<Member>) {
        for member in &members {
            let object = match bundler::read_object(&member.bytes) {
                Ok(host) => {
                    self.finished.extend(host.has_hip_fatbin.then_some(Model::Hip));
                    self.finished.extend(host.has_openmp_images.then_some(Model::OpenMp));
                    let finished = Finished::of(&member.bytes);
                    self.finished_size += finished.iter().map(|it| it.size() as u64).sum::<u64>();
                    let is_orphan = host.may_register_hip && !host.has_hip_fatbin;
                    if !host.device_code.is_empty() || is_orphan {
                        Object::new(member, &host).map_err(Flaw::Damaged)
                    } else if host.has_relocatable_fatbin
                        && let names = cuda_registrars(&member.bytes, false)
                        && !names.is_empty()
                    {
                        Err(Flaw::AwaitsDeviceLink(names))
                    } else if let Some(kernel) = missing_kernel(&member.bytes, &finished) {
                        Err(Flaw::LacksKernel(kernel))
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
            self.candidates.push(Candidate { member: member.clone(), object });
        }
        self.is_library |= members.first().is_some_and(|member| member.origin.member.is_some());
        // A finished library has its host code in some members and its fat binary in another.
        if self.finished.contains(&Model::Hip) {
            self.candidates.retain(Candidate::has_device_code);
        }
        self.members = if self.candidates.is_empty() { Vec::new() } else { members };
    }
}

/// After `ld -r`, an object may also register kernels whose images another input has.
fn missing_kernel(host: &[u8], finished: &[Finished<'_>]) -> Option<String> {
    let kernel = finished.iter().find_map(|it| it.missing_kernels().ok()?.pop_first())?;
    let symbols = bundler::symbols(host).ok()?;
    let has_others = symbols.iter().any(|it| !it.is_defined && it.name.starts_with("__hip_fatbin"));
    (!has_others).then_some(kernel)
}

/// The functions for registering clang's CUDA units that `object` defines, or else calls.
fn cuda_registrars(object: &[u8], is_defined: bool) -> Vec<String> {
    let mut symbols = bundler::symbols(object).unwrap_or_default();
    symbols.retain(|it| it.is_defined == is_defined && it.name.starts_with(CUDA_REGISTRAR));
    symbols.iter().map(|symbol| symbol.name.into()).collect()
}

/// The CUDA registration functions that a file or its members define.
pub(crate) fn supplied_by(path: &Path) -> Result<Vec<String>, Error> {
    let members = members_of(path)?;
    Ok(members.iter().flat_map(|member| cuda_registrars(&member.bytes, true)).collect())
}
