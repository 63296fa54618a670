//! TLS and credentials.

use xtask::servers::{Kind, Message, Options, Proxy};

use super::{
    Machine, assert_all_shared, assert_none_shared, assert_only_warns, built, kernel, start_with,
    uncached,
};
use crate::harness::{Cmd, Scratch, assert_has, assert_lacks, cases};

cases! {
    tls_needs_a_trusted_certificate: [LLVM_19, SERVERS];
    a_user_and_a_password: [LLVM_19, SERVERS];
    a_password_alone: [LLVM_19, SERVERS];
    a_server_that_quotes_the_password: [LLVM_19, SERVERS];
    a_bad_url_is_refused_and_not_quoted: [LLVM_19];
}

const USER: &str = "the-farm";
const PASSWORD: &str = "sesame@right";
const WRONG_PASSWORD: &str = "sesame@wrong";

/// Parts of those, and the start of what HTTP's basic scheme makes of them.
const SECRETS: [&str; 3] = [USER, "sesame", "dGhlLWZhcm06"];

fn tls_needs_a_trusted_certificate(t: &Scratch) {
    let plain = uncached(t, kernel(t));
    let options = Options { has_tls: true, ..Options::default() };
    let servers = Kind::ALL.map(|kind| start_with(t, kind, options));
    for (server, stranger) in servers.iter().zip(servers.iter().rev()) {
        let trusting = |certificate| {
            built(t, Machine::new(t, server.url()).kernel().env("SSL_CERT_FILE", certificate))
        };
        trusting(server.certificate()).assert_same(&plain);
        assert_all_shared(&trusting(server.certificate()));

        let refused = trusting(stranger.certificate());
        assert_none_shared(&refused);
        assert_only_warns(&refused, &plain, "read from");
        assert_has(&refused.messages, &["certificate"]);
    }
}

fn a_user_and_a_password(t: &Scratch) {
    check_credentials(t, Some(USER));
}

fn a_password_alone(t: &Scratch) {
    check_credentials(t, None);
}

fn check_credentials(t: &Scratch, user: Option<&'static str>) {
    let plain = uncached(t, kernel(t));
    for kind in Kind::ALL {
        let options = Options { user, password: Some(PASSWORD), ..Options::default() };
        let server = start_with(t, kind, options);
        let user = user.unwrap_or_default();
        let in_url = |password: &str| {
            let start = format!("://{user}:{}@", password.replace('@', "%40"));
            Machine::new(t, server.url().replace("://", &start)).kernel()
        };
        let in_variables = |password: &str| {
            let command = Machine::new(t, server.url()).kernel();
            let command = command.env("OFFLOAD_CACHE_REMOTE_USER", user);
            command.env("OFFLOAD_CACHE_REMOTE_PASSWORD", password)
        };

        assert_lacks(&logged(t, in_url(PASSWORD)), &["warning"]);
        assert_has(&logged(t, in_variables(PASSWORD)), &["hit, shared"]);
        assert_has(&logged(t, in_url(WRONG_PASSWORD)), &["warning: cannot read from"]);
        let refused = built(t, in_variables(WRONG_PASSWORD));
        assert_none_shared(&refused);
        assert_only_warns(&refused, &plain, "read from");
        assert_lacks(&refused.messages, &SECRETS);
    }
}

/// All that the command can be made to say, none of which may be a secret.
#[track_caller]
fn logged(t: &Scratch, command: Cmd) -> String {
    let command = command.args("-v --offload-explain --offload-trace=trace.json");
    let output = command.env("OFFLOAD_LOG", "trace").ok();
    let said = [output.stdout, output.stderr, t.text("trace.json")].concat();
    assert_lacks(&said, &SECRETS);
    said
}

fn a_server_that_quotes_the_password(t: &Scratch) {
    let options = Options { password: Some(PASSWORD), ..Options::default() };
    let server = start_with(t, Kind::Redis, options);
    let proxy = Proxy::start(&server, |message| match message {
        Message::Reply(reply) if !reply.starts_with(b"+OK") => {
            *reply = format!("-ERR no access with {PASSWORD}\r\n").into();
        }
        _ => {}
    });
    let proxy = proxy.unwrap();
    let command = Machine::new(t, proxy.url()).kernel().args("-o unit.o");
    let said = logged(t, command.env("OFFLOAD_CACHE_REMOTE_PASSWORD", PASSWORD));
    assert_has(&said, &["no access with ***"]);
}

fn a_bad_url_is_refused_and_not_quoted(t: &Scratch) {
    for url in ["ftp://the-farm:sesame@127.0.0.1", "the-farm sesame"] {
        let stderr = Machine::new(t, url).kernel().fails().stderr;
        assert_has(&stderr, &["offload-cc: error: ", "OFFLOAD_CACHE_REMOTE"]);
        assert_lacks(&stderr, &SECRETS);
    }
}
