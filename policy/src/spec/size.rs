//! Sizes as Kubernetes users write them.

use std::num::NonZeroU64;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rules::syntax::parse_size;

/// A number of bytes up to 64Mi: `65536`, `512Ki`, `1M`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "IntOrString", into = "IntOrString")]
pub(crate) struct ByteSize(pub(crate) NonZeroU64);

impl ByteSize {
    fn parse(text: &str) -> Option<Self> {
        parse_size(text).map(Self)
    }
}

impl TryFrom<IntOrString> for ByteSize {
    type Error = &'static str;

    fn try_from(written: IntOrString) -> Result<Self, Self::Error> {
        match written {
            IntOrString::Int(bytes) => Self::parse(&bytes.to_string()),
            IntOrString::String(text) => Self::parse(&text),
        }
        .ok_or("not a size from 1 to 64Mi")
    }
}

impl From<ByteSize> for IntOrString {
    fn from(size: ByteSize) -> Self {
        Self::String(size.0.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_binary_and_decimal_suffixes_up_to_64_mebibytes() {
        let bytes = |text| ByteSize::parse(text).map(|size| size.0.get());
        assert_eq!(bytes("512Ki"), Some(524_288));
        assert_eq!(bytes("2M"), Some(2_000_000));
        assert_eq!(bytes("64Mi"), Some(67_108_864));
        for refused in ["", "0", "65Mi", "1MB", "1m", "-1", "99999999999999999Mi"] {
            assert_eq!(bytes(refused), None, "{refused}");
        }
    }
}
