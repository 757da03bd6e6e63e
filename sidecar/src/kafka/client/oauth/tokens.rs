//! Keeps a token fresh for as long as anything may log in with it.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::watch;
use tracing::instrument::WithSubscriber;
use tracing::subscriber::NoSubscriber;
use tracing::{debug, info, warn};
use weir_flow::internal::doubled;

use super::error::TokenError;
use super::extensions::Extensions;
use super::source::Source;
use super::token::Token;
use crate::random::random_id;

const MIN_PAUSE: Duration = Duration::from_millis(500);
const MAX_PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(10);
const MAX_PAUSE: Duration = Duration::from_secs(3600);

/// The first token is asked for when something first needs it. Two are equal if they ask alike.
pub(in crate::kafka) struct Tokens {
    source: Source,
    extensions: Extensions,
    listeners: Listeners,
    /// The thread that renews ends when this is dropped.
    latest: OnceLock<watch::Receiver<Latest>>,
}

type Listeners = Arc<Mutex<BTreeMap<u64, Box<dyn Fn(&Token) + Send>>>>;

#[derive(Default)]
struct Latest {
    /// It stays through failures, since it may still be valid.
    token: Option<Token>,
    /// Why the last renewal failed, if it did.
    error: Option<TokenError>,
}

/// Once this is dropped, so is its listener.
pub(in crate::kafka) struct Subscription {
    listeners: Listeners,
    id: u64,
}

impl Tokens {
    pub(in crate::kafka) fn new(source: Source, extensions: Extensions) -> Self {
        Self {
            source,
            extensions,
            listeners: Listeners::default(),
            latest: OnceLock::new(),
        }
    }

    pub(in crate::kafka) fn extensions(&self) -> &Extensions {
        &self.extensions
    }

    /// A token that is valid. It waits only for the first answer of the source.
    pub(in crate::kafka) async fn current(&self) -> Result<Token, TokenError> {
        let mut receiver = self.latest().clone();
        let latest = receiver.wait_for(|latest| latest.token.is_some() || latest.error.is_some());
        let latest = latest
            .await
            .map_err(|error| TokenError::Start(error.to_string()))?;
        let token = latest
            .token
            .as_ref()
            .filter(|token| token.expires_at() > Timestamp::now());
        token
            .cloned()
            .ok_or_else(|| latest.error.clone().unwrap_or(TokenError::Expired))
    }

    /// Why the last renewal failed, if it did.
    pub(in crate::kafka) fn error(&self) -> Option<TokenError> {
        self.latest().borrow().error.clone()
    }

    /// Gives `listener` the present token, if there is one, and then each new one.
    pub(in crate::kafka) fn subscribe(
        &self,
        listener: impl Fn(&Token) + Send + 'static,
    ) -> Subscription {
        let mut listeners = self.listeners.lock();
        if let Some(token) = &self.latest().borrow().token {
            listener(token);
        }
        let id = random_id();
        listeners.insert(id, Box::new(listener));
        Subscription {
            listeners: self.listeners.clone(),
            id,
        }
    }

    fn latest(&self) -> &watch::Receiver<Latest> {
        self.latest.get_or_init(|| {
            let (sender, receiver) = watch::channel(Latest::default());
            let (source, listeners) = (self.source.clone(), self.listeners.clone());
            std::thread::spawn(move || run(&source, &sender, &listeners));
            receiver
        })
    }
}

impl PartialEq for Tokens {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source && self.extensions == other.extensions
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.listeners.lock().remove(&self.id);
    }
}

fn run(source: &Source, latest: &watch::Sender<Latest>, listeners: &Listeners) {
    match tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
    {
        Ok(runtime) => runtime.block_on(async {
            tokio::select! {
                () = renew(source, latest, listeners) => {}
                () = latest.closed() => {}
            }
        }),
        Err(error) => {
            latest.send_modify(|latest| latest.error = Some(TokenError::Start(error.to_string())))
        }
    }
}

async fn renew(source: &Source, latest: &watch::Sender<Latest>, listeners: &Listeners) {
    let mut failures = 0_u32;
    loop {
        // The libraries' logs may quote an answer, and so a token.
        let pause = match source
            .fetch()
            .with_subscriber(NoSubscriber::default())
            .await
        {
            Ok(token) => {
                let expires_at = token.expires_at();
                if std::mem::take(&mut failures) > 0 {
                    info!(%expires_at, "got a token for Kafka again");
                } else {
                    debug!(%expires_at, "got a token for Kafka");
                }
                let listeners = listeners.lock();
                listeners.values().for_each(|listener| listener(&token));
                latest.send_replace(Latest {
                    token: Some(token),
                    error: None,
                });
                pause_after_success(
                    Timestamp::now()
                        .duration_until(expires_at)
                        .try_into()
                        .unwrap_or_default(),
                )
            }
            Err(error) => {
                if latest.borrow().error.as_ref() != Some(&error) {
                    warn!(%error, "cannot get a new token for Kafka");
                }
                latest.send_modify(|latest| latest.error = Some(error));
                failures = failures.saturating_add(1);
                pause_after_failure(failures)
            }
        };
        tokio::time::sleep(pause).await;
    }
}

/// Half of a token's life is left for an outage of the issuer. A source that gives the same token
/// until shortly before its end, as the kubelet and GKE do, is asked more and more often.
fn pause_after_success(life_left: Duration) -> Duration {
    (life_left / 2).clamp(MIN_PAUSE, MAX_PAUSE)
}

fn pause_after_failure(failures: u32) -> Duration {
    doubled(MIN_PAUSE, failures - 1, MAX_PAUSE_AFTER_FAILURE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_that_the_kubelet_replaces_at_four_fifths_is_read_before_the_old_one_ends() {
        for life in [600, 3600, 86_400].map(Duration::from_secs) {
            let mut age = Duration::ZERO;
            let mut reads = 0;
            while age < life * 4 / 5 {
                age += pause_after_success(life - age);
                reads += 1;
            }
            assert!(
                age < life * 9 / 10 && reads <= 20,
                "{life:?}: {age:?}, {reads}"
            );
        }
    }

    #[test]
    fn a_failing_issuer_is_asked_less_and_less_often_but_never_given_up() {
        let pauses =
            [1, 2, 3, 6, u32::MAX].map(|failures| pause_after_failure(failures).as_millis());
        assert_eq!(pauses, [500, 1000, 2000, 10_000, 10_000]);
    }
}
