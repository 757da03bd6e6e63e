//! Reading the records of fetched batches.

use bytes::Bytes;
use fastrand::Rng;
use weir_flow::internal::fetch::{Next, RecordBatches};
use weir_flow::internal::{Body, Record};

use super::super::records::{Batches, Rules};
use super::fuzz::{damaged, seeds};
use super::logs::{CODECS, Codec, batch, messages};

const TRANSACTIONAL: i16 = 1 << 4;
const MARKER: i16 = 3 << 4;

fn fetched(
    bytes: &[u8],
    aborted: &[(i64, i64)],
    checks_crcs: bool,
) -> Option<(Option<Batches>, Option<u32>)> {
    let data = super::data(&[bytes.to_vec()], aborted);
    Batches::new(&data, usize::MAX, Rules::new(checks_crcs, 0)).ok()
}

fn whole(bytes: &[u8]) -> Batches {
    fetched(bytes, &[], true).unwrap().0.unwrap()
}

/// The records from an offset on. It closes the batch whenever `closes` says so.
fn read(
    mut batches: Batches,
    mut from: i64,
    mut closes: impl FnMut() -> bool,
) -> Result<Vec<Record>, String> {
    let mut records = Vec::new();
    while let Next::Record(record) = batches
        .next(from, true)
        .map_err(|error| error.to_string())?
    {
        assert!(record.offset() >= from);
        from = record.offset() + 1;
        records.push(record);
        if closes() {
            batches.close();
        }
    }
    Ok(records)
}

fn record(offset: i64, value: &[u8]) -> Record {
    Record::new(0, offset, Some(5), Body::new(None, Some(value), []))
}

/// Records with gaps between them, and only what `format` can hold.
fn some_records(random: &mut Rng, format: u8, max_size: usize) -> Vec<Record> {
    let mut offset = random.i64(0..1 << 40);
    let mut next = || {
        offset += random.i64(1..3);
        let mut field =
            |max| (random.u8(..5) > 0).then(|| vec![random.u8(..); random.usize(..max)]);
        let (key, value, header) = (field(9), field(max_size), field(9));
        let headers = [(&b"h\xff"[..], header.as_deref()); 2];
        let count = if format == 2 { random.usize(..3) } else { 0 };
        let body = Body::new(key.as_deref(), value.as_deref(), headers[..count].to_vec());
        Record::new(
            0,
            offset,
            (format > 0).then(|| random.i64(0..1 << 41)),
            body,
        )
    };
    (0..24).map(|_| next()).collect()
}

fn encode(records: &[Record], codec: Codec, format: u8) -> Vec<u8> {
    let each = |some: &[Record]| match format {
        2 => batch(some, codec, 0, -1),
        _ => messages(some, codec, format),
    };
    records.chunks(10).flat_map(each).collect()
}

#[test]
fn every_format_and_codec_gives_its_records_from_any_offset_however_often_it_is_closed() {
    let mut random = Rng::with_seed(1);
    for (format, codec) in (0..=2).flat_map(|format| CODECS.map(|codec| (format, codec))) {
        for max_size in [20, 90_000] {
            let records = some_records(&mut random, format, max_size);
            let first = random.usize(..records.len());
            let batches = whole(&encode(&records, codec, format));
            let read = read(batches, records[first].offset(), || random.u8(..4) == 0);
            assert!(
                read.as_deref() == Ok(&records[first..]),
                "format {format}, {codec:?}: {:?}",
                read.err()
            );
        }
    }
}

#[test]
fn the_batches_of_these_tests_are_what_the_kafka_protocol_crate_reads() {
    let records = [record(7, b"a"), record(9, b"bc")];
    let mut bytes = Bytes::from(batch(&records, Codec::None, 0, -1));
    let theirs = kafka_protocol::records::RecordBatchDecoder::decode(&mut bytes)
        .unwrap()
        .records;
    let theirs = theirs
        .iter()
        .map(|each| record(each.offset, each.value.as_deref().unwrap()));
    assert!(theirs.eq(records));
}

#[test]
fn a_batch_that_is_cut_off_gives_only_its_size() {
    let [first, second] = [0, 1].map(|offset| batch(&[record(offset, b"v")], Codec::None, 0, -1));
    for sent in 0..second.len() {
        let (batches, next) = fetched(&[&first, &second[..sent]].concat(), &[], true).unwrap();
        assert_eq!(batches.unwrap().epochs(), [(Some(3), 1)]);
        assert_eq!(next, (sent >= 12).then_some(second.len() as u32));
    }
}

