//! Keeps the webhooks' certificate and the API server's trust in it in step.
//!
//! Every replica does this, leader or not, since it is not ready before. Each write holds only if
//! nothing has changed since the read, so replicas cannot undo each other.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::stream::{self, BoxStream, StreamExt};
use hyper::Uri;
use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingWebhookConfiguration,
};
use k8s_openapi::api::core::v1::Secret;
use kube::core::{ApiResource, DynamicObject};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, Resource};
use parking_lot::RwLock;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tracing::{info, warn};

use super::certificate::{self, Choice};
use super::settings::Webhooks;
use crate::cluster::write;
use crate::metrics::Metrics;

const RETRY: Duration = Duration::from_secs(5);
/// A sleep does not notice the wall clock being set, or the machine being suspended.
const MAX_SLEEP: Duration = Duration::from_hours(1);
const STEP_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("{0}; `helm upgrade` restores what is missing")]
    Api(#[from] kube::Error),
    #[error("cannot use the Secret: {0}")]
    Secret(#[from] certificate::Error),
    #[error("the API server took more than {STEP_TIMEOUT:?}")]
    Timeout,
}

/// The last good certificate.
#[derive(Debug, Default)]
pub(crate) struct Served(RwLock<Option<Arc<CertifiedKey>>>);

impl Served {
    pub(crate) fn is_set(&self) -> bool {
        self.get().is_some()
    }

    fn set(&self, key: Arc<CertifiedKey>) {
        *self.0.write() = Some(key);
    }

    fn get(&self) -> Option<Arc<CertifiedKey>> {
        self.0.read().clone()
    }
}

impl ResolvesServerCert for Served {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.get()
    }
}

struct Updater {
    settings: Webhooks,
    secrets: Api<Secret>,
    configurations: [Api<DynamicObject>; 2],
}

/// Never returns.
pub(crate) async fn keep_up_to_date(
    client: Client,
    settings: Webhooks,
    served: Arc<Served>,
    metrics: Arc<Metrics>,
) {
    let kinds = [
        ApiResource::erase::<MutatingWebhookConfiguration>(&()),
        ApiResource::erase::<ValidatingWebhookConfiguration>(&()),
    ];
    let updater = Updater {
        configurations: kinds.map(|kind| Api::all_with(client.clone(), &kind)),
        secrets: Api::default_namespaced(client),
        settings,
    };
    let secret = &updater.settings.certificate_secret;
    let configurations = updater.configurations.iter();
    let watches = configurations.map(|api| changes(api, &updater.settings.webhook_configuration));
    let mut changes = stream::select_all(watches.chain([changes(&updater.secrets, secret)]));
    loop {
        let outcome = tokio::time::timeout(STEP_TIMEOUT, updater.step()).await;
        let wait = match outcome.unwrap_or(Err(Error::Timeout)) {
            Ok(Choice { serve, until, .. }) => {
                metrics.set_certificate_expiry(serve.expires);
                served.set(serve.key);
                until.duration_since(SystemTime::now()).unwrap_or_default()
            }
            // The watch reports the write that was quicker.
            Err(Error::Api(kube::Error::Api(status))) if status.is_conflict() => RETRY,
            Err(error) => {
                warn!(%error, secret, "cannot update the webhooks' certificate, and will try again");
                RETRY
            }
        };
        let _ = tokio::time::timeout(wait.min(MAX_SLEEP), changes.next()).await;
    }
}

impl Updater {
    async fn step(&self) -> Result<Choice, Error> {
        // Read before the Secret, so that a bundle is never replaced by one from an older Secret.
        let mut configurations = Vec::new();
        for api in &self.configurations {
            configurations.push(api.get(&self.settings.webhook_configuration).await?);
        }
        let hosts: BTreeSet<_> = configurations
            .iter()
            .flat_map(webhooks)
            .filter_map(host)
            .collect();
        let mut secret = self.secrets.get(&self.settings.certificate_secret).await?;

        let mut data = secret.data.take().unwrap_or_default();
        let now = SystemTime::now();
        let choice = match self.settings.certificate_lifetime {
            None => certificate::provided(&data, &hosts, now)?,
            Some(lifetime) => {
                if let Some(change) = certificate::renewal(&data, &hosts, lifetime, now)? {
                    let written = write::secret(&self.secrets, &secret, change).await?;
                    data = written.data.unwrap_or_default();
                    info!("made a certificate for the webhooks");
                }
                certificate::own(&data, &hosts, lifetime, now)?
            }
        };

        let bundle = json!(ByteString(choice.trust.clone()));
        for (api, current) in self.configurations.iter().zip(&configurations) {
            if webhooks(current).any(|webhook| webhook["clientConfig"]["caBundle"] != bundle) {
                write::ca_bundle(api, current, webhooks(current), &bundle).await?;
            }
        }
        Ok(choice)
    }
}

fn changes<K>(api: &Api<K>, name: &str) -> BoxStream<'static, ()>
where
    K: Resource + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let config = watcher::Config::default().fields(&format!("metadata.name={name}"));
    let events = watcher(api.clone(), config).default_backoff();
    events.touched_objects().map(drop).boxed()
}

fn webhooks(configuration: &DynamicObject) -> impl Iterator<Item = &Value> {
    configuration.data["webhooks"]
        .as_array()
        .into_iter()
        .flatten()
}

/// The name that the API server expects in the certificate.
fn host(webhook: &Value) -> Option<String> {
    let url = &webhook["clientConfig"]["url"];
    let service = &webhook["clientConfig"]["service"];
    match url.as_str() {
        Some(url) => Some(
            url.parse::<Uri>()
                .ok()?
                .host()?
                .trim_matches(['[', ']'])
                .to_owned(),
        ),
        None => Some(format!(
            "{}.{}.svc",
            service["name"].as_str()?,
            service["namespace"].as_str()?
        )),
    }
}
