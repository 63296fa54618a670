//! A server that fails costs one warning, and never a failed or wrong build.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use xtask::servers::{Kind, Message, Options, Proxy, Server};

use super::{
    Machine, assert_all_shared, assert_none_shared, assert_one_warning, assert_only_warns, built,
    counter, kernel, start, start_with, uncached,
};
use crate::cases::BARE;
use crate::harness::{Scratch, assert_has, cases};

cases! {
    a_server_that_is_down: [LLVM_19, SERVERS];
    a_server_that_hangs: [LLVM_19, SERVERS];
    a_server_that_talks_nonsense: [LLVM_19, SERVERS];
    a_full_server: [LLVM_19, SERVERS];
    damaged_items_are_not_used_and_are_mended: [LLVM_19, SERVERS];
    an_item_under_another_name_is_not_used: [LLVM_19, SERVERS];
    a_server_killed_during_a_build: [LLVM_19, SERVERS, TOOLS];
}

/// Makes a command that no cache has seen.
const OTHER: &str = "-Dfactor=other";

/// A machine must warn once about the server behind `proxy`, and then leave it alone.
#[track_caller]
fn assert_gives_up(t: &Scratch, proxy: &Proxy) {
    let machine = Machine::new(t, proxy.url());
    assert_only_warns(&machine.build(), &uncached(t, kernel(t)), "read from");
    let connections = proxy.connections();
    assert!(connections > 0);
    assert_eq!(built(t, machine.kernel().arg(OTHER)).messages, "");
    assert_eq!(proxy.connections(), connections, "the next command tried the server again");
}

fn replying(server: &Server, text: &'static [u8]) -> Proxy {
    let replace = move |message: Message<'_>| {
        if let Message::Reply(reply) = message {
            *reply = text.into();
        }
    };
    Proxy::start(server, replace).unwrap()
}

fn a_server_that_is_down(t: &Scratch) {
    let plain = uncached(t, kernel(t));
    for kind in Kind::ALL {
        let server = start(t, kind);
        server.kill();
        let build = Machine::new(t, server.url()).build();
        assert_only_warns(&build, &plain, "read from");
        assert_has(&build.messages, &[&server.url(), "refused"]);
        assert_gives_up(t, &counter(&server));
    }
}

fn a_server_that_hangs(t: &Scratch) {
    for kind in Kind::ALL {
        assert_gives_up(t, &replying(&start(t, kind), b""));
    }
}

fn a_server_that_talks_nonsense(t: &Scratch) {
    for kind in Kind::ALL {
        assert_gives_up(t, &replying(&start(t, kind), b"\x1b[2J\xff\0 nonsense\r\n\r\n"));
    }
    let endless: [&[u8]; 2] = [
        b"$9000000000000000000\r\nshort\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Length: 9000000000000000000\r\n\r\nshort",
    ];
    for (kind, reply) in Kind::ALL.into_iter().zip(endless) {
        assert_gives_up(t, &replying(&start(t, kind), reply));
    }
}

/// It may still have what others have built, so only the writing stops.
fn a_full_server(t: &Scratch) {
    let plain = uncached(t, kernel(t));
    for (kind, cause) in Kind::ALL.into_iter().zip(["maxmemory", "413"]) {
        let server = start_with(t, kind, Options { is_full: true, ..Options::default() });
        let writes = Arc::new(AtomicUsize::new(0));
        let counted = Arc::clone(&writes);
        let proxy = Proxy::start(&server, move |message| {
            counted.fetch_add(is_write(&message).into(), Ordering::SeqCst);
        });
        let proxy = proxy.unwrap();
        let machine = Machine::new(t, proxy.url());
        let build = machine.build();
        assert_only_warns(&build, &plain, "write to");
        assert_has(&build.messages, &[cause]);

        assert!(writes.swap(0, Ordering::SeqCst) > 0);
        assert_eq!(built(t, machine.kernel().arg(OTHER)).messages, "");
        assert_eq!(writes.load(Ordering::SeqCst), 0, "the next command wrote again");
    }
}

fn is_write(message: &Message<'_>) -> bool {
    let starts: [&[u8]; 2] = [b"PUT ", b"*3\r\n$3\r\nSET\r\n"];
    matches!(message, Message::Request(request) if starts.iter().any(|it| request.starts_with(it)))
}

fn damaged_items_are_not_used_and_are_mended(t: &Scratch) {
    let plain = uncached(t, kernel(t));
    let damages: [fn(&mut Vec<u8>); 2] = [|item| *item.last_mut().unwrap() ^= 1, Vec::clear];
    for kind in Kind::ALL {
        let server = start(t, kind);
        Machine::new(t, server.url()).build();
        for damage in damages {
            for (name, mut item) in server.items().unwrap() {
                damage(&mut item);
                server.put(&name, &item).unwrap();
            }
            let build = Machine::new(t, server.url()).build();
            assert_none_shared(&build);
            assert_only_warns(&build, &plain, "read from");
            assert_all_shared(&Machine::new(t, server.url()).build());
        }
    }
}

/// Each item in turn is replaced by the nearest in size of a similar command, which is whole.
fn an_item_under_another_name_is_not_used(t: &Scratch) {
    let plain = uncached(t, kernel(t));
    let [server, other] = [(); 2].map(|()| start(t, Kind::Nginx));
    Machine::new(t, server.url()).build();
    built(t, Machine::new(t, other.url()).kernel().arg(OTHER));
    let (items, others) = (server.items().unwrap(), other.items().unwrap());
    assert!(!items.is_empty());

    for (name, item) in &items {
        let (_, similar) = others.iter().min_by_key(|it| it.1.len().abs_diff(item.len())).unwrap();
        server.put(name, similar).unwrap();
        let command = Machine::new(t, server.url()).kernel();
        let build = built(t, command.env("OFFLOAD_CACHE_REMOTE_READ_ONLY", "1"));
        assert_only_warns(&build, &plain, "read from");
        server.put(name, item).unwrap();
    }
}

fn a_server_killed_during_a_build(t: &Scratch) {
    /// Some of the first two commands' requests, of about a dozen each.
    const ANSWERED: usize = 8;
    let objects = ["a.o", "b.o", "c.o", "d.o"];
    let compile = t.cc(format!("{BARE} --offload-arch=gfx90a -c kernel.hip")).quoted();
    let rules = format!("all: {}\n%.o:\n\t+@{compile} -Dfactor=$* -o $@\n", objects.join(" "));
    t.write("Makefile", &rules);
    let make = || t.run("make -j2 --always-make --no-builtin-rules");
    make().env("OFFLOAD_CACHE", "0").ok();
    let plain = objects.map(|object| t.read(object));

    for (kind, is_filled) in Kind::ALL.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let server = Arc::new(start(t, kind));
        if is_filled {
            Machine::new(t, server.url()).runs(make()).ok();
        }
        // The proxy's threads may outlive the case, and must not keep the server alive.
        let (victim, requests) = (Arc::downgrade(&server), AtomicUsize::new(0));
        let proxy = Proxy::start(&server, move |message| {
            if matches!(message, Message::Request(_))
                && requests.fetch_add(1, Ordering::SeqCst) == ANSWERED
            {
                victim.upgrade().unwrap().kill();
            }
        });
        let proxy = proxy.unwrap();
        objects.iter().for_each(|object| t.remove(object));
        assert_one_warning(&Machine::new(t, proxy.url()).runs(make()).ok().stderr, "");
        assert!(objects.map(|object| t.read(object)) == plain, "an object differs");
    }
}
