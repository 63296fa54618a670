//! Binds each processor to its triple.
//!
//! A processor goes to the triple that its flag names, or else to the triple of its own vendor.
//! Position on the command line decides only what `--no-offload-arch=` removes.

use std::collections::BTreeSet;

use target::{Isa, Model, Processor, Target, Triple};

use crate::Error;
use crate::declared::Declared;

const NATIVE: &str = "native";
const DEFAULT_CUDA_PROCESSOR: &str = "sm_52";
const DEFAULT_HIP_PROCESSOR: &str = "gfx906";
const HIP_SPIRV_PROCESSOR: &str = "amdgcnspirv";
pub(crate) const DEFAULT_SYCL_TRIPLE: &str = "spir64";
const DEFAULT_SYCL_NVPTX_PROCESSOR: &str = "sm_50";

/// What parsing needs to know about the compiler and the machine. The default knows nothing, which
/// is enough to print the phases.
#[derive(Default, Clone, Copy)]
pub struct SystemInfo<'a> {
    /// The release of the compiler.
    pub llvm_major: Option<u32>,
    /// Whether the compiler is upstream's clang, and not DPC++.
    pub is_upstream: bool,
    /// Detects the machine's GPUs. It starts a process, so it is called only when needed.
    pub gpus: Option<&'a dyn Fn() -> Vec<Processor>>,
}

/// One flag that chooses processors.
#[derive(Clone)]
pub(crate) struct Choice {
    pub(crate) verb: Verb,
    /// The flag's value: a comma list.
    pub(crate) list: String,
    /// The only triple that it applies to, if an option such as `-Xopenmp-target=` named one.
    pub(crate) triple: Option<Triple>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verb {
    Add,
    Remove,
    /// `-march=`, which replaces whatever else was chosen for its triple.
    Override,
    /// `-device`, whose list is one name for `ocloc`.
    Devices,
}

pub(crate) fn triples_option(model: Model) -> &'static str {
    match model {
        Model::OpenMp => "-fopenmp-targets=",
        Model::Sycl => "-fsycl-targets=",
        Model::Hip | Model::Cuda => "--offload-targets=",
    }
}

/// The targets of `model`, given the triples that were declared for it (perhaps none).
/// Defaults apply only if there is something to compile; a link takes its targets from its objects.
pub(crate) fn select(
    model: Model,
    declared: &[Declared],
    choices: &[Choice],
    compiles: bool,
    system: SystemInfo<'_>,
    warnings: &mut Vec<String>,
) -> Result<Vec<Target>, Error> {
    let selector = Selector { model, declared, system };
    let aliased = declared.iter().filter_map(|declared| match declared {
        Declared::Target(target) => Some(target.clone()),
        Declared::Triple(_) => None,
    });
    let mut chosen: BTreeSet<Target> = aliased.collect();
    for choice in choices.iter().filter(|choice| choice.verb != Verb::Override) {
        selector.apply(choice, &mut chosen)?;
    }
    selector.apply_overrides(choices, &mut chosen, warnings)?;
    check_conflicts(&chosen)?;

    let finds_no_gpu = |choice: &Choice| {
        choice.verb != Verb::Remove
            && choice.list.split(',').any(|it| it == NATIVE)
            && selector.native(choice.triple.as_ref()).is_empty()
    };
    if compiles && choices.iter().any(finds_no_gpu) {
        if chosen.is_empty() {
            return Err(Error::NoGpu);
        }
        warnings.push("'native' found no GPU, so only the other processors are built".into());
    }

    let mut targets: Vec<Target> = chosen.into_iter().collect();
    if compiles {
        selector.add_defaults(&mut targets)?;
    }
    if let Some(target) = targets.iter().find(|target| !can_offload(model, target)) {
        return Err(Error::WrongModel { model, triple: target.triple().clone() });
    }
    targets.sort();
    match model {
        Model::OpenMp | Model::Cuda => {}
        Model::Hip => targets.sort_by(|a, b| a.processor().cmp(&b.processor())),
        // DPC++ keeps the triples in the user's order.
        Model::Sycl => targets
            .sort_by_key(|target| declared.iter().position(|it| it.triple() == target.triple())),
    }
    Ok(targets)
}

struct Selector<'a> {
    model: Model,
    declared: &'a [Declared],
    system: SystemInfo<'a>,
}

