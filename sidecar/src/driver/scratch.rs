//! The file in which held records wait.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use weir_flow::Disk;

/// It has no name, so it goes with the process however that ends. It is made at the first write.
#[derive(Debug)]
pub(crate) struct Scratch {
    folder: PathBuf,
    file: Option<File>,
}

impl Scratch {
    pub(crate) fn new(folder: PathBuf) -> Self {
        Self { folder, file: None }
    }

    fn file(&mut self) -> io::Result<&File> {
        let file = self.file.take();
        let file = file.map_or_else(|| tempfile::tempfile_in(&self.folder), Ok)?;
        Ok(self.file.insert(file))
    }
}

impl Disk for Scratch {
    fn write(&mut self, at: u64, bytes: &[u8]) -> io::Result<()> {
        self.file()?.write_all_at(bytes, at)
    }

    fn read(&mut self, at: u64, into: &mut [u8]) -> io::Result<()> {
        self.file()?.read_exact_at(into, at)
    }

    fn clear(&mut self) {
        // Freeing gigabytes can take the kernel long enough to hold up a delivery.
        let file = self.file.take();
        tokio::task::spawn_blocking(move || drop(file));
    }
}
