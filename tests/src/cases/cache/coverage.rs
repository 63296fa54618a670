//! Runs real jobs under strace. Each path that a tool opens or tries must be among the facts that
//! its result is stored under, or else the result must not be stored.

use std::collections::BTreeSet;
use std::fs::DirEntry;
use std::path::{Path, PathBuf};

use xtask::sdk::SID;

use super::{DIRECTORY, INCREMENTAL, write_large_header, write_unit};
use crate::cases::{BARE, OMP_CPU, QUICK_LINK};
use crate::harness::{Cmd, Scratch, assert_has, cases};

cases! {
    of_each_way_to_name_a_file: [LLVM_19, TOOLS] [LLVM_22, TOOLS] [LLVM_23, TOOLS];
    of_each_flag_that_names_a_file: [LLVM_19, TOOLS] [LLVM_22, TOOLS] [LLVM_23, TOOLS];
    of_what_no_scan_can_find: [LLVM_19, TOOLS] [LLVM_23, TOOLS];
    of_real_headers_and_links: [LLVM_19, HIP, CUDA, TOOLS] [LLVM_21, HIP, CUDA, TOOLS];
    of_a_linker_that_generates_code: [LLVM_23, TOOLS];
    of_sycl: [DPCPP, TOOLS];
    of_an_incremental_build: [LLVM_19, TOOLS];
    is_left_to_the_scan_only_on_request: [LLVM_19, TOOLS];
    works_with_a_preloaded_library: [LLVM_19];
}

/// What is no file, and what the C library reads by itself. No case here has files below them.
const OF_THE_SYSTEM: [&str; 4] = ["/proc", "/sys", "/dev", "/etc/localtime"];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Access {
    Tried,
    Read,
    Written,
}

/// One run of a tool, and what the driver logged once it had ended.
#[derive(Default)]
struct Job {
    command: Vec<String>,
    accesses: BTreeSet<(PathBuf, Access)>,
    /// Those of the earlier stages of the same compile.
    earlier: BTreeSet<(PathBuf, Access)>,
    /// Each path with the word for a claim about it.
    facts: BTreeSet<(PathBuf, String)>,
}

/// The strings of a line of strace or of the log.
fn strings(text: &str) -> Vec<String> {
    let mut characters = text.chars();
    let mut strings = Vec::new();
    while characters.any(|it| it == '"') {
        let mut string = String::new();
        while let Some(character) = characters.next().filter(|&it| it != '"') {
            string.extend(if character == '\\' { characters.next() } else { Some(character) });
        }
        strings.push(string);
    }
    strings
}

/// Options of strace that make the kernel refuse to watch a tool.
const REFUSED: &str = "--seccomp-bpf --inject=seccomp:error=ENOSYS";

/// The same, and the scan alone must do.
const UNWATCHED: &str = "--seccomp-bpf --inject=seccomp:error=ENOSYS -E OFFLOAD_CACHE_TRUST_SCAN=1";

/// Strace's own filter would not see the calls that ours takes.
const WATCHED: &str = "";

/// The jobs run one at a time, so whatever follows a tool's start belongs to it.
fn jobs_of(t: &Scratch, watch: &str, command: Cmd) -> Vec<Job> {
    let strace = t.run(format!("strace -f -y -qq {watch} -s 100000 -e signal=none -o strace.log"));
    let strace =
        strace.arg("--trace=%file,read,pread64,mmap,write,set_tid_address,clone,clone3,seccomp");
    command.env("OFFLOAD_JOBS", "1").env("OFFLOAD_LOG", "reuse=trace").under(strace).ok();
    let log = t.text("strace.log");
    // The tool, with its threads and children.
    let (mut jobs, mut tool) = (Vec::<Job>::new(), Vec::new());
    for (process, call) in log.lines().skip(1).filter_map(|line| line.split_once(' ')) {
        let call = call.trim_start();
        // What was read is most of the log, and of no interest.
        let is_read = ["read(", "pread64(", "<"].iter().any(|start| call.starts_with(start));
        let text = if is_read { None } else { strings(call).into_iter().next() };
        let text = text.unwrap_or_default();
        if call.starts_with("execve(") && !call.contains("\"--list\"") && !tool.contains(&process) {
            tool = vec![process];
            // The result of an incremental compile rests on each of its stages.
            let stage = jobs.pop_if(|job| job.facts.is_empty() && job.is_a_stage());
            let earlier = stage.map(|it| &it.earlier | &it.accesses).unwrap_or_default();
            jobs.push(Job { command: strings(call), earlier, ..Job::default() });
        } else if let Some(job) = jobs.last_mut() {
            if let Some((_, fact)) = text.split_once("stored under ") {
                let (claim, _) = fact.split_once(' ').unwrap();
                job.facts.extend(strings(fact).iter().map(|it| (located(t, it), claim.into())));
            } else if tool.contains(&process) && call.split('(').next().unwrap().contains("clone") {
                tool.extend(call.rsplit_once(" = ").map(|(_, child)| child));
            } else if tool.contains(&process) {
                job.add_call(t, call, &text);
            }
        }
    }
    jobs
}

