//! The cache's speed goals, and the edits that they are measured on.
//!
//! An edit depends on the build's number, so no cache has seen it before.

use std::fs;
use std::process::Command;

use anyhow::Result;
use xtask::process::read;
use xtask::sdk::{CUDA, DPCPP, HIP, LLVM_19, ROCM_DEVICE_LIBS};

use super::project::{self, Includes};
use super::{Peers, Row, Side, Tool};
use crate::bench::FEW_RUNS;
use crate::bench::versus::{THREE_GPU_OBJECT, THREE_SYCL_TARGETS};

pub(super) const FOUR: &str = "-O2 --offload-arch=gfx906,gfx908,gfx90a,gfx1030";

/// The cold build and one edit.
const BEFORE_EDITS: usize = 2;
const STEPS: usize = BEFORE_EDITS + FEW_RUNS;

const EDIT: Row = Row {
    name: "cache: saxpy, first edit, incremental",
    compiler: &LLVM_19,
    libraries: &[&HIP],
    is_incremental: true,
    step: saxpy_first_edit,
    untimed: BEFORE_EDITS,
    runs: FEW_RUNS,
    peers: Peers::Miss,
    goal: 10.0,
};

const EXACT: Row = Row { is_incremental: false, ..EDIT };

pub(super) const UNCHANGED: Row = Row {
    name: "cache: nothing changed",
    step: |side, _| Ok(saxpy(side)),
    runs: 51,
    peers: Peers::Hit,
    goal: 1.0,
    ..EXACT
};

pub(super) const ROCPRIM_HOST_EDITED: Row = Row {
    name: "cache: rocPRIM, host code edited, incremental",
    step: rocprim_host_edited,
    goal: 7.0,
    ..EDIT
};

pub(super) const ROWS: &[Row] = &[
    Row { name: "cache: saxpy, empty cache", step: saxpy_cold, untimed: 0, goal: 1.7, ..EXACT },
    Row { untimed: 0, ..EDIT },
    Row {
        name: "cache: rocPRIM, kernel edited, incremental",
        step: rocprim_kernel_edited,
        goal: 2.3,
        ..EDIT
    },
    ROCPRIM_HOST_EDITED,
    Row { name: "cache: a fifth processor", step: fifth_processor, goal: 4.0, ..EXACT },
    UNCHANGED,
    Row {
        name: "cache: 16 files, the same includes, incremental",
        step: |side, _| cold_project(side, Includes::Same),
        untimed: 0,
        goal: 2.2,
        ..EDIT
    },
    Row {
        name: "cache: 16 files, no include in common, incremental",
        step: |side, _| cold_project(side, Includes::Different),
        untimed: 0,
        goal: 0.95,
        ..EDIT
    },
    Row {
        name: "cache: OpenMP relink, 3 GPUs",
        libraries: &[&HIP, &CUDA],
        step: openmp_relinked,
        peers: Peers::Absent,
        goal: 4.0,
        ..EXACT
    },
    Row {
        name: "cache: SYCL, 3 targets, kernel edited",
        compiler: &DPCPP,
        libraries: &[&CUDA, &ROCM_DEVICE_LIBS],
        step: sycl_kernel_edited,
        peers: Peers::Absent,
        goal: 1.8,
        ..EXACT
    },
];

fn saxpy(side: &Side) -> Command {
    side.build(&format!("{FOUR} -c saxpy.hip"))
}

fn saxpy_cold(side: &Side, _: usize) -> Result<Command> {
    side.empty_cache()?;
    Ok(saxpy(side))
}

fn saxpy_first_edit(side: &Side, number: usize) -> Result<Command> {
    if side.tool == Tool::Ours {
        // This restores the original text.
        side.edit("saxpy.hip", "sinf", "sinf")?;
        read(&mut saxpy_cold(side, number)?)?;
    }
    side.edit("saxpy.hip", "a * sinf", &format!("(a + {number}) * sinf"))?;
    Ok(saxpy(side))
}

fn fifth_processor(side: &Side, number: usize) -> Result<Command> {
    const FIFTH: [&str; STEPS] = ["", ",gfx900", ",gfx1010", ",gfx1011", ",gfx1012"];
    Ok(side.build(&format!("{FOUR}{} -c saxpy.hip", FIFTH[number])))
}

fn rocprim_edited(side: &Side, old: &str, new: &str) -> Result<Command> {
    side.edit("rocprim_sort.hip", old, new)?;
    Ok(side.build(&format!("{FOUR} -c rocprim_sort.hip")))
}

fn rocprim_kernel_edited(side: &Side, number: usize) -> Result<Command> {
    const OPERATIONS: [&str; STEPS] = ["plus", "minus", "maximum", "minimum", "multiplies"];
    rocprim_edited(side, "plus", OPERATIONS[number])
}

fn rocprim_host_edited(side: &Side, number: usize) -> Result<Command> {
    rocprim_edited(side, "return 0", &format!("return {number}"))
}

fn cold_project(side: &Side, includes: Includes) -> Result<Command> {
    side.empty_cache()?;
    project::write(&side.dir(), includes)?;
    Ok(project::make(side.bench, &side.dir(), &side.build(FOUR)))
}

fn openmp_relinked(side: &Side, number: usize) -> Result<Command> {
    if !side.dir().join("dot.o").exists() {
        side.prepare(THREE_GPU_OBJECT)?;
    }
    fs::write(side.dir().join("version.c"), format!("int version = {number};\n"))?;
    side.prepare("-O2 -c -x c version.c")?;
    Ok(side.build("-O2 -fopenmp --offload-arch=gfx1030,gfx90a,sm_89 dot.o version.o -fuse-ld=lld"))
}

fn sycl_kernel_edited(side: &Side, number: usize) -> Result<Command> {
    side.edit("vector_add.cpp", "+= b[i]", &format!("+= b[i] + {number}"))?;
    Ok(side.build(THREE_SYCL_TARGETS))
}
