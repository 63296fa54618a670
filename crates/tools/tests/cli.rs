//! Command lines, streams and bad input, which need no LLVM to compare with.
#![cfg(test)]

use std::fs::{self, File};
use std::process::{Command, Output};

use formats::bundle::compressed::Header;
use tempfile::TempDir;

/// A directory with the files `one` and `two`, and `both`, a bundle of them.
struct Directory(TempDir);

impl Directory {
    fn new() -> Self {
        let directory = Self(tempfile::tempdir().unwrap());
        directory.write("one", b"1");
        directory.write("two", b"22");
        directory.ok("bundler -type=bc -targets=HOST,GPU -input=one -input=two -output=both");
        directory
    }

    fn write(&self, name: &str, bytes: &[u8]) {
        fs::write(self.0.path().join(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn count(&self) -> usize {
        fs::read_dir(&self.0).unwrap().count()
    }

    /// Runs `[VARIABLE=VALUE] TOOL ARGUMENTS`, with `one` as standard input.
    fn run(&self, command: &str) -> Output {
        let command = command.replace("HOST", "host-x86_64-pc-linux-gnu");
        let command = command.replace("GPU", "hip-amdgcn-amd-amdhsa--gfx906");
        let mut arguments = command.split(' ').peekable();
        let variable =
            arguments.next_if(|argument| argument.contains('=')).and_then(|it| it.split_once('='));
        let program = match arguments.next() {
            Some("bundler") => env!("CARGO_BIN_EXE_offload-bundler"),
            _ => env!("CARGO_BIN_EXE_offload-packager"),
        };
        let mut process = Command::new(program);
        process.args(arguments).current_dir(&self.0).env_clear().envs(variable);
        process.stdin(File::open(self.0.path().join("one")).unwrap()).output().unwrap()
    }

    #[track_caller]
    fn ok(&self, command: &str) -> Vec<u8> {
        let output = self.run(command);
        assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    }
}

#[test]
fn every_spelling_makes_the_same_bundle() {
    let t = Directory::new();
    t.write("arguments", b"-input one\n'-input' \"two\"");
    for command in [
        "--type bc --targets HOST --targets GPU --input one --input two --output -",
        "-type=bc -targets=HOST,GPU -inputs=one,two -outputs=-",
        "-type=bc -targets=HOST,GPU @arguments -output=/dev/stdout -compress=false -bundle-align=0x1",
        "-type=o -targets=HOST,GPU -input=- -input=two -output=- -unbundle=0 -###",
    ] {
        assert_eq!(t.ok(&format!("bundler {command}")), t.read("both"), "{command}");
    }
}

#[test]
fn flags_and_variables_choose_the_compression() {
    let t = Directory::new();
    for (start, version) in [
        ("bundler -compress", Some(2)),
        ("bundler -compress -compression-level -1 -llvm-version=22", Some(3)),
        ("OFFLOAD_LLVM_VERSION=22 bundler -compress", Some(3)),
        ("COMPRESSED_BUNDLE_FORMAT_VERSION=3 bundler -compress -llvm-version=19", Some(3)),
        ("OFFLOAD_BUNDLER_COMPRESS=1 bundler", Some(2)),
        ("OFFLOAD_BUNDLER_COMPRESS=1 bundler -compress=0", None),
    ] {
        let bytes = t.ok(&format!("{start} -type=bc -targets=GPU -input=one -output=-"));
        assert_eq!(Header::parse(&bytes).ok().map(|header| header.version), version, "{start}");
    }
}

#[test]
fn a_name_from_the_file_stays_in_the_directory() {
    let t = Directory::new();
    t.ok("packager --o packed --image=file=-,triple=/../t,arch=a/b");
    t.ok("packager packed -image=");
    assert_eq!(t.read("packed-_.._t-a_b.0."), b"1");
}

#[test]
fn bad_input_is_named_and_nothing_is_written() {
    let t = Directory::new();
    t.write("cut", &t.read("both")[..130]);
    t.write("cut.z", b"CCOB\x02\0\x01\0\xff\0\0\0\x01\0\0\0........");
    t.write("cut.bin", &t.ok("packager -o - --image=file=one,triple=t")[..50]);
    let two = "-input=one -input=two -output=out";
    for (command, message) in [
        ("bundler -type=zip -list -input=both", "'zip'"),
        ("bundler -type=bc -list -input=both -frobnicate", "frobnicate"),
        ("bundler -type=bc -list -unbundle -input=both", "cannot be used with"),
        ("bundler -type=bc -list -input=absent", "cannot read 'absent'"),
        ("bundler -type=bc -list -input=cut", "'cut': an entry at offset 0x86"),
        ("bundler -type=bc -list -input=cut.z", "payload at offset 0x18 needs 231 bytes"),
        (&format!("bundler -type=bc -targets=GPU {two}"), "one -input, but got 2 for 1"),
        (&format!("bundler -type=bc -targets=GPU,GPU {two}"), "given twice"),
        (&format!("bundler -type=bc -targets=GPU,GPU:xnack+ {two}"), "conflict"),
        (&format!("bundler -type=bc -targets=HOST,GPU:xnack {two}"), "must end in + or -"),
        (&format!("bundler -type=bc -targets=HOST,metal-air {two}"), "the kind 'metal'"),
        (&format!("bundler -type=bc -targets=HOST,hip {two}"), "has no triple"),
        (&format!("bundler -type=bc -targets=GPU,openmp-nvptx64 {two}"), "a host target is needed"),
        (&format!("bundler -type=a -targets=HOST,GPU {two}"), "only be unbundled"),
        (&format!("bundler -type=bc -targets=HOST,GPU {two} -bundle-align=0"), "at least 1"),
        ("bundler -type=a -unbundle -targets=GPU -input=both -output=out", "not a valid archive"),
        (
            "bundler -type=bc -unbundle -targets=HOST,GPU0 -input=both -output=a -output=b",
            "gfx9060; it has hip-amdgcn-amd-amdhsa--gfx906, host",
        ),
        (
            "bundler -type=bc -unbundle -targets=HOST,GPU -input=both -output=a -output=no/b",
            "cannot write 'no/b'",
        ),
        (
            "bundler -type=bc -unbundle -targets=HOST,GPU -input=both -output=a -output=.",
            "cannot write '.'",
        ),
        ("packager -o out --image=file=one", "needs both file= and triple="),
        ("packager -o out both --image=triple=t", "cannot be used with"),
        ("packager both --archive --image=triple=t", "needs file="),
        ("packager cut.bin --image=file=out", "'cut.bin': the offload binary at offset 0x0"),
    ] {
        let files = t.count();
        let output = t.run(command);
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(stderr.contains(": error: ") && stderr.contains(message), "{command}: {stderr}");
        assert_eq!((output.status.code(), t.count()), (Some(1), files), "{command}");
    }
}
