//! Each flag reaches the sides that it is for, or is refused by name.

use std::collections::BTreeSet;

use crate::cases::{AMD, BARE, BARE_TWO, NVIDIA, OMP_CPU};
use crate::harness::{Scratch, assert_has, cases, images};

cases! {
    the_table_knows_every_separate_value: [LLVM_19] [LLVM_22] [LLVM_21] [LLVM_23];
    each_processor_goes_to_its_triple: [LLVM_22, CUDA] [LLVM_21, CUDA] [LLVM_23, CUDA];
    offload_targets_names_hips_triple: [LLVM_22] [LLVM_23];
    xarch_matches_a_processor_with_features: [LLVM_19] [LLVM_22] [LLVM_21] [LLVM_23];
    xarch_joins_an_option_and_its_value: [LLVM_19] [LLVM_22] [LLVM_21] [LLVM_23];
    distributions_flags_stay_with_the_host: [LLVM_19] [LLVM_22] [LLVM_21] [LLVM_23];
    generic_processors_need_version_6: [LLVM_22] [LLVM_21] [LLVM_23];
    native_asks_the_tool: [LLVM_19] [LLVM_22] [LLVM_21] [LLVM_23];
    native_without_a_gpu: [LLVM_19] [LLVM_22] [LLVM_21] [LLVM_23];
    job_limits_are_never_unused: [LLVM_22] [LLVM_21] [LLVM_23];
    an_object_is_not_a_source: [LLVM_19];
    configuration_files_name_targets: [LLVM_19] [LLVM_22] [LLVM_21] [LLVM_23];
    a_flag_for_no_target_is_named: [LLVM_19];
    unsupported_options_are_named: [LLVM_22] [LLVM_21] [LLVM_23];
}

fn processors(t: &Scratch) -> Vec<String> {
    images::hip(&t.read("kernel.o")).into_keys().collect()
}

/// Clang gets each of its options with a missing file behind it. A file that it does not miss was
/// taken as a value.
fn the_table_knows_every_separate_value(t: &Scratch) {
    let listed = t.llvm("clang --autocomplete=-").ok().stdout;
    let ends_the_command = |name: &str| {
        ["print", "dump", "help", "-version", "-cc1", "-list-"]
            .iter()
            .any(|part| name.contains(part))
            || ["-###", "--", "--config", "-working-directory"].contains(&name)
    };
    let names: BTreeSet<_> = listed
        .lines()
        .filter_map(|line| line.split('\t').next())
        .filter(|name| name.starts_with('-') && !name.starts_with("-W") && !name.ends_with('='))
        .filter(|name| !ends_the_command(name))
        .collect();
    // The files' names are short, as clang compares each with every option in search of a typo.
    let files = Vec::from_iter(names.into_iter().zip((0..).map(|number| format!("{number}.c"))));
    let arguments = files.iter().flat_map(|(name, file)| [*name, file]);
    let said = t.llvm("clang -###").extend(arguments).fails().stderr;
    let missed =
        said.lines().filter_map(|line| line.split_once("directory: '")?.1.split('\'').next());
    let missed = BTreeSet::from_iter(missed);

    let taken = files.iter().filter(|(_, file)| !missed.contains(file.as_str()));
    let with_value = Vec::from_iter(taken.map(|(name, _)| *name));
    assert!(with_value.contains(&"-mllvm") && !with_value.contains(&"-c"));
    let unknown = with_value.into_iter().filter(|name| options::argument_count(name) < 2);
    assert_eq!(unknown.collect::<Vec<_>>(), [""; 0]);
}

fn each_processor_goes_to_its_triple(t: &Scratch) {
    t.cc(format!("-fopenmp -fopenmp-targets={AMD},{NVIDIA} --offload-arch=gfx90a,sm_80"))
        .args("-nogpulib -c squares.c")
        .ok();
    let found = images::openmp(&t.read("squares.o"));
    assert_eq!(images::names(&found), [format!("{AMD} gfx90a"), format!("{NVIDIA} sm_80")]);
}

fn offload_targets_names_hips_triple(t: &Scratch) {
    for arch in ["", "--offload-arch=gfx90a,gfx1030"] {
        let args = format!("{BARE} --offload-targets={AMD} {arch} -cuid=unit -c kernel.hip");
        let [clangs, ours] = [t.clang(&args), t.cc(&args)].map(|compile| {
            compile.ok();
            images::hip(&t.read("kernel.o"))
        });
        images::assert_same(&ours, &clangs);
    }
    t.cc(format!("{BARE} --offload-targets={NVIDIA} -c kernel.hip")).refused(&["HIP", NVIDIA]);
    t.cc(format!("--offload-targets={AMD} -c squares.c")).refused(&["--offload-targets"]);
}

fn xarch_matches_a_processor_with_features(t: &Scratch) {
    t.write("only.hip", "#if defined(__gfx90a__) != defined(MARK)\n#error\n#endif\n");
    t.cc(BARE).args("--offload-arch=gfx90a:xnack+,gfx906 -Xarch_gfx90a -DMARK -c only.hip").ok();
}

