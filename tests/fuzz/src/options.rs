//! Command lines, response files and configuration files.
//!
//! An input is up to three files, `a`, `b` and `c`, with a NUL byte between each two, unless it is
//! one file in UTF-16. They are never on disk, and no other file can be named.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use options::fuzzing::{Files, quoted};
use options::{Personality, Request, SystemInfo};

/// Arguments survive quoting, and what is handed to clang asks for what was typed.
pub fn check(input: &[u8]) {
    let count = if matches!(input, [0xfe | 0xff, ..]) { 1 } else { 3 };
    let files =
        Files(["a", "b", "c"].into_iter().zip(input.splitn(count, |&it| it == 0)).collect());
    files.expand(vec!["--rsp-quoting=windows".into(), "@a".into()]).ok();
    let Ok(arguments) = files.expand(vec!["@a".into()]) else { return };

    check_quoting(&arguments);
    files.inline(&["/etc/b".into()], &arguments).ok();
    // The length stands in for the facts that are not in the command.
    let personality = [Personality::C, Personality::Cxx][input.len() % 2];
    let gpus = || vec!["gfx90a".parse().unwrap(), "sm_80".parse().unwrap()];
    let facts = match input.len() % 3 {
        0 => SystemInfo::default(),
        1 => SystemInfo { llvm_major: Some(19), is_upstream: false, gpus: Some(&gpus) },
        _ => SystemInfo { llvm_major: Some(22), is_upstream: true, gpus: Some(&gpus) },
    };
    if let Ok(request) = options::parse_with(personality, &arguments, facts) {
        options::outline(personality, &arguments).unwrap();
        let plain = options::parse_with(personality, &request.plain_words, facts).unwrap();
        assert_eq!(meaning(&plain), meaning(&request));
    }
}

fn check_quoting(arguments: &[OsString]) {
    let plain =
        Vec::from_iter(arguments.iter().filter(|argument| !argument.as_bytes().starts_with(b"@")));
    // The first blank keeps a argument from passing for a byte-order mark.
    let text = Vec::from_iter(
        plain.iter().flat_map(|argument| [b" ", quoted(argument).as_bytes()].concat()),
    );
    let again = Files(vec![("a", &text)]).expand(vec!["@a".into()]).unwrap();
    assert_eq!(Vec::from_iter(&again), plain);
}

fn meaning(request: &Request) -> impl PartialEq + std::fmt::Debug {
    let targets =
        Vec::from_iter(request.models().map(|model| (model, request.targets(model).to_vec())));
    (request.goal, request.sides, targets, request.items.clone())
}

/// A command for each programming model, and files that name each other.
pub fn seeds() -> Vec<Vec<u8>> {
    let commands = [
        "-c k.hip --offload-arch=gfx906,gfx90a:xnack+:sramecc-,native --no-offload-arch=gfx906 \
         -Xarch_gfx90a -O1 -Xarch_device -mllvm -Xarch_device x -fgpu-rdc -MD -MF k.d -o k.o",
        "-x cuda - --cuda-gpu-arch=sm_90a -S --cuda-device-only -Xcuda-fatbinary --compress-all \
         --offload-new-driver --offload-jobs=4 -emit-llvm -###",
        "-fopenmp -fopenmp-targets=nvptx64-nvidia-cuda,amdgcn-amd-amdhsa,x86_64-pc-linux-gnu \
         -Xopenmp-target=nvptx64-nvidia-cuda -march=sm_80 -Xopenmp-target=amdgcn -march=gfx1030 a.c \
         -Xoffload-linker-nvptx64 -v -Wl,--as-needed,-lm -Xlinker -z -L lib --target=aarch64-linux-gnu",
        "-fopenmp=libomp --offload-arch=gfx11-generic,sm_70 -mcode-object-version=6 a.h -E -- -b.cpp",
        "-fsycl -fsycl-targets=spir64,spir64_gen,intel_gpu_pvc,nvidia_gpu_sm_80,amd_gpu_gfx90a a.cpp \
         -Xsycl-target-backend=spir64_gen '-device pvc,dg2 -options \"-g\"' -Xs -v --driver-mode=g++",
        "--hip-link --offload-arch=amdgcnspirv --offload-targets=spirv64-amd-amdhsa a.o libb.a",
        "\u{feff}@b \"-DA=\\\"b c\\\"\" @c\r\n\0# note\n-I<CFGDIR>/i -DA=\\\n1 $-lm --config=c\0-c 'a b.c'",
    ];
    let utf16 = "\u{feff}-c é.c".encode_utf16().flat_map(u16::to_le_bytes).collect();
    commands.map(Vec::from).into_iter().chain([utf16]).collect()
}
