//! The replicas of the chaos run, and what befalls them.

use std::ops::Range;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use weir_policy::internal::status::SeekState;
use weir_tests::kafka::Topic;
use weir_tests::net::free_port;
use weir_tests::process::{Process, Signal, binary};
use weir_tests::secured::Secret;
use weir_tests::sidecar::{Sidecar, Stage};
use weir_tests::three::ThreeBrokers;
use weir_tests::wait::until;

use crate::traffic::{IMPORTER, PARTITIONS};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fault {
    KillSidecar,
    FreezeSidecar,
    KillWorker,
    FreezeWorker,
    RestartBroker,
    MoveLeaders,
    TruncateLog,
    ScaleUp,
    ScaleDown,
    EditPolicy,
}

pub(crate) const FAULTS: [Fault; 10] = [
    Fault::KillSidecar,
    Fault::FreezeSidecar,
    Fault::KillWorker,
    Fault::FreezeWorker,
    Fault::RestartBroker,
    Fault::MoveLeaders,
    Fault::TruncateLog,
    Fault::ScaleUp,
    Fault::ScaleDown,
    Fault::EditPolicy,
];

/// The partition that loses records.
const TRUNCATED: i32 = 0;

/// How a run starts.
pub(crate) struct Setup {
    pub(crate) seed: u64,
    /// What caps, rates and batch sizes are multiplied by.
    pub(crate) scale: u32,
    pub(crate) has_tenants: bool,
    /// If set, one record in so many fails twice, and waits as a long retry.
    pub(crate) fails_one_in: Option<u64>,
}

struct Replica {
    is_released: bool,
    stage: Stage,
    sidecar: Sidecar,
    worker: Process,
    port: u16,
}

pub(crate) struct Fleet {
    pub(crate) random: fastrand::Rng,
    brokers: &'static ThreeBrokers,
    topic: Topic,
    /// Each sidecar that starts has an even chance of using TLS and SASL.
    secret: Secret,
    /// If so, each also has an even chance of having no disk, and so of reading parked records again.
    has_tenants: bool,
    scale: u32,
    fails_one_in: Option<u64>,
    /// While it is set, a sidecar that starts is this program unless another already is.
    released: Option<PathBuf>,
    released_batches: usize,
    /// Once it is replicated, its leader moves too.
    offsets: Option<Topic>,
    seeks: u32,
    /// What a new replica starts from.
    stage: Stage,
    replicas: Vec<Replica>,
    /// Its own events, and the logs of the workers that have gone, as JSON lines.
    log: String,
}

impl Fleet {
    pub(crate) fn start(brokers: &'static ThreeBrokers, topic: &Topic, setup: &Setup) -> Self {
        let &Setup {
            seed,
            scale,
            has_tenants,
            fails_one_in,
        } = setup;
        let mut policy = json!({
            "messageTimeout": "4s",
            "kafka": {"properties": {"session.timeout.ms": "5000"}},
            "retry": {"maxBackoff": "1s"},
            "batch": {"size": 20 * scale},
        });
        if has_tenants {
            policy["tenants"] = json!({"by": "header.tenant"});
        }
        if fails_one_in.is_some() {
            // Above a minute, attempts and due times go into the commits.
            policy["retry"] = json!({"backoff": "3s", "maxBackoff": "2m"});
        }
        let mut fleet = Self {
            random: fastrand::Rng::with_seed(seed),
            stage: Stage::new(topic, free_port(), policy),
            replicas: Vec::new(),
            log: String::new(),
            scale,
            fails_one_in,
            released: None,
            released_batches: 0,
            offsets: None,
            seeks: 0,
            topic: topic.with_producer(&[]),
            secret: brokers.secret(),
            has_tenants,
            brokers,
        };
        fleet.set_cap(400, json!({}));
        (0..4).for_each(|_| fleet.add_replica());
        fleet.await_flow();
        fleet
    }

    pub(crate) fn group(&self) -> &str {
        &self.stage.group
    }

    /// Puts the group's commits on all three brokers, under a coordinator that faults will hit.
    pub(crate) fn replicate_offsets(&mut self) {
        let offsets = self.brokers.kafka().existing_topic("__consumer_offsets");
        self.brokers.place(&offsets, 0, &[2, 3, 1]);
        self.offsets = Some(offsets);
    }

    /// Has one replica be the first release's sidecar from now on.
    pub(crate) fn mix_in(&mut self, released: PathBuf) {
        self.released = Some(released);
        self.add_replica();
        self.await_flow();
    }

    /// Replaces that one, and only then takes up tenants and `filter`, which it would refuse.
    pub(crate) fn upgrade(&mut self, filter: Value) {
        self.note(json!({"event": "begins", "kind": "Upgrade"}));
        self.released = None;
        let index = self.replicas.iter().position(|it| it.is_released);
        self.remove(index.expect("a released sidecar"));
        println!(
            "the released sidecar delivered {} batches",
            self.released_batches
        );
        assert!(self.released_batches > 0);
        self.has_tenants = true;
        let revisions = self.edit(&json!({"tenants": {"by": "header.tenant"}, "filter": filter}));
        for (replica, revision) in self.replicas.iter().zip(revisions) {
            replica.sidecar.await_revision(&revision);
        }
    }

