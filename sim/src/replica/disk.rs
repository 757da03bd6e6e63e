//! A disk in memory that does what it is asked only a little later, as a real one does.

use std::collections::VecDeque;
use std::io::{self, Cursor, Read, Write};
use std::sync::Arc;

use parking_lot::Mutex;
use weir_flow::internal::{Disk, DiskRead};

/// Few, so that the engine often finds it busy.
const MAX_REQUESTS: usize = 64;

#[derive(Debug)]
enum Request {
    Write(u64, Vec<u8>),
    Read(DiskRead),
    Clear,
}

#[derive(Debug, Default)]
struct State {
    content: Cursor<Vec<u8>>,
    requests: VecDeque<Request>,
}

/// The engine has one clone, and its replica another.
#[derive(Clone, Debug, Default)]
pub(super) struct SlowDisk(Arc<Mutex<State>>);

impl SlowDisk {
    pub(super) fn has_work(&self) -> bool {
        !self.0.lock().requests.is_empty()
    }

    pub(super) fn work(&self) {
        let State { content, requests } = &mut *self.0.lock();
        for request in requests.drain(..) {
            match request {
                Request::Write(at, bytes) => {
                    content.set_position(at);
                    content.write_all(&bytes).expect("a vector to grow");
                }
                Request::Read(read) => read.answer(|at, into| {
                    content.set_position(at);
                    content.read_exact(into)
                }),
                Request::Clear => content.get_mut().clear(),
            }
        }
    }

    fn ask(&self, request: Request) {
        self.0.lock().requests.push_back(request);
    }
}

impl Disk for SlowDisk {
    fn is_busy(&self) -> bool {
        self.0.lock().requests.len() >= MAX_REQUESTS
    }

    fn write(&mut self, at: u64, bytes: &[u8]) -> io::Result<()> {
        self.ask(Request::Write(at, bytes.to_vec()));
        Ok(())
    }

    fn read(&mut self, read: DiskRead) {
        self.ask(Request::Read(read));
    }

    fn clear(&mut self) {
        self.ask(Request::Clear);
    }
}
