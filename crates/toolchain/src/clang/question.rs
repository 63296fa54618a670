//! The commands that we ask clang about.

use std::ffi::OsString;

use options::{Flag, Opt, Scope};
use target::{Isa, Model, Target};

use crate::install::Kits;
use crate::{Build, vendor};

/// A clang command with `-###`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Question {
    pub(super) words: Vec<OsString>,
    pub(super) targets: Vec<Target>,
}

impl Question {
    pub(crate) fn new(build: &Build<'_>) -> Self {
        let mut words = build.compiler.command(build.request);
        words.push("-###".into());
        // Clang would decide by its own standard error, which is our pipe.
        let is_automatic = build.request.value(Opt::Colours).is_none_or(|when| when == "auto");
        words.extend((build.has_colours && is_automatic).then(|| "-fcolor-diagnostics".into()));
        Self { words, targets: Vec::new() }
    }

    /// Adds words that are the user's, or that clang always uses.
    pub(crate) fn add(&mut self, words: impl IntoIterator<Item = impl Into<OsString>>) {
        self.words.extend(words.into_iter().map(Into::into));
    }

    /// Adds words of our own, about which the user must hear no warning.
    pub(crate) fn add_quietly(&mut self, words: impl IntoIterator<Item = OsString>) {
        self.add(["--start-no-unused-arguments"]);
        self.add(words);
        self.add(["--end-no-unused-arguments"]);
    }

    /// States the model and its targets, and what each target's toolchain has decided. This comes
    /// before the user's flags, so that those win.
    pub(crate) fn add_targets(
        &mut self,
        build: &Build<'_>,
        kits: &Kits,
        model: Model,
        targets: &[Target],
    ) {
        let mut names: Vec<String> = targets.iter().map(Target::dpcpp_name).collect();
        names.dedup();
        let names = names.join(",");
        let mut words: Vec<OsString> = match model {
            Model::OpenMp => [format!("-fopenmp-targets={names}").into()]
                .into_iter()
                .chain(kits.openmp.header_flag())
                .collect(),
            Model::Sycl if build.request.is_upstream_sycl => vec!["-fsycl".into()],
            Model::Sycl => vec!["-fsycl".into(), format!("-fsycl-targets={names}").into()],
            Model::Cuda => Vec::new(),
            Model::Hip => kits.rocm.hip_flag().into_iter().collect(),
        };
        for target in targets {
            words.extend(naming_of_processor(model, target).into_iter().map(OsString::from));
            words.extend(vendor::compile_flags(build, kits, model, target));
        }
        self.add_quietly(words);
        self.targets = targets.to_vec();
    }

    /// Adds one of the user's flags, if it applies to `subject`: one target, or else the host.
    pub(crate) fn add_flag(&mut self, flag: &Flag, subject: Option<&Target>) {
        let has_gpus = self.targets.iter().any(|target| target.triple().isa() != Isa::Cpu);
        match subject {
            _ if flag.opt == Opt::Colours && flag.value == "auto" => {}
            Some(target) if !flag.scope.covers(target) => {}
            None if !matches!(flag.scope, Scope::Everywhere | Scope::Host) => {}
            // A GPU's toolchain would refuse it, even in a question about the host.
            _ if flag.opt == Opt::HostCodegen && has_gpus => {
                self.add([OsString::from("-Xarch_host"), flag.words[0].clone()])
            }
            _ => self.add(&flag.words),
        }
    }
}

fn naming_of_processor(model: Model, target: &Target) -> Vec<String> {
    let triple = target.triple();
    let Some(processor) = target.processor() else { return Vec::new() };
    let arch = format!("--offload-arch={processor}");
    match model {
        Model::Hip | Model::Cuda => vec![arch],
        Model::OpenMp => vec![format!("-Xopenmp-target={triple}"), arch],
        Model::Sycl if processor.is_device_list() => {
            vec![format!("-Xsycl-target-backend={triple}"), format!("-device {processor}")]
        }
        // The target's name has said it.
        Model::Sycl if triple.isa() == Isa::Spir => Vec::new(),
        Model::Sycl => vec![format!("-Xsycl-target-backend={triple}"), arch],
    }
}

/// Names a question within its batch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct QuestionId(pub(super) usize);

/// Questions that are asked together, each distinct one once.
#[derive(Debug, Default)]
pub(crate) struct Questions(pub(super) Vec<Question>);

impl Questions {
    pub(crate) fn add(&mut self, question: Question) -> QuestionId {
        QuestionId(self.0.iter().position(|known| *known == question).unwrap_or_else(|| {
            self.0.push(question);
            self.0.len() - 1
        }))
    }
}