    /// Goes back to `to`, since when `values` have been produced.
    pub(crate) fn seek(&mut self, to: Timestamp, values: Range<usize>) {
        self.note(json!({"event": "begins", "kind": "Seek"}));
        self.seeks += 1;
        let (serial, not_after) = (self.seeks, Timestamp::now() + Duration::from_hours(1));
        self.note(json!({"event": "seek", "first": values.start, "end": values.end}));
        let [to, not_after] = [to, not_after].map(|time| format!("{time:.3}"));
        self.edit(&json!({"seek": {"serial": serial, "to": to, "notAfter": not_after}}));
        until("the seek to be applied", || {
            let seek = self.replicas[0].sidecar.whole_status().seek;
            seek.is_some_and(|it| it.serial == serial && it.state == SeekState::Applied)
        });
        self.note(json!({"event": "fault", "kind": "Seek"}));
    }

    pub(crate) fn suffer(&mut self, fault: Fault) {
        self.note(json!({"event": "begins", "kind": format!("{fault:?}")}));
        let victim = self.random.usize(..self.replicas.len());
        match fault {
            Fault::KillSidecar => {
                self.replicas[victim].sidecar.process.signal(Signal::KILL);
                assert_never_rewound(&self.replicas[victim].sidecar);
                self.pause(0..2_000);
                let flags = self.flags();
                let replica = &self.replicas[victim];
                self.replicas[victim].sidecar =
                    self.sidecar(&replica.stage, replica.is_released, &flags);
            }
            Fault::KillWorker => {
                self.kill_worker(victim);
                self.pause(0..2_000);
                self.replicas[victim].worker = self.worker(self.replicas[victim].port);
            }
            // Some last longer than the deadline and the session.
            Fault::FreezeSidecar => self.freeze(|it| &it.sidecar.process, victim),
            Fault::FreezeWorker => self.freeze(|it| &it.worker, victim),
            Fault::RestartBroker => self.brokers.restart(self.random.usize(2..=3)),
            Fault::MoveLeaders => {
                (0..3).for_each(|_| self.move_leader());
                if let Some(offsets) = &self.offsets {
                    let coordinator = self.random.i32(2..=3);
                    self.brokers
                        .place(offsets, 0, &[coordinator, 5 - coordinator, 1]);
                }
            }
            Fault::TruncateLog => self.truncate_log(),
            Fault::ScaleUp => (0..2).for_each(|_| self.add_replica()),
            Fault::ScaleDown => (0..2).for_each(|_| self.remove_replica()),
            Fault::EditPolicy => {
                let size = self
                    .random
                    .choice([10, 20, 50].map(|size| size * self.scale));
                let sharing = self.random.choice(["Lag", "LiveFirst"]);
                let rate = self.scale * self.random.u32(2_000..8_000);
                let mut more =
                    json!({"batch": {"size": size}, "sharing": sharing, "rate": {"max": rate}});
                if self.has_tenants {
                    more["tenants"] = json!({"overrides": [self.importers_override()]});
                }
                let cap = 100 * self.random.u32(2..=5);
                self.set_cap(cap, more);
            }
        }
        self.note(json!({"event": "fault", "kind": format!("{fault:?}")}));
        // Often too short to recover in, so that faults overlap.
        self.pause(500..5_000);
    }

    /// Lets the backlog go as fast as it can.
    pub(crate) fn lift_limits(&mut self) {
        let mut unlimited = json!({"rate": null, "batch": {"size": 100 * self.scale}});
        if self.has_tenants {
            unlimited["tenants"] = json!({"overrides": null});
        }
        self.set_cap(5_000, unlimited);
    }

    pub(crate) fn log(mut self) -> String {
        while !self.replicas.is_empty() {
            self.remove(0);
        }
        self.log
    }

    /// A replica that joins late may find the backlog gone, so not each need have delivered.
    fn await_flow(&self) {
        until(
            "every replica to have partitions, and one to deliver",
            || {
                (self.replicas.iter()).all(|it| !it.sidecar.status().flow.partitions.is_empty())
                    && (self.replicas.iter()).any(|it| it.worker.log().contains("done"))
            },
        );
    }

    fn set_cap(&mut self, unscaled: u32, mut more: Value) {
        let (cap, resume) = (unscaled * self.scale, (unscaled - 50) * self.scale);
        self.note(json!({"event": "cap", "cap": cap}));
        more["flowControl"] = json!({"maxInFlight": cap, "resumeThreshold": resume});
        self.edit(&more);
    }

    /// Returns each replica's revision.
    fn edit(&mut self, patch: &Value) -> Vec<String> {
        self.stage.edit(patch.clone());
        (self
            .replicas
            .iter_mut()
            .map(|it| it.stage.edit(patch.clone())))
        .collect()
    }

