//! The places at which a source's preamble could end.
//!
//! There is one after each leading step of the source, and of the project's headers that those
//! steps include. Sources that reach a header through different headers of their own therefore
//! have a place in common.

use std::path::{Path, PathBuf};

use cache::Digest;
use foldhash::HashSet;
use toolchain::arguments::{bytes_of, path_of};
use toolchain::cc1::Cc1;

use super::directives::{Leading, Step};
use crate::compile::headers::{plain, read_source};
use crate::scan::Sought;

/// Headers are followed to this depth.
const DEEPEST: usize = 8;

pub(super) struct Outline {
    /// In the order in which the preprocessor passes them. The first has only clang's `-include`s.
    pub(super) cuts: Vec<Cut>,
    /// The source, and then the headers that were followed.
    files: Vec<File>,
    /// How the source goes on after its last step.
    pub(super) next: String,
}

/// A place after a step.
#[derive(Default)]
pub(super) struct Cut {
    pub(super) step: Step,
    /// Stands for all steps up to here, whichever files they are in.
    pub(super) name: Digest,
    /// The last cut before the step. Those between it and this one are within the step's header.
    pub(super) before: usize,
    /// The cut after the previous step of a preamble that ends here.
    previous: usize,
    /// The file that has the step.
    file: usize,
    /// The size of the step's header, if that was followed.
    pub(super) header_size: Option<usize>,
}

pub(super) struct File {
    /// As clang spells it.
    pub(super) path: PathBuf,
    pub(super) guard: Option<String>,
    /// The file that includes it, and the name that it does so by.
    pub(super) includer: Option<(usize, Sought)>,
}

impl File {
    /// Clang puts this text before a quoted name, so it is part of `__FILE__`.
    pub(super) fn dir(&self) -> &[u8] {
        let path = bytes_of(&self.path);
        memchr::memrchr(b'/', path).map_or(b"./", |at| &path[..=at])
    }

    pub(super) fn beside(&self, name: &[u8]) -> PathBuf {
        let dir = if name.starts_with(b"/") { b"" } else { self.dir() };
        path_of(&[dir, name].concat()).into()
    }
}

impl Outline {
    pub(super) fn new(cc1: &Cc1, text: &[u8]) -> Self {
        let source = File { path: cc1.source.clone(), guard: None, includer: None };
        let Leading { steps, next, .. } = Leading::of_source(text);
        let outline = Self { cuts: vec![Cut::default()], files: vec![source], next };
        let mut walk = Walk { cc1, outline, seen: HashSet::from_iter([plain(&cc1.source)]) };
        walk.add(0, steps, 0, 0);
        walk.outline
    }

    /// The cuts after each step of the preamble that ends at `cut`, beginning with the first cut.
    pub(super) fn path_to(&self, cut: usize) -> Vec<usize> {
        let previous = |&at: &usize| (at > 0).then(|| self.cuts[at].previous);
        let mut path = Vec::from_iter(std::iter::successors(Some(cut), previous));
        path.reverse();
        path
    }

    pub(super) fn file_of(&self, cut: usize) -> &File {
        &self.files[self.cuts[cut].file]
    }

    /// The source and the headers that are open at `cut`, from the outside in, each with its steps
    /// so far.
    pub(super) fn open_at(&self, cut: usize) -> Vec<(&File, Vec<&Step>)> {
        let includer = |&file: &usize| Some(self.files[file].includer.as_ref()?.0);
        let path = Vec::from_iter(self.path_to(cut).into_iter().skip(1).map(|at| &self.cuts[at]));
        let steps_of = |file| path.iter().filter(move |it| it.file == file).map(|it| &it.step);
        let files = std::iter::successors(Some(self.cuts[cut].file), includer);
        let mut open = Vec::from_iter(files.map(|it| (&self.files[it], steps_of(it).collect())));
        open.reverse();
        open
    }

    /// The headers that are open at `cut`.
    pub(super) fn entered_at(&self, cut: usize) -> impl Iterator<Item = &File> {
        self.open_at(cut).into_iter().skip(1).map(|(file, _)| file)
    }
}

struct Walk<'a> {
    cc1: &'a Cc1,
    outline: Outline,
    seen: HashSet<PathBuf>,
}

impl Walk<'_> {
    fn add(&mut self, file: usize, steps: Vec<Step>, mut previous: usize, depth: usize) {
        for step in steps {
            let before = self.outline.cuts.len() - 1;
            let header = step.header().filter(|_| depth < DEEPEST);
            let header_size = header.and_then(|name| self.follow(file, name, previous, depth));
            let dir = self.dir_of(&step, &self.outline.files[file]);
            let name = cache::digest(
                &[&self.outline.cuts[previous].name, dir, b"\0", &step.text].concat(),
            );
            self.outline.cuts.push(Cut { step, name, before, previous, file, header_size });
            previous = self.outline.cuts.len() - 1;
        }
    }

    /// The directory of `file`, if the step might mean something else in another.
    fn dir_of<'f>(&self, step: &Step, file: &'f File) -> &'f [u8] {
        let is_local = match step.header() {
            Some(header) => header.is_quoted && file.beside(&header.name).is_file(),
            None => !step.is_of_a_macro(),
        };
        if is_local { file.dir() } else { b"" }
    }

    /// Adds the cuts within a header, and returns its size.
    fn follow(
        &mut self,
        from: usize,
        name: &Sought,
        previous: usize,
        depth: usize,
    ) -> Option<usize> {
        let path = self.find(&self.outline.files[from], name)?;
        let text = self.seen.insert(plain(&path)).then(|| read_source(&path))?.ok()?;
        let Leading { steps, guard, .. } = Leading::of_header(&text);
        self.outline.files.push(File { path, guard, includer: Some((from, name.clone())) });
        self.add(self.outline.files.len() - 1, steps, previous, depth + 1);
        Some(text.len())
    }

    /// Where a header is, unless it is the system's. A compilation shows whether clang agrees.
    fn find(&self, includer: &File, Sought { name, is_quoted }: &Sought) -> Option<PathBuf> {
        let quoted_dirs = self.cc1.paths(&["-iquote"]).filter(|_| *is_quoted);
        let dirs = quoted_dirs.chain(self.cc1.paths(&["-I"]));
        let beside = is_quoted.then(|| includer.beside(name));
        let mut paths = beside.into_iter().chain(dirs.map(|dir: &Path| dir.join(path_of(name))));
        paths.find(|path| path.is_file())
    }
}