fn xarch_joins_an_option_and_its_value(t: &Scratch) {
    let args = "-Xarch_device -mllvm -Xarch_device -amdgpu-early-inline-all=true -c kernel.hip";
    let plan = t.cc(BARE).args(args).args("-###").ok().stderr;
    for line in plan.lines().filter(|line| line.contains("\"-cc1\"")) {
        let has_it = line.contains("\"-mllvm\" \"-amdgpu-early-inline-all=true\"");
        assert_eq!(has_it, line.contains("-fcuda-is-device"), "{line}");
    }
    t.cc(BARE).args(args).ok();
}

fn distributions_flags_stay_with_the_host(t: &Scratch) {
    let flags = "-O2 -g -pipe -Wall -Werror -Wformat -Werror=format-security -Wdate-time \
        -D_FORTIFY_SOURCE=3 -fstack-protector-strong -fstack-clash-protection -fcf-protection=full \
        -fexceptions -fasynchronous-unwind-tables -fno-omit-frame-pointer \
        -mno-omit-leaf-frame-pointer -m64 -march=x86-64 -mtune=generic -mtls-dialect=gnu2";
    t.cc(flags).args(BARE_TWO).args("-c kernel.hip").ok();
    assert_has(&t.llvm("llvm-objdump -d kernel.o").ok().stdout, &["endbr64"]);
    t.cc(flags).args("-fopenmp -nogpulib --offload-arch=gfx90a -c squares.c").ok();
    assert_has(&t.llvm("llvm-objdump -d squares.o").ok().stdout, &["endbr64"]);
}

fn generic_processors_need_version_6(t: &Scratch) {
    t.cc(BARE)
        .args("--offload-arch=gfx12-generic -mcode-object-version=5 -c kernel.hip")
        .refused(&["gfx12-generic", "-mcode-object-version=6"]);
}

/// Builds a stand-in for the tool that lists the machine's GPUs.
fn arch_tool(t: &Scratch, printed: &str) -> &'static str {
    t.write("tool.c", &format!("int puts(const char *); int main() {{ puts(\"{printed}\"); }}"));
    t.run("gcc tool.c -o tool").ok();
    "--amdgpu-arch-tool=./tool"
}

fn native_asks_the_tool(t: &Scratch) {
    let tool = arch_tool(t, "gfx1100\\ngfx908\\ngfx908");
    t.cc(BARE).arg(tool).args("--offload-arch=native -c kernel.hip").ok();
    assert_eq!(processors(t), ["gfx1100", "gfx908"]);
}

fn native_without_a_gpu(t: &Scratch) {
    let compile = format!("{BARE} {} --offload-arch=native -c kernel.hip", arch_tool(t, ""));
    t.cc(&compile).refused(&["native", "--offload-arch=gfx90a"]);
    assert_has(&t.cc(&compile).args("--offload-arch=gfx90a").ok().stderr, &["warning", "native"]);
    assert_eq!(processors(t), ["gfx90a"]);
}

fn job_limits_are_never_unused(t: &Scratch) {
    for limit in ["--offload-jobs=2", "-parallel-jobs=2"] {
        assert_eq!(t.cc(BARE).arg(limit).args("-Werror -c kernel.hip").ok().stderr, "");
    }
}

fn an_object_is_not_a_source(t: &Scratch) {
    t.run("gcc -c ask.c").ok();
    t.cc(BARE).args("-x hip kernel.hip ask.o").refused(&["ask.o", "-x none"]);
}

fn configuration_files_name_targets(t: &Scratch) {
    t.write("gpus.cfg", &format!("# The lab's machines\r\n{BARE}\r\n--offload-arch=gfx908\r\n"));
    t.cc("--config=./gpus.cfg --offload-arch=gfx1030 -c kernel.hip").ok();
    assert_eq!(processors(t), ["gfx1030", "gfx908"]);

    t.write("defaults/clang.cfg", "--offload-arch=gfx90a\n");
    let compile = || t.cc(BARE).args("--config-user-dir=defaults -c kernel.hip");
    compile().ok();
    assert_eq!(processors(t), ["gfx90a"]);
    compile().arg("--no-default-config").ok();
    assert_eq!(processors(t), ["gfx906"]);
}

fn a_flag_for_no_target_is_named(t: &Scratch) {
    let hip = format!("{BARE_TWO} kernel.hip");
    let openmp = format!("{OMP_CPU} answer.c");
    for (source, flags, name) in [
        (&hip, "-Xarch_gfx90b -DX", "'-Xarch_gfx90b' is unused"),
        (&hip, "-Xopenmp-target -DX", "'-Xopenmp-target' is unused"),
        (&openmp, "-Xoffload-linker -v", "'-Xoffload-linker' is unused"),
        (&openmp, "-cuid=unit", "'-cuid=unit' is unused"),
    ] {
        let compile = || t.cc(source).args(flags).arg("-c");
        assert_has(&compile().ok().stderr, &[name]);
        assert_eq!(compile().arg("-Qunused-arguments").ok().stderr, "");
    }
}

fn unsupported_options_are_named(t: &Scratch) {
    for option in
        ["--hipstdpar", "-foffload-via-llvm", "-fhip-emit-relocatable", "--print-rocm-search-dirs"]
    {
        t.cc(BARE).arg(option).args("-c kernel.hip").refused(&[option]);
    }
    t.cc(BARE).args("-fno-offload-via-llvm -c kernel.hip").ok();
    assert_eq!(processors(t), ["gfx906"]);
}
