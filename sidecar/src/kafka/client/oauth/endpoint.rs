//! The address of an issuer.

use std::net::IpAddr;

use hyper::Uri;

use crate::https::has_bare_authority;

/// One to which a client's secret may be sent.
#[derive(Clone, PartialEq)]
pub(in crate::kafka) struct Endpoint(Uri);

impl Endpoint {
    /// Takes HTTPS, and HTTP only on loopback.
    pub(in crate::kafka) fn parse(text: &str) -> Option<Self> {
        let uri: Uri = text.parse().ok()?;
        let host = uri.host()?;
        let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
        let is_loopback = host == "localhost" || address.is_ok_and(|address| address.is_loopback());
        let is_private = match uri.scheme_str()? {
            "https" => true,
            "http" => is_loopback,
            _ => false,
        };
        (is_private && has_bare_authority(&uri)).then_some(Self(uri))
    }

    pub(super) fn uri(&self) -> &Uri {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_crosses_the_network_only_under_tls() {
        for good in [
            "https://id.example.com/token",
            "http://localhost:1/t",
            "http://127.0.0.2/",
            "http://[::1]:1/",
        ] {
            assert!(Endpoint::parse(good).is_some(), "{good}");
        }
        for bad in [
            "http://id.example.com/token",
            "http://localhost.example.com/",
            "http://localhost@id.example.com/",
            "https://me:hush@id.example.com/",
            "https://id.example.com:84430/token",
            "file://localhost/etc/passwd",
            "id.example.com",
        ] {
            assert!(Endpoint::parse(bad).is_none(), "{bad}");
        }
    }
}
