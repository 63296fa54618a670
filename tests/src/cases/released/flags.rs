//! Each flag in the `--help` of the release's programs is still listed, and still does its work.

use std::collections::BTreeSet;

use xtask::sdk::joined;

use super::json::{assert_keeps_values, parse};
use super::{GFX90A, GFX906, HOST, then_and_now, write_hip_object};
use crate::cases::cache::compare::Build;
use crate::cases::{AMD, BARE_TWO, OMP_CPU};
use crate::harness::{Scratch, assert_has, cases, images};

cases! {
    of_the_driver: [LLVM_19, DPCPP, FIRST_RELEASE];
    of_the_inspector: [LLVM_19, FIRST_RELEASE];
    of_the_cache_tool: [LLVM_19, FIRST_RELEASE];
    of_the_bundler: [LLVM_19, FIRST_RELEASE];
    of_the_packager: [FIRST_RELEASE];
}

/// The flags that start the lines of a `--help`, without their values.
fn listed_flags(help: &str) -> BTreeSet<&str> {
    let starts = help.lines().flat_map(|line| {
        line.split([' ', ',']).filter(|it| !it.is_empty()).take_while(|it| it.starts_with('-'))
    });
    starts.filter_map(|flag| flag.split(['=', '[']).next()).filter(|&flag| flag != "-").collect()
}

/// Runs one program of the release and of today, and notes which flags it was given.
struct Trial<'a> {
    t: &'a Scratch,
    program: &'a str,
    tried: BTreeSet<String>,
}

impl<'a> Trial<'a> {
    fn new(t: &'a Scratch, program: &'a str) -> Self {
        Self { t, program, tried: BTreeSet::new() }
    }

    /// Both must succeed, and write files of the same names.
    #[track_caller]
    fn run(&mut self, args: &str) -> [Build; 2] {
        self.tried.extend(args.split(' ').filter_map(|arg| Some(arg.split('=').next()?.into())));
        let [then, now] = then_and_now(self.t, 0, &format!("{} {args}", self.program));
        assert_eq!(Vec::from_iter(now.files.keys()), Vec::from_iter(then.files.keys()));
        [then, now]
    }

    /// Both must also write and print the same.
    #[track_caller]
    fn run_alike(&mut self, args: &str) {
        let [then, now] = self.run(args);
        assert_eq!(now.stdout, then.stdout);
        assert!(now.files == then.files, "the files differ from the release's");
    }

    /// For the tools that clap gives these flags.
    fn run_help_and_version(&mut self) {
        for flag in ["-h", "--help", "-V", "--version"] {
            assert_has(&self.run(flag)[1].stdout, &[self.program]);
        }
    }

    /// `help` is the arguments that print a list of flags.
    #[track_caller]
    fn assert_has_tried_all(&mut self, help: &str) {
        let [then, now] = self.run(help);
        let (released, listed) = (listed_flags(&then.stdout), listed_flags(&now.stdout));
        assert!(!released.is_empty(), "the release lists no flag");
        for flag in released {
            assert!(listed.contains(flag), "{flag} is no longer listed");
            assert!(self.tried.contains(flag), "this case does not try {flag}");
        }
    }
}

fn of_the_driver(t: &Scratch) {
    let mut driver = Trial::new(t, "offload-cc");
    let clang = joined("--offload-clang=", &t.compiler_dir().join("clang"));
    // The SDK's path may hold spaces.
    t.write("clang.rsp", &format!("'{}'", clang.display()));
    driver.tried.insert("--offload-clang".into());
    let hip = format!("@clang.rsp {BARE_TWO} -c kernel.hip -o out/unit.o");

    let [then, now] = driver.run(&format!("{hip} --offload-jobs=1 --no-offload-cache"));
    let [ours, released] = [now, then].map(|build| images::hip(&build.files["out/unit.o"]));
    assert_eq!(images::names(&ours), ["gfx906", "gfx90a"]);
    assert_eq!(images::names(&ours), images::names(&released));
    assert_eq!(t.files_below("../home"), [""; 0], "a cache was filled");

    let reports = "--offload-explain --offload-graph=out/graph --offload-trace=out/trace";
    let [_, now] = driver.run(&format!("{hip} {reports}"));
    assert!(now.jobs.iter().any(|job| job.compiles_for("gfx90a")));
    assert_has(&String::from_utf8_lossy(&now.files["out/graph"]), &["digraph", "gfx90a"]);
    assert_has(&String::from_utf8_lossy(&now.files["out/trace"]), &["traceEvents", "gfx90a"]);

    let [then, now] = driver.run(&format!("@clang.rsp {OMP_CPU} -c answer.c -o out/unit.o"));
    let [ours, released] = [now, then].map(|build| images::openmp(&build.files["out/unit.o"]));
    assert_eq!(images::names(&ours), images::names(&released));

    let [_, now] = driver.run("-fsycl -fsycl-targets=spir64_x86_64 -c sycl_bare.cpp -o out/unit.o");
    let sections = images::section_names(&now.files["out/unit.o"]).join(" ");
    assert_has(&sections, &["sycl-spir64_x86_64"]);

    assert_has(&driver.run("@clang.rsp --offload-doctor")[1].stdout, &["llvm-19"]);
    driver.assert_has_tried_all("--help");
}

