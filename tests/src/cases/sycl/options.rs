//! SYCL's own options, and repeatable builds.

use super::{JIT_AND_AOT, NVIDIA, STORE, assert_answers, assert_packs_by_itself};
use super::{assert_valid_spirv, build_ask, dpcpp, holds, ours};
use crate::harness::{Scratch, assert_has, assert_lacks, cases, images};

cases! {
    text_that_is_not_cxx_is_preprocessed: [DPCPP];
    host_compiler: [DPCPP, TOOLS];
    builds_are_repeatable: [DPCPP, TOOLS];
    frontend_flags_reach_one_target: [DPCPP, TOOLS];
    backend_and_linker_flags_reach_one_target: [DPCPP];
    device_only: [DPCPP, TOOLS];
    language_version: [DPCPP, TOOLS];
}

/// It needs `ask.o`, and the two objects that it names, compiled for `JIT_AND_AOT`.
pub(super) fn options_of_the_link(t: &Scratch) {
    let objects = "sycl_answer.o sycl_triple.o";
    for (flags, registration) in [("", "a.o"), ("-o registration.o", "registration.o")] {
        ours(t, format!("-fsycl-link {flags} {objects}"));
        t.run(format!("g++ ask.o {objects} {registration} -lsycl")).extend(t.runtime_flags()).ok();
        assert_answers(t);
    }

    for target in ["spir64", "spir64_x86_64"] {
        ours(t, format!("-fsycl-targets={target} --offload-compress ask.o {objects}"));
        // As with DPC++, the index has the expanded size, so only the section tells the bounds.
        let program = t.read("a.out");
        let image = images::section(&program, &format!("__CLANG_OFFLOAD_BUNDLE__sycl-{target}"));
        assert!(image.starts_with(b"\x28\xb5\x2f\xfd"), "the image for {target} is not zstd");
        assert_answers(t);
    }

    // A just-in-time target keeps its options in the program, for the runtime.
    for (flag, option) in [
        ("-Xs", "-cl-mad-enable"),
        ("-Xsycl-target-backend", "-cl-finite-math-only"),
        ("-Xsycl-target-linker", "-cl-denorms-are-zero"),
    ] {
        for link in [dpcpp, ours] {
            link(t, format!("-fsycl-targets=spir64 {flag} {option} ask.o {objects}"));
            assert!(holds(&t.read("a.out"), option), "{flag} was dropped");
            assert_answers(t);
        }
    }
}

fn host_compiler(t: &Scratch) {
    build_ask(t);
    let compile = "-fsycl-host-compiler=g++ -c sycl_answer.cpp sycl_triple.cpp";
    ours(t, compile);
    let object = t.read("sycl_answer.o");
    assert!(holds(images::section(&object, ".comment"), "GCC"), "g++ did not compile the host");
    ours(t, "ask.o sycl_answer.o sycl_triple.o");
    assert_answers(t);
}

fn builds_are_repeatable(t: &Scratch) {
    // The file's unique prefix is part of a static constant's name, on the host and on the device.
    let constant = "#include <sycl/specialization_id.hpp>
        #include <sycl/detail/kernel_desc.hpp>
        static constexpr sycl::specialization_id<int> constant{7};
        const char *on_the_host() { return sycl::detail::get_spec_constant_symbolic_ID<constant>(); }
        void on_the_device(const char **name) {
        #ifdef __SYCL_DEVICE_ONLY__
          launch<class Name>([=] { *name = __builtin_sycl_unique_stable_id(constant); });
        #endif
        }";
    t.write("unit.cpp", &(t.text("sycl_bare.cpp") + constant));
    let [first, second] = [(); 2].map(|()| {
        ours(t, "-O2 -fPIC -c unit.cpp");
        ours(t, "-O2 -shared unit.o -o unit.so");
        ["unit.o", "unit.so"].map(|file| {
            let bytes = t.read(file);
            t.remove(file);
            bytes
        })
    });
    assert!(holds(images::section(&first[1], ".rodata"), "___ZL8constant"), "there is no prefix");
    assert!(first[0] == second[0], "the objects differ");
    assert!(first[1] == second[1], "the libraries differ");
}

fn frontend_flags_reach_one_target(t: &Scratch) {
    let check = |target: &str| {
        let source = format!("#if defined({target}) != defined(MARK)\n#error misplaced\n#endif\n");
        t.write("check.cpp", &source);
    };
    for compile in [dpcpp, ours] {
        check("__NVPTX__");
        let flags = format!("-fsycl-targets=spir64,{NVIDIA} -Xsycl-target-frontend={NVIDIA}");
        compile(t, format!("{flags} -DMARK -nogpulib -c check.cpp"));
        check("__SYCL_DEVICE_ONLY__");
        compile(t, "-Xsycl-target-frontend -DMARK -c check.cpp".to_owned());
    }
}

fn backend_and_linker_flags_reach_one_target(t: &Scratch) {
    t.cxx("-fsycl -c sycl_bare.cpp").arg(JIT_AND_AOT).ok();
    let flags = "-Xsycl-target-backend=spir64_x86_64 -march=avx2 \
        -Xsycl-target-linker=spir64_x86_64 --for-the-cpu \
        -Xsycl-target-backend=spir64 --for-the-runtime";
    let jobs = t.cxx("-fsycl -### sycl_bare.o").arg(JIT_AND_AOT).args(flags).ok().stderr;
    let aot = jobs.lines().find(|job| job.contains("opencl-aot")).expect("no opencl-aot job");
    assert_has(aot, &["-march=avx2", "--for-the-cpu"]);
    assert_lacks(aot, &["--for-the-runtime"]);
}

fn device_only(t: &Scratch) {
    let made = t.files_made_by(|| t.cxx("-fsycl -fsycl-device-only sycl_bare.cpp -o out.bc").ok());
    assert_eq!(made, ["out.bc"]);
    t.llvm("llvm-spirv out.bc -o out.spv").ok();
    assert_valid_spirv(t, &t.read("out.spv"), STORE);

    // The flag implies -fsycl.
    assert_packs_by_itself(t.cxx("-fsycl-device-only sycl_bare.cpp -o implied.bc"));
    assert!(holds(&t.read("implied.bc"), STORE));
}

fn language_version(t: &Scratch) {
    t.write("check.cpp", "static_assert(SYCL_LANGUAGE_VERSION / 100 == 2020);\n");
    ours(t, "-sycl-std=2020 -c check.cpp");
    assert_has(&t.cxx("-fsycl -sycl-std=1999 -c check.cpp").fails().stderr, &["1999"]);
}

/// DPC++ parses it all the same, and goes on after the errors.
fn text_that_is_not_cxx_is_preprocessed(t: &Scratch) {
    t.write("fragment.cpp", "part->field = __cplusplus;\n");
    let [ours, dpcpps] = [t.cxx("-fsycl"), t.clangxx("-fsycl")].map(|driver| {
        driver.args("-E -P fragment.cpp -o fragment.ii").ok();
        t.text("fragment.ii")
    });
    assert_has(&ours, &["field = 20"]);
    assert_eq!(ours, dpcpps);
}
