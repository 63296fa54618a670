//! The images are registered as the linked runtime reads them, whichever linker links them.

use std::os::unix::fs::symlink;

use super::STORE;
use crate::harness::{Scratch, assert_has, assert_lacks, cases};

cases! {
    each_runtime_finds_the_kernels: [DPCPP; SYCL_9];
    each_linker_takes_a_member_by_its_cxx_name: [DPCPP, TOOLS];
}

/// Prints the runtime's list of kernels. SYCL's own headers would fit only one release.
const LIST: &str = "#include <cstdio>\n#include <memory>\n#include <vector>
namespace sycl { inline namespace _V1 {
struct kernel_id { std::shared_ptr<void> impl; const char *get_name() const noexcept; };
std::vector<kernel_id> get_kernel_ids();
} }
void store(int *);
void (*volatile needed)(int *) = store;
int main() { for (auto &id : sycl::get_kernel_ids()) std::puts(id.get_name()); }\n";

fn build(t: &Scratch) {
    t.write("list.cpp", LIST);
    t.run("g++ -c list.cpp").ok();
    t.write(
        "second.cpp",
        &t.text("sycl_bare.cpp").replace("Store", "Other").replace("store", "other"),
    );
    t.cxx("-fsycl -w -c sycl_bare.cpp second.cpp").ok();
}

fn each_runtime_finds_the_kernels(t: &Scratch) {
    build(t);
    symlink(t.library().name, t.path("libsycl.so")).unwrap();
    for (flags, runtime) in [
        ("-fsycl", "libsycl.so.8"),
        ("-fsycl -fpreview-breaking-changes", "libsycl-preview.so.8"),
        ("-fsycl -L. -Wl,-rpath,$ORIGIN", "libsycl.so.9"),
        ("./libsycl.so.9 -Wl,-rpath,$ORIGIN", "libsycl.so.9"),
    ] {
        // With two images, the size of a record matters too.
        t.cxx("-fsycl-device-code-split=per_kernel list.o sycl_bare.o second.o").args(flags).ok();
        let needed = t.run("readelf --dynamic a.out").ok().stdout;
        assert_eq!(
            (needed.matches("[libsycl").count(), needed.contains(runtime)),
            (1, true),
            "{needed}"
        );
        assert_has(&t.run("./a.out").ok().stdout, &[STORE, "_ZTS5Other"]);
    }
}

fn each_linker_takes_a_member_by_its_cxx_name(t: &Scratch) {
    build(t);
    t.run("ar rcs libstore.a second.o sycl_bare.o").ok();
    for linker in ["--ld-path=ld.bfd", "--ld-path=ld.gold", "-fuse-ld=lld", "--ld-path=ld.mold"] {
        t.cxx("-fsycl list.o libstore.a").arg(linker).ok();
        let kernels = t.run("./a.out").ok().stdout;
        assert_has(&kernels, &[STORE]);
        assert_lacks(&kernels, &["Other"]);
    }
}
