//! Creates the ledger's topic, with as much of what it should have as the broker allows.
//!
//! It makes the call itself, since rdkafka's drops the broker's reason for a refusal.

use std::time::Duration;

use crate::kafka::calls::explain;
use crate::kafka::client::{CallError, Clients, Connection, Connector, TlsError};
use crate::wire::calls::{Address, CreateTopic};
use crate::wire::codes;

/// Hosted brokers refuse a setting with all three.
const OF_A_SETTING: [i16; 3] = [
    codes::INVALID_CONFIG,
    codes::INVALID_REQUEST,
    codes::POLICY_VIOLATION,
];

/// Retention deletes only whole segments.
const SEGMENT_MS: &str = "600000";

#[derive(Debug, thiserror::Error)]
pub(crate) enum CreateError {
    #[error("{}: {reason:?}", explain(*.code))]
    Refused { code: i16, reason: String },
    #[error("no broker is the controller")]
    NoController,
    #[error(transparent)]
    Call(#[from] CallError),
    #[error(transparent)]
    Tls(#[from] TlsError),
}

/// What the topic gets, where that is less than Weir asked for.
#[derive(Debug, thiserror::Error)]
#[error("less than Weir asked for ({refusal}): {replicas} and the settings {settings:?}")]
pub(crate) struct Shortfall {
    replicas: String,
    settings: Vec<String>,
    refusal: CreateError,
}

impl Shortfall {
    fn new(call: &CreateTopic<'_>, refusal: CreateError) -> Self {
        let settings = call.settings.iter();
        Self {
            replicas: match call.replicas {
                Some(count) => format!("a replication factor of {count}"),
                None => "the broker's replication factor".to_owned(),
            },
            settings: Vec::from_iter(settings.map(|(name, value)| format!("{name}={value}"))),
            refusal,
        }
    }
}

/// What a new topic should be like.
pub(super) struct Wanted<'a> {
    pub(super) name: &'a str,
    /// `None` for the broker's default.
    pub(super) replicas: Option<usize>,
    pub(super) retention: Duration,
    pub(super) is_dry_run: bool,
}

pub(super) async fn create(
    clients: &Clients,
    brokers: &[Address],
    wanted: &Wanted<'_>,
) -> Result<Option<Shortfall>, CreateError> {
    let retention = wanted.retention.as_millis().to_string();
    // The last can be spared most easily.
    let settings = [
        ("cleanup.policy", "delete"),
        ("message.timestamp.type", "LogAppendTime"),
        ("retention.ms", &retention),
        ("segment.ms", SEGMENT_MS),
    ];
    let mut call = CreateTopic {
        name: wanted.name,
        replicas: wanted.replicas.and_then(|count| count.try_into().ok()),
        settings: &settings,
        is_dry_run: wanted.is_dry_run,
    };
    let mut last_refusal = None;
    loop {
        let (code, reason) = ask_controller(clients, brokers, &call).await?;
        if code == 0 || code == codes::TOPIC_ALREADY_EXISTS {
            break;
        }
        let refusal = CreateError::Refused { code, reason };
        let Some(lesser) = lesser(call, code) else {
            return Err(refusal);
        };
        call = lesser;
        last_refusal = Some(refusal);
    }
    Ok(last_refusal.map(|refusal| Shortfall::new(&call, refusal)))
}

/// What to try after a refusal.
fn lesser(call: CreateTopic<'_>, code: i16) -> Option<CreateTopic<'_>> {
    let (replicas, settings) = match (call.replicas, call.settings) {
        // Some broker is away.
        (Some(count @ 2..), settings) if code == codes::INVALID_REPLICATION_FACTOR => {
            (Some(count - 1), settings)
        }
        (replicas, [others @ .., _]) if OF_A_SETTING.contains(&code) => (replicas, others),
        (Some(_), []) if OF_A_SETTING.contains(&code) => (None, call.settings),
        _ => return None,
    };
    Some(CreateTopic {
        replicas,
        settings,
        ..call
    })
}

/// With KRaft any broker passes the call on.
async fn ask_controller(
    clients: &Clients,
    brokers: &[Address],
    call: &CreateTopic<'_>,
) -> Result<(i16, String), CreateError> {
    let connector = Connector::new(clients)?;
    let mut error = CreateError::NoController;
    for address in brokers {
        let ask = async {
            Connection::open(&connector, address)
                .await?
                .call(call)
                .await
        };
        match ask.await {
            Ok((codes::NOT_CONTROLLER, _)) => {}
            Ok(answer) => return Ok(answer),
            Err(failure) => error = failure.into(),
        }
    }
    Err(error)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tries(code: i16) -> Vec<(Option<i16>, usize)> {
        let first = CreateTopic {
            name: "ledger",
            replicas: Some(3),
            settings: &[("a", "1"), ("b", "2")],
            is_dry_run: false,
        };
        let calls = std::iter::successors(Some(first), |&call| lesser(call, code));
        calls
            .map(|call| (call.replicas, call.settings.len()))
            .collect()
    }

    #[test]
    fn it_gives_up_only_what_the_refusal_can_be_about() {
        assert_eq!(
            tries(44),
            [(Some(3), 2), (Some(3), 1), (Some(3), 0), (None, 0)]
        );
        assert_eq!(tries(38), [(Some(3), 2), (Some(2), 2), (Some(1), 2)]);
        assert_eq!(tries(29), [(Some(3), 2)]);
    }
}
