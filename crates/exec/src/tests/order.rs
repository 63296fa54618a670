//! Parallel runs look like serial ones.

use std::io::Write;

use super::*;

#[test]
fn the_limit_is_reached_and_never_passed() {
    for limit in [1, 2, 5] {
        assert_width(&mut executor(limit), limit);
    }
}

#[test]
fn short_jobs_start_before_long_ones() {
    let started = Mutex::new(Vec::new());
    let mut plan = Plan::default();
    for name in ["long 1", "short 1", "long 2", "short 2"] {
        let started = &started;
        let job = task(name, move |_| {
            started.lock().unwrap().push(name);
            Ok(())
        });
        plan.push(Job { is_long: name.starts_with("long"), ..job });
    }
    assert_eq!(succeed(&mut executor(1), &plan), ["long 1:", "short 1:", "long 2:", "short 2:"]);
    assert_eq!(*started.lock().unwrap(), ["short 1", "short 2", "long 1", "long 2"]);
}

#[test]
fn reports_come_in_plan_order_when_jobs_end_in_reverse() {
    let dir = TestDir::new();
    let fifo = dir.fifo("gate");
    let mut plan = Plan::default();
    let early = plan.file(File::Temporary("early".into()));
    plan.push(command("slow", Command::new("cat").arg(&fifo)));
    plan.push(command("quick", Command::new("echo").arg("b")).writes(early));
    plan.push(task("open", |_| Ok(fs::write(&fifo, "a")?)).reads(early));
    assert_eq!(succeed(&mut executor(2), &plan), ["slow:a", "quick:b\n", "open:"]);
}

#[test]
fn a_job_is_reported_while_later_ones_run() {
    let reported = Counter::default();
    let mut plan = Plan::default();
    plan.push(command("first", Command::new("true")));
    plan.push(task("second", |_| {
        reported.reach(1);
        Ok(())
    }));
    executor(2).run(&plan, &mut |_| reported.add()).unwrap();
    assert_eq!(reported.get(), 2);
}

#[test]
fn a_later_stage_runs_only_new_jobs_and_finds_the_temporaries() {
    let (mut executor, mut plan) = (executor(2), Plan::default());
    let file = plan.file(File::Temporary("a.o".into()));
    plan.push(write(file, "object"));
    assert_eq!(succeed(&mut executor, &plan), ["write:"]);
    assert_eq!(fs::read(executor.path(&plan, file)).unwrap(), b"object");
    plan.push(cat(file));
    assert_eq!(succeed(&mut executor, &plan), ["cat:object"]);
    assert!(succeed(&mut executor, &plan).is_empty());

    let scratch = executor.scratch().to_owned();
    drop(executor);
    assert!(!scratch.exists());
}

#[test]
fn kept_files_with_one_path_are_used_in_turn() {
    let dir = TestDir::new();
    let mut plan = Plan::default();
    for text in ["one", "two"] {
        let kept = plan.file(File::Kept(dir.path("x.i")));
        plan.push(write(kept, text));
        plan.push(cat(kept));
    }
    assert_eq!(succeed(&mut executor(4), &plan), ["write:", "cat:one", "write:", "cat:two"]);
}

#[test]
fn the_first_failure_in_plan_order_wins_and_later_children_are_stopped() {
    let dir = TestDir::new();
    let fifo = dir.fifo("never");
    let (held, stopped) = (Mutex::new(None), Counter::default());
    let mut plan = Plan::default();
    plan.push(task("earlier", |_| {
        stopped.reach(1);
        // Writing fails once the reader, a grandchild, is gone.
        let mut fifo: fs::File = held.lock().unwrap().take().unwrap();
        while fifo.write_all(&[0; 4096]).is_ok() {}
        Err("the real cause".into())
    }));
    plan.push(task("later", |_| {
        *held.lock().unwrap() = Some(hold(&fifo));
        stopped.add();
        Err("not to be seen".into())
    }));
    let grandchild = Command::new("xargs").arg("cksum").arg(&fifo);
    plan.push(command("stopped", grandchild));
    plan.push(command("unstarted", Command::new("touch").arg(dir.path("started"))));
    let (reports, error) = fail(&mut executor(3), &plan);
    assert_eq!(reports, ["earlier:"]);
    assert_eq!(error, "earlier failed: the real cause");
    assert_eq!(dir.names(), ["never"]);
}

#[test]
fn a_child_that_ignores_the_request_to_stop_is_killed() {
    let dir = TestDir::new();
    let (fifo, held) = (dir.fifo("never"), Mutex::new(None));
    let mut plan = Plan::default();
    plan.push(task("failing", |_| {
        *held.lock().unwrap() = Some(hold(&fifo));
        Err("no".into())
    }));
    let deaf = Command::new("env").args(["--ignore-signal=TERM", "cat"]).arg(&fifo);
    plan.push(command("deaf", deaf));
    assert_eq!(fail(&mut executor(2), &plan).0, ["failing:"]);
}

#[test]
fn a_panicking_task_fails_its_job() {
    let mut plan = Plan::default();
    plan.push(task("packing", |_| panic!("on purpose")));
    assert_eq!(fail(&mut executor(1), &plan).1, "packing failed: internal error (a panic)");
}
