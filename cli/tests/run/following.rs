//! Delivery, and edits to the file while it goes on.

use weir_policy::status::Limit;
use weir_tests::process::Signal;
use weir_tests::wait::{eventually, until};

use crate::rig::{Rig, orders, port_in_log, status};

#[test]
fn records_reach_the_worker_and_an_interrupt_is_a_clean_exit() {
    let rig = Rig::new();
    rig.produce("orders", orders(0..95));
    let mut weir = rig.run(&[]);
    rig.expect_stored("orders", 0..95);
    weir.signal(Signal::INT);
    assert_eq!(weir.wait().code(), Some(0));
}

#[test]
fn an_edit_takes_effect_without_a_restart() {
    let rig = Rig::new();
    rig.write(&rig.pipeline("orders", "suspend: true"));
    rig.produce("orders", orders(0..30));
    let weir = rig.run(&[]);
    until("the suspended stage to see its backlog", || {
        let flow = status(&weir).flow;
        flow.limit == Limit::Suspended && flow.lag == 30
    });
    assert!(rig.stored("orders").is_empty());

    rig.write(&rig.pipeline("orders", "flowControl: {maxInFlight: 20}"));
    rig.expect_stored("orders", 0..30);
    until("the new cap", || status(&weir).flow.max_in_flight == 20);
}

#[test]
fn a_bad_edit_is_reported_and_the_last_good_policy_stays() {
    let rig = Rig::new();
    let weir = rig.run(&[]);
    let revision = eventually("a policy", || status(&weir).revision);

    let misspelt = rig.pipeline("orders", "suspnd: true");
    let renamed = rig.pipeline("orders", "").replace("name: index", "name: x");
    let edits = [
        (misspelt, "p.yaml:12: error: spec.stages[0].suspnd", 0..10),
        (renamed, r#"has no stage "index""#, 10..20),
    ];
    for (text, error, numbers) in edits {
        rig.write(&text);
        until(error, || {
            (status(&weir).policy_error).is_some_and(|text| text.contains(error))
        });
        rig.produce("orders", orders(numbers.clone()));
        rig.expect_stored("orders", numbers);
        assert_eq!(status(&weir).revision.as_ref(), Some(&revision));
    }

    rig.write(&rig.pipeline("orders", ""));
    until("the error to go", || status(&weir).policy_error.is_none());
}

/// Edits are parsed on a thread with less stack than the first reading has.
#[test]
fn an_edit_that_is_nested_too_deep_is_an_error_and_no_crash() {
    let rig = Rig::new();
    let weir = rig.run(&[]);
    until("a policy", || status(&weir).revision.is_some());
    rig.write(&format!("{}1{}", "{a: ".repeat(200), "}".repeat(200)));
    let error = eventually("an error", || status(&weir).policy_error);
    assert!(error.contains("nested more than 128 levels"), "{error}");
}

#[test]
fn two_pipelines_of_one_file_run_on_one_host() {
    let (rig, names) = (Rig::new(), ["orders", "refunds"]);
    rig.write(&names.map(|name| rig.pipeline(name, "")).join("---\n"));
    let both = names.map(|name| rig.run(&["--pipeline", name]));
    for (name, weir) in names.into_iter().zip(&both) {
        rig.produce(name, orders(0..20));
        rig.expect_stored(name, 0..20);
        assert_eq!(status(weir).pipeline, name);
    }

    let taken = format!("127.0.0.1:{}", port_in_log(&both[0]));
    let mut third = rig.run(&["--pipeline", "orders", "--listen", &taken]);
    assert_eq!(third.wait().code(), Some(1));
    assert!(third.log().contains(&format!("cannot listen on {taken}")));
}
