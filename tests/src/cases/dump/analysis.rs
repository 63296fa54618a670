//! The views that explain an image: occupancy, bytes, versions and instructions.

use std::collections::BTreeSet;

use serde_json::Value;
use xtask::sdk::{CUDA_13, CUDA_TOOLS};

use super::inputs::{fatbin, hip_bundle};
use super::{dump, extracted, report};
use crate::cases::BARE;
use crate::harness::{Scratch, assert_has, assert_lacks, cases, images};

cases! {
    occupancy_equals_the_remarks: [LLVM_22];
    nvidias_occupancy: [CUDA_13; NVJPEG_12];
    the_breakdown_adds_up: [; ROCRAND] [; NVJPEG_12];
    versions_and_their_runtimes: [LLVM_22, CUDA_13];
    instructions_are_the_tools: [LLVM_22, CUDA_TOOLS; NVJPEG_11];
    assembly_without_sizes: [LLVM_19];
    a_directory_with_a_bundle_for_each_gpu: [LLVM_19];
    a_filter_shows_a_kernel_past_its_labels: [LLVM_19];
}

fn json(t: &Scratch, args: impl AsRef<str>) -> Value {
    serde_json::from_str(&dump(t, "--json").args(args).ok().stdout).unwrap()
}

fn occupancy_equals_the_remarks(t: &Scratch) {
    let mut source = "#include \"bare_hip.h\"\n".to_owned();
    for (number, (threads, register, shared)) in [
        (1024, "v1", 4),
        (256, "v30", 4),
        (256, "v70", 4),
        (256, "v100", 4),
        (256, "v150", 4),
        (256, "v255", 4),
        (256, "s85", 4),
        (256, "s101", 4),
        (64, "v1", 5000),
        (128, "v1", 9000),
        (256, "v1", 20_000),
        (256, "v90", 40_000),
        (512, "v1", 65_536),
        (1024, "v1", 40_000),
    ]
    .into_iter()
    .enumerate()
    {
        source += &format!(
            "extern \"C\" __global__ __attribute__((amdgpu_flat_work_group_size(1, {threads}))) void k{number}(int at) {{
               __attribute__((shared)) volatile char tile[{shared}]; tile[at] = 1;
               #ifdef __HIP_DEVICE_COMPILE__
               asm volatile(\"\" ::: \"{register}\");
               #endif
             }}\n"
        );
    }
    t.write("k.hip", &source);
    let mut limits = BTreeSet::new();
    for target in [
        "gfx803",
        "gfx906",
        "gfx90a",
        "gfx950",
        "gfx1010",
        "gfx1030",
        "gfx1030 -mcumode",
        "gfx1030 -mwavefrontsize64",
        "gfx1100",
        "gfx1102",
        "gfx1151",
        "gfx1201",
        "gfx11-generic",
        "gfx12-generic",
    ] {
        let compile = t.clang(BARE).args(format!("-O2 --offload-device-only -c k.hip -o k.co -Rpass-analysis=kernel-resource-usage --offload-arch={target}"));
        let remarks = compile.ok().stderr;
        let remarked = Vec::from_iter(
            remarks
                .split("Occupancy [waves/SIMD]: ")
                .skip(1)
                .map(|it| it.split(' ').next().unwrap().parse::<u64>().unwrap()),
        );
        let mut ours = vec![0; remarked.len()];
        for kernel in json(t, "--occupancy k.co")["kernels"].as_array().unwrap() {
            ours[kernel["name"].as_str().unwrap()[1..].parse::<usize>().unwrap()] =
                kernel["occupancy"]["waves"].as_u64().unwrap();
            limits.extend(kernel["occupancy"]["limit"].as_str().map(String::from));
        }
        assert_eq!((ours.len(), ours), (14, remarked), "{target}");
    }
    assert_eq!(Vec::from_iter(limits), ["registers", "scalar registers", "shared memory"]);
}

