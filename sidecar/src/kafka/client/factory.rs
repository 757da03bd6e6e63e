//! Makes each of the sidecar's librdkafka clients, with the settings for its purpose.

use std::collections::BTreeMap;
use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::error::KafkaResult;
use weir_flow::internal::LEASE;
use weir_policy::internal::DeliveryPlan;

use super::context::{Context, Observer};
use super::credentials::Credentials;
use super::handle::Handle;
use super::native::Native;

// The user's properties that only some clients get.
const FOR_DEAD_LETTERS: &[&str] = &["compression.type", "message.max.bytes"];
const FOR_CONSUMERS: &[&str] = &["check.crcs", "isolation.level"];
const FOR_THE_MEMBER: &[&str] = &[
    "group.instance.id",
    "group.protocol",
    "partition.assignment.strategy",
];
const FOR_ANY_MEMBER: &[&str] = &[
    "heartbeat.interval.ms",
    "max.poll.interval.ms",
    "session.timeout.ms",
];

/// Azure's load balancers, among others, drop a connection silently after four idle minutes.
pub(super) const MAX_IDLE: Duration = Duration::from_mins(3);

/// What a client is for.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::kafka) enum Purpose {
    /// The member of the stage's consumer group. It commits, and reads no records.
    Member,
    /// It joins the group that stores a job's range for the sake of the lock, and wants no records.
    RangeMember,
    /// It asks about topics and offsets, and reads nothing.
    Metadata,
    /// It reads partitions that it assigns to itself, and the group's commits.
    Reader,
    LedgerReader,
    LedgerWriter,
    Admin,
    DeadLetters,
    /// It has no address, so it only loads its certificates and key.
    Offline,
}

/// All that clients are made from. If any of it changes they must be made anew.
#[derive(Clone, PartialEq)]
pub(crate) struct Clients {
    servers: String,
    group: String,
    properties: BTreeMap<String, String>,
    rebalance_timeout: Duration,
    credentials: Credentials,
}

impl Clients {
    pub(crate) fn new(
        delivery: &DeliveryPlan,
        longest_flight: Duration,
        credentials: &Credentials,
    ) -> Self {
        let mut properties = delivery.properties.clone();
        if credentials.servers().is_some() {
            // It would let DNS choose the name that the broker's certificate is checked against.
            properties.remove("client.dns.lookup");
        }
        let servers = credentials.servers().unwrap_or(&delivery.bootstrap_servers);
        Self {
            servers: servers.to_owned(),
            credentials: credentials.clone(),
            group: delivery.consumer_group.clone(),
            properties,
            // The group must wait for a handover, and that waits for the last deadline.
            rebalance_timeout: (longest_flight + Duration::from_secs(60))
                .clamp(Duration::from_secs(300), Duration::from_secs(24 * 3600)),
        }
    }

    /// Good only for [`Purpose::Offline`].
    pub(super) fn offline(credentials: &Credentials) -> Self {
        Self {
            servers: String::new(),
            group: String::new(),
            properties: BTreeMap::new(),
            rebalance_timeout: Duration::ZERO,
            credentials: credentials.clone(),
        }
    }

    pub(crate) fn servers(&self) -> &str {
        &self.servers
    }

    pub(crate) fn group(&self) -> &str {
        &self.group
    }

    pub(crate) fn credentials(&self) -> &Credentials {
        &self.credentials
    }

    /// One of the Pipeline's properties.
    pub(in crate::kafka) fn property(&self, name: &str) -> Option<&str> {
        self.properties.get(name).map(String::as_str)
    }

    /// The same, as if the Pipeline had this property.
    pub(in crate::kafka) fn with_property(mut self, name: &str, value: &str) -> Self {
        self.properties.insert(name.to_owned(), value.to_owned());
        self
    }

    /// One that is a time, unless it is unset or negative.
    pub(in crate::kafka) fn millis(&self, name: &str) -> Option<Duration> {
        self.property(name)?.parse().ok().map(Duration::from_millis)
    }

    pub(super) fn client_id(&self) -> &str {
        self.property("client.id").unwrap_or("weir")
    }

