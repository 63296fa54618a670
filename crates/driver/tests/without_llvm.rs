//! What the driver does on a machine with no compiler.

use std::process::Command;

/// The exit code and the messages, in a directory that holds `k.hip`.
fn run(args: &str) -> std::io::Result<(Option<i32>, String)> {
    let dir = tempfile::tempdir()?;
    std::fs::write(dir.path().join("k.hip"), "")?;
    let output = Command::new(env!("CARGO_BIN_EXE_offload-cc"))
        .args(args.split(' '))
        .current_dir(&dir)
        .env_clear()
        .env("OFFLOAD_CLANG", "/no/such/clang")
        .output()?;
    Ok((output.status.code(), String::from_utf8_lossy(&output.stderr).into_owned()))
}

#[test]
fn phases_need_no_compiler() {
    let (code, text) = run("-c k.hip -ccc-print-phases").unwrap();
    assert_eq!(code, Some(0));
    assert!(text.contains("\"device-hip (amdgcn-amd-amdhsa:gfx906)\""), "{text}");
}

#[test]
fn each_mistake_gets_one_line() {
    for (args, expected) in [
        ("-c k.hip", "'/no/such/clang'"),
        ("-c other.hip", "no such file or directory: 'other.hip'"),
        ("-c k.hip -o ./k.hip", "same as the output"),
        ("-c k.hip --offload-arch=gfx90", "did you mean"),
        ("-c k.hip --offload-graph=no/such/folder", "cannot write"),
    ] {
        let (code, text) = run(args).unwrap();
        assert_eq!((code, text.lines().count()), (Some(1), 1), "{text}");
        assert!(text.starts_with("offload-cc: error: ") && text.contains(expected), "{text}");
    }
}