/// NVIDIA's programming guide has these steps for 64 K registers in four parts.
/// Reads a line for each kernel, and prints its number of warps at the best size of block.
const CALCULATOR: &str = r#"#include <cuda_occupancy.h>
#include <stdio.h>
int main() {
  cudaOccDeviceProp gpu;
  cudaOccFuncAttributes kernel;
  cudaOccDeviceState state;
  gpu.warpSize = 32, gpu.numSms = 1, gpu.maxThreadsPerBlock = kernel.maxThreadsPerBlock = 1024;
  gpu.regsPerBlock = gpu.regsPerMultiprocessor = 65536, gpu.sharedMemPerBlock = 48 << 10;
  int number, warps, threads;
  while (scanf("%d %d %d %d %zu", &number, &warps, &threads, &kernel.numRegs, &kernel.sharedSizeBytes) == 5) {
    gpu.computeMajor = number / 10, gpu.computeMinor = number % 10;
    gpu.maxThreadsPerMultiprocessor = 32 * warps;
    gpu.reservedSharedMemPerBlock = number >= 80 ? 1024 : 0;
    // From sm_90 on, a cubin counts the reserved part too.
    if (number >= 90 && kernel.sharedSizeBytes >= 1024)
      kernel.sharedSizeBytes -= 1024;
    for (size_t size = 0, rounded = 0; !cudaOccAlignUpShmemSizeVoltaPlus(&rounded, &gpu); rounded = size += 1024)
      gpu.sharedMemPerBlockOptin = gpu.sharedMemPerMultiprocessor = rounded;
    int best = 0;
    for (int size = 1; size <= threads / 32; size++) {
      cudaOccResult result;
      if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &gpu, &kernel, &state, 32 * size, 0))
        return 1;
      int fitting = size * result.activeBlocksPerMultiprocessor;
      best = fitting > best ? fitting : best;
    }
    printf("%d\n", best);
  }
}"#;

/// The toolkit's calculator has all limits but an SM's number of warps, beyond which ptxas warns.
fn nvidias_occupancy(t: &Scratch) {
    let assemble = |number: u64, bounds: &str, shared: u64| {
        let body = format!(".shared .b8 tile[{shared}]; st.volatile.shared.b8 [tile], 1; ret;");
        let start = format!(".version 9.0\n.target sm_{number}\n.address_size 64");
        t.write("k.ptx", &format!("{start}\n.visible .entry k() {bounds} {{ {body} }}"));
        t.tool(&CUDA_13, format!("ptxas -arch sm_{number} k.ptx -o k.cubin")).ok().stderr
    };
    let (mut questions, mut ours, mut limits) = (String::new(), String::new(), BTreeSet::new());
    let mut ask = |number: u64, file: &str, threads: u64| {
        let report = json(t, format!("--occupancy --arch sm_{number} {file}"));
        let mut most = 0;
        for kernel in report["kernels"].as_array().unwrap() {
            let [registers, shared, found] =
                ["registers", "shared", "occupancy"].map(|it| &kernel[it]);
            most = found["most_waves"].as_u64().unwrap();
            questions += &format!("{number} {most} {threads} {registers} {shared}\n");
            ours += &format!("{}\n", found["waves"]);
            limits.extend(found["limit"].as_str().map(String::from));
        }
        most
    };
    for number in [75, 80, 86, 90, 120] {
        ask(number, t.library().name, 1024);
    }
    for number in [75, 80, 86, 87, 89, 90, 100, 103, 110, 120, 121] {
        let [.., most] = [(32, 1), (128, 9000), (128, 33_000)].map(|(threads, shared)| {
            assemble(number, &format!(".maxntid {threads}"), shared);
            ask(number, "k.cubin", threads)
        });
        let fits = |warps| {
            assemble(number, &format!(".maxntid 512 .minnctapersm {}", warps / 16), 1).is_empty()
        };
        assert!(fits(most) && !fits(most + 16), "sm_{number}");
    }
    t.write("calculator.cpp", CALCULATOR);
    let headers = t.sdk_dir.prefix(&CUDA_13).join("targets/x86_64-linux/include");
    t.run("g++ calculator.cpp -I").arg(headers).ok();
    t.write("questions", &questions);
    let theirs = t.run("./a.out").input("questions").ok().stdout;
    for ((question, ours), theirs) in questions.lines().zip(ours.lines()).zip(theirs.lines()) {
        assert_eq!(ours, theirs, "{question}");
    }
    assert_eq!(ours.len(), theirs.len());
    assert_eq!(Vec::from_iter(limits), ["group size", "registers", "shared memory"]);
}

