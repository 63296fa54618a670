//! What we do not model goes to clang whole, and nothing is dropped on the way.

use std::collections::BTreeMap;
use std::fs;

use xtask::sdk::joined;

use super::{BARE, BARE_TWO, OMP_CPU};
use crate::harness::{Cmd, Scratch, assert_has, assert_lacks, cases, images};

cases! {
    every_input_type_gives_what_clang_gives: [LLVM_19] [LLVM_23];
    every_action_gives_what_clang_gives: [LLVM_19] [LLVM_23];
    it_is_explained_counted_or_forbidden: [LLVM_22];
    every_processor_of_a_list_is_built: [LLVM_21];
    a_module_unit_keeps_its_device_code: [LLVM_22];
    device_code_is_linked_alone: [LLVM_22] [LLVM_23];
    flang_gets_its_own_commands: [LLVM_21, FLANG];
    a_plan_that_we_cannot_follow: [LLVM_21] [LLVM_22];
    what_only_clang_accepts: [LLVM_22];
    a_mistake_keeps_our_message: [LLVM_19] [LLVM_23];
    a_later_clang_gets_every_command: [LLVM_22];
    a_link_needs_no_tool_that_clang_does_without: [LLVM_19, CUDA];
    clang_may_not_lose_device_code: [LLVM_22];
    standard_input_reaches_clang: [LLVM_21];
    response_files_stay_files: [LLVM_22];
}

const HANDED_OVER: &str = "the command goes to clang whole";
const KERNEL: &str = "amdhsa.kernels";

/// Every extension that clang 23 knows but for Fortran's and Ada's, which it leaves to GCC.
const EXTENSIONS: &str = "c C cc CC cp cpp CPP cxx CXX c++ C++ i ii h H hh hpp hxx cu cui hip hipi \
    m mm M mi mii cl cli clcpp clii hlsl cppm ccm cxxm c++m iim iih pcm pch gch ast ifs s S asm ll \
    bc obj lib txt";

/// The types that only `-x` names.
const TYPES: &str = "c++-header c-header c++-module c++-user-header c++-system-header \
    c++-header-unit-header c++-header-cpp-output c-header-cpp-output cl-header objective-c-header \
    objective-c++-header cuda-cpp-output hip-cpp-output c++-module-cpp-output api-information";

/// Each option that selects what clang does, and each of cc1's kinds of action.
const ACTIONS: &str = "-E,-M,-MM,-S,-c,-c -emit-llvm,-S -emit-llvm,-fsyntax-only,--precompile,\
    -emit-ast,--analyze,-module-file-info,-verify-pch,-rewrite-objc,-rewrite-legacy-objc,--migrate,\
    -extract-api,-emit-interface-stubs,-c -emit-interface-stubs,-fmodule-header,-c -fdriver-only,\
    -c -mcpu=help,-print-supported-cpus,-c -save-temps,-c -fembed-bitcode,--offload-device-only,\
    --offload-device-only -fgpu-rdc,-c --offload-host-only,-c --offload-new-driver,\
    -c --no-offload-new-driver,-S -fgpu-rdc,-c -emit-llvm -fgpu-rdc,-c -Xclang -emit-llvm,\
    -c -Xclang -ast-dump,-c -Xclang -emit-pch,-c -Xclang -fsyntax-only,-c -working-directory .";

fn lenient(command: Cmd) -> Cmd {
    command.env("OFFLOAD_STRICT", "0")
}

/// Runs a command in a directory of its own. If it succeeds, returns the files that it writes, each
/// with whether it names the device.
fn results(t: &Scratch, command: Cmd, input: &str, text: &str) -> Option<BTreeMap<String, bool>> {
    let _ = fs::remove_dir_all(t.path("run"));
    t.write(&format!("run/{input}"), text);
    command.arg(input).inside("run").succeeds().then(|| {
        let made = t.files_below("run").into_iter().filter(|file| !file.ends_with(input));
        made.map(|file| (file.clone(), t.text(&file).contains("gfx90a"))).collect()
    })
}

