//! The ways in which compiler caches have given stale results.

use std::fs::{self, File};
use std::thread;
use std::time::{Duration, SystemTime};

use rustix::process::{Pid, Signal, kill_process};
use xtask::sdk::{LLVM_19, LLVM_22, joined};

use super::compare::{Build, assert_miss, compared};
use super::{DEVICE, INCREMENTAL, edit, hip, hip_command, openmp, write_large_header, write_unit};
use crate::cases::signals::{children, wait_for};
use crate::cases::{AMD, BARE};
use crate::harness::{Scratch, assert_has, cases};

cases! {
    a_header_that_only_an_openmp_device_reads: [LLVM_19] [LLVM_22];
    a_system_header_under_mmd: [LLVM_19];
    a_forced_system_header_under_mmd: [LLVM_19];
    a_directory_that_becomes_a_header: [LLVM_19];
    a_link_that_becomes_a_copy: [LLVM_19];
    a_path_that_moves_during_the_build: [LLVM_19];
    attributes_that_lag_until_a_file_is_opened: [LLVM_19];
    a_header_that_shadows_another: [LLVM_19] [LLVM_22];
    a_header_that_shadows_a_computed_or_next_one: [LLVM_19];
    has_include: [LLVM_19] [LLVM_22];
    a_link_that_points_elsewhere: [LLVM_19];
    an_edit_that_keeps_the_size_and_time: [LLVM_19];
    an_edit_during_the_build: [LLVM_19];
    the_time_of_day: [LLVM_19];
    the_date_and_a_files_time: [LLVM_19];
    embedded_files: [LLVM_19] [LLVM_22];
    directives_that_macros_put_together: [LLVM_19] [LLVM_22] [LLVM_23];
    a_hidden_file_with_an_odd_path: [LLVM_19];
    a_hidden_file_that_is_deleted_during_the_build: [LLVM_19];
    debug_information: [LLVM_19] [LLVM_22];
    variables_and_files_of_flags: [LLVM_19];
    a_missing_include_directory: [LLVM_19];
    a_checkouts_path_in_a_macro: [LLVM_19];
    a_replaced_compiler: [LLVM_19, LLVM_22];
    a_library_of_the_compiler_that_a_variable_replaces: [LLVM_19];
    a_replaced_device_library: [LLVM_19] [LLVM_22];
    an_openmp_source_with_a_new_inode: [LLVM_19] [LLVM_22];
}

/// Builds after each change. Each must give what an uncached build gives, and something new.
#[track_caller]
fn assert_sees(changes: &[&dyn Fn()], build: impl Fn() -> Build) {
    let mut before = build().files;
    for (number, change) in changes.iter().enumerate() {
        change();
        let after = build().files;
        assert!(after != before, "change {number} does not show in the output");
        before = after;
    }
}

fn define(t: &Scratch, header: &str, value: u32) {
    t.write(header, &format!("#define VALUE {value}\n"));
}

fn set_time(t: &Scratch, file: &str, time: SystemTime) {
    File::open(t.path(file)).unwrap().set_modified(time).unwrap();
}

/// ccache and sccache give the old object here.
fn a_header_that_only_an_openmp_device_reads(t: &Scratch) {
    let source = "#ifdef __AMDGCN__\n#include \"device.h\"\n#else\n#define VALUE 0\n#endif\n\
        #pragma omp declare target\nint value(void) { return VALUE; }\n\
        #pragma omp end declare target\n";
    t.write("unit.c", source);
    define(t, "device.h", 1);
    assert_sees(&[&|| define(t, "device.h", 2)], || openmp(t, "--offload-arch=gfx1100 unit.c"));
}

fn a_library_of_the_compiler_that_a_variable_replaces(t: &Scratch) {
    const LIBRARY: &str = "libclang-cpp.so.19.1";
    hip(t, "kernel.hip");
    let original = fs::read(t.sdk_dir.lib_dir(&LLVM_19).join(LIBRARY)).unwrap();
    t.write(&format!("other/{LIBRARY}"), &[original, vec![0]].concat());
    let other = || hip_command(t, "kernel.hip").env("LD_LIBRARY_PATH", t.path("other"));
    assert_has(compared(t, other).compile(DEVICE), &["the program 'clang' changed"]);
}