/// Where this process finds a path that the tool has named, without links as far as it exists.
fn located(t: &Scratch, path: &str) -> PathBuf {
    let in_tree = match path.split('/').nth(1).filter(|_| t.is_in_sid() && path.starts_with('/')) {
        Some("usr" | "etc") => t.sdk_dir.prefix(&SID).join(&path[1..]),
        Some("lib" | "lib64" | "bin") => t.sdk_dir.prefix(&SID).join("usr").join(&path[1..]),
        _ => t.path(path),
    };
    let real =
        |start: &Path| Some(start.canonicalize().ok()?.join(in_tree.strip_prefix(start).ok()?));
    in_tree.ancestors().find_map(real).unwrap().components().collect()
}

fn is_draft_of(path: &Path, output: &Path) -> bool {
    let stem = format!("{}-", output.with_extension("").display());
    path.to_string_lossy().starts_with(&stem) && path.extension().is_some_and(|it| it == "tmp")
}

impl Job {
    /// `text` is the call's first string.
    fn add_call(&mut self, t: &Scratch, call: &str, text: &str) {
        let (name, access) = match call.split('(').next().unwrap() {
            // The loader has done. What it found is a part of the program's identity.
            "set_tid_address" => return self.accesses.clear(),
            "read" | "pread64" | "mmap" => {
                // Strace shows a descriptor as `3</path>`.
                let arguments = call.split('"').next().unwrap();
                let Some(start) = arguments.find("</") else { return };
                (arguments[start + 1..].split('>').next().unwrap(), Access::Read)
            }
            verb if verb == "write" || verb.starts_with('<') || text.is_empty() => return,
            _ if call.contains("O_CREAT") => (text, Access::Written),
            _ => (text, Access::Tried),
        };
        if !OF_THE_SYSTEM.iter().any(|it| name.starts_with(it)) {
            self.accesses.insert((located(t, name), access));
        }
    }

    fn is_a_stage(&self) -> bool {
        self.command.iter().any(|it| it == "-emit-pch" || it.ends_with("/front-end.ll"))
    }

    fn claims(&self, path: &Path, claims: &[&str]) -> bool {
        claims.iter().any(|claim| self.facts.contains(&(path.into(), (*claim).into())))
    }

    /// The driver's temporaries are in the key, as are the current directory and the source's
    /// content.
    fn is_its_own(&self, t: &Scratch, path: &Path) -> bool {
        // A back end's command ends in the IR, but still has the source's name.
        let name = self.command.iter().skip_while(|it| *it != "-main-file-name").nth(1);
        let is_source =
            name.into_iter().chain(self.command.last()).any(|it| *path == located(t, it));
        let temporaries = located(t, "../tmp");
        (is_source && self.claims(path, &["kind"]))
            || path.starts_with(&temporaries)
            // A preamble, whose own dependencies the compile takes over.
            || path.starts_with(located(t, DIRECTORY))
            || [temporaries, located(t, "")].iter().any(|it| it.starts_with(path))
            || path.to_string_lossy().contains(".staging-")
            || self.claims(path, &["inputs", "outputs"])
            // Clang writes a file under a longer name first.
            || self.facts.iter().any(|(output, claim)| claim == "outputs" && is_draft_of(path, output))
    }

