use super::*;

type Secret<'a> = &'a [(&'a str, &'a str)];

const SCRAM: &str = "org.apache.kafka.common.security.scram.ScramLoginModule required \
                     username=\"hush-name\" password=\"hush\";";

/// Values that start with `pem:` become certificates.
fn read(user: Secret, ca: Secret) -> Result<BTreeMap<&'static str, String>, String> {
    let keys = |secret: Secret| {
        let value = |text: &str| text.strip_prefix("pem:").map_or(text.to_owned(), pem);
        let keys = secret.iter();
        keys.map(|(key, text)| (key.to_string(), value(text).into_bytes()))
            .collect()
    };
    Credentials::from_keys(&keys(user), &keys(ca))
        .map(|credentials| credentials.0)
        .map_err(|error| error.to_string())
}

fn pem(body: &str) -> String {
    format!("-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n")
}

#[test]
fn a_strimzi_scram_user_gets_tls_and_the_public_cas_unless_told_otherwise() {
    let user = [("password", "hush\n"), (JAAS, SCRAM)];
    let expected = [
        (MECHANISM, "SCRAM-SHA-512"),
        (PASSWORD, "hush"),
        (USERNAME, "hush-name"),
        (PROTOCOL, "sasl_ssl"),
        ("ssl.ca.location", "probe"),
    ];
    let expected = expected.map(|(name, value)| (name, value.to_owned()));
    assert_eq!(read(&user, &[]), Ok(expected.into()));
    let plain_listener = read(&user, &[(PROTOCOL, "SASL_PLAINTEXT")]).unwrap();
    assert_eq!(plain_listener[PROTOCOL], "sasl_plaintext");
}

#[test]
fn only_a_ca_that_is_meant_for_brokers_is_trusted() {
    let ca = ("ca.crt", "pem:own");
    let strimzi = [("user.crt", "pem:me"), ("user.key", "k"), ca];
    let cert_manager = [("tls.crt", "pem:me"), ("tls.key", "k"), ca];
    let cluster = [("ca-2026.crt", "pem:old"), ("ca.crt", "pem:new")];
    let trusted = |user: Secret, ca: Secret| read(user, ca).unwrap().remove(CA);
    assert_eq!(trusted(&strimzi, &[]), None);
    assert_eq!(trusted(&strimzi, &cluster), Some(pem("old") + &pem("new")));
    assert_eq!(trusted(&strimzi, &strimzi), Some(pem("own")));
    assert_eq!(trusted(&cert_manager, &[]), Some(pem("own")));
    assert_eq!(trusted(&cert_manager, &cluster), trusted(&[], &cluster));
}

#[test]
fn a_bad_secret_is_refused_by_its_keys_and_never_by_its_values() {
    let (name, password) = ((USERNAME, "hush"), (PASSWORD, "hush"));
    let (jaas, cluster) = ((JAAS, SCRAM), ("ca.crt", "pem:hush"));
    let cases: &[(Secret, Secret, &str)] = &[
        (
            &[("sasl.kerberos.kinit.cmd", "hush")],
            &[],
            "kinit.cmd\" is not allowed",
        ),
        (
            &[("ssl.key.location", "hush")],
            &[],
            "location\" is not allowed",
        ),
        (&[("a\nb", "hush")], &[], "\"a\\nb\" is not allowed"),
        (
            &[],
            &[cluster, ("ca.key", "hush")],
            "\"ca.key\" is not allowed in the CA",
        ),
        (
            &[],
            &[("tls.crt", "pem:hush")],
            "\"tls.crt\" is not allowed in the CA",
        ),
        (&[(PROTOCOL, "hush")], &[], "must be one of plaintext"),
        (&[(MECHANISM, "hush")], &[], "must be one of PLAIN"),
        (
            &[(JAAS, "hush")],
            &[],
            "PlainLoginModule or ScramLoginModule",
        ),
        (
            &[("password", "hush2"), jaas],
            &[],
            "differ on sasl.password",
        ),
        (&[(PASSWORD, "\n")], &[], "is empty"),
        (&[(PASSWORD, "hush\0")], &[], "is not text"),
        (&[password], &[], "lacks sasl.username"),
        (&[name, password], &[], "lacks sasl.mechanism"),
        (
            &[("user.crt", "pem:hush")],
            &[],
            "lacks ssl.key.pem (or user.key, tls.key)",
        ),
        (&[("user.p12", "hush")], &[], "no key that Weir reads"),
        (
            &[],
            &[("ca.crt", "-----BEGIN CERTIFICATE-----hush")],
            "whole certificates",
        ),
        (&[jaas, (PROTOCOL, "ssl")], &[], "must be sasl_ssl or"),
        (&[(PROTOCOL, "sasl_ssl")], &[], "must be sasl_ssl or"),
        (&[(PROTOCOL, "plaintext")], &[cluster], "would do nothing"),
        (
            &[name, password, (MECHANISM, "plain")],
            &[],
            "add bootstrap.servers",
        ),
    ];
    for (user, ca, expected) in cases {
        let error = read(user, ca).unwrap_err();
        assert!(error.contains(expected), "{expected}: {error}");
        assert!(!error.contains("hush"), "{error}");
    }
}
