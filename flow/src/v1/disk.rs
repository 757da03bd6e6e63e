//! The released disk, whose calls wait for the device.

use std::fmt::Debug;
use std::io;

use crate::backlog::{self, DiskRead};

/// Scratch space for held records, which nothing needs after the engine has ended.
pub trait Disk: Debug + Send + Sync {
    /// Writes all of `bytes` at this position.
    ///
    /// # Errors
    /// If it cannot. The engine then reads those records from Kafka again.
    fn write(&mut self, at: u64, bytes: &[u8]) -> io::Result<()>;

    /// Fills `into` with what was written at this position.
    ///
    /// # Errors
    /// If it cannot. The engine then asks for a restart.
    fn read(&mut self, at: u64, into: &mut [u8]) -> io::Result<()>;

    /// Gives all of its space back.
    fn clear(&mut self);
}

/// A disk in memory.
impl Disk for Vec<u8> {
    fn write(&mut self, at: u64, bytes: &[u8]) -> io::Result<()> {
        let mut cursor = io::Cursor::new(self);
        cursor.set_position(at);
        io::Write::write_all(&mut cursor, bytes)
    }

    fn read(&mut self, at: u64, into: &mut [u8]) -> io::Result<()> {
        let mut cursor = io::Cursor::new(self);
        cursor.set_position(at);
        io::Read::read_exact(&mut cursor, into)
    }

    fn clear(&mut self) {
        *self = Vec::new();
    }
}

/// Answers each request before it returns.
#[derive(Debug)]
pub(super) struct Blocking(pub(super) Box<dyn Disk>);

impl backlog::Disk for Blocking {
    fn is_busy(&self) -> bool {
        false
    }

    fn write(&mut self, at: u64, bytes: &[u8]) -> io::Result<()> {
        self.0.write(at, bytes)
    }

    fn read(&mut self, read: DiskRead) {
        read.answer(|at, into| self.0.read(at, into));
    }

    fn clear(&mut self) {
        self.0.clear();
    }
}