impl Selector<'_> {
    fn apply(&self, choice: &Choice, chosen: &mut BTreeSet<Target>) -> Result<(), Error> {
        if let (Verb::Devices, Some(triple)) = (choice.verb, &choice.triple) {
            // As for `ocloc`, the last one counts.
            chosen.retain(|target| !target.processor().is_some_and(Processor::is_device_list));
            chosen
                .insert(Target::new(triple.clone(), Some(Processor::intel_devices(&choice.list)))?);
            return Ok(());
        }
        for name in choice.list.split(',').map(str::trim) {
            if name == NATIVE {
                let native = self.native(choice.triple.as_ref());
                chosen.retain(|target| !native.contains(target));
                chosen.extend(native.into_iter().filter(|_| choice.verb == Verb::Add));
                continue;
            }
            if choice.verb == Verb::Add {
                chosen.insert(self.bind(name, choice.triple.as_ref())?);
                continue;
            }
            let unwanted: Option<Processor> = (name != "all").then(|| name.parse()).transpose()?;
            chosen.retain(|target| {
                choice.triple.as_ref().is_some_and(|triple| triple != target.triple())
                    || unwanted.as_ref().is_some_and(|it| Some(it) != target.processor())
            });
        }
        Ok(())
    }

    fn apply_overrides(
        &self,
        choices: &[Choice],
        chosen: &mut BTreeSet<Target>,
        warnings: &mut Vec<String>,
    ) -> Result<(), Error> {
        let mut winners: Vec<Target> = Vec::new();
        for choice in choices.iter().filter(|choice| choice.verb == Verb::Override) {
            if choice.list.contains(',') {
                return Err(Error::MarchList(choice.list.clone()));
            }
            let target = match &*choice.list {
                NATIVE => {
                    self.native(choice.triple.as_ref()).into_iter().next().ok_or(Error::NoGpu)?
                }
                name => self.bind(name, choice.triple.as_ref())?,
            };
            winners.retain(|earlier| earlier.triple() != target.triple());
            winners.push(target.clone());
            chosen.insert(target);
        }
        for winner in winners {
            let losers: Vec<Target> = chosen
                .extract_if(.., |target| target.triple() == winner.triple() && *target != winner)
                .collect();
            if !losers.is_empty() {
                let losers = losers.iter().map(Target::short_name).collect::<Vec<_>>().join(",");
                let winner = winner.short_name();
                warnings.push(format!(
                    "'-march={winner}' overrides '{losers}', which will not be built; \
                     to build them all, use '--offload-arch={losers},{winner}'"
                ));
            }
        }
        Ok(())
    }

    /// The machine's GPUs that are valid for the model and its triples.
    fn native(&self, only_triple: Option<&Triple>) -> Vec<Target> {
        let gpus = self.system.gpus.map(|detect| detect()).unwrap_or_default();
        gpus.iter().filter_map(|gpu| self.bind(gpu.id(), only_triple).ok()).collect()
    }

    fn bind(&self, name: &str, only_triple: Option<&Triple>) -> Result<Target, Error> {
        let processor: Processor = name.parse()?;
        match (self.model, processor.triple().isa() == Isa::Nvptx) {
            (model @ Model::Hip, true) => {
                return Err(Error::NotForModel { processor, model, example: "gfx90a" });
            }
            (model @ Model::Cuda, false) => {
                return Err(Error::NotForModel { processor, model, example: "sm_80" });
            }
            _ => {}
        }
        let own =
            self.declared.iter().map(Declared::triple).find(|triple| processor.belongs_to(triple));
        let triple = match only_triple.or(own) {
            Some(triple) => triple.clone(),
            None if self.declared.is_empty() => processor.triple(),
            None => {
                return Err(Error::NoTripleFor { processor, option: triples_option(self.model) });
            }
        };
        Ok(Target::new(triple, Some(processor))?)
    }

    fn add_defaults(&self, targets: &mut Vec<Target>) -> Result<(), Error> {
        for declared in self.declared {
            let Declared::Triple(triple) = declared else { continue };
            let is_open =
                |targets: &[Target]| targets.iter().all(|it| it.dpcpp_name() != triple.as_str());
            if self.model == Model::OpenMp
                && matches!(triple.isa(), Isa::Amdgcn | Isa::Nvptx)
                && is_open(targets)
            {
                targets.extend(self.native(Some(triple)).into_iter().take(1));
            }
            if is_open(targets) {
                let name = match (self.model, triple.isa()) {
                    (Model::Sycl, Isa::Nvptx) => Some(DEFAULT_SYCL_NVPTX_PROCESSOR),
                    (Model::Hip | Model::Cuda, Isa::Nvptx) => Some(DEFAULT_CUDA_PROCESSOR),
                    (Model::Hip | Model::Cuda, Isa::Amdgcn) => Some(DEFAULT_HIP_PROCESSOR),
                    (Model::Hip, Isa::Spir) => Some(HIP_SPIRV_PROCESSOR),
                    _ => None,
                };
                let processor = name.map(str::parse).transpose()?;
                targets.push(Target::new(triple.clone(), processor)?);
            }
        }
        if targets.is_empty() {
            targets.push(match self.model {
                Model::Hip => self.bind(DEFAULT_HIP_PROCESSOR, None)?,
                Model::Cuda => self.bind(DEFAULT_CUDA_PROCESSOR, None)?,
                Model::Sycl => Target::new(Triple::new(DEFAULT_SYCL_TRIPLE), None)?,
                Model::OpenMp => return Err(Error::NothingLeft),
            });
        }
        Ok(())
    }
}

fn can_offload(model: Model, target: &Target) -> bool {
    let triple = target.triple();
    match triple.isa() {
        Isa::Amdgcn => model != Model::Cuda,
        Isa::Nvptx => model != Model::Hip,
        Isa::Spir if model == Model::Cuda => false,
        Isa::Spir if triple.arch() != "spirv64" => model == Model::Sycl,
        Isa::Spir => (model == Model::Hip) == target.processor().is_some(),
        Isa::Cpu => model == Model::OpenMp,
    }
}

fn check_conflicts(targets: &BTreeSet<Target>) -> Result<(), Error> {
    let processors: Vec<&Processor> = targets.iter().filter_map(Target::processor).collect();
    for (index, first) in processors.iter().enumerate() {
        if let Some(second) = processors[index..].iter().find(|it| it.conflicts_with(first)) {
            return Err(Error::ConflictingIds((*first).clone(), (*second).clone()));
        }
    }
    Ok(())
}
