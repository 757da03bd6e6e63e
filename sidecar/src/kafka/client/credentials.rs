//! Turns the keys of the pod's Secrets into librdkafka settings. Errors name keys, never values.
//!
//! Keys are allow-listed, since other settings run commands, load code or read any file.

use std::collections::BTreeMap;

use super::jaas;

const SERVERS: &str = "bootstrap.servers";
const PROTOCOL: &str = "security.protocol";
const HOST_CHECK: &str = "ssl.endpoint.identification.algorithm";
const CA: &str = "ssl.ca.pem";
const MECHANISM: &str = "sasl.mechanism";
const USERNAME: &str = "sasl.username";
const PASSWORD: &str = "sasl.password";
const CERTIFICATE: &str = "ssl.certificate.pem";
const KEY: &str = "ssl.key.pem";
const KEY_PASSWORD: &str = "ssl.key.password";
const JAAS: &str = "sasl.jaas.config";

/// These describe the cluster, so either Secret may have them.
const OF_THE_CLUSTER: [&str; 5] = [SERVERS, PROTOCOL, MECHANISM, CA, HOST_CHECK];
const OF_THE_USER: [&str; 5] = [USERNAME, PASSWORD, CERTIFICATE, KEY, KEY_PASSWORD];

/// What librdkafka, Strimzi and cert-manager also call them.
const ALIASES: [(&str, &str); 6] = [
    ("sasl.mechanisms", MECHANISM),
    ("password", PASSWORD),
    ("user.crt", CERTIFICATE),
    ("user.key", KEY),
    ("tls.crt", CERTIFICATE),
    ("tls.key", KEY),
];

/// Strimzi's and cert-manager's copies of the PEM keys in other formats.
const COPIES: [&str; 10] = [
    "ca.p12",
    "ca.password",
    "user.p12",
    "user.password",
    "key.der",
    "keystore.jks",
    "keystore.p12",
    "tls-combined.pem",
    "truststore.jks",
    "truststore.p12",
];

/// A Secret's keys, with their values.
pub(crate) type Keys = BTreeMap<String, Vec<u8>>;

/// Why a Secret's keys are no credentials. It holds names, and never a value.
#[derive(Debug, thiserror::Error)]
pub(crate) enum CredentialsError {
    #[error(
        "the key {0:?} is not allowed in the Kafka Secret; use {allowed}, or the keys of a Strimzi \
         KafkaUser or a cert-manager Certificate",
        allowed = [OF_THE_CLUSTER, OF_THE_USER].concat().join(", ")
    )]
    NotAllowed(String),
    #[error(
        "the key {0:?} is not allowed in the CA Secret; use ca.crt, other *.crt or {allowed}",
        allowed = OF_THE_CLUSTER.join(", ")
    )]
    NotAllowedInCaSecret(String),
    #[error("the key {0:?} is empty; fill it, or remove it")]
    Empty(String),
    #[error("the key {0:?} is not text; give certificates and keys as PEM")]
    NotText(String),
    #[error("the key {0:?} must hold whole certificates, as PEM")]
    NotCertificates(String),
    #[error("{key} must be one of {}", .choices.join(", "))]
    NotAChoice {
        key: String,
        choices: &'static [&'static str],
    },
    #[error(
        "{JAAS} must be Kafka's PlainLoginModule or ScramLoginModule with a quoted username and \
         password and no other option; or use {USERNAME} and {PASSWORD}"
    )]
    Jaas,
    #[error("the keys {one:?} and {other:?} differ on {setting}; make them agree, or remove one")]
    Conflict {
        one: String,
        other: String,
        setting: &'static str,
    },
    #[error("the Secret has no key that Weir reads; give certificates as PEM")]
    NoKeys,
    #[error("the Secret has {} but lacks {}; add it", with_aliases(.has), with_aliases(.lacks))]
    Incomplete {
        has: &'static str,
        lacks: &'static str,
    },
    #[error("{PROTOCOL} must be sasl_ssl or sasl_plaintext if, and only if, there is a {PASSWORD}")]
    SaslMismatch,
    #[error("{PROTOCOL} has no TLS, so {} would do nothing; change one", with_aliases(.0))]
    UnusedTlsSetting(&'static str),
    #[error(
        "PLAIN would send the password to any host that the Pipeline names; add {SERVERS} to the \
         Secret, or your own CA"
    )]
    PlainToAnyHost,
}

