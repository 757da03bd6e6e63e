//! Single requests of Kafka's protocol, for what rdkafka lacks or hides.

use std::io::{self, Read, Write};
use std::net::TcpStream;

use bytes::Bytes;
use kafka_protocol::messages::alter_client_quotas_request::{EntityData, EntryData, OpData};
use kafka_protocol::messages::{AlterClientQuotasRequest, RequestHeader, ResponseHeader};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Request, StrBytes};

use crate::kafka::Kafka;
use crate::wait::PATIENCE;

/// A connection to a broker, or to a proxy.
pub struct Connection {
    stream: TcpStream,
    client: Option<StrBytes>,
}

impl Connection {
    /// Opens one.
    pub fn to(address: &str) -> io::Result<Self> {
        let stream = TcpStream::connect(address)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        Ok(Self {
            stream,
            client: None,
        })
    }

    /// The same connection, with this `client.id`.
    #[must_use]
    pub fn as_client(self, id: &str) -> Self {
        let client = Some(id.to_owned().into());
        Self { client, ..self }
    }

    /// Its socket, for bytes that are no request.
    pub fn into_stream(self) -> TcpStream {
        self.stream
    }

    /// Sends a request, and reads its response.
    pub fn call<R: Request>(&mut self, request: &R, version: i16) -> io::Result<R::Response> {
        let header = RequestHeader::default()
            .with_client_id(self.client.clone())
            .with_request_api_key(R::KEY)
            .with_request_api_version(version);
        let mut frame = Vec::new();
        (header.encode(&mut frame, R::header_version(version)))
            .and_then(|()| request.encode(&mut frame, version))
            .map_err(io::Error::other)?;
        self.stream
            .write_all(&[&(frame.len() as u32).to_be_bytes()[..], &frame].concat())?;

        let mut size = [0; 4];
        self.stream.read_exact(&mut size)?;
        let mut frame = vec![0; u32::from_be_bytes(size) as usize];
        self.stream.read_exact(&mut frame)?;
        let mut frame = Bytes::from(frame);
        ResponseHeader::decode(&mut frame, R::Response::header_version(version))
            .and_then(|_| R::Response::decode(&mut frame, version))
            .map_err(io::Error::other)
    }
}

/// Lets the clients with this `client.id` fetch so many bytes a second of a one-node cluster.
pub fn set_fetch_quota(kafka: &Kafka, client: &str, bytes_per_second: u32) {
    let entity = EntityData::default()
        .with_entity_type("client-id".into())
        .with_entity_name(Some(client.to_owned().into()));
    let rate = OpData::default()
        .with_key("consumer_byte_rate".into())
        .with_value(bytes_per_second.into());
    let quota = EntryData::default()
        .with_entity(vec![entity])
        .with_ops(vec![rate]);
    let request = AlterClientQuotasRequest::default().with_entries(vec![quota]);
    let response = Connection::to(kafka.servers()).and_then(|mut broker| broker.call(&request, 0));
    assert_eq!(response.expect("an answer").entries[0].error_code, 0);
    // The broker applies changes in order, so it has the quota once it has a later topic.
    kafka.topic(1);
}
