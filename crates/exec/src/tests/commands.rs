//! What a child is given, and what is said when it fails.

use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::Arg;

fn argv(args: &[&str]) -> Vec<OsString> {
    args.iter().map(OsString::from).collect()
}

#[test]
fn dry_runs_show_temporaries_in_scratch_and_outputs_at_home() {
    let (executor, mut plan) = (executor(1), TestPlan::default());
    let temporary = plan.file(File::Temporary("a.bc".into()));
    let output = plan.file(File::Output("out/a.o".into()));
    let line = Command::new("cc").arg(Arg::Joined("-fx=".into(), temporary)).arg("-o").arg(output);
    let joined = format!("-fx={}/0-a.bc", executor.scratch().display());
    assert_eq!(executor.words(&plan, &line), argv(&["cc", &joined, "-o", "out/a.o"]));
}

#[test]
fn a_long_name_is_shortened_and_keeps_its_extension() {
    let (mut executor, mut plan) = (executor(1), Plan::default());
    let file = plan.file(File::Temporary(format!("{}.bc", "€".repeat(200)).into()));
    plan.push(write(file, ""));
    succeed(&mut executor, &plan);
    assert!(executor.path(&plan, file).to_str().unwrap().ends_with("€.bc"));
}

#[test]
fn children_get_a_null_stdin_and_a_private_tmpdir() {
    let mut executor = executor(2);
    let queries = [argv(&["readlink", "/proc/self/fd/0"]), argv(&["printenv", "TMPDIR"])];
    let outputs = executor.capture(&queries).unwrap();
    assert_eq!(outputs[0].stdout, b"/dev/null\n");
    assert_eq!(outputs[1].stdout, format!("{}\n", executor.scratch().display()).as_bytes());
    assert_eq!(executor.scratch().metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn no_descriptor_leaks_between_parallel_children() {
    let list = argv(&["ls", "/proc/self/fd"]);
    let expected = process::Command::new(&list[0]).arg(&list[1]).output().unwrap().stdout;
    let outputs = executor(16).capture(&vec![list; 64]).unwrap();
    assert_eq!(outputs.iter().filter(|output| output.stdout == expected).count(), 64);
}

#[test]
fn capture_takes_any_exit_code_and_more_than_a_pipe_holds() {
    let dir = TestDir::new();
    let big = dir.file("big", &"x".repeat(1 << 20));
    let both = argv(&["sed", "w /dev/stderr", big.to_str().unwrap()]);
    let outputs = executor(1).capture(&[argv(&["false"]), both]).unwrap();
    assert_eq!(outputs[0].status.code(), Some(1));
    assert_eq!((outputs[1].stdout.len(), outputs[1].stderr.len()), (1 << 20, 1 << 20));
}

#[test]
fn errors_name_the_job_the_program_and_the_cause() {
    // `timeout` signals its own process group.
    let killed = Command::new("timeout").args(["-s", "KILL", "0.01", "sleep", "600"]);
    let cases = [
        (Command::new("false"), "'false' exited with code 1"),
        (killed, "'timeout' was killed by SIGKILL, as when memory runs out"),
        (Command::new("/no/cc"), "cannot start '/no/cc': no such file or directory"),
    ];
    for (line, cause) in cases {
        let mut plan = Plan::default();
        plan.push(command("compiling", line));
        let (reports, error) = fail(&mut executor(1), &plan);
        assert_eq!(reports, ["compiling:"]);
        assert_eq!(error, format!("compiling failed: {cause}"));
    }
    let error = executor(1).capture(&[argv(&["/no/cc"])]).unwrap_err();
    assert_eq!(error.to_string(), "cannot start '/no/cc': no such file or directory");
}

#[test]
fn a_missing_temporary_directory_is_named() {
    if if_alone().is_none() {
        return assert_passes(&mut alone(&["TMPDIR=/no/tmp"], Path::new("")));
    }
    let error = Executor::new(jobs(1)).err().unwrap().to_string();
    let expected = "cannot make a temporary directory in '/no/tmp': no such";
    assert!(error.starts_with(expected), "{error}");
}

#[test]
fn an_overlong_command_goes_into_response_files() {
    let long = "x".repeat(4 << 20);
    let line = argv(&["echo", "-flavor", "gnu", r#"a "b"\"#, &long, "", "last"]);
    let mut executor = executor(1);
    let echoed = String::from_utf8(executor.capture(&[line]).unwrap().remove(0).stdout).unwrap();
    let args: Vec<_> = echoed.trim_end().split(' ').collect();
    let ["-flavor", "gnu", first, "", second] = args[..] else { panic!("{echoed}") };
    let read = |arg: &str| fs::read_to_string(arg.strip_prefix('@').unwrap()).unwrap();
    assert_eq!(read(first).replace(&long, "LONG"), "\"a \\\"b\\\"\\\\\"\n\"LONG\"\n");
    assert_eq!(read(second), "\"last\"\n");

    let mut plan = TestPlan::default();
    plan.push(command("long", Command::new("true").arg(&long)));
    let mut args = Vec::new();
    executor.run(&plan, &mut |finished| args = finished.words.to_vec()).unwrap();
    assert!(args == argv(&["true", &long]));
}