fn a_missing_include_directory(t: &Scratch) {
    let messages = || hip(t, "-Wmissing-include-dirs -Ilater kernel.hip").messages;
    assert_has(&messages(), &["later"]);
    t.write("later/a.h", "");
    assert_eq!(messages(), "");
}

fn a_checkouts_path_in_a_macro(t: &Scratch) {
    for directory in ["short", "much-longer"] {
        t.write(&format!("{directory}/unit.hip"), "int length = sizeof(DATA);\n");
        let root = t.path(directory).display().to_string();
        let args =
            format!("-ffile-prefix-map={root}=. -DDATA=\"{root}/d\" -o ../out/unit.o unit.hip");
        compared(t, || t.cc(BARE).args("-O2 -c").args(&args).inside(directory));
    }
}

fn a_system_header_under_mmd(t: &Scratch) {
    write_unit(t, "#include <value.h>", "VALUE");
    define(t, "system/value.h", 1);
    assert_sees(&[&|| define(t, "system/value.h", 2)], || hip(t, "-MMD -isystem system unit.hip"));
}

fn a_header_that_shadows_another(t: &Scratch) {
    write_unit(t, "#include \"sub/value.h\"", "VALUE");
    define(t, "last/sub/value.h", 1);
    t.write("existing/other.h", "");
    let changes: [&dyn Fn(); 4] = [
        &|| define(t, "existing/sub/value.h", 2),
        &|| define(t, "missing/sub/value.h", 3),
        &|| define(t, "sub/value.h", 4),
        &|| t.remove("sub/value.h"),
    ];
    assert_sees(&changes, || hip(t, "-Imissing -Iexisting -Ilast unit.hip"));
}

fn a_header_that_shadows_a_computed_or_next_one(t: &Scratch) {
    write_unit(t, "#define NAME(stem) <stem.h>\n#include NAME(value)", "VALUE");
    t.write("b/value.h", "#include_next <value.h>\n");
    define(t, "d/value.h", 1);
    let changes: [&dyn Fn(); 2] = [&|| define(t, "c/value.h", 2), &|| define(t, "a/value.h", 3)];
    assert_sees(&changes, || hip(t, "-Ia -Ib -Ic -Id unit.hip"));
}

fn has_include(t: &Scratch) {
    let start = "#define HAS(name) __has_include(name)\n#define OTHER <other.h>\n\
        #if __has_include(\"maybe.h\")\n#define VALUE 1\n#elif HAS(OTHER)\n#define VALUE 2\n\
        #else\n#define VALUE 3\n#endif";
    write_unit(t, start, "VALUE");
    let changes: [&dyn Fn(); 3] =
        [&|| t.write("include/other.h", ""), &|| t.write("maybe.h", ""), &|| t.remove("maybe.h")];
    assert_sees(&changes, || hip(t, "-Iinclude unit.hip"));
}

fn a_link_that_points_elsewhere(t: &Scratch) {
    write_unit(t, "#include <value.h>", "VALUE");
    define(t, "one/value.h", 1);
    define(t, "two/value.h", 2);
    let point_at = |directory| drop(t.run(format!("ln -sfn {directory} current")).ok());
    point_at("one");
    assert_sees(&[&|| point_at("two")], || hip(t, "-Icurrent unit.hip"));
}

fn an_edit_that_keeps_the_size_and_time(t: &Scratch) {
    write_unit(t, "#include \"value.h\"", "VALUE");
    let time = SystemTime::now() - Duration::from_secs(3600);
    let change = |value| {
        define(t, "value.h", value);
        set_time(t, "value.h", time);
    };
    change(1);
    assert_sees(&[&|| change(2), &|| change(3)], || hip(t, "unit.hip"));
}

/// The compiler reads `value.h`, and then waits at a pipe while that header is edited.
fn an_edit_during_the_build(t: &Scratch) {
    write_unit(t, "#include \"value.h\"\n#include \"gate.h\"", "VALUE");
    define(t, "value.h", 1);
    t.write("open-gate.h", "");
    t.run("mkfifo gate.h").ok();
    let [gate, open_gate, header] = ["gate.h", "open-gate.h", "value.h"].map(|name| t.path(name));
    let editor = thread::spawn(move || {
        let _pipe = File::options().write(true).open(&gate).unwrap();
        fs::write(header, "#define VALUE 2\n").unwrap();
        fs::rename(open_gate, gate).unwrap();
    });
    let args = "--offload-device-only unit.hip";
    let during = Build::explained(t, 0, hip_command(t, args));
    editor.join().unwrap();
    assert!(hip(t, args).files != during.files, "the first build did not read the old header");
}