#[test]
fn markers_and_aborted_transactions_give_nothing_and_open_nothing() {
    let one = |offset, attributes, producer| {
        batch(&[record(offset, b"v")], Codec::Zstd, attributes, producer)
    };
    let log = [
        one(0, TRANSACTIONAL, 7),
        one(1, TRANSACTIONAL, 8),
        one(2, MARKER, 7),
        one(3, TRANSACTIONAL, 7),
        one(4, MARKER, 7),
        one(5, TRANSACTIONAL, 7),
        one(6, MARKER, 7),
    ];
    let batches = || {
        fetched(&log.concat(), &[(7, 5), (7, 0)], true)
            .unwrap()
            .0
            .unwrap()
    };
    let offsets = read(batches(), 0, || false).unwrap();
    assert_eq!(Vec::from_iter(offsets.iter().map(Record::offset)), [1, 3]);
    assert_eq!(batches().next(4, false), Ok(Next::End));
    assert_eq!(batches().next(3, false), Ok(Next::Closed));
}

#[test]
fn the_brokers_own_time_stands_for_all_of_a_batch() {
    let at = |offset, millis| Record::new(0, offset, Some(millis), Body::default());
    let bytes = batch(&[at(0, 5), at(1, 900)], Codec::None, 1 << 3, -1);
    assert_eq!(
        read(whole(&bytes), 0, || false).unwrap(),
        [at(0, 900), at(1, 900)]
    );
}

#[test]
fn a_changed_byte_fails_the_checksum_unless_that_is_not_checked() {
    for format in 0..=2 {
        let mut bytes = encode(&[record(0, b"value")], Codec::None, format);
        let at = bytes.len() - 2;
        bytes[at] ^= 1;
        let outcome = |checks| {
            read(fetched(&bytes, &[], checks).unwrap().0.unwrap(), 0, || {
                false
            })
        };
        assert!(outcome(true).unwrap_err().contains("fails its checksum"));
        assert_eq!(outcome(false).unwrap().len(), 1);
    }
}

#[test]
fn a_large_batch_takes_little_memory_and_one_past_the_limits_is_refused_by_name() {
    let megabyte = Body::new(None, Some(&[0; 1 << 20]), []);
    let many =
        |count| Vec::from_iter((0..count).map(|at| Record::new(0, at, None, megabyte.clone())));
    let mut batches = whole(&batch(&many(257), Codec::Zstd, 0, -1));
    for offset in 0..255 {
        assert!(matches!(batches.next(offset, true), Ok(Next::Record(_))));
        assert!(batches.open_bytes() < 3 << 20, "{}", batches.open_bytes());
    }
    let error = batches.next(255, true).unwrap_err().to_string();
    assert!(
        error.ends_with("decompresses to over 256 MiB; raise --buffer-mib"),
        "{error}"
    );

    let huge = whole(&batch(&[record(0, &vec![0; 33 << 20])], Codec::Zstd, 0, -1));
    let error = read(huge, 0, || false).unwrap_err();
    assert!(
        error.contains("a record that decompresses to over 32 MiB"),
        "{error}"
    );
}

#[test]
fn no_damage_to_a_batch_makes_a_reader_panic_or_go_back() {
    let (mut read_whole, mut refused) = (0, 0);
    for seed in 0..seeds() {
        let mut random = Rng::with_seed(seed);
        for (format, codec) in (0..=2).flat_map(|format| CODECS.map(|codec| (format, codec))) {
            let bytes = encode(&some_records(&mut random, format, 40), codec, format).into();
            for _ in 0..20 {
                // Checksums would stop nearly all of it before any decoder.
                let batches = fetched(&damaged(&bytes, &mut random), &[], false)
                    .and_then(|(batches, _)| batches);
                match batches.map(|batches| read(batches, 0, || false)) {
                    Some(Ok(_)) => read_whole += 1,
                    _ => refused += 1,
                }
            }
        }
    }
    assert!(
        read_whole > refused / 20 && refused > read_whole / 20,
        "{read_whole} and {refused}"
    );
}
