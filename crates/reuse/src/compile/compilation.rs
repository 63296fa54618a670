//! One cc1 command: its key, the files that it writes, and what its front end depends on.

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use cache::{Dependency, DependencyTracker, Key, Uncacheable};
use toolchain::arguments::{bytes_of, matches};
use toolchain::cc1::{Cc1, flags};

use super::front_end::FrontEndRun;
use super::headers::{self, Seen};
use crate::cached_job::{CachedJob, Resolved, Shared};
use crate::portable::Folders;

pub(crate) struct Compile {
    /// Without the depfile's options.
    pub(super) line: Cc1,
    depfile: Option<Depfile>,
    /// The source, unless an earlier job wrote it.
    pub(super) text: Option<Vec<u8>>,
}

/// The rule that the user asked for.
struct Depfile {
    path: PathBuf,
    targets: Vec<Vec<u8>>,
    has_phony_rules: bool,
    lists_system: bool,
}

impl Compile {
    pub(crate) fn new(call: &Resolved<'_>) -> Result<Self, Uncacheable> {
        let line = Cc1::parse(&call.words).ok_or_else(|| Uncacheable("it has no source".into()))?;
        line.check_repeatable().map_err(Uncacheable)?;
        let is_stream =
            |path: &&Path| *path == "-" || path.starts_with("/dev") || path.starts_with("/proc");
        if let Some(stream) = line.paths(&flags::SIDE_OUTPUTS).find(is_stream) {
            return Err(Uncacheable::about(stream, "is not a regular file"));
        }
        let depfile = line.paths(&["-dependency-file"]).last().map(|path| Depfile {
            path: path.into(),
            targets: line.values(&["-MT"]).map(|target| target.as_bytes().into()).collect(),
            has_phony_rules: line.has(&["-MP"]),
            lists_system: line.has(&["-sys-header-deps"]),
        });
        let is_made = call.inputs.contains(&line.source);
        if line.language() == "ir" && (!is_made || depfile.is_some()) {
            return Err(Uncacheable("its source is the user's IR".into()));
        }
        let text = (!is_made).then(|| headers::read_source(&line.source)).transpose()?;
        Ok(Self { line: line.without(&flags::DEPFILE), depfile, text })
    }

    pub(crate) fn key(&self, job: &CachedJob<'_>) -> Result<Key, Uncacheable> {
        let mut key =
            job.command_key("compile", &self.line.without(&flags::CURRENT_FOLDER).args())?;
        if !self.line.is_ordinary() {
            let stated = self.line.options().filter(|word| matches(word, &flags::CURRENT_FOLDER));
            for folder in stated.map(|word| word.as_bytes()).chain([bytes_of(&job.shared.folder)]) {
                key = key.with("the current folder", job.places.hide(folder));
            }
        }
        let text = cache::digest(self.text.as_deref().unwrap_or_default());
        let name = self.line.source.file_name().filter(|_| self.text.is_some()).unwrap_or_default();
        Ok(key
            .with("the choice of -MMD", [u8::from(self.lists_system())])
            .with(format!("'{}'", name.display()), text))
    }

    /// Whether it may be run in stages and with a preamble.
    pub(crate) fn is_incremental(&self, shared: &Shared) -> bool {
        let generates_code = self.line.has(&["-emit-obj", "-S"]) && !self.line.has(&["-emit-llvm"]);
        shared.is_incremental && generates_code && self.line.is_ordinary()
    }

    /// The checkout's folders, and then the toolchain's.
    pub(crate) fn folders(&self, shared: &Shared) -> Folders {
        let libraries = self.line.paths(&["-mlink-builtin-bitcode"]).filter_map(Path::parent);
        let checkout =
            shared.base.as_deref().into_iter().chain(self.line.mapped(&flags::PREFIX_MAPS));
        Folders::new(checkout.chain(self.line.paths(&flags::TOOLCHAIN_FOLDERS)).chain(libraries))
    }

