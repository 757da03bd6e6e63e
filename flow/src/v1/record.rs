//! The released record, each of whose fields is its own.

use weir_policy::Selector;

use crate::record::{self, Body};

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
        record::Record::from(self).field(selector)
    }
}

impl From<&Record> for record::Record {
    fn from(record: &Record) -> Self {
        let headers = record.headers.iter();
        let headers = headers.map(|header| (&*header.name, header.value.as_deref()));
        let body = Body::new(record.key.as_deref(), record.value.as_deref(), headers);
        Self::new(record.partition, record.offset, record.timestamp, body)
    }
}

impl From<&record::Record> for Record {
    fn from(record: &record::Record) -> Self {
        let body = record.body();
        let headers = body.headers().map(|(name, value)| Header {
            name: name.into(),
            value: value.map(Into::into),
        });
        Self {
            partition: record.partition(),
            offset: record.offset(),
            timestamp: record.timestamp(),
            key: body.key().map(Into::into),
            value: body.value().map(Into::into),
            headers: headers.collect(),
        }
    }
}
