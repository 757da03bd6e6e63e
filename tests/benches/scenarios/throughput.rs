//! How fast a backlog drains when no limit binds.

use std::time::Duration;

use weir_tests::broker::Broker;
use weir_tests::kafka::{Kafka, Topic, compressible};

use crate::drain::Consumer::{Bare, Parallel, Weir};
use crate::drain::{in_turns, print};
use crate::{backlog, backlog_on};

const PARTITIONS: usize = 32;
const RECORDS: usize = 4_000_000;
const ROUNDS: usize = 5;

fn all_in_one() -> [usize; PARTITIONS] {
    std::array::from_fn(|partition| if partition == 0 { RECORDS } else { 0 })
}

/// Small records, spread evenly.
pub(crate) fn spread() {
    let topic = backlog(&[RECORDS / PARTITIONS; PARTITIONS]);
    let [bare, weir] = in_turns(ROUNDS, [(Bare, &topic, RECORDS), (Weir, &topic, RECORDS)]);
    print(&[("Bare loop", bare), ("Weir", weir)]);
    topic.delete();
}

/// The same with all of them in one partition.
pub(crate) fn hot() {
    let far = Broker::start();
    let (spread, hot) = (
        backlog(&[RECORDS / PARTITIONS; PARTITIONS]),
        backlog(&all_in_one()),
    );
    let far_hot = backlog_on(&far.kafka(), &all_in_one());
    far.relay().set_round_trip(Duration::from_millis(2));
    let [spread_figures, direct, relayed] = in_turns(
        ROUNDS,
        [&spread, &hot, &far_hot].map(|topic| (Weir, topic, RECORDS)),
    );
    print(&[
        ("Spread evenly", spread_figures),
        ("In one partition", direct),
        ("The same, 2 ms away", relayed),
    ]);
    [spread, hot].iter().for_each(Topic::delete);
}

/// Records of 10 kB in lz4 batches of 1 MB.
pub(crate) fn large() {
    let (topic, records) = large_backlog();
    let [bare, weir] = in_turns(ROUNDS, [(Bare, &topic, records), (Weir, &topic, records)]);
    print(&[("Bare loop", bare), ("Weir", weir)]);
    topic.delete();
}

fn large_backlog() -> (Topic, usize) {
    const EACH: usize = 6_000;
    let topic = Kafka::shared()
        .topic(PARTITIONS as i32)
        .with_batches("lz4", 1_000_000);
    topic.produce_to_each(PARTITIONS as i32, &compressible(EACH, 10_000, 4));
    (topic, EACH * PARTITIONS)
}

/// The same number of records in few partitions and in many.
pub(crate) fn partitions() {
    const RECORDS: usize = 4_500_000;
    let [few, many] = [32, 3_000].map(|count| backlog(&vec![RECORDS / count; count]));
    let [of_few, of_many] = in_turns(3, [(Weir, &few, RECORDS), (Weir, &many, RECORDS)]);
    print(&[("32 partitions", of_few), ("3,000 partitions", of_many)]);
    [few, many].iter().for_each(Topic::delete);
}

/// Confluent's Parallel Consumer beside Weir, on a part of each of those backlogs.
pub(crate) fn peer() {
    const SMALL: usize = 2_000_000;
    let spread = (backlog(&[RECORDS / PARTITIONS; PARTITIONS]), SMALL);
    // The peer would take minutes for as many.
    let hot = (backlog(&all_in_one()), SMALL / 10);
    for (name, (topic, records)) in [
        ("Spread", spread),
        ("In one partition", hot),
        ("10 kB", large_backlog()),
    ] {
        let [parallel, weir] = in_turns(1, [(Parallel, &topic, records), (Weir, &topic, records)]);
        print(&[
            (&format!("{name}: Parallel Consumer"), parallel),
            (&format!("{name}: Weir"), weir),
        ]);
        topic.delete();
    }
}
