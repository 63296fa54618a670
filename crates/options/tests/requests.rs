//! Command lines, and the requests that they make.

use options::{Goal, Item, Language, Opt, Personality, Request, Scope};
use target::Model;

/// `~` is a space within an argument.
fn parse(command: &str) -> Result<Request, String> {
    let command = command.replace("$A", "amdgcn-amd-amdhsa").replace("$N", "nvptx64-nvidia-cuda");
    options::parse(
        Personality::C,
        command.split(' ').map(|argument| argument.replace('~', " ").into()),
    )
    .map_err(|it| it.to_string())
}

#[track_caller]
fn request(command: &str) -> Request {
    parse(command).unwrap_or_else(|error| panic!("{command}: {error}"))
}

#[track_caller]
fn targets(command: &str) -> String {
    let request = request(command);
    let all = request.models().flat_map(|model| request.targets(model));
    all.map(|target| target.short_name()).collect::<Vec<_>>().join(" ")
}

fn forwarded(command: &str) -> String {
    let request = request(command);
    let arguments: Vec<_> =
        request.flags().flat_map(|flag| &flag.words).map(|it| it.to_string_lossy()).collect();
    arguments.join(" ")
}

#[test]
fn processors_are_chosen() {
    for (command, expected) in [
        (
            "a.c -fopenmp --offload-arch=sm_89,gfx90a --cuda-gpu-arch=gfx1030,gfx90a",
            "gfx1030 gfx90a sm_89",
        ),
        ("a.c -fopenmp -fopenmp-targets=$A,$N --offload-arch=sm_80,gfx90a", "gfx90a sm_80"),
        ("a.c -fopenmp --offload-targets=$A --offload-arch=gfx90a", "gfx90a"),
        ("k.hip --offload-targets=$A", "gfx906"),
        ("k.hip --offload-targets=spirv64-amd-amdhsa", "amdgcnspirv"),
        ("k.cu --offload-targets=$N --offload-arch=sm_80", "sm_80"),
        ("a.c -fopenmp -fopenmp-targets=nvptx64 -Xopenmp-target -march=sm_70", "sm_70"),
        (
            "a.c -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu -Xopenmp-target -march=haswell",
            "x86_64-pc-linux-gnu",
        ),
        (
            "a.c -fopenmp -fopenmp-targets=$A,$N --offload-arch=sm_80,gfx90a -Xopenmp-target=$A --no-offload-arch=all --offload-arch=gfx908",
            "gfx908 sm_80",
        ),
        ("a.hip", "gfx906"),
        ("a.hip -march=haswell --offload-arch=gfx803,gfx900 --no-offload-arch=gfx803", "gfx900"),
        ("a.hip --offload-arch=gfx803 --no-offload-arch=all", "gfx906"),
        ("a.hip --no-offload-arch=gfx803 --offload-arch=gfx803", "gfx803"),
        (
            "a.hip --offload-arch=gfx90a:xnack+:sramecc-,gfx90a:sramecc-:xnack+",
            "gfx90a:sramecc-:xnack+",
        ),
        ("a.hip b.c -fopenmp --offload-arch=gfx90a", "gfx90a"),
        (
            "a.hip b.c -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu --offload-arch=gfx90a",
            "x86_64-pc-linux-gnu gfx90a",
        ),
        ("a.cpp -fsycl", "spir64-unknown-unknown"),
        (
            "a.cpp -fsycl -fsycl-targets=$N,spir64,$A -Xsycl-target-backend=$A --offload-arch=gfx908",
            "sm_50 spir64-unknown-unknown gfx908",
        ),
        (
            "a.cpp -fsycl -fsycl-targets=nvidia_gpu_sm_86,amd_gpu_gfx908,nvidia_gpu_sm_80",
            "sm_80 sm_86 gfx908",
        ),
        (
            "a.cpp -fsycl -fsycl-targets=intel_gpu_dg2_g10,spir64_gen",
            "spir64_gen-unknown-unknown acm_g10",
        ),
        (
            "a.cpp -fsycl -fsycl-targets=spir64,spir64_gen -Xs -device~pvc,dg2~-g",
            "spir64-unknown-unknown pvc,dg2",
        ),
        (
            "a.cpp -fsycl -fsycl-targets=spir64_x86_64 -Xsycl-target-backend -march=avx2",
            "spir64_x86_64-unknown-unknown",
        ),
        ("a.hip --offload-arch=gfx90a,amdgcnspirv", "amdgcnspirv gfx90a"),
        ("a.cu", "sm_52"),
        ("a.cu b.c -fopenmp --cuda-gpu-arch=sm_90a,sm_80", "sm_80 sm_90a"),
        ("a.o --hip-link", ""),
        ("a.o -fopenmp -fopenmp-targets=$A", ""),
    ] {
        assert_eq!(targets(command), expected, "{command}");
    }
}

