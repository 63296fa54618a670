//! Plans a command without running a job, and writes the plan as text.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Output;

use exec::{Arg, File, FileId};
use graph::Graph;
use job::{Job, Plan, Tool};
use link::Scanner;
use options::{Personality, SystemInfo};

use super::machine::Machine;
use super::recording::{ROOT, Recording};
use super::released;
use crate::{Build, Compiler, Driver, Planner};

/// Their values tell one compilation from another, so a snapshot always shows them.
const TELLING_OPTIONS: [&str; 3] = ["-triple", "-target-cpu", "-x"];

const SOURCES_AND_SDKS: &str = "
    tmp/.keep work/k.hip work/k.cu work/k.cpp work/main.c
    sdk/cuda-toolkit/bin/ptxas sdk/cuda-toolkit/bin/nvlink sdk/cuda-toolkit/include/cuda.h
    sdk/cuda-toolkit/lib64/libcudart.so sdk/cuda-toolkit/nvvm/libdevice/libdevice.10.bc
    sdk/ocloc/usr/bin/ocloc";
const HIP: &str = "include/hip/hip_runtime.h lib/x86_64-linux-gnu/libamdhip64.so";
const LLVM: &str =
    "bin/clang bin/ld.lld bin/llc bin/llvm-link bin/opt lib/libomp.so lib/libomptarget.so";
const GPU_RUNTIMES_OF_19: &str =
    "lib/libomptarget-amdgpu-gfx90a.bc lib/libomptarget-nvptx-sm_80.bc";
const GPU_RUNTIMES: &str =
    "lib/amdgcn-amd-amdhsa/libomptarget-amdgpu.bc lib/nvptx64-nvidia-cuda/libomptarget-nvptx.bc";
const DPCPP: &str = "bin/compiler/clang bin/compiler/sycl-post-link lib/libsycl.so";

/// Compares the plans of `commands` with the snapshot `name`. The compiler is below `prefix`.
pub(super) fn check(name: &str, prefix: &str, major: u32, commands: &[&[&str]]) {
    let is_dpcpp = prefix.ends_with("dpcpp");
    let below = |prefix: &str, files: &str| {
        Vec::from_iter(files.split_whitespace().map(|file| format!("./{prefix}/{file}")))
    };
    let own = below(prefix, if is_dpcpp { DPCPP } else { LLVM });
    let mut machine = Machine::with(
        &[
            &own[..],
            &below(prefix, &format!("lib/clang/{major}/include/omp.h")),
            &below(prefix, if major == 19 { GPU_RUNTIMES_OF_19 } else { GPU_RUNTIMES }),
            &below("", SOURCES_AND_SDKS),
            &below(if prefix.starts_with("usr") { "usr" } else { "sdk/hip/usr" }, HIP),
            &below("sdk/rocm-device-libs", "lib/amdgcn/bitcode/ocml.bc"),
        ]
        .concat(),
    );
    machine.set("OFFLOAD_CLANG", &own[0][2..]);
    machine.set("CUDA_PATH", "sdk/cuda-toolkit");

    let data = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests");
    let mut recording = Recording::open(data.join(format!("recordings/{name}.txt")), &machine);
    let mut text = String::new();
    for command in commands.concat() {
        let scratch = machine.path("tmp");
        let mut dry_run = DryRun {
            scratch,
            recording: &mut recording,
            text: String::new(),
            from_clang: HashSet::new(),
            temporaries: Vec::new(),
            root: machine.root(),
        };
        plan(command, major, &machine, &mut dry_run);
        writeln!(text, "$ {command}\n{}", dry_run.text).unwrap();
    }
    recording.save();
    expect_test::expect_file![data.join(format!("snapshots/{name}.txt"))].assert_eq(&text);
}

fn plan(command: &str, major: u32, machine: &Machine, dry_run: &mut DryRun<'_, '_>) {
    let environment = &machine.environment;
    // The default ID of a translation unit depends on the current directory.
    let args = Vec::from_iter(format!("-cuid=1 {command}").split(' ').map(OsString::from));
    let outline = options::outline(Personality::C, &args).unwrap();
    let compiler = &Compiler::find(&outline, environment, false).unwrap();
    let system =
        SystemInfo { llvm_major: Some(major), is_upstream: !compiler.is_dpcpp(), gpus: None };
    let request = &options::parse_with(Personality::C, &args, system).unwrap();
    let graph = &Graph::build(request).unwrap();
    let build = Build { request, graph, compiler, environment, stdin: &[], has_colours: false };
    let (scanner, mut plan) = (&mut Scanner::default(), Plan::default());
    let planner = Planner::start(&build, scanner, &mut plan, dry_run).expect(command);
    planner.dry_run(&mut plan, dry_run, DryRun::show).expect(command);
    let labels = Vec::from_iter(plan.jobs().iter().map(|job| job.label.clone()));
    assert_eq!(released::labels(&build, dry_run), labels);
}

