//! What commit 6238abf rendered and stored, which every later one must render and read the same.
//!
//! The files in `recorded/` never change:
//!
//! - `manifests/`: that commit's examples, and a file with every field.
//! - `rendered/`: what its `weir render` printed for each.
//! - `stored/objects.json` and `config-maps.json`: what its operator left in an API server, and a
//!   made-up finished job, for the fields that need real pods.
//! - `stored/typed.json`: those objects as its `Pipeline` and `PipelineJob` wrote them back.
#![cfg(test)]

mod rendered;
mod stable;
mod stored;

use std::path::{Path, PathBuf};

fn recorded(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/released/recorded")
        .join(name)
}

fn read(path: &Path) -> String {
    std::fs::read_to_string(path).unwrap()
}
