//! An Apache Kafka of three brokers that the tests share.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex};

use kafka_protocol::messages::alter_partition_reassignments_request::{
    ReassignablePartition, ReassignableTopic,
};
use kafka_protocol::messages::elect_leaders_request::TopicPartitions;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::metadata_response::MetadataResponsePartition;
use kafka_protocol::messages::{
    AlterPartitionReassignmentsRequest, BrokerId, ElectLeadersRequest, MetadataRequest,
    MetadataResponse, TopicName,
};

use crate::kafka::{Kafka, Topic, unique};
use crate::net::free_port;
use crate::secured::Secret;
use crate::wait::until;
use crate::wire::Connection;

// The kinds of election.
const PREFERRED: i8 = 0;
const UNCLEAN: i8 = 1;

/// Brokers 1 to 3, of which the first is also the controller.
pub struct ThreeBrokers {
    /// Where each listens.
    pub ports: [u16; 3],
    secure_ports: [u16; 3],
    folder: PathBuf,
    /// It ends the brokers when this process's end of its input closes.
    script: Mutex<Child>,
}

impl ThreeBrokers {
    /// Those of this test process, started on first use.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<ThreeBrokers> = LazyLock::new(ThreeBrokers::start);
        &SHARED
    }

    fn start() -> Self {
        let [ports, secure_ports] = [(); 2].map(|()| [(); 3].map(|()| free_port()));
        let folder = std::env::temp_dir().join(unique("weir-three-brokers"));
        let mut command = Command::new(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/../scripts/kafka/three.sh"
        ));
        command.arg(&folder);
        command
            .arg(free_port().to_string())
            .args(ports.iter().chain(&secure_ports).map(u16::to_string));
        let script = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn();
        let script = Mutex::new(script.expect("three.sh to start"));
        let brokers = Self {
            ports,
            secure_ports,
            folder,
            script,
        };
        brokers.await_all();
        brokers
    }

    /// A client of them.
    pub fn kafka(&self) -> Kafka {
        Kafka::at(self.ports.map(|port| format!("127.0.0.1:{port}")).join(","))
    }

    /// A new topic whose partition `n` is on broker `n + 1`.
    pub fn topic(&self) -> Topic {
        let topic = self.kafka().topic(3);
        (0..3).for_each(|partition| self.move_leader(&topic, partition, partition + 1));
        topic
    }

    /// What a sidecar needs to reach them over TLS and SASL.
    pub fn secret(&self) -> Secret {
        let servers = self.secure_ports.map(|port| format!("127.0.0.1:{port}"));
        let ca = std::fs::read_to_string(self.folder.join("ca.crt"));
        Secret::new(&[
            ("bootstrap.servers", servers.join(",")),
            ("ca.crt", ca.expect("the brokers' certificate")),
            ("sasl.mechanism", "SCRAM-SHA-512".into()),
            ("sasl.username", "alice".into()),
            ("sasl.password", "alice-password".into()),
        ])
    }

    /// Moves a partition to a broker, and waits until every broker knows of that.
    pub fn move_leader(&self, topic: &Topic, partition: i32, to: i32) {
        self.place(topic, partition, &[to]);
    }

    /// Puts a partition on these brokers, and waits until all are in sync and the first leads.
    pub fn place(&self, topic: &Topic, partition: i32, replicas: &[i32]) {
        let name = TopicName(topic.name.clone().into());
        let replicas = Vec::from_iter(replicas.iter().copied().map(BrokerId));
        let moved = ReassignablePartition::default()
            .with_partition_index(partition)
            .with_replicas(Some(replicas.clone()));
        let moved = ReassignableTopic::default()
            .with_name(name)
            .with_partitions(vec![moved]);
        let request = AlterPartitionReassignmentsRequest::default().with_topics(vec![moved]);
        until("the move to begin", || {
            let response = self
                .connect(1)
                .and_then(|mut broker| broker.call(&request, 0));
            response.is_ok_and(|all| {
                (all.responses.iter()).any(|topic| topic.partitions[0].error_code == 0)
            })
        });
        self.await_partition(topic, partition, &[1, 2, 3], |now| {
            now.replica_nodes == replicas && now.isr_nodes.len() == replicas.len()
        });
        self.elect(topic, partition, PREFERRED, replicas[0].0, &[1, 2, 3]);
    }

    /// Has a partition lose what `write` adds to it, by an unclean election. It ends up on brokers 3
    /// and 2, and both have restarted. It disturbs every test that runs.
    pub fn truncate(&self, topic: &Topic, partition: i32, write: impl FnOnce()) {
        self.place(topic, partition, &[2, 3]);
        self.end("stop", 3);
        self.await_partition(topic, partition, &[1, 2], |now| now.isr_nodes.len() == 1);
        write();
        self.end("kill", 2);
        self.tell("start", 3);
        self.elect(topic, partition, UNCLEAN, 3, &[1, 3]);
        self.tell("start", 2);
        self.await_all();
    }

    /// Shuts broker 2 or 3 down, and waits until it is back. It disturbs every test that runs.
    pub fn restart(&self, id: usize) {
        self.without(id, || {});
    }

    /// The same, and does something while it is away.
    pub fn without(&self, id: usize, meanwhile: impl FnOnce()) {
        self.end("stop", id);
        meanwhile();
        self.tell("start", id);
        self.await_all();
    }

    /// What a broker has written so far, to its disk and its clients.
    pub fn bytes_written(&self, id: usize) -> u64 {
        let pid = std::fs::read_to_string(self.pid_file(id)).expect("the broker to be up");
        let counters = std::fs::read_to_string(format!("/proc/{}/io", pid.trim()));
        let counters = counters.expect("its counters, on Linux");
        let written = counters
            .lines()
            .find_map(|line| line.strip_prefix("wchar: "));
        written
            .and_then(|bytes| bytes.parse().ok())
            .expect("a number")
    }

    fn tell(&self, command: &str, id: usize) {
        let mut script = self.script.lock().expect("no panic while writing");
        writeln!(script.stdin.as_mut().expect("a pipe"), "{command} {id}")
            .expect("three.sh to run");
    }

    fn end(&self, command: &str, id: usize) {
        self.tell(command, id);
        until("the broker to go", || !self.pid_file(id).exists());
    }

    fn pid_file(&self, id: usize) -> PathBuf {
        self.folder.join(format!("{id}.pid"))
    }

    /// Calls elections until the brokers that are `up` know `leader` to have won.
    fn elect(&self, topic: &Topic, partition: i32, kind: i8, leader: i32, up: &[usize]) {
        let partitions = TopicPartitions::default()
            .with_topic(TopicName(topic.name.clone().into()))
            .with_partitions(vec![partition]);
        let request = ElectLeadersRequest::default()
            .with_election_type(kind)
            .with_topic_partitions(Some(vec![partitions]));
        self.await_partition(topic, partition, up, |now| {
            let has_won = now.leader_id.0 == leader;
            if !has_won {
                // It fails for as long as that broker cannot win.
                let _ = self
                    .connect(1)
                    .and_then(|mut broker| broker.call(&request, 1));
            }
            has_won
        });
    }

    fn await_partition(
        &self,
        topic: &Topic,
        partition: i32,
        up: &[usize],
        test: impl Fn(&MetadataResponsePartition) -> bool,
    ) {
        let name = TopicName(topic.name.clone().into());
        self.await_metadata(
            vec![MetadataRequestTopic::default().with_name(Some(name))],
            up,
            |metadata| {
                let mut partitions = metadata.topics[0].partitions.iter();
                partitions.any(|each| each.partition_index == partition && test(each))
            },
        );
    }

    fn await_all(&self) {
        self.await_metadata(Vec::new(), &[1, 2, 3], |metadata| {
            metadata.brokers.len() == 3
        });
    }

    fn await_metadata(
        &self,
        topics: Vec<MetadataRequestTopic>,
        up: &[usize],
        test: impl Fn(&MetadataResponse) -> bool,
    ) {
        let request = MetadataRequest::default().with_topics(Some(topics));
        for &id in up {
            until("the brokers to agree", || {
                (self.connect(id).and_then(|mut it| it.call(&request, 9))).is_ok_and(|it| test(&it))
            });
        }
    }

    fn connect(&self, id: usize) -> std::io::Result<Connection> {
        Connection::to(&format!("127.0.0.1:{}", self.ports[id - 1]))
    }
}
