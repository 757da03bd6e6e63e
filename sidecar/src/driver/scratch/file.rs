//! The scratch file itself. Its calls wait for the device.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

/// A position, and the bytes for it.
pub(super) type Write = (u64, Vec<u8>);

/// It has no name, so it goes with the process however that ends.
///
/// The engine learns of a full disk only after it has handed over some more records. Those are kept
/// in memory until there is room, so that they can still be read.
#[derive(Debug)]
pub(super) struct ScratchFile {
    folder: PathBuf,
    file: Option<File>,
    unwritten: VecDeque<Write>,
}

impl ScratchFile {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            file: None,
            unwritten: VecDeque::new(),
        }
    }

    /// Writes these, after all that is still unwritten.
    pub(super) fn write(&mut self, writes: Vec<Write>) -> io::Result<()> {
        self.unwritten.extend(writes);
        while let Some((at, bytes)) = self.unwritten.front() {
            let file = match &self.file {
                Some(file) => file,
                None => self.file.insert(tempfile::tempfile_in(&self.folder)?),
            };
            file.write_all_at(bytes, *at)?;
            self.unwritten.pop_front();
        }
        Ok(())
    }

    pub(super) fn read(&self, at: u64, into: &mut [u8]) -> io::Result<()> {
        match &self.file {
            Some(file) if self.unwritten.is_empty() => return file.read_exact_at(into, at),
            Some(file) => {
                // The file may end before what was never written to it.
                let mut file: &File = file;
                file.seek(SeekFrom::Start(at))?;
                io::copy(&mut file.take(into.len() as u64), &mut &mut *into)?;
            }
            None => {}
        }
        for (start, bytes) in &self.unwritten {
            let from = at.max(*start);
            let to = (at + into.len() as u64).min(start + bytes.len() as u64);
            if from < to {
                let within = |origin: u64| (from - origin) as usize..(to - origin) as usize;
                into[within(at)].copy_from_slice(&bytes[within(*start)]);
            }
        }
        Ok(())
    }

    pub(super) fn clear(&mut self) {
        self.file = None;
        self.unwritten.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(file: &ScratchFile, at: u64, length: usize) -> String {
        let mut bytes = vec![b'?'; length];
        file.read(at, &mut bytes).unwrap();
        String::from_utf8(bytes).unwrap()
    }

    #[test]
    fn what_the_disk_refused_is_read_from_memory_and_written_in_order_once_it_works() {
        let parent = tempfile::tempdir().unwrap();
        let folder = parent.path().join("later");
        let mut file = ScratchFile::new(folder.clone());
        assert!(file.write(vec![(2, b"abcdef".into())]).is_err());
        assert!(file.write(vec![(4, b"XY".into())]).is_err());
        assert_eq!(read(&file, 3, 4), "bXYe");

        std::fs::create_dir(folder).unwrap();
        file.write(Vec::new()).unwrap();
        assert!(file.unwritten.is_empty());
        assert_eq!(read(&file, 2, 6), "abXYef");
    }

    #[test]
    fn a_read_may_span_the_end_of_the_file_and_what_is_unwritten() {
        let folder = tempfile::tempdir().unwrap();
        let mut file = ScratchFile::new(folder.path().into());
        file.write(vec![(0, b"abc".into())]).unwrap();
        // No file system has such a position, so this write stops all that follow it.
        let refused = vec![(u64::MAX - 1, b"!".into()), (3, b"def".into())];
        assert!(file.write(refused).is_err());
        assert_eq!(read(&file, 1, 4), "bcde");
    }
}
