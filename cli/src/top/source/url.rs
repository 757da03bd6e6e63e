//! A sidecar that is reached directly.

use std::str::FromStr;

use hyper::Uri;
use tokio::net::TcpStream;

use super::connection::{Connection, ConnectionError};

const EXPECTED: &str = "write it as the sidecar logs it, such as http://127.0.0.1:9470/status";

#[derive(Clone, Debug)]
pub(in crate::top) struct Url {
    /// The host and the port.
    address: String,
    /// What comes before `/status`.
    prefix: String,
}

#[derive(Debug, thiserror::Error)]
pub(in crate::top) enum UrlError {
    #[error("a sidecar serves plain HTTP; {EXPECTED}")]
    Scheme,
    #[error("{EXPECTED}")]
    Malformed,
    #[error("it takes a host and a port, and no user or query; {EXPECTED}")]
    Parts,
}

impl FromStr for Url {
    type Err = UrlError;

    fn from_str(text: &str) -> Result<Self, UrlError> {
        let rest = match text.split_once("://") {
            None => text,
            Some(("http", rest)) => rest,
            Some(_) => return Err(UrlError::Scheme),
        };
        let uri = Uri::try_from(format!("http://{rest}")).map_err(|_| UrlError::Malformed)?;
        let (host, port) = uri.host().zip(uri.port_u16()).ok_or(UrlError::Parts)?;
        if host.is_empty() || rest.contains(['@', '?']) {
            return Err(UrlError::Parts);
        }
        let path = uri.path().trim_end_matches('/');
        Ok(Self {
            address: format!("{host}:{port}"),
            prefix: path.strip_suffix("/status").unwrap_or(path).to_owned(),
        })
    }
}

impl Url {
    pub(super) fn name(&self) -> String {
        format!("{}{}", self.address, self.prefix)
    }

    pub(super) async fn connect(&self) -> Result<Connection, ConnectionError> {
        let stream = TcpStream::connect(&self.address).await;
        let stream = stream.map_err(ConnectionError::Connect)?;
        Connection::over(stream, &self.address, &self.prefix).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scheme_and_the_path_may_be_left_out() {
        let name = |text: &str| text.parse::<Url>().unwrap().name();
        for text in ["h:81", "http://h:81", "http://h:81/", "http://h:81/status"] {
            assert_eq!(name(text), "h:81");
        }
        assert_eq!(name("[::1]:81/a/proxy/status"), "[::1]:81/a/proxy");
    }

    #[test]
    fn what_would_not_be_honoured_is_refused() {
        for text in [
            "",
            "h",
            ":81",
            "h:99999",
            "https://h:81",
            "u:p@h:81",
            "h:81/?a",
            "h :81",
        ] {
            assert!(
                text.parse::<Url>()
                    .unwrap_err()
                    .to_string()
                    .contains(EXPECTED),
                "{text}"
            );
        }
    }
}
