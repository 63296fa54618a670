//! A farm's trouble never fails or corrupts a build.

use std::os::unix::process::ExitStatusExt;
use std::thread;
use std::time::Duration;

use bazel_remote_apis::build::bazel::remote::execution::v2;
use bazel_remote_apis::google::longrunning::{Operation, operation};
use rustix::process::{Pid, Signal, kill_process};
use tonic::Status;

use super::gate::{Gate, Message, edit};
use super::{
    EXECUTOR, SLOW, SLOW_FLAGS, assert_all_sent, assert_only_warns, eagerly, equipped, light,
    local, only, unique_tag, wait_until, workers_with,
};
use crate::cases::cache::compare::Build;
use crate::harness::{Cmd, Scratch, assert_has, cases};

cases! {
    a_farm_that_is_down_gets_one_warning: [LLVM_19, BUILDBOX];
    a_farm_that_refuses_or_lies: [LLVM_19, BUILDBOX];
    a_farm_that_is_slow: [LLVM_19, BUILDBOX];
    a_farm_that_freezes_during_a_job: [LLVM_19, BUILDBOX];
    a_farm_that_is_killed_midway: [LLVM_19, BUILDBOX];
    a_compiler_that_dies_there: [LLVM_19, BUILDBOX];
    only_declared_outputs_are_written: [LLVM_19, BUILDBOX];
    an_interrupt_cancels_what_was_sent: [LLVM_19, BUILDBOX];
    a_bad_setting_is_refused: [LLVM_19];
}

/// It forgets that any farm has failed.
fn afresh<'a>(t: &'a Scratch, tag: &str, url: &str) -> Cmd<'a> {
    eagerly(light(t, tag), url).env("OFFLOAD_CACHE_DIR", t.path(&format!("cache-{tag}")))
}

fn edit_result(reply: &mut Vec<u8>, change: impl FnOnce(&mut v2::ActionResult)) {
    edit(reply, |update: &mut Operation| {
        if let Some(operation::Result::Response(any)) = &mut update.result {
            edit(&mut any.value, |it: &mut v2::ExecuteResponse| {
                change(it.result.as_mut().unwrap())
            });
        }
    });
}

fn a_farm_that_is_down_gets_one_warning(t: &Scratch) {
    let (farm, plain) = (equipped(t), local(t, light(t, "a")));
    let gate = Gate::before(&farm, |_, _| Ok(()));
    farm.kill();
    let build = |tag| Build::explained(t, 0, eagerly(light(t, tag), &gate.url));
    assert_only_warns(&build("a"), &plain, "cannot use the farm");
    let (calls, later) = (gate.count("GetCapabilities"), build("b"));
    later.assert_same(&plain);
    assert_has(
        later.compile("gfx90a"),
        &["ran here, as the farm has failed within the last minute"],
    );
    assert_eq!(gate.count("GetCapabilities"), calls);

    t.remove("out/unit.s");
    let nowhere = "grpc://127.0.0.1:1";
    only(light(t, "c"), nowhere).refused(&[nowhere, "refused", "OFFLOAD_REMOTE_ONLY"]);
    let doctor = t.cc("--offload-doctor").env(EXECUTOR, nowhere).ok().stdout;
    assert_has(&doctor, &["The farm at grpc://127.0.0.1:1 does not work: ", "refused"]);
    let plain = equipped(t);
    only(light(t, "c"), &plain.url().replace("grpc:", "grpcs:")).refused(&["use grpc://"]);
}

