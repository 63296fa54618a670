//! Making one preamble, and compiling with it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use borsh::{BorshDeserialize, BorshSerialize};
use cache::{Dependency, DependencyTracker, Digest};

use crate::cached_job::CachedJob;
use crate::compile::compilation::Compile;
use crate::compile::front_end::{FrontEndRun, Workspace};
use crate::compile::headers::{self, Scanned, is_same, plain};
use crate::compile::ir::{Ir, Order};
use crate::compile::leading::Include;
use job::Role;
use toolchain::arguments::{bytes_of, contains, path_of};
use toolchain::cc1::Cc1;
use toolchain::cc1::flags;

const HEADER_NAME: &str = ".offload-preamble.h";

/// The file of includes that is precompiled. Quoted names are looked for beside it, so an overlay
/// shows it to clang in the source's directory.
#[derive(Clone)]
pub(super) struct Header {
    name: PathBuf,
    pub(super) text: Vec<u8>,
    overlay: PathBuf,
    /// How many bytes at the start of the source it replaces.
    pub(super) skipped: usize,
}

#[derive(BorshSerialize, BorshDeserialize)]
pub(super) enum State {
    Made(Box<Made>),
    /// It failed to build or to validate, and is not tried again until one of its headers changes.
    Refused,
}

#[derive(Clone, BorshSerialize, BorshDeserialize)]
pub(super) struct Made {
    pub(super) blob: Digest,
    prerequisites: Vec<Vec<u8>>,
    files: Vec<Vec<u8>>,
    probes: Vec<String>,
    names_files: bool,
    /// Clang makes the paths of precompiled headers absolute. If one of these appears in a message
    /// or in the IR, the result differs from a plain compile's and is discarded.
    leaked_paths: Vec<Vec<u8>>,
    pub(super) validation: Option<Validation>,
}

/// The result of a successful check: how the IR with a preamble differs from the plain IR.
#[derive(Clone, BorshSerialize, BorshDeserialize)]
pub(super) struct Validation {
    /// A source's IR is acceptable only if the globals that it uses are in these orders.
    pub(super) displaced: Vec<Order>,
    /// The digests of the baseline's IR, with and without the preamble.
    pub(super) own_digest: Digest,
    pub(super) plain_digest: Digest,
}

#[derive(Clone)]
pub(in crate::compile) struct Preamble {
    pub(super) path: PathBuf,
    pub(super) header: Header,
    pub(super) made: Made,
    pub(in crate::compile) deps: Vec<Dependency>,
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

    /// Builds the preamble at `path`. `None` if the outcome may differ next time, so is not cached.
    pub(super) fn precompile(
        &self,
        compile: &Compile,
        job: &CachedJob<'_>,
        workspace: &Workspace<'_>,
        path: &Path,
        tracker: &mut DependencyTracker,
    ) -> Option<State> {
        let cc1 = &compile.cc1;
        let precompiling = (cc1.without(&flags::OF_THE_UNIT))
            .doing(&["-emit-pch", "-fno-pch-timestamp"], path)
            .with_value("-ivfsoverlay", &self.overlay)
            .reading(cc1.language(), &self.name);
        let FrontEndRun { output, mut prerequisites, mut files, accesses, reads_clock } =
            workspace.run(Role::Preamble, &precompiling)?;
        if !output.status.success() || reads_clock {
            return (!workspace.is_cancelled()).then_some(State::Refused);
        }
        prerequisites.retain(|name| !name.ends_with(HEADER_NAME.as_bytes()));
        files.retain(|file| !file.ends_with(HEADER_NAME));

        let summary =
            headers::observe_preamble(job, &precompiling, &self.text, &files, tracker).ok()?;
        accesses.observe(tracker).ok()?;
        let leaks = leaked_paths(&files, cc1, &job.shared.dir);
        let (Some(leaked_paths), [], false) = (leaks, &output.stderr[..], summary.has_lost_pragma)
        else {
            return Some(State::Refused);
        };
        let blob = job.shared.cache.store().put_blob(path).ok()?;
        let files = files.iter().map(|file| bytes_of(file).into()).collect();
        let made = Made {
            blob,
            prerequisites,
            files,
            probes: summary.probes,
            names_files: summary.names_files,
            leaked_paths,
            validation: None,
        };
        Some(State::Made(made.into()))
    }
}

