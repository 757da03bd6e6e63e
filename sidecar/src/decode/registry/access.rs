//! Which registry is asked, and with what login.
//!
//! Whoever may edit a Pipeline must not be able to send the Secret's login to a host of their choice.
//! Where hosts are listed, they cannot make the sidecar call any other at all.

use hyper::Uri;

use super::error::RegistryError;
use crate::https::has_bare_authority;
use crate::kafka::{RegistryKeys, RegistryLogin};

const OF_THE_SECRET: &str = "schema.registry.url in the Kafka Secret";
const OF_THE_PIPELINE: &str = "kafka.schemaRegistryUrl";

/// The hosts that a Pipeline may name as its schema registry.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct AllowedHosts {
    /// The only hosts that kafka.schemaRegistryUrl may name, as host or host:port with commas between.
    /// Unset, it may name any, which then gets no login
    #[arg(long, env = "WEIR_SCHEMA_REGISTRY_HOSTS", value_name = "HOSTS")]
    schema_registry_hosts: Option<String>,
}

/// All that a [`Registry`](super::Registry) is made from. A change needs a new session.
#[derive(Clone, PartialEq)]
pub(crate) struct RegistrySetup {
    /// The Pipeline's.
    pub(crate) url: Option<String>,
    pub(crate) keys: RegistryKeys,
}

pub(super) struct Access {
    /// Of one registry, and at least one.
    pub(super) addresses: Vec<Address>,
    pub(super) login: RegistryLogin,
    /// Whether the Secret has a login that may not go there.
    pub(super) withholds_login: bool,
}

pub(super) struct Address {
    /// Without a slash at its end.
    base: String,
    host: String,
    port: u16,
}

impl Access {
    pub(super) fn choose(
        setup: &RegistrySetup,
        hosts: &AllowedHosts,
    ) -> Result<Self, RegistryError> {
        let (urls, login) = setup.keys.read()?;
        if !urls.is_empty() {
            let addresses = urls.iter().map(|url| Address::parse(url));
            let addresses = addresses.collect::<Option<_>>();
            return Ok(Self {
                addresses: addresses.ok_or(RegistryError::Url(OF_THE_SECRET))?,
                login,
                withholds_login: false,
            });
        }
        let url = setup.url.as_ref().ok_or(RegistryError::Missing)?;
        let address = Address::parse(url).ok_or(RegistryError::Url(OF_THE_PIPELINE))?;
        let withholds_login = match &hosts.schema_registry_hosts {
            Some(list) if address.is_in(list) => false,
            Some(_) => return Err(RegistryError::NotAllowed(address.name())),
            None => login.proves_identity(),
        };
        Ok(Self {
            addresses: vec![address],
            login: if withholds_login {
                login.anonymous()
            } else {
                login
            },
            withholds_login,
        })
    }
}

impl Address {
    fn parse(url: &str) -> Option<Self> {
        let uri: Uri = url.parse().ok()?;
        let usual_port = match uri.scheme_str()? {
            "http" => 80,
            "https" => 443,
            _ => return None,
        };
        let (host, port) = (uri.host()?, uri.port_u16().unwrap_or(usual_port));
        (has_bare_authority(&uri) && !url.contains(['?', '#'])).then(|| Self {
            base: url.trim_end_matches('/').to_owned(),
            host: host.to_owned(),
            port,
        })
    }

    pub(super) fn url_of(&self, path: &str) -> String {
        format!("{}{path}", self.base)
    }

    /// What messages call it.
    pub(super) fn name(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }

    fn is_in(&self, list: &str) -> bool {
        let name = self.name();
        let mut entries = list.split(',').map(str::trim);
        entries.any(|entry| {
            entry.eq_ignore_ascii_case(&self.host) || entry.eq_ignore_ascii_case(&name)
        })
    }
}
