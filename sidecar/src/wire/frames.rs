//! Kafka's frames on a stream: four bytes of size, and then that many.

use std::io::{self, IoSlice};

use bytes::{BufMut, Bytes};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};

/// A broker's own default limit on a request.
pub(crate) const MAX_BYTES: usize = 100 << 20;

/// How much is read of a frame that only passes through. It holds any header, and what follows
/// that in a Produce.
pub(crate) const START_BYTES: usize = 128 << 10;

/// A frame's size, unless what is written cannot be one.
pub(crate) fn checked(written: i32) -> Option<usize> {
    usize::try_from(written)
        .ok()
        .filter(|&size| size <= MAX_BYTES)
}

/// The size of the next frame as it is written, or `None` if the stream has ended.
pub(crate) async fn size(from: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Option<i32>> {
    if from.fill_buf().await?.is_empty() {
        return Ok(None);
    }
    from.read_i32().await.map(Some)
}

/// Memory is touched only as the bytes arrive.
pub(crate) async fn read(
    from: &mut (impl AsyncBufRead + Unpin),
    count: usize,
) -> io::Result<Bytes> {
    let mut bytes = Vec::with_capacity(count);
    while bytes.len() < count {
        let left = count - bytes.len();
        if from.read_buf(&mut (&mut bytes).limit(left)).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(bytes.into())
}

pub(crate) async fn write(to: &mut (impl AsyncWrite + Unpin), pieces: &[Bytes]) -> io::Result<()> {
    write_start(to, pieces.iter().map(Bytes::len).sum(), pieces).await?;
    to.flush().await
}

/// Passes on a frame of which `start` has been read, without holding the rest in memory.
pub(crate) async fn pass_on(
    from: &mut (impl AsyncBufRead + Unpin),
    to: &mut (impl AsyncWrite + Unpin),
    size: usize,
    start: Bytes,
) -> io::Result<()> {
    let left = (size - start.len()) as u64;
    write_start(to, size, &[start]).await?;
    if left > 0 && tokio::io::copy_buf(&mut from.take(left), to).await? < left {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    to.flush().await
}

async fn write_start(
    to: &mut (impl AsyncWrite + Unpin),
    size: usize,
    pieces: &[Bytes],
) -> io::Result<()> {
    let size = i32::try_from(size).map_err(io::Error::other)?.to_be_bytes();
    if !to.is_write_vectored() {
        // With TLS, each piece would be a record and a packet of its own.
        let all = [&size[..]]
            .into_iter()
            .chain(pieces.iter().map(|piece| &piece[..]));
        return to.write_all(&all.collect::<Vec<_>>().concat()).await;
    }
    let pieces = pieces
        .iter()
        .filter(|piece| !piece.is_empty())
        .map(|piece| IoSlice::new(piece));
    let mut slices: Vec<_> = [IoSlice::new(&size)].into_iter().chain(pieces).collect();
    let mut left = &mut slices[..];
    while !left.is_empty() {
        match to.write_vectored(left).await? {
            0 => return Err(io::ErrorKind::WriteZero.into()),
            written => IoSlice::advance_slices(&mut left, written),
        }
    }
    Ok(())
}