/// How to connect to Kafka. It has no `Debug`, so that it cannot end up in a log.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Credentials(BTreeMap<&'static str, String>);

/// Their part in a TLS handshake, as PEM.
pub(super) struct Tls<'a> {
    /// `None` for the system's.
    pub(super) authorities: Option<&'a str>,
    /// A certificate chain and its key.
    pub(super) identity: Option<(&'a str, &'a str)>,
    pub(super) key_password: Option<&'a str>,
    pub(super) checks_host: bool,
}

/// Their part in SASL.
#[derive(Clone, Copy)]
pub(super) struct Login<'a> {
    pub(super) mechanism: &'a str,
    pub(super) username: &'a str,
    pub(super) password: &'a str,
}

impl Credentials {
    pub(crate) fn from_keys(user: &Keys, ca: &Keys) -> Result<Self, CredentialsError> {
        let mut draft = Draft::default();
        // Beside user.crt, ca.crt is Strimzi's clients CA, which signs no broker.
        let is_for_clients = user.contains_key("user.crt") || ca.keys().any(|key| is_ca(key));
        for (key, value) in user {
            if !is_ca(key) {
                draft.take(key, value)?;
            } else if !(key == "ca.crt" && is_for_clients) {
                draft.trust(key, value)?;
            }
        }
        for (key, value) in ca {
            if is_ca(key) {
                draft.trust(key, value)?;
            } else if OF_THE_CLUSTER.contains(&key.as_str()) {
                draft.take(key, value)?;
            // One Secret may be named as both.
            } else if !COPIES.contains(&key.as_str()) && !user.contains_key(key) {
                return Err(CredentialsError::NotAllowedInCaSecret(key.clone()));
            }
        }
        draft.finish()
    }

    /// The address that the Secret pins.
    pub(super) fn servers(&self) -> Option<&str> {
        self.0.get(SERVERS).map(String::as_str)
    }

    pub(super) fn tls(&self) -> Option<Tls<'_>> {
        let get = |name| self.0.get(name).map(String::as_str);
        get(PROTOCOL)?.ends_with("ssl").then(|| Tls {
            authorities: get(CA),
            identity: get(CERTIFICATE).zip(get(KEY)),
            key_password: get(KEY_PASSWORD),
            checks_host: get(HOST_CHECK) != Some("none"),
        })
    }

    pub(super) fn login(&self) -> Option<Login<'_>> {
        Some(Login {
            mechanism: self.0.get(MECHANISM)?,
            username: self.0.get(USERNAME)?,
            password: self.0.get(PASSWORD)?,
        })
    }

    pub(super) fn settings(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (*name, value.as_str()))
    }
}

fn is_ca(key: &str) -> bool {
    key == CA || (key.ends_with(".crt") && ALIASES.iter().all(|(alias, _)| *alias != key))
}

#[derive(Default)]
struct Draft<'a> {
    /// Each setting's value, and the key that gave it.
    settings: BTreeMap<&'static str, (String, &'a str)>,
    /// The mechanism, unless one is written.
    jaas_mechanism: Option<&'static str>,
}

impl<'a> Draft<'a> {
    fn trust(&mut self, key: &'a str, value: &[u8]) -> Result<(), CredentialsError> {
        let pem = certificates(key, text(key, value)?)?;
        let (bundle, _) = self.settings.entry(CA).or_insert((String::new(), key));
        bundle.extend([pem, "\n"]);
        Ok(())
    }