    /// A compile looks at its search directories only for the sake of the names that it seeks in
    /// them.
    fn is_search_directory(&self, t: &Scratch, path: &Path) -> bool {
        let mut pairs = self.command.windows(2);
        let is_builtin = |pair: &[String]| {
            pair[0] == "-resource-dir" && located(t, &format!("{}/include", pair[1])) == path
        };
        let is_link_to_fact = |entry: DirEntry| {
            self.claims(&entry.path().canonicalize().unwrap_or_default(), &["content"])
        };
        self.facts.iter().any(|(other, _)| other.starts_with(path) && other != path)
            || path.read_dir().is_ok_and(|entries| entries.flatten().any(is_link_to_fact))
            || pairs.clone().any(is_builtin)
            || pairs
                .any(|pair| pair[0].ends_with("isystem") && located(t, &pair[1]).starts_with(path))
    }

    /// Whether no change to `path` that matters could go unseen.
    fn covers(&self, t: &Scratch, path: &Path, access: &Access) -> bool {
        // A name cannot come or go without a change to the stamp of its directory.
        let mut on_the_way = path.ancestors().take_while(|it| *it == path || !it.exists());
        let is_watched = |name: &Path| {
            self.claims(name, &["absence", "kind", "stamp"])
                || name.parent().is_some_and(|it| self.claims(it, &["stamp"]))
        };
        let is_tried = *access == Access::Tried;
        // The quick tests come first.
        self.claims(path, &["content", "stamp"])
            || (is_tried && on_the_way.any(is_watched))
            || self.is_its_own(t, path)
            || (is_tried && self.is_search_directory(t, path))
    }
}

/// Returns how many compiles and device steps were stored.
#[track_caller]
fn stored_and_covered(t: &Scratch, watch: &str, command: Cmd) -> usize {
    let stored =
        Vec::from_iter(jobs_of(t, watch, command).into_iter().filter(|job| !job.facts.is_empty()));
    let mut faults = String::new();
    for job in &stored {
        let missed =
            job.accesses.union(&job.earlier).filter(|(path, access)| !job.covers(t, path, access));
        let missed =
            Vec::from_iter(missed.map(|(path, access)| format!("{access:?} {}", path.display())));
        if !missed.is_empty() {
            faults += &format!(
                "== {:.300}\nis stored without:\n{}\n",
                job.command.join(" "),
                missed.join("\n")
            );
        }
    }
    assert!(faults.is_empty(), "{faults}");
    stored.iter().filter(|job| !job.command.contains(&"-###".into())).count()
}

fn write_headers(t: &Scratch) {
    for name in ["user/a.h", "system/b.h", "system/sub/c.h", "root/one/d.h", "after/a.h", "local.h"]
    {
        t.write(name, "#pragma once\n");
    }
    t.write("user/b.h/directory", "");
    t.write("user/next.h", "#include_next <next.h>\n");
    t.write("system/next.h", "#if __has_include(\"beside.h\")\n#endif\n");
    t.write("system/data.bin", "1234");
    t.write("more.s", ".byte 1\n");
    t.run("ln -s user linked").ok();
}

const DIRECTORIES: &str = "-w -Imissing -Ilinked -iquote quoted -isystem system -idirafter after";

fn compile<'a>(t: &'a Scratch, args: &str) -> Cmd<'a> {
    t.cc(format!("{BARE} --offload-host-only {DIRECTORIES} {args} -c unit.hip"))
}

