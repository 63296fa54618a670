//! The client of a shared cache server. A failure of the server never fails the build.
//!
//! Each request runs on a thread that can be abandoned, since some calls have no timeout.

mod grpc;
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
use crate::store::{FORMAT, is_intact};
use crate::{Digest, Settings, Store};

/// The total delay that a command accepts beyond the server's latency and the speed below.
const DELAY_BUDGET: Duration = Duration::from_millis(800);
const EXPECTED_BYTES_PER_SECOND: f64 = 5e6;

pub(crate) struct Remote {
    pub(crate) server: Arc<dyn Server>,
    store: Arc<Store>,
    latency: Duration,
    state: Mutex<State>,
}

struct State {
    health: Health,
    /// The part of the delay budget that is spent. Concurrent waits count once.
    delay: Duration,
    requested: HashSet<Digest>,
    uploads: Vec<Request<()>>,
}

struct Request<T> {
    reply: Receiver<Result<T, Failure>>,
    /// When a server of the expected speed will have answered.
    due: Instant,
}

impl Remote {
    pub(crate) fn new(address: &Address, settings: &Settings, store: Arc<Store>) -> Self {
        #[expect(deprecated, reason = "the other provider takes minutes to build")]
        rustls::crypto::ring::default_provider().install_default().ok();
        let server: Arc<dyn Server> = match &address.grpc {
            Some(endpoint) => Arc::new(reapi::Client::new(endpoint.clone())),
            None if address.is_redis() => Arc::new(redis::Redis::new(address)),
            None => Arc::new(http::Http::new(address)),
        };
        let health = Health::load(address, settings.is_remote_read_only, &store);
        let (delay, requested, uploads) = Default::default();
        let state = Mutex::new(State { health, delay, requested, uploads });
        Self { server, store, latency: settings.remote_latency, state }
    }

    /// Downloads and verifies an item of about `size` bytes. A command requests each item only
    /// once.
    pub(crate) fn fetch(&self, name: &Digest, size: u64) -> Option<Vec<u8>> {
        let mut state = self.state();
        if size > LARGEST_ITEM
            || !state.health.allows(Access::Read)
            || !state.requested.insert(*name)
        {
            return None;
        }
        drop(state);
        let on_server = name_on_server(name);
        let request = self.start(1, size, move |server| server.get(&on_server));
        let item = self.wait(request, &[Access::Read, Access::Write])??;
        if !is_intact(name, &item) {
            self.suspend_reads("it sent a damaged entry");
            return None;
        }
        Some(item)
    }

    /// Stops reading from a server that sent a bad item. Uploads continue, since they replace it.
    pub(crate) fn suspend_reads(&self, cause: &str) {
        self.state().health.fail(&[Access::Read], cause, &self.store);
    }

    /// Starts to send these items of the store, in order.
    pub(crate) fn send(&self, names: &[Digest]) {
        let items: Vec<(String, PathBuf)> =
            names.iter().map(|it| (name_on_server(it), self.store.path(it))).collect();
        let sizes =
            Vec::from_iter(items.iter().filter_map(|(_, path)| Some(path.metadata().ok()?.len())));
        if sizes.iter().any(|&size| size > LARGEST_ITEM)
            || !self.state().health.allows(Access::Write)
        {
            return;
        }
        let request = self.start(items.len() as u32, sizes.iter().sum(), move |server| {
            // An item that was trimmed locally in the meantime is not a failure of the server.
            let mut read =
                items.iter().map_while(|(name, path)| Some((name, fs::read(path).ok()?)));
            read.try_for_each(|(name, item)| server.put(name, &item))
        });
        self.state().uploads.push(request);
    }

    /// Waits for the uploads. Returns a warning for the user if the server failed.
    pub(crate) fn finish(&self) -> Option<String> {
        let uploads = mem::take(&mut self.state().uploads);
        for upload in uploads {
            if self.state().health.allows(Access::Write) {
                self.wait(upload, &[Access::Write]);
            }
        }
        self.state().health.warning.take()
    }

    fn start<T: Send + 'static>(
        &self,
        requests: u32,
        bytes: u64,
        work: impl FnOnce(&dyn Server) -> Result<T, Failure> + Send + 'static,
    ) -> Request<T> {
        let (server, (sender, reply)) = (Arc::clone(&self.server), mpsc::channel());
        // If the thread cannot start, the sender is dropped and the request fails.
        thread::Builder::new().spawn(move || sender.send(work(&*server)).ok()).ok();
        let transfer = Duration::from_secs_f64(bytes as f64 / EXPECTED_BYTES_PER_SECOND);
        let latency = self.latency * requests * self.server.round_trips();
        Request { reply, due: Instant::now() + latency + transfer }
    }

    /// Waits for the reply. A failure suspends the accesses in `affected`.
    fn wait<T>(&self, request: Request<T>, affected: &[Access]) -> Option<T> {
        let (delay, since) = (self.state().delay, request.due.max(Instant::now()));
        let deadline = since + DELAY_BUDGET.saturating_sub(delay);
        let reply = request.reply.recv_timeout(deadline.saturating_duration_since(Instant::now()));
        let mut state = self.state();
        state.delay = state.delay.max(delay + since.elapsed());
        let reply = reply.unwrap_or_else(|_| Err("it is too slow".into()));
        reply.inspect_err(|cause| state.health.fail(affected, &cause.to_string(), &self.store)).ok()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn name_on_server(name: &Digest) -> String {
    format!("offload-cc-v{FORMAT}-{}", blake3::Hash::from(*name))
}
