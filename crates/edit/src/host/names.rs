//! The names by which OpenMP's and SYCL's host code asks for things. Builds that merge must agree on them.

use std::collections::BTreeSet;

use files::Bytes;

use super::addresses::Host;
use super::data::Build;
use super::sites::Site;
use super::sycl_data;
use crate::unit::Unit;

/// Where an OpenMP record has the bounds of its entries.
const OPENMP_ENTRIES: u64 = 16;

/// Tells a unit what only its host file knows, for a merge.
pub(super) fn add_to(unit: &mut Unit, build: Build<'_>, site: &Site) {
    unit.listed_kernels = kernels(build, site);
    if let Site::Sycl(_) = site {
        // An image may list functions too, such as those that `assert` needs on some GPUs.
        let is_kernel = |it: &String| it.starts_with("_ZTS") || it.contains("__sycl_kernel_");
        unit.listed_kernels.iter_mut().for_each(|all| all.retain(is_kernel));
        for (image, record) in unit.images.iter_mut().zip(site.records()) {
            image.compile_target = sycl_data::compile_target(build, record);
        }
    }
}

/// The kernels and variables that the host lists for a site, if it is OpenMP's or SYCL's.
fn kernels(build: Build<'_>, site: &Site) -> Option<BTreeSet<String>> {
    let names = match site {
        Site::OpenMp(table) => {
            let entries = build.list(table.records[0].at + OPENMP_ENTRIES);
            // An entry has grown in LLVM 20, and starts with other fields since then.
            let is_short = build.pointers.target(entries.start + 8).is_some();
            let (size, name) = if is_short { (32, 8) } else { (56, 24) };
            let pointers = build.pointers.within(entries.clone()).iter();
            Vec::from_iter(pointers.filter(|it| (it.at - entries.start) % size == name))
        }
        Site::Sycl(_) => {
            let lists = site.records().map(|it| sycl_data::entries(build, it));
            lists.flat_map(|it| build.pointers.within(it)).collect()
        }
        Site::Binaries(_) => {
            let kernels = bundler::openmp_kernels(build.host.bytes).ok()?;
            return (!kernels.is_empty()).then(|| BTreeSet::from_iter(kernels));
        }
        _ => return None,
    };
    let text = |name: Bytes| String::from_utf8_lossy(&name[..name.len() - 1]).into();
    names.into_iter().map(|it| build.string(it.target).map(text)).collect()
}

/// The IDs of SYCL's static device globals and specialization constants, by which the host asks for them.
/// Each has its unit's ID before its mangled name.
pub(super) fn unique_ids(host: &Host<'_>) -> BTreeSet<Bytes> {
    let is_data = |&index: &usize| {
        let section = host.section(index);
        section.is_alloc() && !section.is_executable() && !host.device_sections.contains(&index)
    };
    let mut ids = BTreeSet::new();
    for data in
        (0..host.file.sections.len()).filter(is_data).map(|it| host.contents(&host.range(it)))
    {
        for at in memchr::memmem::find_iter(&data, "uid") {
            let rest = &data[at + 3..];
            let digits = rest.iter().take_while(|it| it.is_ascii_alphanumeric()).count();
            if rest[digits..].starts_with(b"____Z") {
                ids.extend(memchr::memchr(0, rest).map(|end| data.slice(at..at + 3 + end)));
            }
        }
    }
    ids
}