#[test]
fn march_overrides_and_says_so() {
    for earlier in ["-Xopenmp-target=$A -march=gfx90a", "--offload-arch=gfx90a"] {
        let command =
            format!("a.c -fopenmp -fopenmp-targets=$A {earlier} -Xopenmp-target=$A -march=gfx942");
        assert_eq!(targets(&command), "gfx942");
        assert!(request(&command).warnings[0].contains("--offload-arch=gfx90a,gfx942"));
    }
    let twice = "a.c -fopenmp -fopenmp-targets=$A -Xopenmp-target -march=gfx90a -Xopenmp-target -march=gfx90a";
    assert!(request(twice).warnings.is_empty());
}

#[test]
fn mistakes_are_named() {
    for (command, expected) in [
        (
            "a.c -fopenmp -fopenmp-targets=$A -Xopenmp-target -march=gfx90a,gfx942",
            "use '--offload-arch=gfx90a,gfx942'",
        ),
        (
            "a.c -fopenmp -fopenmp-targets=$A --offload-arch=sm_80",
            "add 'nvptx64-nvidia-cuda' to '-fopenmp-targets='",
        ),
        (
            "a.c -fopenmp -fopenmp-targets=$A -Xopenmp-target=$A --offload-arch=sm_80",
            "'sm_80' is not a processor of 'amdgcn",
        ),
        ("a.c -fopenmp -fopenmp-targets=$A", "no processor is named"),
        ("a.c -fopenmp -fopenmp-targets=$A,$N -Xopenmp-target -march=sm_80", "name the triple"),
        ("a.c -fopenmp-targets=$A", "together with '-fopenmp'"),
        ("a.c -fopenmp --offload-arch=sm_80 --no-offload-arch=all", "leaves no processor"),
        ("a.c -fopenmp --offload-arch=sm80", "did you mean 'sm_80'"),
        ("a.hip --offload-arch=", "unknown offload processor ''"),
        ("a.hip --offload-arch=sm_80", "not a processor for HIP"),
        ("a.hip --offload-arch=gfx90a,gfx90a:xnack+", "'gfx90a' and 'gfx90a:xnack+'"),
        (
            "a.cpp -fsycl -fsycl-targets=spir64 -Xsycl-target-backend=$A --offload-arch=gfx908",
            "not one of the targets",
        ),
        ("a.cpp -fsycl -fsycl-targets=x86_64-pc-linux-gnu", "SYCL cannot offload"),
        ("a.cpp -fsycl -fsycl-targets=spir64_x86_64 -Xs -device~pvc", "add 'spir64_gen'"),
        (
            "a.cpp -fsycl -fsycl-targets=spir64,spir64_gen -Xsycl-target-backend=spir64 -device~pvc",
            "'pvc' is not a processor of 'spir64-",
        ),
        ("a.cpp -fsycl -fsycl-targets=nvidia_gpu_gfx908", "not a processor of 'nvptx64"),
        ("a.cu --offload-arch=gfx90a", "not a processor for CUDA"),
        ("a.hip --offload-arch=native", "found no GPU"),
        ("a.hip --offload-arch=gfx12-generic -mcode-object-version=5", "code object version 6"),
        ("a.hip -Xarch_device -mllvm -Xarch_host -x", "argument to '-mllvm' is missing"),
        ("a.hip --offload-jobs=0", "positive number"),
        ("a.hip -o", "argument to '-o' is missing"),
        ("a.hip -emit-llvm", "when linking"),
        ("-c -", "'-x' is required"),
    ] {
        let error = parse(command).unwrap_err();
        assert!(error.contains(expected), "{command}: {error}");
    }
}