fn the_time_of_day(t: &Scratch) {
    t.write("now.h", "#define NOW __TIME__\n");
    t.write("plain.hip", "#include \"now.h\"\nconst char *now = NOW;\n");
    t.write("pasted.hip", "#define JOIN(a, b) a##b\nconst char *now = JOIN(__TI, ME__);\n");
    let build = |source| (source, Build::explained(t, 0, hip_command(t, source)).files);
    // Time for the sources to be old enough to cache, and then for the clock to move.
    hip(t, "kernel.hip");
    let earlier = ["plain.hip", "pasted.hip"].map(build);
    thread::sleep(Duration::from_secs(1));
    for (source, files) in earlier {
        assert!(build(source).1 != files, "{source} has the time of an earlier build");
    }
}

fn the_date_and_a_files_time(t: &Scratch) {
    write_unit(t, "const char *today = __DATE__;", "1");
    let [first, second] = ["0", "100000"].map(|epoch| {
        compared(t, || hip_command(t, "unit.hip").env("SOURCE_DATE_EPOCH", epoch)).files
    });
    assert!(first != second, "the date does not show in the output");

    write_unit(t, "const char *edited = __TIMESTAMP__;", "1");
    assert_sees(&[&|| set_time(t, "unit.hip", SystemTime::UNIX_EPOCH)], || hip(t, "unit.hip"));
}

fn embedded_files(t: &Scratch) {
    for start in [
        "__device__ char bytes[] = {\n#embed \"data.bin\"\n};",
        r#"asm(".data\n.incbin \"data.bin\"\n.text");"#,
        r#"__global__ void raw() { asm volatile(".inc" "bin \"data.bin\""); }"#,
    ] {
        write_unit(t, start, "1");
        t.write("data.bin", "1234");
        assert_sees(&[&|| t.write("data.bin", "5678")], || hip(t, "-w unit.hip"));
    }
}

/// No scan finds these. With LTO it is the linker that reads the file, and with a preamble or a back
/// end of its own there are more results than one that could go stale.
fn directives_that_macros_put_together(t: &Scratch) {
    write_large_header(t);
    let header = "#include \"large.h\"\n#define JOIN(a, b) a##b\n#define TEXT(words) #words\n\
        #define NAME <sub/maybe.h>\n#if JOIN(__h, as_include)(NAME)\n#define VALUE 1\n\
        #else\n#define VALUE 2\n#endif\n";
    t.write("hidden.h", header);
    let assembly = r#"".irp end, bin\n.in" TEXT(c) "\\end " TEXT("data.bin") "\n.endr""#;
    let start =
        format!("#include \"hidden.h\"\n__global__ void raw() {{ asm volatile({assembly}); }}");
    for mode in ["", INCREMENTAL, "-foffload-lto"] {
        write_unit(t, &start, "VALUE");
        t.write("data.bin", "1234");
        let changes: [&dyn Fn(); 5] = [
            &|| edit(t, "unit.hip", "VALUE", "VALUE + 1"),
            &|| edit(t, "unit.hip", "+ 1", "+ 5"),
            &|| t.write("include/sub/maybe.h", ""),
            &|| t.write("data.bin", "5678"),
            &|| fs::remove_dir_all(t.path("include")).unwrap(),
        ];
        assert_sees(&changes, || {
            hip(t, &format!("{mode} --offload-device-only -Iinclude unit.hip"))
        });
    }
}

