//! Precompiles a preamble, and probes it.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Output;

use files::Bytes;
use ir::{Module, mangled};
use job::Role;
use toolchain::arguments::{bytes_of, contains, path_of};
use toolchain::cc1::Cc1;

use super::audit::Contents;
use super::made::{Made, Templates};
use super::precompiled::{Precompiled, without_stand_ins};
use super::stand_ins::{self, StandIns};
use crate::compile::front_end::Workspace;
use crate::compile::headers::{Scanned, plain};
use crate::contents;

/// Definitions that depend on the state in which the headers leave the compiler. OpenMP needs
/// them to be in a file that has an inode.
const PROBE: &str = "
#line 1 \"/dev/null\"
#if defined(__HIP__) || defined(__CUDA__)
#define OFFLOAD_ON_DEVICE __attribute__((device))
#else
#define OFFLOAD_ON_DEVICE
#endif
#pragma omp declare target
OFFLOAD_ON_DEVICE float offload_function(float offload_x) { return offload_x * offload_x + 1; }
OFFLOAD_ON_DEVICE struct offload_padded { char offload_a; double offload_b; } offload_zero;
OFFLOAD_ON_DEVICE int offload_count = __COUNTER__;
#pragma omp end declare target
";

/// The host's IR is another source's, and the device libraries only take time.
const NOT_FOR_THE_PROBE: [&str; 2] = ["-fopenmp-host-ir-file-path", "-mlink-builtin-bitcode"];

/// A template must not be instantiated yet if it deletes an object whose class the source defines.
const INSTANTIATING: [&str; 2] = ["-fpch-instantiate-templates", "-Werror=delete-incomplete"];

const SIGKILL: i32 = 9;

pub(super) enum Failure {
    /// It would fail again, for this reason.
    Lasting(String),
    /// Likewise, unless it leaves the templates to the source.
    OfTemplates(String),
    Interrupted,
}

pub(super) struct Making<'a> {
    pub(super) stand_ins: StandIns,
    pub(super) contents: &'a Contents,
    pub(super) workspace: &'a Workspace<'a>,
}