fn the_breakdown_adds_up(t: &Scratch) {
    let file = format!("--arch gfx1030,sm_80 {}", t.library().name);
    let (report, all) = (json(t, format!("--breakdown {file}")), extracted(t, &file));
    let bytes_in = |start: &str| {
        let sizes = all.iter().flat_map(|image| {
            images::section_names(image)
                .into_iter()
                .filter(|it| it.starts_with(start))
                .map(|it| images::section(image, it).len())
        });
        sizes.sum::<usize>()
    };
    let row = report["processors"][0].as_object().unwrap();
    assert_eq!(row["code"], bytes_in(".text"));
    assert_eq!(row["notes"], bytes_in(".note") + bytes_in(".nv.info"));
    assert_eq!(
        row["debug"],
        bytes_in(".debug_") + bytes_in(".rel.debug_") + bytes_in(".rela.debug_")
    );
    assert_eq!(
        row.values().filter_map(Value::as_u64).sum::<u64>(),
        all.iter().map(|it| it.len() as u64).sum::<u64>()
    );

    let (templates, kernels) = (report["templates"].as_array().unwrap(), report::kernels(t, &file));
    let sizes = Vec::from_iter(templates.iter().map(|it| it["size"].as_u64().unwrap() as usize));
    assert_eq!(
        sizes.iter().sum::<usize>(),
        kernels.iter().map(|it| it.size.unwrap()).sum::<usize>()
    );
    assert!(sizes.is_sorted_by(|a, b| a >= b) && templates.len() < kernels.len());
    assert_has(
        &dump(t, format!("--breakdown {file}")).ok().stdout,
        &["notes", templates[0]["name"].as_str().unwrap()],
    );
}

fn versions_and_their_runtimes(t: &Scratch) {
    for (object, bundle, runtime) in [
        (4, None, None),
        (5, Some(2), Some("ROCm 6.2")),
        (6, Some(2), Some("ROCm 6.3")),
        (6, Some(3), Some("ROCm 7.2")),
    ] {
        let compile = t
            .clang(BARE)
            .args(format!("-c kernel.hip -mcode-object-version={object}"))
            .extend(bundle.map(|_| "--offload-compress"));
        compile.env("COMPRESSED_BUNDLE_FORMAT_VERSION", bundle.unwrap_or(2).to_string()).ok();
        for row in [
            &json(t, "kernel.o")["files"][0]["images"][0],
            &json(t, "--versions kernel.o")["versions"][0],
        ] {
            let found = (
                row["code_object_version"].as_u64(),
                row["bundle_version"].as_u64(),
                row["runtime"].as_str(),
            );
            assert_eq!(found, (Some(object), bundle, runtime));
        }
    }
    fatbin(t, "small.fatbin", "90.cubin", "size");
    assert_has(&dump(t, "--versions small.fatbin").ok().stdout, &["CUDA 12.4"]);
}

