//! What a connection begins with.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use bytes::{BufMut, Bytes};

use super::call::Call;
use crate::wire::apis::{API_VERSIONS, SASL_HANDSHAKE};
use crate::wire::codec::{Reader, Result, Writer};

pub(crate) struct ApiVersions;

impl Call for ApiVersions {
    /// The versions of each API, by its key.
    type Response = BTreeMap<i16, RangeInclusive<i16>>;

    const NAME: &str = "ApiVersions";
    const KEY: i16 = API_VERSIONS;

    fn versions(&self) -> RangeInclusive<i16> {
        0..=0
    }

    fn write(&self, _: i16, _: &mut Writer) {}

    fn read(&self, _: i16, reader: &mut Reader) -> Result<Self::Response> {
        reader.skip(2)?;
        let mut apis = BTreeMap::new();
        reader.each(|reader| {
            apis.insert(reader.i16()?, reader.i16()?..=reader.i16()?);
            Ok(())
        })?;
        Ok(apis)
    }
}

/// Names the mechanism.
pub(crate) struct SaslHandshake<'a>(pub(crate) &'a str);

impl Call for SaslHandshake<'_> {
    /// The error code.
    type Response = i16;

    const NAME: &'static str = "SaslHandshake";
    const KEY: i16 = SASL_HANDSHAKE;

    fn versions(&self) -> RangeInclusive<i16> {
        1..=1
    }

    fn write(&self, _: i16, writer: &mut Writer) {
        writer.string(self.0.as_bytes());
    }

    fn read(&self, _: i16, reader: &mut Reader) -> Result<i16> {
        reader.i16()
    }
}

/// One of the mechanism's messages.
pub(crate) struct SaslAuthenticate<'a>(pub(crate) &'a [u8]);

pub(crate) struct Authenticated {
    pub(crate) error: i16,
    pub(crate) message: Bytes,
    /// The broker hangs up on a client that has not logged in again within this.
    pub(crate) lifetime: Option<Duration>,
}

impl Call for SaslAuthenticate<'_> {
    type Response = Authenticated;

    const NAME: &'static str = "SaslAuthenticate";
    const KEY: i16 = 36;

    fn versions(&self) -> RangeInclusive<i16> {
        0..=1
    }

    fn write(&self, _: i16, writer: &mut Writer) {
        writer.length(Some(self.0.len()));
        writer.tail.put_slice(self.0);
    }

    fn read(&self, version: i16, reader: &mut Reader) -> Result<Authenticated> {
        let error = reader.i16()?;
        reader.string()?;
        let message = reader.bytes()?;
        let millis = if version >= 1 { reader.i64()? } else { 0 };
        Ok(Authenticated {
            error,
            message,
            lifetime: (millis > 0).then(|| Duration::from_millis(millis.unsigned_abs())),
        })
    }
}