/// Whatever clang builds, we build too: the same files, with device code in the same ones.
#[track_caller]
fn assert_gives_what_clang_gives(t: &Scratch, args: &str, input: &str, text: &str) -> bool {
    let Some(clangs) = results(t, t.clang(args), input, text) else { return false };
    let ours = results(t, lenient(t.cc(args)), input, text);
    let ours = ours.unwrap_or_else(|| panic!("`{args} {input}` fails, but not with clang"));
    assert_eq!(Vec::from_iter(ours.keys()), Vec::from_iter(clangs.keys()), "for `{args} {input}`");
    let is_lost = |(file, has_device): (&String, &bool)| *has_device && !ours[file];
    assert!(!clangs.iter().any(is_lost), "`{args} {input}` loses device code");
    true
}

fn every_input_type_gives_what_clang_gives(t: &Scratch) {
    let inputs = EXTENSIONS.split_whitespace().map(|it| (String::new(), format!("unit.{it}")));
    let typed = TYPES.split_whitespace().map(|it| (format!("-x {it}"), "unit.txt".into()));
    let mut built = 0;
    for (flag, input) in inputs.chain(typed) {
        // An empty file is valid in nearly every language.
        let is_module =
            input.ends_with('m') && input.len() > "unit.mm".len() || flag.contains("module");
        let (standard, text) =
            if is_module { ("-std=c++20", "export module unit;\n") } else { ("", "") };
        let args = format!("{BARE} -fopenmp --offload-arch=gfx90a -c {standard} {flag}");
        built += usize::from(assert_gives_what_clang_gives(t, &args, &input, text));
    }
    assert!(built > 30, "clang took only {built} of the types");
}

fn every_action_gives_what_clang_gives(t: &Scratch) {
    let mut built = 0;
    for (model, input) in [("", "kernel.hip"), ("-fopenmp", "squares.c")] {
        for action in ACTIONS.split(',') {
            let args = format!("{BARE} {model} --offload-arch=gfx90a {action}");
            built += usize::from(assert_gives_what_clang_gives(t, &args, input, &t.text(input)));
        }
    }
    assert!(built > 40, "clang took only {built} of the actions");
}

fn it_is_explained_counted_or_forbidden(t: &Scratch) {
    let compile =
        || t.cc(BARE).args("-c kernel.hip --offload-device-only -fhip-emit-relocatable -o k");
    compile().refused(&["'-fhip-emit-relocatable'", "OFFLOAD_STRICT"]);
    assert_eq!(lenient(compile()).ok().stderr, "");
    assert_has(&t.text("k"), &[KERNEL]);
    for explained in [compile().arg("--offload-explain"), compile().env("OFFLOAD_EXPLAIN", "1")] {
        assert_has(&lenient(explained).ok().stderr, &[HANDED_OVER, "'-fhip-emit-relocatable'"]);
    }
    lenient(t.cc(BARE).args("-c kernel.hip -emit-ast")).outcome().ok();
    t.cc("-c squares.c -emit-ast").ok();

    let counts = || {
        let statistics = t.ours("offload-cache --json").ok().stdout;
        serde_json::from_str::<serde_json::Value>(&statistics).unwrap()["handed_over"].take()
    };
    assert_eq!(counts(), serde_json::json!({ "'-fhip-emit-relocatable'": 3, "'-emit-ast'": 1 }));
    assert_has(&t.ours("offload-cache").ok().stdout, &["handed over 1 for '-emit-ast'"]);
    t.ours("offload-cache clear").ok();
    assert_eq!(counts(), serde_json::json!({}));
}

/// This clang builds only the first.
fn every_processor_of_a_list_is_built(t: &Scratch) {
    lenient(t.cc(BARE_TWO).args("-c kernel.hip -working-directory .")).ok();
    assert_eq!(images::names(&images::hip(&t.read("kernel.o"))), ["gfx906", "gfx90a"]);
}

