//! Splits seeded programs for the CPU, where the pieces can be linked and run.
//!
//! A calling convention marks the kernels. They share state in each way that a module can.

use fastrand::Rng;
use ir::{Dialect, Module, Split};

use crate::harness::{Scratch, cases};

cases! {
    pieces_print_what_the_whole_does: [LLVM_21] + [LLVM_19] [LLVM_22] [LLVM_23];
}

const SEEDS: u64 = 3;
const SEEDS_OF_THE_WHOLE_MATRIX: u64 = 50;
const KERNELS: usize = 8;
const FEATURES_A_PROGRAM: usize = 14;

const DIALECT: Dialect = Dialect { kernel: "win64cc", shared_memory: "3", bulky: &[] };

/// Definitions, and an expression that uses them with `x`. `@` stands for a unique suffix.
#[rustfmt::skip]
const FEATURES: [[&str; 2]; 23] = [
    ["constexpr const char *t@ = \"a\\0b@\";\nconst char *c@ = t@ + 1;", "c@ - t@"],
    ["static const char t@[] = \"@\" TEXT;\ninline const char u@[] = TEXT;\nconst char *c@ = t@;", "(c@ == t@) + u@[x & 63] + t@[x & 7]"],
    ["static long v@;\nstatic long f@() { return ++v@; }", "({ constexpr auto chosen = f@; chosen(); })"],
    ["long v@ = 1@;", "v@ += x"],
    ["static long v@ = 1@;", "v@ = v@ * 3 + x"],
    ["inline long v@;", "v@ ^= x"],
    ["template <class T> T v@ = 1@;", "v@<long> += v@<char>++"],
    ["__attribute__((weak)) long v@ = 1@;", "v@++"],
    ["thread_local long v@ = 1@;", "v@ -= x"],
    ["inline long f@() { static long n; return ++n; }", "f@()"],
    ["static long f@() { static long n = note(1@); return n += 2; }", "f@()"],
    ["inline long f@() { static long n = note(1@); return n += 2; }", "f@()"],
    ["static long v@ = note(1@);\ninline long w@ = note(2@);", "v@++ + w@++"],
    ["static long v@;\n__attribute__((constructor)) static void c@() { v@ = note(1@); }", "v@++"],
    ["static long v@;\nlong *p@ = &v@;", "*p@ += 1 + v@++"],
    ["static long v@;\nstatic long *const p@[] = {&v@, &v@};\nextern const long c@ = 1@;", "(*p@[x & 1] += c@) + v@"],
    ["static const char k@ = 1;\nconst void *last@;", "last@ == &k@ ? 7 : (last@ = &k@, 1)"],
    ["inline long f@(long x) { const short t[300] = {1@, 2, 3, [150 ... 299] = 4}; return t[x % 300u]; }", "f@(x & 255) + \"text@\"[x & 3]"],
    ["static long f@(long x) { return x + 1@; }\nlong (*p@)(long);", "p@ == f@ ? p@(x) : (p@ = f@, f@(2))"],
    ["struct B@ { virtual long f() { return 1@; } };\nstruct D@ : B@ { long n = 0; long f() override { return ++n; } } d@;\nB@ *b@ = &d@;", "b@->f()"],
    ["struct S@ { long n; S@(long); };\nstatic long made@;\nS@::S@(long x) : n(x + ++made@) {}", "S@(x).n"],
    ["static long depth@;\n__attribute__((noinline)) long f@(int n) { return n ? f@(n - 1) * 2 + depth@++ : 1; }", "f@(x & 3)"],
    ["static long thrown@;\nstatic long f@(long x) { try { if (x & 1) throw 1@; } catch (int n) { thrown@ += n; } return thrown@; }", "f@(x)"],
];

fn pieces_print_what_the_whole_does(t: &Scratch) {
    let is_whole = std::env::var_os(xtask::WHOLE_MATRIX).is_some();
    let count = if is_whole { SEEDS_OF_THE_WHOLE_MATRIX } else { SEEDS };
    let kernels = (0..KERNELS).map(|number| format!("kernel{number}"));
    let names = Vec::from_iter(kernels).join(", ");
    let main = format!(
        "#include <stdio.h>\ntypedef __attribute__((ms_abi)) long Kernel(long);\nKernel {names};
        long note(long n) {{ printf(\"initialized %ld\\n\", n); return n; }}
        int main(void) {{ Kernel *all[] = {{{names}}};
        for (int i = 0; i < 40; i++) printf(\"%ld\\n\", all[i * 5 % {KERNELS}](i)); }}"
    );
    t.write("main.c", &main);
    t.clang("-c main.c").ok();
    let mut apart = 0;
    for seed in (0..count).map(|number| 1000 * u64::from(t.llvm_major()) + number) {
        let random = &mut Rng::with_seed(seed);
        t.write("unit.cpp", &program(random));
        let flags = random.choice(["-O2", "-O1 -g", "-O2 -fPIC -fno-discard-value-names"]).unwrap();
        t.clangxx(format!(
            "{flags} -w -fwrapv -S -emit-llvm -Xclang -disable-llvm-passes unit.cpp"
        ))
        .ok();

        let text = t.read("unit.ll");
        let module = Module::parse(&text);
        let split = Split::new(&module, DIALECT).unwrap();
        apart += split.pieces.len() - 1;
        let names = Vec::from_iter((0..split.pieces.len()).map(|number| format!("piece{number}")));
        for (name, piece) in names.iter().zip(&split.pieces) {
            t.write(&format!("{name}.ll"), &split.text(piece));
        }
        t.clangxx(format!(
            "{flags} -Werror -Qunused-arguments -c unit.ll {}.ll",
            names.join(".ll ")
        ))
        .ok();
        t.llvm(format!("ld.lld -r -o joined.o {}.o", names.join(".o "))).ok();
        let [whole, joined] = ["unit.o", "joined.o"].map(|object| {
            t.clangxx(format!("-fuse-ld=lld main.o {object}")).ok();
            t.run("./a.out").ok().stdout
        });
        assert_eq!(joined, whole, "with seed {seed}");
    }
    assert!(apart as u64 > count * KERNELS as u64 / 5, "only {apart} kernels were apart");
}

fn program(random: &mut Rng) -> String {
    let long = "0123456789".repeat(7000);
    let mut text = format!("extern \"C\" long note(long);\n#define TEXT \"{long}\"\n");
    let mut expressions = Vec::new();
    for (number, feature) in random.choose_multiple(FEATURES, FEATURES_A_PROGRAM).iter().enumerate()
    {
        let [definitions, expression] = feature.map(|it| it.replace('@', &number.to_string()));
        text += &format!("{definitions}\n");
        expressions.push(expression);
    }
    for number in 0..KERNELS {
        let steps = random.choose_multiple(&expressions, 4).into_iter();
        let steps = String::from_iter(steps.map(|it| format!("sum = sum * 31 + ({it});\n")));
        text += &format!(
            "extern \"C\" __attribute__((ms_abi)) long kernel{number}(long x) {{\nlong sum = 0;\n{steps}return sum; }}\n"
        );
    }
    text
}
