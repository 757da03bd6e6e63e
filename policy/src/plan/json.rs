//! What every format of `policy.json` has in common.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// A file's text, whose fields come in this order.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Document<'a, Plan> {
    pub(crate) format_version: u64,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub(crate) requires: &'a [String],
    pub(crate) revision: &'a str,
    pub(crate) plan: &'a Plan,
}

impl<Plan: Serialize> Document<'_, Plan> {
    pub(crate) fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a plan to be JSON") + "\n"
    }
}

/// Is read first, since it says how to read the rest.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Version {
    pub(crate) format_version: u64,
}

/// Is read next in format 2, since the plan may hold values that only those features know.
#[derive(Deserialize)]
pub(crate) struct Requires {
    pub(crate) requires: Vec<String>,
}

pub(crate) enum DecodeError {
    /// The JSON ends early.
    Incomplete,
    /// With the parser's message, on one line.
    Malformed(String),
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, DecodeError> {
    let malformed = |error: &dyn std::error::Error| {
        DecodeError::Malformed(error.to_string().replace(char::is_control, " "))
    };
    let mut json = serde_json::Deserializer::from_slice(bytes);
    match serde_path_to_error::deserialize(&mut json) {
        Ok(value) => json
            .end()
            .map(|()| value)
            .map_err(|error| malformed(&error)),
        Err(error) if error.inner().is_eof() => Err(DecodeError::Incomplete),
        Err(error) => Err(malformed(&error)),
    }
}

pub(crate) fn revision(plan: &impl Serialize) -> String {
    short_hash(serde_json::to_vec(plan).expect("a plan to be JSON"))
}

/// The first 8 bytes of the SHA-256, in hexadecimal.
pub(crate) fn short_hash(bytes: impl AsRef<[u8]>) -> String {
    let hash = Sha256::digest(bytes);
    hash[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}
