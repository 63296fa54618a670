//! How many waves of a kernel a GPU can hold at once, and what keeps it from holding more.
//!
//! Like LLVM's remark, it is the figure for the best size of work-group that the kernel allows.

use formats::amdgpu::Launch;
use serde::Serialize;

use crate::kernel::Kernel;

const KB: u64 = 1024;

#[derive(Serialize)]
pub(crate) struct Occupancy {
    /// Waves for each SIMD on AMD's GPUs, and warps for each SM on NVIDIA's.
    pub(crate) waves: u64,
    pub(crate) most_waves: u64,
    pub(crate) limit: Option<&'static str>,
}

/// The part of a GPU that a work-group runs in.
struct Core {
    simds: u64,
    /// These three are for each SIMD.
    most_waves: u64,
    by_registers: u64,
    by_scalar_registers: u64,
    most_groups: u64,
    /// A group of one wave needs no barrier on AMD's GPUs.
    most_single_waves: u64,
    shared: u64,
}

/// `None` for a processor whose limits we do not know.
pub(crate) fn of(processor: &str, kernel: &Kernel, launch: Launch<'_>) -> Option<Occupancy> {
    let (name, registers) = (processor.split(':').next()?, u64::from(kernel.registers?).max(1));
    let wave_size = launch.wave_size.unwrap_or(32).max(1);
    let (core, shared) = match name.strip_prefix("gfx") {
        Some(name) => (
            amd(name, registers, kernel.scalar_registers?, wave_size, launch.is_cu_mode)?,
            kernel.shared?,
        ),
        None => nvidia(name, registers, kernel.shared?)?,
    };
    let with_groups = |fitting: u64| {
        let sizes = 1..=launch.most_threads.unwrap_or(1024).clamp(1, 1024).div_ceil(wave_size);
        // LLVM tries the smallest and the largest only.
        let largest = *sizes.end();
        let sizes = sizes.filter(|&it| it == 1 || it == largest || !name.starts_with("gfx"));
        let waves = sizes.map(|size| {
            let most = if size == 1 { core.most_single_waves } else { core.most_groups };
            size * fitting.min(most).min(core.simds * core.most_waves / size)
        });
        waves.max().unwrap_or_default().div_ceil(core.simds)
    };
    let limits = [
        (core.most_waves, None),
        (with_groups(u64::MAX), Some("group size")),
        (core.by_registers, Some("registers")),
        (with_groups(core.shared / shared.max(1)), Some("shared memory")),
        (core.by_scalar_registers, Some("scalar registers")),
    ];
    let (waves, limit) = limits.into_iter().min_by_key(|it| it.0)?;
    Some(Occupancy { waves: waves.max(1), most_waves: core.most_waves, limit })
}

fn amd(name: &str, registers: u64, scalars: u32, wave_size: u64, is_cu_mode: bool) -> Option<Core> {
    let is = |starts: &[&str]| starts.iter().any(|it| name.starts_with(it));
    // The registers of a SIMD and their step, for waves of 64.
    let (most_waves, file, step, shared) = match name {
        _ if is(&["950"]) => (8, 512, 8, 160 * KB),
        _ if is(&["90a", "94", "9-4-"]) => (8, 512, 8, 64 * KB),
        _ if is(&["8", "9"]) => (10, 256, 4, 64 * KB),
        _ if is(&["101", "10-1-"]) => (20, 512, 4, 128 * KB),
        _ if is(&["1100", "1101", "1151", "120", "12-generic"]) => (16, 768, 12, 128 * KB),
        _ if is(&["103", "10-3-", "110", "115", "11-generic"]) => (16, 512, 8, 128 * KB),
        _ => return None,
    };
    let (is_rdna, factor) = (most_waves > 10, 64 / wave_size.clamp(32, 64));
    let halves = if is_rdna && is_cu_mode { 2 } else { 1 };
    Some(Core {
        simds: 4 / halves,
        most_waves,
        by_registers: file * factor / registers.next_multiple_of(step * factor),
        by_scalar_registers: match scalars {
            _ if is_rdna => most_waves,
            ..=80 => 10,
            81..=88 => 9,
            89..=100 => 8,
            _ => 7,
        },
        most_groups: if is_rdna { 32 / halves } else { 16 },
        most_single_waves: u64::MAX,
        shared: shared / halves,
    })
}

/// Also returns the shared memory that a block really takes.
fn nvidia(name: &str, registers: u64, shared: u64) -> Option<(Core, u64)> {
    let number: u32 = name.strip_prefix("sm_")?.trim_end_matches(['a', 'f']).parse().ok()?;
    let (most_waves, most_groups, kilobytes) = match number {
        50 | 53 | 60 | 62 => (64, 32, 64),
        52 | 61 | 70 | 72 => (64, 32, 96),
        75 => (32, 16, 64),
        80 => (64, 32, 164),
        86 => (48, 16, 100),
        87 => (48, 16, 164),
        89 | 120 | 121 => (48, 24, 100),
        101 | 110 => (48, 24, 228),
        90 | 100 | 103 => (64, 32, 228),
        _ => return None,
    };
    // A damaged cubin may claim any size.
    let shared = shared.min(u32::MAX.into());
    // The driver keeps a kilobyte of each block, which newer cubins count as the kernel's own.
    let taken = match number {
        ..80 => shared.next_multiple_of(256),
        80..90 => shared.next_multiple_of(128) + KB,
        _ => shared.next_multiple_of(128).max(KB),
    };
    let by_registers = 4 * (512 / registers.next_multiple_of(8));
    let core = Core {
        simds: 1,
        most_waves,
        by_registers,
        by_scalar_registers: most_waves,
        most_groups,
        most_single_waves: most_groups,
        shared: kilobytes * KB,
    };
    Some((core, taken))
}
