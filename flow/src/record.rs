//! Kafka records, their ids, and the fields and groups that selectors find in them.

mod body;
mod group;
mod id;
mod json;
mod varint;

use weir_policy::internal::Selector;

pub use self::body::{Body, Header};
pub use self::group::{Group, ReleasedBy};
pub(crate) use self::group::{GroupId, Release};
pub(crate) use self::id::RecordId;
pub use self::id::{PartitionId, TopicId};
pub use self::varint::read_varint;

/// A Kafka record. Clones share its body.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    partition: i32,
    offset: i64,
    timestamp: Option<i64>,
    body: Body,
}

impl Record {
    /// `timestamp` is in milliseconds since the Unix epoch.
    pub fn new(partition: i32, offset: i64, timestamp: Option<i64>, body: Body) -> Self {
        Self {
            partition,
            offset,
            timestamp,
            body,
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

    /// The bytes of its key, value and headers.
    pub fn size(&self) -> u64 {
        self.body.size().into()
    }

    /// The field's bytes, or a JSON scalar's text, so that the header `7` equals the number 7.
    ///
    /// Of repeated headers the last counts. Null, an object, an array and a value that is not JSON
    /// have no field.
    pub fn field(&self, selector: &Selector) -> Option<Box<[u8]>> {
        match selector {
            Selector::Key => self.body.key().map(Into::into),
            Selector::Header(wanted) => {
                let headers = self.body.headers();
                let (_, value) = headers
                    .filter(|(name, _)| *name == wanted.as_bytes())
                    .last()?;
                value.map(Into::into)
            }
            Selector::Value(path) => json::scalar_at(self.body.value()?, path),
        }
    }

    /// The group that it belongs to. Records that lack the field share one.
    pub(crate) fn group_name(&self, group_by: Option<&Selector>) -> Box<[u8]> {
        let field = group_by.and_then(|selector| self.field(selector));
        field.unwrap_or_else(|| (*b"default").into())
    }

    /// The memory that it takes, so that a flood of empty records is bounded too.
    pub(crate) fn footprint(&self) -> u64 {
        const BOOKKEEPING: u64 = 256;
        const PER_HEADER: u64 = 80;
        self.size() + BOOKKEEPING + PER_HEADER * u64::from(self.body.header_count())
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
