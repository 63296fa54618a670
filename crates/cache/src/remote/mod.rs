//! A team's server, which holds the same items as the store and may fail in any way.
//!
//! Each request runs on a thread that can be abandoned, since not every wait has a timeout.

mod health;
mod http;
mod redis;
pub(crate) mod server;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{fs, mem, thread};

use self::health::{Access, Health};
use self::server::{Failure, LARGEST_ITEM, Server};
use crate::address::Address;
use crate::store::{FORMAT, is_whole};
use crate::{Digest, Store};

/// How much time a command may lose to a server that is slower than the two figures below.
const PATIENCE: Duration = Duration::from_millis(800);
const FAIR_LATENCY: Duration = Duration::from_millis(50);
const FAIR_BYTES_PER_SECOND: f64 = 5e6;

pub(crate) struct Remote {
    pub(crate) server: Arc<dyn Server>,
    state: Mutex<State>,
}

struct State {
    health: Health,
    /// Requests that wait side by side lose the same time, so this is the most along any chain.
    lost: Duration,
    asked: HashSet<Digest>,
    uploads: Vec<Request<()>>,
}

struct Request<T> {
    reply: Receiver<Result<T, Failure>>,
    /// When a fair server will have answered.
    due: Instant,
}

impl Remote {
    pub(crate) fn new(address: &Address, is_read_only: bool, store: &Store) -> Self {
        #[expect(deprecated, reason = "the other provider takes minutes to build")]
        rustls::crypto::ring::default_provider().install_default().ok();
        let server: Arc<dyn Server> = match address.is_redis() {
            true => Arc::new(redis::Redis::new(address)),
            false => Arc::new(http::Http::new(address)),
        };
        let health = Health::recall(address, is_read_only, store);
        let (lost, asked, uploads) = Default::default();
        Self { server, state: Mutex::new(State { health, lost, asked, uploads }) }
    }

    /// The item of that name, verified, which is expected to have `size` bytes. A command asks for
    /// each once.
    pub(crate) fn fetch(&self, name: &Digest, size: u64, store: &Store) -> Option<Vec<u8>> {
        let mut state = self.state();
        if size > LARGEST_ITEM || !state.health.allows(Access::Read) || !state.asked.insert(*name) {
            return None;
        }
        drop(state);
        let on_server = name_on_server(name);
        let request = self.start(1, size, move |server| server.get(&on_server));
        let item = self.wait(request, &[Access::Read, Access::Write], store)??;
        if !is_whole(name, &item) {
            self.distrust("it sent a damaged entry", store);
            return None;
        }
        Some(item)
    }

    /// Stops reading from a server that holds something bad. Writing goes on, since that mends it.
    pub(crate) fn distrust(&self, cause: &str, store: &Store) {
        self.state().health.fail(&[Access::Read], cause, store);
    }

    /// Starts to send these items of the store, in order.
    pub(crate) fn send(&self, names: &[Digest], store: &Store) {
        let items: Vec<(String, PathBuf)> =
            names.iter().map(|it| (name_on_server(it), store.path(it))).collect();
        let sizes =
            Vec::from_iter(items.iter().filter_map(|(_, path)| Some(path.metadata().ok()?.len())));
        if sizes.iter().any(|&size| size > LARGEST_ITEM)
            || !self.state().health.allows(Access::Write)
        {
            return;
        }
        let request = self.start(items.len() as u32, sizes.iter().sum(), move |server| {
            // An item that has been trimmed meanwhile is no fault of the server's.
            let mut read =
                items.iter().map_while(|(name, path)| Some((name, fs::read(path).ok()?)));
            read.try_for_each(|(name, item)| server.put(name, &item))
        });
        self.state().uploads.push(request);
    }

    /// Waits for what is being sent. Returns what the user should hear about the server.
    pub(crate) fn finish(&self, store: &Store) -> Option<String> {
        let uploads = mem::take(&mut self.state().uploads);
        for upload in uploads {
            if self.state().health.allows(Access::Write) {
                self.wait(upload, &[Access::Write], store);
            }
        }
        self.state().health.warning.take()
    }

    fn start<T: Send + 'static>(
        &self,
        round_trips: u32,
        bytes: u64,
        work: impl FnOnce(&dyn Server) -> Result<T, Failure> + Send + 'static,
    ) -> Request<T> {
        let (server, (sender, reply)) = (Arc::clone(&self.server), mpsc::channel());
        // If there is no thread to be had, the reply fails.
        thread::Builder::new().spawn(move || sender.send(work(&*server)).ok()).ok();
        let transfer = Duration::from_secs_f64(bytes as f64 / FAIR_BYTES_PER_SECOND);
        Request { reply, due: Instant::now() + FAIR_LATENCY * round_trips + transfer }
    }

    /// A failure ends the kinds of access that are `at_stake`.
    fn wait<T>(&self, request: Request<T>, at_stake: &[Access], store: &Store) -> Option<T> {
        let (lost, since) = (self.state().lost, request.due.max(Instant::now()));
        let deadline = since + PATIENCE.saturating_sub(lost);
        let reply = request.reply.recv_timeout(deadline.saturating_duration_since(Instant::now()));
        let mut state = self.state();
        state.lost = state.lost.max(lost + since.elapsed());
        let reply = reply.unwrap_or_else(|_| Err("it is too slow".into()));
        reply.inspect_err(|cause| state.health.fail(at_stake, &cause.to_string(), store)).ok()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn name_on_server(name: &Digest) -> String {
    format!("offload-cc-v{FORMAT}-{}", blake3::Hash::from(*name))
}
