//! Command lines, and the graphs that they make.

use graph::{Error, Graph};
use options::Personality;

fn graph(line: &str) -> Result<Graph, Error> {
    let words = line.split_whitespace().map(Into::into);
    Graph::build(&options::parse(Personality::C, words).unwrap_or_else(|error| panic!("{error}")))
}

fn phases(line: &str) -> String {
    graph(line).map_or_else(|error| panic!("{error}"), |graph| graph.phases())
}

#[test]
fn sycl_pairs_each_processor_with_its_triple() {
    let line = "-fsycl -fsycl-targets=nvptx64-nvidia-cuda,amdgcn-amd-amdhsa \
        -Xsycl-target-backend=amdgcn-amd-amdhsa --offload-arch=gfx908 \
        -Xsycl-target-backend=nvptx64-nvidia-cuda --offload-arch=sm_86 \
        --target=x86_64-linux-gnu -c in.cpp -o out.o";
    let expected = r#"
         +- 0: input, "in.cpp", c++, (device-sycl, sm_86)
      +- 1: preprocessor, {0}, c++-cpp-output, (device-sycl, sm_86)
   +- 2: compiler, {1}, ir, (device-sycl, sm_86)
+- 3: offload, "device-sycl (nvptx64-nvidia-cuda:sm_86)" {2}, ir
|        +- 4: input, "in.cpp", c++, (device-sycl, gfx908)
|     +- 5: preprocessor, {4}, c++-cpp-output, (device-sycl, gfx908)
|  +- 6: compiler, {5}, ir, (device-sycl, gfx908)
|- 7: offload, "device-sycl (amdgcn-amd-amdhsa:gfx908)" {6}, ir
|                 +- 8: input, "in.cpp", c++, (host-sycl)
|              +- 9: append-footer, {8}, c++, (host-sycl)
|           +- 10: preprocessor, {9}, c++-cpp-output, (host-sycl)
|        +- 11: offload, "host-sycl (x86_64-unknown-linux-gnu)" {10}, "device-sycl (amdgcn-amd-amdhsa:gfx908)" {6}, c++-cpp-output
|     +- 12: compiler, {11}, ir, (host-sycl)
|  +- 13: backend, {12}, assembler, (host-sycl)
|- 14: assembler, {13}, object, (host-sycl)
15: clang-offload-bundler, {3, 7, 14}, object, (host-sycl)
"#;
    assert_eq!(phases(line), expected[1..]);
}

#[test]
fn device_code_is_embedded_after_the_host_compile() {
    let text = phases("--target=x86_64-linux-gnu -c k.hip");
    let last = r#"13: offload, "host-hip (x86_64-unknown-linux-gnu)" {4}, "device-hip (amdgcn-amd-amdhsa)" {12}, object"#;
    assert_eq!(text.lines().last(), Some(last));
}

#[test]
fn the_compiler_embeds_into_anything_but_a_plain_elf_object() {
    for (flags, last) in [
        ("-flto", "backend"),
        ("-Xarch_host -flto", "backend"),
        ("-save-temps", "assembler"),
        ("-fsanitize=address", "assembler"),
        ("--target=x86_64-pc-windows-msvc", "assembler"),
    ] {
        let text = phases(&format!("-c k.hip {flags}"));
        assert!(text.lines().last().unwrap().contains(&format!(": {last}, ")), "{text}");
    }
}

#[test]
fn one_output_name_cannot_serve_several_files() {
    for line in [
        "-c a.hip b.hip",
        "-S a.hip --offload-arch=gfx900,gfx906 --offload-device-only",
        "-c a.c -fopenmp --offload-arch=gfx900,sm_80 --offload-device-only",
    ] {
        assert!(graph(line).is_ok());
        assert_eq!(graph(&format!("{line} -o x")).err(), Some(Error::SeveralOutputs));
    }
    assert!(graph("a.hip b.hip -o x").is_ok());
}

#[test]
fn dot_has_every_action_and_edge_and_escapes_names() {
    let graph = graph(r#"-c a"\.hip --offload-arch=gfx900,gfx906"#).unwrap();
    let dot = graph.dot();
    let edges: usize = graph.actions().map(|(id, _)| graph.inputs(id).len()).sum();
    assert_eq!(dot.matches("label = ").count(), graph.phases().lines().count());
    assert_eq!(dot.matches(" -> ").count(), edges);
    assert!(dot.contains(r#"input a\"\\.hip"#), "{dot}");
}