    /// The first and the longest pause before a broker is dialled again.
    pub(in crate::kafka) fn reconnect_backoff(&self) -> (Duration, Duration) {
        let first = self.millis("reconnect.backoff.ms");
        let first = first.unwrap_or(Duration::from_millis(100));
        // With librdkafka's 10 s, the flow would start that long after an outage has ended.
        let longest = self.millis("reconnect.backoff.max.ms");
        (first, longest.unwrap_or(first.max(Duration::from_secs(1))))
    }

    /// The same for another consumer group.
    pub(in crate::kafka) fn in_group(&self, group: &str) -> Self {
        Self {
            group: group.to_owned(),
            ..self.clone()
        }
    }

    /// Makes a client. It blocks, since OpenSSL may read the system's CAs from disk.
    pub(in crate::kafka) fn create<T, O>(
        &self,
        purpose: Purpose,
        observer: O,
    ) -> KafkaResult<Handle<T>>
    where
        T: FromClientConfigAndContext<Context<O>> + Native,
        O: Observer,
    {
        self.create_with(purpose, observer, |_| {})
    }

    /// Like [`Self::create`], for a client that `prepare` must change before it is shared.
    pub(in crate::kafka) fn create_with<T, O>(
        &self,
        purpose: Purpose,
        observer: O,
        prepare: impl FnOnce(&mut T),
    ) -> KafkaResult<Handle<T>>
    where
        T: FromClientConfigAndContext<Context<O>> + Native,
        O: Observer,
    {
        let mut client = self
            .config(purpose)
            .create_with_context(Context::new(observer))?;
        prepare(&mut client);
        Ok(Handle::new(client, &self.credentials))
    }

    fn config(&self, purpose: Purpose) -> ClientConfig {
        let (_, longest_backoff) = self.reconnect_backoff();
        let mut config = ClientConfig::new();
        config
            .set("bootstrap.servers", &self.servers)
            .set("client.id", self.client_id())
            .set("connections.max.idle.ms", MAX_IDLE.as_millis().to_string())
            .set(
                "reconnect.backoff.max.ms",
                longest_backoff.as_millis().to_string(),
            );
        // Observers read the warnings, whether or not the log shows them.
        if matches!(config.log_level, RDKafkaLogLevel::Error) {
            config.set_log_level(RDKafkaLogLevel::Warning);
        }
        self.set_defaults(purpose, &mut config);
        for (name, value) in &self.properties {
            if purpose.takes(name) {
                config.set(name, value);
            }
        }
        // After those, so that nothing in a Pipeline can undo them.
        for (name, value) in self.credentials.settings() {
            config.set(name, value);
        }
        set_requirements(purpose, &mut config);
        config
    }

    /// The settings that a Pipeline's properties may replace.
    fn set_defaults(&self, purpose: Purpose, config: &mut ClientConfig) {
        match purpose {
            Purpose::Member => {
                let rebalance_timeout = self.rebalance_timeout.as_millis().to_string();
                config
                    .set("group.id", &self.group)
                    .set("max.poll.interval.ms", rebalance_timeout)
                    .set("enable.auto.commit", "false")
                    // Added partitions are found by this refresh.
                    .set("topic.metadata.refresh.interval.ms", "10000");
            }
            Purpose::RangeMember => {
                config
                    .set("group.id", &self.group)
                    .set("enable.auto.commit", "false")
                    .set("heartbeat.interval.ms", "1000")
                    .set("queued.min.messages", "1");
            }
            Purpose::Reader | Purpose::LedgerReader => {
                config
                    // librdkafka assigns partitions only with a group. This client never joins it.
                    .set("group.id", &self.group)
                    .set("enable.auto.commit", "false")
                    .set("auto.offset.reset", "earliest")
                    .set("queued.min.messages", "1000")
                    .set("queued.max.messages.kbytes", "1024")
                    .set("fetch.queue.backoff.ms", "10")
                    .set("fetch.error.backoff.ms", "50");
            }
            Purpose::DeadLetters => {
                config
                    .set("enable.idempotence", "true")
                    // The Java client's choice of partition for a key.
                    .set("partitioner", "murmur2_random")
                    // Leaves the limit to the broker, which took the record once already.
                    .set("message.max.bytes", "1000000000")
                    .set("batch.size", "262144")
                    // The record may have fitted its own topic only compressed. Every client reads gzip.
                    .set("compression.type", "gzip")
                    // The engine retries, and a handover should not wait for long.
                    .set("message.timeout.ms", "10000");
            }
            Purpose::LedgerWriter => {
                // Keeps the claims in order, with several on their way.
                config.set("enable.idempotence", "true");
            }
            Purpose::Metadata | Purpose::Admin | Purpose::Offline => {}
        }
    }
}

