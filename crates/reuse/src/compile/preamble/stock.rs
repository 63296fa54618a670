//! The stored preambles, as they apply to one source.

use std::path::{Path, PathBuf};

use cache::{Dependency, Stamp};
use foldhash::HashSet;
use toolchain::arguments::{bytes_of, path_of};

use super::audit::{Contents, Verdict};
use super::harm::any_text;
use super::late;
use super::made::Templates;
use super::outline::Outline;
use super::precompiled::Preamble;
use super::store::{Preambles, Stored};
use crate::compile::front_end::Workspace;
use crate::scan::has_word;

pub(super) struct Stock<'a> {
    pub(super) workspace: &'a Workspace<'a>,
    pub(super) outline: &'a Outline,
    pub(super) preambles: Preambles<'a>,
    /// What the headers after the preamble have allowed before.
    pub(super) templates: Templates,
}

impl Stock<'_> {
    pub(super) fn stored_at(&self, cut: usize) -> Option<Preamble> {
        let place = Some(&self.outline.cuts[cut]).filter(|it| !it.step.is_of_a_macro())?;
        let (Verdict::Sound(contents), deps) = self.preambles.verdict(&place.name)? else {
            return None;
        };
        let stored = self.preambles.stored(&contents, self.templates_for(&contents, &[]))?;
        self.fit(cut, &contents, stored, deps).ok()
    }

    /// `later` are headers that are expected after the preamble.
    pub(super) fn templates_for(&self, contents: &Contents, later: &[PathBuf]) -> Templates {
        let cc1 = self.workspace.cc1;
        let files = [std::slice::from_ref(&cc1.source), later].concat();
        let earlier = Vec::from_iter(contents.files.iter().map(|it| path_of(it).to_owned()));
        match late::declaration(&files, &earlier, &contents.lookups) {
            Some(_) => Templates::LeftToTheSource,
            None => self.templates,
        }
    }

    /// `audited` are the dependencies of the steps up to `cut`.
    pub(super) fn fit(
        &self,
        cut: usize,
        contents: &Contents,
        stored: Stored,
        audited: Vec<Dependency>,
    ) -> Result<Preamble, String> {
        let (made, path, mut deps) = match stored {
            Stored::Made(made, path, deps) => (*made, path, deps),
            Stored::Refused(reason) => return Err(reason),
        };
        if !self.may_end_at(cut, &made.summary.files) {
            return Err("it would end within a header that its own headers depend on".into());
        }
        // A preamble that was made from these very steps has their dependencies first.
        if !deps.starts_with(&audited) {
            deps.extend(audited);
        }
        let entered = self.outline.entered_at(cut).map(|file| file.path.clone()).collect();
        let lookups = contents.lookups.clone();
        Ok(Preamble { path, made, lookups, deps, entered, covered: self.covered(cut) })
    }

    /// A preamble has neither the guard nor the `#pragma once` of a header in which it ends. So its
    /// own `files` must not include that header or test its guard.
    pub(super) fn may_end_at(&self, cut: usize, files: &[PathBuf]) -> bool {
        let open = self.outline.open_at(cut);
        if open.is_empty() {
            return true;
        }
        let identity = |path: &Path| Stamp::of(path).map(|stamp| stamp.identity());
        let read = HashSet::from_iter(files.iter().map(|file| identity(file)));
        if open.iter().any(|(file, _)| read.contains(&identity(&file.path))) {
            return false;
        }
        let guards = Vec::from_iter(open.iter().filter_map(|(file, _)| file.guard.as_deref()));
        let names_one = |text: &[u8]| guards.iter().any(|guard| has_word(text, guard));
        let is_shared = HashSet::from_iter(&guards).len() < guards.len();
        guards.is_empty()
            || !(is_shared
                || open.iter().flat_map(|(_, steps)| steps).any(|step| names_one(&step.text))
                || self.workspace.cc1.paths(&["-D", "-U"]).any(|it| names_one(bytes_of(it)))
                || any_text(files, names_one))
    }

    fn covered(&self, cut: usize) -> String {
        let forced = self.workspace.cc1.paths(&["-include"]).map(bytes_of);
        let steps = self.outline.path_to(cut).into_iter().map(|at| &self.outline.cuts[at].step);
        let named = steps.filter_map(|step| Some(&step.header()?.name[..]));
        let names = forced.chain(named).map(|name| format!("'{}'", String::from_utf8_lossy(name)));
        Vec::from_iter(names).join(", ")
    }
}
