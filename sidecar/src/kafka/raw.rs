//! Records and commit metadata as bytes.
//!
//! Any client may write bytes that are not UTF-8 to a header name or to metadata, and rdkafka's safe accessors panic on
//! those. This is the only unsafe code that Weir ships.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::{ptr, slice};

use rdkafka::TopicPartitionList;
use rdkafka::bindings::{rd_kafka_header_add, rd_kafka_header_get_all};
use rdkafka::message::{BorrowedHeaders, BorrowedMessage, Headers, Message, OwnedHeaders};
use rdkafka::types::{RDKafkaHeaders, RDKafkaRespErr};
use weir_flow::internal::{Header, Record};

/// rdkafka makes a `&BorrowedHeaders` by casting librdkafka's pointer, and this undoes that.
fn native(headers: &BorrowedHeaders) -> *mut RDKafkaHeaders {
    ptr::from_ref(headers).cast_mut().cast()
}

/// A copy, since the message would keep its whole fetch response in memory.
pub(super) fn record(message: &BorrowedMessage<'_>) -> Record {
    Record {
        partition: message.partition(),
        offset: message.offset(),
        timestamp: message.timestamp().to_millis(),
        key: message.key().map(Into::into),
        value: message.payload().map(Into::into),
        headers: message.headers().map(read_headers).unwrap_or_default(),
    }
}

/// librdkafka gives a name only up to its first zero byte.
fn read_headers(headers: &BorrowedHeaders) -> Box<[Header]> {
    let read = |index| {
        let (mut name, mut value, mut size) = (ptr::null(), ptr::null(), 0);
        // SAFETY: on success librdkafka sets `name` to a C string and `value` to null or to `size`
        // bytes. Both live as long as the headers, and are copied here.
        unsafe {
            let error =
                rd_kafka_header_get_all(native(headers), index, &mut name, &mut value, &mut size);
            (error == RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR).then(|| Header {
                name: CStr::from_ptr(name).to_bytes().into(),
                value: (!value.is_null()).then(|| slice::from_raw_parts(value.cast(), size).into()),
            })
        }
    };
    (0..headers.count()).filter_map(read).collect()
}

/// Headers for a message to produce.
pub(super) fn write_headers<'a>(
    headers: impl Iterator<Item = (&'a [u8], Option<&'a [u8]>)>,
) -> OwnedHeaders {
    let owned = OwnedHeaders::new();
    for (name, value) in headers {
        // SAFETY: the headers are ours alone, and librdkafka copies exactly the lengths given.
        // Adding cannot fail.
        unsafe {
            rd_kafka_header_add(
                native(owned.as_borrowed()),
                name.as_ptr().cast(),
                name.len() as isize,
                value.map_or(ptr::null(), |value| value.as_ptr().cast()),
                value.map_or(0, |value| value.len() as isize),
            );
        }
    }
    owned
}

/// The commit metadata of the list's element at `index`; empty if there is none.
pub(super) fn commit_metadata(list: &TopicPartitionList, index: usize) -> &[u8] {
    if index >= list.count() {
        return &[];
    }
    // SAFETY: the list owns `count` elements, each with null or `metadata_size` bytes of metadata,
    // and cannot change while it is borrowed.
    unsafe {
        let element = &*(*list.ptr()).elems.add(index);
        if element.metadata.is_null() {
            return &[];
        }
        slice::from_raw_parts(element.metadata.cast(), element.metadata_size)
    }
}
