//! Kafka records, their ids, and the fields, groups and tenants that selectors find in them.

mod body;
mod field;
pub(crate) mod filter;
mod framing;
mod group;
mod id;
mod json;
mod letter;
mod parsed;
mod tenant;
mod varint;

use std::borrow::Cow;
use std::sync::Arc;

use weir_policy::internal::{DecodePlan, Selector};

pub use self::body::{Body, Header};
use self::field::Field;
pub use self::framing::Framed;
pub(crate) use self::framing::Parsing;
pub use self::group::{Group, ReleasedBy};
pub(crate) use self::group::{GroupId, Release};
pub(crate) use self::id::RecordId;
pub use self::id::{PartitionId, TopicId};
pub use self::letter::Origin;
pub use self::parsed::Decoded;
pub(crate) use self::parsed::{Parsed, Paths};
pub use self::tenant::Tenant;
pub(crate) use self::tenant::{KnownTenants, TenantId};
pub use self::varint::read_varint;
use crate::decoder::Decoder;

/// A Kafka record. Clones share its body.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    partition: i32,
    offset: i64,
    timestamp: Option<i64>,
    body: Body,
    /// Only if its queue decodes it, or looks into its value.
    parsed: Option<Arc<Counted>>,
}

#[derive(Debug, PartialEq, Eq)]
struct Counted {
    parsed: Parsed,
    /// That of the whole record.
    size: u32,
    footprint: u32,
}

impl Record {
    /// `timestamp` is in milliseconds since the Unix epoch.
    pub fn new(partition: i32, offset: i64, timestamp: Option<i64>, body: Body) -> Self {
        Self {
            partition,
            offset,
            timestamp,
            body,
            parsed: None,
        }
    }

    /// Its partition's number.
    pub fn partition(&self) -> i32 {
        self.partition
    }

    /// Its offset.
    pub fn offset(&self) -> i64 {
        self.offset
    }

    /// Its timestamp.
    pub fn timestamp(&self) -> Option<i64> {
        self.timestamp
    }

    /// Its key, value and headers.
    pub fn body(&self) -> &Body {
        &self.body
    }

    /// The same record with these parts decoded, for one of no queue. `None` while a schema is awaited.
    pub fn decoded(&self, parts: DecodePlan, decoder: &mut dyn Decoder) -> Option<Self> {
        let reads = (parts, &Paths::default());
        let mut decoded = self.clone();
        decoded.set_parsed(Parsed::of(&self.body, reads, decoder, &mut Vec::new())?);
        Some(decoded)
    }

