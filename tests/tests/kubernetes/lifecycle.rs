//! The operator as a process: what it watches, how it stops, and its silence at rest.

use weir_tests::kube::{Namespace, OPERATOR_ACCOUNT};
use weir_tests::process::{Process, Signal};
use weir_tests::wait::until;
use weir_tests::writes::WriteCounter;

use crate::{ENRICHMENT, ORDERS, config_map_names, passes, pipeline};

fn stop(mut operator: Process) {
    operator.signal(Signal::TERM);
    assert!(operator.wait().success());
}

#[test]
fn nothing_is_written_twice_at_rest_or_after_a_restart() {
    let namespace = Namespace::create();
    let writes = WriteCounter::start(&namespace);
    namespace.kubectl(&["create", "configmap", "weir.orders.index"]);
    namespace.apply(ORDERS);
    namespace.apply(ENRICHMENT);
    let spec = "stages: [{name: a, queues: [{topic: t}], flowControl: {resumeThreshold: 5000}}]";
    namespace.apply(&pipeline("invalid", spec));
    // Five ConfigMaps, and for each of the three Pipelines one status and one Event.
    let expected = writes.count() + 5 + 3 + 3;

    for run in ["first", "second"] {
        let operator = namespace.start_operator();
        for name in ["enrichment", "orders", "invalid"] {
            until("a first pass", || passes(&operator, name) > 0);
            let before = passes(&operator, name);
            namespace.kubectl(&["annotate", "pipeline", name, &format!("{run}=run")]);
            until("a further pass", || passes(&operator, name) > before);
        }
        stop(operator);
        assert_eq!(writes.count(), expected, "after the {run} run");
    }
}

#[test]
fn it_watches_the_namespaces_that_it_is_given_and_no_other() {
    let [first, second, other] = [(); 3].map(|()| Namespace::create());
    second.admit_operator_of(&first);
    other.admit_operator_of(&first);
    other.apply(ORDERS);
    let operator = first.start_operator_with(&["-n", first.name(), "-n", second.name()]);
    for namespace in [&first, &second] {
        namespace.apply(ORDERS);
        namespace.await_reason("orders", "Published");
    }
    stop(operator);
    assert_eq!(config_map_names(&other), [""; 0]);
}

#[test]
fn it_watches_all_namespaces_by_default_and_waits_for_the_right_to() {
    let namespace = Namespace::create();
    namespace.apply(ORDERS);
    let operator = namespace.start_operator_with(&[]);
    until("a hint in the log", || {
        operator.log().contains("may list and watch")
    });

    // Only the right to watch, so that it cannot act on other tests' Pipelines.
    let name = namespace.name();
    let resources = "--resource=pipelines.weir.dev,configmaps,pods";
    namespace.kubectl(&[
        "create",
        "clusterrole",
        name,
        "--verb=list,watch",
        resources,
    ]);
    let role = format!("--clusterrole={name}");
    let account = format!("--serviceaccount={name}:{OPERATOR_ACCOUNT}");
    namespace.kubectl(&["create", "clusterrolebinding", name, &role, &account]);
    namespace.await_reason("orders", "Published");
    stop(operator);
}
