//! What one machine builds, another finds.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use xtask::servers::{Kind, Message, Proxy};

use super::{
    Machine, SHARED_HIT, assert_all_shared, assert_none_shared, built, counter, kernel, start,
    uncached, verdicts,
};
use crate::cases::BARE;
use crate::cases::cache::incremental::pieces::{assert_compiled, write_heavy};
use crate::harness::{Scratch, cases};

cases! {
    kernels_travel_together: [LLVM_19, SERVERS];
    a_second_machine_compiles_nothing: [LLVM_19, SERVERS, TOOLS] [LLVM_22, SERVERS, TOOLS];
    the_local_store_is_in_front: [LLVM_19, SERVERS];
    read_only_mode_reads_and_never_writes: [LLVM_19, SERVERS];
    entries_are_compressed: [LLVM_19, SERVERS];
    machines_with_one_processor_each_serve_all: [LLVM_19, SERVERS] [LLVM_22, SERVERS];
    look_ups_go_out_together: [LLVM_19, SERVERS];
}

const PROCESSORS: [&str; 3] = ["gfx906", "gfx908", "gfx90a"];

fn a_second_machine_compiles_nothing(t: &Scratch) {
    let plain = uncached(t, kernel(t));
    for kind in Kind::ALL {
        let server = start(t, kind);
        let first = Machine::new(t, server.url()).build();
        first.assert_same(&plain);
        assert_none_shared(&first);

        let machine = Machine::new(t, server.url());
        // This one finds the compiler's digest by itself.
        machine.runs(t.ours("offload-cache clear")).ok();
        let second = machine.build();
        second.assert_same(&plain);
        assert_all_shared(&second);
        let statistics = machine.runs(t.ours("offload-cache --json")).ok().stdout;
        let statistics: serde_json::Value = serde_json::from_str(&statistics).unwrap();
        assert_eq!(statistics["remote_hits"], verdicts(&second).len());

        assert_eq!(Machine::new(t, server.url()).kernel().traced().peak_compiles, 0);
    }
}

fn the_local_store_is_in_front(t: &Scratch) {
    let server = start(t, Kind::Redis);
    let proxy = counter(&server);
    let machines = [(); 2].map(|()| Machine::new(t, proxy.url()));
    machines[0].build();
    assert_all_shared(&machines[1].build());

    let connections = proxy.connections();
    for machine in machines {
        assert!(verdicts(&machine.build()).iter().all(|verdict| *verdict == "hit"));
    }
    assert_eq!(proxy.connections(), connections);
}

fn read_only_mode_reads_and_never_writes(t: &Scratch) {
    for kind in Kind::ALL {
        let server = start(t, kind);
        let read_only = || {
            let machine = Machine::new(t, server.url());
            built(t, machine.kernel().env("OFFLOAD_CACHE_REMOTE_READ_ONLY", "1"))
        };
        assert_eq!(read_only().messages, "");
        assert_eq!(server.items().unwrap(), []);
        Machine::new(t, server.url()).build();
        assert_all_shared(&read_only());
    }
}

fn entries_are_compressed(t: &Scratch) {
    const TABLE_SIZE: usize = 1 << 20;
    t.write("kernel.hip", &format!("__attribute__((device)) char table[{TABLE_SIZE}] = {{1}};\n"));
    let server = start(t, Kind::Nginx);
    let first = Machine::new(t, server.url()).build();
    assert!(first.files["out/unit.o"].len() > TABLE_SIZE);
    assert_all_shared(&Machine::new(t, server.url()).build());

    let items = server.items().unwrap();
    assert!(items.iter().all(|(name, _)| name.starts_with("offload-cc-v1-")));
    assert!(items.iter().map(|(_, item)| item.len()).sum::<usize>() < TABLE_SIZE / 10);
}

fn machines_with_one_processor_each_serve_all(t: &Scratch) {
    let server = start(t, Kind::Redis);
    let command =
        |list: &str| t.cc(format!("{BARE} -O2 --offload-arch={list} -c kernel.hip -o out/unit.o"));
    let build = |list: &str| built(t, Machine::new(t, server.url()).runs(command(list)));
    for processor in PROCESSORS {
        build(processor);
    }
    let all = build(&PROCESSORS.join(","));
    all.assert_same(&uncached(t, command(&PROCESSORS.join(","))));
    for processor in PROCESSORS {
        assert_eq!([all.compile(processor), all.code_object(processor)], [SHARED_HIT; 2]);
    }
}

/// No reply passes until each processor has asked, though only one job may run at a time.
fn look_ups_go_out_together(t: &Scratch) {
    let args = format!("--offload-jobs=1 --offload-arch={}", PROCESSORS.join(","));
    for kind in Kind::ALL {
        let server = start(t, kind);
        Machine::new(t, server.url()).kernel().args(&args).args("-o unit.o").ok();

        let (requests, arrival) = (Mutex::new(0), Condvar::new());
        let proxy = Proxy::start(&server, move |message| {
            let mut requests = requests.lock().unwrap();
            if let Message::Request(_) = message {
                *requests += 1;
                arrival.notify_all();
            } else {
                // The driver gives up long before this.
                let limit = Duration::from_secs(30);
                drop(arrival.wait_timeout_while(requests, limit, |it| *it < PROCESSORS.len()));
            }
        });
        let proxy = proxy.unwrap();
        assert_all_shared(&built(t, Machine::new(t, proxy.url()).kernel().args(&args)));
    }
}

fn kernels_travel_together(t: &Scratch) {
    for kind in Kind::ALL {
        let server = start(t, kind);
        let requests = Arc::new(AtomicUsize::new(0));
        let count = Arc::clone(&requests);
        let proxy =
            Proxy::start(&server, move |_| _ = count.fetch_add(1, Ordering::Relaxed)).unwrap();
        let build = |value: &str| {
            let light =
                (0..60).map(|it| format!("__global__ void k{it}(int *p) {{ *p = {it}; }}\n"));
            write_heavy(
                t,
                &format!(
                    "{}__global__ void own(int *p) {{ *p = {value}; }}",
                    String::from_iter(light)
                ),
            );
            let command =
                t.cc(format!("{BARE} --offload-arch=gfx90a -O2 -c unit.hip -o out/unit.o"));
            let build =
                built(t, Machine::new(t, proxy.url()).runs(command).arg("--offload-incremental"));
            (build, requests.swap(0, Ordering::Relaxed))
        };
        let (cold, to_fill) = build("1");
        assert_compiled(&cold, 69, 69);
        let (edited, to_reuse) = build("2");
        assert_compiled(&edited, 1, 69);
        assert!(to_fill < 40 && to_reuse < 40, "there were {to_fill} and {to_reuse} messages");
    }
}
