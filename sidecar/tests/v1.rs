//! The released entry points, which now convert to and from the current types.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use weir_policy::{Pipeline, PolicyFile};
use weir_sidecar::{Monitor, Policy, Resources};

const TIMEOUT: Duration = Duration::from_secs(30);

fn policy(servers: &str, suspend: bool) -> PolicyFile {
    let manifest = format!(
        "{{apiVersion: weir.dev/v1alpha1, kind: Pipeline, metadata: {{name: p}}, spec: {{
           kafka: {{bootstrapServers: '{servers}'}},
           stages: [{{name: s, consumerGroup: g, deliver: {{http: {{port: 8080}}}}, suspend: {suspend},
                      flowControl: {{scope: Pod}}, queues: [{{topic: t}}]}}]}}}}"
    );
    let planned = Pipeline::from_yaml(&manifest).and_then(|pipeline| weir_policy::plan(&pipeline));
    let mut planned = planned.unwrap_or_else(|problems| panic!("{problems}"));
    PolicyFile::new(planned.stages.remove(0).plan)
}

#[tokio::test]
async fn follow_gives_each_good_policy_and_keeps_it_while_the_file_is_bad() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("policy.json");
    let good = policy("kafka:9092", false);
    std::fs::write(&path, good.to_json()).unwrap();
    let parse = |bytes: &[u8]| PolicyFile::parse(bytes).map_err(|_| "it is junk".to_owned());
    let mut followed = weir_sidecar::follow(path.clone(), parse);
    assert!(followed.has_changed().unwrap());
    assert_eq!(followed.borrow().good.as_ref(), Some(&good));

    std::fs::write(&path, "junk").unwrap();
    let failed = timeout(TIMEOUT, followed.wait_for(|policy| policy.error.is_some())).await;
    let newest = failed.unwrap().unwrap().clone();
    assert_eq!(newest.error.as_deref(), Some("it is junk"));
    assert_eq!(newest.good, Some(good));
}

#[tokio::test]
async fn run_puts_each_policy_in_force_and_lets_go_of_the_channel_when_it_stops() {
    let cluster = rdkafka::mocking::MockCluster::new(1).unwrap();
    let (sender, receiver) = watch::channel(Policy::default());
    let monitor = Monitor::default();
    let stop = CancellationToken::new();
    let running = tokio::spawn({
        let monitor = monitor.clone();
        let stop = stop.clone();
        async move { weir_sidecar::run(receiver, &Resources::default(), &monitor, &stop).await }
    });

    for suspend in [true, false] {
        let good = policy(&cluster.bootstrap_servers(), suspend);
        let revision = Some(good.revision.clone());
        sender.send_modify(|policy| policy.good = Some(good));
        let in_force = async {
            while monitor.status().revision != revision {
                sleep(Duration::from_millis(5)).await;
            }
        };
        timeout(TIMEOUT, in_force).await.unwrap();
    }
    stop.cancel();
    timeout(TIMEOUT, running).await.unwrap().unwrap();
    timeout(TIMEOUT, sender.closed()).await.unwrap();
}
