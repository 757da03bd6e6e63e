//! A relay in front of a broker, which counts what passes and can make it seem far away.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use crate::net::free_port;

#[derive(Default)]
struct Shared {
    requests: AtomicU64,
    returned: AtomicU64,
    round_trip_micros: AtomicU64,
    is_stopped: AtomicBool,
}

/// Passes connections on to another port.
pub struct Relay {
    port: u16,
    shared: Arc<Shared>,
}

impl Relay {
    /// Starts one in front of `target`.
    pub fn to(target: u16) -> Self {
        let (port, shared) = (free_port(), Arc::<Shared>::default());
        let listener = TcpListener::bind(("127.0.0.1", port)).expect("a free port");
        let relay = Self {
            port,
            shared: shared.clone(),
        };
        std::thread::spawn(move || {
            let clients = listener.incoming().flatten();
            for client in clients.take_while(|_| !shared.is_stopped.load(Ordering::Relaxed)) {
                if let Ok(server) = TcpStream::connect(("127.0.0.1", target)) {
                    let (client, server) = (Arc::new(client), Arc::new(server));
                    pass_requests(client.clone(), server.clone(), shared.clone());
                    pass_responses(server, client, shared.clone());
                }
            }
        });
        relay
    }

    /// Where it listens.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Makes each request arrive so much later, which is all that a client can tell of distance.
    pub fn set_round_trip(&self, time: Duration) {
        (self.shared.round_trip_micros).store(time.as_micros() as u64, Ordering::Relaxed);
    }

    /// The requests that the target has been sent so far, if they are Kafka's and without TLS.
    pub fn requests(&self) -> u64 {
        self.shared.requests.load(Ordering::Relaxed)
    }

    /// The bytes that the target has sent so far.
    pub fn bytes_returned(&self) -> u64 {
        self.shared.returned.load(Ordering::Relaxed)
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.shared.is_stopped.store(true, Ordering::Relaxed);
        // Wakes the listener.
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

fn pass_requests(from: Arc<TcpStream>, to: Arc<TcpStream>, shared: Arc<Shared>) {
    let (sender, requests) = mpsc::sync_channel(16);
    std::thread::spawn(move || {
        let (mut buffer, mut frames) = (vec![0; 1 << 16], Frames::default());
        while let Ok(size @ 1..) = (&*from).read(&mut buffer) {
            shared
                .requests
                .fetch_add(frames.count(&buffer[..size]), Ordering::Relaxed);
            let delay = Duration::from_micros(shared.round_trip_micros.load(Ordering::Relaxed));
            if sender
                .send((buffer[..size].to_vec(), Instant::now() + delay))
                .is_err()
            {
                break;
            }
        }
    });
    std::thread::spawn(move || {
        let _ = to.set_nodelay(true);
        for (bytes, due) in requests {
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            if (&*to).write_all(&bytes).is_err() {
                break;
            }
        }
        let _ = to.shutdown(Shutdown::Both);
    });
}

/// Follows a stream of frames, each of which begins with its size.
#[derive(Default)]
struct Frames {
    size: Vec<u8>,
    left: usize,
}

impl Frames {
    /// How many begin in the stream's next bytes.
    fn count(&mut self, mut bytes: &[u8]) -> u64 {
        let mut count = 0;
        loop {
            let skipped = self.left.min(bytes.len());
            self.left -= skipped;
            let Some((&byte, rest)) = bytes[skipped..].split_first() else {
                return count;
            };
            bytes = rest;
            self.size.push(byte);
            if let Ok(size) = self.size[..].try_into() {
                self.left = u32::from_be_bytes(size) as usize;
                self.size.clear();
                count += 1;
            }
        }
    }
}

fn pass_responses(from: Arc<TcpStream>, to: Arc<TcpStream>, shared: Arc<Shared>) {
    std::thread::spawn(move || {
        let _ = to.set_nodelay(true);
        let mut buffer = vec![0; 1 << 18];
        while let Ok(size @ 1..) = (&*from).read(&mut buffer)
            && (&*to).write_all(&buffer[..size]).is_ok()
        {
            shared.returned.fetch_add(size as u64, Ordering::Relaxed);
        }
        let _ = to.shutdown(Shutdown::Both);
    });
}
