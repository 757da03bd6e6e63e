//! The webhooks' certificate, as the API server finds it.

use std::collections::BTreeSet;
use std::process::Command;

use tempfile::TempDir;
use weir_tests::net::get;
use weir_tests::process::output_of;
use weir_tests::wait::until;

use crate::release::{Release, pod};

const EXPIRY: &str = "weir_operator_certificate_expiry_timestamp_seconds";

#[test]
fn no_request_fails_while_two_replicas_renew_the_certificate() {
    let release = Release::install(&["webhook.certificateLifetime=18s"]);
    let (other, operator) = (release.spawn_another(), release.start());
    let mut served = BTreeSet::new();
    // Each new caBundle makes the API server connect afresh.
    until("two renewals", || {
        release.admit(&pod("x")).unwrap();
        served.insert(operator.metric(EXPIRY).unwrap() as i64);
        served.len() > 2
    });
    until("both to serve the same", || {
        other.metric(EXPIRY) == operator.metric(EXPIRY)
    });
    let made = [other, operator]
        .map(|replica| replica.process.log().matches("made a certificate").count());
    assert!(made[0] + made[1] <= served.len() + 1, "{made:?}");
}

#[test]
fn a_wiped_bundle_or_secret_is_filled_again() {
    let release = Release::install(&[]);
    let _operator = release.start();
    let (kind, name) = ("mutatingwebhookconfiguration", release.cluster_name());
    let webhooks = || release.home.get(kind, &name).unwrap()["webhooks"].take();
    let first = webhooks();

    let wipe = r#"-p=[{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}]"#;
    release
        .home
        .kubectl(&["patch", kind, &name, "--type=json", wipe]);
    until("the same bundle", || webhooks() == first);

    release.home.kubectl(&[
        "patch",
        "secret",
        "weir-certificate",
        r#"-p={"data": null}"#,
    ]);
    until("a new bundle", || webhooks() != first);
    release.await_webhooks();
}

/// Stores a certificate for `name`, from a new authority, as cert-manager would.
fn provide(release: &Release, name: &str) {
    let folder = TempDir::new().unwrap();
    let request = "req -x509 -newkey rsa:2048 -nodes -days 2";
    for args in [
        "-subj /CN=authority -keyout ca.key -out ca.crt".to_owned(),
        format!(
            "-subj /CN=weir -keyout tls.key -out tls.crt -CA ca.crt -CAkey ca.key -addext subjectAltName={name}"
        ),
    ] {
        let mut openssl = Command::new("openssl");
        openssl
            .current_dir(&folder)
            .args(request.split(' '))
            .args(args.split(' '));
        output_of(&mut openssl, b"").unwrap();
    }
    let files = format!("--from-file={}", folder.path().display());
    let create = [
        "create",
        "secret",
        "generic",
        "mine",
        &files,
        "--dry-run=client",
        "-o=json",
    ];
    release.home.apply(&release.home.kubectl(&create));
}

#[test]
fn a_provided_secret_is_checked_followed_and_never_written() {
    let release = Release::install(&["webhook.existingSecret=mine"]);
    provide(&release, "DNS:elsewhere");
    let operator = release.spawn();
    until("a hint", || {
        operator.process.log().contains("is not for 127.0.0.1")
    });
    assert_eq!(get(operator.port, "/readyz").unwrap().0, 503);

    for _ in 0..2 {
        provide(&release, "IP:127.0.0.1");
        let secret = release.home.get("secret", "mine").unwrap();
        until("its authority to be trusted", || {
            let stored = release
                .home
                .get("mutatingwebhookconfiguration", &release.cluster_name());
            stored.unwrap()["webhooks"][0]["clientConfig"]["caBundle"] == secret["data"]["ca.crt"]
        });
        release.await_webhooks();
        assert_eq!(release.home.get("secret", "mine").unwrap(), secret);
    }
    assert_eq!(get(operator.port, "/readyz").unwrap().0, 200);
}
