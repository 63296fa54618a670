//! Each JSON document has all the keys that the release's has. It may have more.

use std::mem::discriminant;

use serde_json::Value;

use super::{then_and_now, write_hip_object};
use crate::cases::{BARE_TWO, OMP_CPU};
use crate::harness::{Scratch, cases};

cases! {
    of_the_inspector: [LLVM_19, FIRST_RELEASE];
    of_the_cache_tool: [LLVM_19, FIRST_RELEASE];
    of_the_timeline: [LLVM_19, FIRST_RELEASE];
}

/// What is under these keys is written for people, and may be reworded.
const PROSE: [&str; 2] = ["notes", "message"];

pub(super) fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

/// Gives `check` each plain value of `then`, with its path and what `now` has there.
fn compare(path: &str, then: &Value, now: &Value, check: &impl Fn(&str, &Value, &Value)) {
    assert_eq!(discriminant(then), discriminant(now), "{path} was {then}, and is {now}");
    match (then, now) {
        (Value::Object(then), Value::Object(now)) => {
            for (key, then) in then {
                let now = now.get(key).unwrap_or_else(|| panic!("{path}/{key} is gone"));
                compare(&format!("{path}/{key}"), then, now, check);
            }
        }
        (Value::Array(then), Value::Array(now)) => {
            assert_eq!(now.len(), then.len(), "the length of {path} has changed");
            then.iter().zip(now).for_each(|(then, now)| compare(path, then, now, check));
        }
        _ => check(path, then, now),
    }
}

pub(super) fn assert_keeps_values(then: &Value, now: &Value) {
    compare("", then, now, &|path, then, now| {
        let is_prose = PROSE.iter().any(|key| path.ends_with(key));
        assert!(is_prose || then == now, "{path} was {then}, and is {now}");
    });
}

/// Each view gets an image of each sort, and an error, so that none of its lists is empty.
fn of_the_inspector(t: &Scratch) {
    write_hip_object(t);
    t.released_cc(OMP_CPU).args("-c answer.c").ok();
    t.run("ar rcs libboth.a kernel.o answer.o").ok();
    for (view, status) in [
        ("", 1),
        ("--summary", 1),
        ("--kernels", 1),
        ("--extract out", 1),
        ("--runs-on gfx90a,gfx1030", 2),
    ] {
        let line = format!("offload-dump --json {view} libboth.a missing.o");
        let [then, now] = then_and_now(t, status, &line).map(|run| parse(&run.stdout));
        assert_eq!(then["errors"][0]["file"], "missing.o");
        assert_keeps_values(&then, &now);
    }
}

fn of_the_cache_tool(t: &Scratch) {
    // The second build hits, so no figure is zero.
    write_hip_object(t);
    write_hip_object(t);
    let [then, now] = then_and_now(t, 0, "offload-cache --json").map(|run| parse(&run.stdout));
    assert!(then["hits"].as_u64().unwrap() > 0);
    assert_keeps_values(&then, &now);
}

/// The jobs and their times may differ, so each event is compared with the release's first.
fn of_the_timeline(t: &Scratch) {
    let args = format!("{BARE_TWO} --no-offload-cache -c kernel.hip --offload-trace=trace.json");
    let [mut then, mut now] = [t.released_cc(&args), t.cc(&args)].map(|build| {
        build.ok();
        parse(&t.text("trace.json"))
    });
    let [released, events] = [&mut then, &mut now].map(|trace| trace["traceEvents"].take());
    compare("", &then, &now, &|path, then, now| assert_eq!(then, now, "at {path}"));
    let events = events.as_array().unwrap();
    assert!(!events.is_empty(), "the timeline is empty");
    events.iter().for_each(|event| compare("/traceEvents", &released[0], event, &|_, _, _| ()));
}
