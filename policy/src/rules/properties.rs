//! The librdkafka settings that a Pipeline may choose, and the values that librdkafka takes.
//!
//! This is an allow-list because other settings run commands (`sasl.kerberos.kinit.cmd`), load
//! code (`plugin.library.paths`), or would break the sidecar's promises about commits and memory.
//! Ranges and defaults are from CONFIGURATION.md of librdkafka 2.16.

use std::collections::BTreeMap;

use super::syntax::Syntax;
use crate::problem::{FieldPath, Findings, closest, quoted};

enum Values {
    Text,
    Integer(i32, i32),
    OneOf(&'static [&'static str]),
}

use Values::{Integer, OneOf, Text};

const BOOLEAN: Values = OneOf(&["true", "false"]);
const HOUR: i32 = 3_600_000;

const ALLOWED: &[(&str, Values)] = &[
    ("broker.address.family", OneOf(&["any", "v4", "v6"])),
    ("check.crcs", BOOLEAN),
    (
        "client.dns.lookup",
        OneOf(&[
            "use_all_dns_ips",
            "resolve_canonical_bootstrap_servers_only",
        ]),
    ),
    ("client.id", Text),
    ("client.rack", Text),
    (
        "compression.type",
        OneOf(&["none", "gzip", "snappy", "lz4", "zstd"]),
    ),
    ("connections.max.idle.ms", Integer(0, i32::MAX)),
    ("group.protocol", OneOf(&["classic", "consumer"])),
    ("heartbeat.interval.ms", Integer(1, HOUR)),
    (
        "isolation.level",
        OneOf(&["read_committed", "read_uncommitted"]),
    ),
    ("max.poll.interval.ms", Integer(1, 24 * HOUR)),
    ("message.max.bytes", Integer(1_000, 1_000_000_000)),
    ("metadata.max.age.ms", Integer(1, 24 * HOUR)),
    (
        // librdkafka refuses a list that mixes the cooperative strategy with the eager ones.
        "partition.assignment.strategy",
        OneOf(&[
            "cooperative-sticky",
            "range",
            "roundrobin",
            "range,roundrobin",
            "roundrobin,range",
        ]),
    ),
    ("reconnect.backoff.max.ms", Integer(0, HOUR)),
    ("reconnect.backoff.ms", Integer(0, HOUR)),
    ("session.timeout.ms", Integer(1, HOUR)),
    (
        "socket.connection.setup.timeout.ms",
        Integer(1_000, i32::MAX),
    ),
    ("socket.keepalive.enable", BOOLEAN),
    ("socket.timeout.ms", Integer(10, 300_000)),
    ("topic.metadata.refresh.interval.ms", Integer(-1, HOUR)),
];

/// Settings for TLS and SASL, which whoever may edit a Pipeline must neither see nor change.
const SECRET_PREFIXES: [&str; 4] = ["enable.ssl.", "sasl.", "security.", "ssl."];

pub(crate) const USE_A_SECRET: &str = "TLS and SASL settings go in a Secret that the pod names in the annotation weir.dev/kafka-secret";

/// With `group.protocol=consumer` the broker decides these.
const CLASSIC_ONLY: [&str; 3] = [
    "heartbeat.interval.ms",
    "partition.assignment.strategy",
    "session.timeout.ms",
];

/// These reach only the producer of dead letters.
pub(crate) const FOR_DEAD_LETTERS: [&str; 2] = ["compression.type", "message.max.bytes"];

/// These reach only the member of the consumer group.
pub(crate) const FOR_MEMBERS: [&str; 5] = [
    "group.protocol",
    "heartbeat.interval.ms",
    "max.poll.interval.ms",
    "partition.assignment.strategy",
    "session.timeout.ms",
];

/// A numeric setting and its default.
type Setting = (&'static str, i32);

const HEARTBEAT: Setting = ("heartbeat.interval.ms", 3_000);
const SESSION: Setting = ("session.timeout.ms", 45_000);
const MAX_POLL: Setting = ("max.poll.interval.ms", 300_000);
const BACKOFF: Setting = ("reconnect.backoff.ms", 100);
const MAX_BACKOFF: Setting = ("reconnect.backoff.max.ms", 10_000);

pub(crate) fn names() -> Vec<&'static str> {
    ALLOWED.iter().map(|(name, _)| *name).collect()
}

pub(crate) fn check(
    properties: &BTreeMap<String, String>,
    path: &FieldPath,
    findings: &mut Findings,
) {
    let is_classic = properties
        .get("group.protocol")
        .is_none_or(|protocol| protocol != "consumer");
    for (name, value) in properties {
        if let Err(error) = check_one(name, value, is_classic) {
            findings.error(path.key(name), error.to_string());
        }
    }

    let value = |(name, default): Setting| match properties.get(name) {
        Some(written) => integer(written),
        None => Some(default),
    };
    let mut require =
        |lower: Setting, relation: &str, higher: Setting, holds: fn(&i32, &i32) -> bool| {
            let (low, _) = lower;
            let (high, _) = higher;
            if let (Some(small), Some(large)) = (value(lower), value(higher))
                && !holds(&small, &large)
            {
                let written = if properties.contains_key(low) {
                    low
                } else {
                    high
                };
                let message = format!(
                    "{low} ({small}) must be {relation} {high} ({large}); change one of them"
                );
                findings.error(path.key(written), message);
            }
        };
    require(BACKOFF, "at most", MAX_BACKOFF, i32::le);
    if is_classic {
        require(SESSION, "at most", MAX_POLL, i32::le);
        // librdkafka takes this one, and is then thrown out of the group between heartbeats.
        require(HEARTBEAT, "below", SESSION, i32::lt);
    }
}

#[derive(Debug, thiserror::Error)]
enum PropertyError {
    #[error("is not allowed; {USE_A_SECRET}")]
    Secret,
    #[error("is not allowed; use one of {}", names().join(", "))]
    Unknown,
    #[error("is not allowed (did you mean {0}?); use one of {names}", names = names().join(", "))]
    Misspelt(&'static str),
    #[error("is the broker's to decide when group.protocol is consumer; remove it")]
    ClassicOnly,
    #[error("{requirement}; found {}", quoted(found))]
    Value { requirement: String, found: String },
}

fn check_one(name: &str, value: &str, is_classic: bool) -> Result<(), PropertyError> {
    let Some((_, values)) = ALLOWED.iter().find(|(allowed, _)| *allowed == name) else {
        if SECRET_PREFIXES
            .iter()
            .any(|prefix| name.starts_with(prefix))
        {
            return Err(PropertyError::Secret);
        }
        return Err(closest(name, &names()).map_or(PropertyError::Unknown, PropertyError::Misspelt));
    };
    if !is_classic && CLASSIC_ONLY.contains(&name) {
        return Err(PropertyError::ClassicOnly);
    }
    let requirement = match *values {
        Text if !Syntax::Group.accepts(value) => Syntax::Group.requirement(),
        Integer(min, max) if !integer(value).is_some_and(|n| (min..=max).contains(&n)) => {
            format!("must be a whole number from {min} to {max}")
        }
        OneOf(choices) if !choices.contains(&value) => format!("must be one of {choices:?}"),
        _ => return Ok(()),
    };
    Err(PropertyError::Value {
        requirement,
        found: value.to_owned(),
    })
}

/// Plain decimal only: librdkafka would read `010` as 8, and `10s` as 10.
fn integer(text: &str) -> Option<i32> {
    text.parse().ok().filter(|n: &i32| n.to_string() == text)
}
