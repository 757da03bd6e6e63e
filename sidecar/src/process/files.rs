//! Reads the policy's file, and a folder in which each file is a key of a Secret. Calls block.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::kafka::Keys;

const MAX_POLICY_MIB: u64 = 16;

/// The most that a Secret holds.
const MAX_SECRET_MIB: u64 = 1;
const MAX_KEYS: usize = 64;

#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum FileError {
    #[error("cannot read {0:?}: {1}")]
    Unreadable(PathBuf, Arc<io::Error>),
    #[error("{0:?} is over {MAX_POLICY_MIB} MiB")]
    PolicyTooLarge(PathBuf),
    #[error("cannot read {0:?}: it is over {MAX_SECRET_MIB} MiB")]
    KeyTooLarge(PathBuf),
    #[error("cannot read {0:?}: it is no regular file")]
    NotAFile(PathBuf),
    #[error("{0:?} has over {MAX_KEYS} files; name a Secret's folder")]
    TooManyKeys(PathBuf),
    #[error("{0:?} is empty; check that the Secret exists and has keys")]
    NoKeys(PathBuf),
}

/// A file that fails as it did before has not changed.
impl PartialEq for FileError {
    fn eq(&self, other: &Self) -> bool {
        self.to_string() == other.to_string()
    }
}

pub(super) fn read_policy(path: &Path) -> Result<Vec<u8>, FileError> {
    read_at_most(path, MAX_POLICY_MIB)?.ok_or_else(|| FileError::PolicyTooLarge(path.into()))
}

pub(super) fn read_secret(folder: &Path) -> Result<Keys, FileError> {
    let mut keys = Keys::new();
    for entry in folder.read_dir().map_err(unreadable(folder))? {
        let entry = entry.map_err(unreadable(folder))?;
        let name = entry.file_name().to_string_lossy().into_owned();
        // The kubelet's own: `..data`, and the folder that it points to.
        if name.starts_with("..") {
            continue;
        }
        if keys.len() == MAX_KEYS {
            return Err(FileError::TooManyKeys(folder.into()));
        }
        keys.insert(name, read_key(&entry.path())?);
    }
    if keys.is_empty() {
        return Err(FileError::NoKeys(folder.into()));
    }
    Ok(keys)
}

fn read_key(path: &Path) -> Result<Vec<u8>, FileError> {
    // Opening a pipe would block.
    if !path.metadata().map_err(unreadable(path))?.is_file() {
        return Err(FileError::NotAFile(path.into()));
    }
    read_at_most(path, MAX_SECRET_MIB)?.ok_or_else(|| FileError::KeyTooLarge(path.into()))
}

/// `None` if it is larger.
fn read_at_most(path: &Path, mib: u64) -> Result<Option<Vec<u8>>, FileError> {
    let max_bytes = mib << 20;
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(max_bytes + 1).read_to_end(&mut bytes))
        .map_err(unreadable(path))?;
    Ok((bytes.len() as u64 <= max_bytes).then_some(bytes))
}

fn unreadable(path: &Path) -> impl Fn(io::Error) -> FileError {
    |error| FileError::Unreadable(path.to_owned(), Arc::new(error))
}