/// A kernel that embeds `file` with a directive that no scan can find.
fn write_hidden_use(t: &Scratch, file: &str) {
    let assembly = format!(r#"".irp end, bin\n.in" TEXT(c) "\\end \"{file}\"\n.endr""#);
    let kernel = format!("__global__ void raw() {{ asm volatile({assembly}); }}");
    write_unit(t, &format!("#define TEXT(words) #words\n{kernel}"), "1");
}

fn a_hidden_file_with_an_odd_path(t: &Scratch) {
    let memory = tempfile::tempdir_in("/dev/shm").unwrap();
    let in_memory = format!("{}/data.bin", memory.path().display());
    for (file, spelled) in
        [("VERSION", "VERSION"), ("data.bin", "/proc/self/cwd/data.bin"), (&in_memory, &in_memory)]
    {
        write_hidden_use(t, spelled);
        t.write(file, "1234");
        let build = || hip(t, "-DVERSION --offload-device-only unit.hip");
        assert_sees(&[&|| t.write(file, "5678")], build);
    }
}

fn a_hidden_file_that_is_deleted_during_the_build(t: &Scratch) {
    t.run("gcc -shared -fPIC preloaded.c -o preloaded.so").ok();
    write_hidden_use(t, "data.bin");
    t.write("data.bin", "1234");
    let command = || hip_command(t, "--offload-device-only unit.hip");
    let doomed = command().env("LD_PRELOAD", t.path("preloaded.so")).env("DOOMED", "data.bin");
    assert_has(Build::explained(t, 0, doomed).compile(DEVICE), &["not stored", "data.bin"]);
    assert_has(&command().fails().stderr, &["data.bin"]);
}

fn debug_information(t: &Scratch) {
    let comment = || edit(t, "kernel.hip", "// Needs", "// It needs");
    let line = || edit(t, "kernel.hip", "struct", "\nstruct");
    assert_sees(&[&comment, &line], || hip(t, "-g kernel.hip"));

    // Only the working directory differs.
    let [first, second] = ["first", "second"].map(|directory| {
        fs::create_dir(t.path(directory)).unwrap();
        let args = "-g -cuid=unit ../kernel.hip -o ../out/unit.o";
        compared(t, || hip_command(t, args).inside(directory)).files
    });
    assert!(first != second, "the directory does not show in the output");
}

fn variables_and_files_of_flags(t: &Scratch) {
    write_unit(t, "#include <value.h>", "VALUE + EXTRA");
    define(t, "one/value.h", 1);
    define(t, "two/value.h", 2);
    for variable in ["CPATH", "CPLUS_INCLUDE_PATH"] {
        let [first, second] = ["one", "two"].map(|directory| {
            compared(t, || hip_command(t, "-DEXTRA=0 unit.hip").env(variable, directory)).files
        });
        assert!(first != second, "{variable} does not show in the output");
    }
    for (flag, file, start) in [
        ("@flags.rsp", "flags.rsp", "-DEXTRA="),
        ("--config=./flags.cfg", "flags.cfg", "-DEXTRA="),
        ("-include forced.h", "forced.h", "#define EXTRA "),
    ] {
        let set = |value| t.write(file, &format!("{start}{value}\n"));
        set(1);
        assert_sees(&[&|| set(2)], || hip(t, &format!("-Ione {flag} unit.hip")));
    }
}

fn a_replaced_compiler(t: &Scratch) {
    fs::create_dir_all(t.path("llvm/bin")).unwrap();
    let install = |sdk| {
        let bin = t.sdk_dir.bin_dir(sdk);
        t.run("cp -t llvm/bin").arg(bin.join("clang")).ok();
        t.run("ln -sf -t llvm/bin").arg(bin.join("lld")).arg(bin.join("ld.lld")).ok();
        t.run("ln -sfn").arg(t.sdk_dir.lib_dir(sdk)).arg("llvm/lib").ok();
    };
    let command = || {
        t.ours(format!("offload-cc {BARE} -c kernel.hip -o out/unit.o"))
            .arg(joined("--offload-clang=", &t.path("llvm/bin/clang")))
    };
    install(&LLVM_19);
    assert_sees(&[&|| install(&LLVM_22)], || compared(t, command));
}

fn a_replaced_device_library(t: &Scratch) {
    write_unit(t, "extern \"C\" __device__ int value();", "value()");
    let install = |value| {
        t.write("library.c", &format!("int value(void) {{ return {value}; }}"));
        t.clang(format!("--target={AMD} -nogpulib -O1 -emit-llvm -c library.c")).ok();
    };
    let args = format!(
        "-nogpuinc --offload-arch={DEVICE} --hip-device-lib-path=. --hip-device-lib=library.bc \
         -O2 -c unit.hip -o out/unit.o"
    );
    install(1);
    assert_sees(&[&|| install(2)], || compared(t, || t.cc(&args)));
}

/// A kernel's name holds the inode, and must be the same on both sides.
fn an_openmp_source_with_a_new_inode(t: &Scratch) {
    let replace = || {
        t.write("copy.c", &t.read("answer.c"));
        fs::rename(t.path("copy.c"), t.path("answer.c")).unwrap();
    };
    assert_sees(&[&replace], || openmp(t, "answer.c"));
}

fn a_forced_system_header_under_mmd(t: &Scratch) {
    write_unit(t, "", "VALUE");
    define(t, "system/value.h", 1);
    let build = || hip(t, "-MMD -isystem system -include value.h unit.hip");
    assert_sees(&[&|| define(t, "system/value.h", 2)], build);
}

fn a_directory_that_becomes_a_header(t: &Scratch) {
    write_unit(t, "#include <value.h>", "VALUE");
    define(t, "root/last/value.h", 1);
    t.run("mkdir -p root/first/value.h").ok();
    let replace = || {
        t.run("rmdir root/first/value.h").ok();
        define(t, "root/first/value.h", 2);
    };
    assert_sees(&[&replace], || hip(t, "--sysroot=root -I=/first -I=/last unit.hip"));
}

/// `#pragma once` goes by the file, and not by its name or content.
fn a_link_that_becomes_a_copy(t: &Scratch) {
    t.write("one.h", "#pragma once\n+ 1\n");
    write_unit(t, "constexpr int count = 0\n#include \"one.h\"\n#include \"other.h\"\n;", "count");
    let run = |line| drop(t.run(line).ok());
    run("ln -s one.h other.h");
    let changes: [&dyn Fn(); 2] =
        [&|| run("cp --remove-destination one.h other.h"), &|| run("ln -f one.h other.h")];
    assert_sees(&changes, || hip(t, "unit.hip"));
}

/// A link or a directory on the way to a header is swapped, and the compiler may have read either.
fn a_path_that_moves_during_the_build(t: &Scratch) {
    let slow = t.text("slow.hip");
    for (way, swap) in
        ["ln -sfn two WAY/now", "mv WAY/one WAY/old; mv WAY/two WAY/one; touch WAY/one/new"]
            .iter()
            .enumerate()
    {
        define(t, &format!("{way}/one/value.h"), 1);
        define(t, &format!("{way}/two/value.h"), 2);
        t.run(format!("ln -s one {way}/now")).ok();
        write_unit(t, &format!("#include <value.h>\n{slow}"), "VALUE");
        let args = format!("--offload-device-only -I{way}/now unit.hip");
        t.write_script("swap", &swap.replace("WAY", &way.to_string()));
        let mut driver = hip_command(t, &args).args("-o early.o").spawn();
        let is_compile = |(_, arguments): &(String, String)| arguments.contains("-cc1");
        let (compiler, _) = wait_for(|| children(&driver).into_iter().find(is_compile));
        let compiler = Pid::from_raw(compiler.parse().unwrap()).unwrap();
        kill_process(compiler, Signal::STOP).unwrap();
        t.run("./swap").ok();
        kill_process(compiler, Signal::CONT).unwrap();
        assert!(driver.wait().unwrap().success());
        assert_miss(hip(t, &args).compile(DEVICE));
    }
}

/// NFS may answer `stat` from its cache, which this library imitates.
fn attributes_that_lag_until_a_file_is_opened(t: &Scratch) {
    t.run("gcc -shared -fPIC stale_attributes.c -o stale.so").ok();
    write_unit(t, "#include \"value.h\"", "VALUE");
    // The old file must stay untouched, so the header is a link to it.
    define(t, "old.h", 1);
    t.run("ln -s old.h value.h").ok();
    t.run("ln -s old.h value.h.cached").ok();
    // Only then does a stamp stand for the content.
    thread::sleep(Duration::from_millis(2100));
    let replace = || {
        define(t, "new.h", 2);
        t.run("mv new.h value.h").ok();
    };
    let command = || hip_command(t, "unit.hip").env("LD_PRELOAD", t.path("stale.so"));
    assert_sees(&[&replace], || compared(t, command));
}