impl Making<'_> {
    pub(super) fn run(&self, templates: Templates) -> Result<Made, Failure> {
        let path = self.workspace.path("preamble.pch");
        let made = match self.attempt(&path, templates) {
            Err(Failure::OfTemplates(_)) if templates == Templates::Instantiated => {
                self.attempt(&path, Templates::LeftToTheSource)
            }
            made => made,
        };
        fs::remove_file(path).ok();
        made
    }

    fn attempt(&self, path: &Path, templates: Templates) -> Result<Made, Failure> {
        let workspace = self.workspace;
        let cc1 = workspace.of_any_source().doing(&["-emit-pch", "-fno-pch-timestamp"], path);
        let cc1 = cc1.open_to_warnings();
        let cc1 = if templates == Templates::Instantiated { cc1.with(&INSTANTIATING) } else { cc1 };
        let cc1 = self.stand_ins.compiled_by(&cc1, workspace).ok_or(Failure::Interrupted)?;
        let mut pass = workspace.run(Role::Preamble, &cc1).ok_or(Failure::Interrupted)?;
        self.judge(&pass.output, "its headers do not compile alone")?;
        stand_ins::admit(&mut pass).map_err(|reason| Failure::Lasting(reason.0))?;
        // The audit has found the dependencies, unless a header has come and gone since.
        let audited = HashSet::<&PathBuf>::from_iter(&self.contents.summary.files);
        if !pass.files.iter().all(|file| audited.contains(file)) {
            return Err(Failure::Interrupted);
        }
        let warnings = without_stand_ins(&pass.output.stderr);
        let mut made = Made {
            blob: Default::default(),
            summary: Scanned { files: pass.files, ..*self.contents.summary.clone() },
            stand_ins: self.stand_ins.clone(),
            prerequisites: pass.prerequisites,
            warnings: if stand_ins::is_named_in(&warnings) { Vec::new() } else { warnings },
            renamings: renamings(&self.contents.files, &workspace.current_dirs())?,
            unpopped: self.contents.unpopped.clone(),
            templates,
            host_uses: Vec::new(),
            initializers: Vec::new(),
        };
        self.probe(path, &mut made)?;
        let store = workspace.job.shared.cache.store();
        made.blob = store.put_blob(path).map_err(|_| Failure::Interrupted)?;
        Ok(made)
    }

    /// Compiles [`PROBE`] with the preamble and without it, and learns what must be restored for
    /// the two to mean the same.
    fn probe(&self, path: &Path, made: &mut Made) -> Result<(), Failure> {
        let workspace = self.workspace;
        let source = [self.stand_ins.source(), PROBE.as_bytes()].concat();
        let cc1 = workspace.cc1.without(&NOT_FOR_THE_PROBE).with(&["-w"]);
        let cc1 = self.stand_ins.after("probe", source).compiled_by(&cc1, workspace);
        let cc1 = cc1.ok_or(Failure::Interrupted)?;
        let try_out = |made: &Made, name| {
            let cc1 = Precompiled { path, made }.used_by(&cc1, &[], workspace);
            self.front_end(&cc1.ok_or(Failure::Interrupted)?, name)
        };

        let trial = try_out(made, "trial.ll")?;
        let module = Module::parse(&trial);
        // They would be initialized before the source's inline variables, and not after them.
        let is_instance = |symbol: &String| mangled::spelled(symbol).contains('<');
        let is_instantiated = made.templates == Templates::Instantiated;
        if is_instantiated && module.separately_initialized().iter().any(is_instance) {
            return Err(Failure::OfTemplates("its templates have initializers".into()));
        }
        // The plain compilation costs nearly as much as the preamble. Without state to compare, it
        // shows the host only the order. A device also learns from it what the host's code uses, and
        // what it should not have: a preamble can give an OpenMP device the host's virtual tables.
        let is_in_doubt =
            workspace.is_for_a_device() && (cc1.is_for_kernels() || !has_only_data(&module));
        if !(is_in_doubt || self.contents.leaves_state)
            && let Some(order) = self.order_of_initializers(&module, &cc1)
        {
            made.initializers = order;
            return Ok(());
        }
        let mut compare = |plain: &Cc1| {
            let plain = self.front_end(plain, "probe.ll")?;
            let plain = Module::parse(&plain);
            made.initializers = identities(&plain);
            made.host_uses = match workspace.is_for_a_device() {
                true => Vec::from_iter(&plain.kept_variables() - &module.kept_variables()),
                false => module.doubtful_shadows(cc1.has(&["-fgpu-rdc"])),
            };
            let restored = (!made.host_uses.is_empty()).then(|| try_out(made, "restored.ll"));
            let restored = restored.transpose()?;
            let trial = restored.as_ref().unwrap_or(&trial);
            let mended = Module::parse(trial).reordered(&made.initializers);
            let trial = Module::parse(mended.as_deref().unwrap_or(trial));
            let Some(symbol) = plain.differences(&trial).pop_first() else { return Ok(()) };
            let reason =
                format!("precompiling its headers would change '{}'", mangled::spelled(&symbol));
            Err(Failure::OfTemplates(reason))
        };
        // It is quicker not to parse templates that nothing uses. That finds names later than it
        // should, so only a plain compilation can fail the preamble.
        match compare(&cc1.clone().with(&["-fdelayed-template-parsing"])) {
            Err(Failure::Lasting(_) | Failure::OfTemplates(_)) => compare(&cc1),
            verdict => verdict,
        }
    }

    /// The true order of a trial's initializers, if the headers show it without their functions' bodies.
    fn order_of_initializers(&self, trial: &Module<'_>, probe: &Cc1) -> Option<Vec<String>> {
        let listed = identities(trial);
        if trial.has_ordered_assembly() || listed.len() < 2 {
            return (!trial.has_ordered_assembly()).then_some(listed);
        }
        let outline = self.front_end(&probe.clone().with(&["-skip-function-bodies"]), "order.ll");
        let order = identities(&Module::parse(&outline.ok()?));
        let is_complete = BTreeSet::from_iter(&order) == BTreeSet::from_iter(&listed);
        (is_complete && order.len() == listed.len()).then_some(order)
    }

    fn front_end(&self, cc1: &Cc1, name: &str) -> Result<Bytes, Failure> {
        let path = self.workspace.path(name);
        let run = self.workspace.run_plainly(Role::Probe, &cc1.front_end(&path));
        self.judge(&run.ok_or(Failure::Interrupted)?.0, "its headers fail a trial")?;
        contents::map(&path).map_err(|_| Failure::Interrupted)
    }

    fn judge(&self, output: &Output, reason: &str) -> Result<(), Failure> {
        match output.status {
            status if status.success() => Ok(()),
            status if status.signal() == Some(SIGKILL) => Err(Failure::Interrupted),
            _ if self.workspace.is_cancelled() => Err(Failure::Interrupted),
            _ if contains(&output.stderr, "instantiation") => {
                Err(Failure::OfTemplates(reason.into()))
            }
            _ => Err(Failure::Lasting(reason.into())),
        }
    }
}

/// Whether the headers give a trial nothing but the program's own variables, which refer to no code.
fn has_only_data(trial: &Module<'_>) -> bool {
    let is_the_probes =
        |name: String| ["offload_function", "_Z16offload_functionf"].contains(&&*name);
    trial.functions().all(is_the_probes)
        // Virtual tables and type information have such names.
        && !trial.symbols().any(|name| name.starts_with("_ZT"))
        && !trial.needs_other_functions()
        && trial.undefined_variables().next().is_none()
}

fn identities(module: &Module<'_>) -> Vec<String> {
    module.initializers().into_iter().map(|it| it.identity).collect()
}

/// A precompiled header has absolute paths. Returns each one that differs from the path by which
/// the header was found, with that path.
fn renamings(files: &[Vec<u8>], dirs: &BTreeSet<PathBuf>) -> Result<Vec<[Vec<u8>; 2]>, Failure> {
    let mut pairs = BTreeSet::new();
    for (file, dir) in files.iter().flat_map(|file| dirs.iter().map(move |dir| (file, dir))) {
        let absolute = bytes_of(&plain(&dir.join(path_of(file)))).to_vec();
        match absolute == *file {
            true => {}
            false if absolute.contains(&b'=') => {
                let file = path_of(file).display();
                let reason =
                    format!("the full path of '{file}' has '=' in it; name it by that path");
                return Err(Failure::Lasting(reason));
            }
            false => _ = pairs.insert([absolute, file.clone()]),
        }
    }
    Ok(pairs.into_iter().collect())
}
