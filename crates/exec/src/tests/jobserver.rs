//! Sharing the machine with the rest of a build.

use std::io::Write;

use ::jobserver::Client;

use super::*;

fn executor_under(server: &Client, limit: usize) -> Executor {
    Executor::within(Limits {
        jobs: jobs(limit),
        overlap: 0,
        company: Company::Jobserver(server.clone()),
    })
    .unwrap()
}

#[test]
fn an_inherited_pipe_gives_its_tokens_and_the_implicit_one() {
    if if_alone().is_some() {
        return assert_width(&mut Executor::new(jobs(8)).unwrap(), 3);
    }
    let (server, mut child) = (Client::new(2).unwrap(), alone(&[], Path::new("")));
    server.configure_make(&mut child);
    assert_passes(&mut child);
    assert_eq!(server.available().unwrap(), 2);
}

#[test]
fn a_fifo_gives_its_tokens_and_gets_the_same_ones_back() {
    if if_alone().is_some() {
        return assert_width(&mut Executor::new(jobs(8)).unwrap(), 2);
    }
    let dir = TestDir::new();
    let fifo = dir.fifo("tokens");
    let mut server = fs::OpenOptions::new().read(true).write(true).open(&fifo).unwrap();
    server.write_all(b"t").unwrap();
    let flags = format!("MAKEFLAGS=-j2 --jobserver-auth=fifo:{}", fifo.display());
    assert_passes(&mut alone(&[&flags], &fifo));

    server.write_all(b".").unwrap();
    let mut left = [0; 8];
    let count = rustix::io::read(&server, &mut left).unwrap();
    assert_eq!(&left[..count], b"t.");
}

#[test]
fn an_unusable_jobserver_means_one_job_at_a_time() {
    if if_alone().is_some() {
        let limits = Limits::from_env(jobs(8), 4);
        assert_eq!(limits.jobs.get(), 1);
        return assert_width(&mut Executor::within(limits).unwrap(), 1);
    }
    for auth in ["3,4", "-2,-2", "fifo:/no/fifo", "nonsense"] {
        let flags = format!("MAKEFLAGS=-j8 --jobserver-auth={auth}");
        assert_passes(&mut alone(&[&flags], Path::new("")));
    }
}

#[test]
fn make_flags_without_a_jobserver_leave_the_limit_alone() {
    if if_alone().is_some() {
        return assert_width(&mut Executor::new(jobs(3)).unwrap(), 3);
    }
    assert_passes(&mut alone(&["MAKEFLAGS=-k"], Path::new("")));
}

#[test]
fn the_tighter_of_the_two_limits_holds() {
    for (tokens, limit, width) in [(0, 4, 1), (8, 2, 2)] {
        let server = Client::new(tokens).unwrap();
        assert_width(&mut executor_under(&server, limit), width);
        assert_eq!(server.available().unwrap(), tokens);
    }
}

#[test]
fn a_token_goes_back_while_other_jobs_still_run() {
    let (server, second_ran) = (Client::new(1).unwrap(), Counter::default());
    let mut plan = Plan::default();
    plan.push(task("first", |_| {
        second_ran.reach(1);
        Ok(server.acquire().map(drop)?)
    }));
    plan.push(task("second", |_| {
        assert_eq!(server.available()?, 0);
        second_ran.add();
        Ok(())
    }));
    succeed(&mut executor_under(&server, 2), &plan);
}

#[test]
fn tokens_go_back_after_a_failure() {
    let (server, started) = (Client::new(2).unwrap(), Counter::default());
    let mut plan = Plan::default();
    for _ in 0..5 {
        plan.push(task("failing", |_| {
            started.add();
            started.reach(3);
            Err("no".into())
        }));
    }
    let mut executor = executor_under(&server, 8);
    fail(&mut executor, &plan);
    assert_eq!((started.get(), server.available().unwrap()), (3, 2));
}
