//! The example workers, behind `weir run`.

use std::collections::BTreeSet;
use std::process::Command;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{Message, Offset, TopicPartitionList};
use weir_tests::process::{Process, Signal, binary};
use weir_tests::wait::{eventually, until};

use crate::rig::{Rig, orders, port_in_log, status};

const NOT_ORDERS: [&[u8]; 3] = [b"{cut short", b"[1]", b"\xff"];

fn stores_orders_and_dead_letters_the_rest(rig: &Rig) {
    let bad = NOT_ORDERS.map(<[u8]>::to_vec);
    let values = orders(0..15).chain(bad.clone()).chain(orders(18..60));
    rig.produce("orders", values);
    let weir = rig.run(&[]);
    rig.expect_stored("orders", 0..15);
    rig.expect_stored("orders", 18..60);
    until("every record to be settled", || {
        let partitions = status(&weir).flow.partitions;
        partitions
            .iter()
            .any(|partition| partition.settled_offset == Some(60))
    });
    assert_eq!(rig.stored("orders").len(), 57);

    let reader: BaseConsumer = rig.client().set("group.id", "reader").create().unwrap();
    let mut dead = TopicPartitionList::new();
    dead.add_partition_offset("dead", 0, Offset::Beginning)
        .unwrap();
    reader.assign(&dead).unwrap();
    let letters = NOT_ORDERS.map(|_| {
        let letter = eventually("a dead letter", || reader.poll(Duration::ZERO)?.ok());
        letter.payload().unwrap().to_vec()
    });
    assert_eq!(BTreeSet::from(letters), BTreeSet::from(bad));
}

#[test]
fn the_rust_worker_stores_orders_and_dead_letters_the_rest() {
    stores_orders_and_dead_letters_the_rest(&Rig::new());
}

#[test]
fn the_rust_worker_ends_by_itself_on_sigterm_as_a_container_must() {
    let mut worker = Process::spawn(Command::new(binary("examples/worker")).arg("0"));
    port_in_log(&worker);
    worker.signal(Signal::TERM);
    assert_eq!(worker.wait().code(), Some(0));
}

#[test]
fn the_python_worker_stores_orders_and_dead_letters_the_rest() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/worker.py");
    let rig = Rig::with_worker(Command::new("python3").arg(script));
    stores_orders_and_dead_letters_the_rest(&rig);
}
