//! `--kernels`, against what the vendors' tools say of each kernel.

use std::collections::{BTreeMap, BTreeSet};

use goblin::elf::Elf;
use xtask::sdk::libraries::{CUDADEVRT, NVJPEG_12, ONEMKL, ROCRAND};

use super::inputs::hip_object;
use super::report::{self, Kernel};
use super::{dump, extracted, sorted};
use crate::harness::{Scratch, assert_has, assert_lacks, cases, images};

cases! {
    nvidia_figures_equal_cuobjdumps: [CUDA; NVJPEG_11] [CUDA_13; NVJPEG_12] [CUDA; CUDADEVRT];
    nvidia_code_sizes: [; NVJPEG_12];
    amd_figures_equal_the_metadata: [LLVM_22; ROCRAND] [LLVM_22; JAX_LINALG];
    amd_scratch_and_spills: [LLVM_19] [LLVM_22];
    spirv_names_equal_the_entry_points: [TOOLS; ONEMKL];
    names_are_demangled: [LLVM_19];
    sorting: [; ROCRAND];
    filtering: [; ROCRAND];
}

/// The case's first SDK has the cuobjdump that can read its library.
pub(super) fn nvidia_figures_equal_cuobjdumps(t: &Scratch) {
    let file = t.library().name;
    let usage = t.llvm("cuobjdump -res-usage").arg(file).ok().stdout;
    let mut expected = Vec::new();
    let (mut arch, mut symbol) = ("", None);
    for line in usage.lines() {
        if let Some(name) = line.strip_prefix("arch = ") {
            arch = name;
        } else if let Some(name) = line.strip_prefix(" Function ") {
            symbol = name.strip_suffix(':');
        } else if let Some(symbol) = symbol.take() {
            let figures: BTreeMap<_, _> =
                line.split(' ').filter_map(|word| word.split_once(':')).collect();
            let figure = |name| figures[name].parse::<usize>().ok();
            // Only a kernel has parameters in constant memory; the others are device functions.
            if figures.contains_key("CONSTANT[0]") || *t.library() != CUDADEVRT {
                let scratch =
                    figure("STACK").zip(figure("LOCAL")).map(|(stack, local)| stack + local);
                expected.push((
                    arch.trim_end_matches('f'),
                    symbol,
                    [figure("REG"), figure("SHARED"), scratch],
                ));
            }
        }
    }

    let kernels = report::kernels(t, format!("--kind cubin {file}"));
    let ours = kernels.iter().map(|kernel| {
        let figures = [kernel.registers, kernel.shared, kernel.scratch];
        (kernel.arch.trim_end_matches('f'), kernel.symbol.as_str(), figures)
    });
    assert_same_rows(ours, expected);
}

fn nvidia_code_sizes(t: &Scratch) {
    let args = format!("--kind cubin --arch sm_50,sm_120 {}", NVJPEG_12.name);
    let kernels = report::kernels(t, &args);
    let symbols: BTreeSet<_> = kernels.iter().map(|kernel| kernel.symbol.as_str()).collect();
    let cubins = extracted(t, &args);
    let expected = cubins.iter().flat_map(|cubin| {
        let sections = images::section_names(cubin).into_iter();
        let code = sections.filter_map(|name| Some((name.strip_prefix(".text.")?, name)));
        code.filter(|(symbol, _)| symbols.contains(symbol))
            .map(|(symbol, name)| (symbol, Some(images::section(cubin, name).len())))
    });
    assert_same_rows(kernels.iter().map(|kernel| (kernel.symbol.as_str(), kernel.size)), expected);
}

fn amd_figures_equal_the_metadata(t: &Scratch) {
    assert_figures_equal_the_metadata(t, t.library().name);
}

fn amd_scratch_and_spills(t: &Scratch) {
    hip_object(t);
    let kernels = assert_figures_equal_the_metadata(t, "kernel.o");
    assert!(kernels.iter().all(|kernel| kernel.scratch > Some(0) && kernel.spills > Some(0)));
}