fn instructions_are_the_tools(t: &Scratch) {
    let path = std::env::join_paths([t.compiler_dir(), t.sdk_dir.bin_dir(&CUDA_TOOLS)]).unwrap();
    let shown = |args: &str| dump(t, "--disassemble").args(args).env("PATH", &path).ok().stdout;
    t.clang(BARE)
        .args("--offload-arch=gfx906,gfx90a -O1 -c kernels.hip -fgpu-rdc -o bitcode.o")
        .ok();
    assert_has(&dump(t, "--disassemble bitcode.o").ok().stderr, &["left out 2 images"]);

    t.write("two.hip", &(t.text("kernel.hip") + "__attribute__((global)) void other() {}"));
    t.clang(BARE).args("--offload-arch=gfx906,gfx90a -O1 -c two.hip").ok();
    t.write("image", &extracted(t, "--arch gfx90a two.o")[0]);
    assert_eq!(
        shown("--arch gfx90a two.o").split_once('\n').unwrap().1,
        t.llvm("llvm-objdump -d image").ok().stdout
    );
    let chosen = shown("--filter other() two.o");
    assert_eq!(chosen.matches("<_Z5otherv>:").count(), 2);
    assert_lacks(&chosen, &["scale"]);

    let library = format!("--arch sm_80 {}", t.library().name);
    let symbol = report::kernels(t, &library).remove(0).symbol;
    let chosen = shown(&format!("--filter {symbol} {library}"));
    assert_has(&chosen, &[&format!("{symbol}:"), "EXIT"]);
    assert_eq!(chosen.matches("\t.section\t.text.").count(), 1);
    let without =
        dump(t, "--disassemble").args(&library).env("PATH", "").env("CUDA_PATH", t.path(""));
    without.refused(&["cannot find nvdisasm"]);
}

fn assembly_without_sizes(t: &Scratch) {
    t.write("two.hip", &(t.text("kernel.hip") + "__attribute__((global)) void other() {}"));
    t.clang(BARE)
        .args("--offload-arch=gfx906 -O1 -S --offload-device-only two.hip -o stated.s")
        .ok();
    let assembly = t.text("stated.s");
    t.write(
        "unstated.s",
        &String::from_iter(assembly.split_inclusive('\n').filter(|it| !it.contains(".size\t_Z"))),
    );
    let [stated, unstated] = ["stated", "unstated"].map(|name| {
        t.clang(format!("--target=amdgcn-amd-amdhsa -mcpu=gfx906 -nogpulib {name}.s -o {name}.co"))
            .ok();
        Vec::from_iter(report::kernels(t, format!("{name}.co")).iter().map(|it| it.size.unwrap()))
    });
    assert_eq!(unstated, [stated[0].next_multiple_of(256), stated[1]]);
}

fn a_directory_with_a_bundle_for_each_gpu(t: &Scratch) {
    t.run("mkdir library").ok();
    for processor in ["gfx90a", "gfx1030"] {
        hip_bundle(
            t,
            &format!("library/{processor}.co"),
            &format!("{processor} --offload-compress"),
        );
    }
    assert_eq!(dump(t, "--runs-on gfx90a,gfx1030 library").ok().stderr, "");
    t.run("cp library/gfx90a.co library/more_gfx90a.co").ok();
    let said = dump(t, "--runs-on gfx90a,gfx1030 library").ok().stderr;
    assert_has(&said, &["gfx1030 has no file like 'library/more_gfx90a.co'"]);
    assert_lacks(&said, &["gfx90a has"]);
    dump(t, "--runs-on gfx1100 library").exits_with(1);
}

/// Each kernel gets a label of its own after its first instruction.
fn a_filter_shows_a_kernel_past_its_labels(t: &Scratch) {
    let more =
        "__attribute__((global)) void other() {} __attribute__((global)) void scale_too() {}";
    t.write("two.hip", &(t.text("kernel.hip") + more));
    t.clang(BARE).args("--offload-arch=gfx906 -O1 -S --offload-device-only two.hip -o two.s").ok();
    let labelled = (0..3).fold(t.text("two.s"), |text, number| {
        text.replacen("; %bb.0:", &format!("s_nop 1\nlabel_{number}:"), 1)
    });
    t.write("two.s", &labelled);
    for flags in ["-c", ""] {
        t.clang("--target=amdgcn-amd-amdhsa -mcpu=gfx906 -nogpulib two.s -o two.co")
            .args(flags)
            .ok();
        for (filter, kernels) in [("scale", 2), ("other", 1), ("_Z", 3)] {
            let command = dump(t, "--disassemble two.co --filter").arg(filter);
            let shown = command.env("PATH", t.compiler_dir()).ok().stdout;
            assert_eq!(
                [shown.matches("s_nop 1").count(), shown.matches("s_endpgm").count()],
                [kernels; 2]
            );
        }
    }
}
