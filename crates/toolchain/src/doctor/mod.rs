//! `--offload-doctor`: what is installed, what that makes possible, and what to install for more.

mod paste;

use std::fmt::Write;
use std::path::{Path, PathBuf};

use options::Request;
use target::{Target, Triple};

use crate::install::OpenMp;
use crate::vendor::amdgcn::rocm::Rocm;
use crate::vendor::nvptx::cuda::Cuda;
use crate::vendor::spir::intel::ocloc;
use crate::{Compiler, Environment, vendor};

/// Something that a model needs.
struct Need {
    name: &'static str,
    found: Option<PathBuf>,
    advice: String,
}

fn need(name: &'static str, found: Option<impl Into<PathBuf>>, advice: impl Into<String>) -> Need {
    Need { name, found: found.map(Into::into), advice: advice.into() }
}

fn program(path: impl AsRef<Path>) -> Option<PathBuf> {
    which::which(path.as_ref()).ok()
}

/// The report.
pub fn diagnose(request: &Request, environment: &Environment) -> String {
    let clang = Compiler::find(request, environment, false);
    let dpcpp = Compiler::find(request, environment, true).ok().filter(Compiler::is_dpcpp);
    let major = clang.as_ref().map_or(19, |clang| clang.major);
    let clang = clang.ok();
    let openmp = clang.as_ref().map(|clang| OpenMp::find(request, clang, environment));
    let rocm =
        clang.as_ref().or(dpcpp.as_ref()).map(|it| Rocm::ask_directly(request, it, environment));
    let cuda = Cuda::find(request, environment);
    let runtime_for = |arch: &str, processor: &str| {
        let target = Target::labelled(Triple::new(arch).as_str(), processor).ok()?;
        openmp
            .as_ref()?
            .device_runtime(vendor::properties(target.triple()).openmp_runtime?.0, &target)
    };
    let of_llvm = |package: &str| format!("apt install {package}-{major}");
    let libomp = match major {
        ..=19 => format!("apt install libomp-{major}-dev"),
        _ => format!("apt install libomp-{major}-dev liboffload-{major}-dev"),
    };
    // Debian's later packages have no runtimes for GPUs.
    let for_gpus = if major <= 21 { &libomp } else { "use clang 19 or 21" };

    let tool = |name| program(clang.as_ref()?.tool(name));
    let cc = need("clang", clang.as_ref().map(|it| &it.program), of_llvm("clang"));
    let lld = need("lld", tool("ld.lld"), of_llvm("lld"));
    let opt = need("LLVM's tools", tool("opt"), of_llvm("llvm"));
    let omp = openmp.as_ref().and_then(|it| it.file("libomptarget.so"));
    let omp = need("OpenMP runtime", omp, &libomp);
    let omp_amd = need("OpenMP runtime for AMD", runtime_for("amdgcn", "gfx90a"), for_gpus);
    let omp_nvidia = need("OpenMP runtime for NVIDIA", runtime_for("nvptx64", "sm_80"), for_gpus);
    let hip = rocm.as_ref().and_then(|it| it.runtime.as_ref());
    let hip = need("HIP runtime", hip, "apt install libamdhip64-dev");
    let amd = rocm.as_ref().and_then(Rocm::device_libraries);
    let amd = need("AMD device libraries", amd, "apt install rocm-device-libs");
    let ptxas = need("CUDA toolkit", program(cuda.tool("ptxas")), "install CUDA, or set CUDA_PATH");
    let sycl = dpcpp.as_ref().map(|it| &it.program);
    let sycl = need("DPC++", sycl, "install Intel's DPC++ and put icpx on PATH");
    let ocloc = need("ocloc", program(ocloc(environment)), "apt install intel-opencl-icd");
    let uses = [
        ("OpenMP on the CPU", vec![&cc, &omp]),
        ("OpenMP for AMD", vec![&cc, &omp, &lld, &omp_amd, &amd]),
        ("OpenMP for NVIDIA", vec![&cc, &omp, &opt, &omp_nvidia, &ptxas]),
        ("HIP", vec![&cc, &lld, &hip, &amd]),
        ("CUDA", vec![&cc, &ptxas]),
        ("SYCL on the CPU", vec![&sycl]),
        ("SYCL for Intel GPUs", vec![&sycl, &ocloc]),
        ("SYCL for AMD", vec![&sycl, &amd]),
        ("SYCL for NVIDIA", vec![&sycl, &ptxas]),
    ];

    let mut report = String::from("Found\n");
    for Need { name, found, .. } in
        [&cc, &lld, &opt, &omp, &omp_amd, &omp_nvidia, &hip, &amd, &ptxas, &sycl, &ocloc]
    {
        let _ =
            writeln!(report, "  {name:<27}{}", found.as_deref().unwrap_or("-".as_ref()).display());
    }
    let gpus = clang.iter().flat_map(|it| it.find_gpus(request, environment));
    let gpus = Vec::from_iter(gpus.map(|it| it.to_string()));
    let gpus = if gpus.is_empty() { "none".into() } else { gpus.join(", ") };
    let _ = writeln!(report, "  {:<27}{gpus}\n\nBuilds", "GPUs");
    let builds = |model: &str| {
        let is_met = |needs: &[&Need]| needs.iter().all(|need| need.found.is_some());
        uses.iter().any(|(name, needs)| *name == model && is_met(needs))
    };
    let prefixes = [
        rocm.as_ref().and_then(Rocm::root).filter(|_| builds("HIP")),
        cuda.root.as_deref().filter(|_| builds("CUDA")),
    ];
    let lines = clang.as_ref().and_then(|it| paste::lines(request, it, prefixes, environment));
    for (name, needs) in uses {
        let verdict = match needs.iter().find(|need| need.found.is_none()) {
            Some(missing) => format!("no: lacks {} ({})", missing.name, missing.advice),
            None => "yes".into(),
        };
        let _ = writeln!(report, "  {name:<27}{verdict}");
    }
    report.extend(lines);
    report.extend(missing_link(environment));
    report
}

/// Cargo cannot install a program whose name has a `+`.
fn missing_link(environment: &Environment) -> Option<String> {
    let ourselves = environment.ourselves.as_ref()?;
    let link = ourselves.with_file_name("offload-c++");
    let (name, path) = (ourselves.file_name()?.display(), link.display());
    (!link.exists())
        .then(|| format!("\noffload-c++ is missing; make it with: ln -s {name} '{path}'\n"))
}