fn assert_figures_equal_the_metadata(t: &Scratch, file: &str) -> Vec<Kernel> {
    let mut expected = Vec::new();
    for (arch, image) in images::hip(&t.read(file)) {
        t.write("image", &image);
        let elf = Elf::parse(&image).unwrap();
        let notes = t.llvm("llvm-readelf --notes image").ok().stdout;
        let (_, list) = notes.split_once("amdhsa.kernels:").unwrap();
        for kernel in list.split("\n  - .").skip(1) {
            let lines = kernel.split("\n    .").filter_map(|entry| entry.lines().next());
            let keys: BTreeMap<_, _> = lines.filter_map(|line| line.split_once(':')).collect();
            let figure = |key| keys[key].trim().parse::<usize>().unwrap();
            let name = keys["name"].trim();
            let code = elf.dynsyms.iter().find(|code| &elf.dynstrtab[code.st_name] == name);
            let figures = [
                code.unwrap().st_size as usize,
                figure("vgpr_count"),
                figure("group_segment_fixed_size"),
                figure("private_segment_fixed_size"),
                figure("vgpr_spill_count") + figure("sgpr_spill_count"),
            ];
            expected.push((arch.clone(), name.to_owned(), figures.map(Some)));
        }
    }
    let kernels = report::kernels(t, file);
    let ours =
        kernels.iter().map(|kernel| (kernel.arch.clone(), kernel.symbol.clone(), kernel.figures()));
    assert_same_rows(ours, expected);
    kernels
}

fn spirv_names_equal_the_entry_points(t: &Scratch) {
    let kernels = report::kernels(t, ONEMKL.name);
    let symbols: BTreeSet<_> = kernels.iter().map(|kernel| kernel.symbol.as_str()).collect();
    let mut compared = 0;
    for module in extracted(t, ONEMKL.name).iter().step_by(25) {
        t.write("module.spv", module);
        let text = t.run("spirv-dis --raw-id module.spv").ok().stdout;
        for line in text.lines().filter(|line| line.contains("OpEntryPoint")) {
            assert!(symbols.contains(line.split('"').nth(1).unwrap()), "missing: {line}");
            compared += 1;
        }
    }
    assert!(compared > 0);
}

fn names_are_demangled(t: &Scratch) {
    hip_object(t);
    let table = dump(t, "--kernels kernel.o").ok().stdout;
    assert_has(&table, &["scale(float*, int)", "gfx906", "gfx90a"]);
    assert_lacks(&table, &["_Z5scalePfi"]);
    for kernel in report::kernels(t, "kernel.o") {
        assert_eq!([kernel.name, kernel.symbol], ["scale(float*, int)", "_Z5scalePfi"]);
    }
}

fn sorting(t: &Scratch) {
    let by = |key| report::kernels(t, format!("--sort {key} --arch gfx803 {}", ROCRAND.name));
    let by_name = by("name");
    assert_eq!(by_name.len(), 80);
    assert!(by_name.is_sorted_by_key(|kernel| &kernel.name));
    for (column, key) in
        ["size", "registers", "shared", "scratch", "spills"].into_iter().enumerate()
    {
        let figures: Vec<_> = by(key).iter().map(|kernel| kernel.figures()[column]).collect();
        let largest_first =
            sorted(by_name.iter().map(|kernel| kernel.figures()[column])).into_iter().rev();
        assert_eq!(figures, largest_first.collect::<Vec<_>>(), "by {key}");
    }
}

fn filtering(t: &Scratch) {
    let names = |args| sorted(report::kernels(t, args).into_iter().map(|kernel| kernel.name));
    let (mut expected, all) = (names(ROCRAND.name.to_owned()), 7 * 80);
    // Only the demangled names have this.
    let text = "rocrand_device::xorwow";
    expected.retain(|name| name.contains(text));
    assert!((1..all).contains(&expected.len()));
    assert_eq!(names(format!("--filter {text} {}", ROCRAND.name)), expected);
}

/// Shows only the first difference, since there are thousands of rows.
#[track_caller]
fn assert_same_rows<T: Ord + std::fmt::Debug>(
    ours: impl IntoIterator<Item = T>,
    expected: impl IntoIterator<Item = T>,
) {
    let (ours, expected) = (sorted(ours), sorted(expected));
    assert!(!expected.is_empty(), "there is nothing to compare with");
    for (ours, expected) in ours.iter().zip(&expected) {
        assert_eq!(ours, expected);
    }
    assert_eq!(ours.len(), expected.len());
}
