//! What a kill repeats while many tenants are parked.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use serde_json::json;
use weir_tests::kafka::Kafka;
use weir_tests::wait::until;
use weir_tests::worker::{Reply, Worker, accepted};

use super::{
    HANDLER_MILLIS, PARTITIONS, by_header, import, owner, resume, suspended, with_quiet_tenants,
};

const IMPORT: usize = 300_000;
const BEFORE: Duration = Duration::from_secs(15);

pub(crate) fn run() {
    println!(
        "| Tenants parked | Settled before | Lost | Repeated | The oldest of those was settled |\n|---|---|---|---|---|"
    );
    for tenants in [300, 2_000] {
        let (topic, worker) = (
            Kafka::shared().topic(PARTITIONS),
            Worker::start(|_| Reply::after_ms(HANDLER_MILLIS)),
        );
        import(&topic, 0, 0..tenants, IMPORT);
        let (mut stage, mut replicas) = suspended(&topic, &worker, by_header(json!([])));
        let (parked, killed) = with_quiet_tenants(&topic, || {
            resume(&mut stage);
            std::thread::sleep(BEFORE);
            let victim = owner(&mut replicas);
            let parked = victim.flow().parking.expect("parking").tenants;
            drop(victim);
            (parked, Instant::now())
        });
        topic.flush();
        stage.edit(json!({"rate": null}));
        let end = topic.end(0);
        until("the import", || {
            topic.committed(&stage.group, 0) == Some(end)
        });

        let deliveries = worker.deliveries();
        let (mut first, mut repeated) = (HashMap::new(), Vec::new());
        for (delivery, record) in accepted(&deliveries).filter(|(_, it)| it.partition == 0) {
            repeated.extend(first.insert(record.offset, delivery.ended.expect("an answer")));
        }
        let before = accepted(&deliveries)
            .filter(|(it, record)| record.partition == 0 && it.arrived < killed);
        println!(
            "| {parked} | {} | {} | {} | {:.2} s before the kill |",
            before.count(),
            end as usize - first.len(),
            repeated.len(),
            repeated
                .iter()
                .min()
                .map_or(0.0, |&at| (killed - at).as_secs_f64()),
        );
        drop(replicas);
        topic.delete();
    }
}
