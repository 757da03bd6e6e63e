//! Asks a sidecar which policy it enforces, and how far its job is.

use std::error::Error;
use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Empty, Limited};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use serde::Deserialize;
use weir_policy::internal::status::JobStatus;

/// A NetworkPolicy drops packets without a word, and the pass waits this long to find out.
const TIMEOUT: Duration = Duration::from_secs(1);
/// Room for the status of some ten thousand partitions.
const MOST_BYTES: usize = 2 << 20;

/// The part of `/status` that the operator goes by.
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Answer {
    pub(crate) revision: Option<String>,
    pub(crate) policy_error: Option<String>,
    pub(crate) kafka_error: Option<String>,
    pub(crate) job: Option<JobStatus>,
}

pub(crate) async fn ask(address: SocketAddr) -> Result<Answer, String> {
    match tokio::time::timeout(TIMEOUT, get(address)).await {
        Ok(Ok(answer)) => Ok(answer),
        Ok(Err(error)) => {
            let causes = std::iter::successors(Some(&*error), |&error| error.source());
            Err(causes.last().map(ToString::to_string).unwrap_or_default())
        }
        Err(_) => Err(format!("no answer in {TIMEOUT:?}")),
    }
}

async fn get(address: SocketAddr) -> Result<Answer, Box<dyn Error>> {
    let client = Client::builder(TokioExecutor::new()).build_http::<Empty<Bytes>>();
    let response = client
        .get(format!("http://{address}/status").parse()?)
        .await?;
    if !response.status().is_success() {
        return Err(response.status().to_string().into());
    }
    let body = Limited::new(response.into_body(), MOST_BYTES)
        .collect()
        .await;
    let body = body.map_err(|error| error as Box<dyn Error>)?.to_bytes();
    // The parser's own message would quote whatever answered.
    Ok(serde_json::from_slice(&body).map_err(|_| "the answer is no sidecar's status")?)
}
