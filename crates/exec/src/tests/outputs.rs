//! Outputs appear whole or not at all.

use std::os::fd::AsRawFd;
use std::os::unix::fs::FileTypeExt;

use super::*;

fn plan_writing<'a>(destination: impl Into<PathBuf>, text: &'a str) -> (TestPlan<'a>, FileId) {
    let mut plan = Plan::default();
    let output = plan.file(File::Output(destination.into()));
    plan.push(write(output, text));
    (plan, output)
}

#[test]
fn an_output_is_staged_under_its_own_name_with_its_side_files() {
    let dir = &TestDir::new();
    let mut plan = Plan::default();
    let output = plan.file(File::Output(dir.file("lib.so", "old")));
    let link = task("link", move |paths| {
        assert_eq!(paths[output].file_name().unwrap(), "lib.so");
        fs::write(&paths[output], "new")?;
        fs::write(paths[output].with_extension("map"), "side")?;
        assert_eq!(dir.read("lib.so"), "old");
        Ok(())
    });
    plan.push(link.writes(output));
    plan.push(cat(output));
    assert_eq!(succeed(&mut executor(2), &plan), ["link:", "cat:new"]);
    assert_eq!(dir.names(), ["lib.map", "lib.so"]);
}

#[test]
fn an_output_that_a_reader_rejects_never_appears() {
    let dir = &TestDir::new();
    let (mut plan, output) = plan_writing(dir.file("a.out", "old"), "new");
    let check = task("check", move |paths| {
        assert_eq!((&*fs::read_to_string(&paths[output])?, &*dir.read("a.out")), ("new", "old"));
        Err("rejected".into())
    });
    plan.push(check.reads(output));
    let error = executor(2).run(&plan, &mut |_| {}).unwrap_err();
    assert!(error.to_string().ends_with("rejected"), "{error}");
    assert!(dir.names().is_empty());
}

#[test]
fn a_job_can_edit_an_output() {
    let dir = TestDir::new();
    let (mut plan, output) = plan_writing(dir.path("a.o"), "host");
    let edit = Command::new("sed").args(["-i", "s/host/fat/"]).arg(output);
    plan.push(command("edit", edit).reads(output).writes(output));
    succeed(&mut executor(2), &plan);
    assert_eq!(dir.read("a.o"), "fat");
}

#[test]
fn a_failure_leaves_earlier_results_and_nothing_else() {
    let dir = TestDir::new();
    let source = dir.file("source", "half");
    let (mut plan, _) = plan_writing(dir.path("earlier"), "whole");
    let kept = plan.file(File::Kept(dir.path("kept")));
    let failed = plan.file(File::Output(dir.file("failed", "stale")));
    let later = plan.file(File::Output(dir.file("later", "stale")));
    let input = plan.file(File::Existing(source.clone()));
    let over_input = plan.file(File::Output(source));
    plan.push(write(kept, "kept"));
    let half = Command::new("cat").arg(input).arg(dir.path("missing"));
    plan.push(command("half", Command { stdout: Some(failed), ..half }));
    plan.push(write(later, "unwanted"));
    plan.push(write(over_input, "unwanted"));

    let mut stderr = Vec::new();
    executor(8).run(&plan, &mut |finished| stderr.extend(finished.stderr)).unwrap_err();
    assert!(String::from_utf8(stderr).unwrap().contains("missing"));
    assert_eq!(dir.names(), ["earlier", "kept", "source"]);
    assert_eq!([dir.read("earlier"), dir.read("source")], ["whole", "half"]);
}

#[test]
fn a_job_need_not_write_its_output() {
    let dir = TestDir::new();
    let mut plan = Plan::default();
    for path in [dir.path("a.out"), "-".into()] {
        let output = plan.file(File::Output(path));
        plan.push(command("probe", Command::new("true")).writes(output));
    }
    succeed(&mut executor(1), &plan);
    assert!(dir.names().is_empty());
}

#[test]
fn a_bad_destination_is_refused_before_any_job_runs() {
    let dir = TestDir::new();
    dir.file("file", "");
    let cases = [
        ("missing/a.o", "no such file or directory"),
        ("file/a.o", "not a directory"),
        (".", "is a directory"),
        ("missing/", "is a directory"),
    ];
    for (name, cause) in cases {
        let (mut plan, _) = plan_writing(dir.path("good"), "");
        let bad = plan.file(File::Output(dir.path(name)));
        plan.push(write(bad, ""));
        let (reports, error) = fail(&mut executor(1), &plan);
        let path = dir.path(name);
        assert_eq!(error, format!("cannot write output '{}': {cause}", path.display()));
        assert!(reports.is_empty());
        assert_eq!(dir.names(), ["file"]);
    }
}

#[test]
fn a_fifo_is_written_in_place_and_survives_a_failure() {
    let dir = TestDir::new();
    let fifo = dir.fifo("out");
    let (mut plan, output) = plan_writing(&fifo, "code");
    plan.push(cat(output));
    thread::scope(|scope| {
        let reader = scope.spawn(|| dir.read("out"));
        assert_eq!(succeed(&mut executor(2), &plan), ["write:", "cat:code"]);
        assert_eq!(reader.join().unwrap(), "code");
    });

    let mut plan = Plan::default();
    let output = plan.file(File::Output(fifo.clone()));
    plan.push(command("failing", Command::new("false")).writes(output));
    fail(&mut executor(1), &plan);
    assert!(fifo.metadata().unwrap().file_type().is_fifo());
}

#[test]
fn a_descriptor_of_a_regular_file_is_written_in_place() {
    let dir = TestDir::new();
    let open = fs::File::open(dir.file("log", "before ")).unwrap();
    let link = dir.path("link");
    std::os::unix::fs::symlink(format!("/proc/self/fd/{}", open.as_raw_fd()), &link).unwrap();
    succeed(&mut executor(1), &plan_writing(&link, "code").0);
    assert_eq!(std::io::read_to_string(open).unwrap(), "before code");
    assert!(link.is_symlink());
}

#[test]
fn standard_output_keeps_its_order_when_it_is_a_file() {
    if if_alone().is_some() {
        for (path, text) in [("-", "<one"), ("/proc/self/fd/1", " two>")] {
            succeed(&mut executor(1), &plan_writing(path, text).0);
        }
        return;
    }
    let dir = TestDir::new();
    let log = fs::File::create(dir.path("log")).unwrap();
    assert!(alone(&[], Path::new("")).stdout(log).status().unwrap().success());
    assert!(dir.read("log").contains("<one two>"));
}

#[test]
fn a_reader_that_leaves_is_an_error() {
    let dir = TestDir::new();
    let (fifo, text) = (dir.fifo("out"), "x".repeat(4 << 20));
    let (_, error) = thread::scope(|scope| {
        scope.spawn(|| drop(fs::File::open(&fifo).unwrap()));
        fail(&mut executor(1), &plan_writing(&fifo, &text).0)
    });
    assert_eq!(error, format!("cannot write output '{}': broken pipe", fifo.display()));
}
