//! Stands before a server, to count its connections and to delay or spoil what it says.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;

use anyhow::Result;

use super::{Server, listen};

/// The first piece of what one side says when its turn comes. It waits until the hook returns.
pub enum Message<'a> {
    /// From the client.
    Request(&'a [u8]),
    /// From the server.
    Reply(&'a mut Vec<u8>),
}

type Hook = dyn Fn(Message<'_>) + Send + Sync;

/// It takes connections until it is dropped.
pub struct Proxy {
    url: String,
    address: SocketAddr,
    connections: Arc<AtomicUsize>,
    is_dropped: Arc<AtomicBool>,
}

impl Proxy {
    /// Each connection calls `hook` on threads of its own.
    pub fn start(
        server: &Server,
        hook: impl Fn(Message<'_>) + Send + Sync + 'static,
    ) -> Result<Self> {
        let (listener, upstream, hook) = (listen()?, server.address, Arc::new(hook));
        let address = listener.local_addr()?;
        let (connections, is_dropped) = Default::default();
        let proxy = Self { url: server.url_at(address), address, connections, is_dropped };
        let (connections, is_dropped) = (proxy.connections.clone(), proxy.is_dropped.clone());
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !is_dropped.load(SeqCst)) {
                connections.fetch_add(1, SeqCst);
                let hook = Arc::clone(&hook);
                // The client learns of a failure when its connection closes.
                thread::spawn(move || relay(&client, upstream, &*hook).ok());
            }
        });
        Ok(proxy)
    }

    /// The server's URL, by way of the proxy.
    pub fn url(&self) -> String {
        self.url.clone()
    }

    /// How many it has taken so far.
    pub fn connections(&self) -> usize {
        self.connections.load(SeqCst)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.is_dropped.store(true, SeqCst);
        // Wakes the thread that waits for a client.
        TcpStream::connect(self.address).ok();
    }
}

fn relay(client: &TcpStream, upstream: SocketAddr, hook: &Hook) -> io::Result<()> {
    let server = &TcpStream::connect(upstream)?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let awaits_reply = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            copy(client, server, |piece| {
                if !awaits_reply.swap(true, SeqCst) {
                    hook(Message::Request(piece));
                }
            })
        });
        copy(server, client, |piece| {
            if awaits_reply.swap(false, SeqCst) {
                hook(Message::Reply(piece));
            }
        })
    })
}

fn copy(mut from: &TcpStream, mut to: &TcpStream, edit: impl Fn(&mut Vec<u8>)) -> io::Result<()> {
    let mut buffer = vec![0; 1 << 16];
    while let Ok(size @ 1..) = from.read(&mut buffer) {
        let mut piece = buffer[..size].to_vec();
        edit(&mut piece);
        if to.write_all(&piece).is_err() {
            break;
        }
    }
    to.shutdown(Shutdown::Both)
}