    /// Its key, if its queue decodes that and it is not null.
    pub fn decoded_key(&self) -> Option<Decoded<'_>> {
        self.parsed()?.key()
    }

    /// The same for its value.
    pub fn decoded_value(&self) -> Option<Decoded<'_>> {
        self.parsed()?.value()
    }

    /// The bytes of its key, value and headers, as the app gets them.
    pub fn size(&self) -> u64 {
        let decoded = self.parsed.as_ref().map(|parsed| parsed.size);
        decoded.unwrap_or(self.body.size()).into()
    }

    /// The field's bytes, or a JSON scalar's text, so that the header `7` equals the number 7.
    ///
    /// Of repeated headers the last counts. Null, an object, an array and a value that is not JSON
    /// have no field. The JSON may be [`Framed`] or decoded.
    pub fn field(&self, selector: &Selector) -> Option<Box<[u8]>> {
        let field = Field::of(self, selector, self.parsing(selector));
        field.into_text().map(Into::into)
    }

    /// Whether it has a value in which selectors can find nothing, since that is not JSON.
    pub fn has_unparsable_value(&self) -> bool {
        let is_json = |value| json::is_json(Parsing::Unframed.json_of(value));
        match self.parsed() {
            Some(parsed) => parsed.is_json() == Some(false),
            None => self.body.value().is_some_and(|value| !is_json(value)),
        }
    }

    /// Whether selectors have found its value to be JSON from the first byte on.
    pub fn is_known_json(&self) -> bool {
        self.parsed().and_then(Parsed::is_json) == Some(true)
            && self.body.value().and_then(Framed::of).is_none()
    }

    /// Its group, where nothing is held.
    pub(crate) fn group(&self, by: Option<&Selector>) -> Arc<Group> {
        Arc::new(Group::new(self.group_name(by).into(), None))
    }

    /// Why it cannot be decoded, if it cannot.
    pub(crate) fn decode_failure(&self) -> Option<String> {
        let parsed = self.parsed()?;
        let parts = [("value", parsed.value()), ("key", parsed.key())];
        parts
            .into_iter()
            .find_map(|(part, decoded)| match decoded? {
                Decoded::Json(..) => None,
                Decoded::Failed(why) => Some(format!(
                    "its {part} cannot be decoded: {}",
                    String::from_utf8_lossy(why)
                )),
            })
    }

    /// Whether what this selector finds may change, since the registry lacks a schema for now.
    pub(crate) fn lacks_schema_for(&self, selector: &Selector) -> bool {
        let [key, value] = self.parsed().map(Parsed::lacks_schema).unwrap_or_default();
        match selector {
            Selector::Key => key,
            Selector::Header(_) => false,
            Selector::Value(_) => value,
        }
    }

    /// Whether it has this field only behind a frame, where [`Parsing::Bare`] does not find it.
    pub(crate) fn has_framed_field(&self, selector: &Selector) -> bool {
        matches!(selector, Selector::Value(_))
            && self.body.value().and_then(Framed::of).is_some()
            && self.field(selector).is_some()
    }

    /// The group that it belongs to. Records that lack the field share one.
    pub(crate) fn group_name(&self, group_by: Option<&Selector>) -> Cow<'_, [u8]> {
        let parsing = group_by.map_or(Parsing::Unframed, |by| self.parsing(by));
        self.group_name_by(group_by, parsing)
    }

    /// The same as a sidecar with these rules sees it.
    pub(crate) fn group_name_by(
        &self,
        group_by: Option<&Selector>,
        parsing: Parsing,
    ) -> Cow<'_, [u8]> {
        let field = group_by.and_then(|selector| Field::of(self, selector, parsing).into_text());
        field.unwrap_or(Cow::Borrowed(b"default"))
    }

    /// The memory that it takes, so that a flood of empty records is bounded too.
    pub(crate) fn footprint(&self) -> u64 {
        const BOOKKEEPING: u64 = 256;
        const PER_HEADER: u64 = 80;
        let parsed = self.parsed.as_ref().map_or(0, |parsed| parsed.footprint);
        u64::from(self.body.size())
            + u64::from(parsed)
            + BOOKKEEPING
            + PER_HEADER * u64::from(self.body.header_count())
    }

    pub(crate) fn parsed(&self) -> Option<&Parsed> {
        self.parsed.as_ref().map(|counted| &counted.parsed)
    }

    /// Its size and footprint are fixed by the first call, since others keep sums of them.
    pub(crate) fn set_parsed(&mut self, parsed: Parsed) {
        let (size, footprint) = match &self.parsed {
            Some(first) => (first.size, first.footprint),
            None => (self.size_with(&parsed), parsed.footprint()),
        };
        self.parsed = Some(Arc::new(Counted {
            parsed,
            size,
            footprint,
        }));
    }

    /// Another record with the same key and value, which keeps what has been made of those.
    fn with_same_content(
        &self,
        partition: i32,
        offset: i64,
        timestamp: Option<i64>,
        body: Body,
    ) -> Self {
        Self {
            parsed: self.parsed.clone(),
            ..Self::new(partition, offset, timestamp, body)
        }
    }

    fn size_with(&self, parsed: &Parsed) -> u32 {
        let mut size = self.body.size();
        for (raw, decoded) in [
            (self.body.key(), parsed.key()),
            (self.body.value(), parsed.value()),
        ] {
            if let (Some(raw), Some(Decoded::Json(json, _))) = (raw, decoded) {
                size = (size - raw.len() as u32).saturating_add(json.len() as u32);
            }
        }
        size
    }

    /// The rules by which its own queue finds this field.
    fn parsing(&self, selector: &Selector) -> Parsing {
        let decoded = match selector {
            Selector::Key => self.decoded_key(),
            Selector::Header(_) => None,
            Selector::Value(_) => self.decoded_value(),
        };
        decoded.map_or(Parsing::Unframed, |_| Parsing::Decoded)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn job_id(value: &str) -> Option<String> {
        let record = Record::new(0, 0, None, Body::new(None, Some(value.as_bytes()), []));
        let field = record.field(&Selector::Value(vec!["job".into(), "id".into()]))?;
        Some(String::from_utf8(field.into()).unwrap())
    }

    #[test]
    fn a_json_scalar_is_its_text() {
        assert_eq!(job_id(r#"{"job": {"id": "a\u00e9"}}"#).unwrap(), "aé");
        assert_eq!(job_id(r#"{"job": {"id": true}}"#).unwrap(), "true");
        let long = "123456789012345678901234567890";
        assert_eq!(
            job_id(&format!(r#"{{"job": {{"id": {long} }}}}"#)).unwrap(),
            long
        );
    }

    #[test]
    fn json_is_found_behind_a_frame_and_a_byte_order_mark() {
        for prefix in ["\0\0\0\0\x07", "\u{feff}", "\0{{{{\u{feff}"] {
            let value = format!(r#"{prefix}{{"job": {{"id": 7}}}}"#);
            assert_eq!(job_id(&value).unwrap(), "7", "{prefix:?}");
        }
        for prefix in ["\0\0\0\0", "\x01\0\0\0\x07", "\u{feff}\u{feff}"] {
            let value = format!(r#"{prefix}{{"job": {{"id": 7}}}}"#);
            assert_eq!(job_id(&value), None, "{prefix:?}");
        }
    }

    #[test]
    fn anything_else_has_no_field() {
        for value in [
            "",
            "text",
            "[1]",
            r#"{"job": 1}"#,
            r#"{"job": {"id": null}}"#,
            r#"{"job": {"id": {}}}"#,
        ] {
            assert_eq!(job_id(value), None, "{value}");
        }
    }

    #[test]
    fn the_last_of_repeated_headers_counts() {
        let headers: [Header<'_>; 2] = [(b"id", Some(b"1")), (b"id", Some(b"2"))];
        let record = Record::new(0, 0, None, Body::new(None, None, headers));
        assert_eq!(
            record.field(&Selector::Header("id".into())).as_deref(),
            Some(&b"2"[..])
        );
        assert_eq!(record.field(&Selector::Key), None);
    }
}
