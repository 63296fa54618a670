//! By default every compile is clang's own command, and nothing incremental serves it.

use xtask::servers::Kind;

use super::compare::{Build, assert_hit, assert_miss};
use super::incremental::USED;
use super::{DEVICE, HOST, INCREMENTAL, hip, hip_command, incremental, write_large_header};
use crate::cases::{BARE, remote};
use crate::harness::{Scratch, assert_has, assert_lacks, cases, images};

cases! {
    each_edit_runs_clangs_own_compiles: [LLVM_19, TOOLS] [LLVM_21, TOOLS] [LLVM_23, TOOLS];
    what_a_precompiled_header_forgets_is_kept: [LLVM_22];
    two_lambdas_keep_their_own_bodies: [LLVM_22];
    an_incremental_result_serves_no_exact_build: [LLVM_19];
    nor_does_one_on_a_server: [LLVM_19, SERVERS];
    an_incremental_build_takes_no_exact_result: [LLVM_19];
    the_last_flag_wins_over_the_variable: [LLVM_19];
    a_header_with_the_date_is_compiled_once: [LLVM_19, TOOLS];
    a_date_that_a_source_hides_is_never_stored: [LLVM_19] [LLVM_23];
    an_unchanged_device_module_is_not_linked_again: [LLVM_23];
}

fn write_source(t: &Scratch, body: &str) {
    t.write("unit.hip", &format!("#include \"large.h\"\n#include \"own.h\"\n{body}\n"));
}

fn write_version(t: &Scratch, number: usize) {
    write_large_header(t);
    t.write("own.h", "");
    write_source(t, &format!("__global__ void store(int *place) {{ *place = {number}; }}"));
}

/// How many times clang's front or back end starts.
fn compiles(t: &Scratch) -> usize {
    hip_command(t, "unit.hip").args("-o unit.o").traced();
    t.text("strace.log").matches("\"-cc1\"").count()
}

fn each_edit_runs_clangs_own_compiles(t: &Scratch) {
    for number in 0..4 {
        write_version(t, number);
        assert_eq!(compiles(t), 2, "edit {number} takes more than the host and the device");
    }
}

fn what_a_precompiled_header_forgets_is_kept(t: &Scratch) {
    let unrolled = "__global__ void k(int *p, int n) {\n#pragma clang loop unroll(full)\n\
        for (int i = 0; i < n; i++) p[i] *= p[i + n]; }";
    let silenced = format!("#pragma clang diagnostic ignored \"-Wpass-failed\"\n{unrolled}");
    write_large_header(t);
    for (flags, header, before, after) in [
        (
            "",
            "template <class T> int size() { return sizeof __BASE_FILE__; }",
            "",
            "int s = size<int>();",
        ),
        (
            "",
            "inline __device__ int count;\ninline void *address() { return &count; }",
            "",
            "void *get() { return address(); }\n__global__ void k() { count++; }",
        ),
        (
            "",
            "int host();\n__attribute__((host, device)) inline int both() { return host(); }",
            "",
            "__global__ void k(int *p) { *p = both(); }",
        ),
        (
            "-Wall",
            "#pragma GCC diagnostic push\n#pragma GCC diagnostic ignored \"-Wunused-variable\"",
            "",
            "#pragma GCC diagnostic pop\nvoid f() { int idle; }",
        ),
        (
            "-Wall",
            "class A { int m; int f(); };",
            "int A::f() { return m; }",
            "int A::f() { return 0; }",
        ),
        ("-ffast-math", "", &silenced, unrolled),
    ] {
        t.write("own.h", header);
        let args = format!("{BARE} --offload-arch={DEVICE} -O2 -cuid=unit {flags} -c unit.hip");
        for number in 0..2 {
            write_source(t, &format!("{before}\nint version = {number};"));
            t.cc(&args).ok();
        }
        write_source(t, &format!("{after}\n__device__ int on_the_device;"));
        let [clangs, ours] = [t.clang(&args), t.cc(&args)].map(|compile| {
            compile.arg("-Werror").outcome().map_err(|said| first_error(&said))?;
            let symbols = t.run("nm --format=just-symbols unit.o").ok().stdout;
            let object = t.read("unit.o");
            Ok::<_, String>((
                symbols,
                images::section(&object, ".text").to_vec(),
                images::hip(&object),
            ))
        });
        assert!(ours == clangs, "with `{header}`, `{after}` does not give what clang gives");
    }
}

fn first_error(messages: &str) -> String {
    messages.lines().find(|line| line.contains("error:")).unwrap().into()
}