fn of_each_way_to_name_a_file(t: &Scratch) {
    write_headers(t);
    let cached = [
        "#include <b.h>\n#include \"a.h\"\n#include <sub/c.h>\n#import \"local.h\"",
        "#include <next.h>\n#include \"system/../local.h\"\n#include <sub/../b.h>",
        "#define NAME(stem) <sub/stem.h>\n#include NAME(c)",
        "#if __has_include(<no/such.h>) || __has_include_next(\"b.h\")\n#endif",
        "#define HAS(name) __has_include(name)\n#if HAS(<none.h>) || HAS(<b.h>)\n#endif",
        "#define JOIN(a, b) a##b\n#if JOIN(__, has_include)(\"none.h\")\n#endif",
        "%:include <b.h>\n# /* */ inc\\\nlude <a.h>",
        "char bytes[] = {\n#embed <data.bin>\n};\n#if __has_embed(<b.h>)\n#endif",
    ];
    let uncached = [
        r#"asm(".include\t\"more.s\"");"#,
        r#"asm(".data;.INCLUDE\"more.s\"");"#,
        r#"asm(".data\n.incb" "in \"system/data.bin\"");"#,
        "#define DOT \".\"\nasm(DOT \"include \\\"more.s\\\"\");",
        "#pragma GCC dependency <b.h>",
        "_Pragma(\"GCC dependency \\\"local.h\\\"\")",
        "#define HAS(what) __has_##what\n#if HAS(include)(<none.h>)\n#endif",
        "#define NAME <none.h>\n#if __has_include(NAME)\n#endif",
        "??=if __has_include(<none.h>)\n??=endif",
    ];
    for start in cached.iter().chain(&uncached) {
        write_unit(t, start, "1");
        for depfile in ["", "-MMD"] {
            let stored = stored_and_covered(
                t,
                UNWATCHED,
                compile(t, depfile).args("-trigraphs --embed-dir=system"),
            );
            assert_eq!(stored, usize::from(cached.contains(start)), "with `{start}`");
        }
    }
}

fn of_what_no_scan_can_find(t: &Scratch) {
    write_headers(t);
    let macros =
        "#define JOIN(a, b) a##b\n#define TEXT(words) #words\n#define SAY(words) TEXT(words)";
    for start in [
        "#include SAY(b.h)\n#define NAME <sub/c.h>\n#include NAME",
        "#define NAME <no/such.h>\n#if JOIN(__h, as_include)(NAME)\n#endif",
        "#define NAME <b.h>\n#if JOIN(__h, as_include)(NAME)\n#endif",
        "_Pragma(SAY(GCC JOIN(depend, ency) \"local.h\"))",
        "asm(SAY(.JOIN(in, clude) SAY(more.s)));",
        r#"asm(".irp end, bin\n.in" SAY(c) "\\end " SAY("system/data.bin") "\n.endr");"#,
    ] {
        write_unit(t, &format!("{macros}\n{start}"), "1");
        assert_eq!(stored_and_covered(t, WATCHED, compile(t, "")), 1, "with `{start}`");
    }
}

fn of_each_flag_that_names_a_file(t: &Scratch) {
    write_headers(t);
    write_unit(t, "#include <b.h>\n#if __has_include(<d.h>)\n#include <d.h>\n#endif", "1");
    t.write("list.txt", "fun:none\n");
    t.write("labels.txt", "v1\n");
    t.write("overlay.yaml", "{'version': 0, 'roots': []}");
    t.clang("-c -x c++ -emit-llvm local.h -o local.bc").ok();
    let mut stored = 0;
    for flags in [
        "-MMD -include a.h -include next.h -imacros sub/c.h",
        "-MD -include local.h",
        "--sysroot=root -I=/none -I=/one",
        "-isysroot root -isystem=/one -iwithsysroot /one",
        "-iprefix root/ -iwithprefix one",
        "-cxx-isystem root/one -isystem-after root -stdlib++-isystem none",
        "-F root -iframework root",
        "-g -gembed-source -gsplit-dwarf -fstack-usage",
        "-O2 -fsave-optimization-record --serialize-diagnostics unit.dia",
        "--coverage",
        "-fsanitize=address,undefined -fsanitize-ignorelist=list.txt",
        "-fprofile-instr-generate -fcoverage-mapping -fprofile-list=list.txt",
        "-fsanitize-coverage=trace-pc-guard -fsanitize-coverage-allowlist=list.txt",
        "-fbasic-block-sections=list=labels.txt",
        "-frandomize-layout-seed-file=list.txt",
        "-fembed-offload-object=list.txt",
        "-Xclang -mlink-bitcode-file -Xclang local.bc",
        "-ivfsoverlay overlay.yaml",
        "-fmodules -fmodules-cache-path=modules",
        "-fimplicit-module-maps",
        "-fms-extensions -fdiagnostics-absolute-paths",
        "-fapinotes -fapinotes-modules",
        "-save-temps",
    ] {
        stored += stored_and_covered(t, UNWATCHED, compile(t, flags));
    }
    assert!(stored >= 15, "only {stored} of the compiles were stored");
}

