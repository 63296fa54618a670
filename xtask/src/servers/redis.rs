//! `redis-server`, which keeps its items in memory only.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::{CERTIFICATE, KEY, Options, PID, Server};
use crate::process::read;

pub(super) fn command(programs: &Path, address: SocketAddr, options: Options) -> Command {
    let (host, port) = (address.ip(), address.port());
    let mut settings = vec![format!("--bind {host} --pidfile {PID}")];
    settings.push(match options.has_tls {
        true => format!(
            "--port 0 --tls-port {port} --tls-auth-clients no \
             --tls-cert-file {CERTIFICATE} --tls-key-file {KEY}"
        ),
        false => format!("--port {port}"),
    });
    settings.extend(options.is_full.then(|| "--maxmemory 1".into()));
    settings.extend(options.password.map(|password| match options.user {
        Some(user) => format!("--user default off --user {user} on >{password} ~* +get +set"),
        None => format!("--requirepass {password}"),
    }));
    let mut command = Command::new(programs.join("redis-server"));
    command.args(["--save", ""]).args(settings.join(" ").split(' '));
    command
}

pub(super) fn items(server: &Server) -> Result<Vec<(String, Vec<u8>)>> {
    let item = |name: &str| {
        let mut reply = client(server).args(["get", name]).output()?;
        ensure!(reply.status.success() && reply.stdout.pop() == Some(b'\n'), "cannot get {name}");
        Ok((name.to_owned(), reply.stdout))
    };
    read(client(server).arg("--scan"))?.lines().map(item).collect()
}

pub(super) fn put(server: &Server, name: &str, contents: &[u8]) -> Result<()> {
    let file = server.directory.path().join("item");
    fs::write(&file, contents)?;
    read(client(server).args(["-x", "set", name]).stdin(File::open(file)?)).map(drop)
}

fn client(server: &Server) -> Command {
    let mut client = Command::new(server.programs.join("redis-cli"));
    client.args(["-e", "--raw", "-u", &server.url()]);
    client
}
