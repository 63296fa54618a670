//! Trouble with the store costs time, and never fails a build or changes what it gives.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use super::compare::{Build, assert_miss};
use super::{DEVICE, DIRECTORY, entries, hip, hip_command, write_unit};
use crate::harness::{Cmd, Scratch, assert_has, cases};

cases! {
    damaged_entries_are_replaced: [LLVM_19];
    entries_under_the_wrong_name_are_not_used: [LLVM_19];
    a_read_only_directory: [LLVM_19];
    a_full_directory: [LLVM_19, TOOLS];
    a_directory_that_cannot_be_made: [LLVM_19];
    trimming_meanwhile: [LLVM_19, TOOLS];
    another_format_is_left_alone: [LLVM_19];
    the_directory_is_private: [LLVM_19];
}

/// Runs a command that must give what `expected` gave, messages included.
#[track_caller]
fn assert_gives(t: &Scratch, expected: &Build, command: Cmd) -> Build {
    let build = Build::explained(t, 0, command);
    build.assert_same(expected);
    build
}

fn damaged_entries_are_replaced(t: &Scratch) {
    let expected = hip(t, "kernel.hip");
    let damages: [fn(&mut Vec<u8>); 4] = [
        |bytes| bytes.clear(),
        |bytes| bytes.truncate(bytes.len() / 2),
        |bytes| bytes.fill(0xff),
        |bytes| {
            let middle = bytes.len() / 2;
            bytes[middle] ^= 1;
        },
    ];
    for damage in damages {
        for entry in entries(t) {
            let mut bytes = fs::read(&entry).unwrap();
            if !bytes.is_empty() {
                damage(&mut bytes);
                fs::remove_file(&entry).unwrap();
                fs::write(entry, bytes).unwrap();
            }
        }
        assert_miss(assert_gives(t, &expected, hip_command(t, "kernel.hip")).compile(DEVICE));
        assert_gives(t, &expected, hip_command(t, "kernel.hip")).assert_all_hit();
    }
}

fn entries_under_the_wrong_name_are_not_used(t: &Scratch) {
    let expected = hip(t, "kernel.hip");
    let entries = entries(t);
    assert!(entries.len() > 1, "there is nothing to swap");
    for pair in entries.windows(2) {
        for (from, to) in [(&pair[0], &t.path("spare")), (&pair[1], &pair[0])] {
            fs::rename(from, to).unwrap();
        }
        fs::rename(t.path("spare"), &pair[1]).unwrap();
    }
    assert_gives(t, &expected, hip_command(t, "kernel.hip"));
}

/// Root may write anywhere, unless it gives that up.
fn bound_by_permissions<'a>(t: &'a Scratch, command: Cmd<'a>) -> Cmd<'a> {
    match t.path("").metadata().unwrap().uid() {
        0 => command.under(t.run("setpriv --inh-caps=-dac_override --bounding-set=-dac_override")),
        _ => command,
    }
}

fn a_read_only_directory(t: &Scratch) {
    let old = hip(t, "kernel.hip");
    let new = Build::run(t, 0, hip_command(t, "--no-offload-cache callee.hip"));
    let stored = entries(t);
    t.run("chmod -R a-w").arg(DIRECTORY).ok();
    assert_gives(t, &old, bound_by_permissions(t, hip_command(t, "kernel.hip"))).assert_all_hit();
    assert_gives(t, &new, bound_by_permissions(t, hip_command(t, "callee.hip")));
    assert_eq!(entries(t), stored);
    t.run("chmod -R u+w").arg(DIRECTORY).ok();
}

/// strace makes each call that would put an entry in its place fail, as on a full disk.
fn a_full_directory(t: &Scratch) {
    let expected = hip(t, "kernel.hip");
    let calls = "mkdir,mkdirat,link,linkat,rename,renameat,renameat2";
    let mut strace = t.run(format!("strace -f -o strace.log -e inject={calls}:error=ENOSPC"));
    for entry in entries(t).iter().map(|entry| entry.canonicalize().unwrap()) {
        strace = strace.arg("-P").arg(entry.parent().unwrap()).arg("-P").arg(&entry);
    }
    fs::remove_dir_all(t.path(DIRECTORY)).unwrap();
    assert_gives(t, &expected, hip_command(t, "kernel.hip").under(strace));
    assert_has(&t.text("strace.log"), &["INJECTED"]);
    assert_gives(t, &expected, hip_command(t, "kernel.hip"));
}

fn a_directory_that_cannot_be_made(t: &Scratch) {
    let expected = hip(t, "kernel.hip");
    for directory in ["idle.c", "idle.c/cache"] {
        let command = hip_command(t, "kernel.hip").env("OFFLOAD_CACHE_DIR", t.path(directory));
        assert_gives(t, &expected, command);
    }
}

fn trimming_meanwhile(t: &Scratch) {
    const BUILDS: usize = 32;
    write_unit(t, "", "1");
    let expected = hip(t, "unit.hip").files.remove("out/unit.o").unwrap();
    let names = String::from_iter((0..BUILDS).map(|number| format!(" build{number}")));
    let mut makefile = format!("all: trims{names}\n");
    for number in 0..BUILDS {
        let compile = hip_command(t, &format!("unit.hip -o out/{number}.o"));
        makefile += &format!("build{number}:\n\tsleep 0.{number:02}\n\t+{}\n", compile.quoted());
    }
    makefile += "trims:\n";
    for task in ["trim --size 1K", "clear"].repeat(BUILDS / 2) {
        let trim = t.ours(format!("offload-cache {task}"));
        makefile += &format!("\t{}\n\tsleep 0.03\n", trim.quoted());
    }
    t.write("Makefile", &makefile);
    assert_eq!(t.run("make -s -j33").ok().stderr, "");
    for number in 0..BUILDS {
        assert!(t.read(&format!("out/{number}.o")) == expected, "build {number} differs");
    }
}

fn another_format_is_left_alone(t: &Scratch) {
    hip(t, "kernel.hip");
    let foreign = format!("{DIRECTORY}/v999/00/{:062}", 0);
    t.write(&foreign, "from another version");
    hip(t, "kernel.hip").assert_all_hit();
    hip_command(t, "callee.hip").env("OFFLOAD_CACHE_SIZE", "1K").ok();
    t.ours("offload-cache trim --size 1K").ok();
    assert_eq!(t.text(&foreign), "from another version");
}

fn the_directory_is_private(t: &Scratch) {
    hip(t, "kernel.hip");
    let mode = t.path(DIRECTORY).metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o700);
}