/// The paths whose presence in the output would reveal a preamble. `None` if IR escapes one.
fn leaked_paths(files: &[PathBuf], cc1: &Cc1, dir: &Path) -> Option<Vec<Vec<u8>>> {
    // Clang prefers the shell's name for the current directory.
    let dirs = [Some(dir.to_owned()), env::var_os("PWD").map(PathBuf::from)];
    let mut names = HashSet::from([PathBuf::from(HEADER_NAME)]);
    for file in
        files.iter().filter(|it| it.is_relative() || plain(it).as_os_str() != it.as_os_str())
    {
        match cc1.has(&["-fmacro-prefix-map=*"]) {
            true => names.extend(file.file_name().map(PathBuf::from)),
            false => names.extend(dirs.iter().flatten().map(|dir| plain(&dir.join(file)))),
        }
    }
    let is_literal = |byte: &u8| (b' '..=b'~').contains(byte) && !b"\"\\".contains(byte);
    names
        .iter()
        .map(|name| Some(bytes_of(name).to_vec()).filter(|it| it.iter().all(is_literal)))
        .collect()
}

impl Preamble {
    pub(super) fn is_validated(&self) -> bool {
        self.made.validation.is_some()
    }

    pub(super) fn displaced(&self) -> &[Order] {
        self.made.validation.as_ref().map_or(&[], |validation| &validation.displaced)
    }

    pub(in crate::compile) fn summary(&self) -> Scanned {
        let files = self.made.files.iter().map(|file| path_of(file).into()).collect();
        Scanned {
            files,
            probes: self.made.probes.clone(),
            names_files: self.made.names_files,
            ..Scanned::default()
        }
    }

    /// The digest of the equivalent plain IR, if known, so that its cached back end is found.
    pub(in crate::compile) fn plain_digest(&self, own: Digest) -> Digest {
        let same = self.made.validation.as_ref().filter(|validation| validation.own_digest == own);
        same.map_or(own, |validation| validation.plain_digest)
    }

    pub(in crate::compile) fn used_by(&self, cc1: &Cc1) -> Cc1 {
        (cc1.without(&["-include"]))
            .with_value("-ivfsoverlay", &self.header.overlay)
            .with_value("-include-pch", &self.path)
            .with(&[&format!("-preamble-bytes={},1", self.header.skipped)])
    }

    /// Runs the front end with this preamble, and lists its files as a plain run would. `None` if
    /// it fails, or if the preamble has visibly changed its output.
    pub(in crate::compile) fn front_end(
        &self,
        role: Role,
        workspace: &Workspace<'_>,
        cc1: &Cc1,
        path: &Path,
    ) -> Option<(FrontEndRun, Ir<files::Bytes>)> {
        let mut pass = workspace.run(role, &self.used_by(cc1).front_end(path))?;
        let ir = Ir::open(path).filter(|_| pass.output.status.success())?;
        let leaks = |text| self.made.leaked_paths.iter().any(|name| contains(text, name));
        if leaks(ir.text())
            || leaks(&pass.output.stderr)
            || !self.displaced().iter().all(|order| ir.keeps(order, cc1.drops_unused()))
        {
            return None;
        }

        // Clang lists the preamble's files before the source, and in another order.
        let start = pass.prerequisites.iter().position(|name| headers::is_source(name, cc1))?;
        let count = pass.files.iter().position(|file| is_same(file, &cc1.source))?;
        let earlier = HashSet::<PathBuf>::from_iter(pass.files.drain(..count));
        pass.files.retain(|file| !earlier.contains(file) && !file.ends_with(HEADER_NAME));
        let (source, later) = pass.prerequisites[start..].split_first()?;
        let mut seen = HashSet::new();
        let all = [source].into_iter().chain(&self.made.prerequisites).chain(later);
        pass.prerequisites = all.filter(|name| seen.insert(*name)).cloned().collect();
        Some((pass, ir))
    }
}
