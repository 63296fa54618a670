//! Each of the vendors' libraries gives its true counts.

use std::collections::BTreeMap;

use xtask::sdk::libraries::*;

use super::{arches, listed, report};
use crate::harness::{Scratch, cases};

cases! {
    true_counts:
        [; ROCRAND] [; JAX_LINALG] [; JAX_SOLVER] [; ONEMKL]
        [; NVJPEG_11] [; NVJPEG_12] [; NVJPEG_DLL] [; CUDADEVRT];
    target_ids_keep_their_features: [; ROCRAND];
    dropped_processors_keep_their_names: [; JAX_LINALG, NVJPEG_11];
}

struct Counts {
    library: &'static Library,
    bundles: Option<usize>,
    /// How many images there are of each kind, sorted by the kind.
    images: &'static [(&'static str, usize)],
    /// How many targets have machine code, and how many kernels each has.
    kernels: Option<(usize, usize)>,
}

const fn row(
    library: &'static Library,
    bundles: Option<usize>,
    images: &'static [(&'static str, usize)],
    kernels: Option<(usize, usize)>,
) -> Counts {
    Counts { library, bundles, images, kernels }
}

/// From a separate parser, and from the vendors' tools wherever those can read the file.
const COUNTS: &[Counts] = &[
    row(&ROCRAND, Some(1), &[("elf", 7)], Some((7, 80))),
    row(&ROCSPARSE, Some(111), &[("elf", 777)], Some((7, 12_591))),
    row(&JAX_LINALG, Some(1), &[("elf", 11)], Some((11, 3))),
    row(&JAX_SOLVER, Some(2), &[("elf", 54)], Some((27, 13))),
    row(&CUPY_CUB, Some(1), &[("elf", 9)], Some((9, 1_388))),
    row(&ONEMKL, None, &[("spir-v", 528)], None),
    row(&NVJPEG_11, Some(9), &[("cubin", 108), ("ptx", 8)], Some((12, 200))),
    row(&NVJPEG_12, Some(11), &[("cubin", 165), ("ptx", 10)], Some((15, 248))),
    row(&NVJPEG_DLL, Some(11), &[("cubin", 121), ("ptx", 10)], Some((11, 250))),
    row(&CUDADEVRT, Some(1), &[("cubin", 10), ("ptx", 1)], Some((10, 32))),
    row(&CUBLAS_LT, Some(2_638), &[("cubin", 5_367), ("ptx", 299)], None),
];

pub(super) fn true_counts(t: &Scratch) {
    let counts = COUNTS.iter().find(|counts| counts.library == t.library()).unwrap();
    let file = t.library().name;

    let kinds = listed(t, file, "kind");
    assert_eq!(tally(&kinds).into_iter().collect::<Vec<_>>(), counts.images);
    assert_eq!(
        report::summary(t, file).rows.iter().map(|row| row.images).sum::<usize>(),
        kinds.len()
    );
    if let Some(bundles) = counts.bundles {
        assert_eq!(report::summary(t, file).bundles, bundles);
    }
    if let Some((targets, each)) = counts.kernels {
        let kernels = report::kernels(t, format!("--kind elf,cubin {file}"));
        let arches: Vec<_> = kernels.into_iter().map(|kernel| kernel.arch).collect();
        assert_eq!(tally(&arches).into_values().collect::<Vec<_>>(), vec![each; targets]);
    }
}

pub(super) fn tally(names: &[String]) -> BTreeMap<&str, usize> {
    let mut tally = BTreeMap::new();
    for name in names {
        *tally.entry(name.as_str()).or_default() += 1;
    }
    tally
}

fn target_ids_keep_their_features(t: &Scratch) {
    let expected = "gfx1030 gfx803 gfx900:xnack- gfx906:xnack- gfx908:xnack- \
        gfx90a:xnack+ gfx90a:xnack-";
    assert_eq!(arches(t, ROCRAND.name).join(" "), expected);
}

fn dropped_processors_keep_their_names(t: &Scratch) {
    let arches = arches(t, format!("{} {}", JAX_LINALG.name, NVJPEG_11.name));
    assert_eq!(["gfx940", "gfx941", "sm_35"].map(|arch| tally(&arches)[arch]), [1, 1, 9]);
}