/// The settings that nothing may replace.
fn set_requirements(purpose: Purpose, config: &mut ClientConfig) {
    match purpose {
        Purpose::LedgerReader => {
            // Somebody's open transaction must not hold the claims up.
            config.set("isolation.level", "read_uncommitted");
            // Each claim then costs two fetches, and not three.
            config.set("fetch.wait.max.ms", "750");
        }
        Purpose::LedgerWriter => {
            config
                .set("linger.ms", "0")
                .set("message.timeout.ms", LEASE.as_millis().to_string())
                .set("queue.buffering.max.messages", "1000")
                // A deleted topic must come back with the right settings, not the broker's defaults.
                .set("allow.auto.create.topics", "false");
        }
        Purpose::Offline => {
            config.remove("bootstrap.servers");
        }
        _ => {}
    }
}

impl Purpose {
    /// Whether its client gets this one of the user's properties.
    fn takes(self, property: &str) -> bool {
        if FOR_DEAD_LETTERS.contains(&property) {
            self == Self::DeadLetters
        } else if FOR_CONSUMERS.contains(&property) {
            !matches!(self, Self::LedgerWriter | Self::Admin | Self::DeadLetters)
        } else if FOR_THE_MEMBER.contains(&property) {
            self == Self::Member
        } else if FOR_ANY_MEMBER.contains(&property) {
            matches!(self, Self::Member | Self::RangeMember)
        } else {
            true
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What each client gets for `name`, if a Pipeline says `value`.
    fn chosen(name: &str, value: &str, purposes: &[Purpose]) -> Vec<Option<String>> {
        let mut clients = Clients::offline(&Credentials::default());
        clients.properties.insert(name.into(), value.into());
        let get = |&purpose| clients.config(purpose).get(name).map(str::to_owned);
        purposes.iter().map(get).collect()
    }

    #[test]
    fn a_property_replaces_a_default_and_reaches_only_the_clients_that_it_is_for() {
        use Purpose::{DeadLetters, LedgerWriter, Member, RangeMember, Reader};
        for (name, value, gets_it, does_not) in [
            ("compression.type", "zstd", DeadLetters, LedgerWriter),
            ("check.crcs", "true", Reader, DeadLetters),
            (
                "partition.assignment.strategy",
                "range",
                Member,
                RangeMember,
            ),
            ("heartbeat.interval.ms", "2000", RangeMember, Reader),
        ] {
            let expected = [Some(value.to_owned()), None];
            assert_eq!(chosen(name, value, &[gets_it, does_not]), expected);
        }
    }

    #[test]
    fn clients_close_an_idle_connection_before_a_load_balancer_drops_it() {
        use Purpose::{DeadLetters, LedgerWriter, Member, Metadata, Reader};
        let clients = Clients::offline(&Credentials::default());
        for purpose in [DeadLetters, LedgerWriter, Member, Metadata, Reader] {
            let config = clients.config(purpose);
            let millis = config.get("connections.max.idle.ms").unwrap();
            assert!((1..240_000).contains(&millis.parse::<u32>().unwrap()));
        }
    }

    #[test]
    fn no_property_lets_a_transaction_hold_the_ledger_up() {
        let purposes = [Purpose::Member, Purpose::LedgerReader];
        let expected = ["read_committed", "read_uncommitted"].map(|level| Some(level.to_owned()));
        assert_eq!(
            chosen("isolation.level", "read_committed", &purposes),
            expected
        );
    }
}