#[test]
fn unknown_flags_keep_their_order_and_values() {
    let flags = "-fnew-thing -I inc.c -Wall -include-pch p.h -objcmt-migrate-all -mllvm -o -DX=1";
    let command = format!("a.hip --offload-jobs=2 {flags} --offload-arch=gfx90a");
    assert_eq!(forwarded(&command), flags);
    assert_eq!(request(&command).input_paths().count(), 1);
    assert!(!request(&command).has(Opt::Output));
}

#[test]
fn a_flag_for_one_processor_covers_its_target_ids() {
    let request = request("a.hip --offload-arch=gfx90a:xnack+,gfx908 -Xarch_gfx90a -DX");
    let flag = request.flags().next().unwrap();
    assert_eq!(flag.scope, Scope::Arch("gfx90a".into()));
    let covered = request.targets(Model::Hip).iter().map(|target| flag.scope.covers(target));
    assert!(covered.eq([false, true]));
}

#[test]
fn native_is_the_machines_gpus_that_fit() {
    let gpus = || ["gfx90a", "sm_89", "gfx90a"].map(|name| name.parse().unwrap()).to_vec();
    for (command, expected) in [
        ("a.hip --offload-arch=native,gfx908", "gfx908 gfx90a"),
        ("a.cu --offload-arch=native", "sm_89"),
        ("a.c -fopenmp --offload-arch=native", "gfx90a sm_89"),
        ("a.c -fopenmp -fopenmp-targets=nvptx64", "sm_89"),
    ] {
        let arguments: Vec<_> = command.split(' ').map(Into::into).collect();
        let system = options::SystemInfo { gpus: Some(&gpus), ..Default::default() };
        let request = options::parse_with(Personality::C, &arguments, system).unwrap();
        let all = request.models().flat_map(|model| request.targets(model));
        assert_eq!(all.map(|it| it.short_name()).collect::<Vec<_>>().join(" "), expected);
    }
    assert!(request("a.hip --offload-arch=native,gfx908").warnings[0].contains("no GPU"));
}

#[test]
fn x_holds_until_the_next() {
    let request = request("-x hip a.c -x none b.c c.o");
    let languages = request.items.iter().map(|item| match item {
        Item::Source(source) => Some((source.language, source.model)),
        _ => None,
    });
    assert!(languages.eq([
        Some((Language::Hip, Some(Model::Hip))),
        Some((Language::C, None)),
        None
    ]));
}

#[test]
fn the_earliest_goal_wins() {
    assert_eq!(request("a.c -E -c").goal, Goal::Preprocess);
    assert_eq!(request("a.c -c -S").goal, Goal::Assembly);
    assert_eq!(request("a.hip --offload-device-only").goal, Goal::Object);
    assert_eq!(request("a.c -MD").goal, Goal::Link);
}

#[test]
fn a_command_without_offloading_loses_only_our_flags() {
    let request = request("-fopenmp --offload-clang=cc a.c -MJ j --offload-jobs=2 -o x");
    assert_eq!(request.models().count(), 0);
    assert_eq!(request.plain_words, ["-fopenmp", "a.c", "-MJ", "j", "-o", "x"]);
}
