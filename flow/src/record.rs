//! Kafka records, their ids, and the fields and groups that selectors find in them.

mod group;
mod id;
mod json;

use weir_policy::internal::Selector;

pub use self::group::{Group, ReleasedBy};
pub(crate) use self::group::{GroupId, Release};
pub(crate) use self::id::RecordId;
pub use self::id::{PartitionId, TopicId};

/// A Kafka record. Null and empty are distinct everywhere.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    /// Its partition's number.
    pub partition: i32,
    /// Its offset.
    pub offset: i64,
    /// Its timestamp, in milliseconds since the Unix epoch.
    pub timestamp: Option<i64>,
    /// Its key.
    pub key: Option<Box<[u8]>>,
    /// Its value.
    pub value: Option<Box<[u8]>>,
    /// Its headers, in order.
    pub headers: Box<[Header]>,
}

/// A record's header. Names may repeat, and nothing makes a producer keep them to UTF-8.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    /// Its name.
    pub name: Box<[u8]>,
    /// Its value.
    pub value: Option<Box<[u8]>>,
}

impl Record {
    /// The bytes of its key, value and headers.
    pub fn size(&self) -> u64 {
        let length = |bytes: &Option<Box<[u8]>>| bytes.as_ref().map_or(0, |bytes| bytes.len());
        let headers = self.headers.iter().map(|h| h.name.len() + length(&h.value));
        (length(&self.key) + length(&self.value) + headers.sum::<usize>()) as u64
    }

    /// The field's bytes, or a JSON scalar's text, so that the header `7` equals the number 7.
    ///
    /// Of repeated headers the last counts. Null, an object, an array and a value that is not JSON
    /// have no field.
    pub fn field(&self, selector: &Selector) -> Option<Box<[u8]>> {
        match selector {
            Selector::Key => self.key.clone(),
            Selector::Header(name) => {
                let mut headers = self.headers.iter().rev();
                headers
                    .find(|header| *header.name == *name.as_bytes())?
                    .value
                    .clone()
            }
            Selector::Value(path) => json::scalar_at(self.value.as_deref()?, path),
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
        self.size() + BOOKKEEPING + PER_HEADER * self.headers.len() as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn job_id(value: &str) -> Option<String> {
        let record = Record {
            value: Some(value.as_bytes().into()),
            ..Record::default()
        };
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
        let header = |value: &[u8]| Header {
            name: (*b"id").into(),
            value: Some(value.into()),
        };
        let record = Record {
            headers: [header(b"1"), header(b"2")].into(),
            ..Record::default()
        };
        assert_eq!(
            record.field(&Selector::Header("id".into())).as_deref(),
            Some(&b"2"[..])
        );
        assert_eq!(record.field(&Selector::Key), None);
    }
}
