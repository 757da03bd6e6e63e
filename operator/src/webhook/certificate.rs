//! Which certificate the webhooks serve, which ones the API server should trust, and when to make
//! a new one. Time is an argument.
//!
//! The operator's own are self-signed, so there is no authority whose key could sign anything else.
//! A new one is trusted beside the old for a while before it is served, so no request fails.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use k8s_openapi::ByteString;
use rcgen::{CertificateParams, DnType, ExtendedKeyUsagePurpose, KeyPair};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::server::ParsedCertificate;
use rustls::sign::CertifiedKey;

/// For an API server whose clock is behind.
const BACKDATE: Duration = Duration::from_hours(1);
/// How long every API server gets to see a new caBundle.
const MAX_OVERLAP: Duration = Duration::from_secs(60);

/// The Secret's keys for a certificate and its private key.
const NEWEST: [&str; 2] = ["tls.crt", "tls.key"];
const PREVIOUS: [&str; 2] = ["previous.crt", "previous.key"];

type Data = BTreeMap<String, ByteString>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("it has no {0}")]
    Missing(&'static str),
    #[error("its {0} is not valid PEM")]
    Unreadable(&'static str),
    #[error("its certificate and key cannot be used together: {0}")]
    Unusable(#[from] rustls::Error),
    #[error("its certificate is not for {0}; add that to its DNS names")]
    WrongName(String),
    #[error("its certificate has expired")]
    Expired,
    #[error("cannot make a certificate: {0}")]
    Make(#[from] rcgen::Error),
}

/// A certificate that is good for the webhooks, and its key.
pub(crate) struct Identity {
    pub(crate) key: Arc<CertifiedKey>,
    pub(crate) expires: SystemTime,
    issued: SystemTime,
    pem: [ByteString; 2],
}

/// What a Secret calls for now.
pub(crate) struct Choice {
    pub(crate) serve: Identity,
    /// PEM.
    pub(crate) trust: Vec<u8>,
    /// When the choice changes, even if the Secret does not.
    pub(crate) until: SystemTime,
}

#[expect(
    deprecated,
    reason = "it lacks post-quantum key exchange, but kube's client uses it too"
)]
pub(crate) fn cryptography() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// For a Secret that the user provides.
pub(crate) fn provided(
    data: &Data,
    hosts: &BTreeSet<String>,
    now: SystemTime,
) -> Result<Choice, Error> {
    let serve = Identity::read(data, NEWEST, hosts, now)?;
    let authority = data.get("ca.crt").filter(|pem| !pem.0.is_empty());
    if let Some(pem) = authority {
        CertificateDer::from_pem_slice(&pem.0).map_err(|_| Error::Unreadable("ca.crt"))?;
    }
    Ok(Choice {
        trust: authority.unwrap_or(&serve.pem[0]).0.clone(),
        until: serve.expires,
        serve,
    })
}

/// For the operator's own Secret, once no [`renewal`] is due.
pub(crate) fn own(
    data: &Data,
    hosts: &BTreeSet<String>,
    lifetime: Duration,
    now: SystemTime,
) -> Result<Choice, Error> {
    let newest = Identity::read(data, NEWEST, hosts, now)?;
    let previous = Identity::read(data, PREVIOUS, hosts, now).ok();
    let both = previous.iter().chain([&newest]);
    let trust = both
        .flat_map(|identity| identity.pem[0].0.clone())
        .collect();
    let trusted_everywhere = newest.issued + MAX_OVERLAP.min(lifetime / 6);
    let (until, serve) = match previous {
        Some(previous) if now < trusted_everywhere => {
            (trusted_everywhere.min(previous.expires), previous)
        }
        _ => (newest.renew_at(lifetime), newest),
    };
    Ok(Choice {
        serve,
        trust,
        until,
    })
}

/// The change to the operator's own Secret that is due, if any. `None` removes a key.
pub(crate) fn renewal(
    data: &Data,
    hosts: &BTreeSet<String>,
    lifetime: Duration,
    now: SystemTime,
) -> Result<Option<BTreeMap<&'static str, Option<ByteString>>>, Error> {
    let previous = match Identity::read(data, NEWEST, hosts, now) {
        Ok(newest) if now < newest.renew_at(lifetime) => return Ok(None),
        Ok(newest) => newest.pem.map(Some),
        Err(_) => [None, None],
    };
    let mut params = CertificateParams::new(Vec::from_iter(hosts.iter().cloned()))?;
    params
        .distinguished_name
        .push(DnType::CommonName, "weir-operator");
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    params.not_before = (now - BACKDATE).into();
    params.not_after = (now + lifetime).into();
    let key = KeyPair::generate()?;
    let newest = [params.self_signed(&key)?.pem(), key.serialize_pem()];
    let newest = newest.map(|pem| Some(ByteString(pem.into_bytes())));
    let change = NEWEST
        .into_iter()
        .zip(newest)
        .chain(PREVIOUS.into_iter().zip(previous));
    Ok(Some(change.collect()))
}

