//! The programming models.

/// The programming model that device code belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Language {
    /// OpenMP.
    OpenMp,
    /// HIP.
    Hip,
    /// CUDA.
    Cuda,
    /// SYCL.
    Sycl,
}
