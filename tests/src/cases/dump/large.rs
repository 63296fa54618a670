//! The cases that need the large libraries. `cargo xtask ci` leaves this file out.

use super::corpus::{tally, true_counts};
use super::kernels::nvidia_figures_equal_cuobjdumps;
use super::{arches, listed};
use crate::harness::{Scratch, cases};

cases! {
    true_counts: [; ROCSPARSE] [; CUPY_CUB] [; CUBLAS_LT];
    nvidia_figures_equal_cuobjdumps: [CUDA_13; CUBLAS_LT];
    suffixes_are_kept: [; CUBLAS_LT];
    scan_finds_the_unregistered_cubins: [; CUBLAS_LT];
}

fn suffixes_are_kept(t: &Scratch) {
    let arches = arches(t, format!("--kind cubin {}", t.library().name));
    assert_eq!(["sm_90a", "sm_120f"].map(|arch| tally(&arches)[arch]), [1_376, 1_133]);
}

fn scan_finds_the_unregistered_cubins(t: &Scratch) {
    let kinds = listed(t, format!("--scan {}", t.library().name), "kind");
    assert_eq!(tally(&kinds)["cubin"], 5_367 + 708);
}