impl Identity {
    fn read(
        data: &Data,
        names: [&'static str; 2],
        hosts: &BTreeSet<String>,
        now: SystemTime,
    ) -> Result<Self, Error> {
        let [chain, key] = names.map(|name| data.get(name).cloned().ok_or(Error::Missing(name)));
        let pem = [chain?, key?];
        let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&pem[0].0).collect();
        let chain = chain.map_err(|_| Error::Unreadable(names[0]))?;
        let key =
            PrivateKeyDer::from_pem_slice(&pem[1].0).map_err(|_| Error::Unreadable(names[1]))?;
        let leaf = chain.first().ok_or(Error::Unreadable(names[0]))?;

        let parsed = ParsedCertificate::try_from(leaf)?;
        for host in hosts {
            let name = ServerName::try_from(host.as_str());
            if !name.is_ok_and(|name| rustls::client::verify_server_name(&parsed, &name).is_ok()) {
                return Err(Error::WrongName(host.clone()));
            }
        }
        let parsed = x509_parser::parse_x509_certificate(leaf);
        let validity = parsed
            .map_err(|_| Error::Unreadable(names[0]))?
            .1
            .validity()
            .clone();
        let [valid_from, expires] = [validity.not_before, validity.not_after]
            .map(|time| SystemTime::from(time.to_datetime()));
        if expires <= now {
            return Err(Error::Expired);
        }
        Ok(Self {
            key: Arc::new(CertifiedKey::from_der(chain, key, &cryptography())?),
            expires,
            issued: valid_from + BACKDATE,
            pem,
        })
    }

    /// With a third of it left, or sooner if the lifetime has been shortened since.
    fn renew_at(&self, lifetime: Duration) -> SystemTime {
        let own_lifetime = self.expires.duration_since(self.issued).unwrap_or_default();
        self.issued.min(self.expires) + own_lifetime.min(lifetime) * 2 / 3
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIFETIME: Duration = Duration::from_hours(90 * 24);

    fn day(day: u64) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_hours((20_000 + day) * 24)
    }

    fn hosts(host: &str) -> BTreeSet<String> {
        BTreeSet::from([host.to_owned()])
    }

    /// Returns whether anything was due.
    fn renew(data: &mut Data, host: &str, lifetime: Duration, now: SystemTime) -> bool {
        let change = renewal(data, &hosts(host), lifetime, now).unwrap();
        for (key, value) in change.clone().into_iter().flatten() {
            data.remove(key);
            data.extend(value.map(|value| (key.to_owned(), value)));
        }
        change.is_some()
    }

    fn made_on(now: SystemTime) -> Data {
        let mut data = Data::new();
        renew(&mut data, "weir.svc", LIFETIME, now);
        data
    }

    fn is_in(bundle: &[u8], identity: &Identity) -> bool {
        let pem = &identity.pem[0].0;
        bundle.windows(pem.len()).any(|window| window == pem)
    }

    #[test]
    fn over_the_years_what_is_served_is_valid_and_was_trusted_a_minute_before() {
        let (mut data, mut now, mut renewals) = (Data::new(), day(0), 0);
        let mut before: Option<(SystemTime, Choice)> = None;
        while now < day(1000) {
            renewals += u32::from(renew(&mut data, "weir.svc", LIFETIME, now));
            let choice = own(&data, &hosts("weir.svc"), LIFETIME, now).unwrap();
            assert!(is_in(&choice.trust, &choice.serve));
            assert!(now < choice.until && choice.until + LIFETIME / 4 < choice.serve.expires);
            if let Some((then, earlier)) = before {
                assert!(is_in(&earlier.trust, &choice.serve) && then + MAX_OVERLAP <= now);
                // Another replica may still be serving that one.
                assert!(is_in(&choice.trust, &earlier.serve));
            }
            let until = choice.until;
            before = Some((now, choice));
            now = until;
        }
        assert_eq!(renewals, 17);
    }

    #[test]
    fn one_that_is_expired_damaged_or_for_another_name_is_replaced_and_served_at_once() {
        let mut damaged = made_on(day(0));
        damaged.insert("tls.key".into(), made_on(day(0))["tls.key"].clone());
        for (mut data, host, now) in [
            (made_on(day(0)), "weir.svc", day(91)),
            (made_on(day(0)), "other.svc", day(1)),
            (damaged, "weir.svc", day(1)),
        ] {
            assert!(renew(&mut data, host, LIFETIME, now));
            assert_eq!(
                own(&data, &hosts(host), LIFETIME, now)
                    .unwrap()
                    .serve
                    .issued,
                now
            );
        }
    }

    #[test]
    fn a_shorter_lifetime_applies_at_once_and_a_longer_one_at_the_next_renewal() {
        let mut data = made_on(day(0));
        assert!(!renew(&mut data, "weir.svc", LIFETIME * 10, day(59)));
        assert!(renew(&mut data, "weir.svc", LIFETIME / 10, day(7)));
    }

    #[test]
    fn what_is_wrong_with_a_provided_secret_is_named() {
        let refusal = |key: &str, value: Option<&str>, host, now| {
            let mut data = made_on(day(0));
            data.remove(key);
            data.extend(value.map(|text| (key.to_owned(), ByteString(text.into()))));
            provided(&data, &hosts(host), now)
                .err()
                .unwrap()
                .to_string()
        };
        assert_eq!(
            refusal("tls.key", None, "weir.svc", day(1)),
            "it has no tls.key"
        );
        for key in ["tls.crt", "tls.key", "ca.crt"] {
            let expected = format!("its {key} is not valid PEM");
            assert_eq!(refusal(key, Some("junk"), "weir.svc", day(1)), expected);
        }
        assert!(refusal("", None, "other.svc", day(1)).contains("not for other.svc"));
        assert!(refusal("", None, "weir.svc", day(90)).contains("expired"));
    }
}