    /// Pins the folders whose names may be in the output in a form that no search finds.
    fn pin_hidden_names(
        &self,
        job: &CachedJob<'_>,
        seen: [&Seen; 2],
        watch: &mut DependencyTracker,
    ) {
        let is_mapped =
            |file: &Path| self.line.mapped(&["-fmacro-prefix-map="]).any(|it| file.starts_with(it));
        let files = seen.iter().flat_map(|seen| &seen.files);
        let unmapped = Vec::from_iter(files.filter(|it| self.line.is_users(it) && !is_mapped(it)));
        // `__FILE__` can be measured or hashed. A toolchain only ever keeps it whole, for messages.
        let is_named = |folder: &Path| {
            seen.iter().any(|seen| seen.names_files)
                && unmapped.iter().any(|it| it.starts_with(folder))
        };
        let is_encoded = self.line.has(&flags::ENCODING_NAMES);
        job.folders.pin_where(watch, |folder| is_encoded || is_named(folder));
        // No map applies to a path in a macro.
        self.line.values(&["-D"]).for_each(|it| job.folders.pin_those_in(it.as_bytes(), watch));
    }

    /// What the key says about the source.
    pub(crate) fn source_fact(&self) -> Option<Dependency> {
        Some(Dependency::holds(&self.line.source, cache::digest(self.text.as_ref()?)))
    }

    pub(super) fn lists_system(&self) -> bool {
        self.depfile.as_ref().is_none_or(|depfile| depfile.lists_system)
    }

    /// All that it writes but the depfile.
    pub(crate) fn outputs(&self, call: &Resolved<'_>) -> Vec<PathBuf> {
        let named = self.line.paths(&["-o"]).chain(self.line.paths(&flags::SIDE_OUTPUTS));
        let mut seen = HashSet::<&Path>::from_iter(self.depfile.iter().map(|it| &*it.path));
        named
            .chain(call.outputs.iter().map(PathBuf::as_path))
            .filter(|path| seen.insert(path))
            .map(PathBuf::from)
            .collect()
    }

    pub(crate) fn write_depfile(&self, prerequisites: &[Vec<u8>]) -> Option<()> {
        let Some(Depfile { path, targets, has_phony_rules, .. }) = &self.depfile else {
            return Some(());
        };
        let mut rules = [targets.join(&b' '), prerequisites.join(&b' ')].join(&b": "[..]);
        for header in prerequisites
            .iter()
            .filter(|it| *has_phony_rules && !headers::is_source(it, &self.line))
        {
            rules.extend([b"\n", &header[..], b":"].concat());
        }
        rules.push(b'\n');
        std::fs::write(path, rules).ok()
    }

    pub(super) fn announce_searches(&self, watch: &mut DependencyTracker) {
        let folders = self.line.search_folders();
        let users = folders.iter().map(PathBuf::as_path).filter(|it| self.line.is_users(it));
        users.chain(self.line.source.parent()).for_each(|folder| watch.will_search(folder));
    }

    /// Notes what a front end depends on, which has run after a preamble that had seen `before`.
    pub(super) fn observe(
        &self,
        job: &CachedJob<'_>,
        pass: &FrontEndRun,
        before: &Seen,
        watch: &mut DependencyTracker,
    ) -> Result<Seen, Uncacheable> {
        if !pass.files.iter().any(|file| headers::is_same(file, &self.line.source)) {
            return Err(Uncacheable::about(&self.line.source, "is not in clang's depfile"));
        }
        if pass.reads_clock {
            return Err(headers::clock_read_by(&self.line.source));
        }
        self.observe_named(job, watch)?;
        let seen = headers::observe(job, &self.line, &pass.files, before, watch)?;
        self.pin_hidden_names(job, [&seen, before], watch);
        Ok(seen)
    }

    pub(super) fn observe_named(
        &self,
        job: &CachedJob<'_>,
        watch: &mut DependencyTracker,
    ) -> Result<(), Uncacheable> {
        job.observe_named(self.line.without(&flags::TEXT).options(), watch).map(drop)
    }
}