fn two_lambdas_keep_their_own_bodies(t: &Scratch) {
    write_large_header(t);
    t.write("own.h", "constexpr auto next = [](int x) { return x + 1; };\n");
    let second = "constexpr auto week = [](int x) { return x * 7; };
        int main(int count, char **) { return next(count) + week(count); }";
    for body in ["int two() { return next(1); }", "int three() { return next(2); }", second] {
        write_source(t, body);
        hip(t, "unit.hip");
    }
    t.run("g++ out/unit.o").ok();
    t.run("./a.out").exits_with(9);
}

fn an_incremental_result_serves_no_exact_build(t: &Scratch) {
    let [.., last] = [0, 1, 2].map(|number| {
        write_version(t, number);
        incremental(t, "unit.hip")
    });
    let exact = hip(t, "unit.hip");
    for target in [DEVICE, HOST] {
        assert_has(last.compile(target), &[USED]);
        assert_eq!(exact.compile(target), "miss, the kind of build changed");
    }
}

fn nor_does_one_on_a_server(t: &Scratch) {
    let server = remote::start(t, Kind::Redis);
    let on_machine = |cache: &str, flags: &str| {
        let command = hip_command(t, "kernel.hip").args(flags);
        let command = command.env("OFFLOAD_CACHE_REMOTE", server.url());
        Build::explained(t, 0, command.env("OFFLOAD_CACHE_DIR", t.path(cache)))
    };
    on_machine("first", INCREMENTAL);
    assert_eq!(on_machine("second", INCREMENTAL).compile(DEVICE), "hit, shared");
    assert_miss(on_machine("third", "").compile(DEVICE));
}

/// Otherwise its object would depend on what the cache held.
fn an_incremental_build_takes_no_exact_result(t: &Scratch) {
    hip(t, "kernel.hip");
    assert!(incremental(t, "kernel.hip").compile("gfx90a").starts_with("miss"));
    incremental(t, "kernel.hip").assert_all_hit();
}

fn the_last_flag_wins_over_the_variable(t: &Scratch) {
    let verdict = |number, variable: &str, flags: &str| {
        write_version(t, number);
        let command = hip_command(t, "unit.hip").args(flags).env("OFFLOAD_INCREMENTAL", variable);
        Build::explained(t, 0, command).compile(DEVICE).to_owned()
    };
    let [.., third] = [0, 1, 2].map(|number| verdict(number, "1", ""));
    assert_has(&third, &[USED]);
    assert_has(&verdict(3, "0", INCREMENTAL), &[USED]);
    assert_lacks(&verdict(4, "1", &format!("{INCREMENTAL} --no-offload-incremental")), &[USED]);
    let unclear = hip_command(t, "unit.hip").env("OFFLOAD_INCREMENTAL", "maybe");
    unclear.refused(&["OFFLOAD_INCREMENTAL", "maybe"]);
}

fn a_header_with_the_date_is_compiled_once(t: &Scratch) {
    write_version(t, 0);
    t.write("own.h", "const char *built = __DATE__;\n");
    compiles(t);
    write_source(t, "int version = 1;");
    assert_eq!(compiles(t), 2);

    // Without the date, it comes to be cached again.
    t.write("own.h", "");
    assert_eq!([(); 3].map(|()| compiles(t)), [2, 2, 0]);
}

fn a_date_that_a_source_hides_is_never_stored(t: &Scratch) {
    t.write("own.h", "");
    let hidden = "#pragma clang diagnostic ignored \"-Wdate-time\"\n\
        #define JOIN(a, b) a##b\nconst char *built = JOIN(__DA, TE__);";
    for zone in [None, Some(""), Some("UTC0"), Some("Asia/Tokyo"), Some(":/etc/localtime")] {
        // A new name, so that no earlier compile has left a hint.
        let name = format!("dated{}.hip", zone.map_or(1, str::len));
        t.write(&name, hidden);
        let command = zone.iter().fold(hip_command(t, &name), |it, zone| it.env("TZ", zone));
        assert_has(Build::explained(t, 0, command).compile(DEVICE), &["uses the date"]);
    }
}

/// Clang 23 generates HIP's code in the linker, which is keyed on its input.
fn an_unchanged_device_module_is_not_linked_again(t: &Scratch) {
    let [_, edited] = [1, 2].map(|number| {
        t.write("unit.hip", &format!("{}\nint version = {number};\n", t.text("kernel.hip")));
        hip(t, "unit.hip")
    });
    assert_miss(edited.compile(DEVICE));
    assert_hit(edited.code_object(DEVICE));
}