    fn take(&mut self, key: &'a str, value: &[u8]) -> Result<(), CredentialsError> {
        if COPIES.contains(&key) {
            return Ok(());
        }
        if key == JAAS {
            let login = jaas::parse(text(key, value)?).ok_or(CredentialsError::Jaas)?;
            self.jaas_mechanism = Some(if login.plain {
                "PLAIN"
            } else {
                "SCRAM-SHA-512"
            });
            self.set(USERNAME, &login.username, key)?;
            return self.set(PASSWORD, &login.password, key);
        }
        let own_names = OF_THE_CLUSTER
            .iter()
            .chain(&OF_THE_USER)
            .map(|&name| (name, name));
        let mut names = own_names.chain(ALIASES);
        let (_, setting) = names
            .find(|(name, _)| *name == key)
            .ok_or_else(|| CredentialsError::NotAllowed(key.into()))?;
        let value = text(key, value)?;
        let one_of = |choices: &'static [&'static str]| {
            let mut all = choices.iter().copied();
            let choice = all.find(|choice| choice.eq_ignore_ascii_case(value));
            choice.ok_or_else(|| CredentialsError::NotAChoice {
                key: key.into(),
                choices,
            })
        };
        let value = match setting {
            PROTOCOL => one_of(&["plaintext", "ssl", "sasl_plaintext", "sasl_ssl"])?,
            MECHANISM => one_of(&["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])?,
            HOST_CHECK => one_of(&["https", "none"])?,
            CERTIFICATE => certificates(key, value)?,
            _ => value,
        };
        self.set(setting, value, key)
    }

    fn set(
        &mut self,
        setting: &'static str,
        value: &str,
        key: &'a str,
    ) -> Result<(), CredentialsError> {
        match self.settings.insert(setting, (value.to_owned(), key)) {
            Some((other, other_key)) if other != value => Err(CredentialsError::Conflict {
                one: other_key.into(),
                other: key.into(),
                setting,
            }),
            _ => Ok(()),
        }
    }

    fn finish(self) -> Result<Credentials, CredentialsError> {
        let settings = self.settings.into_iter();
        let mut all: BTreeMap<_, _> = settings.map(|(name, (value, _))| (name, value)).collect();
        if let Some(mechanism) = self.jaas_mechanism {
            all.entry(MECHANISM).or_insert(mechanism.into());
        }
        if all.is_empty() {
            return Err(CredentialsError::NoKeys);
        }
        for (has, lacks) in [
            (CERTIFICATE, KEY),
            (KEY, CERTIFICATE),
            (KEY_PASSWORD, KEY),
            (PASSWORD, USERNAME),
            (USERNAME, MECHANISM),
            (MECHANISM, PASSWORD),
        ] {
            if all.contains_key(has) && !all.contains_key(lacks) {
                return Err(CredentialsError::Incomplete { has, lacks });
            }
        }

        let sasl = all.contains_key(PASSWORD);
        let for_tls = all.keys().copied().find(|name| name.starts_with("ssl."));
        // A password goes unencrypted only if the Secret says so.
        let protocol = all
            .entry(PROTOCOL)
            .or_insert_with(|| match (sasl, for_tls) {
                (true, _) => "sasl_ssl".into(),
                (false, Some(_)) => "ssl".into(),
                (false, None) => "plaintext".into(),
            });
        let tls = protocol.ends_with("ssl");
        if protocol.starts_with("sasl") != sasl {
            return Err(CredentialsError::SaslMismatch);
        }
        if let Some(unused) = for_tls.filter(|_| !tls) {
            return Err(CredentialsError::UnusedTlsSetting(unused));
        }
        let plain = all
            .get(MECHANISM)
            .is_some_and(|mechanism| mechanism == "PLAIN");
        if plain && !all.contains_key(SERVERS) && !all.contains_key(CA) {
            return Err(CredentialsError::PlainToAnyHost);
        }
        if tls && !all.contains_key(CA) {
            // The OpenSSL that is built in does not know where the system keeps the public CAs.
            all.insert("ssl.ca.location", "probe".into());
        }
        Ok(Credentials(all))
    }
}

fn with_aliases(setting: &str) -> String {
    let aliases = ALIASES.iter().filter(|(_, of)| *of == setting);
    let aliases: Vec<_> = aliases.map(|(alias, _)| *alias).collect();
    if aliases.is_empty() {
        setting.into()
    } else {
        format!("{setting} (or {})", aliases.join(", "))
    }
}

/// Without the line break that an editor or `echo` adds.
fn text<'a>(key: &str, value: &'a [u8]) -> Result<&'a str, CredentialsError> {
    match str::from_utf8(value).map(|text| text.trim_end_matches(['\r', '\n'])) {
        Ok("") => Err(CredentialsError::Empty(key.into())),
        Ok(text) if !text.contains('\0') => Ok(text),
        _ => Err(CredentialsError::NotText(key.into())),
    }
}

/// librdkafka would pass over a last certificate that is cut short.
fn certificates<'a>(key: &str, pem: &'a str) -> Result<&'a str, CredentialsError> {
    let count = |edge| {
        pem.matches(&format!("-----{edge} CERTIFICATE-----"))
            .count()
    };
    if count("BEGIN") == 0 || count("BEGIN") != count("END") {
        return Err(CredentialsError::NotCertificates(key.into()));
    }
    Ok(pem)
}

#[cfg(test)]
mod tests;