    fn move_leader(&mut self) {
        let mut replicas = [1, 2, 3];
        self.random.shuffle(&mut replicas);
        let partition = self.random.i32(0..PARTITIONS as i32);
        self.brokers.place(&self.topic, partition, &replicas);
    }

    /// Kafka loses some records that the checker does not count, and gives their offsets to the next ones.
    fn truncate_log(&mut self) {
        self.brokers.truncate(&self.topic, TRUNCATED, || {
            self.topic.produce(
                TRUNCATED,
                (0..200).map(|key| (format!("lost-{key}"), "uncounted")),
            );
            std::thread::sleep(Duration::from_millis(self.random.u64(1_000..4_000)));
        });
        self.brokers.place(&self.topic, TRUNCATED, &[3, 2, 1]);
    }

    fn importers_override(&mut self) -> Value {
        match self.random.u8(..4) {
            0 => json!({"name": IMPORTER, "suspend": true}),
            1 => json!({"name": IMPORTER, "rate": 1_000 * self.scale}),
            2 => json!({"name": IMPORTER, "maxInFlight": 100 * self.scale}),
            _ => json!({"name": IMPORTER, "weight": 50}),
        }
    }

    /// Those of the next sidecar.
    fn flags(&mut self) -> Vec<String> {
        let mut flags = Vec::new();
        if self.random.bool() {
            flags.push(format!("--kafka-secret={}", self.secret.path().display()));
        }
        if self.has_tenants && self.random.bool() {
            flags.push("--hold-disk-mib=0".to_owned());
        }
        flags
    }

    fn add_replica(&mut self) {
        let port = free_port();
        let stage = self.stage.twin(json!({"http": {"port": port}}));
        let is_released = self.released.is_some() && !self.replicas.iter().any(|it| it.is_released);
        let (worker, flags) = (self.worker(port), self.flags());
        let sidecar = self.sidecar(&stage, is_released, &flags);
        // Until then it would not drain on a signal.
        sidecar.get("/healthz");
        self.replicas.push(Replica {
            is_released,
            stage,
            sidecar,
            worker,
            port,
        });
    }

    fn sidecar(&self, stage: &Stage, is_released: bool, flags: &[String]) -> Sidecar {
        match self.released.as_ref().filter(|_| is_released) {
            // It knows neither that Secret's keys nor the other flag.
            Some(program) => Sidecar::spawn(
                Command::new(program)
                    .arg("--policy")
                    .arg(stage.policy_path()),
            ),
            None => stage.start_with(&Vec::from_iter(flags.iter().map(String::as_str))),
        }
    }

    /// The released one stays.
    fn remove_replica(&mut self) {
        let others = (0..self.replicas.len()).filter(|&index| !self.replicas[index].is_released);
        let others = Vec::from_iter(others);
        let index = others[self.random.usize(..others.len())];
        self.remove(index);
    }

    fn remove(&mut self, index: usize) {
        let sidecar = &mut self.replicas[index].sidecar;
        sidecar.get("/healthz");
        sidecar.process.signal(Signal::TERM);
        assert!(sidecar.process.wait().success());
        assert_never_rewound(sidecar);
        self.kill_worker(index);
        self.replicas.remove(index);
    }

    fn worker(&mut self, port: u16) -> Process {
        let mut command = Command::new(binary("weir-test-recorder"));
        command.args([port.to_string(), self.random.u64(..).to_string()]);
        Process::spawn(command.args(self.fails_one_in.map(|it| it.to_string())))
    }

    fn kill_worker(&mut self, index: usize) {
        self.note(json!({"event": "killed", "worker": self.replicas[index].worker.id()}));
        let worker = &mut self.replicas[index].worker;
        worker.signal(Signal::KILL);
        worker.wait();
        let log = worker.log();
        if self.replicas[index].is_released {
            self.released_batches += log.matches("done").count();
        }
        // A kill can cut the write of a long line. That batch was never worked on.
        self.log += &log[..log.rfind('\n').map_or(0, |end| end + 1)];
    }

    fn freeze(&mut self, process: fn(&Replica) -> &Process, victim: usize) {
        process(&self.replicas[victim]).signal(Signal::STOP);
        self.pause(1_000..8_000);
        process(&self.replicas[victim]).signal(Signal::CONT);
    }

    fn note(&mut self, mut event: Value) {
        event["at"] = json!(Timestamp::now().as_microsecond());
        self.log += &format!("{event}\n");
    }

    fn pause(&mut self, millis: Range<u64>) {
        std::thread::sleep(Duration::from_millis(self.random.u64(millis)));
    }
}

/// Only one partition is ever truncated. To the checker another's rewind would only be duplicates.
fn assert_never_rewound(sidecar: &Sidecar) {
    let log = sidecar.process.log();
    let rewind = log.lines().find(|line| {
        line.contains("made anew; reading on") && !line.contains(&format!("/{TRUNCATED}\""))
    });
    assert_eq!(rewind, None);
}
