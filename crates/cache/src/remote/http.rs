//! A server that takes GET and PUT.

use std::env;
use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Proxy, RequestBuilder};

use super::server::{Failure, LARGEST_ITEM, Server};
use crate::address::Address;
use crate::store::check_size;

pub(super) struct Http {
    agent: Agent,
    base: String,
    authorization: Option<String>,
}

impl Http {
    pub(super) fn new(address: &Address) -> Self {
        let agent = Agent::config_builder()
            .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
            .proxy(proxy_for(address.url.scheme()))
            .http_status_as_error(false)
            .max_redirects(0)
            .max_idle_connections_per_host(10)
            .build();
        let authorization = match (&address.user, &address.password) {
            (Some(user), password) => {
                let pair = format!("{user}:{}", password.as_deref().unwrap_or_default());
                Some(format!("Basic {}", BASE64_STANDARD.encode(pair)))
            }
            (None, token) => token.as_ref().map(|token| format!("Bearer {token}")),
        };
        let base = address.url.as_str().trim_end_matches('/').into();
        Self { agent: agent.into(), base, authorization }
    }

    fn authorized<B>(&self, request: RequestBuilder<B>) -> RequestBuilder<B> {
        self.authorization
            .iter()
            .fold(request, |request, value| request.header("Authorization", value))
    }
}

/// Each scheme has its own variable, as with curl. The library's default takes any of them for both.
fn proxy_for(scheme: &str) -> Option<Proxy> {
    let variable = |name: &str| {
        let spellings = [name.to_owned(), name.to_uppercase()];
        spellings.into_iter().find_map(|it| env::var(it).ok().filter(|value| !value.is_empty()))
    };
    let named = variable(&format!("{scheme}_proxy")).or_else(|| variable("all_proxy"))?;
    let named = Proxy::new(&named).ok()?;
    let mut proxy = Proxy::builder(named.protocol()).host(named.host()).port(named.port());
    proxy = named.username().into_iter().fold(proxy, |proxy, it| proxy.username(it));
    proxy = named.password().into_iter().fold(proxy, |proxy, it| proxy.password(it));
    let exempt = variable("no_proxy").unwrap_or_default();
    exempt.split(',').fold(proxy, |proxy, host| proxy.no_proxy(host.trim())).build().ok()
}

impl Server for Http {
    fn get(&self, name: &str) -> Result<Option<Vec<u8>>, Failure> {
        let mut reply = self.authorized(self.agent.get(format!("{}/{name}", self.base))).call()?;
        // The connection can be used again only once the body has been read.
        let mut body = Vec::new();
        reply.body_mut().as_reader().take(LARGEST_ITEM + 1).read_to_end(&mut body)?;
        check_size(body.len() as u64, LARGEST_ITEM)?;
        match reply.status().as_u16() {
            200 => Ok(Some(body)),
            404 => Ok(None),
            // So S3 says that a key is missing, to a client that may not list the keys.
            403 if String::from_utf8_lossy(&body).contains("<Code>AccessDenied</Code>") => Ok(None),
            _ => Err(format!("it answered {}", reply.status()).into()),
        }
    }

    fn put(&self, name: &str, item: &[u8]) -> Result<(), Failure> {
        let reply = self.authorized(self.agent.put(format!("{}/{name}", self.base))).send(item)?;
        let status = reply.status();
        if status.is_success() { Ok(()) } else { Err(format!("it answered {status}").into()) }
    }
}