pub(super) struct DryRun<'a, 'm> {
    pub(super) scratch: PathBuf,
    root: &'m str,
    recording: &'a mut Recording<'m>,
    text: String,
    /// The arguments that clang has printed.
    from_clang: HashSet<String>,
    /// In the order in which the snapshot first names them.
    temporaries: Vec<FileId>,
}

impl DryRun<'_, '_> {
    pub(super) fn reply(&mut self, query: &[OsString]) -> Output {
        let output = self.recording.reply(query);
        self.from_clang
            .extend(str::from_utf8(&output.stderr).unwrap().split('"').map(String::from));
        output
    }

    pub(super) fn path_of(&self, file: &File) -> PathBuf {
        match file {
            File::Temporary(name) => self.scratch.join(name),
            File::Existing(path) | File::Kept(path) | File::Output(path) => path.clone(),
        }
    }

    fn show(&mut self, job: &Job, plan: &Plan) {
        let (kind, command) = match &job.tool {
            Tool::Program(program, command) => {
                let name = command.program.file_name().unwrap().display().to_string();
                (format!("{:?}", program.kind), [vec![name], self.arguments(plan, &command.args)])
            }
            Tool::Builtin(task) => ("Builtin".into(), [vec![task.verb().into()], task.details()]),
        };
        let [inputs, outputs] = [&job.inputs, &job.outputs]
            .map(|files| Vec::from_iter(files.iter().map(|&file| self.name(plan, file))).join(" "));
        let Job { label, role, target, continuation, .. } = job;
        let target = target.as_ref().map_or("host".into(), ToString::to_string);
        let then = continuation.map_or(String::new(), |it| format!(", then {it:?}"));
        let (kind, command) = (kind.split(' ').next().unwrap(), command.concat().join(" "));
        let text = format!(
            "{label} ({role:?}, {target}, {kind}{then}): {inputs} -> {outputs}\n    {command}\n"
        );
        self.text += &text.replace(self.root, ROOT).replace(" \n", "\n");
    }

    fn name(&mut self, plan: &Plan, file: FileId) -> String {
        match &plan[file] {
            File::Temporary(name) => {
                let known = self.temporaries.iter().position(|&it| it == file);
                self.temporaries.extend(known.is_none().then_some(file));
                format!("<{}:{}>", known.unwrap_or(self.temporaries.len() - 1), name.display())
            }
            File::Existing(path) => format!("<{}>", path.display()),
            File::Kept(path) => format!("<kept {}>", path.display()),
            File::Output(path) => format!("<output {}>", path.display()),
        }
    }

    /// A run of arguments that clang wrote is shown as its length, so that ours stand out.
    fn arguments(&mut self, plan: &Plan, args: &[Arg]) -> Vec<String> {
        let mut shown = Vec::from_iter(args.iter().map(|arg| match arg {
            Arg::Text(text) => {
                let text = text.to_str().unwrap();
                (self.from_clang.contains(text), text.into())
            }
            Arg::File(file) => (false, self.name(plan, *file)),
            Arg::Joined(option, file) => {
                (false, format!("{}{}", option.display(), self.name(plan, *file)))
            }
        }));
        for at in 1..shown.len() {
            if TELLING_OPTIONS.contains(&&*shown[at - 1].1) || matches!(args[at], Arg::File(_)) {
                (shown[at - 1].0, shown[at].0) = (false, false);
            }
        }
        let runs = shown.chunk_by(|(first, _), (second, _)| *first && *second);
        runs.flat_map(|run| match run.len() {
            ..4 => Vec::from_iter(run.iter().map(|(_, text)| text.clone())),
            length => vec![format!("[{length} of clang's]")],
        })
        .collect()
    }
}

impl Driver for DryRun<'_, '_> {
    fn scratch(&self) -> &Path {
        &self.scratch
    }

    fn path(&self, plan: &Plan, file: FileId) -> PathBuf {
        self.path_of(&plan[file])
    }

    fn query(&mut self, jobs: Vec<Job>) -> Result<Vec<Output>, exec::Error> {
        Ok(jobs.iter().map(|job| self.reply(&job.arguments(|_| unreachable!()))).collect())
    }

    fn announce(&mut self, _: &[u8], warnings: &[String]) {
        warnings.iter().for_each(|warning| writeln!(self.text, "warning: {warning}").unwrap());
    }

    fn is_dry(&self) -> bool {
        true
    }
}