fn a_farm_that_refuses_or_lies(t: &Scratch) {
    type Fault = fn(&str, Message<'_>) -> Result<(), Status>;
    let (farm, plain) = (equipped(t), local(t, light(t, "a")));
    let faults: [(&str, Fault); 6] = [
        ("Unauthenticated: who", |_, _| Err(Status::unauthenticated("who"))),
        ("ResourceExhausted: full", |method, _| match method {
            "BatchUpdateBlobs" => Err(Status::resource_exhausted("full")),
            _ => Ok(()),
        }),
        ("digest is wrong", |method, message| {
            if let ("BatchReadBlobs", Message::Reply(reply)) = (method, message) {
                edit(reply, |it: &mut v2::BatchReadBlobsResponse| it.responses[0].data[0] ^= 1);
            }
            Ok(())
        }),
        ("lacks an output", |method, message| {
            if let ("Execute", Message::Reply(reply)) = (method, message) {
                edit_result(reply, |result| result.output_files.clear());
            }
            Ok(())
        }),
        ("only a cache", |method, message| {
            if let ("GetCapabilities", Message::Reply(reply)) = (method, message) {
                edit(reply, |it: &mut v2::ServerCapabilities| it.execution_capabilities = None);
            }
            Ok(())
        }),
        ("SHA-256", |method, message| {
            if let ("GetCapabilities", Message::Reply(reply)) = (method, message) {
                edit(reply, |it: &mut v2::ServerCapabilities| {
                    it.cache_capabilities.as_mut().unwrap().digest_functions = vec![3];
                });
            }
            Ok(())
        }),
    ];
    for (number, (cause, fault)) in faults.into_iter().enumerate() {
        let gate = Gate::before(&farm, fault);
        let command = eagerly(light(t, &format!("n{number}")), &gate.url);
        assert_only_warns(&Build::explained(t, 0, command), &plain, cause);
        // Nothing is gained by asking again with the same credentials.
        assert_eq!(gate.count("GetCapabilities"), 1);
    }
}

fn a_farm_that_is_slow(t: &Scratch) {
    let (farm, plain) = (equipped(t), local(t, light(t, "a")));
    let gate = Gate::before(&farm, |_, _| {
        thread::sleep(Duration::from_secs(600));
        Ok(())
    });
    let command = afresh(t, "a", &gate.url).env("OFFLOAD_REMOTE_TIMEOUT", "0.3");
    assert_only_warns(&Build::explained(t, 0, command), &plain, "within the time limit");
}

fn a_farm_that_freezes_during_a_job(t: &Scratch) {
    let (farm, plain) = (equipped(t), local(t, light(t, "a")));
    let is_frozen = std::sync::atomic::AtomicBool::new(false);
    let gate = Gate::before(&farm, move |method, _| {
        if is_frozen.fetch_or(method == "Execute", std::sync::atomic::Ordering::SeqCst)
            || method == "Execute"
        {
            thread::sleep(Duration::from_secs(600));
        }
        Ok(())
    });
    assert_only_warns(
        &Build::explained(t, 0, afresh(t, "a", &gate.url)),
        &plain,
        "it does not answer",
    );
}

/// Runs a job on `farm` that takes a while, and does `harm` once a worker has started it.
fn harmed(t: &Scratch, url: &str, harm: impl FnOnce(i32) + Send) -> [Build; 2] {
    let (tag, kernel) = (unique_tag(), t.text("kernel.hip"));
    let plain = local(t, light(t, &tag));
    t.write("kernel.hip", &format!("{kernel}#define TENTHS 8\n{SLOW}"));
    let build = thread::scope(|scope| {
        scope.spawn(|| {
            wait_until("a worker compiles", || !workers_with(&tag).is_empty());
            harm(workers_with(&tag)[0]);
        });
        Build::explained(t, 0, afresh(t, &tag, url).arg(SLOW_FLAGS))
    });
    [build, plain]
}

fn a_farm_that_is_killed_midway(t: &Scratch) {
    let farm = equipped(t);
    let [build, plain] = harmed(t, &farm.url(), |_| farm.kill());
    assert_only_warns(&build, &plain, "cannot use the farm");
}

fn a_compiler_that_dies_there(t: &Scratch) {
    let farm = equipped(t);
    let kill = |worker| kill_process(Pid::from_raw(worker).unwrap(), Signal::KILL).unwrap();
    let [build, plain] = harmed(t, &farm.url(), kill);
    assert_only_warns(&build, &plain, "but not here");

    // One job's failure keeps no other here.
    t.write("kernel.hip", "");
    assert_all_sent(&Build::explained(t, 0, afresh(t, &unique_tag(), &farm.url())));
}

fn only_declared_outputs_are_written(t: &Scratch) {
    let (farm, plain) = (equipped(t), local(t, light(t, "a")));
    let absolute = t.path("absolute").display().to_string();
    let gate = Gate::before(&farm, move |method, message| {
        if let ("Execute", Message::Reply(reply)) = (method, message) {
            edit_result(reply, |result| {
                let named = |path: &str| v2::OutputFile {
                    path: path.into(),
                    ..result.output_files[0].clone()
                };
                let more = ["../outside", "kernel.hip", "out/more", &absolute].map(named);
                result.output_files.splice(..0, more);
            });
        }
        Ok(())
    });
    let source = t.read("kernel.hip");
    let made =
        t.files_made_by(|| Build::run(t, 0, only(light(t, "a"), &gate.url)).assert_same(&plain));
    assert!(made.is_empty() && !t.path("../outside").exists() && t.read("kernel.hip") == source);
}

fn an_interrupt_cancels_what_was_sent(t: &Scratch) {
    let (farm, tag) = (equipped(t), unique_tag());
    let gate = Gate::before(&farm, |_, _| Ok(()));
    t.write("kernel.hip", &format!("#define TENTHS 3000\n{SLOW}"));
    t.run("mkdir out").ok();
    let mut driver = eagerly(light(t, &tag), &gate.url).arg(SLOW_FLAGS).spawn();
    wait_until("a worker compiles", || !workers_with(&tag).is_empty());
    kill_process(Pid::from_child(&driver), Signal::INT).unwrap();
    assert_eq!(driver.wait().unwrap().signal(), Some(Signal::INT.as_raw()));
    assert_eq!(gate.count("CancelOperation"), 1);
    wait_until("the worker has stopped", || workers_with(&tag).is_empty());
    assert!(t.files_below("out").is_empty());
}

fn a_bad_setting_is_refused(t: &Scratch) {
    t.run("mkdir out").ok();
    for (name, value) in [
        (EXECUTOR, "farm:8980"),
        ("OFFLOAD_REMOTE_TIMEOUT", "soon"),
        ("OFFLOAD_REMOTE_ROUND_TRIP", "-1"),
        ("OFFLOAD_REMOTE_PLATFORM", "linux"),
        ("OFFLOAD_REMOTE_HEADERS", "a b=c"),
        ("OFFLOAD_REMOTE_CLIENT_KEY", "key.pem"),
        ("OFFLOAD_REMOTE_CA_CERT", "ca.pem"),
        ("OFFLOAD_REMOTE_TOOL_PATH", "bin"),
    ] {
        light(t, "a").env(EXECUTOR, "grpc://127.0.0.1:1").env(name, value).refused(&[name]);
    }
    light(t, "a").env("OFFLOAD_REMOTE_ONLY", "1").refused(&["names no farm"]);
}
