//! Making one preamble, and compiling with it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use borsh::{BorshDeserialize, BorshSerialize};
use cache::{Dependency, DependencyTracker, Digest};

use crate::cached_job::CachedJob;
use crate::compile::compilation::Compile;
use crate::compile::front_end::{FrontEndRun, Workspace};
use crate::compile::headers::{self, Seen, is_same, plain};
use crate::compile::ir::{Ir, Order};
use crate::compile::leading::Include;
use job::Role;
use toolchain::arguments::{bytes_of, contains, path_of};
use toolchain::cc1::Cc1;
use toolchain::cc1::flags;

const HEADER_NAME: &str = ".offload-preamble.h";

/// The file of includes that is precompiled. Quoted names are looked for beside it, so an overlay
/// shows it to clang in the source's folder.
#[derive(Clone)]
pub(super) struct Header {
    name: PathBuf,
    pub(super) text: Vec<u8>,
    overlay: PathBuf,
    /// How much of the source it stands for.
    pub(super) skipped: usize,
}

#[derive(BorshSerialize, BorshDeserialize)]
pub(super) enum State {
    Made(Box<Made>),
    /// It is not tried again until one of its headers changes.
    Refused,
}

#[derive(Clone, BorshSerialize, BorshDeserialize)]
pub(super) struct Made {
    pub(super) blob: Digest,
    prerequisites: Vec<Vec<u8>>,
    files: Vec<Vec<u8>>,
    probes: Vec<String>,
    names_files: bool,
    /// Clang makes the names of precompiled headers absolute. Where one of these shows in a
    /// message or a string, a plain compile would have had another.
    telltales: Vec<Vec<u8>>,
    pub(super) proof: Option<Proof>,
}

/// How a preamble's IR differs from a plain compile's.
#[derive(Clone, BorshSerialize, BorshDeserialize)]
pub(super) struct Proof {
    /// A source's IR will do if the globals that it uses are in these orders.
    pub(super) displaced: Vec<Order>,
    /// Those of the sample's IR, with and without the preamble.
    pub(super) own_digest: Digest,
    pub(super) plain_digest: Digest,
}

#[derive(Clone)]
pub(in crate::compile) struct Preamble {
    pub(super) path: PathBuf,
    pub(super) header: Header,
    pub(super) made: Made,
    pub(in crate::compile) facts: Vec<Dependency>,
}

impl Header {
    pub(super) fn write(
        includes: &[Include<'_>],
        source: &Path,
        workspace: &Workspace<'_>,
    ) -> Option<Self> {
        let name = match includes.iter().any(Include::is_quoted) {
            true => source.with_file_name(HEADER_NAME),
            false => Path::new("/offload-cc").join(HEADER_NAME),
        };
        let [real, overlay] =
            ["h", "json"].map(|it| workspace.path(&format!("{}.{it}", includes.len())));
        let lines =
            includes.iter().flat_map(|include| [b"#include ", include.name, b"\n"].concat());
        let text = Vec::from_iter(lines);
        fs::write(&real, &text).ok()?;
        let description = serde_json::json!({
            "version": 0,
            "use-external-names": false,
            "roots": [{ "type": "file", "name": name.to_str()?, "external-contents": real.to_str()? }],
        });
        fs::write(&overlay, description.to_string()).ok()?;
        Some(Self {
            name,
            text,
            overlay,
            skipped: includes.last().map_or(0, |include| include.end),
        })
    }

    /// `None` if the outcome may be different next time.
    pub(super) fn precompile(
        &self,
        compile: &Compile,
        job: &CachedJob<'_>,
        workspace: &Workspace<'_>,
        path: &Path,
        watch: &mut DependencyTracker,
    ) -> Option<State> {
        let line = &compile.line;
        let precompiling = (line.without(&flags::OF_THE_UNIT))
            .doing(&["-emit-pch", "-fno-pch-timestamp"], path)
            .with_value("-ivfsoverlay", &self.overlay)
            .reading(line.language(), &self.name);
        let FrontEndRun { output, mut prerequisites, mut files, reads_clock } =
            workspace.run(Role::Preamble, &precompiling)?;
        if !output.status.success() || reads_clock {
            return (!workspace.is_cancelled()).then_some(State::Refused);
        }
        prerequisites.retain(|name| !name.ends_with(HEADER_NAME.as_bytes()));
        files.retain(|file| !file.ends_with(HEADER_NAME));

        let seen = headers::observe_preamble(job, &precompiling, &self.text, &files, watch).ok()?;
        let telltales = telltales(&files, line, &job.shared.folder);
        let (Some(telltales), [], false) = (telltales, &output.stderr[..], seen.has_lost_pragma)
        else {
            return Some(State::Refused);
        };
        let blob = job.shared.cache.store().put_blob(path).ok()?;
        let files = files.iter().map(|file| bytes_of(file).into()).collect();
        let made = Made {
            blob,
            prerequisites,
            files,
            probes: seen.probes,
            names_files: seen.names_files,
            telltales,
            proof: None,
        };
        Some(State::Made(made.into()))
    }
}

/// `None` if IR would spell one of them with escapes.
fn telltales(files: &[PathBuf], line: &Cc1, folder: &Path) -> Option<Vec<Vec<u8>>> {
    // Clang prefers the shell's name for the current folder.
    let folders = [Some(folder.to_owned()), env::var_os("PWD").map(PathBuf::from)];
    let mut names = HashSet::from([PathBuf::from(HEADER_NAME)]);
    for file in
        files.iter().filter(|it| it.is_relative() || plain(it).as_os_str() != it.as_os_str())
    {
        match line.has(&["-fmacro-prefix-map=*"]) {
            true => names.extend(file.file_name().map(PathBuf::from)),
            false => names.extend(folders.iter().flatten().map(|folder| plain(&folder.join(file)))),
        }
    }
    let is_literal = |byte: &u8| (b' '..=b'~').contains(byte) && !b"\"\\".contains(byte);
    names
        .iter()
        .map(|name| Some(bytes_of(name).to_vec()).filter(|it| it.iter().all(is_literal)))
        .collect()
}

impl Preamble {
    pub(super) fn is_proven(&self) -> bool {
        self.made.proof.is_some()
    }