fn a_module_unit_keeps_its_device_code(t: &Scratch) {
    let region = "export module unit;\nint work() {\nint x = 0;\n#pragma omp target map(x)\nx = 1;\nreturn x;\n}";
    for (flag, source) in [("", "unit.cppm"), ("-x c++-module", "unit.cpp")] {
        t.write(source, region);
        lenient(t.cxx(OMP_CPU).args(format!("-std=c++20 -c {flag} {source}"))).ok();
        assert_eq!(
            images::names(&images::openmp(&t.read("unit.o"))),
            ["x86_64-pc-linux-gnu generic"]
        );
        t.remove("unit.o");
    }
}

fn device_code_is_linked_alone(t: &Scratch) {
    let rdc = format!("{BARE} --offload-arch=gfx90a -fgpu-rdc --no-offload-new-driver");
    t.cxx(&rdc).args("-c caller.hip callee.hip").ok();
    for inputs in ["--hip-link caller.o callee.o", "caller.hip callee.hip"] {
        lenient(t.cxx(&rdc).args("--offload-device-only -o linked").args(inputs)).ok();
        assert_has(&t.text("linked"), &[KERNEL]);
        t.remove("linked");
    }
}

fn flang_gets_its_own_commands(t: &Scratch) {
    t.write(
        "unit.f90",
        "subroutine s(x)\ninteger x\n!$omp target map(x)\nx = 1\n!$omp end target\nend\n",
    );
    let flang = || t.ours("offload-cc flang-21 -c unit.f90");
    assert_eq!(t.files_made_by(|| flang().ok()), ["unit.o"]);
    let offloading = || flang().args("-fopenmp --offload-arch=gfx90a -nogpulib -o gpu.o");
    offloading().refused(&["flang", "OFFLOAD_STRICT"]);
    lenient(offloading()).ok();
    assert_eq!(images::names(&images::openmp(&t.read("gpu.o"))), ["amdgcn-amd-amdhsa gfx90a"]);
}

/// Before release 23, the new driver makes a HIP object in other ways.
fn a_plan_that_we_cannot_follow(t: &Scratch) {
    let args =
        format!("{BARE} --offload-arch=gfx90a --offload-new-driver -cuid=unit -c kernel.hip");
    t.cc(&args).refused(&["cannot follow", "OFFLOAD_STRICT"]);
    assert_has(&lenient(t.cc(&args)).arg("--offload-explain").ok().stderr, &[HANDED_OVER]);
    t.clang(&args).args("-o clangs.o").ok();
    images::assert_same(&images::hip(&t.read("kernel.o")), &images::hip(&t.read("clangs.o")));
}

fn what_only_clang_accepts(t: &Scratch) {
    // We know no such triple for a device.
    let args = "-fopenmp -fopenmp-targets=i386-pc-linux-gnu -m32 -c answer.c";
    t.cc(args).refused(&["i386"]);
    assert_has(&lenient(t.cc(args)).arg("--offload-explain").ok().stderr, &[HANDED_OVER, "i386"]);
    assert_has(&t.text("answer.o"), &["__omp_offloading_"]);
}

fn a_mistake_keeps_our_message(t: &Scratch) {
    let compile = |args| lenient(t.cc(BARE).args("-c kernel.hip").args(args));
    compile("--offload-arch=gxf1030").refused(&["did you mean 'gfx1030'"]);
    compile("--offload-arch=gfx90a,gfx90a:xnack+").refused(&["gfx90a:xnack+"]);
    compile("-fno-such-flag").refused(&["-fno-such-flag"]);
    compile("-o kernel.hip").refused(&["same as the output"]);
    compile("-working-directory . -o kernel.hip").refused(&["same as the output"]);
    let generic = "--offload-arch=gfx11-generic -mcode-object-version=5";
    compile(generic).refused(&["-mcode-object-version=6"]);
}