fn of_the_inspector(t: &Scratch) {
    write_hip_object(t);
    t.write("hidden", &[b"padding.", images::section(&t.read("kernel.o"), ".hip_fatbin")].concat());
    let mut inspector = Trial::new(t, "offload-dump");
    let sorted = ["name", "size", "registers", "shared", "scratch", "spills"]
        .map(|key| format!("--kernels --sort {key} --filter scale kernel.o"));
    let others = [
        "--offloading kernel.o",
        "--summary kernel.o",
        "--runs-on gfx906,gfx90a kernel.o",
        "--extract out kernel.o",
        "--arch gfx90a --kind elf,cubin,ptx,spir-v,llvm-ir,lto-ir,fatbinary,unknown kernel.o",
        "--scan hidden",
    ];
    for args in sorted.iter().map(String::as_str).chain(others) {
        let [then, now] = inspector.run(&format!("--json {args}"));
        assert_has(&then.stdout, &["gfx90a"]);
        assert_keeps_values(&parse(&then.stdout), &parse(&now.stdout));
    }
    inspector.run_help_and_version();
    inspector.assert_has_tried_all("--help");
}

/// The cases of the cache check what `trim` and `clear` do to the release's entries.
fn of_the_cache_tool(t: &Scratch) {
    write_hip_object(t);
    let mut tool = Trial::new(t, "offload-cache");
    for args in ["--json", "stats --json", "trim --size 1G --json", "clear --json"] {
        let [then, now] = tool.run(args);
        assert_eq!(now.stdout.starts_with('{'), then.stdout.starts_with('{'), "for {args}");
    }
    tool.run_help_and_version();
    for help in ["--help", "stats --help", "trim --help", "clear --help"] {
        tool.assert_has_tried_all(help);
    }
}

fn of_the_bundler(t: &Scratch) {
    t.released_cc(BARE_TWO).args("-fgpu-rdc --no-offload-new-driver -c kernel.hip").ok();
    t.run("ar rcs libkernel.a kernel.o").ok();
    let mut bundler = Trial::new(t, "offload-bundler");
    let targets = format!("--targets={HOST},{GFX906}");
    let bundle = format!("{targets} --input=idle.c --input=ask.c --output=out/bundle");
    for file_type in ["i", "ii", "cui", "hipi", "d", "ll", "bc", "s", "o", "gch", "ast"] {
        bundler.run_alike(&format!("--type={file_type} {bundle}"));
    }
    let unbundle = "--unbundle --output=out/code";
    for args in [
        format!("--type=bc {bundle} --bundle-align=64 --### --llvm-version=19"),
        format!("--type=bc {bundle} --compress --compression-level=9 --verbose"),
        format!("--type=bc {targets} --inputs=idle.c,ask.c --outputs=out/bundle"),
        "--type=o --list --input=kernel.o".into(),
        format!(
            "--type=o {unbundle} --input=kernel.o --targets=hip-{AMD}--gfx1030 --allow-missing-bundles"
        ),
        format!("--type=a {unbundle} --input=libkernel.a --targets={GFX90A} --check-input-archive"),
        format!(
            "--type=a {unbundle} --input=libkernel.a --targets=openmp-{AMD}--gfx90a --hip-openmp-compatible"
        ),
    ] {
        bundler.run_alike(&args);
    }
    bundler.run_help_and_version();
    bundler.assert_has_tried_all("--help");
}

fn of_the_packager(t: &Scratch) {
    let mut packager = Trial::new(t, "offload-packager");
    let image = |file| format!("--image=file={file},triple={AMD},arch=gfx90a");
    packager.run_alike(&format!("-o out/package {} --llvm-version=19", image("ask.c")));
    t.write("package", &t.read("out/package"));
    packager.run_alike(&format!("package {}", image("out/image")));
    packager.run_alike(&format!("package --archive {}", image("out/images.a")));
    packager.run_help_and_version();
    packager.assert_has_tried_all("--help");
}