    pub(super) fn displaced(&self) -> &[Order] {
        self.made.proof.as_ref().map_or(&[], |proof| &proof.displaced)
    }

    pub(in crate::compile) fn seen(&self) -> Seen {
        let files = self.made.files.iter().map(|file| path_of(file).into()).collect();
        Seen {
            files,
            probes: self.made.probes.clone(),
            names_files: self.made.names_files,
            ..Seen::default()
        }
    }

    /// The digest of a plain compile's IR, where we know it, so that its back end is found.
    pub(in crate::compile) fn plain_digest(&self, own: Digest) -> Digest {
        let same = self.made.proof.as_ref().filter(|proof| proof.own_digest == own);
        same.map_or(own, |proof| proof.plain_digest)
    }

    pub(in crate::compile) fn used_by(&self, line: &Cc1) -> Cc1 {
        (line.without(&["-include"]))
            .with_value("-ivfsoverlay", &self.header.overlay)
            .with_value("-include-pch", &self.path)
            .with(&[&format!("-preamble-bytes={},1", self.header.skipped)])
    }

    /// Runs the front end, and lists its files as a plain one would. `None` if it fails, or if
    /// anything shows that it had a preamble.
    pub(in crate::compile) fn front_end(
        &self,
        role: Role,
        workspace: &Workspace<'_>,
        line: &Cc1,
        path: &Path,
    ) -> Option<(FrontEndRun, Ir<files::Bytes>)> {
        let mut pass = workspace.run(role, &self.used_by(line).front_end(path))?;
        let ir = Ir::open(path).filter(|_| pass.output.status.success())?;
        let tells = |text| self.made.telltales.iter().any(|name| contains(text, name));
        if tells(ir.text())
            || tells(&pass.output.stderr)
            || !self.displaced().iter().all(|order| ir.keeps(order, line.drops_unused()))
        {
            return None;
        }

        // Clang lists the preamble's files before the source, and in another order.
        let start = pass.prerequisites.iter().position(|name| headers::is_source(name, line))?;
        let count = pass.files.iter().position(|file| is_same(file, &line.source))?;
        let earlier = HashSet::<PathBuf>::from_iter(pass.files.drain(..count));
        pass.files.retain(|file| !earlier.contains(file) && !file.ends_with(HEADER_NAME));
        let (source, later) = pass.prerequisites[start..].split_first()?;
        let mut seen = HashSet::new();
        let all = [source].into_iter().chain(&self.made.prerequisites).chain(later);
        pass.prerequisites = all.filter(|name| seen.insert(*name)).cloned().collect();
        Some((pass, ir))
    }
}