fn of_real_headers_and_links(t: &Scratch) {
    for line in [
        "-O1 --offload-arch=gfx90a -MMD -g -gz -c saxpy.hip",
        "-O1 --offload-arch=gfx90a -fgpu-rdc --hip-link -shared -fPIC kernel.hip -nogpuinc",
        "-O1 --offload-arch=sm_80 -c scale.cu",
        "-O1 -fopenmp --offload-arch=gfx90a,sm_80 -foffload-lto main.c squares.c",
        &format!("{OMP_CPU} -g dot.c"),
    ] {
        // The host's link is never stored, so it may as well be quick.
        let build = t.cc(line).args(if line.contains("-fopenmp") { QUICK_LINK } else { "" });
        assert!(stored_and_covered(t, UNWATCHED, build) >= 2, "`{line}` stored too little");
    }
}

fn of_a_linker_that_generates_code(t: &Scratch) {
    let compile = t.cc(BARE).args("-O2 --offload-arch=gfx90a -c kernel.hip");
    assert!(stored_and_covered(t, UNWATCHED, compile) >= 3, "the linker was not stored");
}

fn of_sycl(t: &Scratch) {
    let build = t.cxx("-fsycl -O1 -fPIC -shared sycl_bare.cpp");
    assert!(stored_and_covered(t, UNWATCHED, build) >= 3, "the device link was not stored");
}

/// A plain front end, one that makes a preamble, and one that uses it.
fn of_an_incremental_build(t: &Scratch) {
    write_headers(t);
    write_large_header(t);
    for value in ["1", "2", "3"] {
        write_unit(t, "#include \"large.h\"\n#include <next.h>", value);
        assert_eq!(stored_and_covered(t, UNWATCHED, compile(t, INCREMENTAL).arg("-O1")), 1);
    }
    assert_has(&t.text("strace.log"), &["-include-pch"]);
}

fn is_left_to_the_scan_only_on_request(t: &Scratch) {
    write_unit(t, "", "1");
    let explained = |strace: &str, flags: &str| {
        let strace = t.run(format!("strace -f -o strace.log --trace=seccomp {strace}"));
        compile(t, flags).arg("--offload-explain").under(strace).ok().stderr
    };
    for flags in ["", "", INCREMENTAL, INCREMENTAL] {
        let said = explained(REFUSED, flags);
        assert_has(&said, &["(clang): miss", "not stored, the kernel does not report"]);
        assert!(!said.contains("same IR"), "{said}");
    }
    for (strace, is_advised) in [(REFUSED, true), (UNWATCHED, false), (WATCHED, false)] {
        let strace = t.run(format!("strace -f -o strace.log --trace=seccomp {strace}"));
        let report = t.cc("--offload-doctor").under(strace).ok().stdout;
        assert_eq!(report.contains("OFFLOAD_CACHE_TRUST_SCAN"), is_advised, "{report}");
    }
    for (strace, verdict) in [
        (UNWATCHED, "miss"),
        (UNWATCHED, "hit"),
        // What rests on the scan alone serves no one who has not asked for that.
        (WATCHED, "miss"),
        (REFUSED, "hit"),
    ] {
        assert_has(&explained(strace, ""), &[&format!("'unit.hip' (clang): {verdict}")]);
    }
}

fn works_with_a_preloaded_library(t: &Scratch) {
    t.run("gcc -shared -fPIC preloaded.c -o preloaded.so").ok();
    write_unit(t, "", "1");
    for verdict in ["miss", "hit"] {
        let command = compile(t, "--offload-explain").env("LD_PRELOAD", t.path("preloaded.so"));
        assert_has(&command.ok().stderr, &[&format!("'unit.hip' (clang): {verdict}")]);
    }
}