/// Stands in for a release that does not exist yet: a clang whose directory has that number.
fn a_later_clang_gets_every_command(t: &Scratch) {
    fs::create_dir_all(t.path("resources/24")).unwrap();
    let real = t.compiler_dir().join("clang");
    t.write_script(
        "clang-24",
        &format!(
            "[ \"$1\" = -print-resource-dir ] && exec echo '{}'\nexec '{}' \"$@\"",
            t.path("resources/24").display(),
            real.display()
        ),
    );
    let compile = || t.ours("offload-cc ./clang-24 -c kernel.hip --offload-jobs=2").args(BARE_TWO);
    compile().refused(&["clang 24", "OFFLOAD_STRICT"]);
    lenient(compile()).ok();
    assert_eq!(images::names(&images::hip(&t.read("kernel.o"))), ["gfx906", "gfx90a"]);
}

/// We link NVIDIA's bitcode with `llvm-link` and `opt`, which many installations of clang lack.
fn a_link_needs_no_tool_that_clang_does_without(t: &Scratch) {
    fs::create_dir_all(t.path("llvm/bin")).unwrap();
    t.run("cp -t llvm/bin").arg(t.compiler_dir().join("clang")).ok();
    for tool in fs::read_dir(t.compiler_dir()).unwrap().map(|entry| entry.unwrap()) {
        if !["clang", "opt", "llvm-link"].iter().any(|name| tool.file_name() == *name) {
            std::os::unix::fs::symlink(tool.path(), t.path("llvm/bin").join(tool.file_name()))
                .unwrap();
        }
    }
    t.run("ln -s").arg(t.compiler_dir().join("../lib")).arg("llvm/lib").ok();
    let link = || {
        let link = t.ours("offload-cc -O1 -fopenmp --offload-arch=sm_80 -foffload-lto dot.c");
        let link = link.arg(joined("--offload-clang=", &t.path("llvm/bin/clang")));
        link.extend(t.sdk_flags()).env("LIBRARY_PATH", t.path("llvm/lib"))
    };
    link().refused(&["llvm-link"]);
    assert_has(&lenient(link()).ok().stderr, &["warning:", HANDED_OVER, "llvm-link"]);
    assert_eq!(images::names(&images::openmp(&t.read("a.out"))), ["nvptx64-nvidia-cuda sm_80"]);
}

fn clang_may_not_lose_device_code(t: &Scratch) {
    let piped = t.cc(OMP_CPU).args("-working-directory . -x c -c - -o piped.o").input("squares.c");
    lenient(piped).refused(&["leave out", "standard input"]);

    t.cc(OMP_CPU).args("-fPIC -c squares.c").ok();
    let link = t.cc("--offload-arch=gfx90a -working-directory . -shared squares.o");
    lenient(link).refused(&["leave out", "OpenMP"]);
}

/// It has been read by the time that the plan turns out to be beyond us.
fn standard_input_reaches_clang(t: &Scratch) {
    t.write_script("adding", "exec clang-21 --offload-arch=gfx90a \"$@\" --no-offload-arch=gfx906");
    let compile = t.ours("offload-cc ./adding --offload-explain --offload-device-only").args(BARE);
    let said = lenient(compile).args("-S -x hip - -o k.s").input("kernel.hip").ok().stderr;
    assert_has(&said, &[HANDED_OVER]);
    assert_has(&t.text("k.s"), &["gfx90a", ".amdhsa_kernel"]);
}

/// Their contents would not fit on a command line.
fn response_files_stay_files(t: &Scratch) {
    t.write("long.rsp", &format!("-DLONG={}\n", "x".repeat(200_000)));
    t.cc("@long.rsp -c squares.c").ok();
    lenient(t.cc(BARE).args("@long.rsp -c kernel.hip -working-directory .")).ok();
    assert_has(&t.text("kernel.o"), &[KERNEL]);

    t.write("own.rsp", "--offload-jobs=1 -c squares.c");
    assert_lacks(&t.cc("@own.rsp").ok().stderr, &["offload-jobs"]);
}
